//! Filling in the keys that a spec leaves out and that only one value can fit.

use std::cell::OnceCell;

use kubework_api::ResourceIdentifier;
use serde_json::Value;

use super::inventory::{Inventory, Object};
use super::spec::{Sections, Unread};
use super::{Carrier, Path};
use crate::{configs, kinds};

/// A key to add to a map that exists.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Addition {
    /// The key's place.
    pub path: Path,
    /// Its value.
    pub value: String,
}

/// The keys to add to a spec, given as JSON text, once the CRD's own defaults are in.
///
/// A spec that an update leaves as it was gets none: a label or a finalizer must not change what
/// a work does. Nor does one that cannot be read, which is for validation to report.
pub fn defaults(carrier: Carrier, spec: &str, old_spec: Option<&str>) -> Vec<Addition> {
    if old_spec == Some(spec) {
        return Vec::new();
    }
    let Ok(sections) = Sections::<Value, Value, Value>::read(spec) else { return Vec::new() };
    // Most specs spell everything out, and their manifests are never looked at.
    let (current, previous) = (OnceCell::new(), OnceCell::new());
    let current = || current.get_or_init(|| Inventory::skim(sections.manifests()));
    let previous = || previous.get_or_init(|| old_spec.and_then(inventory_of)).as_ref();

    let root = carrier.spec_path();
    let mut additions = Additions::default();
    for (index, config) in sections.manifest_configs.iter().flatten().enumerate() {
        let at = || root.item("manifestConfigs", index);
        let identifier = &config["resourceIdentifier"];
        additions.identifier(identifier, || at().key("resourceIdentifier"), || vec![current()]);
        for (index, rule) in elements(&config["feedbackRules"]) {
            let type_ = if has(rule, "jsonPaths") { "JSONPaths" } else { "WellKnownStatus" };
            additions.fill(rule, "type", type_, || at().item("feedbackRules", index));
        }
        for (index, rule) in elements(&config["conditionRules"]) {
            let type_ = if has(rule, "celExpressions") { "CEL" } else { "WellKnownConditions" };
            additions.fill(rule, "type", type_, || at().item("conditionRules", index));
        }
    }
    if let Some(option) = &sections.delete_option {
        for (index, rule) in elements(&option["selectivelyOrphans"]["orphaningRules"]) {
            let at =
                || root.key("deleteOption").key("selectivelyOrphans").item("orphaningRules", index);
            // A rule often arrives with the update that removes its manifest.
            let inventories = || [Some(current()), previous()].into_iter().flatten().collect();
            additions.identifier(rule, at, inventories);
        }
    }
    if let Some(subject) = sections.executor.as_ref().map(|executor| &executor["subject"])
        && has(subject, "serviceAccount")
    {
        additions.fill(subject, "type", "ServiceAccount", || root.key("executor").key("subject"));
    }
    additions.0
}

fn inventory_of(spec: &str) -> Option<Inventory> {
    let sections = Unread::read(spec).ok()?;
    Some(Inventory::skim(sections.manifests()))
}

fn elements(list: &Value) -> impl Iterator<Item = (usize, &Value)> {
    list.as_array().into_iter().flatten().enumerate()
}

fn has(map: &Value, key: &str) -> bool {
    !map[key].is_null()
}

#[derive(Default)]
struct Additions(Vec<Addition>);

impl Additions {
    fn fill(&mut self, map: &Value, key: &'static str, value: &str, at: impl Fn() -> Path) {
        if map.is_object() && !has(map, key) && !value.is_empty() {
            self.0.push(Addition { path: at().key(key), value: value.to_owned() });
        }
    }

    fn identifier<'a>(
        &mut self,
        identifier: &Value,
        at: impl Fn() -> Path,
        inventories: impl Fn() -> Vec<&'a Inventory>,
    ) {
        if has(identifier, "group") && has(identifier, "namespace") {
            return;
        }
        let Some(object) = only_fit(identifier, &inventories()) else { return };
        self.fill(identifier, "group", &object.id.group, &at);
        // An unknown kind may be cluster-scoped, whatever its manifest says. An identifier with no
        // namespace is then right, and adding one would break it.
        if object.scope.is_some() {
            self.fill(identifier, "namespace", &object.id.namespace, &at);
        }
    }
}

fn only_fit<'a>(identifier: &Value, inventories: &[&'a Inventory]) -> Option<&'a Object> {
    let (resource, name) = (identifier["resource"].as_str()?, identifier["name"].as_str()?);
    // `services` with no group is a complete name already, whichever other group has services.
    let is_core =
        || kinds::built_ins().any(|kind| kind.plural == resource && kind.group.is_empty());
    let group = identifier["group"].as_str().or_else(|| is_core().then_some(""));
    let namespace = identifier["namespace"].as_str().unwrap_or("*");
    let mut pattern = ResourceIdentifier::new("", resource, namespace, name);

    let mut fit: Option<&Object> = None;
    for inventory in inventories {
        for object in inventory.candidates(name, 1)? {
            group.unwrap_or(&object.id.group).clone_into(&mut pattern.group);
            if configs::matches(&pattern, &object.id) && fit.get_or_insert(object).id != object.id {
                return None;
            }
        }
    }
    fit
}
