//! What a set does next: a pure function of what is observed and remembered.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kubework_api::cluster::ManagedCluster;
use kubework_api::fleet::names::{WORK_PLACEMENT_LABEL, work_name};
use kubework_api::fleet::report::{Phase, Report};
use kubework_api::parts;
use kubework_manager::controller::Backoff;
use kubework_rules::rollout::removal::{Guard, Leaver, Removal, Staying};
use kubework_rules::rollout::{self, Failure, Hold, Member, Standing};
use kubework_rules::template::Digest;

use super::holding::{Fit, Holding};
use super::judge::{Fault, Verdict};
use super::labels::Marks;
use super::revision::Revision;
use super::selection::{Selected, Selection, Settings};
use super::works::Work;
use super::{Key, Set};

const REFUSAL_BACKOFF: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(60));

pub(super) struct Observed<'a> {
    pub set: &'a Set,
    pub settings: &'a Settings,
    pub selection: &'a Selection,
    /// In the order of their clusters.
    pub works: &'a [Arc<Work>],
    pub cluster: &'a (dyn Fn(&str) -> Option<Arc<ManagedCluster>> + Sync),
    pub now: Timestamp,
}

#[derive(Default)]
pub(super) struct Memory {
    pub removals: Guard,
    /// By cluster: whether it had succeeded, the time that it gave for that, and the time by our own clock.
    clocks: HashMap<String, (bool, Timestamp, Timestamp)>,
    refusals: HashMap<String, Refusal>,
    /// Since when each cluster was offline that has failed for it, until it is back in its Placement.
    blamed: HashMap<String, Timestamp>,
    /// The revision that an earlier process saw through every soak.
    soaked: Option<String>,
}

struct Refusal {
    of: Digest,
    why: String,
    count: u32,
    retry_at: Timestamp,
}

impl Memory {
    /// Goes on from what the set last reported.
    pub fn resumed(report: Report) -> Self {
        let mut phases = report.groups.iter().flat_map(|group| group.phases.keys());
        let has_soaked = report.count(Phase::Succeeded) > 0
            && phases.all(|phase| matches!(phase, Phase::Succeeded | Phase::Offline));
        let soaked = has_soaked.then(|| report.revision.clone());
        Self { soaked, removals: Guard::resumed(report), ..Self::default() }
    }

    pub fn took(&mut self, step: &Step, now: Timestamp) {
        if step.writes_spec() {
            self.refusals.remove(&step.cluster);
            self.blamed.remove(&step.cluster);
            self.clocks.insert(step.cluster.clone(), (false, now, now));
        }
    }

    pub fn refuse(&mut self, step: &Step, why: String, now: Timestamp) {
        let Act::Write(target) = &step.act else { return };
        let count = self
            .refusals
            .get(&step.cluster)
            .filter(|it| it.of == target.digest)
            .map_or(0, |it| it.count + 1);
        let retry_at = now + REFUSAL_BACKOFF.after(count);
        self.refusals
            .insert(step.cluster.clone(), Refusal { of: target.digest, why, count, retry_at });
    }

    /// A cluster's clock may be hours off, so the time that it gives counts only for what happened before we looked.
    /// Even then a success counts only from when the cluster `returned`, as it may have gone during its soak.
    fn since(
        &mut self,
        cluster: &str,
        has_succeeded: bool,
        given: Timestamp,
        returned: Option<Timestamp>,
        now: Timestamp,
    ) -> Timestamp {
        match self.clocks.get_mut(cluster) {
            Some(seen) if (seen.0, seen.1) == (has_succeeded, given) => seen.2,
            Some(seen) => {
                *seen = (has_succeeded, given, now);
                now
            }
            None => {
                let since =
                    returned.filter(|_| has_succeeded).map_or(given, |at| at.max(given)).min(now);
                self.clocks.insert(cluster.to_owned(), (has_succeeded, given, since));
                since
            }
        }
    }
}

#[derive(Debug)]
pub(super) struct Step {
    pub cluster: String,
    pub act: Act,
}

#[derive(Debug)]
pub(super) enum Act {
    /// Gives the cluster the revision, in all its parts.
    Write(Target),
    /// Mends a work's labels, and gives it that of the revision if it is as stated.
    Relabel { work: Arc<Work>, marks: Arc<Marks>, is_as_stated: bool },
    /// Deletes a second work of the set.
    Delete(Arc<Work>),
}

