//! Charts as input, with Helm itself to render them and to make the release that is taken over.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use kubework_tests::programs::{HELM_3, HELM_4, Program};
use kubework_tests::{Tool, condition, object, unique};
use serde_json::{Value, json};

use crate::support::{Site, assert_transcript, finish};

const WEB: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: 'web:{{ .Values.tag }}'}]}}
";
const PASSWORD: &str = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: '{{ if .Release.IsInstall }}{{ randAlpha 12 }}{{ end }}'}}";
const KEPT: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}}";
const ONCE: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: once, annotations: {helm.sh/hook: pre-install, helm.sh/hook-weight: '-1'}}}";
const SETTINGS: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {tag: '{{ .Values.tag }}'}}";

fn hook(name: &str, events: &str, weight: i32) -> String {
    let mut job = object("batch/v1", "Job", "", name);
    job["metadata"]["annotations"] =
        json!({"helm.sh/hook": events, "helm.sh/hook-weight": weight.to_string()});
    job["spec"] = json!({"template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]}}});
    serde_json::to_string_pretty(&job).unwrap()
}

fn chart(site: &Site, templates: &[&str]) -> Result<PathBuf> {
    let folder = site.plane.sandbox.folder("chart")?;
    fs::create_dir(folder.join("templates"))?;
    fs::write(folder.join("Chart.yaml"), "{apiVersion: v2, name: shop, version: 1.0.0}")?;
    fs::write(folder.join("values.yaml"), "tag: 1")?;
    for (at, template) in templates.iter().enumerate() {
        // Helm takes a file that starts with a brace for JSON.
        fs::write(folder.join(format!("templates/{at}.yaml")), format!("# YAML\n{template}"))?;
    }
    Ok(folder)
}

fn in_chart(site: &Site, helm: &Program, folder: &Path, line: &str) -> Tool {
    site.work(&format!("{line} --chart . --target-namespace {}", site.space))
        .current_dir(folder)
        .with_program(helm)
}

async fn uid(site: &Site, object: &Value) -> Result<Value> {
    Ok(site.plane.spoke.get(object).await?["metadata"]["uid"].take())
}

#[tokio::test]
async fn hooks_run_in_their_order_and_again_when_they_should() -> Result<()> {
    let site = Site::new().await?;
    let (_agent, spoke) = (site.agent().await?, &site.plane.spoke);
    let hooks = [
        hook("migrate", "pre-install,pre-upgrade", 5),
        hook("backup", "pre-upgrade", 1),
        hook("seed", "post-install", 0),
        hook("wipe", "pre-delete", 0),
        hook("probe", "test", 0),
    ];
    let folder = chart(
        &site,
        &Vec::from_iter(hooks.iter().map(String::as_str).chain([SETTINGS, ONCE, KEPT])),
    )?;
    let apply = |flags: &str| in_chart(&site, &HELM_4, &folder, &format!("apply shop {flags}"));
    let [migrate, backup, seed] =
        ["migrate", "backup", "seed"].map(|name| object("batch/v1", "Job", &site.space, name));
    let settings = site.config_map("settings");

    let installed = apply("").run().await?;
    assert!(
        installed.stderr.contains("left out: job/wipe (pre-delete), job/probe (test)"),
        "{installed}"
    );
    spoke.wait_exists(&migrate).await?;
    assert!(spoke.exists(&site.config_map("once")).await? && !spoke.exists(&settings).await?);
    finish(&site, &migrate, true).await?;
    finish(&site, &seed, true).await?;
    assert!(apply("--wait=ready").succeeds().await?.contains("unchanged"));
    assert_eq!(spoke.list("batch/v1", "Job", &site.space).await?.len(), 2);

    for tag in ["2", "3"] {
        let (earlier, flags) = (
            [uid(&site, &backup).await.ok(), uid(&site, &migrate).await.ok()],
            format!("--set tag={tag}"),
        );
        apply(&flags).succeeds().await?;
        for (job, earlier) in [&backup, &migrate].into_iter().zip(earlier) {
            spoke
                .wait_for(job, "a new run", |it| Some(&it["metadata"]["uid"]) != earlier.as_ref())
                .await?;
            assert_ne!(spoke.get(&settings).await?["data"]["tag"], tag);
            finish(&site, job, true).await?;
        }
        assert!(apply(&format!("{flags} --wait=ready")).succeeds().await?.contains("unchanged"));
        assert_eq!(spoke.get(&settings).await?["data"]["tag"], tag);
    }
    spoke.wait_gone(&seed).await?;
    assert!(spoke.exists(&site.config_map("once")).await?);

    let earlier = uid(&site, &migrate).await?;
    site.work("rerun shop job/migrate").succeeds().await?;
    spoke.wait_for(&migrate, "a new run", |it| it["metadata"]["uid"] != earlier).await?;
    assert!(site.work("rerun shop job/migrate").fails().await?.contains("may still be running"));
    finish(&site, &migrate, true).await?;
    assert!(apply("--set tag=3 --wait=ready").succeeds().await?.contains("unchanged"));

    site.work("delete shop").succeeds().await?;
    let left = spoke.list("v1", "ConfigMap", &site.space).await?;
    assert_eq!(Vec::from_iter(left.iter().map(|it| &it["metadata"]["name"])), ["kept"]);
    Ok(())
}

#[tokio::test]
async fn an_install_that_is_mended_goes_on_from_its_failed_hook() -> Result<()> {
    let site = Site::new().await?;
    let (_agent, spoke) = (site.agent().await?, &site.plane.spoke);
    let guard = "{{ if .Release.IsUpgrade }}{{ fail \"PASSWORDS ERROR\" }}{{ end }}";
    let folder = chart(
        &site,
        &[&hook("first", "pre-install", 0), &hook("second", "pre-install", 1), SETTINGS, guard],
    )?;
    let apply = |flags: &str| in_chart(&site, &HELM_4, &folder, &format!("apply shop {flags}"));
    let [first, second] =
        ["first", "second"].map(|name| object("batch/v1", "Job", &site.space, name));
    apply("").succeeds().await?;
    finish(&site, &first, true).await?;
    finish(&site, &second, false).await?;
    site.work("wait shop --for=ready").fails().await?;
    let earlier = [uid(&site, &first).await?, uid(&site, &second).await?];

    apply("--set tag=2").succeeds().await?;
    spoke.wait_for(&second, "a new run", |it| it["metadata"]["uid"] != earlier[1]).await?;
    finish(&site, &second, true).await?;
    site.work("wait shop --for=ready").succeeds().await?;
    assert!(apply("--set tag=2").succeeds().await?.contains("unchanged"));
    assert_eq!(uid(&site, &first).await?, earlier[0]);
    Ok(())
}

#[tokio::test]
async fn a_random_value_is_pointed_out_and_stays() -> Result<()> {
    let site = Site::new().await?;
    let (_agent, folder) = (site.agent().await?, chart(&site, &[PASSWORD, SETTINGS])?);
    let password = async || {
        anyhow::Ok(site.plane.spoke.get(&object("v1", "Secret", &site.space, "login")).await?["data"]["password"].take())
    };
    let (mut transcript, mut passwords) = (String::new(), Vec::new());
    for flags in ["", "--set tag=2", "--secrets-by-reference", "--set tag=3", "--rotate"] {
        let line = format!("apply shop {flags} --wait=ready");
        transcript +=
            &crate::support::transcribe(&line, in_chart(&site, &HELM_3, &folder, &line)).await?;
        passwords.push(password().await?);
    }
    assert!(
        passwords[..4].iter().all(|it| *it == passwords[0]) && passwords[4] != passwords[0],
        "{passwords:?}"
    );

    let piped =
        site.plane.spoke.helm(&HELM_3, ["template", "shop"]).arg(&folder).succeeds().await?;
    transcript += &site.transcript(&piped, &["apply shop -f -"]).await?;
    transcript += &crate::support::transcribe(
        "apply shop -f .",
        site.work("apply shop -f .").current_dir(&folder),
    )
    .await?;
    assert_transcript!(transcript);
    Ok(())
}

#[tokio::test]
async fn a_live_release_is_taken_over_with_no_new_pod_template() -> Result<()> {
    for helm in [&HELM_3, &HELM_4] {
        let site = Site::new().await?;
        let (_agent, spoke, folder) =
            (site.agent().await?, &site.plane.spoke, chart(&site, &[WEB, SETTINGS, ONCE])?);
        spoke
            .helm(helm, ["install", "shop", "--namespace", &site.space])
            .arg(&folder)
            .succeeds()
            .await?;
        let web = object("apps/v1", "Deployment", &site.space, "web");
        let before = spoke.get(&web).await?;
        in_chart(&site, helm, &folder, "apply shop --is-upgrade --wait").succeeds().await?;
        let after = spoke.get(&web).await?;
        assert_eq!(
            (&after["spec"], &after["metadata"]["uid"]),
            (&before["spec"], &before["metadata"]["uid"])
        );
        assert_eq!(condition(&site.stored("shop").await?, "Adopted")["status"], "True");
    }
    Ok(())
}

#[tokio::test]
async fn its_crds_stay_and_a_namespace_that_it_makes_goes() -> Result<()> {
    let site = Site::new().await?;
    let (_agent, spoke, folder) =
        (site.agent().await?, &site.plane.spoke, chart(&site, &[SETTINGS, ONCE])?);
    let (group, space) = (format!("{}.example.com", unique("toys")), unique("space"));
    let mut crd =
        object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", &format!("toys.{group}"));
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    crd["spec"] = json!({"group": group, "scope": "Cluster", "names": {"kind": "Toy", "plural": "toys"}, "versions": [version]});
    fs::create_dir(folder.join("crds"))?;
    fs::write(folder.join("crds/toys.yaml"), crd.to_string())?;
    for (helm, flags) in [(&HELM_3, "--create-namespace"), (&HELM_4, "--set tag=2")] {
        let line = format!("apply shop --chart . --target-namespace {space} --wait=ready {flags}");
        site.work(&line).current_dir(&folder).with_program(helm).succeeds().await?;
        assert_eq!(
            site.stored("shop").await?["spec"]["workload"]["manifests"].as_array().unwrap().len(),
            4
        );
    }
    let plain = object("v1", "ConfigMap", "", "settings").to_string();
    site.work("apply shop -f - --wait=ready").stdin(plain).succeeds().await?;
    site.work("delete shop --wait=false").succeeds().await?;
    spoke
        .wait_for(&object("v1", "Namespace", "", &space), "its deletion", |it| {
            it["metadata"]["deletionTimestamp"].is_string()
        })
        .await?;
    assert!(spoke.get(&crd).await?["metadata"]["deletionTimestamp"].is_null());
    Ok(())
}
