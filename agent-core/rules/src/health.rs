//! Whether an object does what it is for, by the conventions of kstatus.

mod claims;
mod operators;
pub mod pods;
#[cfg(test)]
mod tests;
mod workloads;

use serde_json::Value;

use crate::json::{elements, group_kind, text};

/// How much of a controller's own explanation is passed on, in characters.
const MAX_DETAIL_LENGTH: usize = 256;

/// The verdict on one object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    /// It is as its spec asks.
    Ready,
    /// It is not there yet, for this reason.
    Progressing(String),
    /// It will not get there unless something changes, for this reason.
    Failed(String),
}

/// A check that passes, or gives the verdict.
type Check = Result<(), Health>;

/// Judges a live object. A claim may need a second look: see [`storage_class_to_check`].
pub fn assess(object: &Value) -> Health {
    check(object).err().unwrap_or(Health::Ready)
}

/// Whether this is a Job or Pod that has run to its end, well or badly.
pub fn is_finished(object: &Value) -> bool {
    match group_kind(object) {
        ("batch", "Job") => {
            ["Complete", "Failed"].iter().any(|end| condition(object, end, "True").is_some())
        }
        ("", "Pod") => matches!(text(&object["status"]["phase"]), "Succeeded" | "Failed"),
        _ => false,
    }
}

/// The StorageClass of a pending claim that no pod has asked for yet, and that is to be no clone. If that
/// class [`waits_for_first_consumer`], the claim counts as ready, whatever [`assess`] says.
pub fn storage_class_to_check(object: &Value) -> Option<&str> {
    let metadata = &object["metadata"];
    let is_unused = group_kind(object) == ("", "PersistentVolumeClaim")
        && matches!(text(&object["status"]["phase"]), "" | "Pending")
        && metadata["deletionTimestamp"].is_null()
        && metadata["annotations"]["volume.kubernetes.io/selected-node"].is_null()
        && text(&object["spec"]["volumeName"]).is_empty()
        && !claims::is_clone(object);
    object["spec"]["storageClassName"].as_str().filter(|class| is_unused && !class.is_empty())
}

/// Whether this StorageClass binds a claim only once a pod uses it.
pub fn waits_for_first_consumer(storage_class: &Value) -> bool {
    storage_class["volumeBindingMode"] == "WaitForFirstConsumer"
}

fn check(object: &Value) -> Check {
    require(object["metadata"]["deletionTimestamp"].is_null(), "it is being deleted")?;
    require_current(object, &object["status"])?;
    match group_kind(object) {
        ("apps", "Deployment") => workloads::deployment(object),
        ("apps", "StatefulSet") => workloads::stateful_set(object),
        ("apps", "DaemonSet") => workloads::daemon_set(object),
        ("apps", "ReplicaSet") => workloads::replica_set(object),
        ("batch", "Job") => workloads::job(object),
        ("", "Pod") => workloads::pod(object),
        ("", "PersistentVolumeClaim") => claims::check(object),
        ("", "Service") => require(
            object["spec"]["type"] != "LoadBalancer"
                || !elements(&object["status"]["loadBalancer"]["ingress"]).is_empty(),
            "its load balancer has no address",
        ),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => {
            fail_on(object, "NamesAccepted", "False", "its names are not accepted")?;
            require(condition(object, "Established", "True").is_some(), "it is not established")
        }
        ("apiregistration.k8s.io", "APIService") => {
            wait_on(object, "Available", "False", "it is not available")?;
            require(condition(object, "Available", "True").is_some(), "it is not available")
        }
        _ => by_convention(object).and_then(|()| operators::check(object)),
    }
}

fn by_convention(object: &Value) -> Check {
    for condition in elements(&object["status"]["conditions"]) {
        if matches!(text(&condition["type"]), "Ready" | "Reconciling" | "Stalled") {
            require_current(object, condition)?;
        }
    }
    fail_on(object, "Stalled", "True", "it has stalled")?;
    wait_on(object, "Reconciling", "True", "it is being reconciled")?;
    wait_on(object, "Ready", "False", "it is not ready")?;
    wait_on(object, "Ready", "Unknown", "it is not known to be ready")
}

const NOT_OBSERVED: &str = "its controller has not seen the latest change";

/// A status or condition that names a generation must not name an earlier one.
fn require_current(object: &Value, report: &Value) -> Check {
    let observed = &report["observedGeneration"];
    // Some controllers write it as a string.
    let observed = observed.as_i64().or_else(|| text(observed).parse().ok());
    let generations = observed.zip(object["metadata"]["generation"].as_i64());
    require(generations.is_none_or(|(observed, current)| observed >= current), NOT_OBSERVED)
}

fn require(holds: bool, otherwise: &str) -> Check {
    if holds { Ok(()) } else { Err(Health::Progressing(otherwise.to_owned())) }
}

fn condition<'a>(object: &'a Value, type_: &str, status: &str) -> Option<&'a Value> {
    let conditions = elements(&object["status"]["conditions"]);
    conditions.iter().find(|condition| condition["type"] == type_ && condition["status"] == status)
}

fn wait_on(object: &Value, type_: &str, status: &str, summary: &str) -> Check {
    let found = condition(object, type_, status);
    found.map_or(Ok(()), |found| Err(Health::Progressing(explain(summary, found))))
}

fn fail_on(object: &Value, type_: &str, status: &str, summary: &str) -> Check {
    let found = condition(object, type_, status);
    found.map_or(Ok(()), |found| Err(Health::Failed(explain(summary, found))))
}

/// Adds a controller's own message, or else its reason, as one short line.
fn explain(summary: &str, report: &Value) -> String {
    let words = [text(&report["message"]), text(&report["reason"])];
    let Some(detail) = words.into_iter().find(|words| !words.is_empty()) else {
        return summary.to_owned();
    };
    let line = detail.chars().take(MAX_DETAIL_LENGTH).map(|c| if c.is_control() { ' ' } else { c });
    format!("{summary}: {}", line.collect::<String>().trim_end())
}
