//! Stated fields in which a controller of the platform has the last word.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::mismatch::holds;
use super::ownership::{Manager, Owners};
use super::trail::{Difference, Trail};
use crate::model::digest::Digest;
use crate::model::object::{Object, text};
use crate::model::shape::{Node, Shape};
use crate::model::statement::Statement;

/// Manifests that were exported from a cluster carry it, and its controller sets it at once.
const REVISION: &str = "deployment.kubernetes.io/revision";
/// The groups whose objects have a `caBundle` for a controller to inject.
const INJECTED: [&str; 3] =
    ["admissionregistration.k8s.io/", "apiextensions.k8s.io/", "apiregistration.k8s.io/"];

/// A statement as it is enforced on one live object.
pub struct Conceded {
    /// Without the values that are left to a controller, and with the items that one keeps adding.
    pub statement: Statement,
    pub values: Vec<Difference>,
    pub lists: Vec<Difference>,
}

/// `put_back` has the tokens of the places where an addition came back after it was removed.
/// `None` if nothing is conceded.
pub fn concede(
    statement: &Statement,
    live: &Object,
    last: Option<&Shape>,
    put_back: &[Digest],
) -> Option<Conceded> {
    let (stated, owners) = (&statement.body, Owners::of(live));
    let has_bundles = INJECTED.iter().any(|group| text(&stated["apiVersion"]).starts_with(group));
    let annotations = stated["metadata"]["annotations"].as_object();
    let is_overwritten =
        |(key, value): (&String, &Value)| live["metadata"]["annotations"][key] != *value;
    if !has_bundles && put_back.is_empty() && !annotations.into_iter().flatten().any(is_overwritten)
    {
        return None;
    }
    let keys = live["metadata"]["annotations"].as_object().into_iter().flat_map(|map| map.keys());
    let asks_for_injection = keys
        .into_iter()
        .any(|key| key.contains("inject-ca") || key.contains("inject-apiserver-ca"));
    let mut walk = Walk { has_bundles, asks_for_injection, put_back, lists: Trail::default() };
    let (mut statement, mut trail) = (statement.clone(), Trail::default());
    let last = last.and_then(Shape::read);
    walk.keeps(&mut statement.body, live, last.as_ref(), &owners, &mut trail);
    let (values, lists) = (trail.differences, walk.lists.differences);
    (!values.is_empty() || !lists.is_empty()).then_some(Conceded { statement, values, lists })
}

struct Walk<'a> {
    has_bundles: bool,
    asks_for_injection: bool,
    put_back: &'a [Digest],
    lists: Trail,
}

impl Walk<'_> {
    /// Adjusts a stated value, and tells whether it is still to be stated.
    fn keeps(
        &mut self,
        stated: &mut Value,
        live: &Value,
        last: Option<&Node>,
        owners: &Owners,
        trail: &mut Trail,
    ) -> bool {
        match (&mut *stated, live) {
            (Value::Object(fields), Value::Object(_)) => fields.retain(|key, stated| {
                let last = last.and_then(|last| last.field(key));
                trail.in_field(key, |trail| {
                    self.keeps(stated, &live[key], last, &owners.field(key), trail)
                })
            }),
            (Value::Array(stated), Value::Array(items))
                if let Some(list) = owners.merged_list() =>
            {
                for (place, stated) in list.pair(stated, items).into_iter().zip(stated) {
                    let Some((place, item)) = place.map(|place| (place, &items[place])) else {
                        continue;
                    };
                    let last = last.and_then(|last| last.item(item, list.keys()));
                    trail.in_item(place, &list.selector(item), |trail| {
                        self.keeps(stated, item, last, &list.owners_of(item), trail)
                    });
                }
            }
            (Value::Array(stated), Value::Array(items))
                if self.put_back.contains(&trail.place().token())
                    && !owners.managers().any(Manager::is_hand) =>
            {
                let count = stated.len();
                *stated = with_others_items(std::mem::take(stated), items, last);
                if stated.len() > count {
                    trail.note(live, owners);
                    self.lists.differences.extend(trail.differences.pop());
                }
            }
            (Value::String(ours), Value::String(theirs))
                if ours != theirs && self.yields(ours, owners, trail.field()) =>
            {
                trail.note(live, owners);
                return false;
            }
            _ => {}
        }
        true
    }

    fn yields(&self, stated: &str, owners: &Owners<'_>, field: &str) -> bool {
        let is_controllers = owners.are_all(|manager| manager.is_other() && !manager.is_hand());
        match field.strip_prefix(".metadata.annotations.") {
            Some(key) => (is_controllers && key == REVISION) || owners.are_all(Manager::is_cluster),
            None if self.has_bundles && field.ends_with(".caBundle") => {
                is_controllers && (self.asks_for_injection || !is_certificate(stated))
            }
            None => false,
        }
    }
}

fn is_certificate(bundle: &str) -> bool {
    let pem = BASE64_STANDARD.decode(bundle).unwrap_or_default();
    String::from_utf8_lossy(&pem).contains("-----BEGIN CERTIFICATE-----")
}

/// The stated items in their order, and the live ones that were never stated where they stand.
fn with_others_items(stated: Vec<Value>, live: &[Value], last: Option<&Node>) -> Vec<Value> {
    let is_stated = |item: &Value| stated.iter().any(|stated| holds(item, stated));
    let others = Vec::from_iter(live.iter().map(|item| {
        let is_ours = is_stated(item) || last.is_some_and(|last| last.item(item, None).is_some());
        (!is_ours).then(|| item.clone())
    }));
    let mut stated = stated.into_iter();
    let mut items =
        Vec::from_iter(others.into_iter().filter_map(|other| other.or_else(|| stated.next())));
    items.extend(stated);
    items
}
