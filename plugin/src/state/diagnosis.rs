//! Why a work is not as it should be, in plain words.

use kubework_api::Condition;
use kubework_api::conditions::{
    self, APPLIED, APPLIED_WITH_WARNINGS, AVAILABLE, DELETING, DRIFTED, FEEDBACK_SYNCED, READY,
    Stage, reason,
};
use kubework_api::names::WORK_FINALIZER;
use kubework_api::options::WorkOptions;

use super::objects::{self, Object};
use crate::hub::{Work, WorkId};

const MAX_OBJECTS: usize = 10;

/// What stands in the work's way, most telling first. Empty if nothing does.
pub fn of(work: &Work) -> Vec<String> {
    if work.is_deleting() {
        return deletion_blockers(work);
    }
    if let Some(fault) = work.fault() {
        return vec![format!("The work cannot be decoded: {fault}.")];
    }
    if let Some(gap) = work.gap() {
        return vec![format!(
            "It is not stored whole: {gap}. Unless a command is still sending it, run that command again."
        )];
    }
    if let Some(silence) = silence(work) {
        return vec![silence];
    }
    let WorkId { cluster, name } = work.id();
    let mut lines = Vec::new();
    if is_suspended(work) {
        lines.push(format!(
            "The work is suspended; `kubectl work resume {name} --cluster {cluster}` lets it go on."
        ));
    }
    let faults: Vec<String> =
        objects::of(work).iter().filter_map(|object| object_fault(work, object)).collect();
    lines.extend(faults.iter().take(MAX_OBJECTS).cloned());
    if faults.len() > MAX_OBJECTS {
        lines.push(format!("{} more objects have faults.", faults.len() - MAX_OBJECTS));
    }
    let unmet = [READY, APPLIED, AVAILABLE]
        .into_iter()
        .filter_map(|name| work.condition(name))
        .find(|c| !c.is_true());
    if let Some(unmet) = unmet.filter(|unmet| faults.is_empty() || is_on_its_way(unmet)) {
        lines.push(format!("It is not {} ({}): {}", unmet.type_, unmet.reason, unmet.message));
    }
    if let Some(drifted) = work.condition(DRIFTED).filter(|drifted| drifted.is_true()) {
        lines.push(format!("Edits on the cluster were left in place: {}", drifted.message));
    }
    if let Some(warned) = warnings(work) {
        lines.push(format!("The cluster has warnings: {warned}"));
    }
    lines
}

/// What the cluster said about the work's manifests as they now are.
pub(crate) fn warnings(work: &Work) -> Option<&str> {
    let warned = work.current_condition(APPLIED_WITH_WARNINGS).filter(|warned| warned.is_true());
    warned.map(|warned| warned.message.as_str())
}

/// Whether the work's annotation stops writes to its objects.
pub fn is_suspended(work: &Work) -> bool {
    WorkOptions::parse(work.annotation_pairs()).is_ok_and(|options| options.suspend)
}

/// Whether an agent may have applied anything. It sets its finalizer first, but that can be taken off.
pub fn is_claimed(work: &Work) -> bool {
    work.metadata.finalizers.iter().flatten().any(|finalizer| finalizer == WORK_FINALIZER)
        || work.condition(APPLIED).is_some()
}

/// Whether the objects are known to be as the work now says, their owners included.
pub fn is_in_effect(work: &Work) -> bool {
    work.current_condition(APPLIED).is_some_and(Condition::is_true)
        && silence(work).is_none()
        && !is_suspended(work)
}

/// Why the status says nothing about the work as it is now, if that is so.
pub fn silence(work: &Work) -> Option<String> {
    let cluster = work.id().cluster;
    let Some(applied) = work.condition(APPLIED) else {
        return Some(if is_claimed(work) {
            "The agent has picked this up, but has not reported yet; if that lasts, see its log."
                .to_owned()
        } else {
            format!(
                "No agent has picked this up; check that one runs for {cluster} and reaches the hub."
            )
        });
    };
    let what = if work.current_condition(APPLIED).is_none() {
        let [seen, now] =
            [applied.observed_generation, work.metadata.generation].map(Option::unwrap_or_default);
        format!("generation {now} (the status is of generation {seen})")
    } else if work.condition(READY).and_then(Stage::of).is_some()
        && work.current_condition(READY).is_none()
    {
        "the latest annotations".to_owned()
    } else {
        return None;
    };
    Some(format!(
        "The agent has not seen {what}; if that lasts, check that it runs and reaches the hub."
    ))
}

fn is_on_its_way(condition: &Condition) -> bool {
    matches!(Stage::of(condition), Some(Stage::Pending | Stage::Progressing))
}

fn deletion_blockers(work: &Work) -> Vec<String> {
    let WorkId { cluster, name } = work.id();
    let blocker = |finalizer: &String| match work.condition(DELETING) {
        _ if finalizer != WORK_FINALIZER => {
            format!(
                "The finalizer {finalizer} blocks deletion, until the controller that set it removes it."
            )
        }
        Some(deleting) => format!("The agent is deleting the work: {}", deleting.message),
        None => format!(
            "The finalizer {finalizer} blocks deletion until the agent has cleaned up. If the cluster is gone \
             for good, run `kubectl work delete {name} --cluster {cluster} --force`."
        ),
    };
    work.metadata.finalizers.iter().flatten().map(blocker).collect()
}

fn object_fault(work: &Work, object: &Object<'_>) -> Option<String> {
    let unmet = |name| conditions::find(&object.status?.conditions, name).filter(|c| !c.is_true());
    let (failure, what) = match unmet(APPLIED) {
        Some(applied) if applied.reason == reason::MANIFEST_PENDING => return None,
        Some(applied) => (applied, "cannot be applied"),
        // A Job that has been cleaned up is not missed.
        None => match unmet(AVAILABLE)
            .filter(|_| !work.condition(AVAILABLE).is_some_and(Condition::is_true))
        {
            Some(available) => (available, "is not available"),
            None => (unmet(FEEDBACK_SYNCED)?, "gives incomplete feedback"),
        },
    };
    let message = &failure.message;
    let Some((before, permission)) =
        message.split_once("\" cannot ").filter(|(before, _)| before.contains("forbidden"))
    else {
        return Some(format!("{object} {what}: {message}"));
    };
    let user = before.rsplit('"').next().unwrap_or_default();
    let executor = work.spec.executor.as_ref().and_then(|executor| executor.service_account());
    let who = if executor.is_some_and(|account| account.username() == user) {
        "executor"
    } else {
        "agent"
    };
    Some(format!(
        "The {who} lacks a permission for {object}: on the cluster, allow {user} to {permission}."
    ))
}

/// An edit or a deletion of a set's work does not last.
pub(crate) fn warn_if_of_a_set(work: &Work) {
    let label = kube::ResourceExt::labels(work).get(kubework_api::names::REPLICA_SET_LABEL);
    if let Some((namespace, name)) = label.and_then(|it| it.split_once('.')) {
        crate::render::terminal::warn(&format!(
            "the work {} belongs to the set {namespace}/{name}, which will put it back; see `kubectl work rollout`",
            work.id().name
        ));
    }
}

#[cfg(test)]
mod tests;
