//! What a rule has to say.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::Serialize;

use super::{Code, Path, text};

pub(super) const MAX_MESSAGE_LENGTH: usize = 2000;
const MIN_MESSAGE_LENGTH: usize = 48;
const MAX_WARNING_LENGTH: usize = 256;
const ELLIPSIS: usize = "...".len();

/// Whether a finding stops the work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// It can never work, or would lose data.
    Error,
    /// It is probably a mistake.
    Warning,
}

/// One mistake. Its texts are single lines, free of control characters.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// The rule.
    pub code: Code,
    /// The code's severity, or less if the fault was there before.
    pub severity: Severity,
    /// The field at fault.
    pub path: Path,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
    /// Where in the field's expression the fault is, as in a syntax error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub position: Option<usize>,
    /// Tells the same fault in two versions of a work, wherever in a list it has moved to.
    #[serde(skip)]
    pub(super) subject: u64,
}

impl Finding {
    /// A finding with its code's severity.
    pub fn new(code: Code, path: Path, message: impl AsRef<str>) -> Self {
        let message = text::printable(message.as_ref(), MAX_MESSAGE_LENGTH);
        let severity = code.severity();
        Self { code, severity, path, message, fix: None, position: None, subject: 0 }
    }

    /// The same finding with advice, if there is any.
    #[must_use]
    pub fn with_fix(self, fix: impl Into<Option<String>>) -> Self {
        let fix = fix.into().map(|fix| text::printable(&fix, MAX_MESSAGE_LENGTH));
        Self { fix, ..self }
    }

    /// Whether it stops the work.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// The finding's line, shortened to what an API server passes on as a warning. The message
    /// gives way first, since the path and the fix are what the reader acts on.
    pub fn as_warning(&self) -> String {
        self.line().as_warning()
    }

    fn line(&self) -> Line<'_> {
        Line {
            path: &self.path,
            message: &self.message,
            fix: self.fix.as_deref(),
            code: self.code.as_str(),
        }
    }

    pub(super) fn advise(self, fix: &str) -> Self {
        self.with_fix(fix.to_owned())
    }

    pub(super) fn about(self, subject: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        subject.hash(&mut hasher);
        Self { subject: hasher.finish(), ..self }
    }

    pub(super) fn tolerated(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }
}

/// Reads like `spec.deleteOption: what is wrong; the fix [code]`.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.line().fmt(f)
    }
}

/// A finding of any rule, as people read it.
pub(super) struct Line<'a> {
    pub path: &'a Path,
    pub message: &'a str,
    pub fix: Option<&'a str>,
    pub code: &'static str,
}

impl Line<'_> {
    pub fn as_warning(&self) -> String {
        let excess = self.to_string().len().saturating_sub(MAX_WARNING_LENGTH);
        if excess == 0 {
            return self.to_string();
        }
        let room = self.message.len().saturating_sub(excess + ELLIPSIS).max(MIN_MESSAGE_LENGTH);
        let line = Line { message: &text::printable(self.message, room), ..*self }.to_string();
        if line.len() <= MAX_WARNING_LENGTH {
            return line;
        }
        let code = format!(" [{}]", self.code);
        text::printable(&line, MAX_WARNING_LENGTH - code.len() - ELLIPSIS) + &code
    }
}

impl fmt::Display for Line<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.segments().is_empty() {
            write!(f, "{}: ", self.path)?;
        }
        f.write_str(self.message)?;
        if let Some(fix) = &self.fix {
            write!(f, "; {fix}")?;
        }
        write!(f, " [{}]", self.code)
    }
}
