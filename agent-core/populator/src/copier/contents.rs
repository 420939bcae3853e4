//! The bytes of files and devices.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::num::NonZeroU64;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rustix::fs::{self as sys, Advice, SeekFrom};
use rustix::io::Errno;

use super::progress::Progress;

/// No hole is smaller.
const BLOCK: usize = 4096;
const SMALL: u64 = 32 << 10;
/// How much is copied before it is sent on its way to the disk.
const CHUNK: u64 = 8 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holes {
    Keep,
    Fill,
}

pub struct Contents<'a> {
    holes: Holes,
    may_reflink: AtomicBool,
    pub progress: &'a Progress,
}

impl<'a> Contents<'a> {
    pub fn new(holes: Holes, progress: &'a Progress) -> Self {
        Self { holes, may_reflink: true.into(), progress }
    }

    /// Copies a regular file to an empty one.
    pub fn copy(&self, from: &File, to: &File, size: u64) -> io::Result<()> {
        if self.holes == Holes::Fill {
            return stream(from, to, size, Holes::Fill, self.progress);
        }
        if self.may_reflink.load(Relaxed) {
            if sys::ioctl_ficlone(to, from).is_ok() {
                self.progress.advance(size);
                return Ok(());
            }
            self.may_reflink.store(false, Relaxed);
        }
        // Asking where its holes are would take more calls than reading it.
        if size <= SMALL {
            return stream(from, to, size, Holes::Keep, self.progress);
        }
        let mut at = 0;
        while let Some(data) = next_data(from, at, size)? {
            self.progress.advance(data.start - at);
            at = data.end;
            self.copy_range(from, to, data)?;
        }
        self.progress.advance(size - at);
        if at < size { to.set_len(size) } else { Ok(()) }
    }

    fn copy_range(&self, mut from: &File, mut to: &File, range: Range<u64>) -> io::Result<()> {
        from.seek(io::SeekFrom::Start(range.start))?;
        to.seek(io::SeekFrom::Start(range.start))?;
        for start in range.clone().step_by(CHUNK as usize) {
            let length = CHUNK.min(range.end - start);
            // Between files, this is the kernel's own copy.
            if io::copy(&mut from.take(length), &mut to)? < length {
                return Err(io::Error::other("it has shrunk while it was copied"));
            }
            start_writing(to, start, length);
            self.progress.advance(length);
        }
        Ok(())
    }
}

fn next_data(file: &File, from: u64, size: u64) -> io::Result<Option<Range<u64>>> {
    if from >= size {
        return Ok(None);
    }
    match sys::seek(file, SeekFrom::Data(from)) {
        Ok(start) if start < size => {
            Ok(Some(start..sys::seek(file, SeekFrom::Hole(start))?.min(size)))
        }
        Ok(_) | Err(Errno::NXIO) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// Copies by reading every byte, since a device cannot tell where its holes are. With [`Holes::Keep`],
/// `to` must be an empty file.
pub fn stream(
    from: &File,
    to: &File,
    size: u64,
    holes: Holes,
    progress: &Progress,
) -> io::Result<()> {
    let mut buffer = vec![0; size.min(1 << 20) as usize];
    let (mut at, mut written) = (0, 0);
    while at < size {
        let length = (buffer.len() as u64).min(size - at);
        let piece = &mut buffer[..length as usize];
        from.read_exact_at(piece, at)?;
        let is_hole = |block: &[u8]| holes == Holes::Keep && *block == [0; BLOCK][..block.len()];
        let blocks = Vec::from_iter(piece.chunks(BLOCK).map(is_hole));
        let mut start = 0;
        for run in blocks.chunk_by(bool::eq) {
            let end = piece.len().min(start + run.len() * BLOCK);
            if !run[0] {
                to.write_all_at(&piece[start..end], at + start as u64)?;
                written = at + end as u64;
            }
            start = end;
        }
        start_writing(to, at, length);
        progress.advance(length);
        at += length;
    }
    if written < size { to.set_len(size) } else { Ok(()) }
}

/// Lets the disk work while the copy goes on, so that the last sync has little left. It is only advice.
fn start_writing(file: &File, at: u64, length: u64) {
    if length >= 1 << 18 {
        let _ = sys::fadvise(file, at, NonZeroU64::new(length), Advice::DontNeed);
    }
}
