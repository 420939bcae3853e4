//! A set's status: a pure function of its plan.

use jiff::Timestamp;
use kube::ResourceExt;
use kubework_api::Condition;
use kubework_api::conditions::{
    self, OPTIONS_OBSERVED, READY, RECONCILING, STALLED, Stage, progress_prefix, reason,
};
pub(super) use kubework_api::fleet::ManifestWorkReplicaSetStatus as Status;
use kubework_api::fleet::names::{
    AWAITING_APPROVAL, MAX_LABEL_LENGTH, PAUSED, PLACEMENT_VERIFIED, REMOVAL_HELD, ROLLED_OUT,
    ROLLOUT_REPORT, WORKS_APPLIED,
};
use kubework_api::fleet::report::{Phase, Report};
use kubework_api::fleet::{PlacementSummary, WorkCounts, options};
use kubework_rules::rollout::{self, Hold, Row};
use kubework_rules::template;
use serde_json::json;

use super::Set;
use super::plan::{ClusterProgress, Memory, Observed, Plan};
use super::selection::Blocked;

const MOST_IN_A_SENTENCE: usize = 5;
const EMPTY: &str = "PlacementDecisionEmpty";
const UNEXPECTED: &str = "NotAsExpected";

/// `Ready`, and whether it will stay so until someone acts.
struct Readiness(Condition, bool);

impl Readiness {
    fn not(reason: &str, message: String) -> Self {
        Self(Condition::new(READY, false, reason, message), false)
    }

    fn error(message: String, is_lasting: bool) -> Self {
        Self(Condition::new(READY, false, Stage::Error.as_str(), message), is_lasting)
    }
}

/// Whether only counts and messages differ from the set's own.
pub(super) fn is_mere_progress(set: &Set, new: &Status) -> bool {
    let gist = |it: &Condition| {
        (
            it.type_.clone(),
            it.reason.clone(),
            it.observed_generation,
            (it.type_ == OPTIONS_OBSERVED).then(|| it.message.clone()),
        )
    };
    let unselected = |it: &Status| Report::among(&it.conditions)?.unselected;
    set.status.as_ref().is_some_and(|old| {
        old.conditions.iter().map(gist).eq(new.conditions.iter().map(gist))
            && unselected(old) == unselected(new)
    })
}

pub(super) fn blocked(set: &Set, blocked: &Blocked, memory: &Memory) -> Status {
    let (verified, applied, why) = match blocked {
        Blocked::NameTooLong => (
            None,
            "InvalidManifestWorkName",
            format!(
                "its namespace and name, with a dot, pass the {MAX_LABEL_LENGTH} characters of a label"
            ),
        ),
        Blocked::Option(why) | Blocked::Unreadable(why) => (None, UNEXPECTED, why.clone()),
        Blocked::Strategy(why) => (Some(UNEXPECTED), UNEXPECTED, why.clone()),
        Blocked::NoPlacement(name) => {
            (Some("PlacementDecisionNotFound"), EMPTY, format!("there is no Placement {name:?}"))
        }
        Blocked::Unsettled(why) => (Some(EMPTY), EMPTY, why.clone()),
    };
    let why = format!("No work is made, changed or removed, since {why}");
    let mut all = Vec::from_iter(
        verified.map(|reason| Condition::new(PLACEMENT_VERIFIED, false, reason, &why)),
    );
    all.push(Condition::new(ROLLED_OUT, false, "Progressing", &why));
    all.push(Condition::new(WORKS_APPLIED, false, applied, &why));
    let readiness = match blocked {
        Blocked::NoPlacement(_) | Blocked::Unsettled(_) | Blocked::Unreadable(_) => {
            Readiness::not(Stage::Pending.as_str(), why)
        }
        _ => Readiness::error(why, true),
    };
    let mut report = Report::default();
    report.revision =
        template::revision(&set.spec.manifest_work_template.to_json(), set.annotations());
    memory.removals.save(&mut report);
    finish(set, Status::default(), all, readiness, &report)
}

