//! The phases that run a pod.

use std::time::Duration;

use k8s_openapi::api::core::v1::{ContainerStateTerminated, PersistentVolumeClaim};
use kubework_api::volume_clone::Phase;
use kubework_rules::health::pods::{Trouble, trouble};
use serde_json::json;

use super::clean_up::delete;
use super::{Job, Plan, Reason, Stage, Step};
use crate::model::{ClaimExt, Kind, MetaExt, Role, Source, TemporaryClaim, TemporaryPod, User};
use crate::names;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(3);
/// How long a pod that has ended in vain is left to show that, and the source is free for others.
const RETRY_DELAY: Duration = Duration::from_secs(15);
const COPYING: &str = "a pod is copying the data";
const MOUNTING: &str = "a pod is mounting its volume, to have it bound or resized";

impl<'a> Job<'a> {
    /// Passes once the temporary claim is noted to hold the whole copy.
    pub(super) fn copy(&self) -> Stage<&'a TemporaryClaim> {
        let empty = || {
            self.provision(Phase::HostClone, Role::Clone, || {
                if self.spec.source.is_claim() {
                    self.source_claim(Phase::HostClone)?;
                }
                Ok(self.clone_claim(json!(null), None))
            })
        };
        let clone = self.seen.temporary.claim(Role::Clone);
        if clone.is_some_and(|it| it.claim.metadata.annotation(names::COPIED).is_some()) {
            return empty();
        }
        let Some(copier) = self.seen.temporary.pod(Role::Copier) else {
            let restored =
                self.spec.source.is_snapshot().then(|| self.restore_source()).transpose()?;
            let clone = empty()?;
            let source = match restored {
                Some(restored) => &restored.claim,
                None => self.free_source()?,
            };
            // The scheduler may bind it to a volume that was there already, which a copier would wipe.
            if !clone.claim.is_bound() {
                return Err(self.mount(Phase::HostClone, clone, Some(source)));
            }
            self.unmount(Phase::HostClone, clone)?;
            let create = Step::Create(Kind::Pod, self.copier(source, &clone.claim));
            return Err(Plan::at(Phase::HostClone, COPYING).doing([create]));
        };
        // What it has read so far may not fit what it would read next.
        self.is_quiet(Phase::HostClone)
            .map_err(|plan| plan.doing(delete(Kind::Pod, &copier.pod.metadata)))?;
        let clone = empty()?;
        self.await_success(Phase::HostClone, COPYING, copier)?;
        let preallocated = self.spec.preallocation.filter(|it| *it).map(|_| "true");
        let patch = json!({"metadata": {"annotations": {names::COPIED: "true", names::PREALLOCATED: preallocated}}});
        let note = Step::Patch(Kind::Claim, Box::new(clone.claim.metadata.clone()), patch);
        Err(Plan::at(Phase::HostClone, COPYING).doing([note]))
    }

    /// The source, if a copier can mount it now.
    fn free_source(&self) -> Stage<&'a PersistentVolumeClaim> {
        let source = &self.source_claim(Phase::HostClone)?.claim;
        match self.source_users().next().filter(|_| source.allows("ReadWriteOncePod")) {
            Some(user) => Err(held_by(user)),
            None => Ok(source),
        }
    }

    /// The pods that use the source, but for this clone's own.
    pub(super) fn source_users(&self) -> impl Iterator<Item = &'a User> + use<'a> {
        let own = [Role::Copier, Role::Prep].map(|role| role.name(self.seen.target.metadata.uid()));
        let users = match &self.seen.source {
            Some(Source::Claim(source)) => &source.users[..],
            _ => &[],
        };
        users.iter().filter(move |user| !own.contains(&user.name))
    }

    /// Has a pod mount a claim, on a node that can mount the `source` too.
    pub(super) fn mount(
        &self,
        phase: Phase,
        claim: &TemporaryClaim,
        source: Option<&PersistentVolumeClaim>,
    ) -> Plan {
        let why = claim.with_last_warning(MOUNTING);
        let Some(pod) = self.seen.temporary.pod(Role::Prep) else {
            return Plan::at(phase, why)
                .doing([Step::Create(Kind::Pod, self.prep_pod(&claim.claim, source))]);
        };
        self.await_success(phase, &why, pod)
            .err()
            .unwrap_or_else(|| self.replace(pod, Plan::at(phase, why)))
    }

    /// Passes once the pod that was made to mount a claim has gone.
    pub(super) fn unmount(&self, phase: Phase, claim: &TemporaryClaim) -> Stage {
        let Some(it) = self.seen.temporary.pod(Role::Prep).filter(|it| it.is_for(claim)) else {
            return Ok(());
        };
        let plan = Plan::at(phase, "the pod that mounted its volume is being deleted");
        Err(plan.doing(delete(Kind::Pod, &it.pod.metadata)))
    }

    fn await_success(&self, phase: Phase, doing: &str, it: &TemporaryPod) -> Stage {
        let name = it.pod.metadata.name();
        let failure = |cause: &str| {
            Plan::error(format!("the pod {}/{name} has failed: {cause}", self.namespace))
        };
        if it.pod.metadata.is_deleting() {
            return Err(Plan::at(
                phase,
                format!("the pod {name} is being deleted, and will be replaced"),
            ));
        }
        let fault = match trouble(&json!(it.pod)) {
            Some(Trouble::Fault(fault)) => Some(last_words(it).map_or(fault, str::to_owned)),
            _ => None,
        };
        // Copiers on several nodes take turns at a volume that one node at a time can attach.
        let rival = self.source_users().find(|user| user.is_running_copier);
        Err(match (it.phase(), fault, mount_failure(it), &it.progress) {
            ("Succeeded", ..) => return Ok(()),
            ("Failed", fault, ..) => {
                self.replace(it, failure(fault.as_deref().unwrap_or("it was stopped")))
            }
            ("Pending", ..) if let Some(rival) = rival.filter(|_| awaits_its_turn(it)) => {
                held_by(rival)
            }
            (_, Some(fault), ..) => failure(&fault),
            (_, _, Some(cause), _) => {
                failure(&format!("its node cannot mount the volumes: {cause}"))
            }
            (.., Some(Err(cause))) => {
                Plan::error(format!("cannot read the progress of the pod {name}: {cause}"))
                    .again(PROGRESS_INTERVAL)
            }
            ("Running", ..) => Plan::at(phase, doing).again(PROGRESS_INTERVAL),
            _ => Plan::at(phase, doing),
        })
    }

    /// Deletes a pod that has ended, once `plan` has been reported.
    fn replace(&self, it: &TemporaryPod, plan: Plan) -> Plan {
        let end = ending(it).and_then(|end| end.finished_at.as_ref());
        let since =
            end.or(it.pod.metadata.creation_timestamp.as_ref()).map_or(self.now, |time| time.0);
        match RETRY_DELAY.checked_sub(self.now.duration_since(since).unsigned_abs()) {
            Some(left) => plan.again(left),
            None => plan.doing(delete(Kind::Pod, &it.pod.metadata)),
        }
    }
}

