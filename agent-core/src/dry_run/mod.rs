//! Answering a [request](kubework_api::dry_run) for a dry run: the steps of a reconcile, with writes that
//! store nothing and a report in place of a status.

mod fields;
mod report;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kubework_api::ManifestWork;
use kubework_api::dry_run::{Report, Request};
use kubework_api::names::WORK_FINALIZER;

use self::report::Tried;
use crate::client::ApiError;
use crate::context::AgentContext;
use crate::evaluator::Cost;
use crate::model::key::Key;
use crate::model::object::Owner;
use crate::model::observation::Observation;
use crate::model::work::{Work, is_held};
use crate::plan::{ObjectStep, Purpose, forecast};
use crate::state::WorkState;
use crate::{execute, observe};

const CONCURRENT_DRY_RUNS: usize = 8;
/// How often a report is worked out while objects change under it, and how often it is offered to the hub.
const TRIES: u32 = 3;

/// The work of `key` and its request, if it carries one. One that an earlier agent has made a record for is
/// taken down like any other.
pub fn request(agent: &AgentContext, key: &Key) -> Option<(ManifestWork, Request)> {
    let Key::Work(name) = key else { return None };
    let stored = agent
        .work(name)
        .filter(|it| it.is_dry_run && agent.records.get(&agent.record_name(key)).is_none())?;
    let carrier = stored.decode().resource;
    Request::of(&carrier).map(|request| (carrier, request))
}

/// Reports once the carrier has been deleted, lets it go, and tells whether that is all for now.
pub async fn answer(
    agent: &AgentContext,
    mut carrier: ManifestWork,
    request: Request,
    retries: u32,
) -> bool {
    if carrier.metadata.deletion_timestamp.is_none() || !is_held(&carrier) {
        return true;
    }
    if Report::of(&carrier).is_none() && retries < TRIES {
        let status = run(agent, &carrier, &request).await.to_status(Timestamp::now());
        let is_written = agent.source.write_status(&carrier, &status).await.is_ok();
        match agent.work(carrier.metadata.name.as_deref().unwrap_or_default()) {
            Some(stored) if is_written => carrier = stored.decode().resource,
            _ => return false,
        }
    }
    agent.source.set_finalizer(&carrier, false).await.is_ok()
}

async fn run(agent: &AgentContext, carrier: &ManifestWork, request: &Request) -> Report {
    let key = Key::Work(request.name.as_str().into());
    let mut tries = 1..TRIES;
    loop {
        let mut seen = observe::outline(agent, &key, Timestamp::now());
        let work = proposed(seen.work.take(), carrier, request, seen.now);
        seen = Observation {
            work: Some(work.clone()),
            spec_since: seen.now,
            is_dry_run: true,
            ..seen
        };
        if Purpose::of(&agent.settings, &seen) != Purpose::Maintain {
            return report::failure("the work or its AppliedManifestWork is being deleted");
        }
        observe::objects(agent, &key, &mut seen, &mut WorkState::default(), false).await;

        let unborn = Owner {
            name: agent.record_name(&key),
            uid: carrier.metadata.uid.clone().unwrap_or_default(),
        };
        let cost = Cost::of(&work.resource, false);
        let ((forecast, seen), budget) =
            agent.evaluator.run(cost, move || (forecast(&seen, &work, unborn), seen)).await;
        if let Some(cause) = seen.over_budget.clone().or(budget.shortfall()) {
            return report::failure(&cause.to_string());
        }
        let listed =
            send(agent, forecast.listed.iter().map(|(_, step)| step.as_ref()).collect()).await;
        let leaving =
            send(agent, forecast.leaving.iter().map(|it| it.as_ref()?.1.as_ref()).collect()).await;
        let is_outdated =
            listed.iter().chain(&leaving).any(|it| it.as_ref().is_err_and(ApiError::is_outdated));
        if !is_outdated || tries.next().is_none() {
            return report::of(&seen, forecast, listed, leaving);
        }
    }
}

async fn send(agent: &AgentContext, steps: Vec<Option<&ObjectStep>>) -> Vec<Tried> {
    let one = async |at: usize| match steps[at] {
        Some(step) => execute::dry_run::step(&agent.spoke, step).await,
        None => Ok(execute::dry_run::Answer::Nothing),
    };
    stream::iter(0..steps.len()).map(one).buffered(CONCURRENT_DRY_RUNS).collect().await
}

/// The work as the hub would store it.
fn proposed(
    stored: Option<Work>,
    carrier: &ManifestWork,
    request: &Request,
    now: Timestamp,
) -> Work {
    let mut work = stored.map(|it| it.resource).unwrap_or_default();
    let metadata = &mut work.metadata;
    metadata.name = Some(request.name.clone());
    metadata.uid = metadata.uid.take().or_else(|| carrier.metadata.uid.clone());
    metadata.creation_timestamp.get_or_insert(Time(now));
    metadata.generation =
        Some(metadata.generation.map_or(1, |it| it + i64::from(work.spec != request.spec)));
    metadata.annotations = Some(request.options.clone());
    metadata.finalizers = Some(vec![WORK_FINALIZER.to_owned()]);
    work.spec = request.spec.clone();
    Work::new(work, None)
}
