//! Add-ons convert between their versions as Open Cluster Management's do, and lose nothing.
#![cfg(test)]

use kubework_api::addon::conversion::{V1ALPHA1, V1BETA1, convert};
use kubework_api::addon::crd;
use kubework_api::addon::names::{INSTALL_NAMESPACE, KUBE_CLIENT_SIGNER, NO_DEFAULT_CONFIG};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use proptest::{collection, option};
use serde_json::{Map, Value, json};

const KINDS: [&str; 2] = ["ManagedClusterAddOn", "ClusterManagementAddOn"];

fn schema(kind: &str, api_version: &str) -> Value {
    let crd = crd::all().into_iter().find(|crd| crd["spec"]["names"]["kind"] == kind).unwrap();
    let mut versions = crd["spec"]["versions"].as_array().unwrap().iter();
    let version = versions.find(|v| api_version.ends_with(v["name"].as_str().unwrap())).unwrap();
    version["schema"]["openAPIV3Schema"].clone()
}

/// Any value of a schema. Strings are few, so that fields collide and hit the special names.
fn any_value(schema: &Value) -> BoxedStrategy<Value> {
    if let Some(choices) = schema["enum"].as_array() {
        return select(choices.clone()).boxed();
    }
    match schema["type"].as_str().unwrap() {
        "string" => select(vec!["", "a", "b\"", KUBE_CLIENT_SIGNER, NO_DEFAULT_CONFIG])
            .prop_map(Value::from)
            .boxed(),
        "integer" => any::<i64>().prop_map(Value::from).boxed(),
        "array" => collection::vec(any_value(&schema["items"]), 0..3).prop_map(Value::from).boxed(),
        _ => {
            let required = schema["required"].as_array().cloned().unwrap_or_default();
            let fields =
                schema["properties"].as_object().into_iter().flatten().map(|(key, schema)| {
                    let field = (Just(key.clone()), any_value(schema));
                    match required.contains(&json!(key)) {
                        true => field.prop_map(Some).boxed(),
                        false => option::weighted(0.7, field).boxed(),
                    }
                });
            Vec::from_iter(fields)
                .prop_map(|fields| Map::from_iter(fields.into_iter().flatten()).into())
                .boxed()
        }
    }
}

fn any_object(kind: &'static str, api_version: &'static str) -> impl Strategy<Value = Value> {
    let annotations = collection::btree_map(select(vec!["note", INSTALL_NAMESPACE]), "[ab]?", 0..3);
    (any_value(&schema(kind, api_version)), annotations).prop_map(
        move |(mut object, annotations)| {
            object["apiVersion"] = api_version.into();
            object["kind"] = kind.into();
            object["metadata"] = json!({"name": "logs"});
            if !annotations.is_empty() {
                object["metadata"]["annotations"] = json!(annotations);
            }
            object
        },
    )
}

/// The API server prunes what a schema does not list, so a conversion must not count on it.
fn prune(value: &mut Value, schema: &Value) {
    match (value, schema["properties"].as_object()) {
        (Value::Array(items), _) => items.iter_mut().for_each(|item| prune(item, &schema["items"])),
        (Value::Object(fields), Some(known)) => {
            fields.retain(|key, _| known.contains_key(key));
            fields.iter_mut().for_each(|(key, field)| prune(field, &known[key]));
        }
        _ => {}
    }
}

#[test]
fn a_round_trip_loses_nothing() {
    for kind in KINDS {
        for (from, to) in [(V1ALPHA1, V1BETA1), (V1BETA1, V1ALPHA1)] {
            let schema = schema(kind, to);
            let seeded = ProptestConfig {
                rng_seed: RngSeed::Fixed(1),
                failure_persistence: None,
                ..Default::default()
            };
            proptest!(seeded, |(object in any_object(kind, from))| {
                let mut converted = convert(object.clone(), to).unwrap();
                for part in ["spec", "status"] {
                    converted.get_mut(part).into_iter().for_each(|value| prune(value, &schema["properties"][part]));
                }
                let back = convert(converted.clone(), from).unwrap();
                prop_assert_eq!(&back, &object);
                prop_assert_eq!(convert(back, to).unwrap(), converted);
            });
        }
    }
}

