//! A set's roll-out, by group and revision.

use kubework_api::fleet::ManifestWorkReplicaSet;
use kubework_api::fleet::report::{Group, Phase, Report};

use super::table::Table;
use super::terminal::one_line;

const PHASES: [(Phase, &str); 6] = [
    (Phase::Succeeded, "SUCCEEDED"),
    (Phase::Soaking, "SOAKING"),
    (Phase::InProgress, "PROGRESSING"),
    (Phase::Waiting, "WAITING"),
    (Phase::Failed, "FAILED"),
    (Phase::Offline, "OFFLINE"),
];

/// Nothing if the set has no report of its present spec and options.
pub fn of(set: &ManifestWorkReplicaSet) -> String {
    let report = Report::of(set)
        .filter(|_| set.current_condition(kubework_api::fleet::names::ROLLOUT_REPORT).is_some());
    of_report(report)
}

pub fn of_report(report: Option<Report>) -> String {
    let Some(report) = report.filter(|it| !it.groups.is_empty() || it.held.is_some()) else {
        return String::new();
    };
    let mut table = Table::new(
        ["GROUP"].into_iter().chain(PHASES.map(|(_, title)| title)).chain(["REVISIONS"]),
    );
    for group in &report.groups {
        let counts = PHASES.map(|(phase, _)| {
            Some(group.count(phase))
                .filter(|it| *it > 0)
                .map(|it| it.to_string())
                .unwrap_or_default()
        });
        let revisions = Vec::from_iter(
            group.revisions.iter().map(|(revision, count)| format!("{revision}:{count}")),
        );
        table.push([title(group, &report)].into_iter().chain(counts).chain([revisions.join(",")]));
    }
    let mut lines = Vec::from_iter(
        report.failed.iter().map(|(cluster, why)| format!("Failed: {cluster}: {why}")),
    );
    lines.extend(
        report
            .count(Phase::Failed)
            .checked_sub(report.failed.len() + 1)
            .map(|more| format!("Failed: {} more", more + 1)),
    );
    lines.extend(
        (!report.offline.is_empty()).then(|| {
            format!("Offline: {}", some_of(&report.offline, report.count(Phase::Offline)))
        }),
    );
    lines.extend(report.held.iter().map(|it| {
        format!(
            "Removal held until `rollout approve --removal`: {}",
            some_of(&it.clusters, it.count)
        )
    }));
    let gated = std::collections::BTreeSet::from_iter(
        report.groups.iter().filter(|it| it.lacks_approval).map(|it| &it.name),
    );
    lines.extend(gated.into_iter().map(|group| format!("Needs `rollout approve`: {group}")));
    format!(
        "Revision {}\n{}{}",
        one_line(&report.revision),
        table.render(),
        String::from_iter(lines.iter().map(|it| one_line(it) + "\n"))
    )
}

fn title(group: &Group, report: &Report) -> String {
    let is_alone = report
        .groups
        .iter()
        .filter(|it| (&it.placement, &it.name) == (&group.placement, &group.name))
        .count()
        == 1;
    let name = match &*group.name {
        "" => group.index.to_string(),
        name if is_alone => name.to_owned(),
        name => format!("{name}:{}", group.index),
    };
    if report.placements.len() > 1 { format!("{}/{name}", group.placement) } else { name }
}

pub fn some_of(names: &[String], count: usize) -> String {
    match count.saturating_sub(names.len()) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}
