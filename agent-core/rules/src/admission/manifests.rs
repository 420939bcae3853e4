//! The rules for manifests: identity, duplicates and size.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::inventory::{MAX_MANIFEST_DEPTH, Object};
use super::spec::Spec;
use super::text::{clip, did_you_mean, grouped, quote, slips};
use super::{Code, Finding, Limits, Path, annotations};
use crate::kinds::{self, Scope};

/// etcd's default limit on a request, and so on a work with its status.
pub(crate) const MAX_OBJECT_BYTES: usize = 1_572_864;
/// The status of a healthy manifest with no rules, without the names in it.
pub(crate) const STATUS_BYTES_PER_MANIFEST: usize = 640;
/// The work's own metadata and conditions.
pub(crate) const RESERVED_BYTES: usize = 16_384;

pub(super) fn check(spec: &Spec, findings: &mut Vec<Finding>) {
    let list = spec.manifests_path();
    let objects = &spec.inventory.objects;
    if objects.is_empty() {
        findings.push(
            Finding::new(Code::NoManifests, list.clone(), "the work has no manifests")
                .advise("add one, or delete the work"),
        );
    }
    let mut seen = HashMap::with_capacity(objects.len());
    // A work with more than these cannot be stored, and `check_size` says so.
    for object in objects.iter().take(MAX_OBJECT_BYTES / STATUS_BYTES_PER_MANIFEST) {
        let at = || list.index(object.ordinal);
        if let Some(cause) = &object.malformed {
            let message = format!("this is no Kubernetes object: {cause}");
            findings.push(Finding::new(Code::ManifestMalformed, at(), message).about(cause));
            continue;
        }
        check_identity(object, at, findings);
        annotations::check_manifest(object, &spec.root, at, findings);
        if !object.is_complete() {
            continue;
        }
        findings.extend(check_kind(object, at));
        if object.scope == Some(Scope::Namespaced) && object.id.namespace.is_empty() {
            let message = format!("{} has no namespace, and its kind needs one", object.id);
            let path = at().key("metadata").key("namespace");
            findings.push(
                Finding::new(Code::NamespaceMissing, path, message)
                    .advise("set it: the work's own namespace only names the cluster"),
            );
        }
        let id = &object.id;
        let key = (&id.group, &object.kind, &id.namespace, &id.name);
        let first: &Object = seen.entry(key).or_insert(object);
        if first.ordinal != object.ordinal {
            let verbatim = first.api_version == object.api_version
                && first.stated_namespace == object.stated_namespace;
            let code = if verbatim { Code::DuplicateManifest } else { Code::DuplicateObject };
            let message = format!("{id} is already in the work, as manifests[{}]", first.ordinal);
            findings.push(Finding::new(code, at(), message).advise("keep one of them").about(key));
        }
    }
}

fn check_identity(object: &Object, at: impl Fn() -> Path, findings: &mut Vec<Finding>) {
    let mut missing = |path: Path, field: &str| {
        let message = format!("the manifest has no {field}");
        let finding = Finding::new(Code::ManifestIncomplete, path, message);
        findings.push(finding.about((field, &object.id)));
    };
    if object.api_version.is_empty() {
        missing(at().key("apiVersion"), "apiVersion");
    }
    if object.kind.is_empty() {
        missing(at().key("kind"), "kind");
    }
    if !object.generate_name.is_empty() {
        let path = at().key("metadata").key("generateName");
        let message = "the agent could never find an object with a generated name again";
        findings.push(
            Finding::new(Code::ManifestGenerateName, path, message)
                .advise("remove generateName, and set metadata.name")
                .about((&object.id, &object.generate_name)),
        );
    } else if object.id.name.is_empty() {
        missing(at().key("metadata").key("name"), "name");
    }
    if object.too_deep {
        let message = format!("{} nests more than {MAX_MANIFEST_DEPTH} levels deep", object.id);
        findings.push(Finding::new(Code::ManifestTooDeep, at(), message).about(&object.id));
    }
}

