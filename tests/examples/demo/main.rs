//! `cargo demo`: one work's journey from a hub to a spoke, and a roll-out to three, with every part real.

mod fleet;
mod pods;

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use kubework_tests::{Cluster, ControlPlane, Options, Tool, binary, object, programs};
use tokio::signal::unix::{SignalKind, signal};

/// Starts a hub and spokes on this machine, and shows a work travel and an application roll out.
#[derive(Parser)]
#[command(name = "cargo demo", bin_name = "cargo demo")]
struct Args {
    /// Leave it all running afterwards, until Ctrl-C
    #[arg(long)]
    keep: bool,
    /// Install the charts on real nodes, in Docker containers, and run a web server
    #[arg(long)]
    pods: bool,
}

const CLUSTER: &str = "edge-1";

/// It means to keep the ConfigMap, but names its kind where its resource belongs.
const MISTAKEN_WORK: &str = "\
apiVersion: work.open-cluster-management.io/v1
kind: ManifestWork
metadata: {name: mistaken, namespace: edge-1}
spec:
  workload:
    manifests:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: precious, namespace: shop}}
  deleteOption:
    propagationPolicy: SelectivelyOrphan
    selectivelyOrphans:
      orphaningRules:
        - {resource: ConfigMap, namespace: shop, name: precious}
";

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match run(Args::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn run(args: Args) -> Result<()> {
    println!("Building kubework. The first time, this takes a few minutes.");
    let plugin = binary("kubectl-work")?;
    if args.pods {
        let nodes = Box::pin(pods::tour()).await?;
        return linger(
            &args,
            &plugin,
            [&nodes.hub, &nodes.spoke],
            "kubectl --context spoke -n kubework-agent logs deploy/work-agent",
        )
        .await;
    }
    println!(
        "Starting a hub and a spoke: etcd, two API servers and the spoke's controller manager."
    );
    println!("There are no nodes, so no pod runs here, and no Deployment becomes ready.");
    let plane =
        ControlPlane::start(Options { spoke_controllers: true, ..Options::default() }).await?;
    plane.hub.install_fleet_crds().await?;
    let webhook = plane
        .webhook()
        .args(kubework_tests::fleet::FLAGS)
        .args(["--disable-leader-election"])
        .start()
        .await?;

    heading("Register the spoke, and start its agent with the identity that it gets");
    let folder = plane.sandbox.folder("identity")?;
    show(
        typed(&plane.hub, "work cluster add edge-1 --output-file hub.kubeconfig")
            .current_dir(&folder),
    )
    .await?;
    let agent = plane
        .agent(CLUSTER)
        .hub_kubeconfig(folder.join("hub.kubeconfig"))
        .args(["--heartbeat"])
        .start()
        .await?;
    tour(&plane)
        .await
        .with_context(|| format!("the agent's log:\n{}\nthe demo failed", agent.log()))?;

    let _others = fleet::tour(&plane)
        .await
        .with_context(|| format!("the hub's log:\n{}\nthe demo failed", webhook.log()))?;

    let logs = format!(
        "{} (agent), {} (webhook)",
        agent.log_path().display(),
        webhook.log_path().display()
    );
    linger(&args, &plugin, [&plane.hub, &plane.spoke], &logs).await
}

/// Under `--keep`, says how to reach the clusters, and waits for Ctrl-C.
async fn linger(args: &Args, plugin: &Path, [hub, spoke]: [&Cluster; 2], logs: &str) -> Result<()> {
    if !args.keep {
        println!("\nDone. Adding `--keep` leaves it all running for you to try.");
        return Ok(());
    }
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let programs = [plugin.to_owned(), programs::KUBECTL.find()?];
    let [plugin, kubectl] =
        programs.each_ref().map(|program| quoted(program.parent().unwrap_or(program)));
    heading("It is all still running. In another terminal:");
    println!("  export PATH={plugin}:{kubectl}:\"$PATH\"");
    println!("  export KUBECONFIG={}:{}", quoted(hub.kubeconfig()), quoted(spoke.kubeconfig()));
    println!("  kubectl work create shop -f examples/shop/ --cluster {CLUSTER} --wait");
    println!("  kubectl --context spoke get all -n shop");
    println!("\nLogs: {logs}");
    println!("Ctrl-C stops it and removes its files.");
    tokio::select! {
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
    }
}

async fn tour(ControlPlane { hub, spoke, .. }: &ControlPlane) -> Result<()> {
    heading("Create a work on the hub; its objects arrive on the spoke");
    show(typed(
        hub,
        "work create shop -f examples/shop/ --cluster edge-1 --feedback deploy/web --wait",
    ))
    .await?;
    show(typed(spoke, "get configmap/settings deployment/web service/web -n shop")).await?;

    heading("A mistaken work is refused, with the reason");
    print_indented(MISTAKEN_WORK);
    let refusal = typed(hub, "create -f -").stdin(MISTAKEN_WORK).fails().await?;
    print_indented(&refusal);

    heading("Feedback from the spoke's Deployment arrives on the hub");
    show(typed(hub, "work wait shop --cluster edge-1 --for=feedback=deploy/web:Replicas=2"))
        .await?;
    show(typed(hub, "work feedback shop --cluster edge-1")).await?;

    heading("An edit by hand on the spoke is repaired");
    show(typed(spoke, "scale deployment web -n shop --replicas=5")).await?;
    let web = object("apps/v1", "Deployment", "shop", "web");
    spoke.wait_for(&web, "the repair", |web| web["spec"]["replicas"] == 2).await?;
    show(typed(
        spoke,
        "get deployment web -n shop -o custom-columns=NAME:.metadata.name,REPLICAS:.spec.replicas",
    ))
    .await?;

    heading("An orphaning delete removes the work, and leaves its objects");
    show(typed(hub, "work delete shop --cluster edge-1 --orphan")).await?;
    show(typed(spoke, "get configmap/settings deployment/web service/web -n shop")).await
}

fn heading(text: &str) {
    println!("\n# {text}");
}

/// Prints a kubectl command as if it were typed, and prepares it.
fn typed(cluster: &Cluster, line: &str) -> Tool {
    println!("{}$ kubectl {line}", cluster.name());
    cluster.kubectl(line.split(' '))
}

async fn show(kubectl: Tool) -> Result<()> {
    print_indented(&kubectl.succeeds().await?);
    Ok(())
}

fn print_indented(text: &str) {
    text.lines().for_each(|line| println!("{}", format!("  {line}").trim_end()));
}

/// A path as one word for a shell.
fn quoted(path: &Path) -> String {
    format!("'{}'", path.display().to_string().replace('\'', r"'\''"))
}
