//! Watching works, and other objects.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::{Stream, StreamExt, TryStreamExt};
use kube::runtime::watcher;
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;

use super::works::part_of;
use super::{Hub, HubError, Work, WorkId};
use crate::render::terminal;

const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// An API server that is starting refuses everyone until it has read its roles and accounts.
const REFUSALS_AFTER_AN_OUTAGE: u32 = 30;

/// What a watch reports.
pub enum Change {
    /// All the works, at the start and after a gap in the watch.
    Listed(Vec<Work>),
    /// A work was created or changed.
    Updated(Box<Work>),
    /// A work is gone.
    Deleted(Box<Work>),
}

/// A [`Change`] of any type.
enum Seen<K> {
    Listed(Vec<K>),
    Updated(K),
    Deleted(K),
}

pub(crate) trait Watchable:
    Resource + Clone + DeserializeOwned + std::fmt::Debug + Send + 'static
{
}
impl<K: Resource + Clone + DeserializeOwned + std::fmt::Debug + Send + 'static> Watchable for K {}

impl Change {
    /// Brings a copy of the watched works up to date, and gives those that have gone.
    pub(crate) fn apply_to(self, works: &mut BTreeMap<WorkId, Work>) -> Vec<Work> {
        match self {
            Self::Listed(all) => {
                let before =
                    std::mem::replace(works, all.into_iter().map(|it| (it.id(), it)).collect());
                before
                    .into_values()
                    .filter(|old| works.get(&old.id()).is_none_or(|new| new.uid() != old.uid()))
                    .collect()
            }
            Self::Updated(work) => {
                works.insert(work.id(), *work);
                Vec::new()
            }
            Self::Deleted(work) => {
                works.remove(&work.id());
                vec![*work]
            }
        }
    }
}

impl Hub {
    /// Follows works. Once they have been listed, a hub that goes away is waited for.
    pub fn watch(
        &self,
        cluster: Option<&str>,
        config: watcher::Config,
    ) -> impl Stream<Item = Result<Change, HubError>> + Unpin + use<'_> {
        self.watch_any(self.works(cluster), config).map_ok(|seen| match seen {
            Seen::Listed(works) => Change::Listed(works),
            Seen::Updated(work) => Change::Updated(work.into()),
            Seen::Deleted(work) => Change::Deleted(work.into()),
        })
    }

    /// Follows one object in the same way: each item is that object as it now is.
    pub(crate) fn watch_one<K: Watchable>(
        &self,
        api: Api<K>,
        name: &str,
    ) -> impl Stream<Item = Result<Option<K>, HubError>> + Unpin + use<'_, K> {
        let config = watcher::Config::default().fields(&format!("metadata.name={name}"));
        self.watch_any(api, config).map_ok(|seen| match seen {
            Seen::Listed(mut all) => all.pop(),
            Seen::Updated(object) => Some(object),
            Seen::Deleted(_) => None,
        })
    }

    fn watch_any<K: Watchable>(
        &self,
        api: Api<K>,
        config: watcher::Config,
    ) -> impl Stream<Item = Result<Seen<K>, HubError>> + Unpin + use<'_, K> {
        let events = watcher(api, config).boxed();
        Box::pin(futures::stream::unfold(
            (events, false),
            move |(mut events, started)| async move {
                let change = if started {
                    self.next_change(&mut events, true).await?
                } else {
                    let first = self.call(async { Ok(self.next_change(&mut events, false).await) });
                    first.await.transpose()?.flatten()
                };
                Some((change, (events, true)))
            },
        ))
    }

    /// Follows one work with all its parts: each item is the work as it now is, and what has just gone of it.
    pub(crate) fn watch_whole<'h>(
        &'h self,
        id: &'h WorkId,
    ) -> impl Stream<Item = Result<(Option<Work>, Option<Work>), HubError>> + Unpin + 'h {
        let watch = |config| self.watch(Some(&id.cluster), config);
        let by_name =
            watch(watcher::Config::default().fields(&format!("metadata.name={}", id.name)));
        Box::pin(futures::stream::unfold(
            (by_name, false, BTreeMap::new()),
            move |(mut changes, mut has_all, mut stored)| async move {
                loop {
                    let gone = match changes.next().await? {
                        Ok(change) => change.apply_to(&mut stored).pop(),
                        Err(error) => return Some((Err(error), (changes, has_all, stored))),
                    };
                    if has_all
                        || stored
                            .values()
                            .any(|it: &Work| !it.may_have_parts() || it.whole() != *id)
                        || gone.is_some()
                    {
                        let whole = if has_all {
                            Work::join(
                                stored.values().filter(|it| it.whole() == *id).cloned().collect(),
                            )
                        } else {
                            stored.values().next().cloned()
                        };
                        return Some((Ok((whole, gone)), (changes, has_all, stored)));
                    }
                    (changes, has_all) =
                        (watch(watcher::Config::default().labels(&part_of(&id.name))), true);
                }
            },
        ))
    }

    async fn next_change<K>(
        &self,
        events: &mut (impl Stream<Item = watcher::Result<watcher::Event<K>>> + Unpin),
        patient: bool,
    ) -> Option<Result<Seen<K>, HubError>> {
        let (mut listed, mut refusals_to_bear) = (Vec::new(), 0);
        loop {
            match events.next().await? {
                Ok(watcher::Event::Init) => listed.clear(),
                Ok(watcher::Event::InitApply(work)) => listed.push(work),
                Ok(watcher::Event::InitDone) => return Some(Ok(Seen::Listed(listed))),
                Ok(watcher::Event::Apply(work)) => return Some(Ok(Seen::Updated(work))),
                Ok(watcher::Event::Delete(work)) => return Some(Ok(Seen::Deleted(work))),
                Err(
                    watcher::Error::InitialListFailed(error)
                    | watcher::Error::WatchStartFailed(error)
                    | watcher::Error::WatchFailed(error),
                ) => {
                    let error = HubError::new(error, self.server());
                    let is_refusal =
                        matches!(error, HubError::Forbidden(_) | HubError::Unauthorized(_));
                    if !patient || (is_refusal && refusals_to_bear == 0) {
                        return Some(Err(error));
                    }
                    refusals_to_bear =
                        if is_refusal { refusals_to_bear - 1 } else { REFUSALS_AFTER_AN_OUTAGE };
                    terminal::warn(&format!("still trying: {error}"));
                    tokio::time::sleep(RETRY_PAUSE).await;
                }
                // The watch has expired, and starts again with a list.
                Err(_) => tokio::time::sleep(RETRY_PAUSE).await,
            }
        }
    }
}
