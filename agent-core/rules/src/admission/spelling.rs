//! Working out which manifest an identifier was meant for, when it matches none.

use std::collections::HashSet;

use kubework_api::ResourceIdentifier;

use super::Path;
use super::inventory::{Inventory, Object};
use super::text::{did_you_mean, quote, slips};
use crate::kinds::{self, Scope};

/// An edit distance costs about as much as this many plain comparisons.
const EDIT_DISTANCE_COST: usize = 50;

/// A manifest that an identifier nearly names.
pub(super) struct NearMiss<'a> {
    pub object: &'a Object,
    /// Whether the identifier can have been meant for nothing else. A guessed plural never is sure,
    /// nor is another name or namespace, which may well exist in another work.
    pub is_sure: bool,
    /// Each wrong field, with its right value.
    corrections: Vec<(&'static str, &'a str)>,
}

impl NearMiss<'_> {
    /// The first wrong field of the identifier at this path.
    pub fn path(&self, identifier: &Path) -> Path {
        self.corrections.first().map_or(identifier.clone(), |(field, _)| identifier.key(*field))
    }

    /// Whether `id` is one of a pair that names an object of unknown scope both without and with
    /// its namespace.
    pub fn covers_other_scope(
        &self,
        id: &ResourceIdentifier,
        written: &HashSet<&ResourceIdentifier>,
    ) -> bool {
        let [("namespace", namespace)] = self.corrections[..] else { return false };
        self.object.scope.is_none()
            && id.namespace.is_empty()
            && written.contains(&ResourceIdentifier { namespace: namespace.into(), ..id.clone() })
    }

    pub fn fix(&self) -> String {
        let spell = |(field, value): &(&str, &str)| match *value {
            "" => format!("an empty {field}"),
            value => format!("{field} {}", quote(value)),
        };
        match self.corrections.as_slice() {
            [("resource", plural)] => did_you_mean(plural),
            corrections => {
                let fields: Vec<String> = corrections.iter().map(spell).collect();
                format!("did you mean {}?", fields.join(" and "))
            }
        }
    }
}

/// The likeliest manifest, a sure one first, and then one that is not `settled` already.
pub(super) fn near_miss<'a>(
    written: &ResourceIdentifier,
    inventory: &'a Inventory,
    settled: impl Fn(&Object) -> bool,
) -> Option<NearMiss<'a>> {
    let is_built_in = kinds::built_ins()
        .any(|kind| kind.plural == written.resource && kind.group == written.group);
    let best = |objects: Vec<&'a Object>| {
        (objects.into_iter())
            .filter_map(|object| compare(written, is_built_in, object, inventory))
            .min_by_key(|miss| (!miss.is_sure, settled(miss.object), miss.corrections.len()))
    };
    // Namesakes are compared whatever is left to spend, since denials rest on them.
    let likely_namespace = |object: &&Object| {
        let namespaces = [&written.namespace, &object.id.namespace];
        namespaces.iter().any(|namespace| namespace.is_empty())
            || namespaces[0].eq_ignore_ascii_case(namespaces[1])
    };
    best(inventory.namesakes(&written.name).filter(likely_namespace).take(64).collect())
        .or_else(|| best(inventory.candidates("*", EDIT_DISTANCE_COST)?))
}

fn compare<'a>(
    written: &ResourceIdentifier,
    is_built_in: bool,
    object: &'a Object,
    inventory: &Inventory,
) -> Option<NearMiss<'a>> {
    let id = &object.id;
    // kubectl's `deployments.apps` is a natural thing to write.
    let word = written.resource.split('.').next().unwrap_or_default();
    // No plural has a capital, so the kind itself is wrong whatever the plural is.
    let is_sure =
        object.scope.is_some() || (word == object.kind && word.contains(char::is_uppercase));
    let mut miss = NearMiss { object, is_sure, corrections: Vec::new() };

    if written.name != id.name && !written.name.contains('*') {
        miss.is_sure &= written.name.eq_ignore_ascii_case(&id.name);
        slips(&written.name, &id.name).or(miss.is_sure.then_some(0))?;
        miss.corrections.push(("name", &id.name));
    }
    if !object.may_be_resource(&written.resource) {
        let known = inventory.catalog.find(&id.group, &object.kind);
        let is_alias = known.is_some_and(|kind| kind.answers_to(word))
            || word.eq_ignore_ascii_case(&object.kind);
        if is_built_in || !(is_alias || slips(word, &id.resource).is_some()) {
            return None;
        }
        // A custom group may well have another resource with a similar name.
        miss.is_sure &= is_alias || kinds::built_in(&id.group, &object.kind).is_some();
        miss.corrections.push(("resource", &id.resource));
    }
    if written.group != id.group {
        let group = written.group.split('/').next().unwrap_or_default();
        let is_stand_in = ["", "core", object.version()].contains(&group);
        miss.is_sure &= !is_built_in && (is_stand_in || group.eq_ignore_ascii_case(&id.group));
        miss.corrections.push(("group", &id.group));
    }
    if written.namespace != id.namespace && !written.namespace.contains('*') {
        miss.is_sure &= written.namespace.is_empty()
            || object.scope == Some(Scope::Cluster)
            || written.namespace.eq_ignore_ascii_case(&id.namespace);
        miss.corrections.push(("namespace", &id.namespace));
    }
    (!miss.corrections.is_empty()).then_some(miss)
}
