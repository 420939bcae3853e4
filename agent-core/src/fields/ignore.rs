//! `ignoreFields`: fields of a manifest that keep their live value.

use kubework_rules::ignore::{self, FieldPath, Step};
use serde_json::Value;

use super::ownership::Owners;
use super::trail::{Place, Trail};
use crate::model::ignored::{Ignored, locate};

impl Ignored {
    /// Where the object has ignored fields.
    pub(super) fn places_in(&self, live: &Value) -> Vec<Place> {
        fn place(path: &[Step], live: &Value, owners: &Owners<'_>, trail: &mut Trail) -> Place {
            match (path.split_first(), owners.merged_list()) {
                (Some((Step::Key(key), rest)), _) => {
                    trail.in_field(key, |trail| place(rest, &live[key], &owners.field(key), trail))
                }
                (Some((Step::Index(at), rest)), Some(list)) => {
                    let item = &live[at];
                    trail.in_item(*at, &list.selector(item), |trail| {
                        place(rest, item, &list.owners_of(item), trail)
                    })
                }
                _ => trail.place().clone(),
            }
        }
        let selectors = self.always.iter().chain(&self.until_changed);
        let paths = selectors.flat_map(|selector| selector.locate(live).unwrap_or_default());
        paths.map(|path| place(&path, live, &Owners::of(live), &mut Trail::default())).collect()
    }

    /// Gives the ignored fields of `body` the values that they have in `live`.
    ///
    /// A field that `manager` owns must be sent, or the apply would remove it. One that only others
    /// own is left out, so that they stay free to change it.
    pub(super) fn keep_live_values(
        &self,
        body: &mut Value,
        live: &Value,
        manager: &str,
        manifest_changed: bool,
    ) -> Result<(), String> {
        let selectors =
            || self.always.iter().chain(self.until_changed.iter().filter(|_| !manifest_changed));
        let root = Owners::of(live);
        let must_send = |owners: &Owners<'_>| {
            owners.is_inherited() || owners.managers().any(|owner| owner.name() == manager)
        };

        let mut left_out = Vec::new();
        for path in locate(selectors(), body)? {
            match counterpart(&path, body, live, &root).filter(|found| must_send(&found.owners)) {
                Some(found) => put(body, &path, get(live, &found.path).clone()),
                None => left_out.push(path),
            }
        }
        // Fields that the manifest does not state, or no longer does. Rules are written with the
        // manifest in mind, so one that fails on the live object finds nothing more there.
        for path in selectors().flat_map(|selector| selector.locate(live).unwrap_or_default()) {
            let is_sent =
                counterpart(&path, live, live, &root).is_some_and(|f| must_send(&f.owners));
            if is_sent && counterpart(&path, live, body, &root).is_none() {
                graft(&path, live, body, &root);
            }
        }
        ignore::remove(body, left_out);
        Ok(())
    }
}

struct Counterpart<'a> {
    path: FieldPath,
    owners: Owners<'a>,
}

/// Where the field at `path` of one object is in another, whose lists may be ordered differently.
fn counterpart<'a>(
    path: &[Step],
    mut from: &Value,
    mut to: &Value,
    root: &Owners<'a>,
) -> Option<Counterpart<'a>> {
    let mut found = Counterpart { path: FieldPath::new(), owners: root.clone() };
    for step in path {
        match step {
            Step::Key(key) => {
                (from, to) = (from.get(key)?, to.get(key)?);
                found.owners = found.owners.field(key);
                found.path.push(step.clone());
            }
            Step::Index(index) => {
                let list = found.owners.merged_list();
                let place = match &list {
                    Some(list) => (*list.pair(from.as_array()?, to.as_array()?).get(*index)?)?,
                    None => *index,
                };
                (from, to) = (from.get(index)?, to.get(place)?);
                found.owners = match list {
                    // Only the live item is sure to have every key field.
                    Some(list) if list.owners_of(to).is_empty() => list.owners_of(from),
                    Some(list) => list.owners_of(to),
                    None => found.owners.inherit(),
                };
                found.path.push(Step::Index(place));
            }
        }
    }
    Some(found)
}

/// Copies a live field into `body`, with the maps that lead to it. A field inside a list item
/// that the manifest has dropped goes with that item.
fn graft(path: &[Step], live: &Value, body: &mut Value, root: &Owners<'_>) {
    let shared =
        (0..path.len()).rev().find_map(|length| counterpart(&path[..length], live, body, root));
    let Some(parent) = shared else { return };
    let Some((first, rest)) = path[parent.path.len()..].split_first() else { return };
    let value = rest.iter().rev().try_fold(get(live, path).clone(), |value, step| match step {
        Step::Key(key) => Some(Value::from_iter([(key.clone(), value)])),
        Step::Index(_) => (rest.last() == Some(step)).then(|| Value::Array(vec![value])),
    });
    match (get_mut(body, &parent.path), first, value) {
        (Some(Value::Object(fields)), Step::Key(key), Some(value)) => {
            fields.insert(key.clone(), value);
        }
        (Some(Value::Array(items)), Step::Index(_), Some(value)) if rest.is_empty() => {
            items.push(value)
        }
        _ => {}
    }
}

fn get<'a>(object: &'a Value, path: &[Step]) -> &'a Value {
    path.iter().fold(object, |value, step| match step {
        Step::Key(key) => &value[key],
        Step::Index(index) => &value[index],
    })
}

fn get_mut<'a>(object: &'a mut Value, path: &[Step]) -> Option<&'a mut Value> {
    path.iter().try_fold(object, |value, step| match step {
        Step::Key(key) => value.get_mut(key),
        Step::Index(index) => value.get_mut(index),
    })
}

fn put(object: &mut Value, path: &[Step], value: Value) {
    if let Some(place) = get_mut(object, path) {
        *place = value;
    }
}
