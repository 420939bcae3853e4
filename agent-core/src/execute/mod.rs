//! Carrying out a plan. Nothing else writes to the spoke.

pub mod dry_run;
mod object;
mod owners;
mod requests;

use std::future::ready;

use futures::{StreamExt, stream};
use kubework_manager::controller::Priority;

use self::object::Effect;
use crate::client::{ApiError, Call};
use crate::context::AgentContext;
use crate::model::key::Key;
use crate::model::observation::Observation;
use crate::plan::{Action, Departure, ObjectStep, RecordStep, RecordVerb};
use crate::state::WorkState;

/// How many objects of one work are written at once.
const CONCURRENT_WRITES: usize = 8;
/// The same for the writes that it shares with other works, which mostly wait.
const CONCURRENT_BATCHES: usize = 32;

pub async fn record(agent: &AgentContext, step: &RecordStep) -> Result<(), ApiError> {
    let (collection, metadata) = (agent.records.collection(), &step.record.metadata);
    let name = metadata.name.as_deref().unwrap_or_default();
    let path = collection.path_of(name);
    let call = match step.verb {
        RecordVerb::Create => Call::create(collection.path(), &step.record),
        RecordVerb::Update => Call::update(path, &step.record),
        RecordVerb::UpdateStatus => Call::update(format!("{path}/status"), &step.record),
        RecordVerb::Delete => Call::delete(
            path,
            metadata.uid.as_deref().unwrap_or_default(),
            metadata.resource_version.as_deref().unwrap_or_default(),
        ),
    };
    match agent.records.write(name, call).await {
        Err(error) if error.is_outdated() => agent.records.refresh(name).await,
        result => result,
    }
}

/// Writes another work's record, and has that work take notice.
pub async fn other_record(agent: &AgentContext, step: &RecordStep) -> Result<(), ApiError> {
    let result = record(agent, step).await;
    let name = step.record.metadata.name.as_deref().unwrap_or_default();
    agent.queue.add(Key::of_record(&agent.settings.hub_hash, name), Priority::Urgent);
    result
}

/// Writes objects. One failure does not stop the others: each goes into that object's history,
/// where the next plan finds it. A step that is stale or overtaken stops all that follow.
pub async fn objects(
    agent: &AgentContext,
    key: &Key,
    seen: &Observation,
    state: &mut WorkState,
    waves: Vec<Vec<ObjectStep>>,
) {
    let WorkState { subscriptions, objects: histories, retained, .. } = state;
    for wave in waves {
        let count = wave.len();
        let with_conflicts =
            |step: ObjectStep| (histories.get(&step.address.id).map_or(0, |it| it.outdated), step);
        let (shared, own): (Vec<_>, Vec<_>) = (wave.into_iter().map(with_conflicts))
            .partition(|(_, it)| matches!(it.action, Action::Share(_)));
        let write_all = |steps: Vec<(u32, ObjectStep)>, at_once| {
            let fresh = steps.into_iter().take_while(|(_, step)| !is_stale(agent, key, seen, step));
            let writes = stream::iter(fresh).map(|(conflicts, step)| {
                let subscription = subscriptions.get(&step.address);
                async move {
                    let result = object::write(agent, key, subscription?, &step, conflicts).await;
                    Some((step, result))
                }
            });
            writes.buffer_unordered(at_once)
        };
        let mut passed = 0;
        // One by one, so that a large work does not hold all its requests beside all their answers.
        let mut take_in = |written: Option<(ObjectStep, Result<Effect, ApiError>)>| {
            passed += usize::from(!matches!(written, Some((_, Ok(Effect::Overtaken)))));
            if let Some((step, result)) = written {
                if let (Some(Departure::Retained(why)), Ok(_)) = (&step.departure, &result) {
                    retained.push(format!("{} stays: {why}", step.address.id));
                }
                let history = histories.entry(step.address.id.clone()).or_default();
                object::remember(agent, seen, history, &step, result);
            }
            ready(())
        };
        write_all(own, CONCURRENT_WRITES).for_each(&mut take_in).await;
        if !shared.is_empty() {
            // A batch would otherwise hold no more works than there are workers.
            let batches = write_all(shared, CONCURRENT_BATCHES).for_each(&mut take_in);
            agent.queue.without_worker(batches).await;
        }
        if passed < count {
            return;
        }
    }
}

fn is_stale(agent: &AgentContext, key: &Key, seen: &Observation, step: &ObjectStep) -> bool {
    let works = agent.works.lock();
    let own = match key {
        Key::Work(name) => works.get(name).map(|work| work.spec_digest),
        Key::Foreign(_) => None,
    };
    works.edits.outdate(step, seen, own)
}
