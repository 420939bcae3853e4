//! Which works to write and to delete, which finalizers to hold, and what to report.

use std::collections::HashSet;
use std::sync::Arc;

use kube::ResourceExt;
use kubework_api::addon::ManagedClusterAddOn;
use kubework_api::addon::names::{self, reason};
use kubework_api::conditions::{self, APPLIED};
use kubework_api::names::SPEC_HASH_ANNOTATION;
use kubework_api::{Condition, ConditionStatus, Manifest, ManifestStatus, ManifestWork};
use kubework_rules::split::Key;

use super::{Desired, Existing, Place, Role};
use crate::health::statuses;

/// Why an add-on's works stay as they are for now. Its hooks still run.
pub(crate) struct Wait {
    pub(crate) why: String,
    /// Whether `Configured` says so too, or is about to.
    pub(crate) is_known_to_manager: bool,
}

/// What is known of an add-on on one cluster.
pub(crate) struct Situation<'a> {
    pub(crate) addon: &'a ManagedClusterAddOn,
    /// The works that it should have, or why nobody can tell.
    pub(crate) desired: Result<&'a [Desired], String>,
    pub(crate) waits: Option<&'a Wait>,
    pub(crate) existing: &'a [Existing],
    /// Whether its ManagedCluster is gone.
    pub(crate) cluster_is_gone: bool,
    /// In hosted mode: the hosting cluster, and whether the hub has it.
    pub(crate) hosting: Option<(&'a str, bool)>,
}

/// What to do, in the order of the fields.
#[derive(Debug, Default)]
pub(crate) struct Plan {
    /// Finalizers to add.
    pub(crate) hold: Vec<&'static str>,
    /// Works to create or, if they have a resource version, to replace.
    pub(crate) write: Vec<ManifestWork>,
    pub(crate) delete: Vec<Arc<ManifestWork>>,
    pub(crate) conditions: Vec<Condition>,
    /// Finalizers to remove.
    pub(crate) release: Vec<&'static str>,
}

impl Place {
    fn hook_finalizer(self) -> &'static str {
        match self {
            Self::Managed => names::PRE_DELETE,
            Self::Hosting => names::HOSTING_PRE_DELETE_FINALIZER,
        }
    }

    pub(crate) fn condition_type(self) -> &'static str {
        match self {
            Self::Managed => names::MANIFEST_APPLIED,
            Self::Hosting => names::HOSTING_MANIFEST_APPLIED,
        }
    }
}

