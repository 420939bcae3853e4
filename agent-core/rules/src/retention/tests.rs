use kubework_api::ManifestWork;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use super::preview::{Edit, predict};
use super::status::{Remarks, deferral, deferred_to};
use super::*;

fn namespace() -> ResourceIdentifier {
    ResourceIdentifier::new("", "namespaces", "", "shop")
}

/// Facts from eight truths and two policies.
fn facts([policy, earlier]: [Policy; 2], truths: &[Truth]) -> Facts {
    let inner = ResourceIdentifier::new("", "secrets", "shop", "a");
    let content = Content { keeps_holder: truths[5], ..Content::named(inner, Reason::Orphaned) };
    Facts {
        policy,
        earlier: Some((earlier, truths[0])),
        found: truths[1],
        owned: !truths[2],
        claims: vec![(None, truths[3]), (Some("other".into()), truths[4])],
        contents: vec![content],
        left_behind: truths[6],
        tenants: vec![("tenant".into(), truths[7])],
    }
}

fn policy() -> impl Strategy<Value = Policy> {
    let rarely = || proptest::bool::weighted(0.1);
    (rarely(), rarely(), rarely(), select(&[Adopt::Always, Adopt::Keep, Adopt::Never][..]))
        .prop_map(|(is_protected, orphans, only_reads, adopt)| Policy {
            is_protected,
            orphans,
            only_reads,
            adopt,
        })
}

proptest! {
    #![proptest_config(crate::seeded(4096))]

    #[test]
    fn a_verdict_from_some_facts_is_the_verdict_from_all(
        policies in [policy(), policy()],
        cases in proptest::collection::vec((proptest::bool::weighted(0.15), proptest::bool::weighted(0.2)), 8),
    ) {
        let all = Vec::from_iter(cases.iter().map(|(is_so, _)| Truth::from(*is_so)));
        let some = cases.iter().map(|(is_so, is_hidden)| if *is_hidden { Truth::Unknown } else { (*is_so).into() });
        let (of_hub, of_agent) = (verdict(&facts(policies, &Vec::from_iter(some))), verdict(&facts(policies, &all)));
        prop_assert_ne!(of_agent.stays(), Truth::Unknown);
        prop_assert!([Truth::Unknown, of_agent.stays()].contains(&of_hub.stays()));
    }
}

#[test]
fn namespaces_and_crds_hold_objects() {
    let widget = ResourceIdentifier::new("example.com", "widgets", "shop", "w");
    let holders = Vec::from_iter(holders_of(&widget));
    assert_eq!(Vec::from_iter(holders.iter().map(|it| &*it.name)), ["shop", "widgets.example.com"]);
    assert!(holders.iter().all(|holder| is_holder(holder) && holds(holder, &widget)));
    assert!(!holds(
        &holders[1],
        &ResourceIdentifier { resource: "gadgets".into(), ..widget.clone() }
    ));
    assert!(!holds(&ResourceIdentifier::new("", "configmaps", "a", "shop"), &widget));
}

#[test]
fn what_the_agent_says_in_status_reads_back() {
    for bits in 0..16 {
        let [was_found, is_unowned, is_shared, has_controller] =
            [1, 2, 4, 8].map(|bit| bits & bit != 0);
        let remarks = Remarks { was_found, is_unowned, is_shared, has_controller };
        assert_eq!(Remarks::read(&remarks.message()), Some(remarks));
        assert!(remarks.message().len() <= 100);
    }
    let holders =
        Vec::from_iter(holders_of(&ResourceIdentifier::new("a.io", "cats", "shop", "tom")));
    let mut work = ManifestWork::default();
    work.status.get_or_insert_default().conditions.extend(deferral(&holders));
    assert_eq!(deferred_to(&work), holders);
}

/// A work of the Namespace `shop` and objects in it, which its agent has applied.
fn work(name: &str, objects: &[&str], extra: Value) -> ManifestWork {
    let holds = |type_, reason, message| json!({"type": type_, "status": "True", "reason": reason, "message": message, "observedGeneration": 1, "lastTransitionTime": "2026-01-01T00:00:00Z"});
    let (manifests, statuses): (Vec<_>, Vec<_>) = (objects.iter())
        .map(|object| {
            let (kind, name) = object.split_once('/').unwrap_or(("Secret", object));
            let namespace = if kind == "Namespace" { "" } else { "shop" };
            let meta = json!({"ordinal": 0, "kind": kind, "namespace": namespace, "name": name});
            let conditions = [holds("Applied", "A", ""), holds("Available", "A", "it exists")];
            (
                json!({"apiVersion": "v1", "kind": kind, "metadata": {"namespace": namespace, "name": name}}),
                json!({"resourceMeta": meta, "conditions": conditions}),
            )
        })
        .unzip();
    let conditions = [holds("Applied", "A", ""), holds("Ready", "Succeeded", "")];
    let mut work = json!({
        "metadata": {"name": name, "generation": 1}, "spec": extra,
        "status": {"conditions": conditions, "resourceStatus": {"manifests": statuses}},
    });
    work["spec"]["workload"] = json!({"manifests": manifests});
    serde_json::from_value(work).unwrap()
}

