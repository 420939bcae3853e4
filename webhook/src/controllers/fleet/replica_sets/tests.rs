use std::collections::BTreeMap;

use kubework_api::conditions::{self, READY, STALLED};
use kubework_api::fleet::names::{
    REMOVAL_HELD, REVISION_LABEL, ROLLED_OUT, UPDATED_AT, WORK_PLACEMENT_LABEL,
};
use kubework_api::{cluster, parts};
use kubework_rules::placement::Page;
use serde_json::Value;

use super::judge::Verdict;
use super::plan::Act;
use super::works::Work;
use super::*;

const START: i64 = 100_000;

fn time(second: i64) -> Timestamp {
    Timestamp::from_second(START + second).unwrap()
}

fn spec(version: u32) -> Value {
    json!({"workload": {"manifests": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": format!("v{version}")}}]}})
}

fn condition(type_: &str, status: &str, reason: &str, generation: i64) -> Value {
    json!({"type": type_, "status": status, "reason": reason, "message": "why", "observedGeneration": generation, "lastTransitionTime": time(-5000)})
}

/// The set `n/s`, with one Placement whose first group is `canary`.
struct World {
    set: Value,
    groups: Vec<&'static str>,
    works: BTreeMap<String, Value>,
    clusters: BTreeMap<String, Value>,
    memory: Memory,
    placement: Value,
}

impl World {
    /// Every cluster has succeeded with the template.
    fn new(groups: &[&'static str], strategy: Value) -> Self {
        let spec = json!({"manifestWorkTemplate": spec(1), "placementRefs": [{"name": "p", "rolloutStrategy": strategy}]});
        let set =
            json!({"metadata": {"namespace": "n", "name": "s", "generation": 1}, "spec": spec});
        let placement = json!({"metadata": {"generation": 1}, "spec": {}});
        let mut world = Self {
            set,
            groups: groups.into(),
            works: BTreeMap::new(),
            clusters: BTreeMap::new(),
            memory: Memory::default(),
            placement,
        };
        for (index, group) in groups.iter().enumerate() {
            group.split(' ').for_each(|cluster| world.write(cluster, index == 0, -5000, true));
        }
        world
    }

    fn typed(&self) -> Set {
        serde_json::from_value(self.set.clone()).unwrap()
    }

    fn write(&mut self, cluster: &str, is_canary: bool, at: i64, is_ready: bool) {
        let revision = Revision::new(&self.typed(), BTreeMap::new()).unwrap().name;
        let labels =
            json!({REPLICA_SET_LABEL: "n.s", WORK_PLACEMENT_LABEL: "p", REVISION_LABEL: revision});
        let annotations = json!({UPDATED_AT: time(at), "kubework.dev/decision-group": if is_canary { "canary" } else { "rest" }});
        let metadata = json!({"namespace": cluster, "name": "w", "uid": cluster, "generation": 1, "labels": labels, "annotations": annotations});
        let ready = if is_ready {
            condition(READY, "True", "Succeeded", 1)
        } else {
            condition(READY, "False", "Progressing", 1)
        };
        let work = json!({"metadata": metadata, "spec": self.set["spec"]["manifestWorkTemplate"], "status": {"conditions": [ready]}});
        self.works.insert(cluster.to_owned(), work);
    }

    fn taint(&mut self, name: &str, since: Option<i64>) {
        let taints = Vec::from_iter(since.map(
            |at| json!({"key": cluster::UNREACHABLE, "effect": "NoSelect", "timeAdded": time(at)}),
        ));
        self.clusters.insert(
            name.to_owned(),
            json!({"metadata": {"name": name}, "spec": {"taints": taints}}),
        );
    }

    fn make_available(&mut self, name: &str, since: i64) {
        let mut available = condition(cluster::CLUSTER_AVAILABLE, "True", "Back", 1);
        available["lastTransitionTime"] = json!(time(since));
        self.taint(name, None);
        self.clusters.get_mut(name).unwrap()["status"] = json!({"conditions": [available]});
    }

    fn annotate(&mut self, option: &str, value: &str) {
        self.set["metadata"]["annotations"][format!("kubework.dev/{option}")] = value.into();
    }

    fn selection(&self) -> Result<Selection, Blocked> {
        let page = |(index, group): (usize, &&str)| {
            let labels = json!({"cluster.open-cluster-management.io/decision-group-index": index.to_string(), "cluster.open-cluster-management.io/decision-group-name": if index == 0 { "canary" } else { "rest" }});
            let decisions = Vec::from_iter(
                group.split_whitespace().map(|it| json!({"clusterName": it, "reason": ""})),
            );
            serde_json::from_value(json!({"metadata": {"name": format!("p-{index}"), "labels": labels}, "status": {"decisions": decisions}})).unwrap()
        };
        let pages = Page::all_of(&Vec::from_iter(self.groups.iter().enumerate().map(page)));
        Selection::of(&self.typed(), &Settings::of(&self.typed())?, |_| {
            Some((serde_json::from_value(self.placement.clone()).unwrap(), pages.clone()))
        })
    }

    /// The steps and removals in words, and the set with its new status.
    fn at(&mut self, second: i64) -> (String, Set) {
        let (mut set, selection) = (self.typed(), self.selection().unwrap());
        let works = Vec::from_iter(
            self.works.values().map(|it| Arc::new(Work::read(it.to_string().as_bytes()).unwrap())),
        );
        let cluster = |name: &str| {
            self.clusters.get(name).map(|it| serde_json::from_value(it.clone()).unwrap())
        };
        let settings = &Settings::of(&set).unwrap();
        let observed = Observed {
            set: &set,
            settings,
            selection: &selection,
            works: &works,
            cluster: &cluster,
            now: time(second),
        };
        let mut revision = Revision::new(&set, BTreeMap::new()).unwrap();
        let plan = plan::plan(&observed, &mut revision, &mut self.memory);
        let verb = |act: &Act| match act {
            Act::Write(_) => "write",
            Act::Relabel { .. } => "relabel",
            Act::Delete(_) => "delete",
        };
        let steps = plan.steps.iter().map(|it| format!("{} {}", verb(&it.act), it.cluster));
        let words = Vec::from_iter(
            steps.chain(plan.removal.due.iter().map(|it| format!("remove {}", it.cluster))),
        )
        .join(", ");
        set.status = Some(status::of(&observed, &revision.name, &plan, &self.memory, None));
        (words, set)
    }

    fn restart(&mut self, last: &Set) {
        self.memory = Memory::resumed(Report::of(last).unwrap());
    }

    fn does(&mut self, second: i64) -> String {
        self.at(second).0
    }

    fn stage(&mut self, second: i64) -> String {
        self.at(second).1.condition(READY).unwrap().reason.clone()
    }
}

fn staged() -> Value {
    json!({"type": "Progressive", "progressive": {"mandatoryDecisionGroups": [{"groupName": "canary"}], "maxConcurrency": 1, "minSuccessTime": "60s"}})
}

#[test]
fn each_cluster_soaks_by_our_own_clock_though_its_conditions_stay_true() {
    let mut world = World::new(&["a", "b c"], staged());
    assert_eq!((world.does(0), world.stage(0)), (String::new(), "Succeeded".into()));
    world.set["spec"]["manifestWorkTemplate"] = spec(2);
    assert_eq!(world.does(0), "write a");
    world.write("a", true, 0, false);
    assert_eq!(world.does(1), "");
    world.write("a", true, 0, true);
    assert_eq!([100, 159, 160].map(|at| world.does(at)), ["", "", "write b"]);

    world.write("b", false, 160, true);
    world.write("c", false, 300, false);
    let set = world.at(400).1;
    assert!(
        !set.condition(READY).unwrap().is_true() && !set.condition(ROLLED_OUT).unwrap().is_true()
    );
}

#[test]
fn a_pause_and_a_gate_hold_what_has_not_started() {
    let mut world = World::new(&["a", "b"], json!({}));
    world.set["spec"]["manifestWorkTemplate"] = spec(2);
    world.annotate("paused", "true");
    assert_eq!((world.does(0), world.stage(0)), (String::new(), "Paused".into()));
    world.annotate("paused", "false");
    world.annotate("approve-before", "rest");
    world.annotate("approved", "rest@0123456789");
    assert_eq!(world.does(0), "write a");
    world.write("a", true, 0, true);
    assert_eq!(world.stage(1), "AwaitingApproval");
    let revision = Report::of(&world.at(1).1).unwrap().revision;
    world.annotate("approved", &format!("rest@{revision}"));
    assert_eq!(world.does(1), "write b");
    world.annotate("approve-before", "rset");
    assert!(matches!(world.selection(), Err(Blocked::Option(_))));
}

#[test]
fn a_canary_that_goes_offline_has_failed_even_when_it_is_dropped() {
    let mut world = World::new(&["a z", "b"], staged());
    world.set["spec"]["manifestWorkTemplate"] = spec(2);
    ["a", "z"].iter().for_each(|it| world.write(it, true, 0, true));
    world.does(0);
    world.taint("z", Some(30));
    world.groups[0] = "a";
    let (steps, set) = world.at(1000);
    assert_eq!(steps, "");
    assert!(set.condition(STALLED).unwrap().message.contains("z: it went offline"));

    // Its return clears nothing until it is selected again, and has soaked anew.
    world.taint("z", None);
    assert_eq!(world.does(1001), "");
    world.groups[0] = "a z";
    assert_eq!([1002, 1061, 1062].map(|at| world.does(at)), ["", "", "write b"]);

    // A controller that has only just started knows as much from the cluster's own condition.
    world.make_available("z", 1002);
    let last = world.at(1010).1;
    world.restart(&last);
    assert_eq!([1010, 1061, 1062].map(|at| world.does(at)), ["", "", "write b"]);
}

#[test]
fn a_work_that_is_as_stated_only_gains_labels_and_an_edited_one_waits_its_turn() {
    let mut world = World::new(&["a", "b c"], staged());
    world.works.get_mut("a").unwrap()["metadata"]["labels"] = json!({REPLICA_SET_LABEL: "n.s"});
    ["b", "c"].iter().for_each(|it| world.works.get_mut(*it).unwrap()["spec"] = spec(7));
    assert_eq!(world.does(0), "write b, relabel a");
}

#[test]
fn a_second_work_goes_only_after_the_first_has_succeeded() {
    let mut world = World::new(&["a"], json!({}));
    let mut second = world.works["a"].clone();
    second["metadata"]["name"] = "x".into();
    world.works.insert("a2".into(), second);
    assert_eq!(world.does(0), "delete a");
    world.write("a", true, 0, false);
    assert_eq!(world.does(0), "");
}

#[test]
fn a_write_that_stopped_between_parts_is_finished_out_of_turn() {
    let mut world = World::new(&["a", "b"], staged());
    world.write("a", true, 0, false);
    let mut surplus = world.works["b"].clone();
    (surplus["metadata"]["name"], surplus["metadata"]["annotations"][parts::ANNOTATION]) =
        ("w.part-1".into(), "old:0,1".into());
    world.works.insert("b2".into(), surplus);
    assert_eq!(world.does(0), "write b");
    world.set["spec"]["manifestWorkTemplate"] = spec(2);
    assert_eq!(world.does(0), "write a");
}

#[test]
fn a_work_goes_ten_seconds_after_its_cluster_and_not_for_a_blink() {
    let mut world = World::new(&["a", "b c d"], json!({}));
    world.groups[1] = "b c";
    assert_eq!([0, 9].map(|at| world.does(at)), ["", ""]);
    world.groups[1] = "b c d";
    world.does(9);
    world.groups[1] = "b c";
    world.does(9);
    world.memory.removals.forget_unselected();
    assert_eq!([100, 109, 110].map(|at| world.does(at)), ["", "", "remove d"]);
    assert_eq!(world.stage(110), "Progressing");
}

#[test]
fn an_offline_cluster_keeps_its_work_until_a_minute_after_its_return() {
    let mut world = World::new(&["a", "b c"], json!({}));
    world.groups[1] = "b";
    world.taint("c", Some(0));
    assert_eq!(
        (world.does(0), world.does(5000), world.stage(5000)),
        (String::new(), String::new(), "Succeeded".into())
    );
    world.taint("c", None);
    assert_eq!([6000, 6059, 6060].map(|at| world.does(at)), ["", "", "remove c"]);
    world.taint("c", Some(0));
    world.clusters.get_mut("c").unwrap()["metadata"]["deletionTimestamp"] = json!(time(0));
    assert_eq!(world.does(7000), "remove c");
}

#[test]
fn a_large_removal_is_held_whole_until_just_that_is_approved() {
    let mut world = World::new(&["a", "b c d e"], json!({}));
    world.groups[1] = "b";
    assert!(world.at(0).1.condition(REMOVAL_HELD).is_none());
    let (steps, set) = world.at(10);
    assert_eq!((&*steps, &*set.condition(READY).unwrap().reason), ("", "AwaitingApproval"));
    world.annotate("approved", &Report::of(&set).unwrap().held.unwrap().approval);
    world.groups[1] = "";
    assert_eq!(world.does(30) + &world.does(60), "");
    world.groups[1] = "b";
    assert_eq!(world.does(60), "remove c, remove d, remove e");
    world.works.remove("c");
    assert_eq!(world.does(61), "remove d, remove e");
}

#[test]
fn new_works_do_not_make_a_large_removal_small() {
    let mut world = World::new(&["a b c"], json!({}));
    world.groups = vec!["d e f g h i j k l m n o p"];
    world.does(0);
    for cluster in world.groups[0].split(' ') {
        world.write(cluster, true, 0, true);
        world.works.get_mut(cluster).unwrap()["metadata"]["creationTimestamp"] = json!(time(0));
    }
    let held = (String::new(), "AwaitingApproval".to_owned());
    assert_eq!((world.does(10), world.stage(10)), held);

    // Nor do they after a time in which the decisions could not be trusted, or after a restart.
    world.memory.removals.forget_unselected();
    assert_eq!(
        [20, 30].map(|at| (world.does(at), world.stage(at))),
        [(); 2].map(|()| held.clone())
    );
    let last = world.at(30).1;
    world.restart(&last);
    let unsettled = Blocked::Unsettled(String::new());
    let last = Set { status: Some(status::blocked(&last, &unsettled, &world.memory)), ..last };
    world.restart(&last);
    assert_eq!(
        [40, 50].map(|at| (world.does(at), world.stage(at))),
        [(); 2].map(|()| held.clone())
    );
}

#[test]
fn new_works_do_not_count_whatever_the_hubs_clock_says_or_becomes_of_their_clusters() {
    for (created, goes_offline) in [(-2, false), (0, true)] {
        let mut world = World::new(&["a b c", "d"], json!({}));
        world.groups = vec!["e f g h i j k l m n o p q r s t u v w x y z"];
        let last = world.at(0).1;
        for cluster in world.groups[0].split(' ') {
            world.write(cluster, true, 0, true);
            let work = world.works.get_mut(cluster).unwrap();
            work["metadata"]["creationTimestamp"] = json!(time(created));
            world.taint(cluster, Some(1).filter(|_| goes_offline && cluster != "e"));
        }
        if goes_offline {
            world.groups = vec!["e"];
        }
        assert_eq!([5, 20].map(|at| world.does(at)), ["", ""], "{created}");
        world.restart(&last);
        assert_eq!([30, 45].map(|at| world.does(at)), ["", ""], "{created}");
        assert_eq!(Report::of(&world.at(45).1).unwrap().held.unwrap().count, 4);
    }
}

#[test]
fn a_restart_does_not_reopen_a_finished_soak() {
    let mut world = World::new(&["a", "b c"], staged());
    assert_eq!(world.stage(0), "Succeeded");
    world.make_available("a", 100);
    let last = world.at(100).1;
    world.restart(&last);
    assert_eq!(world.stage(110), "Succeeded");
    world.taint("a", Some(120));
    assert_eq!(Report::of(&world.at(120).1).unwrap().failed, BTreeMap::new());
}

#[test]
fn that_a_cluster_is_unselected_is_reported_before_anything_is_written() {
    let mut world = World::new(&["a", "b c"], json!({}));
    world.write("a", true, 0, false);
    let before = world.at(0).1;
    world.groups[1] = "b";
    assert!(!status::is_mere_progress(&before, &world.at(0).1.status.unwrap()));
}

#[test]
fn a_part_whose_name_is_still_being_deleted_gets_another() {
    let mut part = World::new(&["a"], json!({})).works["a"].clone();
    part["metadata"]["annotations"][parts::ANNOTATION] = "new:0".into();
    let first = Arc::new(Work::read(part.to_string().as_bytes()).unwrap());
    (part["metadata"]["name"], part["metadata"]["deletionTimestamp"]) =
        ("w.part-1".into(), json!(time(0)));
    let works = [first, Arc::new(Work::read(part.to_string().as_bytes()).unwrap())];
    let wanted = BTreeMap::from([0, 1, 2].map(|it| (it, Default::default())));
    assert_eq!(
        holding::Holding::of(&works, "w").stored_numbers(&wanted),
        [(0, 0), (1, 1001), (2, 2)].into()
    );
}

#[test]
fn removals_add_up_for_ten_minutes_and_an_empty_selection_is_always_held() {
    let mut world = World::new(&["a", "b c"], json!({}));
    [0, 1].into_iter().for_each(|at| world.memory.removals.note_removal(time(at)));
    world.groups[1] = "b";
    assert_eq!([0, 599, 601].map(|at| world.does(at)), ["", "", "remove c"]);
    world.annotate("max-removals", "99");
    world.groups = vec![""];
    assert_eq!(world.does(1000) + &world.does(2000), "");
    world.annotate("max-removals", "100%");
    assert_eq!(world.does(2000), "remove a, remove b, remove c");
}

#[test]
fn decisions_that_disagree_with_their_placement_are_not_followed() {
    let groups = |count| json!([{"decisionGroupName": "canary", "decisions": ["p-0"], "clusterCount": count}]);
    let verdict =
        |status, generation| json!([condition("PlacementMisconfigured", status, "R", generation)]);
    for (status, is_settled) in [
        (json!({"decisionGroups": groups(2), "conditions": verdict("False", 1)}), true),
        (json!({"decisionGroups": groups(3)}), false),
        (json!({"conditions": verdict("True", 1)}), false),
        (json!({"conditions": verdict("False", 0)}), false),
    ] {
        let mut world = World::new(&["a b"], json!({}));
        world.placement["status"] = status.clone();
        assert_eq!(world.selection().is_ok(), is_settled, "{status}");
    }
}

#[test]
fn a_work_is_judged_by_its_rule_or_else_by_ready_or_else_by_available() {
    let rule = json!({"manifestConfigs": [{"resourceIdentifier": {"resource": "r", "name": "n"}, "conditionRules": [{"condition": "Progressing", "type": "CEL"}]}]});
    for (spec, conditions, expected) in [
        (json!({}), "Ready=True", "Succeeded"),
        (json!({}), "Applied=True Available=True Ready=False", "InProgress"),
        (json!({}), "Ready=False:Error", "Failed"),
        (json!({}), "Ready=True OptionsObserved=True", "InProgress"),
        (json!({}), "Applied=True Available=True old:Ready=False:Error", "Succeeded"),
        (json!({}), "old:Applied=True old:Available=True old:Ready=True", "InProgress"),
        (json!({}), "Applied=False:AppliedManifestWorkFailed Progressing=False", "Failed"),
        (json!({}), "Applied=True Progressing=False Ready=False", "Succeeded"),
        (json!({}), "Applied=True Progressing=False old:Degraded=False", "InProgress"),
        (json!({}), "Applied=True Progressing=True Degraded=True", "Failed"),
        (rule, "Applied=True Available=True Ready=True", "InProgress"),
    ] {
        let read = |text: &str| {
            let (type_, rest) = text.trim_start_matches("old:").split_once('=').unwrap();
            let (status, reason) = rest.split_once(':').unwrap_or((rest, "R"));
            condition(type_, status, reason, if text.starts_with("old:") { 1 } else { 2 })
        };
        let status = json!({"conditions": Vec::from_iter(conditions.split(' ').map(read))});
        let work = Work::read(
            json!({"metadata": {"generation": 2}, "spec": spec, "status": status})
                .to_string()
                .as_bytes(),
        )
        .unwrap();
        let verdict = if let Verdict::Failed(_) = work.judgement.verdict {
            "Failed".into()
        } else {
            format!("{:?}", work.judgement.verdict)
        };
        assert_eq!(verdict, expected, "{conditions}");
    }
}

#[test]
fn a_report_of_many_groups_fits_in_its_condition() {
    let names = Vec::from_iter((0..500).map(|it| &*format!("c{it}").leak()));
    let set = World::new(&names, json!({})).at(0).1;
    let report = Report::of(&set).unwrap();
    assert_eq!(
        (report.groups.len(), report.count(kubework_api::fleet::report::Phase::Succeeded)),
        (2, 500)
    );
    assert!(conditions::find(&set.status.unwrap().conditions, READY).unwrap().is_true());
}
