//! Works survive a trip through the types.
#![cfg(test)]

use kubework_api::conditions::{APPLIED, READY};
use kubework_api::{ManifestWork, hub_hash};
use serde_json::{Value, json};

fn work(mut fields: Value) -> ManifestWork {
    fields["apiVersion"] = json!("work.open-cluster-management.io/v1");
    fields["kind"] = json!("ManifestWork");
    serde_json::from_str(&fields.to_string()).unwrap()
}

#[test]
fn manifests_pass_through_untouched() {
    let manifest = json!({
        "apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"},
        "spec": {"max": i64::MAX, "min": i64::MIN, "odd": 9_007_199_254_740_993_i64, "none": null, "f": 1.2000000000000001e31},
    });
    let work = work(json!({"metadata": {}, "spec": {"workload": {"manifests": [manifest]}}}));
    assert_eq!(serde_json::to_value(work).unwrap()["spec"]["workload"]["manifests"][0], manifest);
}

#[test]
fn ready_is_stale_until_the_options_are_observed() {
    let condition = |type_: &str, message: &str| {
        json!({"type": type_, "status": "True", "reason": "R", "message": message,
               "observedGeneration": 2, "lastTransitionTime": "2026-01-01T00:00:00Z"})
    };
    let conditions = [
        condition(APPLIED, ""),
        condition(READY, ""),
        condition("OptionsObserved", "suspend=true"),
    ];
    let with = |generation: i64, annotations: Value| {
        work(json!({"metadata": {"generation": generation, "annotations": annotations},
                    "spec": {}, "status": {"conditions": conditions}}))
    };
    let suspended = json!({"kubework.dev/suspend": "true"});

    assert!(with(2, suspended.clone()).current_condition(READY).is_some());
    assert!(with(3, suspended).current_condition(READY).is_none());
    let resumed = with(2, json!({}));
    assert!(resumed.current_condition(READY).is_none());
    assert!(resumed.current_condition(APPLIED).is_some());
}

#[test]
fn the_hub_hash_follows_the_spelling() {
    assert_eq!(hub_hash("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    assert_ne!(hub_hash("https://hub:6443"), hub_hash("https://hub:6443/"));
}
