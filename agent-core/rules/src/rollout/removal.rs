//! When a cluster that is no longer selected may lose what was rolled out to it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kubework_api::cluster::ManagedCluster;
use kubework_api::fleet::options::{REMOVAL, SetOptions, Share, approval};
use kubework_api::fleet::report::{HeldRemoval, Report, Unselected};

use crate::template::Digest;

/// Longer than a scheduler takes to move a cluster between pages.
const UNSELECTED_FOR: Duration = Duration::from_secs(10);
/// Long enough for a scheduler to take a cluster back.
const AFTER_RETURN: Duration = Duration::from_secs(60);
/// Removals this close together count as one.
const WINDOW: Duration = Duration::from_secs(600);
const DEFAULT_SHARE: Share = Share::Percent(25);
const LEAST_DEFAULT: usize = 2;

/// A cluster that is not selected, and has something to lose.
#[derive(Debug)]
#[non_exhaustive]
pub struct Leaver {
    /// Its name.
    pub cluster: String,
    /// Those of the objects that it would lose.
    pub uids: Vec<Box<str>>,
    record: Option<Arc<ManagedCluster>>,
}

impl Leaver {
    /// One with this ManagedCluster, if it still has one.
    pub fn new(cluster: &str, uids: Vec<Box<str>>, record: Option<Arc<ManagedCluster>>) -> Self {
        let record = record.filter(|it| it.metadata.deletion_timestamp.is_none());
        Self { cluster: cluster.to_owned(), uids, record }
    }
}

/// The clusters that are selected.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Staying {
    /// Whether there are any.
    pub are_any: bool,
    /// When each got its object, of those that have one.
    pub created: Vec<Timestamp>,
}

/// What becomes of the leavers.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Removal {
    /// Those that go now, if the hub itself agrees.
    pub due: Vec<Leaver>,
    /// Whether someone has approved that, so that it does not count towards the limit.
    pub is_approved: bool,
    /// How many clusters are leaving, now or later.
    pub leaving: usize,
    /// Those that wait for an approval.
    pub held: Option<HeldRemoval>,
    /// Those that lose nothing, since they are offline.
    pub offline: Vec<String>,
    /// When to decide again.
    pub wake: Option<Timestamp>,
}

/// What is remembered of one roll-out's leavers.
#[derive(Default)]
pub struct Guard {
    /// When clusters were removed with no approval, and how many.
    removed: Vec<(Timestamp, usize)>,
    unselected: HashMap<String, Absence>,
    /// What an earlier process reported, until the first decision.
    reported: Option<Unselected>,
    is_interrupted: bool,
    /// The UIDs of approved objects. When some have gone, the approval no longer names the rest.
    approved: HashSet<Box<str>>,
}

struct Absence {
    /// As it was first seen, by any process.
    first: Unselected,
    /// Since when it has been seen without a break.
    since: Timestamp,
    was_offline: bool,
    returned: Option<Timestamp>,
}

/// Whether a cluster may yet return. One whose ManagedCluster is being deleted is not coming back.
pub fn is_offline(cluster: &ManagedCluster) -> bool {
    cluster.metadata.deletion_timestamp.is_none() && cluster.offline_since().is_some()
}

impl Guard {
    /// Goes on from what a roll-out last reported.
    pub fn resumed(report: Report) -> Self {
        Self { removed: report.removed, reported: report.unselected, ..Self::default() }
    }

    /// Puts in a report what has to outlast the process. A new [`Report::unselected`] must be stored
    /// before any cluster gets its first object.
    pub fn save(&self, report: &mut Report) {
        report.removed.clone_from(&self.removed);
        report.unselected = self.unselected();
    }

    /// See [`Report::unselected`].
    pub fn unselected(&self) -> Option<Unselected> {
        self.unselected.values().map(|it| it.first).chain(self.reported).reduce(Unselected::least)
    }

    /// Time in which the decisions could not be trusted does not count.
    pub fn forget_unselected(&mut self) {
        self.is_interrupted = true;
    }

    /// Counts a removal that had no approval.
    pub fn note_removal(&mut self, now: Timestamp) {
        self.removed.retain(|(at, _)| now < *at + WINDOW);
        // The list stays short, and errs on the side of holding.
        let batched = self.removed.pop_if(|(at, _)| at.as_second() / 60 == now.as_second() / 60);
        self.removed.push((now, batched.map_or(1, |(_, count)| count + 1)));
    }

