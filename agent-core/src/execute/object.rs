//! One write to one object, and what to make of its result.

use jiff::Timestamp;
use kubework_api::options::RECREATE;
use kubework_rules::retention::is_holder;
use serde_json::Value;

use super::owners;
use super::requests::{Outcome, Sender, apply};
use crate::client::{Answer, ApiError};
use crate::context::AgentContext;
use crate::model::address::{Address, is_secret};
use crate::model::backoff::{self, Backoff, later};
use crate::model::history::{Failure, Fight, History};
use crate::model::key::Key;
use crate::model::left_behind;
use crate::model::object::Object;
use crate::model::observation::Observation;
use crate::model::words::clipped;
use crate::plan::{Action, Departure, ObjectStep, Repair, Request, Verb};
use crate::spoke::Subscription;

const MOST_WARNINGS: usize = 8;
const WARNING_BYTES: usize = 300;
/// How often in one reconcile a write is made anew because the object changed under it.
const MOST_OUTDATED: u32 = 5;

/// What a write did.
#[derive(Clone)]
pub enum Effect {
    Written(Object, Vec<String>),
    /// The answer to a dry run, unless that was refused.
    Probed(Option<Object>),
    /// The object has gone, or is going.
    Deleted,
    /// Nothing: the step has to be planned again from the object as other works have left it.
    Overtaken,
}

pub async fn write(
    agent: &AgentContext,
    key: &Key,
    subscription: &Subscription,
    step: &ObjectStep,
    conflicts: u32,
) -> Result<Effect, ApiError> {
    let (spoke, address) = (&agent.spoke, &step.address);
    let asked = subscription.epoch();
    let decode = |json: &[u8]| {
        serde_json::from_slice::<Value>(json).map(Object::from).map_err(ApiError::unanswered)
    };
    let update = |body: &Value| Request::new(Verb::Update, body.clone());
    let sender = Sender::new(spoke, address);
    let outcome = match &step.action {
        Action::Apply(application) => apply(spoke, address, application).await,
        Action::Prepare(request) => sender.send(request).await.map(Outcome::Written),
        Action::Adjust(body) => sender.send(&update(body)).await.map(Outcome::Written),
        Action::Mark(body) => {
            sender.send(&update(body).by(left_behind::MANAGER)).await.map(Outcome::Written)
        }
        Action::Share(change) => {
            return Box::pin(owners::change(agent, key, subscription, change, conflicts))
                .await
                .map_err(|error| explained(error, step));
        }
        Action::Delete(version) => sender.delete(version).await,
        Action::Probe(body) => match sender.dry_run(&update(body)).await {
            Err(error) if error.is_outdated() => Err(error),
            answer => return Ok(Effect::Probed(answer.and_then(|json| decode(&json)).ok())),
        },
    };
    let effect = outcome.and_then(|outcome| match outcome {
        Outcome::Written(Answer { body, warnings }) => {
            subscription.learn(asked, Some(&body));
            Ok(Effect::Written(subscription.decode(&body)?, fit_for_status(warnings, address)))
        }
        Outcome::Deleted(json) => {
            let lingers = decode(&json)?.is_terminating();
            subscription.learn(asked, lingers.then_some(&json));
            Ok(Effect::Deleted)
        }
    });
    effect.map_err(|error| {
        // Unless the server said no, the write may have happened all the same.
        if !error.is_refusal() {
            subscription.forget();
        }
        if error.is_not_found() && !error.says_absent() {
            agent.discovery.forget(address);
        }
        explained(error, step)
    })
}

/// The error in words that fit in a status and quote no Secret, with its cure if there is one.
pub fn explained(error: ApiError, step: &ObjectStep) -> ApiError {
    let id = &step.address.id;
    let is_curable =
        error.is_validation_failure() && error.names_immutable_field() && !is_holder(id);
    let mut error = if is_secret(id) { error.without_values() } else { error.shortened() };
    if is_curable && matches!(&step.action, Action::Apply(it) if it.replacement.is_none()) {
        error.message += &format!("; with {RECREATE}=true on its manifest, the object is replaced");
    }
    error
}

