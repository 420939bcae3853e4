//! The objects that tell an API server which CAs to trust.

use std::str::FromStr;

use anyhow::{Context, bail};
use axum::http::Uri;
use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration,
};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{Api, ApiResource, DynamicObject, Patch, PatchParams};
use kube::{Client, ResourceExt};
use kubework_manager::controller::Collection;
use serde_json::{Value, json};

/// A webhook configuration, or a CRD with a conversion webhook.
#[derive(Clone, Debug)]
pub(super) struct Target {
    resource: ApiResource,
    name: String,
}

impl FromStr for Target {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let (kind, name) = text.split_once('/').filter(|it| !it.1.is_empty()).unwrap_or_default();
        let resource = match kind {
            "mutating" => ApiResource::erase::<MutatingWebhookConfiguration>(&()),
            "validating" => ApiResource::erase::<ValidatingWebhookConfiguration>(&()),
            "crd" => ApiResource::erase::<CustomResourceDefinition>(&()),
            _ => bail!("expected mutating/NAME, validating/NAME or crd/NAME"),
        };
        Ok(Self { resource, name: name.to_owned() })
    }
}

impl Target {
    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn collection(&self) -> Collection {
        Collection::all::<DynamicObject>(&self.resource)
    }

    /// `None` if it does not exist, as before Helm has made it or after an emergency removal.
    pub(super) async fn read(&self, client: &Client) -> anyhow::Result<Option<Live>> {
        let api = Api::all_with(client.clone(), &self.resource);
        let title = format!("{} {}", self.resource.kind, self.name);
        let object =
            api.get_opt(&self.name).await.with_context(|| format!("cannot read {title}"))?;
        Ok(object.map(|object| Live { api, title, object }))
    }
}

/// A target as it was read.
pub(super) struct Live {
    api: Api<DynamicObject>,
    title: String,
    object: DynamicObject,
}

impl Live {
    /// Sets its caBundles, unless it has changed since it was read. Says whether any differed.
    pub(super) async fn inject(&self, bundle: &str, hosts: &[String]) -> anyhow::Result<bool> {
        if is_converted_elsewhere(&self.object.data, hosts) {
            return Ok(false);
        }
        let bundle = BASE64_STANDARD.encode(bundle);
        let set = |path: String, value: &str| json!({"op": "add", "path": path, "value": value});
        let stale = stale_bundles(&self.object.data, &bundle);
        let mut operations: Vec<_> = stale.map(|path| set(path, &bundle)).collect();
        if operations.is_empty() {
            return Ok(false);
        }
        let version = self.object.resource_version().unwrap_or_default();
        operations.push(set("/metadata/resourceVersion".to_owned(), &version));
        let patch = Patch::<()>::Json(serde_json::from_value(operations.into())?);
        let patched =
            self.api.patch(&self.object.name_any(), &PatchParams::default(), &patch).await;
        patched.with_context(|| format!("cannot set the caBundle of {}", self.title))?;
        tracing::info!(object = self.title, "updated the caBundle");
        Ok(true)
    }
}

/// Whether it is a CRD whose conversion goes to a host that the certificate is not for.
fn is_converted_elsewhere(object: &Value, hosts: &[String]) -> bool {
    let config = &object["spec"]["conversion"]["webhook"]["clientConfig"];
    let service = config["service"]["name"].as_str().zip(config["service"]["namespace"].as_str());
    let by_url = || {
        Some(
            config["url"]
                .as_str()?
                .parse::<Uri>()
                .ok()?
                .host()?
                .trim_matches(['[', ']'])
                .to_owned(),
        )
    };
    let host = service.map(|(name, namespace)| format!("{name}.{namespace}.svc")).or_else(by_url);
    host.is_some_and(|host| !hosts.contains(&host))
}

/// The JSON pointers of the caBundles that are missing or differ from `bundle`.
fn stale_bundles(object: &Value, bundle: &str) -> impl Iterator<Item = String> {
    let webhooks = object["webhooks"].as_array().map_or(0, Vec::len);
    let webhooks = (0..webhooks).map(|index| format!("/webhooks/{index}/clientConfig"));
    webhooks
        .chain(["/spec/conversion/webhook/clientConfig".to_owned()])
        .filter(move |path| object.pointer(path).is_some_and(|config| config["caBundle"] != bundle))
        .map(|path| path + "/caBundle")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_services_crd_is_not_ours() {
        let crd = json!({"spec": {"conversion": {"webhook": {"clientConfig": {"service": {"name": "a", "namespace": "b"}}}}}});
        assert!(
            is_converted_elsewhere(&crd, &["c.b.svc".into()])
                && !is_converted_elsewhere(&crd, &["a.b.svc".into()])
        );
        let crd = json!({"spec": {"conversion": {"webhook": {"clientConfig": {"url": "https://a:1/convert"}}}}});
        assert!(
            is_converted_elsewhere(&crd, &["b".into()])
                && !is_converted_elsewhere(&crd, &["a".into()])
        );
    }

    #[test]
    fn only_client_configs_with_another_bundle_are_patched() {
        let stale = |object| stale_bundles(&object, "new").collect::<Vec<_>>();
        let hooks = [json!({"clientConfig": {"caBundle": "new"}}), json!({"clientConfig": {}})];
        assert_eq!(stale(json!({"webhooks": hooks})), ["/webhooks/1/clientConfig/caBundle"]);
        let crd =
            json!({"spec": {"conversion": {"webhook": {"clientConfig": {"caBundle": "old"}}}}});
        assert_eq!(stale(crd), ["/spec/conversion/webhook/clientConfig/caBundle"]);
        assert!(stale(json!({"spec": {"conversion": {"strategy": "None"}}})).is_empty());
    }
}
