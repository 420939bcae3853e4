//! Reconciling one ManagedClusterAddOn: render, plan, write, report.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use kube::api::PostParams;
use kube::{Api, ResourceExt};
use kubework_api::ManifestWork;
use kubework_api::addon::{
    ClusterManagementAddOn, ManagedClusterAddOn, ManagedClusterAddOnStatus, names,
};
use kubework_api::cluster::{CLUSTER_JOINED, ManagedCluster};
use kubework_manager::controller::is_conflict;
use serde_json::json;

use super::hub::{CACHE_LAG, Hub, RESYNC, is_leaving, is_orphaning};
use super::inputs::Inputs;
use super::key::Key;
use super::write;
use crate::definition::{Definition, Prepared};
use crate::works::{self, Desired, Existing, Place, Plan, Recipe, Role, Situation};
use crate::{Health, addon_template, rollout};

pub(super) struct Installation<'a> {
    pub(super) hub: &'a Hub,
    pub(super) api: Api<ManagedClusterAddOn>,
    pub(super) definition: Arc<Definition>,
    pub(super) cluster: Option<Arc<ManagedCluster>>,
    pub(super) hub_wide: Option<Arc<ClusterManagementAddOn>>,
    pub(super) addon: Arc<ManagedClusterAddOn>,
}

