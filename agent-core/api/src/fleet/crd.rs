//! The CustomResourceDefinitions that fleets need on the hub, as JSON.

use kube::{CustomResource, CustomResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::names::SATISFIED;
use super::{
    AddOnPlacementScoreStatus, ManagedClusterSet, ManagedClusterSetBinding, ManifestWorkReplicaSet,
    Placement, PlacementDecisionStatus, WorkRevision,
};
use crate::conditions::READY;
use crate::crd::like_stock;

// The derive needs a spec, which these two do not have.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "cluster.open-cluster-management.io", version = "v1beta1", namespaced)]
#[kube(kind = "PlacementDecision", status = "PlacementDecisionStatus")]
#[kube(doc = "One page of the clusters that a Placement has selected.")]
struct NoDecisionSpec {}

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "cluster.open-cluster-management.io", version = "v1alpha1", namespaced)]
#[kube(kind = "AddOnPlacementScore", status = "AddOnPlacementScoreStatus")]
#[kube(doc = "Scores of a cluster, for Placements to rank it by.")]
struct NoScoreSpec {}

/// Those of replica sets, placement and cluster sets. ManagedCluster's is [with the add-ons'](crate::addon::crd).
pub fn all() -> Vec<Value> {
    vec![
        replica_set(),
        generate::<WorkRevision>([
            json!({"name": "Number", "type": "integer", "jsonPath": ".spec.number"}),
        ]),
        placement(),
        without_spec(generate::<PlacementDecision>([])),
        without_spec(generate::<AddOnPlacementScore>([])),
        cluster_set(),
        generate::<ManagedClusterSetBinding>([condition("Bound", "Bound", "status")]),
    ]
}

/// That of [`ManifestWorkReplicaSet`].
pub fn replica_set() -> Value {
    generate::<ManifestWorkReplicaSet>([
        condition("Ready", READY, "status"),
        condition("Stage", READY, "reason"),
        json!({"name": "Updated", "type": "integer", "jsonPath": ".status.summary.total"}),
    ])
}

/// That of [`Placement`].
pub fn placement() -> Value {
    generate::<Placement>([
        condition("Satisfied", SATISFIED, "status"),
        condition("Reason", SATISFIED, "reason"),
        json!({"name": "Clusters", "type": "integer", "jsonPath": ".status.numberOfSelectedClusters"}),
    ])
}

fn cluster_set() -> Value {
    let mut crd = generate::<ManagedClusterSet>([condition("Empty", "ClusterSetEmpty", "status")]);
    let root = root(&mut crd);
    root["properties"]["spec"]["default"] = json!({});
    root.as_object_mut().map(|root| root.remove("required"));
    crd
}

fn condition(name: &str, condition_type: &str, field: &str) -> Value {
    let path = format!(r#".status.conditions[?(@.type=="{condition_type}")].{field}"#);
    json!({"name": name, "type": "string", "jsonPath": path})
}

fn generate<K: CustomResourceExt>(columns: impl IntoIterator<Item = Value>) -> Value {
    let mut crd = json!(like_stock(K::crd()));
    let age = json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"});
    crd["spec"]["versions"][0]["additionalPrinterColumns"] =
        columns.into_iter().chain([age]).collect();
    root(&mut crd)["required"] = json!(["spec"]);
    tidy(root(&mut crd), false);
    crd
}

fn without_spec(mut crd: Value) -> Value {
    root(&mut crd).as_object_mut().map(|root| root.remove("required"));
    root(&mut crd)["properties"].as_object_mut().map(|fields| fields.remove("spec"));
    crd
}

fn root(crd: &mut Value) -> &mut Value {
    &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
}

/// Drops the null that an optional choice has among its values, and Kubernetes's own manual of selectors.
fn tidy(schema: &mut Value, is_in_selector: bool) {
    let Some(schema) = schema.as_object_mut() else { return };
    if is_in_selector {
        schema.remove("description");
    }
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    if let Some(items) = schema.get_mut("items") {
        tidy(items, is_in_selector);
    }
    for (name, field) in
        schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten()
    {
        tidy(field, is_in_selector || ["matchLabels", "matchExpressions"].contains(&&**name));
    }
}
