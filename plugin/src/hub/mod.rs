//! The connection to the hub, and the works on it.

mod connect;
mod dry_run;
mod error;
mod join;
mod liveness;
pub mod names;
mod parts;
mod secrets;
mod targets;
mod transport;
mod watch;
mod work;
mod works;

use std::fmt::Debug;
use std::time::Duration;

use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams};
use kube::{Api, Client};
use serde::de::DeserializeOwned;

pub use self::connect::ConnectionArgs;
pub use self::error::{HubError, Optional};
pub(crate) use self::liveness::Silence;
pub(crate) use self::parts::Layout;
pub(crate) use self::secrets::{HubSecret, HubSecrets};
pub use self::targets::{CLUSTER_LABEL, TargetArgs, for_each, managed_clusters};
pub use self::watch::Change;
pub use self::work::{Work, WorkId};
pub use self::works::retry_on_conflict;
pub(crate) use self::works::selections;

/// The name that the plugin writes under.
pub const FIELD_MANAGER: &str = "kubectl-work";

const PAGE_SIZE: u32 = 500;

/// A client of the hub whose calls have a deadline, and whose errors say what to do.
pub struct Hub {
    client: Client,
    config: kube::Config,
    timeout: Option<Duration>,
}

impl Hub {
    /// The client, to build an [`Api`] with. Pass that API's requests through [`Hub::call`].
    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// The settings that the client was made from.
    pub fn config(&self) -> &kube::Config {
        &self.config
    }

    /// Awaits one request, within `--request-timeout`.
    pub async fn call<T>(
        &self,
        request: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, HubError> {
        let reply = match self.timeout {
            None => request.await,
            Some(timeout) => tokio::time::timeout(timeout, request)
                .await
                .map_err(|_| HubError::TimedOut { server: self.server(), timeout })?,
        };
        reply.map_err(|error| HubError::new(error, self.server()))
    }

    /// Every object that `params` selects, fetched a page at a time.
    pub async fn list<K>(&self, api: &Api<K>, params: ListParams) -> Result<Vec<K>, HubError>
    where
        K: Clone + DeserializeOwned + Debug,
    {
        let mut all = Vec::new();
        self.visit(api, params, |object| all.push(object)).await?;
        Ok(all)
    }

    /// Like [`Hub::list`], but holds only one page in memory.
    pub async fn visit<K>(
        &self,
        api: &Api<K>,
        params: ListParams,
        mut visit: impl FnMut(K),
    ) -> Result<(), HubError>
    where
        K: Clone + DeserializeOwned + Debug,
    {
        let mut params = ListParams { limit: params.limit.or(Some(PAGE_SIZE)), ..params };
        loop {
            let page = self.call(api.list(&params)).await?;
            page.items.into_iter().for_each(&mut visit);
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(());
            }
        }
    }

    /// An API for a kind that has no type here, in one namespace or across the hub.
    pub fn dynamic(&self, kind: &GroupVersionKind, namespace: Option<&str>) -> Api<DynamicObject> {
        let resource = ApiResource::from_gvk(kind);
        match namespace {
            Some(namespace) => Api::namespaced_with(self.client(), namespace, &resource),
            None => Api::all_with(self.client(), &resource),
        }
    }

    /// Creates or updates an object by a forced server-side apply.
    pub(crate) async fn apply(
        &self,
        namespace: Option<&str>,
        object: &serde_json::Value,
    ) -> Result<DynamicObject, HubError> {
        let manifest = kubework_api::Manifest(object.clone());
        let kind = GroupVersionKind::gvk(manifest.group(), manifest.version(), manifest.kind());
        let (api, params) =
            (self.dynamic(&kind, namespace), PatchParams::apply(FIELD_MANAGER).force());
        self.call(api.patch(manifest.name(), &params, &Patch::Apply(object))).await
    }

    /// The hub's URL.
    pub fn server(&self) -> String {
        self.config.cluster_url.to_string().trim_end_matches('/').to_owned()
    }
}
