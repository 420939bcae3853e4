//! Denials, warnings and defaults, as their author sees them.

use kubework_rules::admission::{Limits, default, lint};
use kubework_tests::{api_status, eventually, unique};

use super::*;

#[tokio::test]
async fn all_errors_come_in_one_readable_400() -> Result<()> {
    let hub = Hub::start(&[]).await?;
    let mut work = hub.work(feedback("{.status.readyReplicas}"));
    work["spec"]["deleteOption"] = orphaning("configmap");
    work["spec"]["manifestConfigs"][0]["conditionRules"] =
        json!([{"condition": "Up", "celExpressions": ["objct.status.replicas > 0"]}]);

    let printed = hub.apply(&work).fails().await?;
    let lines: Vec<&str> = printed.lines().collect();
    assert!(lines[0].starts_with("Error from server (BadRequest)"), "{printed}");
    assert!(lines[0].ends_with("denied the request: 3 errors:"), "{printed}");
    let linted = lint(&work, None, &Limits::default());
    assert_eq!(lines[1..], linted.iter().map(|it| format!("- {it}")).collect::<Vec<_>>());
    assert_eq!(
        lines[3],
        "- spec.deleteOption.selectivelyOrphans.orphaningRules[0].resource: the rule misses \
         configmaps shop/settings, which would be deleted; did you mean `configmaps`? \
         [orphan-rule-misspelt]"
    );

    let error = hub.plane.hub.create(&work).await.unwrap_err();
    assert_eq!(api_status(&error).map(|status| status.code), Some(400));
    let metrics = hub.webhook.metrics().await?;
    for line in [
        r#"kubework_admission_findings_total{code="cel-invalid",severity="error"} 2"#,
        r#"kubework_admission_review_duration_seconds_count{stage="validate",outcome="denied"} 2"#,
    ] {
        assert!(metrics.contains(line), "{metrics}");
    }
    Ok(())
}

#[tokio::test]
async fn a_forced_apply_of_a_mistake_leaves_the_work() -> Result<()> {
    let hub = Hub::start(&[]).await?;
    let work = hub.work(json!({}));
    hub.apply(&work).succeeds().await?;
    let stored = hub.plane.hub.get(&work).await?;

    let printed = hub.apply(&hub.work(feedback("status"))).arg("--force").fails().await?;
    assert!(printed.contains("[feedback-path-syntax]"), "{printed}");
    assert_eq!(hub.plane.hub.get(&work).await?, stored);
    Ok(())
}

#[tokio::test]
async fn a_misspelt_key_that_the_api_server_drops_is_still_caught() -> Result<()> {
    let hub = Hub::start(&[]).await?;
    let option = json!({"propagationPolicy": "SelectivelyOrphan", "selectivelyOrphan": {}});
    let error = hub.plane.hub.create(&hub.work(json!({"deleteOption": option}))).await.unwrap_err();
    assert!(api_status(&error).unwrap().message.contains("[orphan-rules-missing]"), "{error:#}");
    Ok(())
}

#[tokio::test]
async fn warnings_reach_kubectl_however_many_there_are() -> Result<()> {
    let hub = Hub::start(&[]).await?;
    let outcome = hub.apply(&hub.work(feedback(".status.readyReplica"))).run().await?;
    assert_eq!(outcome.code, 0, "{outcome}");
    assert_eq!(
        outcome.stderr.trim(),
        "Warning: spec.manifestConfigs[0].feedbackRules[0].jsonPaths[0].path: the path finds \
         nothing in any Deployment: `status` has no field `readyReplica`; did you mean \
         `readyReplicas`? [path-no-such-field]"
    );

    let homeless = (0..400).map(|index| object("v1", "Secret", "", &format!("s{index}")));
    let outcome = hub.apply(&work(&hub.cluster, "alike", homeless)).run().await?;
    assert!(
        matches!(Vec::from_iter(outcome.stderr.lines())[..], [only] if only.contains("first of 400")),
        "{outcome}"
    );

    let odd = |index| {
        let mut secret = object("v1", "Secret", "shop", &format!("s{index}"));
        secret[format!("extra{index}")] = 1.into();
        secret
    };
    let outcome = hub.apply(&work(&hub.cluster, "many", (0..400).map(odd))).run().await?;
    let shown = outcome.stderr.matches("[field-unknown]").count();
    assert!(
        shown > 10 && outcome.stderr.contains(&format!("and {} more", 400 - shown)),
        "{outcome}"
    );
    Ok(())
}

#[tokio::test]
async fn defaults_are_stored_and_then_nothing_changes() -> Result<()> {
    let hub = Hub::start(&[]).await?;
    let written = hub.work(json!({
        "manifestConfigs": [{
            "resourceIdentifier": {"resource": "deployments", "name": "web"},
            "feedbackRules": [{"jsonPaths": [{"name": "ready", "path": ".status.readyReplicas"}]}],
            "conditionRules": [{"condition": "Up", "celExpressions": ["has(object.status)"]}],
        }],
        "executor": {"subject": {"serviceAccount": {"namespace": "shop", "name": "deployer"}}},
    }));
    hub.apply(&written).succeeds().await?;
    let stored = hub.plane.hub.get(&written).await?;
    assert_eq!(
        stored["spec"]["manifestConfigs"][0]["resourceIdentifier"],
        json!({"group": "apps", "resource": "deployments", "namespace": "shop", "name": "web"})
    );
    let mut offline = written.clone();
    default(&mut offline);
    assert_eq!(stored["spec"], offline["spec"]);

    hub.apply(&written).succeeds().await?;
    assert_eq!(hub.plane.hub.get(&written).await?["metadata"]["generation"], 1);
    Ok(())
}

