//! Replica sets on the hub, and the Placements that the plugin makes for them.

mod follow;
mod placement;
mod preview;
mod selector;
mod strategy;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ListParams, Patch, PatchParams, PostParams};
use kube::core::PartialObjectMeta;
use kube::{Api, Resource, ResourceExt};
use kubework_api::conditions::OPTIONS_OBSERVED;
pub use kubework_api::fleet::ManifestWorkReplicaSet as Set;
use kubework_api::fleet::names::{OWNER_SET_LABEL, set_label};
use kubework_api::fleet::options::SetOptions;
use kubework_api::names::REPLICA_SET_LABEL;
use kubework_api::parts::Part;
use serde_json::{Value, json};

pub use self::follow::{FollowArgs, await_options};
pub use self::placement::PlacementChange;
pub use self::preview::Preview;
pub use self::strategy::StrategyArgs;
use crate::author::Content;
use crate::hub::{FIELD_MANAGER, Hub, HubError, Optional, Work, WorkId, names};

/// The value's name in the help.
pub const SET: &str = "[NAMESPACE/]SET";

/// Checks `[NAMESPACE/]SET`.
pub fn set_argument(text: &str) -> Result<String, String> {
    match text.contains('/') {
        true => names::namespaced(text).map(|_| text.to_owned()),
        false => names::object(text),
    }
}

/// One set on one hub, whether or not it exists.
pub struct SetHandle<'h> {
    pub hub: &'h Hub,
    pub namespace: String,
    pub name: String,
}

impl std::fmt::Display for SetHandle<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl<'h> SetHandle<'h> {
    /// With no namespace in the argument, it is the context's.
    pub fn new(hub: &'h Hub, argument: &str) -> Self {
        let (namespace, name) =
            argument.split_once('/').unwrap_or((&hub.config().default_namespace, argument));
        Self { hub, namespace: namespace.to_owned(), name: name.to_owned() }
    }

    /// The objects of a type in the set's namespace.
    pub fn api<K: Resource<DynamicType = (), Scope = kube::core::NamespaceResourceScope>>(
        &self,
    ) -> Api<K> {
        Api::namespaced(self.hub.client(), &self.namespace)
    }

    pub async fn find(&self) -> Result<Option<Set>> {
        match self.hub.call(self.api().get(&self.name)).await.optional() {
            Err(HubError::NotServed(_)) => bail!(
                "the hub has no replica sets; set replicaSets.enabled and placement.enabled in the work-hub chart"
            ),
            found => Ok(found?),
        }
    }

    pub async fn get(&self) -> Result<Set> {
        self.find().await?.with_context(|| {
            format!("there is no set {self}; see `kubectl get manifestworkreplicasets -A`")
        })
    }

    /// The set, unless another controller runs it, which would not heed its options.
    pub async fn get_ours(&self) -> Result<Set> {
        let set = self.get().await?;
        ensure_ours(&set)?;
        Ok(set)
    }

    /// What it says, with those of its Secrets that exist.
    pub async fn content(&self, set: &Set) -> Result<Content> {
        let mut secrets = BTreeMap::new();
        for name in
            SetOptions::parse(kubework_rules::template::revised_options(set.annotations()).iter())?
                .secrets()
        {
            let secret = self.hub.call(self.api::<Secret>().get(name)).await.optional()?;
            secrets.extend(secret.map(|it| (name.clone(), json!(it.data))));
        }
        let template = set.spec.manifest_work_template.to_json();
        Ok(Content {
            labels: set.labels().clone(),
            annotations: set.annotations().clone(),
            template,
            secrets,
        })
    }

    /// Creates the set or, if it has a resource version, replaces it.
    pub async fn store(&self, set: &Set, dry_run: bool) -> Result<Set, HubError> {
        let (api, params) =
            (self.api(), PostParams { dry_run, field_manager: Some(FIELD_MANAGER.into()) });
        match set.resource_version() {
            Some(_) => self.hub.call(api.replace(&self.name, &params, set)).await,
            None => self.hub.call(api.create(&params, set)).await,
        }
    }

    /// Creates those of its Secrets that are missing. Their names stand for their data, so none ever changes.
    pub async fn store_secrets(
        &self,
        set: Option<&Set>,
        secrets: &BTreeMap<String, Value>,
    ) -> Result<()> {
        for (name, data) in secrets {
            let stored = self.hub.call(self.api::<Secret>().get_metadata(name)).await.optional()?;
            if stored.is_none_or(|it| set.is_some_and(|set| !is_owned_by(&it, set))) {
                let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": self.owned(set, name), "immutable": true, "data": data});
                self.hub
                    .apply(Some(&self.namespace), &secret)
                    .await
                    .with_context(|| format!("cannot write the set's Secret {name}"))?;
            }
        }
        Ok(())
    }

    /// The metadata of an object that goes with the set.
    fn owned(&self, set: Option<&Set>, name: &str) -> Value {
        let owners = Vec::from_iter(set.and_then(|it| it.owner_ref(&())));
        json!({"namespace": self.namespace, "name": name, "labels": {OWNER_SET_LABEL: self.name}, "ownerReferences": owners})
    }

    /// Sets an annotation of this very set, or with `None` removes it.
    pub async fn annotate(
        &self,
        set: &Set,
        key: &str,
        value: Option<&str>,
    ) -> Result<Set, HubError> {
        let patch =
            Patch::Merge(json!({"metadata": {"uid": set.uid(), "annotations": {key: value}}}));
        self.hub.call(self.api().patch(&self.name, &PatchParams::default(), &patch)).await
    }

    /// The value of the label that makes a work the set's.
    pub fn label(&self) -> String {
        set_label(&self.namespace, &self.name)
    }

    /// Its works, each once whatever its parts, and without those that are being deleted if `only_standing`.
    pub async fn whole_works(&self, only_standing: bool) -> Result<BTreeSet<WorkId>, HubError> {
        let all = self
            .works()
            .await?
            .into_iter()
            .filter(|it| !only_standing || it.metadata.deletion_timestamp.is_none());
        Ok(all
            .map(|it| {
                WorkId::new(
                    &it.namespace().unwrap_or_default(),
                    &Part::of(&it.metadata).map_or(it.name_any(), |it| it.whole),
                )
            })
            .collect())
    }

    /// The metadata of its works, and of their parts.
    pub async fn works(&self) -> Result<Vec<PartialObjectMeta<Work>>, HubError> {
        self.hub
            .work_metadata(
                ListParams::default().labels(&format!("{REPLICA_SET_LABEL}={}", self.label())),
            )
            .await
    }
}

fn is_owned_by(object: &impl Resource, set: &Set) -> bool {
    object.owner_references().iter().any(|owner| Some(&owner.uid) == set.metadata.uid.as_ref())
}

/// The name of the revision that the set has.
pub fn revision_of(set: &Set) -> String {
    kubework_rules::template::revision(
        &set.spec.manifest_work_template.to_json(),
        set.annotations(),
    )
}

/// Whether Open Cluster Management's controller runs it.
pub fn is_others(set: &Set) -> bool {
    set.status.as_ref().is_some_and(|it| !it.conditions.is_empty())
        && set.condition(OPTIONS_OBSERVED).is_none()
}

fn ensure_ours(set: &Set) -> Result<()> {
    ensure!(
        !is_others(set),
        "Open Cluster Management's controller runs this set, and has no pause, approvals, revisions or Ready condition"
    );
    Ok(())
}
