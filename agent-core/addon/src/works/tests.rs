//! Rendering and planning, against a hub that is a list of works.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use kubework_api::addon::names;
use kubework_api::{ManifestWork, ResourceIdentifier, UpdateStrategyType};
use kubework_rules::admission::Limits;
use serde_json::{Value, json};

use super::*;
use crate::fixtures::{manifest, reported, target, with_feedback};
use crate::{Options, Target, Updater};

struct Hub {
    options: Options,
    target: Target,
    works: Vec<ManifestWork>,
    hosting_exists: bool,
    /// The conditions of the last plan.
    said: Vec<String>,
}

impl Hub {
    fn new() -> Self {
        Self {
            options: Options::new("logs"),
            target: target(),
            works: vec![],
            hosting_exists: true,
            said: vec![],
        }
    }

    /// Plans, carries the plan out, and lists what it wrote (`+`) and deleted (`-`).
    fn reconcile(&mut self, manifests: &[Value]) -> Vec<String> {
        let existing = Vec::from_iter(
            self.works.iter().cloned().map(Arc::new).filter_map(Existing::recognise),
        );
        let (options, target, limits) =
            (&self.options, &self.target, Limits { manifest_bytes: 1000 });
        let recipe = Recipe {
            options,
            target,
            references: &[],
            existing: &existing,
            reads_lease: false,
            limits,
            executor: None,
        };
        let desired = recipe.build(manifests.to_vec());
        let plan = Situation {
            addon: &target.addon,
            desired: desired.as_deref().map_err(|error| format!("{error:#}")),
            waits: None,
            existing: &existing,
            cluster_is_gone: false,
            hosting: target.hosting_cluster.as_deref().map(|name| (name, self.hosting_exists)),
        }
        .plan();

        let finalizers = Arc::make_mut(&mut self.target.addon).finalizers_mut();
        finalizers.retain(|held| {
            !plan.release.contains(&held.as_str()) && !plan.hold.contains(&held.as_str())
        });
        finalizers.extend(plan.hold.iter().map(|&name| name.to_owned()));
        self.said = Vec::from_iter(
            plan.conditions.iter().map(|c| format!("{}={}: {}", c.type_, c.status, c.message)),
        );
        let path =
            |work: &ManifestWork| format!("{}/{}", work.namespace().unwrap(), work.name_any());
        let mut steps = Vec::new();
        for mut work in plan.write {
            steps.push(format!("+{}", path(&work)));
            *work.metadata.generation.get_or_insert(0) += 1;
            let old = self.works.extract_if(.., |old| path(old) == path(&work)).next();
            work.status = old.and_then(|old| old.status);
            self.works.push(work);
        }
        for work in plan.delete {
            steps.push(format!("-{}", path(&work)));
            self.works.retain(|old| path(old) != path(&work));
        }
        steps
    }

    fn agent_reports(&mut self, success: bool) {
        self.works = self.works.drain(..).map(|work| reported(work, success)).collect();
    }

    fn delete_addon(&mut self) {
        Arc::make_mut(&mut self.target.addon).metadata.deletion_timestamp =
            Some(Time(jiff::Timestamp::UNIX_EPOCH));
    }
}

const NOTHING: [&str; 0] = [];

fn settings(name: &str, bytes: usize) -> Value {
    let mut settings = manifest("v1", "ConfigMap", name);
    settings["data"] = json!({"text": "x".repeat(bytes)});
    settings
}

fn annotated(mut object: Value, key: &str, value: &str) -> Value {
    object["metadata"]["annotations"][key] = value.into();
    object
}

fn hook() -> Value {
    annotated(manifest("batch/v1", "Job", "drain"), names::PRE_DELETE, "")
}

