//! The manager's half, against a hub that is a few maps. The add-on is another process's.

use std::time::Duration;

use kubework_api::ManifestWork;
use kubework_api::addon::names;
use kubework_api::conditions::{self, PROGRESSING};
use kubework_api::names::SPEC_HASH_ANNOTATION;
use kubework_rules::placement::pages_of;
use serde_json::{Value, from_value, json};

use super::*;
use crate::config;
use crate::health::Fault;

struct World {
    hub_wide: ClusterManagementAddOn,
    /// The clusters of each group, by Placement.
    decisions: BTreeMap<&'static str, Vec<&'static str>>,
    group_size: Value,
    addons: BTreeMap<String, Arc<ManagedClusterAddOn>>,
    clusters: BTreeMap<String, Arc<ManagedCluster>>,
    works: BTreeMap<String, Arc<ManifestWork>>,
    guard: Guard,
    now: Timestamp,
    readiness: Vec<Condition>,
}

fn placed(name: &str, config: &str, strategy: Value) -> Value {
    json!({"namespace": "n", "name": name, "configs": [{"resource": "c", "name": config}], "rolloutStrategy": strategy})
}

impl World {
    /// Each letter of `groups` is a cluster, and has succeeded with the config `one`.
    fn new(groups: &[&'static str], strategy: Value) -> Self {
        let cluster = |name: char| {
            (name.to_string(), Arc::new(ManagedCluster::new(&name.to_string(), Default::default())))
        };
        let mut world = Self {
            hub_wide: from_value(json!({"metadata": {"name": "logs", "uid": "1"}, "spec": {}}))
                .unwrap(),
            decisions: [("p", groups.to_vec())].into(),
            group_size: Value::Null,
            addons: BTreeMap::new(),
            clusters: "abcdef".chars().map(cluster).collect(),
            works: BTreeMap::new(),
            guard: Guard::default(),
            now: Timestamp::from_second(1_000_000).unwrap(),
            readiness: Vec::new(),
        };
        world.place(json!([placed("p", "one", json!({}))]));
        world.report(&groups.concat(), "Succeeded");
        world.pass(3600);
        world.place(json!([placed("p", "one", strategy)]));
        assert_eq!(world.stage(), "Succeeded");
        world
    }

    fn place(&mut self, placements: Value) {
        self.hub_wide.spec.install_strategy =
            from_value(json!({"type": "Placements", "placements": placements})).unwrap();
        self.pass(0);
    }

    fn change(&mut self) {
        self.hub_wide.spec.install_strategy.0["placements"][0]["configs"][0]["name"] = "two".into();
        self.pass(0);
    }

    fn decided(&self, name: &str) -> Decided {
        let groups = self.decisions.get(name).ok_or_else(|| Fault::lasting("there is none"))?;
        let page = |(index, clusters): (usize, &&str)| {
            let labels = json!({"cluster.open-cluster-management.io/decision-group-index": index.to_string(), "cluster.open-cluster-management.io/decision-group-name": format!("g{index}")});
            let decisions = Vec::from_iter(clusters.chars().map(|it| json!({"clusterName": it})));
            from_value(json!({"metadata": {"name": "page", "labels": labels}, "status": {"decisions": decisions}})).unwrap()
        };
        let spec = json!({"decisionStrategy": {"groupStrategy": {"clustersPerDecisionGroup": self.group_size}}});
        let placement: Arc<_> =
            Arc::new(from_value(json!({"metadata": {}, "spec": spec})).unwrap());
        let pages =
            pages_of(&placement, Vec::from_iter(groups.iter().enumerate().map(page)).iter());
        Ok((placement, pages))
    }

    /// Lets seconds pass, and plans until nothing more is written.
    fn pass(&mut self, seconds: u64) {
        self.now += Duration::from_secs(seconds);
        assert!((0..8).any(|_| !self.step()), "the writes never end");
    }

    fn step(&mut self) -> bool {
        let selection = Selection::of(&self.hub_wide, |it| self.decided(&it.name));
        let observed = Observed {
            hub_wide: &self.hub_wide,
            selection: &selection,
            addons: &self.addons,
            clusters: &self.clusters,
            works: &|it| Vec::from_iter(self.works.get(it).cloned().and_then(Existing::recognise)),
            local: None,
            is_stand_in: false,
            now: self.now,
        };
        let Plan { membership, statuses, hub_wide, readiness, .. } =
            plan(&observed, &mut self.guard);
        let before = (self.addons.clone(), self.hub_wide.clone());
        for (addon, status) in statuses {
            self.edit(&addon.namespace().unwrap(), |it| it.status = Some(status));
        }
        for (addon, new) in membership.update {
            self.edit(&addon.namespace().unwrap(), |it| it.metadata = new.metadata);
        }
        for mut addon in membership.create {
            addon.metadata.uid = addon.namespace();
            self.addons.insert(addon.namespace().unwrap(), addon.into());
        }
        membership.delete.iter().for_each(|it| _ = self.addons.remove(&it.namespace().unwrap()));
        // The add-on's own process fills in the hashes.
        let mut status = json!(hub_wide);
        for entry in status
            .get_mut("installProgressions")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
        {
            entry["configReferences"][0]["desiredConfig"]["specHash"] = "hash".into();
        }
        (self.hub_wide.status, self.readiness) = (from_value(status).unwrap(), readiness);
        before != (self.addons.clone(), self.hub_wide.clone())
    }

    fn edit(&mut self, cluster: &str, change: impl FnOnce(&mut ManagedClusterAddOn)) {
        change(Arc::make_mut(self.addons.get_mut(cluster).unwrap()));
    }

    fn set(&mut self, cluster: &str, condition: Condition) {
        let now = self.now;
        self.edit(cluster, |it| {
            conditions::set(&mut it.status.get_or_insert_default().conditions, condition, now)
        });
    }

    /// Plays the add-on's process and the agents of these clusters, whose works reach this stage.
    fn report(&mut self, clusters: &str, stage: &str) {
        for cluster in clusters.chars().map(String::from) {
            let hashes = config::work_annotation(config::references_of(&self.addons[&cluster]));
            let metadata = json!({"namespace": cluster, "name": "addon-logs-deploy-0", "labels": {names::NAME_LABEL: "logs"}, "annotations": {SPEC_HASH_ANNOTATION: hashes}});
            let mut work = crate::fixtures::reported(
                from_value(json!({"metadata": metadata, "spec": {}})).unwrap(),
                true,
            );
            work.status.as_mut().unwrap().conditions.push(Condition::new(
                "Ready",
                stage == "Succeeded",
                stage,
                "so it is",
            ));
            self.works.insert(cluster.clone(), work.into());
            self.set(&cluster, Condition::new(names::MANIFEST_APPLIED, true, "Applied", ""));
        }
        self.pass(0);
    }

    fn go_offline(&mut self, cluster: &str) {
        let taint = json!({"key": kubework_api::cluster::UNREACHABLE, "effect": "NoSelect", "timeAdded": self.now.to_string()});
        Arc::make_mut(self.clusters.get_mut(cluster).unwrap()).status =
            from_value(json!({"version": {"kubernetes": "1"}})).unwrap();
        Arc::make_mut(self.clusters.get_mut(cluster).unwrap()).spec.taints =
            vec![from_value(taint).unwrap()];
    }

    fn select(&mut self, groups: &[&'static str]) {
        self.decisions.insert("p", groups.to_vec());
        self.pass(0);
    }

    /// The clusters that have been given this config.
    fn having(&self, name: &str) -> String {
        let has_it = |it: &ManagedClusterAddOn| {
            config::desired(config::references_of(it)).any(|(it, _)| it.at.name == name)
        };
        self.addons
            .iter()
            .filter(|(_, it)| has_it(it))
            .map(|(cluster, _)| cluster.as_str())
            .collect()
    }

    fn stage(&self) -> &str {
        &self.readiness[0].reason
    }
}

fn per_group(settings: Value) -> Value {
    json!({"type": "ProgressivePerGroup", "progressivePerGroup": settings})
}

#[test]
fn a_group_soaks_from_its_success_and_a_later_error_stops_the_next() {
    let mut world = World::new(&["a", "b", "c"], per_group(json!({"minSuccessTime": "1m"})));
    world.change();
    world.report("a", "Progressing");
    world.pass(600);
    world.report("a", "Succeeded");
    world.pass(60);
    assert_eq!(world.having("two"), "a");
    world.pass(1);
    assert_eq!(world.having("two"), "ab");
    world.report("b", "Succeeded");
    world.report("b", "Error");
    world.pass(600);
    assert_eq!((&*world.having("two"), world.stage(), world.readiness.len()), ("ab", "Error", 2));
}

#[test]
fn progressive_takes_the_placements_group_size_by_default() {
    let mut world = World::new(&["ab", "cd", "e"], json!({"type": "Progressive"}));
    world.group_size = 2.into();
    world.change();
    assert_eq!(world.having("two"), "ab");
    world.report("b", "Succeeded");
    assert_eq!(world.having("two"), "abc");
}

#[test]
fn a_deadline_runs_from_the_turn() {
    let mut world = World::new(&["a", "b"], per_group(json!({"progressDeadline": "30s"})));
    world.change();
    world.pass(30);
    assert_eq!(world.stage(), "Progressing");
    world.pass(1);
    assert!(world.readiness[0].message.contains("progressDeadline"), "{:?}", world.readiness);
}

#[test]
fn the_last_placement_that_has_a_cluster_chooses_its_config() {
    let mut world = World::new(&["abc"], json!({}));
    world.decisions.insert("q", vec!["cd"]);
    world.place(json!([placed("p", "one", json!({})), placed("q", "two", json!({}))]));
    assert_eq!((world.having("one"), world.having("two")), ("ab".into(), "cd".into()));
}

#[test]
fn a_missing_placement_starts_and_removes_nothing() {
    let mut world = World::new(&["ab"], json!({}));
    world.hub_wide.annotations_mut().insert("kubework.dev/max-removals".into(), "100%".into());
    for placements in [json!([placed("misspelt", "two", json!({}))]), json!([]), json!(1)] {
        world.place(placements);
        world.pass(3600);
        assert_eq!((&*world.having("one"), world.stage()), ("ab", "Error"));
    }
}

#[test]
fn a_cluster_that_is_on_no_page_for_a_moment_keeps_its_config() {
    let mut world = World::new(&["abc"], json!({}));
    world.select(&["ab"]);
    world.pass(9);
    assert_eq!(world.having("one"), "abc");
    world.pass(1);
    assert_eq!(Vec::from_iter(world.addons.keys()), ["a", "b"]);
}

#[test]
fn a_large_removal_is_held() {
    let mut world = World::new(&["abcd"], json!({}));
    world.select(&["a"]);
    world.pass(3600);
    assert_eq!((&*world.having("one"), world.stage()), ("abcd", "AwaitingApproval"));
}

#[test]
fn a_canary_that_drops_out_after_its_turn_keeps_the_add_on_and_stops_the_roll_out() {
    let mut world = World::new(&["ab", "c"], per_group(json!({})));
    world.change();
    world.go_offline("a");
    world.select(&["b", "c"]);
    world.report("b", "Succeeded");
    world.pass(3600);
    assert_eq!((&*world.having("two"), world.stage()), ("ab", "Error"));
}

#[test]
fn a_crashing_agent_passes_unless_available_is_awaited() {
    let mut world = World::new(&["a", "b"], per_group(json!({})));
    world.hub_wide.annotations_mut().insert(names::AWAIT_AVAILABLE.into(), "true".into());
    world.change();
    world.report("a", "Succeeded");
    assert_eq!(world.having("two"), "a");
    world.set("a", Condition::new("Available", true, "Well", ""));
    world.pass(0);
    assert_eq!(world.having("two"), "ab");
}

#[test]
fn a_failure_from_before_a_turn_is_not_final_at_once() {
    let mut world = World::new(&["a"], json!({}));
    world
        .set("a", Condition::new(names::MANIFEST_APPLIED, false, names::reason::WORK_FAILED, "no"));
    world.pass(60);
    let reason = |world: &World| world.addons["a"].condition(PROGRESSING).unwrap().reason.clone();
    assert_eq!(reason(&world), "Failed");
    world.change();
    assert_eq!(reason(&world), "Progressing");
    world.pass(5);
    assert_eq!(reason(&world), "Failed");
}

#[test]
fn a_clusters_annotations_come_and_go_and_others_stay() {
    let mut world = World::new(&["a"], json!({}));
    world.edit("a", |it| {
        _ = it.annotations_mut().insert(names::INSTALL_NAMESPACE.into(), "own".into())
    });
    let before = world.addons["a"].annotations().clone();
    let annotate = |world: &mut World, annotations: Value| {
        Arc::make_mut(world.clusters.get_mut("a").unwrap()).metadata.annotations =
            from_value(annotations).unwrap();
        world.pass(0);
        world.addons["a"].annotations().clone()
    };
    let copied = annotate(&mut world, json!({names::HOSTING_CLUSTER: "b", "other.test/key": "1"}));
    assert_eq!(
        (&*copied[names::HOSTING_CLUSTER], copied.contains_key("other.test/key")),
        ("b", false)
    );
    assert_eq!(annotate(&mut world, json!({})), before);
}

#[test]
fn an_add_on_that_needs_the_token_driver_is_told() {
    let mut world = World::new(&["a"], json!({}));
    let registrations =
        from_value(json!([{"type": "kubeClient", "kubeClient": {"driver": "token"}}])).unwrap();
    world.edit("a", |it| it.status.as_mut().unwrap().registrations = registrations);
    world.pass(0);
    assert_eq!(
        world.addons["a"].condition(names::TOKEN_READY).unwrap().reason,
        names::reason::UNSUPPORTED
    );
}

#[test]
fn one_that_is_being_deleted_gets_a_change_unless_it_was_waiting_for_it() {
    let mut world = World::new(&["a", "bcd"], per_group(json!({})));
    let delete = |world: &mut World, cluster| {
        let now = k8s_openapi::apimachinery::pkg::apis::meta::v1::Time(world.now);
        world.edit(cluster, |it| it.metadata.deletion_timestamp = Some(now));
    };
    delete(&mut world, "b");
    world.change();
    delete(&mut world, "c");
    delete(&mut world, "d");
    // As after a restore without status.
    world.edit("d", |it| it.status = None);
    world.select(&["a"]);
    assert_eq!(world.having("two"), "abd");
    world.report("a", "Succeeded");
    assert_eq!(world.having("two"), "abcd");
}

#[test]
fn dropping_the_placements_leaves_nothing_for_a_selector_to_remove() {
    let mut world = World::new(&["ab"], json!({}));
    world.hub_wide.spec.install_strategy = Default::default();
    world.pass(3600);
    assert_eq!(Vec::from_iter(world.addons.values().map(|it| it.annotations().len())), [0, 0]);
}

#[test]
fn a_cluster_that_never_had_a_heartbeat_is_not_passed_over() {
    let mut world = World::new(&["a", "b"], per_group(json!({})));
    world.go_offline("a");
    Arc::make_mut(world.clusters.get_mut("a").unwrap()).status = None;
    world.change();
    assert_eq!(world.having("two"), "a");
}

#[test]
fn one_whose_placement_has_left_the_list_is_deleted_with_the_configs_that_it_had() {
    let mut world = World::new(&["a"], json!({}));
    world.decisions.insert("q", vec!["b"]);
    world.place(json!([placed("q", "two", json!({}))]));
    let now = k8s_openapi::apimachinery::pkg::apis::meta::v1::Time(world.now);
    world.edit("a", |it| it.metadata.deletion_timestamp = Some(now));
    world.report("b", "Succeeded");
    assert_eq!(world.having("one"), "a");
}
