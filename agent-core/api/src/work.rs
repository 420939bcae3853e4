//! ManifestWork and the parts of its spec that concern the work as a whole.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::conditions::{self, Condition};
use crate::{
    Manifest, ManifestConfig, ManifestWorkStatus, ResourceIdentifier, is_default, options,
};

const DNS_SUBDOMAIN: &str = r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$";

/// What the managed cluster should hold, and how to treat each object.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "work.open-cluster-management.io",
    version = "v1",
    kind = "ManifestWork",
    namespaced,
    status = "ManifestWorkStatus",
    derive = "Default",
    derive = "PartialEq",
    doc = "A set of objects for the managed cluster that this namespace is named after.",
    printcolumn(
        name = "Applied",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Applied")].status"#
    ),
    printcolumn(
        name = "Available",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Available")].status"#
    ),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Ready")].status"#
    ),
    printcolumn(
        name = "Stage",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Ready")].reason"#
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
pub struct ManifestWorkSpec {
    /// The objects to put on the cluster.
    #[serde(default, skip_serializing_if = "is_default")]
    pub workload: Workload,
    /// What becomes of an object when its manifest or the whole work is removed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delete_option: Option<DeleteOption>,
    /// Feedback, conditions and update strategies. Each comes from the first matching entry that sets it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub manifest_configs: Vec<ManifestConfig>,
    /// An identity on the managed cluster whose permissions bound what this work may do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub executor: Option<Executor>,
}

impl ManifestWorkSpec {
    /// Whether the delete option leaves this object on the cluster.
    pub fn orphans(&self, object: &ResourceIdentifier) -> bool {
        self.delete_option.as_ref().is_some_and(|option| option.orphans(object))
    }
}

impl ManifestWork {
    /// The work's condition of this type, whichever generation it speaks of.
    pub fn condition(&self, condition_type: &str) -> Option<&Condition> {
        conditions::find(&self.status.as_ref()?.conditions, condition_type)
    }

    /// The work's condition of this type, unless it is stale.
    ///
    /// Annotations do not raise the generation, so `Ready`, which depends on them, is also stale
    /// until the agent has acknowledged the present ones.
    pub fn current_condition(&self, condition_type: &str) -> Option<&Condition> {
        let condition = self.condition(condition_type)?;
        let current = condition.observed_generation == self.metadata.generation
            && (condition_type != conditions::READY || self.options_are_observed());
        current.then_some(condition)
    }

    /// The work's annotations, as the parsers in [`options`] take them.
    pub fn annotation_pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        let annotations = self.metadata.annotations.iter().flatten();
        annotations.map(|(key, value)| (key.as_str(), value.as_str()))
    }

    fn options_are_observed(&self) -> bool {
        let observed = self.condition(conditions::OPTIONS_OBSERVED);
        observed.map(|condition| condition.message.as_str())
            == options::summary(self.annotation_pairs()).as_deref()
    }
}

/// The objects of a work.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Workload {
    /// The objects, in any order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub manifests: Vec<Manifest>,
}

/// What becomes of objects that a work no longer wants.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeleteOption {
    /// Foreground deletes every object, Orphan keeps every object, SelectivelyOrphan keeps the listed ones.
    #[serde(default)]
    pub propagation_policy: PropagationPolicy,
    /// The objects to keep under SelectivelyOrphan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selectively_orphans: Option<SelectivelyOrphans>,
    /// Delete the work this many seconds after its Complete condition turns True.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ttl_seconds_after_finished: Option<i64>,
}

impl DeleteOption {
    /// The listed rules, whether or not the policy puts them in force.
    pub fn orphaning_rules(&self) -> &[ResourceIdentifier] {
        self.selectively_orphans.as_ref().map_or(&[], |orphans| &orphans.orphaning_rules)
    }

    /// The listed rules, if the policy is SelectivelyOrphan.
    pub fn rules_in_force(&self) -> &[ResourceIdentifier] {
        match self.propagation_policy {
            PropagationPolicy::SelectivelyOrphan => self.orphaning_rules(),
            PropagationPolicy::Foreground | PropagationPolicy::Orphan => &[],
        }
    }

    /// Whether this leaves the object on the cluster.
    pub fn orphans(&self, object: &ResourceIdentifier) -> bool {
        self.propagation_policy == PropagationPolicy::Orphan
            || self.rules_in_force().contains(object)
    }
}

/// Which objects are kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PropagationPolicy {
    /// None: the work stays until its objects are gone.
    #[default]
    Foreground,
    /// All.
    Orphan,
    /// Those that an orphaning rule names.
    SelectivelyOrphan,
}

/// The objects to keep.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SelectivelyOrphans {
    /// Each rule names one object exactly; there are no wildcards.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub orphaning_rules: Vec<ResourceIdentifier>,
}

/// The identity that a work acts as.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Executor {
    /// Who the executor is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<ExecutorSubject>,
}

impl Executor {
    /// The executor's service account, unless it names none.
    pub fn service_account(&self) -> Option<&ServiceAccountRef> {
        self.subject.as_ref()?.service_account.as_ref()
    }
}

impl From<ServiceAccountRef> for Executor {
    fn from(account: ServiceAccountRef) -> Self {
        let subject = ExecutorSubject {
            type_: ExecutorSubjectType::ServiceAccount,
            service_account: Some(account),
        };
        Self { subject: Some(subject) }
    }
}

/// An identity on the managed cluster.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExecutorSubject {
    /// The kind of identity.
    #[serde(rename = "type")]
    pub type_: ExecutorSubjectType,
    /// The service account on the managed cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service_account: Option<ServiceAccountRef>,
}

/// The kinds of executor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ExecutorSubjectType {
    /// A service account.
    ServiceAccount,
}

/// A service account on the managed cluster.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct ServiceAccountRef {
    /// Its namespace.
    #[schemars(length(min = 1, max = 253), pattern(DNS_SUBDOMAIN))]
    pub namespace: String,
    /// Its name.
    #[schemars(length(min = 1, max = 253), pattern(DNS_SUBDOMAIN))]
    pub name: String,
}

impl ServiceAccountRef {
    /// The name by which RBAC knows the account.
    pub fn username(&self) -> String {
        format!("system:serviceaccount:{}:{}", self.namespace, self.name)
    }
}