#[test]
fn works_are_written_only_on_change_and_reported_as_the_agent_finds_them() {
    let (mut hub, manifests) = (Hub::new(), [settings("a", 1)]);
    assert_eq!(hub.reconcile(&manifests), ["+east/addon-logs-deploy-0"]);
    assert_eq!(
        hub.said,
        ["ManifestApplied=Unknown: waiting for the cluster to apply addon-logs-deploy-0"]
    );
    hub.agent_reports(false);
    assert_eq!(hub.reconcile(&manifests), NOTHING);
    assert_eq!(hub.said, ["ManifestApplied=False: addon-logs-deploy-0: configmaps n/a: so it is"]);
    hub.agent_reports(true);
    hub.reconcile(&manifests);
    assert!(hub.said[0].starts_with("ManifestApplied=True"));
    assert_eq!(hub.reconcile(&[settings("a", 2)]), ["+east/addon-logs-deploy-0"]);
    assert!(hub.said[0].starts_with("ManifestApplied=Unknown"));
    assert_eq!(hub.reconcile(&[]), ["-east/addon-logs-deploy-0"]);
}

#[test]
fn what_the_api_server_drops_from_a_manifest_is_no_change() {
    let (mut hub, mut object) = (Hub::new(), settings("a", 1));
    object["weight"] = 2.into();
    hub.reconcile(&[object.clone()]);
    object["metadata"] =
        json!({"namespace": "n", "name": "a", "labels": {}, "creationTimestamp": null, "odd": 1});
    object["weight"] = 2.0.into();
    assert_eq!(hub.reconcile(&[object]), NOTHING);
}

#[test]
fn a_bad_rendering_is_reported_and_changes_nothing() {
    let mut hub = Hub::new();
    hub.reconcile(&[settings("a", 1), hook()]);
    for (bad, cause) in [
        (json!(7), "manifests[1]: this is no Kubernetes object"),
        (
            json!({"metadata": {"labels": {"a": 1}}}),
            "manifests[1]: its metadata is invalid: labels.a",
        ),
        (settings("b", 2), "manifests[1] (ConfigMap b) is rendered twice"),
        (settings("c", 1000), "a work holds at most 1000"),
        (manifest("v1", "", "c"), "addon-logs-deploy-0 would be refused"),
    ] {
        assert_eq!(hub.reconcile(&[settings("b", 1), bad]), NOTHING);
        assert!(
            hub.said[0].starts_with("ManifestApplied=False") && hub.said[0].contains(cause),
            "{:?}",
            hub.said
        );
        assert_eq!(hub.target.addon.finalizers(), [names::PRE_DELETE]);
    }
}

#[test]
fn an_object_leaves_its_work_only_once_the_next_has_applied_it() {
    let mut hub = Hub::new();
    hub.reconcile(&[settings("a", 300), settings("b", 300)]);
    hub.agent_reports(true);
    let grown = [settings("a", 300), settings("b", 600)];
    assert_eq!(hub.reconcile(&grown), ["+east/addon-logs-deploy-1"]);
    assert_eq!(hub.reconcile(&grown), NOTHING);
    hub.agent_reports(false);
    assert_eq!(hub.reconcile(&grown), NOTHING);
    hub.agent_reports(true);
    assert_eq!(hub.reconcile(&grown), ["+east/addon-logs-deploy-0"]);
    assert_eq!(hub.reconcile(&grown), NOTHING);
}

#[test]
fn each_work_gets_the_configs_of_its_own_objects() {
    let mut hub = Hub::new();
    let resource = ResourceIdentifier::new("", "configmaps", "*", "b");
    hub.options.updaters =
        vec![Updater { resource, strategy: UpdateStrategyType::CreateOnly.into() }];
    hub.reconcile(&[settings("a", 600), settings("b", 600)]);
    assert_eq!(
        Vec::from_iter(hub.works.iter().map(|work| work.spec.manifest_configs.len())),
        [0, 1]
    );
}

