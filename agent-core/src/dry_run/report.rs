//! From a forecast and the server's answers to a report.

use std::cmp::Reverse;

use kubework_api::dry_run::{Effect, Entry, Report};
use kubework_api::{ResourceIdentifier, ResourceMeta};
use kubework_rules::retention::{self, Reason};
use serde_json::{Value, json};

use super::fields;
use crate::client::ApiError;
use crate::execute::dry_run::Answer;
use crate::model::address::definition_of;
use crate::model::desired::Strategy;
use crate::model::live::Live;
use crate::model::object::{Object, text};
use crate::model::observation::{Leaving, Listed, Observation, Target};
use crate::plan::{Forecast, Outcome, Verdict};

/// The hub stores a report beside its request, and both together in one and a half MiB.
const MOST_BYTES: usize = 512 << 10;

pub type Tried = Result<Answer, ApiError>;

pub fn failure(cause: &str) -> Report {
    let mut report = Report::default();
    report.error = Some(cause.to_owned());
    report
}

pub fn of(
    seen: &Observation,
    forecast: Forecast,
    listed: Vec<Tried>,
    leaving: Vec<Tried>,
) -> Report {
    let written =
        seen.listed.iter().zip(&listed).filter_map(|(listed, tried)| Write::of(listed, tried));
    let reporter = Reporter { seen, writes: written.collect() };
    let listed = seen.listed.iter().zip(forecast.listed).zip(&listed);
    let listed = listed.filter_map(|((listed, (outcome, step)), tried)| match step {
        Some(_) => reporter.written(listed, &outcome, tried),
        None => reporter.unwritten(listed, outcome),
    });
    let leaving = seen.leaving.iter().zip(forecast.leaving).zip(leaving);
    let leaving = leaving
        .filter_map(|((leaving, fate), tried)| departure(leaving, fate.map(|it| it.0), tried));
    let mut report = Report::default();
    (report.entries, report.delay) = (listed.chain(leaving).collect(), forecast.delay);
    fitted(report)
}

/// An object that the work would create or change, and that another may need.
struct Write<'a> {
    id: &'a ResourceIdentifier,
    is_new: bool,
    body: Object,
}

impl<'a> Write<'a> {
    fn of(listed: &'a Listed, tried: &Tried) -> Option<Self> {
        let Target { address, live, .. } = listed.target.as_ref().ok()?;
        let (live, body) = (
            live.as_ref().ok()?.present(),
            match tried {
                Ok(Answer::Written(body, _)) => body.clone(),
                // It may be waiting for yet another.
                Err(error) if error.lacks_namespace() => Value::Null,
                _ => return None,
            },
        );
        let is_same = live.is_some_and(|live| live["spec"] == body["spec"]);
        (!is_same).then(|| Self { id: &address.id, is_new: live.is_none(), body: body.into() })
    }
}

struct Reporter<'a> {
    seen: &'a Observation,
    writes: Vec<Write<'a>>,
}

impl Reporter<'_> {
    fn unwritten(&self, listed: &Listed, outcome: Outcome) -> Option<Entry> {
        let ResourceMeta { group, kind, .. } = &listed.meta;
        let definition =
            self.writes.iter().find(|it| listed.target.is_err() && it.body.defines(group, kind));
        let (effect, remark) = match (outcome.verdict, definition) {
            (Verdict::Failed(_), Some(crd)) if crd.is_new => (Effect::Create, unchecked(crd)),
            (Verdict::Failed(_), Some(crd)) => (Effect::Unknown, unchecked(crd)),
            (Verdict::Failed(fault), None) => (Effect::Refuse, fault.message),
            (Verdict::Pending(why), _) => (Effect::Unknown, why),
            (Verdict::Applied | Verdict::Finished, _) => return None,
        };
        Some(Entry::new(listed.meta.clone(), effect, [remark]))
    }

    fn written(&self, listed: &Listed, outcome: &Outcome, tried: &Tried) -> Option<Entry> {
        let target = listed.target.as_ref().ok()?;
        let live = target.live.as_ref().ok().and_then(Live::present);
        let has_written =
            self.seen.inventory.entries.get(&target.address.id).is_some_and(|it| it.was_written());
        let only_reads =
            target.desired.as_ref().is_ok_and(|it| matches!(it.strategy, Strategy::ReadOnly));
        let effect = match live {
            None => Effect::Create,
            Some(_) if has_written || only_reads => Effect::Change,
            Some(_) => Effect::Adopt,
        };
        let entry = |effect, remark| Entry::new(listed.meta.clone(), effect, remark);
        let crd = definition_of(&target.address.id)
            .and_then(|crd| self.writes.iter().find(|it| *it.id == crd.id));
        let (mut entry, stored) = match tried {
            Ok(Answer::Nothing) => {
                return (effect == Effect::Adopt).then(|| entry(effect, Vec::new()));
            }
            Ok(Answer::Deleted) => {
                let loss = (effect == Effect::Adopt)
                    .then(|| "it is not the work's, and all that it holds now is lost".to_owned());
                (entry(Effect::Replace, Vec::from_iter(loss)), None)
            }
            Ok(Answer::Written(stored, warnings)) => {
                (entry(effect, warnings.clone()), Some(stored))
            }
            Err(error) => {
                let needed = self.writes.iter().find(|it| it.is_new && error.lacks(it.id));
                return Some(
                    match needed.or(crd.filter(|_| error.is_invalid() || error.is_ill_typed())) {
                        Some(other) => entry(effect, vec![unchecked(other)]),
                        None => refusal(listed.meta.clone(), error),
                    },
                );
            }
        };
        let mut ownership = None;
        if let Some((live, stored)) = live.zip(stored) {
            (entry.before, entry.after) = fields::changed(live, stored);
            ownership =
                self.ownership(live, &stored.clone().into()).filter(|_| effect == Effect::Change);
        }
        entry.remarks.extend(ownership.map(str::to_owned));
        entry.remarks.extend(crd.map(|_| "judged by its CRD as that is now".to_owned()));
        entry.remarks.extend(
            (effect == Effect::Adopt && outcome.remarks.is_shared)
                .then(|| "another work has it too".to_owned()),
        );
        let is_news = entry.before != entry.after || crd.is_some() || ownership.is_some();
        (entry.effect != Effect::Change || is_news).then_some(entry)
    }

    fn ownership(&self, before: &Object, after: &Object) -> Option<&'static str> {
        let owner = self.seen.owner()?;
        match (before.is_owned_by(&owner), after.is_owned_by(&owner)) {
            (true, false) => Some("the work stops being its owner"),
            (false, true) => Some("the work becomes its owner"),
            _ => None,
        }
    }
}

