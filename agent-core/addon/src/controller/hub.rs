//! What the controller knows of the hub.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use kube::api::{ApiResource, DynamicObject};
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
use tokio::sync::Notify;
use tokio::time::Instant;

use super::key::Key;
use super::placements::Placements;
use super::revisions::Revisions;
use crate::definition::Definition;
use crate::rollout::is_of_another;
use crate::template::{Sandbox, Templated};
use crate::works::{self, Existing};
use crate::{addon_template, config, deployment_config_type, install};

/// How often an add-on is looked at without a cause, for what its code reads that is not watched.
pub(super) const RESYNC: Duration = Duration::from_secs(600);

/// How soon to try again when a cache has turned out to be behind.
pub(super) const CACHE_LAG: Duration = Duration::from_millis(200);

/// What a manager was told.
pub(crate) struct Settings {
    pub(crate) client: Client,
    pub(crate) definitions: BTreeMap<String, Arc<Definition>>,
    pub(crate) serves_templates: bool,
    pub(crate) manages_all: bool,
    pub(crate) sandbox: Option<Sandbox>,
    pub(crate) limits: Limits,
    pub(crate) events: Option<Recorder>,
}

/// The ManagedClusterAddOn's uid and generation, its identities, and its configs' hashes.
pub(super) type GrantInputs =
    (Option<String>, Option<i64>, Vec<RegistrationConfig>, BTreeMap<String, String>);

pub(super) struct Hub {
    pub(super) client: Client,
    pub(super) definitions: BTreeMap<String, Arc<Definition>>,
    pub(super) serves_templates: bool,
    pub(super) manages_all: bool,
    pub(super) limits: Limits,
    pub(super) sandbox: Option<Sandbox>,
    pub(super) events: Option<Recorder>,
    pub(super) queue: Arc<Queue<Key>>,
    pub(super) clusters: Store<ManagedCluster>,
    pub(super) hub_wide: Store<ClusterManagementAddOn>,
    /// Indexed by name, by [`config_group`], and under [`HOSTED`] or [`HOMELESS`].
    pub(super) addons: Store<ManagedClusterAddOn>,
    pub(super) templates: Store<TemplatedAddOn>,
    pub(super) revisions: Revisions,
    pub(super) placements: Placements,
    /// Indexed by [`installation_group`], and by the add-on's name.
    pub(super) works: Store<ManifestWork>,
    /// Indexed by [`installation_group`].
    pub(super) requests: Store<CertificateSigningRequest>,
    /// Starts the watch of those, where no add-on in Rust has needed it from the start.
    pub(super) needs_requests: Notify,
    pub(super) configs: HashMap<ConfigType, Store<DynamicObject>>,
    /// For what, and when, each installation's permissions were last granted.
    pub(super) grants: Mutex<HashMap<Key, (GrantInputs, Instant)>>,
    /// The add-ons whose templates ran into a limit when they were last rendered.
    pub(super) over_limit: Mutex<HashSet<String>>,
}

/// The installations whose hosting cluster the hub has.
pub(super) const HOSTED: &str = ":hosted";
/// Those whose hosting cluster it lacks.
pub(super) const HOMELESS: &str = ":homeless";

/// The installations that use a config. Their status names it even while it is missing.
pub(super) fn config_group(config: &AddOnConfig) -> String {
    format!(":{}", config::key(config))
}

