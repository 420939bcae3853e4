//! A long-running child process and its log.

use std::cell::RefCell;
use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;

use crate::{Sandbox, eventually, http_get};

/// How much of a log a failure shows.
const SHOWN_LINES: usize = 60;

thread_local! {
    /// The logs worth showing of the processes that this thread has started.
    pub(crate) static STARTED: RefCell<Vec<Log>> = const { RefCell::new(Vec::new()) };
}

/// The file that holds a process's output.
#[derive(Clone)]
pub(crate) struct Log {
    name: String,
    path: PathBuf,
}

impl Log {
    pub(crate) fn len(&self) -> usize {
        fs::metadata(&self.path).map_or(0, |file| file.len() as usize)
    }

    fn since(&self, offset: usize) -> String {
        let bytes = fs::read(&self.path).unwrap_or_default();
        String::from_utf8_lossy(bytes.get(offset..).unwrap_or_default()).into_owned()
    }

    fn tail(&self, offset: usize) -> String {
        let text = self.since(offset);
        let lines: Vec<_> = text.lines().collect();
        let shown = &lines[lines.len().saturating_sub(SHOWN_LINES)..];
        format!("---- the end of {}'s log ----\n{}", self.name, shown.join("\n"))
    }

    /// Adds the log to the test's captured output, which the test runner shows on failure alone.
    pub(crate) fn show_on_failure(&self, offset: usize) {
        let is_test =
            env::current_exe().is_ok_and(|exe| exe.parent().is_some_and(|p| p.ends_with("deps")));
        if (is_test || thread::panicking()) && self.len() > offset {
            eprintln!("{}", self.tail(offset));
        }
    }
}

/// A running program, killed when this is dropped. A failed test shows the end of its log.
pub struct Process {
    command: Mutex<Command>,
    child: Mutex<Child>,
    log: Log,
    shown: bool,
}

impl Process {
    /// Starts `command`, which should come from [`Sandbox::command`].
    pub fn spawn(sandbox: &Sandbox, name: &str, command: Command) -> Result<Self> {
        let mut process = Self::spawn_quiet(sandbox, name, command)?;
        process.shown = true;
        STARTED.with_borrow_mut(|logs| logs.push(process.log.clone()));
        Ok(process)
    }

    /// Starts a part of the control plane, whose log matters only if it does not come up.
    pub(crate) fn spawn_quiet(sandbox: &Sandbox, name: &str, mut command: Command) -> Result<Self> {
        let log = Log { name: name.to_owned(), path: sandbox.file("log", "")? };
        let file = File::options().append(true).open(&log.path)?;
        command.stdout(file.try_clone()?).stderr(file);
        let child = command.spawn().with_context(|| format!("cannot start {name}"))?;
        Ok(Self { command: Mutex::new(command), child: Mutex::new(child), log, shown: false })
    }

    /// The id of the process, which changes when it restarts.
    pub fn id(&self) -> u32 {
        self.child.lock().id()
    }

    /// Everything that it has written to either stream, across restarts.
    pub fn log(&self) -> String {
        self.log.since(0)
    }

    /// The file that holds [`Self::log`].
    pub fn log_path(&self) -> &Path {
        &self.log.path
    }

    /// How it ended, if it has.
    pub fn exit_status(&self) -> Result<Option<ExitStatus>> {
        Ok(self.child.lock().try_wait()?)
    }

    /// Sends a signal such as `TERM`, `STOP` or `CONT`, unless the process has ended.
    pub fn signal(&self, signal: &str) -> Result<()> {
        // While the lock is held nobody reaps the child, so its id cannot pass to another process.
        let mut child = self.child.lock();
        if child.try_wait()?.is_none() {
            let id = child.id().to_string();
            let sent =
                Command::new("sh").args(["-c", r#"kill -s "$0" "$1""#, signal, &id]).status()?;
            ensure!(sent.success(), "cannot send SIG{signal} to {}", self.log.name);
        }
        Ok(())
    }

    /// Waits for it to end by itself.
    pub async fn wait(&self) -> Result<ExitStatus> {
        let what = format!("{} to exit", self.log.name);
        eventually(&what, || async { self.exit_status()?.context("it still runs") }).await
    }

    /// Sends SIGTERM and waits for it to end.
    pub async fn stop(&self) -> Result<ExitStatus> {
        self.signal("TERM")?;
        self.wait().await
    }

    /// Ends it with SIGKILL.
    pub fn kill(&self) -> Result<()> {
        let mut child = self.child.lock();
        child.kill()?;
        child.wait()?;
        Ok(())
    }

    /// Kills it if it still runs, and starts the same command again.
    pub fn respawn(&self) -> Result<()> {
        self.kill()?;
        let child = self.command.lock().spawn()?;
        *self.child.lock() = child;
        Ok(())
    }

    /// Waits until `check` passes; fails at once, with the log, if the process ends first.
    pub async fn wait_until<F>(&self, what: &str, check: impl Fn() -> F) -> Result<()>
    where
        F: Future<Output = Result<()>>,
    {
        let exited = eventually(what, || async {
            match self.exit_status()? {
                Some(status) => Ok(Some(status)),
                None => check().await.map(|()| None),
            }
        });
        match exited.await {
            Ok(None) => Ok(()),
            Ok(Some(status)) => bail!("{} ended ({status})\n{}", self.log.name, self.log.tail(0)),
            Err(error) => bail!("{error:#}\n{}", self.log.tail(0)),
        }
    }

    /// Waits until a plain HTTP probe of the process succeeds.
    pub async fn wait_for_probe(&self, address: SocketAddr, path: &str) -> Result<()> {
        self.wait_until(&format!("{path} of {}", self.log.name), || async {
            let (status, body) = http_get(address, path).await?;
            ensure!(status.is_success(), "{status}: {body}");
            Ok(())
        })
        .await
    }

    /// Waits until the log holds `text`.
    pub async fn wait_for_log(&self, text: &str) -> Result<()> {
        eventually(&format!("{} to log {text:?}", self.log.name), || async {
            ensure!(self.log().contains(text), "{}", self.log.tail(0));
            Ok(())
        })
        .await
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.kill();
        if self.shown {
            self.log.show_on_failure(0);
        }
    }
}