fn unchecked(needed: &Write<'_>) -> String {
    format!("not checked, since {} comes first", needed.id)
}

fn refusal(object: ResourceMeta, error: &ApiError) -> Entry {
    let is_final = error.is_refusal() || error.is_ill_typed() || error.is_not_found();
    Entry::new(
        object,
        if is_final { Effect::Refuse } else { Effect::Unknown },
        [error.message.clone()],
    )
}

fn departure(
    leaving: &Leaving,
    verdict: Option<retention::Verdict>,
    tried: Tried,
) -> Option<Entry> {
    let ResourceIdentifier { group, resource, namespace, name } = leaving.address.id.clone();
    let kind = leaving.present().map(|live| text(&live["kind"]).to_owned()).unwrap_or_default();
    let object = ResourceMeta { group, resource, namespace, name, kind, ..ResourceMeta::default() };
    if let Err(cause) = &leaving.live {
        return Some(Entry::new(object, Effect::Unknown, [cause.clone()]));
    }
    Some(match (verdict?, tried) {
        (_, Err(error)) => refusal(object, &error),
        (retention::Verdict::Keep(why), _) => {
            let later = matches!(why, Reason::InUse(_))
                .then(|| "it is deleted once no work uses it".to_owned());
            Entry::new(object, Effect::Release, [why.to_string()].into_iter().chain(later))
        }
        _ => Entry::new(object, Effect::Delete, []),
    })
}

/// Leaves out the fields of the largest changes, as far as it must.
fn fitted(mut report: Report) -> Report {
    let size = |entry: &Entry| json!([entry.before, entry.after]).to_string().len();
    let mut total = json!(report).to_string().len();
    let mut changes = Vec::from_iter(report.entries.iter_mut().filter(|it| it.before != it.after));
    changes.sort_by_cached_key(|entry| Reverse(size(entry)));
    for entry in changes {
        if total > MOST_BYTES {
            let remark = "its changes are too large to show";
            total = total + remark.len() - size(entry);
            (entry.before, entry.after) = (Value::Null, Value::Null);
            entry.remarks.push(remark.to_owned());
        }
    }
    if total > MOST_BYTES {
        failure("the report would have over 512 KiB; ask about fewer manifests")
    } else {
        report
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_report_loses_its_largest_changes_first_and_no_entry() {
        let report = |sizes: &[usize], remark: usize| {
            let mut report = Report::default();
            for size in sizes {
                let mut entry =
                    Entry::new(ResourceMeta::default(), Effect::Change, ["a".repeat(remark)]);
                entry.after = "a".repeat(*size).into();
                report.entries.push(entry);
            }
            fitted(report)
        };
        let shown = report(&[200_000, 300_000, 100_000], 0)
            .entries
            .into_iter()
            .map(|it| it.after.is_string());
        assert_eq!(Vec::from_iter(shown), [true, false, true]);
        assert!(report(&[1], MOST_BYTES).error.is_some());
    }
}
