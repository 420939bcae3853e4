//! What an API server checks of a built-in type, and no schema says.
//!
//! These leave out whatever a supported version or a feature gate accepts.

mod config;
mod containers;
mod definitions;
mod meta;
mod networking;
mod pods;
mod rbac;
mod scaling;
mod schedule;
mod storage;
mod volumes;
mod webhooks;
mod workloads;

pub use self::meta::of_object;
use super::field::Field;
use crate::admission::inventory::Object;
use crate::admission::{Rule, Violation};

const PORTS: std::ops::RangeInclusive<i64> = 1..=65535;

/// Checks a map of a type such as `core.v1.Container`.
pub fn of_type(name: &str, it: Field<'_, '_>) {
    let (group, type_) = name
        .split_once('.')
        .and_then(|(group, rest)| Some((group, rest.split_once('.')?.1)))
        .unwrap_or_default();
    match group {
        "core" => {
            let rules = [
                containers::check,
                pods::check,
                volumes::check,
                networking::check,
                storage::check,
                config::check,
                workloads::check,
            ];
            rules.iter().for_each(|check| check(type_, it));
        }
        "meta" => meta::check(type_, it),
        "apps" | "batch" => workloads::check(type_, it),
        "networking" | "discovery" => networking::check(type_, it),
        "rbac" => rbac::check(type_, it),
        "storage" => storage::check(type_, it),
        "autoscaling" | "policy" | "scheduling" => scaling::check(type_, it),
        "apiextensions" => definitions::check(type_, it),
        "admissionregistration" | "apiregistration" => webhooks::check(type_, it),
        _ => {}
    }
}

/// Whether a field's choices are the same in every version, and likely to stay so.
pub fn has_fixed_choices(key: &str) -> bool {
    matches!(
        key,
        "concurrencyPolicy"
            | "dnsPolicy"
            | "effect"
            | "externalTrafficPolicy"
            | "failurePolicy"
            | "imagePullPolicy"
            | "pathType"
            | "policyTypes"
            | "protocol"
            | "restartPolicy"
            | "scheme"
            | "sessionAffinity"
            | "volumeMode"
    )
}

/// Whether a supported version takes the object although it breaks a rule, or nothing shows that none does.
pub fn is_accepted_somewhere(object: &Object, violation: &Violation) -> bool {
    if matches!(violation.rule, Rule::FieldUnknown | Rule::FieldType) {
        return false;
    }
    let at = violation.path.to_string();
    match (&*object.id.group, &*object.kind) {
        // Before 1.33 only its pods and claims were checked, when the controller made them.
        ("apps", "StatefulSet") => {
            at.starts_with("spec.template.spec.") || at.starts_with("spec.volumeClaimTemplates")
        }
        ("resource.k8s.io" | "flowcontrol.apiserver.k8s.io" | "events.k8s.io", _) => {
            !at.starts_with("metadata")
        }
        _ => false,
    }
}

/// A number, or a percentage up to `most`.
fn count_or_percentage(it: Field<'_, '_>, most: u64) {
    it.at_least(0);
    let percentage = it
        .text()
        .strip_suffix('%')
        .filter(|digits| !digits.starts_with('+'))
        .and_then(|digits| digits.parse::<u64>().ok());
    match percentage {
        Some(percentage) if percentage > most => {
            it.invalid(format_args!("the value must be at most {most}%"))
        }
        None if it.value.is_string() => {
            it.invalid("the value must be a percentage such as `25%`, or a number without quotes")
        }
        _ => {}
    }
}

/// A port by its number or its name.
fn port(it: Field<'_, '_>) {
    it.within(PORTS).is(super::formats::Format::PortName);
}
