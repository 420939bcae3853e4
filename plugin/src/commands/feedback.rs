//! `kubectl work feedback`.

use anyhow::{Result, ensure};
use kubework_api::conditions::APPLIED;
use kubework_api::{FeedbackValue, FieldValue, ValueType};
use serde_json::{Map, Value, json};

use super::Globals;
use crate::hub::{self, Work, names};
use crate::render::data::Format;
use crate::render::table::Table;
use crate::render::terminal;
use crate::state::objects;

/// Show the values that a work reports, across clusters
#[derive(clap::Args)]
#[command(after_help = "\
With no cluster named, it looks on every cluster.

Examples:
  kubectl work feedback shop
  kubectl work feedback shop --cluster-selector env=prod -o json")]
pub struct Args {
    /// The work's name
    #[arg(value_name = "WORK", value_parser = names::work)]
    name: String,
    /// Look on every cluster
    #[arg(short = 'A', long, alias = "all-namespaces")]
    all_clusters: bool,
    /// A list of objects with their values, instead of the table
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

/// One object's values on one cluster.
struct Row<'a> {
    work: &'a Work,
    object: String,
    values: &'a [FeedbackValue],
}

impl Args {
    pub(super) async fn run(self, globals: &Globals) -> Result<()> {
        let hub = globals.connection.connect().await?;
        let works = if self.all_clusters || globals.targets.is_empty() {
            let mut works = Vec::new();
            hub.visit_namesakes(&self.name, |work| works.push(work)).await?;
            works.sort_by_key(Work::id);
            ensure!(!works.is_empty(), "no cluster has a work {:?}", self.name);
            works
        } else {
            let ids = globals.targets.works(&hub, std::slice::from_ref(&self.name)).await?;
            hub::for_each(&ids, async |id| hub.get(id).await).await
        };
        let rows: Vec<Row<'_>> = works.iter().flat_map(rows).collect();
        match self.output {
            Some(format) => terminal::print(&format.one(&rows.iter().map(Row::json).collect())?),
            None if works.is_empty() => {}
            None if rows.is_empty() => terminal::note(
                "The work asks for no feedback; see `kubectl work apply --feedback`.",
            ),
            None => terminal::print(&table(&rows)),
        }
        Ok(())
    }
}

/// An object that should report keeps its row while it is silent, so that the gap shows.
fn rows(work: &Work) -> Vec<Row<'_>> {
    let has_rules = |id| {
        !kubework_rules::configs::effective(&work.spec.manifest_configs, id)
            .feedback_rules
            .is_empty()
    };
    let objects = objects::of(work);
    let reporting =
        objects.iter().filter(|object| has_rules(&object.id) || !object.feedback().is_empty());
    reporting
        .map(|object| Row { work, object: object.to_string(), values: object.feedback() })
        .collect()
}

impl Row<'_> {
    fn is_stale(&self) -> bool {
        self.work.current_condition(APPLIED).is_none()
    }

    fn json(&self) -> Value {
        let values: Map<_, _> = self
            .values
            .iter()
            .map(|value| (value.name.clone(), typed(&value.field_value)))
            .collect();
        json!({"cluster": self.work.id().cluster, "object": self.object, "stale": self.is_stale(), "values": values})
    }
}

fn typed(value: &FieldValue) -> Value {
    let text = value.to_string();
    match value.type_ {
        ValueType::String => text.into(),
        _ => serde_json::from_str(&text).unwrap_or(text.into()),
    }
}

fn table(rows: &[Row<'_>]) -> String {
    let mut names: Vec<&str> = Vec::new();
    for value in rows.iter().flat_map(|row| row.values) {
        if !names.contains(&value.name.as_str()) {
            names.push(&value.name);
        }
    }
    let mut table = Table::new(["CLUSTER", "OBJECT"].iter().chain(&names));
    for row in rows {
        let mark = if row.is_stale() { "(stale)" } else { "" };
        let cell = |name: &&str| {
            let value = row.values.iter().find(|value| value.name == *name);
            value.map(|value| format!("{}{mark}", value.field_value)).unwrap_or_default()
        };
        table.push(
            [row.work.id().cluster, row.object.clone()].into_iter().chain(names.iter().map(cell)),
        );
    }
    table.render()
}
