//! Applications of several parts and with Secrets by reference, under real agents.

use anyhow::{Context, Result, ensure};
use kubework_tests::fleet::WORKS;
use kubework_tests::{Cluster, Tool, eventually, object};
use serde_json::{Value, json};

use crate::scene::{Scene, settings, version_of};

/// Too large for one work from two ConfigMaps on.
fn application(version: u32, config_maps: usize, password: &str) -> String {
    let mut secret = object("v1", "Secret", "default", "login");
    secret["stringData"] = json!({"password": password});
    let large = (0..config_maps).map(|number| {
        let mut large = object("v1", "ConfigMap", "default", &format!("large-{number}"));
        large["data"] = json!({"version": version.to_string(), "ballast": "x".repeat(300_000)});
        large
    });
    Value::from_iter([settings(version)].into_iter().chain(large).chain([secret])).to_string()
}

async fn identities(spoke: &Cluster) -> Result<Vec<Value>> {
    let all = [
        spoke.list("v1", "ConfigMap", "default").await?,
        spoke.list("v1", "Secret", "default").await?,
    ]
    .concat();
    Ok(all.iter().map(|it| it["metadata"]["uid"].clone()).collect())
}

async fn password(spoke: &Cluster) -> Result<Value> {
    Ok(spoke.get(&object("v1", "Secret", "default", "login")).await?["data"]["password"].take())
}

#[tokio::test]
async fn parts_and_secrets_move_as_one_revision_and_come_back_with_an_undo() -> Result<()> {
    let scene = Scene::new("ab").await?;
    let (first, second) = tokio::try_join!(scene.another_spoke(), scene.another_spoke())?;
    let _agents = (scene.agent('a', &first).await?, scene.agent('b', &second).await?);
    let apply = |flags: &str, input| scene.rollout(&format!("apply -f - {flags}")).stdin(input);
    apply("FLEET --canary ring=0 --secrets-by-reference --wait", application(1, 3, "one"))
        .succeeds()
        .await?;
    assert_eq!(scene.hub.list(WORKS, "ManifestWork", &scene.cluster('b')).await?.len(), 3);
    assert!(apply("", application(1, 3, "one")).succeeds().await?.contains("unchanged"));
    scene.rollout("diff -f -").stdin(application(1, 3, "one")).succeeds().await?;
    let (before, stored) =
        (identities(&first).await?, scene.hub.get(&scene.set()).await?.to_string());
    assert!(before.len() == 5 && !stored.contains("b25l") && !stored.contains("\"one\""));

    apply("--approve-before rest", application(2, 3, "two")).succeeds().await?;
    scene.stage("AwaitingApproval").await?;
    assert_eq!([password(&first).await?, password(&second).await?], ["dHdv", "b25l"]);
    scene.rollout("undo --wait").succeeds().await?;
    assert_eq!((password(&first).await?, identities(&first).await?), ("b25l".into(), before));

    apply("--approve-before= --wait", application(3, 1, "one")).succeeds().await?;
    eventually("the surplus parts to go", async || {
        ensure!(
            scene.hub.list(WORKS, "ManifestWork", &scene.cluster('b')).await?.len() == 1
                && identities(&second).await?.len() == 3
        );
        Ok(())
    })
    .await?;
    assert_eq!(version_of(&scene.hub.get(&scene.work('b')).await?), Some(3));

    // The agent keeps the parts that a revision drops until its last phase is ready, and their names are wanted again.
    apply("--wait", application(4, 3, "one")).succeeds().await?;
    let (before, mut failing) =
        (identities(&first).await?, serde_json::from_str::<Vec<Value>>(&application(5, 1, "one"))?);
    failing.push(object("v1", "ConfigMap", "nowhere", "lost"));
    apply("--phase configmap/lost=1", json!(failing).to_string()).succeeds().await?;
    scene.stage("Error").await?;
    scene.rollout("undo --wait").succeeds().await?;
    assert_eq!(identities(&first).await?, before);

    scene.rollout("delete").succeeds().await?;
    assert_eq!(identities(&second).await?, [Value::Null; 0]);
    eventually("the hub's Secrets to go", async || {
        for namespace in [&scene.namespace, &scene.cluster('a')] {
            ensure!(scene.hub.list("v1", "Secret", namespace).await?.is_empty(), "{namespace}");
        }
        Ok(())
    })
    .await?;
    scene.assert_nothing_forbidden();
    Ok(())
}

