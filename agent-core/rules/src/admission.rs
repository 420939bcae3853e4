//! The rules that a work must meet, for the webhook and for `kubectl work lint` alike.
//!
//! [`validate`] and [`defaults`] take a spec as JSON text and only skim its manifests, since they
//! run on every write to the hub. [`lint`] adds what an API server would check itself.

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
mod inventory;
mod manifests;
mod offline;
mod path;
mod schema;
mod spec;
mod spelling;
mod strategy;
#[cfg(test)]
mod tests;
mod text;

use std::collections::HashMap;

use kubework_api::names::MAX_WORK_NAME_LENGTH;

pub use annotations::Annotations;
pub use code::Code;
pub use defaulting::{Addition, defaults};
pub use finding::{Finding, Severity};
pub use offline::{complete, default, default_update, lint};
pub use path::{Path, Segment};
pub use spec::{executor, nests_deeper_than};

use expressions::Expressions;
use spec::Spec;

/// The ServiceAccount, in a cluster's namespace on the hub, that is that cluster's identity.
pub const CLUSTER_ACCOUNT: &str = "kubework-agent";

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
    if work.carrier == Carrier::Work {
        annotations::check_work(work, old, &mut findings);
    }
    if old.is_none_or(|old| old.spec != work.spec) {
        findings.extend(check_change(work, old, limits));
    }
    findings.sort_by_key(|finding| finding.severity);
    findings
}

fn check_change(work: &Work<'_>, old: Option<&Work<'_>>, limits: &Limits) -> Vec<Finding> {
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
