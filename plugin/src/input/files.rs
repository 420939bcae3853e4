//! Finds the input: files, folders, URLs, stdin and kustomizations.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::ValueHint;

use super::decode::decode;
use super::download;
use super::{Input, MAX_COPIED_VALUES, MAX_FILE_BYTES, Problem, parse_text};
use crate::render::terminal;

const MAX_TOTAL_BYTES: usize = 2 * MAX_FILE_BYTES;
const MAX_TOTAL_COPIED_VALUES: usize = 4 * MAX_COPIED_VALUES;
const STDIN: &str = "-";
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

/// The flags that name the input.
#[derive(clap::Args, Debug, Default)]
#[command(next_help_heading = "Input")]
pub struct InputArgs {
    /// A file, a folder of .yaml, .yml and .json files, an https URL, or - for stdin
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
    pub(crate) fn all_under(path: PathBuf) -> Self {
        Self { files: vec![path], recursive: true, kustomize: None }
    }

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
        Ok(all)
    }

    /// Each file by itself, so that one bad file hides nothing about the others.
    ///
    /// A named input with no object is bad, and so is a blank file in a folder. That is what a
    /// failed generator leaves, and a work made of the rest would prune the missing objects.
    pub fn read_each(&self) -> Result<Vec<Result<Input, Problem>>> {
        ensure!(!self.is_empty(), "name the input with -f FILE, -f FOLDER, -f - or -k FOLDER");
        let (mut files, mut reader) = (Vec::new(), Reader::default());
        for named in &self.files {
            let found = self.expand(named)?.into_iter().map(|path| reader.read(&path));
            files.extend(unless_void(&name_of(named), found.collect::<Result<_>>()?));
        }
        if let Some(folder) = &self.kustomize {
            let name = format!("<kustomize {}>", folder.display());
            let output = output_of(
                Command::new("kubectl").args(["kustomize", "--"]).arg(folder),
                "kubectl kustomize",
            )?;
            files.extend(unless_void(&name, vec![reader.parse(&name, &output)?]));
        }
        Ok(files)
    }

    fn expand(&self, path: &Path) -> Result<Vec<PathBuf>> {
        let name = path.display().to_string();
        if path == STDIN || !path.is_dir() {
            return Ok(vec![path.to_owned()]);
        }
        ensure!(
            !path.join("Chart.yaml").exists(),
            "{name} is a Helm chart; use --chart in place of -f"
        );
        let is_kustomization = ["kustomization.yaml", "kustomization.yml", "Kustomization"]
            .iter()
            .any(|it| path.join(it).exists());
        ensure!(!is_kustomization, "{name} is a kustomization; use -k in place of -f");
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

/// Reads files, and counts them together against the limits of the whole input.
#[derive(Default)]
struct Reader {
    bytes: usize,
    copied_values: usize,
}

impl Reader {
    fn read(&mut self, path: &Path) -> Result<Result<Input, Problem>> {
        let name = name_of(path);
        let bytes = match path.to_str() {
            Some(STDIN) => read_bounded(io::stdin()),
            Some(url) if download::is_url(url) => download::open(url).and_then(read_bounded),
            _ => File::open(path).map_err(Into::into).and_then(read_bounded),
        };
        self.parse(&name, &bytes.with_context(|| format!("cannot read {name}"))?)
    }

    fn parse(&mut self, name: &str, bytes: &[u8]) -> Result<Result<Input, Problem>> {
        self.bytes += bytes.len();
        let file = decode(name, bytes).and_then(|source| {
            if source.text.trim().is_empty() {
                return Err(void(name, "is empty"));
            }
            let (input, copies) = parse_text(&source)?;
            self.bytes += copies.bytes;
            self.copied_values += copies.values;
            Ok(input)
        });
        ensure!(
            self.bytes <= MAX_TOTAL_BYTES,
            "with {name}, the input passes the limit of {} MiB",
            MAX_TOTAL_BYTES >> 20
        );
        ensure!(
            self.copied_values <= MAX_TOTAL_COPIED_VALUES,
            "with {name}, the input's aliases expand past the limit of {MAX_TOTAL_COPIED_VALUES} values"
        );
        Ok(file)
    }
}

fn name_of(path: &Path) -> String {
    match path.to_str() {
        Some(STDIN) => "<stdin>".to_owned(),
        Some(url) if download::is_url(url) => download::name_of(url),
        _ => path.display().to_string(),
    }
}

/// The files of one named input, or a problem if they are sound and yet hold no object.
fn unless_void(name: &str, files: Vec<Result<Input, Problem>>) -> Vec<Result<Input, Problem>> {
    if files.iter().all(|file| file.as_ref().is_ok_and(|input| input.documents.is_empty())) {
        return vec![Err(void(name, "holds no objects"))];
    }
    files
}

fn void(name: &str, state: &str) -> Problem {
    Problem::of_whole(name, format!("{name} {state}; check what was to fill it, or leave it out"))
}

fn is_macos_sidecar(entry: &fs::DirEntry) -> bool {
    entry.file_name().as_encoded_bytes().starts_with(b"._")
}

/// Reads one byte past the limit at most, which is enough for [`decode`] to refuse it.
fn read_bounded(reader: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The objects that a program prints. `called` is how its users know it.
pub(super) fn read_output(name: &str, command: &mut Command, called: &str) -> Result<Input> {
    let file = Reader::default().parse(name, &output_of(command, called)?)?;
    Ok(unless_void(name, vec![file]).remove(0)?)
}

fn output_of(command: &mut Command, called: &str) -> Result<Vec<u8>> {
    let program = command.get_program().display().to_string();
    let output = command
        .output()
        .with_context(|| format!("cannot run `{called}`; is {program} on the PATH?"))?;
    String::from_utf8_lossy(&output.stderr)
        .lines()
        .for_each(|line| terminal::note_once(terminal::one_line(line)));
    ensure!(output.status.success(), "`{called}` failed");
    Ok(output.stdout)
}
