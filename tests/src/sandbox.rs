//! A folder and a process group that vanish with their owner, however it ends.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

use crate::unique;

/// Leads the group. Its input ends when the owner drops it or dies, even by SIGKILL.
const LEADER: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";

/// Stands outside the group. Its input ends when the leader has killed the group. A dying process
/// can finish one more write, hence the second attempt.
const JANITOR: &str =
    r#"trap '' HUP INT TERM; read -r _; rm -rf "$1" 2>/dev/null || { sleep 1; rm -rf "$1"; }"#;

/// A temporary folder, and the process group of every program started through [`Self::command`].
///
/// Destructors do not run for statics or on a signal, so two small shell processes do the cleaning.
pub struct Sandbox {
    folder: PathBuf,
    leader: Child,
    janitor: Child,
}

impl Sandbox {
    /// Creates an empty sandbox.
    pub fn new() -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("kubework-").tempdir()?;
        let mut leader = shell(LEADER).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let leader_alive = leader.stdout.take().context("the group leader has no output")?;
        let janitor =
            shell(JANITOR).arg(folder.path()).stdin(leader_alive).stdout(Stdio::null()).spawn()?;
        Ok(Self { folder: folder.keep(), leader, janitor })
    }

    /// The sandbox's folder.
    pub fn path(&self) -> &Path {
        &self.folder
    }

    /// Creates a new, empty folder whose name starts with `prefix`.
    pub fn folder(&self, prefix: &str) -> Result<PathBuf> {
        let path = self.folder.join(unique(prefix));
        fs::create_dir(&path)?;
        Ok(path)
    }

    /// Writes a file called `name` into a new folder.
    pub fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.folder("file")?.join(name);
        fs::write(&path, contents)?;
        Ok(path)
    }

    /// A command that ends with the sandbox, and cannot find the developer's own clusters.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.process_group(self.leader.id().cast_signed()).stdin(Stdio::null());
        command.env("HOME", &self.folder).env("TMPDIR", &self.folder);
        for inherited in [
            "KUBECONFIG",
            "KUBERNETES_SERVICE_HOST",
            "XDG_CACHE_HOME",
            "XDG_CONFIG_HOME",
            "XDG_DATA_HOME",
            "HTTPS_PROXY",
            "https_proxy",
        ] {
            command.env_remove(inherited);
        }
        command
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // Waiting closes the leader's input, which sets the clean-up off.
        let _ = self.leader.wait();
        let _ = self.janitor.wait();
    }
}

/// A shell in a group of its own, which a terminal's Ctrl-C does not reach.
pub(crate) fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script, "kubework-sandbox"]).process_group(0);
    command
}
