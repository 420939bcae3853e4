//! The admission routes: reading a review, running the rules, and answering.

mod access;
mod body;
mod cluster_identity;
mod executor;
mod fleet;
mod metrics;
mod reply;
mod review;
mod secrets;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use clap::ValueEnum;
use k8s_openapi::api::authorization::v1::SubjectAccessReview;
use kubework_manager::Metrics;
use kubework_rules::admission::{
    self as rules, Carrier, FleetKind, Limits, Rule, Schemas, Violation,
};
use tokio::sync::Semaphore;

pub(crate) use self::body::MAX_BYTES;
use self::body::Refusal;
pub(crate) use self::executor::AGENT_ACCOUNT;
use self::executor::Question;
use self::metrics::ReviewMetrics;
use self::reply::Reply;
use self::review::Review;

/// A review up to this size costs less than handing it to another thread would.
const INLINE_BYTES: usize = 16 * 1024;
/// How many slower reviews are worked on at once.
const SLOW_REVIEWS: usize = 4;

/// What becomes of the errors that Open Cluster Management's webhook lets through.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum Enforce {
    /// Deny the request
    #[default]
    Deny,
    /// Admit it with a warning
    Warn,
}

/// The operator's choices.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Policy {
    pub limits: Limits,
    pub enforce: Enforce,
    /// Whether a work with no executor needs the right to act as the agent itself.
    pub reviews_absent_executor: bool,
    /// Whether kubework's controller writes the sets' works, with its own rights.
    pub runs_replica_sets: bool,
    /// Whether kubework's scheduler trusts bindings and the clusters' set labels.
    pub guards_placement: bool,
    /// Open Cluster Management's webhook refuses a taint that has a time.
    pub stamps_taints: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Mutate,
    Validate,
}

impl Stage {
    fn as_str(self) -> &'static str {
        match self {
            Self::Mutate => "mutate",
            Self::Validate => "validate",
        }
    }
}

struct Admission {
    policy: Policy,
    access_reviews: kube::Api<SubjectAccessReview>,
    metrics: ReviewMetrics,
    slow_reviews: Arc<Semaphore>,
}

/// Both stages' routes, for works and for all that fleets are made of.
pub(crate) fn routes(policy: Policy, hub: kube::Client, metrics: &Metrics) -> Router {
    let admission = Arc::new(Admission {
        policy,
        access_reviews: kube::Api::all(hub),
        metrics: ReviewMetrics::new(metrics),
        slow_reviews: Arc::new(Semaphore::new(SLOW_REVIEWS)),
    });
    let mut router = fleet::routes(policy, admission.access_reviews.clone());
    for (carrier, resource) in [
        (Carrier::Work, "v1-manifestwork"),
        (Carrier::ReplicaSet, "v1alpha1-manifestworkreplicaset"),
    ] {
        for stage in [Stage::Mutate, Stage::Validate] {
            let path = format!("/{}-work-open-cluster-management-io-{resource}", stage.as_str());
            let admission = Arc::clone(&admission);
            router = router.route(&path, post(move |body| admission.serve(stage, carrier, body)));
        }
    }
    router
}

impl Admission {
    async fn serve(self: Arc<Self>, stage: Stage, carrier: Carrier, body: Body) -> Response {
        let started = Instant::now();
        let outcome = self.review(stage, carrier, body).await;
        self.metrics.record(stage, outcome.as_ref().ok(), started.elapsed());
        if let Err(refusal) = &outcome {
            tracing::debug!(cause = refusal.cause, "refused a request");
        }
        outcome.into_response()
    }

    async fn review(&self, stage: Stage, carrier: Carrier, body: Body) -> Result<Reply, Refusal> {
        let body = body::read(body).await?;
        let is_quick = is_quick(stage, &body);
        let policy = self.policy;
        let work = move || decide(stage, carrier, &body, &policy);
        let (mut reply, question, secrets) =
            if is_quick { work() } else { self.aside(work).await? }?;
        if let Some(question) = question {
            reply
                .findings
                .extend(question.ask(&self.access_reviews).await.into_iter().map(Violation::from));
        }
        reply.findings.extend(secrets.ask(&self.access_reviews).await);
        if policy.enforce == Enforce::Warn {
            soften(
                &mut reply.findings,
                carrier == Carrier::ReplicaSet && !policy.runs_replica_sets,
            );
        }
        Ok(reply)
    }

    /// Runs on a thread of its own, so that quick reviews and probes go on.
    async fn aside<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Refusal> {
        let permit = Arc::clone(&self.slow_reviews).acquire_owned().await;
        let outcome = tokio::task::spawn_blocking(move || {
            let _held_even_if_the_client_leaves = permit;
            work()
        });
        outcome.await.map_err(|error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error))
    }
}

/// Whether a review is sure to be short. A few kilobytes of CEL or jq can take a good part of a
/// second to parse. A work's own fields that hold them are named alike, and the rest are in CRDs.
fn is_quick(stage: Stage, body: &[u8]) -> bool {
    body.len() <= INLINE_BYTES
        && (stage == Stage::Mutate
            || str::from_utf8(body)
                .is_ok_and(|it| !it.contains("Expression") && !it.contains("openAPIV3Schema")))
}

/// The reply as far as the body alone decides it, and what the hub must still be asked.
fn decide(
    stage: Stage,
    carrier: Carrier,
    body: &[u8],
    policy: &Policy,
) -> Result<(Reply, Option<Question>, secrets::Questions), Refusal> {
    let review = Review::read(body)?;
    let mut reply = Reply::to(&review);
    let Some(change) = review.change(carrier)? else {
        return Ok((reply, None, secrets::Questions::default()));
    };
    let (work, old) = (change.new.work(), change.old.as_ref().map(review::Version::work));
    if stage == Stage::Mutate {
        reply.additions = rules::defaults(carrier, work.spec, old.map(|old| old.spec));
        return Ok((reply, None, secrets::Questions::default()));
    }
    reply.findings = rules::inspect(&work, old.as_ref(), &policy.limits, &Schemas::default());
    if carrier == Carrier::Work {
        reply.findings.extend(
            cluster_identity::check(&review.request, &change).into_iter().map(Violation::from),
        );
    } else if let Some((set, old)) = review.documents()? {
        reply.findings.extend(rules::inspect_fleet(FleetKind::ReplicaSet, &set, old.as_ref()));
        reply.findings.extend(fleet::unread_options(&set, old.as_ref(), policy));
    }
    let secrets = secrets::Questions::of(&review.request, &work, old.as_ref());
    Ok((reply, Question::of(&review.request, &work, old.as_ref(), policy)?, secrets))
}

fn soften(violations: &mut [Violation], is_others_set: bool) {
    // Open Cluster Management leaves a template's executor to the works made from it.
    let is_new_check = |code| is_others_set && executor::CODES.contains(&code);
    let still_denies = |rule| match rule {
        Rule::Work(code) => code.is_always_enforced() && !is_new_check(code),
        _ => rule == Rule::SecretForbidden,
    };
    violations.iter_mut().filter(|it| !still_denies(it.rule)).for_each(Violation::tolerate);
}
