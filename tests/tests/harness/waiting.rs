//! What a failing test is told.

use std::time::Duration;

use anyhow::{Result, bail};
use kubework_tests::{Port, Process, Sandbox, eventually_within};

#[tokio::test]
async fn a_timeout_says_what_was_awaited_and_what_was_seen() {
    let never = eventually_within::<(), _>(Duration::from_secs(1), "three replicas", || async {
        bail!("two")
    });
    assert_eq!(
        never.await.unwrap_err().to_string(),
        "waited 1s for three replicas; last seen: two"
    );
}

#[tokio::test]
async fn a_program_that_dies_while_awaited_fails_at_once_with_its_log() -> Result<()> {
    let (sandbox, port) = (Sandbox::new()?, Port::reserve()?);
    let mut command = sandbox.command("sh");
    command.args(["-c", "echo no such flag >&2; exit 2"]);
    let process = Process::spawn(&sandbox, "the server", command)?;
    let error = process.wait_for_probe(port.address(), "/readyz").await.unwrap_err().to_string();
    assert!(
        error.starts_with("the server ended (exit status: 2)") && error.ends_with("no such flag"),
        "{error}"
    );
    Ok(())
}
