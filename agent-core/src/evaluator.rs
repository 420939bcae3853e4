//! Where the pure steps of a reconcile run.
//!
//! Expressions are bounded for each object, but a work of many objects can still take seconds. On
//! the agent's one thread, that would hold up the other works, the probes and the Lease.

use std::panic::resume_unwind;

use kubework_api::{ManifestConfig, ManifestWork};
use tokio::sync::Semaphore;

/// Each evaluation has a memory bound of its own, so this bounds their sum.
const THREADS: usize = 2;

pub struct Evaluator(Semaphore);

impl Default for Evaluator {
    fn default() -> Self {
        Self(Semaphore::new(THREADS))
    }
}

/// How long a step may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cost {
    /// In proportion to the work's size. A change of threads would cost more.
    Small,
    /// It runs expressions that the work's author wrote.
    Unknown,
}

impl Cost {
    pub fn of(work: &ManifestWork) -> Self {
        let has_expressions = |config: &ManifestConfig| {
            let mut applies = config.update_strategy.iter().flat_map(|it| &it.server_side_apply);
            !config.condition_rules.is_empty()
                || config.feedback_rules.iter().any(|rule| !rule.json_paths.is_empty())
                || applies.any(|apply| !apply.ignore_fields.is_empty())
        };
        if work.spec.manifest_configs.iter().any(has_expressions) {
            Self::Unknown
        } else {
            Self::Small
        }
    }
}

impl Evaluator {
    pub async fn run<T: Send + 'static>(
        &self,
        cost: Cost,
        step: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        if cost == Cost::Small {
            return step();
        }
        let _turn = self.0.acquire().await;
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
            Cost::of(&serde_json::from_value(work).unwrap())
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
        assert_eq!(Evaluator::default().run(Cost::Unknown, waits_for_that_task).await, Ok("heard"));
    }
}
