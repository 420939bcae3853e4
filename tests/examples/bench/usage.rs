//! What a running process has used.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};

/// The unit of the times in `/proc`, on every architecture that Kubernetes runs on.
const TICK: Duration = Duration::from_millis(10);

/// User and system time, of all threads.
pub fn cpu_time(process: u32) -> Result<Duration> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat"))?;
    let (_, after_name) = stat.rsplit_once(')').context("no process name")?;
    let ticks = after_name.split_whitespace().skip(11).take(2).map(str::parse::<u32>);
    // The scheduler counts finer, but forgets the threads that have ended.
    let of_thread = |thread: fs::DirEntry| {
        let stat = fs::read_to_string(thread.path().join("schedstat")).ok()?;
        stat.split(' ').next()?.parse().ok().map(Duration::from_nanos)
    };
    let threads = fs::read_dir(format!("/proc/{process}/task"))?.flatten().filter_map(of_thread);
    Ok((TICK * ticks.sum::<Result<u32, _>>()?).max(threads.sum()))
}

/// Resident memory now, in bytes.
pub fn memory(process: u32) -> Result<u64> {
    status_bytes(process, "VmRSS:")
}

/// The most resident memory so far, in bytes.
pub fn peak_memory(process: u32) -> Result<u64> {
    status_bytes(process, "VmHWM:")
}

fn status_bytes(process: u32, field: &str) -> Result<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix(field));
    Ok(line.context("the process has ended")?.trim_end_matches("kB").trim().parse::<u64>()? * 1024)
}
