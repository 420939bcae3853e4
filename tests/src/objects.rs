//! Reading and writing any object as JSON, as the administrator.
//!
//! An object names itself: wherever one is only looked up, its apiVersion, kind, namespace and name
//! are all that is read, so a manifest or the result of [`object`] will do.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use http::header::CONTENT_TYPE;
use http::{Method, Request};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIResource, APIResourceList};
use kube::core::Status;
use parking_lot::Mutex;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::{Value, json};

use crate::{Cluster, condition, eventually, object, unique};

const UNSAFE_IN_PATH: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'%').add(b'<').add(b'>').add(b'?').add(b'`');

/// What discovery has said, by apiVersion and kind.
pub(crate) type Resources = Mutex<HashMap<(String, String), APIResource>>;

/// The API server's answer, if `error` is a refusal: its `code`, `reason` and `message`.
pub fn api_status(error: &anyhow::Error) -> Option<&Status> {
    match error.downcast_ref() {
        Some(kube::Error::Api(status)) => Some(status),
        _ => None,
    }
}

fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

fn describe(object: &Value) -> String {
    let [kind, namespace, name] =
        ["/kind", "/metadata/namespace", "/metadata/name"].map(|p| text(object, p));
    format!("{kind} {namespace}/{name}")
}

/// An object without the bulk that would bury its status in a failure's message.
fn for_reading(mut object: Value) -> Value {
    object["metadata"].as_object_mut().and_then(|metadata| metadata.remove("managedFields"));
    object
}

fn absent_if_not_found(result: Result<Value>) -> Result<Option<Value>> {
    match result {
        Err(error) if api_status(&error).is_some_and(|status| status.code == 404) => Ok(None),
        other => other.map(Some),
    }
}

impl Cluster {
    /// Creates a namespace whose name starts with `prefix`, and returns the name.
    pub async fn namespace(&self, prefix: &str) -> Result<String> {
        let name = unique(prefix);
        self.create(&object("v1", "Namespace", "", &name)).await?;
        Ok(name)
    }

    /// Creates an object, and returns it as stored.
    pub async fn create(&self, object: &Value) -> Result<Value> {
        let path = format!("{}?fieldManager=test", self.collection_of(object).await?);
        self.request(Method::POST, &path, object).await
    }

    /// Sends an object through admission without storing it.
    pub async fn dry_run(&self, object: &Value) -> Result<Value> {
        let path = format!("{}?dryRun=All", self.collection_of(object).await?);
        self.request(Method::POST, &path, object).await
    }

    /// Creates or updates an object by a forced server-side apply, as the manager `test`.
    pub async fn apply(&self, object: &Value) -> Result<Value> {
        self.apply_as("test", object).await
    }

    /// [`Self::apply`], as another field manager.
    pub async fn apply_as(&self, manager: &str, object: &Value) -> Result<Value> {
        let path = format!("{}?fieldManager={manager}&force=true", self.path_of(object).await?);
        self.send(Method::PATCH, &path, "application/apply-patch+yaml", object).await
    }

    /// Replaces an object.
    pub async fn replace(&self, object: &Value) -> Result<Value> {
        let path = format!("{}?fieldManager=test", self.path_of(object).await?);
        self.request(Method::PUT, &path, object).await
    }

    /// Patches an object as the manager `test`: a list is a JSON patch, a map a merge patch.
    pub async fn patch(&self, object: &Value, patch: Value) -> Result<Value> {
        self.patch_as("test", object, patch).await
    }

    /// [`Self::patch`], as another field manager, such as `kubectl-edit`.
    pub async fn patch_as(&self, manager: &str, object: &Value, patch: Value) -> Result<Value> {
        let path = format!("{}?fieldManager={manager}", self.path_of(object).await?);
        self.request(Method::PATCH, &path, &patch).await
    }

    /// Merges `status` into an object's status, as its controller would.
    pub async fn patch_status(&self, object: &Value, status: Value) -> Result<Value> {
        let path = format!("{}/status?fieldManager=test", self.path_of(object).await?);
        self.request(Method::PATCH, &path, &json!({"status": status})).await
    }

    /// Reads an object, which must exist.
    pub async fn get(&self, object: &Value) -> Result<Value> {
        self.request(Method::GET, &self.path_of(object).await?, &Value::Null).await
    }

    /// Reads an object, if it exists.
    pub async fn find(&self, object: &Value) -> Result<Option<Value>> {
        absent_if_not_found(self.get(object).await)
    }

    /// Whether an object exists.
    pub async fn exists(&self, object: &Value) -> Result<bool> {
        Ok(self.find(object).await?.is_some())
    }

    /// Lists the objects of a kind in `namespace`, or in all if that is empty.
    pub async fn list(&self, api_version: &str, kind: &str, namespace: &str) -> Result<Vec<Value>> {
        let path = self.collection_of(&object(api_version, kind, namespace, "")).await?;
        let mut list = self.request(Method::GET, &path, &Value::Null).await?;
        let mut items: Vec<Value> = serde_json::from_value(list["items"].take())?;
        for item in &mut items {
            item["apiVersion"] = api_version.into();
            item["kind"] = kind.into();
        }
        Ok(items)
    }

