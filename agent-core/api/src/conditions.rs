//! Conditions, with the types and reasons that are part of the interface.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The manifests were written as stated.
pub const APPLIED: &str = "Applied";
/// The objects exist.
pub const AVAILABLE: &str = "Available";
/// The work is being deleted; the message names what is left.
pub const DELETING: &str = "Deleting";
/// A manifest's feedback rules all ran.
pub const FEEDBACK_SYNCED: &str = "StatusFeedbackSynced";
/// Set by condition rules; what is complete is no longer applied.
pub const COMPLETE: &str = "Complete";
/// Set by condition rules; the one condition where any True wins on the work.
pub const PROGRESSING: &str = "Progressing";
/// The objects are healthy; the reason is a [`Stage`].
pub const READY: &str = "Ready";
/// Objects were edited by hand and left so, under `kubework.dev/drift: report`.
pub const DRIFTED: &str = "Drifted";
/// Its message is the [`summary`](crate::options::summary) of the options that status reflects.
pub const OPTIONS_OBSERVED: &str = "OptionsObserved";
/// The spoke warned about a manifest, or did not store one of its fields as stated.
pub const APPLIED_WITH_WARNINGS: &str = "AppliedWithWarnings";
/// Objects have fields that others added or control, and that are left; the message says whose.
pub const UNSTATED_FIELDS: &str = "UnstatedFields";
/// Some of the work's objects were there before it; the message names them.
pub const ADOPTED: &str = "Adopted";
/// A Namespace or CRD that left the work was not deleted; the message says what kept it.
pub const RETAINED: &str = "Retained";
/// Another work's Namespace or CRD is to be deleted once this work, and every other, has left it.
pub const DELETION_DEFERRED: &str = "DeletionDeferred";

/// For kstatus: the work is not ready, and may yet become so by itself. It is absent otherwise.
pub const RECONCILING: &str = "Reconciling";
/// For kstatus: the work will not become ready until someone acts. It is absent otherwise.
pub const STALLED: &str = "Stalled";
/// On a [part](crate::parts) of a work: how far it has come, for the agent to keep the parts in step.
pub const PART_PROGRESS: &str = "PartProgress";

/// The longest message that the CRD accepts, in characters.
pub const MAX_MESSAGE_LENGTH: usize = 32_768;
/// The longest condition type that the CRD accepts.
pub const MAX_TYPE_LENGTH: usize = 316;
/// What the CRD requires of a condition type.
pub const TYPE_PATTERN: &str = r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$";

