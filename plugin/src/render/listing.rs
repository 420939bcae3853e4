//! The output formats of `get`.

use std::collections::BTreeMap;
use std::str::FromStr;

use anyhow::Result;
use jiff::Timestamp;
use kubework_api::conditions::{self, APPLIED, AVAILABLE, COMPLETE, DRIFTED, READY, Stage};

use super::data::{self, Format};
use super::table::{self, Table};
use super::template::Template;
use super::terminal;
use crate::hub::{Silence, Work};
use crate::state::{diagnosis, revision};

/// The value of `-o`.
#[derive(Clone, Debug, Default)]
pub enum Output {
    /// The usual columns.
    #[default]
    Table,
    /// Also the labels, and what stands in the way.
    Wide,
    /// Names that kubectl takes.
    Name,
    /// The works themselves.
    Data(Format),
    /// A JSONPath template.
    Template(Template),
}

impl FromStr for Output {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "wide" => Ok(Self::Wide),
            "name" => Ok(Self::Name),
            "yaml" => Ok(Self::Data(Format::Yaml)),
            "json" => Ok(Self::Data(Format::Json)),
            _ => {
                let template = text.strip_prefix("jsonpath=");
                template
                    .ok_or("expected wide, yaml, json, name or jsonpath=TEMPLATE")?
                    .parse()
                    .map(Self::Template)
            }
        }
    }
}

/// How works are framed in the formats for programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// The one work that was asked for by name.
    Single,
    /// A `List`.
    List,
    /// One after another, as a watch sees them.
    Stream,
}

/// As much of a work as a format shows.
pub(crate) enum Entry {
    Row(Box<[String; 11]>),
    Name(String),
    Object(serde_json::Value),
}

/// Prints works in one format.
pub struct Listing {
    output: Output,
    with_cluster: bool,
    table: Table,
    names: Vec<String>,
    objects: Vec<serde_json::Value>,
    silences: BTreeMap<String, Silence>,
}

impl Listing {
    /// A listing whose table may have a CLUSTER column and a header.
    pub fn new(output: Output, with_cluster: bool, with_header: bool) -> Self {
        let mut listing = Self {
            output,
            with_cluster,
            table: Table::default(),
            names: Vec::new(),
            objects: Vec::new(),
            silences: BTreeMap::new(),
        };
        if with_header {
            let header = [
                "CLUSTER",
                "NAME",
                "OBJECTS",
                "APPLIED",
                "AVAILABLE",
                "READY",
                "STATUS",
                "AGE",
                "REVISION",
                "LABELS",
                "MESSAGE",
            ];
            listing.push(header.map(str::to_owned));
        }
        listing
    }

    /// From now on, says that the status of these clusters' works may be out of date.
    pub(crate) fn heed(&mut self, silences: BTreeMap<String, Silence>) {
        self.silences = silences;
    }

    /// Whether it is for people.
    pub fn is_table(&self) -> bool {
        matches!(self.output, Output::Table | Output::Wide)
    }

    /// Takes in a work, and keeps no more of it than the format shows.
    pub fn add(&mut self, work: &Work, gone: bool) {
        self.take(self.entry(work, gone));
    }

    pub(crate) fn entry(&self, work: &Work, gone: bool) -> Entry {
        self.silences.get(&work.id().cluster).inspect(|it| terminal::warn(&it.remark));
        match self.output {
            Output::Table | Output::Wide => Entry::Row(self.row(work, gone).into()),
            Output::Name => Entry::Name(work.id().name),
            Output::Data(_) | Output::Template(_) => {
                Entry::Object(data::without_managed_fields(work))
            }
        }
    }

    pub(crate) fn take(&mut self, entry: Entry) {
        match entry {
            Entry::Row(row) => self.push(*row),
            Entry::Name(name) => self.names.push(name),
            Entry::Object(object) => self.objects.push(object),
        }
    }