    /// Asks for an object's deletion, if it exists. Finalizers may keep it: see [`Self::wait_gone`].
    pub async fn delete(&self, object: &Value) -> Result<()> {
        let options = json!({"propagationPolicy": "Background"});
        let path = self.path_of(object).await?;
        absent_if_not_found(self.request(Method::DELETE, &path, &options).await).map(drop)
    }

    /// Waits until an object exists, and returns it.
    pub async fn wait_exists(&self, object: &Value) -> Result<Value> {
        self.wait_for(object, "exist", |_| true).await
    }

    /// Waits until an object satisfies `holds`, and returns it. A timeout shows the object.
    pub async fn wait_for(
        &self,
        object: &Value,
        what: &str,
        holds: impl Fn(&Value) -> bool,
    ) -> Result<Value> {
        eventually(&format!("{} on the {}: {what}", describe(object), self.name()), || async {
            let live = self.get(object).await?;
            ensure!(holds(&live), "{}", for_reading(live));
            Ok(live)
        })
        .await
    }

    /// Waits until an object has a condition with `status`, and returns the object. A condition
    /// that names an older generation does not count.
    pub async fn wait_condition(
        &self,
        object: &Value,
        condition_type: &str,
        status: &str,
    ) -> Result<Value> {
        self.wait_for(object, &format!("{condition_type}={status}"), |live| {
            let condition = condition(live, condition_type);
            let observed = condition.get("observedGeneration");
            condition["status"] == status
                && observed.is_none_or(|seen| *seen == live["metadata"]["generation"])
        })
        .await
    }

    /// Waits until an object no longer exists.
    pub async fn wait_gone(&self, object: &Value) -> Result<()> {
        eventually(&format!("{} to leave the {}", describe(object), self.name()), || async {
            self.find(object).await?.map_or(Ok(()), |live| bail!("{}", for_reading(live)))
        })
        .await
    }

    /// Applies a CRD, and waits until its stored version is served.
    pub async fn install_crd(&self, crd: &Value) -> Result<()> {
        self.apply(crd).await?;
        let mut versions = crd["spec"]["versions"].as_array().into_iter().flatten();
        let stored =
            versions.find(|version| version["storage"] == true).context("no stored version")?;
        let api_version = format!("{}/{}", text(crd, "/spec/group"), text(stored, "/name"));
        let kind = text(crd, "/spec/names/kind");
        eventually(&format!("{kind} to be served"), || self.list(&api_version, kind, ""))
            .await
            .map(drop)
    }

    /// Reads a path that does not hold JSON, such as `/metrics`.
    pub async fn get_text(&self, path: &str) -> Result<String> {
        Ok(self.client()?.request_text(Request::get(path).body(Vec::new())?).await?)
    }

    /// Sends any request; a null `body` is left out.
    pub async fn request(&self, method: Method, path: &str, body: &Value) -> Result<Value> {
        let content_type = match (&method, body) {
            (&Method::PATCH, Value::Array(_)) => "application/json-patch+json",
            (&Method::PATCH, _) => "application/merge-patch+json",
            _ => "application/json",
        };
        self.send(method, path, content_type, body).await
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        content_type: &str,
        body: &Value,
    ) -> Result<Value> {
        let body = if body.is_null() { Vec::new() } else { serde_json::to_vec(body)? };
        let request =
            Request::builder().method(&method).uri(path).header(CONTENT_TYPE, content_type);
        let answer = self.client()?.request(request.body(body)?).await;
        answer.with_context(|| format!("{method} {path} on the {}", self.name()))
    }

    /// The URL path of an object.
    pub async fn path_of(&self, object: &Value) -> Result<String> {
        let name = text(object, "/metadata/name");
        ensure!(!name.is_empty(), "this object has no name: {object}");
        Ok(format!(
            "{}/{}",
            self.collection_of(object).await?,
            utf8_percent_encode(name, UNSAFE_IN_PATH)
        ))
    }

    async fn collection_of(&self, object: &Value) -> Result<String> {
        let (api_version, kind) = (text(object, "/apiVersion"), text(object, "/kind"));
        let root =
            format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" });
        let key = (api_version.to_owned(), kind.to_owned());
        let known = self.resources.lock().get(&key).cloned();
        let resource = match known {
            Some(resource) => resource,
            None => {
                let served = self.request(Method::GET, &root, &Value::Null).await?;
                let mut served =
                    serde_json::from_value::<APIResourceList>(served)?.resources.into_iter();
                let resource =
                    served.find(|r| r.kind == kind && !r.name.contains('/')).ok_or_else(|| {
                        let message = format!("{api_version} has no kind {kind}");
                        kube::Error::Api(
                            Status::failure(&message, "NotFound").with_code(404).boxed(),
                        )
                    })?;
                self.resources.lock().insert(key, resource.clone());
                resource
            }
        };
        Ok(match text(object, "/metadata/namespace") {
            namespace if resource.namespaced && !namespace.is_empty() => {
                format!("{root}/namespaces/{namespace}/{}", resource.name)
            }
            _ => format!("{root}/{}", resource.name),
        })
    }
}
