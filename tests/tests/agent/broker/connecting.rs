//! Credentials, and what cannot be had without the hub's API.

use std::fs;

use anyhow::Result;
use kubework_tests::{Authority, condition, unique};
use serde_json::json;

use super::Brokered;
use crate::scene::*;

#[tokio::test]
async fn a_rotated_token_or_certificate_needs_no_restart() -> Result<()> {
    let scene = Brokered::without_agent().await?;
    let (config, folder) =
        (scene.broker.config().to_owned(), scene.broker.config().with_file_name(""));
    let with_certificate = fs::read(&config)?;
    fs::write(&config, format!("url: {}\ncaFile: ca.crt\ntokenFile: token\n", scene.broker.url()))?;
    fs::write(folder.join("token"), "first\n")?;
    scene.broker.set_token("first");
    let scene = scene.over_grpc(&[]).await?;
    let put = async || scene.put(&scene.work(&[&scene.config_map(&unique("a"), json!({}))])).await;
    scene.hub.wait_condition(&put().await?, "Applied", "True").await?;

    scene.broker.set_token("second");
    let work = put().await?;
    scene.agent().wait_for_log("refuses the credentials").await?;
    fs::write(folder.join("token"), "second\n")?;
    scene.hub.wait_condition(&work, "Applied", "True").await?;

    Authority::new()?.client("stranger", &[])?.write_to(&folder)?;
    fs::write(&config, with_certificate)?;
    scene.broker.cut();
    let work = put().await?;
    scene.broker.authority().client("renewed", &[])?.write_to(&folder)?;
    scene.hub.wait_condition(&work, "Applied", "True").await?;
    assert!(!scene.agent().log().contains("second"));
    Ok(())
}

#[tokio::test]
async fn a_broker_with_another_authority_is_not_spoken_to() -> Result<()> {
    let scene = Brokered::without_agent().await?;
    let ca = scene.broker.config().with_file_name("ca.crt");
    fs::write(ca, Authority::new()?.credentials().certificate)?;
    let agent = scene.plane.agent(&scene.cluster).broker(&scene.broker).spawn()?;
    agent.wait_for_log("UnknownIssuer").await?;
    assert_eq!(scene.count(""), 0);
    Ok(())
}

#[tokio::test]
async fn what_needs_the_hubs_api_says_so_and_loses_nothing() -> Result<()> {
    let scene = Brokered::start(&["--heartbeat"]).await?;
    let secret = scene.object("v1", "Secret", "a", json!({"stringData": {"key": "value"}}));
    let work = scene.work(&[&secret]);
    let live = scene.deliver(&work).await?;
    assert_eq!(verdict(&live, "Heartbeat"), "False HubAPIUnavailable");
    let stored = scene.spoke.get(&secret).await?;

    let by_reference =
        scene.object("v1", "Secret", "a", json!({"data": {"secretRef": {"name": "b"}}}));
    scene.put(&with_manifests(&work, &[&by_reference])).await?;
    let live = scene.wait_saying(&work, "Ready", &["needs the hub's API"]).await?;
    assert_eq!(condition(&live, "Applied")["status"], "False");
    scene.stays_as(&stored).await
}

#[tokio::test]
async fn long_raw_feedback_is_reported_where_the_hub_takes_it() -> Result<()> {
    let args = ["--feature-gates=RawFeedbackJsonString=true", "--max-json-raw-length=1048576"];
    let is_stock = std::env::var("KUBEWORK_CRDS").is_ok_and(|it| it == "stock");
    let scene = Brokered::start(&args).await?;
    let check = async |scene: &Brokered| {
        let settings = scene.config_map(&unique("a"), json!({"a": "x".repeat(50_000), "b": "1"}));
        let paths = json!([{"name": "all", "path": ".data"}, {"name": "b", "path": ".data.b"}]);
        let config = json!({"feedbackRules": [{"type": "JSONPaths", "jsonPaths": paths}]});
        let live =
            scene.deliver(&with_config(&scene.work(&[&settings]), &settings, config)).await?;
        let lengths = Vec::from_iter(values(&live, 0).iter().map(String::len));
        assert_eq!(lengths, if is_stock { &[3][..] } else { &[50_020, 3] });
        let synced = message(manifest_status(&live, 0), "StatusFeedbackSynced");
        assert_eq!(synced.contains("longer than 1024 bytes"), is_stock, "{synced}");
        anyhow::Ok(())
    };
    check(&scene).await?;
    check(&scene.over_kube(&args).await?).await
}
