//! Every released command takes every argument that it took.

use std::sync::Arc;

use anyhow::Result;
use kubework_tests::{Outcome, Sandbox, Tool, binary};
use serde_json::Value;

/// Arguments are checked in their order, so a last `--help` is reached only if this one is taken.
async fn offer(sandbox: &Arc<Sandbox>, command: &str, argument: &str) -> Result<Outcome> {
    let mut words = command.split(' ');
    Tool::new(sandbox, binary(words.next().unwrap()))
        .args(words)
        .args([argument, "--help"])
        .run()
        .await
}

/// `--flag=a|b` as `--flag=a` and `--flag=b`.
fn spellings(argument: &str) -> Vec<String> {
    match argument.split_once('=') {
        Some((flag, values)) => values.split('|').map(|value| format!("{flag}={value}")).collect(),
        None => vec![argument.to_owned()],
    }
}

#[tokio::test]
async fn every_released_argument_is_taken() -> Result<()> {
    let sandbox = Arc::new(Sandbox::new()?);
    let groups: Vec<Value> = serde_saphyr::from_str(include_str!("data/flags.yaml"))?;
    let mut refused = Vec::new();
    for group in &groups {
        for command in group["commands"].as_array().unwrap() {
            for argument in group["arguments"].as_str().unwrap().split(' ').flat_map(spellings) {
                let outcome = offer(&sandbox, command.as_str().unwrap(), &argument).await?;
                refused.extend((outcome.code != 0).then(|| outcome.to_string()));
            }
        }
    }
    assert!(refused.is_empty(), "{}", refused.join("\n"));
    Ok(())
}

#[tokio::test]
async fn a_removal_would_be_noticed() -> Result<()> {
    let sandbox = Arc::new(Sandbox::new()?);
    for (command, argument) in [
        ("work-agent", "--absent"),
        ("work-agent", "absent"),
        ("work-webhook", "--enforce=absent"),
        ("work-webhook", "--port"),
        ("kubectl-work absent", "-n=a"),
        ("kubectl-work cluster absent", "-n=a"),
        ("kubectl-work lint", "--strict=a"),
        ("kubectl-work lint", "-Z"),
    ] {
        let outcome = offer(&sandbox, command, argument).await?;
        assert_eq!(outcome.code, 2, "{outcome}");
    }
    Ok(())
}
