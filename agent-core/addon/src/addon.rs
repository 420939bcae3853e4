//! What an add-on's author writes, and what they are given.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use futures::FutureExt;
use futures::future::BoxFuture;
use kube::api::ApiResource;
use kube::{Resource, ResourceExt};
use kubework_api::addon::{AddOnDeploymentConfigSpec, ManagedClusterAddOn, names};
use kubework_api::cluster::ManagedCluster;
use kubework_api::{ManifestConfig, ResourceIdentifier, UpdateStrategy};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::{Config, Health, Install, Registration};

/// How long any of an author's callbacks may take.
const CALLBACK_TIMEOUT: Duration = Duration::from_secs(60);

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

    pub(crate) fn hosting_cluster(&self, addon: &ManagedClusterAddOn) -> Option<String> {
        addon
            .annotations()
            .get(names::HOSTING_CLUSTER)
            .filter(|name| self.hosted && !name.is_empty())
            .cloned()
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

/// An add-on on one cluster: all that its callbacks may depend on.
#[derive(Clone, Debug)]
pub struct Target {
    /// The cluster.
    pub cluster: Arc<ManagedCluster>,
    /// The add-on's record for that cluster.
    pub addon: Arc<ManagedClusterAddOn>,
    /// The configs in use.
    pub configs: Vec<Config>,
    /// The namespace that its agent should run in.
    pub install_namespace: String,
    /// The cluster that runs its agent, in hosted mode.
    pub hosting_cluster: Option<String>,
}

impl Target {
    pub(crate) fn new(
        definition: &Definition,
        cluster: Arc<ManagedCluster>,
        addon: Arc<ManagedClusterAddOn>,
        configs: Vec<Config>,
    ) -> Result<Self> {
        let annotated = addon.annotations().get(names::INSTALL_NAMESPACE).cloned();
        let hosting_cluster = definition.options.hosting_cluster(&addon);
        let mut target =
            Self { cluster, addon, configs, install_namespace: String::new(), hosting_cluster };
        let configured = Some(target.deployment_config()?.agent_install_namespace);
        // The CRDs fill in the default namespace, so finding it there is no sign of a choice.
        let mut chosen = [configured, annotated].into_iter().flatten();
        target.install_namespace = chosen
            .find(|namespace| {
                !namespace.is_empty() && namespace != names::DEFAULT_INSTALL_NAMESPACE
            })
            .or_else(|| definition.code.install_namespace(&target.cluster))
            .unwrap_or_else(|| names::DEFAULT_INSTALL_NAMESPACE.to_owned());
        Ok(target)
    }

    /// The cluster's name.
    pub fn cluster_name(&self) -> &str {
        self.cluster.metadata.name.as_deref().unwrap_or_default()
    }

    /// The add-on's name.
    pub fn addon_name(&self) -> &str {
        self.addon.metadata.name.as_deref().unwrap_or_default()
    }

    /// The last config of type `K`, if one is in use.
    pub fn config<K: Resource<DynamicType = ()> + DeserializeOwned>(&self) -> Result<Option<K>> {
        let mut configs = self.configs.iter();
        let found =
            configs.rfind(|c| c.type_.group == K::group(&()) && c.type_.resource == K::plural(&()));
        let decode = |config: &Config| {
            K::deserialize(serde_json::to_value(&*config.object)?)
                .with_context(|| format!("cannot read the config {}", config.object.name_any()))
        };
        found.map(decode).transpose()
    }

    /// The AddOnDeploymentConfigs in use, as one: each field, and each variable, is that of the last
    /// config that sets it.
    pub fn deployment_config(&self) -> Result<AddOnDeploymentConfigSpec> {
        let mut fields = Map::new();
        for config in self.configs.iter().filter(|config| config.is_deployment_config()) {
            let mut spec =
                Option::<AddOnDeploymentConfigSpec>::deserialize(&config.object.data["spec"])
                    .with_context(|| {
                        format!("cannot read the config {}", config.object.name_any())
                    })?
                    .unwrap_or_default();
            if spec.agent_install_namespace == names::DEFAULT_INSTALL_NAMESPACE {
                spec.agent_install_namespace.clear();
            }
            if let Value::Object(set) = serde_json::to_value(spec)? {
                fields.extend(set);
            }
        }
        let variables = BTreeMap::from_iter(self.variables()).into_iter();
        let variables = variables.map(|(name, value)| json!({"name": name, "value": value}));
        fields.insert("customizedVariables".into(), variables.collect());
        Ok(serde_json::from_value(fields.into())?)
    }

    /// A customized variable of the AddOnDeploymentConfigs in use; the last that sets it wins.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables().filter(|(key, _)| *key == name).last().map(|(_, value)| value)
    }

    pub(crate) fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        let configs = self.configs.iter().filter(|config| config.is_deployment_config());
        let variables = configs
            .filter_map(|config| config.object.data["spec"]["customizedVariables"].as_array());
        variables.flatten().filter_map(|variable| {
            Some((variable["name"].as_str()?, variable["value"].as_str().unwrap_or_default()))
        })
    }
}

