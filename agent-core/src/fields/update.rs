//! The Update strategy: the live object, changed just enough to be as stated.
//!
//! The result is sent as a plain update with the resource version that it was made from. Unlike
//! a server-side apply, that accepts every manifest that Open Cluster Management's agent accepts
//! (unknown fields, repeated environment variables), needs no `patch` permission, and goes on
//! from that agent's field ownership without a migration.

use kubework_api::names::FIELD_MANAGER;
use serde_json::Value;

use super::Revision;
use super::overlay::overlay;
use super::ownership::Owners;
use super::strip::Strip;
use super::trail::Trail;
use crate::object::Object;
use crate::statement::Statement;

/// Which unstated fields to remove.
#[derive(Clone, Copy, Debug)]
pub struct Cleanup {
    /// The agent's own. They include server defaults, so this is only for a changed manifest.
    pub dropped: bool,
    /// Those that were added to the body with kubectl.
    pub hand_edits: bool,
}

/// Brings `live` in line with `statement`. Fields that `others` state are never removed.
pub fn update(
    statement: &Statement,
    others: &[&Value],
    live: &Object,
    cleanup: Cleanup,
) -> Revision {
    let owners = Owners::of(live);
    let (mut body, mut trail) = (live.draft(), Trail::default());
    let stated = statement.without_finalizers();

    let all_stated: Vec<&Value> = [&*stated].into_iter().chain(others.iter().copied()).collect();
    let strip =
        Strip { manager: cleanup.dropped.then_some(FIELD_MANAGER), by_hand: cleanup.hand_edits };
    strip.object(&mut body, &all_stated, &owners, &mut trail);
    overlay(&mut body, &stated, &owners, &mut trail);
    remove_keys(statement, &mut body, &owners, &mut trail);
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
            trail.in_field(&format!("metadata.{map}.{key}"), |trail| trail.note(&value, &owners));
        }
    }
}