#[derive(Debug)]
pub(super) struct Target {
    /// Of the whole work.
    pub name: String,
    pub record: Option<Arc<ManagedCluster>>,
    pub wanted: Arc<BTreeMap<usize, Digest>>,
    /// The number in the name of each of those parts.
    pub stored: BTreeMap<usize, usize>,
    /// Of all that it is to get.
    pub digest: Digest,
    pub existing: Vec<Arc<Work>>,
    pub marks: Arc<Marks>,
}

impl Step {
    pub fn writes_spec(&self) -> bool {
        matches!(self.act, Act::Write(_))
    }

    pub fn work_names(&self) -> impl Iterator<Item = String> {
        let names = match &self.act {
            Act::Write(it) => {
                Vec::from_iter(it.stored.values().map(|number| parts::name(&it.name, *number)))
            }
            Act::Relabel { work, .. } | Act::Delete(work) => vec![work.name.to_string()],
        };
        names.into_iter()
    }
}

#[derive(Debug, Default)]
pub(super) struct Plan {
    pub steps: Vec<Step>,
    pub removal: Removal,
    /// Of each reference.
    pub progress: Vec<Progress>,
    pub wake: Option<Timestamp>,
}

#[derive(Debug)]
pub(super) struct Progress {
    pub clusters: Vec<ClusterProgress>,
    pub hold: Option<Hold>,
}

#[derive(Debug)]
pub(super) struct ClusterProgress {
    pub name: String,
    pub group: (u32, String),
    pub is_selected: bool,
    pub phase: Phase,
    /// Soaked or not, and online or not.
    pub has_succeeded: bool,
    pub lacks_approval: bool,
    pub fault: Option<Fault>,
    /// That of its work, if it has one.
    pub revision: Option<String>,
    /// The true conditions of its work, if that has the present template.
    pub holds: Option<[bool; 4]>,
}

/// One cluster, before the roll-out is planned.
struct Assessed<'a> {
    member: Member<'a>,
    progress: ClusterProgress,
    /// What to do at its turn, unless its work is being deleted.
    target: Option<Target>,
    /// Whether a write of it has stopped half-way, so that it has had its turn.
    is_unfinished: bool,
    upkeep: Vec<Act>,
}

pub(super) fn plan(observed: &Observed<'_>, revision: &mut Revision, memory: &mut Memory) -> Plan {
    let Key { namespace, name } = Key::of(observed.set);
    let own_name = work_name(&namespace, &name);
    let holdings = observed.works.chunk_by(|one, other| one.cluster == other.cluster);
    let holdings = BTreeMap::from_iter(
        holdings.map(|works| (&*works[0].cluster, Holding::of(works, &own_name))),
    );
    let selected = HashSet::<_>::from_iter(observed.selection.clusters());
    memory.clocks.retain(|it, _| holdings.contains_key(&**it));
    memory.blamed.retain(|it, _| holdings.contains_key(&**it));
    memory.refusals.retain(|it, _| selected.contains(&**it));

    let mut planner = Planner {
        observed,
        revision,
        memory,
        holdings: &holdings,
        selected: &selected,
        own_name: &own_name,
        plan: Plan::default(),
    };
    for (reference, strategy) in observed.selection.0.iter().zip(&observed.settings.strategies) {
        let strategy = reference
            .empty_group
            .iter()
            .fold(strategy.clone(), |it, (position, name)| it.with_empty_group(*position, name));
        planner.roll_out(reference, &strategy);
    }
    let mut plan = planner.plan;
    plan.removal = removal(observed, &selected, &mut memory.removals);
    plan.wake = plan.wake.into_iter().chain(plan.removal.wake).min();
    if observed.settings.options.paused {
        plan.steps.clear();
        plan.removal.due.clear();
    }
    plan
}

fn removal(observed: &Observed<'_>, selected: &HashSet<&str>, guard: &mut Guard) -> Removal {
    let (mut leavers, mut staying) = (Vec::new(), Staying::default());
    staying.are_any = !selected.is_empty();
    let standing = Vec::from_iter(observed.works.iter().filter(|it| !it.is_deleting));
    for works in standing.chunk_by(|one, other| one.cluster == other.cluster) {
        let cluster = &*works[0].cluster;
        if selected.contains(cluster) {
            staying.created.push(works[0].created);
        } else {
            let uids = works.iter().map(|it| it.uid.clone()).collect();
            leavers.push(Leaver::new(cluster, uids, (observed.cluster)(cluster)));
        }
    }
    guard.decide(leavers, &staying, &observed.settings.options, observed.now)
}

