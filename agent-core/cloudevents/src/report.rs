//! Writing what an agent sends.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kubework_api::conditions::{self, APPLIED, READY, Stage, reason};
use kubework_api::{Condition, ManifestWorkStatus};
use parking_lot::Mutex;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::WorkRef;
use crate::wire::{CloudEvent, DATA_TYPE};

/// Sequence ids count milliseconds from here.
const SEQUENCE_EPOCH: i64 = 1_288_834_974_657;

/// A work's status, for its source.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The version that it speaks of.
    pub work: WorkRef,
    /// The whole status.
    pub status: ManifestWorkStatus,
    /// The work's labels and annotations, for a source that keeps none itself.
    pub metadata: ObjectMeta,
    /// Whether the source has asked for it.
    pub is_resync: bool,
}

impl Report {
    /// The first one that is accepted gives the work its finalizer.
    pub fn new(work: WorkRef, status: ManifestWorkStatus) -> Self {
        Self { work, status, metadata: ObjectMeta::default(), is_resync: false }
    }

    /// Says that the work will not be applied, and why.
    pub(crate) fn refusal(work: WorkRef, cause: &str) -> Self {
        let mut report = Self::new(work, ManifestWorkStatus::default());
        report.set(Condition::new(APPLIED, false, reason::WORK_APPLY_FAILED, cause));
        report.set(Condition::new(READY, false, Stage::Error.as_str(), cause));
        report
    }

    /// The same, saying that the cluster is cleaned up. It takes the work's finalizer off.
    #[must_use]
    pub fn deleted(mut self) -> Self {
        self.set(Condition::new("Deleted", true, "ManifestsDeleted", "the cluster is cleaned up"));
        self
    }

    fn set(&mut self, condition: Condition) {
        let condition = condition.for_generation(Some(self.work.version.into()));
        conditions::set(&mut self.status.conditions, condition, Timestamp::now());
    }
}

/// The hash by which a source tells whether it has a status.
pub fn status_hash(status: &ManifestWorkStatus) -> String {
    // Go writes a struct even when it is empty.
    let mut status = json!(status);
    let or_empty = |value: &mut Value| {
        if value.is_null() {
            *value = json!({});
        }
    };
    or_empty(&mut status["resourceStatus"]);
    let manifests = status.pointer_mut("/resourceStatus/manifests").and_then(Value::as_array_mut);
    manifests.into_iter().flatten().for_each(|it| or_empty(&mut it["statusFeedback"]));
    hex::encode(Sha256::digest(kubework_api::go_json(&status)))
}

/// Makes one agent's events.
pub(crate) struct Encoder {
    pub cluster: String,
    client_id: String,
    last_sequence_id: Mutex<i64>,
}

impl Encoder {
    pub fn new(cluster: &str, client_id: &str) -> Self {
        let (cluster, client_id) = (cluster.to_owned(), client_id.to_owned());
        Self { cluster, client_id, last_sequence_id: Mutex::default() }
    }

    pub fn status(&self, Report { work, status, metadata, is_resync }: &Report) -> CloudEvent {
        let data = json!({
            "conditions": status.conditions,
            "resourceStatus": status.resource_status.manifests,
        });
        let metadata = json!({
            "name": work.name, "namespace": self.cluster, "uid": work.uid, "generation": work.version,
            "labels": metadata.labels, "annotations": metadata.annotations,
        });
        let action = if *is_resync { "status.resync_response" } else { "status.update_request" };
        self.event(action, &data)
            .with("ce-resourceid", &*work.uid)
            .with("ce-resourceversion", work.version)
            .with("ce-originalsource", &*work.source)
            .with("ce-metadata", &*metadata.to_string())
            .with("ce-statushash", &*status_hash(status))
            .with("ce-sequenceid", &*self.sequence_id(Timestamp::now()).to_string())
    }

    pub fn resync(&self, versions: &[(Arc<str>, i32)]) -> CloudEvent {
        let entry =
            |(uid, version): &(_, _)| json!({"resourceID": uid, "resourceVersion": version});
        let data =
            Value::from_iter([("resourceVersions", Value::from_iter(versions.iter().map(entry)))]);
        self.event("spec.resync_request", &data).with("ce-originalsource", "")
    }

    fn event(&self, action: &str, data: &Value) -> CloudEvent {
        let event = CloudEvent {
            id: format!("{:032x}", fastrand::u128(..)),
            source: self.client_id.clone(),
            spec_version: "1.0".to_owned(),
            event_type: format!("{DATA_TYPE}.{action}"),
            data: data.to_string().into(),
            ..CloudEvent::default()
        };
        event
            .with("contenttype", "application/json")
            .with("ce-time", Timestamp::now())
            .with("ce-clustername", &*self.cluster)
    }

    /// Some sources drop a status whose id is not the highest so far, even if the clock was set back.
    fn sequence_id(&self, now: Timestamp) -> i64 {
        let mut last = self.last_sequence_id.lock();
        *last = ((now.as_millisecond() - SEQUENCE_EPOCH) << 22 | 1 << 12).max(*last + 1);
        *last
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sequence_ids_rise_whatever_the_clock_does() {
        let encoder = Encoder::new("edge", "agent");
        let at = |milliseconds| Timestamp::from_millisecond(SEQUENCE_EPOCH + milliseconds).unwrap();
        let ids = [2, 2, 1, 3].map(|milliseconds| encoder.sequence_id(at(milliseconds)));
        assert_eq!(ids, [0x80_1000, 0x80_1001, 0x80_1002, 0xc0_1000]);
    }

    #[test]
    fn a_status_is_hashed_as_go_writes_it() {
        let as_go = r#"{"resourceStatus":{"manifests":[{"conditions":[],"resourceMeta":{"group":"","kind":"\u003c","name":"","namespace":"","ordinal":0,"resource":"","version":""},"statusFeedback":{}}]}}"#;
        for text in [as_go, r#"{"resourceStatus":{}}"#] {
            let status = serde_json::from_str(text).unwrap();
            assert_eq!(status_hash(&status), hex::encode(Sha256::digest(text)));
        }
    }
}