fn groups_of(addon: &ManagedClusterAddOn) -> Vec<String> {
    let used = config::desired(config::references_of(addon)).map(|(it, _)| config_group(&it));
    let hosting = addon
        .condition(names::HOSTING_CLUSTER_VALIDITY)
        .map(|it| if it.is_true() { HOSTED } else { HOMELESS });
    used.chain([addon.name_any()]).chain(hosting.map(str::to_owned)).collect()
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
        let Settings {
            client,
            definitions,
            serves_templates,
            manages_all,
            sandbox,
            limits,
            events,
        } = settings;
        let watcher = |collection| Watcher::new(client.clone(), collection);
        let ours = match serves_templates || manages_all {
            true => names::NAME_LABEL.to_owned(),
            false => format!(
                "{} in ({})",
                names::NAME_LABEL,
                Vec::from_iter(definitions.keys().cloned()).join(",")
            ),
        };
        let config_types =
            definitions.values().flat_map(|definition| definition.options.configs.clone());
        let watched = |resource: &ApiResource| watcher(Collection::all::<DynamicObject>(resource));
        let deployment = (serves_templates || manages_all).then(deployment_config_type);
        let configs = config_types.chain(deployment).map(|it| (config::type_of(&it), watched(&it)));
        let templates = manages_all.then(|| {
            (addon_template::config_type(), watched(&addon_template::resource()).optional())
        });
        let configs = configs.chain(templates).map(|(type_, watcher)| (type_, Store::new(watcher)));
        Self {
            configs: configs.collect(),
            clusters: Store::new(watcher(Collection::all::<ManagedCluster>(&()))),
            hub_wide: Store::new(watcher(Collection::all::<ClusterManagementAddOn>(&()))),
            addons: Store::indexed(watcher(Collection::all::<ManagedClusterAddOn>(&())), groups_of),
            revisions: Revisions::default(),
            placements: Placements::new(&client),
            needs_requests: Notify::new(),
            templates: Store::new(watcher(Collection::all::<TemplatedAddOn>(&()))),
            works: Store::indexed(
                watcher(Collection::all::<ManifestWork>(&())).labels(&ours),
                |work| {
                    works::owner_of(work)
                        .map(|it| vec![installation_group(it), it.0.to_owned()])
                        .unwrap_or_default()
                },
            ),
            requests: Store::indexed(
                watcher(Collection::all::<CertificateSigningRequest>(&())).labels(&ours),
                |request| Vec::from_iter(requester_of(request).map(installation_group)),
            ),
            client,
            definitions,
            serves_templates,
            manages_all,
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

    /// The add-on of this name, if its own half is ours. A cluster's configs can make more of it.
    pub(super) fn definition(&self, name: &str) -> Option<Arc<Definition>> {
        let templated = || {
            let template = self.template_in_force(name)?;
            let (revision, sandbox) = (self.revisions.present(&template), self.sandbox.clone());
            Some(Arc::new(Templated { template, revision, sandbox }.into()))
        };
        let of_addon_template = || {
            let hub_wide = self.hub_wide.get("", name)?;
            (self.manages_all
                && addon_template::defines(&hub_wide)
                && !install::manages_itself(&hub_wide))
            .then(|| Arc::new(addon_template::definition(name, Default::default(), None)))
        };
        self.definitions.get(name).cloned().or_else(templated).or_else(of_addon_template)
    }

    /// [`Self::definition`], which for an AddOnTemplate must outlast the ClusterManagementAddOn: its hooks have yet to run.
    pub(super) fn definition_on(&self, name: &str, cluster: &str) -> Option<Arc<Definition>> {
        self.definition(name).or_else(|| {
            let addon = self.addons.get(cluster, name).filter(|it| is_leaving(&**it))?;
            let mut types = config::references_of(&addon).iter().map(|it| &it.type_);
            let is_ours = self.manages_all
                && self.hub_wide.get("", name).is_none_or(|it| is_of_another(&addon, &it))
                && types.any(|it| *it == addon_template::config_type());
            is_ours.then(|| Arc::new(addon_template::definition(name, Default::default(), None)))
        })
    }

    /// Whether the manager's half of an add-on is ours.
    pub(super) fn manages(&self, hub_wide: &ClusterManagementAddOn) -> bool {
        match hub_wide.annotations().get(names::LIFECYCLE).map(String::as_str) {
            None | Some("addon-manager") => self.manages_all,
            Some(_) => {
                install::manages_itself(hub_wide) && self.definition(&hub_wide.name_any()).is_some()
            }
        }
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
            .chain(
                self.hub_wide
                    .all()
                    .iter()
                    .filter(|it| self.manages_all && addon_template::defines(it))
                    .map(|it| it.name_any()),
            )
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
        self.works.by_index(addon).into_iter().filter_map(Existing::recognise).collect()
    }

    /// A config's hash as it is now; empty if there is no such config.
    pub(super) fn hash(&self, config: &AddOnConfig) -> String {
        let hash = match config.type_ == config::template_type() {
            true => self
                .template_in_force(&config.at.name)
                .map(|it| self.revisions.present(&it).hash().to_owned()),
            false => self.config(config).as_deref().map(config::hash),
        };
        hash.unwrap_or_default()
    }

    pub(super) fn config(&self, config: &AddOnConfig) -> Option<Arc<DynamicObject>> {
        self.configs.get(&config.type_)?.get(&config.at.namespace, &config.at.name)
    }
}
