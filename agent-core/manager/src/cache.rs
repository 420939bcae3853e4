//! A cache's task, which starts over when its replica is elected.

use anyhow::bail;
use tokio::sync::watch;

use crate::Check;

/// The handle on a cache. Each run has a check of its own, so that a list which an earlier run
/// began cannot pass for a later one.
pub(crate) struct Cache(watch::Sender<Check>);

impl Cache {
    /// Gives the handle, and the future that keeps the cache running for as long as that is held.
    pub(crate) fn new<F: Future<Output = ()>>(
        follow: impl Fn(Check) -> F,
    ) -> (Self, impl Future<Output = anyhow::Result<()>>) {
        let (handle, mut runs) = watch::channel(Check::new("listed"));
        let task = async move {
            loop {
                let listed = runs.borrow_and_update().clone();
                tokio::select! {
                    changed = runs.changed() => changed?,
                    () = follow(listed) => bail!("it stopped following its source"),
                }
            }
        };
        (Self(handle), task)
    }

    pub(crate) fn start_over(&self) {
        self.0.send_replace(Check::new("listed"));
    }

    pub(crate) async fn listed(&self) {
        let check = self.0.borrow().clone();
        check.passed().await;
    }
}
