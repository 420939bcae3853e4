use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::ObjectReference;
use kubework_manager::{ClientOptions, Source};
use kubework_tests::eventually;

use crate::{Running, manager, plane};

#[tokio::test]
async fn events_about_any_object_are_accepted_and_repeats_make_no_more() -> Result<()> {
    let plane = plane().await?;
    let namespace = plane.hub.namespace("events").await?;
    let mut manager = manager();
    let source = Source::new(Some(plane.hub.kubeconfig().into()));
    let cluster = manager.connect("home", source, ClientOptions::default()).await?;
    let recorder = manager.recorder(&cluster, &namespace);
    let about = |namespace: Option<&str>| ObjectReference {
        kind: Some("Role".into()),
        name: Some("odd name: ?".into()),
        namespace: namespace.map(Into::into),
        ..ObjectReference::default()
    };
    for _ in 0..20 {
        recorder.warning(about(None), "Failed", "é".repeat(2000));
    }
    recorder.normal(about(Some("elsewhere")), "Repaired", "put back");
    let _running = Running::start(manager);

    let events = eventually("the last Event", || async {
        let events = plane.hub.list("v1", "Event", &namespace).await?;
        ensure!(events.iter().any(|event| event["reason"] == "Repaired"), "{events:?}");
        Ok(events)
    })
    .await?;
    assert_eq!(Vec::from_iter(events.iter().map(|event| &event["type"])), ["Warning", "Normal"]);
    Ok(())
}
