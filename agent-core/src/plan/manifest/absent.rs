//! A manifest whose object does not exist.

use kubework_api::Condition;
use kubework_api::conditions::AVAILABLE;
use kubework_api::options::Drift;
use kubework_rules::health;

use super::{Case, Hold};
use crate::model::desired::Strategy;
use crate::model::digest::Digest;
use crate::model::inventory::Note;
use crate::model::object::Object;
use crate::model::shape::Shape;
use crate::plan::{Action, Repair, Verdict, content, readiness};

impl Case<'_> {
    /// Gives the UID to keep on record, if any, and the note.
    pub(super) fn absent(&mut self, last: Option<&Object>) -> (Option<String>, Note) {
        let old = self.recorded.and_then(|entry| entry.note.clone()).unwrap_or_default();
        let failed = last.map_or(old.failed, |last| readiness::has_failed(last));
        let done = readiness::health_after_clean_up(failed);
        let cleans_up = self
            .desired()
            .is_ok_and(|it| readiness::cleans_itself_up(self.listed, &it.statement.body));
        if self.decision.outcome.complete {
            self.decision.outcome.is_cleaned_up = cleans_up;
            self.decision.outcome.health = done;
            return (None, Note { failed, ..Note::default() });
        }
        let desired = match self.desired() {
            Ok(desired) if !matches!(desired.strategy, Strategy::ReadOnly) => desired,
            Ok(_) => return (None, Note::default()),
            Err(fault) => {
                self.fail(fault);
                return (self.recorded.and_then(|entry| entry.uid.clone()), old);
            }
        };
        let stamp = content::stamp(self.context.work, self.target, desired);
        let written = self.recorded.filter(|entry| match &entry.note {
            Some(note) => note.stated == Some(stamp.stated),
            // A broker gives no status back, so the other agent's record has to do.
            None => self.is_reported_applied() || self.context.work.needs_memo,
        });
        // A Job that is cleaned up at once may come and go before its UID is on record.
        let receipt = self.target.history.receipt.as_ref().filter(|receipt| receipt.stamp == stamp);
        let uid = receipt
            .map(|receipt| receipt.object.uid().to_owned())
            .or(written.and_then(|e| e.uid.clone()));
        let mut note =
            Note { stated: Some(stamp.stated), setting: stamp.setting, ..Note::default() };
        if uid.is_some() {
            // Unless it was seen to go unfinished, it has run: twice would be worse than never.
            let has_run = last.is_none_or(|last| health::is_finished(last));
            if has_run && cleans_up {
                self.decision.outcome.is_cleaned_up = true;
                self.decision.outcome.health = done;
                return (uid, Note { failed, ..note });
            }
            if self.context.work.options.drift == Drift::Report {
                self.decision.outcome.drift = Some("was deleted".to_owned());
                return (uid, note);
            }
        }
        if let Some(verdict) = self.hold.map(Hold::verdict) {
            self.conclude(verdict);
        } else if let Some(fault) = content::overruled(self.target, desired, None) {
            self.conclude(Verdict::Failed(fault));
        } else {
            let was_there = self.context.work.reported_condition(&self.listed.meta, AVAILABLE);
            let is_repair = (self.is_reported_applied()
                && was_there.is_some_and(Condition::is_true))
                || receipt.is_some_and(|receipt| receipt.created)
                || self.target.history.fight.is_some();
            let (request, fallbacks) = content::creation(desired);
            let fields = note.fields.insert(Shape::of(&desired.statement.body)).clone();
            let application =
                self.application((stamp, fields), self.owns(false), request, fallbacks);
            let repair = is_repair.then(|| Repair::Drift("was deleted".to_owned()));
            self.take(Action::Apply(application), Digest::of(&(stamp, self.is_strict())), repair);
        }
        (None, note)
    }
}
