//! Waiting for add-ons and previewing them, with a real agent.

use anyhow::Result;
use kubework_tests::{object, unique};
use serde_json::{Value, json};

use crate::fleet::*;
use crate::templated::{template, wait_listed};

#[tokio::test]
async fn no_wait_passes_on_the_earlier_revision() -> Result<()> {
    let (fleet, name) = (fleet().await?, unique("awaited"));
    let (member, page) =
        (fleet.join().await?, |text| settings("{{ cluster.name }}", "page", text).to_string());
    let (cluster, create) = (member.name.clone(), format!("addon create {name} -f - --overwrite"));
    fleet.plugin(&create).stdin(page("1")).succeeds().await?;
    fleet.plugin(&format!("addon enable {name} --cluster {cluster} --wait")).succeeds().await?;
    fleet.plugin(&create).arg("--wait").stdin(page("2")).succeeds().await?;
    assert_eq!(fleet.spoke.get(&settings(&cluster, "page", "")).await?["data"]["text"], "2");

    let moved = format!("addon enable {name} --cluster {cluster} --install-namespace other --wait");
    fleet.plugin(&moved).succeeds().await?;
    assert_eq!(
        fleet.hub.get(&installation(&cluster, &name)).await?["status"]["namespace"],
        "other"
    );

    drop(member);
    fleet.plugin(&create).stdin(page("3")).succeeds().await?;
    for awaited in
        [format!("Available mca/{name} -n {cluster}"), format!("Ready templatedaddon/{name}")]
    {
        let wait = format!("wait --timeout=0 --for=condition={awaited}");
        let said = fleet.hub.kubectl(wait.split(' ')).fails().await?;
        assert!(said.contains("condition not met"), "{said}");
    }
    let said = fleet.plugin(&format!("rollout status --addon {name} --timeout 0")).fails().await?;
    assert!(said.contains("not ready in time"), "{said}");
    Ok(())
}

#[tokio::test]
async fn a_work_in_error_shows_though_the_old_pods_are_ready() -> Result<()> {
    let (fleet, name) = (fleet().await?, unique("broken"));
    let (spoke, member) = (&fleet.spoke, fleet.join().await?);
    let (cluster, web) =
        (&member.name, deployment("{{ cluster.name }}", "web", "web:{{ values.tag }}"));
    fleet
        .plugin(&format!("addon create {name} -f - --set tag=1"))
        .stdin(web.to_string())
        .succeeds()
        .await?;
    let enable = format!("addon enable {name} --cluster {cluster}");
    fleet.plugin(&enable).succeeds().await?;
    set_ready_replicas(spoke, cluster, "web", 1).await?;
    wait_listed(&fleet, &name, &format!("{name} {cluster} True True -")).await?;

    fleet.plugin(&enable).args(["--set", "tag=broken"]).succeeds().await?;
    let live = spoke
        .wait_for(&deployment(cluster, "web", ""), "the tag", |it| {
            it["metadata"]["generation"] == 2
        })
        .await?;
    let stuck = json!({"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded", "message": "it has timed out"});
    spoke
        .patch_status(&live, json!({"observedGeneration": 2, "replicas": 2, "conditions": [stuck]}))
        .await?;
    let why =
        wait_reason(&fleet.hub, &installation(cluster, &name), "Degraded", "LastingWorkError")
            .await?;
    wait_listed(&fleet, &name, &format!("{name} {cluster} True True {why}")).await?;
    let said = fleet.plugin(&enable).arg("--wait").fails().await?;
    assert!(said.contains(&why) && !said.contains("not ready in time"), "{said}");
    Ok(())
}

