//! Owners, extended attributes, modes and times.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, fchown, lchown};
use std::path::Path;

use rustix::buffer::{SpareCapacity, spare_capacity};
use rustix::fs::{self as sys, AtFlags, CWD, Timespec, Timestamps, XattrFlags};
use rustix::io::Errno;

/// Room for most values and lists of names, and then Linux's limit. The kernel allocates all that it is offered.
const BUFFER_SIZES: [usize; 2] = [256, 64 << 10];

/// A file. A path is never followed.
#[derive(Clone, Copy)]
pub enum Place<'a> {
    Open(&'a File),
    Path(&'a Path),
}

/// In this order, since a new owner clears set-user-ID bits and capabilities, and an ACL changes the mode.
pub fn copy(source: Place<'_>, target: Place<'_>, metadata: &Metadata) -> io::Result<()> {
    let (user, group) = (Some(metadata.uid()), Some(metadata.gid()));
    match target {
        Place::Open(file) => fchown(file, user, group)?,
        Place::Path(path) => lchown(path, user, group)?,
    }
    for name in source.names()? {
        let value = read(|buffer| source.get(&name, buffer))?;
        target.set(&name, &value).map_err(|error| {
            io::Error::other(format!(
                "cannot set the attribute {:?}: {error}",
                String::from_utf8_lossy(&name)
            ))
        })?;
    }
    let times = Timestamps {
        last_access: Timespec { tv_sec: metadata.atime(), tv_nsec: metadata.atime_nsec() },
        last_modification: Timespec { tv_sec: metadata.mtime(), tv_nsec: metadata.mtime_nsec() },
    };
    match target {
        Place::Open(file) => {
            file.set_permissions(metadata.permissions())?;
            Ok(sys::futimens(file, &times)?)
        }
        Place::Path(path) => {
            if !metadata.is_symlink() {
                std::fs::set_permissions(path, metadata.permissions())?;
            }
            Ok(sys::utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW)?)
        }
    }
}

pub fn remove_extended(folder: &Path) -> io::Result<()> {
    let folder = File::open(folder)?;
    Ok(Place::Open(&folder)
        .names()?
        .iter()
        .try_for_each(|name| sys::fremovexattr(&folder, &**name))?)
}

impl Place<'_> {
    fn names(self) -> io::Result<Vec<Vec<u8>>> {
        let listed = read(|buffer| match self {
            Self::Open(file) => sys::flistxattr(file, buffer),
            Self::Path(path) => sys::llistxattr(path, buffer),
        });
        let listed = if listed == Err(Errno::NOTSUP) { Vec::new() } else { listed? };
        let names =
            listed.split(|byte| *byte == 0).filter(|name| !name.is_empty() && is_kept(name));
        Ok(names.map(<[u8]>::to_vec).collect())
    }

    fn get(self, name: &[u8], buffer: SpareCapacity<'_, u8>) -> Result<usize, Errno> {
        match self {
            Self::Open(file) => sys::fgetxattr(file, name, buffer),
            Self::Path(path) => sys::lgetxattr(path, name, buffer),
        }
    }

    fn set(self, name: &[u8], value: &[u8]) -> Result<(), Errno> {
        match self {
            Self::Open(file) => sys::fsetxattr(file, name, value, XattrFlags::empty()),
            Self::Path(path) => sys::lsetxattr(path, name, value, XattrFlags::empty()),
        }
    }
}

fn read(call: impl Fn(SpareCapacity<'_, u8>) -> Result<usize, Errno>) -> Result<Vec<u8>, Errno> {
    let mut attempts = BUFFER_SIZES.into_iter().map(|size| {
        let mut buffer = Vec::with_capacity(size);
        call(spare_capacity(&mut buffer)).map(|_| buffer)
    });
    attempts.find(|it| *it != Err(Errno::RANGE)).unwrap_or(Err(Errno::RANGE))
}

/// Labels and a file server's own ACLs belong to whoever mounts or serves the volume, and take a privileged pod to set.
fn is_kept(name: &[u8]) -> bool {
    name == b"security.capability"
        || !(name.starts_with(b"security.") || name.starts_with(b"system.nfs4_"))
}
