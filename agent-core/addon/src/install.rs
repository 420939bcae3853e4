//! Which clusters get an add-on unasked.

use kube::ResourceExt;
use kube::core::{Selector, SelectorExt};
use kubework_api::addon::{ClusterManagementAddOn, names};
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
pub(crate) enum Intent {
    Present,
    Absent,
    Indifferent,
}

/// Whether an add-on is its own manager.
pub(crate) fn manages_itself(hub_wide: &ClusterManagementAddOn) -> bool {
    hub_wide.annotations().get(names::LIFECYCLE).is_some_and(|by| by == "self")
}

/// Open Cluster Management's manager deletes whatever its placements do not select, so beside them an
/// add-on's own strategy would fight.
pub(crate) fn heeds_own_strategy(hub_wide: &ClusterManagementAddOn) -> bool {
    manages_itself(hub_wide) || !hub_wide.has_placements()
}

impl Install {
    pub(crate) fn intent(&self, addon: &str, cluster: Option<&ManagedCluster>) -> Intent {
        let Some(cluster) = cluster.filter(|cluster| cluster.metadata.deletion_timestamp.is_none())
        else {
            return Intent::Absent;
        };
        let annotation = |key| cluster.annotations().get(key).map_or("", String::as_str);
        match self {
            _ if annotation(names::DISABLED_ADDONS).split(',').any(|name| name.trim() == addon) => {
                Intent::Absent
            }
            _ if annotation(names::NO_AUTOMATIC_INSTALL).eq_ignore_ascii_case("true") => {
                Intent::Indifferent
            }
            Self::Manual => Intent::Indifferent,
            Self::Selector(selector) if !selector.matches(cluster.labels()) => Intent::Absent,
            Self::All | Self::Selector(_) => Intent::Present,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn intent(install: &Install, metadata: Value) -> Intent {
        let cluster = serde_json::from_value(json!({"metadata": metadata, "spec": {}})).unwrap();
        install.intent("logs", Some(&cluster))
    }

    #[test]
    fn a_selector_follows_the_labels() {
        let prod = Install::Selector(Selector::from_iter([("env", "prod")]));
        assert_eq!(intent(&prod, json!({"labels": {"env": "prod"}})), Intent::Present);
        assert_eq!(intent(&prod, json!({"labels": {"env": "test"}})), Intent::Absent);
        assert_eq!(intent(&Install::Manual, json!({})), Intent::Indifferent);
    }

    #[test]
    fn a_cluster_opts_out_of_one_add_on_or_of_all_automation() {
        let annotated =
            |key: &str, value: &str| intent(&Install::All, json!({"annotations": {key: value}}));
        assert_eq!(annotated(names::DISABLED_ADDONS, "metrics, logs"), Intent::Absent);
        assert_eq!(annotated(names::DISABLED_ADDONS, "logs-2"), Intent::Present);
        assert_eq!(annotated(names::NO_AUTOMATIC_INSTALL, "True"), Intent::Indifferent);
    }

    #[test]
    fn a_cluster_that_leaves_loses_what_was_installed() {
        assert_eq!(Install::All.intent("logs", None), Intent::Absent);
        assert_eq!(
            intent(&Install::All, json!({"deletionTimestamp": "2030-01-01T00:00:00Z"})),
            Intent::Absent
        );
    }
}
