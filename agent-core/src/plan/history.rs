//! Where in an object's history each action and its outcome go.

use jiff::Timestamp;

use super::{Action, Application};
use crate::model::history::{Failure, History, Receipt};
use crate::model::object::Object;

impl History {
    pub fn take_receipt(
        &mut self,
        application: &Application,
        object: Object,
        warnings: Vec<String>,
        now: Timestamp,
    ) {
        let Application { stamp, fields, schema, undoes, existing, .. } = application;
        let is_own = |earlier: &Receipt| earlier.created && earlier.object.uid() == object.uid();
        let created = existing.is_none() || self.receipt.as_ref().is_some_and(is_own);
        self.receipt = Some(Receipt {
            stamp: *stamp,
            fields: fields.clone(),
            schema: *schema,
            object,
            warnings,
            created,
        });
        if !undoes.is_empty() {
            self.undone = Some((undoes.clone(), now));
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
