//! Kubernetes' format library: checks of names, labels and other strings.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kubework_api::names::{is_dns_label, is_dns_subdomain};

use super::network::Url;
use super::{Arg, Boxed, Called, Typed, list, optional, text};

pub(super) const CONSTRUCTORS: &str = "format.dns1123Label format.dns1123Subdomain \
    format.dns1035Label format.dns1123LabelPrefix format.dns1123SubdomainPrefix \
    format.dns1035LabelPrefix format.qualifiedName format.labelValue format.uri format.uuid \
    format.byte format.date format.datetime";

pub(super) fn call(name: &str, args: &[Arg]) -> Called<'static> {
    Ok(match (name, args) {
        ("format.named", [Arg::Text(format)]) => Some(optional(named(format))),
        ("validate", [Arg::Typed(Typed::Format(format)), Arg::Text(value)]) => {
            let faults = || list([text(format!("must be a valid {format}"))]);
            Some(optional((!is_valid(format, value)).then(faults)))
        }
        (_, []) => name.strip_prefix("format.").and_then(named),
        _ => None,
    })
}

fn named(name: &str) -> Option<Boxed<'static>> {
    let mut names = CONSTRUCTORS.split_whitespace().filter_map(|full| full.strip_prefix("format."));
    Some(Box::new(Typed::Format(names.find(|known| *known == name)?)))
}

fn is_valid(format: &str, value: &str) -> bool {
    if let Some(whole) = format.strip_suffix("Prefix") {
        // More characters will follow a prefix, so it may end in a dash.
        let completed = value
            .strip_suffix('-')
            .filter(|start| !start.is_empty())
            .map(|start| format!("{start}a"));
        return is_valid(whole, completed.as_deref().unwrap_or(value));
    }
    match format {
        "dns1123Label" => is_dns_label(value),
        "dns1035Label" => is_valid("dns1123Label", value) && value.starts_with(char::is_alphabetic),
        "dns1123Subdomain" => is_dns_subdomain(value),
        "labelValue" => value.is_empty() || (value.len() <= 63 && is_word(value, "-_.")),
        "qualifiedName" => {
            let (domain, name) =
                value.split_once('/').map_or((None, value), |(domain, name)| (Some(domain), name));
            domain.is_none_or(|domain| is_valid("dns1123Subdomain", domain))
                && !name.is_empty()
                && is_valid("labelValue", name)
        }
        "uri" => Url::parse(value).is_some(),
        "uuid" => [8, 4, 4, 4, 12]
            .into_iter()
            .try_fold(value, |rest, length| {
                let rest = if length == 8 { rest } else { rest.strip_prefix('-').unwrap_or(rest) };
                let (digits, rest) = rest.split_at_checked(length)?;
                digits.bytes().all(|digit| digit.is_ascii_hexdigit()).then_some(rest)
            })
            .is_some_and(str::is_empty),
        "byte" => STANDARD.decode(value).is_ok(),
        "date" => value.len() == "2006-01-02".len() && value.parse::<jiff::civil::Date>().is_ok(),
        _ => {
            value.get(10..11).is_some_and(|t| "Tt".contains(t))
                && value.parse::<jiff::Timestamp>().is_ok()
        }
    }
}

/// Letters and digits, with these other characters allowed inside.
fn is_word(value: &str, inner: &str) -> bool {
    let is_plain = |next: char| next.is_ascii_alphanumeric();
    value.starts_with(is_plain)
        && value.ends_with(is_plain)
        && value.chars().all(|next| is_plain(next) || inner.contains(next))
}