fn assert_equivalent(kind: &str, mut older: Value, mut newer: Value) {
    for (object, api_version) in [(&mut older, V1ALPHA1), (&mut newer, V1BETA1)] {
        object["kind"] = kind.into();
        object["apiVersion"] = api_version.into();
    }
    assert_eq!(convert(older.clone(), V1BETA1).unwrap(), newer);
    assert_eq!(convert(newer, V1ALPHA1).unwrap(), older);
}

#[test]
fn a_usual_managed_add_on_needs_no_annotation_of_ours() {
    let desired = json!({"namespace": "n", "name": "c", "specHash": "1"});
    assert_equivalent(
        KINDS[0],
        json!({"metadata": {}, "spec": {"installNamespace": "logs"}, "status": {
            "configReferences": [{"resource": "r", "namespace": "n", "name": "c", "desiredConfig": desired}],
            "kubeClientDriver": "csr",
            "registrations": [
                {"signerName": KUBE_CLIENT_SIGNER, "subject": {"user": "u", "groups": ["g"]}},
                {"signerName": "example.com/s", "subject": {"organizationUnit": ["o"]}},
            ],
        }}),
        json!({"metadata": {"annotations": {INSTALL_NAMESPACE: "logs"}}, "spec": {}, "status": {
            "configReferences": [{"resource": "r", "desiredConfig": desired}],
            "registrations": [
                {"type": "kubeClient", "kubeClient": {"driver": "csr", "subject": {"user": "u", "groups": ["g"]}}},
                {"type": "customSigner", "customSigner": {"signerName": "example.com/s", "subject": {"organizationUnits": ["o"]}}},
            ],
        }}),
    );
}

#[test]
fn a_config_type_without_a_default_gets_the_reserved_name() {
    assert_equivalent(
        KINDS[1],
        json!({"spec": {"supportedConfigs": [{"resource": "a"}, {"resource": "b", "defaultConfig": {"name": "c"}}]}}),
        json!({"spec": {"defaultConfigs": [{"resource": "a", "name": NO_DEFAULT_CONFIG}, {"resource": "b", "name": "c"}]}}),
    );
}

#[test]
fn an_edit_wins_over_the_carried_original_and_spares_the_other_parts() {
    let older = json!({"apiVersion": V1ALPHA1, "kind": KINDS[0], "status": {
        "addOnConfiguration": {"crName": "kept"},
        "configReferences": [{"resource": "r", "name": "old"}],
    }});
    let mut newer = convert(older, V1BETA1).unwrap();
    newer["status"]["configReferences"][0]["desiredConfig"] = json!({"name": "new"});
    let status = &convert(newer, V1ALPHA1).unwrap()["status"];
    assert_eq!(status["configReferences"][0]["name"], "new");
    assert_eq!(status["addOnConfiguration"]["crName"], "kept");
}

#[test]
fn a_damaged_annotation_is_dropped() {
    for damaged in ["{", "[1]", r#"{"registrations": [7, 8]}"#, r#"{"registrations": [[7], null]}"#]
    {
        let metadata = json!({"annotations": {"kubework.dev/unconverted": damaged}});
        let object = json!({"apiVersion": V1BETA1, "kind": KINDS[0], "metadata": metadata});
        let expected = json!({"apiVersion": V1ALPHA1, "kind": KINDS[0], "metadata": {}});
        assert_eq!(convert(object, V1ALPHA1).unwrap(), expected);
    }
}

#[test]
fn other_kinds_and_versions_are_refused_by_name() {
    let error = convert(json!({"apiVersion": V1BETA1, "kind": KINDS[0]}), "v2").unwrap_err();
    assert!(error.to_string().ends_with(r#"/v1beta1" to "v2""#), "{error}");
    assert!(convert(json!({"apiVersion": V1BETA1, "kind": "Pod"}), V1ALPHA1).is_err());
}
