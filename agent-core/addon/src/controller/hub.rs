//! What the controller knows of the hub.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use kube::api::DynamicObject;
use kube::{Client, Resource, ResourceExt};
use kubework_api::ManifestWork;
use kubework_api::addon::{
    AddOnConfig, ClusterManagementAddOn, ConfigType, ManagedClusterAddOn, RegistrationConfig,
    TemplatedAddOn, names,
};
use kubework_api::cluster::{CLUSTER_NAME_LABEL, ManagedCluster};
use kubework_manager::Recorder;
use kubework_manager::controller::{Collection, Priority, Queue, Store, Watcher};
use kubework_rules::admission::Limits;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::key::Key;
use crate::addon::Definition;
use crate::template::{Sandbox, Templated};
use crate::works::{self, Existing};
use crate::{config, deployment_config_type};

/// How often an add-on is looked at without a cause, for what its code reads that is not watched.
pub(super) const RESYNC: Duration = Duration::from_secs(600);

/// What a manager was told.
pub(crate) struct Settings {
    pub(crate) client: Client,
    pub(crate) definitions: BTreeMap<String, Arc<Definition>>,
    pub(crate) serves_templates: bool,
    pub(crate) sandbox: Option<Sandbox>,
    pub(crate) limits: Limits,
    pub(crate) events: Option<Recorder>,
}

/// The ManagedClusterAddOn's uid and generation, and its identities.
pub(super) type GrantInputs = (Option<String>, Option<i64>, Vec<RegistrationConfig>);

pub(super) struct Hub {
    pub(super) client: Client,
    pub(super) definitions: BTreeMap<String, Arc<Definition>>,
    pub(super) serves_templates: bool,
    pub(super) limits: Limits,
    pub(super) sandbox: Option<Sandbox>,
    pub(super) events: Option<Recorder>,
    pub(super) queue: Arc<Queue<Key>>,
    pub(super) clusters: Store<ManagedCluster>,
    pub(super) hub_wide: Store<ClusterManagementAddOn>,
    /// Indexed by name.
    pub(super) addons: Store<ManagedClusterAddOn>,
    pub(super) templates: Store<TemplatedAddOn>,
    /// Indexed by [`installation_group`].
    pub(super) works: Store<ManifestWork>,
    /// Indexed by [`installation_group`].
    pub(super) requests: Store<CertificateSigningRequest>,
    pub(super) configs: HashMap<ConfigType, Store<DynamicObject>>,
    /// For what, and when, each installation's permissions were last granted.
    pub(super) grants: Mutex<HashMap<Key, (GrantInputs, Instant)>>,
    /// The add-ons whose templates ran into a limit when they were last rendered.
    pub(super) over_limit: Mutex<HashSet<String>>,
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
    pub(super) fn new(settings: Settings) -> Self {
        let Settings { client, definitions, serves_templates, sandbox, limits, events } = settings;
        let watcher = |collection| Watcher::new(client.clone(), collection);
        let ours = match serves_templates {
            true => names::NAME_LABEL.to_owned(),
            false => format!(
                "{} in ({})",
                names::NAME_LABEL,
                Vec::from_iter(definitions.keys().cloned()).join(",")
            ),
        };
        let config_types =
            definitions.values().flat_map(|definition| definition.options.configs.clone());
        let configs =
            config_types.chain(serves_templates.then(deployment_config_type)).map(|resource| {
                (
                    config::type_of(&resource),
                    Store::new(watcher(Collection::all::<DynamicObject>(&resource))),
                )
            });
        Self {
            configs: configs.collect(),
            clusters: Store::new(watcher(Collection::all::<ManagedCluster>(&()))),
            hub_wide: Store::new(watcher(Collection::all::<ClusterManagementAddOn>(&()))),
            addons: Store::indexed(watcher(Collection::all::<ManagedClusterAddOn>(&())), |addon| {
                vec![addon.name_any()]
            }),
            templates: Store::new(watcher(Collection::all::<TemplatedAddOn>(&()))),
            works: Store::indexed(
                watcher(Collection::all::<ManifestWork>(&())).labels(&ours),
                |work| Vec::from_iter(works::owner_of(work).map(installation_group)),
            ),
            requests: Store::indexed(
                watcher(Collection::all::<CertificateSigningRequest>(&())).labels(&ours),
                |request| Vec::from_iter(requester_of(request).map(installation_group)),
            ),
            client,
            definitions,
            serves_templates,
            sandbox,
            limits,
            events,
            queue: Arc::default(),
            grants: Mutex::default(),
            over_limit: Mutex::default(),
        }
    }

    pub(super) fn enqueue(&self, key: Key) {
        self.queue.add(key, Priority::Urgent);
    }

    /// The add-on of this name, if it is ours to manage.
    pub(super) fn definition(&self, name: &str) -> Option<Arc<Definition>> {
        let templated = || {
            let (template, sandbox) = (self.template_in_force(name)?, self.sandbox.clone());
            Some(Arc::new(Definition::new(Templated { template, sandbox })))
        };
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
            .by_index(&installation_group((addon, cluster)))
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
        self.configs.get(&config.type_)?.get(&config.at.namespace, &config.at.name)
    }
}
