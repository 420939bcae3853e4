use proptest::prelude::*;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::*;

/// Every cluster is in the set `all`, which the namespace binds.
#[derive(Default)]
struct Fake {
    clusters: Vec<Value>,
    pages: Vec<Value>,
    scores: Vec<Value>,
    is_unbound: bool,
    set_selector: serde_json::Map<String, Value>,
}

fn typed<'a, T: DeserializeOwned>(all: impl IntoIterator<Item = &'a Value>) -> Vec<Arc<T>> {
    all.into_iter().map(|it| serde_json::from_value(it.clone()).unwrap()).collect()
}

impl Hub for Fake {
    fn clusters(&self) -> Vec<Arc<ManagedCluster>> {
        typed(&self.clusters)
    }

    fn cluster_set(&self, name: &str) -> Option<Arc<ManagedClusterSet>> {
        let selector = json!({"selectorType": "LabelSelector", "labelSelector": self.set_selector});
        typed([&json!({"metadata": {"name": name}, "spec": {"clusterSelector": selector}})]).pop()
    }

    fn bindings(&self, _: &str) -> Vec<Arc<ManagedClusterSetBinding>> {
        typed((!self.is_unbound).then_some(&json!({"metadata": {"name": "all"}, "spec": {}})))
    }

    fn pages(&self) -> Vec<Arc<PlacementDecision>> {
        typed(&self.pages)
    }

    fn scores(&self, cluster: &str) -> Vec<Arc<AddOnPlacementScore>> {
        typed(self.scores.iter().filter(|it| it["metadata"]["namespace"] == cluster))
    }
}

impl Fake {
    fn of(names: &str) -> Self {
        let cluster =
            |name| json!({"metadata": {"name": name, "labels": {"name": name}}, "spec": {}});
        Self { clusters: names.split(' ').map(cluster).collect(), ..Self::default() }
    }

    /// At 1,000 seconds, with `chosen` on one page.
    fn schedule(&self, spec: Value, chosen: &str) -> Schedule {
        let placement = serde_json::from_value(
            json!({"metadata": {"name": "p", "namespace": "n"}, "spec": spec}),
        )
        .unwrap();
        let clusters = chosen.split_whitespace().map(str::to_owned).collect();
        let page = Page { name: "p-decision-1".into(), group: (0, String::new()), clusters };
        schedule(&placement, &[page], self, Timestamp::from_second(1000).unwrap())
    }

    fn selects(&self, spec: Value, chosen: &str) -> String {
        Vec::from_iter(
            self.schedule(spec, chosen).pages.into_iter().map(|it| it.clusters.join(" ")),
        )
        .join(" | ")
    }
}

fn requiring(selector: Value) -> Value {
    json!({"predicates": [{"requiredClusterSelector": selector}]})
}

fn named(names: &[&str]) -> Value {
    json!({"labelSelector": {"matchExpressions": [{"key": "name", "operator": "In", "values": names}]}})
}

#[test]
fn predicates_read_labels_claims_and_scores() {
    let mut hub = Fake::of("a b c");
    hub.clusters[1]["status"] =
        json!({"clusterClaims": [{"name": "zones", "value": "[\"x\", 1]"}]});
    hub.scores.push(json!({"metadata": {"namespace": "c", "name": "load"}, "status": {"scores": [{"name": "cpu", "value": 3}]}}));
    let cel = |source: &str| {
        hub.selects(requiring(json!({"celSelector": {"celExpressions": [source]}})), "")
    };
    assert_eq!(hub.selects(json!({}), ""), "a b c");
    assert_eq!(hub.selects(requiring(named(&["c", "a"])), ""), "a c");
    let claim =
        json!({"claimSelector": {"matchExpressions": [{"key": "zones", "operator": "Exists"}]}});
    assert_eq!(hub.selects(requiring(claim), ""), "b");
    assert_eq!(
        cel("managedCluster.status.clusterClaims.exists(c, 'x' in c.value.parseJSON())"),
        "b"
    );
    assert_eq!(cel("managedCluster.scores('load').all(s, s.value == 3)"), "c");
    assert_eq!(cel("managedCluster.metadata.name"), "");
    assert!(crate::cel::Expression::parse("object.a.parseJSON()", &["object"]).is_err());
}

#[test]
fn taints_need_tolerations_that_last() {
    let mut hub = Fake::of("a b c");
    for (cluster, effect) in
        hub.clusters.iter_mut().zip(["NoSelect", "NoSelectIfNew", "PreferNoSelect"])
    {
        cluster["spec"]["taints"] = json!([{"key": "k", "value": "v", "effect": effect, "timeAdded": "1970-01-01T00:15:00Z"}]);
    }
    let with = |toleration: Value| json!({"tolerations": [toleration]});
    assert_eq!(hub.selects(json!({}), ""), "c");
    assert_eq!(hub.selects(json!({}), "a b"), "b c");
    assert_eq!(hub.selects(with(json!({"key": "k", "value": "other"})), ""), "c");
    assert_eq!(hub.selects(with(json!({"operator": "Exists", "effect": "NoSelect"})), ""), "a c");
    assert_eq!(
        hub.selects(with(json!({"key": "k", "value": "v", "tolerationSeconds": 100})), ""),
        "c"
    );
    let lasting =
        hub.schedule(with(json!({"key": "k", "value": "v", "tolerationSeconds": 130})), "");
    assert_eq!(
        (lasting.pages[0].clusters.len(), lasting.wake.map(Timestamp::as_second)),
        (3, Some(1030))
    );
}

