//! The rules that a work must meet, for the webhook and for `kubectl work lint` alike.
//!
//! [`validate`] and [`defaults`] take a spec as JSON text and only skim its manifests. [`inspect`] also
//! reads inside them. [`lint`] and [`inspect_document`] add what the hub's API server would check itself.

mod annotations;
mod code;
mod conditions;
mod configs;
mod defaulting;
mod deletion;
mod expressions;
mod feedback;
mod fields;
mod finding;
mod fleet;
mod inventory;
mod manifests;
mod objects;
mod offline;
mod path;
mod references;
mod schema;
mod spec;
mod spelling;
mod strategy;
#[cfg(test)]
mod tests;
mod text;
mod violation;

use std::collections::{BTreeSet, HashMap};

use kubework_api::names::MAX_WORK_NAME_LENGTH;

pub use annotations::Annotations;
pub use code::Code;
pub use defaulting::{Addition, defaults};
pub use finding::{Finding, Severity};
pub use fleet::{FleetKind, inspect_fleet};
pub(crate) use manifests::{MAX_OBJECT_BYTES, RESERVED_BYTES, STATUS_BYTES_PER_MANIFEST};
pub use objects::Schemas;
pub use offline::{complete, default, default_update, inspect_document, lint};
pub use path::{Path, Segment};
pub use references::references;
pub use spec::{executor, nests_deeper_than};
pub use violation::{Rule, Violation, summarize};

use expressions::Expressions;
use spec::Spec;

/// The ServiceAccount, in a cluster's namespace on the hub, that is that cluster's identity.
pub const CLUSTER_ACCOUNT: &str = "kubework-agent";

/// One part of a work cannot tell whether these hold, so the plugin checks them on the whole.
const NEED_ALL_PARTS: [Code; 4] = [
    Code::ConfigUnmatched,
    Code::OrphanRuleUnmatched,
    Code::OrphanRuleMisspelt,
    Code::UpdateDeletesData,
];

/// The limits that a hub's operator can set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The most bytes of JSON that a work's manifests may have together.
    pub manifest_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { manifest_bytes: 512_000 }
    }
}

/// The kinds of object that carry a work's spec.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Carrier {
    /// A ManifestWork.
    Work,
    /// A ManifestWorkReplicaSet, whose template is the spec.
    ReplicaSet,
}

impl Carrier {
    /// Where the spec is.
    pub fn spec_path(self) -> Path {
        match self {
            Self::Work => Path::of(&["spec"]),
            Self::ReplicaSet => Path::of(&["spec", "manifestWorkTemplate"]),
        }
    }
}

/// As much of a work as the rules read.
#[derive(Clone, Copy, Debug)]
pub struct Work<'a> {
    /// What holds the spec.
    pub carrier: Carrier,
    /// `metadata.name`.
    pub name: &'a str,
    /// `metadata.annotations`.
    pub annotations: &'a Annotations,
    /// The spec as JSON text.
    pub spec: &'a str,
}

/// Everything that is wrong with a work, errors first.
///
/// Given the `old` work, only what the update introduces is an error, and a part that the update
/// leaves alone (the spec, an annotation) is not even read.
pub fn validate(work: &Work<'_>, old: Option<&Work<'_>>, limits: &Limits) -> Vec<Finding> {
    validate_then(work, old, limits, |_, _| {})
}

/// What [`validate`] finds, and what a spoke would refuse or drop inside the manifests, errors first.
///
/// Custom resources are checked against the work's own CRDs, and else against `schemas`.
pub fn inspect(
    work: &Work<'_>,
    old: Option<&Work<'_>>,
    limits: &Limits,
    schemas: &Schemas,
) -> Vec<Violation> {
    let mut inside = Vec::new();
    let findings =
        validate_then(work, old, limits, |spec, old| inside = objects::check(spec, old, schemas));
    merged(findings, inside)
}

