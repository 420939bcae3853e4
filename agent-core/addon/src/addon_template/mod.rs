//! The add-on behind an [`AddOnTemplate`].

pub(crate) mod registration;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use kube::api::ApiResource;
use kube::{Client, ResourceExt};
use kubework_api::Manifest;
use kubework_api::addon::{
    AddOnTemplate, AddOnTemplateSpec, ClusterManagementAddOn, ConfigType, TemplateRegistration,
    names,
};
use kubework_api::cluster::ManagedCluster;
use kubework_rules::kinds::Catalog;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::definition::{Definition, Origin};
use crate::deployment::pods::Pod;
use crate::{AddOn, Config, Health, Options, Registration, Target, config, template};

const HUB_KUBECONFIG_FOLDER: &str = "/managed/hub-kubeconfig";
/// The variables that also join each container's environment.
const BUILT_IN: [&str; 3] = ["CLUSTER_NAME", "HUB_KUBECONFIG", "INSTALL_NAMESPACE"];

pub(crate) fn resource() -> ApiResource {
    ApiResource::erase::<AddOnTemplate>(&())
}

pub(crate) fn config_type() -> ConfigType {
    config::type_of(&resource())
}

/// Such an add-on has no process of its own.
pub(crate) fn defines(hub_wide: &ClusterManagementAddOn) -> bool {
    hub_wide.spec.default_configs.iter().any(|config| config.type_ == config_type())
}

/// The last AddOnTemplate among the configs of a cluster.
pub(crate) fn chosen(configs: &[Config]) -> Result<AddOnTemplateSpec> {
    let last = configs.iter().rfind(|config| config.type_ == config_type());
    let object = &last.context("no AddOnTemplate is chosen for this cluster")?.object;
    AddOnTemplateSpec::deserialize(&object.data["spec"])
        .with_context(|| format!("cannot read the AddOnTemplate {}", object.name_any()))
}

/// The add-on as this template has it. Without a client for the hub, it registers nothing.
pub(crate) fn definition(name: &str, spec: AddOnTemplateSpec, hub: Option<&Client>) -> Definition {
    let executor = spec.agent_spec.executor.clone();
    let registration = hub.and_then(|hub| registration::of(name, &spec.registration, hub));
    let mut definition = Definition::new(Agent { name: name.to_owned(), spec, registration });
    definition.executor = executor;
    definition.written_in(Origin::AddOnTemplate)
}

struct Agent {
    name: String,
    spec: AddOnTemplateSpec,
    registration: Option<Registration>,
}

impl AddOn for Agent {
    fn options(&self) -> Options {
        Options {
            health: Health::Workloads,
            manifest_configs: self.spec.agent_spec.manifest_configs.clone(),
            configs: vec![resource()],
            registration: self.registration.clone(),
            ..Options::new(&self.name)
        }
    }

    async fn manifests(&self, target: &Target) -> Result<Vec<Value>> {
        let kubeconfig = format!("{HUB_KUBECONFIG_FOLDER}/kubeconfig");
        let mut variables = BTreeMap::from([("HUB_KUBECONFIG", &*kubeconfig)]);
        variables.extend(target.variables());
        variables.insert("CLUSTER_NAME", target.cluster_name());
        variables.insert("INSTALL_NAMESPACE", &target.install_namespace);

        let work = &self.spec.agent_spec;
        let catalog = Catalog::of(&work.workload.manifests);
        let mut rendered = Vec::new();
        for stated in &work.workload.manifests {
            let mut manifest = stated.clone();
            let fields = manifest.0.as_object().context("a manifest is no Kubernetes object")?;
            if !template::is_verbatim(fields)? {
                substitute(&mut manifest.0, &variables);
            }
            template::drop_verbatim_mark(&mut manifest.0);
            // The works are split and their objects move, so the delete option travels on each manifest.
            let is_kept = |it: &Manifest| {
                let identity = catalog.identify(it);
                identity
                    .identifier
                    .in_each_scope(identity.scope.is_none())
                    .any(|id| work.orphans(&id))
            };
            if is_kept(stated) || is_kept(&manifest) {
                mark_as_orphan(&mut manifest.0);
            }
            if let Some(mut pod) = Pod::of(&mut manifest.0) {
                BUILT_IN.iter().for_each(|name| pod.set_variable(name, variables[name]));
                self.mount_identities(&mut pod);
            }
            rendered.push(manifest.0);
        }
        Ok(rendered)
    }

    /// That of its first pod template.
    fn install_namespace(&self, _: &ManagedCluster) -> Option<String> {
        let manifests = self.spec.agent_spec.workload.manifests.iter();
        let mut workloads = manifests.filter(|it| Pod::of(&mut it.0.clone()).is_some());
        let stated = workloads.next()?.namespace();
        kubework_api::names::is_dns_label(stated).then(|| stated.to_owned())
    }

    /// Here even the namespace that the CRD fills in counts as a choice.
    async fn choose_namespace(&self, target: &Target) -> Result<Option<String>> {
        let configs = target.configs.iter().filter(|config| config.is_deployment_config());
        let stated =
            configs.filter_map(|it| it.object.data["spec"]["agentInstallNamespace"].as_str());
        Ok(stated.rev().find(|namespace| !namespace.is_empty()).map(str::to_owned))
    }

    fn applies_deployment_config(&self) -> bool {
        true
    }
}

impl Agent {
    /// A registration agent puts each certificate in a Secret of a known name.
    fn mount_identities(&self, pod: &mut Pod<'_>) {
        for registration in &self.spec.registration {
            let (volume, secret, folder) = match registration {
                TemplateRegistration::CustomSigner { custom_signer } => {
                    let signer = custom_signer.signer_name.replace('/', "-");
                    let volume = format!("cert-{}", signer.replace('.', "-"));
                    (volume, format!("{signer}-client-cert"), format!("/managed/{signer}"))
                }
                _ => {
                    ("hub-kubeconfig".into(), "hub-kubeconfig".into(), HUB_KUBECONFIG_FOLDER.into())
                }
            };
            let secret = json!({"secretName": format!("{}-{secret}", self.name)});
            pod.mount(json!({"name": volume, "secret": secret}), &folder);
        }
    }
}

fn mark_as_orphan(manifest: &mut Value) {
    if let Some(metadata) = manifest.get_mut("metadata").filter(|it| it.is_object())
        && (metadata["annotations"].is_object() || metadata["annotations"].is_null())
    {
        metadata["annotations"][names::ORPHAN] = "".into();
    }
}

/// Replaces `{{NAME}}` within each key and string, so that a value stays data. An unknown name is empty.
fn substitute(value: &mut Value, variables: &BTreeMap<&str, &str>) {
    match value {
        Value::String(text) => *text = substituted(text, variables),
        Value::Array(items) => items.iter_mut().for_each(|item| substitute(item, variables)),
        Value::Object(fields) => {
            let renamed = std::mem::take(fields).into_iter().map(|(key, mut field)| {
                substitute(&mut field, variables);
                (substituted(&key, variables), field)
            });
            *fields = renamed.collect();
        }
        _ => {}
    }
}

fn substituted(text: &str, variables: &BTreeMap<&str, &str>) -> String {
    let is_name = |name: &str| {
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    let (mut done, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("}}") {
        match before.rsplit_once("{{").filter(|(_, name)| is_name(name)) {
            Some((kept, name)) => done.extend([kept, variables.get(name).unwrap_or(&"")]),
            None => done.extend([before, "}}"]),
        }
        rest = after;
    }
    done + rest
}