    /// The works that were added since the last call.
    pub fn render(&mut self, shape: Shape) -> Result<String> {
        let mut objects = std::mem::take(&mut self.objects);
        if shape == Shape::List {
            objects = vec![data::list(objects)];
        }
        match &self.output {
            Output::Table | Output::Wide => Ok(self.table.render()),
            Output::Name => {
                let line = |name| format!("manifestwork.work.open-cluster-management.io/{name}\n");
                Ok(self.names.drain(..).map(line).collect())
            }
            Output::Template(template) => {
                objects.iter().map(|object| template.render(object)).collect()
            }
            Output::Data(format) => {
                let separator =
                    if (shape, *format) == (Shape::Stream, Format::Yaml) { "---\n" } else { "" };
                objects
                    .iter()
                    .map(|object| Ok(format!("{separator}{}", format.one(object)?)))
                    .collect()
            }
        }
    }

    fn row(&self, work: &Work, gone: bool) -> [String; 11] {
        let id = work.id();
        let is_wide = matches!(self.output, Output::Wide);
        let silence = self.silences.get(&id.cluster).map(|it| it.word);
        [
            id.cluster,
            id.name,
            work.manifests().len().to_string(),
            condition_cell(work, APPLIED),
            condition_cell(work, AVAILABLE),
            condition_cell(work, READY),
            if gone { "Deleted".to_owned() } else { status_under(work, silence) },
            table::age(work.metadata.creation_timestamp.as_ref(), Timestamp::now()),
            revision::of(work),
            table::labels(work.metadata.labels.as_ref()),
            is_wide.then(|| diagnosis::of(work).into_iter().next()).flatten().unwrap_or_default(),
        ]
    }

    fn push(&mut self, row: [String; 11]) {
        let end = if matches!(self.output, Output::Wide) { row.len() } else { row.len() - 2 };
        self.table.push(&row[usize::from(!self.with_cluster)..end]);
    }
}

/// A condition's status, marked if it speaks of an earlier form of the work.
pub fn condition_cell(work: &Work, name: &str) -> String {
    match work.condition(name) {
        None => String::new(),
        Some(found)
            if found.observed_generation.is_some() && work.current_condition(name).is_none() =>
        {
            format!("{}(stale)", found.status)
        }
        Some(found) => found.status.to_string(),
    }
}

/// The same on a cluster that may be silent. What the hub itself knows still counts.
pub(crate) fn status_under(work: &Work, silence: Option<&str>) -> String {
    match silence {
        Some(word) if work.is_deleting() => format!("Deleting,{word}"),
        Some(word) => word.to_owned(),
        None => status(work),
    }
}

/// The work's state in a word.
pub fn status(work: &Work) -> String {
    let holds = |name| work.condition(name).is_some_and(|condition| condition.is_true());
    let ready = work.current_condition(READY);
    let word = match ready.and_then(Stage::of) {
        _ if work.is_deleting() => "Deleting",
        _ if work.fault().is_some() => "Undecodable",
        _ if work.gap().is_some() => "Incomplete",
        _ if work.condition(APPLIED).is_none() => "Unreported",
        _ if diagnosis::silence(work).is_some() => "Stale",
        _ if diagnosis::is_suspended(work) => "Suspended",
        Some(Stage::Progressing) => match ready.and_then(conditions::percent_done) {
            Some(percent) if diagnosis::warnings(work).is_some() => {
                return format!("Progressing:{percent}%,Warnings");
            }
            Some(percent) => return format!("Progressing:{percent}%"),
            None => "Progressing",
        },
        Some(Stage::Succeeded) if holds(DRIFTED) => "Drifted",
        Some(Stage::Succeeded) if diagnosis::warnings(work).is_some() => "Warnings",
        None | Some(Stage::Succeeded) if holds(COMPLETE) => "Complete",
        Some(stage) => stage.as_str(),
        None if holds(APPLIED) => "Applied",
        None => "Error",
    };
    word.to_owned()
}
