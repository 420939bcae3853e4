//! Parsing each of a work's expressions once, however many configs repeat it, and within a limit.

use std::collections::HashMap;

use serde_json::json;

use super::text::{grouped, quote};
use super::{Code, Finding, Path};
use crate::budget::Budget;
use crate::ignore::{FieldSelector, Step};
use crate::jsonpath::JsonPath;
use crate::{SyntaxError, cel, conditions};

/// How much distinct text a work's conditions and `ignoreFields` may have. Each expression is
/// bounded by itself, and this bounds the review.
const MAX_BYTES: usize = 64 * 1024;

const IDENTITY: [&str; 4] = ["apiVersion", "kind", "metadata.name", "metadata.namespace"];

/// What an expression is for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Role {
    Condition,
    Message,
    IgnoredPath,
    IgnoredPointer,
    IgnoredJq,
}

/// The fields of an object's identity that an expression would ignore, or why it cannot run.
type Verdict = Result<Vec<&'static str>, SyntaxError>;

#[derive(Default)]
pub(super) struct Expressions<'a> {
    paths: HashMap<&'a str, Result<JsonPath, SyntaxError>>,
    verdicts: HashMap<(Role, &'a str), Verdict>,
    /// The verdicts on the new spec, while the old one is read.
    known: HashMap<(Role, &'a str), Verdict>,
    bytes: usize,
    /// For trying all the selectors.
    steps: Budget,
}

impl<'a> Expressions<'a> {
    /// Fresh limits, past which the verdicts so far still hold: an old fault must be found again
    /// to be excused, even in the unread part of an oversized spec.
    pub fn for_old_spec(self) -> Self {
        Self { known: self.verdicts, ..Self::default() }
    }

    pub fn json_path(&mut self, source: &'a str) -> &Result<JsonPath, SyntaxError> {
        self.paths.entry(source).or_insert_with(|| JsonPath::parse(source))
    }

    /// `None` once the work is over the limit.
    pub fn judge(&mut self, role: Role, source: &'a str) -> Option<Verdict> {
        if let Some(verdict) = self.verdicts.get(&(role, source)) {
            return Some(verdict.clone());
        }
        // An overlong expression is refused unread, and its own finding says more.
        self.bytes += source.len().min(cel::MAX_LENGTH);
        if let Some(verdict) = self.known.remove(&(role, source)) {
            self.verdicts.insert((role, source), verdict.clone());
            return Some(verdict);
        }
        if self.bytes > MAX_BYTES {
            return None;
        }
        let cel = |variables| cel::Expression::parse(source, variables).map(|_| Vec::new());
        let mut identity = |selector| ignored_identity(&selector, &mut self.steps);
        let verdict = match role {
            Role::Condition => cel(conditions::RULE_VARIABLES),
            Role::Message => cel(conditions::MESSAGE_VARIABLES),
            Role::IgnoredPath => FieldSelector::json_path(source).map(&mut identity),
            Role::IgnoredPointer => FieldSelector::json_pointer(source).map(&mut identity),
            Role::IgnoredJq => FieldSelector::jq(source).map(&mut identity),
        };
        self.verdicts.insert((role, source), verdict.clone());
        Some(verdict)
    }

    pub fn over_limit(&self, at: impl Fn() -> Path) -> Option<Finding> {
        (self.bytes > MAX_BYTES).then(|| {
            let message = format!(
                "the distinct expressions of conditions and ignoreFields have more than {} bytes",
                grouped(MAX_BYTES)
            );
            Finding::new(Code::TooManyExpressions, at(), message).advise("split the work")
        })
    }
}

/// Tries the selector on an object that has nothing but an identity.
fn ignored_identity(selector: &FieldSelector, steps: &mut Budget) -> Vec<&'static str> {
    let object =
        json!({"apiVersion": "?", "kind": "?", "metadata": {"name": "?", "namespace": "?"}});
    let selected = selector.locate_within(&object, steps).unwrap_or_default();
    let covers = |path: &[Step], field: &str| {
        path.iter()
            .zip(field.split('.'))
            .all(|(step, key)| matches!(step, Step::Key(it) if it == key))
    };
    IDENTITY.into_iter().filter(|field| selected.iter().any(|path| covers(path, field))).collect()
}

pub(super) fn syntax_finding(code: Code, at: Path, source: &str, error: &SyntaxError) -> Finding {
    let SyntaxError { position, message } = error;
    let (fault, fix) = match message.split_once("; ") {
        Some((fault, fix)) => (fault, Some(fix.to_owned())),
        None => (message.as_str(), None),
    };
    let message = format!("at character {} of {}: {fault}", position + 1, quote(source));
    let mut finding = Finding::new(code, at, message).with_fix(fix);
    finding.position = Some(*position);
    finding
}
