//! An add-on that runs a small web server on every cluster labelled `hello=true`.
//!
//!     cargo run --example hello -- --kubeconfig HUB_KUBECONFIG

use kube::core::Selector;
use kubework_addon::api::cluster::ManagedCluster;
use kubework_addon::{AddOn, Health, Install, Options, Target, deployment_config_type};
use serde_json::{Value, json};

struct Hello;

impl AddOn for Hello {
    fn options(&self) -> Options {
        Options {
            install: Install::Selector(Selector::from_iter([("hello", "true")])),
            health: Health::Deployments,
            configs: vec![deployment_config_type()],
            ..Options::new("hello")
        }
    }

    async fn manifests(&self, target: &Target) -> anyhow::Result<Vec<Value>> {
        let greeting = target.variable("greeting").unwrap_or("Hello");
        let metadata = json!({"namespace": target.install_namespace, "name": "hello"});
        let labels = json!({"app": "hello"});
        let pod = json!({
            "containers": [{
                "name": "web",
                "image": "nginx:1.29",
                "volumeMounts": [{"name": "page", "mountPath": "/usr/share/nginx/html"}],
            }],
            "volumes": [{"name": "page", "configMap": {"name": "hello"}}],
        });
        Ok(vec![
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": target.install_namespace}}),
            json!({
                "apiVersion": "v1",
                "kind": "ConfigMap",
                "metadata": metadata,
                "data": {"index.html": format!("{greeting} from {}", target.cluster_name())},
            }),
            json!({
                "apiVersion": "apps/v1",
                "kind": "Deployment",
                "metadata": metadata,
                "spec": {
                    "selector": {"matchLabels": labels},
                    "template": {"metadata": {"labels": labels}, "spec": pod},
                },
            }),
        ])
    }

    fn install_namespace(&self, _: &ManagedCluster) -> Option<String> {
        Some("hello".to_owned())
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    kubework_addon::run(Hello).await
}
