//! What a work's `depends-on` is waiting for, and who depends on it.

use std::collections::HashSet;

use crate::model::neighbours::Dependents;
use crate::model::observation::{Blocker, Work};
use crate::source::Works;

pub fn blocker(works: &Works, work: &Work) -> Option<Blocker> {
    let direct = &work.options.depends_on;
    let unready = direct.iter().find_map(|name| match works.get(name) {
        Some(other) if other.is_ready() => None,
        Some(_) => Some(Blocker::NotReady(name.clone())),
        None => Some(Blocker::Missing(name.clone())),
    });
    let dependencies_of = |name: &str| works.get(name).map(|other| other.depends_on.clone());
    cycle(work.name(), direct, dependencies_of).map(Blocker::Cycle).or(unready)
}

/// The works that this one depends on, directly or not.
pub fn all_of(works: &Works, work: &Work) -> HashSet<String> {
    let (mut all, mut next) = (HashSet::new(), work.options.depends_on.clone());
    while let Some(name) = next.pop() {
        if let Some(other) = works.get(&name).filter(|_| all.insert(name)) {
            next.extend_from_slice(&other.depends_on);
        }
    }
    all
}

pub fn dependents(works: &Works, work: &Work) -> Dependents {
    let all = works.dependents_of(work.name()).filter_map(|name| works.get(name));
    let (mut deleting, live): (Vec<_>, Vec<_>) = all.partition(|other| other.is_deleting);
    if !deleting.is_empty() {
        let needed = all_of(works, work);
        deleting.retain(|other| other.is_held && !needed.contains(&*other.name));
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
