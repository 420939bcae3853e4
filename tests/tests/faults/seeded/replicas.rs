//! Two agents that stand for election, and reach both clusters over links that fail on request.

use anyhow::{Result, ensure};
use kubework_tests::broker::{Broker, Mood};
use kubework_tests::{Agent, Cluster, ControlPlane, object};
use serde_json::json;

use crate::proxy::Proxy;

const ELECTION: [&str; 4] = [
    "--namespace=default",
    "--leader-election-lease-duration=5s",
    "--leader-election-renew-deadline=4s",
    "--leader-election-retry-period=500ms",
];

pub enum HubLink {
    Api(Proxy),
    Broker(Box<Broker>),
}

pub struct Replicas {
    pub to_hub: HubLink,
    pub to_spoke: Proxy,
    replicas: [Replica; 2],
}

struct Replica {
    agent: Agent,
    /// Where in the log its present process begins.
    start: usize,
}

impl Replica {
    fn has_logged(&self, words: &str) -> bool {
        self.agent.log()[self.start..].contains(words)
    }

    fn respawn(&mut self) -> Result<()> {
        self.agent.kill()?;
        self.start = self.agent.log().len();
        self.agent.respawn()
    }
}

impl Replicas {
    pub async fn start(plane: &ControlPlane, cluster: &str, to_hub: HubLink) -> Result<Self> {
        let to_spoke = Proxy::start(&plane.spoke, plane.spoke.kubeconfig()).await?;
        let start = async || {
            let agent = match &to_hub {
                HubLink::Api(proxy) => plane.agent(cluster).hub_kubeconfig(&proxy.kubeconfig),
                HubLink::Broker(broker) => plane.agent(cluster).broker(broker),
            };
            // The Lease goes past the proxy, or its renewals would use up the spoiled requests.
            let agent = agent.args(["--spoke-kubeconfig"]).args([&to_spoke.kubeconfig]);
            let agent = agent.with_leader_election().args(ELECTION).start().await?;
            anyhow::Ok(Replica { agent, start: 0 })
        };
        let replicas = [start().await?, start().await?];
        Ok(Self { to_hub, to_spoke, replicas })
    }

    pub fn heal(&self) {
        match &self.to_hub {
            HubLink::Api(proxy) => proxy.heal(),
            HubLink::Broker(broker) => broker.set(Mood::Disorderly),
        }
        self.to_spoke.heal();
    }

    /// Does a kubelet's part for a leader that could not renew the Lease.
    pub fn revive(&mut self) -> Result<()> {
        for replica in &mut self.replicas {
            if let Some(status) = replica.agent.exit_status()? {
                ensure!(replica.has_logged("the Lease"), "an agent ended by itself: {status}");
                replica.respawn()?;
            }
        }
        Ok(())
    }

    /// Kills the leader, if there is one. The other takes over when the Lease runs out.
    pub fn kill_leader(&mut self) -> Result<()> {
        self.leader().map_or(Ok(()), Replica::respawn)
    }

    /// Kills the leader, and spares the other the wait.
    pub async fn fail_over(&mut self, spoke: &Cluster) -> Result<()> {
        let lease = object("coordination.k8s.io/v1", "Lease", "default", "work-agent-lock");
        let holder = spoke.get(&lease).await?["spec"]["holderIdentity"].take();
        let Some(leader) = self.leader().filter(|_| !holder.is_null()) else { return Ok(()) };
        leader.respawn()?;
        let path = "/spec/holderIdentity";
        let release =
            json!([{"op": "test", "path": path, "value": holder}, {"op": "remove", "path": path}]);
        // If this fails, the Lease has changed hands already.
        let _ = spoke.patch(&lease, release).await;
        Ok(())
    }

    /// Has the leader finish what it is doing and hand over.
    pub async fn resign(&mut self) -> Result<()> {
        self.heal();
        let Some(leader) = self.leader() else { return Ok(()) };
        leader.agent.stop().await?;
        leader.respawn()
    }

    pub fn kill_standby(&mut self) -> Result<()> {
        let standby = self.replicas.iter_mut().find(|replica| !replica.has_logged("leading"));
        standby.map_or(Ok(()), Replica::respawn)
    }

    fn leader(&mut self) -> Option<&mut Replica> {
        self.replicas.iter_mut().find(|replica| replica.has_logged("leading"))
    }
}
