//! What happens to one object.

use anyhow::{Context, Result};
use fastrand::Rng;
use http::Method;
use kubework_tests::{Cluster, api_status};
use serde_json::{Value, json};

use crate::manifests::{Dice, Kind};

pub struct History {
    rng: Rng,
    kind: Kind,
    group: String,
    /// The present one.
    pub manifest: Value,
    is_server_side: bool,
    /// Someone has applied it server-side, which leaves its defaults to nobody.
    pub was_applied: bool,
    /// A controller has added its own, which must stay.
    pub has_addition: bool,
    story: Vec<String>,
}

impl History {
    pub fn new(mut rng: Rng, group: &str, namespace: &str, name: &str) -> Self {
        use Kind::*;
        let kinds = [
            ConfigMap,
            Secret,
            Service,
            ServiceAccount,
            NetworkPolicy,
            Deployment,
            Deployment,
            Widget,
            Widget,
        ];
        let (kind, is_server_side) = (rng.choice(kinds).unwrap(), rng.u8(..3) == 0);
        let mut history = Self {
            rng,
            kind,
            group: group.to_owned(),
            manifest: json!({"metadata": {"namespace": namespace, "name": name}}),
            is_server_side,
            was_applied: is_server_side,
            has_addition: false,
            story: vec![format!("server-side: {is_server_side}")],
        };
        history.restate(false);
        history
    }

    pub fn name(&self) -> &str {
        self.manifest["metadata"]["name"].as_str().unwrap()
    }

    pub fn story(&self) -> String {
        self.story.join("\n")
    }

    pub fn config(&self) -> Value {
        let group = self.manifest["apiVersion"]
            .as_str()
            .unwrap()
            .split_once('/')
            .map_or("", |(group, _)| group);
        let resource = kubework_rules::kinds::guess_plural(&format!("{:?}", self.kind));
        let id =
            json!({"group": group, "resource": resource, "namespace": "*", "name": self.name()});
        let strategy = match self.is_server_side {
            true => json!({"type": "ServerSideApply", "serverSideApply": {"force": true}}),
            false => json!({"type": "Update"}),
        };
        json!({"resourceIdentifier": id, "updateStrategy": strategy})
    }

    /// The object in the version that has all its fields.
    pub fn in_newest_version(&self, mut object: Value) -> Value {
        if self.kind == Kind::Widget {
            object["apiVersion"] = format!("{}/v2", self.group).into();
        }
        object
    }

    fn another_manifest(&mut self, version: &str, has_grown: bool) -> Value {
        let mut manifest = Dice(&mut self.rng).manifest(self.kind, version, has_grown);
        for key in ["namespace", "name"] {
            manifest["metadata"][key] = self.manifest["metadata"][key].clone();
        }
        manifest
    }

    fn restate(&mut self, has_grown: bool) {
        let version = format!("{}/v{}", self.group, self.rng.u8(1..=2));
        self.manifest = self.another_manifest(&version, has_grown);
        self.story.push(format!("state {}", self.manifest));
    }

    pub fn maybe_restate(&mut self, has_grown: bool) {
        if self.rng.u8(..4) > 0 {
            self.restate(has_grown);
        }
    }

    /// Has the tool that the work takes over from install the same manifest.
    pub async fn maybe_preinstall(&mut self, spoke: &Cluster) -> Result<()> {
        let path = spoke.path_of(&self.manifest).await?;
        let collection = path.rsplit_once('/').unwrap().0;
        let tool = match self.rng.u8(..8) {
            0 => spoke.apply_as("helm", &self.manifest).await.map(|_| "Helm 4")?,
            1 => spoke
                .request(Method::POST, &format!("{collection}?fieldManager=helm"), &self.manifest)
                .await
                .map(|_| "Helm 3")?,
            2 => spoke
                .request(
                    Method::POST,
                    &format!("{collection}?fieldManager=kubectl-create"),
                    &self.manifest,
                )
                .await
                .map(|_| "kubectl")?,
            _ => return Ok(()),
        };
        self.story.push(format!("{tool} was there first"));
        self.was_applied |= tool == "Helm 4";
        Ok(())
    }

