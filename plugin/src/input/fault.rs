//! What the parsers find wrong, before it is tied to a file.

use std::ops::Range;

/// Text that is copied from a web page has these for spaces.
pub(super) const NO_BREAK_SPACE: char = '\u{a0}';

/// A problem at a range of the file's bytes.
pub(super) struct Fault {
    pub span: Range<usize>,
    pub message: String,
    pub is_syntax: bool,
}

impl Fault {
    pub fn new(span: Range<usize>, message: impl Into<String>) -> Self {
        Self { span, message: message.into(), is_syntax: false }
    }

    /// A syntax error at byte `at` of `text`, which starts at `offset` in its file.
    pub fn yaml(cause: &str, text: &str, at: usize, offset: usize) -> Self {
        let message = format!("invalid YAML: {cause}{}", likely_cause(text, at));
        Self { span: offset + at..offset + at + 1, message, is_syntax: true }
    }

    pub fn json(error: &serde_json::Error, text: &str, offset: usize) -> Self {
        let lines = text.split_inclusive('\n').take(error.line().saturating_sub(1));
        let at = offset + lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
        let error = error.to_string();
        let cause = error.rsplit_once(" at line ").map_or(error.as_str(), |(cause, _)| cause);
        Self::new(at..at + 1, format!("invalid JSON: {cause}"))
    }
}

/// The parser often stumbles a line or two after what was pasted in by mistake.
fn likely_cause(text: &str, at: usize) -> &'static str {
    let end = text[at..].find('\n').map_or(text.len(), |length| at + length);
    let mut causes = text[..end].lines().rev().take(3).filter_map(|line| match line {
        _ if line.starts_with("```") => Some("; remove the Markdown fence"),
        _ if line.trim_start().starts_with("//") => Some("; a // comment is neither YAML nor JSON"),
        _ if line.contains(NO_BREAK_SPACE) => {
            Some("; replace the no-break space (U+00A0) here or just above")
        }
        _ if line.contains("{{") => Some("; if this is a {{ template }}, render it first"),
        _ => None,
    });
    causes.next().unwrap_or_default()
}
