//! Kubernetes' format library: checks of names, labels and other strings.

use kubework_api::names::{is_dns_label, is_dns_subdomain};

use super::conversions::timestamp;
use super::urls::Url;
use super::{Arg, Boxed, Called, Typed, list, optional, text};
use crate::forms::{from_base64, is_label_value, is_qualified_name};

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
        // More characters will follow a prefix, so it may end in a dash. Kubernetes then overlooks the
        // character before that too.
        let start =
            value.strip_suffix('-').and_then(|start| start.get(..start.len().checked_sub(1)?));
        let completed = start.map(|start| format!("{start}a"));
        return is_valid(whole, completed.as_deref().unwrap_or(value));
    }
    match format {
        "dns1123Label" => is_dns_label(value),
        "dns1035Label" => is_valid("dns1123Label", value) && value.starts_with(char::is_alphabetic),
        "dns1123Subdomain" => is_dns_subdomain(value),
        "labelValue" => is_label_value(value),
        "qualifiedName" => is_qualified_name(value),
        "uri" => Url::is_valid(value),
        "uuid" => [8, 4, 4, 4, 12]
            .into_iter()
            .try_fold(value, |rest, length| {
                let rest = if length == 8 { rest } else { rest.strip_prefix('-').unwrap_or(rest) };
                let (digits, rest) = rest.split_at_checked(length)?;
                digits.bytes().all(|digit| digit.is_ascii_hexdigit()).then_some(rest)
            })
            .is_some_and(str::is_empty),
        "byte" => {
            !value.is_empty() && !value.contains(['\r', '\n']) && from_base64(value).is_some()
        }
        "date" => value.len() == "2006-01-02".len() && value.parse::<jiff::civil::Date>().is_ok(),
        _ => timestamp(&value.to_ascii_uppercase()).is_some(),
    }
}
