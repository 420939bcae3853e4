//! `kubectl work lint`.

use std::io;
use std::process::ExitCode;

use anyhow::Result;

use crate::author::{Blueprint, LimitArgs};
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
  helm template shop ./chart | kubectl work lint -f - -o json")]
pub struct Args {
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// A list of findings, for programs
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    limit: LimitArgs,
    #[command(flatten)]
    input: InputArgs,
}

impl Args {
    pub(super) fn run(self) -> Result<ExitCode> {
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
        findings.extend(Blueprint::lint(documents, &self.limit.into())?);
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
