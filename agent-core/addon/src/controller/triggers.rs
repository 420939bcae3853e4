//! What is watched, and what each change makes due.

use std::sync::{Arc, Weak};

use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use kube::api::{DynamicObject, ObjectMeta};
use kube::{Resource, ResourceExt};
use kubework_api::ManifestWork;
use kubework_api::addon::{
    AddOnConfig, ClusterManagementAddOn, ConfigName, ConfigType, ManagedClusterAddOn,
    TemplatedAddOn,
};
use kubework_api::cluster::{CLUSTER_AVAILABLE, CLUSTER_JOINED, ManagedCluster};
use kubework_api::conditions::PROGRESSING;
use kubework_manager::Manager;
use kubework_manager::controller::Store;
use serde::de::DeserializeOwned;

use super::hub::{HOMELESS, HOSTED, Hub, config_group, installation_group, is_leaving};
use super::key::Key;
use crate::works;

/// Has an add-on rendered again, when something that its manager does not watch has changed.
#[derive(Clone)]
pub struct Trigger {
    hub: Weak<Hub>,
    addon: String,
}

impl Trigger {
    pub(super) fn new(hub: &Arc<Hub>, addon: &str) -> Self {
        Self { hub: Arc::downgrade(hub), addon: addon.to_owned() }
    }

    /// On one cluster.
    pub fn cluster(&self, name: &str) {
        self.hub.upgrade().inspect(|hub| hub.enqueue(Key::installation(&self.addon, name)));
    }

    /// On every cluster, at once: no roll-out stages it.
    pub fn everywhere(&self) {
        self.hub.upgrade().inspect(|hub| add_everywhere(hub, &self.addon));
    }
}

fn handles_requests_in_rust(hub: &Hub) -> bool {
    let mut registrations =
        hub.definitions.values().filter_map(|addon| addon.options.registration.as_ref());
    registrations.any(|registration| registration.approve.is_some() || registration.sign.is_some())
}

/// The leader's watches of what only some add-ons need. It never returns.
pub(super) async fn watch_on_demand(hub: &Hub) {
    let requests = async {
        hub.needs_requests.notified().await;
        if !handles_requests_in_rust(hub) {
            hub.requests.follow(|| {}, |old, new| request_changed(hub, old, new)).await;
        }
    };
    tokio::join!(
        requests,
        hub.placements.follow(|| add_rollouts(hub, ClusterManagementAddOn::has_placements))
    );
}

pub(super) fn watch_all(hub: &Arc<Hub>, manager: &mut Manager) {
    let mut watches = Watches { hub, manager };
    watches.add(|hub| &hub.clusters, cluster_changed);
    watches.add(|hub| &hub.hub_wide, hub_wide_changed);
    watches.add(|hub| &hub.addons, addon_changed);
    watches.add(|hub| &hub.works, work_changed);
    if hub.serves_templates {
        watches.add(|hub| &hub.templates, template_changed);
    }
    if handles_requests_in_rust(hub) {
        watches.add(|hub| &hub.requests, request_changed);
    }
    for type_ in hub.configs.keys() {
        let (stored, changed) = (type_.clone(), type_.clone());
        watches.add(
            move |hub| &hub.configs[&stored],
            move |hub, old, new| {
                new.or(old).into_iter().for_each(|config| config_changed(hub, &changed, config))
            },
        );
    }
}

struct Watches<'a> {
    hub: &'a Arc<Hub>,
    manager: &'a mut Manager,
}

impl Watches<'_> {
    fn add<K: Resource + DeserializeOwned + Send + Sync + 'static>(
        &mut self,
        store: impl Fn(&Hub) -> &Store<K> + Clone + Send + 'static,
        changed: impl Fn(&Hub, Option<&K>, Option<&K>) + Clone + Send + Sync + 'static,
    ) {
        let hub = Arc::clone(self.hub);
        self.manager.cache(store(self.hub).resource(), move |listed| {
            let (hub, store, changed) = (Arc::clone(&hub), store.clone(), changed.clone());
            async move { store(&hub).follow(|| listed.pass(), |old, new| changed(&hub, old, new)).await }
        });
    }
}

fn add_installation(hub: &Hub, addon: &ManagedClusterAddOn) {
    hub.enqueue(Key::installation(&addon.name_any(), &addon.namespace().unwrap_or_default()));
}

fn add_rollouts(hub: &Hub, is_concerned: impl Fn(&ClusterManagementAddOn) -> bool) {
    let all = hub.hub_wide.all().into_iter().filter(|it| is_concerned(it));
    all.for_each(|it| hub.enqueue(Key::Rollout(it.name_any())));
}

/// Makes an add-on due on every cluster that has it, has works of it, or might get it.
fn add_everywhere(hub: &Hub, name: &str) {
    hub.clusters
        .all()
        .iter()
        .for_each(|cluster| hub.enqueue(Key::installation(name, &cluster.name_any())));
    hub.addons.by_index(name).iter().for_each(|addon| add_installation(hub, addon));
    hub.all_works_of(name).iter().for_each(|old| work_changed(hub, None, Some(&old.work)));
}

