//! A pseudo-terminal, for what a program shows only to a person.

use std::fs::File;
use std::io::Read;

use anyhow::Result;
use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};

/// The end of a terminal that a person would look at.
pub(crate) struct Screen(File);

/// A new terminal, and the end of it that a program writes to.
pub(crate) fn open() -> Result<(Screen, File)> {
    let screen = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)?;
    pty::grantpt(&screen)?;
    pty::unlockpt(&screen)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let device = rustix::fs::open(pty::ptsname(&screen, Vec::new())?, flags, Mode::empty())?;
    Ok((Screen(screen.into()), device.into()))
}

impl Screen {
    /// Everything that is written, escapes included, until the last writer has gone.
    pub(crate) fn read_to_end(mut self) -> String {
        let mut bytes = Vec::new();
        // Linux reports that end as an error.
        let _ = self.0.read_to_end(&mut bytes);
        String::from_utf8_lossy(&bytes).into_owned()
    }
}
