//! Reading what a broker sends.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use bytes::Bytes;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use prost::Message;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::wire::{CloudEvent, DATA_TYPE};
use crate::{Update, WorkRef};

/// The protocol's limit. A larger event fails its work.
const MAX_EVENT_BYTES: usize = 4 << 20;
const MAX_UID_LENGTH: usize = 253;
const HEARTBEAT: &str = "io.open-cluster-management.cloudevents.heartbeat";

/// One message from a broker.
#[derive(Debug)]
pub struct Event(pub(crate) Kind);

#[derive(Debug)]
pub(crate) enum Kind {
    Work(WorkEvent),
    /// A bare deletion: a resync has named this UID, and the source had no such work at that time.
    Missing(String, Timestamp),
    StatusResync(String, HashMap<String, String>),
    Heartbeat,
    /// For another cluster, or about something else than works.
    Other,
    /// There is no telling which work it is about.
    Unreadable(String),
}

#[derive(Debug)]
pub(crate) struct WorkEvent {
    pub update: Box<Update>,
    /// Why the metadata cannot be read. The name in `update` is then not the work's.
    pub nameless: Option<String>,
    /// The hub's own resource version, which orders the events of one generation.
    pub resource_version: Option<u64>,
    /// Of the data, the labels and the annotations.
    pub digest: u64,
    /// A hash of each manifest's identity, sorted.
    pub objects: Box<[u64]>,
}

impl Event {
    /// Reads a protobuf message that was sent to `cluster`. Any bytes are some event.
    pub fn decode(message: Bytes, cluster: &str) -> Self {
        let size = message.len();
        Self(match CloudEvent::decode(message) {
            Ok(event) => kind_of(&event, size, cluster),
            Err(error) => Kind::Unreadable(error.to_string()),
        })
    }
}

fn kind_of(event: &CloudEvent, size: usize, cluster: &str) -> Kind {
    let addressee = event.text("ce-clustername").filter(|name| !name.is_empty());
    let suffix = event.event_type.strip_prefix(DATA_TYPE).unwrap_or_default();
    match suffix {
        _ if event.event_type == HEARTBEAT => Kind::Heartbeat,
        _ if addressee.is_some_and(|name| name != cluster) => Kind::Other,
        ".status.resync_request" => Kind::StatusResync(event.source.clone(), hashes(&event.data)),
        ".spec.resync_request" => Kind::Other,
        _ if !suffix.starts_with(".spec.") => Kind::Other,
        _ => match event.text("ce-resourceid") {
            Some(uid) if addressee.is_some() && (1..=MAX_UID_LENGTH).contains(&uid.len()) => {
                about_work(event, uid, size, suffix == ".spec.resync_response")
            }
            _ => Kind::Unreadable("it has no usable resourceid or clustername".to_owned()),
        },
    }
}

fn about_work(event: &CloudEvent, uid: &str, size: usize, is_listed: bool) -> Kind {
    let (deleted_at, version) =
        (event.time("ce-deletiontimestamp"), event.integer("ce-resourceversion"));
    let metadata = event.text("ce-metadata").map(serde_json::from_str::<Metadata>).transpose();
    if let (Some(at), None, Ok(None), true) = (deleted_at, version, &metadata, is_listed) {
        return Kind::Missing(uid.to_owned(), at);
    }
    let nameless = metadata.as_ref().err().map(|error| unreadable("metadata", error));
    let is_stated = match &metadata {
        Ok(metadata) => metadata.is_some() || deleted_at.is_none(),
        Err(_) => false,
    };
    let metadata = metadata.ok().flatten().unwrap_or_default();
    let bundle = deleted_at.is_none().then(|| match &nameless {
        Some(cause) => Err(cause.clone()),
        None if size > MAX_EVENT_BYTES => {
            Err(format!("the event has {size} bytes, over the limit of {MAX_EVENT_BYTES}"))
        }
        None => spec_of(&event.data).map_err(|error| unreadable("data", &error)),
    });
    let (spec, objects) = match bundle {
        Some(Ok((spec, objects))) => (Some(Ok(spec)), objects),
        failed => (failed.and_then(Result::err).map(Err), Box::default()),
    };
    let name = metadata.name.as_deref().filter(|name| !name.is_empty()).unwrap_or(uid);
    let work = WorkRef {
        uid: uid.into(),
        name: name.into(),
        source: Arc::from(&*event.source),
        version: version.or(metadata.generation).unwrap_or(0).max(0),
    };
    // In an answer, Open Cluster Management's broker puts the generation in its place.
    let resource_version = metadata.resource_version.as_ref().and_then(|it| it.parse().ok());
    let resource_version =
        resource_version.filter(|it| !is_listed || Ok(*it) != work.version.try_into());
    Kind::Work(WorkEvent {
        nameless,
        objects,
        resource_version,
        digest: hash(&(&event.data, &metadata.labels, &metadata.annotations)),
        update: Box::new(Update {
            metadata: is_stated.then(|| metadata.into()),
            work,
            spec,
            deleted_at,
            is_listed,
        }),
    })
}