fn held_by(user: &User) -> Plan {
    let why = format!("the pod {} has the source to itself", user.name);
    Plan::at(Phase::HostClone, why).warning(Reason::CloneSourceInUse)
}

fn mount_failure(it: &TemporaryPod) -> Option<&str> {
    let reasons = ["FailedAttachVolume", "FailedMapVolume", "FailedMount"];
    it.events
        .last()
        .filter(|it| reasons.contains(&it.reason.as_deref().unwrap_or_default()))?
        .message
        .as_deref()
}

fn awaits_its_turn(it: &TemporaryPod) -> bool {
    let conditions = it.pod.status.iter().flat_map(|it| it.conditions.iter().flatten());
    let messages = conditions.map(|it| &it.message).chain(it.events.iter().map(|it| &it.message));
    messages.flatten().any(|it| it.contains("ReadWriteOncePod") || it.contains("Multi-Attach"))
}

fn ending(it: &TemporaryPod) -> Option<&ContainerStateTerminated> {
    it.container()?.state.as_ref()?.terminated.as_ref()
}

/// The copier's own error: the last line of its log that is not its progress.
fn last_words(it: &TemporaryPod) -> Option<&str> {
    let log = ending(it).filter(|end| end.exit_code == 1)?.message.as_ref()?;
    log.lines().rfind(|line| !line.is_empty() && !line.ends_with('%'))
}
