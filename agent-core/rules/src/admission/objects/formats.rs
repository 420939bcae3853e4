//! The forms that Kubernetes asks of strings.

use std::net::IpAddr;

use kubework_api::names::{is_dns_label, is_dns_subdomain};

use crate::admission::text::quote;
use crate::forms::{is_label_value, is_qualified_name};
use crate::quantity;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    DnsLabel,
    DnsSubdomain,
    /// A subdomain whose first label may be `*`.
    Host,
    PathSegment,
    QualifiedName,
    LabelValue,
    /// A key of a ConfigMap or Secret.
    DataKey,
    PortName,
    EnvName,
    HeaderName,
    /// It stays inside the folder that it starts from.
    RelativePath,
    Ip,
    Cidr,
    Quantity,
    Timestamp,
}

impl Format {
    pub fn accepts(self, text: &str) -> bool {
        let only =
            |signs: &str| text.chars().all(|it| it.is_ascii_alphanumeric() || signs.contains(it));
        match self {
            Self::DnsLabel => is_dns_label(text),
            Self::DnsSubdomain => is_dns_subdomain(text),
            Self::Host => {
                text.len() <= 253 && is_dns_subdomain(text.strip_prefix("*.").unwrap_or(text))
            }
            Self::PathSegment => !matches!(text, "." | "..") && !text.contains(['/', '%']),
            Self::QualifiedName => is_qualified_name(text),
            Self::LabelValue => is_label_value(text),
            Self::DataKey => {
                (1..=253).contains(&text.len())
                    && only("-_.")
                    && text != "."
                    && !text.starts_with("..")
            }
            Self::PortName => {
                text.len() <= 15
                    && is_dns_label(text)
                    && !text.contains("--")
                    && text.contains(char::is_alphabetic)
            }
            Self::EnvName => text.chars().all(|it| matches!(it, ' '..='~') && it != '='),
            Self::HeaderName => only("-"),
            Self::RelativePath => {
                !text.starts_with('/') && text.split('/').all(|part| part != "..")
            }
            Self::Ip => address_bits(text).is_some(),
            Self::Cidr => text.split_once('/').is_some_and(|(address, length)| {
                address_bits(address)
                    .zip(length.parse::<u8>().ok())
                    .is_some_and(|(bits, length)| length <= bits)
            }),
            Self::Quantity => quantity::is_well_formed(text.trim()),
            Self::Timestamp => text.contains(['T', 't']) && text.parse::<jiff::Timestamp>().is_ok(),
        }
    }

    pub fn complaint(self, text: &str) -> String {
        let (name, advice) = match self {
            Self::DnsLabel => {
                ("DNS label", "use up to 63 lower-case letters, digits and inner dashes")
            }
            Self::DnsSubdomain => (
                "DNS subdomain",
                "use up to 253 lower-case letters, digits, and inner dashes and dots",
            ),
            Self::Host => ("host name", "use a lower-case DNS name, whose first label may be `*`"),
            Self::PathSegment => ("name", "it cannot be `.` or `..`, or hold `/` or `%`"),
            Self::QualifiedName => (
                "qualified name",
                "use up to 63 letters, digits and inner `-_.`, after an optional DNS name and `/`",
            ),
            Self::LabelValue => ("label value", "use up to 63 letters, digits and inner `-_.`"),
            Self::DataKey => ("key", "use up to 253 letters, digits and `-_.`"),
            Self::PortName => (
                "port name",
                "use up to 15 lower-case letters, digits and inner dashes, or an unquoted number",
            ),
            Self::EnvName => ("variable name", "use printable ASCII without `=`"),
            Self::HeaderName => ("header name", "use letters, digits and dashes"),
            Self::RelativePath => ("relative path", "it cannot start with `/` or hold `..`"),
            Self::Ip => ("IP address", "write one such as 10.0.0.1"),
            Self::Cidr => ("CIDR", "write one such as 10.0.0.0/8"),
            Self::Quantity => {
                let meant = text
                    .trim_end_matches(['B', 'b'])
                    .replace(' ', "")
                    .replace('K', "k")
                    .replace("ki", "Ki");
                if meant != text && quantity::parse(&meant).is_some() {
                    return format!(
                        "{} is no quantity; did you mean {}?",
                        quote(text),
                        quote(meant)
                    );
                }
                ("quantity", "write one such as 500m, 2 or 1Gi")
            }
            Self::Timestamp => ("time", "write one such as 2030-01-31T12:00:00Z"),
        };
        format!("{} is no {name}; {advice}", quote(text))
    }
}

/// Older versions take leading zeros in an IPv4 address.
fn address_bits(text: &str) -> Option<u8> {
    let is_octet = |part: &str| !part.starts_with('+') && part.parse::<u8>().is_ok();
    match text.split('.').count() == 4 && text.split('.').all(is_octet) {
        true => Some(32),
        false => text.parse::<IpAddr>().ok().map(|_| 128),
    }
}