fn reading(resource: &str, name: &str) -> Value {
    let id = json!({"resource": resource, "namespace": "shop", "name": name});
    json!({"manifestConfigs": [{"resourceIdentifier": id, "updateStrategy": {"type": "ReadOnly"}}]})
}

fn orphaning() -> Value {
    json!({"deleteOption": {"propagationPolicy": "Orphan"}})
}

fn told(edits: &[Edit<'_>]) -> Vec<String> {
    let line = |it: preview::Prediction| {
        let along = if it.taken_by.is_some() { " taken along" } else { "" };
        let verdict = match it.verdict {
            Verdict::Delete => "goes".to_owned(),
            Verdict::Keep(why) => format!("stays: {why}"),
            Verdict::DependsOn(open) => {
                format!("goes {}", Reason::unless(&open, &|it| it.name.clone()))
            }
        };
        format!("{}{along} {verdict}", it.object.name)
    };
    predict(edits).into_iter().flatten().map(line).collect()
}

const UNLESS_LEFT: &str = "goes unless a work has left something in it";

#[test]
fn a_read_only_object_keeps_its_works_namespace_unless_the_cluster_made_it() {
    let read = work("a", &["Namespace/shop", "x"], reading("secrets", "x"));
    let expected = ["shop stays: it holds the read-only secrets shop/x", "x stays: read-only"];
    assert_eq!(told(&[Edit::Delete(&read)]), expected);
    let account = ["Namespace/shop", "ServiceAccount/default"];
    let read = work("a", &account, reading("serviceaccounts", "default"));
    let expected = [format!("shop {UNLESS_LEFT}"), format!("default taken along {UNLESS_LEFT}")];
    assert_eq!(told(&[Edit::Delete(&read)]), expected);
}

#[test]
fn works_that_are_deleted_together_keep_what_any_of_them_orphans() {
    let (platform, app) =
        (work("a", &["Namespace/shop", "x"], json!({})), work("b", &["x", "y"], orphaning()));
    assert_eq!(
        told(&[Edit::Delete(&platform), Edit::Delete(&app)]),
        [
            "shop stays: it holds the orphaned secrets shop/y",
            "x stays: the work b also lists it",
            "x stays: orphaned",
            "y stays: orphaned"
        ]
    );
    let plain = work("b", &["y"], json!({}));
    assert_eq!(
        told(&[Edit::Delete(&platform), Edit::Delete(&plain)])[0],
        format!("shop {UNLESS_LEFT}")
    );
    let deferred = Verdict::Keep(Reason::InUse("b".into()));
    let prediction = predict(&[Edit::Delete(&platform), Edit::None(&plain)]).remove(0).remove(0);
    assert_eq!((prediction.object, prediction.verdict), (namespace(), deferred));
}

#[test]
fn a_rule_that_is_dropped_with_its_manifest_counts_once_the_agent_has_seen_it() {
    let new = work("a", &["y"], json!({}));
    for (spec, why) in [(orphaning(), "orphaned"), (reading("secrets", "x"), "read-only")] {
        let mut old = work("a", &["x", "y"], spec);
        assert_eq!(told(&[Edit::Update { old: &old, new: &new }]), [format!("x stays: {why}")]);
        old.metadata.generation = Some(2);
        let expected = ["x goes unless the work does not own it"];
        assert_eq!(told(&[Edit::Update { old: &old, new: &new }]), expected);
    }
}

#[test]
fn an_unreadable_option_means_keep_and_the_clusters_own_objects_stay() {
    let mut odd = work("a", &["x", "Namespace/kube-system"], json!({}));
    odd.spec.workload.manifests[0].0["metadata"]["annotations"] =
        json!({"kubework.dev/phase": "first"});
    let expected = [
        "x goes unless it was there before the work",
        "kube-system stays: it is part of the cluster",
    ];
    assert_eq!(told(&[Edit::Delete(&odd)]), expected);
}
