//! Listing and watching.

use std::borrow::Cow;

use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{ApiError, Call, Client, JSON};
use crate::address::Collection;

/// Small enough that a page of large works stays a few megabytes.
const PAGE_SIZE: &str = "100";
/// How long the server keeps one watch open, in seconds.
const WATCH_SECONDS: std::ops::Range<u32> = 240..290;
// A server that cannot serve metadata alone falls back to whole objects.
const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/// How much of each object a watch carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    Metadata,
    Whole,
}

/// What happened to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Written,
    Deleted,
}

/// One change to one object.
pub struct Event<'a> {
    pub change: Change,
    pub head: Head<'a>,
    pub json: &'a [u8],
}

/// The metadata that is needed to file an object or a list, read without decoding the rest.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Head<'a> {
    #[serde(borrow)]
    pub name: Cow<'a, str>,
    #[serde(borrow)]
    pub namespace: Cow<'a, str>,
    #[serde(borrow)]
    pub uid: Cow<'a, str>,
    #[serde(borrow)]
    pub resource_version: Cow<'a, str>,
    #[serde(borrow, rename = "continue")]
    next_page: Cow<'a, str>,
}

impl<'a> Head<'a> {
    pub fn of(json: &'a [u8]) -> Result<Self, ApiError> {
        Ok(Envelope::of(json)?.metadata)
    }

    /// The resource version as a number that grows with each write, where the server's is one.
    pub fn revision(&self) -> Option<u64> {
        self.resource_version.parse().ok()
    }
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    metadata: Head<'a>,
}

impl<'a> Envelope<'a> {
    fn of(json: &'a [u8]) -> Result<Self, ApiError> {
        serde_json::from_slice(json).map_err(ApiError::unanswered)
    }
}

#[derive(Deserialize)]
struct Page<'a> {
    #[serde(borrow)]
    metadata: Head<'a>,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(rename = "type")]
    type_: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

impl Client {
    /// Hands every object of one snapshot to `each`, and gives the resource version to watch from.
    pub async fn list(
        &self,
        collection: &Collection,
        mut each: impl FnMut(&[u8]),
    ) -> Result<String, ApiError> {
        let mut next_page = String::new();
        loop {
            let call = Call::get(collection.path()).with("limit", PAGE_SIZE);
            let body = self.send(call.with("continue", &next_page)).await?;
            let page: Page = serde_json::from_slice(&body).map_err(ApiError::unanswered)?;
            page.items.iter().flatten().for_each(|item| each(item.get().as_bytes()));
            if page.metadata.next_page.is_empty() {
                return Ok(page.metadata.resource_version.into_owned());
            }
            next_page = page.metadata.next_page.into_owned();
        }
    }

    /// The resource version from which a watch sees every later change, at a cost that does not
    /// grow with the collection.
    pub async fn present_version(&self, collection: &Collection) -> Result<String, ApiError> {
        let call =
            Call { accept: METADATA_LIST, ..Call::get(collection.path()).with("limit", "1") };
        Ok(Head::of(&self.send(call).await?)?.resource_version.into_owned())
    }

    /// Hands the changes after `version` to `each` until the server ends the watch, and keeps
    /// `version` current so that the next watch can resume.
    pub async fn watch(
        &self,
        collection: &Collection,
        detail: Detail,
        version: &mut String,
        mut each: impl FnMut(Event<'_>),
    ) -> Result<(), ApiError> {
        let call = Call::get(collection.path())
            .with("watch", "true")
            .with("allowWatchBookmarks", "true")
            .with("timeoutSeconds", &fastrand::u32(WATCH_SECONDS).to_string())
            .with("resourceVersion", version);
        let accept = if detail == Detail::Metadata { METADATA } else { JSON };
        let mut body = self.start(Call { accept, ..call }).await?.into_body();
        let mut unfinished = Vec::new();
        while let Some(frame) = body.frame().await {
            let Ok(data) = frame.map_err(ApiError::unanswered)?.into_data() else { continue };
            for part in data.split_inclusive(|byte| *byte == b'\n') {
                unfinished.extend_from_slice(part);
                if part.ends_with(b"\n") {
                    read_line(&std::mem::take(&mut unfinished), version, &mut each)?;
                }
            }
        }
        Ok(())
    }
}

fn read_line(
    line: &[u8],
    version: &mut String,
    each: &mut impl FnMut(Event<'_>),
) -> Result<(), ApiError> {
    let line: Line = serde_json::from_slice(line).map_err(ApiError::unanswered)?;
    let json = line.object.get().as_bytes();
    let change = match line.type_ {
        "ERROR" => return Err(serde_json::from_slice(json).unwrap_or_else(ApiError::unanswered)),
        "BOOKMARK" => None,
        "DELETED" => Some(Change::Deleted),
        _ => Some(Change::Written),
    };
    let head = Head::of(json)?;
    head.resource_version.as_ref().clone_into(version);
    if let Some(change) = change {
        each(Event { change, head, json });
    }
    Ok(())
}
