//! The `work-agent` program.

use std::process::ExitCode;

use clap::Parser;
use kubework_agent::Command;

// A reconcile is mostly small allocations, and the system's allocator took a fifth of its time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

// The agent waits on API servers nearly all the time, so more threads would only wake each other.
#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match Command::parse().run().await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error:#}");
            ExitCode::FAILURE
        }
    }
}
