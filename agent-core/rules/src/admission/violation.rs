//! Findings of every rule, those that read inside manifests included.

use std::collections::HashMap;
use std::fmt;

use serde::{Serialize, Serializer};

use super::finding::{Line, MAX_MESSAGE_LENGTH};
use super::text::{grouped, printable};
use super::{Code, Finding, Path, Severity};

/// More violations than this with one cause are told as one.
const MOST_TOLD_SINGLY: usize = 3;

/// A rule. Its name never changes, so scripts and dashboards may rely on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Rule {
    /// One that reads no further than a manifest's metadata.
    Work(Code),
    /// `field-unknown`
    FieldUnknown,
    /// `field-missing`
    FieldMissing,
    /// `field-type`
    FieldType,
    /// `field-invalid`
    FieldInvalid,
    /// `field-duplicate`
    FieldDuplicate,
    /// `field-conflict`
    FieldConflict,
    /// `crd-rule-failed`
    CrdRuleFailed,
    /// `secret-encrypted`
    SecretEncrypted,
    /// `secret-forbidden`
    SecretForbidden,
    /// `helm-hook`
    HelmHook,
    /// `clone-invalid`
    CloneInvalid,
    /// `manifest-unchecked`
    ManifestUnchecked,
    /// `placement-invalid`
    PlacementInvalid,
    /// `rollout-invalid`
    RolloutInvalid,
    /// `field-ignored`
    FieldIgnored,
    /// `binding-misnamed`
    BindingMisnamed,
    /// `cluster-set-forbidden`
    ClusterSetForbidden,
}

impl Rule {
    /// The name that users see.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Work(code) => code.as_str(),
            Self::FieldUnknown => "field-unknown",
            Self::FieldMissing => "field-missing",
            Self::FieldType => "field-type",
            Self::FieldInvalid => "field-invalid",
            Self::FieldDuplicate => "field-duplicate",
            Self::FieldConflict => "field-conflict",
            Self::CrdRuleFailed => "crd-rule-failed",
            Self::SecretEncrypted => "secret-encrypted",
            Self::SecretForbidden => "secret-forbidden",
            Self::HelmHook => "helm-hook",
            Self::CloneInvalid => "clone-invalid",
            Self::ManifestUnchecked => "manifest-unchecked",
            Self::PlacementInvalid => "placement-invalid",
            Self::RolloutInvalid => "rollout-invalid",
            Self::FieldIgnored => "field-ignored",
            Self::BindingMisnamed => "binding-misnamed",
            Self::ClusterSetForbidden => "cluster-set-forbidden",
        }
    }

    /// How to mend many at once, if a flag can.
    fn cure(self) -> Option<&'static str> {
        match self {
            Self::Work(Code::NamespaceMissing) => {
                Some("`kubectl work apply --target-namespace` sets them all")
            }
            Self::HelmHook => Some("`kubectl work apply` leaves them all out"),
            _ => None,
        }
    }
}

impl Serialize for Rule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

/// One mistake. Its texts are single lines, free of control characters and of Secrets' values.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Violation {
    /// The rule.
    pub rule: Rule,
    /// An error is what no supported version of Kubernetes accepts, and the stored work did not have.
    pub severity: Severity,
    /// Whether it would be an error, if it were not let through.
    pub is_tolerated: bool,
    /// The field at fault.
    pub path: Path,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub fix: Option<String>,
    /// Where in the field's expression the fault is, as in a syntax error.
    pub position: Option<usize>,
}

impl From<Finding> for Violation {
    fn from(Finding { code, severity, path, message, fix, position, .. }: Finding) -> Self {
        let is_tolerated = severity != code.severity();
        Self { rule: Rule::Work(code), severity, is_tolerated, path, message, fix, position }
    }
}

impl Violation {
    /// The finding of a hub that has reviewed a [reference](super::references).
    pub fn secret_forbidden(path: Path, message: String) -> Self {
        Self::new(Rule::SecretForbidden, path, message)
    }

    /// A violation of a rule, with that rule's severity.
    pub fn new(rule: Rule, path: Path, message: impl AsRef<str>) -> Self {
        let severity = match rule {
            Rule::Work(code) => code.severity(),
            Rule::FieldIgnored | Rule::ManifestUnchecked => Severity::Warning,
            _ => Severity::Error,
        };
        let message = printable(message.as_ref(), MAX_MESSAGE_LENGTH);
        Self { rule, severity, is_tolerated: false, path, message, fix: None, position: None }
    }

    /// Whether it stops the work.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// Lets an error through, as a warning.
    pub fn tolerate(&mut self) {
        self.is_tolerated |= self.is_error();
        self.severity = Severity::Warning;
    }

    /// Its line, shortened to what an API server passes on as a warning.
    pub fn as_warning(&self) -> String {
        self.line().as_warning()
    }

    fn line(&self) -> Line<'_> {
        Line {
            path: &self.path,
            message: &self.message,
            fix: self.fix.as_deref(),
            code: self.rule.as_str(),
        }
    }

    /// The same for violations that one change would mend.
    fn cause(&self) -> (Rule, Severity, Option<(&str, Option<&str>)>) {
        let words = (self.message.as_str(), self.fix.as_deref());
        (self.rule, self.severity, self.rule.cure().is_none().then_some(words))
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.line().fmt(f)
    }
}

/// For people: many violations with one cause become the first of them, with their count.
pub fn summarize<'a>(violations: &'a [Violation]) -> Vec<Violation> {
    let mut counts = HashMap::<_, usize>::new();
    violations.iter().for_each(|it| *counts.entry(it.cause()).or_default() += 1);
    let tell = |it: &'a Violation| match counts.get(&it.cause())? {
        ..=MOST_TOLD_SINGLY => Some(it.clone()),
        &count => {
            counts.remove(&it.cause());
            let message = format!("{} (the first of {} like it)", it.message, grouped(count));
            let fix = it.rule.cure().map(str::to_owned).or_else(|| it.fix.clone());
            Some(Violation { message, fix, ..it.clone() })
        }
    };
    violations.iter().filter_map(tell).collect()
}
