//! History does not matter: after any run of edits, adoptions, version moves, schema changes, hand
//! edits and controllers' additions, an object is what a fresh create of its last manifest gives.
//!
//! The API server is the oracle. `KUBEWORK_HISTORIES` says how many histories to run, and
//! `KUBEWORK_HISTORY_SEED` picks them.
#![cfg(test)]

mod compare;
mod history;
mod manifests;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use futures::future::{ready, try_join_all};
use futures::{StreamExt, stream};
use kubework_tests::{ControlPlane, Options, eventually, unique, work};
use serde_json::{Value, json};

use crate::history::History;
use crate::manifests::widget_crd;

/// So many histories share a work, and go in step.
const IN_A_WORK: u64 = 25;
const STEPS: usize = 5;

fn setting(name: &str, default: u64) -> Result<u64> {
    std::env::var(name).map_or(Ok(default), |text| text.parse().context(name.to_owned()))
}

#[tokio::test]
async fn an_object_ends_up_as_a_fresh_create_would_give_it() -> Result<()> {
    let (first, count) =
        (setting("KUBEWORK_HISTORY_SEED", 1)?, setting("KUBEWORK_HISTORIES", 100)?);
    let plane = ControlPlane::start(Options::default()).await?;
    let cluster = plane.hub.namespace("cluster").await?;
    let _agent = plane.agent(&cluster).start().await?;
    let (plane, cluster) = (&plane, &cluster);
    let runs = stream::iter(first..first + count.div_ceil(IN_A_WORK)).map(|seed| async move {
        match run(plane, cluster, seed).await {
            Ok(()) => eprintln!("seed {seed}: {IN_A_WORK} objects as if fresh"),
            Err(error) => {
                eprintln!("seed {seed} failed: {error:#}");
                return Some(seed);
            }
        }
        None
    });
    let failed: Vec<u64> = runs.buffer_unordered(4).filter_map(ready).collect().await;
    ensure!(failed.is_empty(), "these seeds failed: {failed:?}");
    Ok(())
}

async fn run(plane: &ControlPlane, cluster: &str, seed: u64) -> Result<()> {
    let (hub, spoke, mut rng) = (&plane.hub, &plane.spoke, Rng::with_seed(seed));
    let (namespace, group) =
        (spoke.namespace("app").await?, format!("{}.example.com", unique("h")));
    let schema_grows_at = rng.usize(1..STEPS);
    spoke.install_crd(&widget_crd(&group, false)).await?;
    let start = |number| History::new(rng.fork(), &group, &namespace, &format!("o{number}"));
    let mut histories = Vec::from_iter((0..IN_A_WORK).map(start));
    try_join_all(histories.iter_mut().map(|history| history.maybe_preinstall(spoke))).await?;

    let (name, mut stated) = (unique("work"), Value::Null);
    for step in 0..STEPS {
        let has_grown = step >= schema_grows_at;
        histories
            .iter_mut()
            .filter(|_| step > 0)
            .for_each(|history| history.maybe_restate(has_grown));
        let manifests = histories.iter().map(|history| history.manifest.clone());
        stated = work(cluster, &name, manifests.chain([widget_crd(&group, has_grown)]));
        stated["spec"]["manifestConfigs"] =
            json!(Vec::from_iter(histories.iter().map(History::config)));
        hub.apply(&stated).await?;
        if let Err(error) = hub.wait_condition(&stated, "Applied", "True").await {
            let live = hub.get(&stated).await?;
            let message = kubework_tests::condition(&live, "Applied")["message"].to_string();
            let named =
                histories.iter().find(|history| message.contains(&format!("/{}:", history.name())));
            return Err(
                named.map_or(error, |history| anyhow::anyhow!("{message}\n{}", history.story()))
            );
        }
        try_join_all(histories.iter_mut().map(|history| history.maybe_disturb(spoke))).await?;
    }
    try_join_all(histories.iter().map(async |history| {
        let check = || async { compare::with_fresh_create(plane, &stated, history).await };
        eventually("the object to be as if fresh", check).await.with_context(|| history.story())
    }))
    .await?;
    hub.wait_condition(&stated, "Applied", "True").await?;
    hub.delete(&stated).await?;
    hub.wait_gone(&stated).await
}