impl Situation<'_> {
    pub(crate) fn plan(&self) -> Plan {
        let mut plan = Plan::default();
        let is_leaving = self.addon.metadata.deletion_timestamp.is_some();
        if is_leaving && !self.run_hooks(&mut plan) {
            // A hook's work is the only proof that it ran, so it outlives the hook's finalizer.
            if !plan.release.is_empty() {
                return plan;
            }
            // The other works follow the ManagedClusterAddOn, which owns them, when it is gone.
            let hosted =
                self.existing.iter().filter(|old| old.place == Place::Hosting && !old.is_leaving());
            plan.delete.extend(hosted.map(|old| old.work.clone()));
            plan.release.push(names::HOSTING_WORKS_FINALIZER);
            return plan;
        }
        plan.conditions.extend(self.hosting.map(hosting_validity));
        match (&self.desired, self.waits) {
            (Err(error), _) => plan.conditions.push(Condition::new(
                names::MANIFEST_APPLIED,
                false,
                reason::WORK_FAILED,
                error,
            )),
            // The managed works would drop objects that no hosting cluster is there to take.
            _ if self.hosting.is_some_and(|(_, exists)| !exists) => {
                plan.conditions.push(Condition::new(
                    names::MANIFEST_APPLIED,
                    false,
                    reason::WORK_FAILED,
                    "its works stay as they are until its hosting cluster is valid",
                ))
            }
            (Ok(_), Some(wait)) => plan.conditions.extend(self.while_waiting(wait)),
            (Ok(desired), None) => {
                for place in [Place::Managed, Place::Hosting]
                    .into_iter()
                    .filter(|&place| self.is_reachable(place))
                {
                    let desired = Vec::from_iter(desired.iter().filter(|new| new.place == place));
                    self.deploy(place, &desired, is_leaving, &mut plan);
                    if !is_leaving {
                        self.keep_finalizers(place, &desired, &mut plan);
                    }
                }
                // A cluster can host its own add-on. An object must then be in its new work before it leaves the old.
                plan.write.sort_by_key(|work| self.stored(work).is_some());
            }
        }
        plan
    }

    /// How the works that it has are doing.
    fn while_waiting(&self, wait: &Wait) -> Vec<Condition> {
        let kept = || self.existing.iter().filter(|old| old.is_deploy() && !old.is_leaving());
        let verdict = |place: Place| {
            let here = || kept().filter(move |old| old.place == place).map(|old| &*old.work);
            let unknown = |reason| {
                Condition::new(place.condition_type(), ConditionStatus::Unknown, reason, &wait.why)
            };
            // A hosted add-on need have nothing on the managed cluster.
            if kept().next().is_none() || (place == Place::Hosting && here().next().is_none()) {
                unknown(reason::APPLY_PENDING)
            } else if wait.is_known_to_manager {
                self.applied(place.condition_type(), here())
            } else {
                unknown(reason::NOT_CONFIGURED)
            }
        };
        let places = [Place::Managed].into_iter().chain(self.hosting.map(|_| Place::Hosting));
        places.map(verdict).collect()
    }

    fn is_reachable(&self, place: Place) -> bool {
        !self.cluster_is_gone
            && (place == Place::Managed || self.hosting.is_none_or(|(_, exists)| exists))
    }

    fn stored(&self, wanted: &ManifestWork) -> Option<&Existing> {
        self.existing.iter().find(|old| old.is(wanted))
    }

    fn keep_finalizers(&self, place: Place, desired: &[&Desired], plan: &mut Plan) {
        let mut keep = |finalizer, needed| {
            if needed { plan.hold.push(finalizer) } else { plan.release.push(finalizer) }
        };
        keep(place.hook_finalizer(), desired.iter().any(|new| new.role == Role::Hook));
        if place == Place::Hosting {
            keep(names::HOSTING_WORKS_FINALIZER, self.hosting.is_some());
        }
    }

    fn deploy(&self, place: Place, desired: &[&Desired], is_leaving: bool, plan: &mut Plan) {
        let standing = || desired.iter().filter(|new| new.role != Role::Hook);
        for new in standing() {
            if self.stored(&new.work).is_none_or(|old| !self.awaits_handover(old, desired)) {
                plan.write.extend(self.change_for(&new.work));
            }
        }
        for old in self.existing.iter().filter(|old| old.place == place && !old.is_leaving()) {
            let is_wanted =
                standing().any(|new| old.is(&new.work)) || (is_leaving && old.role == Role::Hook);
            if !is_wanted && !self.awaits_handover(old, desired) {
                plan.delete.push(old.work.clone());
            }
        }
        if place == Place::Managed || self.hosting.is_some() {
            let deploy = desired.iter().filter(|new| matches!(new.role, Role::Deploy(_)));
            plan.conditions.push(self.applied(place.condition_type(), deploy.map(|new| &new.work)));
        }
    }

    /// What to send so that the hub holds `wanted`, keeping what others added to its metadata.
    fn change_for(&self, wanted: &ManifestWork) -> Option<ManifestWork> {
        let Some(old) = self.stored(wanted) else { return Some(wanted.clone()) };
        let mut work = ManifestWork {
            spec: wanted.spec.clone(),
            metadata: old.work.metadata.clone(),
            status: None,
        };
        work.annotations_mut().remove(SPEC_HASH_ANNOTATION);
        work.annotations_mut().remove(names::ORPHANED_WORK);
        work.annotations_mut().extend(wanted.annotations().clone());
        let has_owner = wanted
            .owner_references()
            .iter()
            .all(|new| work.owner_references().iter().any(|old| old.uid == new.uid));
        if !has_owner {
            work.owner_references_mut().retain(|owner| owner.controller != Some(true));
            work.owner_references_mut().extend_from_slice(wanted.owner_references());
        }
        let is_current =
            has_owner && work.spec == old.work.spec && work.annotations() == old.work.annotations();
        (!is_current && !old.is_leaving()).then_some(work)
    }

    /// Whether `old` holds an object that is moving to a work which has yet to take it. If `old`
    /// dropped it now, the agent would delete it.
    fn awaits_handover(&self, old: &Existing, desired: &[&Desired]) -> bool {
        if !old.is_deploy() {
            return false;
        }
        let held: HashSet<Key> = old.work.spec.workload.manifests.iter().map(Key::of).collect();
        let mut others =
            desired.iter().filter(|new| matches!(new.role, Role::Deploy(_)) && !old.is(&new.work));
        others.any(|new| {
            let taker = self.stored(&new.work).filter(|taker| !taker.is_leaving());
            let mut moving = new
                .work
                .spec
                .workload
                .manifests
                .iter()
                .filter(|manifest| held.contains(&Key::of(manifest)));
            new.work.metadata.namespace == old.work.metadata.namespace
                && moving
                    .any(|manifest| taker.is_none_or(|taker| !has_applied(&taker.work, manifest)))
        })
    }

    fn applied<'w>(&self, type_: &str, works: impl Iterator<Item = &'w ManifestWork>) -> Condition {
        let mut verdict =
            Condition::new(type_, true, reason::APPLIED, "all of its works are applied");
        for wanted in works {
            let name = wanted.name_any();
            let stored =
                self.stored(wanted).filter(|old| old.work.spec == wanted.spec && !old.is_leaving());
            match stored.and_then(|old| Some((old.work.current_condition(APPLIED)?, &old.work))) {
                Some((applied, _)) if applied.is_true() => {}
                Some((applied, work)) if applied.reason != conditions::reason::WORK_PENDING => {
                    let cause =
                        statuses(work).find_map(failure).unwrap_or_else(|| applied.message.clone());
                    return Condition::new(
                        type_,
                        false,
                        reason::APPLY_FAILED,
                        format!("{name}: {cause}"),
                    );
                }
                _ => {
                    let message = format!("waiting for the cluster to apply {name}");
                    verdict = Condition::new(
                        type_,
                        ConditionStatus::Unknown,
                        reason::APPLY_PENDING,
                        message,
                    );
                }
            }
        }
        verdict
    }

    /// Plans the pre-delete hooks, and says whether any has yet to succeed.
    fn run_hooks(&self, plan: &mut Plan) -> bool {
        let (mut waiting_for, mut has_run) = (None, false);
        for place in [Place::Managed, Place::Hosting] {
            if !self.addon.finalizers().iter().any(|finalizer| finalizer == place.hook_finalizer())
            {
                continue;
            }
            let is_there = |old: &&Existing| {
                place == Place::Managed
                    || self.hosting.is_none_or(|(name, _)| old.namespace() == name)
            };
            let running = self
                .existing
                .iter()
                .filter(is_there)
                .find(|old| (old.place, old.role) == (place, Role::Hook) && !old.is_leaving());
            let wanted = self
                .desired
                .as_ref()
                .map(|all| all.iter().find(|new| (new.place, new.role) == (place, Role::Hook)));
            let is_done = running.is_some_and(|hook| has_succeeded(&hook.work));
            has_run |= is_done;
            match wanted {
                _ if is_done || !self.is_reachable(place) => {
                    plan.release.push(place.hook_finalizer())
                }
                Ok(None) => plan.release.push(place.hook_finalizer()),
                Ok(Some(hook)) => {
                    plan.write.extend(self.change_for(&hook.work));
                    let cause = running.and_then(|hook| statuses(&hook.work).find_map(failure));
                    let cause = cause.map(|cause| format!(": {cause}")).unwrap_or_default();
                    waiting_for =
                        Some(format!("waiting for {} to succeed{cause}", hook.work.name_any()));
                }
                Err(error) => waiting_for = Some(format!("its hooks cannot be rendered: {error}")),
            }
        }
        plan.conditions.extend(match &waiting_for {
            Some(message) => {
                Some(Condition::new(names::HOOK_COMPLETED, false, reason::HOOK_PENDING, message))
            }
            None => has_run.then(|| {
                Condition::new(
                    names::HOOK_COMPLETED,
                    true,
                    reason::HOOK_COMPLETED,
                    "its hooks have succeeded",
                )
            }),
        });
        waiting_for.is_some()
    }
}

