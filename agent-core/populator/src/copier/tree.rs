//! Copying a filesystem.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::{self, DirBuilder, DirEntry, File, Metadata};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use rayon::prelude::*;
use rustix::fs::{CWD, FileType, Mode};

use super::attributes::{self, Place};
use super::contents::Contents;
use super::shown;
use super::survey::{ENTRY_WEIGHT, Inode, in_batches};

/// Removes whatever an earlier attempt has left.
pub fn clear(root: &Path) -> Result<()> {
    // New files would inherit a default ACL.
    attributes::remove_extended(root).with_context(|| format!("cannot clear {root:?}"))?;
    in_batches(root, true, |batch| {
        batch.par_iter().try_for_each(|entry| {
            let path = entry.path();
            let removed = if entry.file_type()?.is_dir() {
                fs::remove_dir_all(&path)
            } else {
                fs::remove_file(&path)
            };
            removed.with_context(|| format!("cannot remove {}", shown(&path)))
        })
    })
}

pub fn copy(source: &Path, target: &Path, contents: &Contents<'_>) -> Result<()> {
    // The dot is the folder itself, where a root is a symbolic link.
    let (source, target) = (source.join("."), target.join("."));
    let (metadata, tree) = (fs::metadata(&source)?, Tree { contents, links: Mutex::default() });
    tree.fill(&source, &target, true)?;
    attributes::copy(Place::Path(&source), Place::Path(&target), &metadata)
        .context("cannot copy the root's owner, mode and attributes")
}

struct Tree<'a> {
    contents: &'a Contents<'a>,
    /// The copy of each file that has several names, and how many of those are still to come.
    links: Mutex<HashMap<Inode, (PathBuf, u64)>>,
}

impl Tree<'_> {
    fn fill(&self, source: &Path, target: &Path, is_root: bool) -> Result<()> {
        in_batches(source, is_root, |batch| {
            // Threads that create files in one folder would only wait for its lock.
            let (folders, others): (Vec<_>, Vec<_>) =
                batch.iter().partition(|it| it.file_type().is_ok_and(|it| it.is_dir()));
            let (folders, others) = rayon::join(
                || folders.par_iter().try_for_each(|entry| self.entry(entry, target)),
                || others.iter().try_for_each(|entry| self.entry(entry, target)),
            );
            folders.and(others)
        })
    }

    fn entry(&self, entry: &DirEntry, folder: &Path) -> Result<()> {
        let (source, target) = (entry.path(), folder.join(entry.file_name()));
        let failed = || format!("cannot copy {}", shown(&source));
        let metadata = entry.metadata().with_context(failed)?;
        let copied = if metadata.is_dir() {
            DirBuilder::new().mode(0o700).create(&target).with_context(failed)?;
            self.fill(&source, &target, false)?;
            // Only now, since filling it changes its time, and its mode may forbid that.
            attributes::copy(Place::Path(&source), Place::Path(&target), &metadata)
        } else if metadata.nlink() > 1 {
            self.linked(&source, target, &metadata)
        } else {
            self.leaf(&source, &target, &metadata)
        };
        self.contents.progress.advance(ENTRY_WEIGHT);
        copied.with_context(failed)
    }

    fn linked(&self, source: &Path, target: PathBuf, metadata: &Metadata) -> io::Result<()> {
        // Held throughout, so that no name is linked to a copy that has yet to be made.
        match self.links.lock().entry(Inode::of(metadata)) {
            Entry::Vacant(first) => {
                self.leaf(source, &target, metadata)?;
                first.insert((target, metadata.nlink() - 1));
            }
            Entry::Occupied(mut known) => {
                fs::hard_link(&known.get().0, target)?;
                self.contents.progress.advance(metadata.len());
                known.get_mut().1 -= 1;
                if known.get().1 == 0 {
                    known.remove();
                }
            }
        }
        Ok(())
    }

    fn leaf(&self, source: &Path, target: &Path, metadata: &Metadata) -> io::Result<()> {
        match FileType::from_raw_mode(metadata.mode()) {
            FileType::RegularFile => {
                let from = File::open(source)?;
                let to = File::options().write(true).create_new(true).mode(0o600).open(target)?;
                self.contents.copy(&from, &to, metadata.len())?;
                return attributes::copy(Place::Open(&from), Place::Open(&to), metadata);
            }
            FileType::Symlink => symlink(fs::read_link(source)?, target)?,
            special => {
                rustix::fs::mknodat(CWD, target, special, Mode::RUSR | Mode::WUSR, metadata.rdev())?
            }
        }
        attributes::copy(Place::Path(source), Place::Path(target), metadata)
    }
}
