//! Which claims are targets, and how they stand.

use std::collections::HashMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kubework_api::volume_clone::{PROGRESS, Phase};
use kubework_manager::Metrics;
use kubework_manager::controller::{Change, Index, Priority, Queue};
use parking_lot::Mutex;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;

use crate::model::{ClaimExt, MetaExt};

/// A target's UID. It is the queue's key, since what was made for a target may outlive its name.
pub type Uid = Arc<str>;

#[derive(Clone, Debug)]
pub struct Target {
    uid: Uid,
    pub namespace: String,
    pub name: String,
    phase: Option<Phase>,
    percent: Option<f64>,
    /// Whether there is nothing more to do for it, until it is deleted.
    pub is_settled: bool,
}

type Labels<const N: usize> = [(&'static str, String); N];

/// Keeps and queues the targets, and nothing of other claims.
pub struct Targets {
    queue: Arc<Queue<Uid>>,
    by_uid: Mutex<HashMap<Uid, Target>>,
    phases: Family<Labels<1>, Gauge>,
    progress: Family<Labels<2>, Gauge<f64, std::sync::atomic::AtomicU64>>,
}

impl Targets {
    pub fn new(queue: Arc<Queue<Uid>>, metrics: &Metrics) -> Self {
        Self {
            queue,
            by_uid: Mutex::default(),
            phases: metrics.register(
                "populator_targets",
                "Claims to be cloned into, by phase",
                Family::default(),
            ),
            progress: metrics.register(
                "populator_progress_ratio",
                "How far each running copy has come",
                Family::default(),
            ),
        }
    }

    pub fn get(&self, uid: &str) -> Option<Target> {
        self.by_uid.lock().get(uid).cloned()
    }

    fn count(&self, target: &Target, by: i64) {
        let phase = target.phase.unwrap_or(Phase::Pending);
        self.phases.get_or_create(&[("phase", phase.to_string())]).inc_by(by);
        let labels = [("namespace", target.namespace.clone()), ("claim", target.name.clone())];
        match target.percent.filter(|_| by > 0 && phase == Phase::HostClone) {
            Some(percent) => _ = self.progress.get_or_create(&labels).set(percent / 100.0),
            None => _ = self.progress.remove(&labels),
        }
    }
}

impl Index for Targets {
    type Item = Option<Box<Target>>;

    fn read(json: &[u8]) -> serde_json::Result<Self::Item> {
        let claim: PersistentVolumeClaim = serde_json::from_slice(json)?;
        let metadata = &claim.metadata;
        Ok(claim.clone_source().map(|_| {
            Box::new(Target {
                uid: metadata.uid().into(),
                namespace: metadata.namespace().to_owned(),
                name: metadata.name().to_owned(),
                phase: claim.phase(),
                percent: metadata
                    .annotation(PROGRESS)
                    .and_then(|it| it.strip_suffix('%')?.parse().ok()),
                is_settled: !claim.has_finalizer()
                    && (claim.has_succeeded() || metadata.is_deleting()),
            })
        }))
    }

    fn changed(&self, changes: Vec<Change<Self::Item>>) {
        let mut by_uid = self.by_uid.lock();
        for Change { old, new, .. } in &changes {
            let [old, new] = [old, new].map(|it| it.as_deref().and_then(Option::as_deref));
            if let Some(old) = old {
                by_uid.remove(&old.uid);
                self.count(old, -1);
            }
            if let Some(new) = new {
                by_uid.insert(Arc::clone(&new.uid), new.clone());
                self.count(new, 1);
            }
            for target in old.into_iter().chain(new.filter(|it| !it.is_settled)) {
                self.queue.add(Arc::clone(&target.uid), Priority::Urgent);
            }
        }
    }
}
