//! The rules for Placements, bindings, and what a replica set has besides its template.

use std::collections::HashSet;

use kubework_api::fleet::names::{MAX_LABEL_LENGTH, set_label};
use kubework_api::fleet::{PlacementRef, PlacementSpec, RolloutConfig, RolloutType};
use serde::Deserialize;
use serde_json::Value;

use super::text::quote;
use super::{Code, Path, Rule, Violation};
use crate::json::text;
use crate::placement::Rules;
use crate::rollout::Strategy;

/// The kinds that [`inspect_fleet`] takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FleetKind {
    /// ManifestWorkReplicaSet.
    ReplicaSet,
    /// Placement.
    Placement,
    /// ManagedClusterSetBinding.
    Binding,
}

impl FleetKind {
    /// A document's, if it is one of them.
    pub fn of(document: &Value) -> Option<Self> {
        let is_ours =
            text(&document["apiVersion"]).starts_with("cluster.open-cluster-management.io/");
        match text(&document["kind"]) {
            "ManifestWorkReplicaSet" => Some(Self::ReplicaSet),
            "Placement" if is_ours => Some(Self::Placement),
            "ManagedClusterSetBinding" if is_ours => Some(Self::Binding),
            _ => None,
        }
    }
}

/// What is wrong with an object that its schema accepts. What the `old` one had too is no error.
pub fn inspect_fleet(kind: FleetKind, object: &Value, old: Option<&Value>) -> Vec<Violation> {
    if old.is_some_and(|old| old["spec"] == object["spec"]) {
        return Vec::new();
    }
    let check = match kind {
        FleetKind::ReplicaSet => replica_set,
        FleetKind::Placement => placement,
        FleetKind::Binding => binding,
    };
    let (mut found, before) = (check(object), old.map(check).unwrap_or_default());
    found.iter_mut().filter(|it| before.contains(it)).for_each(Violation::tolerate);
    found
}

/// Objects are found by a label that holds `value`.
fn check_label(value: &str, what: &str) -> Option<Violation> {
    let length = value.len();
    let message = format!(
        "{what} {length} characters, and the label that holds them takes {MAX_LABEL_LENGTH}"
    );
    (length > MAX_LABEL_LENGTH).then(|| {
        Violation::new(Rule::Work(Code::NameTooLong), Path::of(&["metadata", "name"]), message)
    })
}

fn ignored(path: Path, why: &str) -> Violation {
    Violation::new(Rule::FieldIgnored, path, why)
}

fn replica_set(set: &Value) -> Vec<Violation> {
    let label = set_label(text(&set["metadata"]["namespace"]), text(&set["metadata"]["name"]));
    let mut found =
        Vec::from_iter(check_label(&label, "the namespace and the name have, with a dot,"));
    let references =
        Vec::<PlacementRef>::deserialize(&set["spec"]["placementRefs"]).unwrap_or_default();
    let mut seen = HashSet::new();
    for (index, PlacementRef { name, rollout_strategy: strategy, .. }) in
        references.iter().enumerate()
    {
        let at = Path::of(&["spec"]).item("placementRefs", index);
        let fault = if name.len() > MAX_LABEL_LENGTH {
            Some(format!("a Placement's name has at most {MAX_LABEL_LENGTH} characters"))
        } else {
            (!seen.insert(name)).then(|| format!("the Placement {} is named twice", quote(name)))
        };
        found
            .extend(fault.map(|fault| Violation::new(Rule::RolloutInvalid, at.key("name"), fault)));
        let at = at.key("rolloutStrategy");
        if let Err(error) = Strategy::read(strategy, &at) {
            found.push(Violation::new(Rule::RolloutInvalid, error.path, error.message));
        }
        // The stock CRD fills in `all`, which stays when the type is changed.
        let says_something = |it: &RolloutConfig| {
            !matches!(&*it.min_success_time, "" | "0" | "0s")
                || !matches!(&*it.progress_deadline, "" | "None")
        };
        for (type_, field, is_set) in [
            (RolloutType::All, "all", strategy.all.as_ref().is_some_and(says_something)),
            (RolloutType::Progressive, "progressive", strategy.progressive.is_some()),
            (
                RolloutType::ProgressivePerGroup,
                "progressivePerGroup",
                strategy.progressive_per_group.is_some(),
            ),
        ] {
            let why = format!(
                "these settings do nothing, since the type is {:?} and not {type_:?}",
                strategy.type_
            );
            found.extend((is_set && type_ != strategy.type_).then(|| ignored(at.key(field), &why)));
        }
    }
    found
}

