//! Which configs each cluster should have, and whose turn it is to get them.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use kube::ResourceExt;
use kubework_api::addon::{
    AddOnConfig, ConfigName, ConfigReference, InstallProgression, ManagedClusterAddOn,
    ManagedClusterAddOnStatus, names,
};
use kubework_api::cluster::ManagedCluster;
use kubework_api::fleet::report::Phase;
use kubework_rules::admission::Path;
use kubework_rules::rollout::{self, Failure, Hold, Member, Standing, Strategy};
use kubework_rules::template::Digest;
use serde_json::json;

use super::draft::Draft;
use super::selection::Seat;
use super::{Observed, is_of_another};
use crate::config;
use crate::definition::Origin;
use crate::health::Fault;
use crate::install::Intent;
use crate::template::Revision;

/// Configs, each with its hash.
pub(super) type Versions = Vec<(AddOnConfig, String)>;

#[derive(Default)]
pub(super) struct Turns {
    pub(super) statuses: Vec<(Arc<ManagedClusterAddOn>, ManagedClusterAddOnStatus)>,
    /// That of each placement, and last that of the clusters in none.
    pub(super) progress: Vec<Progress>,
    /// Stands for the configs of all placements.
    pub(super) revision: String,
    pub(super) wake: Option<Timestamp>,
}

#[derive(Default)]
pub(super) struct Progress {
    pub(super) configs: Versions,
    pub(super) clusters: Vec<ClusterProgress>,
    pub(super) hold: Option<Hold>,
}

pub(super) struct ClusterProgress {
    pub(super) name: String,
    pub(super) group: (u32, String),
    pub(super) phase: Phase,
    pub(super) has_timed_out: bool,
    pub(super) lacks_approval: bool,
    pub(super) fault: Option<Fault>,
    /// That of its template, or else a digest of its configs.
    pub(super) revision: Option<String>,
}

/// One cluster, before the roll-out is planned.
struct Candidate<'a> {
    name: &'a str,
    seat: Option<Seat>,
    /// None while it has yet to be installed.
    addon: Option<&'a Arc<ManagedClusterAddOn>>,
    /// One that is about to lose the add-on keeps its configs until then.
    is_unseated: bool,
}

pub(super) fn plan(observed: &Observed<'_>) -> Turns {
    let (selection, stored) = (observed.selection, observed.hub_wide.progressions());
    let layers = selection.stated.iter().map(|it| &it.configs[..]).chain([&[][..]]);
    let mut turns = Turns::default();
    for placed in layers {
        let chosen = config::choose(&[&defaults(observed), placed]).into_iter();
        let configs = chosen.map(|it| (shared_hash(observed, &stored, &it), it));
        let configs = configs.map(|(hash, config)| (config, hash)).collect();
        turns.progress.push(Progress { configs, ..Progress::default() });
    }
    let all = Vec::from_iter(turns.progress.iter().map(|it| &it.configs));
    turns.revision = Digest::of(&json!(all)).to_string();

    let mut queues = Vec::from_iter(turns.progress.iter().map(|_| Vec::new()));
    for candidate in candidates(observed) {
        let position = candidate.seat.as_ref().map_or(selection.stated.len(), |it| it.placement);
        queues[position].push(candidate);
    }
    if let Ok(at_once) = Strategy::read(&Default::default(), &Path::of(&[])) {
        for (position, queue) in queues.iter().enumerate() {
            let strategy = selection.placements.get(position).map_or(&at_once, |it| &it.strategy);
            roll_out(observed, strategy, queue, position, &mut turns);
        }
    }
    attend_to_leaving(observed, &mut turns);
    turns
}

fn defaults(observed: &Observed<'_>) -> Vec<AddOnConfig> {
    let mut defaults = Vec::from_iter(config::defaults(observed.hub_wide).cloned());
    if let Some(local) = observed.local {
        let supported = local.definition.config_types();
        defaults.retain(|it| supported.contains(&it.type_));
        if local.definition.origin == Origin::TemplatedAddOn {
            let at = ConfigName { name: observed.name().to_owned(), ..ConfigName::default() };
            defaults.push(AddOnConfig { type_: config::template_type(), at });
        }
    }
    defaults
}

/// The hash of a default or of a placement's config. Another process's add-on writes it in the status.
pub(super) fn shared_hash(
    observed: &Observed<'_>,
    stored: &[InstallProgression],
    wanted: &AddOnConfig,
) -> String {
    if let Some(local) = observed.local {
        return (local.hash)(wanted);
    }
    let defaults = observed.hub_wide.status.iter().flat_map(|it| &it.default_config_references);
    let placed = stored.iter().flat_map(|it| &it.config_references);
    let mut known = defaults
        .filter_map(|it| config::version(&it.type_, &it.desired_config))
        .chain(placed.filter_map(|it| config::version(&it.type_, &it.desired_config)));
    known.find(|(config, _)| config == wanted).map(|(_, hash)| hash.to_owned()).unwrap_or_default()
}

fn candidates<'a>(observed: &'a Observed<'a>) -> Vec<Candidate<'a>> {
    let selection = observed.selection;
    let mut all = Vec::from_iter(observed.standing().map(|(name, addon)| {
        let is_unseated = observed.is_unseated(name, addon);
        let seat = if is_unseated {
            selection.last_seat(addon)
        } else {
            selection.seats.get(name).cloned()
        };
        Candidate { name, seat, addon: Some(addon), is_unseated }
    }));
    let installed = BTreeSet::from_iter(all.iter().map(|it| it.name));
    for name in observed.clusters.keys().filter(|it| !installed.contains(it.as_str())) {
        let seat = selection
            .seats
            .get(name)
            .filter(|_| observed.placement_intent(name) == Intent::Present);
        if seat.is_some() || observed.is_wanted_by_itself(name) {
            all.push(Candidate { name, seat: seat.cloned(), addon: None, is_unseated: false });
        }
    }
    all
}

