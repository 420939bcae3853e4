//! Feedback values and condition rules.

use anyhow::Result;
use kubework_tests::condition;
use serde_json::{Value, json};

use crate::scene::*;

fn paths(paths: &[(&str, &str)]) -> Value {
    let paths: Vec<_> =
        paths.iter().map(|(name, path)| json!({"name": name, "path": path})).collect();
    json!({"type": "JSONPaths", "jsonPaths": paths})
}

fn cel(condition: &str, expression: &str) -> Value {
    json!({"type": "CEL", "condition": condition, "celExpressions": [expression]})
}

#[tokio::test]
async fn values_arrive_without_a_poll_and_go_with_their_object() -> Result<()> {
    let scene = Scene::with_args(&["--status-sync-interval=24h"]).await?;
    let web = scene.deployment("web");
    scene.spoke.create(&web).await?;
    let work = with_strategy(&scene.work(&[&web]), &web, "ReadOnly");
    let work = with_config(
        &work,
        &scene.deployment("w*"),
        json!({"feedbackRules": [{"type": "WellKnownStatus"}]}),
    );
    let work =
        with_config(&work, &web, json!({"feedbackRules": [paths(&[("shadowed", ".kind")])]}));
    assert!(values(&scene.deliver(&work).await?, 0).is_empty());

    scene.roll_out(&web, 1).await?;
    let expected = ["ReadyReplicas=1", "Replicas=1", "AvailableReplicas=1"];
    let live = scene.hub.wait_for(&work, "the values", |live| values(live, 0) == expected).await?;
    assert_eq!(
        verdict(manifest_status(&live, 0), "StatusFeedbackSynced"),
        "True StatusFeedbackSynced"
    );
    scene.spoke.delete(&web).await?;
    assert!(values(&scene.hub.wait_condition(&work, "Available", "False").await?, 0).is_empty());
    Ok(())
}

