//! The Placement that goes with a set, and the binding that it needs.

use anyhow::{Context, Result, bail, ensure};
use kube::api::{ListParams, Patch, PatchParams, PostParams};
use kube::{Resource, ResourceExt};
use kubework_api::cluster::{UNAVAILABLE, UNREACHABLE};
use kubework_api::fleet::names::{GLOBAL_CLUSTER_SET, MISCONFIGURED, OWNER_SET_LABEL};
use kubework_api::fleet::{ManagedClusterSetBinding, Placement, PlacementRef};
use kubework_rules::admission::{FleetKind, inspect_fleet};
use serde_json::{from_value, json};

use super::strategy::field;
use super::{Set, SetHandle, StrategyArgs, selector};
use crate::hub::{FIELD_MANAGER, HubError, Optional, TargetArgs};

/// The group of the clusters that are no canaries.
const REST: &str = "rest";

/// What a command does to the choice of a set's clusters.
pub struct PlacementChange {
    /// The set's references, with their strategies.
    pub references: Vec<PlacementRef>,
    /// The set's own Placement before and after, unless it refers to others'.
    pub own: Option<(Option<Placement>, Placement)>,
    /// The one to create.
    pub binding: Option<ManagedClusterSetBinding>,
}

impl PlacementChange {
    pub async fn of(
        handle: &SetHandle<'_>,
        old: Option<&Set>,
        clusters: &TargetArgs,
        flags: &StrategyArgs,
    ) -> Result<Self> {
        let mut references = old.map(|it| it.spec.placement_refs.clone()).unwrap_or_default();
        let selects = !clusters.named().is_empty() || clusters.selector().is_some();
        let wanted = match clusters.placement() {
            Some(_) if selects => {
                bail!("--placement cannot be combined with --cluster or --cluster-selector")
            }
            Some((namespace, _)) if *namespace != handle.namespace => bail!(
                "a set must be in its Placement's namespace: name it {namespace}/{}",
                handle.name
            ),
            Some((_, name)) => Some(name),
            None => selects.then_some(&handle.name),
        };
        if let Some(name) = wanted {
            ensure!(
                references.len() < 2,
                "the set has several Placements; edit those, or the set, with kubectl"
            );
            references.resize(1, PlacementRef::default());
            references[0].name.clone_from(name);
        }
        ensure!(
            !references.is_empty(),
            "choose the set's clusters with --cluster-selector, --cluster or --placement"
        );
        references.iter_mut().for_each(|it| flags.edit(&mut it.rollout_strategy));

        let mut stored = Vec::new();
        for PlacementRef { name, .. } in &references {
            stored.push(
                match handle.hub.call(handle.api::<Placement>().get(name)).await.optional() {
                    Err(HubError::NotServed(_)) => bail!(
                        "the hub has no Placements; set placement.enabled in the work-hub chart"
                    ),
                    found => found?,
                },
            );
        }
        let is_own = |it: &Placement| it.labels().get(OWNER_SET_LABEL) == Some(&handle.name);
        let old = match &stored[..] {
            [Some(it)] if is_own(it) => Some(it.clone()),
            [None] if selects => None,
            _ => {
                let shapes = selects
                    || flags.canary_names().is_some()
                    || flags.group_size.is_some()
                    || flags.cluster_set.is_some();
                let missing = references.iter().zip(&stored).find(|(_, it)| it.is_none());
                ensure!(
                    missing.is_none(),
                    "there is no Placement {}/{}",
                    handle.namespace,
                    missing.map_or("", |(it, _)| &it.name)
                );
                ensure!(
                    !shapes,
                    "the Placement {} was not made for this set, so no flag changes its clusters or groups; use --placement and --mandatory-group",
                    references[0].name
                );
                return Ok(Self { references, own: None, binding: None });
            }
        };
        let new = edited(handle, old.clone(), clusters, flags)?;
        if let Some(fault) =
            inspect_fleet(FleetKind::Placement, &json!(new), None).iter().find(|it| it.is_error())
        {
            bail!("{}", fault.message);
        }
        Ok(Self { references, binding: binding(handle, flags).await?, own: Some((old, new)) })
    }

    /// Whether it writes anything.
    pub fn changes_something(&self) -> bool {
        self.binding.is_some()
            || self
                .own
                .as_ref()
                .is_some_and(|(old, new)| old.as_ref().is_none_or(|old| old.spec != new.spec))
    }

    /// Whether the Placement's scheduler does not say which generation it has seen, as Open Cluster
    /// Management's does not. The set's controller then takes the old decisions for the new.
    pub fn lacks_observed_generation(&self) -> bool {
        let Some((Some(old), _)) = &self.own else { return false };
        old.condition(MISCONFIGURED).is_some_and(|it| it.observed_generation.is_none())
    }

