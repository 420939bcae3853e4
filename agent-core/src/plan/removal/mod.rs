//! What becomes of the objects that a work no longer wants. Nothing else in a plan deletes.

mod containers;

use std::cmp::Reverse;

use jiff::Timestamp;
use kubework_api::ResourceIdentifier;
use kubework_api::options::Adopt;

use super::manifest::{came_first, restraint};
use super::order::{Rank, waves};
use super::{Action, Again, ObjectStep, Remainder, Version};
use crate::address::{Address, contains, is_container};
use crate::cache::Sighting;
use crate::digest::Digest;
use crate::inventory::Inventory;
use crate::memory::History;
use crate::object::{Object, Owner, text};
use crate::observation::{Claim, Leaving, Observation};

/// How far removal may go now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Licence {
    Nothing,
    Release,
    Delete,
}

#[derive(Default)]
pub struct Removal {
    pub waves: Vec<Vec<ObjectStep>>,
    pub remaining: Vec<Remainder>,
    pub again: Again,
}

#[derive(Clone, Debug)]
enum Fate<'a> {
    Gone,
    /// It is not this work's, and `kept` if it is no other's either.
    Stays {
        kept: bool,
    },
    /// It loses this owner and gains the heir, if there is one; `kept` if the spec says so.
    Release {
        live: &'a Object,
        heir: Option<&'a Owner>,
        kept: bool,
    },
    Delete(&'a Object),
    /// It has been deleted, and finalizers hold it.
    Going(&'a Object),
    /// There is no telling yet.
    Open {
        why: String,
        is_error: bool,
    },
}

impl Removal {
    /// Gives the step back unless it is restrained, and notes that its object remains either way.
    fn attempt(
        &mut self,
        step: ObjectStep,
        history: &History,
        doing: &str,
        now: Timestamp,
    ) -> Option<ObjectStep> {
        let id = &step.address.id;
        let Some((message, again)) = restraint(history, &step, now) else {
            self.remaining.push(waiting(id, doing));
            return Some(step);
        };
        self.remaining.insert(0, Remainder { is_error: true, ..waiting(id, &message) });
        self.again.include(again);
        None
    }
}

/// Steps of one kind for one object share a back-off.
fn step_for(address: Address, action: Action) -> ObjectStep {
    let attempt = Digest::of(&("leave", matches!(action, Action::Delete(_))));
    ObjectStep { address, action, attempt, repair: None }
}

fn waiting(id: &ResourceIdentifier, why: &str) -> Remainder {
    Remainder { description: format!("{id} ({why})"), is_error: false }
}

impl Fate<'_> {
    fn is_kept(&self) -> bool {
        matches!(self, Self::Stays { kept: true } | Self::Release { kept: true, .. })
    }
}

