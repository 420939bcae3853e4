//! The rules for the options under `kubework.dev/`.

use std::collections::BTreeMap;

use kubework_api::addon::names::ORPHANED_WORK;
use kubework_api::fleet::names::{
    COPIED_LABELS, DECISION_GROUP, SECRETS_PENDING, SPEC_DIGEST, UPDATED_AT,
};
use kubework_api::fleet::options::{self as set_options, SET, SetOptions};
use kubework_api::names::INSTALLED_ANNOTATION;
use kubework_api::options::{
    ALL_WORK_KEYS, DEPENDS_ON, MANIFEST_KEYS, ManifestOptions, OptionError, PREFIX, WorkOptions,
    WriteOptions,
};
use kubework_api::{parts, secrets};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::inventory::Object;
use super::text::{closest, did_you_mean, quote, slips};
use super::{Carrier, Code, Finding, Path, Work};
use crate::template::Overrides;

/// Programs set these on works. They are no options.
const BOOKKEEPING: [&str; 9] = [
    COPIED_LABELS,
    DECISION_GROUP,
    SECRETS_PENDING,
    SPEC_DIGEST,
    UPDATED_AT,
    ORPHANED_WORK,
    INSTALLED_ANNOTATION,
    parts::ANNOTATION,
    secrets::BY_REFERENCE_ANNOTATION,
];

/// Those of an object's annotations that are, or were meant to be, kubework's options. It
/// deserializes from JSON text only, since it passes over the others without copying them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Annotations(BTreeMap<String, Option<String>>);

impl<'de> Deserialize<'de> for Annotations {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let all = BTreeMap::<String, &RawValue>::deserialize(deserializer)?;
        let ours = all.into_iter().filter(|(key, _)| is_meant_for_us(key));
        Ok(Self(ours.map(|(key, value)| (key, serde_json::from_str(value.get()).ok())).collect()))
    }
}

impl Annotations {
    /// Whether they are those of one part of a work.
    pub(super) fn mark_a_part(&self) -> bool {
        self.0.contains_key(parts::ANNOTATION)
    }

    /// Those whose values are strings.
    pub(super) fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|(key, value)| Some((key.as_str(), value.as_deref()?)))
    }
}

fn is_meant_for_us(key: &str) -> bool {
    let Some((domain, _)) = key.split_once('/') else { return false };
    let product = domain.split('.').next().unwrap_or_default();
    // A key that ends in a dash removes an annotation from the object.
    !key.ends_with('-') && slips(product, "kubework").is_some_and(|slips| slips <= 1)
}

#[derive(Clone, Copy)]
enum Place {
    Work,
    Set,
    Manifest,
}

impl Place {
    fn keys(self) -> Vec<&'static str> {
        match self {
            Self::Work => ALL_WORK_KEYS.into(),
            Self::Set => set_options::keys().collect(),
            Self::Manifest => MANIFEST_KEYS.into(),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Work => "the work",
            Self::Set => "a replica set",
            Self::Manifest => "a manifest",
        }
    }

    fn parse(self, key: &str, value: &str) -> Result<(), OptionError> {
        match self {
            Self::Work => WorkOptions::parse([(key, value)])
                .and(WriteOptions::parse([(key, value)]))
                .map(drop),
            Self::Set => SetOptions::parse([(key, value)]).map(drop),
            Self::Manifest => ManifestOptions::parse([(key, value)]).map(drop),
        }
    }
}

pub(super) fn check_work(work: &Work<'_>, old: Option<&Work<'_>>, findings: &mut Vec<Finding>) {
    for (key, value) in &work.annotations.0 {
        if BOOKKEEPING.contains(&key.as_str())
            || old.is_some_and(|old| old.annotations.0.get(key) == Some(value))
        {
            continue;
        }
        let at = || Path::of(&["metadata", "annotations"]).key(key.clone());
        let place = if work.carrier == Carrier::Work { Place::Work } else { Place::Set };
        findings.extend(check(place, key, value.as_deref(), at));
        if key == DEPENDS_ON && work.carrier == Carrier::Work && depends_on_itself(work) {
            let message = "the work depends on itself, so it would never start";
            let finding = Finding::new(Code::DependsOnItself, at(), message)
                .with_fix(format!("remove {}", quote(work.name)));
            let was_there = old.is_some_and(depends_on_itself);
            findings.push(if was_there { finding.tolerated() } else { finding });
        }
    }
}