fn check_kind(object: &Object, at: impl Fn() -> Path) -> Option<Finding> {
    let Object { api_version, kind, .. } = object;
    if let Some(removal) = kinds::removal(api_version, kind) {
        let message = format!("Kubernetes {} removed {api_version} {kind}", removal.release);
        let finding = Finding::new(Code::ApiVersionRemoved, at().key("apiVersion"), message);
        return Some(
            finding.with_fix(removal.successor.map(|next| format!("use {}", quote(next)))),
        );
    }
    // A CRD's group has a dot, so a group without one holds little but built-in kinds.
    if object.scope.is_some() || object.id.group.contains('.') {
        return None;
    }
    let (_, meant, version) = kinds::built_ins()
        .filter_map(|known| Some((slips(kind, &known.kind)?, known, known.version?)))
        .min_by_key(|(slips, known, _)| (*slips, known.group != object.id.group))?;
    let message = format!("Kubernetes has no kind {} in {}", quote(kind), quote(api_version));
    let slash = if meant.group.is_empty() { "" } else { "/" };
    let fix = did_you_mean(format_args!("{}{slash}{version} {}", meant.group, meant.kind));
    let field = if meant.kind == *kind { "apiVersion" } else { "kind" };
    Some(Finding::new(Code::KindMisspelt, at().key(field), message).with_fix(fix))
}

/// A work that is already over a limit may change, as long as it does not grow.
pub(super) fn check_size(
    spec: &Spec,
    old: Option<&Spec>,
    limits: &Limits,
    findings: &mut Vec<Finding>,
) {
    let objects = &spec.inventory.objects;
    let mut report = |code, message: String, fix: String, grew: bool| {
        let finding = Finding::new(code, spec.manifests_path(), message).with_fix(fix);
        findings.push(if grew { finding } else { finding.tolerated() });
    };

    let bytes = manifest_bytes(spec);
    if bytes > limits.manifest_bytes {
        let mut largest: Vec<&Object> = objects.iter().collect();
        largest.sort_by_key(|object| Reverse(object.bytes));
        let name = |object: &&Object| {
            format!("{} ({} bytes)", clip(&object.id.to_string()), grouped(object.bytes))
        };
        let largest: Vec<String> = largest.iter().take(3).map(name).collect();
        let (size, limit) = (grouped(bytes), grouped(limits.manifest_bytes));
        report(
            Code::ManifestsTooLarge,
            format!("the manifests have {size} bytes, over the limit of {limit}"),
            format!("split the work, starting with the largest: {}", largest.join(", ")),
            old.is_none_or(|old| bytes > manifest_bytes(old)),
        );
    }

    let stored = stored_bytes(spec);
    let room = MAX_OBJECT_BYTES - RESERVED_BYTES;
    if stored > room {
        let message = format!(
            "{} manifests and their status need about {} bytes, and etcd stores at most {} for a work",
            grouped(objects.len()),
            grouped(stored + RESERVED_BYTES),
            grouped(MAX_OBJECT_BYTES),
        );
        let fitting = grouped(objects.len() * room / stored);
        let fix = format!("split the work: {fitting} manifests of this size fit");
        let grew = old.is_none_or(|old| {
            stored_bytes(old) <= room || objects.len() > old.inventory.objects.len()
        });
        report(Code::TooManyManifests, message, fix, grew);
    }
}

fn manifest_bytes(spec: &Spec) -> usize {
    spec.inventory.objects.iter().map(|object| object.bytes).sum()
}

fn stored_bytes(spec: &Spec) -> usize {
    let status = |Object { id, api_version, kind, .. }: &Object| {
        let names = [api_version, kind, &id.resource, &id.namespace, &id.name];
        STATUS_BYTES_PER_MANIFEST + names.iter().map(|name| name.len()).sum::<usize>()
    };
    spec.bytes + spec.inventory.objects.iter().map(status).sum::<usize>()
}