/// The parser's own words may quote a Secret.
fn unreadable(part: &str, error: &serde_json::Error) -> String {
    let fault = if error.is_data() { "has a field of the wrong type" } else { "is not valid JSON" };
    format!("the event's {part} {fault}, at line {} and column {}", error.line(), error.column())
}

fn hash(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// What matters of an ObjectMeta. Most of one is `managedFields`.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    name: Option<String>,
    generation: Option<i32>,
    resource_version: Option<String>,
    creation_timestamp: Option<Time>,
    labels: Option<BTreeMap<String, String>>,
    annotations: Option<BTreeMap<String, String>>,
    finalizers: Option<Vec<String>>,
}

impl From<Metadata> for ObjectMeta {
    fn from(
        Metadata { creation_timestamp, labels, annotations, finalizers, .. }: Metadata,
    ) -> Self {
        Self { creation_timestamp, labels, annotations, finalizers, ..Self::default() }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Bundle<'a> {
    #[serde(borrow)]
    manifests: Option<Vec<&'a RawValue>>,
    delete_option: Option<Value>,
    manifest_configs: Option<Value>,
    executer: Option<Value>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Spec<'a> {
    workload: BTreeMap<&'a str, &'a [&'a RawValue]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    delete_option: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    manifest_configs: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    executor: Option<Value>,
}

#[derive(Default, Deserialize, Hash)]
#[serde(default, rename_all = "camelCase")]
struct Identity {
    api_version: String,
    kind: String,
    metadata: Names,
}

#[derive(Default, Deserialize, Hash)]
struct Names {
    name: Option<String>,
    namespace: Option<String>,
}

fn spec_of(data: &[u8]) -> serde_json::Result<(Box<RawValue>, Box<[u64]>)> {
    let Bundle { manifests, delete_option, manifest_configs, executer } =
        serde_json::from_slice(data)?;
    let mut sections = [delete_option, manifest_configs, executer];
    sections.iter_mut().flatten().for_each(drop_unset);
    let [delete_option, manifest_configs, executor] = sections;
    let manifests = manifests.unwrap_or_default();
    let identity = |it: &&RawValue| serde_json::from_str::<Identity>(it.get()).unwrap_or_default();
    let mut objects = Box::<[u64]>::from_iter(manifests.iter().map(|it| hash(&identity(it))));
    objects.sort_unstable();
    let workload = [("manifests", &manifests[..])].into();
    let spec = Spec { workload, delete_option, manifest_configs, executor };
    Ok((serde_json::value::to_raw_value(&spec)?, objects))
}

/// Go writes an unset list as null and an unset choice as an empty string, which an API server would
/// have pruned or defaulted.
fn drop_unset(value: &mut Value) {
    const CHOICES: [&str; 4] = ["feedbackScrapeType", "fieldManager", "propagationPolicy", "type"];
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_unset),
        Value::Object(fields) => {
            fields.retain(|key, it| !(it.is_null() || (it == "" && CHOICES.contains(&&**key))));
            fields.values_mut().for_each(drop_unset);
        }
        _ => {}
    }
}

