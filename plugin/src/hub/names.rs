//! Parsers for names and durations. A name that passes is safe in a URL and in a shell command.

use std::time::Duration;

use kubework_api::duration::go_duration;
use kubework_api::names::{is_dns_label, is_dns_subdomain};

/// A cluster's name, which is that of a namespace.
pub fn cluster(text: &str) -> Result<String, String> {
    if is_dns_label(text) {
        return Ok(text.to_owned());
    }
    Err("the name must be up to 63 lower-case letters, digits and inner dashes".to_owned())
}

/// The name of a work, or of most other objects.
pub fn object(text: &str) -> Result<String, String> {
    if is_dns_subdomain(text) {
        return Ok(text.to_owned());
    }
    Err("the name must be lower-case letters, digits, and inner dashes and dots".to_owned())
}

/// A work's name, bare or as `-o name` prints it.
pub fn work(text: &str) -> Result<String, String> {
    match text.split_once('/') {
        Some((kind, name)) if kind.starts_with("manifestwork") => object(name),
        _ => object(text),
    }
}

/// `NAMESPACE/NAME`.
pub fn namespaced(text: &str) -> Result<(String, String), String> {
    let (namespace, name) = text.split_once('/').ok_or("expected NAMESPACE/NAME")?;
    Ok((cluster(namespace)?, object(name)?))
}

/// A duration as Go writes it, or a number of seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    if let Ok(seconds) = text.parse::<u32>() {
        return Ok(Duration::from_secs(seconds.into()));
    }
    go_duration(text).map_err(|error| error.to_string())
}

/// A label or annotation as `KEY=VALUE`, or as `KEY-` to remove it.
pub fn entry(text: &str) -> Result<(String, Option<String>), String> {
    match (text.split_once('='), text.strip_suffix('-')) {
        (Some((key, value)), _) if !key.is_empty() => Ok((key.to_owned(), Some(value.to_owned()))),
        (None, Some(key)) => Ok((key.to_owned(), None)),
        _ => Err("expected KEY=VALUE, or KEY- to remove it".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_change_a_url() {
        for name in ["", "..", "a/status", "a?watch=1", "a b", "A", "-a", "a%2f"] {
            assert!(work(name).is_err() && cluster(name).is_err(), "{name}");
        }
        assert_eq!(work("manifestwork.work.open-cluster-management.io/a.b").unwrap(), "a.b");
    }

    #[test]
    fn durations_are_gos_or_seconds() {
        assert_eq!(duration("1m30s"), duration("90"));
        assert!(duration("-1s").is_err() && duration("soon").is_err() && duration("").is_err());
    }
}
