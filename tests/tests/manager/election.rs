use std::future::pending;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kubework_manager::{CancellationToken, ClientOptions, Cluster, Manager, Source};
use kubework_tests::{consistently, object};
use serde_json::json;
use tokio::sync::mpsc::unbounded_channel;

use crate::relay::Relay;
use crate::{Running, flags, manager, plane, soon};

/// So long that a test passes only if nothing waits for the Lease to expire, or for a poll.
const PATIENT: &str = "--leader-election-lease-duration=1h --leader-election-renew-deadline=50m \
                       --leader-election-retry-period=40m";
const HASTY: &str = "--leader-election-lease-duration=8s --leader-election-renew-deadline=6s \
                     --leader-election-retry-period=300ms";

/// A process whose controller reports its progress, and ends only when it is allowed to.
struct Replica {
    running: Running,
    cluster: Cluster,
    started: CancellationToken,
    may_finish: CancellationToken,
    gone: CancellationToken,
}

impl Replica {
    async fn start(kubeconfig: &Path, namespace: &str, timing: &str) -> Result<Self> {
        Self::of(manager(), kubeconfig, namespace, timing).await
    }

    async fn of(
        mut manager: Manager,
        kubeconfig: &Path,
        namespace: &str,
        timing: &str,
    ) -> Result<Self> {
        let source = Source::new(Some(kubeconfig.into()));
        let cluster = manager.connect("home", source, ClientOptions::default()).await?;
        manager.elect(&cluster, namespace, "lock", &flags(timing))?;
        let tokens = [(); 3].map(|()| CancellationToken::new());
        let [started, may_finish, gone] = tokens.clone();
        manager.controller("test", |stop| async move {
            let _gone = gone.drop_guard();
            started.cancel();
            tokio::join!(stop.cancelled(), may_finish.cancelled());
            Ok(())
        });
        let [started, may_finish, gone] = tokens;
        Ok(Self { running: Running::start(manager), cluster, started, may_finish, gone })
    }

    async fn stands_by_for(&self, seconds: u64) -> Result<()> {
        consistently(Duration::from_secs(seconds), "standing by", || async {
            ensure!(!self.started.is_cancelled(), "it leads");
            Ok(())
        })
        .await
    }
}

#[tokio::test]
async fn a_clean_stop_hands_over_at_once_but_not_before_the_controller_has_drained() -> Result<()> {
    let plane = plane().await?;
    let namespace = plane.hub.namespace("handover").await?;
    let first = Replica::start(plane.hub.kubeconfig(), &namespace, PATIENT).await?;
    soon(first.started.cancelled()).await;
    let second = Replica::start(plane.hub.kubeconfig(), &namespace, PATIENT).await?;

    first.running.stop.cancel();
    second.stands_by_for(2).await?;
    first.may_finish.cancel();
    first.running.ended().await?;
    soon(second.started.cancelled()).await;
    Ok(())
}

#[tokio::test]
async fn the_controllers_wait_for_a_list_from_after_the_election() -> Result<()> {
    let plane = plane().await?;
    let namespace = plane.hub.namespace("relist").await?;
    let (mut manager, (begun, mut lists)) = (manager(), unbounded_channel());
    manager.cache("test", move |listed| {
        begun.send(listed).unwrap();
        pending()
    });
    let replica = Replica::of(manager, plane.hub.kubeconfig(), &namespace, PATIENT).await?;
    let before = soon(lists.recv()).await.unwrap();
    before.pass();
    let after = soon(lists.recv()).await.unwrap();
    before.pass();
    replica.stands_by_for(1).await?;
    after.pass();
    soon(replica.started.cancelled()).await;
    Ok(())
}

#[tokio::test]
async fn a_leader_that_is_cut_off_stops_writing_before_another_starts() -> Result<()> {
    let plane = plane().await?;
    let namespace = plane.hub.namespace("partition").await?;
    let relay = Relay::to(&plane.hub, &plane.sandbox).await?;
    let first = Replica::start(&relay.kubeconfig, &namespace, HASTY).await?;
    soon(first.started.cancelled()).await;
    let second = Replica::start(plane.hub.kubeconfig(), &namespace, HASTY).await?;
    second.stands_by_for(1).await?;

    relay.silence.cancel();
    soon(second.started.cancelled()).await;
    assert!(first.gone.is_cancelled());
    let stray = Api::<ConfigMap>::namespaced(first.cluster.client(), &namespace);
    let error = stray.delete("a", &Default::default()).await.unwrap_err().to_string();
    assert!(error.contains("no longer holds the Lease"), "{error}");
    let error = first.running.ended().await.unwrap_err().to_string();
    assert!(error.contains("not renewed in time"), "{error}");
    Ok(())
}

#[tokio::test]
async fn a_leader_survives_its_leases_deletion_and_yields_to_a_new_holder() -> Result<()> {
    let plane = plane().await?;
    let namespace = plane.hub.namespace("edits").await?;
    let timing = "--leader-election-retry-period=200ms";
    let leader = Replica::start(plane.hub.kubeconfig(), &namespace, timing).await?;
    let lease = object("coordination.k8s.io/v1", "Lease", &namespace, "lock");
    soon(leader.started.cancelled()).await;

    plane.hub.delete(&lease).await?;
    plane.hub.wait_exists(&lease).await?;
    assert!(!leader.gone.is_cancelled());

    plane.hub.patch(&lease, json!({"spec": {"holderIdentity": "other"}})).await?;
    let error = leader.running.ended().await.unwrap_err().to_string();
    assert!(error.contains("another replica holds it"), "{error}");
    assert_eq!(plane.hub.get(&lease).await?["spec"]["holderIdentity"], "other");
    Ok(())
}
