//! A replica set's options, which are annotations under `kubework.dev/`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use crate::names::{INSTALLED_ANNOTATION, is_dns_subdomain};
use crate::options::{self, OptionError, WorkOptions, WriteOptions};
use crate::secrets::BY_REFERENCE_ANNOTATION;

/// On a set: `true` has it make, change and remove no work.
pub const PAUSED: &str = "kubework.dev/paused";
/// On a set: the decision groups that wait for an approval, separated by commas.
pub const APPROVE_BEFORE: &str = "kubework.dev/approve-before";
/// On a set: `GROUP@REVISION` and `removal@DIGEST`, separated by commas.
pub const APPROVED: &str = "kubework.dev/approved";
/// On a set: how many works it may remove in ten minutes without an approval.
pub const MAX_REMOVALS: &str = "kubework.dev/max-removals";
/// On a set: the Secrets beside it that hold the manifests of further [parts](crate::parts), as `NUMBER=NAME`,
/// separated by commas.
pub const PART_SECRETS: &str = "kubework.dev/part-secrets";
/// On a set: the Secrets beside it whose data its [references](crate::secrets) stand for, separated by commas.
pub const DATA_SECRETS: &str = "kubework.dev/data-secrets";
/// On a template's manifest: a YAML map from JSON Pointers to CEL over `managedCluster`.
pub const SET: &str = "kubework.dev/set";

/// The numbers in [`PART_SECRETS`] are below this.
pub const MOST_PARTS: usize = 1000;

/// What stands for a group in the approval of a removal.
pub const REMOVAL: &str = "removal";

/// These steer a roll-out, and are no part of a revision.
pub const CONTROL_KEYS: &[&str] = &[APPROVE_BEFORE, APPROVED, MAX_REMOVALS, PAUSED];
/// These are a part of a revision, and its works get them.
pub const COPIED_KEYS: &[&str] = &[
    options::ADDITIONS,
    options::ADOPT,
    options::DEPENDS_ON,
    options::DRIFT,
    INSTALLED_ANNOTATION,
    BY_REFERENCE_ANNOTATION,
    options::WARNINGS,
];
/// These are a part of a revision, and stay on the set.
pub const SOURCE_KEYS: &[&str] = &[DATA_SECRETS, PART_SECRETS];

/// Every key that means something on a set.
pub fn keys() -> impl Iterator<Item = &'static str> + Clone {
    CONTROL_KEYS.iter().chain(COPIED_KEYS).chain(SOURCE_KEYS).copied()
}

/// Whether an annotation of a set is a part of its revisions.
pub fn is_revised(key: &str) -> bool {
    COPIED_KEYS.contains(&key) || SOURCE_KEYS.contains(&key)
}

/// A set's options in one line. Its `OptionsObserved` condition echoes this.
pub fn summary(annotations: &BTreeMap<String, String>) -> String {
    let own = annotations.iter().filter(|(key, _)| keys().any(|known| known == *key));
    let pairs =
        own.map(|(key, value)| format!("{}={value}", key.trim_start_matches(options::PREFIX)));
    let mut line = Vec::from_iter(pairs).join("; ");
    line.truncate(line.floor_char_boundary(crate::conditions::MAX_MESSAGE_LENGTH));
    line
}

/// A number of clusters, or a share of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Share {
    /// So many.
    Count(u32),
    /// So many in a hundred.
    Percent(u8),
}

impl Share {
    /// How many that is of `total`, rounded up.
    pub fn of(self, total: usize) -> usize {
        match self {
            Self::Count(count) => count as usize,
            Self::Percent(percent) => (total * usize::from(percent)).div_ceil(100),
        }
    }

    /// Reads a field that takes both.
    pub fn read(field: &IntOrString) -> Result<Self, &'static str> {
        match field {
            IntOrString::Int(count) => count.to_string().parse(),
            IntOrString::String(text) => text.parse(),
        }
    }
}

