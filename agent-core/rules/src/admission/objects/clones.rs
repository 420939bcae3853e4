//! A VolumeCloneSource and the claim that names it. A cluster takes each of these mistakes, and then
//! gives the claim an empty volume, or none.

use std::collections::HashMap;
use std::sync::LazyLock;

use kubework_api::crd;
use kubework_api::volume_clone::{
    self, GROUP, KIND, PERMISSIVE, PHASE, SOURCE_NAMESPACE, SourceReference, is_clone_source,
};
use serde::Deserialize;
use serde_json::Value;

use super::Schemas;
use super::field::{Faults, Field};
use super::schema::Schema;
use crate::admission::inventory::Object;
use crate::admission::spec::Spec;
use crate::admission::text::{closest, did_you_mean, quote};
use crate::admission::{Rule, Severity};

/// No claim or VolumeCloneSource comes near this, and a larger one is not worth decoding twice.
const LARGEST_BYTES: usize = 32 << 10;
/// A misspelt name is looked for among this many.
const MOST_CANDIDATES: usize = 64;

/// The populator's CRD is seldom in the work that uses it.
pub(super) fn schema(api_version: &str, kind: &str) -> Option<&'static Schema> {
    static SCHEMAS: LazyLock<Schemas> = LazyLock::new(|| {
        let mut schemas = Schemas::default();
        let _ = serde_json::to_string(&crd::volume_clone_source()).and_then(|it| schemas.add(&it));
        schemas
    });
    (kind == KIND).then(|| SCHEMAS.get(api_version, kind))?
}

/// What a work holds of either side, by namespace and name.
#[derive(Default)]
pub(super) struct Clones {
    sources: Vec<(String, String, SourceReference)>,
    requests: HashMap<(String, String), i128>,
}

impl Clones {
    pub(super) fn of(spec: &Spec<'_>) -> Self {
        let mut found = Self::default();
        for (object, json) in spec.objects().filter(|it| it.1.get().len() <= LARGEST_BYTES) {
            let read = || serde_json::from_str::<Value>(json.get()).unwrap_or_default();
            let place = || (object.stated_namespace.clone(), object.id.name.clone());
            if is_claim(object) {
                let request = request(Faults::new(&read()).root()).amount();
                found.requests.extend(request.map(|amount| (place(), amount)));
            } else if is_clone_source(&object.id.group, &object.kind) {
                let (namespace, name) = place();
                let source = SourceReference::deserialize(&read()["spec"]["source"]);
                found.sources.push((namespace, name, source.unwrap_or_default()));
            }
        }
        found
    }
}

fn is_claim(object: &Object) -> bool {
    object.id.group.is_empty() && object.kind == "PersistentVolumeClaim"
}

fn request<'f, 'a>(claim: Field<'f, 'a>) -> Field<'f, 'a> {
    claim.at("spec.resources.requests.storage")
}

fn warn(at: Field<'_, '_>, message: impl std::fmt::Display) {
    at.report(Rule::CloneInvalid, Severity::Warning, message);
}

pub(super) fn check<'c>(object: &Object, root: Field<'_, '_>, clones: impl FnOnce() -> &'c Clones) {
    if is_claim(object) && root.at("spec.dataSourceRef").is_set() {
        if check_reference(root.get("spec")) {
            check_pair(object, root, clones());
            let phase = root.at("metadata.annotations").get(PHASE);
            if phase.is_set() {
                warn(
                    phase,
                    "this is the populator's own status, and would vouch for an empty volume; leave it out",
                );
            }
        }
    } else if is_claim(object) && root.at("spec.dataSource.kind").text() == KIND {
        warn(
            root.at("spec.dataSource"),
            "an API server drops this, and the volume is then empty; did you mean `dataSourceRef`?",
        );
    } else if is_clone_source(&object.id.group, &object.kind) {
        let at = root.at("spec.source");
        if SourceReference::deserialize(at.value)
            .is_ok_and(|it| !it.is_claim() && !it.is_snapshot())
        {
            warn(
                at.get("kind"),
                "the source must be a PersistentVolumeClaim with no `apiGroup`, or a VolumeSnapshot",
            );
        }
    }
}

/// Says whether the claim is a target.
fn check_reference(spec: Field<'_, '_>) -> bool {
    let reference = spec.get("dataSourceRef");
    let [group, kind, namespace] = ["apiGroup", "kind", "namespace"].map(|key| reference.get(key));
    let is_target = is_clone_source(group.text(), kind.text());
    if namespace.is_set() {
        let fix = match is_target {
            true => format!("name it in the annotation {}", quote(SOURCE_NAMESPACE)),
            false => "leave it out, unless the cluster has the gate CrossNamespaceVolumeDataSource"
                .to_owned(),
        };
        warn(
            namespace,
            format!(
                "most API servers drop a `dataSourceRef` that has a namespace, and the volume is then empty; {fix}"
            ),
        );
    }
    if is_target {
        if spec.get("storageClassName").value == "" {
            warn(
                spec.get("storageClassName"),
                "a clone needs a StorageClass to provision its volume",
            );
        }
        if spec.get("volumeName").is_set() {
            warn(
                spec.get("volumeName"),
                "a claim that names its volume gets no clone; leave it out",
            );
        }
    } else if kind.text() == KIND {
        warn(group, format!("no populator fills this claim; {}", did_you_mean(GROUP)));
    } else if group.text() == GROUP && closest(kind.text(), [KIND]).is_some() {
        warn(kind, format!("no populator fills this claim; {}", did_you_mean(KIND)));
    }
    is_target
}

/// A VolumeCloneSource that the work lacks may be on the cluster, so only a near miss is pointed out.
fn check_pair(claim: &Object, root: Field<'_, '_>, Clones { sources, requests }: &Clones) {
    let (annotations, name) = (root.at("metadata.annotations"), root.at("spec.dataSourceRef.name"));
    let (annotated, referenced) =
        (annotations.get(SOURCE_NAMESPACE), root.at("spec.dataSourceRef.namespace"));
    let namespace = volume_clone::source_namespace(
        annotated.text(),
        referenced.text(),
        &claim.stated_namespace,
    );
    let namesakes = || sources.iter().filter(|it| it.1 == name.text());
    let Some((.., source)) = namesakes().find(|it| it.0 == namespace) else {
        let beside = sources.iter().filter(|it| it.0 == namespace).map(|it| &*it.1);
        if let Some((other, ..)) = namesakes().next() {
            let fix = format!("name it in the annotation {}", quote(SOURCE_NAMESPACE));
            warn(
                name,
                format!("the work's VolumeCloneSource is in the namespace {}; {fix}", quote(other)),
            );
        } else if let Some(meant) = closest(name.text(), beside.take(MOST_CANDIDATES)) {
            warn(name, format!("the work has no such VolumeCloneSource; {}", did_you_mean(meant)));
        }
        return;
    };
    let theirs =
        requests.get(&(namespace.to_owned(), source.name.clone())).filter(|_| source.is_claim());
    if source.is_claim() && (namespace, &source.name) == (&*claim.stated_namespace, &claim.id.name)
    {
        warn(name, "the claim is its own source");
    } else if theirs.zip(request(root).amount()).is_some_and(|(theirs, ours)| *theirs > ours)
        && annotations.get(PERMISSIVE).text() != "true"
    {
        warn(
            request(root),
            format!("the claim requests less than its source, {}", quote(&source.name)),
        );
    }
}
