//! What is known of an object: its note on record, with what the last write showed.

use kubework_rules::kinds;

use super::{Case, came_first};
use crate::fields::{Difference, Stored};
use crate::model::desired::Desired;
use crate::model::history::{Receipt, Stamp};
use crate::model::inventory::Note;
use crate::model::object::Object;
use crate::model::shape::Shape;
use crate::plan::content::{self, Comparison};
use crate::plan::readiness;

impl Case<'_> {
    pub(super) fn note_on(&mut self, live: &Object, stamped: Option<(&Desired, Stamp)>) -> Note {
        let same = self.recorded.filter(|entry| entry.is_of(live));
        let stored = same.and_then(|entry| entry.note.as_ref());
        let mut note = stored.cloned().unwrap_or_default();
        let unsaved = self.target.history.unsaved.as_deref();
        match (stored, stamped) {
            (Some(old), _) if old.fields.is_some() => {}
            (Some(old), _) if let Some(unsaved) = unsaved.filter(|it| it.stated == old.stated) => {
                (note.fields, note.tolerated) = (unsaved.fields.clone(), unsaved.tolerated.clone());
            }
            (Some(old), Some((desired, stamp))) if old.stated == Some(stamp.stated) => {
                self.complete(&mut note, desired, live, &[Stored::NoEmpty, Stored::SameQuantity]);
            }
            // The other agent has applied this very manifest, so nothing has been dropped from it.
            (None, Some((desired, stamp))) if same.is_some() && self.is_reported_applied() => {
                (note.stated, note.setting) = (Some(stamp.stated), stamp.setting);
                self.complete(
                    &mut note,
                    desired,
                    live,
                    &[Stored::NoEmpty, Stored::SameQuantity, Stored::NoZero],
                );
            }
            _ => {}
        }
        let receipt =
            self.target.history.receipt.as_ref().filter(|it| it.object.uid() == live.uid());
        self.decision.is_backfill = receipt.is_none()
            && note.fields.is_some()
            && stored.is_some_and(|old| old.fields.is_none());
        note.found = self.target.was_found || came_first(self.context.seen, self.recorded, live);
        note.failed = readiness::has_failed(live);
        if let Some(receipt) = receipt {
            self.take_in(receipt, stamped, &mut note);
        }
        note
    }

    /// Fills in the note of an object that an earlier agent wrote, and whose answer nobody kept.
    /// To spare every such object a write, the ways in which the server is known to respell a
    /// built-in kind are taken on trust, this once.
    fn complete(&self, note: &mut Note, desired: &Desired, live: &Object, respellings: &[Stored]) {
        let is_built_in =
            kinds::built_in(&self.listed.meta.group, &self.listed.meta.kind).is_some();
        let is_respelt = |found: &Difference| {
            let is_text = [".data.", ".metadata.labels.", ".metadata.annotations."]
                .iter()
                .any(|it| found.field.starts_with(it));
            let is_trusted = |stored| {
                respellings.contains(&stored) && (is_built_in || stored != Stored::NoEmpty)
            };
            !is_text
                && !found.mismatches.is_empty()
                && found.mismatches.iter().all(|it| is_trusted(it.stored))
        };
        let respelt =
            Vec::from_iter(self.differences(desired, live, note).into_iter().filter(is_respelt));
        let tokens = respelt.iter().map(|found| content::token(desired, found));
        let new = Vec::from_iter(tokens.filter(|token| !note.tolerated.contains(token)));
        note.tolerated.extend(new);
        note.fields = Some(Shape::of(&desired.statement.body));
    }

    /// Whatever still differs in the server's answer is the server's own doing.
    fn take_in(&self, receipt: &Receipt, stamped: Option<(&Desired, Stamp)>, note: &mut Note) {
        note.found &= !receipt.created;
        (note.stated, note.setting) = (Some(receipt.stamp.stated), receipt.stamp.setting);
        note.fields = Some(receipt.fields.clone());
        note.warnings.clone_from(&receipt.warnings);
        note.tolerated.clear();
        if let Some((desired, _)) = stamped.filter(|(_, stamp)| *stamp == receipt.stamp) {
            let left = self.differences(desired, &receipt.object, note);
            note.tolerated = left.iter().map(|found| content::token(desired, found)).collect();
        }
        note.schema = receipt.schema.filter(|_| !note.tolerated.is_empty());
    }

    fn differences(&self, desired: &Desired, live: &Object, note: &Note) -> Vec<Difference> {
        let comparison =
            Comparison::new(self.context.work, (self.target, desired), live, note, false);
        comparison.change().ok().flatten().map(|change| change.differences).unwrap_or_default()
    }
}
