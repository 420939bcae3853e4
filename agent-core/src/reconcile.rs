//! One reconcile: observe, plan and execute until nothing is left to do, then report.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kubework_api::Condition;
use kubework_api::conditions::{self, APPLIED, COMPLETE, RETAINED};
use kubework_manager::controller::{Action, Reconciler, jittered};
use kubework_rules::EvaluationError;
use tracing::Instrument;

use crate::client::ApiError;
use crate::context::AgentContext;
use crate::evaluator::Cost;
use crate::model::backoff::{Backoff, later};
use crate::model::key::Key;
use crate::model::observation::Observation;
use crate::model::work::spec_digest;
use crate::plan::{Again, Next, Pause, Plan, Purpose, plan};
use crate::report::RawLimit;
use crate::source::SourceError;
use crate::state::WorkState;
use crate::{Settings, dry_run, execute, observe, report};

/// Enough for a dozen phases that are ready at once. A work that needs more goes on after others
/// have had their turn.
const MOST_ROUNDS: usize = 48;
/// The mean time between two checks of a work's objects that no watch asked for.
const RESYNC: Duration = Duration::from_secs(2 * 3600);
/// A fault with the record that has lasted this many tries is no blip, and goes into the status.
const TRIES_BEFORE_REPORTING: u32 = 3;

/// Why a reconcile ended early.
enum Interruption {
    Hub(SourceError),
    Spoke(ApiError),
    OutOfRounds,
    OverBudget(EvaluationError),
}

impl Reconciler for AgentContext {
    type Key = Key;
    type State = WorkState;

    async fn reconcile(&self, key: &Key, state: &mut WorkState) -> anyhow::Result<Action> {
        let span = tracing::info_span!("reconcile", work = %key);
        let spec_bytes = match key {
            Key::Work(name) => self.work(name).map_or(0, |work| work.spec_bytes),
            Key::Foreign(_) => 0,
        };
        let reconciled = Box::pin(reconcile(self, key, state).instrument(span));
        Ok(match self.large_works.in_turn(&self.queue, spec_bytes, reconciled).await {
            Some(at) => {
                let delay = at.duration_since(Timestamp::now()).try_into().unwrap_or_default();
                Action::requeue(delay).after_rest(state.rest())
            }
            None => Action::await_change(),
        })
    }

    fn locks(&self, key: &Key) -> Vec<String> {
        self.locks_of(key)
    }

    /// A reconcile handles every error, so this is a panic. The status must not go on saying that all
    /// is well.
    async fn failed(&self, key: &Key, state: &mut WorkState, error: &anyhow::Error) {
        tracing::error!(work = %key, "{error}");
        let cause = "the agent has a bug, and panicked over this work; its log says where";
        let plan = Plan { pause: Some(Pause::Stuck(cause.to_owned())), ..Plan::default() };
        // Or every reconcile's task would have room for this.
        Box::pin(publish(self, observe::outline(self, key, Timestamp::now()), plan, state)).await;
    }
}

/// Reconciles `key`, and says when to do so again. `None` means that nothing is left of it.
async fn reconcile(agent: &AgentContext, key: &Key, state: &mut WorkState) -> Option<Timestamp> {
    let now = Timestamp::now();
    if let Some((carrier, request)) = dry_run::request(agent, key) {
        let is_done = Box::pin(dry_run::answer(agent, carrier, request, state.retries)).await;
        state.retries += 1;
        return (!is_done)
            .then(|| later(Timestamp::now(), Backoff::TRANSIENT.after(state.retries)));
    }
    if state.resync_at.is_none_or(|at| at <= now) {
        state.resync();
        state.resync_at = Some(later(now, jittered(RESYNC)));
    }
    let mut again = match settle(agent, key, state, now).await {
        Ok((seen, _)) if Purpose::of(&agent.settings, &seen) == Purpose::Ignore => return None,
        Ok((seen, mut plan)) => {
            state.keep(&mut plan);
            let holders = || seen.leaving.iter().flat_map(|leaving| &leaving.neighbours.holders);
            state.settle(|id| {
                seen.inventory.entries.contains_key(id) || holders().any(|it| it.address.id == *id)
            });
            let mut again = plan.again;
            again.include(publish(agent, seen, plan, state).await);
            again
        }
        Err(interruption) => recover(agent, key, state, now, interruption).await,
    };
    if again.soon {
        again.include(Again::at(later(
            Timestamp::now(),
            jittered(Backoff::TRANSIENT.after(state.retries)),
        )));
    }
    state.retries = if again.soon { state.retries.saturating_add(1) } else { 0 };
    again.at.into_iter().chain(state.resync_at).min()
}

