//! Asking a cluster's agent what a work would change.
//!
//! The [`Request`] travels in a work of its own, inside a ReadOnly manifest, so an agent that knows nothing
//! of dry runs applies nothing. That work is deleted as soon as it is made. The agent puts its [`Report`]
//! into the last status, and then lets the work go.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::conditions::{self, MAX_MESSAGE_LENGTH};
use crate::names::WORK_FINALIZER;
use crate::{
    Condition, ManifestWork, ManifestWorkSpec, ManifestWorkStatus, ResourceMeta, is_default,
    options,
};

/// Marks a work that carries a request.
pub const LABEL: &str = "kubework.dev/dry-run";
/// The field of its manifest that holds the request.
pub(crate) const FIELD: &str = "dryRun";
/// A report is JSON, cut into the messages of the conditions `DryRun0`, `DryRun1` and so on.
const CONDITION: &str = "DryRun";

/// A work as it would be stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Request {
    /// Its name.
    pub name: String,
    /// Its annotations under `kubework.dev/`.
    pub options: BTreeMap<String, String>,
    /// Its spec.
    pub spec: ManifestWorkSpec,
}

impl Request {
    /// The work that asks about `work`, under a `name` that nothing else has.
    pub fn carrier(work: &ManifestWork, name: &str) -> Value {
        let options = work.annotation_pairs().filter(|(key, _)| key.starts_with(options::PREFIX));
        let request = Self {
            name: work.metadata.name.clone().unwrap_or_default(),
            options: options.map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
            spec: work.spec.clone(),
        };
        let metadata = json!({"name": name, "namespace": "default"});
        let id = json!({"resource": "configmaps", "name": name, "namespace": "default"});
        // No such owner exists, so the hub's garbage collector deletes the work if its sender does not.
        let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": name, "uid": name});
        json!({
            "apiVersion": "work.open-cluster-management.io/v1",
            "kind": "ManifestWork",
            "metadata": {
                "name": name, "namespace": work.metadata.namespace, "labels": {LABEL: "true"},
                "finalizers": [WORK_FINALIZER], "ownerReferences": [owner],
            },
            "spec": {
                "workload": {"manifests": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, FIELD: request}]},
                "manifestConfigs": [{"resourceIdentifier": id, "updateStrategy": {"type": "ReadOnly"}}],
                "executor": work.spec.executor,
            },
        })
    }

    /// The request that a work carries. Its executor is the carrier's, which admission has reviewed.
    pub fn of(carrier: &ManifestWork) -> Option<Self> {
        carrier.metadata.labels.as_ref()?.get(LABEL)?;
        let [manifest] = &carrier.spec.workload.manifests[..] else { return None };
        let mut request = Self::deserialize(&manifest.0[FIELD]).ok()?;
        request.spec.executor.clone_from(&carrier.spec.executor);
        Some(request)
    }
}

/// What a work would do to its cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Report {
    /// The objects that would not stay as they are.
    pub entries: Vec<Entry>,
    /// Why none of it would happen at once, such as a suspension.
    pub delay: Option<String>,
    /// Why there is no telling. There are no entries then.
    pub error: Option<String>,
}

/// What would become of one object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Entry {
    /// The object. The ordinal means nothing if it leaves the work.
    pub object: ResourceMeta,
    /// What happens to it.
    pub effect: Effect,
    /// Why, what the server warned of, and what could not be checked.
    #[serde(default, skip_serializing_if = "is_default")]
    pub remarks: Vec<String>,
    /// The fields that change, as they are now. The values of Secrets are masked.
    #[serde(default, skip_serializing_if = "is_default")]
    pub before: Value,
    /// The same fields afterwards.
    #[serde(default, skip_serializing_if = "is_default")]
    pub after: Value,
}

/// What happens to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Effect {
    /// It does not exist yet.
    Create,
    /// The work has it already, and changes it.
    Change,
    /// It exists, and the work takes it on.
    Adopt,
    /// It is deleted and created again, since an immutable field changes.
    Replace,
    /// It leaves the work, and is deleted.
    Delete,
    /// It leaves the work, and stays.
    Release,
    /// The API server or the agent would not let it be written or deleted.
    Refuse,
    /// There is no telling.
    #[serde(other)]
    Unknown,
}

impl Entry {
    /// An entry with no fields.
    pub fn new(
        object: ResourceMeta,
        effect: Effect,
        remarks: impl IntoIterator<Item = String>,
    ) -> Self {
        Self {
            object,
            effect,
            remarks: Vec::from_iter(remarks),
            before: Value::Null,
            after: Value::Null,
        }
    }
}

impl Report {
    /// The status that carries it.
    pub fn to_status(&self, now: Timestamp) -> ManifestWorkStatus {
        let (text, mut status) = (json!(self).to_string(), ManifestWorkStatus::default());
        let mut rest = text.as_str();
        while !rest.is_empty() {
            let part;
            (part, rest) = rest.split_at(rest.floor_char_boundary(MAX_MESSAGE_LENGTH));
            let type_ = format!("{CONDITION}{}", status.conditions.len());
            conditions::set(
                &mut status.conditions,
                Condition::new(&type_, true, CONDITION, part),
                now,
            );
        }
        status
    }

    /// The report in a work's status, if there is one.
    pub fn of(carrier: &ManifestWork) -> Option<serde_json::Result<Self>> {
        let parts = (0..).map_while(|at| carrier.condition(&format!("{CONDITION}{at}")));
        let text = String::from_iter(parts.map(|part| part.message.as_str()));
        (!text.is_empty()).then(|| serde_json::from_str(&text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_report_survives_its_conditions() {
        let entry = Entry::new(ResourceMeta::default(), Effect::Refuse, ["é a ".repeat(30_000)]);
        let report = Report { entries: vec![entry], ..Report::default() };
        let status = report.to_status(Timestamp::UNIX_EPOCH);
        assert_eq!(status.conditions.len(), 5);
        let carrier = ManifestWork { status: Some(status), ..ManifestWork::default() };
        assert_eq!(Report::of(&carrier).unwrap().unwrap(), report);
    }

    #[test]
    fn a_request_cannot_name_an_executor_of_its_own() {
        let executor = |name| json!({"subject": {"type": "ServiceAccount", "serviceAccount": {"namespace": "a", "name": name}}});
        let work = json!({"metadata": {"name": "shop"}, "spec": {"executor": executor("admin")}});
        let mut carrier = Request::carrier(&serde_json::from_value(work).unwrap(), "dry-run-a");
        carrier["spec"]["executor"] = executor("guest");
        let request = Request::of(&serde_json::from_value(carrier).unwrap()).unwrap();
        assert_eq!((&*request.name, json!(request.spec.executor)), ("shop", executor("guest")));
    }
}
