//! The work that is measured: a ConfigMap of 1 KB, a ServiceAccount, and a Deployment with feedback.

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use kubework_tests::object;
use serde_json::{Value, json};

/// The hub's namespace.
pub const CLUSTER: &str = "cluster1";
/// The spoke's namespace.
pub const NAMESPACE: &str = "bench";

pub fn name(number: usize) -> String {
    format!("app-{number}")
}

pub fn config_map(namespace: &str, name: &str, bytes: usize) -> Value {
    let mut config_map = object("v1", "ConfigMap", namespace, name);
    // The agent compresses what it holds, and must not be flattered by text that repeats.
    let mut random = fastrand::Rng::with_seed(1);
    config_map["data"] =
        json!({"settings": String::from_iter((0..bytes).map(|_| random.alphanumeric()))});
    config_map
}

pub fn deployment(namespace: &str, name: &str) -> Value {
    let mut deployment = object("apps/v1", "Deployment", namespace, name);
    let container = json!({"name": "app", "image": "example.com/app:1"});
    deployment["spec"] = json!({
        "replicas": 1,
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}},
    });
    deployment
}

pub fn manifests(namespace: &str, name: &str) -> [Value; 3] {
    let account = object("v1", "ServiceAccount", namespace, name);
    [config_map(namespace, name, 1024), account, deployment(namespace, name)]
}

pub fn work(namespace: &str, name: &str) -> Value {
    let mut work = kubework_tests::work(CLUSTER, name, manifests(namespace, name));
    work["spec"]["manifestConfigs"] = json!([{
        "resourceIdentifier": {"group": "apps", "resource": "deployments", "namespace": namespace, "name": name},
        "feedbackRules": [{"type": "WellKnownStatus"}],
    }]);
    work
}

/// Runs `task` for each number below `count`, eight at a time.
pub async fn for_each<T>(count: usize, task: impl AsyncFn(usize) -> Result<T>) -> Result<()> {
    let tasks = stream::iter(0..count).map(|number| task(number));
    tasks.buffer_unordered(8).map_ok(drop).try_collect().await
}
