use kubework_api::{IgnoreField, Manifest};
use serde_json::{Value, json};

use super::*;
use crate::object::Object;
use crate::statement::Statement;

const REPAIR: Cleanup = Cleanup { dropped: false, hand_edits: true };
const RESTATE: Cleanup = Cleanup { dropped: true, hand_edits: true };

fn manifest(spec: &Value) -> Manifest {
    Manifest(
        json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"}, "spec": spec}),
    )
}

fn statement(spec: Value) -> Statement {
    Statement::new(&manifest(&spec), false).unwrap()
}

/// A live object, with what each manager owns of its spec.
fn live(spec: Value, managers: &[(&str, Value)]) -> Object {
    let entry = |(name, owned): &(&str, Value)| json!({"manager": name, "operation": "Update", "fieldsV1": {"f:spec": owned}});
    let mut object = manifest(&spec).0;
    object["metadata"]["managedFields"] = managers.iter().map(entry).collect();
    object.into()
}

fn fields_of(revision: &Revision) -> Vec<&str> {
    revision.differences.iter().map(|found| found.field.as_str()).collect()
}

/// A list that merges by name, and the ownership of these items in it.
fn named(names: &[&str]) -> (Value, Value) {
    let owned = |name: &&str| (format!(r#"k:{{"name":"{name}"}}"#), json!({".": {}, "f:name": {}}));
    (names.iter().map(|name| json!({"name": name})).collect(), names.iter().map(owned).collect())
}

#[test]
fn defaults_and_respelt_quantities_are_no_difference() {
    let stated = statement(
        json!({"rules": [{"a": 1}], "limits": {"cpu": 0.5, "memory": "1024Mi"}, "none": [], "ratio": 1.0}),
    );
    let stored = json!({"rules": [{"a": 1, "b": "default"}], "limits": {"cpu": "500m", "memory": "1Gi"}, "ratio": 1, "mode": "default"});
    let live = live(stored, &[("work-agent", json!({"f:rules": {}, "f:mode": {}}))]);
    assert_eq!(fields_of(&update(&stated, &[], &live, REPAIR)), [""; 0]);
}

#[test]
fn large_integers_and_text_that_looks_like_a_quantity_are_compared_exactly() {
    let stated = statement(json!({"id": 9_007_199_254_740_993_i64, "label": "1000m"}));
    let live = live(json!({"id": 9_007_199_254_740_992_i64, "label": "1"}), &[]);
    assert_eq!(fields_of(&update(&stated, &[], &live, REPAIR)), [".spec.id", ".spec.label"]);
}

#[test]
fn an_unstated_field_goes_by_who_set_it() {
    let stored = json!({"ours": 1, "hand": 1, "controller": 1, "server": 1, "both": 1, "rival": 1});
    let live = live(
        stored,
        &[
            ("work-agent", json!({"f:ours": {}, "f:both": {}, "f:rival": {}})),
            ("kubectl-edit", json!({"f:hand": {}})),
            ("operator", json!({"f:controller": {}, "f:both": {}})),
        ],
    );
    let rival = manifest(&json!({"rival": 1})).0;
    let revise = |cleanup| update(&statement(json!({})), &[&rival], &live, cleanup);
    assert_eq!(fields_of(&revise(REPAIR)), [".spec.hand"]);
    assert_eq!(
        revise(RESTATE).body["spec"],
        json!({"controller": 1, "server": 1, "both": 1, "rival": 1})
    );
}

#[test]
fn a_key_added_by_hand_to_a_map_that_is_owned_whole_goes() {
    let live = live(
        json!({"selector": {"app": "web", "extra": "x"}}),
        &[("kubectl-edit", json!({"f:selector": {}}))],
    );
    let revision = update(&statement(json!({"selector": {"app": "web"}})), &[], &live, REPAIR);
    assert_eq!(revision.body["spec"], json!({"selector": {"app": "web"}}));
    assert_eq!(revision.differences[0].managers, ["kubectl-edit"]);
}

#[test]
fn a_field_dropped_inside_a_list_that_is_owned_whole_goes() {
    let live =
        live(json!({"rules": [{"a": 1, "b": 2}]}), &[("work-agent", json!({"f:rules": {}}))]);
    let revision = update(&statement(json!({"rules": [{"a": 1}]})), &[], &live, RESTATE);
    assert_eq!(revision.body["spec"], json!({"rules": [{"a": 1}]}));
}

#[test]
fn merged_lists_take_the_stated_order_around_others_items() {
    let owners = [
        ("work-agent", json!({"f:env": named(&["a", "b", "old"]).1})),
        ("injector", json!({"f:env": named(&["x"]).1})),
    ];
    let live = live(json!({"env": named(&["a", "x", "old", "b"]).0}), &owners);
    let revision = update(
        &statement(json!({"env": named(&["new", "b", "a", "last"]).0})),
        &[],
        &live,
        RESTATE,
    );
    assert_eq!(revision.body["spec"]["env"], named(&["new", "b", "x", "a", "last"]).0);
}

#[test]
fn a_key_with_a_trailing_dash_removes_that_label_whoever_owns_it() {
    let mut stated = manifest(&json!({}));
    stated.0["metadata"]["labels"] = json!({"old-": "", "new": "1"});
    let mut stored = manifest(&json!({})).0;
    stored["metadata"]["labels"] = json!({"old": "x", "theirs": "y"});
    let (stated, live) = (Statement::new(&stated, false).unwrap(), Object::from(stored));
    assert_eq!(
        update(&stated, &[], &live, REPAIR).body["metadata"]["labels"],
        json!({"new": "1", "theirs": "y"})
    );
    let first =
        server_side(&stated, &[], &live, "work-agent", None, true).unwrap().without_removed_keys;
    assert_eq!(first.unwrap()["metadata"]["labels"], json!({"theirs": "y"}));
}

#[test]
fn statements_disagree_only_over_a_field_that_both_state() {
    let live =
        live(json!({"env": named(&["a"]).0}), &[("work-agent", json!({"f:env": named(&["a"]).1}))]);
    let between = |one, other| disagreement(&manifest(&one).0, &manifest(&other).0, Some(&live));
    assert_eq!(
        between(json!({"a": 1, "env": named(&["a"]).0}), json!({"b": 2, "env": named(&["b"]).0})),
        None
    );
    assert_eq!(between(json!({"a": 1}), json!({"a": 2})).as_deref(), Some(".spec.a"));
}

#[test]
fn an_ignored_item_keeps_its_live_value_wherever_it_has_moved() {
    let stated =
        json!({"env": [{"name": "tuned", "value": "stated"}, {"name": "last"}], "scale": 1});
    let rule = IgnoreField {
        jq_path_expressions: vec![
            r#".spec.env[] | select(.name == "tuned")"#.into(),
            ".spec.scale".into(),
            ".spec.old.x".into(),
        ],
        ..IgnoreField::default()
    };
    let ignored = Ignored::parse(&[rule], &manifest(&stated)).unwrap();
    let stored = json!({"env": [{"name": "x"}, {"name": "tuned", "value": "live"}, {"name": "last"}], "scale": 9, "old": {"x": 1}});
    let live = live(
        stored,
        &[
            ("work-agent", json!({"f:env": named(&["tuned", "last"]).1, "f:old": {"f:x": {}}})),
            ("other", json!({"f:env": named(&["x"]).1, "f:scale": {}})),
        ],
    );
    let apply =
        server_side(&statement(stated), &[], &live, "work-agent", ignored.as_ref(), true).unwrap();
    assert_eq!(
        apply.revision.body["spec"],
        json!({"env": [{"name": "tuned", "value": "live"}, {"name": "last"}], "old": {"x": 1}})
    );
}