struct Planner<'a> {
    observed: &'a Observed<'a>,
    revision: &'a mut Revision,
    memory: &'a mut Memory,
    holdings: &'a BTreeMap<&'a str, Holding<'a>>,
    selected: &'a HashSet<&'a str>,
    own_name: &'a str,
    plan: Plan,
}

impl<'a> Planner<'a> {
    fn roll_out(&mut self, reference: &'a Selected, strategy: &rollout::Strategy) {
        let mut all = Vec::new();
        for page in &reference.pages {
            let marks =
                Arc::new(Marks::new(self.observed.set, &reference.placement, &page.group.1));
            all.extend(
                page.clusters
                    .iter()
                    .map(|name| self.assess(name, (page.group.0, &page.group.1), &marks)),
            );
        }
        all.extend(self.lost(reference, strategy));
        let members = Vec::from_iter(all.iter().map(|it| it.member.clone()));
        let rollout = rollout::plan(strategy, &members, self.observed.now);
        let mut step =
            |cluster: &str, act| self.plan.steps.push(Step { cluster: cluster.to_owned(), act });
        for at in Vec::from_iter((0..all.len()).filter(|at| all[*at].is_unfinished))
            .iter()
            .chain(&rollout.starts)
        {
            if let Some(target) = all[*at].target.take() {
                step(members[*at].name, Act::Write(target));
                all[*at].upkeep.clear();
            }
        }
        let mut clusters = Vec::new();
        for (at, Assessed { member, mut progress, upkeep, .. }) in all.into_iter().enumerate() {
            upkeep.into_iter().for_each(|act| step(member.name, act));
            progress.phase = rollout.phases[at];
            if let (Some(Failure::WentOffline), Some(since)) =
                (rollout.failures.get(&at), member.offline_since)
            {
                self.memory.blamed.insert(member.name.to_owned(), since);
            }
            progress.fault = rollout.failures.get(&at).and_then(|failure| {
                failure.cause().map(|cause| Fault::new(cause, true)).or(progress.fault)
            });
            clusters.push(progress);
        }
        self.plan.wake = self.plan.wake.into_iter().chain(rollout.wake).min();
        self.plan.progress.push(Progress { clusters, hold: rollout.hold });
    }

    /// The clusters that the Placement has dropped for going offline, where the revision may be the cause.
    fn lost(&mut self, reference: &'a Selected, strategy: &rollout::Strategy) -> Vec<Assessed<'a>> {
        let mut lost = Vec::new();
        for (name, holding) in
            self.holdings.iter().filter(|(name, _)| !self.selected.contains(**name))
        {
            let record =
                (self.observed.cluster)(name).filter(|it| it.metadata.deletion_timestamp.is_none());
            // One that has returned is not on a page again at once.
            let since =
                record.and_then(|it| it.offline_since().or(self.memory.blamed.get(*name).copied()));
            let Some(work) = holding.first().filter(|it| {
                since.is_some() && it.label(WORK_PLACEMENT_LABEL) == Some(&reference.placement)
            }) else {
                continue;
            };
            let namesakes = Vec::from_iter(
                reference
                    .pages
                    .iter()
                    .filter(|page| page.group.1 == *work.group)
                    .map(|page| page.group.0),
            );
            let index = namesakes.first().copied().unwrap_or_default();
            let marks = Arc::new(Marks::new(self.observed.set, &reference.placement, &work.group));
            let mut it = Assessed {
                target: None,
                upkeep: Vec::new(),
                ..self.assess(name, (index, &work.group), &marks)
            };
            it.progress.is_selected = false;
            (it.member.offline_since, it.member.is_apart) =
                (since, namesakes.last() != Some(&index));
            let alone =
                rollout::plan(strategy, std::slice::from_ref(&it.member), self.observed.now);
            lost.extend((alone.failures.get(&0) == Some(&Failure::WentOffline)).then_some(it));
        }
        lost
    }

    fn assess(&mut self, name: &'a str, group: (u32, &'a str), marks: &Arc<Marks>) -> Assessed<'a> {
        let (Observed { settings, now, .. }, record) =
            (self.observed, (self.observed.cluster)(name));
        let nothing = Holding::of(&[], self.own_name);
        let holding = self.holdings.get(name).unwrap_or(&nothing);
        let wanted = self.revision.wanted(name, record.as_deref());
        let fit =
            wanted.as_ref().map_or(Fit::Outdated, |wanted| holding.fit(wanted, self.revision));

