//! `kubectl work lint`.

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::ValueHint;
use kubework_rules::admission::{Schemas, summarize};

use crate::author::{Blueprint, LimitArgs, add_crds};
use crate::input::InputArgs;
use crate::render::data::Format;
use crate::render::diagnostic::Diagnostic;
use crate::render::terminal;

/// Check works and manifests with the hub's rules, without a hub
#[derive(clap::Args)]
#[command(after_help = "\
Each ManifestWork is checked by itself, and the plain manifests together as one work.
It exits with 1 if there is an error.

Examples:
  kubectl work lint -f works/ -R --strict
  kubectl work lint -f certificates.yaml --schema crds/
  helm template shop ./chart | kubectl work lint -f - -o json")]
pub struct Args {
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// Check custom resources against the CRDs in this file or folder too
    #[arg(long, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    schema: Vec<PathBuf>,
    /// The namespace for manifests that name none
    #[arg(long, value_name = "NAMESPACE", value_parser = crate::hub::names::cluster)]
    target_namespace: Option<String>,
    /// A list of all findings, for programs
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    limit: LimitArgs,
    #[command(flatten)]
    input: InputArgs,
}

impl Args {
    pub(super) fn run(self) -> Result<ExitCode> {
        let mut schemas = Schemas::default();
        for path in &self.schema {
            let count =
                add_crds(&mut schemas, &InputArgs::all_under(path.clone()).read()?.documents);
            ensure!(count > 0, "--schema {}: it holds no CustomResourceDefinition", path.display());
        }
        let (mut documents, mut findings) = (Vec::new(), Vec::new());
        for file in self.input.read_each()? {
            match file {
                Ok(input) => {
                    documents.extend(input.documents);
                    findings.extend(input.warnings.into_iter().map(Diagnostic::warning));
                }
                Err(problem) => findings.push(Diagnostic::error(problem)),
            }
        }
        let checked = documents.len();
        let select = |all: Vec<_>| if self.output.is_some() { all } else { summarize(&all) };
        findings.extend(Blueprint::lint_with(
            documents,
            &self.limit.into(),
            schemas,
            self.target_namespace.clone(),
            select,
        )?);
        let errors = findings.iter().filter(|finding| finding.is_error()).count();
        let warnings = findings.len() - errors;
        if let Some(format) = self.output {
            terminal::print(&format.one(&findings.iter().map(Diagnostic::json).collect())?);
        } else {
            let colour = terminal::has_colour(&io::stdout());
            findings
                .iter()
                .for_each(|finding| terminal::print_styled(&(finding.render(colour) + "\n")));
            terminal::note(&format!(
                "{} checked: {}, {}",
                count(checked, "object"),
                count(errors, "error"),
                count(warnings, "warning")
            ));
        }
        Ok(ExitCode::from(u8::from(errors > 0 || (self.strict && warnings > 0))))
    }
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
