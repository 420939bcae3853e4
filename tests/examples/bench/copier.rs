//! The volume copier, beside `cp -a` and a tar pipe that keep the same things.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use kubework_tests::{Sandbox, binary};

use crate::table::Measurement::{Bytes, Time};
use crate::table::{Column, Table, median};
use crate::usage;

const RUNS: usize = 5;
const MIB: u64 = 1 << 20;

/// Each ends with its copy on disk, as ours does.
const COPIERS: [(&str, &str); 3] = [
    ("kubework", r#"exec "$POPULATOR" copy "$0" "$1""#),
    ("cp -a", r#"cp -aT "$0" "$1" && sync -f "$1""#),
    (
        "tar pipe",
        r#"tar -C "$0" -cS --xattrs --format=posix . | tar -C "$1" -xp --xattrs && sync -f "$1""#,
    ),
];

/// 16 GiB, with 16 MiB of data in every 256.
fn sparse_file(folder: &Path) -> Result<()> {
    let (file, mut data) = (File::create(folder.join("disk.img"))?, vec![0; 16 * MIB as usize]);
    fastrand::fill(&mut data);
    file.set_len(16 * 1024 * MIB)?;
    Ok((0..64).try_for_each(|extent| file.write_all_at(&data, extent * 256 * MIB))?)
}

/// 100,000 of up to 8 KiB, in 100 folders.
fn small_files(folder: &Path) -> Result<()> {
    for number in 0..100_000_usize {
        let folder = folder.join((number / 1000).to_string());
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(number.to_string()), vec![1; number * 7 % 8192])?;
    }
    Ok(())
}

pub fn measure() -> Result<Table> {
    let mut columns = COPIERS.map(|(label, _)| (label.to_owned(), Column::default()));
    let shapes: [(_, fn(&Path) -> _); 2] =
        [("One sparse file", sparse_file), ("100,000 small files", small_files)];
    for (shape, fill) in shapes {
        let sandbox = Sandbox::new()?;
        let source = sandbox.folder("source")?;
        fill(&source)?;
        let mut samples = COPIERS.map(|_| Vec::new());
        // In turn, so that a disk's moods fall on all alike.
        for _ in 0..RUNS {
            for ((_, script), samples) in COPIERS.iter().zip(&mut samples) {
                samples.push(copy(&sandbox, script, &source)?);
            }
        }
        for ((_, column), samples) in columns.iter_mut().zip(&samples) {
            column.add(shape, median(samples.iter().map(|it| Time(it.0)).collect()));
        }
        // The others are several processes.
        columns[0].1.add(
            &format!("{shape}: peak memory"),
            samples[0].iter().map(|it| it.1).max().map(Bytes),
        );
    }
    Ok(Table { title: format!("Copying (median of {RUNS})"), columns: columns.into() })
}

/// Gives the time, and the first process's peak memory. The copy stays, since ext4 is slow to use
/// the inodes of files that have just been deleted.
fn copy(sandbox: &Sandbox, script: &str, source: &Path) -> Result<(Duration, u64)> {
    let (target, mut command) = (sandbox.folder("target")?, sandbox.command("sh"));
    command
        .args(["-c", script])
        .args([source, &target])
        .env("POPULATOR", binary("work-populator")?);
    rustix::fs::syncfs(File::open(source)?)?;
    let (start, mut peak) = (Instant::now(), 0);
    let mut child = command.stdout(Stdio::null()).spawn()?;
    let status = loop {
        peak = usage::peak_memory(child.id()).unwrap_or(peak);
        match child.try_wait()? {
            Some(status) => break status,
            None => std::thread::sleep(Duration::from_millis(5)),
        }
    };
    let took = start.elapsed();
    ensure!(status.success(), "{script}: {status}");
    // Only so as not to fill the disk.
    let _ = fs::remove_file(target.join("disk.img"));
    Ok((took, peak))
}