        let mut member = Member::new(name, group, Standing::Waiting);
        member.offline_since = record.as_deref().and_then(ManagedCluster::offline_since);
        let returned = (record.as_deref().and_then(ManagedCluster::available_since))
            .filter(|_| self.memory.soaked.as_ref() != Some(&self.revision.name));
        // What it last reported is from before it went, so it soaks anew.
        if member.offline_since.is_none()
            && self.selected.contains(name)
            && self.memory.blamed.remove(name).is_some()
        {
            self.memory.clocks.entry(name.to_owned()).and_modify(|seen| seen.2 = *now);
        }
        member.lacks_approval = settings.options.approve_before.contains(group.1)
            && !settings.options.approves(group.1, &self.revision.name);
        let (mut fault, mut target) =
            (wanted.as_ref().err().map(|why| Fault::new(why, true)), None);
        if let Ok(wanted) = wanted
            && matches!(fit, Fit::Outdated | Fit::Unfinished)
        {
            let digest =
                Digest::of_all(wanted.values().copied().chain([self.revision.options_digest]));
            let existing = holding.parts.iter().map(|it| Arc::clone(it)).collect();
            target = Some(Target {
                name: holding.name.to_owned(),
                stored: holding.stored_numbers(&wanted),
                record,
                wanted,
                digest,
                existing,
                marks: Arc::clone(marks),
            });
        }
        let refusal = self
            .memory
            .refusals
            .get(name)
            .filter(|it| target.as_ref().is_some_and(|target| target.digest == it.of));
        let is_unfinished = fit == Fit::Unfinished && refusal.is_none_or(|it| it.retry_at <= *now);
        match (&fit, refusal) {
            _ if fault.is_some() => member.standing = Standing::Unwritable { may_retry: false },
            (_, Some(refusal)) => {
                member.standing = Standing::Unwritable { may_retry: refusal.retry_at <= *now };
                fault = Some(Fault::new(&refusal.why, true));
                self.plan.wake = self
                    .plan
                    .wake
                    .into_iter()
                    .chain(Some(refusal.retry_at).filter(|at| at > now))
                    .min();
            }
            (Fit::PartlyDeleted(part), _) => {
                member.standing = Standing::Unwritable { may_retry: false };
                fault = Some(Fault::new(
                    &format!(
                        "{part} is being deleted without the work's other parts; delete those too, and all are made again"
                    ),
                    false,
                ));
            }
            (Fit::Current | Fit::Unfinished, _) => {
                let (verdict, at, given) = holding.judge();
                let succeeded = match verdict {
                    Verdict::Succeeded if fit == Fit::Current => Some(true),
                    Verdict::Failed(why) if fit == Fit::Current => {
                        fault = Some(Fault::clone(why));
                        Some(false)
                    }
                    _ => None,
                };
                member.standing = Standing::Written {
                    at,
                    succeeded,
                    since: self.memory.since(name, succeeded == Some(true), given, returned, *now),
                };
            }
            (Fit::Outdated | Fit::Deleting, _) => {}
        }

        let (is_as_stated, has_succeeded) = (
            fit == Fit::Current,
            matches!(member.standing, Standing::Written { succeeded: Some(true), .. }),
        );
        let unmarked = holding.parts.iter().filter(|it| {
            !it.is_deleting && (!marks.are_on(it) || (is_as_stated && it.revision().is_none()))
        });
        let mut upkeep = Vec::from_iter(unmarked.map(|it| Act::Relabel {
            work: Arc::clone(it),
            marks: Arc::clone(marks),
            is_as_stated,
        }));
        // Only now does the first work own the objects that the two share.
        upkeep.extend(
            holding
                .others
                .iter()
                .filter(|it| has_succeeded && !it.is_deleting)
                .map(|it| Act::Delete(Arc::clone(it))),
        );
        let revision = if is_as_stated {
            Some(&*self.revision.name)
        } else {
            holding.first().map(|it| it.revision().unwrap_or("unknown"))
        };
        let progress = ClusterProgress {
            name: name.to_owned(),
            group: (group.0, group.1.to_owned()),
            is_selected: true,
            phase: Phase::Waiting,
            has_succeeded,
            lacks_approval: member.lacks_approval && !is_as_stated,
            fault,
            revision: revision.map(str::to_owned),
            holds: is_as_stated.then(|| holding.holds()),
        };
        Assessed { member, progress, target, is_unfinished, upkeep }
    }
}
