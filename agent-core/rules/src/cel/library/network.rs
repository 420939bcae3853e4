//! Kubernetes' IP and CIDR libraries.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::{Arg, Called, Typed, boolean, integer, parsed};

pub(super) fn call(name: &str, args: &[Arg]) -> Called<'static> {
    let ip = |source| parsed(parse_ip(source), "an IP address");
    let cidr = |source| parsed(Cidr::parse(source), "a CIDR");
    Ok(Some(match (name, args) {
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