/// The reasons of the conditions above.
pub mod reason {
    /// Work, Applied=True.
    pub const WORK_APPLIED: &str = "AppliedManifestWorkComplete";
    /// Work, Applied=False.
    pub const WORK_APPLY_FAILED: &str = "AppliedManifestWorkFailed";
    /// Work, Applied=False: nothing failed, but some manifests wait for their turn.
    pub const WORK_PENDING: &str = "AppliedManifestWorkPending";
    /// Work, Available=True.
    pub const RESOURCES_AVAILABLE: &str = "ResourcesAvailable";
    /// Work, Available=False.
    pub const RESOURCES_NOT_AVAILABLE: &str = "ResourcesNotAvailable";
    /// Work, Available=Unknown.
    pub const RESOURCES_UNKNOWN: &str = "ResourcesStatusUnknown";
    /// Work, Deleting=True.
    pub const WORK_DELETING: &str = "WorkDeleting";
    /// Work, a rule's condition.
    pub const RULES_AGGREGATED: &str = "ConditionRulesAggregated";
    /// Work, Drifted=True.
    pub const DRIFT_DETECTED: &str = "DriftDetected";
    /// Work, Drifted=False.
    pub const NO_DRIFT: &str = "NoDrift";
    /// Work, AppliedWithWarnings=True.
    pub const SERVER_WARNINGS: &str = "ServerWarnings";
    /// Work, UnstatedFields=True.
    pub const SET_BY_OTHERS: &str = "FieldsSetByOthers";
    /// Work, Reconciling=True.
    pub const NOT_READY_YET: &str = "WorkNotReadyYet";
    /// Work, Stalled=True.
    pub const LASTING_ERROR: &str = "LastingError";
    /// Work, Adopted=True.
    pub const ALREADY_EXISTED: &str = "ResourcesAlreadyExisted";
    /// Work, Retained=True.
    pub const NOT_EMPTY: &str = "ResourcesNotEmpty";
    /// Work, DeletionDeferred=True.
    pub const IN_USE: &str = "ResourcesInUse";
    /// Manifest, Applied=True.
    pub const MANIFEST_APPLIED: &str = "AppliedManifestComplete";
    /// Manifest, Applied=False.
    pub const MANIFEST_APPLY_FAILED: &str = "AppliedManifestFailed";
    /// Manifest, Applied=False: an `ignoreFields` entry cannot run.
    pub const IGNORE_FIELD_ERROR: &str = "AppliedManifestSSAIgnoreFieldError";
    /// Manifest, Applied=False: held back by a phase, a dependency or a suspension.
    pub const MANIFEST_PENDING: &str = "AppliedManifestPending";
    /// Manifest, Available=True.
    pub const RESOURCE_AVAILABLE: &str = "ResourceAvailable";
    /// Manifest, Available=False.
    pub const RESOURCE_NOT_AVAILABLE: &str = "ResourceNotAvailable";
    /// Manifest, Available=Unknown: the object could not be read.
    pub const FETCH_FAILED: &str = "FetchingResourceFailed";
    /// Manifest, Available=Unknown: the manifest names no resource of this cluster.
    pub const INCOMPLETE_META: &str = "IncompleteResourceMeta";
    /// Manifest, StatusFeedbackSynced=True.
    pub const FEEDBACK_SYNCED: &str = "StatusFeedbackSynced";
    /// Manifest, StatusFeedbackSynced=True with nothing to report.
    pub const NO_FEEDBACK: &str = "NoStatusFeedbackSynced";
    /// Manifest, StatusFeedbackSynced=False.
    pub const FEEDBACK_FAILED: &str = "StatusFeedbackSyncFailed";
    /// Manifest, a rule's condition: the rule ran.
    pub const RULE_EVALUATED: &str = "ConditionRuleEvaluated";
    /// Manifest, a rule's condition: an expression failed.
    pub const RULE_EXPRESSION_ERROR: &str = "ConditionRuleExpressionError";
    /// Manifest, a rule's condition: the rule cannot run as written.
    pub const RULE_INVALID: &str = "ConditionRuleInvalid";
    /// Manifest, a rule's condition: the agent could not run it.
    pub const RULE_INTERNAL_ERROR: &str = "ConditionRuleInternalError";
}

/// One aspect of a resource's state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// The aspect, in CamelCase.
    #[serde(rename = "type")]
    #[schemars(length(max = MAX_TYPE_LENGTH), pattern(TYPE_PATTERN))]
    pub type_: String,
    /// Whether it holds.
    pub status: ConditionStatus,
    /// The cause, for programs.
    #[schemars(length(min = 1, max = 1024), pattern("^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$"))]
    pub reason: String,
    /// The cause, for people.
    #[schemars(length(max = MAX_MESSAGE_LENGTH))]
    pub message: String,
    /// The generation that this condition speaks of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub observed_generation: Option<i64>,
    /// When the status last changed.
    pub last_transition_time: Time,
}

impl Condition {
    /// A condition that [`set`] has yet to stamp with its time. The message is cut to fit the CRD.
    pub fn new(
        type_: &str,
        status: impl Into<ConditionStatus>,
        reason: &str,
        message: impl Into<String>,
    ) -> Self {
        let mut message = message.into();
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_LENGTH));
        Self {
            type_: type_.to_owned(),
            status: status.into(),
            reason: reason.to_owned(),
            message,
            observed_generation: None,
            last_transition_time: Time(Timestamp::UNIX_EPOCH),
        }
    }

    /// The same condition, speaking of this generation.
    #[must_use]
    pub fn for_generation(self, observed_generation: Option<i64>) -> Self {
        Self { observed_generation, ..self }
    }

    /// Whether the status is True.
    pub fn is_true(&self) -> bool {
        self.status == ConditionStatus::True
    }
}

/// Whether a condition holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum ConditionStatus {
    /// It does.
    True,
    /// It does not.
    False,
    /// There is no telling.
    Unknown,
}

impl From<bool> for ConditionStatus {
    fn from(holds: bool) -> Self {
        if holds { Self::True } else { Self::False }
    }
}

impl std::fmt::Display for ConditionStatus {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::True => "True",
            Self::False => "False",
            Self::Unknown => "Unknown",
        })
    }
}

