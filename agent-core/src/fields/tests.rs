use kubework_api::{IgnoreField, Manifest};
use serde_json::{Value, json};

use super::*;
use crate::model::ignored::Ignored;
use crate::model::object::Object;
use crate::model::shape::Shape;
use crate::model::statement::Statement;

const REPAIR: bool = false;
const RESTATE: bool = true;

fn merge<'a>(
    statement: &'a Statement,
    others: &'a [&'a Value],
    live: &'a Object,
    is_restated: bool,
) -> Merge<'a> {
    let additions = Whose::Kubectls;
    Merge {
        statement,
        others,
        live,
        is_restated,
        last: None,
        was_found: false,
        additions,
        conceded: &[],
    }
}

fn update(statement: &Statement, others: &[&Value], live: &Object, is_restated: bool) -> Revision {
    super::update(&merge(statement, others, live, is_restated))
}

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
fn defaults_are_no_difference_and_respellings_are_known_as_such() {
    let stated = statement(
        json!({"rules": [{"a": 1}], "limits": {"cpu": 0.5, "memory": "1024Mi"}, "none": [], "ratio": 1.0}),
    );
    let stored = json!({"rules": [{"a": 1, "b": "default"}], "limits": {"cpu": "500m", "memory": "1Gi"}, "ratio": 1, "mode": "default"});
    let live = live(stored, &[("work-agent", json!({"f:rules": {}, "f:mode": {}}))]);
    let differences = update(&stated, &[], &live, REPAIR).differences.into_iter();
    let stored = Vec::from_iter(differences.flat_map(|it| it.mismatches).map(|it| it.stored));
    assert_eq!(stored, [Stored::SameQuantity, Stored::SameQuantity, Stored::NoEmpty]);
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
    let first = server_side(&merge(&stated, &[], &live, RESTATE), "work-agent", None)
        .unwrap()
        .without_removed_keys;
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
    let apply = server_side(
        &merge(&statement(stated), &[], &live, RESTATE),
        "work-agent",
        ignored.as_ref(),
    )
    .unwrap();
    assert_eq!(
        apply.revision.body["spec"],
        json!({"env": [{"name": "tuned", "value": "live"}, {"name": "last"}], "old": {"x": 1}})
    );
}

#[test]
fn what_the_last_manifest_stated_goes_whoever_owns_it_and_takes_its_defaults_along() {
    let last =
        json!({"env": named(&["a", "b"]).0, "probe": {"port": 1}, "scaled": 1, "data": {"a": 1}});
    let stored = json!({
        "env": named(&["a", "b", "c"]).0, "probe": {"port": 1, "period": 10}, "scaled": 5, "data": {"a": 1, "x": 1},
    });
    let helm = json!({"f:env": named(&["a", "b", "c"]).1, "f:probe": {"f:port": {}, "f:period": {}}, "f:data": {"f:a": {}}});
    let mut live = (*live(
        stored,
        &[
            ("helm", helm),
            ("k9s", json!({"f:data": {"f:x": {}}})),
            ("hpa", json!({"f:scaled": {}})),
        ],
    ))
    .clone();
    live["metadata"]["managedFields"][2]["subresource"] = "scale".into();
    let (live, last) = (Object::from(live), Shape::of(&manifest(&last).0));
    let stated = statement(json!({"env": named(&["a"]).0}));
    let merge = Merge { last: Some(&last), ..merge(&stated, &[], &live, RESTATE) };
    assert_eq!(
        super::update(&merge).body["spec"],
        json!({"env": named(&["a", "c"]).0, "scaled": 5, "data": {"x": 1}})
    );
}

#[test]
fn a_controllers_items_stay_beside_the_stated_ones_once_it_has_put_them_back() {
    let live = live(
        json!({"pulls": named(&["a", "theirs", "old"]).0}),
        &[("openshift", json!({"f:pulls": {}}))],
    );
    let last = Shape::of(&manifest(&json!({"pulls": named(&["a", "old"]).0})).0);
    let repair = update(&statement(json!({"pulls": named(&["a", "old"]).0})), &[], &live, REPAIR);
    assert!(repair.differences[0].is_addition);
    let (stated, put_back) =
        (statement(json!({"pulls": named(&["a", "new"]).0})), repair.differences[0].place.token());
    assert!(concede(&stated, &live, Some(&last), &[]).is_none());
    let conceded = concede(&stated, &live, Some(&last), &[put_back]).unwrap();
    assert_eq!(conceded.statement.body["spec"]["pulls"], named(&["a", "theirs", "new"]).0);
}

#[test]
fn what_stands_beside_a_refused_field_is_cleared_from_the_least_loss_on() {
    let stored =
        json!({"strategy": {"type": "Recreate", "default": 1, "a": 1, "b": 1}, "paused": false});
    let live = live(stored, &[("k9s", json!({"f:strategy": {"f:a": {}, "f:b": {}}}))]);
    let stated = statement(json!({"strategy": {"type": "Recreate"}}));
    let left = |field, is_insistent| {
        let obstacles = merge(&stated, &[], &live, RESTATE).obstacles(&live, is_insistent);
        let bodies = obstacles.cleared(&live, &[Refused { field, is_duplicate: false }]);
        assert!(bodies.iter().all(|body| body["spec"]["paused"] == false));
        let keys = |body: &Value| {
            Vec::from_iter(body["spec"]["strategy"].as_object().unwrap().keys().cloned()).join(" ")
        };
        Vec::from_iter(bodies.iter().map(keys))
    };
    assert_eq!(left("spec.strategy.default", false), ["a b type"]);
    assert_eq!(left("spec.strategy.a", true), ["a b type", "b type", "a type", "type"]);
    assert!(left("spec.template.spec.containers[0].image", true).is_empty());
}
