//! Whether an autoscaler is there to take over the replicas that a manifest no longer states.

use kubework_api::paths::Collection;
use serde_json::Value;

use super::Reader;
use crate::client::Call;
use crate::fields;
use crate::model::desired::Desired;
use crate::model::inventory::Note;
use crate::model::object::{Object, items, text};
use crate::model::work::Work;

const GROUP: &str = "autoscaling";

/// Asked only when the next write would otherwise scale the object to one.
pub async fn has_one(
    reader: &Reader<'_>,
    work: &Work,
    desired: &Desired,
    note: Option<&Note>,
    live: &Object,
) -> bool {
    let is_at_stake = live["spec"]["replicas"].as_i64().is_some_and(|replicas| replicas != 1)
        && desired.statement.body["spec"]["replicas"].is_null()
        && note.and_then(|note| note.stated) != Some(desired.digest())
        && !fields::is_scaled(live);
    if !is_at_stake {
        return false;
    }
    let is_listed_in =
        |work: &Work| work.resource.spec.workload.manifests.iter().any(|it| scales(&it.0, live));
    let others = reader.agent.works.lock().listings.of_kind(GROUP, "HorizontalPodAutoscaler");
    let others = others.iter().filter_map(|listing| reader.other_work(&listing.work));
    if is_listed_in(work)
        || others.filter(|other| !other.is_deleting()).any(|other| is_listed_in(&other))
    {
        return true;
    }
    let namespace = text(&live["metadata"]["namespace"]);
    let all = Collection::new(GROUP, "v2", "horizontalpodautoscalers", namespace);
    let list = reader.agent.spoke.fetch::<Value>(Call::get(all.path())).await;
    // Where there is no telling, too many replicas do less harm than too few.
    list.map_or(true, |list| items(&list["items"]).iter().any(|it| scales(it, live)))
}

/// A HorizontalPodAutoscaler and KEDA's ScaledObject name their target alike. The latter may leave
/// out its kind.
fn scales(autoscaler: &Value, live: &Value) -> bool {
    let target = &autoscaler["spec"]["scaleTargetRef"];
    autoscaler["metadata"]["namespace"] == live["metadata"]["namespace"]
        && target["name"] == live["metadata"]["name"]
        && target["kind"].as_str().unwrap_or("Deployment") == live["kind"]
}
