//! Ranking the clusters that match, when a Placement wants only some.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use kube::ResourceExt;
use kubework_api::cluster::{ManagedCluster, Opaque};
use kubework_api::fleet::names::PLACEMENT_LABEL;
use kubework_api::fleet::{AddOnScore, PrioritizerPolicy, ScoreSource};

use super::{Hub, Round, Rules, name};
use crate::admission::Path;
use crate::{FieldError, quantity};

const BEST: i64 = 100;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Score {
    Steady,
    Balance,
    Allocatable(&'static str),
    AddOn(AddOnScore),
}

impl Score {
    pub(super) fn weights(
        policy: &PrioritizerPolicy,
        at: &Path,
    ) -> Result<BTreeMap<Self, i64>, FieldError> {
        let mut weights = match &*policy.mode {
            "" | "Additive" => BTreeMap::from([(Self::Steady, 1), (Self::Balance, 1)]),
            "Exact" => BTreeMap::new(),
            _ => return Err(FieldError::new(at.key("mode"), "the mode must be Additive or Exact")),
        };
        for (index, configuration) in policy.configurations.iter().enumerate() {
            let (it, at) = (
                &configuration.score_coordinate,
                at.item("configurations", index).key("scoreCoordinate"),
            );
            let score = match (it.type_, &*it.built_in) {
                (ScoreSource::AddOn, _) => Self::AddOn(
                    it.add_on
                        .clone()
                        .ok_or_else(|| FieldError::new(at, "the type AddOn needs addOn"))?,
                ),
                (_, "Steady") => Self::Steady,
                (_, "Balance") => Self::Balance,
                (_, "ResourceAllocatableCPU") => Self::Allocatable("cpu"),
                (_, "ResourceAllocatableMemory") => Self::Allocatable("memory"),
                _ => {
                    let known = "the prioritizer must be Steady, Balance, ResourceAllocatableCPU or ResourceAllocatableMemory";
                    return Err(FieldError::new(at.key("builtIn"), known));
                }
            };
            weights.insert(score, configuration.weight.into());
        }
        weights.retain(|_, weight| *weight != 0);
        Ok(weights)
    }
}

impl<H: Hub> Round<'_, H> {
    /// As many of `clusters` as are wanted. They come in the order of their names, which decides a tie.
    pub(super) fn best(
        &mut self,
        rules: &Rules,
        clusters: Vec<Arc<ManagedCluster>>,
    ) -> Vec<Arc<ManagedCluster>> {
        let Some(wanted) = rules.wanted.filter(|wanted| *wanted < clusters.len()) else {
            return clusters;
        };
        let mut totals = vec![0; clusters.len()];
        for (score, weight) in &rules.weights {
            let values = match score {
                Score::Steady => clusters
                    .iter()
                    .map(|it| BEST * i64::from(self.chosen.contains(name(it))))
                    .collect(),
                Score::Balance => self.balance(&clusters),
                Score::Allocatable(resource) => allocatable(&clusters, resource),
                Score::AddOn(score) => {
                    clusters.iter().map(|it| self.add_on(name(it), score).unwrap_or(0)).collect()
                }
            };
            totals.iter_mut().zip(values).for_each(|(total, value)| *total += weight * value);
        }
        let mut ranked = Vec::from_iter(totals.into_iter().zip(clusters));
        ranked.sort_by_key(|(total, _)| Reverse(*total));
        ranked.into_iter().take(wanted).map(|(_, cluster)| cluster).collect()
    }

    fn balance(&self, clusters: &[Arc<ManagedCluster>]) -> Vec<i64> {
        let (own, pages) = (&self.placement.metadata, self.hub.pages());
        let others = pages.iter().filter(|it| {
            it.metadata.namespace != own.namespace
                || it.labels().get(PLACEMENT_LABEL) != own.name.as_ref()
        });
        let mut counts = HashMap::<_, u32>::new();
        others
            .flat_map(|page| page.clusters())
            .for_each(|cluster| *counts.entry(cluster).or_default() += 1);
        let most = f64::from(counts.values().copied().max().unwrap_or(1));
        let score = |count: &u32| 2 * (BEST as f64 * (0.5 - f64::from(*count) / most)) as i64;
        clusters.iter().map(|it| counts.get(name(it)).map_or(BEST, score)).collect()
    }

    fn add_on(&mut self, cluster: &str, score: &AddOnScore) -> Option<i64> {
        let object =
            self.hub.scores(cluster).into_iter().find(|it| it.name_any() == score.resource_name)?;
        let value = object.status.scores.iter().find(|it| it.name == score.score_name)?.value;
        object
            .status
            .valid_until
            .as_ref()
            .is_none_or(|end| self.lasts(end.0))
            .then_some(value.into())
    }
}

fn allocatable(clusters: &[Arc<ManagedCluster>], resource: &str) -> Vec<i64> {
    let read = |all: &Opaque| {
        let value = all.0.get(resource)?;
        Some(quantity::parse(&value.as_str().map_or_else(|| value.to_string(), str::to_owned))?
            as f64)
    };
    let amount = |it: &Arc<ManagedCluster>| {
        it.status.as_ref().and_then(|it| read(&it.capacity).and(read(&it.allocatable)))
    };
    let amounts = Vec::from_iter(clusters.iter().map(amount));
    let (least, most) = amounts
        .iter()
        .flatten()
        .fold((f64::MAX, f64::MIN), |(least, most), it| (least.min(*it), most.max(*it)));
    let score = |it: f64| {
        if most > least {
            (2.0 * BEST as f64 * ((it - least) / (most - least) - 0.5)) as i64
        } else {
            BEST
        }
    };
    amounts.into_iter().map(|it| it.map_or(0, score)).collect()
}
