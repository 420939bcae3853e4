//! What Placements can read of a cluster: its version, its nodes' resources and its ClusterClaims.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use kubework_rules::quantity;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::client::{Call, Client};

const PAGE_SIZE: &str = "100";
/// The hub holds every cluster's claims in memory.
const MOST_CLAIMS: usize = 100;
const BILLION: i128 = 1_000_000_000;

/// Fields of a ManagedCluster's status. One that cannot be read is left out, so that the hub keeps what it has.
///
/// `lacked_claims` says whether the cluster had no ClusterClaim API the last time.
pub async fn read(
    spoke: &Client,
    patience: Duration,
    lacked_claims: &mut bool,
) -> Map<String, Value> {
    let mut facts = Map::new();
    let mut keep = |what: &str, outcome: Result<Value>| match outcome {
        Ok(fields) => facts.extend(fields.as_object().cloned().unwrap_or_default()),
        Err(error) => {
            tracing::warn!(error = format!("{error:#}"), "cannot report the cluster's {what}")
        }
    };
    let all = async {
        keep("version", version(spoke).await);
        keep("claims", claims(spoke, lacked_claims).await);
        keep("capacity", list(spoke, "/api/v1/nodes").await.map(|nodes| resources(&nodes)));
    };
    // The next heartbeat must not wait for these.
    if tokio::time::timeout(patience, all).await.is_err() {
        tracing::warn!("the cluster is too slow to say its version, claims and capacity");
    }
    facts
}

async fn version(spoke: &Client) -> Result<Value> {
    let version: Value = spoke.fetch(Call::get("/version".to_owned())).await?;
    Ok(json!({"version": {"kubernetes": version["gitVersion"]}}))
}

async fn claims(spoke: &Client, lacked: &mut bool) -> Result<Value> {
    let listed =
        list::<Value>(spoke, "/apis/cluster.open-cluster-management.io/v1alpha1/clusterclaims")
            .await;
    let lacks = listed.as_ref().is_err_and(|error| {
        error.downcast_ref().is_some_and(crate::client::ApiError::is_not_found)
    });
    let all = match (std::mem::replace(lacked, lacks), lacks) {
        // A server that is starting can lack a type for a moment, and Placements would drop the cluster.
        (false, true) => return Ok(json!({})),
        (true, true) => Vec::new(),
        _ => listed?,
    };
    let stated = all.iter().filter(|it| {
        it["spec"]["value"].as_str().is_some_and(|value| (1..=1024).contains(&value.len()))
    });
    let claims = stated
        .take(MOST_CLAIMS)
        .map(|it| json!({"name": it["metadata"]["name"], "value": it["spec"]["value"]}));
    Ok(json!({"clusterClaims": Vec::from_iter(claims)}))
}

async fn list<T: DeserializeOwned>(spoke: &Client, path: &str) -> Result<Vec<T>> {
    #[derive(Deserialize)]
    struct Page<T> {
        metadata: Value,
        items: Vec<T>,
    }
    let (mut all, mut next) = (Vec::new(), String::new());
    loop {
        let page: Page<T> = spoke
            .fetch(Call::get(path.to_owned()).with("limit", PAGE_SIZE).with("continue", &next))
            .await?;
        all.extend(page.items);
        next = page.metadata["continue"].as_str().unwrap_or_default().to_owned();
        if next.is_empty() {
            return Ok(all);
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Node {
    spec: NodeSpec,
    status: NodeStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeSpec {
    unschedulable: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeStatus {
    capacity: BTreeMap<String, String>,
    allocatable: BTreeMap<String, String>,
}

/// Nothing of a cordoned node can be allocated.
fn resources(nodes: &[Node]) -> Value {
    let allocatable =
        nodes.iter().filter(|it| !it.spec.unschedulable).flat_map(|it| &it.status.allocatable);
    json!({"capacity": sum(nodes.iter().flat_map(|it| &it.status.capacity)), "allocatable": sum(allocatable)})
}

fn sum<'a>(amounts: impl Iterator<Item = (&'a String, &'a String)>) -> Value {
    let mut totals = BTreeMap::<_, i128>::new();
    for (name, amount) in amounts {
        let total = totals.entry(name).or_default();
        *total = total.saturating_add(quantity::parse(amount).unwrap_or_default());
    }
    let written = |(name, billionths): (&String, i128)| match billionths {
        1.. if name != "cpu" && billionths % (1024 * BILLION) == 0 => {
            (name.clone(), format!("{}Ki", billionths / BILLION / 1024))
        }
        _ if billionths % BILLION == 0 => (name.clone(), (billionths / BILLION).to_string()),
        _ => (name.clone(), format!("{}m", billionths / 1_000_000)),
    };
    totals.into_iter().map(written).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nodes_add_up_and_a_cordoned_one_has_nothing_to_give() {
        let status = json!({"capacity": {"cpu": "2", "memory": "1Gi"}, "allocatable": {"cpu": "1900m", "memory": "1000"}});
        let nodes: Vec<Node> = serde_json::from_value(
            json!([{"status": status}, {"spec": {"unschedulable": true}, "status": status}]),
        )
        .unwrap();
        let sums = json!({"capacity": {"cpu": "4", "memory": "2097152Ki"}, "allocatable": {"cpu": "1900m", "memory": "1000"}});
        assert_eq!(resources(&nodes), sums);
    }
}