/// A request that cannot be read is one for every status.
fn hashes(data: &[u8]) -> HashMap<String, String> {
    let request: Value = serde_json::from_slice(data).unwrap_or_default();
    let pair = |it: &Value| {
        Some((it["resourceID"].as_str()?.to_owned(), it["statusHash"].as_str()?.to_owned()))
    };
    request["statusHashes"].as_array().into_iter().flatten().filter_map(pair).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn event(suffix: &str, data: impl Into<Bytes>) -> CloudEvent {
        let event_type = format!("{DATA_TYPE}{suffix}");
        CloudEvent { event_type, data: data.into(), ..CloudEvent::default() }
            .with("ce-clustername", "edge")
            .with("ce-resourceid", "u")
    }

    fn read(event: CloudEvent) -> Kind {
        Event::decode(event.encode_to_vec().into(), "edge").0
    }

    fn update(event: CloudEvent) -> Box<Update> {
        let Kind::Work(event) = read(event) else { unreachable!("it is about no work") };
        event.update
    }

    #[test]
    fn a_bundle_becomes_a_spec() {
        let bundle = json!({
            "manifests": [{"kind": "A"}],
            "executer": {"subject": null},
            "deleteOption": {"propagationPolicy": "", "ttlSecondsAfterFinished": 5},
            "manifestConfigs": [{"resourceIdentifier": {"group": ""}, "conditionRules": [{"celExpressions": null}]}],
        });
        let update = update(
            event(".spec.update_request", bundle.to_string()).with("ce-resourceversion", "7"),
        );
        assert_eq!((&*update.work.name, update.work.version), ("u", 7));
        assert_eq!(
            update.spec.unwrap().unwrap().get(),
            r#"{"workload":{"manifests":[{"kind":"A"}]},"deleteOption":{"ttlSecondsAfterFinished":5},"manifestConfigs":[{"conditionRules":[{}],"resourceIdentifier":{"group":""}}],"executor":{}}"#
        );
    }

    #[test]
    fn only_a_readable_timestamp_marks_a_deletion() {
        let deletion = || event(".spec.delete_request", "").with("ce-resourceversion", 1);
        assert!(update(deletion()).deleted_at.is_none());
        assert!(update(deletion().with("ce-deletiontimestamp", "soon")).deleted_at.is_none());
        let marked = update(deletion().with("ce-deletiontimestamp", Timestamp::UNIX_EPOCH));
        assert!(marked.deleted_at.is_some() && marked.spec.is_none() && marked.metadata.is_none());
        let bare = event(".spec.resync_response", "").with("ce-deletiontimestamp", Timestamp::MIN);
        assert!(matches!(read(bare), Kind::Missing(uid, _) if uid == "u"));
    }

    #[test]
    fn a_bad_event_fails_its_work_and_quotes_nothing() {
        let huge = format!(r#"{{"manifests":["{}"]}}"#, "x".repeat(MAX_EVENT_BYTES));
        let create = |data: &str| event(".spec.create_request", data.to_owned());
        for (event, words) in [
            (create(r#"{"manifests":"hunter2"}"#), "data has a field of the wrong type"),
            (create(r#"{"manifests":[hunter2"#), "data is not valid JSON"),
            (create(""), "data is not valid JSON"),
            (create("{}").with("ce-metadata", "hunter2"), "metadata is not valid JSON"),
            (create(&huge), "over the limit of 4194304"),
        ] {
            let cause = update(event).spec.unwrap().unwrap_err();
            assert!(cause.contains(words) && !cause.contains("hunter2"), "{cause}");
        }
    }

    #[test]
    fn what_is_not_for_this_cluster_or_names_no_work_is_told_apart() {
        let create = || event(".spec.create_request", "{}");
        assert!(matches!(read(create().with("ce-clustername", "other")), Kind::Other));
        assert!(matches!(read(event(".status.update_request", "{}")), Kind::Other));
        assert!(matches!(read(create().with("ce-resourceid", "")), Kind::Unreadable(_)));
        let garbage = Event::decode(Bytes::from_static(b"\xff\xff"), "edge");
        assert!(matches!(garbage.0, Kind::Unreadable(_)));
    }
}
