//! An add-on as the controller holds it: its options, and its code behind guards.

use std::borrow::Cow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use futures::FutureExt;
use futures::future::BoxFuture;
use kube::ResourceExt;
use kubework_api::Executor;
use kubework_api::addon::{ConfigType, ManagedClusterAddOn, names};
use kubework_api::cluster::ManagedCluster;
use kubework_api::names::is_dns_label;
use serde_json::Value;

use crate::install::Intent;
use crate::{
    AddOn, Config, Health, Install, Options, ProbeResult, Target, Trigger, config, deployment,
    deployment_config_type,
};

/// How long any of an author's callbacks may take.
const CALLBACK_TIMEOUT: Duration = Duration::from_secs(60);

/// What an add-on is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Rust,
    TemplatedAddOn,
    AddOnTemplate,
}

pub(crate) struct Definition {
    pub(crate) options: Options,
    pub(crate) origin: Origin,
    /// As whom the cluster applies its works.
    pub(crate) executor: Option<Executor>,
    applies_deployment_config: bool,
    code: Box<dyn Code>,
}

/// What one rendering starts from.
pub(crate) struct Prepared {
    pub(crate) target: Target,
    /// Whether the manifests move into the install namespace.
    relocates: bool,
}

impl Definition {
    pub(crate) fn new(addon: impl AddOn) -> Self {
        let (mut options, applies_deployment_config) =
            (addon.options(), addon.applies_deployment_config());
        if applies_deployment_config {
            let type_ = config::type_of(&deployment_config_type());
            if options.configs.iter().all(|listed| config::type_of(listed) != type_) {
                options.configs.push(deployment_config_type());
            }
            // What is probed may be in another namespace on each cluster.
            if let Health::Probe(fields, _) = &mut options.health {
                fields.iter_mut().for_each(|field| deployment::relocate(&mut field.resource, "*"));
            }
        }
        let code = Box::new(addon);
        Self { options, origin: Origin::Rust, executor: None, applies_deployment_config, code }
    }

    pub(crate) fn written_in(self, origin: Origin) -> Self {
        Self { origin, ..self }
    }

    pub(crate) fn config_types(&self) -> Vec<ConfigType> {
        self.options.configs.iter().map(config::type_of).collect()
    }

    pub(crate) async fn prepare(
        &self,
        cluster: Arc<ManagedCluster>,
        addon: Arc<ManagedClusterAddOn>,
        configs: Vec<Config>,
    ) -> Result<Prepared> {
        let annotated = addon.annotations().get(names::INSTALL_NAMESPACE).cloned();
        let hosting_cluster = self.hosting_cluster(&addon, Some(&cluster));
        let mut target =
            Target { cluster, addon, configs, install_namespace: String::new(), hosting_cluster };
        let configured = Some(target.deployment_config()?.agent_install_namespace);
        // The CRDs fill in the default namespace, so finding it there is no sign of a choice.
        let chosen = [configured, annotated].into_iter().flatten().find(|namespace| {
            !namespace.is_empty() && namespace != names::DEFAULT_INSTALL_NAMESPACE
        });
        let mut is_chosen = chosen.is_some();
        target.install_namespace = chosen
            .or_else(|| self.code.install_namespace(&target.cluster))
            .unwrap_or_else(|| names::DEFAULT_INSTALL_NAMESPACE.to_owned());
        let overruling = self.code.choose_namespace(&target).await;
        if let Some(namespace) = overruling.context("cannot choose its install namespace")? {
            ensure!(is_dns_label(&namespace), "{namespace:?} cannot name its install namespace");
            (target.install_namespace, is_chosen) = (namespace, true);
        }
        Ok(Prepared { target, relocates: is_chosen && self.applies_deployment_config })
    }

    /// The manifests, and the options whose identifiers go with them.
    pub(crate) async fn render(
        &self,
        Prepared { target, relocates }: &Prepared,
    ) -> Result<(Vec<Value>, Cow<'_, Options>)> {
        let mut manifests =
            self.code.manifests(target).await.context("cannot render its manifests")?;
        let mut options = Cow::Borrowed(&self.options);
        if *relocates {
            deployment::move_into(&target.install_namespace, &mut manifests, options.to_mut());
        }
        if self.applies_deployment_config {
            deployment::apply(target, &mut manifests)
                .context("cannot apply its AddOnDeploymentConfig")?;
        }
        Ok((manifests, options))
    }

    pub(crate) fn hosting_cluster(
        &self,
        addon: &ManagedClusterAddOn,
        cluster: Option<&ManagedCluster>,
    ) -> Option<String> {
        let hosting = self.options.hosted.then(|| self.code.hosting_cluster(addon, cluster));
        hosting.flatten().filter(|name| !name.is_empty())
    }

    /// What its own install strategy wants. This runs in the watch of all clusters, which a panic would end.
    pub(crate) fn intent(&self, cluster: Option<&ManagedCluster>) -> Intent {
        let name = &self.options.name;
        match catch_unwind(AssertUnwindSafe(|| self.code.installs_on(cluster?))) {
            Ok(None) => self.options.install.intent(name, cluster),
            Ok(Some(true)) => Install::All.intent(name, cluster),
            Ok(Some(false)) => match Install::All.intent(name, cluster) {
                Intent::Present => Intent::Absent,
                other => other,
            },
            Err(_) => Install::Manual.intent(name, cluster),
        }
    }

