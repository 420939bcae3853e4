//! A manifest's `ignoreFields`, parsed.

use kubework_api::{IgnoreCondition, IgnoreField, Manifest};
use kubework_rules::ignore::{self, FieldPath, FieldSelector, Step};
use serde_json::Value;

use super::spec_hash::spec_hash;
use super::statement::without_noise;

/// A manifest's ignored fields.
#[derive(Clone, Debug)]
pub struct Ignored {
    pub always: Vec<FieldSelector>,
    pub until_changed: Vec<FieldSelector>,
    /// Of the manifest without the fields that are always ignored.
    pub hash: String,
}

impl Ignored {
    /// `None` if there are no rules.
    pub fn parse(rules: &[IgnoreField], manifest: &Manifest) -> Result<Option<Self>, String> {
        if rules.is_empty() {
            return Ok(None);
        }
        let (mut always, mut until_changed) = (Vec::new(), Vec::new());
        for rule in rules {
            let selectors = FieldSelector::all_of(rule).map_err(|error| error.to_string())?;
            match rule.condition {
                IgnoreCondition::OnSpokePresent => always.extend(selectors),
                IgnoreCondition::OnSpokeChange => until_changed.extend(selectors),
            }
        }
        let stated = without_noise(manifest);
        let all = locate(always.iter().chain(&until_changed), &stated)?;
        if all.iter().any(|path| covers_identity(path)) {
            return Err("they cover the object's apiVersion, kind, name or namespace".to_owned());
        }
        Ok(Some(Self { always, until_changed, hash: spec_hash(stated, rules)? }))
    }
}

fn covers_identity(path: &[Step]) -> bool {
    match path {
        [] => true,
        [Step::Key(top)] => matches!(top.as_str(), "apiVersion" | "kind" | "metadata"),
        [Step::Key(top), Step::Key(key)] => {
            top == "metadata" && matches!(key.as_str(), "name" | "namespace")
        }
        _ => false,
    }
}

pub fn locate<'a>(
    selectors: impl Iterator<Item = &'a FieldSelector>,
    object: &Value,
) -> Result<Vec<FieldPath>, String> {
    ignore::locate_all(selectors, object).map_err(|error| error.to_string())
}
