//! Judging an add-on's `Available` condition from its works.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use kubework_api::addon::HealthCheckMode;
use kubework_api::addon::names::{DEGRADED, reason};
use kubework_api::conditions::{self, APPLIED, AVAILABLE, READY, RECONCILING, Stage};
use kubework_api::{
    Condition, ConditionStatus, FeedbackRule, FeedbackType, FeedbackValue, FieldValue,
    JsonPathField, Manifest, ManifestStatus, ManifestWork, ResourceIdentifier,
};
use kubework_rules::configs;

use crate::lease::DEFAULT_PERIOD;

/// How many renewals an agent may miss.
const MISSED_RENEWALS: i64 = 5;

type Check = Arc<dyn Fn(&[ProbeResult]) -> Result<(), String> + Send + Sync>;

/// What an add-on's `Available` condition goes by. All but the first two also need every object of
/// the add-on to exist.
#[derive(Clone, Default)]
pub enum Health {
    /// Nothing: the condition is left to the add-on's own code.
    None,
    /// The Lease that its agent renews with a [`LeaseRenewer`](crate::LeaseRenewer).
    #[default]
    Lease,
    /// Its objects exist.
    Work,
    /// A check over fields of its objects: see [`Health::probe`].
    Probe(Vec<ProbeField>, Check),
    /// Each of its Deployments has a ready pod.
    Deployments,
    /// As [`Health::Deployments`], and all pods of each of its DaemonSets are ready.
    Workloads,
}

/// Fields to read from the objects that an identifier matches.
#[derive(Clone, Debug, PartialEq)]
pub struct ProbeField {
    /// The objects; `*` may stand in the name and the namespace.
    pub resource: ResourceIdentifier,
    /// The fields.
    pub rules: Vec<FeedbackRule>,
}

impl ProbeField {
    /// The well-known status fields of a built-in kind.
    pub fn well_known(resource: ResourceIdentifier) -> Self {
        Self {
            resource,
            rules: vec![FeedbackRule { type_: FeedbackType::WellKnownStatus, json_paths: vec![] }],
        }
    }

    /// Pairs of a name and a JSONPath.
    pub fn paths(resource: ResourceIdentifier, paths: &[(&str, &str)]) -> Self {
        let field = |&(name, path): &(&str, &str)| JsonPathField {
            name: name.into(),
            path: path.into(),
            version: String::new(),
        };
        let rule = FeedbackRule {
            type_: FeedbackType::JsonPaths,
            json_paths: paths.iter().map(field).collect(),
        };
        Self { resource, rules: vec![rule] }
    }

    /// What to read from an add-on's Lease.
    pub(crate) fn lease(namespace: &str, addon: &str) -> Self {
        let lease = ResourceIdentifier::new("coordination.k8s.io", "leases", namespace, addon);
        Self::paths(
            lease,
            &[("RenewTime", ".spec.renewTime"), ("Period", ".spec.leaseDurationSeconds")],
        )
    }
}

/// The values that were read from one object.
#[derive(Clone, Debug, PartialEq)]
pub struct ProbeResult {
    /// The object.
    pub resource: ResourceIdentifier,
    /// Its values. A field that the object lacks gives none.
    pub values: Vec<FeedbackValue>,
}

impl ProbeResult {
    /// The value of a name.
    pub fn value(&self, name: &str) -> Option<&FieldValue> {
        self.values.iter().find(|value| value.name == name).map(|value| &value.field_value)
    }

    fn integer(&self, name: &str) -> Option<i64> {
        self.value(name)?.integer
    }

    fn of(status: &ManifestStatus) -> Self {
        Self {
            resource: status.resource_meta.identifier(),
            values: status.status_feedback.values.clone(),
        }
    }
}

impl Health {
    /// Available while `check` passes; its error becomes the condition's message. It is called once
    /// any value has arrived, with a result for each object that `fields` match.
    pub fn probe(
        fields: impl IntoIterator<Item = ProbeField>,
        check: impl Fn(&[ProbeResult]) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        Self::Probe(Vec::from_iter(fields), Arc::new(check))
    }

