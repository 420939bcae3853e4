//! Carrying out a plan. Nothing else writes to the spoke.

mod object;

use futures::{StreamExt, stream};
use kubework_api::names::WORK_FINALIZER;
use serde_json::json;

use crate::agent::Shared;
use crate::client::{ApiError, Call};
use crate::memory::Memory;
use crate::observation::{Observation, Work};
use crate::plan::{ObjectStep, RecordStep, RecordVerb};

/// How many objects of one work are written at once.
const CONCURRENT_WRITES: usize = 8;

/// Sets or removes the agent's finalizer on the work as it was seen.
pub async fn hold_work(agent: &Shared, work: &Work, hold: bool) -> Result<(), ApiError> {
    let metadata = &work.resource.metadata;
    let others = metadata
        .finalizers
        .iter()
        .flatten()
        .map(String::as_str)
        .filter(|name| *name != WORK_FINALIZER);
    let finalizers: Vec<&str> = others.chain(hold.then_some(WORK_FINALIZER)).collect();
    let patch = json!({"metadata": {"resourceVersion": metadata.resource_version, "finalizers": finalizers}});
    agent
        .works
        .write(work.name(), Call::merge(agent.works.collection().path_of(work.name()), &patch))
        .await
}

pub async fn record(agent: &Shared, step: &RecordStep) -> Result<(), ApiError> {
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

/// Writes objects. One failure does not stop the others: each goes into that object's history,
/// where the next plan finds it.
pub async fn objects(
    agent: &Shared,
    seen: &Observation,
    memory: &mut Memory,
    waves: Vec<Vec<ObjectStep>>,
) {
    for wave in waves {
        let subscriptions = &memory.subscriptions;
        let writes = stream::iter(wave).map(|step| async move {
            let subscription = subscriptions.get(&step.address)?;
            let result = object::write(agent, subscription, &step).await;
            Some((step, result))
        });
        let results: Vec<_> = writes.buffer_unordered(CONCURRENT_WRITES).collect().await;
        for (step, result) in results.into_iter().flatten() {
            let history = memory.objects.entry(step.address.id.clone()).or_default();
            object::remember(agent, seen, history, &step, result);
        }
    }
}
