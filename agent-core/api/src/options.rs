//! kubework's own options, which are annotations under `kubework.dev/`.

use crate::names::MAX_WORK_NAME_LENGTH;

/// What every option's key starts with.
pub const PREFIX: &str = "kubework.dev/";
/// On a work: other works of the cluster that must be Ready first, separated by commas.
pub const DEPENDS_ON: &str = "kubework.dev/depends-on";
/// On a work: `true` stops all writes to its objects.
pub const SUSPEND: &str = "kubework.dev/suspend";
/// On a work: a [`Drift`] policy.
pub const DRIFT: &str = "kubework.dev/drift";
/// On a work or a manifest: an [`Adopt`] policy.
pub const ADOPT: &str = "kubework.dev/adopt";
/// On a work: an [`Additions`] policy.
pub const ADDITIONS: &str = "kubework.dev/additions";
/// On a work: a [`Warnings`] policy.
pub const WARNINGS: &str = "kubework.dev/warnings";
/// On a manifest: its phase, a whole number.
pub const PHASE: &str = "kubework.dev/phase";
/// On a manifest: `true` lets a change of an immutable field replace the object.
pub const RECREATE: &str = "kubework.dev/recreate";

/// The keys of [`WorkOptions`].
pub const WORK_KEYS: [&str; 4] = [ADOPT, DEPENDS_ON, DRIFT, SUSPEND];
/// The keys that mean something on a work: those of [`WorkOptions`] and of [`WriteOptions`].
pub const ALL_WORK_KEYS: &[&str] = &[ADDITIONS, ADOPT, DEPENDS_ON, DRIFT, SUSPEND, WARNINGS];
/// The keys that mean something on a manifest.
pub const MANIFEST_KEYS: [&str; 3] = [ADOPT, PHASE, RECREATE];

/// What to do about an object that was edited on the spoke.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Drift {
    /// Undo the edit.
    #[default]
    Repair,
    /// Leave it, and name it in the `Drifted` condition.
    Report,
}

/// What to do about an object that was there before the work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Adopt {
    /// Manage it, and delete it with the work.
    #[default]
    Always,
    /// Manage it, but leave it behind.
    Keep,
    /// Leave it alone, and report the manifest as failed.
    Never,
}

/// An option with a value that it does not take.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the annotation {key} must be {expected}, not {value:?}")]
pub struct OptionError {
    /// The annotation's key.
    pub key: String,
    /// The start of its value.
    pub value: String,
    /// What it takes, in words.
    pub expected: &'static str,
}

/// The options of a work.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WorkOptions {
    /// See [`DEPENDS_ON`].
    pub depends_on: Vec<String>,
    /// See [`SUSPEND`].
    pub suspend: bool,
    /// See [`DRIFT`].
    pub drift: Drift,
    /// See [`ADOPT`].
    pub adopt: Adopt,
}

impl WorkOptions {
    /// Reads the options among these annotations, and passes over other keys.
    pub fn parse<'a>(
        annotations: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, OptionError> {
        let mut options = Self::default();
        for (key, value) in annotations {
            let invalid = |expected| OptionError::new(key, value, expected);
            match key {
                DEPENDS_ON => options.depends_on = work_names(value).map_err(invalid)?,
                SUSPEND => options.suspend = flag(value).map_err(invalid)?,
                DRIFT => options.drift = drift(value).map_err(invalid)?,
                ADOPT => options.adopt = adopt(value).map_err(invalid)?,
                _ => {}
            }
        }
        Ok(options)
    }
}

/// What to do about fields that tools other than kubectl add to an object's body.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Additions {
    /// Leave them, and name them in the `UnstatedFields` condition.
    #[default]
    Keep,
    /// Remove them, unless a controller puts them back.
    Remove,
}

/// What to do when the spoke warns about a manifest, or does not store one of its fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Warnings {
    /// Say so in the `AppliedWithWarnings` condition.
    #[default]
    Report,
    /// Fail the manifest.
    Error,
}

/// The options of a work that concern how its objects are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct WriteOptions {
    /// See [`ADDITIONS`].
    pub additions: Additions,
    /// See [`WARNINGS`].
    pub warnings: Warnings,
}

