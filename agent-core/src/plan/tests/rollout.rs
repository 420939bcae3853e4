//! Each transition of a roll-out, and of an eviction.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::*;
use crate::plan::Next;

fn status(type_: &str, holds: bool) -> Value {
    json!({"conditions": [{"type": type_, "status": if holds { "True" } else { "False" }, "message": "why"}]})
}

fn three_phases() -> World {
    let manifests = [("c", "2"), ("a", "0"), ("b", "1")]
        .map(|(name, phase)| widget(name, 1, &[("phase", phase)]));
    let mut world = World::with(manifests.into());
    world.spoke.first_status = status("Ready", false);
    world
}

#[test]
fn each_phase_waits_for_the_one_before_and_an_error_passes() {
    let mut world = three_phases();
    world.settle();
    assert_eq!(world.names(), ["a"]);
    assert!(world.says(WORK, "Ready").starts_with(
        "False Progressing: 0% done, in phase 0 (1 of 3); waiting for widgets.example.com app/a ("
    ));
    world.set_status("a", status("Stalled", true));
    assert!(world.says(WORK, "Ready").starts_with("False Error: widgets.example.com app/a: "));
    assert_eq!(world.names(), ["a"]);
    world.set_status("a", status("Ready", true));
    assert!(world.says(WORK, "Ready").contains("33% done, in phase 1 (2 of 3)"));
    world.set_status("b", status("Ready", true));
    world.set_status("c", status("Ready", true));
    assert_eq!(world.says(WORK, "Ready"), "True Succeeded: 3 objects ready");
}

#[test]
fn a_reached_phase_is_repaired_through_a_dip_but_a_new_generation_starts_over() {
    let mut world = three_phases();
    world.settle();
    world.set_status("a", status("Ready", true));
    world.set_status("a", status("Ready", false));
    world.spoke.remove(&id("b"));
    world.settle();
    assert_eq!(world.names(), ["a", "b"]);

    world.edit(WORK, |work| work.spec.workload.manifests[2] = widget("b", 2, &[("phase", "1")]));
    world.settle();
    assert_eq!(world.spoke.objects[&id("b")]["spec"]["value"], 1);
}

#[test]
fn pruning_follows_the_last_phase_and_deletion_runs_backwards() {
    let mut world = World::with(vec![widget("old", 1, &[])]);
    world.settle();
    world.spoke.first_status = status("Ready", false);
    world.edit(WORK, |work| work.spec = three_phases().works[WORK].spec.clone());
    world.settle();
    for name in ["a", "b", "c"] {
        assert!(world.names().contains(&"old"));
        world.set_status(name, status("Ready", true));
    }
    assert_eq!(world.names(), ["a", "b", "c"]);

    world.deletions.clear();
    world.delete(WORK);
    world.settle();
    assert_eq!(Vec::from_iter(world.deletions.iter().map(|it| &it.id.name)), ["c", "b", "a"]);
}

#[test]
fn a_dependency_is_waited_for_once_a_generation() {
    let mut world = World::with(vec![widget("a", 1, &[])]);
    world.annotate(WORK, "depends-on", "base");
    let stage = |world: &mut World| {
        world.settle();
        world.says(WORK, "Ready").split(':').next().unwrap().to_owned()
    };
    assert_eq!(stage(&mut world), "False Pending");
    world.annotate("base", "depends-on", WORK);
    assert_eq!(stage(&mut world), "False Error");
    world.annotate("base", "depends-on", "missing");
    assert_eq!((stage(&mut world), world.names()), ("False Pending".to_owned(), vec![]));

    world.annotate("base", "depends-on", "");
    world.settle();
    world.annotate("base", "suspend", "true");
    world.spoke.remove(&id("a"));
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
        world.annotate(WORK, option, value);
        world.spoke.change(&id("a"), |live| live["spec"]["value"] = 9.into());
        world.settle();
        assert_eq!(
            (world.says(WORK, type_).as_str(), &world.spoke.objects[&id("a")]["spec"]["value"]),
            (words, &json!(9))
        );
    }
}

#[test]
fn eviction_takes_a_hub_that_was_listed_after_the_deadline() {
    let started = |world: &World| {
        world.record(WORK).unwrap().status.as_ref().unwrap().eviction_start_time.is_some()
    };
    let mut world = World::with(vec![widget("a", 1, &[])]);
    world.run();
    world.put(WORK, None);
    world.hub_current_since = None;
    world.run();
    assert!(!started(&world), "an unreachable hub starts no eviction");

    world.hub_current_since = Some(Timestamp::UNIX_EPOCH);
    world.run();
    world.wait(GRACE / 2);
    assert_eq!(world.plan(WORK).again.at, Some(Timestamp::UNIX_EPOCH + GRACE));
    world.wait(GRACE);
    assert_eq!(world.plan(WORK).next, Next::ListHub);
    world.hub_current_since = None;
    assert_eq!((world.run(), world.names()), (false, vec!["a"]));
    world.hub_current_since = Some(world.now);
    world.run();
    assert!(world.names().is_empty() && world.record(WORK).is_none());
}
