//! A seeded mutation fuzzer for everything that reads users' text. It needs Linux and `prlimit`.
//!
//! It has no coverage to go by. Instead it keeps each input whose outcome has a new shape, such as
//! an error not seen before, and mutates those further.

mod admission;
mod events;
mod mutate;
mod targets;

use std::collections::HashSet;
use std::process::{Command, exit};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{fs, panic, thread};

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use fastrand::Rng;

/// The cap on the fuzzed process's data, in bytes. It counts stacks that are only reserved.
const MEMORY_CAP: u64 = 1 << 30;
/// An input that takes longer is a find, even in a debug build on a busy machine.
const PATIENCE: Duration = Duration::from_secs(30);
const MAX_CORPUS: usize = 4000;
/// What a tokio worker has.
const STACK_SIZE: usize = 2 << 20;

#[derive(Parser)]
struct Settings {
    /// What to fuzz.
    target: Name,
    /// For how long.
    #[arg(long, default_value_t = 180)]
    seconds: u64,
    /// The same seed gives the same inputs.
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Name {
    Jsonpath,
    Cel,
    Jq,
    Files,
    Admission,
    Events,
}

/// Something to fuzz.
trait Target {
    fn seeds(&self) -> Result<Vec<Vec<u8>>>;

    /// Describes what became of the input. An error is a find.
    fn run(&self, input: &[u8]) -> Result<String>;

    fn mutate(&self, rng: &mut Rng, input: &[u8], other: &[u8]) -> Vec<u8> {
        mutate::text(rng, input, other)
    }

    /// The process that reads the input.
    fn process(&self) -> u32 {
        std::process::id()
    }
}

fn main() -> Result<()> {
    let settings = Settings::parse();
    // Written before each run, so that it is there after an abort too.
    let last_input = std::env::current_exe()?
        .with_file_name(format!("{:?}.input", settings.target).to_lowercase());
    eprintln!("After a find, the input is in {}", last_input.display());
    // The engines turn a library's panic into an error. Here it must not pass unseen.
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        report(info);
        exit(1);
    }));
    let (heartbeat, heartbeats) = mpsc::sync_channel(0);
    let fuzzing = thread::Builder::new().stack_size(STACK_SIZE).spawn(move || {
        fuzz(&settings, |input| {
            fs::write(&last_input, input)?;
            Ok(heartbeat.send(())?)
        })
    })?;
    // Starting a control plane may take longer than an input is allowed to.
    let _ = heartbeats.recv();
    loop {
        match heartbeats.recv_timeout(PATIENCE) {
            Ok(()) => {}
            Err(RecvTimeoutError::Timeout) => anyhow::bail!("an input took over {PATIENCE:?}"),
            Err(RecvTimeoutError::Disconnected) => {
                return fuzzing.join().ok().context("a panic")?;
            }
        }
    }
}

fn fuzz(settings: &Settings, announce: impl Fn(&[u8]) -> Result<()>) -> Result<()> {
    let target: Box<dyn Target> = match settings.target {
        Name::Jsonpath => Box::new(targets::JsonPaths),
        Name::Cel => Box::new(targets::Cel),
        Name::Jq => Box::new(targets::Jq),
        Name::Files => Box::new(targets::Files),
        Name::Events => Box::new(events::Events),
        Name::Admission => Box::new(admission::Admission::start()?),
    };
    let limits = [format!("--pid={}", target.process()), format!("--data={MEMORY_CAP}")];
    ensure!(
        Command::new("prlimit").args(limits).status().context("prlimit")?.success(),
        "cannot cap memory"
    );

    let (mut rng, mut corpus) = (Rng::with_seed(settings.seed), target.seeds()?);
    let (seeds, mut shapes) = (corpus.len(), HashSet::new());
    let (start, mut runs, mut slowest) = (Instant::now(), 0_u64, (Duration::ZERO, Vec::new()));
    while start.elapsed().as_secs() < settings.seconds {
        // Half the time from a seed: most of what is kept fails early, and leads nowhere deep.
        let mut pick = || {
            let among = if rng.bool() { seeds } else { corpus.len() };
            rng.usize(..among)
        };
        let (first, second) = (pick(), pick());
        let input = target.mutate(&mut rng, &corpus[first], &corpus[second]);
        announce(&input)?;
        let started = Instant::now();
        let outcome = target.run(&input).with_context(|| format!("after {runs} inputs"))?;
        runs += 1;
        if started.elapsed() > slowest.0 {
            slowest = (started.elapsed(), input.clone());
        }
        if corpus.len() < MAX_CORPUS && shapes.insert(shape(&outcome)) {
            corpus.push(input);
        }
    }
    let shown = slowest.1[..slowest.1.len().min(200)].escape_ascii();
    println!("{runs} inputs, {} shapes of outcome, no find", shapes.len());
    println!("The slowest took {:.2?} and had {} bytes: {shown}", slowest.0, slowest.1.len());
    Ok(())
}

/// An outcome without its numbers and quotations.
fn shape(outcome: &str) -> String {
    let unquoted = outcome.split(['`', '\'', '"']).step_by(2);
    unquoted.flat_map(str::chars).filter(char::is_ascii_alphabetic).take(120).collect()
}
