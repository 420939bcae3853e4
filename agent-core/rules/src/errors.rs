//! The errors that the expression languages and the planners share.

use crate::admission::Path;

/// An expression that cannot run on any object.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message} (at character {})", position + 1)]
pub struct SyntaxError {
    /// How many characters of the expression come before the fault.
    pub position: usize,
    /// What is wrong and, where that can be worked out, the fix.
    pub message: String,
}

impl SyntaxError {
    /// An error at this byte offset of `source`.
    pub(crate) fn at(source: &str, offset: usize, message: impl Into<String>) -> Self {
        let position = source.char_indices().take_while(|(start, _)| *start < offset).count();
        Self { position, message: message.into() }
    }

    /// Refuses an expression of more than `limit` bytes.
    pub(crate) fn check_length(source: &str, limit: usize) -> Result<(), Self> {
        if source.len() <= limit {
            return Ok(());
        }
        Err(Self::at(source, limit, format!("{} bytes long; the limit is {limit}", source.len())))
    }
}

/// An expression failed on one object. The message holds no value of that object, which may be a
/// Secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct EvaluationError(pub(crate) String);

impl EvaluationError {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

/// A field whose value cannot be followed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{path}: {message}")]
#[non_exhaustive]
pub struct FieldError {
    /// The field.
    pub path: Path,
    /// What is wrong.
    pub message: String,
}

impl FieldError {
    pub(crate) fn new(path: Path, message: impl ToString) -> Self {
        Self { path, message: message.to_string() }
    }
}
