//! Walking a filesystem, to learn how large it is and whether it has changed.

use std::fs::{self, DirEntry, Metadata};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::shown;

/// What making a file costs, in bytes copied.
pub const ENTRY_WEIGHT: u64 = 16 << 10;
/// How many of a folder's entries are in memory at once.
const BATCH: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Inode(u64, u64);

impl Inode {
    pub fn of(metadata: &Metadata) -> Self {
        Self(metadata.dev(), metadata.ino())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Survey {
    pub weight: u64,
    /// Of every name, size, mode, owner and mtime. Not of ctimes, which a second mount may change.
    digest: u64,
}

impl Survey {
    fn plus(self, other: Self) -> Self {
        Self {
            weight: self.weight.saturating_add(other.weight),
            digest: self.digest.wrapping_add(other.digest),
        }
    }
}

/// Fails if it comes upon `other`.
pub fn survey(root: &Path, other: Inode) -> Result<Survey> {
    folder(root, true, other)
}

fn folder(path: &Path, is_root: bool, other: Inode) -> Result<Survey> {
    let entry = |entry: &DirEntry| {
        let path = entry.path();
        let it = entry.metadata().with_context(|| format!("cannot read {}", shown(&path)))?;
        ensure!(Inode::of(&it) != other, "one volume holds the other, at {path:?}");
        let facts = (&path, it.len(), it.mode(), it.uid(), it.gid(), it.mtime(), it.mtime_nsec());
        let digest = BuildHasherDefault::<DefaultHasher>::default().hash_one(facts);
        let own = Survey { weight: ENTRY_WEIGHT + if it.is_file() { it.len() } else { 0 }, digest };
        Ok(if it.is_dir() { own.plus(folder(&path, false, other)?) } else { own })
    };
    let mut sum = Survey::default();
    in_batches(path, is_root, |batch| {
        sum = sum
            .plus(batch.par_iter().map(entry).try_reduce(Survey::default, |a, b| Ok(a.plus(b)))?);
        Ok(())
    })?;
    Ok(sum)
}

/// Hands over a folder's entries, but for a root's `lost+found`, which is its filesystem's own.
pub fn in_batches(
    folder: &Path,
    is_root: bool,
    mut each: impl FnMut(&[DirEntry]) -> Result<()>,
) -> Result<()> {
    let unreadable = || format!("cannot read {}", shown(folder));
    let mut entries = fs::read_dir(folder).with_context(unreadable)?;
    loop {
        let mut batch: Vec<_> =
            entries.by_ref().take(BATCH).collect::<Result<_, _>>().with_context(unreadable)?;
        if batch.is_empty() {
            return Ok(());
        }
        batch.retain(|entry| !(is_root && entry.file_name() == "lost+found"));
        each(&batch)?;
    }
}
