//! Edits `spec.manifestConfigs` so that a setting takes effect for exactly one object.

use kubework_api::ResourceIdentifier;
use kubework_rules::configs::matches;
use serde::Deserialize;
use serde_json::{Value, json};

use super::json::{at, remove, take_items};

const PATH: [&str; 2] = ["spec", "manifestConfigs"];

/// A config's field, such as `feedbackRules`, that holds for `object` alone and starts as what
/// held for it before.
///
/// The first matching config that sets a field wins. If that one has a wildcard, the object gets
/// a config of its own ahead of it.
pub fn setting<'a>(work: &'a mut Value, object: &ResourceIdentifier, field: &str) -> &'a mut Value {
    let list = at(work, &PATH);
    let mut configs = take_items(list);
    let identifier =
        |config: &Value| ResourceIdentifier::deserialize(&config["resourceIdentifier"]).ok();
    let is_own = |config: &Value| identifier(config).as_ref() == Some(object);
    let winner = configs.iter().position(|config| {
        is_set(&config[field])
            && identifier(config).is_some_and(|pattern| matches(&pattern, object))
    });
    let inherited = winner.map(|winner| configs[winner][field].clone()).unwrap_or_default();
    let own =
        configs.iter().position(is_own).filter(|own| winner.is_none_or(|winner| *own <= winner));
    let index = match own {
        Some(own) => own,
        None => {
            let index = winner.unwrap_or(configs.len());
            configs.insert(index, json!({"resourceIdentifier": object}));
            index
        }
    };
    *list = configs.into();
    let setting = at(&mut list[index], &[field]);
    *setting = inherited;
    setting
}

/// Removes these fields from every config, and the configs that are left with nothing to say.
pub fn clear(work: &mut Value, fields: &[&str]) {
    let mut configs = take_items(at(work, &PATH));
    for config in &mut configs {
        fields.iter().for_each(|field| remove(config, &[field]));
    }
    let says_something = |(key, value): (&String, &Value)| {
        key != "resourceIdentifier" && is_set(value) && value != "Poll"
    };
    configs.retain(|config| {
        config.as_object().is_some_and(|fields| fields.iter().any(says_something))
    });
    if configs.is_empty() { remove(work, &PATH) } else { *at(work, &PATH) = configs.into() }
}

fn is_set(field: &Value) -> bool {
    !field.is_null() && field.as_array().is_none_or(|items| !items.is_empty())
}
