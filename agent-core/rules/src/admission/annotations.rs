//! The rules for the options under `kubework.dev/`.

use std::collections::BTreeMap;

use kubework_api::addon::names::ORPHANED_WORK;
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
use super::{Code, Finding, Path, Work};

/// Programs set these on works. They are no options.
const BOOKKEEPING: [&str; 4] =
    [ORPHANED_WORK, INSTALLED_ANNOTATION, parts::ANNOTATION, secrets::BY_REFERENCE_ANNOTATION];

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
    Manifest,
}

impl Place {
    fn keys(self) -> &'static [&'static str] {
        match self {
            Self::Work => ALL_WORK_KEYS,
            Self::Manifest => &MANIFEST_KEYS,
        }
    }

    fn parse(self, key: &str, value: &str) -> Result<(), OptionError> {
        match self {
            Self::Work => WorkOptions::parse([(key, value)])
                .and(WriteOptions::parse([(key, value)]))
                .map(drop),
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
        findings.extend(check(Place::Work, key, value.as_deref(), at));
        if key == DEPENDS_ON && depends_on_itself(work) {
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

pub(super) fn check_manifest(object: &Object, at: impl Fn() -> Path, findings: &mut Vec<Finding>) {
    for (key, value) in &object.annotations.0 {
        // A spoke can be a hub in turn, and a manifest a work for it.
        let nested = object.kind == "ManifestWork" && ALL_WORK_KEYS.contains(&key.as_str());
        let place = if nested { Place::Work } else { Place::Manifest };
        let at = || at().key("metadata").key("annotations").key(key.clone());
        let finding = check(place, key, value.as_deref(), at);
        findings.extend(finding.map(|finding| finding.about((&object.id, key, value))));
    }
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
    let mut all_keys = ALL_WORK_KEYS.iter().chain(&MANIFEST_KEYS);
    if all_keys.clone().any(|known| *known == key) {
        let (here, fix) = match place {
            Place::Work => ("the work", "move it to a manifest's annotations"),
            Place::Manifest => ("a manifest", "move it to the work's annotations"),
        };
        let message = format!("this option does nothing on {here}");
        return Some(Finding::new(Code::AnnotationMisplaced, at(), message).advise(fix));
    }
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