    /// After a panic, rendering again is safe.
    pub(crate) fn cluster_changed(&self, old: &ManagedCluster, new: &ManagedCluster) -> bool {
        let mirrors = |it: &ManagedCluster| it.annotations().get(names::IMAGE_REGISTRIES).cloned();
        (self.applies_deployment_config && mirrors(old) != mirrors(new))
            || catch_unwind(AssertUnwindSafe(|| self.code.cluster_changed(old, new)))
                .unwrap_or(true)
    }

    pub(crate) fn check_health(
        &self,
        target: &Target,
        results: &[ProbeResult],
    ) -> Result<(), String> {
        catch_unwind(AssertUnwindSafe(|| self.code.check_health(target, results)))
            .unwrap_or_else(|_| Err(PANICKED.to_owned()))
    }

    pub(crate) fn attached(&self, trigger: Trigger) {
        self.code.attached(trigger);
    }
}

/// [`AddOn`], in a form that can be boxed.
trait Code: Send + Sync {
    fn manifests<'a>(&'a self, target: &'a Target) -> BoxFuture<'a, Result<Vec<Value>>>;
    fn cluster_changed(&self, old: &ManagedCluster, new: &ManagedCluster) -> bool;
    fn install_namespace(&self, cluster: &ManagedCluster) -> Option<String>;
    fn choose_namespace<'a>(&'a self, target: &'a Target) -> BoxFuture<'a, Result<Option<String>>>;
    fn installs_on(&self, cluster: &ManagedCluster) -> Option<bool>;
    fn hosting_cluster(
        &self,
        addon: &ManagedClusterAddOn,
        cluster: Option<&ManagedCluster>,
    ) -> Option<String>;
    fn check_health(&self, target: &Target, results: &[ProbeResult]) -> Result<(), String>;
    fn attached(&self, trigger: Trigger);
}

impl<A: AddOn> Code for A {
    fn manifests<'a>(&'a self, target: &'a Target) -> BoxFuture<'a, Result<Vec<Value>>> {
        guarded(async { AddOn::manifests(self, target).await }).boxed()
    }

    fn cluster_changed(&self, old: &ManagedCluster, new: &ManagedCluster) -> bool {
        AddOn::cluster_changed(self, old, new)
    }

    fn install_namespace(&self, cluster: &ManagedCluster) -> Option<String> {
        AddOn::install_namespace(self, cluster)
    }

    fn choose_namespace<'a>(&'a self, target: &'a Target) -> BoxFuture<'a, Result<Option<String>>> {
        guarded(async { AddOn::choose_namespace(self, target).await }).boxed()
    }

    fn installs_on(&self, cluster: &ManagedCluster) -> Option<bool> {
        AddOn::installs_on(self, cluster)
    }

    fn hosting_cluster(
        &self,
        addon: &ManagedClusterAddOn,
        cluster: Option<&ManagedCluster>,
    ) -> Option<String> {
        AddOn::hosting_cluster(self, addon, cluster)
    }

    fn check_health(&self, target: &Target, results: &[ProbeResult]) -> Result<(), String> {
        AddOn::check_health(self, target, results)
    }

    fn attached(&self, trigger: Trigger) {
        AddOn::attached(self, trigger);
    }
}

const PANICKED: &str = "the add-on's code panicked; its manager's log says where";

/// Runs an author's code so that a hang or a panic on one cluster spares the others.
pub(crate) async fn guarded<T>(callback: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(CALLBACK_TIMEOUT, AssertUnwindSafe(callback).catch_unwind())
        .await
        .map_err(|_| anyhow!("the add-on's code took more than {CALLBACK_TIMEOUT:?}"))?
        .map_err(|_| anyhow!(PANICKED))?
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::type_of;
    use crate::fixtures::target;
    use serde_json::json;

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

        fn installs_on(&self, cluster: &ManagedCluster) -> Option<bool> {
            Some(cluster.labels()["absent"].is_empty())
        }
    }

    #[test]
    fn a_filter_that_panics_counts_as_a_change_and_removes_nothing() {
        let cluster = target().cluster;
        assert!(Definition::new(Careless).cluster_changed(&cluster, &cluster));
        assert_eq!(Definition::new(Careless).intent(Some(&cluster)), Intent::Indifferent);
    }

    #[tokio::test]
    async fn each_field_comes_from_the_last_config_that_sets_it() {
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
        let definition = Definition::new(Careless);
        let target = definition.prepare(cluster, addon, configs.into()).await.unwrap().target;
        assert_eq!(target.install_namespace, "second");
        assert_eq!(
            json!(target.deployment_config().unwrap()),
            json!({"agentInstallNamespace": "second", "nodePlacement": placement, "customizedVariables": [variable("a", "1"), variable("b", "2")]})
        );
    }
}
