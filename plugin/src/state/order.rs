//! The order in which one command's works are sent, since the agent acts on each as it arrives.

use std::collections::{BTreeSet, HashMap};

use kubework_api::ResourceIdentifier;
use kubework_rules::kinds::CRD_GROUP;
use kubework_rules::retention::{Policy, Truth, holders_of, work_options};

use super::objects;
use crate::hub::Work;

/// Works by their positions: each round needs only the earlier ones.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Rounds {
    pub ordered: Vec<Vec<usize>>,
    /// Those that wait for each other, or for such a one.
    pub tangled: Vec<usize>,
}

impl Rounds {
    /// `needs` has, for each work, those that must go before it.
    pub fn of(needs: &[BTreeSet<usize>]) -> Self {
        let mut rounds = Self { ordered: Vec::new(), tangled: (0..needs.len()).collect() };
        let mut is_done = vec![false; needs.len()];
        loop {
            let is_free = |work: &mut usize| needs[*work].iter().all(|other| is_done[*other]);
            let round = Vec::from_iter(rounds.tangled.extract_if(.., is_free));
            if round.is_empty() {
                return rounds;
            }
            round.iter().for_each(|work| is_done[*work] = true);
            rounds.ordered.push(round);
        }
    }
}

/// For each work, those to delete before it: the ones that depend on it, that have objects of its
/// CRDs, or that own an object which it wants to stay.
pub fn deletion_needs(works: &[Work]) -> Vec<BTreeSet<usize>> {
    #[derive(PartialEq, Eq, Hash)]
    enum Tie {
        Work(String),
        Crd(ResourceIdentifier),
        Object(ResourceIdentifier),
    }
    let (mut earlier, mut later) = (HashMap::<_, Vec<usize>>::new(), Vec::new());
    for (at, work) in works.iter().enumerate() {
        let options = work_options(work.annotation_pairs()).0;
        let mut precedes = Vec::from_iter(options.depends_on.into_iter().map(Tie::Work));
        let mut follows = vec![Tie::Work(work.id().name)];
        for object in objects::of(work) {
            let adopt = object.options().adopt.unwrap_or(options.adopt);
            let insists = Policy::of(&object.id, &work.spec, adopt).insists(Truth::Yes).is_yes();
            precedes
                .extend(holders_of(&object.id).filter(|it| it.group == CRD_GROUP).map(Tie::Crd));
            follows.extend((object.id.group == CRD_GROUP).then(|| Tie::Crd(object.id.clone())));
            if insists { &mut follows } else { &mut precedes }.push(Tie::Object(object.id));
        }
        precedes
            .into_iter()
            .for_each(|tie| earlier.entry((work.id().cluster, tie)).or_default().push(at));
        later.push(follows);
    }
    let needs = |(at, follows): (usize, Vec<Tie>)| {
        let tied =
            follows.into_iter().filter_map(|tie| earlier.get(&(works[at].id().cluster, tie)));
        tied.flatten().copied().filter(|other| *other != at).collect()
    };
    later.into_iter().enumerate().map(needs).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::work;

    #[test]
    fn works_are_deleted_before_those_that_they_need() {
        let crd = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: cats.pets.io}}";
        let map = "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: a, name: a}}";
        let cat = "{apiVersion: pets.io/v1, kind: Cat, metadata: {name: tom}}";
        let works = [
            ("name: keeper", map, "deleteOption: {propagationPolicy: Orphan}"),
            ("name: operator", crd, ""),
            ("name: cats", cat, ""),
            ("name: app, annotations: {kubework.dev/depends-on: cats}", map, ""),
            ("name: cats, namespace: elsewhere", cat, ""),
            ("name: x, annotations: {kubework.dev/depends-on: 'y'}", "", ""),
            ("name: 'y', annotations: {kubework.dev/depends-on: x}", "", ""),
        ]
        .map(|(metadata, manifest, rest)| {
            work(&format!("{{metadata: {{{metadata}}}, spec: {{workload: {{manifests: [{manifest}]}}, {rest}}}}}"))
        });
        let ordered = vec![vec![3, 4], vec![0, 2], vec![1]];
        assert_eq!(Rounds::of(&deletion_needs(&works)), Rounds { ordered, tangled: vec![5, 6] });
    }
}
