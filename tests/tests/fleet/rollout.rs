//! Rolling out in stages, through the plugin.

use anyhow::{Result, ensure};
use kubework_api::fleet::names::WORK_PLACEMENT_LABEL;
use kubework_tests::{condition, eventually, fleet, object};
use serde_json::{Value, json};

use crate::scene::{Scene, settings};

#[tokio::test]
async fn a_bad_version_stops_at_its_canary_and_is_undone() -> Result<()> {
    let scene = Scene::new("abc").await?;
    assert!(scene.apply(1, "FLEET --canary ring=0 --max-concurrent 1").await?.contains("created"));
    scene.gets('a', 1).await?;
    scene.stays("1--").await?;
    scene.succeed("a", 1).await?;
    scene.gets('b', 1).await?;
    scene.stays("11-").await?;
    scene.succeed("b", 1).await?;
    let last = scene.gets('c', 1).await?;
    scene.rollout("status --timeout 0").fails().await?;
    assert_eq!(
        condition(&scene.hub.get(&scene.set()).await?, "PlacementRolledOut")["status"],
        "False"
    );
    scene.hub.report(&last, true).await?;
    scene.rollout("status").succeeds().await?;
    assert!(scene.apply(1, "").await?.contains("unchanged"));

    scene.apply(2, "").await?;
    scene.hub.report(&scene.gets('a', 2).await?, false).await?;
    let stopped = scene.rollout("status").run().await?;
    scene.stays("211").await?;
    let history = scene.rollout("history").succeeds().await?;
    scene.rollout("undo").succeeds().await?;
    scene.succeed("a", 1).await?;
    let undone = scene.rollout("status").on_terminal().await?;
    assert!(undone.contains("has succeeded on 3 of 3"), "{undone}");
    assert_eq!(scene.hub.get(&scene.work('b')).await?["metadata"]["generation"], 1);

    let last_words = stopped.stderr.lines().last().unwrap_or_default();
    let transcript = format!(
        "{}{last_words}\nexit {}\n{history}{}",
        stopped.stdout,
        stopped.code,
        scene.rollout("history").succeeds().await?
    );
    let filters = vec![
        (r"\b[0-9a-f]{10}\b", "[revision]"),
        (r"\b(\d+m)?\d+[sm]\b +", "[age] "),
        ("AGE +", "AGE "),
    ];
    insta::with_settings!({filters => filters, omit_expression => true}, { insta::assert_snapshot!(scene.plain(&transcript)) });

    scene.rollout("delete").succeeds().await?;
    scene.stays("---").await?;
    scene.hub.wait_gone(&fleet::placement(&scene.namespace, "shop", json!({}))).await?;
    scene.assert_nothing_forbidden();
    Ok(())
}

#[tokio::test]
async fn a_soak_ends_with_no_event_and_a_deadline_fails_a_cluster() -> Result<()> {
    let scene = Scene::new("abc").await?;
    scene.apply(1, "FLEET --group-size 1 --soak 3s").await?;
    let first = scene.gets('a', 1).await?;
    let succeeded = jiff::Timestamp::now();
    scene.hub.report(&first, true).await?;
    let written: jiff::Timestamp =
        scene.gets('b', 1).await?["metadata"]["annotations"]["kubework.dev/updated-at"]
            .as_str()
            .unwrap()
            .parse()?;
    assert!(written.duration_since(succeeded).as_millis() >= 2999);

    scene.rollout("apply --deadline 1s").succeeds().await?;
    let told = scene.rollout("status").fails().await?;
    assert!(told.contains("-b: it has not succeeded by the progressDeadline"), "{told}");
    scene.stays("11-").await?;
    scene.succeed("bc", 1).await
}

