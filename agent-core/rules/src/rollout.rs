//! Which clusters get a change next. It is a pure function, and knows nothing of what is rolled out.
//!
//! Clusters go in *stages*: each mandatory group, and then the rest, which is one stage under Progressive and one
//! for each group under ProgressivePerGroup. A stage starts only when the one before it is over.

mod groups;
pub mod removal;
mod strategy;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use jiff::Timestamp;
use kubework_api::fleet::report::Phase;

pub use self::groups::{Row, groups};
use self::strategy::Pace;
pub use self::strategy::Strategy;

/// What a cluster has of the change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Standing {
    /// Nothing yet.
    Waiting,
    /// It cannot be given the change, and has failed once its turn comes.
    Unwritable {
        /// Whether it is time for another attempt.
        may_retry: bool,
    },
    /// It has the change.
    Written {
        /// When it got it.
        at: Timestamp,
        /// Whether it has succeeded; `None` while that is not known.
        succeeded: Option<bool>,
        /// When the deadline, or else the soak, began.
        since: Timestamp,
    },
}

/// One cluster of a roll-out.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Member<'a> {
    /// Its name.
    pub name: &'a str,
    /// The index and the name of its decision group.
    pub group: (u32, &'a str),
    /// What it has of the change.
    pub standing: Standing,
    /// Since when it is offline, if it is.
    pub offline_since: Option<Timestamp>,
    /// Whether it must not start yet.
    pub lacks_approval: bool,
    /// Whether its Placement has dropped it, and it is not known which group of that name it was in.
    pub is_apart: bool,
}

impl<'a> Member<'a> {
    /// A cluster that is online, and needs no approval.
    pub fn new(name: &'a str, group: (u32, &'a str), standing: Standing) -> Self {
        Self { name, group, standing, offline_since: None, lacks_approval: false, is_apart: false }
    }
}

/// Why a cluster counts as failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Failure {
    /// It says so.
    Reported,
    /// It has not succeeded by the deadline.
    TimedOut,
    /// It went offline between its write and the end of its soak, so the change may be the cause.
    WentOffline,
    /// It cannot be given the change.
    Unwritable,
}

impl Failure {
    /// The failure in words, if only the planner knows of it.
    pub fn cause(self) -> Option<&'static str> {
        match self {
            Self::TimedOut => Some("it has not succeeded by the progressDeadline"),
            Self::WentOffline => Some("it went offline before it had succeeded and soaked"),
            Self::Reported | Self::Unwritable => None,
        }
    }
}

/// Why clusters that wait do not start, other than for their turn.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Hold {
    /// A cluster of this mandatory group has failed.
    MandatoryFailed(String),
    /// This mandatory group has no online cluster.
    MandatoryEmpty(String),
    /// More have failed than this many.
    TooManyFailures(usize),
    /// It is this group's turn, and it is not approved.
    Approval(String),
}

impl Hold {
    /// Why the roll-out has stopped, in words, unless it only waits for an approval.
    pub fn stop(&self) -> Option<String> {
        match self {
            Self::MandatoryFailed(group) => Some(format!("Stopped at the mandatory group {group}")),
            Self::MandatoryEmpty(group) => {
                Some(format!("Stopped, since the mandatory group {group} has no online cluster"))
            }
            Self::TooManyFailures(allowed) => Some(format!(
                "Stopped, since more clusters have failed than the {allowed} that may"
            )),
            Self::Approval(_) => None,
        }
    }
}

/// What to do now. Its lists are in the order of the members.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Plan {
    /// Where each member is, before anything starts.
    pub phases: Vec<Phase>,
    /// The members that have failed, by position.
    pub failures: BTreeMap<usize, Failure>,
    /// The members to give the change to, by position.
    pub starts: Vec<usize>,
    /// What keeps the others back.
    pub hold: Option<Hold>,
    /// When the next soak or deadline ends.
    pub wake: Option<Timestamp>,
}

/// Plans the next step of one Placement's roll-out.
pub fn plan(strategy: &Strategy, members: &[Member<'_>], now: Timestamp) -> Plan {
    let mut planner = Planner { strategy, members, holds_slot: Vec::new(), plan: Plan::default() };
    (0..members.len()).for_each(|at| planner.judge(at, now));
    let hold = planner.run().err().flatten();
    let is_waiting =
        |at: usize| planner.plan.phases[at] == Phase::Waiting && !planner.plan.starts.contains(&at);
    let hold = hold.filter(|_| (0..members.len()).any(is_waiting));
    Plan { hold, ..planner.plan }
}

/// `Err` ends the planning, since later stages must wait.
type Outcome = Result<(), Option<Hold>>;

struct Planner<'a> {
    strategy: &'a Strategy,
    members: &'a [Member<'a>],
    holds_slot: Vec<bool>,
    plan: Plan,
}

