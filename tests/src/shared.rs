//! One fixture for all the tests of a binary.

use std::ops::Deref;
use std::pin::Pin;

use anyhow::{Result, anyhow};
use tokio::sync::OnceCell;

use crate::process::{Log, STARTED};

/// A fixture in a static, set up by the first test that asks for it.
///
/// Each test has a runtime of its own, so `T` must hold no client and no task; the harness's types
/// hold neither.
pub struct Shared<T>(OnceCell<Result<(T, Vec<Log>), String>>);

impl<T> Shared<T> {
    /// A fixture that is not set up yet.
    pub const fn new() -> Self {
        Self(OnceCell::const_new())
    }

    /// The fixture. Only the first caller's `set_up` runs; if it fails, every caller fails.
    pub fn get(
        &self,
        set_up: impl Future<Output = Result<T>>,
    ) -> impl Future<Output = Result<InUse<'_, T>>> {
        // A set-up is a large future, and an unoptimised build copies it onto the stack at each await.
        self.get_boxed(Box::pin(set_up))
    }

    async fn get_boxed(
        &self,
        set_up: Pin<Box<impl Future<Output = Result<T>>>>,
    ) -> Result<InUse<'_, T>> {
        let once = || async {
            let earlier = STARTED.with_borrow(Vec::len);
            let fixture = set_up.await.map_err(|error| format!("{error:#}"))?;
            Ok((fixture, STARTED.with_borrow_mut(|logs| logs.split_off(earlier.min(logs.len())))))
        };
        match self.0.get_or_init(once).await {
            Ok((fixture, logs)) => {
                Ok(InUse { fixture, logs: logs.iter().map(|log| (log, log.len())).collect() })
            }
            Err(error) => Err(anyhow!("the shared fixture did not start: {error}")),
        }
    }
}

impl<T> Default for Shared<T> {
    fn default() -> Self {
        Self::new()
    }
}

/// One test's use of a [`Shared`] fixture. A failed test shows what its programs logged meanwhile.
pub struct InUse<'a, T> {
    fixture: &'a T,
    logs: Vec<(&'a Log, usize)>,
}

impl<'a, T> InUse<'a, T> {
    /// The fixture, for as long as its static lives.
    pub fn fixture(&self) -> &'a T {
        self.fixture
    }
}

impl<T> Deref for InUse<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.fixture
    }
}

impl<T> Drop for InUse<'_, T> {
    fn drop(&mut self) {
        for (log, offset) in &self.logs {
            log.show_on_failure(*offset);
        }
    }
}
