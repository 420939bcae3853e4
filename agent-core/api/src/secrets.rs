//! A Secret whose manifest names a Secret on the hub in place of its data.
//!
//! The reference is a map under `data`, where only strings can stand. So under an agent that knows nothing of
//! references the manifest cannot be decoded, and the Secret is neither written nor pruned.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{dry_run, parts};

/// The key under `data`.
pub const KEY: &str = "secretRef";
/// A Secret on the hub can be named only if it has this label, with the value `true`.
pub const SHARED_LABEL: &str = "kubework.dev/shared";
/// On a Secret on the hub: see [`Reference::revision`].
pub const REVISION_ANNOTATION: &str = "kubework.dev/revision";

/// On a work: `true` has the plugin move the data of its Secrets to the hub's own.
pub const BY_REFERENCE_ANNOTATION: &str = "kubework.dev/secrets-by-reference";

/// Names a Secret in the work's own namespace.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reference {
    /// Its name.
    #[serde(default)]
    pub name: String,
    /// Any text. The manifest waits while the Secret has another, so that both change together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
}

impl Reference {
    /// A manifest's reference. One that is malformed has no name.
    pub fn of(manifest: &Value) -> Option<Self> {
        let reference = &manifest["data"][KEY];
        let is_one =
            manifest["apiVersion"] == "v1" && manifest["kind"] == "Secret" && reference.is_object();
        is_one.then(|| Self::deserialize(reference).unwrap_or_default())
    }

    /// Every reference that an agent may follow for a manifest, which can be the request for a dry run.
    pub fn all_in(manifest: &Value) -> impl Iterator<Item = Self> {
        let asked_about = manifest[dry_run::FIELD]["spec"]["workload"]["manifests"].as_array();
        asked_about.into_iter().flatten().chain([manifest]).filter_map(Self::of)
    }

    /// The name under which a replica set keeps this revision of the data, in its own namespace.
    pub fn source_name(&self) -> Option<String> {
        Some(format!("{}-{}", self.name, self.revision.as_ref()?))
    }

    /// The data of the Secret that it names, or why that may not be used.
    pub fn data_in<'a>(&self, secret: &'a Value) -> Result<&'a Value, String> {
        let (name, metadata) = (&self.name, &secret["metadata"]);
        if metadata["labels"][SHARED_LABEL] != "true" {
            return Err(format!(
                "the Secret {name} on the hub lacks the label {SHARED_LABEL}=true"
            ));
        }
        match (self.revision.as_deref(), metadata["annotations"][REVISION_ANNOTATION].as_str()) {
            (Some(wanted), Some(found)) if wanted != found => {
                Err(format!("the Secret {name} on the hub is of another revision than the work"))
            }
            _ => Ok(&secret["data"]),
        }
    }
}

/// Puts `data` in the place of a manifest's reference. Keys that the manifest has itself stay.
pub fn fill(manifest: &mut Value, data: &Value) {
    let Some(Value::Object(own)) = manifest.get_mut("data") else { return };
    own.remove(KEY);
    for (key, value) in data.as_object().into_iter().flatten() {
        own.entry(key).or_insert_with(|| value.clone());
    }
}

/// The metadata of an object on the hub that goes when its work does.
fn owned_by(work: &str, uid: &str, name: &str) -> Value {
    let owner = json!({"apiVersion": "work.open-cluster-management.io/v1", "kind": "ManifestWork", "name": work, "uid": uid});
    json!({"name": name, "labels": {parts::LABEL: parts::label_value(work)}, "ownerReferences": [owner]})
}

/// The Secret that a work's reference names.
pub fn shared(work: &str, uid: &str, name: &str, revision: &str, data: &Value) -> Value {
    let mut metadata = owned_by(work, uid, name);
    metadata["labels"][SHARED_LABEL] = "true".into();
    metadata["annotations"] = json!({REVISION_ANNOTATION: revision});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data})
}

/// The Role and the RoleBinding that let a cluster read exactly these Secrets, as the ServiceAccount `account` or
/// under Open Cluster Management's identity.
pub fn access(cluster: &str, account: &str, work: &str, uid: &str, secrets: &[&str]) -> [Value; 2] {
    const RBAC: &str = "rbac.authorization.k8s.io";
    let role = format!("kubework-secrets-{}", parts::label_value(work));
    let (version, metadata) = (format!("{RBAC}/v1"), owned_by(work, uid, &role));
    // A rule with no names would be for every Secret.
    let rules = Vec::from_iter((!secrets.is_empty()).then(|| json!({"apiGroups": [""], "resources": ["secrets"], "resourceNames": secrets, "verbs": ["get", "list", "watch"]})));
    let subjects = json!([
        {"kind": "ServiceAccount", "namespace": cluster, "name": account},
        {"kind": "Group", "apiGroup": RBAC, "name": format!("system:open-cluster-management:{cluster}")},
    ]);
    let role_ref = json!({"apiGroup": RBAC, "kind": "Role", "name": role});
    [
        json!({"apiVersion": version, "kind": "Role", "metadata": metadata, "rules": rules}),
        json!({"apiVersion": version, "kind": "RoleBinding", "metadata": metadata, "roleRef": role_ref, "subjects": subjects}),
    ]
}
