//! Deployments, StatefulSets, DaemonSets, Jobs and their like.

use super::{count_or_percentage, meta, schedule};
use crate::admission::objects::field::Field;
use crate::admission::objects::formats::Format::*;
use crate::admission::text::quote;

pub fn check(type_: &str, it: Field<'_, '_>) {
    match type_ {
        "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet" | "ReplicationController" => {
            _ = it.get("spec").required()
        }
        // The name becomes a label of its pods.
        "Job" if it.get("spec").required().get("manualSelector").value != true => name_fits(it, 63),
        "CronJob" => {
            it.get("spec").required();
            name_fits(it, 52);
        }
        "DeploymentSpec" | "StatefulSetSpec" | "DaemonSetSpec" | "ReplicaSetSpec" => {
            it.check(meta::selects_template);
            it.check(|spec| replicated(type_, spec));
        }
        "ReplicationControllerSpec" => replicated(type_, it),
        "DeploymentStrategy" if it.get("type").text() == "Recreate" => no_rolling_update(it),
        "StatefulSetUpdateStrategy" if it.get("type").text() == "OnDelete" => no_rolling_update(it),
        "DaemonSetUpdateStrategy" if it.get("type").text() != "OnDelete" => {
            daemon_roll_out(it.get("rollingUpdate"))
        }
        "RollingUpdateDeployment" => {
            let (unavailable, surge) = (it.get("maxUnavailable"), it.get("maxSurge"));
            count_or_percentage(unavailable, 100);
            count_or_percentage(surge, u64::MAX);
            if is_zero(unavailable) && is_zero(surge) {
                unavailable.conflict("it cannot be 0 when `maxSurge` is");
            }
        }
        "RollingUpdateStatefulSetStrategy" => _ = it.get("partition").at_least(0),
        "StatefulSetPersistentVolumeClaimRetentionPolicy" => {
            it.set_of("whenDeleted whenScaled")
                .into_iter()
                .for_each(|policy| _ = policy.one_of("Retain Delete"));
        }
        "JobSpec" => job(it),
        "JobTemplateSpec" => _ = it.get("spec").required(),
        "CronJobSpec" => {
            let counts = it.set_of(
                "startingDeadlineSeconds successfulJobsHistoryLimit failedJobsHistoryLimit",
            );
            counts.into_iter().for_each(|count| _ = count.at_least(0));
            let zone = it.get("timeZone");
            if !zone.text().is_empty() && zone.text().parse::<chrono_tz::Tz>().is_err() {
                zone.doubtful(format_args!(
                    "{} is no known time zone; write one such as `Europe/Berlin`",
                    quote(zone.text())
                ));
            }
            let schedule = it.get("schedule");
            if let Err(why) = schedule::check(schedule.text())
                && schedule.is_set()
                && schedule.value.is_string()
            {
                schedule.invalid(format_args!("{} is no schedule: {why}", quote(schedule.text())));
            }
        }
        _ => {}
    }
}

fn name_fits(object: Field<'_, '_>, most: usize) {
    let name = object.at("metadata.name");
    if (most + 1..=253).contains(&name.text().len()) {
        name.invalid(format_args!(
            "the name of a {} may have {most} characters",
            object.get("kind").text()
        ));
    }
}

fn is_zero(it: Field<'_, '_>) -> bool {
    it.int() == Some(0) || it.text() == "0%"
}

fn no_rolling_update(strategy: Field<'_, '_>) {
    for update in strategy.set_of("rollingUpdate") {
        update.conflict(format_args!(
            "it cannot be set under the type {}",
            strategy.get("type").text()
        ));
    }
}

fn daemon_roll_out(it: Field<'_, '_>) {
    let (unavailable, surge) = (it.get("maxUnavailable"), it.get("maxSurge"));
    count_or_percentage(unavailable, 100);
    count_or_percentage(surge, 100);
    // They default to 1 and 0.
    if is_zero(unavailable) == (is_zero(surge) || !surge.is_set()) {
        it.conflict("exactly one of `maxUnavailable` and `maxSurge` must be 0");
    }
}

fn replicated(type_: &str, spec: Field<'_, '_>) {
    spec.set_of("replicas minReadySeconds").into_iter().for_each(|count| _ = count.at_least(0));
    let pod = spec.get("template").required().get("spec");
    if matches!(pod.get("restartPolicy").text(), "Never" | "OnFailure") {
        pod.get("restartPolicy")
            .conflict("the pods of this kind must restart Always; for pods that end, use a Job");
    }
    for deadline in pod.set_of("activeDeadlineSeconds") {
        deadline.conflict("the pods of this kind cannot have a deadline");
    }
    if type_ == "StatefulSetSpec" {
        let service = spec.get("serviceName");
        if service.is_set() && !DnsLabel.accepts(service.text()) && service.value.is_string() {
            service.doubtful(DnsLabel.complaint(service.text()));
        }
        return;
    }
    spec.get("revisionHistoryLimit").at_least(0);
    let (deadline, ready) = (spec.get("progressDeadlineSeconds"), spec.get("minReadySeconds"));
    if type_ == "DeploymentSpec" && deadline.int().unwrap_or(600) <= ready.int().unwrap_or(0) {
        deadline
            .conflict("`progressDeadlineSeconds`, by default 600, must be above `minReadySeconds`");
    }
}

fn job(spec: Field<'_, '_>) {
    let counts = spec.set_of(
        "parallelism completions activeDeadlineSeconds backoffLimit ttlSecondsAfterFinished",
    );
    counts.into_iter().for_each(|count| _ = count.at_least(0));
    let pod = spec.at("template.spec");
    let policy = pod.get("restartPolicy");
    match policy.text() {
        "" if pod.is_set() && !policy.is_set() => {
            policy.missing("a Job's pods need a `restartPolicy`; set Never or OnFailure")
        }
        "Always" => policy.conflict("a Job's pods cannot restart Always; set Never or OnFailure"),
        "OnFailure" if spec.get("podFailurePolicy").is_set() => {
            policy.conflict("beside a `podFailurePolicy` it must be Never")
        }
        _ => {}
    }
    if spec.get("completionMode").text() == "Indexed" && spec.get("parallelism").is_set() {
        spec.get("completions").required();
    }
}
