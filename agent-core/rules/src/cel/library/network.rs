//! Kubernetes' URL, IP and CIDR libraries.

use std::collections::HashMap;
use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ::cel::common::types::{CelMap, CelMapKey};

use super::{Arg, Boxed, Called, Typed, boolean, integer, list, parsed, text};

pub(super) fn call(name: &str, args: &[Arg]) -> Called<'static> {
    let ip = |source| parsed(parse_ip(source), "an IP address");
    let cidr = |source| parsed(Cidr::parse(source), "a CIDR");
    Ok(Some(match (name, args) {
        ("isURL", [Arg::Text(source)]) => boolean(Url::parse(source).is_some()),
        ("url", [Arg::Text(source)]) => Box::new(Typed::Url(parsed(Url::parse(source), "a URL")?)),
        (_, [Arg::Typed(Typed::Url(url))]) => return Ok(url.part(name)),

        ("isIP", [Arg::Text(source)]) => boolean(parse_ip(source).is_some()),
        ("ip", [Arg::Text(source)]) => Box::new(Typed::Ip(ip(source)?)),
        ("ip.isCanonical", [Arg::Text(source)]) => boolean(ip(source)?.to_string() == *source),
        ("family", [Arg::Typed(Typed::Ip(address))]) => {
            integer(if address.is_ipv4() { 4 } else { 6 })
        }
        (_, [Arg::Typed(Typed::Ip(address))]) => return Ok(classify(name, *address).map(boolean)),

        ("isCIDR", [Arg::Text(source)]) => boolean(Cidr::parse(source).is_some()),
        ("cidr", [Arg::Text(source)]) => Box::new(Typed::Cidr(cidr(source)?)),
        (_, [Arg::Typed(Typed::Cidr(range)), rest @ ..]) => match (name, rest) {
            ("ip", []) => Box::new(Typed::Ip(range.address)),
            ("prefixLength", []) => integer(range.prefix.into()),
            ("masked", []) => {
                Box::new(Typed::Cidr(Cidr { address: range.mask(range.address), ..*range }))
            }
            ("containsIP", [Arg::Text(source)]) => boolean(range.contains(ip(source)?)),
            ("containsIP", [Arg::Typed(Typed::Ip(address))]) => boolean(range.contains(*address)),
            ("containsCIDR", [Arg::Text(source)]) => boolean(range.covers(cidr(source)?)),
            ("containsCIDR", [Arg::Typed(Typed::Cidr(inner))]) => boolean(range.covers(*inner)),
            _ => return Ok(None),
        },
        _ => return Ok(None),
    }))
}

/// An absolute URL, or an absolute path.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::cel) struct Url {
    scheme: String,
    /// Parsed under a scheme of no meaning: for `https`, the parser would drop a port of 443.
    rest: url::Url,
}

impl Url {
    pub(super) fn parse(source: &str) -> Option<Self> {
        let (scheme, rest) =
            if source.starts_with('/') { ("", source) } else { source.split_once(':')? };
        let is_scheme = scheme.starts_with(|first: char| first.is_ascii_alphabetic())
            && scheme.chars().all(|next| next.is_ascii_alphanumeric() || "+-.".contains(next));
        if !(is_scheme || source.starts_with('/'))
            || source.contains(|next: char| next.is_ascii_control())
        {
            return None;
        }
        Some(Self { scheme: scheme.to_ascii_lowercase(), rest: format!("x:{rest}").parse().ok()? })
    }

    pub(super) fn size(&self) -> usize {
        self.scheme.len() + self.rest.as_str().len()
    }

    fn part(&self, getter: &str) -> Option<Boxed<'static>> {
        let url = &self.rest;
        Some(match getter {
            "getScheme" => text(&self.scheme),
            "getHost" => text(&url[url::Position::BeforeHost..url::Position::AfterPort]),
            "getHostname" => text(url.host_str().unwrap_or_default().trim_matches(['[', ']'])),
            "getPort" => text(url.port().map(|port| port.to_string()).unwrap_or_default()),
            "getEscapedPath" => text(url.path()),
            "getQuery" => {
                let mut query = HashMap::<_, Vec<_>>::new();
                for (key, value) in url.query_pairs() {
                    query.entry(key.into_owned()).or_default().push(text(value));
                }
                let entries =
                    query.into_iter().map(|(key, values)| (CelMapKey::from(key), list(values)));
                Box::new(CelMap::from(entries.collect::<HashMap<_, _>>()))
            }
            _ => return None,
        })
    }
}

/// Kubernetes refuses IPv4 addresses in IPv6 form, which programs read in different ways.
fn parse_ip(source: &str) -> Option<IpAddr> {
    source.parse().ok().filter(|address: &IpAddr| address.to_canonical() == *address)
}

fn classify(test: &str, address: IpAddr) -> Option<bool> {
    let (is_link_unicast, is_link_multicast) = match address {
        IpAddr::V4(v4) => (v4.is_link_local(), v4.octets()[..3] == [224, 0, 0]),
        IpAddr::V6(v6) => (v6.is_unicast_link_local(), v6.segments()[0] & 0xff0f == 0xff02),
    };
    let is_special =
        address.is_unspecified() || address.is_loopback() || address == Ipv4Addr::BROADCAST;
    Some(match test {
        "isUnspecified" => address.is_unspecified(),
        "isLoopback" => address.is_loopback(),
        "isLinkLocalUnicast" => is_link_unicast,
        "isLinkLocalMulticast" => is_link_multicast,
        "isGlobalUnicast" => !(is_special || is_link_unicast || address.is_multicast()),
        _ => return None,
    })
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::cel) struct Cidr {
    address: IpAddr,
    prefix: u32,
}

impl Cidr {
    fn parse(source: &str) -> Option<Self> {
        let (address, digits) = source.split_once('/')?;
        let (address, prefix) = (parse_ip(address)?, digits.parse::<u32>().ok()?);
        let bits = if address.is_ipv4() { Ipv4Addr::BITS } else { Ipv6Addr::BITS };
        (prefix <= bits && prefix.to_string() == digits).then_some(Self { address, prefix })
    }

    fn mask(self, address: IpAddr) -> IpAddr {
        match address {
            IpAddr::V4(v4) => (v4 & Ipv4Addr::from(!u32::MAX.unbounded_shr(self.prefix))).into(),
            IpAddr::V6(v6) => (v6 & Ipv6Addr::from(!u128::MAX.unbounded_shr(self.prefix))).into(),
        }
    }

    fn contains(self, address: IpAddr) -> bool {
        self.mask(address) == self.mask(self.address)
    }

    fn covers(self, inner: Self) -> bool {
        self.prefix <= inner.prefix && self.contains(inner.address)
    }
}

impl fmt::Display for Cidr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.address, self.prefix)
    }
}
