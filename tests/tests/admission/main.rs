//! The hub process, called by the real API server on behalf of the real kubectl.
#![cfg(test)]

mod access;
mod reviews;
mod server;
mod ttl;

use anyhow::Result;
use kubework_tests::{ControlPlane, InUse, Options, Shared, Tool, Webhook, object, work};
use serde_json::{Value, json};

static PLANE: Shared<ControlPlane> = Shared::new();

/// A cluster's namespace, with a hub process of its own.
struct Hub {
    plane: InUse<'static, ControlPlane>,
    cluster: String,
    webhook: Webhook,
}

impl Hub {
    async fn start(args: &[&str]) -> Result<Self> {
        let hub = Self::unregistered(args).await?;
        hub.webhook.register(&hub.plane.hub).await?;
        Ok(hub)
    }

    /// The API server does not call it yet, so anything can be stored.
    async fn unregistered(args: &[&str]) -> Result<Self> {
        let plane = plane().await?;
        let cluster = plane.hub.namespace("cluster").await?;
        let webhook = plane.webhook().only_namespace(&cluster).args(args).spawn()?;
        webhook.wait_ready().await?;
        Ok(Self { plane, cluster, webhook })
    }

    /// A valid work of a Deployment `shop/web` and a ConfigMap `shop/settings`, with these
    /// sections added to its spec.
    fn work(&self, sections: Value) -> Value {
        let (mut web, labels) =
            (object("apps/v1", "Deployment", "shop", "web"), json!({"app": "web"}));
        let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "web", "image": "web:1"}]}});
        web["spec"] = json!({"selector": {"matchLabels": labels}, "template": template});
        let manifests = [web, object("v1", "ConfigMap", "shop", "settings")];
        let mut work = work(&self.cluster, "app", manifests);
        for (key, section) in sections.as_object().unwrap() {
            work["spec"][key] = section.clone();
        }
        work
    }

    fn kubectl(&self, line: &str) -> Tool {
        self.plane.hub.kubectl(["--namespace", &self.cluster]).args(line.split(' '))
    }

    fn apply(&self, work: &Value) -> Tool {
        self.kubectl("apply -f -").stdin(work.to_string())
    }
}

async fn plane() -> Result<InUse<'static, ControlPlane>> {
    PLANE.get(ControlPlane::start(Options::default())).await
}

fn feedback(path: &str) -> Value {
    json!({"manifestConfigs": [{
        "resourceIdentifier": {"resource": "deployments", "name": "web"},
        "feedbackRules": [{"type": "JSONPaths", "jsonPaths": [{"name": "ready", "path": path}]}],
    }]})
}

fn orphaning(resource: &str) -> Value {
    let rule = json!({"resource": resource, "namespace": "shop", "name": "settings"});
    json!({"propagationPolicy": "SelectivelyOrphan", "selectivelyOrphans": {"orphaningRules": [rule]}})
}
