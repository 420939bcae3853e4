//! What is watched, and what each change makes due.

use std::sync::Arc;

use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use kube::api::{DynamicObject, ObjectMeta};
use kube::{Resource, ResourceExt};
use kubework_api::ManifestWork;
use kubework_api::addon::{
    ClusterManagementAddOn, ConfigType, ManagedClusterAddOn, TemplatedAddOn, names,
};
use kubework_api::cluster::{CLUSTER_AVAILABLE, CLUSTER_JOINED, ManagedCluster};
use kubework_manager::Manager;
use kubework_manager::controller::Store;
use serde::de::DeserializeOwned;

use super::hub::{Hub, installation_group, is_leaving};
use super::key::Key;
use crate::works;

pub(super) fn watch_all(hub: &Arc<Hub>, manager: &mut Manager) {
    let mut watches = Watches { hub, manager };
    watches.add(|hub| &hub.clusters, cluster_changed);
    watches.add(|hub| &hub.hub_wide, hub_wide_changed);
    watches.add(|hub| &hub.addons, addon_changed);
    watches.add(|hub| &hub.works, work_changed);
    if hub.serves_templates {
        watches.add(|hub| &hub.templates, template_changed);
    }
    let mut registrations =
        hub.definitions.values().filter_map(|addon| addon.options.registration.as_ref());
    if registrations
        .any(|registration| registration.approve.is_some() || registration.sign.is_some())
    {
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
            let intent = |cluster| addon.options.install.intent(&name, Some(cluster));
            intent(old) != intent(new)
                || reachability(old) != reachability(new)
                || addon.code.cluster_changed(old, new)
        });
        if matters {
            hub.enqueue(Key::installation(&name, &cluster));
        }
    }
    if old.is_none() || new.is_none() {
        let is_hosted_there = |addon: &&Arc<ManagedClusterAddOn>| {
            addon.annotations().get(names::HOSTING_CLUSTER) == Some(&cluster)
        };
        hub.addons
            .all()
            .iter()
            .filter(is_hosted_there)
            .for_each(|addon| add_installation(hub, addon));
    }
}

fn hub_wide_changed(
    hub: &Hub,
    old: Option<&ClusterManagementAddOn>,
    new: Option<&ClusterManagementAddOn>,
) {
    let Some(name) =
        new.or(old).map(ResourceExt::name_any).filter(|name| hub.names().contains(name))
    else {
        return;
    };
    let is_status_only = old.zip(new).is_some_and(|(old, new)| {
        let unversioned =
            |metadata: &ObjectMeta| ObjectMeta { resource_version: None, ..metadata.clone() };
        unversioned(&old.metadata) == unversioned(&new.metadata)
    });
    if !is_status_only {
        add_everywhere(hub, &name);
    }
    hub.enqueue(Key::HubWide(name));
}

fn template_changed(hub: &Hub, old: Option<&TemplatedAddOn>, new: Option<&TemplatedAddOn>) {
    let Some(name) = new.or(old).map(ResourceExt::name_any) else { return };
    add_everywhere(hub, &name);
    hub.enqueue(Key::HubWide(name));
}

fn addon_changed(hub: &Hub, old: Option<&ManagedClusterAddOn>, new: Option<&ManagedClusterAddOn>) {
    let Some(addon) = new.or(old) else { return };
    let (name, cluster) = (addon.name_any(), addon.namespace().unwrap_or_default());
    add_installation(hub, addon);
    tell_leaving_template(hub, &name);
    for request in hub.requests.by_index(&installation_group((&name, &cluster))) {
        hub.enqueue(Key::Certificate(request.name_any()));
    }
}

fn work_changed(hub: &Hub, old: Option<&ManifestWork>, new: Option<&ManifestWork>) {
    for (addon, cluster) in [old, new].into_iter().flatten().filter_map(works::owner_of) {
        hub.enqueue(Key::installation(addon, cluster));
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

/// An add-on's status names its configs even while they are missing, so it tells whom one concerns.
fn config_changed(hub: &Hub, type_: &ConfigType, config: &DynamicObject) {
    let (namespace, name) = (config.namespace().unwrap_or_default(), config.name_any());
    for addon in hub.addons.all() {
        let references = addon.status.iter().flat_map(|status| &status.config_references);
        let mut used = references
            .filter(|reference| reference.type_ == *type_)
            .filter_map(|reference| reference.desired_config.as_ref());
        if used.any(|used| used.at.namespace == namespace && used.at.name == name) {
            add_installation(hub, &addon);
        }
    }
    hub.names().into_iter().for_each(|name| hub.enqueue(Key::HubWide(name)));
}
