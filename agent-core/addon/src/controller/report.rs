//! The conditions in a ManagedClusterAddOn's status.

use jiff::Timestamp;
use kubework_api::addon::ManagedClusterAddOnStatus;
use kubework_api::addon::names::{self, reason};
use kubework_api::cluster::{CLUSTER_AVAILABLE, CLUSTER_JOINED};
use kubework_api::conditions::OPTIONS_OBSERVED;
use kubework_api::{Condition, ConditionStatus, conditions};

use super::deploy::Installation;
use super::hub::RESYNC;
use crate::definition::Origin;
use crate::health::{self, Fault};
use crate::works::{Existing, Plan, Role};
use crate::{Health, Target, inspect};

impl Installation<'_> {
    pub(super) fn report(
        &self,
        status: &mut ManagedClusterAddOnStatus,
        plan: &Plan,
        failure: Option<&anyhow::Error>,
        existing: &[Existing],
        target: Option<&Target>,
    ) {
        let failure = failure.map(|error| {
            Condition::new(
                names::MANIFEST_APPLIED,
                false,
                reason::WORK_FAILED,
                format!("{error:#}"),
            )
        });
        let mut verdicts = plan.conditions.clone();
        // Setting a condition twice would move its transition time at every attempt.
        verdicts.retain(|verdict| {
            failure.as_ref().is_none_or(|failure| failure.type_ != verdict.type_)
        });
        verdicts.extend(failure);
        let is_pending = verdicts.iter().any(|it| it.reason == reason::APPLY_PENDING);
        let standing = existing.iter().filter(|old| old.is_deploy() && !old.is_leaving());
        let fault = standing.filter_map(|old| Fault::of(&old.work)).max_by_key(|it| it.is_lasting);
        match fault.filter(|_| plan.write.is_empty()) {
            Some(fault) => verdicts.push(fault.as_degraded()),
            None => status.conditions.retain(|it| !Fault::is_degraded(it)),
        }
        if self.hosting_cluster().is_none() {
            let hosted_only = [names::HOSTING_CLUSTER_VALIDITY, names::HOSTING_MANIFEST_APPLIED];
            status.conditions.retain(|condition| !hosted_only.contains(&condition.type_.as_str()));
        }
        // A template has no code of its own to keep up the verdict of a check that it has dropped.
        let is_templated = self.definition.origin == Origin::TemplatedAddOn;
        if is_templated && matches!(self.definition.options.health, Health::None) {
            status.conditions.retain(|condition| condition.type_ != conditions::AVAILABLE);
        }
        verdicts
            .into_iter()
            .chain(self.health(existing, is_pending, target))
            .for_each(|verdict| self.set(status, verdict));
    }

    fn health(
        &self,
        existing: &[Existing],
        is_pending: bool,
        target: Option<&Target>,
    ) -> Option<Condition> {
        // What an unreachable cluster last reported says nothing. Open Cluster Management's hub marks the add-ons of
        // its own clusters, and takes any other that has never sent a heartbeat for unreachable.
        let cluster = self.cluster.as_ref()?;
        if cluster
            .condition(CLUSTER_AVAILABLE)
            .is_some_and(|it| it.status == ConditionStatus::Unknown)
        {
            if cluster.condition(CLUSTER_JOINED).is_some() {
                return None;
            } else if let Some(Condition { reason, message, .. }) = cluster.silence() {
                return Some(Condition::new(
                    conditions::AVAILABLE,
                    ConditionStatus::Unknown,
                    reason,
                    message,
                ));
            }
        }
        let verdict = self.verdict(existing)?;
        if !verdict.is_true() {
            return Some(verdict);
        } else if is_pending && !self.reads_lease() {
            let message = "the cluster has not reported on its newest works yet";
            return Some(Condition::new(
                conditions::AVAILABLE,
                ConditionStatus::Unknown,
                reason::WORK_NOT_APPLIED,
                message,
            ));
        }
        let results =
            health::results(existing.iter().filter(|old| old.is_deploy()).map(|old| &*old.work));
        match target.map_or(Ok(()), |target| self.definition.check_health(target, &results)) {
            Ok(()) => Some(verdict),
            Err(why) => {
                Some(Condition::new(conditions::AVAILABLE, false, reason::PROBE_UNAVAILABLE, why))
            }
        }
    }

    fn verdict(&self, existing: &[Existing]) -> Option<Condition> {
        let standing = existing.iter().filter(|old| !old.is_leaving());
        if !self.reads_lease() {
            let works =
                Vec::from_iter(standing.filter(|old| old.is_deploy()).map(|old| &*old.work));
            return self.definition.options.health.judge_works(&works);
        }
        let (now, reader) =
            (Timestamp::now(), standing.clone().find(|old| old.role == Role::Lease));
        let (verdict, expiry) = health::judge_lease(reader.map(|old| &*old.work), now);
        if let Some(expiry) = expiry {
            self.hub
                .queue
                .add_after(self.key(), RESYNC.min(expiry.duration_since(now).unsigned_abs()));
        }
        Some(verdict)
    }

    /// Changing an annotation makes no new generation, so this is how a reader tells that it has been heeded.
    pub(super) fn echo_options(&self, status: &mut ManagedClusterAddOnStatus, are_heeded: bool) {
        match inspect::options_summary(&self.addon) {
            _ if !are_heeded => {}
            Some(summary) => {
                self.set(status, Condition::new(OPTIONS_OBSERVED, true, "Observed", summary))
            }
            None => status.conditions.retain(|it| it.type_ != OPTIONS_OBSERVED),
        }
    }

    pub(super) fn set(&self, status: &mut ManagedClusterAddOnStatus, condition: Condition) {
        conditions::set(
            &mut status.conditions,
            condition.for_generation(self.observed_generation()),
            Timestamp::now(),
        );
    }
}