    pub(crate) fn mode(&self) -> HealthCheckMode {
        match self {
            Self::Lease => HealthCheckMode::Lease,
            _ => HealthCheckMode::Customized,
        }
    }

    /// The feedback that judging these manifests needs.
    pub(crate) fn fields<'a>(
        &self,
        manifests: impl Iterator<Item = &'a Manifest>,
    ) -> Vec<ProbeField> {
        let workload = |manifest: &Manifest| {
            let resource = match (self, manifest.group(), manifest.kind()) {
                // Scaled to zero, it reports no replicas at all, and has nothing to be ready.
                (_, "apps", "Deployment") if manifest.0["spec"]["replicas"] == 0 => return None,
                (Self::Deployments | Self::Workloads, "apps", "Deployment") => "deployments",
                (Self::Workloads, "apps", "DaemonSet") => "daemonsets",
                _ => return None,
            };
            Some(ProbeField::well_known(ResourceIdentifier::new(
                "apps",
                resource,
                manifest.namespace(),
                manifest.name(),
            )))
        };
        match self {
            Self::Probe(fields, _) => fields.clone(),
            _ => manifests.filter_map(workload).collect(),
        }
    }

    /// The verdict on an add-on's deploy works, for the kinds of health that go by them.
    pub(crate) fn judge_works(&self, works: &[&ManifestWork]) -> Option<Condition> {
        if matches!(self, Self::None | Self::Lease) {
            return None;
        }
        if let Some(verdict) = missing_objects(works) {
            return Some(verdict);
        }
        let fields = self.fields(works.iter().flat_map(|work| &work.spec.workload.manifests));
        if fields.is_empty() {
            return Some(Condition::new(
                AVAILABLE,
                true,
                reason::WORK_APPLIED,
                "all of its objects exist",
            ));
        }
        let is_probed = |result: &ProbeResult| {
            fields.iter().any(|field| configs::matches(&field.resource, &result.resource))
        };
        let results = Vec::from_iter(
            works.iter().flat_map(|work| statuses(work)).map(ProbeResult::of).filter(is_probed),
        );
        let answered = results.iter().filter(|result| !result.values.is_empty()).count();
        let outcome = match self {
            Self::Probe(_, check) if answered > 0 => check(&results),
            Self::Deployments | Self::Workloads if answered >= fields.len() => {
                results.iter().try_for_each(has_ready_pods)
            }
            _ => {
                return Some(unknown(
                    reason::NO_PROBE_RESULT,
                    "the cluster has not reported the probed values yet",
                ));
            }
        };
        Some(match outcome {
            Ok(()) => {
                Condition::new(AVAILABLE, true, reason::PROBE_AVAILABLE, "its health check passes")
            }
            Err(why) => Condition::new(AVAILABLE, false, reason::PROBE_UNAVAILABLE, why),
        })
    }
}

fn unknown(reason: &str, message: impl Into<String>) -> Condition {
    Condition::new(AVAILABLE, ConditionStatus::Unknown, reason, message)
}

pub(crate) fn statuses(work: &ManifestWork) -> impl Iterator<Item = &ManifestStatus> {
    work.status.iter().flat_map(|status| &status.resource_status.manifests)
}

/// The feedback of every object that gives any.
pub(crate) fn results<'a>(works: impl Iterator<Item = &'a ManifestWork>) -> Vec<ProbeResult> {
    works.flat_map(statuses).map(ProbeResult::of).filter(|it| !it.values.is_empty()).collect()
}

/// What is wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fault {
    pub(crate) why: String,
    /// Whether it will not pass until someone acts.
    pub(crate) is_lasting: bool,
}

impl Fault {
    pub(crate) fn lasting(why: impl Into<String>) -> Self {
        Self { why: why.into(), is_lasting: true }
    }