fn hosting_validity((name, exists): (&str, bool)) -> Condition {
    let (reason, verb) =
        if exists { (reason::HOSTING_VALID, "is") } else { (reason::HOSTING_INVALID, "is not") };
    Condition::new(
        names::HOSTING_CLUSTER_VALIDITY,
        exists,
        reason,
        format!("{name} {verb} a cluster of this hub"),
    )
}

fn failure(status: &ManifestStatus) -> Option<String> {
    let applied = conditions::find(&status.conditions, APPLIED)?;
    let has_failed = applied.status == ConditionStatus::False
        && applied.reason != conditions::reason::MANIFEST_PENDING;
    has_failed.then(|| format!("{}: {}", status.resource_meta.identifier(), applied.message))
}

/// The status of each manifest, once the agent has seen the work's newest spec.
fn current_statuses(work: &ManifestWork) -> impl Iterator<Item = (&Manifest, &ManifestStatus)> {
    work.spec
        .workload
        .manifests
        .iter()
        .zip(statuses(work))
        .filter(|_| work.current_condition(APPLIED).is_some())
}

fn has_applied(work: &ManifestWork, manifest: &Manifest) -> bool {
    let key = Key::of(manifest);
    current_statuses(work).any(|(held, status)| {
        held.name() == manifest.name()
            && Key::of(held) == key
            && conditions::find(&status.conditions, APPLIED).is_some_and(Condition::is_true)
    })
}

fn has_succeeded(hooks: &ManifestWork) -> bool {
    let succeeded = current_statuses(hooks).filter(|(_, status)| {
        let mut values = status.status_feedback.values.iter();
        values.any(|value| {
            matches!(
                (value.name.as_str(), value.field_value.string.as_deref()),
                ("JobComplete", Some("True")) | ("PodPhase", Some("Succeeded"))
            )
        })
    });
    succeeded.count() == hooks.spec.workload.manifests.len()
}
