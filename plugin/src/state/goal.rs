//! What a command may wait for, and whether a work has got there.

use std::fmt;
use std::str::FromStr;

use kubework_api::ConditionStatus;
use kubework_api::conditions::{self, APPLIED, AVAILABLE, READY, RECONCILING, Stage};

use super::selector::Selector;
use super::{diagnosis, objects};
use crate::hub::Work;

/// A state of a work. Only status of its current generation counts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Goal {
    /// Applied and Available.
    Available,
    /// Ready; an error that cannot pass by itself ends the wait.
    Ready,
    /// A condition with this status.
    Condition(String, ConditionStatus),
    /// Each chosen object that reports the value of this name reports this text, and one does.
    Feedback {
        /// Which objects count.
        objects: Selector,
        /// The value's name.
        name: String,
        /// Its text.
        value: String,
    },
    /// The agent will leave the objects behind, as the spec now says.
    Orphaned,
    /// The work is gone.
    Deleted,
}

/// How a work stands to a goal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It is there.
    Met,
    /// Not yet.
    Waiting {
        /// The share that is done.
        percent: u8,
        /// What is missing.
        why: String,
    },
    /// Waiting longer is of no use.
    Failed(String),
}

impl Goal {
    /// Judges a work, or its absence.
    pub fn judge(&self, work: Option<&Work>) -> Verdict {
        let work = match (self, work) {
            (Self::Deleted, None) => return Verdict::Met,
            (_, None) => return Verdict::Failed("there is no such work".to_owned()),
            (_, Some(work)) => work,
        };
        if work.is_deleting() && !matches!(self, Self::Deleted | Self::Condition(..)) {
            return Verdict::Failed("the work is being deleted".to_owned());
        }
        if *self == Self::Orphaned
            && let Err(why) = still_orphans(work)
        {
            return Verdict::Failed(why.to_owned());
        }
        let holds = |name| work.current_condition(name).is_some_and(|c| c.is_true());
        let ready = work.current_condition(READY);
        let missing = match self {
            Self::Available
                if holds(APPLIED) && holds(AVAILABLE) && diagnosis::silence(work).is_none() =>
            {
                return Verdict::Met;
            }
            Self::Ready if holds(READY) => return Verdict::Met,
            Self::Ready => match ready {
                Some(ready) if Stage::of(ready) == Some(Stage::Error) && !holds(RECONCILING) => {
                    return Verdict::Failed(ready.message.clone());
                }
                Some(ready) => Some(ready.message.clone()),
                None if work.condition(READY).is_none() => Some(
                    "the agent reports no Ready condition, as Open Cluster Management's does not"
                        .to_owned(),
                ),
                None => None,
            },
            // Open Cluster Management's agent lets go of an object only when it applies it with
            // success. Ours, known by its stages, decides from the newest spec when it deletes.
            Self::Orphaned if holds(APPLIED) || ready.and_then(Stage::of).is_some() => {
                return Verdict::Met;
            }
            Self::Condition(name, status) => match condition(work, name, *status) {
                Ok(()) => return Verdict::Met,
                Err(why) => Some(why),
            },
            Self::Feedback { objects, name, value } => match feedback(work, objects, name, value) {
                Ok(()) if work.current_condition(AVAILABLE).is_some() => return Verdict::Met,
                other => other.err(),
            },
            Self::Deleted if !work.is_deleting() => {
                return Verdict::Waiting { percent: 0, why: "nobody has deleted it".to_owned() };
            }
            Self::Available | Self::Orphaned | Self::Deleted => None,
        };
        let why = match missing {
            Some(missing) => diagnosis::silence(work).unwrap_or(missing),
            None => diagnosis::of(work).join(" "),
        };
        let why = if why.is_empty() { "the agent has yet to report on it".to_owned() } else { why };
        let percent = ready.filter(|ready| !ready.is_true()).and_then(conditions::percent_done);
        Verdict::Waiting { percent: percent.unwrap_or_default(), why }
    }
}

/// Whatever manages a work may undo the policy that `delete --orphan` has set.
pub fn still_orphans(work: &Work) -> Result<(), &'static str> {
    if work.json()["spec"]["deleteOption"]["propagationPolicy"] == "Orphan" {
        return Ok(());
    }
    Err(
        "something has undone the policy Orphan; set it in whatever manages the work, such as Git or a replica set",
    )
}

fn condition(work: &Work, name: &str, status: ConditionStatus) -> Result<(), String> {
    let mut all = work.status.iter().flat_map(|status| &status.conditions);
    let found = all
        .find(|c| c.type_.eq_ignore_ascii_case(name))
        .ok_or(format!("there is no condition {name}"))?;
    // Another controller's condition may name no generation, and then cannot be stale.
    if found.observed_generation.is_some() && work.current_condition(&found.type_).is_none() {
        return Err(format!("{} is stale", found.type_));
    }
    if found.status != status {
        return Err(format!("{} is {}: {}", found.type_, found.status, found.message));
    }
    Ok(())
}

