//! The command line, with one module a command.

mod addon;
mod apply;
mod cluster;
mod complete;
mod create;
mod delete;
mod describe;
mod diff;
mod eval;
mod export;
mod feedback;
mod get;
mod lint;
mod rerun;
mod resume;
mod rollout;
mod suspend;
mod wait;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::hub::{ConnectionArgs, TargetArgs};
use crate::input::Problem;
use crate::render::{diagnostic, terminal};

/// Author, inspect and debug ManifestWorks
#[derive(Parser)]
#[command(
    name = "kubectl-work",
    bin_name = "kubectl work",
    version,
    after_help = "\
Examples:
  kubectl work create shop -f manifests/ --cluster edge-1 --wait
  kubectl work get -A
  kubectl work describe shop --cluster edge-1"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    globals: Globals,
}

/// The flags that every command takes.
#[derive(clap::Args)]
struct Globals {
    #[command(flatten)]
    targets: TargetArgs,
    #[command(flatten)]
    connection: ConnectionArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    Create(create::Args),
    Apply(apply::Args),
    Lint(lint::Args),
    Diff(diff::Args),
    Get(get::Args),
    Describe(describe::Args),
    Feedback(feedback::Args),
    Wait(wait::Args),
    Eval(eval::Args),
    Export(export::Args),
    Suspend(suspend::Args),
    Resume(resume::Args),
    Rerun(rerun::Args),
    Delete(delete::Args),
    #[command(subcommand)]
    Rollout(Box<rollout::Command>),
    #[command(subcommand)]
    Cluster(cluster::Command),
    #[command(subcommand)]
    Addon(Box<addon::Command>),
}

/// Runs the command that this process was started with.
pub fn main() -> ExitCode {
    if let Some(words) = complete::requested(std::env::args_os()) {
        complete::run(words);
        return ExitCode::SUCCESS;
    }
    let Cli { command, globals } = Cli::parse();
    // For `diff`, 1 means that there are differences.
    let failure = match &command {
        Command::Diff(_) => ExitCode::from(2),
        Command::Addon(it) if matches!(**it, addon::Command::Diff(_)) => ExitCode::from(2),
        Command::Rollout(it) if matches!(**it, rollout::Command::Diff(_)) => ExitCode::from(2),
        _ => ExitCode::FAILURE,
    };
    match block_on(run(command, &globals)) {
        Ok(code) if !terminal::has_failed() => return code,
        Ok(_) => {}
        Err(error) => match error.downcast::<Problem>() {
            Ok(problem) => diagnostic::Diagnostic::error(problem).tell(),
            Err(error) => terminal::fail(&format!("{error:#}")),
        },
    }
    failure
}

async fn run(command: Command, globals: &Globals) -> Result<ExitCode> {
    match command {
        Command::Create(args) => args.run(globals).await?,
        Command::Apply(args) => args.run(globals).await?,
        Command::Lint(args) => return args.run(),
        Command::Diff(args) => return args.run(globals).await,
        Command::Get(args) => args.run(globals).await?,
        Command::Describe(args) => args.run(globals).await?,
        Command::Feedback(args) => args.run(globals).await?,
        Command::Wait(args) => args.run(globals).await?,
        Command::Eval(args) => args.run()?,
        Command::Export(args) => args.run(globals).await?,
        Command::Suspend(args) => args.run(globals).await?,
        Command::Resume(args) => args.run(globals).await?,
        Command::Rerun(args) => args.run(globals).await?,
        Command::Delete(args) => args.run(globals).await?,
        Command::Rollout(command) => return command.run(globals).await,
        Command::Cluster(command) => command.run(globals).await?,
        Command::Addon(command) => return command.run(globals).await,
    }
    Ok(ExitCode::SUCCESS)
}

fn block_on<T>(task: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(Box::pin(task));
    // A name lookup that has timed out must not hold up the exit.
    runtime.shutdown_background();
    result
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_command_has_examples_that_parse() {
        let mut pending = vec![Cli::command()];
        while let Some(command) = pending.pop() {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let examples: Vec<&str> = help.split("kubectl work ").skip(1).collect();
            assert!(command.has_subcommands() || !examples.is_empty(), "{}", command.get_name());
            for example in examples {
                let line = example.split(['\n', '>']).next().unwrap();
                // Between single quotes, spaces do not separate words.
                let words =
                    line.split('\'').enumerate().flat_map(|(index, part)| match index % 2 {
                        0 => part.split_whitespace().collect(),
                        _ => vec![part],
                    });
                let parsed = Cli::try_parse_from(["kubectl-work"].into_iter().chain(words));
                assert!(parsed.is_ok(), "{line}: {}", parsed.err().unwrap());
            }
            pending.extend(command.get_subcommands().cloned());
        }
    }
}
