//! What an installation renders from, and whether it may: the add-on's side of a roll-out.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use kube::ResourceExt;
use kubework_api::addon::{HealthCheck, ManagedClusterAddOnStatus, names};

use super::deploy::Installation;
use super::hub::is_leaving;
use super::revisions;
use crate::definition::{Origin, Prepared};
use crate::template::{Revision, Templated};
use crate::works::Wait;
use crate::{Config, addon_template, config};

pub(super) struct Inputs {
    /// From the configs as they are now.
    pub(super) prepared: Result<Prepared>,
    /// Why its works must stay as they are, if they must.
    pub(super) waits: Option<Wait>,
}

impl Installation<'_> {
    /// Gathers what the add-on's code is given, notes it in `status`, and takes the definition that the
    /// cluster's references stand for.
    pub(super) async fn inputs(
        &mut self,
        status: &mut ManagedClusterAddOnStatus,
    ) -> Result<Inputs> {
        status.supported_configs = self.definition.config_types();
        let is_managed_here = self.hub_wide.as_deref().is_some_and(|it| self.hub.manages(it));
        let own = &self.addon.spec.configs;
        let hashed_here = if is_managed_here { &[][..] } else { own };
        // A default is for whichever process reads its type, so only one that was asked for is a mistake.
        let may_ignore = |it: &_| {
            !own.contains(it)
                && self
                    .hub_wide
                    .as_deref()
                    .is_none_or(|all| config::defaults(all).any(|default| default == it))
        };
        let look_up = |config: &_| self.hub.config(config);
        let resolved = config::resolve(
            &mut status.config_references,
            hashed_here,
            &status.supported_configs,
            may_ignore,
            look_up,
        );
        let lost = self.take_revision(is_managed_here).await?;
        let changed = resolved.changed.map(|config| {
            format!(
                "the config {config} has changed, and no manager has given this cluster its turn"
            )
        });
        let unconfigured = self.why_unconfigured();
        let prepared = match (resolved.configs, &unconfigured) {
            (_, Some(why)) => Err(anyhow!("{why}")),
            (Ok(configs), _) => self.prepare(configs).await,
            (Err(error), _) => Err(error),
        };
        status.health_check = Some(HealthCheck { mode: self.definition.options.health.mode() });
        let is_known_to_wait = is_managed_here
            || self.addon.condition(names::CONFIGURED).is_some_and(|it| !it.is_true());
        let waits = unconfigured
            .or(changed)
            .or(lost)
            .map(|why| Wait { why, is_known_to_manager: is_known_to_wait });
        if let Some(prepared) = prepared.as_ref().ok().filter(|_| waits.is_none()) {
            status.namespace.clone_from(&prepared.target.install_namespace);
        }
        Ok(Inputs { prepared, waits })
    }

    async fn prepare(&mut self, configs: Vec<Config>) -> Result<Prepared> {
        if self.definition.origin == Origin::AddOnTemplate {
            let spec = addon_template::chosen(&configs)?;
            let definition =
                addon_template::definition(&self.addon.name_any(), spec, Some(&self.hub.client));
            if definition.options.registration.is_some() {
                self.hub.needs_requests.notify_one();
            }
            self.definition = Arc::new(definition);
        }
        let cluster = self.cluster.clone();
        let cluster = cluster
            .with_context(|| format!("there is no ManagedCluster {}", self.cluster_name()))?;
        self.definition.prepare(cluster, self.addon.clone(), configs).await
    }

    /// Takes the revision of a TemplatedAddOn that the cluster has been given, or says why it cannot.
    async fn take_revision(&mut self, is_managed_here: bool) -> Result<Option<String>> {
        let template = self.hub.template_in_force(&self.addon.name_any());
        let Some(template) = template.filter(|_| self.definition.origin == Origin::TemplatedAddOn)
        else {
            return Ok(None);
        };
        // With no manager left to give it a turn, this is the only way to mend a hook.
        if self.hub_wide.is_none() {
            return Ok(Some("its ClusterManagementAddOn has gone".to_owned()));
        }
        let given = config::desired(config::references_of(&self.addon))
            .find(|(it, _)| it.type_ == config::template_type());
        let Some((_, hash)) = given else {
            return Ok(is_managed_here
                .then(|| "it has yet to be given a revision of the add-on".to_owned()));
        };
        let Some(revision) = revisions::find(self.hub, &template, hash).await? else {
            return Ok(Some(format!(
                "the hub no longer has the revision {} of the add-on",
                Revision::name_of(hash)
            )));
        };
        self.definition =
            Arc::new(Templated { template, revision, sandbox: self.hub.sandbox.clone() }.into());
        Ok(None)
    }

    /// A cluster with no references may lack them for a while, as after a restore without status. Rendered
    /// then, it would lose what its configs add.
    fn why_unconfigured(&self) -> Option<String> {
        let references = config::references_of(&self.addon);
        let hub_wide =
            self.hub_wide.as_deref().filter(|it| references.is_empty() && !is_leaving(*it))?;
        let supported = self.definition.config_types();
        let may_have_any = !self.addon.spec.configs.is_empty()
            || config::defaults(hub_wide).any(|it| supported.contains(&it.type_))
            || (hub_wide.has_placements() && !supported.is_empty());
        match self.addon.condition(names::CONFIGURED) {
            Some(configured) => (!configured.is_true()).then(|| configured.message.clone()),
            None => may_have_any.then(|| "no add-on manager has chosen its configs yet".to_owned()),
        }
    }

    /// The generation that its conditions can speak of: not a new one, until that has had its turn.
    pub(super) fn observed_generation(&self) -> Option<i64> {
        let referenced =
            Vec::from_iter(config::desired(config::references_of(&self.addon)).map(|(it, _)| it));
        let configured = self.addon.condition(names::CONFIGURED);
        let seen = configured.and_then(|it| it.observed_generation);
        let has_had_turn = self.addon.spec.configs.iter().all(|it| referenced.contains(it))
            && seen.is_none_or(|it| Some(it) == self.addon.metadata.generation);
        match has_had_turn {
            true => self.addon.metadata.generation,
            false => self
                .addon
                .condition(names::MANIFEST_APPLIED)
                .and_then(|it| it.observed_generation)
                .or(Some(0)),
        }
    }
}
