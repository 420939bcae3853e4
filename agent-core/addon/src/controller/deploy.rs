//! Reconciling one ManagedClusterAddOn: render, plan, write, report.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use kube::api::PostParams;
use kube::{Api, Resource, ResourceExt};
use kubework_api::addon::names::{self, reason};
use kubework_api::addon::{
    ClusterManagementAddOn, HealthCheck, ManagedClusterAddOn, ManagedClusterAddOnStatus,
};
use kubework_api::cluster::{CLUSTER_JOINED, ManagedCluster};
use kubework_api::{Condition, ManifestWork};
use kubework_manager::controller::is_conflict;
use serde_json::json;
use tokio::time::Instant;

use super::hub::{Hub, RESYNC, is_leaving, is_orphaning, is_owned_by};
use super::key::Key;
use super::write;
use crate::addon::Definition;
use crate::works::{self, Desired, Existing, Place, Plan, Recipe, Role, Situation};
use crate::{Health, Permissions, Target, config};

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
        let target = self.target(&mut status);
        let (desired, registered) = match target {
            Ok(mut target) => {
                let registered = self.register(&mut target, &mut status).await;
                (self.render(&target, &status, &existing).await, registered)
            }
            Err(error) => (Err(error), Ok(())),
        };
        let hosting = self.hosting_cluster();
        let plan = Situation {
            addon: &self.addon,
            desired: desired.as_deref().map_err(|error| format!("{error:#}")),
            existing: &existing,
            cluster_is_gone: self.cluster.is_none(),
            hosting: hosting
                .as_deref()
                .map(|name| (name, self.hub.clusters.get("", name).is_some())),
        }
        .plan();

        self.set_metadata(&plan.hold, &[]).await?;
        // A work may be gone, or have lost its owner, through a deletion that the cache has yet to show.
        let changes_works = !plan.write.is_empty() || !plan.delete.is_empty();
        if changes_works && !write::is_current(&self.api, &*self.addon).await? {
            return Ok(());
        }
        let written = match self.write_works(&plan).await {
            Err(error) if is_conflict(&error) => return Err(error),
            written => written,
        };
        self.report(&mut status, &plan, written.as_ref().err(), &existing);
        let old = json!(self.addon.status.clone().unwrap_or_default());
        self.addon =
            Arc::new(write::patch_status(&self.api, &*self.addon, old, json!(status)).await?);
        written?;
        self.set_metadata(&[], &plan.release).await?;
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
        ];
        self.set_metadata(&[], &ours).await
    }

    fn cluster_name(&self) -> String {
        self.addon.namespace().unwrap_or_default()
    }

    pub(super) fn key(&self) -> Key {
        Key::installation(&self.addon.name_any(), &self.cluster_name())
    }

    pub(super) fn hosting_cluster(&self) -> Option<String> {
        self.definition.options.hosting_cluster(&self.addon)
    }

    /// A cluster with a registration agent has that agent judge Leases. On any other, a work brings
    /// the Lease to the hub.
    pub(super) fn reads_lease(&self) -> bool {
        let has_registration_agent =
            self.cluster.as_ref().is_some_and(|c| c.condition(CLUSTER_JOINED).is_some());
        matches!(self.definition.options.health, Health::Lease) && !has_registration_agent
    }

    /// Gathers what the add-on's code is given, and notes it in `status`.
    pub(super) fn target(&self, status: &mut ManagedClusterAddOnStatus) -> Result<Target> {
        let options = &self.definition.options;
        let supported = Vec::from_iter(options.configs.iter().map(config::type_of));
        let chosen = config::choose(&self.addon, self.hub_wide.as_deref(), &supported);
        let (references, configs) =
            config::resolve(chosen, &status.config_references, &supported, |config| {
                self.hub.config(config)
            });
        status.config_references = references;
        status.supported_configs = supported;
        status.health_check = Some(HealthCheck { mode: options.health.mode() });
        let cluster = self
            .cluster
            .clone()
            .with_context(|| format!("there is no ManagedCluster {}", self.cluster_name()))?;
        let target = Target::new(&self.definition, cluster, self.addon.clone(), configs?)?;
        status.namespace.clone_from(&target.install_namespace);
        Ok(target)
    }

    async fn register(
        &self,
        target: &mut Target,
        status: &mut ManagedClusterAddOnStatus,
    ) -> Result<()> {
        let registration = self.definition.options.registration.as_ref();
        status.registrations =
            registration.map(|r| r.publish(target, &status.registrations)).unwrap_or_default();
        Arc::make_mut(&mut target.addon).status = Some(status.clone());

        let inputs =
            (self.addon.uid(), self.addon.metadata.generation, status.registrations.clone());
        let is_fresh = self
            .hub
            .grants
            .lock()
            .get(&self.key())
            .is_some_and(|(granted, at)| *granted == inputs && at.elapsed() < RESYNC);
        let outcome = match registration.and_then(|registration| registration.grant.as_ref()) {
            Some(grant) if !is_fresh => grant(target.clone()).await.inspect(|permissions| {
                if *permissions == Permissions::Granted {
                    self.hub.grants.lock().insert(self.key(), (inputs, Instant::now()));
                }
            }),
            _ => Ok(Permissions::Granted),
        };
        let (holds, reason, message) = match &outcome {
            _ if registration.is_none() => {
                (true, reason::NO_REGISTRATION, "it needs no registration".into())
            }
            Ok(Permissions::Granted) => {
                (true, reason::PERMISSION_APPLIED, "its agent may register".into())
            }
            Ok(Permissions::Pending) => {
                (false, reason::PERMISSION_PENDING, "its agent's subject is not known yet".into())
            }
            Err(error) => (
                false,
                reason::PERMISSION_FAILED,
                format!("cannot grant its agent's permissions: {error:#}"),
            ),
        };
        self.set(status, Condition::new(names::REGISTRATION_APPLIED, holds, reason, message));
        outcome.map(drop)
    }

    async fn render(
        &self,
        target: &Target,
        status: &ManagedClusterAddOnStatus,
        existing: &[Existing],
    ) -> Result<Vec<Desired>> {
        let manifests =
            self.definition.code.manifests(target).await.context("cannot render its manifests")?;
        let (options, references) = (&self.definition.options, &status.config_references[..]);
        Recipe {
            options,
            target,
            references,
            existing,
            reads_lease: self.reads_lease(),
            limits: self.hub.limits,
        }
        .build(manifests)
    }

    /// Changes the finalizers, and makes the ClusterManagementAddOn an owner.
    async fn set_metadata(&mut self, hold: &[&str], release: &[&str]) -> Result<()> {
        let mut finalizers = self.addon.finalizers().to_vec();
        finalizers.retain(|held| !release.contains(&held.as_str()));
        finalizers.extend(
            hold.iter()
                .map(|&name| name.to_owned())
                .filter(|name| !self.addon.finalizers().contains(name)),
        );
        let mut owners = self.addon.owner_references().to_vec();
        if let Some(hub_wide) = self.hub_wide.as_deref()
            && !is_leaving(hub_wide)
            && !is_owned_by(&*self.addon, hub_wide)
            && owners.iter().all(|owner| owner.controller != Some(true))
        {
            owners.extend(hub_wide.controller_owner_ref(&()));
        }
        if finalizers != self.addon.finalizers() || owners != self.addon.owner_references() {
            let fields = json!({"finalizers": finalizers, "ownerReferences": owners});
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
