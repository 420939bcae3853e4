//! Which configs an add-on uses on a cluster, and their hashes.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use kube::api::{ApiResource, DynamicObject};
use kubework_api::addon::{
    AddOnConfig, AddOnDeploymentConfig, ClusterManagementAddOn, ConfigReference, ConfigType,
    ConfigVersion, ManagedClusterAddOn, TemplatedAddOn, names,
};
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

/// The hash of all but an object's type, metadata and status.
pub(crate) fn hash(config: &DynamicObject) -> String {
    let mut contents = config.data.as_object().cloned().unwrap_or_default();
    contents.retain(|key, _| !matches!(key.as_str(), "apiVersion" | "kind" | "status"));
    hex::encode(Sha256::digest(kubework_api::go_json(&contents.into())))
}

/// A TemplatedAddOn counts as a config of its own add-on, so that its revisions roll out as one does.
pub(crate) fn template_type() -> ConfigType {
    type_of(&ApiResource::erase::<TemplatedAddOn>(&()))
}

/// An add-on's default configs.
pub(crate) fn defaults(hub_wide: &ClusterManagementAddOn) -> impl Iterator<Item = &AddOnConfig> {
    hub_wide.spec.default_configs.iter().filter(|config| config.at.name != names::NO_DEFAULT_CONFIG)
}

/// For each type, the configs of the last layer that has any. They are sorted by type, keep their
/// order within one, and hold no duplicate.
pub(crate) fn choose(layers: &[&[AddOnConfig]]) -> Vec<AddOnConfig> {
    let mut chosen = Vec::<AddOnConfig>::new();
    for layer in layers {
        chosen.retain(|old| layer.iter().all(|new| new.type_ != old.type_));
        for config in *layer {
            if !chosen.contains(config) {
                chosen.push(config.clone());
            }
        }
    }
    chosen.sort_by_key(|config| (config.type_.group.clone(), config.type_.resource.clone()));
    chosen
}

/// The configs that an add-on's status tells it to use, each with its hash.
pub(crate) fn desired(references: &[ConfigReference]) -> impl Iterator<Item = (AddOnConfig, &str)> {
    references.iter().filter_map(|reference| version(&reference.type_, &reference.desired_config))
}

/// A config and its hash, as a status has them.
pub(crate) fn version<'a>(
    type_: &ConfigType,
    version: &'a Option<ConfigVersion>,
) -> Option<(AddOnConfig, &'a str)> {
    let ConfigVersion { at, spec_hash } = version.as_ref()?;
    Some((AddOnConfig { type_: type_.clone(), at: at.clone() }, spec_hash))
}

pub(crate) fn references_of(addon: &ManagedClusterAddOn) -> &[ConfigReference] {
    addon.status.as_ref().map_or(&[], |status| &status.config_references)
}

/// What an add-on's references stand for.
pub(crate) struct Resolved {
    /// As they are now, unless one is missing or unsupported.
    pub(crate) configs: Result<Vec<Config>>,
    /// One that has changed since the cluster's last turn.
    pub(crate) changed: Option<String>,
}

/// Looks the references up, and notes in them each generation, and the hashes of `hashed_here`.
pub(crate) fn resolve(
    references: &mut [ConfigReference],
    hashed_here: &[AddOnConfig],
    supported: &[ConfigType],
    may_ignore: impl Fn(&AddOnConfig) -> bool,
    look_up: impl Fn(&AddOnConfig) -> Option<Arc<DynamicObject>>,
) -> Resolved {
    let (mut configs, mut changed) = (Vec::new(), None);
    for reference in references.iter_mut().filter(|it| it.type_ != template_type()) {
        let Some(desired) = &mut reference.desired_config else { continue };
        let config = AddOnConfig { type_: reference.type_.clone(), at: desired.at.clone() };
        configs.push(match look_up(&config) {
            _ if !supported.contains(&config.type_) && may_ignore(&config) => continue,
            _ if !supported.contains(&config.type_) => {
                Err(anyhow!("the add-on reads no config like {}", key(&config)))
            }
            None => Err(anyhow!("the config {} does not exist", key(&config))),
            Some(object) => {
                reference.last_observed_generation = object.metadata.generation.unwrap_or_default();
                if hashed_here.contains(&config) {
                    desired.spec_hash = hash(&object);
                } else if desired.spec_hash != hash(&object) {
                    changed = Some(key(&config));
                }
                Ok(Config { type_: config.type_, object })
            }
        });
    }
    Resolved { configs: configs.into_iter().collect(), changed }
}

