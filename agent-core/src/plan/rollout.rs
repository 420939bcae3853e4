//! A living work: which of its manifests may be applied now, and when to prune.

use std::collections::{BTreeSet, HashMap};

use kubework_api::conditions::COMPLETE;
use kubework_api::{Condition, ResourceIdentifier};

use super::manifest::{Context, Decision, Hold, decide};
use super::order::{Rank, waves};
use super::removal::{self, Licence};
use super::{Next, Outcome, Pause, Phase, Plan, Verdict, readiness, record, rewind};
use crate::Settings;
use crate::model::digest::Digest;
use crate::model::inventory::{Entry, Inventory, Reached};
use crate::model::observation::{Binding, Blocker, Listed, Observation};
use crate::model::progress::{Gate, Progress, Step, allows_pruning, earlier};
use crate::model::work::Work;

pub fn maintain(settings: &Settings, seen: &Observation, work: &Work) -> Plan {
    let rollout = Digest::of(&(&work.resource.metadata.uid, work.generation()));
    let reached = seen.inventory.reached.as_ref().filter(|reached| reached.rollout == rollout);
    let reached = reached.map(|reached| reached.phase);
    let pause = pause(seen, work, reached.is_some());
    let work_hold = match &pause {
        Some(Pause::Waiting(why) | Pause::Stuck(why)) if work.options.suspend => {
            Some(Hold::Frozen(why.clone()))
        }
        Some(Pause::Waiting(why) | Pause::Stuck(why)) => Some(Hold::Waiting(why.clone())),
        None => is_complete(seen, work).then_some(Hold::Complete),
    };

    let mut plan = Plan { pause, ..Plan::default() };
    let mut inventory = seen.inventory.clone();
    let phases: BTreeSet<i32> = seen.listed.iter().map(|listed| listed.options.phase).collect();
    let grace = rewind::notice(settings, seen, work, &mut inventory);
    let spared_until = rewind::spared_until(seen, work, grace, &inventory);
    let context = Context {
        seen,
        work,
        owner: seen.owner().unwrap_or_default(),
        spared_until,
        is_dry_run: false,
    };
    let last_of = last_occurrences(seen);
    let mut outcomes = HashMap::new();
    let mut steps = Vec::new();
    let (mut unready, mut gate) = (None, None);
    let others = seen.siblings.as_ref().and_then(|it| it.gate.as_ref());
    for (position, &phase) in phases.iter().enumerate() {
        let hold = work_hold.clone().or_else(|| {
            let earlier = unready.filter(|_| Some(phase) > reached)?;
            Some(Hold::Waiting(format!("phase {earlier} is not ready")))
        });
        let wait_for_part = |step| {
            let (_, part) =
                others.filter(|(gate, _)| *gate < Gate(phase, step) && Some(phase) > reached)?;
            Some(Hold::Waiting(format!("the part {part} has objects that come first")))
        };
        let is_ordered =
            phases.len() > 1 || !work.options.depends_on.is_empty() || seen.siblings.is_some();
        if is_ordered && hold.is_none() && wait_for_part(Step::WriteRest).is_none() {
            inventory.reached = Some(Reached { rollout, phase });
        }
        for (index, listed) in seen.listed.iter().enumerate() {
            if listed.options.phase != phase || last_of[index] != index {
                continue;
            }
            let rank = Rank::of(&listed.meta.kind);
            let hold = hold.clone().or_else(|| wait_for_part(rank.step()));
            let Decision { outcome, entry, is_backfill, is_ahead_of_schema, step, again } =
                decide(&context, listed, hold.as_ref());
            if !outcome.is_ready() && plan.phase.is_none() && phases.len() > 1 {
                plan.phase =
                    Some(Phase { number: phase, position: position + 1, count: phases.len() });
            }
            if holds_up_later_phases(listed, &outcome) {
                unready.get_or_insert(phase);
            }
            gate = earlier(gate, open_step(listed, &outcome).map(|step| Gate(phase, step)));
            if let Some((id, entry)) = entry {
                plan.unsaved.extend(
                    entry.note.iter().filter(|_| is_backfill).map(|it| (id.clone(), it.clone())),
                );
                plan.ahead_of_schema.extend(is_ahead_of_schema.then(|| id.clone()));
                inventory.entries.insert(id, entry);
            }
            steps.extend(step.map(|step| ((phase, rank), step)));
            plan.again.include(again);
            outcomes.insert(index, outcome);
        }
    }
    plan.outcomes = (last_of.iter().enumerate())
        .map(|(index, last)| repeated(&seen.listed[index], &seen.listed[*last], &outcomes[last]))
        .collect();

    let has_rolled_out = match &seen.siblings {
        Some(siblings) => {
            let open = earlier(gate, others.map(|(gate, _)| *gate));
            siblings.missing.is_none() && allows_pruning(open, siblings.is_phased)
        }
        None => plan.phase.is_none() && !seen.listed.iter().any(Listed::is_incomplete),
    };
    let licence = match work_hold {
        Some(Hold::Frozen(_)) => Licence::Nothing,
        None if steps.is_empty() && has_rolled_out => Licence::Delete,
        _ => Licence::Release,
    };
    let removal = removal::plan(seen, licence, grace, &mut inventory);
    (plan.remaining, plan.progress) =
        (removal.remaining, Some(Progress { apply: gate, remove: removal.turn }));
    let deferred = inventory.entries.iter().filter(|(_, entry)| entry.is_deferred());
    plan.deferred = deferred.map(|(id, _)| id.clone()).collect();
    plan.again.include(removal.again);
    inventory.fit();
    put_off_backfill(seen, &plan, &mut inventory);
    rewind::advance(seen, work, &mut inventory);

    let mut all_waves = waves(steps);
    all_waves.extend(removal.waves);
    plan.next = match record::update(settings, work, seen.record.as_ref(), inventory) {
        Next::Rest if !all_waves.is_empty() => Next::Objects(all_waves),
        Next::Rest if let Some(step) = removal.handover => Next::OtherRecord(step),
        Next::Rest if removal.needs_fresh_list => Next::ListHub,
        next => next,
    };
    plan
}

