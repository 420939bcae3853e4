//! Neither a controller nor a template can cost an admission.

use anyhow::Result;
use kubework_tests::{eventually, object, unique, work};
use serde_json::{Value, json};

use crate::fleet::*;
use crate::templated::template;

fn with_text(name: &str, text: &str) -> Value {
    let spec = json!({"manifests": [settings("a", "b", text)], "values": {"n": "4000000000"}});
    with_spec(template(name), spec)
}

#[tokio::test]
async fn only_the_controllers_account_can_write_works_or_lead() -> Result<()> {
    let fleet = fleet().await?;
    for (account, answer) in [("work-webhook", "no"), ("work-controllers", "yes")] {
        let works = ["create", "update", "delete"].map(|verb| format!("{verb} manifestworks -A"));
        for question in
            works.into_iter().chain([format!("update leases/work-webhook-lock -n {HUB_NAMESPACE}")])
        {
            let line = format!(
                "auth can-i {question} --as system:serviceaccount:{HUB_NAMESPACE}:{account}"
            );
            let outcome = fleet.hub.kubectl(line.split(' ')).run().await?;
            assert_eq!(outcome.stdout.trim(), answer, "{line}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_template_that_runs_into_a_limit_gets_a_condition_and_hurts_nothing() -> Result<()> {
    let fleet = fleet().await?;
    let (hub, cluster) = (&fleet.hub, fleet.hub.namespace("limits").await?);
    hub.create(&managed_cluster(&cluster)).await?;
    let name = unique("runaway");
    hub.apply(&with_text(&name, "fine")).await?;
    let addon = hub.create(&with_spec(installation(&cluster, &name), json!({}))).await?;
    let deployed = work(&cluster, &format!("addon-{name}-deploy-0"), []);
    let before = hub.wait_exists(&deployed).await?;

    for (text, limit) in [
        ("{{ ([1] * (values.n | int)) | list | length }}", "128 MiB of memory"),
        ("{% set a = namespace() %}{% set a.a = a %}{{ a ~ '' }}", "8 MiB of stack"),
        ("{{ 2 in ([1] * (values.n | int)) }}", "2 s of CPU time"),
    ] {
        hub.apply(&with_text(&name, text)).await?;
        let names_it = |live: &Value| live["status"]["conditions"].to_string().contains(limit);
        hub.wait_for(&addon, limit, names_it).await?;
    }
    assert_eq!(hub.get(&deployed).await?["spec"], before["spec"]);
    hub.apply(&with_text(&name, "{{ 'mended' }}")).await?;
    hub.wait_for(&deployed, "be mended", |live| live["spec"].to_string().contains("mended"))
        .await?;

    let sum = format!("{{{{ 1{} }}}}", "+1".repeat(400_000));
    let refusal = format!("{:#}", hub.dry_run(&with_text(&unique("sum"), &sum)).await.unwrap_err());
    assert!(
        refusal.contains("denied the request") && refusal.contains("more than the limit of"),
        "{refusal}"
    );
    hub.dry_run(&with_text(&unique("sum"), "{{ 1+1 }}")).await?;

    hub.apply(&with_text(&name, "{{ ([1] * (values.n | int)) | list | length }}")).await?;
    hub.delete(&template(&name)).await?;
    hub.wait_gone(&template(&name)).await?;
    assert_eq!([fleet.webhook.exit_status()?, fleet.controllers.exit_status()?], [None, None]);
    Ok(())
}

#[tokio::test]
async fn controllers_that_lose_their_lease_stop_and_admission_goes_on() -> Result<()> {
    let fleet = Box::pin(Fleet::start()).await?;
    let hub = &fleet.hub;
    let brisk = ["lease-duration=6s", "renew-deadline=4s", "retry-period=1s"];
    let args = brisk.map(|flag| json!({"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": format!("--leader-election-{flag}")}));
    hub.patch(&object("apps/v1", "Deployment", HUB_NAMESPACE, "work-controllers"), json!(args))
        .await?;
    fleet.controllers.stop().await?;
    let controllers = hub.run_pod(HUB_NAMESPACE, "work-controllers").await?;
    let lease = object("coordination.k8s.io/v1", "Lease", HUB_NAMESPACE, "work-webhook-lock");
    hub.wait_for(&lease, "be taken", |live| live["spec"]["holderIdentity"] == controllers.name())
        .await?;
    eventually("the Lease to be stolen", || {
        hub.patch(&lease, json!({"spec": {"holderIdentity": "another"}}))
    })
    .await?;

    assert!(!controllers.wait().await?.success());
    hub.create(&work("default", "admitted", [settings("default", "a", "")])).await?;
    assert_eq!(fleet.webhook.exit_status()?, None);
    Ok(())
}
