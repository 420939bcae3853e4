//! The Secrets beside a set: the manifests of its further parts, and the data that its works name by reference.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use kubework_api::fleet::names::OWNER_SET_LABEL;
use kubework_api::fleet::options::SetOptions;
use kubework_api::{parts, secrets};
use kubework_rules::admission::CLUSTER_ACCOUNT;
use kubework_rules::template::{PART_KEY, part_secret};
use serde_json::{Value, json};

use super::super::requests::{path, path_of};
use super::revision::Revision;
use super::works::Work;
use super::write::{Refused, Writer};
use super::{Key, ReplicaSets, Set};

/// What one reference stands for.
pub(super) struct Data {
    name: String,
    revision: String,
    data: Value,
}

impl ReplicaSets {
    /// A set's author may be unable to read other Secrets of its namespace, so one must say that it is the set's.
    pub(super) async fn secret_of(&self, set: &Set, name: &str) -> Result<Option<Secret>> {
        let key = Key::of(set);
        let secret = self
            .shared
            .hub
            .find::<Secret>(&key.namespace, name)
            .await
            .with_context(|| format!("cannot read the Secret {name}"))?;
        Ok(secret.filter(|it| it.labels().get(OWNER_SET_LABEL) == Some(&key.name)))
    }

    async fn needed_secret(&self, set: &Set, name: &str) -> Result<Secret> {
        self.secret_of(set, name).await?.with_context(|| {
            format!("the set has no Secret {name}; `kubectl work rollout apply` makes it")
        })
    }

    pub(super) async fn parts_of(
        &self,
        set: &Set,
        options: &SetOptions,
    ) -> Result<BTreeMap<usize, Vec<Value>>> {
        let mut parts = BTreeMap::new();
        for (number, name) in &options.part_secrets {
            let json = self
                .needed_secret(set, name)
                .await?
                .data
                .and_then(|mut it| it.remove(PART_KEY))
                .unwrap_or_default();
            let manifests: Value = serde_json::from_slice(&json.0).unwrap_or_default();
            ensure!(
                part_secret(&set.name_any(), &manifests) == *name,
                "the Secret {name} does not have the manifests that its name stands for"
            );
            parts.insert(*number, serde_json::from_value(manifests)?);
        }
        Ok(parts)
    }

    pub(super) async fn data_of(&self, set: &Set, revision: &Revision) -> Result<Vec<Data>> {
        let (own, mut all) = (SetOptions::parse(&revision.options)?.data_secrets, Vec::new());
        for reference in revision.template.references() {
            let Some(source) = reference.source_name().filter(|it| own.contains(it)) else {
                continue;
            };
            let data = json!(self.needed_secret(set, &source).await?.data);
            all.push(Data {
                name: reference.name.clone(),
                revision: reference.revision.clone().unwrap_or_default(),
                data,
            });
        }
        Ok(all)
    }
}

impl Writer<'_> {
    /// Puts the data in the cluster's namespace, where the hub's garbage collector deletes it with `work`.
    pub(super) async fn copy_secrets(&self, work: &Work) -> Result<()> {
        let hub = &self.sets.shared.hub;
        for Data { name, revision, data } in &self.data {
            let mut secret = secrets::shared(&work.name, &work.uid, name, revision, data);
            secret["metadata"]["namespace"] = json!(work.cluster);
            match hub.find::<Secret>(&work.cluster, name).await? {
                None => hub.create(&secret).await?,
                Some(old)
                    if old.labels().get(parts::LABEL) == Some(&parts::label_value(&work.name)) =>
                {
                    secret["metadata"]["resourceVersion"] = json!(old.resource_version());
                    hub.replace(path::<Secret>(&work.cluster, name), &secret).await?
                }
                Some(_) => {
                    return Err(Refused(format!(
                        "its namespace has a Secret {name} that is not its work's"
                    ))
                    .into());
                }
            };
        }
        self.share(work, self.secrets_of(work).await?.iter().map(ResourceExt::name_any).collect())
            .await
    }

    /// Deletes the work's Secrets that it no longer names.
    pub(super) async fn prune_secrets(&self, work: &Work) -> Result<()> {
        let is_named = |it: &Secret| {
            self.revision.template.references().iter().any(|named| named.name == it.name_any())
        };
        let (named, unused): (Vec<_>, Vec<_>) =
            self.secrets_of(work).await?.into_iter().partition(is_named);
        if !unused.is_empty() {
            self.share(work, named.iter().map(ResourceExt::name_any).collect()).await?;
        }
        for secret in unused {
            self.sets.shared.hub.delete(path_of(&secret), json!({"uid": secret.uid()})).await?;
        }
        Ok(())
    }

    async fn secrets_of(&self, work: &Work) -> Result<Vec<Secret>> {
        let selector = format!(
            "{}={},{}=true",
            parts::LABEL,
            parts::label_value(&work.name),
            secrets::SHARED_LABEL
        );
        let api = Api::<Secret>::namespaced(self.sets.shared.hub.0.clone(), &work.cluster);
        Ok(api.list(&ListParams::default().labels(&selector)).await?.items)
    }

    async fn share(&self, work: &Work, names: Vec<String>) -> Result<()> {
        let names = Vec::from_iter(names.iter().map(String::as_str));
        for mut object in
            secrets::access(&work.cluster, CLUSTER_ACCOUNT, &work.name, &work.uid, &names)
        {
            object["metadata"]["namespace"] = json!(work.cluster);
            self.sets.shared.hub.apply(&object).await?;
        }
        Ok(())
    }
}
