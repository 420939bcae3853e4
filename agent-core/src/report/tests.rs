use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use kubework_api::{FeedbackRule, FeedbackType, JsonPathField, ManifestConfig};

use super::Throttle;
use crate::model::work::Work;
use crate::plan::tests::{WORK, World, id, widget};

fn at(seconds: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_secs(seconds)
}

/// A work that reports `.status.n` of its one object.
fn counting() -> World {
    let mut world = World::with(vec![widget("a", 1, &[])]);
    let path = JsonPathField { name: "n".into(), path: ".status.n".into(), ..Default::default() };
    let feedback_rules =
        vec![FeedbackRule { type_: FeedbackType::JsonPaths, json_paths: vec![path] }];
    world.edit(WORK, |work| {
        work.spec.manifest_configs = vec![ManifestConfig {
            resource_identifier: id("a"),
            feedback_rules,
            ..Default::default()
        }];
    });
    world.run();
    world
}

fn count(world: &mut World, number: i64) {
    world.set_status("a", serde_json::json!({"n": number}));
}

/// The manifest's conditions in order, each with its transition time.
fn transitions(world: &World) -> Vec<String> {
    let status = world.works[WORK].status.as_ref().unwrap();
    let conditions = status.resource_status.manifests[0].conditions.iter();
    conditions
        .map(|found| format!("{}@{}", found.type_, found.last_transition_time.0.as_second()))
        .collect()
}

#[test]
fn a_new_generation_or_value_renews_its_condition_and_moves_it_to_the_end() {
    let mut world = counting();
    world.now = at(1);
    world.run();
    assert_eq!(transitions(&world), ["Applied@0", "Available@0", "StatusFeedbackSynced@0"]);
    world.edit(WORK, |work| work.spec.delete_option = Some(Default::default()));
    world.run();
    assert_eq!(transitions(&world), ["Available@0", "StatusFeedbackSynced@0", "Applied@1"]);
    world.now = at(2);
    count(&mut world, 1);
    assert_eq!(transitions(&world), ["Available@0", "Applied@1", "StatusFeedbackSynced@2"]);
    assert_eq!(world.works[WORK].condition("Applied").unwrap().last_transition_time.0, at(0));
}

#[test]
fn polled_values_get_a_burst_and_then_one_write_an_interval_but_a_verdict_never_waits() {
    let mut world = counting();
    let before = Work::new(world.works[WORK].clone(), None);
    count(&mut world, 1);
    let new_value = world.works[WORK].clone().status.unwrap();
    let mut throttle = Throttle::default();
    let mut admit =
        |status, second| throttle.admit(&before, status, Duration::from_secs(10), at(second));
    assert!((0..5).all(|_| admit(&new_value, 100).is_ok()));
    assert_eq!(
        [101, 110, 111].map(|second| admit(&new_value, second)),
        [Err(at(110)), Ok(()), Err(at(120))]
    );

    world.annotate(WORK, "suspend", "true");
    world.run();
    assert_eq!(admit(world.works[WORK].status.as_ref().unwrap(), 111), Ok(()));
}
