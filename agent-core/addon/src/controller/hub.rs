//! What the controller knows of the hub.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use kube::api::{ApiResource, DynamicObject};
use kube::{Client, Resource, ResourceExt};
use kubework_api::ManifestWork;
use kubework_api::addon::{
    AddOnConfig, ClusterManagementAddOn, ConfigType, ManagedClusterAddOn, RegistrationConfig,
    TemplatedAddOn, names,
};
use kubework_api::cluster::{CLUSTER_NAME_LABEL, ManagedCluster};
use kubework_rules::admission::Limits;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::AddOnManager;
use super::cache::Cache;
use super::queue::Queue;
use crate::addon::Definition;
use crate::template::Templated;
use crate::works::{self, Existing};
use crate::{config, deployment_config_type};

/// Something to reconcile.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Key {
    /// Creating an add-on's ClusterManagementAddOn, once.
    Announce(String),
    /// An add-on's ClusterManagementAddOn, and its TemplatedAddOn.
    HubWide(String),
    /// An add-on on one cluster, whether it is there or not.
    Installation { addon: String, cluster: String },
    /// A certificate request.
    Certificate(String),
}

impl Key {
    pub(super) fn installation(addon: &str, cluster: &str) -> Self {
        Self::Installation { addon: addon.to_owned(), cluster: cluster.to_owned() }
    }
}

/// The ManagedClusterAddOn's uid and generation, and its identities.
pub(super) type GrantInputs = (Option<String>, Option<i64>, Vec<RegistrationConfig>);

pub(super) struct Hub {
    pub(super) client: Client,
    pub(super) definitions: BTreeMap<String, Arc<Definition>>,
    pub(super) serves_templates: bool,
    pub(super) limits: Limits,
    pub(super) queue: Queue<Key>,
    pub(super) clusters: Cache<ManagedCluster>,
    pub(super) hub_wide: Cache<ClusterManagementAddOn>,
    /// Grouped by name.
    pub(super) addons: Cache<ManagedClusterAddOn>,
    pub(super) templates: Cache<TemplatedAddOn>,
    /// Grouped by [`installation_group`].
    pub(super) works: Cache<ManifestWork>,
    /// Grouped by [`installation_group`].
    pub(super) requests: Cache<CertificateSigningRequest>,
    pub(super) configs: HashMap<ConfigType, (ApiResource, Cache<DynamicObject>)>,
    /// For what, and when, each installation's permissions were last granted.
    pub(super) grants: Mutex<HashMap<Key, (GrantInputs, Instant)>>,
}

pub(super) fn installation_group((addon, cluster): (&str, &str)) -> String {
    format!("{addon}/{cluster}")
}

/// The add-on and the cluster that a certificate request's labels name.
pub(super) fn requester_of(request: &CertificateSigningRequest) -> Option<(&str, &str)> {
    Some((request.labels().get(names::NAME_LABEL)?, request.labels().get(CLUSTER_NAME_LABEL)?))
}

pub(super) fn is_leaving(object: &impl Resource) -> bool {
    object.meta().deletion_timestamp.is_some()
}

/// Whether `kubectl delete --cascade=orphan` has hit it, and the collector is not done with that yet.
pub(super) fn is_orphaning(object: &impl Resource) -> bool {
    is_leaving(object) && object.finalizers().iter().any(|name| name == "orphan")
}

pub(super) fn is_owned_by(object: &impl Resource, owner: &impl Resource) -> bool {
    object
        .owner_references()
        .iter()
        .any(|reference| Some(&reference.uid) == owner.meta().uid.as_ref())
}

impl Hub {
    pub(super) fn new(
        AddOnManager { client, definitions, serves_templates, limits, .. }: AddOnManager,
    ) -> Self {
        let config_types =
            definitions.values().flat_map(|definition| definition.options.configs.clone());
        let config_types = config_types.chain(serves_templates.then(deployment_config_type));
        Self {
            configs: config_types
                .map(|resource| (config::type_of(&resource), (resource, Cache::new())))
                .collect(),
            client,
            definitions,
            serves_templates,
            limits,
            queue: Queue::new(),
            clusters: Cache::new(),
            hub_wide: Cache::new(),
            addons: Cache::grouped_by(ResourceExt::name_any),
            templates: Cache::new(),
            works: Cache::grouped_by(|work| {
                works::owner_of(work).map(installation_group).unwrap_or_default()
            }),
            requests: Cache::grouped_by(|request| {
                requester_of(request).map(installation_group).unwrap_or_default()
            }),
            grants: Mutex::default(),
        }
    }

    /// The add-on of this name, if it is ours to manage.
    pub(super) fn definition(&self, name: &str) -> Option<Arc<Definition>> {
        let templated =
            || Some(Arc::new(Definition::new(Templated(self.template_in_force(name)?))));
        self.definitions.get(name).cloned().or_else(templated)
    }

    /// A template gets its finalizer once it has created its ClusterManagementAddOn.
    pub(super) fn template_in_force(&self, name: &str) -> Option<Arc<TemplatedAddOn>> {
        self.templates.get("", name).filter(|template| {
            template.finalizers().iter().any(|finalizer| finalizer == names::TEMPLATE_FINALIZER)
                && !self.is_name_taken(template)
        })
    }

    pub(super) fn is_name_taken(&self, template: &TemplatedAddOn) -> bool {
        let name = template.name_any();
        self.definitions.contains_key(&name)
            || self.hub_wide.get("", &name).is_some_and(|other| !is_owned_by(&*other, template))
    }

    /// The names of all add-ons that may be ours.
    pub(super) fn names(&self) -> Vec<String> {
        self.definitions
            .keys()
            .cloned()
            .chain(self.templates.all().iter().map(|template| template.name_any()))
            .collect()
    }

    pub(super) fn works_of(&self, addon: &str, cluster: &str) -> Vec<Existing> {
        self.works
            .group(&installation_group((addon, cluster)))
            .into_iter()
            .filter_map(Existing::recognise)
            .collect()
    }

    /// The works of an add-on on all clusters.
    pub(super) fn all_works_of(&self, addon: &str) -> Vec<Existing> {
        let labelled = self
            .works
            .all()
            .into_iter()
            .filter(|work| works::owner_of(work).is_some_and(|(name, _)| name == addon));
        labelled.filter_map(Existing::recognise).collect()
    }

    pub(super) fn config(&self, config: &AddOnConfig) -> Option<Arc<DynamicObject>> {
        self.configs.get(&config.type_)?.1.get(&config.at.namespace, &config.at.name)
    }
}
