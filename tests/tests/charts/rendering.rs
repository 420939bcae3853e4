//! What the charts render and refuse, with no cluster.

use std::sync::Arc;

use anyhow::Result;
use kubework_tests::programs::{HELM_3, HELM_4, Program};
use kubework_tests::{Sandbox, Tool};
use serde_json::{Value, json};

use crate::install::installed;

const HUB: &str = "charts/work-hub";
const AGENT: &str = "charts/work-agent --set=clusterName=a";
const POPULATOR: &str = "charts/work-populator";

fn helm(program: &Program, line: &str) -> Tool {
    Tool::new(&Arc::new(Sandbox::new().unwrap()), program.find()).args(line.split_whitespace())
}

async fn render(chart: &str, values: &str) -> Result<Vec<Value>> {
    let line = format!("template test {chart} --set=crds.install=false {values}");
    Ok(serde_saphyr::from_multiple(&helm(&HELM_4, &line).succeeds().await?)?)
}

fn of_kind<'a>(objects: &'a [Value], kind: &str) -> Vec<&'a Value> {
    objects.iter().filter(|object| object["kind"] == kind).collect()
}

#[tokio::test]
async fn the_charts_lint_and_carry_the_workspaces_version() -> Result<()> {
    for chart in [HUB, AGENT, POPULATOR] {
        for program in [&HELM_3, &HELM_4] {
            helm(program, &format!("lint --strict {chart}")).succeeds().await?;
        }
        let folder = chart.split(' ').next().unwrap();
        let shown = helm(&HELM_4, &format!("show chart {folder}")).succeeds().await?;
        let shown: Value = serde_saphyr::from_str(&shown)?;
        assert_eq!([&shown["version"], &shown["appVersion"]], [env!("CARGO_PKG_VERSION"); 2]);
    }
    Ok(())
}

#[tokio::test]
async fn mistakes_in_values_are_refused_by_name() -> Result<()> {
    for (chart, values, named) in [
        (HUB, "replica=3", "replica"),
        (HUB, "admission.enforce=audit", "enforce"),
        (HUB, "featureGates.CleanUpCompletedManifestWorks=true", "CleanUpCompletedManifestWorks"),
        (HUB, "certificates.selfManaged.validity=365d", "validity"),
        (HUB, "certificates.source=secret", "certificates.secret."),
        (HUB, "addons.enabled=true,controllers.serviceAccount.name=work-webhook", "must differ"),
        (AGENT, "clusterName=", "clusterName is required"),
        (AGENT, "clusterName=Not_A_Namespace", "clusterName"),
        (AGENT, "rbac.rules[0].verb=get", "verb"),
        (AGENT, "resources.request.cpu=1", "request"),
        (AGENT, "hub.kubeconfig=hub.kubeconfig", "--set-file"),
        (AGENT, "hub.driver=mqtt", "driver"),
        (AGENT, "hub.grpcConfig=url:", "hub.driver=grpc"),
        (AGENT, "hub.driver=grpc,hub.grpcConfig=config.yaml", "--set-file"),
        (AGENT, "hub.driver=grpc,hub.kubeconfig=clusters", "hub.grpcConfig"),
        (AGENT, "hosted.kubeconfig=clusters", "hosted.enabled"),
        (POPULATOR, "cloneStrategy=rsync", "cloneStrategy"),
    ] {
        let error = helm(&HELM_4, &format!("template {chart} --set={values}")).fails().await?;
        assert!(error.contains(named), "{values}: {error}");
    }
    Ok(())
}

#[tokio::test]
async fn rendering_twice_gives_the_same_so_gitops_sees_no_drift() -> Result<()> {
    for chart in [HUB, AGENT] {
        assert_eq!(render(chart, "").await?, render(chart, "").await?);
    }
    Ok(())
}

#[tokio::test]
async fn the_webhooks_fail_closed_on_works_alone_and_have_a_budget() -> Result<()> {
    let objects = render(HUB, "").await?;
    let mut resources = Vec::new();
    for webhook in objects.iter().filter_map(|object| object["webhooks"].as_array()).flatten() {
        assert_eq!([&webhook["failurePolicy"], &webhook["sideEffects"]], ["Fail", "None"]);
        resources.push(webhook["rules"][0]["resources"][0].as_str().unwrap());
    }
    assert_eq!(resources, ["manifestworks", "manifestworkreplicasets"].repeat(2));
    assert_eq!(of_kind(&objects, "Deployment")[0]["spec"]["replicas"], 2);
    assert_eq!(of_kind(&objects, "PodDisruptionBudget").len(), 1);
    assert!(of_kind(&render(HUB, "--set=replicas=1").await?, "PodDisruptionBudget").is_empty());
    Ok(())
}

#[tokio::test]
async fn with_cert_manager_the_names_line_up_and_the_webhook_may_read_no_secret() -> Result<()> {
    let objects = render(HUB, "-n ns --set=certificates.source=cert-manager").await?;
    let certificates = of_kind(&objects, "Certificate");
    let serving = certificates.iter().find(|it| it["metadata"]["name"] == "work-webhook").unwrap();
    assert_eq!(serving["spec"]["dnsNames"], json!(["work-webhook.ns.svc"]));
    let volume = &of_kind(&objects, "Deployment")[0]["spec"]["template"]["spec"]["volumes"][0];
    assert_eq!(volume["secret"]["secretName"], serving["spec"]["secretName"]);
    let issuers = of_kind(&objects, "Issuer");
    for issuer in certificates.iter().map(|it| &it["spec"]["issuerRef"]["name"]) {
        assert!(issuers.iter().any(|it| it["metadata"]["name"] == *issuer), "{issuer}");
    }
    for configuration in objects.iter().filter(|object| object.get("webhooks").is_some()) {
        let annotations = &configuration["metadata"]["annotations"];
        assert_eq!(annotations["cert-manager.io/inject-ca-from"], "ns/work-webhook");
    }
    assert!(!of_kind(&objects, "Role")[0].to_string().contains("secrets"));
    Ok(())
}

