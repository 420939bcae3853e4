//! What a work's `depends-on` is waiting for, who depends on it, and how its other parts stand.

use std::collections::HashSet;
use std::sync::Arc;

use kubework_api::parts::Part;

use crate::model::neighbours::Dependents;
use crate::model::observation::Blocker;
use crate::model::progress::{Sibling, Siblings};
use crate::model::work::Work;
use crate::source::{StoredWork, Works};

/// Unless the work `is_indexed` as it is given, the index cannot rule out that it closes a cycle.
pub fn blocker(works: &Works, work: &Work, is_indexed: bool) -> Option<Blocker> {
    let direct = &work.options.depends_on;
    let unready = direct.iter().find_map(|name| match works.get(name) {
        Some(other) if is_ready(works, &other) => None,
        Some(_) => Some(Blocker::NotReady(name.clone())),
        None => Some(Blocker::Missing(name.clone())),
    });
    let dependencies_of = |name: &str| works.get(name).map(|other| other.depends_on.clone());
    if is_indexed && !works.has_cycle() {
        return unready;
    }
    cycle(&whole_name(work), direct, dependencies_of).map(Blocker::Cycle).or(unready)
}

fn whole_name(work: &Work) -> String {
    Part::of(&work.resource.metadata).map_or_else(|| work.name().to_owned(), |part| part.whole)
}

/// With all its parts, if it has any.
fn is_ready(works: &Works, work: &StoredWork) -> bool {
    let Some(own) = &work.part else { return work.is_ready() };
    let is_done = |other: Arc<StoredWork>| {
        other.is_ready()
            && other.part.as_ref().is_some_and(|it| it.part.revision == own.part.revision)
    };
    own.part.names().all(|name| works.get(&name).is_some_and(is_done))
}

pub fn siblings(works: &Works, work: &Work) -> Option<Siblings> {
    let own = Part::of(&work.resource.metadata)?;
    // One that the agent has let go has nothing left to remove.
    let all =
        works.parts_of(&own.whole).filter(|it| it.is_held || !it.is_deleting).filter_map(|it| {
            let stored = it.part.as_ref()?;
            Some(Sibling {
                name: &it.name,
                part: &stored.part,
                progress: stored.progress,
                phases: stored.phases,
                is_deleting: it.is_deleting,
                is_suspended: stored.is_suspended,
            })
        });
    Some(Siblings::among(&own, &Vec::from_iter(all)))
}

pub fn dependents(works: &Works, work: &Work) -> Dependents {
    let whole = whole_name(work);
    let all = works.dependents_of(&whole).filter_map(|name| works.get(name));
    let (mut deleting, live): (Vec<_>, Vec<_>) = all.partition(|other| other.is_deleting);
    deleting.retain(|other| other.is_held);
    if !deleting.is_empty() && works.has_cycle() {
        let needed = works.with_dependencies(&work.options.depends_on);
        deleting.retain(|other| !needed.contains(other.whole()));
    }
    Dependents {
        deleting: deleting.iter().map(|other| other.name.to_string()).collect(),
        any_live: !live.is_empty(),
        last_deletion: works.last_deletion,
    }
}

/// A way from `start` back to itself. Depth first, with a stack of its own: chains can be long.
fn cycle(
    start: &str,
    direct: &[String],
    dependencies_of: impl Fn(&str) -> Option<Vec<String>>,
) -> Option<Vec<String>> {
    let mut visited = HashSet::new();
    let mut way = vec![(start.to_owned(), direct.to_vec())];
    while let Some((_, untried)) = way.last_mut() {
        match untried.pop() {
            Some(next) if next == start => {
                return Some(way.into_iter().map(|(name, _)| name).chain([next]).collect());
            }
            Some(next) if visited.insert(next.clone()) => {
                way.push((next.clone(), dependencies_of(&next).unwrap_or_default()));
            }
            Some(_) => {}
            None => drop(way.pop()),
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(edges: &[(&str, &str)]) -> Option<Vec<String>> {
        let of = |name: &str| {
            Some(
                edges
                    .iter()
                    .filter(|(from, _)| *from == name)
                    .map(|(_, to)| to.to_string())
                    .collect::<Vec<_>>(),
            )
        };
        cycle("a", &of("a").unwrap(), of)
    }

    #[test]
    fn only_a_way_back_to_the_work_is_its_cycle() {
        assert_eq!(
            find(&[("a", "b"), ("a", "x"), ("b", "c"), ("c", "a")]).unwrap(),
            ["a", "b", "c", "a"]
        );
        assert_eq!(find(&[("a", "a")]).unwrap(), ["a", "a"]);
        assert_eq!(find(&[("a", "b"), ("b", "c"), ("c", "b")]), None);
    }
}