/// The name goes into labels and into the names of works.
pub(crate) fn check_name(name: &str) -> Result<()> {
    ensure!(
        kubework_api::names::is_dns_label(name),
        "{name:?} cannot name an add-on: use at most 63 lower-case letters, digits and inner dashes"
    );
    Ok(())
}

/// An add-on as the controller holds it.
pub(crate) struct Definition {
    pub(crate) options: Options,
    pub(crate) code: Box<dyn Code>,
}

impl Definition {
    pub(crate) fn new(addon: impl AddOn) -> Self {
        Self { options: addon.options(), code: Box::new(addon) }
    }
}

/// [`AddOn`], in a form that can be boxed.
pub(crate) trait Code: Send + Sync {
    fn manifests<'a>(&'a self, target: &'a Target) -> BoxFuture<'a, Result<Vec<Value>>>;
    fn cluster_changed(&self, old: &ManagedCluster, new: &ManagedCluster) -> bool;
    fn install_namespace(&self, cluster: &ManagedCluster) -> Option<String>;
}

impl<A: AddOn> Code for A {
    fn manifests<'a>(&'a self, target: &'a Target) -> BoxFuture<'a, Result<Vec<Value>>> {
        guarded(async { AddOn::manifests(self, target).await }).boxed()
    }

    fn cluster_changed(&self, old: &ManagedCluster, new: &ManagedCluster) -> bool {
        // This runs in the watch of all clusters, which a panic would end. Rendering again is safe.
        catch_unwind(AssertUnwindSafe(|| AddOn::cluster_changed(self, old, new))).unwrap_or(true)
    }

    fn install_namespace(&self, cluster: &ManagedCluster) -> Option<String> {
        AddOn::install_namespace(self, cluster)
    }
}

/// Runs an author's code so that a hang or a panic on one cluster spares the others.
pub(crate) async fn guarded<T>(callback: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(CALLBACK_TIMEOUT, AssertUnwindSafe(callback).catch_unwind())
        .await
        .map_err(|_| anyhow!("the add-on's code took more than {CALLBACK_TIMEOUT:?}"))?
        .map_err(|_| anyhow!("the add-on's code panicked; its manager's log says where"))?
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::type_of;
    use crate::deployment_config_type;
    use crate::fixtures::target;

    struct Careless;

    impl AddOn for Careless {
        fn options(&self) -> Options {
            Options::new("logs")
        }

        async fn manifests(&self, _: &Target) -> Result<Vec<Value>> {
            Ok(vec![])
        }

        fn cluster_changed(&self, old: &ManagedCluster, new: &ManagedCluster) -> bool {
            old.labels()["absent"] != new.labels()["absent"]
        }
    }

    #[test]
    fn a_filter_that_panics_counts_as_a_change() {
        let cluster = target().cluster;
        assert!(Definition::new(Careless).code.cluster_changed(&cluster, &cluster));
    }

    #[test]
    fn each_field_comes_from_the_last_config_that_sets_it() {
        let variable = |name, value| json!({"name": name, "value": value});
        let placement = json!({"nodeSelector": {"disk": "ssd"}});
        let configs = [
            json!({"agentInstallNamespace": "first", "customizedVariables": [variable("a", "1"), variable("b", "1")]}),
            json!({"agentInstallNamespace": "second", "nodePlacement": placement}),
            json!({"agentInstallNamespace": names::DEFAULT_INSTALL_NAMESPACE, "customizedVariables": [variable("b", "2")]}),
        ]
        .map(|spec| Config {
            type_: type_of(&deployment_config_type()),
            object: Arc::new(serde_json::from_value(json!({"metadata": {}, "spec": spec})).unwrap()),
        });
        let Target { cluster, addon, .. } = target();
        let target =
            Target::new(&Definition::new(Careless), cluster, addon, configs.into()).unwrap();
        assert_eq!(target.install_namespace, "second");
        assert_eq!(
            json!(target.deployment_config().unwrap()),
            json!({"agentInstallNamespace": "second", "nodePlacement": placement, "customizedVariables": [variable("a", "1"), variable("b", "2")]})
        );
    }
}