#[tokio::test]
async fn previews_say_what_then_happens_and_write_nothing() -> Result<()> {
    let (fleet, name) = (fleet().await?, unique("previewed"));
    let (hub, member, folder) = (&fleet.hub, fleet.join().await?, fleet.sandbox.folder("addon")?);
    let (cluster, rule) = (&member.name, "{{ $labels.job }} is down");
    let page = "{{ config.nodePlacement.nodeSelector | default({}) | length }} {{ values.text }}";
    for (file, text) in [("page", page), ("rule", rule)] {
        let mut manifest = settings("", file, text);
        manifest["metadata"] = json!({"name": file});
        std::fs::write(folder.join(format!("{file}.json")), manifest.to_string())?;
    }
    let run = |line: &str| {
        let line = line
            .replace("NAME", &name)
            .replace("CLUSTER", cluster)
            .replace("FOLDER", folder.to_str().unwrap());
        fleet.plugin(&format!("addon {line}"))
    };
    let refusal = run("create NAME -f FOLDER --dry-run").fails().await?;
    assert!(refusal.contains("kubework.dev/verbatim"), "{refusal}");
    let definition = "NAME -f FOLDER --verbatim FOLDER/rule.json --target-namespace {{cluster.name}} --set text=1";
    assert!(
        run(&format!("create {definition} --dry-run"))
            .succeeds()
            .await?
            .ends_with("created (server dry run)\n")
    );
    let rendered: Value =
        run(&format!("render {definition} --cluster CLUSTER -o json")).succeeds().await?.parse()?;
    assert!(!hub.exists(&template(&name)).await?);

    run(&format!("create {definition}")).succeeds().await?;
    run("enable NAME --cluster CLUSTER --set text=own --dry-run").succeeds().await?;
    assert!(!hub.exists(&installation(cluster, &name)).await?);
    run("enable NAME --cluster CLUSTER --wait").succeeds().await?;
    run("disable NAME --cluster CLUSTER --dry-run").succeeds().await?;
    assert_eq!(
        rendered["items"],
        json!([settings(cluster, "page", "0 1"), settings(cluster, "rule", rule)])
    );
    assert_eq!(
        hub.get(&first_work(cluster, &name)).await?["spec"]["workload"]["manifests"],
        rendered["items"]
    );

    for scope in ["", " --cluster CLUSTER"] {
        assert_eq!(run(&format!("diff {definition}{scope}")).succeeds().await?, "");
    }
    let changed = run("diff NAME -f FOLDER/page.json --set text=2 --cluster CLUSTER").run().await?;
    assert_eq!(changed.code, 1);
    for line in ["+  text: 0 2".to_owned(), format!("delete {cluster}/configmap/rule")] {
        assert!(changed.stdout.replace('"', "").contains(&line), "{}", changed.stdout);
    }
    assert_eq!(run("diff absent").run().await?.code, 2);
    Ok(())
}

#[tokio::test]
async fn a_diff_shows_what_a_selector_removes_and_a_changed_hook_but_no_secret() -> Result<()> {
    let (fleet, name) = (fleet().await?, unique("compared"));
    let cluster = fleet.hub.register(&unique("compared"), json!({&name: ""})).await?;
    let cluster = cluster["metadata"]["name"].as_str().unwrap();
    let mut secret = object("v1", "Secret", "a", "key");
    secret["stringData"] = json!({"password": "{{ values.password }}"});
    let manifests = json!([secret, hook("{{ values.image }}")]).to_string();
    let create = format!(
        "addon create {name} -f - --install-on {name} --set password=hunter2 --set image=one"
    );
    fleet.plugin(&create).stdin(manifests).succeeds().await?;
    fleet.hub.wait_exists(&first_work(cluster, &name)).await?;
    for (flags, shown) in [
        (format!("--install-on misspelt --cluster {cluster}"), "delete a/secret/key"),
        (format!("--set image=two --cluster {cluster}"), "pre-delete hooks"),
        ("--set password=hunter3".to_owned(), "*** (after)"),
    ] {
        let diff = fleet.plugin(&format!("addon diff {name} {flags}")).run().await?;
        assert!(
            diff.code == 1 && diff.stdout.contains(shown) && !diff.stdout.contains("hunter"),
            "{}{}",
            diff.stdout,
            diff.stderr
        );
    }
    Ok(())
}

#[tokio::test]
async fn a_hook_that_hangs_is_mended_by_changing_the_template_that_is_being_deleted() -> Result<()>
{
    let (fleet, name) = (fleet().await?, unique("mended"));
    let (hub, cluster) = (&fleet.hub, unique("mended"));
    hub.register(&cluster, json!({})).await?;
    let manifests = json!([settings("a", "page", ""), hook("broken")]);
    hub.create(&with_spec(template(&name), json!({"manifests": manifests}))).await?;
    hub.create(&with_spec(installation(&cluster, &name), json!({}))).await?;
    hub.wait_exists(&first_work(&cluster, &name)).await?;
    hub.delete(&template(&name)).await?;
    hub.wait_condition(&installation(&cluster, &name), "HookManifestCompleted", "False").await?;
    hub.patch(&template(&name), json!({"spec": {"manifests": [manifests[0]]}})).await?;
    hub.wait_gone(&template(&name)).await
}

fn hook(image: &str) -> Value {
    let pod = with_spec(
        object("v1", "Pod", "a", "hook"),
        json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": image}]}),
    );
    annotated(pod, kubework_api::addon::names::PRE_DELETE, "")
}
