//! Finds the input: files, folders, stdin and kustomizations.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueHint;

use super::{Input, MAX_FILE_BYTES, Problem, parse};

const MAX_TOTAL_BYTES: usize = 4 * MAX_FILE_BYTES;
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

/// The flags that name the input.
#[derive(clap::Args, Debug, Default)]
#[command(next_help_heading = "Input")]
pub struct InputArgs {
    /// A file, a folder of .yaml, .yml and .json files, or - for stdin
    #[arg(short = 'f', long = "filename", value_name = "PATH", value_hint = ValueHint::AnyPath)]
    files: Vec<PathBuf>,
    /// Read the folders inside a folder too
    #[arg(short = 'R', long)]
    recursive: bool,
    /// A folder to build with `kubectl kustomize`
    #[arg(short = 'k', long, value_name = "FOLDER", value_hint = ValueHint::DirPath)]
    kustomize: Option<PathBuf>,
}

impl InputArgs {
    /// Whether no input was named.
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.kustomize.is_none()
    }

    /// All files as one input. The first bad file is the error, as a [`Problem`].
    pub fn read(&self) -> Result<Input> {
        let mut all = Input::default();
        for file in self.read_each()? {
            let file = file?;
            all.documents.extend(file.documents);
            all.warnings.extend(file.warnings);
        }
        ensure!(!all.documents.is_empty(), "the input holds no objects");
        Ok(all)
    }

    /// Each file by itself, so that one bad file hides nothing about the others.
    pub fn read_each(&self) -> Result<Vec<Result<Input, Problem>>> {
        ensure!(!self.is_empty(), "name the input with -f FILE, -f FOLDER, -f - or -k FOLDER");
        let mut paths = Vec::new();
        for path in &self.files {
            paths.extend(self.expand(path)?);
        }
        let (mut files, mut total) = (Vec::new(), 0);
        for path in paths {
            let (name, bytes) = if path == Path::new("-") {
                ("<stdin>".to_owned(), read_bounded(io::stdin()))
            } else {
                (path.display().to_string(), File::open(&path).and_then(read_bounded))
            };
            let bytes = bytes.with_context(|| format!("cannot read {name}"))?;
            total += bytes.len();
            let limit = MAX_TOTAL_BYTES >> 20;
            ensure!(
                total <= MAX_TOTAL_BYTES,
                "with {name}, the input passes the limit of {limit} MiB"
            );
            files.push(parse(&name, &bytes));
        }
        if let Some(folder) = &self.kustomize {
            files.push(parse(&format!("<kustomize {}>", folder.display()), &kustomize(folder)?));
        }
        Ok(files)
    }

    fn expand(&self, path: &Path) -> Result<Vec<PathBuf>> {
        let name = path.display().to_string();
        if name.starts_with("http://") || name.starts_with("https://") {
            bail!("-f takes no URL; download {name} and pipe it to -f -");
        }
        if !path.is_dir() {
            return Ok(vec![path.to_owned()]);
        }
        let mut files = Vec::new();
        self.walk(path, &mut files).with_context(|| format!("cannot read {name}"))?;
        let hint = if self.recursive { "" } else { "; -R reads the folders inside it" };
        ensure!(!files.is_empty(), "{name} holds no .yaml, .yml or .json file{hint}");
        Ok(files)
    }

    fn walk(&self, folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
        let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries {
            let path = entry.path();
            let extension = path.extension().unwrap_or_default();
            // Links to folders are not followed, so there are no loops.
            if entry.file_type()?.is_dir() {
                if self.recursive {
                    self.walk(&path, files)?;
                }
            } else if EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
                && !is_macos_sidecar(&entry)
            {
                files.push(path);
            }
        }
        Ok(())
    }
}

fn is_macos_sidecar(entry: &fs::DirEntry) -> bool {
    entry.file_name().as_encoded_bytes().starts_with(b"._")
}

/// Reads one byte past the limit at most, which is enough for [`parse`] to refuse it.
fn read_bounded(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn kustomize(folder: &Path) -> Result<Vec<u8>> {
    let output = Command::new("kubectl")
        .args(["kustomize", "--"])
        .arg(folder)
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run `kubectl kustomize`; is kubectl on the PATH?")?;
    ensure!(output.status.success(), "`kubectl kustomize {}` failed", folder.display());
    Ok(output.stdout)
}
