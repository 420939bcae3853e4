//! A manifest whose object exists.

use kubework_api::Condition;
use kubework_api::conditions::COMPLETE;
use kubework_api::options::Adopt;
use kubework_rules::health;
use kubework_rules::retention::is_holder;

use super::{Case, Hold};
use crate::model::deferral;
use crate::model::desired::{Desired, Strategy};
use crate::model::digest::Digest;
use crate::model::fault::Fault;
use crate::model::history::Stamp;
use crate::model::inventory::{Due, Entry, Note};
use crate::model::object::Object;
use crate::model::observation::Access;
use crate::plan::{Action, Repair, Verdict, content, readiness};

impl Case<'_> {
    pub(super) fn present(&mut self, live: &Object) -> Note {
        self.decision.outcome.health = readiness::health(self.context.work, self.target);
        let stamped = self
            .desired()
            .map(|desired| (desired, content::stamp(self.context.work, self.target, desired)));
        let mut note = self.note_on(live, stamped.as_ref().ok().copied());
        let owns = self.owns(note.found);
        let mut may_own = false;
        match stamped {
            Err(fault) => self.fail(fault),
            Ok((desired, _)) if matches!(desired.strategy, Strategy::ReadOnly) => {}
            Ok(_) if note.found && self.adopt() == Adopt::Never => {
                self.fail(
                    "the object was there before the work, and kubework.dev/adopt is never"
                        .to_owned()
                        .into(),
                );
            }
            Ok((desired, _)) if live.is_terminating() => {
                let has_run = readiness::cleans_itself_up(self.listed, &desired.statement.body)
                    && health::is_finished(live);
                if has_run || self.decision.outcome.complete {
                    self.decision.outcome.health = readiness::health_after_clean_up(note.failed);
                } else {
                    let why = live.why_still_there();
                    self.conclude(Verdict::Pending(format!(
                        "it is being deleted ({why}), and will be created again"
                    )));
                }
            }
            Ok((desired, stamp)) => {
                if let Err(fault) = self.converge(desired, stamp, live, &mut note, owns) {
                    self.fail(fault);
                }
                // An object that the work could never write must not be deleted with it.
                may_own = note.stated.is_some() && matches!(self.hold, None | Some(Hold::Complete));
            }
        }
        self.keep_owners(live, owns, may_own);
        let may_inherit =
            owns && !live.owners().is_empty() && self.target.access == Access::Granted;
        note.claimed = note.stated.is_none()
            && (self.decision.step.is_some() || may_inherit || self.may_have_written(live, &note));
        let id = &self.target.address.id;
        let only_reads = self.context.work.policy(id, None).only_reads;
        let remarks = &mut self.decision.outcome.remarks;
        remarks.was_found = note.found && !only_reads;
        remarks.is_unowned = owns && self.due.is_none() && !live.is_owned_by(&self.context.owner);
        remarks.is_shared = live.owners().iter().any(|other| *other != self.context.owner);
        remarks.has_controller = live.has_controller();
        note
    }

    /// Whether a write may have landed whose answer was lost, with the agent that sent it.
    fn may_have_written(&self, live: &Object, note: &Note) -> bool {
        let is_announced =
            |entry: &Entry| entry.uid.is_none() && entry.note.is_some() && entry.was_written();
        // One that is to be orphaned has no owner to tell by.
        let may_have_created =
            !note.found && live.owners().is_empty() && self.recorded.is_some_and(is_announced);
        // A manifest that cannot even be tried says nothing of earlier tries.
        let was_refused =
            self.desired().is_ok() && matches!(self.decision.outcome.verdict, Verdict::Failed(_));
        live.is_owned_by(&self.context.owner)
            || ((note.claimed || may_have_created) && !was_refused)
    }

    /// Gives the object this work as an owner, or takes that away. A work that lists a Namespace or
    /// CRD also ends its deferred deletion.
    fn keep_owners(&mut self, live: &Object, owns: bool, may_own: bool) {
        let is_owned = live.is_owned_by(&self.context.owner);
        let is_marked = is_holder(&self.target.address.id) && deferral::is_marked(live);
        let policy = self.context.work.policy(&self.target.address.id, Some(self.listed.options));
        let ends_deferral = match self.recorded.and_then(|entry| entry.due.as_ref()) {
            Some(Due::Deferred(_)) => policy.orphans || !policy.only_reads,
            due => due.is_some(),
        };
        let must_let_go = !owns && (is_owned || (is_marked && ends_deferral));
        // On record first: the manifest may be dropped before the work is allowed to write.
        let deferred = self.recorded.filter(|entry| is_marked && entry.is_deferred());
        self.due = must_let_go.then_some(Due::Release).or_else(|| deferred?.due.clone());
        let is_frozen = matches!(self.hold, Some(Hold::Frozen(_)));
        let is_due = (must_let_go && !is_frozen) || (may_own && (is_marked || (owns && !is_owned)));
        // A write of the content sets the owners too; whatever it misses, the next plan finds.
        if is_due && self.decision.step.is_none() {
            let mut body = live.draft();
            self.context.owner.set_on(&mut body, owns);
            deferral::unmark(&mut body);
            let verdict = self.decision.outcome.verdict.clone();
            self.take(Action::Adjust(body), Digest::of(&(live.uid(), owns)), Some(Repair::Marks));
            if verdict != Verdict::Applied {
                self.conclude(verdict);
            }
        }
    }

    /// Enforces the manifest, unless its object has run to its end.
    fn converge(
        &mut self,
        desired: &Desired,
        stamp: Stamp,
        live: &Object,
        note: &mut Note,
        owns: bool,
    ) -> Result<(), Fault> {
        let was_reported_complete =
            self.context.work.reported_condition(&self.listed.meta, COMPLETE);
        let was_applied =
            note.stated.is_some() || was_reported_complete.is_some_and(Condition::is_true);
        if was_applied
            && (self.decision.outcome.complete || matches!(self.hold, Some(Hold::Complete)))
        {
            return Ok(());
        }
        self.enforce(desired, stamp, live, note, owns)
    }
}