impl Installation<'_> {
    pub(super) async fn reconcile(mut self) -> Result<()> {
        let existing = self.hub.works_of(&self.addon.name_any(), &self.cluster_name());
        if self.is_orphaned(&existing).await? {
            return self.let_go(&existing).await;
        }
        let mut status = self.addon.status.clone().unwrap_or_default();
        let Inputs { prepared, waits } = self.inputs(&mut status).await?;
        let (target, mut registered) = (prepared.as_ref().ok().map(|it| it.target.clone()), Ok(()));
        let desired = match prepared {
            Ok(mut prepared) if waits.is_none() => {
                registered = self.register(&mut prepared.target, &mut status).await;
                self.render(&prepared, &status, &existing).await
            }
            _ if waits.is_some() && !is_leaving(&*self.addon) => Ok(Vec::new()),
            // Its hooks go by the configs as they are now.
            Ok(prepared) => self.render(&prepared, &status, &existing).await,
            Err(error) => Err(error),
        };
        let hosting = self.hosting_cluster();
        let plan = Situation {
            addon: &self.addon,
            desired: desired.as_deref().map_err(|error| format!("{error:#}")),
            waits: waits.as_ref(),
            existing: &existing,
            cluster_is_gone: self.cluster.is_none(),
            hosting: hosting
                .as_deref()
                .map(|name| (name, self.hub.clusters.get("", name).is_some())),
        }
        .plan();

        self.set_owner().await?;
        self.set_finalizers(&plan.hold, &[]).await?;
        // A work may be gone, or have lost its owner, through a deletion that the cache has yet to show.
        let changes_works = !plan.write.is_empty() || !plan.delete.is_empty();
        if changes_works && !write::is_current(&self.api, &*self.addon).await? {
            self.hub.queue.add_after(self.key(), CACHE_LAG);
            return Ok(());
        }
        let written = match self.write_works(&plan).await {
            Err(error) if is_conflict(&error) => return Err(error),
            written => written,
        };
        self.echo_options(&mut status, waits.is_none());
        self.report(&mut status, &plan, written.as_ref().err(), &existing, target.as_ref());
        let old = json!(self.addon.status.clone().unwrap_or_default());
        self.addon =
            Arc::new(write::patch_status(&self.api, &*self.addon, old, json!(status)).await?);
        written?;
        self.set_finalizers(&[], &plan.release).await?;
        if is_leaving(&*self.addon) && plan.release.contains(&names::HOSTING_WORKS_FINALIZER) {
            self.revoke_permissions().await?;
        }
        self.hub.queue.add_after(self.key(), RESYNC);
        registered.and(desired.map(drop))
    }

    /// Whether it was deleted with `--cascade=orphan`. Once the collector is done, the only sign is a
    /// work without an owner, which the cache may not show yet.
    async fn is_orphaned(&self, existing: &[Existing]) -> Result<bool> {
        if is_orphaning(&*self.addon) {
            return Ok(true);
        }
        let owned = existing
            .iter()
            .find(|old| old.place == Place::Managed && old.role != Role::Hook && !old.is_leaving());
        let Some(owned) = owned.filter(|_| is_leaving(&*self.addon)) else { return Ok(false) };
        let api = Api::<ManifestWork>::namespaced(self.hub.client.clone(), owned.namespace());
        let current = api.get_metadata_opt(&owned.work.name_any()).await?;
        Ok(current.is_some_and(|work| work.owner_references().is_empty()))
    }

    /// Runs no hook and leaves all works. Hosted ones have no owner to lose, so they get a mark.
    async fn let_go(&mut self, existing: &[Existing]) -> Result<()> {
        for old in existing.iter().filter(|old| old.place == Place::Hosting) {
            let mut work = ManifestWork::clone(&old.work);
            work.annotations_mut().insert(names::ORPHANED_WORK.to_owned(), "true".to_owned());
            // An update, since a manager has no right to patch works.
            let api = Api::namespaced(self.hub.client.clone(), old.namespace());
            api.replace(&work.name_any(), &PostParams::default(), &work).await?;
        }
        let ours = [
            names::PRE_DELETE,
            names::HOSTING_PRE_DELETE_FINALIZER,
            names::HOSTING_WORKS_FINALIZER,
            addon_template::registration::FINALIZER,
        ];
        self.set_finalizers(&[], &ours).await
    }

    pub(super) fn cluster_name(&self) -> String {
        self.addon.namespace().unwrap_or_default()
    }

    pub(super) fn key(&self) -> Key {
        Key::installation(&self.addon.name_any(), &self.cluster_name())
    }

    pub(super) fn hosting_cluster(&self) -> Option<String> {
        self.definition.hosting_cluster(&self.addon, self.cluster.as_deref())
    }

    /// A cluster with a registration agent has that agent judge Leases. On any other, a work brings
    /// the Lease to the hub.
    pub(super) fn reads_lease(&self) -> bool {
        let has_registration_agent =
            self.cluster.as_ref().is_some_and(|c| c.condition(CLUSTER_JOINED).is_some());
        matches!(self.definition.options.health, Health::Lease) && !has_registration_agent
    }

    async fn render(
        &self,
        prepared: &Prepared,
        status: &ManagedClusterAddOnStatus,
        existing: &[Existing],
    ) -> Result<Vec<Desired>> {
        let (manifests, options) = self.definition.render(prepared).await?;
        Recipe {
            options: &options,
            target: &prepared.target,
            references: &status.config_references,
            executor: self.definition.executor.as_ref(),
            existing,
            reads_lease: self.reads_lease(),
            limits: self.hub.limits,
        }
        .build(manifests)
    }

    /// A manager does the same, but there may be none, and then nothing would remove the installation with its add-on.
    async fn set_owner(&mut self) -> Result<()> {
        let hub_wide =
            self.hub_wide.as_deref().filter(|it| !is_leaving(*it) && !self.hub.manages(it));
        if let Some(owner) = hub_wide.and_then(|it| rollout::missing_owner(&self.addon, it)) {
            let owners = [self.addon.owner_references(), &[owner]].concat();
            self.addon = Arc::new(
                write::patch_metadata(&self.api, &*self.addon, json!({"ownerReferences": owners}))
                    .await?,
            );
        }
        Ok(())
    }

    pub(super) async fn set_finalizers(&mut self, hold: &[&str], release: &[&str]) -> Result<()> {
        let mut finalizers = self.addon.finalizers().to_vec();
        finalizers.retain(|held| !release.contains(&held.as_str()));
        finalizers.extend(
            hold.iter()
                .map(|&name| name.to_owned())
                .filter(|name| !self.addon.finalizers().contains(name)),
        );
        if finalizers != self.addon.finalizers() {
            let fields = json!({"finalizers": finalizers});
            self.addon = Arc::new(write::patch_metadata(&self.api, &*self.addon, fields).await?);
        }
        Ok(())
    }

    async fn write_works(&self, plan: &Plan) -> Result<()> {
        let api = |work: &ManifestWork| {
            Api::<ManifestWork>::namespaced(
                self.hub.client.clone(),
                &work.namespace().unwrap_or_default(),
            )
        };
        for work in &plan.write {
            let (api, name, params) = (api(work), work.name_any(), PostParams::default());
            let written = match work.metadata.resource_version {
                Some(_) => api.replace(&name, &params, work).await,
                None => api.create(&params, work).await,
            };
            match written {
                Ok(_) => tracing::info!(work = name, cluster = work.namespace(), "wrote a work"),
                Err(kube::Error::Api(status)) if status.is_already_exists() => {
                    if works::owner_of(&api.get(&name).await?) != works::owner_of(work) {
                        bail!("the work {name} exists, and is not labelled as this add-on's");
                    }
                    return Err(kube::Error::Api(status).into());
                }
                Err(kube::Error::Api(status)) if !status.is_conflict() => {
                    bail!("cannot write the work {name}: {}", status.message)
                }
                Err(error) => {
                    return Err(anyhow!(error).context(format!("cannot write the work {name}")));
                }
            }
        }
        for work in &plan.delete {
            write::delete(&api(work), &**work).await?;
        }
        Ok(())
    }
}
