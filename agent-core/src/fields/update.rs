//! The Update strategy: the live object, changed just enough to be as stated.
//!
//! The result is sent as a plain update with the resource version that it was made from. Unlike
//! a server-side apply, that accepts every manifest that Open Cluster Management's agent accepts
//! (unknown fields, repeated environment variables), needs no `patch` permission, and goes on
//! from that agent's field ownership without a migration.

use kubework_api::names::FIELD_MANAGER;
use serde_json::Value;

use super::dropped::Dropped;
use super::overlay::overlay;
use super::ownership::Owners;
use super::strip::{Strip, Whose};
use super::trail::{Difference, Place, Trail};
use super::{Revision, Shape};
use crate::digest::Digest;
use crate::object::Object;
use crate::statement::Statement;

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
            let dropped = Dropped { manager, is_applied, was_found: self.was_found, spares };
            dropped.strip(body, last, stated, &Owners::of(self.live), trail);
        }
    }

    /// The body of an update without what others have added right beside its changes. The two may
    /// not go together, like two ports of one name. `None` if there is no such addition.
    pub fn without_additions_beside(&self, body: &Value, changes: &[Difference]) -> Option<Value> {
        let around = Vec::from_iter(changes.iter().map(|found| found.place.parent()));
        let is_beside =
            |place: &Place| around.iter().any(|it| it.contains(place) || place.contains(it));
        let spares = |place: &Place| self.spares(place) || !is_beside(place);
        let strip = Strip { manager: None, additions: Whose::Anybodys, spares: Some(&spares) };
        let stated =
            Vec::from_iter([&self.statement.body].into_iter().chain(self.others.iter().copied()));
        let (mut body, mut trail) = (body.clone(), Trail::default());
        strip.object(&mut body, &stated, &Owners::of(self.live), &mut trail);
        (!trail.differences.is_empty()).then_some(body)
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