fn depends_on_itself(work: &Work<'_>) -> bool {
    let value = work.annotations.0.get(DEPENDS_ON).and_then(Option::as_deref);
    WorkOptions::parse(value.map(|value| (DEPENDS_ON, value)))
        .is_ok_and(|options| options.depends_on.iter().any(|name| name == work.name))
}

pub(super) fn check_manifest(
    object: &Object,
    root: &Path,
    at: impl Fn() -> Path,
    findings: &mut Vec<Finding>,
) {
    for (key, value) in &object.annotations.0 {
        // A spoke can be a hub in turn, and a manifest a work or a set for it.
        let nested = match &*object.kind {
            "ManifestWork" => Some(Place::Work),
            "ManifestWorkReplicaSet" => Some(Place::Set),
            _ => None,
        };
        let place = nested.filter(|it| it.keys().contains(&&**key)).unwrap_or(Place::Manifest);
        let at = || at().key("metadata").key("annotations").key(key.clone());
        let finding = match &**key {
            SET => check_overrides(root, value.as_deref(), at),
            _ => check(place, key, value.as_deref(), at),
        };
        findings.extend(finding.map(|finding| finding.about((&object.id, key, value))));
    }
}

fn check_overrides(root: &Path, value: Option<&str>, at: impl Fn() -> Path) -> Option<Finding> {
    if *root == Carrier::Work.spec_path() {
        let message = "only a replica set fills in values for each cluster";
        return Some(
            Finding::new(Code::AnnotationMisplaced, at(), message)
                .advise("use `kubectl work rollout apply`"),
        );
    }
    let fault = value.map_or(Some("an annotation's value must be a string".to_owned()), |it| {
        Overrides::parse(it).err()
    })?;
    Some(Finding::new(Code::AnnotationInvalid, at(), fault))
}

fn check(place: Place, key: &str, value: Option<&str>, at: impl Fn() -> Path) -> Option<Finding> {
    if place.keys().contains(&key) {
        let Some(value) = value else {
            let message = "an annotation's value must be a string";
            return Some(Finding::new(Code::AnnotationInvalid, at(), message).advise("quote it"));
        };
        let OptionError { expected, value, .. } = place.parse(key, value).err()?;
        let message = format!("the value must be {expected}, not {}", quote(&value));
        let words = expected.split([' ', ',']).filter(|word| place.parse(key, word).is_ok());
        let fix = closest(&value, words.filter(|word| !word.is_empty() && key != DEPENDS_ON));
        let finding = Finding::new(Code::AnnotationInvalid, at(), message);
        return Some(finding.with_fix(fix.map(did_you_mean)));
    }
    let places = [Place::Work, Place::Manifest, Place::Set];
    if let Some(right) = places
        .into_iter()
        .find(|other| other.keys().contains(&key))
        .or((key == SET).then_some(Place::Manifest))
    {
        let message = format!("this option does nothing on {}", place.name());
        let fix = format!("move it to {}'s annotations", right.name());
        return Some(Finding::new(Code::AnnotationMisplaced, at(), message).with_fix(fix));
    }
    let mut all_keys = places.into_iter().flat_map(Place::keys).chain([SET]);
    let name = key.split_once('/').map_or(key, |(_, name)| name);
    let meant = all_keys.find(|known| slips(name, known.trim_start_matches(PREFIX)).is_some());
    let fix = match meant {
        Some(meant) => did_you_mean(meant),
        None if key.starts_with(PREFIX) => {
            format!("the options here are {}", place.keys().join(", "))
        }
        None => return None,
    };
    Some(Finding::new(Code::AnnotationUnknown, at(), "kubework has no such option").with_fix(fix))
}