pub(crate) fn key(
    AddOnConfig { type_: ConfigType { group, resource }, at }: &AddOnConfig,
) -> String {
    let dot = if group.is_empty() { "" } else { "." };
    format!("{resource}{dot}{group}/{}/{}", at.namespace, at.name)
}

/// Each config's hash, under its key.
pub(crate) fn hashes(references: &[ConfigReference]) -> BTreeMap<String, String> {
    desired(references).map(|(config, hash)| (key(&config), hash.to_owned())).collect()
}

/// The annotation by which a manager tells which configs a work came from.
pub(crate) fn work_annotation(references: &[ConfigReference]) -> Option<String> {
    let hashes = hashes(references);
    serde_json::to_string(&hashes).ok().filter(|_| !hashes.is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    fn config(resource: &str, name: &str) -> AddOnConfig {
        from_value(json!({"resource": resource, "namespace": "n", "name": name})).unwrap()
    }

    fn reference(resource: &str, hash: &str) -> ConfigReference {
        let desired = json!({"namespace": "n", "name": "x", "specHash": hash});
        from_value(json!({"resource": resource, "desiredConfig": desired})).unwrap()
    }

    #[test]
    fn the_last_layer_with_a_type_wins_and_keeps_its_order() {
        let defaults = [config("c", "default"), config("b", "default"), config("a", "default")];
        let placed = [config("b", "2"), config("b", "1"), config("b", "2"), config("c", "placed")];
        assert_eq!(
            choose(&[&defaults, &placed, &[config("c", "own")]]),
            [config("a", "default"), config("b", "2"), config("b", "1"), config("c", "own")]
        );
    }

    #[test]
    fn a_missing_or_unsupported_config_is_named() {
        let supported = [config("a", "").type_];
        for (resource, message) in [
            ("a", "the config a/n/x does not exist"),
            ("b", "the add-on reads no config like b/n/x"),
        ] {
            let mut references = [reference(resource, "")];
            let resolved = resolve(&mut references, &[], &supported, |_| false, |_| None);
            assert_eq!(resolved.configs.unwrap_err().to_string(), message);
            assert_eq!(
                work_annotation(&references).unwrap(),
                format!(r#"{{"{resource}/n/x":""}}"#)
            );
        }
    }

    #[test]
    fn a_default_of_a_type_that_it_does_not_read_is_passed_over() {
        let resolved = resolve(&mut [reference("b", "")], &[], &[], |_| true, |_| None);
        assert_eq!(resolved.configs.unwrap().len(), 0);
    }

    #[test]
    fn only_the_hash_of_a_clusters_own_config_is_the_add_ons_to_write() {
        let live = json!({"metadata": {"generation": 2}, "spec": 1});
        let live: Arc<DynamicObject> = Arc::new(from_value(live).unwrap());
        let supported = ["a", "b"].map(|resource| config(resource, "").type_);
        let mut references = [reference("a", "old"), reference("b", "old")];
        let resolved = resolve(
            &mut references,
            &[config("a", "x")],
            &supported,
            |_| false,
            |_| Some(live.clone()),
        );
        assert_eq!(resolved.changed.unwrap(), "b/n/x");
        assert_eq!(Vec::from_iter(desired(&references).map(|it| it.1)), [&hash(&live), "old"]);
        assert_eq!(references.map(|it| it.last_observed_generation), [2, 2]);
    }

    #[test]
    fn the_hash_covers_the_contents_as_go_writes_them() {
        let object = json!({"apiVersion": "v1", "kind": "K", "metadata": {"name": "a"}, "status": 1, "spec": {"z": "<", "a": 1}});
        let expected = Sha256::digest(r#"{"spec":{"a":1,"z":"\u003c"}}"#);
        assert_eq!(hash(&from_value(object).unwrap()), hex::encode(expected));
    }
}
