//! The order of deletion, and what becomes of Namespaces and CRDs, case by case.

use kubework_api::{
    DeleteOption, Manifest, ManifestConfig, PropagationPolicy, ServiceAccountRef,
    UpdateStrategyType,
};

use super::spoke::id_of;
use super::*;

fn config_map(name: &str) -> Manifest {
    manifest("v1", "ConfigMap", "app", name)
}

fn held_widget() -> Manifest {
    let mut widget = widget("a", 1, &[]);
    widget.0["metadata"]["finalizers"] = ["example.com/hold"].as_slice().into();
    widget
}

impl World {
    fn of(works: &[(&str, &[Manifest])]) -> Self {
        let mut world = Self::new();
        for (name, manifests) in works {
            world.list(name, manifests);
            world.settle();
        }
        world
    }

    fn list(&mut self, work: &str, manifests: &[Manifest]) {
        self.edit(work, |work| work.spec.workload.manifests = manifests.into());
    }

    fn only_read(&mut self, work: &str, manifest: &Manifest) {
        let update_strategy = Some(UpdateStrategyType::ReadOnly.into());
        let config = ManifestConfig {
            resource_identifier: id_of(&manifest.0),
            update_strategy,
            ..Default::default()
        };
        self.edit(work, |work| work.spec.manifest_configs = vec![config]);
    }

    fn has(&self, manifest: &Manifest) -> bool {
        self.spoke.lasting(&id_of(&manifest.0)).is_some()
    }

    fn deleted(&self) -> Vec<&str> {
        self.deletions.iter().map(|deletion| &*deletion.id.resource).collect()
    }
}

#[test]
fn a_namespace_is_not_deleted_on_a_plan_from_before_its_new_tenant() {
    for head_start in 0.. {
        let mut world = World::of(&[("a", &[namespace("app"), config_map("a")])]);
        world.delete("a");
        (0..head_start).for_each(|_| _ = world.advance("a"));
        if !world.has(&namespace("app")) {
            return assert!(head_start > 3);
        }
        world.list("b", &[config_map("b")]);
        world.settle();
        assert!(world.has(&config_map("b")) && !world.works.contains_key("a"), "{head_start}");
    }
}

#[test]
fn an_interrupted_creation_keeps_its_namespace_though_the_work_can_write_no_more() {
    let obstacles: [(_, fn(&mut World)); 3] = [
        ("denied", |world| world.executors_are_allowed = false),
        ("suspended", |world| world.annotate("b", "suspend", "true")),
        ("invalid", |world| world.list("b", &[with_options(config_map("b"), &[("phase", "x")])])),
    ];
    for (what, obstruct) in obstacles {
        for propagation_policy in [PropagationPolicy::Foreground, PropagationPolicy::Orphan] {
            let mut world = World::of(&[("a", &[namespace("app")])]);
            world.list("b", &[config_map("b")]);
            world.edit("b", |work| {
                let account = ServiceAccountRef { namespace: "app".into(), name: "b".into() };
                work.spec.executor = Some(account.into());
                work.spec.delete_option =
                    Some(DeleteOption { propagation_policy, ..Default::default() });
            });
            while !world.has(&config_map("b")) {
                assert!(world.advance("b"));
            }
            world.restart();
            obstruct(&mut world);
            world.settle();
            world.delete("a");
            world.settle();
            assert!(world.has(&config_map("b")), "{what} {propagation_policy:?}");

            world.delete("b");
            world.settle();
            let is_orphan = propagation_policy == PropagationPolicy::Orphan;
            assert_eq!(world.has(&config_map("b")), is_orphan, "{what}");
            assert_eq!(world.has(&namespace("app")), is_orphan, "{what}");
        }
    }
}