impl FromStr for Share {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let share = match text.strip_suffix('%') {
            Some(percent) => percent.parse().ok().filter(|it| *it <= 100).map(Self::Percent),
            None => text.parse().ok().map(Self::Count),
        };
        share.ok_or("a number of 0 or more, or a percentage up to 100%")
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(f, "{count}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

/// The options of a replica set.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SetOptions {
    /// See [`PAUSED`].
    pub paused: bool,
    /// See [`APPROVE_BEFORE`].
    pub approve_before: BTreeSet<String>,
    /// See [`APPROVED`].
    pub approved: BTreeSet<String>,
    /// See [`MAX_REMOVALS`].
    pub max_removals: Option<Share>,
    /// See [`PART_SECRETS`].
    pub part_secrets: BTreeMap<usize, String>,
    /// See [`DATA_SECRETS`].
    pub data_secrets: BTreeSet<String>,
}

impl SetOptions {
    /// Reads the options among these annotations, checks those that are copied to works, and passes over other keys.
    pub fn parse<'a, K: AsRef<str> + ?Sized + 'a>(
        annotations: impl IntoIterator<Item = (&'a K, &'a K)>,
    ) -> Result<Self, OptionError> {
        let mut set = Self::default();
        for (key, value) in annotations {
            let (key, value) = (key.as_ref(), value.as_ref());
            let invalid = |expected| OptionError::new(key, value, expected);
            let names = |is_right: fn(&str) -> bool, expected| {
                entries(value)
                    .map(|it| is_right(it).then(|| it.to_owned()).ok_or_else(|| invalid(expected)))
                    .collect::<Result<BTreeSet<_>, _>>()
            };
            match key {
                PAUSED => set.paused = options::flag(value).map_err(invalid)?,
                APPROVE_BEFORE => {
                    set.approve_before = names(is_word, "group names separated by commas")?
                }
                APPROVED => {
                    set.approved =
                        names(is_approval, "entries such as GROUP@REVISION separated by commas")?
                }
                MAX_REMOVALS => set.max_removals = Some(value.parse().map_err(invalid)?),
                DATA_SECRETS => {
                    set.data_secrets =
                        names(is_dns_subdomain, "names of Secrets separated by commas")?
                }
                PART_SECRETS => {
                    let parts = entries(value).map(part).collect::<Option<_>>();
                    set.part_secrets = parts
                        .ok_or_else(|| invalid("entries such as 1=SECRET separated by commas"))?;
                }
                _ if COPIED_KEYS.contains(&key) => {
                    WorkOptions::parse([(key, value)])?;
                    WriteOptions::parse([(key, value)])?;
                }
                _ => {}
            }
        }
        Ok(set)
    }

    /// Whether [`APPROVED`] has the [`approval`] of these.
    pub fn approves(&self, group: &str, version: &str) -> bool {
        self.approved.contains(&approval(group, version))
    }

    /// The Secrets beside the set that its revision needs.
    pub fn secrets(&self) -> impl Iterator<Item = &String> {
        self.part_secrets.values().chain(&self.data_secrets)
    }
}

/// The entry of [`APPROVED`] for a group and a revision, or for [`REMOVAL`] and a digest.
pub fn approval(group: &str, version: &str) -> String {
    format!("{group}@{version}")
}

fn entries(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|entry| !entry.is_empty())
}

fn is_word(text: &str) -> bool {
    !text.is_empty()
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

fn is_approval(entry: &str) -> bool {
    entry.split_once('@').is_some_and(|(group, version)| is_word(group) && is_word(version))
}

fn part(entry: &str) -> Option<(usize, String)> {
    let (number, name) = entry.split_once('=').filter(|(_, name)| is_dns_subdomain(name))?;
    Some((number.parse().ok().filter(|number| (1..MOST_PARTS).contains(number))?, name.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_round_up() {
        let of_ten = |text: &str| text.parse::<Share>().ok().map(|share| share.of(10));
        assert_eq!(["0", "5", "1%", "25%", "100%"].map(of_ten), [0, 5, 1, 3, 10].map(Some));
        assert_eq!(["", "-1", "101%", "1.5", "%"].map(of_ten), [None; 5]);
    }

    #[test]
    fn a_bad_value_is_named() {
        for (key, value) in [
            (PAUSED, "yes"),
            (APPROVE_BEFORE, "a b"),
            (APPROVED, "rest"),
            (MAX_REMOVALS, "half"),
            (PART_SECRETS, "0=first"),
            (DATA_SECRETS, "../other"),
            (options::DRIFT, "ignore"),
        ] {
            assert_eq!(SetOptions::parse([(key, value)]).unwrap_err().key, key);
        }
        assert!(SetOptions::parse([(APPROVED, "a@1, rest@2,")]).unwrap().approves("rest", "2"));
    }
}