#[test]
fn the_best_are_chosen_and_ties_go_by_name() {
    let mut hub = Fake::of("a b c");
    let only = |coordinate: Value, weight: i32| {
        let configurations = json!([{"scoreCoordinate": coordinate, "weight": weight}]);
        json!({"numberOfClusters": 1, "prioritizerPolicy": {"mode": "Exact", "configurations": configurations}})
    };
    assert_eq!(hub.selects(json!({"numberOfClusters": 2}), ""), "a b");
    assert_eq!(hub.selects(json!({"numberOfClusters": 2}), "c"), "a c");
    hub.pages.push(json!({"metadata": {"namespace": "other"}, "status": {"decisions": [{"clusterName": "a", "reason": ""}]}}));
    assert_eq!(hub.selects(json!({"numberOfClusters": 1}), ""), "b");
    for (cluster, memory) in hub.clusters.iter_mut().zip(["1Gi", "900Mi", "2G"]) {
        cluster["status"] =
            json!({"allocatable": {"memory": memory}, "capacity": {"memory": "4Gi"}});
    }
    let memory = json!({"builtIn": "ResourceAllocatableMemory"});
    assert_eq!([1, -1].map(|weight| hub.selects(only(memory.clone(), weight), "a")), ["c", "b"]);
    for (cluster, value, end) in
        [("b", 10, "1970-01-02T00:00:00Z"), ("c", 90, "1970-01-01T00:00:00Z")]
    {
        let status = json!({"scores": [{"name": "s", "value": value}], "validUntil": end});
        hub.scores.push(json!({"metadata": {"namespace": cluster, "name": "r"}, "status": status}));
    }
    assert_eq!(
        hub.selects(
            only(json!({"type": "AddOn", "addOn": {"resourceName": "r", "scoreName": "s"}}), 1),
            ""
        ),
        "b"
    );
}

#[test]
fn groups_come_in_order_and_none_is_empty() {
    let group =
        |name, clusters| json!({"groupName": name, "groupClusterSelector": named(clusters)});
    let strategy = json!({"decisionGroups": [group("none", &["z"]), group("first", &["d"])], "clustersPerDecisionGroup": "30%"});
    let pages = Fake::of("a b c d e")
        .schedule(json!({"decisionStrategy": {"groupStrategy": strategy}}), "")
        .pages;
    let told = Vec::from_iter(
        pages.iter().map(|it| format!("{} {:?} {}", it.name, it.group, it.clusters.join(""))),
    );
    assert_eq!(
        told,
        [
            r#"p-decision-1 (0, "first") d"#,
            r#"p-decision-2 (1, "") ab"#,
            r#"p-decision-3 (2, "") ce"#
        ]
    );

    let many = Fake::of(&Vec::from_iter((100..250).map(|it| it.to_string())).join(" "));
    let groups = groups_of(&many.schedule(json!({}), "").pages);
    assert_eq!((groups.len(), groups[0].decisions.len(), groups[0].cluster_count), (1, 2, 150));
}

#[test]
fn a_misconfigured_placement_keeps_what_it_may_still_use() {
    let mut hub = Fake::of("a b");
    for spec in [
        requiring(named(&[])),
        requiring(named(&["no spaces"])),
        requiring(json!({"celSelector": {"celExpressions": ["cluster.x"]}})),
        json!({"numberOfClusters": -1}),
        json!({"tolerations": [{"value": "v"}]}),
        json!({"prioritizerPolicy": {"mode": "Best"}}),
        json!({"prioritizerPolicy": {"configurations": [{"scoreCoordinate": {"type": "AddOn"}}]}}),
    ] {
        assert!(hub.schedule(spec.clone(), "").conditions[0].is_true(), "{spec}");
        assert_eq!(hub.selects(spec, "b gone"), "b");
    }
    let new = serde_json::from_value(
        json!({"metadata": {"name": "p"}, "spec": {"numberOfClusters": -1}}),
    )
    .unwrap();
    assert_eq!(schedule(&new, &[], &hub, Timestamp::UNIX_EPOCH).pages, [Page::empty("p")]);
    hub.set_selector.insert("matchExpressions".into(), json!([{"key": "a", "operator": "in"}]));
    assert_eq!(hub.selects(json!({}), "b gone"), "b");
    hub.is_unbound = true;
    assert_eq!(hub.selects(json!({"numberOfClusters": -1}), "b"), "");
    assert_eq!(hub.schedule(json!({}), "").conditions[1].reason, "NoManagedClusterSetBindings");
}

fn layout() -> impl Strategy<Value = Vec<Page>> {
    proptest::collection::btree_map("[a-h]", 0..3_u32, 0..8).prop_map(|homes| {
        let page = |number| Page {
            name: format!("p-{number}"),
            group: (number, String::new()),
            clusters: homes
                .iter()
                .filter(|(_, home)| **home == number)
                .map(|(it, _)| it.clone())
                .collect(),
        };
        (0..3).map(page).filter(|page| !page.clusters.is_empty()).collect()
    })
}

proptest! {
    #![proptest_config(crate::seeded(1000))]

    #[test]
    fn a_cluster_that_stays_is_on_a_page_after_every_write(before in layout(), after in layout()) {
        let listed = |pages: &[Page]| BTreeSet::from_iter(pages.iter().flat_map(|it| it.clusters.clone()));
        let (staying, mut pages) = (&listed(&before) & &listed(&after), before.clone());
        for page in page_writes(&before, &after) {
            pages.retain(|old| old.name != page.name);
            pages.push(page);
            prop_assert!(staying.is_subset(&listed(&pages)));
        }
        prop_assert!(after.iter().all(|page| pages.contains(page)));
    }
}