#[test]
fn an_orphans_rule_takes_the_real_plural_and_outlives_its_manifest() {
    let mut hub = Hub::new();
    let manifests =
        [settings("a", 1), annotated(manifest("example.com/v1", "Goose", "g"), names::ORPHAN, "")];
    let orphans = |hub: &Hub, plural| {
        hub.works[0].spec.orphans(&ResourceIdentifier::new("example.com", plural, "n", "g"))
    };
    hub.reconcile(&manifests);
    assert!(orphans(&hub, "gooses"));
    hub.agent_reports(true);
    hub.works[0].status.as_mut().unwrap().resource_status.manifests[1].resource_meta.resource =
        "geese".into();
    hub.reconcile(&manifests);
    assert!(orphans(&hub, "geese"));
    hub.reconcile(&manifests[..1]);
    assert!(orphans(&hub, "geese") && hub.works[0].spec.workload.manifests.len() == 1);
    hub.agent_reports(true);
    hub.reconcile(&manifests[..1]);
    assert_eq!(hub.works[0].spec.delete_option, None);
}

#[test]
fn a_hook_runs_at_deletion_and_holds_the_add_on_until_it_succeeds() {
    let (mut hub, manifests) = (Hub::new(), [settings("a", 1), hook()]);
    assert_eq!(hub.reconcile(&manifests), ["+east/addon-logs-deploy-0"]);
    hub.delete_addon();
    assert_eq!(hub.reconcile(&manifests), ["+east/addon-logs-pre-delete"]);
    hub.agent_reports(true);
    assert_eq!(hub.reconcile(&manifests), NOTHING);
    assert_eq!(hub.target.addon.finalizers(), [names::PRE_DELETE]);
    hub.works[1] = with_feedback(hub.works[1].clone(), 0, [("JobComplete", "True".into())]);
    hub.reconcile(&[json!("even if it no longer renders")]);
    assert_eq!(hub.said, ["HookManifestCompleted=True: its hooks have succeeded"]);
    assert_eq!(hub.target.addon.finalizers(), NOTHING);
}

#[test]
fn a_hosted_hooks_work_is_deleted_only_after_its_finalizer_is_gone() {
    let mut hub = Hub::new();
    let manifests = [settings("a", 1), hook()]
        .map(|object| annotated(object, names::HOSTED_LOCATION, "hosting"));
    hub.target.hosting_cluster = Some("host".into());
    hub.reconcile(&manifests);
    hub.delete_addon();
    assert_eq!(hub.reconcile(&manifests), ["+host/addon-logs-pre-delete-hosting-east"]);
    hub.agent_reports(true);
    hub.works[1] = with_feedback(hub.works[1].clone(), 0, [("JobComplete", "True".into())]);
    assert_eq!(hub.reconcile(&manifests), NOTHING);
    assert_eq!(hub.target.addon.finalizers(), [names::HOSTING_WORKS_FINALIZER]);
    assert_eq!(
        hub.reconcile(&manifests),
        ["-host/addon-logs-deploy-hosting-east-0", "-host/addon-logs-pre-delete-hosting-east"]
    );
    assert_eq!(hub.target.addon.finalizers(), NOTHING);
}

#[test]
fn the_hook_of_an_earlier_installation_is_deleted() {
    let (mut hub, manifests) = (Hub::new(), [settings("a", 1), hook()]);
    hub.reconcile(&manifests);
    hub.delete_addon();
    hub.reconcile(&manifests);
    hub.target = target();
    Arc::make_mut(&mut hub.target.addon).metadata.uid = Some("uid-2".into());
    assert_eq!(
        hub.reconcile(&manifests),
        ["+east/addon-logs-deploy-0", "-east/addon-logs-pre-delete"]
    );
    assert_eq!(
        Vec::from_iter(hub.works[0].owner_references().iter().map(|owner| &owner.uid)),
        ["uid-2"]
    );
}

