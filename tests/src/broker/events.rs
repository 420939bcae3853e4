//! Events as a source makes them. They are defined apart from the product's, so that each checks the other.

use std::collections::BTreeMap;

use serde_json::{Value, json};

const DATA_TYPE: &str = "io.open-cluster-management.works.v1alpha1.manifestbundles";
/// The name of the broker's one source.
const SOURCE: &str = "kube";

#[derive(prost::Message)]
pub(super) struct PublishRequest {
    #[prost(message, optional, tag = "1")]
    pub event: Option<CloudEvent>,
}

/// An event.
#[derive(Clone, prost::Message)]
pub struct CloudEvent {
    #[prost(string, tag = "1")]
    id: String,
    /// Who sent it.
    #[prost(string, tag = "2")]
    pub source: String,
    #[prost(string, tag = "3")]
    spec_version: String,
    /// Its data type and action.
    #[prost(string, tag = "4")]
    pub event_type: String,
    /// By their keys on the wire.
    #[prost(btree_map = "string, message", tag = "5")]
    pub attributes: BTreeMap<String, Attribute>,
    /// JSON.
    #[prost(bytes, tag = "6")]
    pub data: Vec<u8>,
}

/// One of an event's attributes.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Attribute {
    #[prost(int32, optional, tag = "2")]
    integer: Option<i32>,
    #[prost(string, optional, tag = "3")]
    text: Option<String>,
    #[prost(message, optional, tag = "7")]
    time: Option<Time>,
}

#[derive(Clone, PartialEq, prost::Message)]
struct Time {
    #[prost(int64, tag = "1")]
    seconds: i64,
}

impl CloudEvent {
    fn new(event_type: String) -> Self {
        let id = fastrand::u64(..).to_string();
        Self {
            id,
            source: SOURCE.into(),
            spec_version: "1.0".into(),
            event_type,
            ..Self::default()
        }
    }

    pub(super) fn heartbeat() -> Self {
        Self::new("io.open-cluster-management.cloudevents.heartbeat".to_owned())
    }

    /// A work's spec, or its deletion.
    pub fn of_work(work: &Value, action: &str) -> Self {
        let (mut metadata, spec) = (work["metadata"].clone(), &work["spec"]);
        if action == "resync_response" {
            metadata["resourceVersion"] = metadata["generation"].to_string().into();
        }
        let text = |key: &str| metadata[key].as_str().unwrap_or_default();
        let integer = metadata["generation"].as_i64().and_then(|it| it.try_into().ok());
        let event = Self::new(format!("{DATA_TYPE}.spec.{action}"))
            .with_text("ce-clustername", text("namespace"))
            .with_text("ce-resourceid", text("uid"))
            .with_text("ce-metadata", &metadata.to_string())
            .with("ce-resourceversion", Attribute { integer, ..Attribute::default() });
        if let Ok(time) = text("deletionTimestamp").parse() {
            return event.deleted_at(time);
        }
        event.with_data(&json!({
            "manifests": spec["workload"]["manifests"],
            "deleteOption": spec["deleteOption"],
            "manifestConfigs": spec["manifestConfigs"],
            "executer": spec["executor"],
        }))
    }

    /// The bare deletion that answers a resync for an unknown UID.
    pub fn missing(cluster: &str, uid: &str) -> Self {
        Self { source: "source".into(), ..Self::new(format!("{DATA_TYPE}.spec.resync_response")) }
            .with_text("ce-clustername", cluster)
            .with_text("ce-resourceid", uid)
            .deleted_at(jiff::Timestamp::now())
    }

    /// A source's request for statuses.
    pub fn status_resync(data: &Value) -> Self {
        Self::new(format!("{DATA_TYPE}.status.resync_request")).with_data(data)
    }

    /// With a string attribute.
    #[must_use]
    pub fn with_text(self, key: &str, text: &str) -> Self {
        self.with(key, Attribute { text: Some(text.to_owned()), ..Attribute::default() })
    }

    /// A string attribute, or nothing.
    pub fn text(&self, key: &str) -> &str {
        self.attributes.get(key).and_then(|it| it.text.as_deref()).unwrap_or_default()
    }

    pub(super) fn version(&self) -> i64 {
        self.attributes.get("ce-resourceversion").and_then(|it| it.integer).unwrap_or(0).into()
    }

    pub(super) fn unversioned(self) -> Self {
        self.with("ce-resourceversion", Attribute { integer: Some(0), ..Attribute::default() })
    }

    pub(super) fn deleted_at(self, time: jiff::Timestamp) -> Self {
        let time = Some(Time { seconds: time.as_second() });
        Self { data: Vec::new(), ..self }
            .with("ce-deletiontimestamp", Attribute { time, ..Attribute::default() })
    }

    fn with_data(self, data: &Value) -> Self {
        Self { data: data.to_string().into(), ..self }.with_text("contenttype", "application/json")
    }

    fn with(mut self, key: &str, attribute: Attribute) -> Self {
        self.attributes.insert(key.to_owned(), attribute);
        self
    }
}
