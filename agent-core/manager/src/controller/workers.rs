//! How many reconciles may run at once.

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};

pub(super) struct Workers {
    free: Semaphore,
    /// Those that were lent by a reconcile which then went on without waiting for one.
    overdrawn: Mutex<usize>,
}

impl Default for Workers {
    fn default() -> Self {
        Self { free: Semaphore::new(0), overdrawn: Mutex::default() }
    }
}

impl Workers {
    /// Starts afresh, with none at work.
    pub(super) fn reset(&self, count: usize) {
        *self.overdrawn.lock() = 0;
        self.free.forget_permits(usize::MAX);
        self.free.add_permits(count.min(Semaphore::MAX_PERMITS / 2));
    }

    pub(super) async fn wait_until_one_is_free(&self) {
        drop(self.free.acquire().await);
    }

    pub(super) fn try_take(&self) -> bool {
        self.free.forget_permits(1) == 1
    }

    pub(super) async fn take(&self) {
        self.free.acquire().await.into_iter().for_each(SemaphorePermit::forget);
    }

    pub(super) fn give_back(&self) {
        match &mut *self.overdrawn.lock() {
            0 => self.free.add_permits(1),
            overdrawn => *overdrawn -= 1,
        }
    }

    pub(super) async fn lend_during<T>(&self, wait: impl Future<Output = T>) -> T {
        /// For a wait that panics or is given up.
        struct Loan<'a>(&'a Workers);
        impl Drop for Loan<'_> {
            fn drop(&mut self) {
                *self.0.overdrawn.lock() += usize::from(!self.0.try_take());
            }
        }
        self.give_back();
        let loan = Loan(self);
        let value = wait.await;
        self.take().await;
        std::mem::forget(loan);
        value
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_loan_that_is_given_up_adds_no_worker() {
        let workers = Workers::default();
        workers.reset(1);
        assert!(workers.try_take());
        let mut loan = Box::pin(workers.lend_during(std::future::pending::<()>()));
        assert!((&mut loan).now_or_never().is_none() && workers.try_take());
        drop(loan);
        (0..2).for_each(|_| workers.give_back());
        assert_eq!(workers.free.available_permits(), 1);
    }
}
