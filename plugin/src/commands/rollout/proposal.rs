//! All that `rollout apply` would write, worked out and checked before any of it is.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use kube::ResourceExt;
use kubework_api::fleet::names::work_name;
use kubework_api::fleet::options::{self, SetOptions};
use kubework_api::fleet::report::{Phase, Report};
use kubework_api::names::INSTALLED_ANNOTATION;
use kubework_api::options::WorkOptions;
use kubework_rules::admission::{FleetKind, inspect_fleet};
use serde_json::json;

use super::take_over;
use crate::author::{AuthorArgs, Basis, Composed, has_run_hooks};
use crate::fleet::{
    PlacementChange, Preview, SET, Set, SetHandle, StrategyArgs, is_others, set_argument,
};
use crate::hub::{self, Hub, HubError, TargetArgs, WorkId};
use crate::render::terminal;
use crate::state::changes::Change;
use crate::state::objects;

#[derive(clap::Args)]
#[command(mut_arg("name", |it| it.value_name(SET).value_parser(set_argument).required(true).help("The set; its namespace is the context's by default")))]
pub struct ProposalArgs {
    /// Make the works of this name that `apply` has put on the chosen clusters the set's; no object is recreated
    #[arg(long)]
    take_over: bool,
    #[command(flatten)]
    author: AuthorArgs,
    #[command(flatten)]
    strategy: StrategyArgs,
}

pub struct Proposal<'h> {
    pub handle: SetHandle<'h>,
    pub old: Option<Set>,
    pub new: Set,
    pub composed: Composed,
    pub placement: PlacementChange,
    /// `None` for someone who may not list the clusters.
    pub preview: Option<Preview>,
    /// The works that the set takes over.
    pub taken: Vec<WorkId>,
    /// What becomes of the objects that those have, and the template does not.
    pub dropped: Vec<Change>,
}

impl ProposalArgs {
    pub async fn work_out<'h>(self, hub: &'h Hub, clusters: &TargetArgs) -> Result<Proposal<'h>> {
        let handle = SetHandle::new(hub, self.author.argument().unwrap_or_default());
        let old = handle.find().await?;
        ensure!(
            old.as_ref().is_none_or(|it| it.metadata.deletion_timestamp.is_none()),
            "the set is being deleted"
        );
        let draft =
            self.author.read_for_set(&handle.name, is_installed(&handle, old.as_ref()).await?)?;
        let placement =
            PlacementChange::of(&handle, old.as_ref(), clusters, &self.strategy).await?;
        let looked = async {
            let preview = Preview::of(&handle, &placement).await?;
            Ok((take_over::candidates(&handle, old.is_some(), &preview).await?, Some(preview)))
        };
        let (taken, preview) = match looked.await {
            Err(HubError::Forbidden(_)) if !self.take_over => {
                terminal::warn(
                    "you may not list all clusters and works, so there is no telling which are selected, or have the application already",
                );
                (Vec::new(), None)
            }
            looked => looked?,
        };
        ensure!(
            self.take_over || taken.is_empty(),
            "the set would fight over objects with {}; --take-over makes them the set's",
            objects::list(&taken)
        );
        let stored = match &old {
            Some(old) => Some(handle.content(old).await?),
            None => None,
        };
        let basis = stored
            .as_ref()
            .map(Basis::Set)
            .or(taken.first().map(Basis::Work))
            .unwrap_or(Basis::Nothing);
        let mut composed = draft.compose_set(hub, basis).await?;
        let alike = hub::for_each(&taken, async |id| {
            draft.check_alike(hub, id, &composed.after).await.context("cannot take the work over")
        })
        .await;
        ensure!(alike.len() == taken.len(), "nothing was changed");
        let dropped =
            BTreeMap::from_iter(alike.into_iter().flatten().map(|it| (it.title.clone(), it)))
                .into_values()
                .collect();
        self.strategy.annotate(&mut composed.content.annotations);

        let mut new = old.clone().unwrap_or_default();
        (new.metadata.namespace, new.metadata.name, new.status) =
            (Some(handle.namespace.clone()), Some(handle.name.clone()), None);
        new.metadata.labels = Some(composed.content.labels.clone()).filter(|it| !it.is_empty());
        new.metadata.annotations =
            Some(composed.content.annotations.clone()).filter(|it| !it.is_empty());
        (new.spec.manifest_work_template, new.spec.placement_refs) =
            ((&composed.content.template).into(), placement.references.clone());
        let proposal = Proposal { handle, old, new, composed, placement, preview, taken, dropped };
        proposal.check().await?;
        Ok(proposal)
    }
}