#[tokio::test]
async fn a_work_from_before_the_webhook_is_no_trap() -> Result<()> {
    let hub = Hub::unregistered(&["--manifestLimit=10"]).await?;
    let mut work = hub.work(feedback("status.replicas"));
    work["metadata"]["finalizers"] = json!(["example.com/hold"]);
    let stored = hub.plane.hub.create(&work).await?;
    hub.webhook.register(&hub.plane.hub).await?;

    let labelled = hub.kubectl("label manifestwork app team=a").run().await?;
    assert_eq!((labelled.code, labelled.stderr.as_str()), (0, ""));
    assert_eq!(hub.plane.hub.get(&work).await?["spec"], stored["spec"]);

    let patch = r#"{"spec":{"deleteOption":{"propagationPolicy":"Orphan"}}}"#;
    let edited = hub.kubectl("patch manifestwork app --type=merge -p").arg(patch).run().await?;
    assert_eq!(edited.code, 0, "{edited}");
    for code in ["[feedback-path-syntax]", "[manifests-too-large]"] {
        assert!(edited.stderr.contains(code), "{edited}");
    }

    hub.plane.hub.delete(&work).await?;
    hub.plane.hub.patch(&work, json!({"metadata": {"finalizers": null}})).await?;
    hub.plane.hub.wait_gone(&work).await
}

#[tokio::test]
async fn a_gentle_roll_out_denies_only_what_was_denied_before() -> Result<()> {
    let hub = Hub::start(&["--enforce=warn"]).await?;
    let outcome = hub.apply(&hub.work(json!({"deleteOption": orphaning("cm")}))).run().await?;
    assert!(outcome.code == 0 && outcome.stderr.contains("[orphan-rule-misspelt]"), "{outcome}");
    let printed = hub.apply(&work(&hub.cluster, "empty", [])).fails().await?;
    assert!(printed.contains("[no-manifests]"), "{printed}");
    Ok(())
}

#[tokio::test]
async fn a_replica_sets_template_is_validated() -> Result<()> {
    const GROUP: &str = "work.open-cluster-management.io";
    const PLURAL: &str = "manifestworkreplicasets";
    let hub = Hub::unregistered(&[]).await?;
    let api = &hub.plane.hub;
    let name = format!("{PLURAL}.{GROUP}");
    let mut crd = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", &name);
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    crd["spec"] = json!({
        "group": GROUP,
        "scope": "Namespaced",
        "names": {"kind": "ManifestWorkReplicaSet", "plural": PLURAL},
        "versions": [{"name": "v1alpha1", "served": true, "storage": true,
                      "schema": {"openAPIV3Schema": schema}}],
    });
    api.install_crd(&crd).await?;
    let route = "/validate-work-open-cluster-management-io-v1alpha1-manifestworkreplicaset";
    let kind = "ValidatingWebhookConfiguration";
    let mut configuration = object("admissionregistration.k8s.io/v1", kind, "", &unique("sets"));
    configuration["webhooks"] = json!([{
        "name": "sets.kubework.dev",
        "clientConfig": hub.webhook.client_config(route),
        "rules": [{"apiGroups": [GROUP], "apiVersions": ["v1alpha1"], "resources": [PLURAL],
                   "operations": ["CREATE", "UPDATE"]}],
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
    }]);
    api.apply(&configuration).await?;

    let set = |resource| {
        let mut set =
            object(&format!("{GROUP}/v1alpha1"), "ManifestWorkReplicaSet", &hub.cluster, "a");
        let work = hub.work(json!({"deleteOption": orphaning(resource)}));
        set["spec"] = json!({"manifestWorkTemplate": work["spec"]});
        set
    };
    let denial = eventually("the API server to call the route", || async {
        api.dry_run(&set("configmap")).await.err().ok_or(anyhow::anyhow!("it was admitted"))
    });
    let denial = format!("{:#}", denial.await?);
    assert!(denial.contains("- spec.manifestWorkTemplate.deleteOption."), "{denial}");
    api.create(&set("configmaps")).await.map(drop)
}

#[tokio::test]
async fn a_fault_inside_a_manifest_is_denied_unless_it_is_stored_or_only_warned_of() -> Result<()> {
    let with_replica = |hub: &Hub, count: u32| {
        let mut work = hub.work(json!({}));
        work["spec"]["workload"]["manifests"][0]["spec"]["replica"] = count.into();
        work
    };
    let line = "spec.workload.manifests[0].spec.replica: there is no field `replica`; did you mean `replicas`? [field-unknown]";
    let (strict, gentle) = (Hub::start(&[]).await?, Hub::start(&["--enforce=warn"]).await?);
    assert!(strict.apply(&with_replica(&strict, 3)).fails().await?.contains(line));

    let late = Hub::unregistered(&[]).await?;
    late.apply(&with_replica(&late, 3)).succeeds().await?;
    late.webhook.register(&late.plane.hub).await?;
    for hub in [gentle, late] {
        let outcome = hub.apply(&with_replica(&hub, 4)).run().await?;
        assert_eq!((outcome.code, outcome.stderr.trim()), (0, &*format!("Warning: {line}")));
    }
    Ok(())
}
