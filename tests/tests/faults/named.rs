//! Particular outages, each of which could cost a cluster its objects.

use std::time::Duration;

use anyhow::{Result, ensure};
use kubework_tests::{
    ControlPlane, DEADLINE, InUse, Options, Shared, client_for, condition, consistently,
    eventually, eventually_within, object, unique, work,
};
use serde_json::{Value, json};

use crate::rig::Rig;

const SHORT_GRACE: &str = "--appliedmanifestwork-eviction-grace-period=2s";
/// Several times the grace period.
const LONG_WHILE: Duration = Duration::from_secs(6);

async fn plane() -> Result<InUse<'static, ControlPlane>> {
    static PLANE: Shared<ControlPlane> = Shared::new();
    PLANE.get(ControlPlane::start(Options::default())).await
}

/// A work of one ConfigMap, which the agent has applied.
struct App<'a> {
    plane: &'a ControlPlane,
    work: Value,
    /// The ConfigMap as it first arrived.
    settings: Value,
}

impl<'a> App<'a> {
    async fn apply(plane: &'a ControlPlane, rig: &Rig) -> Result<Self> {
        let settings = object("v1", "ConfigMap", "default", &unique("settings"));
        let work = work(&rig.cluster, &unique("app"), [settings.clone()]);
        plane.hub.apply(&work).await?;
        plane.hub.wait_condition(&work, "Available", "True").await?;
        Ok(Self { plane, work, settings: plane.spoke.get(&settings).await? })
    }

    async fn is_intact(&self) -> Result<()> {
        let (live, first) =
            (self.plane.spoke.get(&self.settings).await?, &self.settings["metadata"]);
        let is_same =
            ["uid", "ownerReferences"].iter().all(|field| live["metadata"][field] == first[field]);
        ensure!(is_same, "it was recreated or disowned: {live}");
        Ok(())
    }

    async fn stays_intact(&self) -> Result<()> {
        consistently(LONG_WHILE, "the object to stay", || self.is_intact()).await
    }

    async fn change(&mut self, value: &str) -> Result<()> {
        self.work["spec"]["workload"]["manifests"][0]["data"] = json!({"key": value});
        self.plane.hub.apply(&self.work).await.map(drop)
    }

    async fn wait_for(&self, value: &str) -> Result<()> {
        self.plane
            .spoke
            .wait_for(&self.settings, value, |live| live["data"]["key"] == value)
            .await?;
        self.plane.hub.wait_condition(&self.work, "Applied", "True").await?;
        self.is_intact().await
    }

    async fn wait_gone(&self) -> Result<()> {
        self.plane.hub.wait_gone(&self.work).await?;
        ensure!(!self.plane.spoke.exists(&self.settings).await?, "the object outlived its work");
        Ok(())
    }
}

#[tokio::test]
async fn a_hub_that_is_away_past_the_grace_period_evicts_nothing() -> Result<()> {
    let plane = plane().await?;
    let rig = Rig::start(&plane, &[SHORT_GRACE]).await?;
    let mut app = App::apply(&plane, &rig).await?;
    rig.to_hub.take_down();
    app.stays_intact().await?;
    // An agent that has never reached the hub knows of no work at all.
    rig.agent.respawn()?;
    app.stays_intact().await?;
    app.change("back").await?;
    rig.to_hub.heal();
    app.wait_for("back").await
}

#[tokio::test]
async fn a_hub_restored_without_status_keeps_the_objects_and_reports_again() -> Result<()> {
    let plane = plane().await?;
    let rig = Rig::start(&plane, &[]).await?;
    let app = App::apply(&plane, &rig).await?;
    // The second generation is lost with the hub: the backup holds the first.
    plane
        .hub
        .patch(&app.work, json!({"spec": {"deleteOption": {"propagationPolicy": "Foreground"}}}))
        .await?;
    plane.hub.wait_condition(&app.work, "Applied", "True").await?;

    rig.to_hub.take_down();
    plane.hub.patch(&app.work, json!({"metadata": {"finalizers": null}})).await?;
    plane.hub.delete(&app.work).await?;
    plane.hub.create(&app.work).await?;
    rig.to_hub.expire_watches();
    rig.to_hub.heal();

    plane.hub.wait_condition(&app.work, "Available", "True").await?;
    app.is_intact().await?;
    plane.hub.delete(&app.work).await?;
    app.wait_gone().await
}

#[tokio::test]
async fn half_open_connections_are_given_up() -> Result<()> {
    let plane = plane().await?;
    let rig = Rig::start(&plane, &[]).await?;
    let (mut changed, deleted) = (App::apply(&plane, &rig).await?, App::apply(&plane, &rig).await?);
    rig.to_hub.half_open();
    rig.to_spoke.half_open();
    changed.change("heard").await?;
    plane.spoke.delete(&deleted.settings).await?;
    // The agent may have to wait out a ping and then a request, which nears the usual deadline.
    eventually_within(3 * DEADLINE, "the agent to reconnect", || async {
        plane.spoke.get(&deleted.settings).await?;
        changed.wait_for("heard").await
    })
    .await
}

