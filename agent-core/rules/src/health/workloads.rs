//! The health of the kinds that run pods.

use serde_json::Value;

use super::pods::Trouble;
use super::{Check, Health, NOT_OBSERVED, condition, explain, fail_on, require, wait_on};
use crate::json::{elements, text};

/// The pod counts of a workload whose controller has reported at least once.
struct Pods<'a> {
    status: &'a Value,
    wanted: i64,
}

impl<'a> Pods<'a> {
    fn of(object: &'a Value, wanted: &Value) -> Result<Self, Health> {
        let status = &object["status"];
        require(status["observedGeneration"].is_number(), NOT_OBSERVED)?;
        Ok(Self { status, wanted: wanted.as_i64().unwrap_or(1) })
    }

    fn count(&self, field: &str) -> i64 {
        self.status[field].as_i64().unwrap_or(0)
    }

    fn all(&self, field: &str, state: &str) -> Check {
        match (self.count(field), self.wanted) {
            (count, wanted) if count >= wanted => Ok(()),
            (count, wanted) => {
                Err(Health::Progressing(format!("{count} of {wanted} pods are {state}")))
            }
        }
    }

    fn none_left_over(&self) -> Check {
        require(self.count("replicas") <= self.wanted, "old pods are still running")
    }
}

pub(super) fn deployment(object: &Value) -> Check {
    let pods = Pods::of(object, &object["spec"]["replicas"])?;
    let stuck = condition(object, "Progressing", "False");
    if stuck.is_some_and(|stuck| stuck["reason"] == "ProgressDeadlineExceeded") {
        return Err(Health::Failed("its progress deadline is exceeded".to_owned()));
    }
    wait_on(object, "ReplicaFailure", "True", "it cannot create pods")?;
    pods.all("updatedReplicas", "updated")?;
    pods.all("availableReplicas", "available")?;
    pods.all("readyReplicas", "ready")?;
    pods.none_left_over()?;
    wait_on(object, "Available", "False", "it is not available")
}

pub(super) fn stateful_set(object: &Value) -> Check {
    let pods = Pods::of(object, &object["spec"]["replicas"])?;
    pods.all("readyReplicas", "ready")?;
    pods.none_left_over()?;
    let strategy = &object["spec"]["updateStrategy"];
    if strategy["type"] == "OnDelete" {
        return Ok(());
    }
    let partition = strategy["rollingUpdate"]["partition"].as_i64().unwrap_or(0);
    Pods { wanted: pods.wanted.saturating_sub(partition), ..pods }.all("updatedReplicas", "updated")
}

pub(super) fn daemon_set(object: &Value) -> Check {
    let pods = Pods::of(object, &object["status"]["desiredNumberScheduled"])?;
    if object["spec"]["updateStrategy"]["type"] != "OnDelete" {
        pods.all("updatedNumberScheduled", "updated")?;
    }
    pods.all("numberAvailable", "available")?;
    pods.all("numberReady", "ready")
}

pub(super) fn replica_set(object: &Value) -> Check {
    let pods = Pods::of(object, &object["spec"]["replicas"])?;
    wait_on(object, "ReplicaFailure", "True", "it cannot create pods")?;
    pods.all("availableReplicas", "available")?;
    pods.all("readyReplicas", "ready")?;
    pods.none_left_over()
}

/// Unlike kstatus, a running Job is not ready: what waits for a migration waits for its end.
pub(super) fn job(object: &Value) -> Check {
    fail_on(object, "Failed", "True", "it failed")?;
    let is_suspended = object["spec"]["suspend"] == true;
    let otherwise = if is_suspended { "it is suspended" } else { "it has not completed" };
    require(condition(object, "Complete", "True").is_some(), otherwise)
}

pub(super) fn pod(object: &Value) -> Check {
    let status = &object["status"];
    match text(&status["phase"]) {
        "Succeeded" => return Ok(()),
        "Failed" => return Err(Health::Failed(explain("it failed", status))),
        "Running" if condition(object, "Ready", "True").is_some() => return Ok(()),
        _ => {}
    }
    let waiting: Vec<_> = ["initContainerStatuses", "containerStatuses"]
        .into_iter()
        .flat_map(|list| elements(&status[list]))
        .map(|container| (text(&container["name"]), text(&container["state"]["waiting"]["reason"])))
        .filter(|(_, reason)| !reason.is_empty())
        .collect();
    let cause = match super::pods::trouble(object) {
        Some(Trouble::Fault(cause) | Trouble::Unready(cause)) => Some(cause),
        _ => None,
    };
    if let Some((name, _)) = waiting.iter().find(|(_, reason)| *reason == "CrashLoopBackOff") {
        return Err(Health::Failed(
            cause.unwrap_or_else(|| format!("container {name} keeps crashing")),
        ));
    }
    wait_on(object, "PodScheduled", "False", "it is not scheduled")?;
    Err(Health::Progressing(cause.unwrap_or_else(|| match waiting.first() {
        Some((name, reason)) => format!("container {name} is waiting: {reason}"),
        None => "it is not ready".to_owned(),
    })))
}
