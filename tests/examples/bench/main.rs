//! Measures agents, webhooks and command lines side by side, on the real control plane.
//!
//! Each program gets a fresh control plane and the same work. Tables go to standard output as
//! Markdown, and progress to standard error. It reads `/proc`, so it needs Linux.

mod agent;
mod apps;
mod churn;
mod cli;
mod copier;
mod fleet;
mod floor;
mod program;
mod sets;
mod shapes;
mod table;
mod usage;
mod webhook;
mod workload;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};

use crate::program::Program;
use crate::table::{Column, Table};

/// Measures ManifestWork agents, webhooks and command lines side by side.
///
/// A command is LABEL=PROGRAM ARGS..., split at spaces. The programs work-agent, work-webhook and
/// kubectl-work are this repository's builds. Ratios compare each command with the first.
#[derive(Parser)]
struct Settings {
    /// An agent to measure; repeat to compare. It is given the flags of OCM's agent.
    #[arg(long = "agent", value_name = "COMMAND", default_value = "kubework=work-agent")]
    agents: Vec<Program>,
    /// Give agents their works through the tests' gRPC broker. Requests to that are not counted, and
    /// `backlog` is left out.
    #[arg(long)]
    grpc: bool,
    /// A webhook to measure; repeat to compare. It is given the flags of OCM's webhook.
    #[arg(
        long = "webhook",
        value_name = "COMMAND",
        default_value = "kubework=work-webhook --bind-address=127.0.0.1"
    )]
    webhooks: Vec<Program>,
    /// A command that prints its help; repeat to compare.
    #[arg(
        long = "cli",
        value_name = "COMMAND",
        default_value = "kubework=kubectl-work get --help"
    )]
    clis: Vec<Program>,
    /// A program that runs replica sets, Placements or both. Those with one label run together.
    #[arg(
        long = "controller",
        value_name = "COMMAND",
        default_value = "kubework=work-webhook controllers --replica-sets --placement"
    )]
    controllers: Vec<Program>,
    /// The numbers of sets to measure at.
    #[arg(long, value_delimiter = ',', default_value = "20,200")]
    sets: Vec<usize>,
    /// How many clusters the `sets` figure has.
    #[arg(long, default_value_t = 1000, value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(100..))]
    clusters: usize,
    /// How many of them each set is on.
    #[arg(long, default_value_t = 100, value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(2..))]
    clusters_per_set: usize,
    /// The size of the ConfigMap in each set.
    #[arg(long, default_value_t = 1024)]
    set_bytes: usize,
    /// The numbers of works to measure at.
    #[arg(long, value_delimiter = ',', default_value = "100,1000,10000", value_parser = clap::value_parser!(u32).range(5..))]
    works: Vec<u32>,
    /// The sizes of the `shapes`, as multiples of the smallest.
    #[arg(long, value_delimiter = ',', default_value = "1,10")]
    scales: Vec<usize>,
    /// A folder of applications, each release as NAME-VERSION.yaml.gz. Without it, `apps` is left out.
    #[arg(long, env = "KUBEWORK_APPS", value_name = "FOLDER")]
    apps: Option<PathBuf>,
    /// What to measure.
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "converge,idle,new-work,feedback,repair,restart,backlog,delete,unmanaged,floor,shapes,apps,webhook,cli,copier,sets,sets-floor"
    )]
    figures: Vec<Figure>,
    /// How many objects that no work manages the `unmanaged` figure adds.
    #[arg(long, default_value_t = 20_000)]
    unmanaged: usize,
    /// Seconds for which to count requests when idle.
    #[arg(long, default_value = "60", value_parser = seconds)]
    idle_window: Duration,
    /// Seconds for which to count writes after a restart.
    #[arg(long, default_value = "45", value_parser = seconds)]
    restart_window: Duration,
    /// Seconds for which `churn` runs.
    #[arg(long, default_value = "1200", value_parser = seconds)]
    churn_window: Duration,
    /// Seconds after which a wait is given up, and reported as "over" that time.
    #[arg(long, default_value = "1800", value_parser = seconds)]
    patience: Duration,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Figure {
    /// Time, requests, CPU and memory until all works are Applied and Available.
    Converge,
    /// Requests while nothing changes.
    Idle,
    /// From a new work to Available.
    NewWork,
    /// From a status change on the spoke to feedback on the hub.
    Feedback,
    /// From a hand edit to its repair.
    Repair,
    /// Writes after a restart.
    Restart,
    /// From a new work to Available, just after a restart.
    Backlog,
    /// Deleting all works.
    Delete,
    /// `converge` at the first size, in a namespace full of other objects.
    Unmanaged,
    /// Memory while works come, change and go, at the first size.
    Churn,
    /// A bare client making the seven writes that each work needs.
    Floor,
    /// One large work, a chain of dependencies, costly rules, and works that share a Namespace.
    Shapes,
    /// Real applications, beside `kubectl apply --server-side` on the spoke.
    Apps,
    /// A webhook's CPU for each review, and its memory.
    Webhook,
    /// A command line's time and memory.
    Cli,
    /// The volume copier beside `cp -a` and a tar pipe.
    Copier,
    /// The hub's controllers for fleets.
    Sets,
    /// A bare client making and changing the sets' works.
    SetsFloor,
}

