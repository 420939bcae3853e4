//! Places in the input.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

/// A decoded file.
#[derive(Debug)]
pub(super) struct Source {
    pub name: String,
    pub text: String,
}

/// One step from a value to a part of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step<'a> {
    /// A map's field.
    Key(&'a str),
    /// A list's item.
    Index(usize),
}

/// Where a value and its parts were written. A field that holds a map or list is at its key.
#[derive(Clone, Debug, Default)]
pub(super) struct Spans {
    pub span: Range<usize>,
    pub fields: Vec<(String, Spans)>,
    pub items: Vec<Spans>,
}

impl Spans {
    pub fn at(span: Range<usize>) -> Self {
        Self { span, ..Self::default() }
    }

    /// Keeps the last of each key, as the value does. Only values count against the limits, so
    /// their spans must not outgrow them.
    pub fn drop_overridden_fields(&mut self) {
        self.fields.reverse();
        self.fields.sort_by(|(a, _), (b, _)| a.cmp(b));
        self.fields.dedup_by(|(a, _), (b, _)| a == b);
    }

    pub fn field(&self, key: &str) -> Option<&Self> {
        self.fields.iter().find(|(name, _)| name == key).map(|(_, spans)| spans)
    }

    pub fn find(&self, path: &[Step<'_>]) -> Range<usize> {
        let mut here = self;
        for step in path {
            let next = match step {
                Step::Key(key) => here.field(key),
                Step::Index(index) => here.items.get(*index),
            };
            let Some(next) = next else { break };
            here = next;
        }
        here.span.clone()
    }
}

/// A stretch of one line of a file.
#[derive(Clone)]
pub struct Location {
    source: Arc<Source>,
    span: Range<usize>,
}

impl Location {
    pub(super) fn new(source: &Arc<Source>, span: Range<usize>) -> Self {
        let text = &source.text;
        let start = text.floor_char_boundary(span.start);
        let line_end = text[start..].find('\n').map_or(text.len(), |length| start + length);
        let end = text.floor_char_boundary(span.end).clamp(start, line_end);
        Self { source: Arc::clone(source), span: start..end }
    }

    /// The file's name.
    pub fn file(&self) -> &str {
        &self.source.name
    }

    /// The line, from 1.
    pub fn line(&self) -> usize {
        self.source.text[..self.span.start].matches('\n').count() + 1
    }

    /// The column in characters, from 1.
    pub fn column(&self) -> usize {
        self.line_parts()[0].chars().count() + 1
    }

    /// The line's text before, within and after this location.
    pub fn line_parts(&self) -> [&str; 3] {
        let text = &self.source.text;
        let before = text[..self.span.start].rsplit('\n').next().unwrap_or_default();
        let after = text[self.span.end..].split('\n').next().unwrap_or_default();
        [before, &text[self.span.clone()], after]
    }

    /// Whether the YAML document around it has a Secret. This goes by the text, which may not parse.
    pub fn is_near_secret(&self) -> bool {
        let text = &self.source.text;
        let start = text[..self.span.start].rfind("\n---").unwrap_or(0);
        let end = text[self.span.end..].find("\n---").map_or(text.len(), |at| self.span.end + at);
        let words = || {
            text[start..end].split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
        };
        words().zip(words().skip(1)).any(|pair| {
            matches!(pair, ("kind", "Secret" | "secret" | "SecretList") | ("stringData", _))
        })
    }

    /// Narrows to the character at `position` in `value`, if that is written here as it reads.
    #[must_use]
    pub fn at_character(self, value: &str, position: usize) -> Self {
        let Some(start) = self.line_parts()[1].find(value) else { return self };
        let at = self.span.start
            + start
            + value.chars().take(position).map(char::len_utf8).sum::<usize>();
        Self::new(&self.source, at..at + 1)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file(), self.line(), self.column())
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Something wrong with a file's text.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{location}: {message}")]
pub struct Problem {
    /// Where it is.
    pub location: Location,
    /// What it is.
    pub message: String,
}

impl Problem {
    pub(super) fn new(source: &Arc<Source>, span: Range<usize>, message: String) -> Self {
        Self { location: Location::new(source, span), message }
    }

    /// A problem with a file or a folder as a whole.
    pub(super) fn of_whole(name: &str, message: String) -> Self {
        Self::new(&Arc::new(Source { name: name.to_owned(), text: String::new() }), 0..0, message)
    }
}