fn placement(placement: &Value) -> Vec<Violation> {
    let mut found =
        Vec::from_iter(check_label(text(&placement["metadata"]["name"]), "the name has"));
    let Ok(spec) = PlacementSpec::deserialize(&placement["spec"]) else { return found };
    let errors = Rules::read(&spec).err().into_iter().flatten();
    found.extend(
        errors.map(|error| Violation::new(Rule::PlacementInvalid, error.path, error.message)),
    );
    let spreads =
        spec.spread_policy.0.values().any(|it| it.as_array().is_some_and(|list| !list.is_empty()));
    for (field, is_set) in [("spreadPolicy", spreads), ("sortBy", spec.sort_by == "Score")] {
        found.extend(
            is_set.then(|| ignored(Path::of(&["spec", field]), "no scheduler reads this field")),
        );
    }
    found
}

fn binding(binding: &Value) -> Vec<Violation> {
    let set = text(&binding["spec"]["clusterSet"]);
    let message =
        format!("a binding must have the name of its clusterSet, which is {}", quote(set));
    let misnamed =
        || Violation::new(Rule::BindingMisnamed, Path::of(&["metadata", "name"]), message);
    Vec::from_iter((binding["metadata"]["name"] != set).then(misnamed))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::admission::{Limits, Schemas, inspect_document};

    fn found(document: &Value, old: Option<&Value>) -> Vec<String> {
        let all = inspect_document(document, old, &Limits::default(), &Schemas::default());
        all.iter().map(|it| format!("{:?} {} {}", it.severity, it.rule.as_str(), it.path)).collect()
    }

    fn set(name: &str, annotations: Value, references: Value, overrides: &str) -> Value {
        let metadata =
            json!({"name": "a", "namespace": "b", "annotations": {"kubework.dev/set": overrides}});
        let workload =
            json!({"manifests": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}]});
        json!({
            "apiVersion": "work.open-cluster-management.io/v1alpha1", "kind": "ManifestWorkReplicaSet",
            "metadata": {"namespace": "apps", "name": name, "annotations": annotations},
            "spec": {"manifestWorkTemplate": {"workload": workload}, "placementRefs": references},
        })
    }

    fn placement(spec: Value) -> Value {
        json!({"apiVersion": "cluster.open-cluster-management.io/v1beta1", "kind": "Placement", "metadata": {"name": "p"}, "spec": spec})
    }

    #[test]
    fn a_sets_faults_are_found() {
        let (one, right) = (json!([{"name": "p"}]), "/data/a: managedCluster.metadata.name");
        assert_eq!(
            found(&set("shop", json!({"kubework.dev/paused": "true"}), one.clone(), right), None),
            [""; 0]
        );
        assert_eq!(
            found(&set(&"x".repeat(59), json!({}), one.clone(), right), None),
            ["Error name-too-long metadata.name"]
        );
        let options = json!({"kubework.dev/max-removals": "many", "kubework.dev/suspend": "true"});
        let all = found(&set("shop", options, one, "/metadata/name: \"'b'\""), None);
        let codes = Vec::from_iter(all.iter().filter_map(|it| it.split(' ').nth(1)));
        assert_eq!(codes.iter().filter(|it| **it == "annotation-invalid").count(), 2, "{all:?}");
        assert!(codes.contains(&"annotation-misplaced"), "{all:?}");

        let strategy =
            json!({"all": {"minSuccessTime": "soon"}, "progressive": {"maxConcurrency": 1}});
        let references = json!([{"name": "p", "rolloutStrategy": strategy}, {"name": "p"}]);
        assert_eq!(
            found(&set("shop", json!({}), references, right), None),
            [
                "Error rollout-invalid spec.placementRefs[0].rolloutStrategy.all.minSuccessTime",
                "Error rollout-invalid spec.placementRefs[1].name",
                "Warning field-ignored spec.placementRefs[0].rolloutStrategy.progressive",
            ]
        );
    }

    #[test]
    fn a_placements_old_fault_does_not_block_an_edit() {
        let old = placement(json!({"numberOfClusters": -1}));
        assert_eq!(found(&old, None), ["Error placement-invalid spec.numberOfClusters"]);
        let new = placement(json!({"numberOfClusters": -1, "sortBy": "Score"}));
        assert_eq!(
            found(&new, Some(&old)),
            [
                "Warning placement-invalid spec.numberOfClusters",
                "Warning field-ignored spec.sortBy"
            ]
        );
    }

    #[test]
    fn a_misspelt_selector_does_not_pass_for_an_empty_one() {
        let selector = json!({"labelSelector": {"matchLabel": {"env": "test"}}});
        let all =
            found(&placement(json!({"predicates": [{"requiredClusterSelector": selector}]})), None);
        assert!(all[0].starts_with("Error schema-unknown-field"), "{all:?}");
    }
}
