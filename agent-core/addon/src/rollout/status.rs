//! A ClusterManagementAddOn's status, and whether its roll-out is done.

use kube::ResourceExt;
use kubework_api::Condition;
use kubework_api::addon::names::reason;
use kubework_api::addon::{
    ClusterManagementAddOn, ClusterManagementAddOnStatus, ConfigVersion, DefaultConfigReference,
    InstallConfigReference, InstallProgression,
};
use kubework_api::conditions::{self, OPTIONS_OBSERVED, PROGRESSING, READY, STALLED, Stage};
use kubework_api::fleet::names::{AWAITING_APPROVAL, PAUSED, REMOVAL_HELD, ROLLOUT_REPORT};
use kubework_api::fleet::options;
use kubework_api::fleet::report::{Phase, Report};
use kubework_rules::rollout::removal::{Guard, Removal};
use kubework_rules::rollout::{self, Hold, Row};
use serde_json::json;

use super::Observed;
use super::turns::{Progress, Turns, shared_hash};
use crate::config;

/// A report names many clusters, and each has its whole message in its own status.
const MOST_QUOTED: usize = 300;

/// A ClusterManagementAddOn has no conditions, so its first progression carries those of the whole roll-out.
pub(crate) fn last_report(hub_wide: &ClusterManagementAddOn) -> Option<Report> {
    let first = hub_wide.progressions().into_iter().next()?;
    // Open Cluster Management's manager names no generation, and leaves the report behind when it takes over.
    conditions::find(&first.conditions, PROGRESSING)?.observed_generation?;
    Report::among(&first.conditions)
}

/// The status, and the roll-out's `Ready` and `Stalled`.
pub(super) fn of(
    observed: &Observed<'_>,
    turns: &Turns,
    removal: &Removal,
    guard: &Guard,
) -> (ClusterManagementAddOnStatus, Vec<Condition>) {
    let (hub_wide, stored) = (observed.hub_wide, observed.hub_wide.progressions());
    let report = report(observed, turns, removal, guard);
    let readiness = readiness(observed, turns, removal, &report);
    let mut of_whole = readiness.clone();
    of_whole.push(Condition::new(ROLLOUT_REPORT, true, "Reported", json!(report).to_string()));
    of_whole.push(Condition::new(
        OPTIONS_OBSERVED,
        true,
        "Observed",
        options::summary(hub_wide.annotations()),
    ));
    of_whole.extend(
        report
            .held
            .iter()
            .map(|it| Condition::new(REMOVAL_HELD, true, AWAITING_APPROVAL, &it.approval)),
    );

    let mut status = ClusterManagementAddOnStatus::default();
    for default in config::defaults(hub_wide) {
        let spec_hash = shared_hash(observed, &stored, default);
        let desired_config = Some(ConfigVersion { at: default.at.clone(), spec_hash });
        status
            .default_config_references
            .push(DefaultConfigReference { type_: default.type_.clone(), desired_config });
    }
    for (position, (stated, progress)) in
        observed.selection.stated.iter().zip(&turns.progress).enumerate()
    {
        let old =
            stored.iter().find(|it| (&it.namespace, &it.name) == (&stated.namespace, &stated.name));
        let mut entry = old.cloned().unwrap_or_default();
        (entry.namespace, entry.name) = (stated.namespace.clone(), stated.name.clone());
        let progressing = progressing(observed, position, progress);
        entry.config_references = references(&entry, progress, !progressing.is_true());
        let all = Vec::from_iter([progressing].into_iter().chain(of_whole.drain(..)));
        entry.conditions.retain(|old| all.iter().any(|new| new.type_ == old.type_));
        for condition in all {
            conditions::set(
                &mut entry.conditions,
                condition.for_generation(hub_wide.metadata.generation),
                observed.now,
            );
        }
        status.install_progressions.push((&entry).into());
    }
    (status, readiness)
}

fn references(
    old: &InstallProgression,
    progress: &Progress,
    is_complete: bool,
) -> Vec<InstallConfigReference> {
    let one = |(config, hash): &(kubework_api::addon::AddOnConfig, String)| {
        let is_same = |it: &&InstallConfigReference| {
            config::version(&it.type_, &it.desired_config).is_some_and(|(old, _)| old == *config)
        };
        let mut reference = old.config_references.iter().find(is_same).cloned().unwrap_or_default();
        reference.type_ = config.type_.clone();
        reference.desired_config =
            Some(ConfigVersion { at: config.at.clone(), spec_hash: hash.clone() });
        if is_complete {
            reference.last_applied_config.clone_from(&reference.desired_config);
            reference.last_known_good_config.clone_from(&reference.desired_config);
        }
        reference
    };
    progress.configs.iter().map(one).collect()
}

fn progressing(observed: &Observed<'_>, position: usize, progress: &Progress) -> Condition {
    if let Some(blocked) = &observed.selection.blocked {
        return Condition::new(PROGRESSING, true, reason::PROGRESSING, &blocked.why);
    }
    let count = |phase| progress.clusters.iter().filter(|it| it.phase == phase).count();
    let (own, succeeded) = (progress.clusters.len(), count(Phase::Succeeded));
    let started = succeeded + count(Phase::Soaking) + count(Phase::InProgress);
    let timed_out = progress.clusters.iter().filter(|it| it.has_timed_out).count();
    let message = format!(
        "It selects {} clusters; {started} of the {own} that go by it are under way or done, {} have failed, {timed_out} have timed out, and {} are offline",
        observed.selection.placements[position].count,
        count(Phase::Failed) - timed_out,
        count(Phase::Offline),
    );
    let is_complete = succeeded > 0 && succeeded + count(Phase::Offline) == own;
    let reason = if is_complete { reason::COMPLETED } else { reason::PROGRESSING };
    Condition::new(PROGRESSING, !is_complete, reason, message)
}

