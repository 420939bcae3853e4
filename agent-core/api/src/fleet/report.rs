//! A roll-out by group and revision. The stock CRD prunes unknown fields, so this is the message of a condition.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::ManifestWorkReplicaSet;
use super::names::ROLLOUT_REPORT;
use crate::{Condition, conditions, is_default};

/// Where one cluster is in the roll-out of the present revision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Phase {
    /// Its turn has not come.
    Waiting,
    /// It has the revision, and is not judged yet.
    InProgress,
    /// It has succeeded, but not for long enough.
    Soaking,
    /// It has succeeded and soaked.
    Succeeded,
    /// It has failed or timed out.
    Failed,
    /// It is passed over until it returns.
    Offline,
}

/// The state of a set's roll-out. Its lists of clusters are cut to [`Report::MOST_NAMED`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Report {
    /// The revision that is rolled out.
    pub revision: String,
    /// The generation of each Placement, as it was read.
    pub placements: BTreeMap<String, i64>,
    /// In order. Where there are many, neighbours of one name are joined.
    pub groups: Vec<Group>,
    /// Why each cluster has failed.
    #[serde(skip_serializing_if = "is_default")]
    pub failed: BTreeMap<String, String>,
    /// The offline clusters, selected or not, that have or await a work.
    #[serde(skip_serializing_if = "is_default")]
    pub offline: Vec<String>,
    /// The removal that waits for an approval.
    #[serde(skip_serializing_if = "is_default")]
    pub held: Option<HeldRemoval>,
    /// When works were lately removed with no approval, and how many.
    #[serde(skip_serializing_if = "is_default")]
    pub removed: Vec<(Timestamp, usize)>,
    /// If any cluster that still has works is no longer selected.
    #[serde(skip_serializing_if = "is_default")]
    pub unselected: Option<Unselected>,
}

impl Report {
    /// The most clusters in one list.
    pub const MOST_NAMED: usize = 20;

    /// The set's last report, whichever generation it speaks of.
    pub fn of(set: &ManifestWorkReplicaSet) -> Option<Self> {
        Self::among(&set.status.as_ref()?.conditions)
    }

    /// The one in these conditions.
    pub fn among(conditions: &[Condition]) -> Option<Self> {
        serde_json::from_str(&conditions::find(conditions, ROLLOUT_REPORT)?.message).ok()
    }

    /// How many clusters are in this phase.
    pub fn count(&self, phase: Phase) -> usize {
        self.groups.iter().map(|group| group.count(phase)).sum()
    }
}

/// One decision group.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Group {
    /// Its Placement.
    pub placement: String,
    /// Its index.
    pub index: u32,
    /// Its name, which may be empty.
    pub name: String,
    /// How many of its clusters are in each phase.
    pub phases: BTreeMap<Phase, usize>,
    /// How many have a work of each revision.
    pub revisions: BTreeMap<String, usize>,
    /// Whether it needs an approval that it does not have.
    #[serde(skip_serializing_if = "is_default")]
    pub lacks_approval: bool,
}

impl Group {
    /// How many of its clusters are in this phase.
    pub fn count(&self, phase: Phase) -> usize {
        self.phases.get(&phase).copied().unwrap_or_default()
    }
}

/// How things stood when clusters were found to be unselected. Of several times, each field has the least.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Unselected {
    /// When that was.
    pub since: Timestamp,
    /// How many clusters had works, or had lately lost them. A removal is a share of no more than these.
    pub among: usize,
}

impl Unselected {
    /// The least of each field.
    #[must_use]
    pub fn least(self, other: Self) -> Self {
        Self { since: self.since.min(other.since), among: self.among.min(other.among) }
    }
}

/// Works that would go, if that were approved.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct HeldRemoval {
    /// Their clusters.
    pub clusters: Vec<String>,
    /// How many those are in all.
    pub count: usize,
    /// The entry of `kubework.dev/approved` that approves exactly these.
    pub approval: String,
}