    pub async fn store(&self, handle: &SetHandle<'_>, dry_run: bool) -> Result<()> {
        let params = PostParams { dry_run, field_manager: Some(FIELD_MANAGER.into()) };
        if let Some(binding) = &self.binding {
            let what = || {
                format!(
                    "cannot bind the cluster set {} to the namespace {}",
                    binding.name_any(),
                    handle.namespace
                )
            };
            handle.hub.call(handle.api().create(&params, binding)).await.with_context(what)?;
        }
        let written = match &self.own {
            Some((None, new)) => handle.hub.call(handle.api().create(&params, new)).await,
            Some((Some(old), new)) if old.spec != new.spec => {
                let patch = from_value(json!([
                    {"op": "test", "path": "/metadata/generation", "value": old.metadata.generation},
                    {"op": "add", "path": "/spec", "value": new.spec},
                ]))?;
                let params = PatchParams {
                    dry_run,
                    field_manager: params.field_manager,
                    ..PatchParams::default()
                };
                handle
                    .hub
                    .call(handle.api::<Placement>().patch(
                        &handle.name,
                        &params,
                        &Patch::Json::<()>(patch),
                    ))
                    .await
            }
            _ => return Ok(()),
        };
        written.map(drop).context("cannot write the set's Placement")
    }

    /// Has the hub's garbage collector delete the Placement with the set.
    pub async fn tie_to(&self, handle: &SetHandle<'_>, set: &Set) -> Result<()> {
        if self.own.as_ref().is_some_and(|(_, it)| !super::is_owned_by(it, set)) {
            let patch = Patch::Merge(json!({"metadata": handle.owned(Some(set), &handle.name)}));
            handle
                .hub
                .call(handle.api::<Placement>().patch(
                    &handle.name,
                    &PatchParams::default(),
                    &patch,
                ))
                .await?;
        }
        Ok(())
    }
}

fn edited(
    handle: &SetHandle<'_>,
    old: Option<Placement>,
    clusters: &TargetArgs,
    flags: &StrategyArgs,
) -> Result<Placement> {
    let (is_new, mut new) = (old.is_none(), old.unwrap_or_default());
    if is_new {
        new.metadata = from_value(handle.owned(None, &handle.name))?;
        // An offline cluster then stays in its group, and the set shows it there.
        new.spec.tolerations = from_value(
            [UNREACHABLE, UNAVAILABLE].map(|key| json!({"key": key, "operator": "Exists"})).into(),
        )?;
    }
    let by_labels = clusters
        .selector()
        .map(selector::parse)
        .transpose()
        .map_err(|why| anyhow::anyhow!("--cluster-selector: {why}"))?;
    // Names are DNS labels, so JSON's quotes are CEL's. An expression has a limit, and any predicate will do.
    let names = Vec::from_iter(clusters.named());
    let by_name = names.chunks(50).map(|it| json!({"celSelector": {"celExpressions": [format!("managedCluster.metadata.name in {}", json!(it))]}}));
    let selectors = by_labels.map(|it| json!({"labelSelector": it})).into_iter().chain(by_name);
    let predicates = Vec::from_iter(selectors.map(|it| json!({"requiredClusterSelector": it})));
    if !predicates.is_empty() {
        new.spec.predicates = from_value(predicates.into())?;
    }
    let groups = &mut new.spec.decision_strategy.group_strategy;
    if let Some(canaries) = flags.canary_names().or(is_new.then(Vec::new)) {
        let canaries = canaries.into_iter().zip(&flags.canary).map(
            |(name, it)| json!({"groupName": name, "groupClusterSelector": {"labelSelector": it}}),
        );
        groups.decision_groups = from_value(
            canaries.chain([json!({"groupName": REST, "groupClusterSelector": {}})]).collect(),
        )?;
    }
    if flags.group_size.is_some()
        || flags.ends_batches() && groups.clusters_per_decision_group.is_some()
    {
        groups.clusters_per_decision_group = Some(field(
            flags.group_size.unwrap_or(kubework_api::fleet::options::Share::Percent(100)),
        ));
    }
    flags.cluster_set.iter().for_each(|name| new.spec.cluster_sets = vec![name.clone()]);
    Ok(new)
}

/// A binding widens every Placement of its namespace that names no cluster set, so none is added unasked to those of others.
async fn binding(
    handle: &SetHandle<'_>,
    flags: &StrategyArgs,
) -> Result<Option<ManagedClusterSetBinding>> {
    let bound =
        handle.hub.list(&handle.api::<ManagedClusterSetBinding>(), ListParams::default()).await?;
    let name = match &flags.cluster_set {
        Some(name) if bound.iter().all(|it| it.name_any() != *name) => name,
        None if bound.is_empty() => {
            let placements =
                handle.hub.list(&handle.api::<Placement>(), ListParams::default()).await?;
            let other = placements
                .iter()
                .find(|it| it.spec.cluster_sets.is_empty() && it.name_any() != handle.name);
            ensure!(
                other.is_none(),
                "the namespace binds no cluster set, and a binding would give clusters to the Placement {} too; --cluster-set={GLOBAL_CLUSTER_SET} adds it anyway",
                other.map(ResourceExt::name_any).unwrap_or_default()
            );
            GLOBAL_CLUSTER_SET
        }
        _ => return Ok(None),
    };
    let mut binding = ManagedClusterSetBinding::new(name, from_value(json!({"clusterSet": name}))?);
    binding.meta_mut().namespace = Some(handle.namespace.clone());
    Ok(Some(binding))
}
