//! Reads that are each followed by a watch.

use std::collections::HashSet;

use anyhow::{Context, Result};
use http::Request;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use kubework_api::names::{is_dns_label, is_dns_subdomain};
use kubework_api::paths::escaped;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::tracker::{Subject, Tracker};
use crate::model::Kind;
use crate::names;
use crate::targets::Uid;

/// Reads for one reconcile. A change to what it has read wakes that target again.
///
/// A kind whose CRD is not installed has no objects.
pub struct Reader<'a> {
    pub(super) client: &'a kube::Client,
    tracker: &'a Tracker,
    target: &'a Uid,
    read: HashSet<(Kind, Subject)>,
}

impl<'a> Reader<'a> {
    pub fn new(client: &'a kube::Client, tracker: &'a Tracker, target: &'a Uid) -> Self {
        Self { client, tracker, target, read: HashSet::new() }
    }

    /// Stops watching what earlier reconciles read, and this one has not.
    pub fn finish(self) {
        self.tracker.keep(self.target, &self.read);
    }

    /// Before the request, or a change just after it would wake nobody.
    fn track(&mut self, kind: Kind, subject: Subject) {
        self.tracker.add(self.target, kind, subject.clone());
        self.read.insert((kind, subject));
    }

    pub(super) async fn get<T: DeserializeOwned>(
        &mut self,
        kind: Kind,
        namespace: &str,
        name: &str,
    ) -> Result<Option<T>> {
        if !is_dns_subdomain(name) || !is_namespace(namespace) {
            return Ok(None);
        }
        self.track(kind, Subject::Named(namespace.to_owned(), name.to_owned()));
        let collection = kind.within(namespace);
        let found = fetch(self.client, collection.path_of(name)).await;
        found.with_context(|| format!("cannot read {} {name}", collection.resource))
    }

    pub(super) async fn list<T: DeserializeOwned>(
        &mut self,
        kind: Kind,
        namespace: &str,
    ) -> Result<Vec<T>> {
        let subject = Subject::Within(namespace.to_owned());
        self.select(kind, namespace, subject, ("labelSelector", ""), Some).await
    }

    pub(super) async fn owned<T: DeserializeOwned>(
        &mut self,
        kind: Kind,
        namespace: &str,
        uid: &str,
    ) -> Result<Vec<T>> {
        let selector = ("labelSelector", &*format!("{}={uid}", names::OWNER));
        self.select(kind, namespace, Subject::OwnedBy(uid.to_owned()), selector, Some).await
    }

    /// Lists by a selector. `subject` must cover every object that `keep` could take.
    pub(super) async fn select<T: DeserializeOwned, U>(
        &mut self,
        kind: Kind,
        namespace: &str,
        subject: Subject,
        selector: (&str, &str),
        keep: impl Fn(T) -> Option<U>,
    ) -> Result<Vec<U>> {
        if !is_namespace(namespace) {
            return Ok(Vec::new());
        }
        self.track(kind, subject);
        pages(self.client, kind, namespace, selector, keep).await
    }
}

/// It may come from an annotation, which holds any text.
fn is_namespace(text: &str) -> bool {
    text.is_empty() || is_dns_label(text)
}

pub(super) async fn pages<T: DeserializeOwned, U>(
    client: &kube::Client,
    kind: Kind,
    namespace: &str,
    (key, selector): (&str, &str),
    keep: impl Fn(T) -> Option<U>,
) -> Result<Vec<U>> {
    #[derive(Deserialize)]
    struct Page<T> {
        metadata: ListMeta,
        items: Option<Vec<T>>,
    }
    let collection = kind.within(namespace);
    let first = format!("{}?limit=250&{key}={}", collection.path(), escaped(selector));
    let (mut kept, mut next) = (Vec::new(), Some(first.clone()));
    while let Some(path) = next.take() {
        let page: Result<Option<Page<T>>> = fetch(client, path).await;
        let page = page.with_context(|| format!("cannot list {}", collection.resource))?;
        let Some(Page { metadata, items }) = page else { break };
        kept.extend(items.into_iter().flatten().filter_map(&keep));
        let token = metadata.continue_.filter(|token| !token.is_empty());
        next = token.map(|token| format!("{first}&continue={}", escaped(&token)));
    }
    Ok(kept)
}

async fn fetch<T: DeserializeOwned>(client: &kube::Client, path: String) -> Result<Option<T>> {
    let response = client.send(Request::get(path).body(Vec::new().into())?).await?;
    let (status, body) = (response.status(), response.into_body().collect_bytes().await?);
    match status {
        // Not by `Client::request`, which warns of the plain text that a missing CRD is answered with.
        http::StatusCode::NOT_FOUND => Ok(None),
        _ if status.is_success() => Ok(Some(serde_json::from_slice(&body)?)),
        _ => {
            let refusal: kube::core::Status = serde_json::from_slice(&body).unwrap_or_default();
            anyhow::bail!("{status}: {}", refusal.message)
        }
    }
}
