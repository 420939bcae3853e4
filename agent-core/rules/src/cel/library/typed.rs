//! The values that the libraries add to CEL, and what they have in common.

use std::any::Any;
use std::net::IpAddr;

use ::cel::common::types::{DYN_TYPE, Kind, Type};
use ::cel::common::value::{StaticVal, Val};

use super::network::Cidr;
use super::urls::Url;
use super::{Arg, Called, boolean, integer, text};

#[derive(Clone, Debug, PartialEq)]
pub(in crate::cel) enum Typed {
    Url(Url),
    /// In billionths, the finest that Kubernetes keeps.
    Quantity(i128),
    Ip(IpAddr),
    Cidr(Cidr),
    Format(&'static str),
    Version(semver::Version),
}

impl Typed {
    /// The bytes of text that a copy takes.
    pub(in crate::cel) fn size(&self) -> usize {
        match self {
            Self::Url(url) => url.size(),
            Self::Version(version) => version.pre.len(),
            _ => 0,
        }
    }
}

impl StaticVal for Typed {}

impl Val for Typed {
    fn get_type(&self) -> &Type {
        static TYPES: [Type; 6] = [
            Type::simple_type(Kind::Opaque, "URL"),
            Type::simple_type(Kind::Opaque, "Quantity"),
            Type::simple_type(Kind::Opaque, "IP"),
            Type::simple_type(Kind::Opaque, "CIDR"),
            Type::simple_type(Kind::Opaque, "Format"),
            Type::simple_type(Kind::Opaque, "Semver"),
        ];
        let [url, quantity, ip, cidr, format, version] = &TYPES;
        match self {
            Self::Url(_) => url,
            Self::Quantity(_) => quantity,
            Self::Ip(_) => ip,
            Self::Cidr(_) => cidr,
            Self::Format(_) => format,
            Self::Version(_) => version,
        }
    }

    fn cel_type() -> &'static Type {
        static ANY: Type = DYN_TYPE;
        &ANY
    }

    fn equals(&self, other: &dyn Val) -> bool {
        other.downcast_ref() == Some(self)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(self.clone())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

pub(super) fn call(name: &str, args: &[Arg]) -> Called<'static> {
    let ordering = match args {
        [Arg::Typed(Typed::Quantity(left)), Arg::Typed(Typed::Quantity(right))] => {
            Some(left.cmp(right))
        }
        [Arg::Typed(Typed::Version(left)), Arg::Typed(Typed::Version(right))] => {
            Some(left.cmp(right))
        }
        _ => None,
    };
    Ok(Some(match (name, args, ordering) {
        ("compareTo", _, Some(ordering)) => integer(ordering as i64),
        ("isLessThan", _, Some(ordering)) => boolean(ordering.is_lt()),
        ("isGreaterThan", _, Some(ordering)) => boolean(ordering.is_gt()),
        ("string", [Arg::Typed(Typed::Ip(address))], _) => text(address.to_string()),
        ("string", [Arg::Typed(Typed::Cidr(cidr))], _) => text(cidr.to_string()),
        _ => return Ok(None),
    }))
}