#[tokio::test]
async fn a_standby_that_missed_an_edit_does_not_undo_it_when_elected() -> Result<()> {
    let plane = plane().await?;
    let rig = Rig::start(&plane, &[]).await?;
    let mut app = App::apply(&plane, &rig).await?;
    // The rig's agent plays the leader, for which this holds the Lease.
    let home = plane.spoke.namespace("agents").await?;
    let mut lease = object("coordination.k8s.io/v1", "Lease", &home, "work-agent-lock");
    lease["spec"] = json!({"holderIdentity": "the-rig", "leaseDurationSeconds": 3600});
    plane.spoke.create(&lease).await?;
    let standby = plane.agent(&rig.cluster).hub_kubeconfig(&rig.to_hub.kubeconfig);
    let standby = standby.with_leader_election().args(["--namespace", &home]).start().await?;
    standby.wait_for_log("standing by").await?;

    rig.to_hub.half_open();
    rig.agent.restart().await?;
    let added = object("v1", "ConfigMap", &home, "added");
    app.work["spec"]["workload"]["manifests"].as_array_mut().unwrap().push(added.clone());
    app.change("missed").await?;
    app.wait_for("missed").await?;
    app.settings = plane.spoke.get(&added).await?;

    rig.agent.stop().await?;
    plane.spoke.patch(&lease, json!({"spec": {"holderIdentity": null}})).await?;
    standby.wait_for_log("leading").await?;
    app.stays_intact().await?;
    rig.to_hub.cut();
    app.change("heard").await?;
    plane.hub.wait_condition(&app.work, "Applied", "True").await?;
    app.is_intact().await
}

#[tokio::test]
async fn a_broken_aggregated_api_stops_only_its_own_manifests() -> Result<()> {
    let plane = plane().await?;
    let group = format!("{}.example.com", unique("broken"));
    let mut service = object("apiregistration.k8s.io/v1", "APIService", "", &format!("v1.{group}"));
    service["spec"] = json!({
        "group": group, "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100,
        "service": {"namespace": "default", "name": "absent"},
    });
    plane.spoke.create(&service).await?;
    plane.spoke.wait_condition(&service, "Available", "False").await?;

    let rig = Rig::start(&plane, &[]).await?;
    let mut app = App::apply(&plane, &rig).await?;
    let widget = object(&format!("{group}/v1"), "Widget", "default", "widget");
    app.work["spec"]["workload"]["manifests"].as_array_mut().unwrap().push(widget);
    app.change("despite").await?;
    let reported = plane.hub.wait_condition(&app.work, "Applied", "False").await?;
    let manifests = &reported["status"]["resourceStatus"]["manifests"];
    assert_eq!(
        [0, 1].map(|index| &condition(&manifests[index], "Applied")["status"]),
        ["True", "False"]
    );
    assert_eq!(plane.spoke.get(&app.settings).await?["data"]["key"], "despite");
    plane.hub.delete(&app.work).await?;
    app.wait_gone().await
}

#[tokio::test]
async fn withdrawn_permissions_lose_nothing_and_work_resumes_when_they_return() -> Result<()> {
    let plane = plane().await?;
    let user = unique("agent");
    let rules = |group: &str, resource: &str| json!([{"apiGroups": [group], "resources": [resource], "verbs": ["*"]}]);
    let (works, config_maps) =
        (rules("work.open-cluster-management.io", "*"), rules("", "configmaps"));
    let on_hub = plane.hub.grant(&user, "", works.clone()).await?;
    plane.spoke.grant(&user, "", works.clone()).await?;
    let on_spoke = plane.spoke.grant(&user, "", config_maps.clone()).await?;
    let users = [plane.hub.user_kubeconfig(&user, &[])?, plane.spoke.user_kubeconfig(&user, &[])?];
    let rig = Rig::start_as(&plane, [&users[0], &users[1]], &[SHORT_GRACE]).await?;
    let (mut kept, doomed) = (App::apply(&plane, &rig).await?, App::apply(&plane, &rig).await?);

    // Open watches outlive a permission, so they are cut too.
    plane.spoke.delete(&on_spoke).await?;
    let client = client_for(&users[1]).await?;
    eventually("the withdrawal to take effect", || async {
        let request = http::Request::get("/api/v1/configmaps").body(Vec::new())?;
        ensure!(client.request_text(request).await.is_err(), "it may still list");
        Ok(())
    })
    .await?;
    rig.to_spoke.cut();
    kept.change("allowed").await?;
    let refused = plane.hub.wait_condition(&kept.work, "Applied", "False").await?;
    let applied = condition(&refused["status"]["resourceStatus"]["manifests"][0], "Applied");
    assert!(applied["message"].to_string().contains("forbidden"), "{applied}");
    plane.hub.delete(&doomed.work).await?;
    plane
        .hub
        .wait_for(&doomed.work, "say why it stays", |work| {
            condition(work, "Deleting")["message"].to_string().contains("forbidden")
        })
        .await?;
    plane.spoke.grant(&user, "", config_maps).await?;
    kept.wait_for("allowed").await?;
    doomed.wait_gone().await?;

    plane.hub.delete(&on_hub).await?;
    rig.agent.respawn()?;
    kept.stays_intact().await?;
    kept.change("again").await?;
    plane.hub.grant(&user, "", works).await?;
    kept.wait_for("again").await
}
