//! `work-webhook`, the hub's program.

use std::process::ExitCode;

use clap::Parser;
use kubework_addon::template::Sandbox;
use kubework_webhook::Options;

fn main() -> anyhow::Result<ExitCode> {
    let sandbox = Sandbox::init()?;
    let options = Options::parse();
    options.process.log.init();
    // Reviews are short, and a thread for each core of a large node would only cost memory.
    let threads = std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 4));
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
    Ok(match runtime.block_on(kubework_webhook::run_sandboxed(options, sandbox)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error:#}");
            ExitCode::FAILURE
        }
    })
}