#[test]
fn hosted_works_follow_the_hosting_cluster_and_survive_a_misspelt_one() {
    let mut hub = Hub::new();
    let manifests = ["managed", "hosting", "none"]
        .map(|at| annotated(settings(at, 1), names::HOSTED_LOCATION, at));
    hub.target.hosting_cluster = Some("host".into());
    assert_eq!(
        hub.reconcile(&manifests),
        ["+east/addon-logs-deploy-0", "+host/addon-logs-deploy-hosting-east-0"]
    );
    assert_eq!(
        Vec::from_iter(hub.works.iter().map(|work| work.spec.workload.manifests.len())),
        [1, 1]
    );
    assert_eq!(hub.target.addon.finalizers(), [names::HOSTING_WORKS_FINALIZER]);

    (hub.target.hosting_cluster, hub.hosting_exists) = (Some("hsot".into()), false);
    assert_eq!(hub.reconcile(&manifests), NOTHING);
    assert_eq!(hub.said[0], "HostingClusterValidity=False: hsot is not a cluster of this hub");

    hub.target.hosting_cluster = None;
    assert_eq!(
        hub.reconcile(&manifests),
        ["+east/addon-logs-deploy-0", "-host/addon-logs-deploy-hosting-east-0"]
    );
    assert_eq!(hub.target.addon.finalizers(), NOTHING);
}

#[test]
fn a_labelled_work_of_another_name_is_left_alone() {
    let mut hub = Hub::new();
    hub.reconcile(&[settings("a", 1)]);
    hub.works[0].metadata.name = Some("addon-logs-deploy-by-hand-0".into());
    assert_eq!(hub.reconcile(&[]), NOTHING);
}

#[test]
fn a_misspelt_host_takes_nothing_from_an_add_on_that_is_not_hosted_yet() {
    let mut hub = Hub::new();
    let manifests =
        ["managed", "hosting"].map(|at| annotated(settings(at, 1), names::HOSTED_LOCATION, at));
    hub.reconcile(&manifests);
    (hub.target.hosting_cluster, hub.hosting_exists) = (Some("hsot".into()), false);
    assert_eq!(hub.reconcile(&manifests), NOTHING);
    assert!(hub.said[1].starts_with("ManifestApplied=False"), "{:?}", hub.said);
}

#[test]
fn a_hook_can_be_orphaned() {
    let (mut hub, manifests) = (Hub::new(), [annotated(hook(), names::ORPHAN, "")]);
    hub.reconcile(&manifests);
    hub.delete_addon();
    assert_eq!(hub.reconcile(&manifests), ["+east/addon-logs-pre-delete"]);
    assert!(hub.works[0].spec.orphans(&ResourceIdentifier::new("batch", "jobs", "n", "drain")));
}

#[test]
fn an_orphan_of_an_unknown_kind_stays_whatever_its_scope() {
    let (mut hub, issuer) = (Hub::new(), manifest("example.com/v1", "Issuer", "i"));
    hub.reconcile(&[annotated(issuer, names::ORPHAN, "")]);
    let mut stored = json!(hub.works[0]);
    kubework_rules::admission::default(&mut stored);
    let stored: ManifestWork = serde_json::from_value(stored).unwrap();
    for namespace in ["n", ""] {
        let issuer = ResourceIdentifier::new("example.com", "issuers", namespace, "i");
        assert!(stored.spec.orphans(&issuer), "{issuer}");
    }
}

#[test]
fn a_hook_is_not_cleaned_up_before_its_success_is_known() {
    for (mut hook, ttl) in [(hook(), None), (annotated(hook(), names::ORPHAN, ""), Some(600))] {
        let mut hub = Hub::new();
        hook["spec"] = json!({"ttlSecondsAfterFinished": 0});
        hub.reconcile(&[hook.clone()]);
        hub.delete_addon();
        hub.reconcile(&[hook]);
        let spec = &hub.works[0].spec.workload.manifests[0].0["spec"];
        assert_eq!(spec["ttlSecondsAfterFinished"].as_u64(), ttl);
    }
}

#[test]
fn on_a_cluster_that_hosts_itself_an_object_is_always_in_some_work() {
    let mut hub = Hub::new();
    let manifests =
        ["managed", "hosting"].map(|at| annotated(settings(at, 1), names::HOSTED_LOCATION, at));
    hub.reconcile(&manifests);
    hub.target.hosting_cluster = Some("east".into());
    assert_eq!(
        hub.reconcile(&manifests),
        ["+east/addon-logs-deploy-hosting-east-0", "+east/addon-logs-deploy-0"]
    );
}