/// The time stands still throughout, so that what failed in this reconcile is not tried again in it.
async fn settle(
    agent: &AgentContext,
    key: &Key,
    state: &mut WorkState,
    now: Timestamp,
) -> Result<(Observation, Plan), Interruption> {
    let mut may_guess = true;
    let mut has_asked_for_record = false;
    let mut still_valid = None;
    for _ in 0..MOST_ROUNDS {
        let seen = match still_valid.take() {
            Some(seen) => seen,
            None => {
                agent.queue.acknowledge(key);
                let mut seen = observe::outline(agent, key, now);
                if let Some(work) = &seen.work {
                    state.start_afresh_unless(
                        spec_digest(&work.resource),
                        agent.permissions.round(),
                        now,
                    );
                    state.must_keep_up = work.has_fleeting_completion();
                    seen.spec_since = state.spec_since;
                    seen.retained.clone_from(&state.retained);
                }
                observe::objects(agent, key, &mut seen, state, may_guess).await;
                seen
            }
        };
        has_asked_for_record |= seen.record.is_some();
        let (seen, mut plan) = derive(agent, seen, state, plan).await;
        // An ignored field would look like drift, and a finished Job like one that has yet to run.
        if let Some(cause) = seen.over_budget {
            return Err(Interruption::OverBudget(cause));
        }
        match (std::mem::take(&mut plan.next), &seen.work) {
            // The cache is no proof that a record is absent, and the finalizer is the last hold on it.
            (Next::HoldWork(false), _) if !has_asked_for_record => {
                agent
                    .records
                    .refresh(&agent.record_name(key))
                    .await
                    .map_err(Interruption::Spoke)?;
                has_asked_for_record = true;
            }
            // Whoever waits for the deletion learns from the work's last status what has stayed.
            (Next::HoldWork(false), Some(work))
                if !seen.retained.is_empty()
                    && work.resource.current_condition(RETAINED).is_none() =>
            {
                publish(agent, seen, plan, state).await;
                state.retained.clear();
            }
            (Next::HoldWork(hold), Some(work)) => {
                agent
                    .source
                    .set_finalizer(&work.resource, hold)
                    .await
                    .map_err(Interruption::Hub)?;
            }
            (Next::Record(step), _) => {
                execute::record(agent, &step).await.map_err(Interruption::Spoke)?;
                agent.telemetry.record_step(&seen, &step);
                // Observing is most of a reconcile's cost, and this write changed no object.
                still_valid = observe::after_record_write(agent, key, seen);
            }
            (Next::OtherRecord(step), _) => {
                execute::other_record(agent, &step).await.map_err(Interruption::Spoke)?;
            }
            (Next::Objects(waves), _) => {
                execute::objects(agent, key, &seen, state, waves).await;
                may_guess = false;
            }
            (Next::ListHub, _) => {
                agent.source.resync();
                return Ok((seen, plan));
            }
            _ if seen.has_guesses => may_guess = false,
            _ => return Ok((seen, plan)),
        }
    }
    Err(Interruption::OutOfRounds)
}