impl Settings {
    fn wants(&self, figure: Figure) -> bool {
        self.figures.contains(&figure) && !(self.grpc && figure == Figure::Backlog)
    }
}

fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::from_secs(text.parse::<std::num::NonZeroU32>()?.get().into()))
}

#[tokio::main]
async fn main() -> Result<()> {
    let settings = &Settings::parse();
    ensure!(
        settings.clusters_per_set <= settings.clusters,
        "--clusters-per-set is more than --clusters"
    );
    let sizes: Vec<_> = settings.works.iter().map(|works| *works as usize).collect();
    for &works in &sizes {
        if agent::FIGURES.iter().any(|figure| settings.wants(*figure)) {
            let measure = async |agent: &Program| agent::measure(agent, works, settings).await;
            compare(&format!("{works} works"), &settings.agents, measure).await?;
        }
        if settings.wants(Figure::Floor) {
            let columns =
                vec![("a bare client".to_owned(), floor::measure(works, settings).await?)];
            println!("{}", Table { title: format!("{works} works"), columns });
        }
    }
    let works = sizes[0];
    if settings.wants(Figure::Unmanaged) {
        let title = format!("{works} works among {} other objects", settings.unmanaged);
        let measure =
            async |agent: &Program| agent::measure_among_others(agent, works, settings).await;
        compare(&title, &settings.agents, measure).await?;
    }
    if settings.wants(Figure::Churn) {
        let title = format!("{works} works, {} s of churn", settings.churn_window.as_secs());
        let measure = async |agent: &Program| churn::measure(agent, works, settings).await;
        compare(&title, &settings.agents, measure).await?;
    }
    for &scale in settings.scales.iter().filter(|_| settings.wants(Figure::Shapes)) {
        let measure =
            async |agent: &Program| Box::pin(shapes::measure(agent, scale, settings)).await;
        let mut table =
            table_of(&format!("Shapes at scale {scale}"), &settings.agents, measure).await?;
        table.columns.push(("a bare client".to_owned(), shapes::floor(scale, settings).await?));
        println!("{table}");
    }
    let folder = settings.apps.as_deref().filter(|_| settings.wants(Figure::Apps));
    for application in folder.map(apps::all_in).transpose()?.unwrap_or_default() {
        let measure = async |agent: &Program| Box::pin(application.through(agent, settings)).await;
        let mut table = table_of(&application.name, &settings.agents, measure).await?;
        table.columns.push(("kubectl".to_owned(), application.by_kubectl(settings).await?));
        println!("{table}");
    }
    if settings.wants(Figure::Webhook) {
        compare("Webhook", &settings.webhooks, webhook::measure).await?;
    }
    if settings.wants(Figure::Cli) {
        compare("Printing a command's help", &settings.clis, cli::measure).await?;
    }
    if settings.wants(Figure::Copier) {
        println!("{}", copier::measure()?);
    }
    for &count in settings
        .sets
        .iter()
        .filter(|_| settings.wants(Figure::Sets) || settings.wants(Figure::SetsFloor))
    {
        let (title, mut columns) =
            (format!("{count} sets, {} clusters", settings.clusters), Vec::new());
        for programs in settings
            .controllers
            .chunk_by(|one, other| one.label == other.label)
            .filter(|_| settings.wants(Figure::Sets))
        {
            eprintln!("{title}: {}", programs[0].label);
            columns.push((
                programs[0].label.clone(),
                Box::pin(sets::measure(programs, count, settings)).await?,
            ));
        }
        if settings.wants(Figure::SetsFloor) {
            columns
                .push(("a bare client".to_owned(), Box::pin(sets::floor(settings, count)).await?));
        }
        println!("{}", Table { title, columns });
    }
    Ok(())
}

/// Measures each program in turn, and prints one table.
async fn compare(
    title: &str,
    programs: &[Program],
    measure: impl AsyncFn(&Program) -> Result<Column>,
) -> Result<()> {
    println!("{}", table_of(title, programs, measure).await?);
    Ok(())
}

async fn table_of(
    title: &str,
    programs: &[Program],
    measure: impl AsyncFn(&Program) -> Result<Column>,
) -> Result<Table> {
    let mut columns = Vec::new();
    for program in programs {
        eprintln!("{title}: {}", program.label);
        columns.push((program.label.clone(), measure(program).await?));
    }
    Ok(Table { title: title.to_owned(), columns })
}
