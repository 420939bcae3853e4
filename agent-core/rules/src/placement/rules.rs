//! A Placement's spec, read and checked, and the clusters that it lets through.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use kubework_api::cluster::{ManagedCluster, Taint, TaintEffect};
use kubework_api::fleet::options::Share;
use kubework_api::fleet::{PlacementSpec, Predicate, Toleration};
use serde_json::{Value, json};

use super::scores::Score;
use super::selector::Facts;
use super::{Hub, Round, name};
use crate::FieldError;
use crate::admission::Path;
use crate::cel::{CLUSTER, Expression, SCORES};

pub(crate) struct Rules {
    predicates: Vec<(Facts, Vec<Expression>)>,
    pub(super) wanted: Option<usize>,
    pub(super) weights: BTreeMap<Score, i64>,
    pub(super) groups: Vec<(String, Facts)>,
    pub(super) group_size: Share,
}

impl Rules {
    /// Fails with all that makes the Placement misconfigured.
    pub(crate) fn read(spec: &PlacementSpec) -> Result<Self, Vec<FieldError>> {
        let (root, mut errors) = (Path::of(&["spec"]), Errors::default());
        let wanted = spec.number_of_clusters.and_then(|number| {
            let negative =
                |_| FieldError::new(root.key("numberOfClusters"), "the number cannot be negative");
            errors.keep(usize::try_from(number).map_err(negative))
        });
        let predicates = spec.predicates.iter().enumerate().filter_map(|(index, it)| {
            errors
                .keep(predicate(it, &root.item("predicates", index).key("requiredClusterSelector")))
        });
        let predicates = predicates.collect();
        for (index, toleration) in spec.tolerations.iter().enumerate() {
            errors.keep(
                check(toleration)
                    .map_err(|why| FieldError::new(root.item("tolerations", index), why)),
            );
        }
        let weights =
            errors.keep(Score::weights(&spec.prioritizer_policy, &root.key("prioritizerPolicy")));

        let (strategy, at) = (
            &spec.decision_strategy.group_strategy,
            root.key("decisionStrategy").key("groupStrategy"),
        );
        let groups = strategy.decision_groups.iter().enumerate().filter_map(|(index, it)| {
            let at = at.item("decisionGroups", index).key("groupClusterSelector");
            Some((
                it.group_name.clone(),
                errors.keep(Facts::read(&it.group_cluster_selector, &at))?,
            ))
        });
        let groups = groups.collect();
        let size = strategy.clusters_per_decision_group.as_ref().and_then(|size| {
            let invalid = |expected| {
                FieldError::new(
                    at.key("clustersPerDecisionGroup"),
                    format!("the value must be {expected}"),
                )
            };
            errors.keep(Share::read(size).map_err(invalid))
        });
        // Go's clients send 0 for a size that is not set.
        let group_size = size.filter(|it| it.of(1) > 0).unwrap_or(Share::Percent(100));
        let rules =
            Self { predicates, wanted, weights: weights.unwrap_or_default(), groups, group_size };
        if errors.0.is_empty() { Ok(rules) } else { Err(errors.0) }
    }

    pub(super) fn matches(&self, cluster: &ManagedCluster, hub: &impl Hub) -> bool {
        let variable = LazyCell::new(|| {
            let mut json = json!(cluster);
            if self.predicates.iter().flat_map(|(_, all)| all).any(Expression::reads_scores) {
                let scores = hub.scores(name(cluster));
                json[SCORES] =
                    scores.iter().map(|it| (it.name_any(), json!(it.status.scores))).collect();
            }
            json
        });
        let holds = |it: &Expression| it.evaluate(&[(CLUSTER, &variable)]) == Ok(Value::Bool(true));
        self.predicates.is_empty()
            || self
                .predicates
                .iter()
                .any(|(facts, all)| facts.matches(cluster) && all.iter().all(holds))
    }
}

#[derive(Default)]
struct Errors(Vec<FieldError>);

impl Errors {
    fn keep<T>(&mut self, outcome: Result<T, FieldError>) -> Option<T> {
        outcome.map_err(|error| self.0.push(error)).ok()
    }
}

fn predicate(predicate: &Predicate, at: &Path) -> Result<(Facts, Vec<Expression>), FieldError> {
    let selector = &predicate.required_cluster_selector;
    let expressions =
        selector.cel_selector.cel_expressions.iter().enumerate().map(|(index, source)| {
            Expression::parse(source, &[CLUSTER]).map_err(|error| {
                FieldError::new(at.key("celSelector").item("celExpressions", index), error)
            })
        });
    Ok((Facts::read(&selector.facts, at)?, expressions.collect::<Result<_, _>>()?))
}

fn check(toleration: &Toleration) -> Result<(), &'static str> {
    match &*toleration.operator {
        "Exists" if !toleration.value.is_empty() => Err("Exists takes no value"),
        "" | "Equal" if toleration.key.is_empty() => {
            Err("with no key, the operator must be Exists")
        }
        "" | "Equal" | "Exists" => Ok(()),
        _ => Err("the operator must be Equal or Exists"),
    }
}

impl<H> Round<'_, H> {
    pub(super) fn tolerates(&mut self, cluster: &ManagedCluster) -> bool {
        cluster.taints().all(|taint| match taint.effect {
            TaintEffect::PreferNoSelect => true,
            TaintEffect::NoSelectIfNew if self.chosen.contains(name(cluster)) => true,
            _ => {
                let ends = self
                    .placement
                    .spec
                    .tolerations
                    .iter()
                    .filter_map(|it| tolerated_until(it, &taint));
                ends.max().is_some_and(|end| end == Timestamp::MAX || self.lasts(end))
            }
        })
    }
}

fn tolerated_until(toleration: &Toleration, taint: &Taint) -> Option<Timestamp> {
    let fits = toleration.effect.is_none_or(|effect| effect == taint.effect)
        && (toleration.key.is_empty() || toleration.key == taint.key)
        && (toleration.operator == "Exists" || toleration.value == taint.value);
    match toleration.toleration_seconds.map(SignedDuration::from_secs) {
        _ if !fits => None,
        None => Some(Timestamp::MAX),
        Some(span) => taint.time_added.as_ref()?.0.saturating_add(span).ok(),
    }
}
