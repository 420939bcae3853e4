//! Where in an object's history each action and its outcome go.

use jiff::Timestamp;

use super::{Action, Stated};
use crate::model::history::{Failure, History, Receipt};
use crate::model::object::Object;

impl History {
    /// Keeps the answer to a write that stated a manifest.
    pub fn take_receipt(
        &mut self,
        action: &Action,
        object: Object,
        warnings: Vec<String>,
        now: Timestamp,
    ) {
        let (stated, is_creation, undoes) = match action {
            Action::Apply(it) => (&it.stated, it.existing.is_none(), &it.undoes[..]),
            Action::Share(it) if let Some(stated) = &it.joining => (stated, false, &[][..]),
            _ => return,
        };
        let is_own = |earlier: &Receipt| earlier.created && earlier.object.uid() == object.uid();
        let created = is_creation || self.receipt.as_ref().is_some_and(is_own);
        let Stated { stamp, fields, schema } = stated.clone();
        self.receipt = Some(Receipt { stamp, fields, schema, object, warnings, created });
        if !undoes.is_empty() {
            self.undone = Some((undoes.to_vec(), now));
        }
    }

    pub fn failure_of(&self, action: &Action) -> Option<&Failure> {
        if matches!(action, Action::Mark(_)) { &self.mark_failure } else { &self.failure }.as_ref()
    }

    pub fn set_failure(&mut self, action: &Action, failure: Option<Failure>) {
        match action {
            Action::Mark(_) => self.mark_failure = failure,
            _ => self.failure = failure,
        }
    }
}
