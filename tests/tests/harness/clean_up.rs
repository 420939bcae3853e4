//! A copy of this test program owns a sandbox and ends in various ways.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, ensure};
use kubework_tests::{ControlPlane, Options, Process, Sandbox, eventually};

const ENDING: &str = "KUBEWORK_TEST_ENDING";

/// The live processes whose environment mentions `folder`, as everything in a sandbox does.
fn processes_in(folder: &Path) -> Vec<PathBuf> {
    let wanted = format!("HOME={}", folder.display());
    let processes = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    let is_inside = |process: &PathBuf| {
        let environment = fs::read(process.join("environ")).unwrap_or_default();
        environment.split(|&byte| byte == 0).any(|variable| variable == wanted.as_bytes())
    };
    processes.filter(is_inside).collect()
}

#[tokio::test]
#[ignore = "the other tests of this module run it in a process of its own"]
async fn owner() -> Result<()> {
    let Ok(ending) = env::var(ENDING) else { return Ok(()) };
    // Leaked, as a static is, so that no destructor helps.
    let sandbox: &Sandbox = match ending.as_str() {
        "KILL" => &Box::leak(Box::new(ControlPlane::start(Options::default()).await?)).sandbox,
        _ => Box::leak(Box::new(Sandbox::new()?)),
    };
    let mut stubborn = sandbox.command("sh");
    stubborn.args(["-c", "trap '' TERM INT; sleep 600 & echo started; wait"]);
    let stubborn = Box::leak(Box::new(Process::spawn(sandbox, "a stubborn program", stubborn)?));
    stubborn.wait_for_log("started").await?;
    eventually("it and its child to show", || async {
        ensure!(processes_in(sandbox.path()).len() >= 2);
        Ok(())
    })
    .await?;
    println!("\nsandbox={}\nready", sandbox.path().display());
    match ending.as_str() {
        "return" => Ok(()),
        "panic" => panic!("on purpose"),
        _ => std::future::pending().await,
    }
}

async fn nothing_is_left_after(ending: &str) -> Result<()> {
    let outer = Sandbox::new()?;
    // A shell's background jobs inherit an ignored SIGINT; env restores it. It stays in this
    // process's group, so that only its own janitor can clean up after it.
    let mut command = Command::new("env");
    command.arg("--default-signal").arg(env::current_exe()?).env(ENDING, ending);
    command.args(["--ignored", "--exact", "--nocapture", "clean_up::owner"]);
    let owner = Process::spawn(&outer, "the owner", command)?;
    owner.wait_for_log("\nready").await?;
    let log = owner.log();
    let folder = Path::new(log.lines().find_map(|line| line.strip_prefix("sandbox=")).unwrap());
    if matches!(ending, "INT" | "KILL") {
        assert!(folder.exists());
        owner.signal(ending)?;
    }
    assert_eq!(owner.wait().await?.success(), ending == "return");
    eventually("the sandbox to vanish", || async {
        let left = processes_in(folder);
        ensure!(left.is_empty() && !folder.exists(), "{left:?} in {}", folder.display());
        Ok(())
    })
    .await
}

#[tokio::test]
async fn nothing_is_left_after_a_return_a_panic_or_ctrl_c() -> Result<()> {
    for ending in ["return", "panic", "INT"] {
        nothing_is_left_after(ending).await?;
    }
    Ok(())
}

#[tokio::test]
async fn nothing_of_a_control_plane_is_left_after_sigkill() -> Result<()> {
    nothing_is_left_after("KILL").await
}

#[test]
fn dropping_a_sandbox_cleans_up_before_it_returns() -> Result<()> {
    let sandbox = Sandbox::new()?;
    let mut child = sandbox.command("sleep").arg("600").spawn()?;
    let file = sandbox.file("a file", "text")?;
    drop(sandbox);
    assert!(!file.exists());
    assert!(!child.wait()?.success());
    Ok(())
}