fn roll_out(
    observed: &Observed<'_>,
    strategy: &Strategy,
    queue: &[Candidate<'_>],
    position: usize,
    turns: &mut Turns,
) {
    let options = &observed.selection.options;
    let (mut members, mut drafts) = (Vec::new(), Vec::new());
    for candidate in queue {
        let mut draft = candidate.addon.map(|it| {
            Draft::new(observed, it, &turns.progress[position].configs, candidate.seat.is_some())
        });
        let standing = draft
            .as_mut()
            .map_or(Standing::Waiting, |it| it.assess(observed, strategy, &mut turns.wake));
        // It may have dropped out for what the change did to it, so one that has had its turn still counts.
        if candidate.is_unseated
            && observed.selection.blocked.is_none()
            && (standing == Standing::Waiting || candidate.seat.is_none())
        {
            turns
                .statuses
                .extend(draft.and_then(|it| it.finish(observed, "it is no longer selected")));
            continue;
        }
        let seat = candidate.seat.as_ref();
        let group = seat.map_or((0, ""), |it| (it.group.0, &*it.group.1));
        let mut member = Member::new(candidate.name, group, standing);
        member.offline_since = observed
            .cluster(candidate.name)
            .filter(|it| it.has_reported())
            .and_then(ManagedCluster::offline_since);
        member.is_apart = seat.is_some_and(|it| it.is_apart);
        member.lacks_approval = standing == Standing::Waiting
            && options.approve_before.contains(group.1)
            && !options.approves(group.1, &turns.revision);
        members.push(member);
        drafts.push(draft);
    }
    let plan = rollout::plan(strategy, &members, observed.now);
    let starts = BTreeSet::from_iter(plan.starts.iter().filter(|_| observed.selection.is_live()));
    let why = match &observed.selection.blocked {
        Some(blocked) => &*blocked.why,
        None if options.paused => "the roll-out is paused",
        None => "it waits for its turn in the roll-out",
    };
    for (at, (member, mut draft)) in members.iter().zip(drafts).enumerate() {
        let mut phase = plan.phases[at];
        if let Some(draft) = draft.as_mut().filter(|_| starts.contains(&at)) {
            draft.take_turn(observed);
            draft.assess(observed, strategy, &mut turns.wake);
            phase = if phase == Phase::Waiting { Phase::InProgress } else { phase };
        }
        let failure = plan.failures.get(&at);
        let reported = || draft.as_ref()?.fault.clone();
        turns.progress[position].clusters.push(ClusterProgress {
            name: member.name.to_owned(),
            group: (member.group.0, member.group.1.to_owned()),
            phase,
            has_timed_out: failure == Some(&Failure::TimedOut),
            lacks_approval: member.lacks_approval,
            fault: failure.and_then(|it| it.cause().map(Fault::lasting).or_else(reported)),
            revision: draft.as_ref().and_then(|it| revision_of(&it.status.config_references)),
        });
        turns.statuses.extend(draft.and_then(|it| it.finish(observed, why)));
    }
    turns.progress[position].hold = plan.hold;
    turns.wake = turns.wake.into_iter().chain(plan.wake).min();
}

/// A hook that hangs is mended by a change, so an installation that is being deleted still gets those, and takes no slot.
/// Only one that was waiting goes on doing so, until the others of its placement have succeeded.
fn attend_to_leaving(observed: &Observed<'_>, turns: &mut Turns) {
    let leaving = observed.addons.iter().filter(|(_, it)| {
        it.metadata.deletion_timestamp.is_some() && !is_of_another(it, observed.hub_wide)
    });
    for (name, addon) in leaving {
        let seat = observed.selection.last_seat(addon);
        let progress = &turns.progress
            [seat.as_ref().map_or(observed.selection.stated.len(), |it| it.placement)];
        let mut others = progress.clusters.iter().filter(|it| it.name != *name);
        let goes_on_waiting = addon.condition(names::CONFIGURED).is_some_and(|it| !it.is_true())
            && !config::references_of(addon).is_empty()
            && !(observed.selection.is_live()
                && others.all(|it| matches!(it.phase, Phase::Succeeded | Phase::Offline)));
        // Its placement has left the list, and its hooks must still find what those configs made.
        let has_lost_seat = seat.is_none() && addon.annotations().contains_key(names::PLACED_BY);
        let kept = Versions::from_iter(config::desired(config::references_of(addon)).map(
            |(config, hash)| {
                let hash = observed.local.map_or_else(|| hash.to_owned(), |it| (it.hash)(&config));
                (config, hash)
            },
        ));
        let shared = if has_lost_seat && !kept.is_empty() { &kept } else { &progress.configs };
        let mut draft = Draft::new(observed, addon, shared, seat.is_some());
        if !(draft.is_current || goes_on_waiting) {
            draft.take_turn(observed);
        }
        turns
            .statuses
            .extend(draft.finish(observed, "it keeps its configs until the roll-out is done"));
    }
}

fn revision_of(references: &[ConfigReference]) -> Option<String> {
    let template = config::desired(references).find(|(it, _)| it.type_ == config::template_type());
    let digest = || {
        (!references.is_empty()).then(|| Digest::of(&json!(config::hashes(references))).to_string())
    };
    template.map(|(_, hash)| Revision::name_of(hash).to_owned()).or_else(digest)
}
