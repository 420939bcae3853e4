//! The place of a field in a document.

use std::borrow::Cow;
use std::fmt;

use serde::{Serialize, Serializer};

/// One step from a value to a part of it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Segment {
    /// A field of a map.
    Key(Cow<'static, str>),
    /// An element of a list.
    Index(usize),
}

/// The way from a document's root to a field, which may be absent.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Path(Vec<Segment>);

impl Path {
    /// The path through these fields.
    pub fn of(keys: &[&'static str]) -> Self {
        Self(keys.iter().map(|key| Segment::Key(Cow::Borrowed(*key))).collect())
    }

    /// The steps, outermost first.
    pub fn segments(&self) -> &[Segment] {
        &self.0
    }

    /// The path of a field below this one.
    #[must_use]
    pub fn key(&self, key: impl Into<Cow<'static, str>>) -> Self {
        self.then([Segment::Key(key.into())])
    }

    /// The path of an element of this list.
    #[must_use]
    pub fn index(&self, index: usize) -> Self {
        self.then([Segment::Index(index)])
    }

    /// The path of an element of a list below this one.
    #[must_use]
    pub fn item(&self, key: &'static str, index: usize) -> Self {
        self.then([Segment::Key(key.into()), Segment::Index(index)])
    }

    /// The path as a JSON Pointer.
    pub fn pointer(&self) -> String {
        let token = |segment: &Segment| match segment {
            Segment::Key(key) => format!("/{}", key.replace('~', "~0").replace('/', "~1")),
            Segment::Index(index) => format!("/{index}"),
        };
        self.0.iter().map(token).collect()
    }

    pub(super) fn then(&self, more: impl IntoIterator<Item = Segment>) -> Self {
        Self(self.0.iter().cloned().chain(more).collect())
    }
}

/// Reads like `spec.manifestConfigs[0]` or `metadata.annotations[kubework.dev/drift]`.
impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (depth, segment) in self.0.iter().enumerate() {
            match segment {
                Segment::Index(index) => write!(f, "[{index}]")?,
                Segment::Key(key) if !key.chars().all(|c| c.is_ascii_alphanumeric()) => {
                    write!(f, "[{}]", super::text::clip(key))?;
                }
                Segment::Key(key) if depth == 0 => f.write_str(key)?,
                Segment::Key(key) => write!(f, ".{key}")?,
            }
        }
        Ok(())
    }
}

impl Serialize for Path {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