#[tokio::test]
async fn nothing_starts_while_it_is_paused_or_unapproved() -> Result<()> {
    let scene = Scene::new("ab").await?;
    let misspelt = scene
        .rollout("apply -f - FLEET --approve-before rset")
        .stdin(settings(1).to_string())
        .fails()
        .await?;
    assert!(misspelt.contains("there is no group \"rset\""), "{misspelt}");
    scene.apply(1, "FLEET --canary ring=0 --approve-before rest").await?;
    scene.succeed("a", 1).await?;
    scene.stage("AwaitingApproval").await?;
    scene.stays("1-").await?;
    scene.rollout("approve rest").succeeds().await?;
    scene.succeed("b", 1).await?;

    scene.rollout("pause").succeeds().await?;
    scene.apply(2, "").await?;
    scene.stage("Paused").await?;
    scene.stays("11").await?;
    scene.rollout("resume").succeeds().await?;
    scene.succeed("a", 2).await?;
    scene.stage("AwaitingApproval").await?;
    scene.stays("21").await?;
    scene.rollout("approve rest").succeeds().await?;
    let approved =
        scene.hub.get(&scene.set()).await?["metadata"]["annotations"]["kubework.dev/approved"]
            .to_string();
    assert!(!approved.contains(','), "{approved}");
    scene.succeed("b", 2).await
}

#[tokio::test]
async fn an_offline_cluster_is_passed_over_and_follows_on_its_return() -> Result<()> {
    let scene = Scene::new("abc").await?;
    scene.set_available('b', "Unknown").await?;
    scene.apply(1, "FLEET --max-concurrent 1").await?;
    scene.succeed("ac", 1).await?;
    let told = scene.rollout("status").succeeds().await?;
    assert!(told.contains(&format!("Offline: {}", scene.cluster('b'))), "{told}");
    scene.set_available('b', "True").await?;
    scene.register('d').await?;
    scene.succeed("bd", 1).await
}

#[tokio::test]
async fn a_cluster_that_lacks_a_value_or_whose_work_is_refused_fails_alone() -> Result<()> {
    let scene = Scene::new("abc").await?;
    let mut manifest = settings(1);
    manifest["metadata"]["annotations"] =
        json!({"kubework.dev/set": "/data/version: managedCluster.metadata.labels.version"});
    let input = manifest.to_string();
    for letter in "ac".chars() {
        scene.label(letter, json!({"version": "7"})).await?;
    }
    let preview = scene.rollout("diff -f - FLEET").stdin(&input).run().await?;
    assert!(
        preview.code == 2
            && preview
                .stderr
                .contains("-b would fail: ConfigMap settings: /data/version: no such key"),
        "{preview}"
    );
    let shown = scene
        .rollout(&format!("diff -f - FLEET --show {}", scene.cluster('a')))
        .stdin(&input)
        .run()
        .await?;
    assert!(shown.stdout.contains("version: \"7\""), "{shown}");

    let squatter = kubework_tests::work(
        &scene.cluster('c'),
        scene.work('c')["metadata"]["name"].as_str().unwrap(),
        [settings(9)],
    );
    scene.label('c', json!({"fleet": null})).await?;
    scene.hub.create(&squatter).await?;
    scene.rollout("apply -f - FLEET").stdin(&input).succeeds().await?;
    scene.label('c', json!({"fleet": scene.namespace})).await?;
    scene.succeed("a", 7).await?;
    eventually("both to be named", async || {
        let told = scene.rollout("status").run().await?;
        ensure!(
            told.code == 1
                && told.stdout.contains("-b: ConfigMap settings")
                && told.stdout.contains("is not the set's"),
            "{told}"
        );
        Ok(())
    })
    .await?;
    scene.stays("7-9").await?;

    scene.hub.delete(&squatter).await?;
    scene.label('b', json!({"version": "8"})).await?;
    scene.label('a', json!({"version": "6"})).await?;
    for (cluster, version) in [("a", 6), ("b", 8), ("c", 7)] {
        scene.succeed(cluster, version).await?;
    }
    scene.stage("Succeeded").await?;
    let same = scene.rollout("diff -f -").stdin(&input).succeeds().await?;
    assert!(same.starts_with("Would stay as they are (3)"), "{same}");
    Ok(())
}

#[tokio::test]
async fn a_diff_names_the_clusters_that_would_change_join_and_leave() -> Result<()> {
    let scene = Scene::new("abc").await?;
    let [a, b, c] = ['a', 'b', 'c'].map(|it| scene.cluster(it));
    scene.apply(1, &format!("--cluster {a},{b}")).await?;
    scene.succeed("ab", 1).await?;
    let preview = scene
        .rollout(&format!("diff -f - --cluster {b},{c} -o json"))
        .stdin(settings(2).to_string())
        .run()
        .await?;
    let told: Value = serde_json::from_str(&preview.stdout)?;
    assert_eq!(
        (preview.code, &told["clusters"]),
        (1, &json!({"change": [b], "join": [c], "leave": [a]}))
    );
    assert_eq!(told["changes"][1]["after"], settings(2));
    let refusal = scene.rollout(&format!("apply --cluster {b}")).fails().await?;
    assert!(refusal.contains(&format!("{a} would no longer be selected")), "{refusal}");
    scene.stays("11-").await
}

