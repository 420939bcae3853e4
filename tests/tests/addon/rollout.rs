//! Installing by placements, and rolling out in stages. The tests play the clusters' agents.

use anyhow::{Result, ensure};
use kubework_addon::{Options, deployment_config_type};
use kubework_tests::fleet::{binding, placement};
use kubework_tests::{InUse, Tool, condition, eventually, unique};
use serde_json::{Value, json};

use crate::fleet::*;

/// A Placement of three clusters: the first is the group `canary`, and the others are `rest`.
struct Stage {
    fleet: InUse<'static, Fleet>,
    name: String,
    clusters: [String; 3],
}

impl Stage {
    async fn new() -> Result<Self> {
        let fleet = managing_fleet().await?;
        let (hub, name) = (&fleet.hub, fleet.hub.namespace("staged").await?);
        let clusters = [0, 1, 2].map(|ring| format!("{name}-{ring}"));
        for (ring, cluster) in clusters.iter().enumerate() {
            hub.register(cluster, json!({"stage": name, "ring": ring.to_string()})).await?;
        }
        hub.create(&binding(&name, "global")).await?;
        hub.create(&placement(&name, &name, json!({"stage": name}))).await?;
        Ok(Self { fleet, name, clusters })
    }

    async fn define(&self, text: &str) -> Result<String> {
        let manifest =
            settings("default", "page", &format!("{{{{ values.text | default('{text}') }}}}"));
        self.plugin("addon create NAME -f - --overwrite")
            .stdin(manifest.to_string())
            .succeeds()
            .await
    }

    async fn place(&self, placement: &str, configs: Value) -> Result<Value> {
        let per_group = json!({"mandatoryDecisionGroups": [{"groupName": "canary"}]});
        let strategy = json!({"type": "ProgressivePerGroup", "progressivePerGroup": per_group});
        let placements = json!([{"namespace": self.name, "name": placement, "configs": configs, "rolloutStrategy": strategy}]);
        let hub_wide = self.fleet.hub.wait_exists(&hub_wide(&self.name)).await?;
        self.fleet.hub.patch(&hub_wide, json!({"spec": {"installStrategy": {"type": "Placements", "placements": placements}}})).await
    }

    fn plugin(&self, line: &str) -> Tool {
        self.fleet.plugin(&line.replace("NAME", &self.name))
    }

    fn addon(&self, ring: usize) -> Value {
        installation(&self.clusters[ring], &self.name)
    }

    async fn gets(&self, ring: usize, text: &str) -> Result<Value> {
        wait_text(&self.fleet.hub, &self.clusters[ring], &self.name, text).await
    }

    async fn succeed(&self, rings: impl IntoIterator<Item = usize>, text: &str) -> Result<()> {
        for ring in rings {
            self.fleet.hub.report(&self.gets(ring, text).await?, true).await?;
        }
        Ok(())
    }

    /// Waits until a cluster says that it waits, and returns the text that it then has.
    async fn waits(&self, ring: usize) -> Result<Value> {
        self.fleet.hub.wait_condition(&self.addon(ring), "Configured", "False").await?;
        let work = self.fleet.hub.find(&first_work(&self.clusters[ring], &self.name)).await?;
        Ok(work.unwrap_or_default()["spec"]["workload"]["manifests"][0]["data"]["text"].clone())
    }

    async fn says(&self, words: &str) -> Result<()> {
        eventually(words, || async {
            let said = self.plugin("rollout status --addon NAME --timeout 0").fails().await?;
            ensure!(said.contains(words), "{said}");
            Ok(())
        })
        .await
    }

    /// A templated add-on whose text is `1` on all clusters.
    async fn installed() -> Result<Self> {
        let stage = Self::new().await?;
        stage.define("1").await?;
        stage.place(&stage.name, json!([])).await?;
        assert_eq!(stage.waits(2).await?, Value::Null);
        stage.succeed(0..3, "1").await?;
        stage.plugin("rollout status --addon NAME").succeeds().await?;
        Ok(stage)
    }
}

#[tokio::test]
async fn a_template_goes_group_by_group_stops_at_a_failure_and_is_undone() -> Result<()> {
    let stage = Stage::installed().await?;
    let hub = &stage.fleet.hub;
    stage.define("2").await?;
    hub.report(&stage.gets(0, "2").await?, false).await?;
    let said = stage.plugin("rollout status --addon NAME").fails().await?;
    assert!(said.contains("Stopped at the mandatory group canary"), "{said}");
    assert_eq!(stage.waits(1).await?, "1");

    // A cluster that waits is still looked after, with the revision that it has.
    let lost = stage.gets(2, "1").await?;
    hub.delete(&lost).await?;
    let again = hub
        .wait_for(&lost, "a new work", |it| it["metadata"]["uid"] != lost["metadata"]["uid"])
        .await?;
    assert_eq!(again["spec"], lost["spec"]);
    let history: Value =
        stage.plugin("rollout history --addon NAME -o json").succeeds().await?.parse()?;
    assert_eq!([&history[0]["clusters"], &history[1]["clusters"]], [2, 1]);

    stage.plugin("rollout undo --addon NAME").succeeds().await?;
    stage.succeed(0..3, "1").await?;
    stage.plugin("rollout status --addon NAME").succeeds().await?;
    assert_eq!(stage.gets(1, "1").await?["metadata"]["generation"], 1);
    Ok(())
}

