//! Logging flags, and the subscriber that they describe.

use clap::{Args, ValueEnum};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::log_line::LogLine;

/// What is logged, and in which form.
#[derive(Args, Clone, Debug)]
pub struct LogArgs {
    /// Form of the log on standard error
    #[arg(long, alias = "logging-format", value_name = "FORMAT", default_value = "text")]
    log_format: Format,

    /// A level (error, warn, info, debug, trace), or a list such as warn,kubework_agent=debug
    #[arg(long, value_name = "FILTER", value_parser = filter)]
    log_level: Option<Targets>,

    /// klog's verbosity: 4 and up is debug, 8 and up is trace; --log-level overrides it
    #[arg(short = 'v', long = "v", value_name = "NUMBER", default_value_t = 0)]
    verbosity: u8,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Format {
    Text,
    Json,
}

impl LogArgs {
    /// Starts logging to standard error. Only the first call in a process has an effect.
    pub fn init(&self) {
        let registry = tracing_subscriber::registry().with(self.targets());
        let lines =
            tracing_subscriber::fmt::layer().with_writer(|| LogLine::new(std::io::stderr()));
        let _already_started = match self.log_format {
            Format::Text => registry.with(lines.with_target(false)).try_init(),
            Format::Json => {
                registry.with(lines.json().flatten_event(true).with_span_list(false)).try_init()
            }
        };
    }

    pub(super) fn targets(&self) -> Targets {
        let level = match self.verbosity {
            0..=3 => tracing::Level::INFO,
            4..=7 => tracing::Level::DEBUG,
            _ => tracing::Level::TRACE,
        };
        self.log_level.clone().unwrap_or_else(|| ours_at(level.into()))
    }
}

/// A bare level applies to this project alone. Libraries stay at errors: kube's warnings quote
/// whole response bodies, which may be Secrets.
fn ours_at(level: tracing::level_filters::LevelFilter) -> Targets {
    Targets::new()
        .with_default(level.min(tracing::Level::ERROR.into()))
        .with_targets([("kubework", level), ("work_", level)])
}

fn filter(text: &str) -> anyhow::Result<Targets> {
    if let Ok(level) = text.parse() {
        return Ok(ours_at(level));
    }
    // `Targets` would take a misspelt level for a module's name, and log nothing.
    anyhow::ensure!(text.contains('='), "expected error, warn, info, debug, trace or MODULE=LEVEL");
    Ok(text.parse()?)
}
