//! What an add-on's author writes.

use anyhow::{Result, ensure};
use kube::ResourceExt;
use kube::api::ApiResource;
use kubework_api::addon::{ManagedClusterAddOn, names};
use kubework_api::cluster::ManagedCluster;
use kubework_api::{ManifestConfig, ResourceIdentifier, UpdateStrategy};
use serde_json::Value;

use crate::{Health, Install, ProbeResult, Registration, Target, Trigger};

/// Something that runs on managed clusters.
pub trait AddOn: Send + Sync + 'static {
    /// Its name and how it is handled. Read once.
    fn options(&self) -> Options;

    /// The objects that a cluster should have. The same target must give the same objects.
    ///
    /// An error is reported on the ManagedClusterAddOn, leaves the cluster as it is, and is retried.
    fn manifests(&self, target: &Target) -> impl Future<Output = Result<Vec<Value>>> + Send;

    /// Whether this change to a cluster calls for rendering again. By default, a change of its
    /// labels or annotations does.
    fn cluster_changed(&self, old: &ManagedCluster, new: &ManagedCluster) -> bool {
        old.labels() != new.labels() || old.annotations() != new.annotations()
    }

    /// The namespace of its agent on a cluster that has not chosen one.
    fn install_namespace(&self, _cluster: &ManagedCluster) -> Option<String> {
        None
    }

    /// The namespace of its agent, whatever the cluster has chosen. `target.install_namespace` is what
    /// `None` leaves in force. An error is treated as one of [`manifests`](Self::manifests).
    fn choose_namespace(
        &self,
        _target: &Target,
    ) -> impl Future<Output = Result<Option<String>>> + Send {
        async { Ok(None) }
    }

    /// Whether a cluster gets it unasked. `None` goes by [`Options::install`].
    fn installs_on(&self, _cluster: &ManagedCluster) -> Option<bool> {
        None
    }

    /// The cluster that runs its agent, if that is another. It is asked only with [`Options::hosted`],
    /// and by default goes by the ManagedClusterAddOn's annotation.
    fn hosting_cluster(
        &self,
        addon: &ManagedClusterAddOn,
        _cluster: Option<&ManagedCluster>,
    ) -> Option<String> {
        addon.annotations().get(names::HOSTING_CLUSTER).cloned()
    }

    /// A further check, once [`Options::health`] has passed. `results` has the feedback of all of its
    /// objects that give any, and an error becomes the message of `Available=False`.
    fn check_health(&self, _target: &Target, _results: &[ProbeResult]) -> Result<(), String> {
        Ok(())
    }

    /// Whether the AddOnDeploymentConfigs in use are applied to its manifests: the namespace, node
    /// placement, registries, proxy and resources. It then reads that type without listing it.
    fn applies_deployment_config(&self) -> bool {
        false
    }

    /// Called once, before anything is rendered. Keep `trigger` if the manifests depend on something
    /// that the manager does not watch.
    fn attached(&self, _trigger: Trigger) {}
}

/// How an add-on is installed, configured and checked. Start from [`Options::new`].
#[derive(Clone, Default)]
pub struct Options {
    /// The name of its ClusterManagementAddOn and its ManagedClusterAddOns: a DNS label.
    pub name: String,
    /// What it is for.
    pub description: String,
    /// Which clusters get it unasked.
    pub install: Install,
    /// What its `Available` condition goes by.
    pub health: Health,
    /// Update strategies for some of its objects.
    pub updaters: Vec<Updater>,
    /// Rules for some of its objects. A strategy here overrides an updater's, and feedback rules
    /// join those of [`Self::health`].
    pub manifest_configs: Vec<ManifestConfig>,
    /// The types of config that it reads, such as [`crate::deployment_config_type`].
    pub configs: Vec<ApiResource>,
    /// How its agent gets an identity and rights on the hub.
    pub registration: Option<Registration>,
    /// Whether it can run its agent on another cluster than the one that it serves.
    pub hosted: bool,
}

impl Options {
    /// An add-on that is enabled by hand and judged by its Lease.
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }
}

/// The update strategy of the objects that an identifier matches.
#[derive(Clone, Debug)]
pub struct Updater {
    /// The objects; `*` may stand in the name and the namespace.
    pub resource: ResourceIdentifier,
    /// Their strategy.
    pub strategy: UpdateStrategy,
}

/// The name goes into labels and into the names of works.
pub(crate) fn check_name(name: &str) -> Result<()> {
    ensure!(
        kubework_api::names::is_dns_label(name),
        "{name:?} cannot name an add-on: use at most 63 lower-case letters, digits and inner dashes"
    );
    Ok(())
}
