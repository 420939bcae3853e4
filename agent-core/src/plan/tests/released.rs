//! What the first release stored opens whole, and causes no write.
//!
//! `released.json` holds the works, records and objects that its agent left on real API servers in
//! the `released` suite.

use kubework_api::{AppliedManifestWork, ManifestWork};
use serde::Deserialize;
use serde_json::Value;

use super::spoke::id_of;
use super::*;
use crate::model::inventory::{Inventory, notes_of, resources_of};
use crate::plan::Next;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    hub_hash: String,
    #[serde(rename = "agentID")]
    agent_id: String,
    works: Vec<ManifestWork>,
    records: Vec<AppliedManifestWork>,
    objects: Vec<Value>,
}

#[test]
fn the_first_releases_records_open_whole_and_cause_no_write() {
    let stored: Stored = serde_json::from_str(include_str!("released.json")).unwrap();
    let mut world = World::new();
    (world.settings.hub_hash, world.settings.agent_id) = (stored.hub_hash, stored.agent_id);
    world.works.extend(stored.works.into_iter().map(|it| (it.metadata.name.clone().unwrap(), it)));
    world.spoke.objects.extend(stored.objects.into_iter().map(|it| (id_of(&it), it.into())));
    for record in stored.records {
        let inventory = Inventory::of(&record);
        assert_eq!(Some(inventory.notes().as_str()), notes_of(&record));
        assert_eq!(inventory.resources(), resources_of(&record));
        world.spoke.records.insert(record.metadata.name.clone().unwrap(), record);
    }
    assert!(world.keys().len() > 1);
    for work in world.keys() {
        let plan = world.plan(&work);
        assert_eq!(plan.next, Next::Rest, "{work}");
        assert_eq!(plan.outcomes.len(), world.works[&work].spec.workload.manifests.len());
    }
}
