//! What to do about one manifest.

use kubework_api::conditions::{AVAILABLE, COMPLETE};
use kubework_api::names::{FIELD_MANAGER, SERVER_METADATA};
use kubework_api::options::{Adopt, Drift};
use kubework_api::{Condition, ResourceIdentifier, UpdateStrategyType};
use kubework_rules::health::{self, Health};
use serde_json::Value;

use super::content::{self, Change};
use super::{
    Action, Again, Application, ObjectStep, Outcome, Repair, Request, Verb, Verdict, Version,
    readiness,
};
use crate::address::{is_container, is_secret};
use crate::cache::Sighting;
use crate::digest::Digest;
use crate::fields;
use crate::inventory::{Entry, Note};
use crate::memory::{History, Stamp};
use crate::object::{Object, Owner};
use crate::observation::{Access, Fault, Listed, Observation, Strategy, Target, Wish, Work};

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
}

pub struct Decision {
    pub outcome: Outcome,
    /// What the record must say before the step is taken.
    pub entry: Option<(ResourceIdentifier, Entry)>,
    pub step: Option<ObjectStep>,
    pub again: Again,
}

pub fn decide(context: &Context<'_>, listed: &Listed, hold: Option<&Hold>) -> Decision {
    let outcome = Outcome {
        verdict: Verdict::Applied,
        health: Health::Progressing("it does not exist".to_owned()),
        complete: readiness::completion(context.seen, context.work, listed).unwrap_or(false),
        drift: None,
    };
    let mut decision = Decision { outcome, entry: None, step: None, again: Again::default() };
    let target = match &listed.target {
        Ok(target) => target,
        // An earlier phase or another work may be about to bring the kind.
        Err(cause) => {
            decision.again.soon = hold.is_none();
            decision.outcome.verdict =
                hold.map_or(Verdict::Failed(cause.clone().into()), Hold::verdict);
            return decision;
        }
    };
    let recorded = context.seen.inventory.entries.get(&target.address.id);
    let mut case = Case { context, listed, target, hold, recorded, decision };
    let (uid, mut note) = match &target.live {
        Ok(Sighting::Present(live)) => (Some(live.uid().to_owned()), case.present(live)),
        Ok(Sighting::Absent(last)) => case.absent(last.as_ref()),
        Err(cause) => {
            case.decision.again.soon = true;
            case.conclude(Verdict::Failed(cause.clone().into()));
            return case.decision;
        }
    };
    note.phase = listed.options.phase;
    note.complete = case.decision.outcome.complete;
    let entry = Entry { version: target.address.version.clone(), uid, note: Some(note) };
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

/// Holds a step back while its last try, or a fight over its object, is still fresh.
pub fn restraint(
    history: &History,
    step: &ObjectStep,
    now: jiff::Timestamp,
) -> Option<(String, Again)> {
    let setback = history.setback.as_ref().filter(|setback| setback.attempt == step.attempt);
    if let Some(setback) = setback.filter(|setback| now < setback.retry_at) {
        return Some((setback.message.clone(), Again::at(setback.retry_at)));
    }
    let fight = history.fight.filter(|fight| fight.is_open() && now < fight.rest_until)?;
    let what = step.repair.as_ref()?.description();
    Some((
        format!("it {what} again and again, so repairs are spaced out"),
        Again::at(fight.rest_until),
    ))
}

struct Case<'a> {
    context: &'a Context<'a>,
    listed: &'a Listed,
    target: &'a Target,
    hold: Option<&'a Hold>,
    recorded: Option<&'a Entry>,
    decision: Decision,
}

