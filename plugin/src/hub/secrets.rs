//! The Secrets on the hub that hold the data of a work's own Secrets, and the cluster's right to read them.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use kube::ResourceExt;
use kube::api::{DeleteParams, DynamicObject, GroupVersionKind, ListParams, PostParams};
use kubework_api::secrets::{self, REVISION_ANNOTATION};
use kubework_rules::admission::CLUSTER_ACCOUNT;
use serde_json::{Value, json};

use super::works::part_of;
use super::{FIELD_MANAGER, Hub, HubError, Optional, Work, WorkId};

/// One work's Secrets, by their names on the hub.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct HubSecrets(pub BTreeMap<String, HubSecret>);

#[derive(Clone, PartialEq)]
pub(crate) struct HubSecret {
    /// Base64 by key.
    pub data: Value,
    pub revision: String,
    /// The UID of the work that it goes with, once it is stored.
    pub owner: Option<String>,
}

impl Hub {
    pub(crate) async fn secrets_of(&self, work: &WorkId) -> Result<HubSecrets, HubError> {
        let all = self
            .list(&self.secrets(work), ListParams::default().labels(&part_of(&work.name)))
            .await?;
        let one = |it: DynamicObject| {
            let revision = it.annotations().get(REVISION_ANNOTATION).cloned().unwrap_or_default();
            let owner = it.owner_references().first().map(|owner| owner.uid.clone());
            (
                it.name_any(),
                HubSecret {
                    data: it.data.get("data").cloned().unwrap_or(json!({})),
                    revision,
                    owner,
                },
            )
        };
        Ok(HubSecrets(all.into_iter().map(one).collect()))
    }

    /// Writes those of `new` that differ from `old`. The hub's garbage collector deletes them with `work`.
    pub(crate) async fn store_secrets(
        &self,
        work: &Work,
        old: &HubSecrets,
        new: &HubSecrets,
    ) -> Result<()> {
        if new.0.is_empty() {
            return Ok(());
        }
        self.share(work, old.0.keys().chain(new.0.keys()).collect()).await?;
        let api = self.secrets(&work.id());
        let params =
            PostParams { field_manager: Some(FIELD_MANAGER.into()), ..PostParams::default() };
        for (name, secret) in
            new.0.iter().filter(|(name, it)| old.0.get(*name) != Some(it) || it.owner != work.uid())
        {
            let object = secrets::shared(
                &work.id().name,
                &work.uid().unwrap_or_default(),
                name,
                &secret.revision,
                &secret.data,
            );
            let object = serde_json::from_value(object)?;
            let written = match self.call(api.replace(name, &params, &object)).await.optional() {
                Ok(None) => self.call(api.create(&params, &object)).await.map(drop),
                other => other.map(drop),
            };
            written.with_context(|| format!("cannot write the Secret {name} on the hub"))?;
        }
        Ok(())
    }

    /// Deletes those of `old` that the stored work no longer names.
    pub(crate) async fn prune_secrets(
        &self,
        work: &Work,
        old: &HubSecrets,
        new: &HubSecrets,
    ) -> Result<()> {
        let (id, unused) =
            (work.id(), Vec::from_iter(old.0.keys().filter(|name| !new.0.contains_key(*name))));
        if !unused.is_empty() {
            self.share(work, new.0.keys().collect()).await?;
        }
        for name in unused {
            self.call(self.secrets(&id).delete(name, &DeleteParams::default())).await.optional()?;
        }
        Ok(())
    }

    /// Lets the work's cluster read exactly these.
    async fn share(&self, work: &Work, names: std::collections::BTreeSet<&String>) -> Result<()> {
        let (WorkId { cluster, name }, uid) = (work.id(), work.uid().unwrap_or_default());
        let names = Vec::from_iter(names.into_iter().map(String::as_str));
        for object in secrets::access(&cluster, CLUSTER_ACCOUNT, &name, &uid, &names) {
            self.apply(Some(&cluster), &object)
                .await
                .context("cannot let the cluster read the work's Secrets")?;
        }
        Ok(())
    }

    fn secrets(&self, work: &WorkId) -> kube::Api<DynamicObject> {
        self.dynamic(&GroupVersionKind::gvk("", "v1", "Secret"), Some(&work.cluster))
    }
}
