//! The conditions in a ManagedClusterAddOn's status.

use jiff::Timestamp;
use kube::ResourceExt;
use kubework_api::addon::ManagedClusterAddOnStatus;
use kubework_api::addon::names::{self, reason};
use kubework_api::cluster::{CLUSTER_AVAILABLE, CLUSTER_JOINED};
use kubework_api::{Condition, ConditionStatus, conditions};

use super::deploy::Installation;
use super::hub::{RESYNC, is_leaving};
use crate::works::{Existing, Plan, Role};
use crate::{Health, config, health};

impl Installation<'_> {
    pub(super) fn report(
        &self,
        status: &mut ManagedClusterAddOnStatus,
        plan: &Plan,
        failure: Option<&anyhow::Error>,
        existing: &[Existing],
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
        let is_ours_to_say =
            self.hub_wide.as_deref().is_some_and(|hub_wide| !config::is_chosen_elsewhere(hub_wide));
        if is_ours_to_say
            && plan.write.is_empty()
            && !is_leaving(&*self.addon)
            && verdicts.iter().all(Condition::is_true)
        {
            for reference in &mut status.config_references {
                reference.last_applied_config.clone_from(&reference.desired_config);
            }
        }
        if self.hosting_cluster().is_none() {
            let hosted_only = [names::HOSTING_CLUSTER_VALIDITY, names::HOSTING_MANIFEST_APPLIED];
            status.conditions.retain(|condition| !hosted_only.contains(&condition.type_.as_str()));
        }
        // A template has no code of its own to keep up the verdict of a check that it has dropped.
        let is_templated = !self.hub.definitions.contains_key(&self.addon.name_any());
        if is_templated && matches!(self.definition.options.health, Health::None) {
            status.conditions.retain(|condition| condition.type_ != conditions::AVAILABLE);
        }
        verdicts
            .into_iter()
            .chain(self.health(existing))
            .for_each(|verdict| self.set(status, verdict));
    }

    fn health(&self, existing: &[Existing]) -> Option<Condition> {
        // What an unreachable cluster last reported says nothing. Open Cluster Management's hub marks its add-ons itself.
        let cluster = self.cluster.as_ref()?;
        if cluster
            .condition(CLUSTER_AVAILABLE)
            .is_some_and(|c| c.status == ConditionStatus::Unknown)
        {
            let silence =
                cluster.silence().filter(|_| cluster.condition(CLUSTER_JOINED).is_none())?;
            return Some(Condition::new(
                conditions::AVAILABLE,
                ConditionStatus::Unknown,
                &silence.reason,
                &silence.message,
            ));
        }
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

    pub(super) fn set(&self, status: &mut ManagedClusterAddOnStatus, condition: Condition) {
        conditions::set(
            &mut status.conditions,
            condition.for_generation(self.addon.metadata.generation),
            Timestamp::now(),
        );
    }
}
