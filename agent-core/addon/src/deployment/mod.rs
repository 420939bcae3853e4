//! Applying AddOnDeploymentConfigs to manifests whose author wrote no code for them.

pub(crate) mod pods;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use kube::ResourceExt;
use kubework_api::ResourceIdentifier;
use kubework_api::addon::names;
use kubework_api::cluster::Opaque;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use self::pods::Pod;
use crate::{Options, Target};

const PROXY_CA_FOLDER: &str = "/managed/proxy-ca";
const PROXY_CA_KEY: &str = "ca-bundle.crt";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Mirror {
    source: String,
    mirror: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Proxy {
    http_proxy: String,
    https_proxy: String,
    no_proxy: String,
    ca_bundle: String,
}

#[derive(Deserialize)]
struct Requirement {
    #[serde(rename = "containerID")]
    container_id: String,
    resources: Value,
}

/// Moves an identifier of namespaced objects, or of a Namespace.
pub(crate) fn relocate(identifier: &mut ResourceIdentifier, namespace: &str) {
    if identifier.group.is_empty() && identifier.resource == "namespaces" {
        namespace.clone_into(&mut identifier.name);
    } else if !identifier.namespace.is_empty() {
        namespace.clone_into(&mut identifier.namespace);
    }
}

/// Replaces every namespace that the manifests state, and keeps their rules with them.
pub(crate) fn move_into(namespace: &str, manifests: &mut [Value], options: &mut Options) {
    let replace = |stated: Option<&mut Value>| {
        stated
            .filter(|it| it.as_str().is_some_and(|it| !it.is_empty()))
            .map(|it| *it = json!(namespace))
    };
    for manifest in manifests {
        let is_namespace = manifest["apiVersion"] == "v1" && manifest["kind"] == "Namespace";
        replace(manifest.pointer_mut(if is_namespace {
            "/metadata/name"
        } else {
            "/metadata/namespace"
        }));
        if manifest["apiVersion"] == "rbac.authorization.k8s.io/v1" {
            let subjects = manifest.get_mut("subjects").and_then(Value::as_array_mut);
            subjects.into_iter().flatten().for_each(|it| _ = replace(it.get_mut("namespace")));
        }
    }
    let updated = options.updaters.iter_mut().map(|it| &mut it.resource);
    let configured = options.manifest_configs.iter_mut().map(|it| &mut it.resource_identifier);
    updated.chain(configured).for_each(|identifier| relocate(identifier, namespace));
}

/// Gives every pod template the node placement, registries, proxy and resources of the configs in use.
pub(crate) fn apply(target: &Target, manifests: &mut Vec<Value>) -> Result<()> {
    let config = target.deployment_config()?;
    let mirrors = mirrors(target, &config.registries)?;
    let proxy: Proxy = read(&config.proxy_config, "proxyConfig")?;
    let requirements: Vec<Requirement> =
        read(&config.resource_requirements, "resourceRequirements")?;
    let ca_name = format!("{}-proxy-ca", target.addon_name());
    let mut homes = BTreeSet::new();
    for manifest in manifests.iter_mut() {
        let (id, home) = (workload_id(manifest), home_of(manifest, target));
        let Some(mut pod) = Pod::of(manifest) else { continue };
        for field in ["nodeSelector", "tolerations"] {
            config
                .node_placement
                .0
                .get(field)
                .into_iter()
                .for_each(|it| pod.set(field, it.clone()));
        }
        for container in pod.containers() {
            if let Some(image) = container["image"].as_str().and_then(|it| mirrored(it, &mirrors)) {
                container["image"] = image.into();
            }
            let id = [&*id.0, &*id.1, container["name"].as_str().unwrap_or_default()];
            if let Some(last) = requirements.iter().rfind(|it| it.matches(id)) {
                container["resources"] = last.resources.clone();
            }
        }
        let Proxy { http_proxy, https_proxy, no_proxy, ca_bundle } = &proxy;
        for (name, value) in
            [("HTTP_PROXY", http_proxy), ("HTTPS_PROXY", https_proxy), ("NO_PROXY", no_proxy)]
        {
            if !value.is_empty() {
                pod.set_variable(name, value);
                pod.set_variable(&name.to_lowercase(), value);
            }
        }
        if !ca_bundle.is_empty() {
            pod.mount(json!({"name": "proxy-ca", "configMap": {"name": ca_name}}), PROXY_CA_FOLDER);
            pod.set_variable("CA_BUNDLE_FILE_PATH", &format!("{PROXY_CA_FOLDER}/{PROXY_CA_KEY}"));
            homes.insert(home);
        }
    }
    for (namespace, location) in homes {
        let bundle = BASE64_STANDARD.decode(&proxy.ca_bundle).context("proxyConfig.caBundle")?;
        let bundle = String::from_utf8(bundle).context("proxyConfig.caBundle")?;
        let mut metadata = json!({"name": ca_name, "namespace": namespace});
        if let Some(location) = location {
            metadata["annotations"] = json!({names::HOSTED_LOCATION: location});
        }
        manifests.push(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {PROXY_CA_KEY: bundle}}));
    }
    Ok(())
}

fn read<T: DeserializeOwned>(stated: &impl serde::Serialize, field: &'static str) -> Result<T> {
    serde_json::from_value(serde_json::to_value(stated)?).context(field)
}

/// The config's, or else the cluster's.
fn mirrors(target: &Target, configured: &Vec<Opaque>) -> Result<Vec<Mirror>> {
    #[derive(Deserialize)]
    struct Annotation {
        #[serde(default)]
        registries: Vec<Mirror>,
    }
    match target.cluster.annotations().get(names::IMAGE_REGISTRIES) {
        Some(text) if configured.is_empty() => Ok(serde_json::from_str::<Annotation>(text)
            .with_context(|| format!("the cluster's annotation {}", names::IMAGE_REGISTRIES))?
            .registries),
        _ => read(configured, "registries"),
    }
}

fn mirrored(image: &str, mirrors: &[Mirror]) -> Option<String> {
    mirrors.iter().rev().filter(|it| !it.mirror.is_empty()).find_map(|Mirror { source, mirror }| {
        let mirror = mirror.trim_end_matches('/');
        match source.trim_end_matches('/') {
            "" => Some(format!("{mirror}/{}", image.rsplit('/').next()?)),
            source => Some(format!("{mirror}{}", image.strip_prefix(source)?)),
        }
    })
}

/// The first two parts of a `containerID`.
fn workload_id(manifest: &Value) -> (String, String) {
    let [kind, name] = [&manifest["kind"], &manifest["metadata"]["name"]]
        .map(|it| it.as_str().unwrap_or_default());
    (format!("{}s", kind.to_lowercase()), name.to_owned())
}

/// Its namespace, and its location if that is not the managed cluster.
fn home_of(manifest: &Value, target: &Target) -> (String, Option<String>) {
    let location = crate::works::marker(manifest, names::HOSTED_LOCATION)
        .filter(|it| target.hosting_cluster.is_some() && !matches!(*it, "" | "managed"));
    let namespace = manifest["metadata"]["namespace"].as_str().unwrap_or_default();
    (namespace.to_owned(), location.map(str::to_owned))
}

impl Requirement {
    fn matches(&self, id: [&str; 3]) -> bool {
        let parts = Vec::from_iter(self.container_id.split(':'));
        parts.len() == id.len() && parts.iter().zip(id).all(|(part, own)| [own, "*"].contains(part))
    }
}
