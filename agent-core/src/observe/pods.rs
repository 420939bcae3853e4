//! Why a workload's pods are not ready.

use std::sync::Arc;

use kubework_api::ResourceIdentifier;
use kubework_manager::controller::Priority;
use kubework_rules::health::pods;

use super::Reader;
use crate::model::object::Object;
use crate::model::work::Work;
use crate::spoke::PodInquiry;

pub async fn failure(
    reader: &Reader<'_>,
    work: &Work,
    id: &ResourceIdentifier,
    live: Option<&Object>,
) -> Option<String> {
    let (live, agent) = (live.filter(|_| reader.is_indexed)?, reader.agent);
    let selector = pods::unready(live)?;
    if !agent.permissions.shows_pods(reader.key, work, &id.namespace).await {
        return Some("the executor may not list its pods, to say why".to_owned());
    }
    let inquiry = match reader
        .earlier_inquiries
        .get(id)
        .filter(|it| it.subject == PodInquiry::subject_of(live))
    {
        Some(inquiry) => Arc::clone(inquiry),
        None => {
            let (queue, key) = (Arc::clone(&agent.queue), reader.key.clone());
            let changed = move || queue.add(key.clone(), Priority::Urgent);
            Arc::new(
                Box::pin(PodInquiry::start(agent.spoke.clone(), live, selector, changed)).await,
            )
        }
    };
    reader.inquiries.lock().entry(id.clone()).or_insert(inquiry).cause()
}
