//! The few objects that the random works compete for.

use std::fmt;

use kubework_tests::object;
use serde_json::{Value, json};

/// The label that carries an object's content.
pub const VERSION: &str = "version";

const GROUP: &str = "faults.example.com";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind {
    pub api_version: &'static str,
    pub name: &'static str,
}

const NAMESPACE: Kind = Kind { api_version: "v1", name: "Namespace" };
const CRD: Kind = Kind { api_version: "apiextensions.k8s.io/v1", name: "CustomResourceDefinition" };
const CONFIG_MAP: Kind = Kind { api_version: "v1", name: "ConfigMap" };
const SECRET: Kind = Kind { api_version: "v1", name: "Secret" };
const ACCOUNT: Kind = Kind { api_version: "v1", name: "ServiceAccount" };
const ROLE: Kind = Kind { api_version: "rbac.authorization.k8s.io/v1", name: "Role" };
pub const WIDGET: Kind = Kind { api_version: "faults.example.com/v1", name: "Widget" };
pub const BUILT_IN_KINDS: [Kind; 6] = [NAMESPACE, CRD, CONFIG_MAP, SECRET, ACCOUNT, ROLE];

pub const WIDGET_CRD: Id = Id::new(CRD, "", "widgets.faults.example.com");
/// The API server refuses to delete it.
pub const PROTECTED: Id = Id::new(NAMESPACE, "", "kube-public");
/// The cluster makes it, and makes it again.
pub const DEFAULT_ACCOUNT: Id = Id::new(ACCOUNT, "a", "default");

pub const LISTABLE: [Id; 16] = [
    Id::new(NAMESPACE, "", "a"),
    Id::new(NAMESPACE, "", "b"),
    PROTECTED,
    WIDGET_CRD,
    DEFAULT_ACCOUNT,
    Id::new(CONFIG_MAP, "a", "ca"),
    Id::new(SECRET, "a", "sa"),
    Id::new(CONFIG_MAP, "b", "cb"),
    Id::new(ROLE, "b", "rb"),
    Id::new(WIDGET, "b", "wb"),
    Id::new(WIDGET, "theirs", "wt"),
    Id::new(CONFIG_MAP, "theirs", "ct"),
    Id::new(SECRET, "theirs", "st"),
    Id::new(ROLE, "theirs", "rt"),
    Id::new(CONFIG_MAP, "kube-public", "cp"),
    Id::new(SECRET, "kube-public", "sp"),
];
/// Someone else makes these, and no work lists them.
pub const FOREIGN: [Id; 2] =
    [Id::new(NAMESPACE, "", "theirs"), Id::new(CONFIG_MAP, "theirs", "foreign")];

pub fn all() -> impl Iterator<Item = Id> {
    LISTABLE.into_iter().chain(FOREIGN)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id {
    pub kind: Kind,
    pub namespace: &'static str,
    pub name: &'static str,
}

impl Id {
    const fn new(kind: Kind, namespace: &'static str, name: &'static str) -> Self {
        Self { kind, namespace, name }
    }

    pub fn of(live: &Value) -> Option<Self> {
        let namespace = live["metadata"]["namespace"].as_str().unwrap_or_default();
        all().find(|id| {
            live["kind"] == id.kind.name
                && live["metadata"]["name"] == id.name
                && namespace == id.namespace
        })
    }

    pub fn is_holder(self) -> bool {
        self.namespace.is_empty()
    }

    /// Whether deleting this would delete `inner`.
    pub fn holds(self, inner: Self) -> bool {
        (self.kind == NAMESPACE && self.name == inner.namespace)
            || (self == WIDGET_CRD && inner.kind == WIDGET)
    }

    /// Its Namespace and CRD, if they can come and go.
    pub fn holders(self) -> impl Iterator<Item = Self> {
        LISTABLE.into_iter().filter(move |holder| holder.holds(self) && *holder != PROTECTED)
    }

    pub fn is_applied_server_side(self) -> bool {
        ["b", "ca", "wt", "st"].contains(&self.name)
    }

    /// As configs and orphaning rules name it.
    pub fn identifier(self) -> Value {
        let group = self.kind.api_version.split_once('/').map_or("", |(group, _)| group);
        let resource = format!("{}s", self.kind.name.to_lowercase());
        json!({"group": group, "resource": resource, "namespace": self.namespace, "name": self.name})
    }

    /// The least that the API server accepts.
    pub fn bare(self) -> Value {
        let mut bare = object(self.kind.api_version, self.kind.name, self.namespace, self.name);
        if self == WIDGET_CRD {
            let schema = json!({"openAPIV3Schema": {"type": "object"}});
            bare["spec"] = json!({
                "group": GROUP,
                "scope": "Namespaced",
                "names": {"kind": WIDGET.name, "plural": "widgets"},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
            });
        }
        bare
    }
}

/// Names are unique.
impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}