fn report(observed: &Observed<'_>, turns: &Turns, removal: &Removal, guard: &Guard) -> Report {
    let (selection, mut report) = (observed.selection, Report::default());
    (report.revision, report.held) = (turns.revision.clone(), removal.held.clone());
    guard.save(&mut report);
    for (position, progress) in turns.progress.iter().enumerate() {
        let name = selection.stated.get(position).map(|it| format!("{}/{}", it.namespace, it.name));
        let generation = selection.placements.get(position).map(|it| it.generation);
        report.placements.extend(name.clone().zip(generation));
        let rows = progress.clusters.iter().map(|it| {
            let group =
                if name.is_some() { (it.group.0, &*it.group.1) } else { (0, "(no placement)") };
            let mut row = Row::new(group, it.phase, it.revision.as_deref());
            row.lacks_approval = it.lacks_approval;
            row
        });
        let placement = name.as_deref().unwrap_or_default();
        report.groups.extend(rollout::groups(placement, rows.collect(), turns.progress.len()));
    }
    let clusters = turns.progress.iter().flat_map(|it| &it.clusters);
    let failed =
        clusters.clone().filter_map(|it| Some((it.name.clone(), quote(&it.fault.as_ref()?.why))));
    report.failed = failed.take(Report::MOST_NAMED).collect();
    let offline =
        clusters.filter(|it| it.phase == Phase::Offline).map(|it| &it.name).chain(&removal.offline);
    let offline = std::collections::BTreeSet::from_iter(offline).into_iter();
    report.offline = offline.take(Report::MOST_NAMED).cloned().collect();
    report
}

fn quote(why: &str) -> String {
    why[..why.floor_char_boundary(MOST_QUOTED)].to_owned()
}

/// The messages hold no counts, since a TemplatedAddOn is large and has this too.
fn readiness(
    observed: &Observed<'_>,
    turns: &Turns,
    removal: &Removal,
    report: &Report,
) -> Vec<Condition> {
    let any = |phases: &[Phase]| phases.iter().any(|it| report.count(*it) > 0);
    let holds = turns.progress.iter().filter_map(|it| it.hold.as_ref());
    let faults = turns
        .progress
        .iter()
        .flat_map(|it| &it.clusters)
        .filter_map(|it| Some((&it.name, it.fault.as_ref()?)));
    let worst = faults.max_by_key(|(name, fault)| (fault.is_lasting, std::cmp::Reverse(*name)));
    let failure = |start: &str| match worst {
        Some((name, fault)) => (
            Stage::Error.as_str(),
            format!("{start}. {name}: {}", quote(&fault.why)),
            fault.is_lasting,
        ),
        None => (Stage::Error.as_str(), start.to_owned(), true),
    };
    let gate = holds
        .clone()
        .find_map(|it| if let Hold::Approval(group) = it { Some(group) } else { None });
    let rolling = (Stage::Progressing.as_str(), "It is rolling out".to_owned(), false);

    let (reason, message, is_stalled) = if let Some(blocked) = &observed.selection.blocked {
        let stage = if blocked.is_lasting { Stage::Error } else { Stage::Pending };
        (stage.as_str(), blocked.why.clone(), blocked.is_lasting)
    } else if observed.selection.options.paused && (any(&[Phase::Waiting]) || removal.leaving > 0) {
        (PAUSED, "The roll-out is paused".to_owned(), false)
    } else if let Some(stop) = holds.clone().find_map(Hold::stop) {
        failure(&stop)
    } else if any(&[Phase::InProgress, Phase::Soaking]) {
        rolling
    } else if let Some(group) = gate {
        let approval = options::approval(group, &report.revision);
        (
            AWAITING_APPROVAL,
            format!("The group {group} waits for its approval, as {approval}"),
            false,
        )
    } else if any(&[Phase::Failed]) {
        failure(if any(&[Phase::Waiting]) {
            "Stopped, since failed clusters hold every slot"
        } else {
            "Ended with failures"
        })
    } else if let Some(held) = &report.held {
        let message =
            format!("Clusters keep the add-on until its removal is approved, as {}", held.approval);
        (AWAITING_APPROVAL, message, false)
    } else if any(&[Phase::Waiting]) || removal.leaving > 0 {
        rolling
    } else if !any(&[Phase::Succeeded]) {
        (Stage::Pending.as_str(), "No online cluster has it".to_owned(), false)
    } else {
        return vec![Condition::new(
            READY,
            true,
            Stage::Succeeded.as_str(),
            "It has succeeded on every online cluster",
        )];
    };
    let stalled = is_stalled
        .then(|| Condition::new(STALLED, true, conditions::reason::LASTING_ERROR, &message));
    [Condition::new(READY, false, reason, message)].into_iter().chain(stalled).collect()
}
