//! Publishing the identities of an add-on's agent, and granting its rights on the hub.

use std::sync::Arc;

use anyhow::{Context, Result};
use kube::{Api, ResourceExt};
use kubework_api::Condition;
use kubework_api::addon::names::{self, reason};
use kubework_api::addon::{ManagedClusterAddOn, ManagedClusterAddOnStatus};
use serde_json::json;
use tokio::time::Instant;

use super::deploy::Installation;
use super::hub::{Hub, RESYNC, is_leaving};
use super::key::Key;
use super::write;
use crate::addon_template::registration::{FINALIZER, revoke};
use crate::definition::Origin;
use crate::{Permissions, Registration, Target, config};

impl Installation<'_> {
    pub(super) async fn register(
        &mut self,
        target: &mut Target,
        status: &mut ManagedClusterAddOnStatus,
    ) -> Result<()> {
        let registration = self.definition.options.registration.clone();
        let outcome = self.publish_and_grant(registration.as_ref(), target, status).await;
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
            Err(error) => (false, reason::PERMISSION_FAILED, format!("{error:#}")),
        };
        self.set(status, Condition::new(names::REGISTRATION_APPLIED, holds, reason, message));
        outcome.map(drop)
    }

    async fn publish_and_grant(
        &mut self,
        registration: Option<&Registration>,
        target: &mut Target,
        status: &mut ManagedClusterAddOnStatus,
    ) -> Result<Permissions> {
        let published =
            registration.map(|it| it.publish(target, &status.registrations)).transpose();
        status.registrations =
            published.context("cannot tell its agent's identities")?.unwrap_or_default();
        Arc::make_mut(&mut target.addon).status = Some(status.clone());

        let Some(grant) = registration.and_then(|it| it.grant.as_ref()) else {
            return self.revoke_permissions().await.map(|()| Permissions::Granted);
        };
        if self.definition.origin == Origin::AddOnTemplate {
            // No finalizer can be added now, so nothing would take new RoleBindings away.
            if is_leaving(&*self.addon) {
                return Ok(Permissions::Granted);
            }
            self.set_finalizers(&[FINALIZER], &[]).await?;
        }
        let hashes = config::hashes(&status.config_references);
        let inputs = (
            self.addon.uid(),
            self.addon.metadata.generation,
            status.registrations.clone(),
            hashes,
        );
        let last = self.hub.grants.lock().get(&self.key()).cloned();
        if last.is_some_and(|(granted, at)| granted == inputs && at.elapsed() < RESYNC) {
            return Ok(Permissions::Granted);
        }
        let permissions =
            grant(target.clone()).await.context("cannot grant its agent's permissions")?;
        if permissions == Permissions::Granted {
            self.hub.grants.lock().insert(self.key(), (inputs, Instant::now()));
        }
        Ok(permissions)
    }

    /// Deletes the RoleBindings that an AddOnTemplate has given it, if there can be any.
    pub(super) async fn revoke_permissions(&mut self) -> Result<()> {
        if self.addon.finalizers().iter().any(|held| held == FINALIZER) {
            revoke(&self.hub.client, &self.addon.name_any(), &self.cluster_name(), &[]).await?;
            self.hub.grants.lock().remove(&self.key());
            self.set_finalizers(&[], &[FINALIZER]).await?;
        }
        Ok(())
    }
}

/// Revokes what an AddOnTemplate has granted to an add-on that is no longer defined by one.
pub(super) async fn revoke_abandoned(hub: &Hub, name: &str, cluster: &str) -> Result<()> {
    let is_abandoned = |addon: &Arc<ManagedClusterAddOn>| {
        hub.manages_all
            && addon.finalizers().iter().any(|held| held == FINALIZER)
            && (is_leaving(&**addon) || hub.hub_wide.get("", name).is_some())
    };
    let Some(addon) = hub.addons.get(cluster, name).filter(is_abandoned) else { return Ok(()) };
    revoke(&hub.client, name, cluster, &[]).await?;
    hub.grants.lock().remove(&Key::installation(name, cluster));
    let others = Vec::from_iter(addon.finalizers().iter().filter(|held| *held != FINALIZER));
    let api = Api::namespaced(hub.client.clone(), cluster);
    write::patch_metadata(&api, &*addon, json!({"finalizers": others})).await.map(drop)
}
