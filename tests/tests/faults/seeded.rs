//! Random edits and random faults, in rounds. After each round the clusters must match the model.
//!
//! `KUBEWORK_FAULT_SEED` picks the edits and faults, and `KUBEWORK_FAULTS` says how many faults there
//! are. The seed fixes their order, but not where in the agent's work each one lands.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use kubework_tests::{Cluster, ControlPlane, Options, api_status, eventually, object};
use serde_json::json;

use crate::model::{Model, NAMESPACES, VERSION, Write};
use crate::proxy::{Proxy, Spoil};
use crate::rig::Rig;
use crate::verify::Snapshot;

const FAULTS_PER_ROUND: u64 = 6;

#[derive(Clone, Copy, Debug)]
enum Fault {
    KillAgent,
    /// It stays down for the rest of the round.
    StopAgent,
    RestartApiServer,
    Cut,
    TakeDown,
    Stall,
    ExpireWatches,
    Spoil(Spoil, usize),
}

impl Fault {
    fn random(rng: &mut Rng) -> Self {
        let spoils =
            [Spoil::Conflict, Spoil::TooManyRequests, Spoil::ServerError, Spoil::LostAnswer];
        match rng.u8(..100) {
            0..2 => Self::RestartApiServer,
            2..18 => Self::KillAgent,
            18..22 => Self::StopAgent,
            22..34 => Self::Cut,
            34..38 => Self::TakeDown,
            38..46 => Self::Stall,
            46..56 => Self::ExpireWatches,
            _ => Self::Spoil(rng.choice(spoils).unwrap(), rng.usize(1..4)),
        }
    }

    async fn strike(self, rig: &Rig, cluster: &Cluster, proxy: &Proxy) -> Result<()> {
        match self {
            Self::KillAgent => rig.agent.respawn()?,
            Self::StopAgent => rig.agent.kill()?,
            Self::RestartApiServer => cluster.restart().await?,
            Self::Cut => proxy.cut(),
            Self::TakeDown => proxy.take_down(),
            Self::Stall => proxy.stall(),
            Self::ExpireWatches => proxy.expire_watches(),
            Self::Spoil(spoil, count) => (0..count).for_each(|_| proxy.spoil(spoil)),
        }
        Ok(())
    }
}

fn setting(name: &str, default: u64) -> Result<u64> {
    std::env::var(name).map_or(Ok(default), |text| text.parse().context(name.to_owned()))
}

#[tokio::test]
async fn the_spoke_matches_the_model_after_random_faults() -> Result<()> {
    let (seed, faults) = (setting("KUBEWORK_FAULT_SEED", 1)?, setting("KUBEWORK_FAULTS", 48)?);
    // A control plane of its own, since it restarts the API servers. With no garbage collector on
    // it, whatever the agent leaves behind shows.
    let plane = ControlPlane::start(Options::default()).await?;
    let rig = Rig::start(&plane, &[]).await?;
    let mut model = Model::new(&rig.cluster);
    for namespace in NAMESPACES {
        plane.spoke.create(&object("v1", "Namespace", "", namespace)).await?;
    }
    for foreign in model.foreign_objects() {
        plane.spoke.create(&foreign).await?;
    }
    model.settle(Snapshot::take(&plane, &model).await?.uids());

    let mut rng = Rng::with_seed(seed);
    let rounds = faults.div_ceil(FAULTS_PER_ROUND);
    for number in 1..=rounds {
        let outcome = round(&plane, &rig, &mut model, &mut rng).await;
        let place = format!("seed {seed}, round {number} of {rounds}");
        let quiet = outcome.with_context(|| format!("{place}:\n{}", model.story.join("\n")))?;
        model.settle(quiet.uids());
        eprintln!("{place}: as modelled");
    }
    Ok(())
}

async fn round(
    plane: &ControlPlane,
    rig: &Rig,
    model: &mut Model,
    rng: &mut Rng,
) -> Result<Snapshot> {
    let mut is_stopped = false;
    for _ in 0..FAULTS_PER_ROUND {
        for _ in 0..rng.usize(1..3) {
            for write in model.edit(rng) {
                carry_out(plane, write).await?;
            }
        }
        // Short pauses land a fault in the middle of the agent's work, and long ones after it.
        tokio::time::sleep(Duration::from_millis(1 << rng.u8(..9))).await;
        let (cluster, proxy) = if rng.u8(..3) == 0 {
            (&plane.hub, &rig.to_hub)
        } else {
            (&plane.spoke, &rig.to_spoke)
        };
        let fault = Fault::random(rng);
        model.story.push(format!("  {fault:?} ({})", cluster.name()));
        ensure!(is_stopped || rig.agent.exit_status()?.is_none(), "the agent ended by itself");
        fault.strike(rig, cluster, proxy).await?;
        is_stopped =
            matches!(fault, Fault::StopAgent) || (is_stopped && !matches!(fault, Fault::KillAgent));
    }
    rig.to_hub.heal();
    rig.to_spoke.heal();
    if is_stopped {
        rig.agent.respawn()?;
    }
    let model = &*model;
    let quiet = eventually("the clusters to match the model", || async {
        let snapshot = Snapshot::take(plane, model).await?;
        // A loss is final, so there is no point in waiting on.
        if snapshot.check_nothing_is_lost(model).is_ok() {
            snapshot.check_converged(model)?;
        }
        Ok(snapshot)
    });
    let snapshot = quiet.await?;
    snapshot.check_nothing_is_lost(model)?;
    Ok(snapshot)
}

async fn carry_out(plane: &ControlPlane, write: Write) -> Result<()> {
    match write {
        Write::PutWork(work) => plane.hub.apply(&work).await.map(drop),
        Write::DeleteWork(work) => plane.hub.delete(&work).await,
        Write::DeleteByHand(object) => plane.spoke.delete(&object).await,
        Write::EditByHand(object) => {
            let edit = json!({"metadata": {"labels": {VERSION: "edited"}}});
            match plane.spoke.patch_as("kubectl-edit", &object, edit).await {
                Err(error) if api_status(&error).is_some_and(|status| status.code == 404) => Ok(()),
                edited => edited.map(drop),
            }
        }
    }
}
