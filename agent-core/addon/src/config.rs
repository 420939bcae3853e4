//! Which configs an add-on uses on a cluster, and their hashes.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail};
use kube::ResourceExt;
use kube::api::{ApiResource, DynamicObject};
use kubework_api::addon::{
    AddOnConfig, AddOnDeploymentConfig, ClusterManagementAddOn, ConfigReference, ConfigType,
    ConfigVersion, ManagedClusterAddOn, names,
};
use serde_json::Value;
use sha2::{Digest, Sha256};

/// AddOnDeploymentConfig, for [`Options::configs`](crate::Options::configs).
pub fn deployment_config_type() -> ApiResource {
    ApiResource::erase::<AddOnDeploymentConfig>(&())
}

pub(crate) fn type_of(resource: &ApiResource) -> ConfigType {
    ConfigType { group: resource.group.clone(), resource: resource.plural.clone() }
}

/// A config in use.
#[derive(Clone, Debug)]
pub struct Config {
    /// Its type.
    pub type_: ConfigType,
    /// The object.
    pub object: Arc<DynamicObject>,
}

impl Config {
    pub(crate) fn is_deployment_config(&self) -> bool {
        self.type_ == type_of(&deployment_config_type())
    }
}

/// JSON as Go writes it, which is what other managers hash.
fn go_json(value: &Value) -> String {
    let mut text = String::new();
    for character in value.to_string().chars() {
        match character {
            '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
                text += &format!("\\u{:04x}", u32::from(character))
            }
            _ => text.push(character),
        }
    }
    text
}

/// The hash of all but an object's type, metadata and status.
pub(crate) fn hash(config: &DynamicObject) -> String {
    let mut contents = config.data.as_object().cloned().unwrap_or_default();
    contents.retain(|key, _| !matches!(key.as_str(), "apiVersion" | "kind" | "status"));
    hex::encode(Sha256::digest(go_json(&contents.into())))
}

/// An add-on's default configs.
pub(crate) fn defaults(hub_wide: &ClusterManagementAddOn) -> impl Iterator<Item = &AddOnConfig> {
    hub_wide.spec.default_configs.iter().filter(|config| config.at.name != names::NO_DEFAULT_CONFIG)
}

/// Whether Open Cluster Management's hub chooses this add-on's configs, by its placements.
pub(crate) fn is_chosen_elsewhere(hub_wide: &ClusterManagementAddOn) -> bool {
    hub_wide.spec.install_strategy.0.get("type").is_some_and(|type_| type_ == "Placements")
        || hub_wide.annotations().get(names::LIFECYCLE).is_some_and(|by| by == "addon-manager")
}

/// The configs to use: for each type, the cluster's own, or else the default. Where the choice is
/// not ours, or the defaults have been deleted, those that the status already names.
pub(crate) fn choose(
    addon: &ManagedClusterAddOn,
    hub_wide: Option<&ClusterManagementAddOn>,
    supported: &[ConfigType],
) -> Vec<AddOnConfig> {
    let Some(hub_wide) = hub_wide.filter(|hub_wide| !is_chosen_elsewhere(hub_wide)) else {
        let recorded = addon.status.iter().flat_map(|status| &status.config_references);
        let named = |reference: &ConfigReference| {
            Some(AddOnConfig {
                type_: reference.type_.clone(),
                at: reference.desired_config.clone()?.at,
            })
        };
        return recorded.filter_map(named).collect();
    };
    let own = &addon.spec.configs;
    let applies = |default: &&AddOnConfig| {
        supported.contains(&default.type_) && own.iter().all(|c| c.type_ != default.type_)
    };
    defaults(hub_wide).filter(applies).chain(own).cloned().collect()
}

