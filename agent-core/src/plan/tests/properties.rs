//! What holds for any run of edits, with restarts between any two writes.

use std::collections::BTreeSet;

use kubework_api::{
    DeleteOption, ManifestConfig, PropagationPolicy, SelectivelyOrphans, UpdateStrategyType,
};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

use super::*;
use crate::inventory::Inventory;
use crate::plan::{Action, Next, plan};

const NAMES: [&str; 4] = ["a", "b", "c", "d"];

#[derive(Clone, Debug)]
enum Event {
    State(&'static str, u8, &'static str),
    Drop(&'static str),
    Orphan(PropagationPolicy, Vec<&'static str>),
    Strategy(&'static str, UpdateStrategyType),
    Annotate(&'static str, &'static str),
    SomeoneCreates(&'static str),
    SomeoneEdits(&'static str),
    SomeoneDeletes(&'static str),
    Steps(usize),
    Restart,
    Settle,
}

fn event() -> impl Strategy<Value = Event> {
    use PropagationPolicy::{Foreground, Orphan, SelectivelyOrphan};
    use UpdateStrategyType::{CreateOnly, ReadOnly, Update};
    use proptest::sample::{select, subsequence};
    let name = || select(&NAMES[..]);
    let options = &[
        ("suspend", "true"),
        ("suspend", "false"),
        ("drift", "report"),
        ("drift", "repair"),
        ("adopt", "keep"),
        ("adopt", "never"),
        ("adopt", "always"),
    ];
    prop_oneof![
        4 => (name(), 0..3_u8, select(&["0", "0", "1"][..])).prop_map(|(name, value, phase)| Event::State(name, value, phase)),
        2 => name().prop_map(Event::Drop),
        2 => (select(&[Foreground, Orphan, SelectivelyOrphan][..]), subsequence(&NAMES[..], 0..3)).prop_map(|(policy, names)| Event::Orphan(policy, names)),
        1 => (name(), select(&[Update, CreateOnly, ReadOnly][..])).prop_map(|(name, strategy)| Event::Strategy(name, strategy)),
        2 => select(&options[..]).prop_map(|(option, value)| Event::Annotate(option, value)),
        2 => name().prop_map(Event::SomeoneCreates),
        1 => name().prop_map(Event::SomeoneEdits),
        1 => name().prop_map(Event::SomeoneDeletes),
        4 => (1..5_usize).prop_map(Event::Steps),
        1 => Just(Event::Restart),
        2 => Just(Event::Settle),
    ]
}

fn is_owned(object: &Value) -> bool {
    object["metadata"]["ownerReferences"][0]["uid"] == "record"
}

/// Takes one step, and checks it against the state that it was planned on.
fn checked_step(world: &mut World, foreign: &BTreeSet<String>) -> bool {
    let seen = world.observe();
    let next = plan(&settings(), &seen).next;
    let steps = if let Next::Objects(waves) = &next { waves.concat() } else { Vec::new() };
    for step in steps {
        let (work, id) = (seen.work.as_ref().unwrap(), &step.address.id);
        let is_read_only = work.config(id).strategy_type() == UpdateStrategyType::ReadOnly;
        assert!(seen.inventory.entries.contains_key(id), "{id} is written before it is on record");
        assert!(work.is_deleting() || !work.options.suspend, "{id} is written while suspended");
        assert!(
            !(is_read_only && matches!(step.action, Action::Apply(_))),
            "{id} is only to be read"
        );
        if let Action::Delete(version) = &step.action {
            let is_listed = work
                .resource
                .spec
                .workload
                .manifests
                .iter()
                .any(|manifest| manifest.name() == id.name);
            let adopts = work.options.adopt == kubework_api::options::Adopt::Always;
            assert!(is_owned(&world.objects[&id.name]), "{id} is not the work's");
            assert!(!work.resource.spec.orphans(id) && !is_read_only, "{id} is to be kept");
            assert!(work.is_deleting() || !is_listed, "{id} is still listed");
            assert!(adopts || !foreign.contains(&version.uid), "{id} was there first");
        }
    }
    world.step();
    let inventory = world.record.as_ref().map(Inventory::of).unwrap_or_default();
    for (name, _) in world.objects.iter().filter(|(_, object)| is_owned(object)) {
        assert!(inventory.entries.contains_key(&id(name)), "{name} is owned, and on no record");
    }
    next != Next::Rest
}

fn settle(world: &mut World, foreign: &BTreeSet<String>) {
    assert!((0..50).any(|_| !checked_step(world, foreign)), "the plan never comes to rest");
    world.settle();
    let status = world.work.as_ref().map(|work| work.status.clone());
    // Also after a restart, and once the status is in place.
    world.restart();
    assert_eq!(world.step().next, Next::Rest, "a second plan is not empty");
    world.settle();
    assert_eq!(world.work.as_ref().map(|work| work.status.clone()), status);
}

fn play(world: &mut World, event: Event, foreign: &mut BTreeSet<String>) {
    let without = |work: &mut kubework_api::ManifestWork, name| {
        work.spec.workload.manifests.retain(|m| m.name() != name)
    };
    match event {
        Event::State(name, value, phase) => world.edit(|work| {
            without(work, name);
            work.spec.workload.manifests.push(widget(name, value, &[("phase", phase)]));
        }),
        Event::Drop(name) => world.edit(|work| without(work, name)),
        Event::Orphan(propagation_policy, names) => world.edit(|work| {
            let selectively_orphans =
                Some(SelectivelyOrphans { orphaning_rules: names.into_iter().map(id).collect() });
            work.spec.delete_option = Some(DeleteOption {
                propagation_policy,
                selectively_orphans,
                ..Default::default()
            });
        }),
        Event::Strategy(name, strategy) => world.edit(|work| {
            let config = ManifestConfig {
                resource_identifier: id(name),
                update_strategy: Some(strategy.into()),
                ..Default::default()
            };
            work.spec.manifest_configs.insert(0, config);
        }),
        Event::Annotate(option, value) => world.annotate(option, value),
        Event::SomeoneCreates(name) => {
            world.create(widget(name, 7, &[]).0);
            foreign.insert(world.objects[name]["metadata"]["uid"].as_str().unwrap().to_owned());
        }
        Event::SomeoneEdits(name) => world
            .objects
            .get_mut(name)
            .into_iter()
            .for_each(|live| live["spec"]["value"] = 9.into()),
        Event::SomeoneDeletes(name) => drop(world.objects.remove(name)),
        Event::Steps(count) => (0..count).for_each(|_| _ = checked_step(world, foreign)),
        Event::Restart => world.restart(),
        Event::Settle => settle(world, foreign),
    }
}

proptest! {
    #![proptest_config(Config { cases: 256, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn nothing_is_lost_or_leaked(events in proptest::collection::vec(event(), 1..40)) {
        let (mut world, mut foreign) = (World::with(Vec::new()), BTreeSet::new());
        world.step();
        events.into_iter().for_each(|event| play(&mut world, event, &mut foreign));
        world.delete_work();
        settle(&mut world, &foreign);
        prop_assert!(world.work.is_none() && world.record.is_none());
        prop_assert!(!world.objects.values().any(is_owned));
    }

    #[test]
    fn a_plain_work_ends_up_as_it_says(events in proptest::collection::vec(event(), 1..40)) {
        let (mut world, mut foreign) = (World::with(Vec::new()), BTreeSet::new());
        events.into_iter().for_each(|event| play(&mut world, event, &mut foreign));
        world.edit(|work| {
            (work.metadata.annotations, work.spec.delete_option) = (None, None);
            work.spec.manifest_configs.clear();
        });
        settle(&mut world, &foreign);
        let stated = world.work.unwrap().spec.workload.manifests;
        let owned: Vec<_> = world.objects.values().filter(|object| is_owned(object)).collect();
        prop_assert_eq!(owned.len(), stated.len());
        for manifest in &stated {
            prop_assert_eq!(&world.objects[manifest.name()]["spec"], &manifest.0["spec"]);
        }
    }
}
