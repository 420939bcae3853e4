//! Requests whose answers stay text, so that a cache can take them in.

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{Method, Request};
use kube::{Client, Resource, ResourceExt};
use kubework_api::Manifest;
use kubework_api::paths::Collection;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

const FIELD_MANAGER: &str = "work-controllers";
const JSON: &str = "application/json";

/// The object as it now is, or `None` if there is none.
pub(super) type Answer = anyhow::Result<Option<Bytes>>;

#[derive(Clone)]
pub(super) struct Requests(pub Client);

impl Requests {
    /// Also `None` if the hub lacks the type.
    pub async fn get(&self, path: String) -> Answer {
        match self.send(Method::GET, path, JSON, Vec::new()).await {
            Err(error) if status(&error).is_some_and(|it| it.code == 404) => Ok(None),
            answer => answer,
        }
    }

    pub async fn find<K: Resource<DynamicType = ()> + DeserializeOwned>(
        &self,
        namespace: &str,
        name: &str,
    ) -> anyhow::Result<Option<K>> {
        Ok(self
            .get(path::<K>(namespace, name))
            .await?
            .map(|json| serde_json::from_slice(&json))
            .transpose()?)
    }

    pub async fn create(&self, object: &Value) -> Answer {
        self.write(Method::POST, collection_of(object).path(), JSON, object).await
    }

    /// Creates the object, or gives it these fields.
    pub async fn apply(&self, object: &Value) -> Answer {
        let path =
            collection_of(object).path_of(object["metadata"]["name"].as_str().unwrap_or_default());
        self.write(Method::PATCH, path + "?force=true", "application/apply-patch+yaml", object)
            .await
    }

    pub async fn replace(&self, path: String, object: &Value) -> Answer {
        self.write(Method::PUT, path, JSON, object).await
    }

    /// A list is a JSON patch, and a map a merge patch.
    pub async fn patch(&self, path: String, patch: &Value) -> Answer {
        let kind = if patch.is_array() {
            "application/json-patch+json"
        } else {
            "application/merge-patch+json"
        };
        unless_gone(self.write(Method::PATCH, path, kind, patch).await)
    }

    /// Merges `status` into that of this very object.
    pub async fn patch_status<K: Resource<DynamicType = ()>>(
        &self,
        object: &K,
        status: Value,
    ) -> Answer {
        self.patch(
            path_of(object) + "/status",
            &json!({"metadata": {"uid": object.uid()}, "status": status}),
        )
        .await
    }

    /// Deletes an object only if it has the UID, and any resource version, in `seen`.
    pub async fn delete(&self, path: String, seen: Value) -> Answer {
        let options = json!({"preconditions": seen});
        unless_gone(self.send(Method::DELETE, path, JSON, serde_json::to_vec(&options)?).await)
    }

    async fn write(&self, method: Method, path: String, kind: &str, body: &Value) -> Answer {
        let separator = if path.contains('?') { '&' } else { '?' };
        self.send(
            method,
            format!("{path}{separator}fieldManager={FIELD_MANAGER}"),
            kind,
            serde_json::to_vec(body)?,
        )
        .await
    }

    async fn send(&self, method: Method, uri: String, kind: &str, body: Vec<u8>) -> Answer {
        let request =
            Request::builder().method(method).uri(uri).header(CONTENT_TYPE, kind).body(body)?;
        Ok(Some(self.0.request_text(request).await?.into()))
    }
}

/// A 404 that names no object may come from a server that is starting.
fn unless_gone(answer: Answer) -> Answer {
    let says_gone = |it: &kube::core::Status| {
        it.code == 404 && it.details.as_ref().is_some_and(|it| !it.name.is_empty())
    };
    match answer {
        Err(error) if status(&error).is_some_and(says_gone) => Ok(None),
        answer => answer,
    }
}

/// What the API server said, if an error is its answer.
pub(super) fn status(error: &anyhow::Error) -> Option<&kube::core::Status> {
    match error.downcast_ref() {
        Some(kube::Error::Api(status)) => Some(status),
        _ => None,
    }
}

pub(super) fn path<K: Resource<DynamicType = ()>>(namespace: &str, name: &str) -> String {
    Collection::all::<K>(&()).within(namespace).path_of(name)
}

pub(super) fn path_of<K: Resource<DynamicType = ()>>(object: &K) -> String {
    path::<K>(&object.namespace().unwrap_or_default(), &object.name_any())
}

/// The start of an object of a type.
pub(super) fn object<K: Resource<DynamicType = ()>>(namespace: &str, name: &str) -> Value {
    json!({"apiVersion": K::api_version(&()), "kind": K::kind(&()), "metadata": {"namespace": namespace, "name": name}})
}

/// The `ownerReferences` of an object that goes when `owner` does.
pub(super) fn owners<K: Resource<DynamicType = ()>>(owner: &K) -> Value {
    json!([{"apiVersion": K::api_version(&()), "kind": K::kind(&()), "name": owner.name_any(), "uid": owner.uid(), "controller": true}])
}

fn collection_of(object: &Value) -> Collection {
    let head = Manifest(json!({"apiVersion": object["apiVersion"], "kind": object["kind"]}));
    let namespace = object["metadata"]["namespace"].as_str().unwrap_or_default();
    // Every kind that is written here has a regular plural.
    Collection::new(head.group(), head.version(), &(head.kind().to_lowercase() + "s"), namespace)
}
