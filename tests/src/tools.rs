//! Running kubectl, the plugin and Helm to their end.

use std::ffi::OsStr;
use std::fs::File;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::{env, fmt, iter};

use anyhow::{Context, Result, ensure};

use crate::programs::{self, Program};
use crate::{Cluster, DEADLINE, Process, Sandbox, binary, repository, terminal};

/// A command that is about to run in the repository's root.
#[must_use]
pub struct Tool {
    sandbox: Arc<Sandbox>,
    /// A failure to prepare it is reported when it runs, which keeps call sites short.
    command: Result<Command>,
}

impl Cluster {
    /// The real kubectl as this cluster's administrator, with the plugin on its `PATH`.
    pub fn kubectl(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Tool {
        Tool::new(&self.sandbox, programs::KUBECTL.find())
            .with_plugin()
            .kubeconfig(self.kubeconfig())
            .args(args)
    }

    /// [`programs::HELM_3`] or [`programs::HELM_4`] as this cluster's administrator.
    pub fn helm(&self, helm: &Program, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Tool {
        Tool::new(&self.sandbox, helm.find()).kubeconfig(self.kubeconfig()).args(args)
    }
}

impl Tool {
    /// Any program, such as [`binary`] or [`Program::find`] gives, with no kubeconfig.
    pub fn new(sandbox: &Arc<Sandbox>, program: Result<impl AsRef<OsStr>>) -> Self {
        let tool =
            Self { sandbox: sandbox.clone(), command: program.map(|path| sandbox.command(path)) };
        tool.current_dir(repository())
    }

    fn with(self, change: impl FnOnce(&mut Command) -> Result<&mut Command>) -> Self {
        let command = self.command.and_then(|mut command| {
            change(&mut command)?;
            Ok(command)
        });
        Self { command, ..self }
    }

    /// Puts the plugin and kubectl first on its `PATH`.
    pub fn with_plugin(self) -> Self {
        self.with(|command| {
            let programs = [binary("kubectl-work")?, programs::KUBECTL.find()?];
            let folders = programs.iter().filter_map(|path| path.parent()).map(Path::to_owned);
            let inherited = env::var_os("PATH").unwrap_or_default();
            Ok(command.env("PATH", env::join_paths(folders.chain(env::split_paths(&inherited)))?))
        })
    }

    /// Puts a program such as Helm before the rest of its `PATH`.
    pub fn with_program(self, program: &Program) -> Self {
        self.with(|command| {
            let own = command
                .get_envs()
                .find(|(name, _)| *name == "PATH")
                .and_then(|(_, it)| it)
                .unwrap_or_default()
                .to_owned();
            let folder = program.find()?.parent().map(Path::to_owned);
            Ok(command
                .env("PATH", env::join_paths(folder.into_iter().chain(env::split_paths(&own)))?))
        })
    }

    /// Adds arguments.
    pub fn args(self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.with(|command| Ok(command.args(args)))
    }

    /// Adds one argument.
    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    /// Sets an environment variable.
    pub fn env(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.with(|command| Ok(command.env(name, value)))
    }

    /// Sets `KUBECONFIG`.
    pub fn kubeconfig(self, path: impl AsRef<Path>) -> Self {
        self.env("KUBECONFIG", path.as_ref())
    }

    /// Sets the folder that it runs in.
    pub fn current_dir(self, folder: impl AsRef<Path>) -> Self {
        self.with(|command| Ok(command.current_dir(folder)))
    }

    /// Sets its standard input.
    pub fn stdin(self, input: impl AsRef<[u8]>) -> Self {
        let file = self.sandbox.file("stdin", input);
        self.with(|command| Ok(command.stdin(File::open(file?)?)))
    }

    /// Starts it and leaves it running, as for a watch.
    pub fn spawn(self) -> Result<Process> {
        let command = self.command?;
        Process::spawn(&self.sandbox, &command_line(&command), command)
    }

    /// Runs it to its end, whatever its exit code.
    pub async fn run(self) -> Result<Outcome> {
        let mut command = tokio::process::Command::from(self.command?);
        let line = command_line(command.as_std());
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let child = command.spawn().with_context(|| format!("cannot start {line}"))?;
        let output = tokio::time::timeout(2 * DEADLINE, child.wait_with_output())
            .await
            .with_context(|| format!("{line} did not end"))??;
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ok(Outcome { code: output.status.code().unwrap_or(-1), stdout, stderr, line })
    }

    /// Runs it to its end with a terminal for its output, and returns what was written there.
    pub async fn on_terminal(self) -> Result<String> {
        let (screen, device) = terminal::open()?;
        let mut command = tokio::process::Command::from(self.command?);
        command.env("TERM", "xterm").stdout(device.try_clone()?).stderr(device);
        let _child = command.kill_on_drop(true).spawn()?;
        // The command holds the device too, which would keep the screen open.
        drop(command);
        let shown = tokio::task::spawn_blocking(|| screen.read_to_end());
        Ok(tokio::time::timeout(2 * DEADLINE, shown).await.context("it did not end")??)
    }

    /// Runs it, requires success, and returns its standard output.
    pub async fn succeeds(self) -> Result<String> {
        let outcome = self.run().await?;
        ensure!(outcome.code == 0, "{outcome}");
        Ok(outcome.stdout)
    }

    /// Runs it, requires failure, and returns its standard error.
    pub async fn fails(self) -> Result<String> {
        let outcome = self.run().await?;
        ensure!(outcome.code != 0, "expected a failure, but {outcome}");
        Ok(outcome.stderr)
    }
}

fn command_line(command: &Command) -> String {
    let program = Path::new(command.get_program()).file_name().unwrap_or_default();
    Vec::from_iter(iter::once(program).chain(command.get_args()).map(OsStr::to_string_lossy))
        .join(" ")
}

/// How a [`Tool`] ended. It displays all of this, for assertion messages.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The exit code; -1 after a signal.
    pub code: i32,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
    line: String,
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { code, stdout, stderr, line } = self;
        write!(formatter, "`{line}` exited with {code}\nstdout:\n{stdout}\nstderr:\n{stderr}")
    }
}
