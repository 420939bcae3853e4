//! The named checks behind `/readyz`.

use std::sync::Arc;

use tokio::sync::watch;

/// One thing that must hold. It fails until it is told to pass.
#[derive(Clone, Debug)]
pub struct Check {
    name: Arc<str>,
    failure: watch::Sender<Option<String>>,
}

impl Check {
    pub(crate) fn new(name: &str) -> Self {
        Self { name: name.into(), failure: watch::Sender::new(Some("starting".to_owned())) }
    }

    /// Says that it holds.
    pub fn pass(&self) {
        self.failure.send_replace(None);
    }

    /// Says that it does not hold. Anyone who can reach the probe port can read `reason`.
    pub fn fail(&self, reason: impl Into<String>) {
        self.failure.send_replace(Some(reason.into()));
    }

    pub(crate) async fn passed(&self) {
        // `self` holds a sender, so the channel cannot close.
        let _ = self.failure.subscribe().wait_for(Option::is_none).await;
    }
}

/// Whether all checks pass, and a line for each in the API server's style.
pub(crate) fn report(checks: &[Check]) -> (bool, String) {
    let mut ready = true;
    let lines = checks.iter().map(|check| match &*check.failure.borrow() {
        None => format!("[+]{} ok\n", check.name),
        Some(reason) => {
            ready = false;
            format!("[-]{} failed: {reason}\n", check.name)
        }
    });
    let text = lines.collect();
    (ready, text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_failing_check_fails_the_report_and_is_named() {
        let checks = [Check::new("a"), Check::new("b")];
        checks[0].pass();
        assert_eq!(report(&checks), (false, "[+]a ok\n[-]b failed: starting\n".to_owned()));
        checks[1].pass();
        assert!(report(&checks).0);
    }
}
