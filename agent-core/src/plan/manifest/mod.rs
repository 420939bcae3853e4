//! What to do about one manifest.

mod absent;
mod note;
mod others;
mod present;
mod warnings;
mod write;

use kubework_api::ResourceIdentifier;
use kubework_api::names::FIELD_MANAGER;
use kubework_api::options::{Adopt, Warnings};
use kubework_rules::health::Health;
use kubework_rules::retention::status::Remarks;

use super::{
    Action, Again, Application, Fallbacks, ObjectStep, Outcome, Repair, Request, Stated, Verdict,
    readiness,
};
use crate::fields::{self};
use crate::model::desired::Desired;
use crate::model::digest::Digest;
use crate::model::fault::Fault;
use crate::model::history::{History, Stamp};
use crate::model::inventory::{Due, Entry};
use crate::model::live::Live;
use crate::model::object::{Object, Owner};
use crate::model::observation::{Access, Listed, Observation, Target};
use crate::model::shape::Shape;
use crate::model::work::Work;

/// Why a manifest may not be applied now.
#[derive(Clone, Debug)]
pub enum Hold {
    /// Its object may not be touched at all.
    Frozen(String),
    /// Its object may still be released.
    Waiting(String),
    /// The whole work is complete.
    Complete,
}

pub struct Context<'a> {
    pub seen: &'a Observation,
    pub work: &'a Work,
    /// Blank until the record exists, and until then no object is written.
    pub owner: Owner,
    /// Until when no object is replaced, because the spec may have come from a backup.
    pub spared_until: Option<jiff::Timestamp>,
    /// No second plan follows, so a write that prepares an apply goes into that apply's step.
    pub is_dry_run: bool,
}

pub struct Decision {
    pub outcome: Outcome,
    /// What the record must say before the step is taken.
    pub entry: Option<(ResourceIdentifier, Entry)>,
    /// Its note adds nothing but `fields` to an older one on record.
    pub is_backfill: bool,
    /// The server has yet to take up a change to the object's CRD.
    pub is_ahead_of_schema: bool,
    pub step: Option<ObjectStep>,
    pub again: Again,
}

pub fn decide(context: &Context<'_>, listed: &Listed, hold: Option<&Hold>) -> Decision {
    let outcome = Outcome {
        verdict: Verdict::Applied,
        health: Health::Progressing("it does not exist".to_owned()),
        complete: readiness::completion(context.seen, context.work, listed).unwrap_or(false),
        drift: None,
        remarks: Remarks::default(),
        warnings: Vec::new(),
        unstated: Vec::new(),
        is_cleaned_up: false,
    };
    let mut decision = Decision {
        outcome,
        entry: None,
        is_backfill: false,
        is_ahead_of_schema: false,
        step: None,
        again: Again::default(),
    };
    let target = match &listed.target {
        Ok(target) => target,
        // An earlier phase or another work may be about to bring the kind.
        Err(cause) => {
            decision.again.soon = hold.is_none();
            decision.outcome.verdict = hold.map_or(Verdict::Failed(cause.clone()), Hold::verdict);
            return decision;
        }
    };
    let recorded = context.seen.inventory.entries.get(&target.address.id);
    let mut case = Case { context, listed, target, hold, recorded, due: None, decision };
    let (uid, mut note) = match &target.live {
        Ok(Live::Present(live)) => (Some(live.uid().to_owned()), case.present(live)),
        Ok(Live::Absent(last)) => case.absent(last.as_ref()),
        Err(cause) => {
            case.decision.again.soon = true;
            case.conclude(Verdict::Failed(cause.clone()));
            return case.decision;
        }
    };
    note.phase = listed.options.phase;
    note.complete = case.decision.outcome.complete;
    note.run = target.desired.as_ref().map_or(note.run, |it| readiness::run_of(&it.statement.body));
    let entry =
        Entry { version: target.address.version.clone(), uid, note: Some(note), due: case.due };
    Decision { entry: Some((target.address.id.clone(), entry)), ..case.decision }
}

impl Hold {
    fn verdict(&self) -> Verdict {
        match self {
            Self::Frozen(why) | Self::Waiting(why) => Verdict::Pending(why.clone()),
            Self::Complete => Verdict::Finished,
        }
    }
}

/// Whether `live` was there before the work.
pub fn came_first(seen: &Observation, entry: Option<&Entry>, live: &Object) -> bool {
    let record_created =
        seen.record.as_ref().and_then(|record| record.metadata.creation_timestamp.as_ref());
    let predates_record = record_created.is_none_or(|created| live.created() < Some(created.0));
    match entry {
        Some(Entry { uid: Some(uid), note: Some(note), .. }) if uid == live.uid() => note.found,
        Some(Entry { uid: Some(uid), note: None, .. }) if uid == live.uid() => predates_record,
        // Another work made it, or this one did and was interrupted before it could say so.
        _ if !live.owners().is_empty() => false,
        Some(Entry { uid: None, .. }) => {
            predates_record || !fields::is_written_by(live, FIELD_MANAGER)
        }
        _ => true,
    }
}

