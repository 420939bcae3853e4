//! Each transition of a roll-out, and of an eviction.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::*;
use crate::observation::Blocker;
use crate::plan::Next;

fn status(type_: &str, holds: bool) -> Value {
    json!({"conditions": [{"type": type_, "status": if holds { "True" } else { "False" }, "message": "why"}]})
}

fn three_phases() -> World {
    let manifests = [("c", "2"), ("a", "0"), ("b", "1")]
        .map(|(name, phase)| widget(name, 1, &[("phase", phase)]));
    let mut world = World::with(manifests.into());
    world.first_status = status("Ready", false);
    world
}

fn set_status(world: &mut World, name: &str, status: Value) {
    world.objects.get_mut(name).unwrap()["status"] = status;
    world.settle();
}

#[test]
fn each_phase_waits_for_the_one_before_and_an_error_passes() {
    let mut world = three_phases();
    world.settle();
    assert_eq!(world.names(), ["a"]);
    assert!(world.says("Ready").starts_with(
        "False Progressing: 0% done, in phase 0 (1 of 3); waiting for widgets.example.com app/a ("
    ));
    set_status(&mut world, "a", status("Stalled", true));
    assert!(world.says("Ready").starts_with("False Error: widgets.example.com app/a: "));
    assert_eq!(world.names(), ["a"]);
    set_status(&mut world, "a", status("Ready", true));
    assert!(world.says("Ready").contains("33% done, in phase 1 (2 of 3)"));
    set_status(&mut world, "b", status("Ready", true));
    set_status(&mut world, "c", status("Ready", true));
    assert_eq!(world.says("Ready"), "True Succeeded: 3 objects ready");
}

#[test]
fn a_reached_phase_is_repaired_through_a_dip_but_a_new_generation_starts_over() {
    let mut world = three_phases();
    world.settle();
    set_status(&mut world, "a", status("Ready", true));
    set_status(&mut world, "a", status("Ready", false));
    world.objects.remove("b");
    world.settle();
    assert_eq!(world.names(), ["a", "b"]);

    world.edit(|work| work.spec.workload.manifests[2] = widget("b", 2, &[("phase", "1")]));
    world.settle();
    assert_eq!(world.objects["b"]["spec"]["value"], 1);
}

#[test]
fn pruning_follows_the_last_phase_and_deletion_runs_backwards() {
    let mut world = World::with(vec![widget("old", 1, &[])]);
    world.settle();
    world.first_status = status("Ready", false);
    world.edit(|work| work.spec = three_phases().work.unwrap().spec);
    world.settle();
    for name in ["a", "b", "c"] {
        assert!(world.names().contains(&"old"));
        set_status(&mut world, name, status("Ready", true));
    }
    assert_eq!(world.names(), ["a", "b", "c"]);

    world.delete_work();
    let left = [(); 3].map(|()| {
        world.step();
        world.names().concat()
    });
    assert_eq!(left, ["ab", "a", ""]);
}

#[test]
fn a_dependency_is_waited_for_once_a_generation() {
    let mut world = World::with(vec![widget("a", 1, &[])]);
    world.annotate("depends-on", "base");
    let stages = [
        Blocker::Missing("base".into()),
        Blocker::Cycle(vec!["work".into()]),
        Blocker::NotReady("base".into()),
    ]
    .map(|blocker| {
        world.blocker = Some(blocker);
        world.settle();
        world.says("Ready").split(':').next().unwrap().to_owned()
    });
    assert_eq!(
        (stages, world.names()),
        (["False Pending", "False Error", "False Pending"].map(String::from), vec![])
    );

    let blocker = world.blocker.take();
    world.settle();
    world.blocker = blocker;
    world.objects.clear();
    world.settle();
    assert_eq!(world.names(), ["a"]);
}

#[test]
fn suspension_and_reported_drift_leave_an_edit() {
    for (option, value, type_, words) in [
        ("suspend", "true", "Ready", "False Pending: the work is suspended"),
        (
            "drift",
            "report",
            "Drifted",
            "True DriftDetected: widgets.example.com app/a had .spec.value changed",
        ),
    ] {
        let mut world = World::with(vec![widget("a", 1, &[])]);
        world.settle();
        world.annotate(option, value);
        world.objects.get_mut("a").unwrap()["spec"]["value"] = 9.into();
        world.settle();
        assert_eq!(
            (world.says(type_).as_str(), &world.objects["a"]["spec"]["value"]),
            (words, &json!(9))
        );
    }
}

#[test]
fn eviction_takes_a_hub_that_was_listed_after_the_deadline() {
    let at = |seconds| Timestamp::UNIX_EPOCH + SignedDuration::from_secs(seconds);
    let started = |world: &World| {
        world.record.as_ref().unwrap().status.as_ref().unwrap().eviction_start_time.is_some()
    };
    let mut world = World::with(vec![widget("a", 1, &[])]);
    world.settle();
    world.work = None;
    world.settle();
    assert!(!started(&world), "an unreachable hub starts no eviction");

    world.hub_current_since = Some(at(0));
    assert_eq!(world.settle().again.at, Some(at(60)));
    world.now = at(61);
    assert_eq!(world.settle().next, Next::ListHub);
    world.hub_current_since = None;
    assert_eq!((world.settle().next, world.names()), (Next::Rest, vec!["a"]));
    world.hub_current_since = Some(at(61));
    world.settle();
    assert!(world.objects.is_empty() && world.record.is_none());
}
