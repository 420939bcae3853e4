use anyhow::{Result, ensure};
use kubework_tests::{Tool, eventually, object, unique};
use serde_json::{Value, json};

use crate::fleet::*;

pub fn template(name: &str) -> Value {
    object("kubework.dev/v1alpha1", "TemplatedAddOn", "", name)
}

fn addon_command(fleet: &Fleet, line: &str) -> Tool {
    fleet.plugin(&format!("addon {line}"))
}

/// Waits until `addon list` shows this, leaving out the age.
pub async fn wait_listed(fleet: &Fleet, addon: &str, expected: &str) -> Result<()> {
    eventually(expected, || async {
        let table = addon_command(fleet, &format!("list {addon}")).succeeds().await?;
        let row = table.lines().nth(1).unwrap_or_default().split_whitespace().enumerate();
        ensure!(
            Vec::from_iter(row.filter(|(column, _)| *column != 4).map(|(_, cell)| cell)).join(" ")
                == expected,
            "{table}"
        );
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_templated_add_on_goes_from_enabled_to_available_through_changes_to_removed() -> Result<()>
{
    let (fleet, name) = (fleet().await?, unique("greeter"));
    let (hub, spoke, member) = (&fleet.hub, &fleet.spoke, fleet.join().await?);
    let cluster = &member.name;
    let create =
        format!("create {name} -f examples/addon/ --install-namespace {name} --set greeting=Hello");
    assert_eq!(addon_command(&fleet, &create).succeeds().await?, format!("{name} created\n"));
    assert!(addon_command(&fleet, &create).fails().await?.contains("--overwrite"));
    let enable = format!("enable {name} --cluster {cluster}");
    assert_eq!(
        addon_command(&fleet, &enable).succeeds().await?,
        format!("{cluster}/{name} enabled\n")
    );

    set_ready_replicas(spoke, &name, "greeter", 0).await?;
    wait_listed(
        &fleet,
        &name,
        &format!(
            "{name} {cluster} True False deployments.apps {name}/greeter has 0 of 1 pods ready"
        ),
    )
    .await?;
    set_ready_replicas(spoke, &name, "greeter", 1).await?;
    wait_listed(&fleet, &name, &format!("{name} {cluster} True True -")).await?;
    let metrics = fleet.controllers.metrics().await?;
    assert!(metrics.contains("\nkubework_addon_queue_depth "), "{metrics}");
    let reconciles = metrics.split_once("kubework_addon_reconcile_duration_seconds_count ");
    assert!(reconciles.is_some_and(|(_, count)| !count.starts_with('0')), "{metrics}");

    let page = object("v1", "ConfigMap", &name, "greeter");
    let shows = async |text: String| {
        spoke.wait_for(&page, &text, |page| page["data"]["index.html"] == text).await
    };
    shows(format!("Hello from {cluster} (dev)")).await?;
    hub.patch(&member.record, labels(json!({"env": "prod"}))).await?;
    shows(format!("Hello from {cluster} (prod)")).await?;
    addon_command(
        &fleet,
        &format!("create {name} -f examples/addon/ --overwrite --set greeting=Hi"),
    )
    .succeeds()
    .await?;
    shows(format!("Hi from {cluster} (prod)")).await?;
    let awkward = "a\"\nkind: Secret {{ 1 }}";
    addon_command(&fleet, &enable)
        .args(["--set", &format!("greeting={awkward}"), "--set", "replicas=3"])
        .succeeds()
        .await?;
    shows(format!("{awkward} from {cluster} (prod)")).await?;
    spoke
        .wait_for(&object("apps/v1", "Deployment", &name, "greeter"), "3 replicas", |web| {
            web["spec"]["replicas"] == 3
        })
        .await?;
    addon_command(&fleet, &enable).args(["--set", "replicas=1"]).succeeds().await?;
    let web = object("apps/v1", "Deployment", &name, "greeter");
    spoke.wait_for(&web, "1 replica", |web| web["spec"]["replicas"] == 1).await?;
    set_ready_replicas(spoke, &name, "greeter", 1).await?;
    addon_command(&fleet, &format!("create {name} -f examples/addon/ --overwrite --health none"))
        .succeeds()
        .await?;
    wait_listed(&fleet, &name, &format!("{name} {cluster} True - -")).await?;

    addon_command(&fleet, &format!("disable {name} --cluster {cluster}")).succeeds().await?;
    spoke.wait_gone(&page).await?;
    wait_listed(&fleet, &name, &format!("{name} - - - no cluster has it")).await
}

#[tokio::test]
async fn a_selector_installs_it_disable_keeps_it_off_and_deleting_it_cleans_up() -> Result<()> {
    let (fleet, name) = (fleet().await?, unique("selected"));
    let (hub, spoke, member) = (&fleet.hub, &fleet.spoke, fleet.join().await?);
    let (cluster, deployed) = (&member.name, settings(&member.name, &name, ""));
    let manifest = settings("{{ cluster.name }}", "{{ addon.name }}", "");
    addon_command(&fleet, &format!("create {name} -f - --install-on {name}"))
        .stdin(manifest.to_string())
        .succeeds()
        .await?;
    hub.patch(&member.record, labels(json!({&name: ""}))).await?;
    hub.wait_condition(&installation(cluster, &name), "Available", "True").await?;

    addon_command(&fleet, &format!("disable {name} --cluster {cluster}")).succeeds().await?;
    spoke.wait_gone(&deployed).await?;
    hub.wait_gone(&installation(cluster, &name)).await?;
    addon_command(&fleet, &format!("enable {name} --cluster {cluster}")).succeeds().await?;
    spoke.wait_exists(&deployed).await?;
    assert_eq!(
        hub.get(&member.record).await?["metadata"]["annotations"]["kubework.dev/disabled-addons"],
        Value::Null
    );

    hub.delete(&template(&name)).await?;
    hub.wait_gone(&template(&name)).await?;
    assert!(
        !hub.exists(&hub_wide(&name)).await? && !hub.exists(&installation(cluster, &name)).await?
    );
    spoke.wait_gone(&deployed).await
}

#[tokio::test]
async fn a_render_error_becomes_an_event() -> Result<()> {
    let (fleet, name) = (fleet().await?, unique("unset"));
    let (hub, cluster) = (&fleet.hub, fleet.hub.namespace("unset").await?);
    hub.create(&managed_cluster(&cluster)).await?;
    let spec = json!({"manifests": [settings("a", "b", "{{ values.unset }}")]});
    hub.create(&with_spec(template(&name), spec)).await?;
    hub.create(&with_spec(installation(&cluster, &name), json!({}))).await?;
    let columns = "-o=custom-columns=:.type,:.involvedObject.namespace,:.message";
    let about = format!("--field-selector=reason=AddOnFailed,involvedObject.name={name}");
    eventually("the Event", || async {
        let events =
            hub.kubectl(["get", "events", "-n", HUB_NAMESPACE, &about, columns]).succeeds().await?;
        let tells = |line: &str| {
            ["Warning", &cluster, "{{ values.unset }} is undefined"]
                .iter()
                .all(|part| line.contains(part))
        };
        ensure!(events.lines().any(tells), "{events}");
        Ok(())
    })
    .await?;
    hub.delete(&template(&name)).await?;
    hub.wait_gone(&template(&name)).await
}

#[tokio::test]
async fn an_add_on_that_belongs_to_someone_else_is_left_alone() -> Result<()> {
    let (fleet, name) = (fleet().await?, unique("foreign"));
    let (hub, cluster) = (&fleet.hub, fleet.hub.namespace("foreign").await?);
    hub.create(&managed_cluster(&cluster)).await?;
    let mut work = kubework_tests::work(
        &cluster,
        &format!("addon-{name}-deploy-0"),
        [settings("a", "theirs", "")],
    );
    work["metadata"]["labels"] = json!({"open-cluster-management.io/addon-name": name});
    let mut theirs = Vec::new();
    for object in [
        with_spec(hub_wide(&name), json!({})),
        with_spec(installation(&cluster, &name), json!({})),
        work,
    ] {
        theirs.push(hub.create(&object).await?);
    }
    let refusal =
        addon_command(&fleet, &format!("create {name} -f examples/addon/")).fails().await?;
    assert!(refusal.contains("is not a templated one"), "{refusal}");

    // Its cache has the other add-on once it has served one that was created later.
    let (later, spec) = (unique("later"), json!({"manifests": [settings("a", "ours", "")]}));
    hub.create(&with_spec(template(&later), spec.clone())).await?;
    hub.wait_condition(&template(&later), "Accepted", "True").await?;
    hub.create(&with_spec(template(&name), spec)).await?;
    wait_reason(hub, &template(&name), "Accepted", "NameTaken").await?;
    hub.delete(&template(&name)).await?;
    hub.wait_gone(&template(&name)).await?;
    for object in theirs {
        assert_eq!(
            hub.get(&object).await?["metadata"]["resourceVersion"],
            object["metadata"]["resourceVersion"]
        );
    }
    Ok(())
}

#[tokio::test]
async fn defining_an_add_on_takes_the_right_to_write_works_everywhere() -> Result<()> {
    let (fleet, name) = (fleet().await?, unique("guarded"));
    let hub = &fleet.hub;
    let rule = |group, resource, verbs: &[&str]| json!({"apiGroups": [group], "resources": [resource], "verbs": verbs});
    let own = [
        rule("kubework.dev", "templatedaddons", &["*"]),
        rule("addon.open-cluster-management.io", "clustermanagementaddons", &["get"]),
    ];
    let works = json!([rule(
        "work.open-cluster-management.io",
        "manifestworks",
        &["create", "update", "delete"]
    )]);
    let (author, other) = (unique("author"), unique("other"));
    for user in [&author, &other] {
        hub.grant(user, "", json!(own)).await?;
        hub.grant(user, "default", works.clone()).await?;
    }
    hub.grant(&author, "", works).await?;
    let create = |user: &str, flags: &str| {
        let line = format!("create {name} -f examples/addon/ {flags}");
        addon_command(&fleet, &line).kubeconfig(hub.user_kubeconfig(user, &[]).unwrap())
    };
    let lacks = format!(
        "{other} lacks these verbs on manifestworks in all namespaces: create, update, delete"
    );
    assert!(create(&other, "--set a=1").fails().await?.contains(&lacks));
    create(&author, "--set a=1").succeeds().await?;
    assert!(create(&other, "--set a=2 --overwrite").fails().await?.contains(&lacks));
    let delete = hub
        .kubectl(["delete", "templatedaddon", &name])
        .kubeconfig(hub.user_kubeconfig(&other, &[])?);
    assert!(delete.fails().await?.contains(&lacks));
    Ok(())
}

#[tokio::test]
async fn mistakes_are_refused_with_their_cause() -> Result<()> {
    let fleet = fleet().await?;
    for (line, input, cause) in [
        (
            "create a -f -",
            settings("a", "b", "{{ clutser.name }}").to_string(),
            "spec.manifests[0].data.text: there is no variable clutser",
        ),
        (
            "create a -f -",
            "apiVersion: v1\nkind: Namespace\n".into(),
            "needs a string in metadata.name",
        ),
        (
            "create a -f -",
            "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: {{ addon.name }}\n".into(),
            ":4:",
        ),
        ("enable absent --cluster a", String::new(), "the hub has no add-on absent"),
    ] {
        let refusal = addon_command(&fleet, line).stdin(input).fails().await?;
        assert!(refusal.contains(cause), "{refusal}");
    }
    let refusal = fleet.spoke.kubectl(["work", "addon", "list"]).fails().await?;
    assert!(refusal.contains("--set addons.enabled=true"), "{refusal}");
    Ok(())
}