    pub(crate) fn as_degraded(&self) -> Condition {
        let reason = if self.is_lasting { reason::LASTING_WORK_ERROR } else { reason::WORK_ERROR };
        Condition::new(DEGRADED, true, reason, &self.why)
    }

    /// Whether a condition is one of those, and not that of an add-on's own code.
    pub(crate) fn is_degraded(condition: &Condition) -> bool {
        condition.type_ == DEGRADED
            && [reason::LASTING_WORK_ERROR, reason::WORK_ERROR].contains(&&*condition.reason)
    }

    /// The error that a cluster reports of a work's present spec.
    pub(crate) fn of(work: &ManifestWork) -> Option<Self> {
        let cause = match work.current_condition(READY) {
            Some(ready) => Some(ready).filter(|it| Stage::of(it) == Some(Stage::Error)),
            None => work
                .current_condition(APPLIED)
                .filter(|it| it.reason == conditions::reason::WORK_APPLY_FAILED),
        };
        Some(Self {
            why: format!("{}: {}", work.metadata.name.as_deref()?, cause?.message),
            is_lasting: !work.current_condition(RECONCILING).is_some_and(Condition::is_true),
        })
    }
}

fn missing_objects(works: &[&ManifestWork]) -> Option<Condition> {
    if works.is_empty() {
        return Some(unknown(reason::WORK_NOT_FOUND, "the add-on has no work"));
    }
    works.iter().find_map(|work| {
        let name = work.metadata.name.as_deref().unwrap_or_default();
        match work.current_condition(AVAILABLE) {
            Some(available) if available.is_true() => None,
            Some(Condition { status, message, .. }) => Some(Condition::new(
                AVAILABLE,
                *status,
                reason::WORK_NOT_APPLIED,
                format!("{name}: {message}"),
            )),
            None => Some(unknown(
                reason::WORK_NOT_APPLIED,
                format!("the cluster has not reported on {name} yet"),
            )),
        }
    })
}

fn has_ready_pods(result: &ProbeResult) -> Result<(), String> {
    let count = |name| result.integer(name).unwrap_or_default();
    let (ready, wanted, needed) = match result.resource.resource.as_str() {
        "daemonsets" => {
            (count("NumberReady"), count("DesiredNumberScheduled"), count("DesiredNumberScheduled"))
        }
        _ => (count("ReadyReplicas"), count("Replicas"), count("Replicas").min(1)),
    };
    if ready < needed {
        return Err(format!("{} has {ready} of {wanted} pods ready", result.resource));
    }
    Ok(())
}

/// The verdict on the Lease that `work` reads, and when it will change unless the Lease is renewed.
pub(crate) fn judge_lease(
    work: Option<&ManifestWork>,
    now: Timestamp,
) -> (Condition, Option<Timestamp>) {
    let renewal = work.into_iter().flat_map(statuses).map(ProbeResult::of).find_map(|lease| {
        let renewed: Timestamp = lease.value("RenewTime")?.string.as_ref()?.parse().ok()?;
        let period = lease
            .integer("Period")
            .filter(|period| *period > 0)
            .unwrap_or(DEFAULT_PERIOD.as_secs().cast_signed());
        Some((
            renewed,
            renewed
                .checked_add(SignedDuration::from_secs(period.saturating_mul(MISSED_RENEWALS)))
                .ok()?,
        ))
    });
    match renewal {
        None => (unknown(reason::LEASE_NOT_FOUND, "its agent has not created its Lease"), None),
        Some((_, expiry)) if now < expiry => (
            Condition::new(AVAILABLE, true, reason::LEASE_UPDATED, "its agent renews its Lease"),
            Some(expiry),
        ),
        Some((renewed, _)) => {
            let message = format!("its Lease was last renewed at {renewed:.0}");
            (Condition::new(AVAILABLE, false, reason::LEASE_STOPPED, message), None)
        }
    }
}

#[cfg(test)]
mod tests;