#[tokio::test]
async fn labels_follow_at_once_and_a_hand_edit_is_put_back() -> Result<()> {
    let scene = Scene::new("a").await?;
    scene.apply(1, "FLEET --label team=web,tier=1").await?;
    scene.succeed("a", 1).await?;
    let theirs =
        json!({"labels": {"theirs": "x"}, "annotations": {"kubework.dev/suspend": "true"}});
    scene.hub.patch(&scene.work('a'), json!({"metadata": theirs})).await?;
    scene.rollout("apply --label tier-").succeeds().await?;
    let work = scene
        .hub
        .wait_for(&scene.work('a'), "the label to go", |it| {
            it["metadata"]["labels"]["tier"].is_null()
        })
        .await?;
    assert_eq!(work["metadata"]["generation"], 1);

    scene.hub.patch(&work, json!({"spec": {"workload": {"manifests": [settings(5)]}, "deleteOption": {"propagationPolicy": "Orphan"}}})).await?;
    let work = scene.gets('a', 1).await?;
    let (labels, annotations) = (&work["metadata"]["labels"], &work["metadata"]["annotations"]);
    assert_eq!(
        json!([
            labels["team"],
            labels["theirs"],
            labels[WORK_PLACEMENT_LABEL],
            annotations["kubework.dev/suspend"]
        ]),
        json!(["web", "x", "shop", "true"])
    );
    assert!(work["spec"]["deleteOption"].is_null());
    Ok(())
}

#[tokio::test]
async fn ten_revisions_stay_and_so_does_one_that_is_in_use() -> Result<()> {
    let scene = Scene::new("ab").await?;
    scene.apply(0, "FLEET").await?;
    scene.succeed("ab", 0).await?;
    for version in 1..=12 {
        scene.apply(version, "--canary ring=0").await?;
        scene.gets('a', version).await?;
    }
    eventually("old revisions to go", async || {
        let all = scene.hub.list("kubework.dev/v1alpha1", "WorkRevision", &scene.namespace).await?;
        let mut numbers = Vec::from_iter(all.iter().filter_map(|it| it["spec"]["number"].as_i64()));
        numbers.sort_unstable();
        ensure!(numbers == Vec::from_iter([1].into_iter().chain(4..=13)), "{numbers:?}");
        Ok(())
    })
    .await?;
    scene.rollout("undo --to-revision 5").succeeds().await?;
    scene.gets('a', 4).await?;
    assert!(
        scene
            .hub
            .exists(&object(
                "cluster.open-cluster-management.io/v1beta2",
                "ManagedClusterSetBinding",
                &scene.namespace,
                "global"
            ))
            .await?
    );
    Ok(())
}

#[tokio::test]
async fn an_undo_runs_no_hook_unasked_and_fails_the_wait_for_what_it_replaces() -> Result<()> {
    let scene = Scene::new("a").await?;
    let mut job = object("batch/v1", "Job", "default", "seed");
    job["metadata"]["annotations"] = json!({"helm.sh/hook": "post-install"});
    job["spec"] = json!({"template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": "seed"}]}}});
    let input = |version| json!([settings(version), job]).to_string();
    scene.rollout("apply -f - FLEET").stdin(input(1)).succeeds().await?;
    scene.succeed("a", 1).await?;
    scene.stage("Succeeded").await?;

    let file = scene.file("two.json", input(2))?;
    let waiting = scene.rollout("apply --wait -f").arg(file).spawn()?;
    waiting.wait_for_log("0% done").await?;
    assert!(!scene.gets('a', 2).await?["spec"].to_string().contains("seed"));
    assert!(scene.rollout("undo").fails().await?.contains("would run again: job"));
    scene.rollout("undo --run-hooks").succeeds().await?;
    assert!(
        !waiting.wait().await?.success() && waiting.log().contains("was replaced"),
        "{}",
        waiting.log()
    );
    Ok(())
}
