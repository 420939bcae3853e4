//! Works from a gRPC broker.

mod connecting;
mod events;
mod losses;
mod memory;

use std::ops::Deref;

use anyhow::{Result, ensure};
use kubework_tests::broker::{Broker, CloudEvent};
use kubework_tests::eventually;
use prost::Message;
use serde_json::{Value, json};

use crate::scene::*;

/// A scene whose agent can take its works either way.
struct Brokered {
    scene: Scene,
    broker: Broker,
}

impl Deref for Brokered {
    type Target = Scene;

    fn deref(&self) -> &Scene {
        &self.scene
    }
}

impl Brokered {
    async fn without_agent() -> Result<Self> {
        let scene = Scene::without_agent().await?;
        Ok(Self { broker: Broker::start(scene.plane, &scene.cluster).await?, scene })
    }

    async fn start(args: &[&str]) -> Result<Self> {
        Self::without_agent().await?.over_grpc(args).await
    }

    async fn over_grpc(self, args: &[&str]) -> Result<Self> {
        let Self { scene, broker } = self;
        Ok(Self { scene: scene.with_agent(|it| it.broker(&broker).args(args)).await?, broker })
    }

    async fn over_kube(self, args: &[&str]) -> Result<Self> {
        Ok(Self { scene: self.scene.with_agent(|it| it.args(args)).await?, ..self })
    }

    /// The work's record under the gRPC driver.
    fn record(&self, work: &Value) -> Value {
        let name =
            kubework_api::record_name(&kubework_api::hub_hash(self.broker.url()), name(work));
        with(&self.record_of(work), json!({"metadata": {"name": name}}))
    }

    fn send(&self, event: &CloudEvent) {
        self.broker.send(&event.encode_to_vec());
    }

    fn count(&self, suffix: &str) -> usize {
        self.broker.published().iter().filter(|it| it.event_type.ends_with(suffix)).count()
    }

    async fn wait_published(&self, suffix: &str, count: usize) -> Result<()> {
        eventually(&format!("{count} events of {suffix}"), || async {
            ensure!(self.count(suffix) >= count, "only {}", self.count(suffix));
            Ok(())
        })
        .await
    }

    /// Waits until the broker has heard of the work's present generation, and gives that event.
    async fn event_of(&self, live: &Value) -> Result<CloudEvent> {
        eventually("the broker to hear of it", || async {
            let is_it = |event: &CloudEvent| {
                let told: Value = serde_json::from_str(event.text("ce-metadata")).unwrap();
                ["uid", "generation"].iter().all(|key| told[key] == live["metadata"][key])
            };
            self.broker.changes().into_iter().find(is_it).ok_or_else(|| anyhow::anyhow!("not yet"))
        })
        .await
    }

    /// Deletes the work, and gives the broker's event for that.
    async fn delete(&self, work: &Value) -> Result<CloudEvent> {
        self.hub.delete(work).await?;
        self.event_of(&self.hub.get(work).await?).await
    }

    /// Waits until the agent has taken in all that was sent to it so far, and has had a resync since.
    async fn drain(&self) -> Result<()> {
        let work = self.work(&[&self.config_map("drain", json!({}))]);
        self.deliver(&work).await?;
        self.remove(&work).await?;
        self.settle(1).await.map(drop)
    }
}
