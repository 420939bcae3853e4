//! The [parts](kubework_api::parts) of a large work, read as one work.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use kube::{Resource, ResourceExt};
use kubework_api::conditions::{self, *};
use kubework_api::parts::{self, Part};
use kubework_api::{Condition, options};
use kubework_rules::retention::status::{deferral, deferred_to};
use kubework_rules::split::Key;
use serde_json::{Value, json};

use super::{Work, WorkId};

/// These hold for the whole if they hold for any part. The others must hold for all.
const OF_ANY: [&str; 8] = [
    ADOPTED,
    APPLIED_WITH_WARNINGS,
    DELETING,
    DRIFTED,
    RECONCILING,
    RETAINED,
    STALLED,
    UNSTATED_FIELDS,
];
/// A part that has none of these has not reported.
const OF_EACH: [&str; 3] = [APPLIED, AVAILABLE, READY];
const INCOMPLETE: &str = "PartsIncomplete";

impl Work {
    /// The whole work that a stored one is, or is a part of.
    pub(crate) fn whole(&self) -> WorkId {
        let id = self.id();
        WorkId { name: Part::of(self.meta()).map_or(id.name, |part| part.whole), ..id }
    }

    /// Whether the hub may have other parts of it. The label comes before the first of them, and stays.
    pub(crate) fn may_have_parts(&self) -> bool {
        self.labels().contains_key(parts::LABEL)
    }

    /// Its number as a part.
    pub(crate) fn number(&self) -> usize {
        Part::of(self.meta()).map_or(0, |part| part.number)
    }

    /// Why it is not stored whole, as after a command that was interrupted.
    pub(crate) fn gap(&self) -> Option<String> {
        gap(self.stored())
    }

    /// Whether a part of its own revision has never arrived.
    pub(crate) fn lacks_part(&self) -> bool {
        let own = self.stored().first().and_then(|first| Part::of(first.meta()));
        own.is_some_and(|own| {
            own.names().any(|name| self.stored().iter().all(|it| it.id().name != name))
        })
    }

    /// One work of all that are stored for it.
    pub(crate) fn join(mut all: Vec<Self>) -> Option<Self> {
        all.sort_by_key(Self::number);
        if all.len() == 1 && Part::of(all[0].meta()).is_none() {
            return all.pop();
        }
        let first = all.first()?;
        // One that a newer revision has no use for is only waiting to go.
        let names = Part::of(first.meta())
            .map(|part| BTreeSet::from_iter(part.names()))
            .unwrap_or_default();
        let counts = |it: &&Self| {
            it.number() == first.number() || !it.is_deleting() || names.contains(&it.id().name)
        };
        let mut parts = Vec::from_iter(all.iter().filter(counts).cloned());
        parts.sort_by_key(|it| (revision(it) != revision(first), it.number()));
        let (parts, listed): (Vec<_>, Vec<_>) = parts.into_iter().map(Self::take_manifests).unzip();

        let (mut json, mut seen) = (parts.first()?.json().clone(), HashSet::new());
        let (mut manifests, mut statuses) = (Vec::new(), Vec::new());
        let generation = all.iter().filter_map(|it| it.meta().generation).sum::<i64>();
        for (part, own) in parts.iter().zip(listed) {
            let (own, earlier) = (own.into_iter().enumerate(), seen.clone());
            let places = BTreeMap::from_iter(
                own.filter(|(_, it)| !earlier.contains(&Key::of_json(it))).map(|(at, it)| {
                    seen.insert(Key::of_json(&it));
                    manifests.push(it);
                    (at as u64, manifests.len() - 1)
                }),
            );
            for status in part.json()["status"]["resourceStatus"]["manifests"]
                .as_array()
                .into_iter()
                .flatten()
            {
                let mut status = status.clone();
                if let Some(ordinal) = status.pointer_mut("/resourceMeta/ordinal") {
                    *ordinal = ordinal
                        .as_u64()
                        .and_then(|at| places.get(&at))
                        .map_or(ordinal.clone(), |at| (*at).into());
                }
                let conditions = status
                    .get_mut("conditions")
                    .and_then(Value::as_array_mut)
                    .into_iter()
                    .flatten();
                for observed in conditions.filter_map(|it| it.get_mut("observedGeneration")) {
                    *observed = (generation
                        - i64::from(observed.as_i64() != part.meta().generation))
                    .into();
                }
                statuses.push(status);
            }
        }
        json["spec"]["workload"] = Value::from_iter([("manifests", manifests)]);
        json["status"] = json!({"conditions": merge(&parts, gap(&all), generation), "resourceStatus": {"manifests": statuses}});
        join_metadata(&mut json["metadata"], &all, generation);
        Some(Self::from(json).with_parts(&all))
    }
}

