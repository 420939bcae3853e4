//! How far a part of a work has come. Each part says so in its status, and waits for the others, so that
//! all go through phases and deletion as one work would.

use std::cmp::Reverse;

use kubework_api::parts::Part;
use serde::{Deserialize, Serialize};

/// A point in a roll-out: a phase, and a step in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Gate(pub i32, pub Step);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Step {
    /// Namespaces, CRDs and the other kinds that go first are written.
    WriteFirst,
    WriteRest,
    BecomeReady,
}

/// A point in a removal. Phases go backwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Turn(pub Reverse<i32>, pub Stage);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stage {
    Resources,
    Definitions,
    Rest,
    Namespaces,
}

/// The earliest points that are not yet passed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub apply: Option<Gate>,
    pub remove: Option<Turn>,
}

impl Progress {
    /// Of a part that has yet to report on its spec, whose first manifest is due at `first`.
    pub fn unreported(first: Option<Gate>) -> Self {
        Self { apply: first, remove: Some(Turn(Reverse(i32::MAX), Stage::Resources)) }
    }
}

/// Another part of the same work.
pub struct Sibling<'a> {
    pub name: &'a str,
    pub part: &'a Part,
    pub progress: Progress,
    pub phases: (i32, i32),
    pub is_deleting: bool,
    pub is_suspended: bool,
}

/// What the other parts of a work mean for one of them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Siblings {
    /// A part of this one's revision that is not there.
    pub missing: Option<String>,
    /// A part that is not being deleted, and counts on this one.
    pub staying: Option<String>,
    /// The part that is furthest behind in the roll-out, and where it is.
    pub gate: Option<(Gate, String)>,
    /// The same in the removal.
    pub turn: Option<Turn>,
    /// Whether the whole work has several phases.
    pub is_phased: bool,
}

impl Siblings {
    /// `all` has every stored part of the work, `own` too.
    pub fn among(own: &Part, all: &[Sibling<'_>]) -> Self {
        let others = || all.iter().filter(|it| it.part.number != own.number);
        let current =
            || all.iter().filter(|it| it.part.revision == own.revision && !it.is_deleting);
        let gates = current()
            .filter(|it| it.part.number != own.number)
            .filter_map(|it| Some((it.progress.apply?, it.name.to_owned())));
        let is_phased = |parts: &[&Sibling<'_>]| {
            parts.iter().map(|it| it.phases.0).min() < parts.iter().map(|it| it.phases.1).max()
        };
        let staying = Vec::from_iter(others().filter(|it| !it.is_deleting));
        // One that has yet to arrive may be the one that takes this part's objects.
        let is_incomplete = |it: &Sibling<'_>| {
            let has = |number: &usize| {
                staying.iter().any(|other| {
                    (other.part.number, &other.part.revision) == (*number, &it.part.revision)
                })
            };
            !it.part.numbers.iter().all(has)
        };
        // Deleting a part that a new revision has no use for is that revision's pruning.
        let needs_it = |it: &&&Sibling<'_>| {
            it.part.numbers.contains(&own.number)
                || is_incomplete(it)
                || it.is_suspended
                || !allows_pruning(it.progress.apply, is_phased(&staying))
        };
        Self {
            missing: own.names().find(|name| current().all(|it| it.name != name)),
            staying: staying.iter().find(needs_it).map(|it| it.name.to_owned()),
            gate: gates.min(),
            turn: others().filter_map(|it| it.progress.remove).min(),
            is_phased: is_phased(&Vec::from_iter(current())),
        }
    }
}

/// Whether a roll-out that has yet to pass `open` is far enough for old objects to go.
pub fn allows_pruning(open: Option<Gate>, is_phased: bool) -> bool {
    open.is_none_or(|Gate(_, step)| step == Step::BecomeReady && !is_phased)
}

/// The earlier of two points, where `None` is the end.
pub fn earlier<T: Ord>(one: Option<T>, other: Option<T>) -> Option<T> {
    one.into_iter().chain(other).min()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_deleted_part_waits_until_all_of_the_new_revision_have_arrived() {
        let part = |name: &str, parts: &str| {
            let metadata =
                json!({"name": name, "annotations": {kubework_api::parts::ANNOTATION: parts}});
            Part::of(&serde_json::from_value(metadata).unwrap()).unwrap()
        };
        let parts =
            [part("w.part-1", "old:0,1"), part("w", "new:0,2"), part("w.part-2", "new:0,2")];
        let all = Vec::from_iter(parts.iter().map(|part| Sibling {
            name: "w",
            part,
            progress: Progress::default(),
            phases: (0, 0),
            is_deleting: part.number == 1,
            is_suspended: false,
        }));
        assert!(Siblings::among(&parts[0], &all[..2]).staying.is_some());
        assert!(Siblings::among(&parts[0], &all).staying.is_none());
    }
}
