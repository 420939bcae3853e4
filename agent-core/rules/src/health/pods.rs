//! Why a workload's pods are not ready. Nothing here reads a termination message, which may be a log.

use serde_json::Value;

use super::{MAX_DETAIL_LENGTH, condition};
use crate::json::{elements, group_kind, text};

const IMAGE_FAULTS: [&str; 7] = [
    "ErrImageNeverPull",
    "ErrImagePull",
    "ImageInspectError",
    "ImagePullBackOff",
    "InvalidImageName",
    "RegistryUnavailable",
    "SignatureValidationFailed",
];

/// What is wrong with a pod. The more telling comes first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Trouble {
    /// It has failed, or cannot start.
    Fault(String),
    /// It runs, and is not ready.
    Unready(String),
    /// Its containers are being created. Only Events tell whether a volume is missing.
    Creating,
}

/// The label selector for a workload's pods, if it has some that are not ready.
pub fn unready(workload: &Value) -> Option<String> {
    let count = |field: &str| workload["status"][field].as_i64().unwrap_or_default();
    let has_some = match group_kind(workload) {
        ("apps", "Deployment" | "StatefulSet" | "ReplicaSet") => {
            count("readyReplicas") < count("replicas")
        }
        ("apps", "DaemonSet") => count("numberReady") < count("currentNumberScheduled"),
        ("batch", "Job") => {
            (count("ready") < count("active") || count("failed") > 0)
                && condition(workload, "Complete", "True").is_none()
        }
        _ => false,
    };
    let selector = Some(&workload["spec"]["selector"]).filter(|_| has_some)?;
    let labels = selector["matchLabels"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, value)| format!("{key}={}", text(value)));
    let expressions = elements(&selector["matchExpressions"]).iter().map(|it| {
        let (key, values) =
            (text(&it["key"]), Vec::from_iter(elements(&it["values"]).iter().map(text)).join(","));
        match text(&it["operator"]) {
            "Exists" => key.to_owned(),
            "DoesNotExist" => format!("!{key}"),
            operator => format!("{key} {} ({values})", operator.to_lowercase()),
        }
    });
    Some(Vec::from_iter(labels.chain(expressions)).join(",")).filter(|it| !it.is_empty())
}

/// What is wrong with this one, in words that stay the same while the kubelet tries again and again.
pub fn trouble(pod: &Value) -> Option<Trouble> {
    let status = &pod["status"];
    if pod["metadata"]["deletionTimestamp"].is_string()
        || status["phase"] == "Succeeded"
        || condition(pod, "Ready", "True").is_some()
    {
        return None;
    }
    if let Some(unscheduled) = condition(pod, "PodScheduled", "False") {
        let why = text(&unscheduled["message"]);
        return Some(Trouble::Fault(format!(
            "it is unschedulable: {}",
            detail(why.split(". ").next().unwrap_or(why))
        )));
    }
    let each = |specs: &str, statuses: &str| {
        let specs = elements(&pod["spec"][specs]);
        let spec_of = move |it: &Value| specs.iter().find(|spec| spec["name"] == it["name"]);
        elements(&status[statuses]).iter().filter_map(move |it| Some((spec_of(it)?, it)))
    };
    let initial = each("initContainers", "initContainerStatuses").filter_map(|(spec, it)| {
        match spec["restartPolicy"] == "Always" {
            // A sidecar is stopped because the pod has failed, and is not why.
            true => container(spec, it).filter(|_| status["phase"] != "Failed"),
            false => container(spec, it).or_else(|| {
                let unfinished = format!("init container {} has not finished", text(&it["name"]));
                it["state"]["running"].is_object().then_some(Trouble::Unready(unfinished))
            }),
        }
    });
    let containers = initial.chain(
        each("containers", "containerStatuses").filter_map(|(spec, it)| container(spec, it)),
    );
    // The node's own verdict, such as an eviction.
    let verdict = status["reason"]
        .as_str()
        .map(|reason| Trouble::Fault(format!("{reason}: {}", detail(text(&status["message"])))));
    verdict.or_else(|| containers.min())
}

