//! The Secrets on the hub that hold the data of a work's own Secrets, and the cluster's right to read them.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use kube::ResourceExt;
use kube::api::{
    DeleteParams, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams, PostParams,
};
use kubework_api::parts;
use kubework_api::secrets::{REVISION_ANNOTATION, SHARED_LABEL};
use kubework_rules::admission::CLUSTER_ACCOUNT;
use serde_json::{Value, json};

use super::works::part_of;
use super::{FIELD_MANAGER, Hub, HubError, Optional, Work, WorkId};

const RBAC: &str = "rbac.authorization.k8s.io";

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
            let mut metadata = owned_by(work, name);
            metadata["labels"][SHARED_LABEL] = "true".into();
            metadata["annotations"] = json!({REVISION_ANNOTATION: secret.revision});
            let object = serde_json::from_value(
                json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": secret.data}),
            )?;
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

    /// Lets the work's cluster read exactly these, under kubework's identity or Open Cluster Management's.
    async fn share(&self, work: &Work, names: std::collections::BTreeSet<&String>) -> Result<()> {
        let WorkId { cluster, name } = work.id();
        let role = format!("kubework-secrets-{}", parts::label_value(&name));
        // A rule with no names would be for every Secret.
        let rules = Vec::from_iter((!names.is_empty()).then(|| json!({"apiGroups": [""], "resources": ["secrets"], "resourceNames": names, "verbs": ["get", "list", "watch"]})));
        let subjects = json!([
            {"kind": "ServiceAccount", "namespace": cluster, "name": CLUSTER_ACCOUNT},
            {"kind": "Group", "apiGroup": RBAC, "name": format!("system:open-cluster-management:{cluster}")},
        ]);
        let binding = json!({"roleRef": {"apiGroup": RBAC, "kind": "Role", "name": role}, "subjects": subjects});
        for (kind, mut object) in [("Role", json!({"rules": rules})), ("RoleBinding", binding)] {
            (object["apiVersion"], object["kind"], object["metadata"]) =
                (format!("{RBAC}/v1").into(), kind.into(), owned_by(work, &role));
            let (api, params) = (
                self.dynamic(&GroupVersionKind::gvk(RBAC, "v1", kind), Some(&cluster)),
                PatchParams::apply(FIELD_MANAGER).force(),
            );
            self.call(api.patch(&role, &params, &Patch::Apply(object)))
                .await
                .context("cannot let the cluster read the work's Secrets")?;
        }
        Ok(())
    }

    fn secrets(&self, work: &WorkId) -> kube::Api<DynamicObject> {
        self.dynamic(&GroupVersionKind::gvk("", "v1", "Secret"), Some(&work.cluster))
    }
}

fn owned_by(work: &Work, name: &str) -> Value {
    let owner = json!({"apiVersion": "work.open-cluster-management.io/v1", "kind": "ManifestWork", "name": work.id().name, "uid": work.uid()});
    json!({"name": name, "labels": {parts::LABEL: parts::label_value(&work.id().name)}, "ownerReferences": [owner]})
}