/// Runs a pure step on an observation, and hands the observation back.
async fn derive<T: Send + 'static>(
    agent: &AgentContext,
    seen: Observation,
    state: &mut WorkState,
    step: impl FnOnce(&Settings, &Observation) -> T + Send + 'static,
) -> (Observation, T) {
    let cost =
        seen.work.as_ref().map_or(Cost::Small, |work| Cost::of(&work.resource, state.is_costly));
    let settings = Arc::clone(&agent.settings);
    let step = move || {
        let derived = step(&settings, &seen);
        (seen, derived)
    };
    let ((mut seen, derived), budget) = agent.evaluator.run(cost, step).await;
    seen.over_budget = seen.over_budget.or(budget.shortfall());
    state.is_costly |= budget.is_costly();
    (seen, derived)
}

/// Writes the work's status if it has changed, and says when to come back for it.
async fn publish(
    agent: &AgentContext,
    seen: Observation,
    plan: Plan,
    state: &mut WorkState,
) -> Again {
    let is_lowered = agent.raw_limit.is_lowered(seen.now);
    let report = move |settings: &Settings, seen: &Observation| {
        Some(report::status(
            &RawLimit::applied_to(settings, is_lowered),
            seen,
            seen.work.as_ref()?,
            &plan,
        ))
    };
    let (seen, status) = derive(agent, seen, state, report).await;
    let (Some(work), Some(status)) = (&seen.work, status) else { return Again::default() };
    if work.resource.status.as_ref() == Some(&status) && !work.is_status_owed {
        return Again::default();
    }
    if let Err(at) =
        state.throttle.admit(work, &status, agent.settings.status_sync_interval, Timestamp::now())
    {
        return Again::at(at);
    }
    match agent.source.write_status(&work.resource, &status).await {
        Ok(()) => {
            agent.telemetry.status(&seen, &status);
            // The memo has yet to note that.
            let is_complete = |it: Option<&Condition>| it.is_some_and(Condition::is_true);
            let has_turned = is_complete(work.resource.condition(COMPLETE))
                != is_complete(conditions::find(&status.conditions, COMPLETE));
            if work.needs_memo && has_turned { Again::at(seen.now) } else { Again::default() }
        }
        Err(error) => {
            if let SourceError::Failed(refusal) = &error {
                agent.raw_limit.take_refusal(&agent.settings, refusal, Timestamp::now());
            }
            log_hub_error(agent, state, &error);
            Again::SOON
        }
    }
}

async fn recover(
    agent: &AgentContext,
    key: &Key,
    state: &mut WorkState,
    now: Timestamp,
    interruption: Interruption,
) -> Again {
    match interruption {
        Interruption::OutOfRounds if state.retries == TRIES_BEFORE_REPORTING => {
            let cause =
                "the work does not come to rest; something keeps undoing the agent's writes";
            agent.telemetry.failure(&observe::outline(agent, key, now), cause.to_owned());
        }
        Interruption::OutOfRounds => {}
        Interruption::OverBudget(cause) => {
            let plan = Plan { pause: Some(Pause::Stuck(cause.to_string())), ..Plan::default() };
            return publish(agent, observe::outline(agent, key, now), plan, state).await;
        }
        Interruption::Hub(error) => log_hub_error(agent, state, &error),
        Interruption::Spoke(error) => {
            let seen = observe::outline(agent, key, now);
            let cause = format!("cannot keep the work's AppliedManifestWork: {error}");
            if state.retries == 0 {
                agent.telemetry.failure(&seen, cause.clone());
            }
            let is_unreported = seen
                .work
                .as_ref()
                .is_some_and(|work| work.resource.current_condition(APPLIED).is_none());
            if error.is_refusal() || (is_unreported && state.retries >= TRIES_BEFORE_REPORTING) {
                let plan = Plan { pause: Some(Pause::Stuck(cause)), ..Plan::default() };
                publish(agent, seen, plan, state).await;
            }
        }
    }
    Again::SOON
}

fn log_hub_error(agent: &AgentContext, state: &WorkState, error: &SourceError) {
    if let SourceError::Failed(error) = error
        && state.retries == 0
        && agent.source.current_since().is_some()
    {
        tracing::warn!(%error, "cannot write to the work");
    }
}
