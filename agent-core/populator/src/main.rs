//! `work-populator` fills claims with clones of other claims, or of snapshots.
//!
//! It fills a temporary claim, and hands that claim's volume to the target. A reconcile has the
//! agent's four steps: [`observe`] reads, [`plan`] decides, [`execute`] writes, and [`report`] says how
//! it stands. The [`copier`] is this program too, in a pod that mounts both volumes.

#[cfg(target_os = "linux")]
mod copier;
mod execute;
mod model;
mod names;
mod observe;
mod plan;
mod process;
mod reconcile;
mod report;
mod targets;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Fills each claim whose dataSourceRef names a VolumeCloneSource.
#[derive(Parser)]
#[command(name = "work-populator", version, args_conflicts_with_subcommands = true)]
struct Command {
    #[command(subcommand)]
    task: Option<Task>,

    #[command(flatten)]
    controller: process::Args,
}

#[derive(Subcommand)]
enum Task {
    /// Copies one volume over another, as the populator's pods do. ALL THAT THE TARGET HELD IS DELETED
    Copy {
        /// A folder, or a device
        source: PathBuf,
        /// A folder, or a device
        target: PathBuf,
        /// Fill the holes of sparse files
        #[arg(long)]
        preallocate: bool,
    },
}

fn main() -> ExitCode {
    let Command { task, controller } = Command::parse();
    let outcome = match task {
        None => process::run(controller),
        #[cfg(target_os = "linux")]
        Some(Task::Copy { source, target, preallocate }) => {
            copier::run(&source, &target, preallocate)
        }
        #[cfg(not(target_os = "linux"))]
        Some(Task::Copy { .. }) => Err(anyhow::anyhow!("the copier needs Linux")),
    };
    // One line, since a pod's last line becomes its target's error.
    outcome.map_or_else(
        |error| {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
