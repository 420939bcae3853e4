//! Roles and their bindings.

use crate::admission::objects::field::Field;
use crate::admission::objects::formats::Format::*;

const GROUP: &str = "rbac.authorization.k8s.io";

pub fn check(type_: &str, it: Field<'_, '_>) {
    let kind = it.root().get("kind").text();
    match type_ {
        "PolicyRule" => rule(it, kind),
        "AggregationRule" => _ = it.get("clusterRoleSelectors").required(),
        "RoleRef" => {
            it.get("apiGroup").one_of(GROUP);
            it.get("kind").one_of(if kind == "RoleBinding" {
                "Role ClusterRole"
            } else {
                "ClusterRole"
            });
            it.get("name").is(PathSegment);
        }
        "Subject" => subject(it, kind),
        _ => {}
    }
}

fn rule(it: Field<'_, '_>, kind: &str) {
    // The agent leaves the rules of an aggregated role to its controller.
    if it.root().value.get("aggregationRule").is_some() {
        return;
    }
    if it.get("verbs").value.is_array() {
        it.get("verbs").required();
    }
    let urls = it.get("nonResourceURLs");
    if !urls.is_set() {
        it.get("resources").required();
        if !it.get("apiGroups").is_set() {
            it.get("apiGroups").missing(r#"the rule needs `apiGroups`; the core group is `""`"#);
        }
    } else if kind == "Role" {
        urls.conflict("only a ClusterRole can have it");
    } else if !it.set_of("apiGroups resources resourceNames").is_empty() {
        urls.conflict("a rule is for URLs or for resources; split it in two");
    }
}

fn subject(it: Field<'_, '_>, binding: &str) {
    let group = it.get("apiGroup");
    match it.get("kind").one_of("ServiceAccount User Group").text() {
        "ServiceAccount" => {
            it.get("name").is(DnsSubdomain);
            if group.is_set() {
                group.conflict("a ServiceAccount has no apiGroup; remove it");
            }
            if binding == "ClusterRoleBinding" {
                it.get("namespace").required();
            }
        }
        "User" | "Group" => _ = group.one_of(GROUP),
        _ => {}
    }
}
