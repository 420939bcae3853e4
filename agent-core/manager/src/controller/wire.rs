//! Lists, watch events and refusals, read without decoding the objects in them.

use std::borrow::Cow;
use std::fmt;

use http::StatusCode;
use serde::Deserialize;
use serde_json::value::RawValue;

/// The most of an answer that is no Status that goes into a message.
const MAX_QUOTED_BYTES: usize = 200;

/// An object's JSON, and as much of its metadata as is needed to file it.
#[derive(Debug)]
#[non_exhaustive]
pub struct RawObject<'a> {
    /// Its name.
    pub name: Cow<'a, str>,
    /// Its namespace; empty if it has none.
    pub namespace: Cow<'a, str>,
    /// Its UID.
    pub uid: Cow<'a, str>,
    /// Its resource version as a number that grows with each write, where the server's is one.
    pub revision: Option<u64>,
    /// The whole of it.
    pub json: &'a [u8],
}

impl<'a> RawObject<'a> {
    /// Reads the metadata of an object.
    pub fn of(json: &'a [u8]) -> serde_json::Result<Self> {
        Ok(Head::of(json)?.with(json))
    }
}

/// The metadata of an object or of a list.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Head<'a> {
    #[serde(borrow)]
    name: Cow<'a, str>,
    #[serde(borrow)]
    namespace: Cow<'a, str>,
    #[serde(borrow)]
    uid: Cow<'a, str>,
    #[serde(borrow)]
    pub(super) resource_version: Cow<'a, str>,
    #[serde(borrow, rename = "continue")]
    pub(super) next_page: Cow<'a, str>,
}

impl<'a> Head<'a> {
    pub(super) fn of(json: &'a [u8]) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Envelope<'a> {
            #[serde(borrow)]
            metadata: Head<'a>,
        }
        Ok(serde_json::from_slice::<Envelope>(json)?.metadata)
    }

    pub(super) fn with(self, json: &'a [u8]) -> RawObject<'a> {
        let Self { name, namespace, uid, resource_version, .. } = self;
        RawObject { name, namespace, uid, revision: resource_version.parse().ok(), json }
    }
}

#[derive(Deserialize)]
pub(super) struct Page<'a> {
    #[serde(borrow)]
    pub(super) metadata: Head<'a>,
    #[serde(borrow)]
    pub(super) items: Option<Vec<&'a RawValue>>,
}

/// One line of a watch.
#[derive(Deserialize)]
pub(super) struct Line<'a> {
    #[serde(rename = "type")]
    pub(super) type_: &'a str,
    #[serde(borrow)]
    pub(super) object: &'a RawValue,
}

/// Whether the answer to a write shows that the object is no more.
pub(super) fn is_gone(json: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Answer {
        kind: String,
        metadata: Lifetime,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Lifetime {
        deletion_timestamp: Option<String>,
        finalizers: Option<Vec<String>>,
    }
    serde_json::from_slice(json).is_ok_and(|Answer { kind, metadata }| {
        kind == "Status" || (metadata.deletion_timestamp.is_some() && metadata.finalizers.is_none())
    })
}

/// Why a list or a watch failed.
#[derive(Debug)]
pub struct WatchError(Box<kube::core::Status>);

impl WatchError {
    /// No usable answer came.
    pub(super) fn unanswered(error: impl Into<anyhow::Error>) -> Self {
        Self(kube::core::Status::failure(&format!("{:#}", error.into()), "").boxed())
    }

    /// From a Status, or from whatever else came with an HTTP status.
    pub(super) fn refusal(code: Option<StatusCode>, body: &[u8]) -> Self {
        let mut status: Box<kube::core::Status> = serde_json::from_slice(body).unwrap_or_default();
        status.code = code.map_or(status.code, |code| code.as_u16());
        if status.message.is_empty() {
            let start = String::from_utf8_lossy(&body[..body.len().min(MAX_QUOTED_BYTES)]);
            status.message = format!("{}: {}", status.code, start.trim());
        }
        Self(status)
    }

    /// The caller may not list or watch, or the type cannot be watched.
    pub fn is_forbidden(&self) -> bool {
        matches!(self.0.code, 403 | 405)
    }

    /// The server has no such type, as before its CRD is installed. A watcher keeps asking.
    pub fn is_not_found(&self) -> bool {
        self.0.code == 404
    }

    /// The server no longer has, or does not yet have, the watch's resource version. That is routine.
    pub fn is_expired(&self) -> bool {
        let mut causes = self.0.details.iter().flat_map(|details| &details.causes);
        self.0.code == 410 || causes.any(|cause| cause.reason == "ResourceVersionTooLarge")
    }
}

impl fmt::Display for WatchError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for WatchError {}

impl From<serde_json::Error> for WatchError {
    fn from(error: serde_json::Error) -> Self {
        Self::unanswered(error)
    }
}
