//! Counting a roll-out's clusters by group, for its report.

use kubework_api::fleet::report::{Group, Phase};

/// With more groups than this, neighbours are joined, so that the report fits in a condition.
const MOST_GROUPS: usize = 40;

/// One cluster in a report.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Row<'a> {
    /// The index and the name of its decision group.
    pub group: (u32, &'a str),
    /// Where it is.
    pub phase: Phase,
    /// The revision that it has, if any.
    pub revision: Option<&'a str>,
    /// Whether it waits for an approval.
    pub lacks_approval: bool,
}

impl<'a> Row<'a> {
    /// One that needs no approval.
    pub fn new(group: (u32, &'a str), phase: Phase, revision: Option<&'a str>) -> Self {
        Self { group, phase, revision, lacks_approval: false }
    }
}

/// The groups of one Placement, in a report that has so many `placements`.
pub fn groups(placement: &str, mut rows: Vec<Row<'_>>, placements: usize) -> Vec<Group> {
    rows.sort_by_key(|it| it.group);
    let most = (MOST_GROUPS / placements.max(1)).max(1);
    let are_many = rows.chunk_by(|one, other| one.group == other.group).count() > most;
    let mut groups = Vec::from_iter(rows.chunk_by(|one, other| {
        one.group.1 == other.group.1 && (are_many || one.group == other.group)
    }));
    if let Some(kept) =
        groups.get(..most).map(|kept| kept[..most - 1].iter().map(|it| it.len()).sum::<usize>())
    {
        groups.splice(most - 1.., [&rows[kept..]]);
    }
    groups.into_iter().map(|rows| count(placement, rows)).collect()
}

fn count(placement: &str, rows: &[Row<'_>]) -> Group {
    let (mut group, (index, name)) = (Group::default(), rows[0].group);
    (group.placement, group.index, group.name) = (placement.to_owned(), index, name.to_owned());
    for row in rows {
        *group.phases.entry(row.phase).or_default() += 1;
        row.revision.iter().for_each(|&it| *group.revisions.entry(it.to_owned()).or_default() += 1);
        group.lacks_approval |= row.lacks_approval;
    }
    group
}
