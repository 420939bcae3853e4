//! Noticing that files have changed.
//!
//! The kubelet updates a volume by swapping a symlink to a directory, which a watch on a file
//! misses. Comparing the contents of a few small files works for every kind of update.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::time::Duration;

/// How often files are compared.
pub(crate) const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Files, with a digest of what they held when last read.
#[derive(Clone, Debug, Default)]
pub(crate) struct Snapshot(Vec<(PathBuf, u64)>);

impl Snapshot {
    /// Adds files. Call it before reading them, so that a change in between is noticed later.
    pub(crate) fn add(&mut self, paths: impl IntoIterator<Item = impl Into<PathBuf>>) {
        for path in paths.into_iter().map(Into::into) {
            let digest = digest(&path);
            self.0.push((path, digest));
        }
    }

    pub(crate) fn of(paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        let mut snapshot = Self::default();
        snapshot.add(paths);
        snapshot
    }

    /// A file that has changed, appeared or gone since the last call, if any has.
    pub(crate) fn refresh(&mut self) -> Option<PathBuf> {
        let mut changed = None;
        for (path, known) in &mut self.0 {
            let now = digest(path);
            if std::mem::replace(known, now) != now {
                changed = Some(path.clone());
            }
        }
        changed
    }

    /// Waits until a file changes, and names it.
    pub(crate) async fn changed(&mut self) -> PathBuf {
        if self.0.is_empty() {
            return std::future::pending().await;
        }
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            if let Some(path) = self.refresh() {
                return path;
            }
        }
    }
}

fn digest(path: &PathBuf) -> u64 {
    let mut hasher = DefaultHasher::new();
    std::fs::read(path).ok().hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_new_contents_count_as_a_change() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("token");
        let mut snapshot = Snapshot::of([&path]);
        std::fs::write(&path, "a").unwrap();
        assert_eq!(snapshot.refresh(), Some(path.clone()));
        std::fs::write(&path, "a").unwrap();
        assert_eq!(snapshot.refresh(), None);
        std::fs::remove_file(&path).unwrap();
        assert_eq!(snapshot.refresh(), Some(path));
    }
}