impl WriteOptions {
    /// Reads the options among these annotations, and passes over other keys.
    pub fn parse<'a>(
        annotations: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, OptionError> {
        let mut options = Self::default();
        for (key, value) in annotations {
            match (key, value) {
                (ADDITIONS, "keep") => options.additions = Additions::Keep,
                (ADDITIONS, "remove") => options.additions = Additions::Remove,
                (ADDITIONS, _) => return Err(OptionError::new(key, value, "keep or remove")),
                (WARNINGS, "report") => options.warnings = Warnings::Report,
                (WARNINGS, "error") => options.warnings = Warnings::Error,
                (WARNINGS, _) => return Err(OptionError::new(key, value, "report or error")),
                _ => {}
            }
        }
        Ok(options)
    }
}

/// The options of a manifest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ManifestOptions {
    /// See [`PHASE`].
    pub phase: i32,
    /// See [`RECREATE`].
    pub recreate: bool,
    /// See [`ADOPT`]; when unset, the work's policy holds.
    pub adopt: Option<Adopt>,
}

impl ManifestOptions {
    /// Reads the options among these annotations, and passes over other keys.
    pub fn parse<'a>(
        annotations: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, OptionError> {
        let mut options = Self::default();
        for (key, value) in annotations {
            let invalid = |expected| OptionError::new(key, value, expected);
            match key {
                PHASE => options.phase = value.parse().map_err(|_| invalid("a whole number"))?,
                RECREATE => options.recreate = flag(value).map_err(invalid)?,
                ADOPT => options.adopt = Some(adopt(value).map_err(invalid)?),
                _ => {}
            }
        }
        Ok(options)
    }
}

/// A work's options in one line, or `None` if it sets none. The agent echoes this in the
/// `OptionsObserved` condition, which tells readers which options a status reflects.
pub fn summary<'a>(annotations: impl IntoIterator<Item = (&'a str, &'a str)>) -> Option<String> {
    let mut pairs: Vec<String> = annotations
        .into_iter()
        .filter(|(key, _)| ALL_WORK_KEYS.contains(key))
        .map(|(key, value)| format!("{}={value}", key.trim_start_matches(PREFIX)))
        .collect();
    pairs.sort();
    let mut line = pairs.join("; ");
    line.truncate(line.floor_char_boundary(crate::conditions::MAX_MESSAGE_LENGTH));
    (!line.is_empty()).then_some(line)
}

impl OptionError {
    pub(crate) fn new(key: &str, value: &str, expected: &'static str) -> Self {
        Self { key: key.to_owned(), value: value.chars().take(80).collect(), expected }
    }
}

pub(crate) fn flag(value: &str) -> Result<bool, &'static str> {
    value.parse().map_err(|_| "true or false")
}

fn drift(value: &str) -> Result<Drift, &'static str> {
    match value {
        "repair" => Ok(Drift::Repair),
        "report" => Ok(Drift::Report),
        _ => Err("repair or report"),
    }
}

fn adopt(value: &str) -> Result<Adopt, &'static str> {
    match value {
        "always" => Ok(Adopt::Always),
        "keep" => Ok(Adopt::Keep),
        "never" => Ok(Adopt::Never),
        _ => Err("always, keep or never"),
    }
}

fn work_names(value: &str) -> Result<Vec<String>, &'static str> {
    let is_name = |name: &str| {
        name.len() <= MAX_WORK_NAME_LENGTH
            && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
    };
    value
        .split(',')
        .map(str::trim)
        .filter(|name| !name.is_empty())
        .map(|name| is_name(name).then(|| name.to_owned()).ok_or("work names separated by commas"))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_options_parse() {
        let annotations =
            [(DEPENDS_ON, "db, cache,"), (SUSPEND, "true"), (DRIFT, "report"), ("other", "x")];
        let expected = WorkOptions {
            depends_on: vec!["db".into(), "cache".into()],
            suspend: true,
            drift: Drift::Report,
            adopt: Adopt::Always,
        };
        assert_eq!(WorkOptions::parse(annotations), Ok(expected));
    }

    #[test]
    fn a_bad_value_is_named_with_what_would_do() {
        let error = ManifestOptions::parse([(PHASE, "first")]).unwrap_err();
        assert_eq!(
            error.to_string(),
            r#"the annotation kubework.dev/phase must be a whole number, not "first""#
        );
        assert!(WorkOptions::parse([(DEPENDS_ON, "cluster1/db")]).is_err());
        assert!(WorkOptions::parse([(ADOPT, "Keep")]).is_err());
    }

    #[test]
    fn the_summary_holds_only_options() {
        assert_eq!(summary([("other", "x")]), None);
        let line = summary([(SUSPEND, "true"), (ADOPT, "keep")]);
        assert_eq!(line.as_deref(), Some("adopt=keep; suspend=true"));
    }
}
