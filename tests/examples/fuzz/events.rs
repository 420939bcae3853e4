//! The decoder of a broker's events.

use anyhow::{Result, ensure};
use fastrand::Rng;
use kubework_cloudevents::Event;
use kubework_tests::broker::CloudEvent;
use kubework_tests::{object, work};
use prost::Message;
use serde_json::json;

use crate::{Target, mutate};

pub struct Events;

impl Target for Events {
    fn seeds(&self) -> Result<Vec<Vec<u8>>> {
        let mut live = work("edge", "app", [object("v1", "ConfigMap", "shop", "a")]);
        let metadata = json!({"uid": "u", "generation": 2, "resourceVersion": "7", "labels": {"a": "b"}, "creationTimestamp": "2026-01-01T00:00:00Z"});
        let spec = json!({"deleteOption": {"propagationPolicy": "Orphan"}, "manifestConfigs": [{}], "executor": {}});
        json_patch::merge(&mut live, &json!({"metadata": metadata, "spec": spec}));
        let mut deleted = live.clone();
        deleted["metadata"]["deletionTimestamp"] = "2026-01-02T00:00:00Z".into();
        let hashes = json!({"statusHashes": [{"resourceID": "u", "statusHash": "00"}]});
        let seeds = [
            CloudEvent::of_work(&live, "create_request"),
            CloudEvent::of_work(&deleted, "resync_response"),
            CloudEvent::missing("edge", "u"),
            CloudEvent::status_resync(&hashes),
        ];
        Ok(seeds.iter().map(Message::encode_to_vec).collect())
    }

    fn run(&self, input: &[u8]) -> Result<String> {
        let outcome = format!("{:?}", Event::decode(input.to_vec().into(), "edge"));
        ensure!(outcome.len() < 100 * input.len() + 2000, "it grew to {} bytes", outcome.len());
        // A failure's words are in quotes, which a shape leaves out.
        let failure = outcome.split_once("Err(").or(outcome.split_once("Unreadable("));
        Ok(failure.map_or(outcome.clone(), |(_, words)| words.replace('"', "")))
    }

    /// Nearly any change to the bytes breaks a length, so most changes are made inside one field.
    fn mutate(&self, rng: &mut Rng, input: &[u8], other: &[u8]) -> Vec<u8> {
        let Some(mut event) = CloudEvent::decode(input).ok().filter(|_| rng.u8(..4) > 0) else {
            return mutate::text(rng, input, other);
        };
        let donor = CloudEvent::decode(other).unwrap_or_default();
        match rng.choice(Vec::from_iter(event.attributes.keys().cloned())).filter(|_| rng.bool()) {
            Some(key) if rng.u8(..4) == 0 => drop(event.attributes.remove(&key)),
            Some(key) => {
                let text =
                    mutate::text(rng, event.text(&key).as_bytes(), donor.text(&key).as_bytes());
                event = event.with_text(&key, &String::from_utf8_lossy(&text));
            }
            None => event.data = mutate::text(rng, &event.data, &donor.data),
        }
        event.encode_to_vec()
    }
}