/// Plans the leaving objects' way out, and drops from `inventory` those that are out.
pub fn plan(seen: &Observation, licence: Licence, inventory: &mut Inventory) -> Removal {
    let owner = seen.owner().unwrap_or_default();
    let alone: Vec<_> =
        seen.leaving.iter().map(|leaving| (leaving, fate(seen, &owner, leaving))).collect();
    let fates: Vec<_> = (alone.iter())
        .map(|(leaving, fate)| match fate {
            Fate::Delete(live) if is_container(&leaving.address.id) => {
                (*leaving, containers::fate(seen, leaving, live, &alone))
            }
            _ => (*leaving, fate.clone()),
        })
        .collect();

    let is_unsettled = |fate: &Fate<'_>| !matches!(fate, Fate::Gone | Fate::Stays { .. });
    // Until a container is settled, the record is the only evidence of what was kept inside it.
    let keeps_evidence =
        fates.iter().any(|(leaving, fate)| is_container(&leaving.address.id) && is_unsettled(fate));
    let to_delete = fates
        .iter()
        .filter(|(_, fate)| is_unsettled(fate) && !matches!(fate, Fate::Release { .. }));
    let last_phase = to_delete.map(|(leaving, _)| phase(seen, leaving)).max();

    let mut removal = Removal::default();
    let mut steps = Vec::new();
    let marks = containers::marks(seen, &owner);
    for (container, body) in marks.iter().filter(|_| licence >= Licence::Release) {
        let (address, action) = (container.address.clone(), Action::Mark(body.clone()));
        let step = step_for(address, action);
        let step =
            removal.attempt(step, &container.history, "being told what stays in it", seen.now);
        steps.extend(step.map(|step| (None, step)));
    }
    let is_unmarked = |id| marks.iter().any(|(container, _)| contains(&container.address.id, id));
    for (leaving, fate) in fates {
        let id = &leaving.address.id;
        let waits = |why: &str| waiting(id, why);
        let (order, action) = match fate {
            Fate::Stays { kept: true } if keeps_evidence || is_unmarked(id) => continue,
            Fate::Gone | Fate::Stays { .. } => {
                inventory.entries.remove(id);
                continue;
            }
            Fate::Release { live, heir, kept } if licence >= Licence::Release => {
                let marked = containers::marked(seen, leaving, live, &alone);
                let action = if marked.is_some() { Action::Mark } else { Action::Adjust };
                let mut body = marked.unwrap_or_else(|| live.draft());
                owner.set_on(&mut body, false);
                // Or their eviction would delete it after all.
                for bygone in leaving.bygone_owners.iter().filter(|_| kept) {
                    bygone.set_on(&mut body, false);
                }
                heir.inspect(|heir| heir.set_on(&mut body, true));
                (None, action(body))
            }
            Fate::Delete(live)
                if licence == Licence::Delete && Some(phase(seen, leaving)) == last_phase =>
            {
                (Some(Reverse(Rank::of(text(&live["kind"])))), Action::Delete(Version::of(live)))
            }
            Fate::Release { .. } | Fate::Delete(_) => {
                removal.remaining.push(waits("waiting for its turn"));
                continue;
            }
            Fate::Going(live) => {
                removal.remaining.insert(0, waits(&live.why_still_there()));
                continue;
            }
            Fate::Open { why, is_error } => {
                removal.remaining.insert(0, Remainder { is_error, ..waits(&why) });
                removal.again.soon = true;
                continue;
            }
        };
        let step = step_for(leaving.address.clone(), action);
        let step = removal.attempt(step, &leaving.history, "being removed", seen.now);
        steps.extend(step.map(|step| (order, step)));
    }
    removal.waves = waves(steps);
    removal
}

fn phase(seen: &Observation, leaving: &Leaving) -> i32 {
    let noted = || Some(seen.inventory.entries.get(&leaving.address.id)?.note.as_ref()?.phase);
    leaving.options.map(|options| options.phase).or_else(noted).unwrap_or_default()
}

fn fate<'a>(seen: &Observation, owner: &Owner, leaving: &'a Leaving) -> Fate<'a> {
    let live = match &leaving.live {
        Ok(Sighting::Present(live)) => live,
        Ok(Sighting::Absent(_)) => return Fate::Gone,
        Err(cause) => return Fate::Open { why: cause.clone(), is_error: true },
    };
    if !leaving.bygone_owners.is_empty() && is_kept_by_spec(seen, leaving, live) {
        return Fate::Release { live, heir: None, kept: true };
    }
    if !live.is_owned_by(owner) {
        return Fate::Stays { kept: live.owners().is_empty() };
    }
    let recorded_uid =
        seen.inventory.entries.get(&leaving.address.id).and_then(|entry| entry.uid.as_deref());
    // A copy, restored from a backup perhaps. With the reference, the garbage collector would take it.
    let is_another = recorded_uid.is_some_and(|uid| uid != live.uid());
    if is_another || is_kept_by_spec(seen, leaving, live) {
        return Fate::Release { live, heir: None, kept: true };
    }
    match &leaving.claim {
        Some(Claim::Owner | Claim::Keeper) => Fate::Release { live, heir: None, kept: false },
        Some(Claim::Heir { record: Some(heir), .. }) => {
            Fate::Release { live, heir: Some(heir), kept: false }
        }
        Some(Claim::Heir { work, record: None }) => Fate::Open {
            why: format!("waiting for the work {work} to take it over"),
            is_error: false,
        },
        None if live.is_terminating() => Fate::Going(live),
        None => Fate::Delete(live),
    }
}

/// The newest spec decides, whatever was applied before.
fn is_kept_by_spec(seen: &Observation, leaving: &Leaving, live: &Object) -> bool {
    let Some(work) = &seen.work else { return false };
    let id = &leaving.address.id;
    let adopt = work.adopt(leaving.options);
    seen.still_wants(leaving)
        || work.resource.spec.orphans(id)
        || work.only_reads(id)
        || (adopt != Adopt::Always && came_first(seen, seen.inventory.entries.get(id), live))
}
