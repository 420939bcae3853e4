//! Requests to an API server, on plain JSON.
//!
//! The agent handles objects of any kind and keeps them as the text that they came as, so it sends
//! its own requests through kube's client instead of going through typed APIs.

mod error;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE, WARNING};
use http::{Method, Request, Response};
use http_body_util::BodyExt;
use kube::client::Body;
use kubework_api::names::FIELD_MANAGER;
use kubework_api::paths::{Collection, escaped};
use kubework_api::warning;
use kubework_manager::controller::{Index, Mirror, Watcher};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use error::ApiError;

const JSON: &str = "application/json";

/// One request.
pub struct Call<'a> {
    method: Method,
    uri: String,
    content_type: &'static str,
    body: Vec<u8>,
    impersonate: Option<&'a str>,
}

impl<'a> Call<'a> {
    pub fn get(uri: String) -> Self {
        Self { method: Method::GET, uri, content_type: JSON, body: Vec::new(), impersonate: None }
    }

    pub fn create(collection: String, object: &impl Serialize) -> Self {
        Self::with_body(Method::POST, collection, object)
    }

    pub fn update(path: String, object: &impl Serialize) -> Self {
        Self::with_body(Method::PUT, path, object)
    }

    pub fn merge(path: String, patch: &impl Serialize) -> Self {
        let call = Self::with_body(Method::PATCH, path, patch);
        Self { content_type: "application/merge-patch+json", ..call }
    }

    pub fn apply(path: String, object: &impl Serialize) -> Self {
        let body = as_yaml(&serde_json::to_string(object).unwrap_or_default());
        Self {
            method: Method::PATCH,
            content_type: "application/apply-patch+yaml",
            body,
            ..Self::get(path)
        }
    }

    /// Deletes the object only as it was seen, and leaves its dependents to the garbage collector.
    pub fn delete(path: String, uid: &str, resource_version: &str) -> Self {
        let options = serde_json::json!({
            "propagationPolicy": "Background",
            "preconditions": {"uid": uid, "resourceVersion": resource_version},
        });
        Self::with_body(Method::DELETE, path, &options)
    }

    /// Adds a query parameter.
    pub fn with(mut self, key: &str, value: &str) -> Self {
        let separator = if self.uri.contains('?') { '&' } else { '?' };
        self.uri = format!("{}{separator}{key}={}", self.uri, escaped(value));
        self
    }

    /// Has the server check the request and store nothing.
    pub fn dry_run(mut self) -> Self {
        // When a deletion has options in its body, the server ignores those in the query.
        if self.method == Method::DELETE {
            let mut options: Value = serde_json::from_slice(&self.body).unwrap_or_default();
            options["dryRun"] = ["All"].into();
            self.body = options.to_string().into();
        }
        self.with("dryRun", "All")
    }

    /// Sends it as `user`, if one is given.
    pub fn impersonating(self, user: Option<&'a str>) -> Self {
        Self { impersonate: user, ..self }
    }

    fn with_body(method: Method, uri: String, body: &impl Serialize) -> Self {
        // Only a map with keys that are no strings fails to serialise, and the wire has none.
        Self { method, body: serde_json::to_vec(body).unwrap_or_default(), ..Self::get(uri) }
    }
}

/// JSON is YAML, but for the characters that YAML takes for line breaks or does not allow unescaped.
fn as_yaml(json: &str) -> Vec<u8> {
    let is_special = |c| {
        matches!(
            c,
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
    };
    let mut yaml = String::with_capacity(json.len());
    for character in json.chars() {
        match is_special(character) {
            true => yaml += &format!("\\u{:04x}", u32::from(character)),
            false => yaml.push(character),
        }
    }
    yaml.into_bytes()
}

/// A successful answer.
pub struct Answer {
    pub body: Bytes,
    /// The texts of its Warning headers.
    pub warnings: Vec<String>,
}

/// One cluster's API server.
#[derive(Clone)]
pub struct Client {
    inner: kube::Client,
    stores_nothing: bool,
}

impl Client {
    pub fn new(client: kube::Client) -> Self {
        Self { inner: client, stores_nothing: false }
    }

    /// A client whose every write is a dry run.
    pub fn dry(&self) -> Self {
        Self { stores_nothing: true, ..self.clone() }
    }

    /// The body of a successful answer.
    pub async fn send(&self, call: Call<'_>) -> Result<Bytes, ApiError> {
        read(self.start(call).await?).await
    }

    /// A successful answer, with what the server had to say.
    pub async fn write(&self, call: Call<'_>) -> Result<Answer, ApiError> {
        let response = self.start(call).await?;
        let headers = response.headers().get_all(WARNING).iter();
        let warnings = headers.filter_map(|it| warning::text(it.as_bytes())).collect();
        Ok(Answer { warnings, body: read(response).await? })
    }

    /// The decoded body of a successful answer.
    pub async fn fetch<T: DeserializeOwned>(&self, call: Call<'_>) -> Result<T, ApiError> {
        serde_json::from_slice(&self.send(call).await?).map_err(ApiError::unanswered)
    }

    /// The object at `path`, or `None` if the server says that it does not exist.
    pub async fn find(&self, path: String) -> Result<Option<Bytes>, ApiError> {
        self.send_unless_absent(Call::get(path)).await
    }

    pub fn watcher(&self, collection: Collection) -> Watcher {
        Watcher::new(self.inner.clone(), collection)
    }

    /// Writes an object of a mirror, which takes in the answer. That may be that the object has gone.
    pub async fn write_through<I: Index>(
        &self,
        mirror: &Mirror<I>,
        name: &str,
        call: Call<'_>,
    ) -> Result<(), ApiError> {
        mirror
            .request(name, self.send_unless_absent(call.with("fieldManager", FIELD_MANAGER)))
            .await
    }

    async fn send_unless_absent(&self, call: Call<'_>) -> Result<Option<Bytes>, ApiError> {
        match self.send(call).await {
            Err(error) if error.says_absent() => Ok(None),
            answer => answer.map(Some),
        }
    }

    async fn start(&self, mut call: Call<'_>) -> Result<Response<Body>, ApiError> {
        if self.stores_nothing {
            call = call.dry_run();
        }
        let mut request = Request::builder()
            .method(call.method)
            .uri(call.uri)
            .header(ACCEPT, JSON)
            .header(CONTENT_TYPE, call.content_type);
        if let Some(user) = call.impersonate {
            request = request.header("Impersonate-User", user);
        }
        let request = request.body(Body::from(call.body)).map_err(ApiError::unanswered)?;
        let response = self.inner.send(request).await.map_err(ApiError::unanswered)?;
        match response.status() {
            status if status.is_success() => Ok(response),
            status => Err(ApiError::from_response(status, &read(response).await?)),
        }
    }
}

async fn read(response: Response<Body>) -> Result<Bytes, ApiError> {
    Ok(response.into_body().collect().await.map_err(ApiError::unanswered)?.to_bytes())
}
