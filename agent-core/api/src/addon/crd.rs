//! The CustomResourceDefinitions that add-ons need on the hub.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use super::{
    AddOnDeploymentConfig, AddOnRevision, AddOnTemplate, ClusterManagementAddOn,
    ManagedClusterAddOn, TemplatedAddOn, v1alpha1,
};
use crate::cluster::ManagedCluster;
use crate::conditions::READY;
use crate::crd::like_stock;

/// The five that every hub with add-ons has, as JSON. ClusterManagementAddOn and ManagedClusterAddOn need a `spec.conversion`,
/// which is for whoever installs them to add.
pub fn all() -> [Value; 5] {
    let applied = ("Applied", super::names::MANIFEST_APPLIED);
    [
        generate::<ManagedCluster>(&[]),
        stored_as_v1alpha1(generate::<ClusterManagementAddOn>(&[]), v1alpha1::management),
        stored_as_v1alpha1(
            generate::<ManagedClusterAddOn>(&[applied, ("Available", "Available")]),
            v1alpha1::managed,
        ),
        stored_as_v1alpha1(generate::<AddOnDeploymentConfig>(&[]), |_| {}),
        generate::<TemplatedAddOn>(&[("Accepted", super::names::ACCEPTED), ("Ready", READY)]),
    ]
}

/// Those of AddOnRevision and AddOnTemplate.
pub fn for_rollouts() -> Vec<Value> {
    let mut template = generate::<AddOnTemplate>(&[]);
    template["spec"]["versions"][0]["name"] = "v1beta1".into();
    vec![generate::<AddOnRevision>(&[]), stored_as_v1alpha1(template, |_| {})]
}

/// A CRD that requires a spec, with a column for each of some conditions.
fn generate<K: CustomResourceExt>(conditions: &[(&str, &str)]) -> Value {
    let mut crd = json!(like_stock(K::crd()));
    let columns = conditions.iter().map(|(name, condition)| {
        let path = format!(r#".status.conditions[?(@.type=="{condition}")].status"#);
        json!({"name": name, "type": "string", "jsonPath": path})
    });
    let age = json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"});
    let version = &mut crd["spec"]["versions"][0];
    version["additionalPrinterColumns"] = columns.chain([age]).collect();
    version["schema"]["openAPIV3Schema"]["required"] = json!(["spec"]);
    default_groups(&mut version["schema"]);
    crd
}

/// A list's key needs a default unless it is required, and a config's group is not.
fn default_groups(schema: &mut Value) {
    if schema["x-kubernetes-list-map-keys"][0] == "group" {
        schema["items"]["properties"]["group"]["default"] = "".into();
    }
    let inner = schema.as_object_mut().into_iter().flat_map(|keywords| keywords.values_mut());
    inner.for_each(default_groups);
}

fn stored_as_v1alpha1(mut crd: Value, change_schema: fn(&mut Value)) -> Value {
    let mut newer = crd["spec"]["versions"][0].take();
    let mut older = newer.clone();
    older["name"] = "v1alpha1".into();
    change_schema(&mut older["schema"]["openAPIV3Schema"]);
    newer["storage"] = false.into();
    crd["spec"]["versions"] = json!([older, newer]);
    crd
}