    pub async fn maybe_disturb(&mut self, spoke: &Cluster) -> Result<()> {
        let version = self.manifest["apiVersion"].as_str().unwrap().to_owned();
        match self.rng.u8(..8) {
            // Under server-side apply, what kubectl adds is meant to stay.
            0 if !self.is_server_side && !self.has_addition => {
                let mut patch = self.another_manifest(&version, false);
                patch.as_object_mut().unwrap().remove("metadata");
                self.story.push(format!("kubectl patches {patch}"));
                unless_refused(spoke.patch_as("kubectl-patch", &self.manifest, patch).await)
            }
            1 | 2 => {
                let Some(pointer) = self.rng.choice(editable_values(&self.manifest, String::new()))
                else {
                    return Ok(());
                };
                let value = if self.manifest.pointer(&pointer).unwrap().is_number() {
                    json!(9)
                } else {
                    json!("edited")
                };
                self.story.push(format!("k9s sets {pointer}"));
                let stated = self.manifest.pointer(&pointer);
                let patch = json!([{"op": "test", "path": pointer, "value": stated}, {"op": "replace", "path": pointer, "value": value}]);
                unless_refused(spoke.patch_as("k9s", &self.manifest, patch).await)?;
                // Under server-side apply, a field that is dropped while another has it stays theirs.
                // Under either strategy, so does a port with a new number.
                let is_repaired = |live: &Value| {
                    let mut entries =
                        live["metadata"]["managedFields"].as_array().into_iter().flatten();
                    !(self.is_server_side || pointer.ends_with("/port"))
                        || entries.all(|entry| entry["manager"] != "k9s")
                };
                spoke
                    .wait_for(&self.manifest, "the repair", is_repaired)
                    .await
                    .map(drop)
                    .with_context(|| self.story())
            }
            3 if !self.has_addition => {
                self.story.push("a controller adds its own".to_owned());
                self.has_addition = true;
                let add = || async {
                    let mut live = spoke.get(&self.manifest).await?;
                    self.add_the_controllers(&mut live);
                    let path = format!("{}?fieldManager=injector", spoke.path_of(&live).await?);
                    spoke.request(Method::PUT, &path, &live).await.map(drop)
                };
                kubework_tests::eventually("the controller's write", add).await
            }
            _ => Ok(()),
        }
    }

    pub fn add_the_controllers(&self, object: &mut Value) {
        object["metadata"]["labels"]["injected"] = "yes".into();
        match self.kind {
            Kind::ConfigMap | Kind::Secret => object["data"]["injected"] = "eA==".into(),
            Kind::Widget => object["spec"]["settings"]["injected"] = "yes".into(),
            Kind::Deployment => {
                let containers =
                    object["spec"]["template"]["spec"]["containers"].as_array_mut().unwrap();
                containers.push(json!({"name": "injected", "image": "proxy:1"}));
            }
            _ => {}
        }
    }
}

fn unless_refused(result: Result<Value>) -> Result<()> {
    match result {
        Err(error) if api_status(&error).is_none_or(|status| status.code != 422) => Err(error),
        _ => Ok(()),
    }
}

/// The stated values whose change is an edit. That of a list's key would be an addition, unless, as
/// with a Service's named ports, the two cannot stand together.
fn editable_values(value: &Value, pointer: String) -> Vec<String> {
    match value {
        Value::Object(fields) => {
            let is_editable = |(key, _): &(&String, &Value)| {
                !["apiVersion", "kind", "name", "namespace", "containerPort", "tags", "stringData"]
                    .contains(&key.as_str())
            };
            let inside =
                |(key, value): (&String, _)| editable_values(value, format!("{pointer}/{key}"));
            fields.iter().filter(is_editable).flat_map(inside).collect()
        }
        Value::Array(items) => items
            .iter()
            .enumerate()
            .flat_map(|(at, item)| editable_values(item, format!("{pointer}/{at}")))
            .collect(),
        Value::Bool(_) => Vec::new(),
        _ => vec![pointer],
    }
}