pub(super) fn of(
    observed: &Observed<'_>,
    revision: &str,
    plan: &Plan,
    memory: &Memory,
    trouble: Option<&str>,
) -> Status {
    let clusters = || plan.progress.iter().flat_map(|it| &it.clusters);
    let mut status = Status::default();
    for (reference, progress) in observed.selection.0.iter().zip(&plan.progress) {
        let mut summary = PlacementSummary::default();
        (summary.name, summary.summary) =
            (reference.placement.clone(), count(progress.clusters.iter()));
        let groups = reference.pages.chunk_by(|one, other| one.group == other.group).count();
        let selected = progress.clusters.iter().filter(|it| it.is_selected).count();
        summary.available_decision_groups =
            format!("{groups} ({} / {selected} clusters applied)", summary.summary.total);
        status.placement_summary.push(summary);
    }
    let (counts, selected) = (count(clusters()), clusters().filter(|it| it.is_selected).count());
    let succeeded = clusters().filter(|it| it.is_selected && it.has_succeeded).count();
    status.summary = Some(counts);

    let told = format!(
        "{} of {selected} clusters have the template, and {} are available",
        counts.total, counts.available
    );
    let applied = match counts {
        _ if selected == 0 => EMPTY,
        WorkCounts { total: 1.., progressing: 0, degraded: 0, .. }
            if counts.available == counts.total =>
        {
            "AsExpected"
        }
        WorkCounts { progressing: 1.., degraded: 0, .. } => "Processing",
        _ => UNEXPECTED,
    };
    let is_complete = succeeded == selected;
    let mut all = vec![
        Condition::new(
            PLACEMENT_VERIFIED,
            selected > 0,
            if selected > 0 { "AsExpected" } else { EMPTY },
            format!("Clusters selected: {selected}"),
        ),
        Condition::new(
            ROLLED_OUT,
            is_complete,
            if is_complete { "Complete" } else { "Progressing" },
            format!("{succeeded} of {selected} clusters have succeeded"),
        ),
        Condition::new(WORKS_APPLIED, applied == "AsExpected", applied, told),
    ];
    let mut report = report(observed, revision, plan);
    memory.removals.save(&mut report);
    all.extend(held(&report).map(|why| Condition::new(REMOVAL_HELD, true, AWAITING_APPROVAL, why)));
    let mut readiness = readiness(observed, plan, &report);
    if let Some(trouble) = trouble.filter(|_| !readiness.0.is_true()) {
        readiness.0 = Condition::new(
            READY,
            false,
            &readiness.0.reason,
            format!("{}. Trying again: {trouble}", readiness.0.message),
        );
    }
    finish(observed.set, status, all, readiness, &report)
}

fn count<'a>(clusters: impl Iterator<Item = &'a ClusterProgress>) -> WorkCounts {
    let mut counts = WorkCounts::default();
    for [applied, available, progressing, degraded] in
        clusters.filter(|it| it.is_selected).filter_map(|it| it.holds)
    {
        counts.total += 1;
        counts.applied += i64::from(applied);
        counts.available += i64::from(available);
        counts.progressing += i64::from(progressing);
        counts.degraded += i64::from(degraded);
    }
    counts
}

fn report(observed: &Observed<'_>, revision: &str, plan: &Plan) -> Report {
    let mut report = Report::default();
    (report.revision, report.held) = (revision.to_owned(), plan.removal.held.clone());
    for (reference, progress) in observed.selection.0.iter().zip(&plan.progress) {
        report
            .placements
            .insert(reference.placement.clone(), reference.generation.unwrap_or_default());
        let rows = progress.clusters.iter().map(|it| {
            let mut row = Row::new((it.group.0, &it.group.1), it.phase, it.revision.as_deref());
            row.lacks_approval = it.lacks_approval;
            row
        });
        let placements = observed.selection.0.len();
        report.groups.extend(rollout::groups(&reference.placement, rows.collect(), placements));
    }
    let clusters = plan.progress.iter().flat_map(|it| &it.clusters);
    let failed =
        clusters.clone().filter_map(|it| Some((it.name.clone(), it.fault.as_ref()?.why.clone())));
    report.failed = failed.take(Report::MOST_NAMED).collect();
    let offline = clusters
        .filter(|it| it.phase == Phase::Offline)
        .map(|it| &it.name)
        .chain(&plan.removal.offline);
    report.offline = offline.take(Report::MOST_NAMED).cloned().collect();
    report
}

