//! What goes wrong.

use anyhow::Result;
use fastrand::Rng;
use kubework_tests::ControlPlane;
use kubework_tests::broker::{Broker, Mood};

use super::replicas::{HubLink, Replicas};
use crate::proxy::Spoil;

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    KillLeader,
    FailOver,
    Resign,
    KillStandby,
    Hub(Outage),
    Spoke(Outage),
}

#[derive(Clone, Copy, Debug)]
pub enum Outage {
    Restart,
    Cut,
    TakeDown,
    Stall,
    ExpireWatches,
    Spoil(Spoil, usize),
}

impl Fault {
    pub fn random(rng: &mut Rng) -> Self {
        match rng.u8(..100) {
            0 => Self::KillLeader,
            1..11 => Self::FailOver,
            11..14 => Self::Resign,
            14..17 => Self::KillStandby,
            17..42 => Self::Hub(Outage::random(rng)),
            _ => Self::Spoke(Outage::random(rng)),
        }
    }

    pub async fn strike(self, plane: &ControlPlane, agents: &mut Replicas) -> Result<()> {
        let (outage, cluster, proxy) = match self {
            Self::KillLeader => return agents.kill_leader(),
            Self::FailOver => return agents.fail_over(&plane.spoke).await,
            Self::Resign => return agents.resign().await,
            Self::KillStandby => return agents.kill_standby(),
            Self::Hub(outage) => match &agents.to_hub {
                HubLink::Api(proxy) => (outage, &plane.hub, proxy),
                HubLink::Broker(broker) => return outage.strike_broker(plane, broker).await,
            },
            Self::Spoke(outage) => (outage, &plane.spoke, &agents.to_spoke),
        };
        match outage {
            Outage::Restart => cluster.restart().await?,
            Outage::Cut => proxy.cut(),
            Outage::TakeDown => proxy.take_down(),
            Outage::Stall => proxy.stall(),
            Outage::ExpireWatches => proxy.expire_watches(),
            Outage::Spoil(spoil, count) => (0..count).for_each(|_| proxy.spoil(spoil)),
        }
        Ok(())
    }
}

impl Outage {
    async fn strike_broker(self, plane: &ControlPlane, broker: &Broker) -> Result<()> {
        match self {
            Self::Restart => plane.hub.restart().await?,
            Self::Cut => broker.cut(),
            Self::TakeDown => broker.set(Mood::Down),
            Self::Stall => broker.set(Mood::Silent),
            Self::ExpireWatches | Self::Spoil(Spoil::TooManyRequests, _) => broker.set(Mood::Empty),
            Self::Spoil(spoil, count) => broker.fail(count, spoil == Spoil::LostAnswer),
        }
        Ok(())
    }

    fn random(rng: &mut Rng) -> Self {
        let spoils =
            [Spoil::Conflict, Spoil::TooManyRequests, Spoil::ServerError, Spoil::LostAnswer];
        match rng.u8(..200) {
            0 => Self::Restart,
            1..30 => Self::Cut,
            30..40 => Self::TakeDown,
            40..64 => Self::Stall,
            64..88 => Self::ExpireWatches,
            _ => Self::Spoil(rng.choice(spoils).unwrap(), rng.usize(1..4)),
        }
    }
}