#[test]
fn a_namespace_goes_with_the_last_work_that_uses_it_however_long_that_takes() {
    for order in [["a", "b", "c"], ["a", "c", "b"], ["b", "a", "c"], ["c", "b", "a"]] {
        let works: [(_, &[_]); 3] =
            [("a", &[namespace("app")]), ("b", &[config_map("b")]), ("c", &[config_map("c")])];
        let mut world = World::of(&works);
        for work in order {
            assert!(world.has(&namespace("app")), "{order:?}");
            world.delete(work);
            world.settle();
            world.restart();
            assert!(!world.works.contains_key(work));
        }
        assert!(!world.has(&namespace("app")), "{order:?}");
    }
}

#[test]
fn status_names_a_deferred_deletion_and_removing_the_mark_ends_it() {
    let mut world = World::of(&[("a", &[namespace("app")]), ("b", &[config_map("b")])]);
    world.list("a", &[]);
    world.settle();
    assert!(
        world
            .says("a", "Retained")
            .contains("namespaces app stays: it holds an object of the work b")
    );
    assert!(world.says("b", "DeletionDeferred").ends_with("uses them: namespaces app"));
    world.spoke.change(&id_of(&namespace("app").0), crate::model::deferral::unmark);
    world.settle();
    assert_eq!(world.says("b", "DeletionDeferred"), "");
    world.delete("b");
    world.settle();
    assert!(world.has(&namespace("app")));
}

#[test]
fn what_a_suspended_work_once_kept_stays_after_its_manifest_and_config_have_gone() {
    let mut world = World::of(&[("a", &[namespace("app"), config_map("a"), config_map("b")])]);
    world.annotate("a", "suspend", "true");
    world.only_read("a", &config_map("a"));
    world.settle();
    world.edit("a", |work| work.spec.manifest_configs.clear());
    world.list("a", &[namespace("app")]);
    world.restart();
    world.annotate("a", "suspend", "false");
    world.settle();
    assert_eq!([world.has(&config_map("a")), world.has(&config_map("b"))], [true, false]);
}

#[test]
fn custom_resources_are_gone_before_their_operator_goes() {
    let operator = manifest("apps/v1", "Deployment", "app", "operator");
    let platform = [namespace("app"), widget_crd(), operator];
    let whole = [&platform[..], &[held_widget()]].concat();
    for works in [&[("a", &whole[..])][..], &[("a", &platform), ("b", &[held_widget()])]] {
        let mut world = World::of(works);
        world.operator = Some("Deployment");
        for (work, _) in works {
            world.delete(work);
            world.run();
        }
        world.settle();
        assert_eq!(
            world.deleted(),
            ["widgets", "customresourcedefinitions", "deployments", "namespaces"]
        );
        assert_eq!(world.keys(), [""; 0]);
    }
}

#[test]
fn works_that_are_deleted_together_go_against_their_dependencies() {
    let mut world = World::with(vec![config_map("base")]);
    world.list("app", &[held_widget()]);
    world.annotate("app", "depends-on", WORK);
    world.settle();
    for work in [WORK, "app"] {
        world.delete(work);
        world.run();
    }
    assert_eq!(world.deleted(), ["widgets", "configmaps"]);
}

#[test]
fn a_generation_that_goes_back_gets_the_grace_of_an_eviction() {
    let mut world = World::with(vec![config_map("old")]);
    world.settle();
    let backup = world.works[WORK].clone();
    world.list(WORK, &[config_map("old"), namespace("new"), config_map("new")]);
    world.settle();
    world.put(WORK, Some(backup));
    world.settle();
    assert!(world.says(WORK, "Ready").contains("generation went back"));

    // An edit since then is a decision again, but only about what it drops.
    world.restart();
    world.list(WORK, &[config_map("new")]);
    world.settle();
    assert_eq!(world.deleted(), ["configmaps"]);
    world.hub_current_since = None;
    world.wait(GRACE);
    world.settle();
    assert!(world.has(&namespace("new")), "the hub is out of reach");
    world.hub_current_since = Some(jiff::Timestamp::UNIX_EPOCH);
    world.settle();
    assert_eq!([world.has(&namespace("new")), world.has(&config_map("new"))], [false, true]);
}
