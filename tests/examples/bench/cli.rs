//! What a command line costs to start.

use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use kubework_tests::Sandbox;

use crate::program::Program;
use crate::table::Measurement::{Bytes, Time};
use crate::table::{Column, median};
use crate::usage;

const RUNS: usize = 21;
/// Ample for any program to reach its first output.
const START: Duration = Duration::from_secs(2);

pub async fn measure(program: &Program) -> Result<Column> {
    let sandbox = Sandbox::new()?;
    let mut command = program.command(&sandbox)?;
    let mut times = Vec::new();
    for _ in 0..RUNS {
        let start = Instant::now();
        let output = command.output()?;
        times.push(Time(start.elapsed()));
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    let mut column = Column::default();
    column.add(&format!("Time (median of {RUNS})"), median(times));

    // `/proc` forgets a process that has ended, so a full buffer holds it at its first output.
    let (mut full, _unread) = UnixStream::pair()?;
    full.set_nonblocking(true)?;
    while full.write(&[0; 4096]).is_ok() {}
    full.set_nonblocking(false)?;
    let mut held =
        command.stdout(OwnedFd::from(full.try_clone()?)).stderr(OwnedFd::from(full)).spawn()?;
    tokio::time::sleep(START).await;
    let peak = usage::peak_memory(held.id());
    held.kill()?;
    held.wait()?;
    column.add("Peak memory", Bytes(peak?));
    Ok(column)
}
