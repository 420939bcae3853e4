//! Which targets a change concerns.
//!
//! A kind is watched only while some target waits on it, and nothing of its objects is kept. So an
//! idle populator does not follow a cluster's pods and Events, nor ask for CRDs that it lacks.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use k8s_openapi::api::core::v1::ObjectReference;
use kube::api::ObjectMeta;
use kubework_manager::controller::{Event, Priority, Queue, RawObject, Watcher};
use serde::Deserialize;
use tokio::sync::watch;

use super::pods::Outline;
use crate::model::{Kind, MetaExt};
use crate::names;
use crate::targets::Uid;

/// Some objects of a kind.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    /// By namespace and name.
    Named(String, String),
    /// All in a namespace, which is empty for a kind that has none.
    Within(String),
    /// The temporary objects of a target.
    OwnedBy(String),
    /// The pods that mount a claim, by its namespace and name.
    Mounting(String, String),
    /// The Events about an object, by its UID.
    About(String),
}

type Interests = HashMap<Kind, HashMap<Subject, HashSet<Uid>>>;

pub struct Tracker {
    /// Its receivers hear when a kind comes or goes.
    interests: watch::Sender<Interests>,
    queue: Arc<Queue<Uid>>,
}

impl Tracker {
    pub fn new(queue: Arc<Queue<Uid>>) -> Self {
        Self { interests: watch::Sender::default(), queue }
    }

    pub(super) fn add(&self, target: &Uid, kind: Kind, subject: Subject) {
        self.interests.send_if_modified(|kinds| {
            let is_new = !kinds.contains_key(&kind);
            kinds.entry(kind).or_default().entry(subject).or_default().insert(Arc::clone(target));
            is_new
        });
    }

    /// Drops a target's interest in all but these.
    pub(super) fn keep(&self, target: &Uid, kept: &HashSet<(Kind, Subject)>) {
        self.interests.send_if_modified(|kinds| {
            let before = kinds.len();
            kinds.retain(|kind, subjects| {
                subjects.retain(|subject, targets| {
                    if targets.contains(target) && !kept.contains(&(*kind, subject.clone())) {
                        targets.remove(target);
                    }
                    !targets.is_empty()
                });
                !subjects.is_empty()
            });
            kinds.len() != before
        });
    }

    pub fn forget(&self, target: &Uid) {
        self.keep(target, &HashSet::new());
    }

    /// Runs the watches. Never returns.
    pub async fn follow(&self, client: &kube::Client) {
        futures::future::join_all(Kind::ALL.map(|kind| self.follow_kind(client, kind))).await;
    }

    async fn follow_kind(&self, client: &kube::Client, kind: Kind) {
        let watcher = Watcher::new(client.clone(), kind.within(""));
        let watcher =
            if matches!(kind, Kind::Pod | Kind::Event) { watcher } else { watcher.metadata_only() };
        let mut interests = self.interests.subscribe();
        while interests.wait_for(|kinds| kinds.contains_key(&kind)).await.is_ok() {
            tokio::select! {
                () = watcher.follow(|event| self.hear(kind, event)) => {}
                _ = interests.wait_for(|kinds| !kinds.contains_key(&kind)) => {}
            }
        }
    }

    fn hear(&self, kind: Kind, event: Event<'_>) {
        let concerned = match event {
            Event::Written(object) | Event::Deleted(object) => subjects(kind, &object).ok(),
            Event::Interrupted { error, is_first, .. } => {
                if let Some(error) =
                    error.filter(|it| is_first && !it.is_not_found() && !it.is_expired())
                {
                    tracing::warn!(resource = kind.within("").resource, %error, "cannot watch");
                }
                return;
            }
            // Anything may have changed before the watch began.
            _ => None,
        };
        let interests = self.interests.borrow();
        let Some(subjects) = interests.get(&kind) else { return };
        let targets: Vec<_> = match concerned {
            Some(some) => some.iter().filter_map(|it| subjects.get(it)).collect(),
            None => subjects.values().collect(),
        };
        for target in targets.into_iter().flatten() {
            self.queue.add(Arc::clone(target), Priority::Urgent);
        }
    }
}

/// All that an object is among.
fn subjects(kind: Kind, object: &RawObject<'_>) -> serde_json::Result<Vec<Subject>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Any {
        metadata: ObjectMeta,
        involved_object: Option<ObjectReference>,
    }
    let Any { metadata, involved_object } = serde_json::from_slice(object.json)?;
    let namespace = || metadata.namespace().to_owned();
    let mut all =
        vec![Subject::Named(namespace(), metadata.name().to_owned()), Subject::Within(namespace())];
    all.extend(metadata.label(names::OWNER).map(|uid| Subject::OwnedBy(uid.to_owned())));
    all.extend(involved_object.and_then(|it| it.uid).map(Subject::About));
    if kind == Kind::Pod {
        let pod: Outline = serde_json::from_slice(object.json)?;
        all.extend(pod.claims().map(|(claim, _)| Subject::Mounting(namespace(), claim)));
    }
    Ok(all)
}