#[tokio::test]
async fn a_pause_and_an_approval_hold_a_roll_out() -> Result<()> {
    let stage = Stage::installed().await?;
    let gate = json!({"metadata": {"annotations": {"kubework.dev/approve-before": "rest"}}});
    stage.fleet.hub.patch(&hub_wide(&stage.name), gate).await?;
    stage.plugin("rollout pause --addon NAME").succeeds().await?;
    stage.define("2").await?;
    stage.says("paused").await?;
    assert_eq!(stage.waits(0).await?, "1");
    stage.plugin("rollout resume --addon NAME").succeeds().await?;
    stage.succeed([0], "2").await?;
    stage.says("The group rest waits for its approval").await?;
    assert_eq!(stage.waits(1).await?, "1");
    stage.plugin("rollout approve --addon NAME rest").succeeds().await?;
    stage.succeed(1..3, "2").await?;
    stage.plugin("rollout status --addon NAME").succeeds().await.map(drop)
}

#[tokio::test]
async fn a_clusters_own_value_arrives_and_its_failure_stops_the_roll_out() -> Result<()> {
    let stage = Stage::installed().await?;
    let (hub, canary) = (&stage.fleet.hub, &stage.clusters[0]);
    stage
        .plugin(&format!("addon enable NAME --cluster {canary} --set text=broken"))
        .succeeds()
        .await?;
    hub.report(&stage.gets(0, "broken").await?, false).await?;
    stage.define("2").await?;
    stage.says("Stopped at the mandatory group canary").await?;
    assert_eq!(stage.waits(1).await?, "1");
    let listed = stage.plugin("addon list NAME").succeeds().await?;
    assert!(listed.lines().nth(1).unwrap().ends_with("deploy-0: as reported"), "{listed}");
    Ok(())
}

#[tokio::test]
async fn only_what_a_placement_installed_goes_and_nothing_for_a_misspelt_one() -> Result<()> {
    let stage = Stage::installed().await?;
    let hub = &stage.fleet.hub;
    stage.place("misspelt", json!([])).await?;
    stage.says("there is no Placement").await?;
    stage.place(&stage.name, json!([])).await?;
    stage.plugin(&format!("addon enable NAME --cluster {}", stage.clusters[1])).succeeds().await?;
    for cluster in &stage.clusters[1..] {
        hub.patch(&managed_cluster(cluster), labels(json!({"stage": null}))).await?;
    }
    hub.wait_gone(&stage.addon(2)).await?;
    let is_let_go = |it: &Value| it["metadata"]["annotations"]["kubework.dev/placed-by"].is_null();
    hub.wait_for(&stage.addon(1), "no placement", is_let_go).await?;

    hub.patch(&managed_cluster(&stage.clusters[0]), labels(json!({"stage": null}))).await?;
    eventually("a held removal", || {
        stage.plugin("rollout approve --addon NAME --removal").succeeds()
    })
    .await?;
    hub.wait_gone(&stage.addon(0)).await?;
    assert_eq!(stage.gets(1, "1").await?["metadata"]["generation"], 1);
    Ok(())
}

#[tokio::test]
async fn the_hub_rolls_out_the_config_of_another_process_s_add_on() -> Result<()> {
    let stage = Stage::new().await?;
    let (hub, name) = (&stage.fleet.hub, &stage.name);
    let config =
        hub.create(&deployment_config(name, &unique("config"), text_variable("1"))).await?;
    hub.create(&with_spec(hub_wide(name), json!({}))).await?;
    stage.place(name, json!([reference_to(&config)])).await?;
    let options =
        Options { name: name.clone(), configs: vec![deployment_config_type()], ..new_addon().1 };
    stage
        .fleet
        .manage(options, |it| {
            Ok(vec![settings("default", "page", it.variable("text").unwrap_or("none"))])
        })
        .await?;
    stage.succeed(0..3, "1").await?;
    stage.plugin("rollout status --addon NAME").succeeds().await?;

    hub.patch(&config, json!({"spec": text_variable("2")})).await?;
    stage.gets(0, "2").await?;
    let has_seen_edit =
        |it: &Value| it["status"]["configReferences"][0]["lastObservedGeneration"] == 2;
    hub.wait_for(&stage.addon(1), "the edit seen", has_seen_edit).await?;
    assert_eq!(stage.waits(1).await?, "1");
    stage.succeed(0..3, "2").await?;
    stage.plugin("rollout status --addon NAME").succeeds().await?;
    let progression = &hub.get(&hub_wide(name)).await?["status"]["installProgressions"][0];
    assert_eq!(condition(&json!({"status": progression}), "Progressing")["reason"], "Completed");
    assert_eq!(
        progression["configReferences"][0]["lastKnownGoodConfig"],
        progression["configReferences"][0]["desiredConfig"]
    );
    assert_eq!(stage.gets(2, "2").await?["metadata"]["generation"], 2);
    Ok(())
}
