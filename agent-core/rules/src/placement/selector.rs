//! Matching clusters by their labels and claims.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::ResourceExt;
use kube::core::{Selector, SelectorExt};
use kubework_api::cluster::ManagedCluster;
use kubework_api::fleet::names::CLUSTER_SET_LABEL;
use kubework_api::fleet::{FactSelector, ManagedClusterSet, SelectorType};

use crate::FieldError;
use crate::admission::Path;
use crate::forms::{is_label_value, is_qualified_name};

/// Which clusters a ManagedClusterSet has.
#[derive(Debug)]
pub struct Membership(Result<Option<Selector>, FieldError>);

impl Membership {
    /// That of a set. One whose selector is absent or cannot be read has none.
    pub fn of(set: &ManagedClusterSet) -> Self {
        let selector = &set.spec.cluster_selector;
        Self(match selector.selector_type {
            SelectorType::LabelSelector => {
                selector.label_selector.clone().map(read).transpose().map_err(|why| {
                    FieldError::new(
                        Path::of(&["spec", "clusterSets"]),
                        format!(
                            "the selector of the cluster set {} is invalid: {why}",
                            set.name_any()
                        ),
                    )
                })
            }
            _ => Ok(Some(Selector::from_iter([(CLUSTER_SET_LABEL.to_owned(), set.name_any())]))),
        })
    }

    /// Whether the cluster is in the set.
    pub fn has(&self, cluster: &ManagedCluster) -> bool {
        self.0.iter().flatten().any(|selector| selector.matches(cluster.labels()))
    }

    pub(super) fn fault(&self) -> Option<&FieldError> {
        self.0.as_ref().err()
    }
}

/// A [`FactSelector`] that is known to be valid.
pub(super) struct Facts {
    labels: Selector,
    claims: Selector,
}

impl Facts {
    pub(super) fn read(selector: &FactSelector, at: &Path) -> Result<Self, FieldError> {
        let match_expressions = Some(selector.claim_selector.match_expressions.clone());
        let field = |selector, key: &'static str| {
            read(selector).map_err(|why| FieldError::new(at.key(key), why))
        };
        Ok(Self {
            labels: field(selector.label_selector.clone(), "labelSelector")?,
            claims: field(
                LabelSelector { match_expressions, match_labels: None },
                "claimSelector",
            )?,
        })
    }

    pub(super) fn matches(&self, cluster: &ManagedCluster) -> bool {
        let claims =
            || cluster.claims().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        self.labels.matches(cluster.labels())
            && (self.claims.selects_all() || self.claims.matches(&claims()))
    }
}

/// As strictly as Kubernetes does.
fn read(selector: LabelSelector) -> Result<Selector, String> {
    let check =
        |key: &str, values: &[String]| match values.iter().find(|value| !is_label_value(value)) {
            _ if !is_qualified_name(key) => Err(format!("{key:?} cannot be a label's key")),
            Some(value) => Err(format!("{value:?} cannot be a label's value")),
            None => Ok(()),
        };
    for (key, value) in selector.match_labels.iter().flatten() {
        check(key, std::slice::from_ref(value))?;
    }
    for requirement in selector.match_expressions.iter().flatten() {
        let (operator, values) =
            (&*requirement.operator, requirement.values.as_deref().unwrap_or_default());
        match (operator, values) {
            ("In" | "NotIn", []) => return Err(format!("{operator} needs values")),
            ("Exists" | "DoesNotExist", [_, ..]) => {
                return Err(format!("{operator} takes no values"));
            }
            ("In" | "NotIn" | "Exists" | "DoesNotExist", _) => check(&requirement.key, values)?,
            _ => {
                return Err(format!(
                    "the operator must be In, NotIn, Exists or DoesNotExist, not {operator:?}"
                ));
            }
        }
    }
    selector.try_into().map_err(|error| format!("{error}"))
}
