//! One write to one object, and what to make of its result.

use bytes::Bytes;
use jiff::Timestamp;
use serde_json::Value;

use crate::address::{Address, is_secret};
use crate::agent::Shared;
use crate::backoff::Backoff;
use crate::cache::Subscription;
use crate::client::{ApiError, Call, Client};
use crate::left_behind;
use crate::memory::{Fight, History, Receipt, Setback};
use crate::object::Object;
use crate::observation::Observation;
use crate::plan::{Action, Application, Departure, ObjectStep, Repair, Request, Verb, Version};

/// How often in one reconcile a write is made anew because the object changed under it.
const MOST_OUTDATED: u32 = 5;

/// What a write did.
pub enum Effect {
    Written(Object),
    /// The object has gone, or is going.
    Deleted,
}

pub async fn write(
    agent: &Shared,
    subscription: &Subscription,
    step: &ObjectStep,
) -> Result<Effect, ApiError> {
    let (spoke, address) = (&agent.spoke, &step.address);
    let asked = subscription.epoch();
    let answer = match &step.action {
        Action::Apply(application) => apply(spoke, address, application).await,
        Action::Adjust(body) => send(spoke, address, &Request::new(Verb::Update, body.clone()))
            .await
            .map(Answer::Written),
        Action::Mark(body) => {
            let request = Request::new(Verb::Update, body.clone()).by(left_behind::MANAGER);
            send(spoke, address, &request).await.map(Answer::Written)
        }
        Action::Delete(version) => delete(spoke, address, version).await,
    };
    let decode = |json: &[u8]| {
        serde_json::from_slice::<Value>(json).map(Object::from).map_err(ApiError::unanswered)
    };
    let effect = answer.and_then(|answer| match answer {
        Answer::Written(json) => {
            subscription.learn(asked, Some(&json));
            decode(&json).map(Effect::Written)
        }
        Answer::Deleted(json) => {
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
        if is_secret(&address.id) { error.without_values() } else { error }
    })
}

enum Answer {
    Written(Bytes),
    Deleted(Bytes),
}

async fn apply(
    spoke: &Client,
    address: &Address,
    application: &Application,
) -> Result<Answer, ApiError> {
    let Application { request, fallback, existing, replacement, vetting, .. } = application;
    if let Some((user, body)) = vetting {
        could_create(spoke, address, body, Some(user)).await?;
    }
    let mut result = send(spoke, address, request).await;
    if let (Err(error), Some(fallback)) = (&result, fallback) {
        let is_apply = matches!(request.verb, Verb::Apply { .. });
        if (is_apply && error.is_forbidden()) || (!is_apply && error.is_invalid()) {
            result = send(spoke, address, fallback).await;
        }
    }
    match (result, replacement, existing) {
        // The body is fine in itself, so it is the change that cannot be made.
        (Err(error), Some(body), Some(existing)) if error.is_validation_failure() => {
            could_create(spoke, address, body, None).await?;
            // A CRD words its own rules. If the very body that was refused could be created,
            // though, the rule is about change.
            let is_immutable = error.names_immutable_field()
                || could_create(spoke, address, &application.whole_body(), None).await.is_ok();
            if !is_immutable {
                return Err(error);
            }
            delete(spoke, address, existing).await
        }
        (result, ..) => result.map(Answer::Written),
    }
}

/// The server checks a body, and its sender's rights, before it looks whether the name is taken.
async fn could_create(
    spoke: &Client,
    address: &Address,
    body: &Value,
    user: Option<&str>,
) -> Result<(), ApiError> {
    match spoke.send(Call::create(address.collection().path(), body).dry_run(user)).await {
        Err(error) if !error.is_outdated() => Err(error),
        _ => Ok(()),
    }
}

async fn send(spoke: &Client, address: &Address, request: &Request) -> Result<Bytes, ApiError> {
    let call = match request.verb {
        Verb::Create => Call::create(address.collection().path(), &request.body),
        Verb::Update => Call::update(address.path(), &request.body),
        Verb::Apply { force } => {
            Call::apply(address.path(), &request.body).with("force", &force.to_string())
        }
    };
    spoke.send(call.with("fieldManager", &request.manager)).await
}

async fn delete(spoke: &Client, address: &Address, version: &Version) -> Result<Answer, ApiError> {
    let call = Call::delete(address.path(), &version.uid, &version.resource_version);
    spoke.send(call).await.map(Answer::Deleted)
}

/// Puts a write's result into its object's history, and tells people what they should know.
pub fn remember(
    agent: &Shared,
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
                let setback = setback(history.setback_of(&step.action), step, error);
                if setback.failures == 1 && !setback.is_conflict {
                    let verb =
                        if matches!(step.action, Action::Delete(_)) { "delete" } else { "write" };
                    agent.tell.failure(seen, format!("cannot {verb} {id}: {}", setback.message));
                }
                history.set_setback(&step.action, Some(setback));
            }
            return;
        }
    };
    history.set_setback(&step.action, None);
    match (effect, &step.action) {
        (Effect::Written(object), Action::Apply(application)) => {
            tracing::debug!(object = %id, "applied");
            let created = application.existing.is_none()
                || history
                    .receipt
                    .as_ref()
                    .is_some_and(|r| r.created && r.object.uid() == object.uid());
            history.receipt = Some(Receipt { stamp: application.stamp, object, created });
        }
        (Effect::Written(_), _) => match &step.departure {
            Some(Departure::Released) => tracing::info!(object = %id, "released"),
            Some(Departure::Retained(why)) => {
                agent.tell.retained(seen, format!("{id} stays: {why}"))
            }
            _ => tracing::debug!(object = %id, "updated the metadata"),
        },
        (Effect::Deleted, _) => tracing::info!(object = %id, "deleted"),
    }
    if let Some(repair) = &step.repair {
        let fight = *history.fight.insert(Fight::after_repair(history.fight, Timestamp::now()));
        if let Repair::Drift(what) = repair {
            agent.tell.repair(seen, format!("{id} {what}, and was put right"));
        }
        if fight.is_open() {
            agent.tell.fight(
                seen,
                format!("{id} {} again and again, so repairs are spaced out", repair.description()),
            );
        }
    }
}

fn setback(earlier: Option<&Setback>, step: &ObjectStep, error: ApiError) -> Setback {
    let is_conflict = error.is_outdated();
    let is_same = |it: &&Setback| it.attempt == step.attempt && it.is_conflict == is_conflict;
    let earlier_failures = earlier.filter(is_same).map_or(0, |earlier| earlier.failures);
    let backoff = match &error {
        error if error.is_field_conflict() => Backoff::CONFLICT,
        error if error.is_invalid() => Backoff::INVALID,
        _ => Backoff::TRANSIENT,
    };
    Setback {
        attempt: step.attempt,
        message: error.message,
        is_conflict,
        failures: earlier_failures.saturating_add(1),
        retry_at: backoff.from(Timestamp::now(), earlier_failures),
    }
}