impl Planner<'_> {
    fn judge(&mut self, at: usize, now: Timestamp) {
        let (member, strategy) = (&self.members[at], self.strategy);
        let Standing::Written { at: written, succeeded, since } = member.standing else {
            self.plan.phases.push(if member.offline_since.is_some() {
                Phase::Offline
            } else {
                Phase::Waiting
            });
            return self.holds_slot.push(false);
        };
        let succeeded_at = (succeeded == Some(true)).then_some(since);
        let limit = if succeeded_at.is_some() { Some(strategy.soak) } else { strategy.deadline };
        let end = limit.and_then(|limit| since.checked_add(limit).ok());
        let is_over = end.is_some_and(|end| end <= now);
        // A taint's time has whole seconds.
        let is_to_blame = |offline: Timestamp| {
            offline.as_second() >= written.as_second()
                && succeeded_at
                    .and(end)
                    .is_none_or(|soaked| offline.as_second() < soaked.as_second())
        };
        let judged = match (member.offline_since, succeeded) {
            (Some(offline), _) if is_to_blame(offline) => Err(Failure::WentOffline),
            (Some(_), Some(false)) => Err(Failure::Reported),
            (Some(_), _) => Ok(Phase::Offline),
            (None, Some(true)) => Ok(if is_over { Phase::Succeeded } else { Phase::Soaking }),
            (None, Some(false)) => Err(Failure::Reported),
            (None, None) if is_over => Err(Failure::TimedOut),
            (None, None) => Ok(Phase::InProgress),
        };
        let holds_slot = judged != Ok(Phase::Offline) && !is_over;
        self.plan.wake = self.plan.wake.into_iter().chain(end.filter(|_| holds_slot)).min();
        self.plan.phases.push(judged.unwrap_or(Phase::Failed));
        self.plan.failures.extend(judged.err().map(|failure| (at, failure)));
        self.holds_slot.push(holds_slot);
    }

    fn run(&mut self) -> Outcome {
        let (strategy, members) = (self.strategy, self.members);
        let mut order = Vec::from_iter(0..members.len());
        order.sort_by_key(|at| members[*at].name);
        if strategy.pace == Pace::All {
            return self.start(&order, usize::MAX, usize::MAX);
        }
        let by_group = |some: &[usize]| {
            let mut groups = BTreeMap::<_, Vec<_>>::new();
            some.iter().for_each(|at| {
                groups.entry((members[*at].group, members[*at].is_apart)).or_default().push(*at)
            });
            groups
        };
        let (first, rest): (Vec<_>, Vec<_>) =
            order.iter().partition(|at| strategy.is_mandatory(members[**at].group));
        let first = by_group(&first);
        let failed = first.iter().find(|(_, stage)| self.failed(stage) > 0);
        if let Some(((group, _), _)) = failed {
            return Err(Some(Hold::MandatoryFailed(title(*group))));
        }
        let online = Vec::from_iter(
            members.iter().filter(|it| it.offline_since.is_none()).map(|it| it.group),
        );
        if let Some(group) = strategy.mandatory_without(&online) {
            return Err(Some(Hold::MandatoryEmpty(group)));
        }
        for ((group, _), stage) in &first {
            let outcome = self.start(stage, usize::MAX, usize::MAX);
            if self.failed(stage) > 0 {
                return Err(Some(Hold::MandatoryFailed(title(*group))));
            }
            outcome.and_then(|()| self.finish(stage))?;
        }
        if let Pace::Progressive { max_concurrency } = strategy.pace {
            let slots = max_concurrency.map(|it| it.of(rest.len())).filter(|it| *it > 0);
            return self.start(
                &rest,
                slots.unwrap_or(usize::MAX),
                strategy.max_failures.of(members.len()),
            );
        }
        for stage in by_group(&rest).values() {
            let (outcome, allowed) =
                (self.start(stage, usize::MAX, usize::MAX), strategy.max_failures.of(stage.len()));
            if self.failed(stage) > allowed {
                return Err(Some(Hold::TooManyFailures(allowed)));
            }
            outcome.and_then(|()| self.finish(stage))?;
        }
        Ok(())
    }

    fn failed(&self, stage: &[usize]) -> usize {
        stage.iter().filter(|at| self.plan.phases[**at] == Phase::Failed).count()
    }

    /// Starts members in order, while there is a free slot and no more than `allowed` have failed.
    fn start(&mut self, stage: &[usize], slots: usize, allowed: usize) -> Outcome {
        let mut free =
            slots.saturating_sub(stage.iter().filter(|at| self.holds_slot[**at]).count());
        let (mut failed, mut unapproved) = (self.failed(stage), None);
        for &at in stage {
            let member = &self.members[at];
            let is_passed_over = member.offline_since.is_some() && self.strategy.pace != Pace::All;
            if matches!(member.standing, Standing::Written { .. }) || is_passed_over {
                continue;
            } else if failed > allowed {
                return Err(Some(Hold::TooManyFailures(allowed)));
            } else if member.lacks_approval {
                unapproved.get_or_insert(member.group);
                continue;
            }
            let wants_slot = match member.standing {
                Standing::Unwritable { may_retry } => {
                    failed += 1;
                    self.plan.phases[at] = Phase::Failed;
                    self.plan.failures.insert(at, Failure::Unwritable);
                    may_retry
                }
                _ if free == 0 => return Err(None),
                _ => true,
            };
            if wants_slot && free > 0 {
                free -= 1;
                self.plan.starts.push(at);
            }
        }
        unapproved.map_or(Ok(()), |group| Err(Some(Hold::Approval(title(group)))))
    }

    /// A stage is over when it has only soaked, failed and offline members.
    fn finish(&self, stage: &[usize]) -> Outcome {
        let is_done = |at: &usize| {
            matches!(self.plan.phases[*at], Phase::Succeeded | Phase::Failed | Phase::Offline)
        };
        if stage.iter().all(is_done) { Ok(()) } else { Err(None) }
    }
}

fn title((index, name): (u32, &str)) -> String {
    if name.is_empty() { index.to_string() } else { name.to_owned() }
}
