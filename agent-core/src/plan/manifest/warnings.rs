//! What the server said about a write or did not store of it, and when to offer that again.

use super::Case;
use crate::fields::{self, Difference, Mismatch, Stored};
use crate::model::backoff::{Backoff, later};
use crate::model::fault::Fault;
use crate::model::inventory::Note;
use crate::model::object::Object;
use crate::model::words::some_of;
use crate::plan::content::NAMED_FIELDS;
use crate::plan::{Again, Verdict};

/// API servers take up a changed CRD within seconds. These tries take half a minute.
const MOST_TRIES_AHEAD: u32 = 9;

fn mismatches(tolerated: &[Difference]) -> impl Iterator<Item = &Mismatch> {
    tolerated.iter().flat_map(|found| &found.mismatches)
}

fn is_warned_of(mismatch: &Mismatch, note: &Note) -> bool {
    let quoted = format!("\"{}\"", mismatch.field.trim_start_matches('.'));
    note.warnings.iter().any(|warning| warning.contains(&quoted))
}

impl Case<'_> {
    /// Reports on an object that is as near to its manifest as the server lets it be.
    pub(super) fn heed(&mut self, tolerated: &[Difference], note: &Note) -> Result<(), Fault> {
        if let Some(field) = self.awaited_field(tolerated, note) {
            let wait = later(
                self.context.seen.now,
                Backoff::TRANSIENT.after(self.target.history.ahead_of_schema),
            );
            self.decision.again.include(Again::at(wait));
            self.decision.is_ahead_of_schema = true;
            self.conclude(Verdict::Pending(format!(
                "the server has yet to take up {field} from the CRD"
            )));
            return Ok(());
        }
        let fields = |stored: Stored, what: &str| {
            let all =
                mismatches(tolerated).filter(|it| it.stored == stored && !is_warned_of(it, note));
            let all = Vec::from_iter(all.map(|mismatch| &mismatch.field));
            (!all.is_empty())
                .then(|| format!("the server {what} {}", some_of(&all, NAMED_FIELDS, ", ")))
        };
        let mut warnings = note.warnings.clone();
        warnings.extend(fields(Stored::Nothing, "did not store"));
        let fault = (self.is_strict() && !warnings.is_empty()).then(|| warnings.join("; "));
        // That is what admission is for, and so no fault.
        warnings.extend(fields(Stored::Another, "stored another value for"));
        self.decision.outcome.warnings = warnings;
        fault
            .map_or(Ok(()), |fault| Err(format!("{fault} (kubework.dev/warnings is error)").into()))
    }

    /// A field that the CRD has, and that the server nonetheless called unknown.
    fn awaited_field<'d>(&self, tolerated: &'d [Difference], note: &Note) -> Option<&'d str> {
        let crd = self.target.definition.as_ref().filter(|_| self.hold.is_none())?;
        let is_awaited = |it: &&Mismatch| {
            is_warned_of(it, note) && fields::declares(crd, &self.target.address.version, &it.field)
        };
        let awaited =
            mismatches(tolerated).find(is_awaited).map(|mismatch| mismatch.field.as_str());
        awaited.filter(|_| self.target.history.ahead_of_schema < MOST_TRIES_AHEAD)
    }

    /// Whether the server may now store what it once did not. It is asked at most once a reconcile.
    pub(super) fn should_ask_again(&self, tolerated: &[Difference], note: &mut Note) -> bool {
        let history = &self.target.history;
        // A value that a webhook rewrote is not offered again: a tag may resolve to another image by now.
        let lacking = || mismatches(tolerated).filter(|it| it.stored == Stored::Nothing);
        // The first sight of the CRD says nothing new. If it has the field, that is seen below.
        if !tolerated.is_empty() && !self.decision.is_backfill {
            note.schema = note.schema.or(self.schema());
        }
        let is_new_schema =
            self.schema().is_some_and(|schema| note.schema.is_some_and(|old| old != schema));
        let is_declared = |crd: &Object| {
            lacking().any(|it| fields::declares(crd, &self.target.address.version, &it.field))
        };
        // The first release kept no warnings, and never asked again.
        let is_overdue =
            self.decision.is_backfill && self.target.definition.as_ref().is_some_and(is_declared);
        let is_due = is_new_schema
            || is_overdue
            || (history.is_to_be_asked
                && (lacking().next().is_some() || (self.is_strict() && !note.warnings.is_empty())))
            || self.awaited_field(tolerated, note).is_some();
        is_due && history.receipt.is_none() && self.hold.is_none()
    }
}