#[tokio::test]
async fn the_works_of_apply_are_taken_over_with_no_object_recreated() -> Result<()> {
    let scene = Scene::new("ab").await?;
    let spoke = scene.another_spoke().await?;
    let _agent = scene.agent('a', &spoke).await?;
    let plain = |letter, password, flags: &[&str]| {
        let apply = scene.hub.kubectl([
            "work",
            "apply",
            "shop",
            "-f",
            "-",
            "--validate=false",
            "--secrets-by-reference",
            "--cluster",
            &scene.cluster(letter),
        ]);
        apply.args(flags).stdin(application(1, 2, password))
    };
    plain('a', "one", &["--wait=ready"]).succeeds().await?;
    plain('b', "own", &[]).succeeds().await?;
    let before = identities(&spoke).await?;

    assert!(
        scene
            .rollout("apply -f - FLEET")
            .stdin(application(1, 2, "one"))
            .fails()
            .await?
            .contains("--take-over")
    );
    let refusal = scene.rollout("apply FLEET --take-over").fails().await?;
    assert!(refusal.contains("differs from the set in secret/login"), "{refusal}");
    assert!(!scene.hub.exists(&scene.set()).await?);

    scene
        .rollout(&format!("apply --take-over --wait --cluster {}", scene.cluster('a')))
        .succeeds()
        .await?;
    plain('b', "one", &[]).succeeds().await?;
    scene.rollout("apply FLEET --take-over").succeeds().await?;
    scene.rollout("apply -f -").stdin(application(2, 2, "one")).succeeds().await?;
    spoke.wait_for(&settings(0), "the next version", |it| it["data"]["version"] == "2").await?;
    scene
        .hub
        .wait_for(
            &object(WORKS, "ManifestWork", &scene.cluster('b'), "shop"),
            "the next version",
            |it| version_of(it) == Some(2),
        )
        .await?;
    assert_eq!(identities(&spoke).await?, before);
    assert!(
        !scene.hub.exists(&scene.work('a')).await? && !scene.hub.exists(&scene.work('b')).await?
    );
    Ok(())
}

#[tokio::test]
#[ignore = "needs real applications' manifests in the folder that KUBEWORK_APPS names"]
async fn argo_cd_is_installed_upgraded_and_removed_by_a_set() -> Result<()> {
    let scene = Scene::new("a").await?;
    let spoke = scene.another_spoke().await?;
    spoke.start_controller_manager().await?;
    let _agent = scene.agent('a', &spoke).await?;
    let folder = std::path::PathBuf::from(
        std::env::var_os("KUBEWORK_APPS").context("KUBEWORK_APPS is not set")?,
    );
    let (server, mut uid) = (object("apps/v1", "Deployment", "argocd", "argocd-server"), None);
    for version in ["3.4.7", "3.5.1"] {
        let manifests = Tool::new(&scene.plane.sandbox, Ok("gzip"))
            .arg("-dc")
            .arg(folder.join(format!("argocd-{version}.yaml.gz")))
            .succeeds()
            .await?;
        let apply = || {
            scene
                .rollout("apply FLEET --target-namespace argocd --create-namespace -f")
                .arg(scene.file("argocd.yaml", &manifests).unwrap())
        };
        apply().succeeds().await?;
        let live =
            spoke.wait_for(&server, version, |it| it["spec"].to_string().contains(version)).await?;
        assert_eq!(
            *uid.get_or_insert_with(|| live["metadata"]["uid"].clone()),
            live["metadata"]["uid"]
        );
        scene
            .hub
            .wait_for(&scene.set(), "all parts", |it| it["status"]["summary"]["applied"] == 1)
            .await?;
        assert!(apply().succeeds().await?.contains("unchanged"));
    }
    // No pod runs here.
    scene.stage("Progressing").await?;
    scene.rollout("delete").succeeds().await?;
    assert!(
        !spoke.exists(&server).await?
            && spoke.list("apiextensions.k8s.io/v1", "CustomResourceDefinition", "").await?.len()
                == 1
    );
    Ok(())
}