/// Of two things that are said about one field, the first is the more exact.
fn merged(findings: Vec<Finding>, inside: Vec<Violation>) -> Vec<Violation> {
    let mut reported =
        BTreeSet::from_iter(findings.iter().filter(|it| it.is_error()).map(|it| it.path.clone()));
    let mut all = Vec::from_iter(findings.into_iter().map(Violation::from));
    all.extend(
        inside
            .into_iter()
            .filter(|it| it.rule == Rule::CrdRuleFailed || reported.insert(it.path.clone())),
    );
    all.sort_by_key(|violation| violation.severity);
    all
}

/// Hands the spec and the old one to `more`, if the spec has changed and can be read.
fn validate_then(
    work: &Work<'_>,
    old: Option<&Work<'_>>,
    limits: &Limits,
    more: impl FnOnce(&Spec<'_>, Option<&Spec<'_>>),
) -> Vec<Finding> {
    let mut findings = Vec::new();
    if old.is_none() && work.name.len() > MAX_WORK_NAME_LENGTH {
        let message = format!(
            "the name has {} characters, and the agent's record of the work leaves room for \
             {MAX_WORK_NAME_LENGTH}",
            work.name.len()
        );
        let path = Path::of(&["metadata", "name"]);
        findings.push(Finding::new(Code::NameTooLong, path, message).advise("shorten it"));
    }
    annotations::check_work(work, old, &mut findings);
    if old.is_none_or(|old| old.spec != work.spec) {
        findings.extend(check_change(work, old, limits, more));
    }
    if work.annotations.mark_a_part() {
        findings.retain(|finding| !NEED_ALL_PARTS.contains(&finding.code));
    }
    findings.sort_by_key(|finding| finding.severity);
    findings
}

fn check_change(
    work: &Work<'_>,
    old: Option<&Work<'_>>,
    limits: &Limits,
    more: impl FnOnce(&Spec<'_>, Option<&Spec<'_>>),
) -> Vec<Finding> {
    let root = work.carrier.spec_path();
    let old = old.map(Spec::read);
    let spec = match Spec::read(work) {
        Ok(spec) => spec,
        Err(error) => {
            let message = format!("the spec cannot be read: {error}");
            let finding = Finding::new(Code::SpecUnreadable, root, message);
            return vec![if matches!(old, Some(Err(_))) { finding.tolerated() } else { finding }];
        }
    };
    let old = old.and_then(Result::ok);
    let mut expressions = Expressions::default();
    let mut findings = check_spec(&spec, old.as_ref(), &mut expressions);
    if let Some(old) = &old
        && findings.iter().any(Finding::is_error)
    {
        tolerate_old_faults(&mut findings, &check_spec(old, None, &mut expressions.for_old_spec()));
    }
    manifests::check_size(&spec, old.as_ref(), limits, &mut findings);
    more(&spec, old.as_ref());
    findings
}

fn check_spec<'a>(
    spec: &'a Spec,
    old: Option<&Spec>,
    expressions: &mut Expressions<'a>,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    manifests::check(spec, &mut findings);
    configs::check(spec, expressions, &mut findings);
    deletion::check(spec, old, &mut findings);
    if spec.executor.as_ref().is_some_and(|executor| executor.service_account().is_none()) {
        let path = spec.root.key("executor");
        findings.push(
            Finding::new(Code::ExecutorIncomplete, path, "the executor names no service account")
                .advise("set subject.serviceAccount's namespace and name, or remove the executor"),
        );
    }
    findings
}

/// Each old fault excuses one like it, so a further copy of it is still an error.
fn tolerate_old_faults(findings: &mut [Finding], old: &[Finding]) {
    let mut excuses = HashMap::<_, usize>::new();
    for fault in old.iter().filter(|fault| fault.is_error()) {
        *excuses.entry((fault.code, fault.subject)).or_default() += 1;
    }
    for fault in findings.iter_mut().filter(|fault| fault.is_error()) {
        if let Some(left @ 1..) = excuses.get_mut(&(fault.code, fault.subject)) {
            *left -= 1;
            fault.severity = Severity::Warning;
        }
    }
}