    /// Decides on `leavers`, which are in the order of their names.
    pub fn decide(
        &mut self,
        leavers: Vec<Leaver>,
        staying: &Staying,
        options: &SetOptions,
        now: Timestamp,
    ) -> Removal {
        let recent = self.removed.iter().filter(|(at, _)| now < *at + WINDOW);
        let lately = recent.clone().map(|(_, count)| count).sum::<usize>();
        // A scheduler may add new clusters a moment before it drops the old ones.
        let were_there = staying.created.iter().filter(|at| at.as_second() < now.as_second());
        let (mut removal, mut present) = (Removal::default(), Unselected::default());
        (present.since, present.among) = (now, were_there.count() + leavers.len() + lately);

        let (mut before, mut leaving) = (std::mem::take(&mut self.unselected), Vec::new());
        if std::mem::take(&mut self.is_interrupted) {
            before.values_mut().for_each(|it| it.since = now);
        }
        let first = self.reported.take().map_or(present, |it| it.least(present));
        for leaver in leavers {
            let (name, record) = (leaver.cluster.clone(), &leaver.record);
            let mut absence = before.remove(&name).unwrap_or_else(|| {
                let returned = record.as_deref().and_then(ManagedCluster::available_since);
                Absence {
                    first,
                    since: now,
                    was_offline: false,
                    returned: returned.map(|at| at.min(now)),
                }
            });
            if std::mem::replace(
                &mut absence.was_offline,
                record.as_deref().is_some_and(is_offline),
            ) {
                absence.returned = Some(now);
            }
            if absence.was_offline {
                removal.offline.push(name.clone());
            } else {
                let returned =
                    absence.returned.filter(|_| record.is_some()).map(|at| at + AFTER_RETURN);
                let due = returned.unwrap_or_default().max(absence.since + UNSELECTED_FOR);
                leaving.push((due, leaver));
            }
            self.unselected.insert(name, absence);
        }
        removal.leaving = leaving.len();

        let uids = Vec::from_iter(leaving.iter().flat_map(|(_, it)| &it.uids));
        let digest = Digest::of(&serde_json::json!(uids)).to_string();
        if options.approves(REMOVAL, &digest) {
            self.approved = uids.iter().copied().cloned().collect();
        }
        self.approved.retain(|uid| uids.contains(&uid));
        removal.is_approved = uids.len() == self.approved.len();

        // A wrong selector can bring many new clusters, and those must not make the loss of all the old ones a small share.
        let firsts = leaving.iter().map(|(_, it)| self.unselected[&it.cluster].first);
        let Unselected { since: first, among: total, .. } = firsts.fold(present, Unselected::least);
        let limit = options
            .max_removals
            .map_or(DEFAULT_SHARE.of(total).max(LEAST_DEFAULT), |share| share.of(total));
        let is_too_many = options.max_removals != Some(Share::Percent(100))
            && (!staying.are_any || lately + leaving.len() > limit);
        let times = leaving.iter().map(|(due, _)| *due);
        removal.wake = times
            .clone()
            .chain(recent.map(|(at, _)| *at + WINDOW).filter(|_| is_too_many))
            .filter(|at| now < *at)
            .min();
        if is_too_many && !removal.is_approved {
            // A cluster that is on no page for a moment is no news.
            let is_lasting = first + UNSELECTED_FOR <= now;
            let lasting_at = (!is_lasting).then_some(first + UNSELECTED_FOR);
            removal.wake =
                removal.wake.into_iter().chain(lasting_at.filter(|_| !leaving.is_empty())).min();
            removal.held = is_lasting.then(|| {
                let mut held = HeldRemoval::default();
                held.clusters = leaving
                    .iter()
                    .take(Report::MOST_NAMED)
                    .map(|(_, it)| it.cluster.clone())
                    .collect();
                (held.count, held.approval) = (leaving.len(), approval(REMOVAL, &digest));
                held
            });
        } else if !removal.is_approved || times.max().is_some_and(|last| last <= now) {
            // What is approved goes at once, so that a restart finds all of it or none.
            removal.due =
                leaving.into_iter().filter(|(due, _)| *due <= now).map(|(_, it)| it).collect();
        }
        removal
    }
}
