//! `kubectl work addon list`.

use anyhow::{Result, ensure};
use jiff::Timestamp;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use kubework_api::addon::names::MANIFEST_APPLIED;
use kubework_api::addon::{ClusterManagementAddOn, ManagedClusterAddOn};
use kubework_api::conditions::{self, AVAILABLE, READY};

use crate::hub::{Hub, TargetArgs};
use crate::render::data::{self, Format};
use crate::render::table::{self, Table};
use crate::render::terminal;

/// List the add-ons, with their health on each cluster
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl work addon list
  kubectl work addon list greeter --cluster-selector env=prod")]
pub struct Args {
    /// Only this add-on
    #[arg(value_name = "ADDON", value_parser = super::name)]
    name: Option<String>,
    /// Print the ManagedClusterAddOns as yaml or json
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

impl Args {
    pub(super) async fn run(self, hub: &Hub, targets: &TargetArgs) -> Result<()> {
        let params = ListParams {
            field_selector: self.name.as_ref().map(|name| format!("metadata.name={name}")),
            ..ListParams::default()
        };
        let (mut addons, mut idle): (Vec<ManagedClusterAddOn>, Vec<ClusterManagementAddOn>) =
            (vec![], vec![]);
        if targets.is_empty() {
            addons = hub.list(&Api::all(hub.client()), params.clone()).await?;
            idle = hub.list(&Api::all(hub.client()), params).await?;
            idle.retain(|defined| {
                addons.iter().all(|addon| addon.metadata.name != defined.metadata.name)
            });
            let name = self.name.unwrap_or_default();
            ensure!(
                name.is_empty() || addons.len() + idle.len() > 0,
                "the hub has no add-on {name}"
            );
        } else {
            for cluster in targets.resolve(hub).await? {
                addons.extend(
                    hub.list(&Api::namespaced(hub.client(), &cluster), params.clone()).await?,
                );
            }
        }
        if let Some(format) = self.output {
            addons.iter_mut().for_each(|addon| addon.metadata.managed_fields = None);
            let objects = addons.iter().map(serde_json::to_value).collect::<Result<_, _>>()?;
            terminal::print(&format.one(&data::list(objects))?);
            return Ok(());
        }
        let mut rows = Vec::from_iter(addons.iter().map(row));
        rows.extend(idle.iter().map(|defined| {
            let message = blockage(defined)
                .map_or("no cluster has it".to_owned(), |why| format!("no cluster has it: {why}"));
            [&defined.name_any(), "", "", "", "", &message].map(str::to_owned)
        }));
        if rows.is_empty() {
            terminal::note(
                "No add-ons found; `kubectl work addon create` defines one, and `enable` installs it.",
            );
            return Ok(());
        }
        terminal::print(&table_of(rows));
        Ok(())
    }
}

pub fn table_of(mut rows: Vec<[String; 6]>) -> String {
    rows.sort();
    let mut table = Table::new(["ADDON", "CLUSTER", "APPLIED", "AVAILABLE", "AGE", "MESSAGE"]);
    rows.into_iter().for_each(|row| table.push(row));
    table.render()
}

pub fn row(addon: &ManagedClusterAddOn) -> [String; 6] {
    let status = |type_| {
        addon.condition(type_).map(|condition| condition.status.to_string()).unwrap_or_default()
    };
    let cause = crate::addons::trouble(addon);
    let message = match (cause, &addon.metadata.deletion_timestamp) {
        (Some(cause), Some(_)) => format!("being removed: {}", cause.message),
        (None, Some(_)) => "being removed".to_owned(),
        (Some(cause), None) => cause.message.clone(),
        (None, None) if addon.status.is_none() => "its manager has not seen it yet".to_owned(),
        (None, None) => String::new(),
    };
    let age = table::age(addon.metadata.creation_timestamp.as_ref(), Timestamp::now());
    [
        addon.name_any(),
        addon.namespace().unwrap_or_default(),
        status(MANIFEST_APPLIED),
        status(AVAILABLE),
        age,
        message,
    ]
}

/// Why its placements install nothing, if the manager says.
fn blockage(hub_wide: &ClusterManagementAddOn) -> Option<String> {
    let first = hub_wide.progressions().into_iter().next()?;
    conditions::find(&first.conditions, READY)
        .filter(|it| !it.is_true())
        .map(|it| it.message.clone())
}