/// Why a step has to wait.
pub struct Restraint {
    pub message: String,
    pub is_error: bool,
    pub may_pass: bool,
    pub again: Again,
}

/// Holds a step back while its last try, or a fight over its object, is still fresh.
pub fn restraint(history: &History, step: &ObjectStep, now: jiff::Timestamp) -> Option<Restraint> {
    let failure =
        history.failure_of(&step.action).filter(|failure| failure.attempt == step.attempt);
    if let Some(failure) = failure.filter(|failure| now < failure.retry_at) {
        let message = match failure.is_conflict {
            true => "others keep writing it first, so it is tried again".to_owned(),
            false => failure.message.clone(),
        };
        let again = Again::at(failure.retry_at);
        return Some(Restraint {
            message,
            is_error: !failure.is_conflict,
            may_pass: failure.may_pass,
            again,
        });
    }
    let fight = history.fight.filter(|fight| fight.is_open() && now < fight.rest_until)?;
    let what = step.repair.as_ref()?.description();
    let message = format!("it {what} again and again, so repairs are spaced out");
    Some(Restraint { message, is_error: true, may_pass: false, again: Again::at(fight.rest_until) })
}

/// One manifest under consideration, with the decision so far.
struct Case<'a> {
    context: &'a Context<'a>,
    listed: &'a Listed,
    target: &'a Target,
    hold: Option<&'a Hold>,
    recorded: Option<&'a Entry>,
    due: Option<Due>,
    decision: Decision,
}

impl<'a> Case<'a> {
    fn application(
        &self,
        (stamp, fields): (Stamp, Shape),
        owns: bool,
        mut request: Request,
        mut fallbacks: Fallbacks,
    ) -> Box<Application> {
        for request in [&mut request].into_iter().chain(fallbacks.requests()) {
            self.context.owner.set_on(&mut request.body, owns);
        }
        let mut application = Application {
            request,
            fallbacks,
            is_strict: self.is_strict(),
            takeover: None,
            existing: None,
            replacement: None,
            vetting: None,
            stated: Stated { stamp, fields, schema: self.schema() },
            undoes: Vec::new(),
        };
        application.vetting = self.vetter().map(|user| (user, application.whole_body()));
        Box::new(application)
    }

    /// An access review cannot tell whether a role or binding grants more than its author has. So the
    /// author has to be able to create the whole object, with what the manifest leaves open.
    fn vetter(&self) -> Option<String> {
        let executor = self.context.work.resource.spec.executor.as_ref()?.service_account()?;
        (self.target.address.id.group == "rbac.authorization.k8s.io").then(|| executor.username())
    }

    fn desired(&self) -> Result<&'a Desired, Fault> {
        match &self.target.access {
            Access::Denied { message, .. } => Err(message.clone().into()),
            Access::Granted | Access::WithoutDelete => {
                self.target.desired.as_ref().map_err(Fault::clone)
            }
        }
    }

    fn is_strict(&self) -> bool {
        self.context.work.writing.warnings == Warnings::Error
    }

    /// Changes with the spec of the object's CRD, if that was looked at.
    fn schema(&self) -> Option<Digest> {
        let crd = self.target.definition.as_ref()?;
        Some(Digest::of(&(crd.uid(), &crd["metadata"]["generation"])))
    }

    fn adopt(&self) -> Adopt {
        self.context.work.adopt(Some(self.listed.options))
    }

    /// Whether the object should carry this work's owner reference, and so go with it.
    fn owns(&self, found: bool) -> bool {
        let policy = self.context.work.policy(&self.target.address.id, Some(self.listed.options));
        !policy.keeps(found.into()).is_yes()
    }

    fn is_reported_applied(&self) -> bool {
        self.context.work.reported_applied(&self.listed.meta) == Some(true)
    }

    fn take(&mut self, action: Action, attempt: Digest, repair: Option<Repair>) {
        let address = self.target.address.clone();
        let step = ObjectStep { address, action, attempt, repair, departure: None };
        match restraint(&self.target.history, &step, self.context.seen.now) {
            Some(Restraint { message, is_error, may_pass, again }) => {
                self.decision.again.include(again);
                self.conclude(match is_error {
                    true => Verdict::Failed(Fault::new(message, may_pass)),
                    false => Verdict::Pending(message),
                });
            }
            None => {
                self.decision.step = Some(step);
                self.conclude(Verdict::Pending("it is being written".to_owned()));
            }
        }
    }

    /// A manifest that is held back has not failed yet: what comes before it may mend the fault.
    fn fail(&mut self, fault: Fault) {
        self.decision.again.soon |= fault.is_pending();
        let verdict = if fault.is_pending() {
            Verdict::Pending(fault.message)
        } else {
            Verdict::Failed(fault)
        };
        self.conclude(self.hold.map_or(verdict, Hold::verdict));
    }

    fn conclude(&mut self, verdict: Verdict) {
        self.decision.outcome.verdict = verdict;
    }
}