#[tokio::test]
async fn the_optional_values_render_objects_that_an_api_server_accepts() -> Result<()> {
    let installed = installed().await?;
    let digest = "0".repeat(64);
    let values = format!(
        "--set=serviceMonitor.enabled=true,networkPolicy.enabled=true,image.digest=sha256:{digest} \
         --set=networkPolicy.egress[0].ports[0].port=443,tolerations[0].operator=Exists \
         --set=networkPolicy.metricsFrom[0].podSelector.matchLabels.app=prometheus \
         --set=nodeSelector.disk=ssd,priorityClassName=high,imagePullSecrets[0].name=pull \
         --set=podAnnotations.a=b,podLabels.c=d,commonLabels.e=f,serviceAccount.name=mine \
         --set=extraEnv[0].name=A,extraVolumes[0].name=v,extraVolumes[0].configMap.name=v \
         --set=extraVolumeMounts[0].name=v,extraVolumeMounts[0].mountPath=/v"
    );
    for chart in [HUB, AGENT] {
        let objects = render(chart, &values).await?;
        let pod = &of_kind(&objects, "Deployment")[0]["spec"]["template"];
        assert_eq!(
            pod["spec"]["containers"][0]["image"],
            format!("localhost/kubework@sha256:{digest}")
        );
        assert_eq!(
            pod["spec"]["containers"][0]["volumeMounts"].to_string().matches("/v").count(),
            1
        );
        assert_eq!(
            [&pod["spec"]["priorityClassName"], &pod["metadata"]["labels"]["e"]],
            ["high", "f"]
        );
        assert_eq!(of_kind(&objects, "ServiceMonitor").len(), 1);

        let built_in = objects.iter().filter(|object| object["kind"] != "ServiceMonitor");
        let list = json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(built_in)});
        let create = ["create", "--dry-run=server", "--validate=strict", "-f", "-"];
        let created =
            installed.plane.spoke.kubectl(create).stdin(list.to_string()).succeeds().await?;
        assert!(created.contains("networkpolicy"), "{created}");
    }
    Ok(())
}

#[tokio::test]
async fn the_controllers_take_the_webhooks_values_but_not_its_account_or_its_place() -> Result<()> {
    let installed = installed().await?;
    let values = "--set=addons.enabled=true,replicas=3,hostNetwork=true,resources.limits.memory=1Gi \
         --set=serviceAccount.create=false,serviceAccount.name=mine,extraArgs[0]=--shutdown-timeout=9s \
         --set=serviceMonitor.enabled=true,networkPolicy.enabled=true,nodeSelector.disk=ssd \
         --set=affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].topologyKey=a";
    // The second is what `--reuse-values` leaves of a release that had no such key.
    for own in ["", "--set=controllers=null"] {
        let mut objects = render(HUB, &format!("{values} {own}")).await?;
        let named = |kind, name| {
            of_kind(&objects, kind).into_iter().find(|it| it["metadata"]["name"] == name)
        };
        let [webhook, controllers] = ["work-webhook", "work-controllers"]
            .map(|name| &named("Deployment", name).unwrap()["spec"]);
        for shared in
            ["/replicas", "/template/spec/nodeSelector", "/template/spec/containers/0/resources"]
        {
            assert_eq!(controllers.pointer(shared).unwrap(), webhook.pointer(shared).unwrap());
        }
        let pod = &controllers["template"]["spec"];
        assert_eq!([&pod["hostNetwork"], &pod["affinity"]], [&Value::Null; 2]);
        assert_eq!(pod["serviceAccountName"], "work-controllers");
        assert!(pod["containers"][0]["args"].to_string().contains("--shutdown-timeout=9s"));
        assert!(
            !webhook.to_string().contains("--addons")
                && webhook["selector"] != controllers["selector"]
        );
        for kind in ["ServiceAccount", "NetworkPolicy", "ServiceMonitor"] {
            assert!(named(kind, "work-controllers").is_some(), "{kind}");
        }

        objects.retain(|object| object["kind"] != "ServiceMonitor");
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        let create = ["create", "--dry-run=server", "--validate=strict", "-f", "-"];
        installed.plane.spoke.kubectl(create).stdin(list.to_string()).succeeds().await?;
    }
    Ok(())
}

#[tokio::test]
async fn the_populators_add_on_holds_what_its_chart_renders() -> Result<()> {
    let line = format!("template work-populator {POPULATOR} -n kubework-populator");
    let rendered = helm(&HELM_4, &line)
        .succeeds()
        .await?
        .replace("managed-by: Helm", "managed-by: work-webhook");
    let objects: Vec<Value> = serde_saphyr::from_multiple(&rendered)?;
    let path = kubework_tests::repository().join("webhook/src/controllers/populator.json");
    if std::env::var_os("KUBEWORK_UPDATE_CRDS").is_some() {
        let lines = Vec::from_iter(objects.iter().map(Value::to_string));
        std::fs::write(&path, format!("[\n{}\n]\n", lines.join(",\n")))?;
    }
    let held: Vec<Value> = serde_json::from_slice(&std::fs::read(&path)?)?;
    assert!(held == objects, "{path:?} is stale: run this test with KUBEWORK_UPDATE_CRDS=1");
    Ok(())
}
