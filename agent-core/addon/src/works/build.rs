//! The works that an add-on should have on a cluster.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use kube::{Resource, ResourceExt};
use kubework_api::addon::{ConfigReference, names};
use kubework_api::names::SPEC_HASH_ANNOTATION;
use kubework_api::{
    DeleteOption, Executor, Manifest, ManifestConfig, ManifestWork, ManifestWorkSpec,
    PropagationPolicy, ResourceIdentifier, SelectivelyOrphans, UpdateStrategyType, Workload,
};
use kubework_rules::admission::{self, Carrier, Limits};
use kubework_rules::configs::matches;
use kubework_rules::kinds::Catalog;
use kubework_rules::split;
use serde_json::{Value, json};

use super::name::work_name;
use super::objects::{self, Share};
use super::{Existing, Place, Role, configs};
use crate::health::statuses;
use crate::{Options, ProbeField, Target, Updater, config};

/// A work that should exist; a hook, only while the add-on is being deleted.
#[derive(Clone, Debug)]
pub(crate) struct Desired {
    pub(crate) work: ManifestWork,
    pub(crate) place: Place,
    pub(crate) role: Role,
}

/// All that shapes an add-on's works, besides its manifests.
pub(crate) struct Recipe<'a> {
    pub(crate) options: &'a Options,
    pub(crate) target: &'a Target,
    pub(crate) references: &'a [ConfigReference],
    pub(crate) existing: &'a [Existing],
    /// Whether the hub learns of the agent's Lease through a work.
    pub(crate) reads_lease: bool,
    pub(crate) limits: Limits,
    pub(crate) executor: Option<&'a Executor>,
}

impl Recipe<'_> {
    /// The works for these manifests, each of which passes admission.
    pub(crate) fn build(&self, rendered: Vec<Value>) -> Result<Vec<Desired>> {
        let hosting = self.target.hosting_cluster.as_deref();
        let [managed_share, hosting_share] = objects::sort(rendered, hosting.is_some())?;
        let mut works =
            self.works_for(Place::Managed, self.target.cluster_name(), managed_share)?;
        if let Some(hosting) = hosting {
            works.extend(self.works_for(Place::Hosting, hosting, hosting_share)?);
        }
        works.iter().try_for_each(|desired| self.admit(&desired.work))?;
        Ok(works)
    }

    fn works_for(&self, place: Place, namespace: &str, share: Share) -> Result<Vec<Desired>> {
        let here = Vec::from_iter(
            self.existing.iter().filter(|old| old.place == place && old.namespace() == namespace),
        );
        let held = here.iter().filter_map(|old| match old.role {
            Role::Deploy(number) => Some((number, old.work.spec.workload.manifests.as_slice())),
            _ => None,
        });
        let identities = Identities { catalog: Catalog::of(&share.deploy), reported_in: &here };
        let Options { updaters, health, manifest_configs, .. } = self.options;
        let mut specs = Vec::new();
        for (number, manifests) in
            split::split(share.deploy, &BTreeMap::from_iter(held), self.limits.manifest_bytes)?
        {
            let mut manifest_configs =
                configs::merge(updaters, &health.fields(manifests.iter()), manifest_configs);
            manifest_configs.retain(|config| {
                manifests.iter().any(|manifest| identities.may_match(config, manifest))
            });
            let before = here.iter().find(|old| old.role == Role::Deploy(number));
            let delete_option = identities.orphans(&manifests, before.map(|old| &*old.work));
            specs.push((
                Role::Deploy(number),
                ManifestWorkSpec { delete_option, ..spec(manifests, manifest_configs) },
            ));
        }
        if !share.hooks.is_empty() {
            let outcomes = Vec::from_iter(
                share.hooks.iter().map(|hook| ProbeField::well_known(identities.of(hook))),
            );
            let delete_option = identities.orphans(&share.hooks, None);
            let hooks = spec(share.hooks, configs::merge(&[], &outcomes, &[]));
            specs.push((Role::Hook, ManifestWorkSpec { delete_option, ..hooks }));
        }
        if self.reads_lease && (place == Place::Hosting) == self.target.hosting_cluster.is_some() {
            specs.push((Role::Lease, self.lease_reader()));
        }
        Ok(Vec::from_iter(
            specs.into_iter().map(|(role, spec)| self.wrap(place, namespace, role, spec)),
        ))
    }

    fn lease_reader(&self) -> ManifestWorkSpec {
        let (namespace, name) = (&self.target.install_namespace, self.target.addon_name());
        let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"namespace": namespace, "name": name}});
        let probe = ProbeField::lease(namespace, name);
        let read_only = Updater {
            resource: probe.resource.clone(),
            strategy: UpdateStrategyType::ReadOnly.into(),
        };
        spec(vec![lease.into()], configs::merge(&[read_only], &[probe], &[]))
    }

    fn wrap(&self, place: Place, namespace: &str, role: Role, spec: ManifestWorkSpec) -> Desired {
        let (addon, cluster) = (self.target.addon_name(), self.target.cluster_name());
        let spec = ManifestWorkSpec { executor: self.executor.cloned(), ..spec };
        let mut work = ManifestWork::new(&work_name(addon, cluster, place, role), spec);
        work.metadata.namespace = Some(namespace.to_owned());
        work.labels_mut().insert(names::NAME_LABEL.into(), addon.into());
        if namespace == cluster {
            work.owner_references_mut().extend(self.target.addon.controller_owner_ref(&()));
        } else {
            work.labels_mut().insert(names::NAMESPACE_LABEL.into(), cluster.into());
        }
        // Open Cluster Management's manager looks for it on every work but the hook's.
        if let Some(hashes) =
            config::work_annotation(self.references).filter(|_| role != Role::Hook)
        {
            work.annotations_mut().insert(SPEC_HASH_ANNOTATION.into(), hashes);
        }
        Desired { work, place, role }
    }

    fn admit(&self, work: &ManifestWork) -> Result<()> {
        let (name, spec) = (work.name_any(), serde_json::to_string(&work.spec)?);
        let subject = admission::Work {
            carrier: Carrier::Work,
            name: &name,
            annotations: &Default::default(),
            spec: &spec,
        };
        let findings = admission::validate(&subject, None, &self.limits);
        let errors = Vec::from_iter(
            findings.iter().filter(|finding| finding.is_error()).map(ToString::to_string),
        );
        ensure!(errors.is_empty(), "the work {name} would be refused: {}", errors.join("; "));
        Ok(())
    }
}

