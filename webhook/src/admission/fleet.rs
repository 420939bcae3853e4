//! Admission of Placements, cluster set bindings and ManagedClusters.

use axum::extract::{DefaultBodyLimit, State};
use axum::routing::post;
use axum::{Router, body::Bytes};
use jiff::Timestamp;
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SubjectAccessReview};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{Api, Resource};
use kubework_api::cluster::{UNAVAILABLE, UNREACHABLE};
use kubework_api::fleet::names::CLUSTER_SET_LABEL;
use kubework_api::fleet::{ManagedClusterSet, options};
use kubework_rules::admission::{Addition, FleetKind, Path, Rule, Violation, inspect_fleet};
use serde_json::{Value, json};

use super::access::{Access, Denial};
use super::body::{MAX_BYTES, Refusal};
use super::reply::Reply;
use super::review::{Request, Review};
use super::{Enforce, Policy};

#[derive(Clone, Copy)]
enum Route {
    Inspect(FleetKind),
    Membership,
    Taints,
}

pub(super) fn routes(policy: Policy, access_reviews: Api<SubjectAccessReview>) -> Router {
    let mut router = Router::new();
    for (verb, resource, route) in [
        ("validate", "v1beta1-placement", Route::Inspect(FleetKind::Placement)),
        ("validate", "v1beta2-managedclustersetbinding", Route::Inspect(FleetKind::Binding)),
        ("validate", "v1-managedcluster", Route::Membership),
        ("mutate", "v1-managedcluster", Route::Taints),
    ] {
        let serve = async move |State(hub): State<Api<SubjectAccessReview>>, body: Bytes| {
            review(route, policy, &hub, &body).await
        };
        router = router
            .route(&format!("/{verb}-cluster-open-cluster-management-io-{resource}"), post(serve));
    }
    router.layer(DefaultBodyLimit::max(MAX_BYTES)).with_state(access_reviews)
}

async fn review(
    route: Route,
    policy: Policy,
    hub: &Api<SubjectAccessReview>,
    body: &[u8],
) -> Result<Reply, Refusal> {
    let review = Review::read(body)?;
    let mut reply = Reply::to(&review);
    let Some((new, old)) = review.documents()? else { return Ok(reply) };
    let mut needs = Vec::new();
    match route {
        Route::Taints if policy.stamps_taints => {
            reply.additions = stamps(&new, old.as_ref(), Timestamp::now())
        }
        Route::Inspect(kind) if policy.guards_placement => {
            let set = &new["spec"]["clusterSet"];
            if kind == FleetKind::Binding
                && old.as_ref().is_none_or(|old| old["spec"]["clusterSet"] != *set)
            {
                needs.push(("bind", set.clone(), Path::of(&["spec", "clusterSet"])));
            }
            // CEL can take long to parse.
            let inspected =
                tokio::task::spawn_blocking(move || inspect_fleet(kind, &new, old.as_ref())).await;
            reply.findings = inspected.map_err(Refusal::malformed)?;
        }
        Route::Membership if policy.guards_placement => {
            let sets = [old.unwrap_or_default(), new]
                .map(|it| it["metadata"]["labels"][CLUSTER_SET_LABEL].clone());
            if sets[0] != sets[1] {
                needs.extend(sets.map(|set| {
                    ("join", set, Path::of(&["metadata", "labels", CLUSTER_SET_LABEL]))
                }));
            }
        }
        _ => {}
    }
    if policy.enforce == Enforce::Warn {
        reply
            .findings
            .iter_mut()
            .filter(|it| it.rule != Rule::BindingMisnamed)
            .for_each(Violation::tolerate);
    }
    for (right, set, path) in needs {
        let Some(set) = set.as_str().filter(|it| !it.is_empty()) else { continue };
        if let Err(Denial::Forbidden(why) | Denial::Unanswered(why)) =
            access(&review.request, right, set).ask(hub).await
        {
            let mut violation = Violation::new(Rule::ClusterSetForbidden, path, why);
            violation.fix = Some(format!(
                "that takes the verb create on managedclustersets/{right}, with the set as the resource name"
            ));
            reply.findings.push(violation);
        }
    }
    Ok(reply)
}

/// Under another controller, a set that says it is paused goes on.
pub(super) fn unread_options(set: &Value, old: Option<&Value>, policy: &Policy) -> Vec<Violation> {
    let value = |set: &Value, key: &str| set["metadata"]["annotations"].get(key).cloned();
    let is_new = |key: &&str| {
        value(set, key).is_some() && value(set, key) != old.and_then(|old| value(old, key))
    };
    let why =
        "only kubework's controller reads this option, and this hub runs without --replica-sets";
    let unread = options::keys().filter(|key| !policy.runs_replica_sets && is_new(key));
    unread
        .map(|key| {
            Violation::new(Rule::FieldIgnored, Path::of(&["metadata", "annotations", key]), why)
        })
        .collect()
}

fn access(request: &Request<'_>, right: &str, set: &str) -> Access {
    let attributes = ResourceAttributes {
        verb: Some("create".to_owned()),
        group: Some(ManagedClusterSet::group(&()).into_owned()),
        resource: Some(ManagedClusterSet::plural(&()).into_owned()),
        subresource: Some(right.to_owned()),
        name: Some(set.to_owned()),
        ..ResourceAttributes::default()
    };
    let action = if right == "bind" { "bind" } else { "move clusters into or out of" };
    Access::new(request, attributes, format!("{action} the cluster set {set:?}"))
}

/// A new or changed taint gets the present time, and any other keeps the one that it has.
fn stamps(cluster: &Value, old: Option<&Value>, now: Timestamp) -> Vec<Addition> {
    let taints =
        |cluster: &Value| cluster["spec"]["taints"].as_array().cloned().unwrap_or_default();
    let gist = |taint: &Value| {
        ["key", "value", "effect"].map(|field| taint[field].as_str().unwrap_or_default().to_owned())
    };
    // The two ways of being offline are one outage.
    let gist = |taint: &Value| {
        gist(taint).map(|it| if it == UNAVAILABLE { UNREACHABLE.to_owned() } else { it })
    };
    let (before, now) = (old.map(taints).unwrap_or_default(), json!(Time(now)));
    let stamp = |(index, taint): (usize, &Value)| {
        let time =
            before.iter().find(|it| gist(it) == gist(taint)).map_or(&now, |it| &it["timeAdded"]);
        let path = Path::of(&["spec"]).item("taints", index).key("timeAdded");
        Some(Addition {
            path,
            value: time.as_str().filter(|_| *time != taint["timeAdded"])?.to_owned(),
        })
    };
    taints(cluster).iter().enumerate().filter_map(stamp).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_new_or_changed_taint_gets_a_new_time() {
        let taint = |key, value, time: Option<&str>| json!({"key": key, "value": value, "effect": "NoSelect", "timeAdded": time});
        let old = json!({"spec": {"taints": [taint("a", "", Some("then")), taint("b", "", Some("then")), taint("c", "", Some("then"))]}});
        let new = json!({"spec": {"taints": [taint("c", "", Some("then")), taint("a", "", None), taint("b", "new", Some("then")), taint("d", "", None)]}});
        let stamped = Vec::from_iter(
            stamps(&new, Some(&old), Timestamp::UNIX_EPOCH)
                .iter()
                .map(|it| format!("{} {}", it.path.pointer(), it.value)),
        );
        assert_eq!(
            stamped,
            [
                "/spec/taints/1/timeAdded then",
                "/spec/taints/2/timeAdded 1970-01-01T00:00:00Z",
                "/spec/taints/3/timeAdded 1970-01-01T00:00:00Z"
            ]
        );
    }
}
