//! Typed readers of a ClusterManagementAddOn's placements, and of how far each has got.

use serde::{Deserialize, Serialize};

use super::{AddOnConfig, ClusterManagementAddOn, ConfigType, ConfigVersion};
use crate::cluster::Opaque;
use crate::fleet::RolloutStrategy;
use crate::{Condition, is_default};

/// One entry of `spec.installStrategy.placements`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PlacementStrategy {
    /// The Placement's namespace.
    pub namespace: String,
    /// The Placement's name.
    pub name: String,
    /// Configs that replace the default ones of the same type on its clusters.
    #[serde(default)]
    pub configs: Vec<AddOnConfig>,
    /// How a change reaches them.
    #[serde(default)]
    pub rollout_strategy: RolloutStrategy,
}

/// One entry of `status.installProgressions`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct InstallProgression {
    /// The Placement's namespace.
    pub namespace: String,
    /// The Placement's name.
    pub name: String,
    /// The configs that it rolls out.
    #[serde(skip_serializing_if = "is_default")]
    pub config_references: Vec<InstallConfigReference>,
    /// `Progressing`, and with kubework's manager `Ready` and a report.
    #[serde(skip_serializing_if = "is_default")]
    pub conditions: Vec<Condition>,
}

/// A config that a placement rolls out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct InstallConfigReference {
    /// Its type.
    #[serde(flatten)]
    pub type_: ConfigType,
    /// What its clusters should have.
    #[serde(skip_serializing_if = "is_default")]
    pub desired_config: Option<ConfigVersion>,
    /// What they all last had.
    #[serde(skip_serializing_if = "is_default")]
    pub last_applied_config: Option<ConfigVersion>,
    /// What last succeeded on all of them.
    #[serde(skip_serializing_if = "is_default")]
    pub last_known_good_config: Option<ConfigVersion>,
}

impl ClusterManagementAddOn {
    /// Whether its install strategy is `Placements`.
    pub fn has_placements(&self) -> bool {
        self.spec.install_strategy.0.get("type").is_some_and(|type_| type_ == "Placements")
    }

    /// The placements of its install strategy.
    pub fn placements(&self) -> serde_json::Result<Vec<PlacementStrategy>> {
        let stated =
            self.spec.install_strategy.0.get("placements").filter(|_| self.has_placements());
        Ok(stated.map(Option::deserialize).transpose()?.flatten().unwrap_or_default())
    }

    /// Those of its `status.installProgressions` that can be read.
    pub fn progressions(&self) -> Vec<InstallProgression> {
        let stored = self.status.iter().flat_map(|status| &status.install_progressions);
        stored.filter_map(|it| InstallProgression::deserialize(&it.0).ok()).collect()
    }
}

impl From<&InstallProgression> for Opaque {
    fn from(progression: &InstallProgression) -> Self {
        serde_json::to_value(progression).and_then(serde_json::from_value).unwrap_or_default()
    }
}