fn spec(manifests: Vec<Manifest>, manifest_configs: Vec<ManifestConfig>) -> ManifestWorkSpec {
    ManifestWorkSpec {
        workload: Workload { manifests },
        manifest_configs,
        ..ManifestWorkSpec::default()
    }
}

/// What the hub knows of the identifiers of one cluster's objects.
struct Identities<'a> {
    catalog: Catalog,
    reported_in: &'a [&'a Existing],
}

impl Identities<'_> {
    /// The plural of an unknown kind is a guess, until the agent has reported the real one.
    fn of(&self, manifest: &Manifest) -> ResourceIdentifier {
        let identity = self.catalog.identify(manifest);
        let mut reported = self
            .reported_in
            .iter()
            .flat_map(|old| statuses(&old.work))
            .map(|status| &status.resource_meta);
        let real = (!identity.is_certain()).then(|| {
            reported.find(|meta| {
                meta.group == manifest.group()
                    && meta.kind == manifest.kind()
                    && !meta.resource.is_empty()
            })
        });
        match real.flatten() {
            Some(meta) => {
                ResourceIdentifier { resource: meta.resource.clone(), ..identity.identifier }
            }
            None => identity.identifier,
        }
    }

    fn possible(&self, manifest: &Manifest) -> impl Iterator<Item = ResourceIdentifier> + use<> {
        self.of(manifest).in_each_scope(self.catalog.identify(manifest).scope.is_none())
    }

    fn may_match(&self, config: &ManifestConfig, manifest: &Manifest) -> bool {
        let pattern = &config.resource_identifier;
        let mut identity = self.catalog.identify(manifest);
        if !identity.is_certain() {
            identity.identifier.resource.clone_from(&pattern.resource);
            identity.identifier.namespace.clone_from(&pattern.namespace);
        }
        matches(pattern, &identity.identifier)
    }

    fn orphans(
        &self,
        manifests: &[Manifest],
        before: Option<&ManifestWork>,
    ) -> Option<DeleteOption> {
        let marked = manifests
            .iter()
            .filter(|manifest| objects::marker(&manifest.0, names::ORPHAN).is_some());
        let mut orphaning_rules =
            Vec::from_iter(marked.flat_map(|manifest| self.possible(manifest)));
        // The agent goes by the newest spec, so the rule of a removed object outlives its manifest
        // until the agent has let go of the object.
        if let Some(before) = before {
            let present =
                Vec::from_iter(manifests.iter().flat_map(|manifest| self.possible(manifest)));
            let reported = statuses(before).map(|status| status.resource_meta.identifier());
            orphaning_rules.extend(
                reported.filter(|object| before.spec.orphans(object) && !present.contains(object)),
            );
        }
        (!orphaning_rules.is_empty()).then_some(DeleteOption {
            propagation_policy: PropagationPolicy::SelectivelyOrphan,
            selectively_orphans: Some(SelectivelyOrphans { orphaning_rules }),
            ttl_seconds_after_finished: None,
        })
    }
}
