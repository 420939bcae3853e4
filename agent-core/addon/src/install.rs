//! Which clusters get an add-on unasked.

use kube::ResourceExt;
use kube::core::{Selector, SelectorExt};
use kubework_api::addon::names;
use kubework_api::cluster::ManagedCluster;

/// Which clusters get an add-on without anyone creating its ManagedClusterAddOn. A strategy removes
/// only what it installed.
#[derive(Clone, Debug, Default)]
pub enum Install {
    /// None.
    #[default]
    Manual,
    /// All.
    All,
    /// Those whose labels match.
    Selector(Selector),
}

/// What a strategy wants for one cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wish {
    Present,
    Absent,
    Indifferent,
}

impl Install {
    pub(crate) fn wish(&self, addon: &str, cluster: Option<&ManagedCluster>) -> Wish {
        let Some(cluster) = cluster.filter(|cluster| cluster.metadata.deletion_timestamp.is_none())
        else {
            return Wish::Absent;
        };
        let annotation = |key| cluster.annotations().get(key).map_or("", String::as_str);
        match self {
            _ if annotation(names::DISABLED_ADDONS).split(',').any(|name| name.trim() == addon) => {
                Wish::Absent
            }
            _ if annotation(names::NO_AUTOMATIC_INSTALL).eq_ignore_ascii_case("true") => {
                Wish::Indifferent
            }
            Self::Manual => Wish::Indifferent,
            Self::Selector(selector) if !selector.matches(cluster.labels()) => Wish::Absent,
            Self::All | Self::Selector(_) => Wish::Present,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn wish(install: &Install, metadata: Value) -> Wish {
        let cluster = serde_json::from_value(json!({"metadata": metadata, "spec": {}})).unwrap();
        install.wish("logs", Some(&cluster))
    }

    #[test]
    fn a_selector_follows_the_labels() {
        let prod = Install::Selector(Selector::from_iter([("env", "prod")]));
        assert_eq!(wish(&prod, json!({"labels": {"env": "prod"}})), Wish::Present);
        assert_eq!(wish(&prod, json!({"labels": {"env": "test"}})), Wish::Absent);
        assert_eq!(wish(&Install::Manual, json!({})), Wish::Indifferent);
    }

    #[test]
    fn a_cluster_opts_out_of_one_add_on_or_of_all_automation() {
        let annotated =
            |key: &str, value: &str| wish(&Install::All, json!({"annotations": {key: value}}));
        assert_eq!(annotated(names::DISABLED_ADDONS, "metrics, logs"), Wish::Absent);
        assert_eq!(annotated(names::DISABLED_ADDONS, "logs-2"), Wish::Present);
        assert_eq!(annotated(names::NO_AUTOMATIC_INSTALL, "True"), Wish::Indifferent);
    }

    #[test]
    fn a_cluster_that_leaves_loses_what_was_installed() {
        assert_eq!(Install::All.wish("logs", None), Wish::Absent);
        assert_eq!(
            wish(&Install::All, json!({"deletionTimestamp": "2030-01-01T00:00:00Z"})),
            Wish::Absent
        );
    }
}
