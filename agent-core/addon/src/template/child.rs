//! The process that templates run in. It reads one job from each line, and answers on one.

use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::panic::catch_unwind;
use std::process::ExitStatus;

use anyhow::{Result, anyhow};
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use rustix::time::{ClockId, clock_gettime};
use serde_json::Value;

use super::engine::Job;

/// The argument that makes a program this process.
pub(super) const ARGUMENT: &str = "render-templates";

const MEMORY_MIB: u64 = 128;
const STACK_MIB: usize = 8;
/// For one job. The kernel counts in whole seconds, so it may get up to one more.
const CPU_SECONDS: u64 = 2;

pub(super) type Answer = Result<Vec<Value>, String>;

/// A limit that ended the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum LimitExceeded {
    #[error("the templates need more than the limit of {MEMORY_MIB} MiB of memory")]
    Memory,
    #[error(
        "the templates need more than the limit of {STACK_MIB} MiB of stack: an expression or a value is nested too deeply, or holds itself"
    )]
    Stack,
    #[error("the templates need more than the limit of {CPU_SECONDS} s of CPU time")]
    Time,
}

impl LimitExceeded {
    /// Rust aborts for either of the first two, and only its last words tell them apart.
    pub(super) fn of(status: ExitStatus, last_words: &str) -> Option<Self> {
        match Signal::from_named_raw(status.signal()?)? {
            Signal::XCPU => Some(Self::Time),
            Signal::ABORT if last_words.contains("memory allocation") => Some(Self::Memory),
            Signal::ABORT if last_words.contains("stack overflow") => Some(Self::Stack),
            _ => None,
        }
    }
}

/// Answers jobs until the parent has gone.
pub(super) fn serve() -> Result<()> {
    limit(Resource::Core, 0)?;
    limit(Resource::Data, MEMORY_MIB << 20)?;
    // The parent reads these words only after the end, so they must never fill their pipe.
    std::panic::set_hook(Box::new(|_| {}));
    let thread = std::thread::Builder::new().stack_size(STACK_MIB << 20).spawn(|| {
        for line in io::stdin().lines() {
            let used = clock_gettime(ClockId::ProcessCPUTime).tv_sec.unsigned_abs();
            limit(Resource::Cpu, used + 1 + CPU_SECONDS)?;
            let mut answer = serde_json::to_vec(&answer(&line?))?;
            answer.push(b'\n');
            io::stdout().write_all(&answer)?;
        }
        anyhow::Ok(())
    })?;
    thread.join().unwrap_or_else(|_| Err(anyhow!("it panicked")))
}

fn answer(line: &str) -> Answer {
    let run = || serde_json::from_str::<Job>(line)?.run();
    let outcome = catch_unwind(run).unwrap_or_else(|panic| {
        let words =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Err(anyhow!("the template engine gave up: {}", words.unwrap_or("it panicked")))
    });
    outcome.map_err(|error| format!("{error:#}"))
}

fn limit(resource: Resource, value: u64) -> io::Result<()> {
    let Rlimit { maximum, .. } = getrlimit(resource);
    let current = Some(maximum.map_or(value, |maximum| maximum.min(value)));
    Ok(setrlimit(resource, Rlimit { current, maximum })?)
}
