//! Removing what the last manifest stated and the present one does not, whoever is said to own it.

use serde_json::{Map, Value};

use super::ownership::{Manager, Owners, inside};
use super::trail::{Place, Trail};
use crate::model::object::Owner;
use crate::model::shape::{Node, Shape};

/// Others keep their own entries in these, and never need ours to make sense of them.
const SHARED_MAPS: [&str; 3] = ["metadata", "labels", "annotations"];

/// Whom the server names as the owner of what an object had while it kept no `managedFields`.
const UNTRACKED: &str = "before-first-apply";

pub struct Dropped<'a> {
    /// The field manager that the manifest is written as.
    pub manager: &'a str,
    /// The object was adopted, so another manager that applies a field too may be its former owner.
    pub was_found: bool,
    /// The managers that made an adopted object.
    pub creators: Vec<&'a str>,
    /// The manifest is applied server-side, which owns all that it states until someone takes it.
    pub is_applied: bool,
    pub spares: &'a dyn Fn(&Place) -> bool,
}

impl Dropped<'_> {
    /// `stated` has the present manifest first, and then other works' for the same object.
    pub fn strip(
        &self,
        live: &mut Value,
        last: &Shape,
        stated: &[&Value],
        owners: &Owners,
        trail: &mut Trail,
    ) {
        if let (Some(last), Value::Object(fields)) = (last.read(), live) {
            self.fields(fields, &last, stated, owners, trail);
        }
    }

    fn fields(
        &self,
        live: &mut Map<String, Value>,
        last: &Node,
        stated: &[&Value],
        owners: &Owners,
        trail: &mut Trail,
    ) {
        live.retain(|key, live| {
            let Some(last) = last.field(key) else { return true };
            let is_shared = SHARED_MAPS.contains(&key.as_str()) || trail.field().is_empty();
            trail.in_field(key, |trail| {
                self.keeps(live, last, &inside(stated, key), &owners.field(key), is_shared, trail)
            })
        });
    }

    /// Strips inside a value that was stated, and tells whether the value itself stays.
    fn keeps(
        &self,
        live: &mut Value,
        last: &Node,
        stated: &[&Value],
        owners: &Owners,
        is_shared: bool,
        trail: &mut Trail,
    ) -> bool {
        if (self.spares)(trail.place()) {
            return true;
        }
        let found = trail.differences.len();
        let has_rest = match (&mut *live, last) {
            (Value::Object(fields), Node::Map(_)) => {
                let is_ours =
                    stated.is_empty() && !is_shared && !self.has_strangers(fields, last, owners);
                self.fields(fields, last, stated, owners, trail);
                // The rest are the defaults of what has just gone, unless some of that has stayed.
                let is_left = |key: &String| !is_ours || last.field(key).is_some();
                fields.keys().any(is_left)
            }
            (Value::Array(items), Node::List(_)) if let Some(list) = owners.merged_list() => {
                let mut stated_for = list.stated_for(items, stated).into_iter().enumerate();
                items.retain_mut(|item| {
                    let (index, stated) = stated_for.next().unwrap_or_default();
                    let last = last.item(item, list.keys()).filter(|_| !Owner::is_one(item));
                    let (Some(last), owners) = (last, list.owners_of(item)) else { return true };
                    trail.in_item(index, &list.selector(item), |trail| match stated[..] {
                        [] if (self.spares)(trail.place())
                            || self.is_wanted(&owners.of_item_itself()) =>
                        {
                            true
                        }
                        [] => {
                            trail.note(item, &owners);
                            false
                        }
                        _ => self.keeps(item, last, &stated, &owners, false, trail),
                    })
                });
                !items.is_empty()
            }
            // A list that is owned whole is stated afresh, and the server sets its defaults again.
            (Value::Array(_), _) if let [only @ Value::Array(_)] = stated => {
                *live = (*only).clone();
                true
            }
            // An apply does not come to own an empty list, so whoever made the list still does.
            (Value::Array(items), _) if items.is_empty() => self.is_stated_by_another(owners),
            _ => self.is_wanted(owners),
        };
        let stays = has_rest || !stated.is_empty();
        if !stays {
            trail.differences.truncate(found);
            trail.note(live, owners);
        }
        stays
    }

    /// Whether another manager still answers for a field.
    fn is_wanted(&self, owners: &Owners<'_>) -> bool {
        let is_taken =
            self.is_applied && owners.are_all(|it| ![self.manager, UNTRACKED].contains(&it.name()));
        is_taken || self.is_stated_by_another(owners)
    }

    fn is_stated_by_another(&self, owners: &Owners<'_>) -> bool {
        let mut others = owners.managers().filter(|other| other.name() != self.manager);
        others.any(|other| {
            other.is_subresource() || (other.applies() && !(self.was_found && other.is_other()))
        })
    }

    /// Whether a map has a field that was never stated, from someone who has no stated one in it. The
    /// tool that an object was adopted from may have made the map, and so own its defaults.
    fn has_strangers(&self, fields: &Map<String, Value>, last: &Node, owners: &Owners) -> bool {
        // An applied `{}` is owned whole, with the defaults in it.
        if fields.keys().any(|key| owners.field(key).is_inherited()) {
            return self.is_wanted(owners);
        }
        let (stated, unstated): (Vec<_>, Vec<_>) =
            fields.keys().partition(|key| last.field(key).is_some());
        let managers = |keys: Vec<&String>| -> Vec<&str> {
            let all = keys.into_iter().flat_map(|key| Vec::from_iter(owners.field(key).managers()));
            all.filter(|manager| manager.is_other()).map(Manager::name).collect()
        };
        let mut known = managers(stated);
        known.extend(
            owners
                .of_item_itself()
                .managers()
                .map(Manager::name)
                .filter(|name| self.creators.contains(name)),
        );
        managers(unstated).iter().any(|manager| !known.contains(manager))
    }
}
