//! A command under measurement.

use std::path::PathBuf;
use std::process::Command;
use std::str::FromStr;

use anyhow::{Context, Error, Result};
use kubework_tests::{Sandbox, binary};

const OURS: [&str; 3] = ["work-agent", "work-webhook", "kubectl-work"];

#[derive(Clone)]
pub struct Program {
    pub label: String,
    name: String,
    args: Vec<String>,
}

impl Program {
    pub fn is_ours(&self) -> bool {
        OURS.contains(&self.name.as_str())
    }

    pub fn command(&self, sandbox: &Sandbox) -> Result<Command> {
        let path = if self.is_ours() { binary(&self.name)? } else { PathBuf::from(&self.name) };
        let mut command = sandbox.command(path);
        command.args(&self.args);
        Ok(command)
    }
}

impl FromStr for Program {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts = text.split_once('=').filter(|(label, _)| !label.contains(" -"));
        let (label, command) = parts.context("write LABEL=PROGRAM ARGS...")?;
        let mut words = command.split_whitespace().map(str::to_owned);
        let name = words.next().context("the command is empty")?;
        Ok(Self { label: label.to_owned(), name, args: words.collect() })
    }
}
