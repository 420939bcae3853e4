//! The volume clone populator, as an add-on.

use anyhow::{Context, Result, ensure};
use kubework_addon::{AddOn, Health, Options, Target, Updater, deployment_config_type};
use kubework_api::addon::names::ORPHAN;
use kubework_api::cluster::ManagedCluster;
use kubework_api::{ResourceIdentifier, UpdateStrategyType};
use serde_json::{Value, json};

/// What charts/work-populator renders. `KUBEWORK_UPDATE_CRDS=1 cargo test --test charts` renews it.
const CHART: &str = include_str!("populator.json");
const NAMESPACE: &str = "kubework-populator";

pub(super) struct Populator {
    pub(super) image: String,
}

impl AddOn for Populator {
    fn options(&self) -> Options {
        // Either may be someone else's, as the CRD is where CDI is installed.
        let shared = [("apiextensions.k8s.io", "customresourcedefinitions"), ("", "namespaces")];
        let create_only = |(group, resource)| Updater {
            resource: ResourceIdentifier::new(group, resource, "", "*"),
            strategy: UpdateStrategyType::CreateOnly.into(),
        };
        Options {
            description: "Fills claims with clones of other claims or of snapshots".to_owned(),
            health: Health::Deployments,
            updaters: shared.map(create_only).into(),
            configs: vec![deployment_config_type()],
            ..Options::new("work-populator")
        }
    }

    async fn manifests(&self, target: &Target) -> Result<Vec<Value>> {
        // A DNS label, so it stays text.
        ensure!(
            kubework_api::names::is_dns_label(&target.install_namespace),
            "the namespace is no DNS label"
        );
        let mut objects: Vec<Value> =
            serde_json::from_str(&CHART.replace(NAMESPACE, &target.install_namespace))?;
        objects.push(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": target.install_namespace}}));
        for object in &mut objects {
            match object["kind"].as_str() {
                Some("Deployment") => {
                    self.configure(&mut object["spec"]["template"]["spec"], target)?
                }
                Some("Namespace") if target.install_namespace == NAMESPACE => {}
                Some("Namespace" | "CustomResourceDefinition") => {
                    object["metadata"]["annotations"] = json!({ORPHAN: ""})
                }
                _ => {}
            }
        }
        Ok(objects)
    }

    fn install_namespace(&self, _: &ManagedCluster) -> Option<String> {
        Some(NAMESPACE.to_owned())
    }
}

impl Populator {
    fn configure(&self, pod: &mut Value, target: &Target) -> Result<()> {
        let variable = |name| target.variable(name).filter(|value| !value.is_empty());
        let (image, secret, strategy) = (
            variable("image").unwrap_or(&self.image),
            variable("imagePullSecret"),
            variable("cloneStrategy"),
        );
        ensure!(
            strategy.is_none_or(|it| ["csi-clone", "snapshot", "copy"].contains(&it)),
            "cloneStrategy must be csi-clone, snapshot or copy"
        );
        let placement = target.deployment_config()?.node_placement.0;
        for (key, value) in
            placement.into_iter().filter(|it| ["nodeSelector", "tolerations"].contains(&&*it.0))
        {
            pod[key] = value;
        }
        if let Some(name) = secret {
            pod["imagePullSecrets"] = json!([{"name": name}]);
        }
        pod["containers"][0]["image"] = image.into();
        let args =
            pod["containers"][0]["args"].as_array_mut().context("the chart has no arguments")?;
        args.retain(|arg| !arg.as_str().is_some_and(|it| it.starts_with("--image=")));
        for (flag, value) in
            [("image", Some(image)), ("image-pull-secret", secret), ("clone-strategy", strategy)]
        {
            args.extend(value.map(|value| format!("--{flag}={value}").into()));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use kubework_addon::Config;

    use super::*;

    async fn rendered(namespace: &str, spec: Value) -> Result<Vec<Value>> {
        let object = json!({"metadata": {"name": "a"}, "spec": spec});
        let type_ = json!({"group": "addon.open-cluster-management.io", "resource": "addondeploymentconfigs"});
        let config = Config {
            type_: serde_json::from_value(type_)?,
            object: Arc::new(serde_json::from_value(object)?),
        };
        let empty = || json!({"metadata": {}, "spec": {}});
        let target = Target {
            cluster: Arc::new(serde_json::from_value(empty())?),
            addon: Arc::new(serde_json::from_value(empty())?),
            configs: vec![config],
            install_namespace: namespace.to_owned(),
            hosting_cluster: None,
        };
        Populator { image: "hubs".to_owned() }.manifests(&target).await
    }

    #[tokio::test]
    async fn the_crd_stays_and_so_does_a_namespace_that_the_user_chose() {
        for (namespace, expected) in [
            (NAMESPACE, &["CustomResourceDefinition"][..]),
            ("mine", &["CustomResourceDefinition", "Namespace"]),
        ] {
            let objects = rendered(namespace, json!({})).await.unwrap();
            let orphans =
                objects.iter().filter(|it| it["metadata"]["annotations"][ORPHAN].is_string());
            assert_eq!(Value::from_iter(orphans.map(|it| it["kind"].clone())), json!(expected));
            assert_eq!(json!(objects).to_string().contains(NAMESPACE), namespace == NAMESPACE);
        }
    }

    #[tokio::test]
    async fn variables_reach_the_populator_and_its_pods() {
        let set = |name, value| json!({"customizedVariables": [{"name": name, "value": value}]});
        for (spec, words) in [
            (json!({}), r#""--image=hubs""#),
            (set("image", "own"), r#""--image=own""#),
            (set("imagePullSecret", "pull"), "--image-pull-secret=pull"),
            (set("cloneStrategy", "copy"), "--clone-strategy=copy"),
            (json!({"nodePlacement": {"nodeSelector": {"a": "b"}}}), r#""nodeSelector":{"a":"b"}"#),
        ] {
            let text = json!(rendered(NAMESPACE, spec).await.unwrap()).to_string();
            assert!(text.contains(words) && !text.contains("localhost"), "{text}");
        }
        assert!(rendered(NAMESPACE, set("cloneStrategy", "rsync")).await.is_err());
    }
}
