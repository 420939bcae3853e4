//! The one watch loop.

use std::fmt::Write;
use std::io::Read;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use flate2::bufread::MultiGzDecoder;
use http::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_ENCODING};
use http::request::Builder;
use http::{Request, Response};
use http_body_util::BodyExt;
use kube::client::Body;
use kubework_api::paths::escaped;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use super::wire::{Head, Line, Page};
use super::{Backoff, Collection, RawObject, WatchError, jittered};

/// A watch that ends sooner than this counts as a failure, or a server that ends each at once
/// would be asked in a tight loop.
const SHORTEST_WATCH: Duration = Duration::from_secs(1);
/// A failure after this long is the first of a new run.
const RECOVERED_AFTER: Duration = Duration::from_secs(60);
/// How often an [optional](Watcher::optional) type that is not served is looked for.
const LOOK_AGAIN: Duration = Duration::from_secs(30);
/// How long the server keeps one watch open, in seconds.
const WATCH_SECONDS: std::ops::Range<u32> = 240..290;

/// The [spread](Watcher::one_of_many) of lists: for each byte, and at most.
const SPREAD_PER_BYTE: Duration = Duration::from_micros(100);
const WIDEST_SPREAD: Duration = Duration::from_secs(20);

const JSON: &str = "application/json";
// A server that cannot serve metadata alone falls back to whole objects.
const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/// What a [`Watcher`] tells.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// Every change from now on will be told. Earlier ones may have been missed.
    Synced,
    /// An object was created or changed.
    Written(RawObject<'a>),
    /// An object has gone.
    Deleted(RawObject<'a>),
    /// Nothing will be told until the next `Synced`.
    #[non_exhaustive]
    Interrupted {
        /// The cause, unless the server just ended the watch at once.
        error: Option<&'a WatchError>,
        /// Whether the watch was well until now.
        is_first: bool,
    },
}

/// Watches one collection for ever.
///
/// It never resumes after a failure. That would be cheaper, but a server that was restored from a
/// backup accepts a watch from its future, and then says nothing.
pub struct Watcher {
    client: kube::Client,
    collection: Collection,
    selectors: Vec<(&'static str, String)>,
    is_metadata_only: bool,
    pub(super) is_optional: bool,
    pub(super) is_absent: AtomicBool,
    page_size: u32,
    poll_interval: Option<Duration>,
    is_one_of_many: bool,
    pub(super) sync_again: Notify,
}

impl Watcher {
    /// A watcher of every object in the collection, whole.
    pub fn new(client: kube::Client, collection: Collection) -> Self {
        Self {
            client,
            collection,
            selectors: Vec::new(),
            is_metadata_only: false,
            is_optional: false,
            is_absent: AtomicBool::new(false),
            page_size: 100,
            poll_interval: None,
            is_one_of_many: false,
            sync_again: Notify::new(),
        }
    }

    /// Only the objects that a label selector matches.
    #[must_use]
    pub fn labels(mut self, selector: &str) -> Self {
        self.selectors.push(("labelSelector", selector.to_owned()));
        self
    }

    /// Only the objects that a field selector matches.
    #[must_use]
    pub fn fields(mut self, selector: &str) -> Self {
        self.selectors.push(("fieldSelector", selector.to_owned()));
        self
    }

    /// Only the objects' metadata, where the server can send that alone.
    #[must_use]
    pub fn metadata_only(self) -> Self {
        Self { is_metadata_only: true, ..self }
    }

    /// Has a [mirror](super::Mirror) take a type that the server lacks for one with no objects.
    #[must_use]
    pub fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }

    /// Whether the last list found that an optional type is not served.
    pub(super) fn is_absent(&self) -> bool {
        self.is_absent.load(Ordering::Relaxed)
    }

    /// Lists this many objects at a time, in place of 100. A page is held in memory whole.
    #[must_use]
    pub fn page_size(self, page_size: u32) -> Self {
        Self { page_size, ..self }
    }

    /// Tries at least this often while it cannot watch, and no more often while it may not.
    #[must_use]
    pub fn poll_interval(self, interval: Duration) -> Self {
        Self { poll_interval: Some(interval), ..self }
    }

    /// For a server that a whole fleet lists from, so that its restart is not met by all lists at once.
    /// Lists are compressed, and after a failure each waits a random time that grows with its size.
    #[must_use]
    pub fn one_of_many(self) -> Self {
        Self { is_one_of_many: true, ..self }
    }

    /// What it watches.
    pub fn collection(&self) -> &Collection {
        &self.collection
    }

    /// Starts at the present and lists nothing, so its cost does not depend on how many objects there
    /// are. Never returns.
    pub async fn follow(&self, each: impl FnMut(Event<'_>)) {
        self.run(|| self.present_version(), || 0, each).await;
    }

    /// Watches from the resource version that `sync` gives, and asks for a new one after any failure.
    /// `size` is how many bytes that is likely to take.
    pub(super) async fn run<F>(
        &self,
        sync: impl Fn() -> F,
        size: impl Fn() -> usize,
        mut each: impl FnMut(Event<'_>),
    ) where
        F: Future<Output = Result<String, WatchError>>,
    {
        let mut failures = 0_u32;
        loop {
            let started = Instant::now();
            let error = match sync().await {
                Ok(version) => {
                    let sync_again = self.sync_again.notified();
                    each(Event::Synced);
                    tokio::select! {
                        ended = self.watch_on(version, &mut each), if !self.is_absent() => ended.err(),
                        () = sleep(LOOK_AGAIN), if self.is_absent() => continue,
                        () = sync_again => continue,
                    }
                }
                Err(error) => Some(error),
            };
            if started.elapsed() > RECOVERED_AFTER {
                failures = 0;
            }
            each(Event::Interrupted { error: error.as_ref(), is_first: failures == 0 });
            let spread = if self.is_one_of_many { spread(size()) } else { Duration::ZERO };
            let delay =
                jittered(Backoff::TRANSIENT.after(failures)).max(spread.mul_f64(fastrand::f64()));
            sleep(match self.poll_interval {
                Some(interval) if error.is_some_and(|it| it.is_forbidden()) => interval,
                Some(interval) => delay.min(interval),
                None => delay,
            })
            .await;
            failures = failures.saturating_add(1);
        }
    }

    /// Hands every object of one snapshot to `each`, and gives the resource version to watch from.
    pub(super) async fn list(
        &self,
        mut each: impl FnMut(RawObject<'_>),
    ) -> Result<String, WatchError> {
        let accept = if self.is_metadata_only { METADATA_LIST } else { JSON };
        let (limit, mut next_page) = (self.page_size.to_string(), String::new());
        loop {
            let body = self.page(&[("limit", &limit), ("continue", &next_page)], accept).await?;
            let page: Page = serde_json::from_slice(&body)?;
            for item in page.items.iter().flatten() {
                each(RawObject::of(item.get().as_bytes())?);
            }
            if page.metadata.next_page.is_empty() {
                return Ok(page.metadata.resource_version.into_owned());
            }
            next_page = page.metadata.next_page.into_owned();
        }
    }

    async fn present_version(&self) -> Result<String, WatchError> {
        let body = self.page(&[("limit", "1")], METADATA_LIST).await?;
        Ok(Head::of(&body)?.resource_version.into_owned())
    }

    /// Renews the watch whenever the server ends it in the ordinary way.
    async fn watch_on(
        &self,
        mut version: String,
        each: &mut impl FnMut(Event<'_>),
    ) -> Result<(), WatchError> {
        let accept = if self.is_metadata_only { METADATA } else { JSON };
        loop {
            let (started, seconds) = (Instant::now(), fastrand::u32(WATCH_SECONDS).to_string());
            let query = [
                ("watch", "true"),
                ("allowWatchBookmarks", "true"),
                ("timeoutSeconds", &seconds),
                ("resourceVersion", &version),
            ];
            let response = self.send(self.request(&query, accept)).await?;
            let (mut body, mut unfinished) = (response.into_body(), Vec::new());
            while let Some(frame) = body.frame().await {
                let Ok(data) = frame.map_err(WatchError::unanswered)?.into_data() else { continue };
                for part in data.split_inclusive(|byte| *byte == b'\n') {
                    unfinished.extend_from_slice(part);
                    if part.ends_with(b"\n") {
                        read_line(&std::mem::take(&mut unfinished), &mut version, each)?;
                    }
                }
            }
            if started.elapsed() < SHORTEST_WATCH {
                return Ok(());
            }
        }
    }

    async fn page(&self, query: &[(&str, &str)], accept: &str) -> Result<Bytes, WatchError> {
        let mut request = self.request(query, accept);
        if self.is_one_of_many {
            request = request.header(ACCEPT_ENCODING, "gzip");
        }
        read(self.send(request).await?).await
    }

    fn request(&self, query: &[(&str, &str)], accept: &str) -> Builder {
        let mut uri = self.collection.path();
        let selectors = self.selectors.iter().map(|(key, value)| (*key, value.as_str()));
        for (at, (key, value)) in query.iter().copied().chain(selectors).enumerate() {
            let _ = write!(uri, "{}{key}={}", if at == 0 { '?' } else { '&' }, escaped(value));
        }
        Request::get(uri).header(ACCEPT, accept)
    }

    async fn send(&self, request: Builder) -> Result<Response<Body>, WatchError> {
        let request = request.body(Body::empty()).map_err(WatchError::unanswered)?;
        let response = self.client.send(request).await.map_err(WatchError::unanswered)?;
        match response.status() {
            status if status.is_success() => Ok(response),
            status => Err(WatchError::refusal(Some(status), &read(response).await?)),
        }
    }
}

/// The time over which the lists of a fleet are spread, if each has so many bytes.
fn spread(bytes: usize) -> Duration {
    SPREAD_PER_BYTE.saturating_mul(bytes.try_into().unwrap_or(u32::MAX)).min(WIDEST_SPREAD)
}

async fn read(response: Response<Body>) -> Result<Bytes, WatchError> {
    let is_compressed = response.headers().get(CONTENT_ENCODING).is_some_and(|it| it == "gzip");
    let body = response.into_body().collect().await.map_err(WatchError::unanswered)?.to_bytes();
    if !is_compressed {
        return Ok(body);
    }
    let mut plain = Vec::new();
    MultiGzDecoder::new(&*body).read_to_end(&mut plain).map_err(WatchError::unanswered)?;
    Ok(plain.into())
}

/// Tells of one event, and keeps `version` current so that the next watch can go on from it.
fn read_line(
    line: &[u8],
    version: &mut String,
    each: &mut impl FnMut(Event<'_>),
) -> Result<(), WatchError> {
    let line: Line = serde_json::from_slice(line)?;
    let json = line.object.get().as_bytes();
    if line.type_ == "ERROR" {
        return Err(WatchError::refusal(None, json));
    }
    let head = Head::of(json)?;
    head.resource_version.as_ref().clone_into(version);
    match line.type_ {
        "BOOKMARK" => {}
        "DELETED" => each(Event::Deleted(head.with(json))),
        _ => each(Event::Written(head.with(json))),
    }
    Ok(())
}

#[cfg(test)]
mod tests;
