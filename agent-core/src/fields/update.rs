//! The Update strategy: the live object, changed just enough to be as stated.
//!
//! The result is sent as a plain update with the resource version that it was made from. Unlike
//! a server-side apply, that accepts every manifest that Open Cluster Management's agent accepts
//! (unknown fields, repeated environment variables), needs no `patch` permission, and goes on
//! from that agent's field ownership without a migration.

use kubework_api::names::FIELD_MANAGER;
use serde_json::Value;

use super::dropped::Dropped;
use super::managers::for_update;
use super::overlay::overlay;
use super::ownership::{Manager, Owners, creators};
use super::strip::{Strip, Whose};
use super::trail::{Place, Trail};
use super::{Obstacles, Revision};
use crate::model::digest::Digest;
use crate::model::object::Object;
use crate::model::shape::Shape;
use crate::model::statement::Statement;

/// What a write to an existing object is made from.
#[derive(Clone, Copy)]
pub struct Merge<'a> {
    pub statement: &'a Statement,
    /// What other works state, which is never removed.
    pub others: &'a [&'a Value],
    pub live: &'a Object,
    /// The manifest is not the one that was last written.
    pub is_restated: bool,
    /// The fields of that one, if they are on record.
    pub last: Option<&'a Shape>,
    /// The object was there before the work.
    pub was_found: bool,
    pub additions: Whose,
    /// The tokens of the places that are left to a controller.
    pub conceded: &'a [Digest],
}

impl Merge<'_> {
    pub(super) fn spares(&self, place: &Place) -> bool {
        !self.conceded.is_empty() && self.conceded.contains(&place.token())
    }

    pub(super) fn strip_dropped(
        &self,
        body: &mut Value,
        stated: &[&Value],
        applied_as: Option<&str>,
        spares: &dyn Fn(&Place) -> bool,
        trail: &mut Trail,
    ) {
        if let Some(last) = self.last.filter(|_| self.is_restated) {
            let (manager, is_applied) = (applied_as.unwrap_or(FIELD_MANAGER), applied_as.is_some());
            let creators = if self.was_found { creators(self.live) } else { Vec::new() };
            let dropped =
                Dropped { manager, is_applied, was_found: self.was_found, creators, spares };
            dropped.strip(body, last, stated, &Owners::of(self.live), trail);
        }
    }

    /// What may go from the body of an update if the server refuses it: defaults, and with
    /// `is_insistent` what others have added.
    pub fn obstacles(&self, body: &Value, is_insistent: bool) -> Obstacles {
        let stated =
            Vec::from_iter([&self.statement.body].into_iter().chain(self.others.iter().copied()));
        let yields = |it: Manager<'_>| !it.is_other() || (is_insistent && !it.is_cluster());
        let may_go = |place: &Place, owners: &Owners<'_>| {
            !self.spares(place) && owners.managers().all(yields)
        };
        Obstacles::of(body, &stated, &Owners::of(self.live), &may_go)
    }
}

/// Brings the object in line with the statement.
pub fn update(merge: &Merge<'_>) -> Revision {
    let owners = Owners::of(merge.live);
    let (mut body, mut trail) = (merge.live.draft(), Trail::default());
    let stated = merge.statement.without_finalizers();
    let all_stated = Vec::from_iter([&*stated].into_iter().chain(merge.others.iter().copied()));
    let spares = |place: &Place| merge.spares(place);

    merge.strip_dropped(&mut body, &all_stated, None, &spares, &mut trail);
    // The agent's own include the defaults that went with the last manifest.
    let manager = merge.is_restated.then_some(FIELD_MANAGER);
    let strip = Strip { manager, additions: merge.additions, spares: Some(&spares) };
    strip.object(&mut body, &all_stated, &owners, &mut trail);
    overlay(&mut body, &stated, &owners, &mut trail);
    remove_keys(merge.statement, &mut body, &owners, &mut trail);
    if let Some(entries) = for_update(merge.live) {
        body["metadata"]["managedFields"] = entries.into();
    }
    Revision { body, differences: trail.differences }
}

/// Removes the labels and annotations that the manifest names with a trailing dash.
pub(super) fn remove_keys(
    statement: &Statement,
    body: &mut Value,
    owners: &Owners,
    trail: &mut Trail,
) {
    for (map, key) in &statement.removals {
        let fields = body["metadata"].get_mut(map).and_then(Value::as_object_mut);
        if let Some(value) = fields.and_then(|fields| fields.remove(key)) {
            let owners = owners.field("metadata").field(map).field(key);
            trail.in_field(&format!("metadata.{map}.{key}"), |trail| {
                _ = trail.note(&value, &owners)
            });
        }
    }
}
