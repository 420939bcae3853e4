//! A work as the agent holds it between reconciles.

use std::collections::BTreeSet;
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kubework_api::conditions::{APPLIED, PART_PROGRESS, READY, Stage};
use kubework_api::options::WorkOptions;
use kubework_api::parts::Part;
use kubework_api::{Condition, ManifestWork, ManifestWorkStatus, dry_run};
use kubework_cloudevents::WorkRef;
use kubework_rules::retention::manifest_options;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::model::digest::Digest;
use crate::model::listing::ObjectName;
use crate::model::packed::Packed;
use crate::model::progress::{Gate, Progress};
use crate::model::work::{Work, is_held, spec_digest};
use crate::plan::Rank;

/// A work, as the agent holds it: packed.
pub struct StoredWork {
    pub name: Arc<str>,
    /// Of its Ready condition, unless that is stale.
    pub stage: Option<Stage>,
    pub depends_on: Vec<String>,
    /// Set if it is one part of a larger work.
    pub part: Option<Box<StoredPart>>,
    pub is_deleting: bool,
    /// Whether it is labelled as the request for a dry run.
    pub is_dry_run: bool,
    /// Whether it has the agent's finalizer.
    pub is_held: bool,
    /// See [`spec_digest`].
    pub spec_digest: Digest,
    pub spec_bytes: usize,
    /// Whether status speaks of the current generation.
    pub(super) is_reported: bool,
    /// `status.observedGeneration`, if the hub's CRD has that field.
    observed_generation: Option<i64>,
    metadata: Packed,
    spec: Option<Packed>,
    status: Option<Packed>,
    /// Set if it came from a broker.
    pub(super) delivery: Option<Box<Delivery>>,
    /// Each manifest's object and digest, in the spec's order.
    pub(super) objects: Vec<(Arc<ObjectName>, Digest)>,
}

#[derive(Clone)]
pub(super) struct Delivery {
    pub work: WorkRef,
    /// Why it must not be applied.
    pub refusal: Option<String>,
    pub owed: Option<Owed>,
}

/// Why a status has to be sent once more.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owed {
    /// The broker may have dropped it.
    Again,
    /// The source has asked for it.
    Resync,
}

#[derive(PartialEq, Eq)]
pub struct StoredPart {
    pub part: Part,
    pub progress: Progress,
    /// Its lowest and its highest.
    pub phases: (i32, i32),
    pub is_suspended: bool,
}

impl StoredPart {
    fn new(part: Part, work: &ManifestWork, manifests: &[&RawValue]) -> Self {
        let gate = |manifest: &&RawValue| {
            let Placement { kind, metadata } =
                serde_json::from_str(manifest.get()).unwrap_or_default();
            let annotations = metadata
                .annotations
                .iter()
                .flatten()
                .filter_map(|(key, it)| Some((key.as_str(), it.as_str()?)));
            Gate(manifest_options(annotations).0.phase, Rank::of(&kind).step())
        };
        let gates = BTreeSet::from_iter(manifests.iter().map(gate));
        let reported = work
            .current_condition(PART_PROGRESS)
            .and_then(|it| serde_json::from_str(&it.message).ok());
        let [first, last] = [gates.first(), gates.last()].map(|gate| gate.map_or(0, |it| it.0));
        Self {
            part,
            progress: reported.unwrap_or(Progress::unreported(gates.first().copied())),
            phases: (first, last),
            is_suspended: kubework_rules::retention::work_options(work.annotation_pairs())
                .0
                .suspend,
        }
    }
}

impl StoredWork {
    pub fn read(json: &[u8]) -> serde_json::Result<Self> {
        let Wire { metadata, spec, status } = serde_json::from_slice(json)?;
        Self::new(metadata, spec, status, None)
    }

    pub(super) fn new(
        mut metadata: ObjectMeta,
        spec: Option<&RawValue>,
        status: Option<&RawValue>,
        delivery: Option<Delivery>,
    ) -> serde_json::Result<Self> {
        metadata.managed_fields = None;
        // Others can be as large as the work: kubectl keeps a whole copy in one.
        if let Some(annotations) = &mut metadata.annotations {
            annotations.retain(|key, _| key.starts_with(kubework_api::options::PREFIX));
        }
        let mut work = ManifestWork { metadata, ..ManifestWork::default() };
        let Outline { conditions, observed_generation, .. } = outline(status);
        work.status.get_or_insert_default().conditions = conditions;
        let manifests = outline(spec).workload.manifests;
        Ok(Self {
            name: work.metadata.name.as_deref().unwrap_or_default().into(),
            stage: work.current_condition(READY).and_then(Stage::of),
            depends_on: WorkOptions::parse(work.annotation_pairs()).unwrap_or_default().depends_on,
            part: Part::of(&work.metadata)
                .map(|part| StoredPart::new(part, &work, &manifests).into()),
            observed_generation,
            is_deleting: work.metadata.deletion_timestamp.is_some(),
            is_dry_run: work
                .metadata
                .labels
                .as_ref()
                .is_some_and(|it| it.contains_key(dry_run::LABEL)),
            is_held: is_held(&work),
            spec_digest: spec_digest(&work),
            spec_bytes: spec.map_or(0, |it| it.get().len()),
            // After a restart, a broker's finalizer is the only sign of an earlier status.
            is_reported: work.current_condition(APPLIED).is_some()
                || (delivery.is_some() && status.is_none() && is_held(&work)),
            delivery: delivery.map(Box::new),
            metadata: Packed::new(&serde_json::to_vec(&work.metadata)?),
            objects: manifests.iter().copied().map(listed_object).collect(),
            spec: spec.map(Packed::of_raw),
            status: status.map(Packed::of_raw),
        })
    }

