//! The product's programs, built on demand.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, ensure};

/// Cargo sets these for the program that it runs. Build scripts watch some of them, so a nested
/// build that inherited them would rebuild dependencies, and so would the next outer one.
const SET_BY_CARGO: [&str; 7] = [
    "CARGO_PKG_",
    "CARGO_MANIFEST_",
    "CARGO_BIN_",
    "CARGO_CRATE_NAME",
    "CARGO_PRIMARY_PACKAGE",
    "CARGO_TARGET_TMPDIR",
    "OUT_DIR",
];

/// The root of the repository.
pub fn repository() -> &'static Path {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    package.parent().unwrap_or(package)
}

/// The path of a program such as `work-agent`, in the running program's profile.
/// The first call in a process brings them up to date.
pub fn binary(name: &str) -> Result<PathBuf> {
    if let Some(given) = given(name) {
        return Ok(given);
    }
    static FOLDER: OnceLock<Result<PathBuf, String>> = OnceLock::new();
    let programs =
        ["--bin=work-agent", "--bin=work-populator", "--bin=work-webhook", "--bin=kubectl-work"];
    let built = || build(&running_profile()?, &programs);
    match FOLDER.get_or_init(|| built().map_err(|error| format!("{error:#}"))) {
        Ok(folder) => Ok(folder.join(name)),
        Err(error) => Err(anyhow!("{error}")),
    }
}

/// Builds one of the workspace's examples in the running program's profile, and returns its path.
pub fn example(name: &str) -> Result<PathBuf> {
    let built =
        || Ok(build(&running_profile()?, &["--example", name])?.join("examples").join(name));
    given(name).filter(|it| it.exists()).map_or_else(built, Ok)
}

/// A program that was built elsewhere, and is to be tested instead.
fn given(name: &str) -> Option<PathBuf> {
    Some(Path::new(&env::var_os("KUBEWORK_PROGRAMS")?).join(name))
}

fn build(profile: &str, targets: &[&str]) -> Result<PathBuf> {
    let running = profile_folder()?;
    let target = running.parent().context("the running program is in no target folder")?;
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // The whole workspace, so that dependencies get the features that `cargo test` gave them.
    cargo.args(["build", "--quiet", "--workspace"]).args(targets).arg("--profile");
    cargo.arg(if profile == "debug" { "dev" } else { profile });
    cargo.arg("--target-dir").arg(target).current_dir(repository());
    for (name, _) in env::vars_os() {
        if SET_BY_CARGO.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    let built = cargo.output().context("cannot run cargo")?;
    ensure!(
        built.status.success(),
        "cargo build failed:\n{}",
        String::from_utf8_lossy(&built.stderr)
    );
    Ok(target.join(profile))
}

fn running_profile() -> Result<String> {
    let folder = profile_folder()?;
    let name = folder.file_name().context("the running program is in no profile's folder")?;
    Ok(name.to_string_lossy().into_owned())
}

fn profile_folder() -> Result<PathBuf> {
    let mut folder = env::current_exe()?;
    folder.pop();
    if folder.ends_with("deps") || folder.ends_with("examples") {
        folder.pop();
    }
    Ok(folder)
}
