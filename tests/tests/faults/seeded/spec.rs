//! One work as its author thinks of it, and as the hub gets it.

use std::collections::BTreeSet;

use kubework_tests::work;
use serde_json::{Value, json};

use super::universe::{Id, VERSION};

/// The service account, in `default`, that may do anything.
pub const DEPLOYER: &str = "deployer";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Adopt {
    #[default]
    Always,
    Keep,
    Never,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Executor {
    #[default]
    Agent,
    Deployer,
    /// An account that may do nothing, so that its work must have no effect at all.
    Powerless,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spec {
    pub objects: Vec<Id>,
    /// A rule, like a config, may outlast its manifest.
    pub orphans: BTreeSet<Id>,
    pub read_only: BTreeSet<Id>,
    pub orphans_all: bool,
    pub adopt: Adopt,
    pub is_suspended: bool,
    pub executor: Executor,
    /// Names the feedback, so that a change of options alone is a new generation too.
    pub revision: u32,
}

impl Spec {
    pub fn lists(&self, id: Id) -> bool {
        self.executor != Executor::Powerless && self.objects.contains(&id)
    }

    pub fn writes(&self, id: Id) -> bool {
        self.lists(id) && !self.read_only.contains(&id)
    }

    pub fn orphans(&self, id: Id) -> bool {
        self.orphans_all || self.orphans.contains(&id)
    }

    pub fn uses(&self, holder: Id) -> bool {
        self.objects.iter().any(|id| self.lists(*id) && holder.holds(*id))
    }

    pub fn render(&self, cluster: &str, name: &str, manifest: impl Fn(Id) -> Value) -> Value {
        let mut work = work(cluster, name, self.objects.iter().copied().map(manifest));
        work["metadata"]["annotations"] = json!({
            "kubework.dev/adopt": format!("{:?}", self.adopt).to_lowercase(),
            "kubework.dev/suspend": self.is_suspended.to_string(),
        });
        let configured = BTreeSet::from_iter(self.objects.iter().chain(&self.read_only));
        work["spec"]["manifestConfigs"] = configured.iter().map(|id| self.config(**id)).collect();
        work["spec"]["deleteOption"] = self.delete_option();
        let account = match self.executor {
            Executor::Agent => return work,
            Executor::Deployer => json!({"namespace": "default", "name": DEPLOYER}),
            Executor::Powerless => json!({"namespace": "default", "name": "powerless"}),
        };
        work["spec"]["executor"] =
            json!({"subject": {"type": "ServiceAccount", "serviceAccount": account}});
        work
    }

    fn config(&self, id: Id) -> Value {
        let strategy = if self.read_only.contains(&id) {
            json!({"type": "ReadOnly"})
        } else if id.is_applied_server_side() {
            json!({"type": "ServerSideApply", "serverSideApply": {"force": true}})
        } else {
            json!({"type": "Update"})
        };
        let (name, path) = (format!("v{}", self.revision), format!(".metadata.labels.{VERSION}"));
        json!({
            "resourceIdentifier": id.identifier(),
            "feedbackRules": [{"type": "JSONPaths", "jsonPaths": [{"name": name, "path": path}]}],
            "feedbackScrapeType": "Watch",
            "updateStrategy": strategy,
        })
    }

    fn delete_option(&self) -> Value {
        let rules = Vec::from_iter(self.orphans.iter().map(|id| id.identifier()));
        match (self.orphans_all, rules.is_empty()) {
            (true, _) => json!({"propagationPolicy": "Orphan"}),
            (_, true) => json!({"propagationPolicy": "Foreground"}),
            _ => json!({
                "propagationPolicy": "SelectivelyOrphan",
                "selectivelyOrphans": {"orphaningRules": rules},
            }),
        }
    }
}
