//! The plan's cases, on one target with the UID `u`.

mod order;
mod phases;
mod strategies;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::*;
use crate::model::{Source, SourceClaim, SourceSnapshot, TemporaryClaim, TemporaryPod, User};
use crate::report::report;

fn typed<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

/// Lays a merge patch over an object.
fn edit<T: serde::Serialize + DeserializeOwned>(object: &mut T, patch: Value) {
    let mut json = json!(object);
    json_patch::merge(&mut json, &patch);
    *object = typed(json);
}

fn annotations(annotations: Value) -> Value {
    json!({"metadata": {"annotations": annotations}})
}

fn requesting(size: &str) -> Value {
    json!({"spec": {"resources": {"requests": {"storage": size}}}})
}

fn claim(name: &str, uid: &str) -> k8s_openapi::api::core::v1::PersistentVolumeClaim {
    let spec = json!({"storageClassName": "fast", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    typed(json!({"metadata": {"namespace": "a", "name": name, "uid": uid}, "spec": spec}))
}

fn bound_to(volume: &str) -> Value {
    json!({"spec": {"volumeName": volume}, "status": {"phase": "Bound", "capacity": {"storage": "1Gi"}}})
}

/// A new target, whose source is a bound claim of its size and class.
fn fresh() -> Observation {
    let (mut target, mut source) = (claim("target", "u"), claim("golden", "g"));
    edit(
        &mut target,
        json!({"spec": {"dataSourceRef": {"apiGroup": "cdi.kubevirt.io", "kind": "VolumeCloneSource", "name": "seed"}}}),
    );
    edit(&mut source, bound_to("golden"));
    Observation {
        target,
        classes: typed(
            json!([{"metadata": {"name": "fast"}, "provisioner": "csi", "allowVolumeExpansion": true}]),
        ),
        clone_source: typed(json!({"source": {"kind": "PersistentVolumeClaim", "name": "golden"}})),
        source: Some(Source::Claim(Box::new(SourceClaim {
            claim: source,
            volume: None,
            users: Vec::new(),
        }))),
        snapshot_classes: typed(json!([{"metadata": {"name": "snap"}, "driver": "csi"}])),
        ..Observation::default()
    }
}

fn begun(strategy: &str) -> Observation {
    let mut seen = fresh();
    edit(
        &mut seen.target,
        json!({"metadata": {"finalizers": [names::FINALIZER], "annotations": {names::STRATEGY: strategy}}}),
    );
    seen
}

fn settings() -> Settings {
    Settings {
        clone_strategy: None,
        image: "image".into(),
        image_pull_policy: "Never".into(),
        image_pull_secrets: Vec::new(),
    }
}

impl Observation {
    fn plan(&self) -> Plan {
        plan(self, &settings(), Timestamp::from_second(60).unwrap())
    }

    /// The plan in a line: `phase [reason] steps: why`.
    fn says(&self) -> String {
        let Plan { steps, phase, why, warning, .. } = self.plan();
        let steps = steps.iter().map(|step| match step {
            Step::Create(_, object) => {
                format!(" +{}", object["metadata"]["name"].as_str().unwrap())
            }
            Step::Patch(_, object, _) => format!(" ~{}", object.name()),
            Step::Delete(_, object) => format!(" -{}", object.name()),
        });
        let warning =
            warning.filter(|it| *it != Reason::CloneFailed).map(|it| format!(" {}", it.as_str()));
        let phase = phase.map_or("unchanged".to_owned(), |it| it.to_string());
        format!("{phase}{}{}: {why}", warning.unwrap_or_default(), steps.collect::<String>())
    }

    #[track_caller]
    fn expect(&self, start: &str) {
        assert!(self.says().starts_with(start), "{:?} is not {start:?}", self.says());
    }

    fn patch(&self) -> Value {
        report(self, &self.plan()).patch.unwrap_or_default()
    }

    /// Creates what the plan creates, and gives that.
    fn create(&mut self) -> Value {
        let [Step::Create(kind, manifest)] = &self.plan().steps[..] else {
            panic!("{}", self.says())
        };
        let mut object = manifest.clone();
        object["metadata"]["uid"] =
            format!("uid-{}", object["metadata"]["name"].as_str().unwrap()).into();
        object["metadata"]["creationTimestamp"] = "1970-01-01T00:00:55Z".into();
        match kind {
            Kind::Claim => self.temporary.claims.push(TemporaryClaim {
                claim: typed(object),
                volume: None,
                events: Vec::new(),
            }),
            Kind::Pod => self.temporary.pods.push(TemporaryPod {
                pod: typed(object),
                events: Vec::new(),
                progress: None,
            }),
            _ => self.temporary.snapshots.push(typed(object)),
        }
        manifest.clone()
    }

    /// Binds the latest temporary claim.
    fn bind(&mut self) {
        let it = self.temporary.claims.last_mut().unwrap();
        edit(&mut it.claim, bound_to("volume"));
        it.volume = typed(
            json!({"metadata": {"name": "volume"}, "spec": {"claimRef": {"uid": it.claim.metadata.uid}}}),
        );
    }

    fn golden(&mut self) -> &mut SourceClaim {
        let Some(Source::Claim(source)) = &mut self.source else { panic!() };
        source
    }

    fn use_source(&mut self, name: &str, can_write: bool) {
        let user = User {
            name: name.into(),
            node: Some("n".into()),
            can_write,
            is_running_copier: name.starts_with("copy-"),
        };
        self.golden().users.push(user);
    }

    fn with_snapshot(mut self, status: Value, content: Value) -> Self {
        self.clone_source = typed(json!({"source": {"kind": "VolumeSnapshot", "name": "frozen"}}));
        let snapshot = typed(json!({"metadata": {"name": "frozen"}, "status": status}));
        self.source = Some(Source::Snapshot(Box::new(SourceSnapshot {
            snapshot,
            content: typed(json!({"spec": content})),
        })));
        self
    }
}

/// A copy whose pod has just been created.
fn copying() -> Observation {
    let mut seen = begun("copy");
    seen.create();
    seen.bind();
    seen.create();
    seen
}
