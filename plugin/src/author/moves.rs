//! Objects that one command moves between the works of a cluster.
//!
//! The agent deletes an object as soon as no work lists it. So a work that gains an object is sent
//! before the one that loses it; where works swap objects, each first gains and only then loses.

use std::collections::BTreeSet;

use kubework_api::ManifestConfig;
use kubework_rules::configs;
use kubework_rules::kinds::CRD_GROUP;
use kubework_rules::retention::holds;
use kubework_rules::retention::preview::{Edit, predict};
use serde_json::{Value, json};

use super::json::{add, at, take_items};
use crate::hub::Work;
use crate::state::objects::{self, Object};

/// The objects that an update may cost, unless another work has them.
pub fn losses<'a>(old: &'a Work, new: &Work) -> Vec<Object<'a>> {
    let mut predictions = predict(&[Edit::Update { old, new }]).concat();
    predictions.retain(|prediction| !prediction.verdict.stays().is_yes());
    let lost = BTreeSet::from_iter(predictions.into_iter().map(|prediction| prediction.object));
    objects::of(old).into_iter().filter(|object| lost.contains(&object.id)).collect()
}

/// For each update, given as the work before and after, the others that must be on the hub first.
pub fn needs(updates: &[(Option<&Work>, &Work)]) -> Vec<BTreeSet<usize>> {
    let needs_of = |(at, (old, new)): (usize, &(Option<&Work>, &Work))| {
        let is_beside =
            |other: &usize| *other != at && updates[*other].1.id().cluster == new.id().cluster;
        let mut others = BTreeSet::from_iter((0..updates.len()).filter(is_beside));
        let lost =
            old.filter(|_| !others.is_empty()).map(|old| losses(old, new)).unwrap_or_default();
        others.retain(|other| {
            let is_lost = |gained: &Object<'_>| lost.iter().any(|lost| concerns(lost, gained));
            !lost.is_empty() && objects::of(updates[*other].1).iter().any(is_lost)
        });
        others
    };
    updates.iter().enumerate().map(needs_of).collect()
}

/// The plural and the scope of a custom kind may be guesses, so this errs towards yes.
fn concerns(lost: &Object<'_>, gained: &Object<'_>) -> bool {
    let (one, other) = (lost.manifest, gained.manifest);
    (one.group(), one.kind(), one.name()) == (other.group(), other.kind(), other.name())
        || holds(&lost.id, &gained.id)
        || (one.group() == CRD_GROUP && one.0["spec"]["group"] == other.group())
}

/// The new work with what it loses still in it, and still written as it was.
pub fn with_gains_only(old: &Work, new: &Work) -> Work {
    let (mut work, mut kept_configs) = (new.json().clone(), Vec::new());
    for object in losses(old, new) {
        add(at(&mut work, &["spec", "workload", "manifests"]), object.manifest.0.clone());
        let [before, after] =
            [old, new].map(|it| configs::effective(&it.spec.manifest_configs, &object.id));
        if (before.update_strategy, before.condition_rules)
            != (after.update_strategy, after.condition_rules)
        {
            kept_configs.push(json!(ManifestConfig {
                resource_identifier: object.id,
                update_strategy: Some(before.update_strategy.cloned().unwrap_or_default()),
                condition_rules: before.condition_rules.to_vec(),
                ..ManifestConfig::default()
            }));
        }
    }
    if !kept_configs.is_empty() {
        let configs = at(&mut work, &["spec", "manifestConfigs"]);
        kept_configs.extend(take_items(configs));
        *configs = Value::from(kept_configs);
    }
    work.into()
}

#[cfg(test)]
mod tests {
    use kubework_api::UpdateStrategyType;

    use super::*;

    fn work(name: &str, objects: &[&str], rest: &str) -> Work {
        let manifest = |object: &&str| match object.split_once('/') {
            Some((namespace, name)) => format!(
                "{{apiVersion: v1, kind: Secret, metadata: {{namespace: {namespace}, name: {name}}}}}"
            ),
            None => format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: {object}}}}}"),
        };
        let manifests = Vec::from_iter(objects.iter().map(manifest)).join(", ");
        crate::state::work(&format!(
            "{{metadata: {{name: {name}}}, spec: {{workload: {{manifests: [{manifests}]}}, {rest}}}}}"
        ))
    }

    #[test]
    fn a_loss_waits_for_whoever_gains_the_object_or_something_in_it() {
        let (old, new) =
            (work("a", &["shop", "x/moved", "x/rest"], ""), work("a", &["x/rest"], ""));
        let others =
            [["x/moved"], ["shop/new"], ["x/other"]].map(|objects| work("b", &objects, ""));
        let updates = Vec::from_iter(
            [(Some(&old), &new)].into_iter().chain(others.iter().map(|it| (None, it))),
        );
        assert_eq!(needs(&updates), [[1, 2].into(), [].into(), [].into(), [].into()]);
    }

    #[test]
    fn the_first_half_of_a_swap_keeps_what_leaves_under_its_own_strategy() {
        let config = "manifestConfigs: [{resourceIdentifier: {resource: secrets, namespace: x, name: out}, updateStrategy: {type: CreateOnly}}]";
        let half = with_gains_only(&work("a", &["x/out"], config), &work("a", &["x/in"], ""));
        let strategies = Vec::from_iter(
            objects::of(&half).iter().map(|it| (it.to_string(), it.strategy(&half.spec))),
        );
        let expected = [
            ("x/secret/in", UpdateStrategyType::Update),
            ("x/secret/out", UpdateStrategyType::CreateOnly),
        ];
        assert_eq!(strategies, expected.map(|(name, strategy)| (name.to_owned(), strategy)));
    }
}
