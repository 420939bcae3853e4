//! How much has been copied.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

const INTERVAL: Duration = Duration::from_secs(1);

/// In bytes, and [some more](super::survey::ENTRY_WEIGHT) for each file.
#[derive(Default)]
pub struct Progress {
    done: AtomicU64,
    total: AtomicU64,
}

impl Progress {
    /// Prints a line such as `50.00%` each second while `work` runs.
    pub fn printed<T>(work: impl FnOnce(&Self) -> T) -> T {
        let (progress, (working, ended)) = (&Self::default(), mpsc::channel::<()>());
        std::thread::scope(|scope| {
            scope.spawn(move || {
                while ended.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    println!("{:.2}%", progress.percent());
                }
            });
            let _working = working;
            work(progress)
        })
    }

    pub fn expect(&self, total: u64) {
        self.total.store(total, Relaxed);
    }

    pub fn advance(&self, by: u64) {
        self.done.fetch_add(by, Relaxed);
    }

    /// Never 100, since the copy has yet to reach the disk.
    pub fn percent(&self) -> f64 {
        let (done, total) = (self.done.load(Relaxed), self.total.load(Relaxed).max(1));
        (100.0 * done as f64 / total as f64).min(99.99)
    }
}
