//! `kubectl work cluster remove`.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use kube::api::{DeleteParams, DynamicObject, Patch, PatchParams, Preconditions};
use kube::{Api, ResourceExt};
use kubework_api::addon::names::NAME_LABEL;
use kubework_api::names::REPLICA_SET_LABEL;
use serde_json::json;

use super::identity::{self, CREATED, ORIGIN_LABEL};
use crate::commands::delete::tell_what_is_left;
use crate::hub::{self, CLUSTER_LABEL, Hub, HubError, Optional, Work, names};
use crate::render::terminal;
use crate::state::objects;

/// Revoke a cluster's identity, and delete what `cluster add` made
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl work cluster remove edge-1
  kubectl work cluster remove lost-1 --force")]
pub struct Args {
    /// The cluster's name
    #[arg(value_name = "CLUSTER", value_parser = names::cluster)]
    name: String,
    /// Drop the cluster's works too, without the agent's clean-up
    #[arg(long)]
    force: bool,
}

impl Args {
    pub(super) async fn run(self, hub: &Hub) -> Result<()> {
        let name = &self.name;
        let (namespaces, register) = (identity::namespaces(hub), hub::managed_clusters(hub));
        let namespace = hub.call(namespaces.get(name)).await?;
        ensure!(
            origin(&namespace).is_some(),
            "{name} was not added with `kubectl work cluster add`, so it is left alone"
        );
        self.works_to_drop(hub).await?;
        // An agent that still runs could put its finalizer back, or claim a work that is new.
        identity::revoke(hub, name).await?;
        let works = self.works_to_drop(hub).await.with_context(|| {
            format!("the identity is revoked; `kubectl work cluster add {name}` makes a new one")
        })?;
        for work in &works {
            hub.force_delete(work).await?;
            tell_what_is_left(work);
        }
        let mut labels = vec![ORIGIN_LABEL, CLUSTER_LABEL];
        match hub.call(register.get(name)).await.optional() {
            Ok(None) | Err(HubError::NotServed(_)) => {}
            Ok(Some(cluster)) if origin(&cluster) == Some(CREATED) => {
                withdraw(hub, &register, &cluster, &[]).await?
            }
            Ok(Some(cluster)) => {
                withdraw(hub, &register, &cluster, &[ORIGIN_LABEL]).await?;
                labels.pop();
            }
            Err(error) => return Err(error.into()),
        }
        withdraw(hub, &namespaces, &namespace, &labels).await?;
        terminal::println(&format!("{name} removed"));
        Ok(())
    }

    /// The cluster's works, which only `--force` allows it to have.
    async fn works_to_drop(&self, hub: &Hub) -> Result<Vec<Work>> {
        let name = &self.name;
        let works = hub.works_of(name).await?;
        let set = works
            .iter()
            .find_map(|work| work.labels().get(REPLICA_SET_LABEL)?.split_once('.'))
            .filter(|_| !self.force);
        if let Some((namespace, set)) = set {
            bail!(
                "the set {namespace}/{set} has a work on {name}; first change the cluster's labels so that it is not selected, or add --force if the cluster is gone"
            );
        }
        // An add-on would make its deleted work again.
        let addons: BTreeSet<_> = works
            .iter()
            .filter_map(|work| work.metadata.labels.as_ref()?.get(NAME_LABEL))
            .collect();
        let disable: String = (addons.iter())
            .map(|addon| format!("`kubectl work addon disable {addon} --cluster {name}`, then "))
            .collect();
        ensure!(
            works.is_empty() || self.force,
            "{name} still has works ({}); run {disable}`kubectl work delete --all --cluster {name}` first, or add --force if the cluster is gone",
            objects::list(works.iter().map(|work| work.id().name))
        );
        Ok(works)
    }
}

fn origin(object: &DynamicObject) -> Option<&str> {
    object.labels().get(ORIGIN_LABEL).map(String::as_str)
}

/// Deletes what `cluster add` created, and takes these labels off what was there before.
async fn withdraw(
    hub: &Hub,
    api: &Api<DynamicObject>,
    object: &DynamicObject,
    labels: &[&str],
) -> Result<()> {
    let name = object.name_any();
    if origin(object) == Some(CREATED) {
        let same = Preconditions { uid: object.uid(), resource_version: None };
        hub.call(api.delete(&name, &DeleteParams::default().preconditions(same)))
            .await
            .optional()?;
        return Ok(());
    }
    let labels: serde_json::Map<_, _> =
        labels.iter().map(|key| ((*key).to_owned(), json!(null))).collect();
    hub.call(api.patch(
        &name,
        &PatchParams::default(),
        &Patch::Merge(json!({"metadata": {"labels": labels}})),
    ))
    .await?;
    let kind = object.types.as_ref().map_or("object", |types| &types.kind);
    terminal::note(&format!("The {kind} {name} was there before `cluster add`, and stays."));
    Ok(())
}
