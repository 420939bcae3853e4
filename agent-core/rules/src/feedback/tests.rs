use serde_json::{Value, from_value, json};

use super::*;

const RAW: Limits = Limits { raw_json: true, max_raw_length: MAX_JSON_RAW_LENGTH };

fn paths(paths: &[(&str, &str)]) -> FeedbackRule {
    let paths: Vec<_> =
        paths.iter().map(|(name, path)| json!({"name": name, "path": path})).collect();
    from_value(json!({"type": "JSONPaths", "jsonPaths": paths})).unwrap()
}

fn well_known_status() -> FeedbackRule {
    from_value(json!({"type": "WellKnownStatus"})).unwrap()
}

fn object(api_version: &str, kind: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "status": {
        "readyReplicas": 1, "replicas": 2, "availableReplicas": 3,
        "numberReady": 4, "desiredNumberScheduled": 5, "numberAvailable": 6,
        "succeeded": 7, "phase": "Running", "ratio": 0.5, "paused": false, "nothing": null,
        "map": {"z": null, "a": [1]},
        "conditions": [{"type": "Ready", "status": "False"}, {"type": "Complete", "status": "True"}],
    }})
}

fn deployment() -> Value {
    object("apps/v1", "Deployment")
}

fn shown(feedback: &Feedback) -> String {
    let pairs = feedback.values.iter().map(|value| format!("{}={}", value.name, value.field_value));
    pairs.collect::<Vec<_>>().join(" ")
}

#[test]
fn well_known_values_come_in_their_order() {
    for (api_version, kind, expected) in [
        ("apps/v1", "Deployment", "ReadyReplicas=1 Replicas=2 AvailableReplicas=3"),
        ("apps/v1", "StatefulSet", "ReadyReplicas=1 Replicas=2 AvailableReplicas=3"),
        ("apps/v1", "DaemonSet", "NumberReady=4 DesiredNumberScheduled=5 NumberAvailable=6"),
        ("batch/v1", "Job", "JobComplete=True JobSucceeded=7"),
        ("v1", "Pod", "PodReady=False PodPhase=Running"),
        ("example.com/v1", "Deployment", ""),
    ] {
        let feedback =
            collect(&object(api_version, kind), &[well_known_status()], Limits::default());
        assert_eq!(shown(&feedback), expected);
        assert_eq!(feedback.errors.len(), usize::from(expected.is_empty()));
    }
}

#[test]
fn scalars_keep_their_type_and_absent_fields_are_silent() {
    let rule = paths(&[
        ("i", ".status.replicas"),
        ("missing", ".status.missing"),
        ("s", ".status.phase"),
        ("null", ".status.nothing"),
        ("b", ".status.paused"),
    ]);
    let Feedback { values, errors } = collect(&deployment(), &[rule], RAW);
    let values: Vec<_> = values.into_iter().map(|value| value.field_value).collect();
    assert_eq!(values, [2.into(), "Running".into(), false.into()]);
    assert_eq!(errors, [""; 0]);
}

#[test]
fn the_gate_decides_on_several_matches_maps_and_floats() {
    let rules = [paths(&[
        ("types", ".status.conditions[*].type"),
        ("map", ".status.map"),
        ("list", ".status.map.a"),
        ("float", ".status.ratio"),
    ])];
    let off = collect(&deployment(), &rules, Limits::default());
    assert_eq!(shown(&off), "types=Ready");
    assert_eq!(
        off.errors.iter().filter(|error| error.contains("RawFeedbackJsonString")).count(),
        3
    );

    let on = collect(&deployment(), &rules, RAW);
    assert_eq!(
        shown(&on),
        r#"types=["Ready","Complete"] map={"a":[1],"z":null} list=[1] float=0.5"#
    );
    assert!(on.values.iter().all(|value| value.field_value.json_raw.is_some()));
}

#[test]
fn raw_values_stay_within_the_flag_and_an_objects_share() {
    let fits = |length: usize, max_raw_length| {
        let object = json!({"list": ["x".repeat(length - 4)]});
        let feedback =
            collect(&object, &[paths(&[("l", ".list")])], Limits { max_raw_length, ..RAW });
        assert_eq!(feedback.values.len() + feedback.errors.len(), 1);
        feedback.errors.is_empty()
    };
    assert!(fits(4096, 4096) && fits(10, 10) && fits(100_000, usize::MAX));
    assert!(!fits(MAX_TOTAL_LENGTH + 1, usize::MAX) && !fits(11, 10));
}

#[test]
fn long_strings_fail_alone_and_are_not_quoted() {
    let object =
        json!({"long": "x".repeat(MAX_STRING_LENGTH + 1), "big": "y".repeat(60_000), "n": 1});
    let rule =
        paths(&[("long", ".long"), ("a", ".big"), ("b", ".big"), ("c", ".big"), ("n", ".n")]);
    let feedback = collect(&object, &[rule], Limits::default());
    assert_eq!(
        feedback.values.iter().map(|value| &value.name).collect::<Vec<_>>(),
        ["a", "b", "n"]
    );
    assert_eq!(
        feedback.errors,
        [
            "long: the string is longer than 65536 bytes",
            "c: the object's values add up to more than 131072 bytes"
        ]
    );
}

#[test]
fn a_failing_path_leaves_the_others() {
    let mut rule = paths(&[
        ("old", ".kind"),
        ("new", ".kind"),
        ("syntax", "kind"),
        ("index", ".status.map.a[3]"),
    ]);
    rule.json_paths[0].version = "v1beta1".into();
    rule.json_paths[1].version = "v1".into();
    let feedback = collect(&deployment(), &[rule], Limits::default());
    assert_eq!(shown(&feedback), "new=Deployment");
    assert_eq!(
        feedback.errors,
        [
            "old: the path is for version v1beta1, but the object is v1",
            "syntax: a path starts with a dot; write `.kind` (at character 1)",
            "index: index 3 is out of bounds",
        ]
    );
}

#[test]
fn a_repeated_name_fails_alone_unless_it_says_the_same() {
    let rules = [
        paths(&[("a", ".status.replicas"), ("b", ".kind")]),
        paths(&[("a", ".status.phase"), ("b", ".kind")]),
    ];
    let feedback = collect(&deployment(), &rules, Limits::default());
    assert_eq!(shown(&feedback), "a=2 b=Deployment");
    assert_eq!(feedback.errors, ["a: an earlier path has this name"]);
}

#[test]
fn a_path_replaces_the_well_known_value_of_its_name() {
    let own = paths(&[("Replicas", ".status.succeeded")]);
    for (rules, expected) in [
        ([well_known_status(), own.clone()], "ReadyReplicas=1 Replicas=7 AvailableReplicas=3"),
        ([own, well_known_status()], "Replicas=7 ReadyReplicas=1 AvailableReplicas=3"),
    ] {
        let feedback = collect(&deployment(), &rules, Limits::default());
        assert_eq!((shown(&feedback).as_str(), feedback.errors.len()), (expected, 0));
    }
}