impl<'a> Case<'a> {
    /// Gives the UID to keep on record, if any, and the note.
    fn absent(&mut self, last: Option<&Object>) -> (Option<String>, Note) {
        let old = self.recorded.and_then(|entry| entry.note.clone()).unwrap_or_default();
        let failed = last.map_or(old.failed, |last| readiness::has_failed(last));
        let done = readiness::health_after_clean_up(failed);
        if self.decision.outcome.complete {
            self.decision.outcome.health = done;
            return (None, Note { failed, ..Note::default() });
        }
        let wish = match self.wish() {
            Ok(wish) if !matches!(wish.strategy, Strategy::ReadOnly) => wish,
            Ok(_) => return (None, Note::default()),
            Err(fault) => {
                self.fail(fault);
                return (self.recorded.and_then(|entry| entry.uid.clone()), old);
            }
        };
        let stamp = content::stamp(self.context.work, self.target, wish);
        let written = self.recorded.filter(|entry| match &entry.note {
            Some(note) => note.stated == Some(stamp.stated),
            None => self.is_reported_applied(),
        });
        // A Job that is cleaned up at once may come and go before its UID is on record.
        let receipt = self.target.history.receipt.as_ref().filter(|receipt| receipt.stamp == stamp);
        let uid = receipt
            .map(|receipt| receipt.object.uid().to_owned())
            .or(written.and_then(|e| e.uid.clone()));
        let note = Note { stated: Some(stamp.stated), setting: stamp.setting, ..Note::default() };
        if uid.is_some() {
            // Unless it was seen to go unfinished, it has run: twice would be worse than never.
            let has_run = last.is_none_or(|last| health::is_finished(last));
            if has_run && readiness::cleans_itself_up(self.listed, &wish.statement.body) {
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
        } else if let Some(fault) = content::overruled(self.target, wish, None) {
            self.conclude(Verdict::Failed(fault));
        } else {
            let was_there = self.context.work.reported_condition(&self.listed.meta, AVAILABLE);
            let is_repair = (self.is_reported_applied()
                && was_there.is_some_and(Condition::is_true))
                || receipt.is_some_and(|receipt| receipt.created)
                || self.target.history.fight.is_some();
            let (request, fallback) = content::creation(wish);
            let application = self.application(stamp, self.owns(false), request, fallback);
            let repair = is_repair.then(|| Repair::Drift("was deleted".to_owned()));
            self.take(Action::Apply(application), Digest::of(&stamp), repair);
        }
        (None, note)
    }

    fn present(&mut self, live: &Object) -> Note {
        self.decision.outcome.health = readiness::health(self.context.work, self.target);
        let stamped =
            self.wish().map(|wish| (wish, content::stamp(self.context.work, self.target, wish)));
        let mut note = self.note_on(live, stamped.as_ref().ok().copied());
        let owns = self.owns(note.found);
        let is_owned = live.is_owned_by(&self.context.owner);
        let mut may_own = false;
        match stamped {
            Err(fault) => self.fail(fault),
            Ok((wish, _)) if matches!(wish.strategy, Strategy::ReadOnly) => {}
            Ok(_) if note.found && self.adopt() == Adopt::Never => {
                self.fail(
                    "the object was there before the work, and kubework.dev/adopt is never"
                        .to_owned()
                        .into(),
                );
            }
            Ok((wish, _)) if live.is_terminating() => {
                let has_run = readiness::cleans_itself_up(self.listed, &wish.statement.body)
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
            Ok((wish, stamp)) => {
                if let Err(fault) = self.converge(wish, stamp, live, &mut note, owns) {
                    self.fail(fault);
                }
                // An object that the work could never write must not be deleted with it.
                may_own = note.stated.is_some() && matches!(self.hold, None | Some(Hold::Complete));
            }
        }
        let is_frozen = matches!(self.hold, Some(Hold::Frozen(_)));
        // A write of the content sets the owners too; whatever it misses, the next plan finds.
        let is_due = if is_owned { !owns && !is_frozen } else { owns && may_own };
        if is_due && self.decision.step.is_none() {
            let mut body = live.draft();
            self.context.owner.set_on(&mut body, owns);
            let verdict = self.decision.outcome.verdict.clone();
            self.take(Action::Adjust(body), Digest::of(&(live.uid(), owns)), Some(Repair::Marks));
            if verdict != Verdict::Applied {
                self.conclude(verdict);
            }
        }
        note
    }

    /// Writes the manifest, unless the object is as stated or must be left as it is.
    fn converge(
        &mut self,
        wish: &Wish,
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
        let restated = (note.stated, note.setting) != (Some(stamp.stated), stamp.setting);
        let Some(mut change) = content::change(self.target, wish, live, restated)? else {
            note.stated.get_or_insert(stamp.stated);
            note.setting = stamp.setting;
            return Ok(());
        };
        if let Some(fault) = content::overruled(self.target, wish, Some(live)) {
            return Err(fault);
        }
        if !restated {
            change
                .differences
                .retain(|found| !note.tolerated.contains(&content::token(wish, found)));
        }
        // Only the server can tell what a changed apply would drop.
        let must_apply = restated && matches!(wish.strategy, Strategy::ServerSide { .. });
        if change.differences.is_empty() && !must_apply {
            if restated {
                (note.stated, note.setting, note.tolerated) =
                    (Some(stamp.stated), stamp.setting, Vec::new());
            }
            return Ok(());
        }
        let drift = (!restated).then(|| content::describe(&change.differences, live));
        if drift.is_some() && self.context.work.options.drift == Drift::Report {
            self.decision.outcome.drift = drift;
        } else if let Some(hold) = self.hold {
            self.conclude(hold.verdict());
        } else {
            self.write(wish, stamp, live, change, owns, drift);
        }
        Ok(())
    }

    fn write(
        &mut self,
        wish: &Wish,
        stamp: Stamp,
        live: &Object,
        change: Change,
        owns: bool,
        drift: Option<String>,
    ) {
        let fingerprints: Vec<_> =
            change.differences.iter().map(|found| found.fingerprint).collect();
        let attempt = Digest::of(&(stamp, live.uid(), fingerprints));
        if let Some(body) = change.preparation {
            return self.take(
                Action::Adjust(body),
                attempt,
                Some(drift.map_or(Repair::Marks, Repair::Drift)),
            );
        }
        let mut application = self.application(stamp, owns, change.request, change.fallback);
        application.existing = Some(Version::of(live));
        let id = &self.target.address.id;
        let secret_type = |secret: &Value| secret["type"].as_str().unwrap_or("Opaque").to_owned();
        let is_retyped = is_secret(id) && secret_type(&wish.statement.body) != secret_type(live);
        let may_delete = self.target.access == Access::Granted && !is_container(id);
        if may_delete && (self.listed.options.recreate || is_retyped) {
            application.replacement = Some(wish.statement.body.clone());
        }
        self.take(Action::Apply(application), attempt, drift.map(Repair::Drift));
    }

    fn application(
        &self,
        stamp: Stamp,
        owns: bool,
        mut request: Request,
        mut fallback: Option<Request>,
    ) -> Box<Application> {
        for request in [&mut request].into_iter().chain(&mut fallback) {
            self.context.owner.set_on(&mut request.body, owns);
        }
        // An access review cannot tell whether a role or binding grants more than its author has.
        // What counts is the whole object as it would be stored, with what the manifest leaves open.
        let whole = || {
            let is_partial = matches!(request.verb, Verb::Apply { .. });
            let mut body =
                fallback.as_ref().filter(|_| is_partial).unwrap_or(&request).body.clone();
            if let Some(metadata) = body["metadata"].as_object_mut() {
                metadata.retain(|key, _| !SERVER_METADATA.contains(&key.as_str()));
            }
            body
        };
        let executor =
            self.context.work.resource.spec.executor.as_ref().and_then(|e| e.service_account());
        let vetting = executor
            .filter(|_| self.target.address.id.group == "rbac.authorization.k8s.io")
            .map(|account| (account.username(), whole()));
        Box::new(Application {
            request,
            fallback,
            existing: None,
            replacement: None,
            vetting,
            stamp,
        })
    }

    /// What is known of this incarnation of the object, with what the last write showed.
    fn note_on(&self, live: &Object, stamped: Option<(&Wish, Stamp)>) -> Note {
        let same = self.recorded.filter(|entry| entry.uid.as_deref() == Some(live.uid()));
        let mut note = match (same.map(|entry| &entry.note), stamped) {
            (Some(Some(note)), _) => note.clone(),
            // The other agent has applied this very manifest, so nothing has been dropped from it.
            (Some(None), Some((_, stamp))) if self.is_reported_applied() => {
                Note { stated: Some(stamp.stated), setting: stamp.setting, ..Note::default() }
            }
            _ => Note::default(),
        };
        note.found = came_first(self.context.seen, self.recorded, live);
        note.failed = readiness::has_failed(live);
        let receipt = self.target.history.receipt.as_ref();
        if let Some(receipt) = receipt.filter(|receipt| receipt.object.uid() == live.uid()) {
            note.found &= !receipt.created;
            (note.stated, note.setting) = (Some(receipt.stamp.stated), receipt.stamp.setting);
            note.tolerated.clear();
            if let Some((wish, _)) = stamped.filter(|(_, stamp)| *stamp == receipt.stamp)
                && let Ok(Some(left)) = content::change(self.target, wish, &receipt.object, false)
            {
                note.tolerated
                    .extend(left.differences.iter().map(|found| content::token(wish, found)));
            }
        }
        note
    }

    fn wish(&self) -> Result<&'a Wish, Fault> {
        match &self.target.access {
            Access::Denied { message, .. } => Err(message.clone().into()),
            Access::Granted | Access::WithoutDelete => {
                self.target.wish.as_ref().map_err(Fault::clone)
            }
        }
    }

    fn adopt(&self) -> Adopt {
        self.listed.options.adopt.unwrap_or(self.context.work.options.adopt)
    }

    /// Whether the object should carry this work's owner reference, and so go with it.
    fn owns(&self, found: bool) -> bool {
        let (work, id) = (self.context.work, &self.target.address.id);
        !work.resource.spec.orphans(id)
            && work.config(id).strategy_type() != UpdateStrategyType::ReadOnly
            && (!found || self.adopt() == Adopt::Always)
    }

    fn is_reported_applied(&self) -> bool {
        self.context.work.reported_applied(&self.listed.meta) == Some(true)
    }

    fn take(&mut self, action: Action, attempt: Digest, repair: Option<Repair>) {
        let step = ObjectStep { address: self.target.address.clone(), action, attempt, repair };
        match restraint(&self.target.history, &step, self.context.seen.now) {
            Some((message, again)) => {
                self.decision.again.include(again);
                self.conclude(Verdict::Failed(message.into()));
            }
            None => {
                self.decision.step = Some(step);
                self.conclude(Verdict::Pending("it is being written".to_owned()));
            }
        }
    }

    /// A manifest that is held back has not failed yet: what comes before it may mend the fault.
    fn fail(&mut self, fault: Fault) {
        self.conclude(self.hold.map_or(Verdict::Failed(fault), Hold::verdict));
    }

    fn conclude(&mut self, verdict: Verdict) {
        self.decision.outcome.verdict = verdict;
    }
}