/// Whether the CRD accepts this as a condition's type: see [`TYPE_PATTERN`].
pub fn is_valid_type(condition_type: &str) -> bool {
    let is_word = |word: &str, is_end: fn(&u8) -> bool, inner: &[u8]| {
        let bytes = word.as_bytes();
        bytes.first().is_some_and(is_end)
            && bytes.last().is_some_and(is_end)
            && bytes.iter().all(|byte| is_end(byte) || inner.contains(byte))
    };
    let is_label = |label| is_word(label, |b| b.is_ascii_lowercase() || b.is_ascii_digit(), b"-");
    let (domain, name) = condition_type.split_once('/').unzip();
    condition_type.len() <= MAX_TYPE_LENGTH
        && domain.is_none_or(|domain| domain.split('.').all(is_label))
        && is_word(name.unwrap_or(condition_type), u8::is_ascii_alphanumeric, b"-_.")
}

/// The condition of this type.
pub fn find<'a>(conditions: &'a [Condition], condition_type: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.type_ == condition_type)
}

/// Adds or replaces a condition. Its transition time moves only if its status does.
pub fn set(conditions: &mut Vec<Condition>, mut condition: Condition, now: Timestamp) {
    // The wire carries whole seconds, and what is set must equal what is read back.
    condition.last_transition_time = Time(Timestamp::from_second(now.as_second()).unwrap_or(now));
    match conditions.iter_mut().find(|old| old.type_ == condition.type_) {
        Some(old) => {
            if old.status == condition.status {
                condition.last_transition_time = old.last_transition_time.clone();
            }
            *old = condition;
        }
        None => conditions.push(condition),
    }
}

/// How far a work has come: the reason of its `Ready` condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stage {
    /// It has not started, or is suspended.
    Pending,
    /// Objects are being applied or becoming healthy.
    Progressing,
    /// Something failed. The stage moves on by itself when the cause passes.
    Error,
    /// Every object is healthy.
    Succeeded,
}

impl Stage {
    /// The stage as a condition's reason.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "Pending",
            Self::Progressing => "Progressing",
            Self::Error => "Error",
            Self::Succeeded => "Succeeded",
        }
    }

    /// The stage that a `Ready` condition reports, if it is kubework's.
    pub fn of(ready: &Condition) -> Option<Self> {
        [Self::Pending, Self::Progressing, Self::Error, Self::Succeeded]
            .into_iter()
            .find(|stage| stage.as_str() == ready.reason)
    }
}

/// The start of a `Progressing` message, which [`percent_done`] reads back.
pub fn progress_prefix(percent: usize) -> String {
    format!("{percent}% done")
}

/// The share of a work's objects that are ready, where its `Ready` condition tells.
pub fn percent_done(ready: &Condition) -> Option<u8> {
    match Stage::of(ready)? {
        Stage::Succeeded => Some(100),
        _ => ready.message.split_once("% done")?.0.parse().ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::new(second, 500).unwrap()
    }

    #[test]
    fn the_transition_time_moves_only_with_the_status() {
        let mut conditions = Vec::new();
        set(&mut conditions, Condition::new(APPLIED, false, "A", "one"), at(1));
        set(&mut conditions, Condition::new(APPLIED, false, "B", "two"), at(2));
        assert_eq!(conditions[0].last_transition_time.0, Timestamp::new(1, 0).unwrap());
        assert_eq!(conditions[0].message, "two");

        set(&mut conditions, Condition::new(APPLIED, true, "B", "two"), at(3));
        assert_eq!(conditions.len(), 1);
        assert_eq!(conditions[0].last_transition_time.0.as_second(), 3);
    }

    #[test]
    fn a_long_message_is_cut_between_characters() {
        let condition = Condition::new(APPLIED, false, "A", "€".repeat(20_000));
        assert_eq!(condition.message, "€".repeat(MAX_MESSAGE_LENGTH / 3));
    }

    #[test]
    fn types_are_checked_as_the_crd_checks_them() {
        for good in ["A", "Ready", "a.b_c-9", "example.com/Ready"] {
            assert!(is_valid_type(good), "{good}");
        }
        for bad in [
            "",
            "not ready",
            "-a",
            "a.",
            "Example.com/a",
            "a..b/c",
            "a/b/c",
            "/a",
            &"a".repeat(317),
        ] {
            assert!(!is_valid_type(bad), "{bad}");
        }
    }

    #[test]
    fn progress_reads_back() {
        let message = format!("{}; waiting for pods a/b", progress_prefix(40));
        let ready = Condition::new(READY, false, Stage::Progressing.as_str(), message);
        assert_eq!(percent_done(&ready), Some(40));
        assert_eq!(percent_done(&Condition::new(READY, false, "Pending", "suspended")), None);
    }
}
