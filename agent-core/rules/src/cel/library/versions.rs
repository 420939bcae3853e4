//! Kubernetes' semver library.

use semver::{BuildMetadata, Version};

use super::{Arg, Called, Typed, boolean, integer, parsed};

pub(super) fn call(name: &str, args: &[Arg]) -> Called<'static> {
    let version = match (name, args) {
        ("semver" | "isSemver", [Arg::Text(source)] | [Arg::Text(source), Arg::Bool(false)]) => {
            parse(source)
        }
        ("semver" | "isSemver", [Arg::Text(source), Arg::Bool(true)]) => parse(&normalized(source)),
        (_, [Arg::Typed(Typed::Version(version))]) => {
            let parts =
                [("major", version.major), ("minor", version.minor), ("patch", version.patch)];
            let part = parts.into_iter().find(|(part, _)| *part == name);
            return Ok(part.and_then(|(_, number)| number.try_into().ok()).map(integer));
        }
        _ => return Ok(None),
    };
    Ok(Some(match name {
        "isSemver" => boolean(version.is_some()),
        _ => Box::new(Typed::Version(parsed(version, "a semantic version")?)),
    }))
}

/// Build metadata has no say in order or equality.
fn parse(source: &str) -> Option<Version> {
    Some(Version { build: BuildMetadata::EMPTY, ..source.parse().ok()? })
}

/// Drops a leading `v` and leading zeros, and fills in a missing minor and patch.
fn normalized(source: &str) -> String {
    let source = source.strip_prefix('v').unwrap_or(source);
    let (numbers, labels) = source.split_at(source.find(['-', '+']).unwrap_or(source.len()));
    let plain = |number: &str| {
        number.parse::<u64>().map_or_else(|_| number.to_owned(), |number| number.to_string())
    };
    let mut numbers: Vec<_> = numbers.splitn(3, '.').map(plain).collect();
    if labels.is_empty() {
        numbers.resize(3, "0".to_owned());
    }
    numbers.join(".") + labels
}
