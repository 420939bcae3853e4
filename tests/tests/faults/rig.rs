//! An agent that reaches both clusters through proxies.

use std::path::Path;

use anyhow::Result;
use kubework_tests::{Agent, ControlPlane};

use crate::proxy::Proxy;

pub struct Rig {
    /// The hub's namespace, and the agent's id.
    pub cluster: String,
    pub agent: Agent,
    pub to_hub: Proxy,
    pub to_spoke: Proxy,
}

impl Rig {
    pub async fn start(plane: &ControlPlane, args: &[&str]) -> Result<Self> {
        Self::start_as(plane, [plane.hub.kubeconfig(), plane.spoke.kubeconfig()], args).await
    }

    /// Starts an agent that acts as the users of a hub's and a spoke's kubeconfig.
    pub async fn start_as(
        plane: &ControlPlane,
        [hub, spoke]: [&Path; 2],
        args: &[&str],
    ) -> Result<Self> {
        let cluster = plane.hub.namespace("cluster").await?;
        let to_hub = Proxy::start(&plane.hub, hub).await?;
        let to_spoke = Proxy::start(&plane.spoke, spoke).await?;
        let agent = plane.agent(&cluster).hub_kubeconfig(&to_hub.kubeconfig);
        let agent = agent.spoke_kubeconfig(&to_spoke.kubeconfig).args(args).start().await?;
        Ok(Self { cluster, agent, to_hub, to_spoke })
    }
}