/// The step of its phase that a manifest has yet to pass.
fn open_step(listed: &Listed, outcome: &Outcome) -> Option<Step> {
    match outcome.verdict {
        Verdict::Pending(_) => Some(Rank::of(&listed.meta.kind).step()),
        Verdict::Finished => None,
        _ => holds_up_later_phases(listed, outcome).then_some(Step::BecomeReady),
    }
}

/// A claim that may be waiting for a pod of a later phase does not, or neither would ever start.
fn holds_up_later_phases(listed: &Listed, outcome: &Outcome) -> bool {
    let may_wait = listed.target.iter().any(|target| matches!(target.binding, Binding::Unknown(_)));
    if may_wait { outcome.verdict != Verdict::Applied } else { !outcome.is_ready() }
}

/// Takes the backfilled notes back out of `inventory`, unless the record has to be written anyway.
fn put_off_backfill(seen: &Observation, plan: &Plan, inventory: &mut Inventory) {
    if plan.unsaved.is_empty() {
        return;
    }
    let mut plain = inventory.clone();
    for (id, _) in &plan.unsaved {
        let old = seen.inventory.entries.get(id).and_then(|entry| entry.note.as_ref());
        if let (Some(old), Some(Entry { note: Some(note), .. })) = (old, plain.entries.get_mut(id))
        {
            (note.fields, note.tolerated) = (None, old.tolerated.clone());
        }
    }
    if plain.notes() == seen.inventory.notes() {
        *inventory = plain;
    }
}

/// A dependency is waited for once a generation: a later dip must not stop drift repair.
pub fn pause(seen: &Observation, work: &Work, has_started: bool) -> Option<Pause> {
    if let Some(error) = &work.bad_option {
        return Some(Pause::Stuck(error.clone()));
    }
    if work.options.suspend {
        return Some(Pause::Waiting("the work is suspended".to_owned()));
    }
    if let Some(part) =
        seen.siblings.as_ref().and_then(|it| it.missing.as_ref()).filter(|_| !has_started)
    {
        return Some(Pause::Waiting(format!("the part {part} has not arrived in this revision")));
    }
    Some(match seen.blocker.as_ref().filter(|_| !has_started)? {
        Blocker::NotReady(name) => {
            Pause::Waiting(format!("it depends on the work {name}, which is not ready"))
        }
        Blocker::Missing(name) => {
            Pause::Waiting(format!("it depends on the work {name}, which does not exist"))
        }
        Blocker::Cycle(names) => {
            Pause::Stuck(format!("its dependencies form a cycle: {}", names.join(" -> ")))
        }
    })
}

/// Whether the work was reported complete, and every Complete rule that it has now still holds.
pub fn is_complete(seen: &Observation, work: &Work) -> bool {
    if !work.resource.condition(COMPLETE).is_some_and(Condition::is_true) {
        return false;
    }
    let mut verdicts = seen
        .listed
        .iter()
        .filter_map(|listed| readiness::completion(seen, work, listed))
        .peekable();
    verdicts.peek().is_some() && verdicts.all(|complete| complete)
}

/// For each manifest, the last one that names the same object. Admission refuses repeats, but not
/// every hub has it; the last one wins.
fn last_occurrences(seen: &Observation) -> Vec<usize> {
    fn id(listed: &Listed) -> Option<&ResourceIdentifier> {
        listed.target.as_ref().ok().map(|target| &target.address.id)
    }
    let indexed = || seen.listed.iter().enumerate();
    let last: HashMap<_, _> =
        indexed().filter_map(|(index, listed)| Some((id(listed)?, index))).collect();
    indexed().map(|(index, listed)| id(listed).map_or(index, |id| last[id])).collect()
}

fn repeated(listed: &Listed, last: &Listed, outcome: &Outcome) -> Outcome {
    fn body(listed: &Listed) -> Option<&serde_json::Value> {
        Some(&listed.target.as_ref().ok()?.desired.as_ref().ok()?.statement.body)
    }
    if std::ptr::eq(listed, last) || body(listed) == body(last) {
        return outcome.clone();
    }
    let message =
        format!("manifest {} names the same object, and is applied instead", last.meta.ordinal);
    Outcome { verdict: Verdict::Failed(message.into()), ..outcome.clone() }
}
