//! Add-ons on the hub: reading how they are doing, and waiting for them.

mod follow;
mod verdict;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use kube::api::{ApiResource, DynamicObject, ListParams};
use kube::{Api, Resource, ResourceExt};
use kubework_addon::inspect;
use kubework_addon::template::Revision;
use kubework_api::ManifestWork;
use kubework_api::addon::{
    AddOnConfig, ClusterManagementAddOn, ConfigName, ConfigType, ManagedClusterAddOn,
    TemplatedAddOn,
};
use kubework_api::cluster::ManagedCluster;
use kubework_api::fleet::Placement;

pub use self::follow::{await_notice, await_removal, follow};
pub use self::verdict::{Verdict, trouble};
use crate::hub::{Hub, HubError, Optional};

/// One add-on on one hub, whether or not it exists.
#[derive(Clone, Copy)]
pub struct AddOnHandle<'a> {
    pub hub: &'a Hub,
    pub name: &'a str,
}

/// An add-on at one moment.
#[derive(Default)]
pub struct Survey {
    pub hub_wide: Option<ClusterManagementAddOn>,
    pub template: Option<TemplatedAddOn>,
    pub addons: Vec<ManagedClusterAddOn>,
    /// The clusters that were asked for, if not all.
    pub clusters: Option<Vec<String>>,
    /// The present hash of each config that a status names, where its type is known here.
    pub hashes: Vec<(AddOnConfig, String)>,
    pub offline: BTreeSet<String>,
    /// The present generation of each Placement in the last report.
    pub placements: BTreeMap<String, i64>,
}

pub fn type_of(resource: &ApiResource) -> ConfigType {
    ConfigType { group: resource.group.clone(), resource: resource.plural.clone() }
}

fn template_type() -> ConfigType {
    type_of(&ApiResource::erase::<TemplatedAddOn>(&()))
}

impl AddOnHandle<'_> {
    pub fn api<K: Resource<DynamicType = ()>>(self) -> Api<K> {
        Api::all(self.hub.client())
    }

    pub async fn hub_wide(self) -> Result<Option<ClusterManagementAddOn>, HubError> {
        self.hub.call(self.api().get(self.name)).await.optional()
    }

    /// None too on a hub that has only Open Cluster Management's add-ons.
    pub async fn template(self) -> Result<Option<TemplatedAddOn>, HubError> {
        match self.hub.call(self.api().get(self.name)).await.optional() {
            Err(HubError::NotServed(_)) => Ok(None),
            found => found,
        }
    }

    pub async fn on(self, cluster: &str) -> Result<Option<ManagedClusterAddOn>, HubError> {
        self.hub.call(Api::namespaced(self.hub.client(), cluster).get(self.name)).await.optional()
    }

    pub async fn everywhere(self) -> Result<Vec<ManagedClusterAddOn>, HubError> {
        let named = ListParams::default().fields(&format!("metadata.name={}", self.name));
        self.hub.list(&self.api(), named).await
    }

    /// Its works for a cluster, on that cluster and on its host.
    pub async fn works(
        self,
        cluster: &str,
        host: Option<&String>,
    ) -> Result<Vec<ManifestWork>, HubError> {
        use kubework_api::addon::names::{NAME_LABEL, NAMESPACE_LABEL};
        let mut works = Vec::new();
        let hosted = host
            .filter(|it| *it != cluster)
            .map(|it| (it.as_str(), format!("{NAMESPACE_LABEL}={cluster}")));
        for (namespace, label) in
            [(cluster, format!("!{NAMESPACE_LABEL}"))].into_iter().chain(hosted)
        {
            let own = ListParams::default().labels(&format!("{NAME_LABEL}={},{label}", self.name));
            works.extend(
                self.hub
                    .list(&Api::<ManifestWork>::namespaced(self.hub.client(), namespace), own)
                    .await?,
            );
        }
        Ok(works)
    }

    pub async fn config(
        self,
        resource: &ApiResource,
        at: &ConfigName,
    ) -> Result<Option<DynamicObject>, HubError> {
        let api = match &*at.namespace {
            "" => Api::all_with(self.hub.client(), resource),
            namespace => Api::namespaced_with(self.hub.client(), namespace, resource),
        };
        self.hub.call(api.get(&at.name)).await.optional()
    }

    /// Reads it on some clusters, or on all.
    pub async fn survey(self, clusters: Option<&[String]>) -> Result<Survey> {
        let mut survey = Survey { clusters: clusters.map(<[_]>::to_vec), ..Survey::default() };
        match clusters {
            Some(clusters) => {
                for cluster in clusters {
                    survey.addons.extend(self.on(cluster).await?);
                }
            }
            None => survey.addons = self.everywhere().await?,
        }
        survey.hub_wide = self.hub_wide().await?;
        let is_templated = |it: &ClusterManagementAddOn| {
            it.owner_references().iter().any(|it| it.kind == TemplatedAddOn::kind(&()))
        };
        if survey.hub_wide.as_ref().is_none_or(is_templated) {
            survey.template = self.template().await?;
        }
        ensure!(
            survey.hub_wide.is_some() || survey.template.is_some(),
            "the hub has no add-on {}; see `kubectl work addon list`",
            self.name
        );
        survey.hashes = self.hashes(&survey).await?;
        let records = self.hub.list(&self.api::<ManagedCluster>(), ListParams::default()).await;
        let records = records.or_else(|error| {
            if matches!(error, HubError::Forbidden(_)) { Ok(Vec::new()) } else { Err(error) }
        })?;
        survey.offline =
            records.iter().filter(|it| it.silence().is_some()).map(ResourceExt::name_any).collect();
        let report =
            survey.hub_wide.as_ref().and_then(inspect::last_report).filter(|_| clusters.is_none());
        for key in report.unwrap_or_default().placements.into_keys() {
            let (namespace, name) = key.split_once('/').unwrap_or_default();
            let api = Api::<Placement>::namespaced(self.hub.client(), namespace);
            let found = self.hub.call(api.get_metadata(name)).await.optional()?;
            survey
                .placements
                .extend(found.and_then(|it| it.metadata.generation).map(|it| (key, it)));
        }
        Ok(survey)
    }

    async fn hashes(self, survey: &Survey) -> Result<Vec<(AddOnConfig, String)>> {
        let mut hashes = Vec::from_iter(survey.template.iter().map(|it| {
            let at = ConfigName { name: it.name_any(), ..ConfigName::default() };
            (AddOnConfig { type_: template_type(), at }, Revision::of(it).hash().to_owned())
        }));
        let placed = survey
            .hub_wide
            .iter()
            .flat_map(|it| it.progressions())
            .flat_map(|it| it.config_references);
        let own = survey
            .addons
            .iter()
            .flat_map(|it| &it.status)
            .flat_map(|it| it.config_references.clone());
        let named = placed
            .map(|it| (it.type_, it.desired_config))
            .chain(own.map(|it| (it.type_, it.desired_config)));
        let named = Vec::from_iter(named.filter_map(|(type_, version)| Some((type_, version?.at))));
        for resource in inspect::config_types() {
            let type_ = type_of(&resource);
            let of_type = named.iter().filter(|it| it.0 == type_);
            for (namespace, name) in
                BTreeSet::from_iter(of_type.map(|(_, at)| (&at.namespace, &at.name)))
            {
                let at = ConfigName { namespace: namespace.clone(), name: name.clone() };
                let hash = self.config(&resource, &at).await?.as_ref().map(inspect::config_hash);
                hashes.push((AddOnConfig { type_: type_.clone(), at }, hash.unwrap_or_default()));
            }
        }
        Ok(hashes)
    }
}
