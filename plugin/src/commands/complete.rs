//! Shell completion. kubectl runs `kubectl_complete-work` with the words typed so far, and reads
//! one candidate a line, then a directive.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches};
use clap_complete::engine::{self, ArgValueCompleter, CompletionCandidate};
use kube::api::ListParams;
use kubework_api::parts::Part;

use super::{Cli, Globals, block_on};
use crate::render::terminal;

/// A shell that waits longer than this feels stuck.
const PATIENCE: Duration = Duration::from_secs(5);
const NO_FILES: &str = ":4";
const NO_FILES_OR_SPACE: &str = ":6";

#[derive(Clone, Copy)]
enum Names {
    Clusters,
    Works,
}

/// The words to complete, if the program runs under the completer's name or as `__complete`.
pub fn requested(mut args: impl Iterator<Item = OsString>) -> Option<Vec<OsString>> {
    let program = args.next()?;
    let is_completer = Path::new(&program).file_stem()? == "kubectl_complete-work";
    (is_completer || args.next()? == "__complete").then(|| args.collect())
}

pub fn run(mut words: Vec<OsString>) {
    if words.is_empty() {
        words.push(OsString::new());
    }
    words.insert(0, "kubectl-work".into());
    let last = words.len() - 1;
    let wants_flags = words[last].as_encoded_bytes().starts_with(b"-");
    let mut command = with_hub_names(Cli::command(), &words[..last]);
    let folder = std::env::current_dir().ok();
    let mut directive = NO_FILES;
    for candidate in
        engine::complete(&mut command, words, last, folder.as_deref()).unwrap_or_default()
    {
        let value = candidate.get_value().to_string_lossy();
        if value.starts_with('-') && !wants_flags {
            continue;
        }
        if value.ends_with('/') {
            directive = NO_FILES_OR_SPACE;
        }
        let help =
            candidate.get_help().map(|help| format!("\t{}", terminal::one_line(&help.to_string())));
        terminal::print(&format!("{}{}\n", terminal::one_line(&value), help.unwrap_or_default()));
    }
    terminal::println(directive);
}

/// Lets the arguments that take a cluster or a work ask the hub that the typed words point at.
fn with_hub_names(command: clap::Command, typed: &[OsString]) -> clap::Command {
    let command = command.mut_args(|arg| {
        let names = match arg.get_value_names() {
            Some([name]) if name == "CLUSTER" => Names::Clusters,
            Some([name]) if name == "WORK" => Names::Works,
            _ => return arg,
        };
        let typed = typed.to_vec();
        arg.add(ArgValueCompleter::new(move |start: &OsStr| {
            let found =
                block_on(async { tokio::time::timeout(PATIENCE, fetch(names, &typed)).await? });
            let fitting = found
                .unwrap_or_default()
                .into_iter()
                .filter(|name| name.starts_with(&*start.to_string_lossy()));
            fitting.map(CompletionCandidate::new).collect::<Vec<_>>()
        }))
    });
    command.mut_subcommands(|subcommand| with_hub_names(subcommand, typed))
}

async fn fetch(names: Names, typed: &[OsString]) -> Result<Vec<String>> {
    // The last word may be the flag whose value is being completed.
    let globals = |words: &[OsString]| {
        Globals::from_arg_matches(&Cli::command().ignore_errors(true).try_get_matches_from(words)?)
    };
    let Globals { targets, connection } =
        globals(typed).or_else(|_| globals(&typed[..typed.len() - 1]))?;
    let hub = connection.connect().await?;
    let mut found = Vec::new();
    match names {
        Names::Clusters => {
            found.extend(hub.clusters("").await?.into_iter().filter_map(|cluster| cluster.name))
        }
        Names::Works => {
            // People type the work before its cluster, so with none typed, any cluster will do.
            let cluster = targets.named().pop_first();
            let works = hub
                .call(hub.works(cluster.as_deref()).list_metadata(&ListParams::default()))
                .await?;
            found.extend(works.into_iter().filter_map(|work| {
                Part::of(&work.metadata).map(|it| it.whole).or(work.metadata.name)
            }));
        }
    }
    found.sort();
    found.dedup();
    Ok(found)
}
