//! Copies one volume over another. It prints its progress, and succeeds only once the whole copy is on disk.

mod attributes;
mod contents;
mod progress;
mod survey;
#[cfg(test)]
mod tests;
mod tree;

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use self::contents::{Contents, Holes};
use self::progress::Progress;
use self::survey::{Inode, survey};

/// The file that stands for a device in a filesystem.
const IMAGE: &str = "disk.img";
/// Folders nest as deep as a path can be long, and each takes a few frames.
const STACK_BYTES: usize = 64 << 20;
/// Most of a thread's time goes to waiting for a disk.
const THREADS: usize = 4;

/// A folder is a filesystem, and anything else is a device.
pub fn run(source: &Path, target: &Path, preallocate: bool) -> Result<()> {
    let holes = if preallocate { Holes::Fill } else { Holes::Keep };
    let threads =
        rayon::ThreadPoolBuilder::new().num_threads(THREADS).stack_size(STACK_BYTES).build()?;
    Progress::printed(|progress| threads.install(|| copy(source, target, holes, progress)))
}

fn copy(source: &Path, target: &Path, holes: Holes, progress: &Progress) -> Result<()> {
    let [from, to] =
        [source, target].map(|it| fs::metadata(it).with_context(|| format!("cannot read {it:?}")));
    let (from, to) = (from?, to?);
    let (source_root, target_root) = (Inode::of(&from), Inode::of(&to));
    ensure!(source_root != target_root, "the source and the target are the same");
    // Each survey refuses a folder that holds the other volume, before anything is deleted.
    let before = from.is_dir().then(|| survey(source, target_root)).transpose()?;
    if to.is_dir() {
        survey(target, source_root)?;
        tree::clear(target)?;
    }
    match (before, to.is_dir()) {
        (Some(before), true) => {
            progress.expect(before.weight);
            tree::copy(source, target, &Contents::new(holes, progress))?;
        }
        (Some(_), false) => {
            let image = source.join(IMAGE);
            let found =
                fs::symlink_metadata(&image).with_context(|| format!("cannot read {image:?}"))?;
            ensure!(found.is_file(), "{image:?} is no regular file");
            to_device(&image, target, progress)?;
        }
        (None, false) => to_device(source, target, progress)?,
        (None, true) => to_image(source, target, holes, progress)?,
    }
    if let Some(before) = before {
        ensure!(
            survey(source, target_root)? == before,
            "the source has changed while it was copied"
        );
    }
    if to.is_dir() {
        rustix::fs::syncfs(File::open(target)?).context("cannot write the copy to disk")?;
    }
    Ok(())
}

fn to_device(source: &Path, target: &Path, progress: &Progress) -> Result<()> {
    let from = File::open(source).with_context(|| format!("cannot open {source:?}"))?;
    let to = File::options()
        .write(true)
        .open(target)
        .with_context(|| format!("cannot open {target:?}"))?;
    let (size, room) = (size_of(&from)?, size_of(&to)?);
    ensure!(size <= room, "the source has {size} bytes, and the target device only {room}");
    progress.expect(size);
    // A device may hold anything, so its zeros are written too.
    contents::stream(&from, &to, size, Holes::Fill, progress)
        .and_then(|()| to.sync_all())
        .context("cannot copy to the device")
}

fn to_image(source: &Path, target: &Path, holes: Holes, progress: &Progress) -> Result<()> {
    let from = File::open(source).with_context(|| format!("cannot open {source:?}"))?;
    let (size, space) = (size_of(&from)?, rustix::fs::statvfs(target)?);
    // Even if it would fit with its holes: whoever uses it will fill them.
    let room = space.f_bavail.saturating_mul(space.f_frsize);
    ensure!(
        size <= room,
        "the source device has {size} bytes, and the target filesystem has room for only {room}"
    );
    progress.expect(size);
    let write = || {
        let to = File::create_new(target.join(IMAGE))?;
        // A device has no owner to keep, and is open to any pod that has its claim.
        to.set_permissions(fs::Permissions::from_mode(0o666))?;
        contents::stream(&from, &to, size, holes, progress)?;
        to.sync_all()
    };
    write().with_context(|| format!("cannot copy the device to {IMAGE}"))
}

/// A device's metadata has no length.
fn size_of(mut file: &File) -> io::Result<u64> {
    file.seek(SeekFrom::End(0))
}

/// Enough of a path to find it by, so that the cause after it fits into a termination message.
fn shown(path: &Path) -> String {
    let text = format!("{:?}", path.components().collect::<PathBuf>());
    match text.len().checked_sub(300) {
        Some(excess) => format!("…{}", &text[text.ceil_char_boundary(excess)..]),
        None => text,
    }
}
