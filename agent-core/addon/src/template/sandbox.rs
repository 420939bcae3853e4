//! Running templates where they can hurt nothing else.

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::Semaphore;

use super::child::{self, Answer, LimitExceeded};
use super::engine::Job;

/// Each has a memory limit of its own, so this bounds their sum.
const PROCESSES: usize = 2;
/// For a process that does not answer although it uses no CPU time.
const PATIENCE: Duration = Duration::from_secs(30);

/// Child processes of this program that parse and render templates, each with 128 MiB of memory,
/// 8 MiB of stack and 2 s of CPU time for an add-on on one cluster.
///
/// ```no_run
/// use kubework_addon::template::Sandbox;
///
/// fn main() -> anyhow::Result<()> {
///     let sandbox = Sandbox::init()?;
///     // Only now parse the flags, and hand `sandbox` to an `AddOnManager`.
/// #   drop(sandbox);
///     Ok(())
/// }
/// ```
#[derive(Clone)]
pub struct Sandbox(Arc<Pool>);

struct Pool {
    program: PathBuf,
    turns: Semaphore,
    idle: Mutex<Vec<Process>>,
}

impl Sandbox {
    /// Call this first in `main`. The children are this program with the argument `render-templates`,
    /// and in them it does not return.
    pub fn init() -> Result<Self> {
        if std::env::args_os().skip(1).eq([child::ARGUMENT]) {
            child::serve()?;
            std::process::exit(0);
        }
        let program = std::env::current_exe().context("cannot find this program's own file")?;
        Ok(Self(Arc::new(Pool {
            program,
            turns: Semaphore::new(PROCESSES),
            idle: Mutex::default(),
        })))
    }

    pub(super) async fn run(&self, job: &Job) -> Result<Vec<Value>> {
        let mut line = serde_json::to_vec(job)?;
        line.push(b'\n');
        let _turn = self.0.turns.acquire().await?;
        let used = self.0.idle.lock().pop();
        let outcome = match used {
            Some(used) => Some(used.ask(&line).await),
            None => None,
        };
        // A used process may have been killed meanwhile, or hold memory that another template leaked.
        let is_verdict = |error: &anyhow::Error| {
            matches!(error.downcast_ref(), Some(LimitExceeded::Stack | LimitExceeded::Time))
        };
        let (process, answer) = match outcome.filter(|it| it.as_ref().err().is_none_or(is_verdict))
        {
            Some(outcome) => outcome?,
            None => self.start()?.ask(&line).await?,
        };
        self.0.idle.lock().push(process);
        answer.map_err(anyhow::Error::msg)
    }

    fn start(&self) -> Result<Process> {
        let mut command = Command::new(&self.0.program);
        command.arg(child::ARGUMENT).env_remove("RUST_BACKTRACE").kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().context("cannot start a process for templates")?;
        let (jobs, answers) =
            child.stdin.take().zip(child.stdout.take()).context("it has no pipes")?;
        Ok(Process { child, jobs, answers: BufReader::new(answers) })
    }
}

/// Dropping it kills it, so one that was left in the middle of a job is never asked again.
struct Process {
    child: Child,
    jobs: ChildStdin,
    answers: BufReader<ChildStdout>,
}

impl Process {
    async fn ask(mut self, job: &[u8]) -> Result<(Self, Answer)> {
        let exchange = async {
            let mut line = Vec::new();
            if self.jobs.write_all(job).await.is_ok() {
                self.answers.read_until(b'\n', &mut line).await?;
            }
            if line.ends_with(b"\n") {
                let answer = serde_json::from_slice(&line).context("cannot read the manifests")?;
                return Ok((self, answer));
            }
            let ended = self.child.wait_with_output().await?;
            let last_words = String::from_utf8_lossy(&ended.stderr);
            Err(match LimitExceeded::of(ended.status, &last_words) {
                Some(limit) => limit.into(),
                None => anyhow!(
                    "the process for templates ended ({}) {}",
                    ended.status,
                    last_words.trim()
                ),
            })
        };
        let outcome = tokio::time::timeout(PATIENCE, exchange).await;
        outcome
            .map_err(|_| anyhow!("the process for templates gave no answer within {PATIENCE:?}"))?
    }
}
