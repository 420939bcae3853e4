//! Starting on what Open Cluster Management's agent left: a record without notes, and objects
//! that it wrote with plain updates or applies as `work-agent`.

use anyhow::Result;
use http::Method;
use serde_json::{Value, json};

use crate::scene::*;

/// What that agent computes for the manifest in the OnSpokeChange test.
const SPEC_HASH: &str = "4d59c11d380b057249339f84948a8503";

/// Leaves the work, its record and these objects as that agent would. Only the first `recorded`
/// are on record, as when it is killed in mid-apply.
async fn left_by_ocm(
    scene: &Scene,
    work: &Value,
    objects: &[&Value],
    recorded: usize,
) -> Result<()> {
    let finalizer = |name| json!({"finalizers": [format!("cluster.open-cluster-management.io/{name}-cleanup")]});
    scene.put(work).await?;
    scene.hub.patch(work, json!({"metadata": finalizer("manifest-work")})).await?;
    let spec = json!({"hubHash": kubework_api::hub_hash(&scene.hub.url()), "agentID": scene.cluster, "manifestWorkName": name(work)});
    let record = with(
        &scene.record_of(work),
        json!({"metadata": finalizer("applied-manifest-work"), "spec": spec}),
    );
    let record = scene.spoke.create(&record).await?;
    let owner = json!({"apiVersion": record["apiVersion"], "kind": record["kind"], "name": name(&record), "uid": record["metadata"]["uid"]});
    let (mut resources, mut statuses) = (Vec::new(), Vec::new());
    for (ordinal, object) in objects.iter().enumerate() {
        let path = scene.spoke.path_of(object).await?;
        let collection = format!("{}?fieldManager=work-agent", path.rsplit_once('/').unwrap().0);
        let live = scene
            .spoke
            .request(
                Method::POST,
                &collection,
                &with(object, json!({"metadata": {"ownerReferences": [owner]}})),
            )
            .await?;
        resources.push(with(
            &identifier(object),
            json!({"version": "v1", "uid": live["metadata"]["uid"]}),
        ));
        let applied = json!({"type": "Applied", "status": "True", "reason": "AppliedManifestComplete", "message": "",
                             "observedGeneration": 1, "lastTransitionTime": "2026-01-01T00:00:00Z"});
        let meta = with(
            &identifier(object),
            json!({"ordinal": ordinal, "version": "v1", "kind": object["kind"]}),
        );
        statuses.push(json!({"resourceMeta": meta, "conditions": [applied]}));
    }
    scene.spoke.patch_status(&record, json!({"appliedResources": resources[..recorded]})).await?;
    scene
        .hub
        .patch_status(work, json!({"resourceStatus": {"manifests": statuses[..recorded]}}))
        .await
        .map(drop)
}

#[tokio::test]
async fn nothing_is_written_at_a_takeover_and_later_edits_drop_its_fields() -> Result<()> {
    let scene = Scene::without_agent().await?;
    let plain = scene.deployment("web");
    let web = with(
        &plain,
        json!({"metadata": {"labels": {"old": "x"}}, "spec": {"minReadySeconds": 3, "paused": false}}),
    );
    let job = scene.job("once");
    let work = scene.work(&[&web, &job]);
    left_by_ocm(&scene, &work, &[&web, &job], 2).await?;

    let scene = scene.with_agent(|agent| agent).await?;
    scene.hub.wait_condition(&work, "Available", "True").await?;
    let writes = scene.writes()?;
    assert!(writes.iter().all(|write| write.contains("manifestworks/")), "{writes:#?}");

    scene.deliver(&with_manifests(&work, &[&plain])).await?;
    let live = scene.spoke.get(&web).await?;
    assert_eq!([&live["metadata"]["labels"], &live["spec"]["minReadySeconds"]], [&Value::Null; 2]);
    assert!(!scene.spoke.exists(&job).await?);
    Ok(())
}

#[tokio::test]
async fn an_on_spoke_change_field_stays_as_it_is() -> Result<()> {
    let scene = Scene::without_agent().await?;
    let settings = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "taken-over", "namespace": "default"},
                          "data": {"tuned": "stated", "seeded": "stated"}});
    let ignore = [
        json!({"condition": "OnSpokeChange", "jsonPaths": [".data.tuned"]}),
        json!({"condition": "OnSpokePresent", "jsonPaths": [".data.seeded"]}),
    ];
    let work = applied_with(
        &scene.work(&[&settings]),
        &settings,
        json!({"force": true, "ignoreFields": ignore}),
    );
    let hash = json!({"open-cluster-management.io/config-spec-hash": SPEC_HASH});
    left_by_ocm(&scene, &work, &[&with(&settings, json!({"metadata": {"annotations": hash}}))], 1)
        .await?;
    let tuned =
        scene.spoke.patch_as("tuner", &settings, json!({"data": {"tuned": "live"}})).await?;

    let scene = scene.with_agent(|agent| agent).await?;
    scene.hub.wait_condition(&work, "Available", "True").await?;
    assert_eq!(scene.spoke.get(&settings).await?, tuned);
    Ok(())
}

#[tokio::test]
async fn objects_that_it_never_recorded_go_with_their_work() -> Result<()> {
    let scene = Scene::without_agent().await?;
    let objects = ["recorded", "unrecorded"].map(|name| scene.config_map(name, json!({})));
    let work = scene.work(&objects.each_ref());
    left_by_ocm(&scene, &work, &objects.each_ref(), 1).await?;
    scene.hub.delete(&work).await?;
    let scene = scene.with_agent(|agent| agent).await?;
    scene.hub.wait_gone(&work).await?;
    assert!(scene.spoke.list("v1", "ConfigMap", &scene.namespace).await?.is_empty());
    Ok(())
}

#[tokio::test]
async fn a_key_that_it_applied_as_string_data_can_be_dropped() -> Result<()> {
    let scene = Scene::start().await?;
    let secret = |keys| scene.object("v1", "Secret", "login", json!({"stringData": keys}));
    scene.spoke.apply_as("work-agent", &secret(json!({"a": "1", "b": "2"}))).await?;
    let smaller = secret(json!({"a": "1"}));
    scene.deliver(&applied_with(&scene.work(&[&smaller]), &smaller, json!({}))).await?;
    assert_eq!(scene.field(&smaller, "/data").await?, json!({"a": "MQ=="}));
    Ok(())
}
