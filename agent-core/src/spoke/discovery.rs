//! Which resource serves a kind. Each API version is asked about on its own, when a manifest first
//! needs it, so a broken aggregated API troubles only the works that use it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResourceList};
use kubework_api::paths::{api_path, escaped};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::client::{ApiError, Call, Client};
use crate::model::address::Address;

/// How long an answer that lacks a kind stands, so that many works waiting for it ask only once.
const ABSENCE_LASTS: Duration = Duration::from_millis(100);

/// A resource that the spoke serves.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResourceType {
    pub version: String,
    pub resource: String,
    pub kind: String,
    pub namespaced: bool,
}

struct Answer {
    asked: Instant,
    types: Result<Vec<ResourceType>, ApiError>,
}

/// The lock is held while asking, so that concurrent callers share one request.
type SharedAnswer = Arc<tokio::sync::Mutex<Option<Answer>>>;

pub struct Discovery {
    client: Client,
    answers: Mutex<HashMap<String, SharedAnswer>>,
}

impl Discovery {
    pub fn new(client: Client) -> Self {
        Self { client, answers: Mutex::default() }
    }

    /// The resource for a manifest's kind, if the spoke serves it in that version.
    pub async fn by_kind(
        &self,
        group: &str,
        version: &str,
        kind: &str,
    ) -> Result<Option<ResourceType>, ApiError> {
        self.search(group, version, ABSENCE_LASTS, |served| served.kind == kind).await
    }

    /// The resource of a recorded object: in the version it was recorded in, else in any other.
    /// `None` means that the spoke has no such resource at all, and so no such object.
    pub async fn by_resource(&self, address: &Address) -> Result<Option<ResourceType>, ApiError> {
        let group = address.id.group.as_str();
        let wanted = |served: &ResourceType| served.resource == address.id.resource;
        if let Some(found) = self.search(group, &address.version, Duration::ZERO, wanted).await? {
            return Ok(Some(found));
        }
        let call = Call::get(format!("/apis/{}", escaped(group)));
        let versions = match self.client.fetch::<APIGroup>(call).await {
            Ok(group) => group.versions,
            Err(error) if error.is_not_found() || group.is_empty() => Vec::new(),
            Err(error) => return Err(error),
        };
        for other in versions {
            if let Some(found) = self.search(group, &other.version, Duration::ZERO, wanted).await? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// Drops what is known of an object's API version, after the server stopped serving its path.
    pub fn forget(&self, address: &Address) {
        self.answers.lock().remove(&api_path(&address.id.group, &address.version));
    }

    async fn search(
        &self,
        group: &str,
        version: &str,
        absence_lasts: Duration,
        wanted: impl Fn(&ResourceType) -> bool,
    ) -> Result<Option<ResourceType>, ApiError> {
        let pick = |answer: &Answer| match &answer.types {
            Ok(types) => Ok(types.iter().find(|served| wanted(served)).cloned()),
            Err(error) => Err(error.clone()),
        };
        let wanted_at = Instant::now();
        let path = api_path(group, version);
        let shared = Arc::clone(self.answers.lock().entry(path.clone()).or_default());
        let mut answer = shared.lock().await;
        if let Some(answer) = &*answer {
            let picked = pick(answer);
            if matches!(picked, Ok(Some(_))) || answer.asked + absence_lasts >= wanted_at {
                return picked;
            }
        }
        let asked = Instant::now();
        pick(answer.insert(Answer { asked, types: self.ask(path, version).await }))
    }

    async fn ask(&self, path: String, version: &str) -> Result<Vec<ResourceType>, ApiError> {
        match self.client.fetch::<APIResourceList>(Call::get(path)).await {
            Ok(list) => Ok(stored_types(list, version)),
            Err(error) if error.is_not_found() => Ok(Vec::new()),
            Err(error) => Err(error),
        }
    }
}

/// The resources that hold objects. OpenShift serves its Templates a second time, only to process them.
fn stored_types(list: APIResourceList, version: &str) -> Vec<ResourceType> {
    let resources = list.resources.into_iter().filter(|resource| !resource.name.contains('/'));
    resources
        .filter(|resource| resource.verbs.is_empty() || resource.verbs.iter().any(|it| it == "get"))
        .map(|resource| ResourceType {
            version: version.to_owned(),
            resource: resource.name,
            kind: resource.kind,
            namespaced: resource.namespaced,
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn of_two_resources_for_one_kind_the_readable_one_stores_it() {
        let resource = |name, verbs: &[&str]| json!({"name": name, "singularName": "", "kind": "Template", "namespaced": true, "verbs": verbs});
        let resources = [
            resource("processedtemplates", &["create"]),
            resource("templates/status", &["get"]),
            resource("templates", &["create", "get"]),
        ];
        let list = json!({"groupVersion": "template.openshift.io/v1", "resources": resources});
        let types = stored_types(serde_json::from_value(list).unwrap(), "v1");
        assert_eq!(Vec::from_iter(types.iter().map(|it| &it.resource)), ["templates"]);
    }
}
