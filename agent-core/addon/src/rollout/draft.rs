//! The manager's part of one ManagedClusterAddOn's status.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kubework_api::addon::names::{self, reason};
use kubework_api::addon::{
    AddOnConfig, ConfigReference, ConfigVersion, Driver, ManagedClusterAddOn,
    ManagedClusterAddOnStatus,
};
use kubework_api::cluster::CLUSTER_JOINED;
use kubework_api::conditions::{self, AVAILABLE, PROGRESSING};
use kubework_api::{Condition, ConditionStatus};
use kubework_rules::rollout::{Standing, Strategy};

use super::Observed;
use super::judge::{Verdict, judge};
use super::turns::Versions;
use crate::config;
use crate::definition::Origin;
use crate::health::Fault;

/// An installation's status while it is being worked out.
pub(super) struct Draft<'a> {
    addon: &'a Arc<ManagedClusterAddOn>,
    pub(super) status: ManagedClusterAddOnStatus,
    wanted: Versions,
    pub(super) is_current: bool,
    pub(super) fault: Option<Fault>,
}

impl<'a> Draft<'a> {
    pub(super) fn new(
        observed: &Observed<'_>,
        addon: &'a Arc<ManagedClusterAddOn>,
        shared: &Versions,
        is_placed: bool,
    ) -> Self {
        let status = addon.status.clone().unwrap_or_default();
        let present = Versions::from_iter(
            config::desired(&status.config_references).map(|(it, hash)| (it, hash.to_owned())),
        );
        let below = Vec::from_iter(shared.iter().map(|(config, _)| config.clone()));
        let hash = |config: &AddOnConfig| {
            let among = |versions: &Versions| {
                versions.iter().find(|it| it.0 == *config).map(|it| it.1.clone())
            };
            match observed.local {
                _ if !addon.spec.configs.contains(config) => among(shared),
                Some(local) => Some((local.hash)(config)),
                None => among(&present),
            }
        };
        let chosen = config::choose(&[&below, &addon.spec.configs]).into_iter();
        let wanted =
            Versions::from_iter(chosen.map(|it| (it.clone(), hash(&it).unwrap_or_default())));
        let is_configured = addon.condition(names::CONFIGURED).is_some_and(Condition::is_true);
        // While the placements are unknown, so is what a new cluster should have.
        let is_known = observed.selection.blocked.is_none() || is_configured || is_placed;
        let is_known = is_known || addon.metadata.deletion_timestamp.is_some();
        Self { addon, is_current: is_known && present == wanted, status, wanted, fault: None }
    }

    fn set(&mut self, condition: Condition, now: Timestamp) {
        let conditions = &mut self.status.conditions;
        // Soaks and deadlines go by these times, so a new reason is a transition too.
        let is_same =
            |old: &Condition| (old.status, &old.reason) == (condition.status, &condition.reason);
        conditions.retain(|old| old.type_ != condition.type_ || is_same(old));
        conditions::set(conditions, condition.for_generation(self.addon.metadata.generation), now);
    }

    fn since(&self, type_: &str) -> Option<Timestamp> {
        Some(conditions::find(&self.status.conditions, type_)?.last_transition_time.0)
    }

    /// Notes how the cluster is doing with the configs that it has.
    pub(super) fn assess(
        &mut self,
        observed: &Observed<'_>,
        strategy: &Strategy,
        wake: &mut Option<Timestamp>,
    ) -> Standing {
        let (verdict, doubt) = judge(observed, self.addon, &self.status);
        *wake = wake.iter().copied().chain(doubt).min();
        if verdict == Verdict::Succeeded {
            for reference in &mut self.status.config_references {
                reference.last_applied_config.clone_from(&reference.desired_config);
            }
        }
        if !observed.is_stand_in {
            self.set(verdict.condition(), observed.now);
        }
        self.fault = verdict.fault();
        if !self.is_current {
            return Standing::Waiting;
        }
        let has_succeeded = verdict == Verdict::Succeeded;
        // A condition's time is rounded down, and neither a soak nor a deadline may end early.
        let rounding = Duration::from_secs((!has_succeeded || strategy.soaks()).into());
        Standing::Written {
            at: self.since(names::CONFIGURED).unwrap_or(observed.now),
            succeeded: (has_succeeded || self.fault.is_some()).then_some(has_succeeded),
            since: self.since(PROGRESSING).unwrap_or(observed.now) + rounding,
        }
    }