/// A template that is being deleted waits for its installations to go.
fn tell_leaving_template(hub: &Hub, name: &str) {
    if hub.templates.get("", name).is_some_and(|template| is_leaving(&*template)) {
        hub.enqueue(Key::HubWide(name.to_owned()));
    }
}

fn cluster_changed(hub: &Hub, old: Option<&ManagedCluster>, new: Option<&ManagedCluster>) {
    let Some(cluster) = new.or(old).map(ResourceExt::name_any) else { return };
    let reachability = |cluster: &ManagedCluster| {
        [CLUSTER_AVAILABLE, CLUSTER_JOINED]
            .map(|type_| cluster.condition(type_).map(|it| it.status))
    };
    for name in hub.names() {
        let matters = old.zip(new).zip(hub.definition(&name)).is_none_or(|((old, new), addon)| {
            addon.intent(Some(old)) != addon.intent(Some(new))
                || reachability(old) != reachability(new)
                || addon.cluster_changed(old, new)
        });
        if matters {
            hub.enqueue(Key::installation(&name, &cluster));
            hub.enqueue(Key::Rollout(name));
        }
    }
    let for_rollouts = |it: &ManagedCluster| {
        (it.annotations().clone(), is_leaving(it), it.offline_since(), reachability(it))
    };
    if old.map(for_rollouts) != new.map(for_rollouts) {
        add_rollouts(hub, |_| true);
    }
    if old.is_none() || new.is_none() {
        let concerned = hub.addons.by_index(if old.is_none() { HOMELESS } else { HOSTED });
        concerned.iter().for_each(|addon| add_installation(hub, addon));
    }
}

fn is_status_only<K: Resource>(old: Option<&K>, new: Option<&K>) -> bool {
    let unversioned = |it: &K| ObjectMeta { resource_version: None, ..it.meta().clone() };
    old.map(unversioned) == new.map(unversioned)
}

fn hub_wide_changed(
    hub: &Hub,
    old: Option<&ClusterManagementAddOn>,
    new: Option<&ClusterManagementAddOn>,
) {
    let Some(name) = new.or(old).map(ResourceExt::name_any) else { return };
    definition_changed(hub, name, is_status_only(old, new));
}

fn template_changed(hub: &Hub, old: Option<&TemplatedAddOn>, new: Option<&TemplatedAddOn>) {
    let Some(name) = new.or(old).map(ResourceExt::name_any) else { return };
    definition_changed(hub, name, is_status_only(old, new));
}

fn definition_changed(hub: &Hub, name: String, is_status_only: bool) {
    hub.enqueue(Key::Rollout(name.clone()));
    if !is_status_only && (hub.manages_all || hub.names().contains(&name)) {
        add_everywhere(hub, &name);
    }
    hub.enqueue(Key::HubWide(name));
}

/// Nothing is rendered from what a manager says of its progress.
fn without_progress(addon: &ManagedClusterAddOn) -> ManagedClusterAddOn {
    let mut addon = addon.clone();
    addon.metadata.resource_version = None;
    if let Some(status) = &mut addon.status {
        status.conditions.retain(|it| it.type_ != PROGRESSING);
        status.config_references.iter_mut().for_each(|it| it.last_applied_config = None);
    }
    addon
}

fn addon_changed(hub: &Hub, old: Option<&ManagedClusterAddOn>, new: Option<&ManagedClusterAddOn>) {
    let Some(addon) = new.or(old) else { return };
    let (name, cluster) = (addon.name_any(), addon.namespace().unwrap_or_default());
    hub.enqueue(Key::Rollout(name.clone()));
    if old.map(without_progress) != new.map(without_progress) {
        add_installation(hub, addon);
    }
    tell_leaving_template(hub, &name);
    for request in hub.requests.by_index(&installation_group((&name, &cluster))) {
        hub.enqueue(Key::Certificate(request.name_any()));
    }
}

fn work_changed(hub: &Hub, old: Option<&ManifestWork>, new: Option<&ManifestWork>) {
    for (addon, cluster) in [old, new].into_iter().flatten().filter_map(works::owner_of) {
        hub.enqueue(Key::installation(addon, cluster));
        hub.enqueue(Key::Rollout(addon.to_owned()));
        tell_leaving_template(hub, addon);
    }
}

fn request_changed(
    hub: &Hub,
    _: Option<&CertificateSigningRequest>,
    new: Option<&CertificateSigningRequest>,
) {
    new.into_iter().for_each(|request| hub.enqueue(Key::Certificate(request.name_any())));
}

fn config_changed(hub: &Hub, type_: &ConfigType, config: &DynamicObject) {
    let at =
        ConfigName { namespace: config.namespace().unwrap_or_default(), name: config.name_any() };
    let users = hub.addons.by_index(&config_group(&AddOnConfig { type_: type_.clone(), at }));
    users.iter().for_each(|addon| add_installation(hub, addon));
    for name in hub.names() {
        hub.enqueue(Key::Rollout(name.clone()));
        hub.enqueue(Key::HubWide(name));
    }
}
