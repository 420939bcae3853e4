//! `kubectl work cluster add`.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::authentication::v1::{TokenRequest, TokenRequestSpec};
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::api::{DynamicObject, ListParams, Patch, PatchParams, PostParams};
use kube::{Api, ResourceExt};
use kubework_api::cluster::CLUSTER_JOINED;
use kubework_rules::admission::CLUSTER_ACCOUNT;
use serde_json::{Value, json};

use super::identity::{self, ADOPTED, CREATED, ORIGIN_LABEL};
use super::install;
use super::kubeconfig::{self, AddressArgs};
use crate::hub::{self, CLUSTER_LABEL, Hub, HubError, Optional, names};
use crate::render::data::Format;
use crate::render::terminal;

/// Make a cluster's namespace and its agent's identity, and print the agent's kubeconfig
#[derive(clap::Args)]
#[command(after_help = "\
Run it again to change the labels, or for a new token.

Examples:
  kubectl work cluster add edge-1 --label env=prod --output-file hub.kubeconfig
  kubectl work cluster add edge-1 --hub-url https://hub.example.com:6443 --rotate > hub.kubeconfig")]
pub struct Args {
    /// The cluster's name
    #[arg(value_parser = names::cluster)]
    name: String,
    /// Label the cluster, for --cluster-selector; KEY- removes
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = names::entry)]
    label: Vec<(String, Option<String>)>,
    #[command(flatten)]
    address: AddressArgs,
    /// The agent's image, for the helm command [default: the one that the hub runs]
    #[arg(long)]
    image: Option<String>,
    /// Write the kubeconfig to a file that only you can read, instead of stdout
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    output_file: Option<PathBuf>,
    /// How long the token is valid; the hub may shorten that
    #[arg(long, value_name = "DURATION", default_value = "87600h", value_parser = names::duration)]
    token_lifetime: Duration,
    /// Revoke the cluster's earlier tokens
    #[arg(long)]
    rotate: bool,
}

impl Args {
    pub(super) async fn run(self, hub: &Hub) -> Result<()> {
        let name = &self.name;
        // Without the ManifestWork API, this is probably not the hub.
        hub.call(hub.works(Some(name)).list_metadata(&ListParams::default().limit(1))).await?;
        let address = self.address.cluster(hub).await?;
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace"});
        self.register(hub, &identity::namespaces(hub), namespace).await?;
        let cluster = json!({
            "apiVersion": "cluster.open-cluster-management.io/v1",
            "kind": "ManagedCluster",
            "spec": {"hubAcceptsClient": true},
        });
        match self.register(hub, &hub::managed_clusters(hub), cluster).await {
            Err(error) if matches!(error.downcast_ref(), Some(HubError::NotServed(_))) => {}
            outcome => outcome?,
        }
        if self.rotate {
            identity::revoke(hub, name).await?;
        }
        identity::grant(hub, name).await?;
        // Open Cluster Management's registration agent sends the heartbeat where there is one.
        let mut is_registered = false;
        hub.visit_clusters(Some(name), |it| is_registered = it.condition(CLUSTER_JOINED).is_some())
            .await?;
        let has_heartbeat = !is_registered && identity::grant_heartbeat(hub, name).await?;
        if !is_registered && !has_heartbeat {
            terminal::warn(
                "you may not grant the rights for a heartbeat, so the hub will not know whether the cluster is alive",
            );
        }
        let (token, expiry) = self.token(hub).await?;
        let kubeconfig = Format::Yaml.one(&kubeconfig::of(&address, name, &token))?;
        let file = match &self.output_file {
            Some(path) => {
                write_private(path, &kubeconfig)
                    .with_context(|| format!("cannot write {}", path.display()))?;
                path.display().to_string()
            }
            None => {
                terminal::print(&kubeconfig);
                "hub.kubeconfig".to_owned()
            }
        };
        terminal::note(&format!(
            "Added the cluster {name}; its token is valid until {expiry}, and a running agent renews it."
        ));
        terminal::note(&format!(
            "With the kubeconfig in {file}, install the agent on that cluster:"
        ));
        terminal::note("");
        let image =
            if self.image.is_some() { self.image.clone() } else { install::image_of(hub).await };
        terminal::note(&format!(
            "  {}",
            install::command(name, &file, image.as_deref(), has_heartbeat)
        ));
        if image.is_none() {
            terminal::note("");
            terminal::note(
                "The hub's image is not known, so add --set image.repository=YOURS to that.",
            );
        }
        Ok(())
    }

    /// Creates the object that stands for the cluster, or labels the one that is there.
    async fn register(&self, hub: &Hub, api: &Api<DynamicObject>, mut object: Value) -> Result<()> {
        let name = self.name.as_str();
        let mut labels: BTreeMap<&str, Option<&str>> =
            self.label.iter().map(|(key, value)| (key.as_str(), value.as_deref())).collect();
        if object["kind"] == "Namespace" {
            labels.insert(CLUSTER_LABEL, Some(name));
        }
        if let Some(existing) = hub.call(api.get(name)).await.optional()? {
            ensure!(
                existing.metadata.deletion_timestamp.is_none(),
                "the cluster {name} is still being removed; try again when it has gone"
            );
            labels.insert(
                ORIGIN_LABEL,
                Some(existing.labels().get(ORIGIN_LABEL).map_or(ADOPTED, String::as_str)),
            );
            let patch = Patch::Merge(json!({"metadata": {"labels": labels}}));
            hub.call(api.patch(name, &PatchParams::default(), &patch)).await?;
        } else {
            labels.retain(|_, value| value.is_some());
            labels.insert(ORIGIN_LABEL, Some(CREATED));
            object["metadata"] = json!({"name": name, "labels": labels});
            hub.call(api.create(&PostParams::default(), &serde_json::from_value(object)?)).await?;
        }
        Ok(())
    }

    /// A token and the day that it expires. It is bound to the account, and void without it.
    async fn token(&self, hub: &Hub) -> Result<(String, String)> {
        let seconds = self.token_lifetime.as_secs().try_into()?;
        let request = TokenRequest {
            spec: TokenRequestSpec { expiration_seconds: Some(seconds), ..Default::default() },
            ..Default::default()
        };
        let accounts = Api::<ServiceAccount>::namespaced(hub.client(), &self.name);
        let reply = hub
            .call(accounts.create_token_request(CLUSTER_ACCOUNT, &PostParams::default(), &request))
            .await?;
        let status = reply.status.context("the hub gave no token")?;
        Ok((status.token, status.expiration_timestamp.0.strftime("%F %R UTC").to_string()))
    }
}

/// A temporary file is private from the start, and replaces an earlier one whole or not at all.
fn write_private(path: &Path, text: &str) -> Result<()> {
    ensure!(path.metadata().ok().is_none_or(|found| found.is_file()), "it is not a regular file");
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
    file.write_all(text.as_bytes())?;
    file.persist(path)?;
    Ok(())
}
