//! Keeping a managed cluster from rewriting its own works.
//!
//! Its agent needs `patch` on works to hold its finalizer, and RBAC cannot narrow that to a field.

use std::collections::{BTreeMap, BTreeSet};

use kubework_api::names::WORK_FINALIZER;
use kubework_rules::admission::{CLUSTER_ACCOUNT, Code, Finding, Path};
use serde_json::value::RawValue;

use super::review::{Change, Request};

/// The API server keeps these itself.
const SERVER_FIELDS: [&str; 3] = ["generation", "managedFields", "resourceVersion"];

pub(super) fn check(request: &Request<'_>, change: &Change<'_>) -> Option<Finding> {
    if !is_the_clusters_own(request) {
        return None;
    }
    let message = format!(
        "the cluster {} may change nothing on its works but their status and its finalizer",
        request.namespace
    );
    Some(Finding::new(Code::ClusterWrite, forbidden_field(change)?, message))
}

fn is_the_clusters_own(Request { namespace, user_info, .. }: &Request<'_>) -> bool {
    let account = user_info.username.as_deref().and_then(|user| {
        user.strip_prefix("system:serviceaccount:")?.strip_prefix(namespace)?.strip_prefix(':')
    });
    // Open Cluster Management puts a cluster's agents in a group, with or without `system:`.
    let is_agents_group = |group: &String| {
        let group = group.strip_prefix("system:").unwrap_or(group);
        group.strip_prefix("open-cluster-management:") == Some(namespace)
    };
    account == Some(CLUSTER_ACCOUNT) || user_info.groups.iter().flatten().any(is_agents_group)
}

/// An API server writes equal values as equal text, so nothing needs decoding.
fn forbidden_field(Change { new, old }: &Change<'_>) -> Option<Path> {
    let Some(old) = old.as_ref().filter(|old| old.spec == new.spec) else {
        return Some(Path::of(&["spec"]));
    };
    let metadata = Path::of(&["metadata"]);
    let fields = |text| serde_json::from_str::<BTreeMap<&str, &RawValue>>(text);
    let (Ok(new), Ok(old)) = (fields(new.metadata), fields(old.metadata)) else {
        return Some(metadata);
    };
    let differs = |key: &str| {
        let [new, old] = [&new, &old].map(|fields| fields.get(key).map(|value| value.get()));
        match key {
            "finalizers" => others_finalizers(new) != others_finalizers(old),
            _ => new != old && !SERVER_FIELDS.contains(&key),
        }
    };
    let changed = new.keys().chain(old.keys()).find(|key| differs(key))?;
    Some(metadata.key((*changed).to_owned()))
}

fn others_finalizers(list: Option<&str>) -> BTreeSet<String> {
    let list = list.and_then(|list| serde_json::from_str::<BTreeSet<String>>(list).ok());
    list.into_iter().flatten().filter(|finalizer| finalizer != WORK_FINALIZER).collect()
}
