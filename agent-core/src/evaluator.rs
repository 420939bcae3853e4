//! Where the pure steps of a reconcile run.
//!
//! A work's expressions are bounded, but can still take a second. On the agent's one thread, that
//! would hold up the other works, the probes and the Lease.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use kubework_api::{ManifestConfig, ManifestWork};
use kubework_manager::controller::Queue;
use kubework_rules::WorkBudget;
use tokio::sync::Semaphore;

use crate::model::key::Key;

/// Each evaluation has a memory bound of its own, so this bounds their sum.
const THREADS: usize = 2;

pub struct Evaluator {
    queue: Arc<Queue<Key>>,
    threads: Semaphore,
    /// Works that are known to be costly share all threads but one.
    for_costly: Semaphore,
}

/// How long a step may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cost {
    /// In proportion to the work's size. A change of threads would cost more.
    Small,
    /// It runs expressions that the work's author wrote.
    Unknown,
    /// Those have taken long before.
    Large,
}

impl Cost {
    pub fn of(work: &ManifestWork, was_costly: bool) -> Self {
        let has_expressions = |config: &ManifestConfig| {
            let mut applies = config.update_strategy.iter().flat_map(|it| &it.server_side_apply);
            !config.condition_rules.is_empty()
                || config.feedback_rules.iter().any(|rule| !rule.json_paths.is_empty())
                || applies.any(|apply| !apply.ignore_fields.is_empty())
        };
        match (work.spec.manifest_configs.iter().any(has_expressions), was_costly) {
            (false, _) => Self::Small,
            (true, false) => Self::Unknown,
            (true, true) => Self::Large,
        }
    }
}

impl Evaluator {
    pub fn new(queue: Arc<Queue<Key>>) -> Self {
        Self { queue, threads: Semaphore::new(THREADS), for_costly: Semaphore::new(THREADS - 1) }
    }

    /// Runs a step on one budget for all its expressions, and gives that too.
    pub async fn run<T: Send + 'static>(
        &self,
        cost: Cost,
        step: impl FnOnce() -> T + Send + 'static,
    ) -> (T, WorkBudget) {
        let step = || {
            let budget = WorkBudget::default();
            (budget.spend(step), budget)
        };
        match cost {
            Cost::Small => step(),
            Cost::Unknown => self.on_thread(step).await,
            Cost::Large => {
                let in_turn = async {
                    let _turn = self.for_costly.acquire().await;
                    self.on_thread(|| catch_unwind(AssertUnwindSafe(step))).await
                };
                self.queue
                    .without_worker(in_turn)
                    .await
                    .unwrap_or_else(|panic| resume_unwind(panic))
            }
        }
    }

    async fn on_thread<T: Send + 'static>(&self, step: impl FnOnce() -> T + Send + 'static) -> T {
        let _turn = self.threads.acquire().await;
        match tokio::task::spawn_blocking(step).await.map_err(|error| error.try_into_panic()) {
            Ok(value) => value,
            Err(Ok(panic)) => resume_unwind(panic),
            // The runtime is shutting down, and is about to drop this task too.
            Err(Err(_)) => std::future::pending().await,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::time::Duration;

    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn every_place_for_an_expression_counts() {
        let cost = |mut config: Value| {
            config["resourceIdentifier"] = json!({"resource": "pods", "name": "*"});
            let work = json!({"metadata": {}, "spec": {"manifestConfigs": [config]}});
            Cost::of(&serde_json::from_value(work).unwrap(), false)
        };
        let ignored =
            json!({"ignoreFields": [{"condition": "OnSpokePresent", "jsonPaths": [".a"]}]});
        assert_eq!(cost(json!({"feedbackRules": [{"type": "WellKnownStatus"}]})), Cost::Small);
        for config in [
            json!({"feedbackRules": [{"type": "JSONPaths", "jsonPaths": [{"name": "a", "path": ".a"}]}]}),
            json!({"conditionRules": [{"type": "CEL", "condition": "A", "celExpressions": ["true"]}]}),
            json!({"updateStrategy": {"type": "ServerSideApply", "serverSideApply": ignored}}),
        ] {
            assert_eq!(cost(config), Cost::Unknown);
        }
    }

    #[tokio::test]
    async fn other_tasks_go_on_while_expressions_run() {
        let (sender, receiver) = mpsc::channel();
        tokio::spawn(async move { sender.send("heard") });
        let waits_for_that_task = move || receiver.recv_timeout(Duration::from_secs(60));
        let (heard, _) =
            Evaluator::new(Arc::default()).run(Cost::Unknown, waits_for_that_task).await;
        assert_eq!(heard, Ok("heard"));
    }

    #[tokio::test]
    async fn costly_works_leave_a_thread_to_the_others() {
        let evaluator = Evaluator::new(Arc::default());
        let (senders, receivers): (Vec<_>, Vec<_>) = (0..3).map(|_| mpsc::channel()).unzip();
        let costly = receivers
            .into_iter()
            .map(|it| evaluator.run(Cost::Large, move || it.recv_timeout(Duration::from_secs(60))));
        let cheap =
            evaluator.run(Cost::Unknown, move || senders.iter().try_for_each(|it| it.send(())));
        let (costly, _) = futures::future::join(futures::future::join_all(costly), cheap).await;
        assert!(costly.iter().all(|(heard, _)| heard.is_ok()));
    }
}
