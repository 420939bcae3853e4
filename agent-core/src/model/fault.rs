//! Why a manifest is not applied.

use kubework_api::conditions;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// The reason of its Applied condition.
    pub reason: &'static str,
    pub message: String,
    /// Whether it can end with nobody doing anything, as when a webhook is still starting.
    pub may_pass: bool,
}

impl Fault {
    pub fn new(message: String, may_pass: bool) -> Self {
        Self { reason: conditions::reason::MANIFEST_APPLY_FAILED, message, may_pass }
    }

    /// The manifest is incomplete until the hub has the data that it names.
    pub fn pending(message: String) -> Self {
        Self { reason: conditions::reason::MANIFEST_PENDING, message, may_pass: true }
    }

    pub fn is_pending(&self) -> bool {
        self.reason == conditions::reason::MANIFEST_PENDING
    }

    pub fn in_ignore_fields(cause: &str) -> Self {
        Self {
            reason: conditions::reason::IGNORE_FIELD_ERROR,
            message: format!("ignoreFields: {cause}"),
            may_pass: false,
        }
    }
}

impl From<String> for Fault {
    fn from(message: String) -> Self {
        Self::new(message, false)
    }
}
