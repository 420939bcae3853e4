//! The `work-agent` program.

use std::process::ExitCode;

use clap::Parser;
use kubework_agent::Command;

// The agent waits on API servers nearly all the time, so threads for every core would only cost
// memory. The second keeps the Lease and the probes going while the first evaluates an expression.
#[tokio::main(worker_threads = 2)]
async fn main() -> ExitCode {
    match Command::parse().run().await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("work-agent: {error:#}");
            ExitCode::FAILURE
        }
    }
}