/// The references to report, and the configs themselves unless one is missing or unsupported.
pub(crate) fn resolve(
    chosen: Vec<AddOnConfig>,
    earlier: &[ConfigReference],
    supported: &[ConfigType],
    look_up: impl Fn(&AddOnConfig) -> Option<Arc<DynamicObject>>,
) -> (Vec<ConfigReference>, Result<Vec<Config>>) {
    let found = Vec::from_iter(chosen.into_iter().map(|config| (look_up(&config), config)));
    let references = found.iter().map(|(object, AddOnConfig { type_, at })| {
        let of_type = || earlier.iter().filter(|reference| reference.type_ == *type_);
        let same =
            of_type().find(|old| old.desired_config.as_ref().is_some_and(|old| old.at == *at));
        ConfigReference {
            type_: type_.clone(),
            desired_config: Some(ConfigVersion {
                at: at.clone(),
                spec_hash: object.as_deref().map(hash).unwrap_or_default(),
            }),
            last_applied_config: same
                .or_else(|| of_type().next())
                .and_then(|old| old.last_applied_config.clone()),
            last_observed_generation: object
                .as_ref()
                .and_then(|o| o.metadata.generation)
                .unwrap_or_default(),
        }
    });
    let references = references.collect();
    let configs = found.into_iter().map(|(object, config)| match object {
        _ if !supported.contains(&config.type_) => {
            bail!("the add-on reads no config like {}", key(&config))
        }
        Some(object) => Ok(Config { type_: config.type_, object }),
        None => bail!("the config {} does not exist", key(&config)),
    });
    (references, configs.collect())
}

fn key(AddOnConfig { type_: ConfigType { group, resource }, at }: &AddOnConfig) -> String {
    let dot = if group.is_empty() { "" } else { "." };
    format!("{resource}{dot}{group}/{}/{}", at.namespace, at.name)
}

/// The annotation by which Open Cluster Management's hub tells which configs a work came from.
pub(crate) fn work_annotation(references: &[ConfigReference]) -> Option<String> {
    let hashes = references.iter().filter_map(|reference| {
        let ConfigVersion { at, spec_hash } = reference.desired_config.clone()?;
        Some((key(&AddOnConfig { type_: reference.type_.clone(), at }), spec_hash))
    });
    let hashes = BTreeMap::from_iter(hashes);
    serde_json::to_string(&hashes).ok().filter(|_| !hashes.is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    fn config(resource: &str, name: &str) -> AddOnConfig {
        from_value(json!({"resource": resource, "namespace": "n", "name": name})).unwrap()
    }

    #[test]
    fn a_clusters_own_config_replaces_the_default_of_its_type() {
        let (mut addon, mut hub_wide) =
            (ManagedClusterAddOn::default(), ClusterManagementAddOn::default());
        hub_wide.spec.default_configs = vec![
            config("a", "default"),
            config("b", "default"),
            config("c", names::NO_DEFAULT_CONFIG),
            config("unread", "default"),
        ];
        addon.spec.configs = vec![config("b", "own")];
        let supported = ["a", "b", "c"].map(|resource| config(resource, "").type_);
        assert_eq!(
            choose(&addon, Some(&hub_wide), &supported),
            [config("a", "default"), config("b", "own")]
        );

        let recorded =
            json!([{"resource": "a", "desiredConfig": {"namespace": "n", "name": "placed"}}]);
        addon.status = from_value(json!({"configReferences": recorded})).unwrap();
        hub_wide.spec.install_strategy = from_value(json!({"type": "Placements"})).unwrap();
        assert_eq!(choose(&addon, Some(&hub_wide), &supported), [config("a", "placed")]);
        assert_eq!(choose(&addon, None, &supported), [config("a", "placed")]);
    }

    #[test]
    fn a_missing_or_unsupported_config_is_named_and_still_reported() {
        let supported = [config("a", "").type_];
        for (resource, message) in [
            ("a", "the config a/n/x does not exist"),
            ("b", "the add-on reads no config like b/n/x"),
        ] {
            let (references, configs) =
                resolve(vec![config(resource, "x")], &[], &supported, |_| None);
            assert_eq!(configs.unwrap_err().to_string(), message);
            assert_eq!(
                work_annotation(&references).unwrap(),
                format!(r#"{{"{resource}/n/x":""}}"#)
            );
        }
    }

    #[test]
    fn the_hash_covers_the_contents_as_go_writes_them() {
        let object = json!({"apiVersion": "v1", "kind": "K", "metadata": {"name": "a"}, "status": 1, "spec": {"z": "<", "a": 1}});
        let expected = Sha256::digest(r#"{"spec":{"a":1,"z":"\u003c"}}"#);
        assert_eq!(hash(&from_value(object).unwrap()), hex::encode(expected));
    }
}
