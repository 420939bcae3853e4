//! The CustomResourceDefinitions, generated from the types.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSON, JSONSchemaProps, JSONSchemaPropsOrArray,
};
use kube::CustomResourceExt;

use crate::volume_clone::VolumeCloneSource;
use crate::{AppliedManifestWork, ManifestWork};

/// The CRD of [`ManifestWork`], for the hub.
pub fn manifest_work() -> CustomResourceDefinition {
    let mut crd = like_stock(ManifestWork::crd());
    let roots = crd
        .spec
        .versions
        .iter_mut()
        .filter_map(|it| it.schema.as_mut()?.open_api_v3_schema.as_mut());
    roots
        .filter_map(|root| root.properties.as_mut()?.get_mut("status"))
        .for_each(add_observed_generation);
    crd
}

/// The one addition to the stock CRD. kstatus takes an object with no status for ready, so there is a
/// default that no generation equals.
fn add_observed_generation(status: &mut JSONSchemaProps) {
    let field = JSONSchemaProps {
        description: Some(
            "The generation that the agent last reported on; -1 if none has.".to_owned(),
        ),
        type_: Some("integer".to_owned()),
        format: Some("int64".to_owned()),
        default: Some(JSON((-1).into())),
        ..JSONSchemaProps::default()
    };
    status.properties.get_or_insert_default().insert("observedGeneration".to_owned(), field);
    status.default = Some(JSON(serde_json::json!({})));
}

/// The CRD of [`AppliedManifestWork`], for the spoke.
pub fn applied_manifest_work() -> CustomResourceDefinition {
    like_stock(AppliedManifestWork::crd())
}

/// The CRD of [`VolumeCloneSource`], for a cluster that runs the populator.
pub fn volume_clone_source() -> CustomResourceDefinition {
    let mut crd = like_stock(VolumeCloneSource::crd());
    let schemas = crd.spec.versions.iter_mut().filter_map(|it| it.schema.as_mut());
    for root in schemas.filter_map(|it| it.open_api_v3_schema.as_mut()) {
        root.required = Some(vec!["spec".to_owned()]);
    }
    crd
}

/// Removes what Rust's types add to a schema and Go's do not, so that the API server accepts,
/// defaults and prunes as it does under Open Cluster Management's own CRDs.
pub fn like_stock(mut crd: CustomResourceDefinition) -> CustomResourceDefinition {
    crd.spec.names.categories.take_if(|categories| categories.is_empty());
    crd.spec.names.short_names.take_if(|names| names.is_empty());
    for version in &mut crd.spec.versions {
        if let Some(root) = version.schema.as_mut().and_then(|s| s.open_api_v3_schema.as_mut()) {
            root.required = None;
            root.title = None;
            trim(root);
        }
    }
    crd
}

fn trim(schema: &mut JSONSchemaProps) {
    // A null in a field that is not nullable is pruned, which is what clients count on.
    schema.nullable = None;
    schema.default.take_if(|default| default.0 == "");
    for property in schema.properties.iter_mut().flat_map(|properties| properties.values_mut()) {
        trim(property);
    }
    if let Some(JSONSchemaPropsOrArray::Schema(items)) = &mut schema.items {
        trim(items);
    }
}