/// The first few of `count` names.
fn some_of<'a>(names: impl IntoIterator<Item = &'a String>, count: usize) -> String {
    let named = Vec::from_iter(names.into_iter().take(MOST_IN_A_SENTENCE).map(String::as_str));
    match count.saturating_sub(named.len()) {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

fn held(report: &Report) -> Option<String> {
    let held = report.held.as_ref()?;
    Some(format!(
        "The works of {} stay until their removal is approved, as {}",
        some_of(&held.clusters, held.count),
        held.approval
    ))
}

fn readiness(observed: &Observed<'_>, plan: &Plan, report: &Report) -> Readiness {
    let [waiting, in_progress, soaking, succeeded, failed, offline] = [
        Phase::Waiting,
        Phase::InProgress,
        Phase::Soaking,
        Phase::Succeeded,
        Phase::Failed,
        Phase::Offline,
    ]
    .map(|it| report.count(it));
    let (online, holds) = (
        waiting + in_progress + soaking + succeeded + failed,
        plan.progress.iter().filter_map(|it| it.hold.as_ref()),
    );
    let faults = plan
        .progress
        .iter()
        .flat_map(|it| &it.clusters)
        .filter_map(|it| Some((&it.name, it.fault.as_ref()?)));
    let first = faults.max_by_key(|(name, fault)| (fault.is_lasting, std::cmp::Reverse(*name)));
    let failure = |start: String| match first {
        Some((name, fault)) if failed > 1 => Readiness::error(
            format!("{start}. {name}, the first of {failed}: {}", fault.why),
            fault.is_lasting,
        ),
        Some((name, fault)) => {
            Readiness::error(format!("{start}. {name}: {}", fault.why), fault.is_lasting)
        }
        None => Readiness::error(start, true),
    };
    let stop = holds.clone().find_map(Hold::stop);
    let gate = holds
        .into_iter()
        .find_map(|hold| if let Hold::Approval(group) = hold { Some(group) } else { None });
    let is_leaving = plan.removal.leaving > 0 && plan.removal.held.is_none();
    let progress = format!(
        "{}: {succeeded} of {online} clusters have succeeded",
        progress_prefix(100 * succeeded / online.max(1))
    );

    if observed.settings.options.paused && waiting + plan.removal.leaving > 0 {
        Readiness::not(PAUSED, format!("Paused at {progress}"))
    } else if let Some(stop) = stop {
        failure(stop)
    } else if in_progress + soaking > 0
        || plan.steps.iter().any(|it| it.writes_spec() && !report.failed.contains_key(&it.cluster))
    {
        Readiness::not(Stage::Progressing.as_str(), progress)
    } else if let Some(group) = gate {
        Readiness::not(
            AWAITING_APPROVAL,
            format!(
                "The group {group} waits for its approval, as {}",
                options::approval(group, &report.revision)
            ),
        )
    } else if failed > 0 {
        failure(
            if waiting > 0 {
                "Stopped, since failed clusters hold every slot"
            } else {
                "Ended with failures"
            }
            .to_owned(),
        )
    } else if let Some(why) = held(report) {
        Readiness::not(AWAITING_APPROVAL, why)
    } else if waiting > 0 {
        Readiness::not(
            Stage::Progressing.as_str(),
            format!("{progress}; an earlier work is still being deleted"),
        )
    } else if online == 0 {
        Readiness::not(
            Stage::Pending.as_str(),
            if offline > 0 {
                "Every selected cluster is offline"
            } else {
                "No cluster is selected"
            }
            .to_owned(),
        )
    } else if is_leaving {
        Readiness::not(
            Stage::Progressing.as_str(),
            format!("{progress}, and {} are about to lose their works", plan.removal.leaving),
        )
    } else {
        let offline = match offline + plan.removal.offline.len() {
            0 => String::new(),
            count => format!("; offline: {}", some_of(&report.offline, count)),
        };
        let message = format!(
            "The revision {} has succeeded on {succeeded} of {online} online clusters{offline}",
            report.revision
        );
        Readiness(Condition::new(READY, true, Stage::Succeeded.as_str(), message), false)
    }
}

fn finish(
    set: &Set,
    mut status: Status,
    mut all: Vec<Condition>,
    Readiness(ready, is_lasting): Readiness,
    report: &Report,
) -> Status {
    all.extend(match (ready.is_true(), is_lasting) {
        (true, _) => None,
        (false, true) => Some(Condition::new(STALLED, true, reason::LASTING_ERROR, &ready.message)),
        (false, false) => {
            Some(Condition::new(RECONCILING, true, reason::NOT_READY_YET, &ready.message))
        }
    });
    all.push(ready);
    all.push(Condition::new(
        OPTIONS_OBSERVED,
        true,
        OPTIONS_OBSERVED,
        options::summary(set.annotations()),
    ));
    all.push(Condition::new(ROLLOUT_REPORT, true, ROLLOUT_REPORT, json!(report).to_string()));
    status.conditions = set.status.iter().flat_map(|it| it.conditions.clone()).collect();
    let is_ours =
        |type_: &str| [PLACEMENT_VERIFIED, REMOVAL_HELD, STALLED, RECONCILING].contains(&type_);
    status
        .conditions
        .retain(|old| !is_ours(&old.type_) || conditions::find(&all, &old.type_).is_some());
    all.into_iter().for_each(|it| {
        conditions::set(
            &mut status.conditions,
            it.for_generation(set.metadata.generation),
            Timestamp::now(),
        )
    });
    status.summary.get_or_insert_default();
    status
}