    /// The same work from a broker, with what that has accepted since.
    pub(super) fn redelivered(
        &self,
        metadata: ObjectMeta,
        status: Option<Box<RawValue>>,
        owed: Option<Owed>,
    ) -> Option<Self> {
        let delivery = Delivery { owed, ..*self.delivery.clone()? };
        Self::new(metadata, self.raw_spec().as_deref(), status.as_deref(), Some(delivery)).ok()
    }

    pub(super) fn raw_spec(&self) -> Option<Box<RawValue>> {
        self.spec.as_ref()?.decode().ok()
    }

    pub(super) fn raw_status(&self) -> Option<Box<RawValue>> {
        self.status.as_ref()?.decode().ok()
    }

    pub(super) fn has_status(&self) -> bool {
        self.status.is_some()
    }

    pub(super) fn metadata(&self) -> ObjectMeta {
        self.metadata.decode().unwrap_or_default()
    }

    /// One that cannot be decoded is the agent's own to rebuild.
    pub(super) fn decode_status(&self) -> Option<ManifestWorkStatus> {
        self.status.as_ref()?.decode().ok()
    }

    /// The name that other works know it by.
    pub fn whole(&self) -> &str {
        self.part.as_ref().map_or(&self.name, |it| &it.part.whole)
    }

    pub fn is_ready(&self) -> bool {
        self.stage == Some(Stage::Succeeded)
    }

    /// The work, with an empty spec and the cause if its spec cannot be decoded.
    pub fn decode(&self) -> Work {
        let mut work = ManifestWork {
            metadata: self.metadata(),
            status: self.decode_status(),
            ..ManifestWork::default()
        };
        let spec = self.spec.as_ref().map_or_else(|| serde_json::from_str("{}"), Packed::decode);
        let error = spec.map(|spec| work.spec = spec).err();
        let error = error.map(|error| format!("the spec cannot be decoded: {error}"));
        let is_behind =
            self.observed_generation.is_some_and(|it| Some(it) != work.metadata.generation);
        let delivery = self.delivery.as_ref();
        Work {
            is_status_owed: is_behind || delivery.is_some_and(|it| it.owed.is_some()),
            needs_memo: delivery.is_some(),
            ..Work::new(work, delivery.and_then(|it| it.refusal.clone()).or(error))
        }
    }
}

#[derive(Deserialize)]
struct Wire<'a> {
    metadata: ObjectMeta,
    #[serde(borrow)]
    spec: Option<&'a RawValue>,
    #[serde(borrow)]
    status: Option<&'a RawValue>,
}

/// The parts of a spec, of a manifest and of a status that the index needs. They decode whatever
/// the rest holds, so that even an undecodable work protects the objects that it lists.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Outline<'a> {
    #[serde(borrow)]
    workload: Manifests<'a>,
    conditions: Vec<Condition>,
    observed_generation: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifests<'a> {
    #[serde(borrow)]
    manifests: Vec<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Identity {
    api_version: String,
    kind: String,
    metadata: Names,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Names {
    name: String,
    namespace: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Placement {
    kind: String,
    metadata: Annotated,
}

#[derive(Default, Deserialize)]
struct Annotated {
    annotations: Option<Map<String, Value>>,
}

fn outline(part: Option<&RawValue>) -> Outline<'_> {
    part.and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
}

fn listed_object(manifest: &RawValue) -> (Arc<ObjectName>, Digest) {
    let Identity { api_version, kind, metadata } =
        serde_json::from_str(manifest.get()).unwrap_or_default();
    let group = api_version.split_once('/').map_or("", |(group, _)| group);
    let name = ObjectName::new(group, &kind, &metadata.namespace, &metadata.name);
    (Arc::new(name), Digest::of_bytes(manifest.get().as_bytes()))
}