fn container(spec: &Value, status: &Value) -> Option<Trouble> {
    let (name, state) = (text(&status["name"]), &status["state"]);
    let fault = |what: String| Some(Trouble::Fault(format!("container {name} {what}")));
    let message = text(&state["waiting"]["message"]);
    let end = [&state["terminated"], &status["lastState"]["terminated"]]
        .into_iter()
        .find(|it| it.is_object());
    // One restart, as after a node's, is no reason why a container that runs is not ready.
    let has_recovered = state["running"].is_object()
        && status["restartCount"] == 1
        && spec["readinessProbe"].is_object();
    let end = end.filter(|_| !has_recovered);
    match (text(&state["waiting"]["reason"]), end) {
        _ if status["ready"] == true
            || (state["terminated"]["exitCode"] == 0 && status["restartCount"] == 0) =>
        {
            None
        }
        (reason, _) if IMAGE_FAULTS.contains(&reason) => {
            // The runtime's errors nest, and the innermost is the cause.
            let cause = message
                .rsplit("\": ")
                .next()
                .filter(|it| !it.is_empty() && !it.starts_with("Back-off"));
            fault(format!(
                "cannot pull the image {}{}",
                text(&spec["image"]),
                cause.map_or(String::new(), |it| format!(": {}", detail(it)))
            ))
        }
        // Its message may quote a command that holds a Secret's value.
        ("RunContainerError", _) => fault("cannot start its command".to_owned()),
        ("CreateContainerConfigError" | "CreateContainerError", _) => {
            fault(format!("cannot start: {}", detail(message)))
        }
        (_, Some(end)) => {
            match (text(&end["reason"]), end["exitCode"].as_i64().unwrap_or_default()) {
                ("OOMKilled", _) => fault("was OOMKilled".to_owned()),
                // The kubelet makes its exit code up.
                ("ContainerStatusUnknown", _) => fault("could not be found on its node".to_owned()),
                ("StartError", _) => fault("cannot start its command".to_owned()),
                (_, code @ (0 | 137 | 143))
                    if !(spec["livenessProbe"].is_null() && spec["startupProbe"].is_null()) =>
                {
                    fault(format!(
                        "ended with exit code {code}, as when its liveness or startup probe fails"
                    ))
                }
                (_, code) => fault(format!("crashed with exit code {code}")),
            }
        }
        ("ContainerCreating" | "PodInitializing", None) => Some(Trouble::Creating),
        // The kubelet passes on any error of a start as the reason.
        (reason, None) if !reason.is_empty() => fault(format!("cannot start: {}", detail(reason))),
        _ => {
            let probe = if status["started"] == false { "startup" } else { "readiness" };
            let has_probe =
                state["running"].is_object() && spec[format!("{probe}Probe")].is_object();
            has_probe.then(|| {
                Trouble::Unready(format!("container {name} has not passed its {probe} probe"))
            })
        }
    }
}

/// Someone else's words, cut to a bounded length.
pub fn detail(words: &str) -> String {
    words.trim_end_matches('.').chars().take(MAX_DETAIL_LENGTH).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn one_restart_hides_no_probe_and_a_command_is_not_quoted() {
        let of = |state: Value| {
            let status = json!({"name": "web", "restartCount": 1, "state": state, "lastState": {"terminated": {"exitCode": 255}}});
            trouble(
                &json!({"spec": {"containers": [{"name": "web", "readinessProbe": {}}]}, "status": {"containerStatuses": [status]}}),
            )
        };
        assert!(matches!(of(json!({"running": {}})), Some(Trouble::Unready(_))));
        let refused =
            of(json!({"waiting": {"reason": "RunContainerError", "message": "exec: hunter2"}}));
        assert_eq!(refused, Some(Trouble::Fault("container web cannot start its command".into())));
    }

    #[test]
    fn a_crash_reads_the_same_in_each_of_its_states_and_quotes_no_log() {
        let end = json!({"terminated": {"exitCode": 3, "reason": "Error", "message": "a log"}});
        for (state, last) in [
            (end.clone(), json!({})),
            (json!({"waiting": {"reason": "CrashLoopBackOff"}}), end.clone()),
            (json!({"running": {}}), end),
        ] {
            let statuses = json!([{"name": "fine", "ready": true}, {"name": "web", "state": state, "lastState": last}]);
            let pod = json!({"spec": {"containers": [{"name": "fine"}, {"name": "web"}]}, "status": {"containerStatuses": statuses}});
            assert_eq!(
                trouble(&pod),
                Some(Trouble::Fault("container web crashed with exit code 3".into()))
            );
        }
    }

    #[test]
    fn each_state_that_the_kubelet_reports_names_its_own_cause() {
        let waiting = |reason: &str| json!({"waiting": {"reason": reason}});
        let ended =
            |reason: &str, code: i32| json!({"terminated": {"reason": reason, "exitCode": code}});
        let (done, running) = (ended("Completed", 0), json!({"running": {}}));
        for (phase, policy, first, main, words) in [
            ("Pending", None, done.clone(), waiting("RegistryUnavailable"), "main cannot pull"),
            (
                "Pending",
                None,
                done.clone(),
                waiting("PreStartHookError"),
                "main cannot start: PreStartHookError",
            ),
            ("Failed", None, done, ended("ContainerStatusUnknown", 137), "main could not be found"),
            (
                "Pending",
                None,
                running,
                waiting("PodInitializing"),
                "init container first has not finished",
            ),
            (
                "Failed",
                Some("Always"),
                ended("Error", 143),
                ended("Error", 1),
                "main crashed with exit code 1",
            ),
        ] {
            let status = |name, state| json!([{"name": name, "state": state, "restartCount": 0}]);
            let found = trouble(&json!({
                "spec": {"initContainers": [{"name": "first", "restartPolicy": policy}], "containers": [{"name": "main"}]},
                "status": {"phase": phase, "initContainerStatuses": status("first", first), "containerStatuses": status("main", main)},
            }));
            assert!(format!("{found:?}").contains(words), "{found:?}");
        }
    }

    #[test]
    fn only_a_workload_with_unready_pods_has_a_selector() {
        let selector = json!({"matchLabels": {"a": "b"}, "matchExpressions": [{"key": "c", "operator": "NotIn", "values": ["d", "e"]}]});
        let of = |api_version, kind, status| {
            unready(
                &json!({"apiVersion": api_version, "kind": kind, "spec": {"selector": selector}, "status": status}),
            )
        };
        assert_eq!(
            of("apps/v1", "Deployment", json!({"replicas": 2, "readyReplicas": 1})).unwrap(),
            "a=b,c notin (d,e)"
        );
        assert_eq!(of("apps/v1", "Deployment", json!({"replicas": 2, "readyReplicas": 2})), None);
        assert_eq!(of("batch/v1", "Job", json!({"active": 1, "ready": 1})), None);
    }
}