fn feedback(work: &Work, selector: &Selector, name: &str, wanted: &str) -> Result<(), String> {
    let mut outcome = Err(format!("no object reports {name}"));
    for object in objects::of(work).iter().filter(|object| selector.matches(object)) {
        match object.feedback().iter().find(|value| value.name == name) {
            Some(value) if value.field_value.to_string() == wanted => outcome = Ok(()),
            Some(value) => return Err(format!("{object} reports {name}={}", value.field_value)),
            None => {}
        }
    }
    outcome
}

/// Parses the value of `--for`.
impl FromStr for Goal {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.splitn(3, '=').collect::<Vec<_>>()[..] {
            ["available"] => Ok(Self::Available),
            ["ready"] => Ok(Self::Ready),
            ["delete"] => Ok(Self::Deleted),
            ["condition", name] if !name.is_empty() => Ok(Self::Condition(name.to_owned(), ConditionStatus::True)),
            ["condition", name, status] => [ConditionStatus::True, ConditionStatus::False, ConditionStatus::Unknown]
                .into_iter()
                .find(|known| known.to_string().eq_ignore_ascii_case(status))
                .map(|status| Self::Condition(name.to_owned(), status))
                .ok_or("a condition is True, False or Unknown".to_owned()),
            ["feedback", name, value] => {
                let (objects, name) = name.rsplit_once(':').unwrap_or(("*", name));
                Ok(Self::Feedback { objects: objects.parse()?, name: name.to_owned(), value: value.to_owned() })
            }
            _ => Err("expected available, ready, delete, condition=TYPE[=STATUS] or feedback=[OBJECT:]NAME=VALUE".to_owned()),
        }
    }
}

/// Reads as what the work is, once the goal is met.
impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Available => write!(f, "available"),
            Self::Ready => write!(f, "ready"),
            Self::Condition(name, status) => write!(f, "{name}={status}"),
            Self::Feedback { name, value, .. } => write!(f, "{name}={value}"),
            Self::Orphaned => write!(f, "orphaned"),
            Self::Deleted => write!(f, "deleted"),
        }
    }
}

#[cfg(test)]
mod tests {
    use kubework_api::Condition;
    use serde_json::json;

    use super::*;

    fn judge(goal: &Goal, generation: i64, conditions: &[(&str, bool, &str, &str)]) -> Verdict {
        let conditions: Vec<Condition> = conditions
            .iter()
            .map(|&(name, holds, reason, message)| {
                Condition::new(name, holds, reason, message).for_generation(Some(1))
            })
            .collect();
        let work = json!({"metadata": {"generation": generation},
            "spec": {"deleteOption": {"propagationPolicy": "Orphan"}},
            "status": {"conditions": conditions}});
        goal.judge(Some(&work.into()))
    }

    const DONE: [(&str, bool, &str, &str); 3] =
        [(APPLIED, true, "A", ""), (AVAILABLE, true, "A", ""), (READY, true, "Succeeded", "")];

    #[test]
    fn only_the_current_generation_counts() {
        for goal in
            [Goal::Available, Goal::Ready, Goal::Orphaned, "condition=applied".parse().unwrap()]
        {
            assert_eq!(judge(&goal, 1, &DONE), Verdict::Met);
            assert!(matches!(judge(&goal, 2, &DONE), Verdict::Waiting { .. }), "{goal}");
        }
    }

    #[test]
    fn a_verdict_on_other_annotations_is_not_trusted() {
        let before_resume =
            [DONE[0], DONE[1], DONE[2], (conditions::OPTIONS_OBSERVED, true, "A", "suspend=true")];
        for goal in [Goal::Ready, Goal::Available] {
            assert!(matches!(judge(&goal, 1, &before_resume), Verdict::Waiting { .. }));
        }
    }

    #[test]
    fn readiness_shows_progress_and_fails_early() {
        let verdict = judge(&Goal::Ready, 1, &[DONE[0], (READY, false, "Progressing", "40% done")]);
        assert_eq!(verdict, Verdict::Waiting { percent: 40, why: "40% done".into() });
        let failed = [DONE[0], (READY, false, "Error", "the Job failed")];
        assert_eq!(judge(&Goal::Ready, 1, &failed), Verdict::Failed("the Job failed".into()));
        let passing = [failed[0], failed[1], (RECONCILING, true, "A", "")];
        assert!(matches!(judge(&Goal::Ready, 1, &passing), Verdict::Waiting { .. }));
        assert!(matches!(judge(&Goal::Ready, 2, &failed), Verdict::Waiting { .. }));
    }

    #[test]
    fn after_a_failed_apply_only_our_agent_is_sure_to_orphan() {
        let failed = (APPLIED, false, "A", "");
        assert!(matches!(judge(&Goal::Orphaned, 1, &[failed]), Verdict::Waiting { .. }));
        assert_eq!(judge(&Goal::Orphaned, 1, &[failed, (READY, false, "Error", "")]), Verdict::Met);
    }

    #[test]
    fn an_undone_orphan_policy_fails() {
        let applied = Condition::new(APPLIED, true, "A", "").for_generation(Some(3));
        let work = json!({"metadata": {"generation": 3}, "status": {"conditions": [applied]}});
        assert!(matches!(Goal::Orphaned.judge(Some(&work.into())), Verdict::Failed(_)));
    }
}