#[tokio::test]
async fn a_bad_value_fails_alone_and_never_freezes_the_status() -> Result<()> {
    let scene = Scene::with_args(&[
        "--feature-gates=RawFeedbackJsonString=true",
        "--max-json-raw-length=2000",
    ])
    .await?;
    let settings =
        scene.config_map("settings", json!({"a": "1", "b": "2", "long": "x".repeat(2000)}));
    let settings = with(&settings, json!({"metadata": {"labels": {"z": "1", "y": "2"}}}));
    let rules = [
        paths(&[
            ("same", ".data.a"),
            ("syntax", ".data[?("),
            ("big", ".data"),
            ("raw", ".metadata.labels"),
            ("none", ".x"),
        ]),
        paths(&[("same", ".data.b"), ("fine", ".data.b")]),
        json!({"type": "WellKnownStatus"}),
    ];
    let config = json!({"feedbackRules": rules, "conditionRules": [cel("not a type", "true"), cel("Applied", "false")]});
    let live = scene.deliver(&with_config(&scene.work(&[&settings]), &settings, config)).await?;
    assert_eq!(values(&live, 0), ["same=1", r#"raw={"y":"2","z":"1"}"#, "fine=2"]);
    let status = manifest_status(&live, 0);
    assert_eq!(verdict(status, "StatusFeedbackSynced"), "False StatusFeedbackSyncFailed");
    for name in ["same", "syntax", "big", "ConfigMap"] {
        assert!(message(status, "StatusFeedbackSynced").contains(name), "{name} in {status}");
    }
    Ok(())
}

#[tokio::test]
async fn more_feedback_than_a_status_can_hold_is_cut_and_says_so() -> Result<()> {
    let scene = Scene::start().await?;
    let mut identities = Vec::new();
    for number in 0..30 {
        let identity = scene.object("v1", "ConfigMap", &format!("map-{number}"), json!({}));
        scene.spoke.create(&with(&identity, json!({"data": {"a": "x".repeat(60_000)}}))).await?;
        identities.push(identity);
    }
    let config = json!({"updateStrategy": {"type": "ReadOnly"}, "feedbackRules": [paths(&[("a", ".data.a")])]});
    let work = with_config(
        &scene.work(&identities.iter().collect::<Vec<_>>()),
        &scene.config_map("*", json!({})),
        config,
    );
    let live = scene.deliver(&work).await?;
    assert_eq!(values(&live, 0).len(), 1);
    assert!(message(manifest_status(&live, 29), "StatusFeedbackSynced").contains("exceed"));
    Ok(())
}

#[tokio::test]
async fn a_restless_value_is_written_at_a_bounded_rate_and_watch_delivers_the_last() -> Result<()> {
    let scene = Scene::with_args(&["--status-sync-interval=24h"]).await?;
    let counter = scene.config_map("counter", json!({}));
    let counting = |scrape| {
        let config =
            json!({"feedbackRules": [paths(&[("n", ".data.n")])], "feedbackScrapeType": scrape});
        with_config(&scene.work(&[&counter]), &counter, config)
    };
    let (polled, watched) = (counting("Poll"), counting("Watch"));
    scene.deliver(&polled).await?;
    scene.deliver(&watched).await?;
    // The first value comes with a new condition, for a field that the work does not state.
    for number in 0..9 {
        scene.spoke.patch(&counter, json!({"data": {"n": number.to_string()}})).await?;
        for work in [&watched, &polled].into_iter().take(if number < 6 { 2 } else { 1 }) {
            scene
                .hub
                .wait_for(work, "the value", |live| values(live, 0) == [format!("n={number}")])
                .await?;
        }
    }
    assert_eq!(values(&scene.hub.get(&polled).await?, 0), ["n=5"]);
    Ok(())
}

#[tokio::test]
async fn rule_conditions_are_aggregated_and_go_with_their_rules() -> Result<()> {
    let scene = Scene::start().await?;
    let [yes, no] = ["yes", "no"].map(|name| scene.config_map(name, json!({"is": name})));
    let holds = "object.data.is == 'yes'";
    let told = with(
        &cel("Sound", holds),
        json!({"message": "unused", "messageExpression": "result ? 'fine' : 'off'"}),
    );
    let rules = json!({"conditionRules": [told, cel("Progressing", holds), cel("Broken", "object.nothing.here")]});
    let bare = scene.work(&[&yes, &no]);
    let live = scene.deliver(&with_config(&bare, &scene.config_map("*", json!({})), rules)).await?;
    assert_eq!(verdict(manifest_status(&live, 0), "Sound"), "True ConditionRuleEvaluated");
    assert_eq!(message(manifest_status(&live, 1), "Sound"), "off");
    assert_eq!(verdict(manifest_status(&live, 0), "Broken"), "False ConditionRuleExpressionError");
    assert_eq!(verdict(&live, "Sound"), "False ConditionRulesAggregated");
    assert_eq!(verdict(&live, "Progressing"), "True ConditionRulesAggregated");

    let theirs = json!({"type": "Audited", "status": "True", "reason": "ByOthers", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    let conditions = [items(&live["status"]["conditions"]), &[theirs]].concat();
    scene.hub.patch_status(&bare, json!({"conditions": conditions})).await?;
    let live = scene.deliver(&bare).await?;
    let types: Vec<_> =
        items(&live["status"]["conditions"]).iter().map(|found| text(&found["type"])).collect();
    assert_eq!(types, ["Applied", "Available", "Ready", "Audited"]);
    assert_eq!(items(&manifest_status(&live, 0)["conditions"]).len(), 3);
    Ok(())
}

#[tokio::test]
async fn what_is_complete_is_no_longer_applied_or_recreated() -> Result<()> {
    let scene = Scene::start().await?;
    let (first, second, settings) =
        (scene.job("first"), scene.job("second"), scene.config_map("settings", json!({"a": "1"})));
    let rule =
        json!({"conditionRules": [{"type": "WellKnownConditions", "condition": "Complete"}]});
    let work = with_config(&scene.work(&[&first, &second, &settings]), &scene.job("*"), rule);
    scene.deliver(&work).await?;
    scene.finish(&first, true).await?;
    let is_first_done =
        |live: &Value| condition(manifest_status(live, 0), "Complete")["status"] == "True";
    let live = scene.hub.wait_for(&work, "the first Job to complete", is_first_done).await?;
    assert_eq!(condition(&live, "Complete")["status"], "False");
    scene
        .spoke
        .request(
            http::Method::DELETE,
            &scene.spoke.path_of(&first).await?,
            &json!({"propagationPolicy": "Background"}),
        )
        .await?;

    scene.finish(&second, false).await?;
    scene.hub.wait_condition(&work, "Complete", "True").await?;
    scene.agent().restart().await?;
    let edited = scene.patch_in_sight(&settings, json!({"data": {"a": "edited"}})).await?;
    scene.stays_as(&edited).await?;
    assert!(!scene.spoke.exists(&first).await?);
    scene.remove(&work).await?;
    assert!(!scene.spoke.exists(&settings).await?);
    Ok(())
}