/// A few short warnings, none of which quotes a Secret.
pub fn fit_for_status(mut warnings: Vec<String>, address: &Address) -> Vec<String> {
    if is_secret(&address.id) {
        let may_quote = warnings.iter_mut().filter(|it| !it.starts_with("unknown field"));
        may_quote.for_each(|it| {
            *it = "the server sent a warning, which may quote the Secret and is withheld".into()
        });
        warnings.dedup();
    }
    if let Some(more) = warnings.len().checked_sub(MOST_WARNINGS + 1) {
        warnings.splice(MOST_WARNINGS.., [format!("{} more", more + 1)]);
    }
    warnings.into_iter().map(|warning| clipped(warning, WARNING_BYTES)).collect()
}

/// Puts a write's result into its object's history, and tells people what they should know.
pub fn remember(
    agent: &AgentContext,
    seen: &Observation,
    history: &mut History,
    step: &ObjectStep,
    result: Result<Effect, ApiError>,
) {
    let id = &step.address.id;
    let effect = match result {
        Ok(effect) => effect,
        Err(error) => {
            let is_outdated =
                error.is_outdated() || (error.says_absent() && !error.lacks_namespace());
            history.outdated += u32::from(is_outdated);
            if !is_outdated || history.outdated > MOST_OUTDATED {
                let failure = failure(history.failure_of(&step.action), step, error);
                if failure.failures == 1 && !failure.is_conflict {
                    let verb =
                        if matches!(step.action, Action::Delete(_)) { "delete" } else { "write" };
                    agent
                        .telemetry
                        .failure(seen, format!("cannot {verb} {id}: {}", failure.message));
                }
                history.set_failure(&step.action, Some(failure));
            }
            return;
        }
    };
    history.set_failure(&step.action, None);
    match effect {
        Effect::Probed(answer) => history.probe = Some((step.attempt, answer)),
        Effect::Overtaken => {}
        Effect::Written(object, warnings) => match &step.departure {
            None => {
                history.take_receipt(&step.action, object, warnings, Timestamp::now());
                tracing::debug!(object = %id, "written");
            }
            Some(Departure::Released) => tracing::info!(object = %id, "released"),
            Some(Departure::Retained(why)) => {
                agent.telemetry.retained(seen, format!("{id} stays: {why}"))
            }
            Some(_) => tracing::debug!(object = %id, "updated the metadata"),
        },
        Effect::Deleted => tracing::info!(object = %id, "deleted"),
    }
    if let Some(repair) = &step.repair {
        let fight = *history.fight.insert(Fight::after_repair(history.fight, Timestamp::now()));
        if let Repair::Drift(what) = repair {
            agent.telemetry.repair(seen, format!("{id} {what}, and was put right"));
        }
        if fight.is_open() {
            agent.telemetry.fight(
                seen,
                format!("{id} {} again and again, so repairs are spaced out", repair.description()),
            );
        }
    }
}

fn failure(earlier: Option<&Failure>, step: &ObjectStep, error: ApiError) -> Failure {
    let is_conflict = error.is_outdated();
    let is_same = |it: &&Failure| it.attempt == step.attempt && it.is_conflict == is_conflict;
    let earlier_failures = earlier.filter(is_same).map_or(0, |earlier| earlier.failures);
    let backoff = match &error {
        error if error.is_field_conflict() => backoff::CONFLICT,
        error if error.is_invalid() => backoff::INVALID,
        _ => Backoff::TRANSIENT,
    };
    Failure {
        attempt: step.attempt,
        may_pass: error.may_pass(),
        message: error.message,
        is_conflict,
        failures: earlier_failures.saturating_add(1),
        retry_at: later(Timestamp::now(), backoff.after(earlier_failures)),
    }
}
