//! A manager's caches do not keep pace with each other. These tests hold one of them back.

use std::time::Duration;

use anyhow::{Result, ensure};
use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::response::Response;
use futures::StreamExt;
use kube::Client;
use kube::core::Selector;
use kubework_addon::{Install, Options, Target};
use kubework_api::addon::names;
use kubework_tests::{Cluster, client_for, consistently, eventually, object};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::fleet::*;
use crate::hooks::hook_pod;

/// Holds back the watch events of one resource.
#[derive(Clone)]
struct Lag(watch::Sender<Option<&'static str>>);

impl Lag {
    /// Runs an add-on's manager whose watches can be held back.
    async fn manage(
        fleet: &Fleet,
        options: Options,
        render: impl Fn(&Target) -> Result<Vec<Value>> + Send + Sync + 'static,
    ) -> Result<Self> {
        let hub = client_for(&fleet.hub.audited_kubeconfig(&options.name)?).await?;
        let lag = Self(watch::Sender::new(None));
        let relay = lag.clone();
        let router = Router::new().fallback(async move |request| relay.pass(hub, request).await);
        manage_through(Client::new(router, "default"), options, render)?;
        Ok(lag)
    }

    fn hold(&self, plural: &'static str) {
        self.0.send_replace(Some(plural));
    }

    fn catch_up(&self) {
        self.0.send_replace(None);
    }

    async fn pass(self, hub: Client, request: Request) -> Response {
        let (head, body) = request.into_parts();
        let watched = head.uri.query().is_some_and(|query| query.contains("watch=true"));
        let watched = watched.then(|| head.uri.path().rsplit('/').next().unwrap().to_owned());
        let request = Request::from_parts(head, to_bytes(body, usize::MAX).await.unwrap().into());
        let response = hub.send(request).await.unwrap().map(Body::new);
        let Some(watched) = watched else { return response };
        response.map(|events| {
            Body::from_stream(events.into_data_stream().then(move |chunk| {
                let (mut held, watched) = (self.0.subscribe(), watched.clone());
                async move {
                    drop(held.wait_for(|held| *held != Some(&watched)).await);
                    chunk
                }
            }))
        })
    }
}

/// Checks that the manager of `addon` creates no more than it has: `count` of `plural`.
async fn creates_only(hub: &Cluster, addon: &str, plural: &str, count: usize) -> Result<()> {
    let check = async |holds: fn(&usize, &usize) -> bool| {
        let mut created = hub.requests_of(addon)?;
        created.retain(|request| request.code == 201 && request.resource == plural);
        ensure!(holds(&created.len(), &count), "{created:?}");
        Ok(())
    };
    eventually("the audit log to hold the first ones", || check(usize::ge)).await?;
    consistently(Duration::from_secs(2), "nothing created again", || check(usize::eq)).await
}

fn one_object(target: &Target) -> Result<Vec<Value>> {
    Ok(vec![settings(target.cluster_name(), "a", "")])
}

#[tokio::test]
async fn a_hook_that_has_succeeded_does_not_run_again() -> Result<()> {
    let (fleet, (name, options)) = (fleet().await?, new_addon());
    let (hub, spoke, member) = (&fleet.hub, &fleet.spoke, fleet.join().await?);
    let host = fleet.join().await?;
    let render = |target: &Target| {
        let hosting = target.hosting_cluster.as_deref().unwrap();
        let hosted = [settings(hosting, "agent", ""), hook_pod(hosting)];
        Ok(hosted.map(|object| annotated(object, names::HOSTED_LOCATION, "hosting")).into())
    };
    let lag = Lag::manage(&fleet, Options { hosted: true, ..options }, render).await?;
    let addon = with_spec(installation(&member.name, &name), json!({}));
    hub.apply(&annotated(addon.clone(), names::HOSTING_CLUSTER, &host.name)).await?;
    hub.wait_condition(&addon, "Available", "True").await?;
    hub.delete(&addon).await?;
    let hook = spoke.wait_exists(&object("v1", "Pod", &host.name, "drain")).await?;
    creates_only(hub, &name, "manifestworks", 2).await?;

    lag.hold("managedclusteraddons");
    spoke.patch_status(&hook, json!({"phase": "Succeeded"})).await?;
    let hook_work = host.work(&format!("addon-{name}-pre-delete-hosting-{}", member.name));
    eventually("the hub to learn of it", || async {
        let is_pending =
            |work: Value| !work["status"].to_string().contains(r#""string":"Succeeded""#);
        ensure!(!hub.get(&hook_work).await.is_ok_and(is_pending));
        Ok(())
    })
    .await?;
    creates_only(hub, &name, "manifestworks", 2).await?;

    lag.catch_up();
    hub.wait_gone(&addon).await?;
    spoke.wait_gone(&settings(&host.name, "agent", "")).await?;
    spoke.wait_gone(&hook).await?;
    creates_only(hub, &name, "manifestworks", 2).await
}

#[tokio::test]
async fn a_work_that_the_collector_took_is_not_created_again() -> Result<()> {
    let (fleet, (name, options)) = (fleet_with_collector().await?, new_addon());
    let (hub, member) = (&fleet.hub, fleet.join().await?);
    let lag = Lag::manage(&fleet, options, one_object).await?;
    let addon = fleet.enable(&member, &name).await?;
    hub.wait_condition(&addon, "Available", "True").await?;

    lag.hold("managedclusteraddons");
    hub.delete(&addon).await?;
    hub.wait_gone(&member.work(&format!("addon-{name}-deploy-0"))).await?;
    creates_only(hub, &name, "manifestworks", 1).await
}

#[tokio::test]
async fn an_orphaned_work_does_not_get_its_owner_back() -> Result<()> {
    let (fleet, (name, options)) = (fleet_with_collector().await?, new_addon());
    let (hub, member) = (&fleet.hub, fleet.join().await?);
    let lag = Lag::manage(&fleet, options, one_object).await?;
    let addon = fleet.enable(&member, &name).await?;
    hub.wait_condition(&addon, "Available", "True").await?;
    let work = member.work(&format!("addon-{name}-deploy-0"));
    let uid = hub.get(&work).await?["metadata"]["uid"].clone();

    lag.hold("managedclusteraddons");
    fleet.delete_orphaning(&addon).await?;
    let is_kept = || async {
        let metadata = &hub.get(&work).await?["metadata"];
        ensure!(metadata["uid"] == uid && metadata["ownerReferences"].is_null(), "{metadata}");
        ensure!(metadata["deletionTimestamp"].is_null(), "{metadata}");
        Ok(())
    };
    consistently(Duration::from_secs(2), "the work to stay", is_kept).await?;
    lag.catch_up();
    consistently(Duration::from_secs(1), "the work to stay", is_kept).await
}

/// Starts an add-on that installs itself on one new cluster, and waits until it has.
async fn self_installing(fleet: &Fleet) -> Result<(String, Value, Value, Lag)> {
    let (hub, (name, options)) = (&fleet.hub, new_addon());
    let cluster = hub.namespace("selected").await?;
    let mut record = managed_cluster(&cluster);
    record["metadata"]["labels"] = json!({&name: "yes"});
    hub.create(&record).await?;
    let install = Install::Selector(Selector::from_iter([(name.clone(), "yes".to_owned())]));
    let lag = Lag::manage(fleet, Options { install, ..options }, |_| Ok(vec![])).await?;
    let addon = installation(&cluster, &name);
    hub.wait_condition(&addon, "RegistrationApplied", "True").await?;
    Ok((name, record, addon, lag))
}

#[tokio::test]
async fn an_add_on_that_was_removed_everywhere_is_not_installed_again() -> Result<()> {
    let fleet = fleet_with_collector().await?;
    let (name, _, addon, lag) = self_installing(&fleet).await?;
    lag.hold("clustermanagementaddons");
    fleet.hub.delete(&hub_wide(&name)).await?;
    fleet.hub.wait_gone(&addon).await?;
    creates_only(&fleet.hub, &name, "managedclusteraddons", 1).await
}

#[tokio::test]
async fn a_cluster_that_has_just_opted_out_does_not_get_the_add_on_again() -> Result<()> {
    let fleet = fleet().await?;
    let (name, record, addon, lag) = self_installing(&fleet).await?;
    lag.hold("managedclusters");
    fleet.hub.patch(&record, annotated(json!({}), names::DISABLED_ADDONS, &name)).await?;
    fleet.hub.delete(&addon).await?;
    creates_only(&fleet.hub, &name, "managedclusteraddons", 1).await
}