/// Whether a cluster has run the set's install hooks, so that a change is an upgrade.
async fn is_installed(handle: &SetHandle<'_>, set: Option<&Set>) -> Result<bool> {
    let Some(set) = set.filter(|it| it.annotations().contains_key(INSTALLED_ANNOTATION)) else {
        return Ok(false);
    };
    if Report::of(set).is_some_and(|it| it.count(Phase::Succeeded) + it.count(Phase::Soaking) > 0) {
        return Ok(true);
    }
    for id in handle.whole_works(true).await? {
        if handle.hub.find(&id).await?.is_some_and(|it| has_run_hooks(&it)) {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Proposal<'_> {
    /// Whether the command can change which clusters the set has, or their groups.
    pub fn changes_clusters(&self) -> bool {
        let names =
            |set: &Set| Vec::from_iter(set.spec.placement_refs.iter().map(|it| it.name.clone()));
        self.placement.changes_something() || self.old.as_ref().map(names) != Some(names(&self.new))
    }

    /// What only kubework's controller heeds. Without it a gate is passed, and further parts are pruned.
    fn needs_of_our_controller(&self) -> Vec<&'static str> {
        let template = self.new.spec.manifest_work_template.to_json();
        let mut manifests = template["workload"]["manifests"].as_array().into_iter().flatten();
        let has_values = manifests.any(|it| !it["metadata"]["annotations"][options::SET].is_null());
        let is_stated =
            |key: &&str| *key != INSTALLED_ANNOTATION && self.new.annotations().contains_key(*key);
        (options::keys().filter(is_stated))
            .chain(has_values.then_some(options::SET))
            .chain((!self.taken.is_empty()).then_some("--take-over"))
            .collect()
    }

    async fn check(&self) -> Result<()> {
        let (new, old) = (json!(self.new), self.old.as_ref().map(|it| json!(it)));
        if let Some(fault) =
            inspect_fleet(FleetKind::ReplicaSet, &new, old.as_ref()).iter().find(|it| it.is_error())
        {
            bail!("{fault}");
        }
        if self.old.as_ref().is_some_and(is_others) {
            let needs = self.needs_of_our_controller();
            ensure!(
                needs.is_empty(),
                "Open Cluster Management's controller runs this set, and would ignore {}",
                objects::list(needs)
            );
        }
        let (options, annotations) =
            (SetOptions::parse(self.new.annotations())?, self.new.annotations().iter());
        if options.paused {
            terminal::warn(
                "the set is paused, so no work changes until `kubectl work rollout resume`",
            );
        }
        for name in
            WorkOptions::parse(annotations.map(|(key, value)| (&**key, &**value)))?.depends_on
        {
            let other =
                SetHandle { hub: self.handle.hub, namespace: self.handle.namespace.clone(), name };
            if let Ok(Some(_)) = other.find().await {
                let mut names = BTreeSet::from_iter(
                    other.whole_works(true).await.into_iter().flatten().map(|it| it.name),
                );
                names.insert(work_name(&other.namespace, &other.name));
                terminal::warn(&format!(
                    "--depends-on names works, and those of the set {other} are named {}",
                    objects::list(names)
                ));
            }
        }
        let Some(preview) = &self.preview else { return Ok(()) };
        if let Some(name) = options
            .approve_before
            .difference(&preview.groups)
            .next()
            .filter(|_| self.placement.own.is_some())
        {
            bail!(
                "there is no group {name:?} to approve; the groups are {}",
                objects::list(preview.groups.iter().filter(|it| !it.is_empty()))
            );
        }
        if preview.selected.is_empty() {
            terminal::warn(&format!(
                "no cluster is selected. {}",
                preview.remark.as_deref().unwrap_or("The Placement has no decisions")
            ));
        }
        let has_none = |group: &&String| {
            group.starts_with("canary")
                && !preview.selected.is_empty()
                && !preview.selected.values().any(|it| it == *group)
        };
        for group in preview.groups.iter().filter(has_none) {
            terminal::warn(&format!(
                "no selected cluster is in the group {group}, so the roll-out will stop there"
            ));
        }
        Ok(())
    }

    /// Sends the set. Writes of its status and finalizer since it was read are no conflict.
    pub async fn store_set(&self, dry_run: bool, as_of: Option<&Set>) -> Result<Set> {
        let authored = |it: &Set| {
            (it.uid(), it.metadata.generation, it.labels().clone(), it.annotations().clone())
        };
        hub::retry_on_conflict(async || {
            let mut new = self.new.clone();
            if let Some(read) = as_of {
                let live = self.handle.get().await?;
                ensure!(
                    authored(&live) == authored(read),
                    "someone has changed the set meanwhile; run the command again"
                );
                (new.metadata.resource_version, new.metadata.finalizers) =
                    (live.metadata.resource_version, live.metadata.finalizers);
            }
            match self.handle.store(&new, dry_run).await {
                Err(HubError::NoCluster(namespace)) => {
                    bail!("the hub has no namespace {namespace}")
                }
                stored => Ok(stored?),
            }
        })
        .await
    }
}
