//! Whether an object stays: nothing is lost, nothing leaks, and the plugin says so beforehand. The
//! spoke's controllers run, so that a Namespace or CRD really takes its contents along.

mod leaks;
mod losses;
mod moves;
mod previews;
mod recreate;

use anyhow::{Result, ensure};
use kubework_tests::{Tool, object, unique};
use serde_json::{Value, json};

use crate::collector::start;
use crate::scene::*;

/// `KUBEWORK_FULL_SIZE` runs the tests at sizes that take minutes.
fn size(quick: usize, full: usize) -> usize {
    if std::env::var_os("KUBEWORK_FULL_SIZE").is_some() { full } else { quick }
}

fn new_namespace() -> Value {
    object("v1", "Namespace", "", &unique("space"))
}

fn config_map_in(namespace: &Value, id: &str) -> Value {
    object("v1", "ConfigMap", name(namespace), id)
}

fn with_finalizer(object: &Value) -> Value {
    with(object, json!({"metadata": {"finalizers": ["example.com/hold"]}}))
}

/// Requires a line of the plugin's output that names the object and has these words.
fn assert_says(output: &str, object: &Value, words: &str) -> Result<()> {
    let (kind, id) = (text(&object["kind"]).to_lowercase(), format!("/{}", name(object)));
    // The first object that a line names is its subject; a word that ends in a colon is the work.
    let is_subject = |line: &&str| {
        let subject =
            line.split([' ', ',']).find(|word| word.contains('/') && !word.ends_with(':'));
        subject.is_some_and(|subject| subject.contains(&kind) && subject.ends_with(&id))
    };
    let lines = Vec::from_iter(output.lines().filter(is_subject));
    let is_right = |line: &&str| line.contains(words) && !line.contains("unless");
    ensure!(
        !lines.is_empty() && lines.iter().all(is_right),
        "{kind}{id} is not {words:?}:\n{output}"
    );
    Ok(())
}

impl Scene {
    /// `kubectl work ARGS` for this cluster.
    fn plugin(&self, args: &[&str]) -> Tool {
        self.hub.kubectl(["work"]).args(args).args(["--cluster", &self.cluster])
    }

    /// What `diff` says of replacing a work with this one.
    async fn diff(&self, work: &Value) -> Result<String> {
        let mut input = work.clone();
        // The plugin keeps the stored field unless the input says null.
        for field in ["deleteOption", "manifestConfigs"] {
            input["spec"][field] = work["spec"][field].clone();
        }
        let outcome = self.plugin(&["diff", "-f", "-"]).stdin(input.to_string()).run().await?;
        ensure!(outcome.code == 1, "{outcome}");
        Ok(outcome.stdout)
    }

    /// What `delete --dry-run` says.
    async fn dry_run(&self, works: &[&Value]) -> Result<String> {
        self.plugin(&["delete", "--dry-run"]).args(works.iter().map(|it| name(it))).succeeds().await
    }

    /// Puts the work, and waits until the agent has reported on it, whatever it says.
    async fn show(&self, work: &Value) -> Result<Value> {
        self.put(work).await?;
        self.wait_saying(work, "Ready", &[]).await
    }

    /// Checks that an object, as it was read earlier, is still there and is not being deleted.
    async fn assert_intact(&self, earlier: &Value) -> Result<()> {
        let live = self.spoke.get(earlier).await?;
        let is_same = live["metadata"]["uid"] == earlier["metadata"]["uid"];
        ensure!(is_same && live["metadata"]["deletionTimestamp"].is_null(), "it became {live}");
        Ok(())
    }
}