fn join_metadata(metadata: &mut Value, all: &[Work], generation: i64) {
    let (Some(fields), Some(first)) = (metadata.as_object_mut(), all.first()) else { return };
    let finalizers = BTreeSet::from_iter(all.iter().flat_map(ResourceExt::finalizers));
    fields.extend(
        [
            ("name", json!(first.whole().name)),
            ("generation", generation.into()),
            ("finalizers", json!(finalizers)),
        ]
        .map(|(key, it)| (key.to_owned(), it)),
    );
    fields
        .get_mut("annotations")
        .and_then(Value::as_object_mut)
        .map(|it| it.remove(parts::ANNOTATION));
    if first.number() > 0 {
        // Part 0 has gone, and the identity with it.
        fields.retain(|key, _| {
            key != "uid" && (key != "deletionTimestamp" || all.iter().all(Work::is_deleting))
        });
    }
}

fn revision(part: &Work) -> Option<String> {
    Some(Part::of(part.meta())?.revision)
}

fn gap(all: &[Work]) -> Option<String> {
    let first = all.first()?;
    let options = |it: &Work| {
        options::summary(it.annotations().iter().map(|(key, value)| (&**key, &**value)))
    };
    let names =
        Part::of(first.meta()).map_or_else(|| vec![first.id().name], |part| part.names().collect());
    let mut present = all.iter().filter(|it| !it.is_deleting() || first.is_deleting());
    let differs = |it: &&Work| revision(it) != revision(first) || options(it) != options(first);
    let odd = present
        .clone()
        .find(differs)
        .map(|it| format!("the part {} is of another revision", it.id().name));
    let stored = BTreeSet::from_iter(present.by_ref().map(|it| it.id().name));
    let missing = || {
        names
            .iter()
            .find(|name| !stored.contains(*name))
            .map(|name| format!("the part {name} is missing"))
    };
    odd.or_else(missing).filter(|_| !first.is_deleting())
}

/// The conditions of the whole, which has this `generation`.
fn merge(parts: &[Work], gap: Option<String>, generation: i64) -> Vec<Condition> {
    let all =
        parts.iter().flat_map(|part| part.status.iter().flat_map(|status| &status.conditions));
    let types = BTreeSet::from_iter(all.map(|it| &*it.type_).filter(|it| *it != PART_PROGRESS));
    let one = |type_: &str| {
        let found = Vec::from_iter(parts.iter().filter_map(|part| part.condition(type_)));
        let is_current = |part: &Work| match part.condition(type_) {
            Some(_) => part.current_condition(type_).is_some(),
            None => !OF_EACH.contains(&type_),
        };
        let merged = match (type_, &gap) {
            (APPLIED | READY, Some(gap)) => {
                let reason = if type_ == READY { Stage::Pending.as_str() } else { INCOMPLETE };
                Condition {
                    last_transition_time: found[0].last_transition_time.clone(),
                    ..Condition::new(type_, false, reason, gap)
                }
            }
            (OPTIONS_OBSERVED, _) => parts[0].condition(type_)?.clone(),
            (DELETION_DEFERRED, _) => Condition {
                message: deferral(&Vec::from_iter(parts.iter().flat_map(|it| deferred_to(it))))?
                    .message,
                ..found[0].clone()
            },
            (RECONCILING, _) if types.contains(STALLED) => return None,
            (READY, _) => ready(parts, &found)?,
            _ if OF_ANY.contains(&type_) => telling(&found, true),
            _ => telling(&found, false),
        };
        Some(merged.for_generation(Some(generation - i64::from(!parts.iter().all(is_current)))))
    };
    types.iter().copied().filter_map(one).collect()
}

/// Those that have the `decisive` truth as one, or else all of them.
fn telling(found: &[&Condition], decisive: bool) -> Condition {
    let chosen = Vec::from_iter(found.iter().copied().filter(|it| it.is_true() == decisive));
    let chosen = if chosen.is_empty() { found } else { &chosen };
    let mut seen = HashSet::new();
    let messages =
        Vec::from_iter(chosen.iter().map(|it| &*it.message).filter(|it| seen.insert(*it)));
    let last_transition_time = chosen
        .iter()
        .map(|it| &it.last_transition_time)
        .max()
        .unwrap_or(&chosen[0].last_transition_time)
        .clone();
    Condition { message: messages.join("; "), last_transition_time, ..chosen[0].clone() }
}