    pub(super) fn take_turn(&mut self, observed: &Observed<'_>) {
        let earlier = std::mem::take(&mut self.status.config_references);
        for (AddOnConfig { type_, at }, spec_hash) in self.wanted.clone() {
            let is_same = |old: &&ConfigReference| {
                old.type_ == type_ && old.desired_config.as_ref().is_some_and(|old| old.at == at)
            };
            let old = earlier.iter().find(is_same).cloned().unwrap_or_default();
            let desired_config = Some(ConfigVersion { at, spec_hash });
            self.status.config_references.push(ConfigReference { type_, desired_config, ..old });
        }
        self.is_current = true;
        self.status.conditions.retain(|it| ![names::CONFIGURED, PROGRESSING].contains(&&*it.type_));
        if observed.local.is_some() {
            self.withdraw_verdicts(observed.now);
        }
    }

    /// What this process has said of the earlier works must not pass for news of the next.
    fn withdraw_verdicts(&mut self, now: Timestamp) {
        let conditions = &mut self.status.conditions;
        conditions.retain(|it| !Fault::is_degraded(it));
        let is_about_works = |it: &&Condition| match &*it.type_ {
            AVAILABLE => [reason::WORK_APPLIED, reason::PROBE_AVAILABLE].contains(&&*it.reason),
            type_ => [names::MANIFEST_APPLIED, names::HOSTING_MANIFEST_APPLIED].contains(&type_),
        };
        for type_ in
            Vec::from_iter(conditions.iter().filter(is_about_works).map(|it| it.type_.clone()))
        {
            let message = "its works are being rendered again";
            self.set(
                Condition::new(&type_, ConditionStatus::Unknown, reason::APPLY_PENDING, message),
                now,
            );
        }
    }

    /// The status, if it has changed. `why` is for a cluster that waits.
    pub(super) fn finish(
        mut self,
        observed: &Observed<'_>,
        why: &str,
    ) -> Option<(Arc<ManagedClusterAddOn>, ManagedClusterAddOnStatus)> {
        if !observed.is_stand_in {
            let (reason, message) = match self.is_current {
                true => (reason::CONFIGURED, "it has been given its configs"),
                false => (reason::NOT_CONFIGURED, why),
            };
            self.set(
                Condition::new(names::CONFIGURED, self.is_current, reason, message),
                observed.now,
            );
            self.note_unsupported(observed);
        }
        let has_changed = self.addon.status.as_ref().unwrap_or(&Default::default()) != &self.status;
        has_changed.then(|| (Arc::clone(self.addon), self.status))
    }

    /// An agent that waits for an identity would otherwise hang with no word of why.
    fn note_unsupported(&mut self, observed: &Observed<'_>) {
        let cluster = self.addon.metadata.namespace.as_deref().and_then(|it| observed.cluster(it));
        let registrations = &self.status.registrations;
        // A Rust add-on's agent may ask for its certificates itself.
        let lacks_requester = !registrations.is_empty()
            && observed.local.is_none_or(|it| it.definition.origin != Origin::Rust)
            && cluster.is_some_and(|it| it.condition(CLUSTER_JOINED).is_none());
        let needs_token = registrations
            .iter()
            .filter_map(|it| it.kube_client.as_ref())
            .any(|it| it.driver == Some(Driver::Token));
        for (type_, is_needed, message) in [
            (
                names::CERTIFICATE_ROTATED,
                lacks_requester,
                "its agent needs a certificate, and nothing on this cluster requests one: that takes Open Cluster Management's registration agent",
            ),
            (
                names::TOKEN_READY,
                needs_token,
                "its cluster registers with tokens, which kubework does not set up: use the csr driver, or Open Cluster Management's addon-manager",
            ),
        ] {
            let conditions = &mut self.status.conditions;
            let is_anothers = conditions::find(conditions, type_)
                .is_some_and(|it| it.reason != reason::UNSUPPORTED);
            match is_needed {
                _ if is_anothers => {}
                true => self
                    .set(Condition::new(type_, false, reason::UNSUPPORTED, message), observed.now),
                false => conditions.retain(|it| it.type_ != type_),
            }
        }
    }
}
