//! Admission for a whole document, with no API server to do its share.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::spec::Spec;
use super::{
    Annotations, Carrier, Code, Finding, FleetKind, Limits, Schemas, Violation, Work, defaults,
    inspect_fleet, merged, objects, schema, validate_then,
};

/// Fills in a ManifestWork, or a ManifestWorkReplicaSet's template, as a hub would at creation.
pub fn default(document: &mut Value) {
    default_update(document, None);
}

/// Like [`default`], for a document that replaces `old`.
pub fn default_update(document: &mut Value, old: Option<&Value>) {
    if let Some(spec) = document.pointer_mut(&carrier_of(document).spec_path().pointer()) {
        schema::default_spec(spec);
    }
    complete(document, old);
}

/// Adds the webhook's [`defaults`] alone, and leaves the CRD's own to the API server.
pub fn complete(document: &mut Value, old: Option<&Value>) {
    let carrier = carrier_of(document);
    let Some(spec) = document.pointer(&carrier.spec_path().pointer()) else { return };
    let old_spec = old.map(|old| Parts::of(old).spec);
    for addition in defaults(carrier, &spec.to_string(), old_spec.as_deref()) {
        let pointer = addition.path.pointer();
        if let Some((parent, key)) = pointer.rsplit_once('/')
            && let Some(Value::Object(map)) = document.pointer_mut(parent)
        {
            map.insert(key.to_owned(), addition.value.into());
        }
    }
}

/// What a hub would say about this ManifestWork or ManifestWorkReplicaSet, errors first: its
/// schema's findings and those of [`validate`](super::validate), after the defaults. `old` is the stored work that
/// it would replace.
pub fn lint(document: &Value, old: Option<&Value>, limits: &Limits) -> Vec<Finding> {
    lint_then(document, old, limits, |_, _| {})
}

/// What [`lint`] finds, what [`inspect`](super::inspect) finds inside the manifests, and what [`inspect_fleet`] finds.
/// It also takes a Placement or a ManagedClusterSetBinding.
pub fn inspect_document(
    document: &Value,
    old: Option<&Value>,
    limits: &Limits,
    schemas: &Schemas,
) -> Vec<Violation> {
    let (kind, mut findings, mut inside) = (FleetKind::of(document), Vec::new(), Vec::new());
    match kind {
        Some(FleetKind::Placement) => {
            schema::check_envelope(
                document,
                "cluster.open-cluster-management.io/v1beta1",
                &mut findings,
            );
            schema::check_placement(&document["spec"], &mut findings);
        }
        Some(FleetKind::Binding) => {
            schema::check_envelope(
                document,
                "cluster.open-cluster-management.io/v1beta2",
                &mut findings,
            );
        }
        _ => {
            findings = lint_then(document, old, limits, |spec, old| {
                inside = objects::check(spec, old, schemas)
            })
        }
    }
    inside.extend(kind.into_iter().flat_map(|kind| inspect_fleet(kind, document, old)));
    merged(findings, inside)
}

fn lint_then(
    document: &Value,
    old: Option<&Value>,
    limits: &Limits,
    more: impl FnOnce(&Spec<'_>, Option<&Spec<'_>>),
) -> Vec<Finding> {
    let carrier = carrier_of(document);
    let root = carrier.spec_path();
    let mut document = document.clone();
    if let Some(spec) = document.pointer_mut(&root.pointer()) {
        schema::prune_nulls(spec);
    }
    default_update(&mut document, old);
    let old = old.map(Parts::of);

    let mut findings = Vec::new();
    let version = match carrier {
        Carrier::Work => "work.open-cluster-management.io/v1",
        Carrier::ReplicaSet => "work.open-cluster-management.io/v1alpha1",
    };
    schema::check_envelope(&document, version, &mut findings);
    if carrier == Carrier::ReplicaSet {
        schema::check_replica_set(&document["spec"], &mut findings);
    }
    if let Some(spec) = document.pointer(&root.pointer()).filter(|spec| !spec.is_null()) {
        schema::check_spec(spec, &root, &mut findings);
    }

    let parts = Parts::of(&document);
    let old = old.as_ref().map(|old| old.work(carrier));
    let mut more = validate_then(&parts.work(carrier), old.as_ref(), limits, more);
    // The schema has said it already, and more exactly.
    let reported: BTreeSet<_> = findings.iter().map(|finding| &finding.path).collect();
    more.retain(|finding| match finding.code {
        Code::SpecUnreadable => reported.is_empty(),
        _ => !reported.contains(&finding.path),
    });
    findings.extend(more);
    findings
}

fn carrier_of(document: &Value) -> Carrier {
    if document["kind"] == "ManifestWorkReplicaSet" { Carrier::ReplicaSet } else { Carrier::Work }
}

/// What a [`Work`] borrows.
struct Parts {
    name: String,
    annotations: Annotations,
    spec: String,
}

impl Parts {
    fn of(document: &Value) -> Self {
        let metadata = &document["metadata"];
        let spec = document.pointer(&carrier_of(document).spec_path().pointer());
        let annotations = serde_json::from_str(&metadata["annotations"].to_string());
        Self {
            name: metadata["name"].as_str().unwrap_or_default().to_owned(),
            annotations: annotations.unwrap_or_default(),
            spec: spec.filter(|spec| !spec.is_null()).unwrap_or(&json!({})).to_string(),
        }
    }

    fn work(&self, carrier: Carrier) -> Work<'_> {
        Work { carrier, name: &self.name, annotations: &self.annotations, spec: &self.spec }
    }
}