/// That of the part which most needs attention, with the share of all objects that is ready.
fn ready(parts: &[Work], found: &[&Condition]) -> Option<Condition> {
    let is_stalled = |ready: &Condition| {
        parts.iter().any(|it| it.condition(STALLED).is_some_and(|it| it.message == ready.message))
    };
    let urgency = |it: &&&Condition| match Stage::of(it) {
        Some(Stage::Error) => u8::from(!is_stalled(it)),
        _ if it.is_true() => 4,
        _ => 2 + u8::from(it.message.contains("objects that come first")),
    };
    let mut ready = (*found.iter().min_by_key(urgency)?).clone();
    let total = parts.iter().map(|it| it.manifests().len()).sum::<usize>();
    let share = |part: &Work| {
        usize::from(part.condition(READY).and_then(conditions::percent_done).unwrap_or(0))
            * part.manifests().len()
    };
    if ready.is_true() {
        ready.message = format!("{total} objects ready, in {} parts", parts.len());
    } else if let Some(own) = conditions::percent_done(&ready) {
        let done = parts.iter().map(share).sum::<usize>() / total.max(1);
        ready.message =
            ready.message.replacen(&progress_prefix(own.into()), &progress_prefix(done), 1);
    }
    Some(ready)
}

/// Joins works as a list gives them: by cluster and name, so that a work's parts follow it closely.
#[derive(Default)]
pub(super) struct Joiner(BTreeMap<WorkId, Vec<Work>>);

impl Joiner {
    /// Takes the next one, and gives those that no later one can belong to.
    pub fn push(&mut self, work: Work) -> Vec<Work> {
        let (id, mut done) = (work.id(), Vec::new());
        while let Some(entry) = self.0.first_entry()
            && (entry.key().cluster != id.cluster
                || parts::name(&entry.key().name, 9) + "~" < id.name)
        {
            done.extend(Work::join(entry.remove()));
        }
        self.0.entry(work.whole()).or_default().push(work);
        done
    }

    pub fn finish(self) -> impl Iterator<Item = Work> {
        self.0.into_values().filter_map(Work::join)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::goal::{Goal, Verdict};

    fn part(name: &str, revision: &str, ready: Option<(&str, &str)>) -> Work {
        let manifest = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        let conditions = ready.map(|(reason, message)| {
            [
                Condition::new(APPLIED, true, "A", ""),
                Condition::new(READY, reason == "Succeeded", reason, message),
            ]
            .map(|it| it.for_generation(Some(1)))
        });
        let metadata = json!({"name": name, "generation": 1, "annotations": {parts::ANNOTATION: format!("{revision}:0,1")}});
        json!({"metadata": metadata, "spec": {"workload": {"manifests": [manifest]}}, "status": {"conditions": conditions.map_or(Vec::new(), Vec::from)}}).into()
    }

    #[test]
    fn a_whole_is_ready_only_when_every_part_of_its_revision_is() {
        let done = Some(("Succeeded", ""));
        let judge = |other: Option<Work>| {
            Goal::Ready.judge(
                Work::join(other.into_iter().chain([part("a", "new", done)]).collect()).as_ref(),
            )
        };
        assert_eq!(judge(Some(part("a.part-1", "new", done))), Verdict::Met);
        for (other, words) in [
            (None, "a.part-1 is missing"),
            (Some(part("a.part-1", "old", done)), "another revision"),
            (Some(part("a.part-1", "new", None)), "has not seen"),
            (
                Some(part("a.part-1", "new", Some(("Progressing", "0% done; waiting")))),
                "50% done; waiting",
            ),
        ] {
            let verdict = judge(other);
            assert!(
                matches!(&verdict, Verdict::Waiting { why, .. } if why.contains(words)),
                "{verdict:?}"
            );
        }
        assert_eq!(
            judge(Some(part("a.part-1", "new", Some(("Error", "no"))))),
            Verdict::Failed("no".into())
        );
    }

    #[test]
    fn a_list_is_joined_in_its_order() {
        let plain = |name| Work::from(json!({"metadata": {"name": name}}));
        let (mut joiner, mut all) = (Joiner::default(), Vec::new());
        for work in [
            part("a", "r", None),
            plain("a-b"),
            part("a.part-1", "r", None),
            plain("a.part-2"),
            plain("b"),
            plain("c"),
        ] {
            all.extend(joiner.push(work));
        }
        assert_eq!(Vec::from_iter(joiner.finish().map(|it| it.id().name)), ["c"]);
        let sizes = Vec::from_iter(
            all.iter().map(|it| format!("{} {}", it.id().name, it.manifests().len())),
        );
        assert_eq!(sizes, ["a 2", "a-b 0", "a.part-2 0", "b 0"]);
    }
}
