//! What is watched, and what each change makes due.

use std::fmt::Debug;
use std::sync::Arc;

use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use kube::api::{DynamicObject, ObjectMeta};
use kube::runtime::watcher::Config;
use kube::{Api, Resource, ResourceExt};
use kubework_api::ManifestWork;
use kubework_api::addon::{
    ClusterManagementAddOn, ConfigType, ManagedClusterAddOn, TemplatedAddOn, names,
};
use kubework_api::cluster::{CLUSTER_AVAILABLE, ManagedCluster};
use kubework_manager::Manager;
use serde::de::DeserializeOwned;

use super::cache::Cache;
use super::hub::{Hub, Key, installation_group, is_leaving};
use crate::works;

pub(super) fn watch_all(hub: &Arc<Hub>, manager: &mut Manager) {
    let mut watches = Watches { hub, manager };
    let all = Config::default;
    let ours = match hub.serves_templates {
        true => all().labels(names::NAME_LABEL),
        false => all().labels(&format!("{} in ({})", names::NAME_LABEL, hub.names().join(","))),
    };
    watches.add((), all(), |hub| Some(&hub.clusters), cluster_changed);
    watches.add((), all(), |hub| Some(&hub.hub_wide), hub_wide_changed);
    watches.add((), all(), |hub| Some(&hub.addons), addon_changed);
    watches.add((), ours.clone(), |hub| Some(&hub.works), work_changed);
    if hub.serves_templates {
        watches.add((), all(), |hub| Some(&hub.templates), template_changed);
    }
    let mut registrations =
        hub.definitions.values().filter_map(|addon| addon.options.registration.as_ref());
    if registrations
        .any(|registration| registration.approve.is_some() || registration.sign.is_some())
    {
        watches.add((), ours, |hub| Some(&hub.requests), request_changed);
    }
    for (type_, (resource, _)) in &hub.configs {
        let (cached, changed) = (type_.clone(), type_.clone());
        watches.add(
            resource.clone(),
            all(),
            move |hub| hub.configs.get(&cached).map(|(_, cache)| cache),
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
    fn add<K: Resource + Clone + Debug + DeserializeOwned + Send + Sync + 'static>(
        &mut self,
        resource: K::DynamicType,
        config: Config,
        cache: impl Fn(&Hub) -> Option<&Cache<K>> + Clone + Send + 'static,
        changed: impl Fn(&Hub, Option<&K>, Option<&K>) + Clone + Send + Sync + 'static,
    ) {
        let (hub, api) = (self.hub.clone(), Api::all_with(self.hub.client.clone(), &resource));
        let follow = |listed| async move {
            if let Some(cache) = cache(&hub) {
                cache.follow(api, config, listed, |old, new| changed(&hub, old, new)).await;
            }
        };
        self.manager.cache(&K::plural(&resource), move |listed| follow.clone()(listed));
    }
}

fn add_installation(hub: &Hub, addon: &ManagedClusterAddOn) {
    hub.queue.add(Key::installation(&addon.name_any(), &addon.namespace().unwrap_or_default()));
}

/// Makes an add-on due on every cluster that has it, has works of it, or might get it.
fn add_everywhere(hub: &Hub, name: &str) {
    hub.clusters
        .all()
        .iter()
        .for_each(|cluster| hub.queue.add(Key::installation(name, &cluster.name_any())));
    hub.addons.group(name).iter().for_each(|addon| add_installation(hub, addon));
    hub.all_works_of(name).iter().for_each(|old| work_changed(hub, None, Some(&old.work)));
}

/// A template that is being deleted waits for its installations to go.
fn tell_leaving_template(hub: &Hub, name: &str) {
    if hub.templates.get("", name).is_some_and(|template| is_leaving(&*template)) {
        hub.queue.add(Key::HubWide(name.to_owned()));
    }
}

fn cluster_changed(hub: &Hub, old: Option<&ManagedCluster>, new: Option<&ManagedCluster>) {
    let Some(cluster) = new.or(old).map(ResourceExt::name_any) else { return };
    let reachability = |cluster: &ManagedCluster| {
        cluster.condition(CLUSTER_AVAILABLE).map(|available| available.status)
    };
    for name in hub.names() {
        let matters = old.zip(new).zip(hub.definition(&name)).is_none_or(|((old, new), addon)| {
            let wish = |cluster| addon.options.install.wish(&name, Some(cluster));
            wish(old) != wish(new)
                || reachability(old) != reachability(new)
                || addon.code.cluster_changed(old, new)
        });
        if matters {
            hub.queue.add(Key::installation(&name, &cluster));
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
    hub.queue.add(Key::HubWide(name));
}

fn template_changed(hub: &Hub, old: Option<&TemplatedAddOn>, new: Option<&TemplatedAddOn>) {
    let Some(name) = new.or(old).map(ResourceExt::name_any) else { return };
    add_everywhere(hub, &name);
    hub.queue.add(Key::HubWide(name));
}

fn addon_changed(hub: &Hub, old: Option<&ManagedClusterAddOn>, new: Option<&ManagedClusterAddOn>) {
    let Some(addon) = new.or(old) else { return };
    let (name, cluster) = (addon.name_any(), addon.namespace().unwrap_or_default());
    add_installation(hub, addon);
    tell_leaving_template(hub, &name);
    for request in hub.requests.group(&installation_group((&name, &cluster))) {
        hub.queue.add(Key::Certificate(request.name_any()));
    }
}

fn work_changed(hub: &Hub, old: Option<&ManifestWork>, new: Option<&ManifestWork>) {
    for (addon, cluster) in [old, new].into_iter().flatten().filter_map(works::owner_of) {
        hub.queue.add(Key::installation(addon, cluster));
        tell_leaving_template(hub, addon);
    }
}

fn request_changed(
    hub: &Hub,
    _: Option<&CertificateSigningRequest>,
    new: Option<&CertificateSigningRequest>,
) {
    new.into_iter().for_each(|request| hub.queue.add(Key::Certificate(request.name_any())));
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
    hub.names().into_iter().for_each(|name| hub.queue.add(Key::HubWide(name)));
}
