//! `work-webhook`, the hub process.

use std::process::ExitCode;

use clap::Parser;
use kubework_webhook::Options;

fn main() -> ExitCode {
    let options = Options::parse();
    options.process.log.init();
    // Reviews are short, and a thread for each core of a large node would only cost memory.
    let threads = std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 4));
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build();
    let outcome = runtime.map_err(anyhow::Error::from);
    match outcome.and_then(|runtime| runtime.block_on(kubework_webhook::run(options))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error:#}");
            ExitCode::FAILURE
        }
    }
}
