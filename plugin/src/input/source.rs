//! Places in the input.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

/// A decoded file.
#[derive(Debug)]
pub(super) struct Source {
    pub name: String,
    pub text: String,
    /// Where each line but the last ends. A file may have a finding on every line.
    line_ends: OnceLock<Vec<usize>>,
    /// Where each YAML document starts, and whether it has a Secret.
    documents: OnceLock<Vec<(usize, bool)>>,
}

impl Source {
    pub fn new(name: &str, text: String) -> Arc<Self> {
        let (line_ends, documents) = Default::default();
        Arc::new(Self { name: name.to_owned(), text, line_ends, documents })
    }

    /// The number, from 0, and the bounds of the line that has this offset.
    fn line_at(&self, offset: usize) -> (usize, Range<usize>) {
        let ends =
            self.line_ends.get_or_init(|| self.text.match_indices('\n').map(|it| it.0).collect());
        let number = ends.partition_point(|end| *end < offset);
        let start = number.checked_sub(1).map_or(0, |before| ends[before] + 1);
        (number, start..ends.get(number).copied().unwrap_or(self.text.len()))
    }

    /// This goes by the text, which may not parse.
    fn has_secret_at(&self, offset: usize) -> bool {
        let documents = self.documents.get_or_init(|| {
            let starts = self.text.match_indices("\n---").map(|it| it.0 + 1);
            std::iter::once(0).chain(starts).zip(self.text.split("\n---").map(has_secret)).collect()
        });
        // The line that divides two counts for both.
        let has_it = |at| documents[documents.partition_point(|(start, _)| *start <= at) - 1].1;
        has_it(offset) || has_it(offset.saturating_sub("\n---".len() - 1))
    }
}

fn has_secret(document: &str) -> bool {
    let words = || document.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words().zip(words().skip(1)).any(|pair| {
        matches!(pair, ("kind", "Secret" | "secret" | "SecretList") | ("stringData", _))
    })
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
        let line_end = source.line_at(start).1.end;
        let end = text.floor_char_boundary(span.end).clamp(start, line_end);
        Self { source: Arc::clone(source), span: start..end }
    }

    /// The file's name.
    pub fn file(&self) -> &str {
        &self.source.name
    }

    /// The line, from 1.
    pub fn line(&self) -> usize {
        self.source.line_at(self.span.start).0 + 1
    }

    /// The column in characters, from 1.
    pub fn column(&self) -> usize {
        self.line_parts()[0].chars().count() + 1
    }

    /// The line's text before, within and after this location.
    pub fn line_parts(&self) -> [&str; 3] {
        let (text, (_, line)) = (&self.source.text, self.source.line_at(self.span.start));
        [line.start..self.span.start, self.span.clone(), self.span.end..line.end]
            .map(|it| &text[it])
    }

    /// Whether the YAML document around it has a Secret.
    pub fn is_near_secret(&self) -> bool {
        self.source.has_secret_at(self.span.start)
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
        Self::new(&Source::new(name, String::new()), 0..0, message)
    }
}
