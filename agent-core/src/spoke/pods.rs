//! Finding out why a workload's pods are not ready, for as long as that is so.
//!
//! A pod can go from one fault to another with no change to its workload, and a missing volume shows only in
//! Events. So this polls, beside the reconciles, and wakes the work when the cause is another.

use std::sync::Arc;
use std::time::Duration;

use kubework_api::paths::Collection;
use kubework_rules::health;
use kubework_rules::health::pods::{Trouble, detail, trouble};
use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

use crate::client::{ApiError, Call, Client};
use crate::model::backoff::Backoff;
use crate::model::digest::Digest;
use crate::model::object::{items, text};

/// Pods that are ready by the first look cost nothing.
const PAUSES: Backoff = Backoff::new(Duration::from_secs(2), Duration::from_secs(10));
const PAGE: &str = "100";
const MOST_PAGES: usize = 10;

/// It goes on while this lives.
pub struct PodInquiry {
    /// Of the workload's identity and spec, and of whether it has finished.
    pub subject: Digest,
    cause: Arc<Mutex<Option<String>>>,
    _task: AbortOnDropHandle<()>,
}

impl PodInquiry {
    pub fn subject_of(workload: &Value) -> Digest {
        Digest::of(&(
            &workload["metadata"]["uid"],
            &workload["metadata"]["generation"],
            health::is_finished(workload),
        ))
    }

    /// Asks once, and at once, about a Job that has failed: whoever waits for it stops there.
    pub async fn start(
        spoke: Client,
        workload: &Value,
        selector: String,
        changed: impl Fn() + Send + 'static,
    ) -> Self {
        let (namespace, is_finished) =
            (text(&workload["metadata"]["namespace"]).to_owned(), health::is_finished(workload));
        // Only a Job counts its pods that have failed. Another's, such as an evicted one, linger and explain nothing.
        let phases = if workload["kind"] == "Job" { "" } else { "status.phase!=Failed" };
        let look = async move || match first_failure(&spoke, &namespace, &selector, phases).await {
            Err(error) if error.is_forbidden() => {
                Ok(Some("the agent may not list its pods, to say why".to_owned()))
            }
            outcome => outcome,
        };
        let cause =
            Arc::new(Mutex::new(if is_finished { look().await.unwrap_or_default() } else { None }));
        let shared = Arc::clone(&cause);
        let task = tokio::spawn(async move {
            for round in (0..u32::MAX).take_while(|_| !is_finished) {
                tokio::time::sleep(PAUSES.after(round)).await;
                if let Ok(found) = look().await
                    && std::mem::replace(&mut *shared.lock(), found.clone()) != found
                {
                    changed();
                }
            }
        });
        Self { subject: Self::subject_of(workload), cause, _task: AbortOnDropHandle::new(task) }
    }

    /// One failing pod, and why.
    pub fn cause(&self) -> Option<String> {
        self.cause.lock().clone()
    }
}

async fn first_failure(
    spoke: &Client,
    namespace: &str,
    selector: &str,
    phases: &str,
) -> Result<Option<String>, ApiError> {
    let list = |resource| {
        Call::get(Collection::new("", "v1", resource, namespace).path()).with("limit", PAGE)
    };
    let (mut troubled, mut next) = (Vec::new(), String::new());
    for _ in 0..MOST_PAGES {
        let page: Value = spoke
            .fetch(
                list("pods")
                    .with("labelSelector", selector)
                    .with("fieldSelector", phases)
                    .with("continue", &next),
            )
            .await?;
        let named = |pod: &Value| {
            Some((trouble(pod)?, ["name", "uid"].map(|key| text(&pod["metadata"][key]).to_owned())))
        };
        troubled.extend(items(&page["items"]).iter().filter_map(named));
        next = text(&page["metadata"]["continue"]).to_owned();
        if next.is_empty() || !troubled.is_empty() {
            break;
        }
    }
    let Some((trouble, [name, uid])) = troubled.into_iter().min() else { return Ok(None) };
    let cause = match trouble {
        Trouble::Fault(cause) | Trouble::Unready(cause) => Some(cause),
        _ => match spoke
            .fetch::<Value>(
                list("events")
                    .with("fieldSelector", &format!("involvedObject.uid={uid},type=Warning")),
            )
            .await
        {
            Err(error) if error.is_forbidden() => {
                Some("it is being created, and the agent may not list its Events".to_owned())
            }
            events => {
                let events = events?;
                let is_about_setup = |it: &&Value| {
                    matches!(
                        text(&it["reason"]),
                        "FailedMount"
                            | "FailedMapVolume"
                            | "FailedAttachVolume"
                            | "FailedCreatePodSandBox"
                    )
                };
                items(&events["items"])
                    .iter()
                    .rfind(is_about_setup)
                    .map(|it| detail(text(&it["message"])))
            }
        },
    };
    Ok(cause.map(|cause| format!("pod {name}: {cause}")))
}
