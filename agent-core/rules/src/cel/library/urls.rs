//! Kubernetes' URL library. It reads URLs as Go does, which normalises nothing; the `url` crate reads
//! them as browsers do.

use std::collections::HashMap;

use ::cel::common::types::{CelMap, CelMapKey};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use super::{Arg, Boxed, Called, Typed, boolean, list, parsed, text};

const ESCAPED_IN_PATHS: &AsciiSet = &{
    let (mut set, mut plain) =
        (NON_ALPHANUMERIC.union(AsciiSet::EMPTY), b"-_.~$&+,/:;=@".as_slice());
    while let [first, rest @ ..] = plain {
        (set, plain) = (set.remove(*first), rest);
    }
    set
};

pub(super) fn call(name: &str, args: &[Arg]) -> Called<'static> {
    Ok(match (name, args) {
        ("isURL", [Arg::Text(source)]) => Some(boolean(Url::is_valid(source))),
        ("url", [Arg::Text(source)]) => {
            let url = Url::parse(source.split('#').next().unwrap_or_default());
            Some(Box::new(Typed::Url(parsed(url.filter(|_| Url::is_valid(source)), "a URL")?)))
        }
        (_, [Arg::Typed(Typed::Url(url))]) => url.part(name),
        _ => None,
    })
}

/// An absolute URL, or an absolute path. Its parts are as they were written.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::cel) struct Url {
    scheme: String,
    host: String,
    path: String,
    query: String,
}

impl Url {
    /// As the target of a request, in which `#` means nothing.
    pub(super) fn is_valid(source: &str) -> bool {
        Self::parse(source).is_some()
    }

    fn parse(source: &str) -> Option<Self> {
        let (scheme, rest) =
            if source.starts_with('/') { ("", source) } else { source.split_once(':')? };
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = match rest.strip_prefix("//") {
            Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
            None => ("", if rest.starts_with('/') { rest } else { "" }),
        };
        let host = authority.rsplit('@').next().unwrap_or_default();
        let url = Self {
            scheme: scheme.to_ascii_lowercase(),
            host: host.into(),
            path: path.into(),
            query: query.into(),
        };
        let is_scheme = scheme.starts_with(|first: char| first.is_ascii_alphabetic())
            && has_only(scheme, "+-.");
        let is_valid = (is_scheme || source.starts_with('/'))
            && !source.contains(|it: char| it.is_ascii_control())
            && !authority.contains(|it| " #\\^`{|}".contains(it))
            && url.host_and_port().1.bytes().all(|it| it.is_ascii_digit())
            && [authority, path].into_iter().all(is_well_escaped);
        is_valid.then_some(url)
    }

    pub(super) fn size(&self) -> usize {
        self.scheme.len() + self.host.len() + self.path.len() + self.query.len()
    }

    fn host_and_port(&self) -> (&str, &str) {
        self.host.rsplit_once(':').filter(|_| !self.host.ends_with(']')).unwrap_or((&self.host, ""))
    }

    fn part(&self, getter: &str) -> Option<Boxed<'static>> {
        Some(match getter {
            "getScheme" => text(&self.scheme),
            "getHost" => text(&self.host),
            "getHostname" => text(self.host_and_port().0.trim_matches(['[', ']'])),
            "getPort" => text(self.host_and_port().1),
            "getEscapedPath" if has_only(&self.path, "-_.~$&+,/:;=@!'()*[]%") => text(&self.path),
            "getEscapedPath" => text(
                percent_encode(&Vec::from_iter(percent_decode_str(&self.path)), ESCAPED_IN_PATHS)
                    .to_string(),
            ),
            "getQuery" => {
                let decoded = |it: &str| {
                    percent_decode_str(&it.replace('+', " ")).decode_utf8_lossy().into_owned()
                };
                let mut query = HashMap::<_, Vec<_>>::new();
                for pair in self
                    .query
                    .split('&')
                    .filter(|it| !it.is_empty() && !it.contains(';') && is_well_escaped(it))
                {
                    let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
                    query.entry(decoded(key)).or_default().push(text(decoded(value)));
                }
                let entries =
                    query.into_iter().map(|(key, values)| (CelMapKey::from(key), list(values)));
                Box::new(CelMap::from(entries.collect::<HashMap<_, _>>()))
            }
            _ => return None,
        })
    }
}

fn has_only(text: &str, marks: &str) -> bool {
    text.chars().all(|it| it.is_ascii_alphanumeric() || marks.contains(it))
}

fn is_well_escaped(text: &str) -> bool {
    text.split('%')
        .skip(1)
        .all(|rest| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2)
}
