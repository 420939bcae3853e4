//! Names, labels, annotations and selectors.

use crate::admission::inventory::Object;
use crate::admission::objects::field::Field;
use crate::admission::objects::formats::Format::*;
use crate::admission::text::{grouped, quote};

const MOST_ANNOTATION_BYTES: usize = 256 << 10;

pub fn check(type_: &str, it: Field<'_, '_>) {
    match type_ {
        "LabelSelector" => labels(it.get("matchLabels")),
        "LabelSelectorRequirement" => {
            it.get("key").is(QualifiedName);
            it.get("operator").one_of("In NotIn Exists DoesNotExist");
            it.get("values").items().for_each(|value| _ = value.is(LabelValue));
            values_fit_operator(it);
        }
        _ => {}
    }
}

pub fn values_fit_operator(requirement: Field<'_, '_>) {
    let (operator, values) = (requirement.get("operator").text(), requirement.get("values"));
    match (operator, values.items().count()) {
        ("In" | "NotIn", 0) => values.missing(format_args!("the operator {operator} needs values")),
        ("Exists" | "DoesNotExist", 1..) => {
            values.conflict(format_args!("the operator {operator} takes no values"))
        }
        ("Gt" | "Lt", 0 | 2..) => {
            values.conflict(format_args!("the operator {operator} takes one value"))
        }
        _ => {}
    }
}

/// The metadata of a manifest itself. Of a kind that is not known, the name could be anything.
pub fn of_object(object: &Object, has_crd: bool, manifest: Field<'_, '_>) {
    let metadata = manifest.get("metadata");
    let name = metadata.get("name");
    match (&*object.id.group, &*object.kind) {
        ("", "Namespace" | "Service") | ("apps", "StatefulSet") => name.is(DnsLabel),
        ("", "Event") => name.is(PathSegment),
        ("" | "apps" | "batch" | "autoscaling" | "discovery.k8s.io" | "coordination.k8s.io", _)
        | ("admissionregistration.k8s.io" | "scheduling.k8s.io", _)
        | ("networking.k8s.io", "Ingress" | "IngressClass" | "NetworkPolicy")
        | ("storage.k8s.io", "StorageClass") => name.is(DnsSubdomain),
        _ if has_crd => name.is(DnsSubdomain),
        _ => name.is(PathSegment),
    };
    if object.scope.is_some() {
        metadata.get("namespace").is(DnsLabel);
    }
    labels_and_annotations(metadata);
    metadata.get("finalizers").items().for_each(|finalizer| _ = finalizer.is(QualifiedName));
}

pub fn labels_and_annotations(metadata: Field<'_, '_>) {
    labels(metadata.get("labels"));
    let annotations = metadata.get("annotations");
    for entry in
        annotations.entries().filter(|entry| !QualifiedName.accepts(&entry.key.to_lowercase()))
    {
        entry.key_is(QualifiedName);
    }
    let bytes: usize =
        annotations.entries().map(|entry| entry.key.len() + entry.text().len()).sum();
    if bytes > MOST_ANNOTATION_BYTES {
        annotations.invalid(format_args!(
            "the annotations have {} bytes, and may have {}",
            grouped(bytes),
            grouped(MOST_ANNOTATION_BYTES)
        ));
    }
}

pub fn labels(map: Field<'_, '_>) {
    map.entries().for_each(|label| _ = label.key_is(QualifiedName).is(LabelValue));
}

/// Checks that a workload's selector selects the pods of its template.
pub fn selects_template(spec: Field<'_, '_>) {
    let (selector, labels) = (spec.get("selector"), spec.at("template.metadata.labels"));
    let label = |key: &str| labels.entries().find(|label| label.key == key).map(Field::text);
    let (wanted, expressions) = (selector.get("matchLabels"), selector.get("matchExpressions"));
    for wanted in wanted.entries().filter(|wanted| label(wanted.key) != Some(wanted.text())) {
        let pair = quote(format_args!("{}: {}", wanted.key, wanted.text()));
        wanted.conflict(format_args!(
            "the selector misses the pods of the template; give those the label {pair}"
        ));
    }
    for expression in expressions.items() {
        let value = label(expression.get("key").text());
        let is_in = expression.get("values").items().any(|it| Some(it.text()) == value);
        let holds = match expression.get("operator").text() {
            "In" => is_in,
            "NotIn" => !is_in,
            "Exists" => value.is_some(),
            "DoesNotExist" => value.is_none(),
            _ => true,
        };
        if !holds {
            expression.conflict("the selector misses the pods of the template");
        }
    }
    if selector.value.is_object() && wanted.entries().next().is_none() && !expressions.is_set() {
        selector.missing("the selector is empty; give it `matchLabels`");
    }
}
