//! Regular expressions in Go's syntax, which differs from the `regex` crate's in many small ways.

use std::fmt::Write;

use regex::{Regex, RegexBuilder};
use regex_syntax::hir::{Hir, HirKind};

use crate::EvaluationError;

const MAX_LENGTH: usize = 4096;
/// Go's limit, which repetitions inside one another share.
const MOST_REPEATS: usize = 1000;
/// A pattern counts as the first of these sizes that its compiled form fits.
const SIZES: [usize; 4] = [64 << 10, 256 << 10, 1 << 20, 4 << 20];

pub struct Pattern {
    pub regex: Regex,
    /// The most memory that it takes, in bytes.
    pub size: usize,
    /// Its characters and classes, with repetitions written out.
    pub parts: usize,
}

impl Pattern {
    pub fn compile(source: &str) -> Result<Self, EvaluationError> {
        let too_large = || EvaluationError::new("the regular expression is too large");
        if source.len() > MAX_LENGTH {
            return Err(too_large());
        }
        let read = Reader { rest: source, written: String::new() }.all();
        let read = read.and_then(|text| Some((parts(&regex_syntax::parse(&text).ok()?, 1)?, text)));
        let (parts, text) =
            read.ok_or_else(|| EvaluationError::new("the regular expression is invalid"))?;
        let fitted = |size| {
            let regex =
                RegexBuilder::new(&text).size_limit(size).dfa_size_limit(size).build().ok()?;
            Some(Self { regex, size, parts })
        };
        SIZES.into_iter().find_map(fitted).ok_or_else(too_large)
    }
}

/// `None` if something in it is repeated too often.
fn parts(node: &Hir, repeats: usize) -> Option<usize> {
    match node.kind() {
        _ if repeats > MOST_REPEATS => None,
        HirKind::Literal(text) => Some(repeats * text.0.len()),
        HirKind::Repetition(it) => {
            parts(&it.sub, repeats * it.max.unwrap_or(it.min).max(1) as usize)
        }
        kind => {
            kind.subs().iter().try_fold(repeats, |sum, inner| Some(sum + parts(inner, repeats)?))
        }
    }
}

/// Respells a pattern. Its methods give `None` for what Go refuses.
struct Reader<'a> {
    rest: &'a str,
    written: String,
}

impl<'a> Reader<'a> {
    fn all(mut self) -> Option<String> {
        let mut follows_repetition = false;
        while !self.rest.is_empty() {
            let repetition = self.repetition();
            match repetition {
                Some(_) if follows_repetition => return None,
                Some(operator) => self.written += operator,
                None => self.atom()?,
            }
            follows_repetition = repetition.is_some();
        }
        Some(self.written)
    }

    /// A brace that starts no count is an ordinary character.
    fn repetition(&mut self) -> Option<&'a str> {
        let is_count = |text: &str| text.parse::<u64>().is_ok_and(|it| it.to_string() == text);
        let length = if self.rest.starts_with(['*', '+', '?']) {
            1
        } else {
            let (counts, _) = self.rest.strip_prefix('{')?.split_once('}')?;
            let (least, most) = counts.split_once(',').unwrap_or((counts, ""));
            (is_count(least) && (most.is_empty() || is_count(most))).then_some(counts.len() + 2)?
        };
        Some(self.take(length + usize::from(self.rest[length..].starts_with('?'))))
    }

    fn atom(&mut self) -> Option<()> {
        if self.skip(r"\Q") {
            let quoted;
            (quoted, self.rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
            quoted.chars().for_each(|it| self.literal(it));
        } else if self.skip("(?") {
            self.group()?;
        } else if self.skip("[") {
            self.class()?;
        } else if self.rest.starts_with(['(', ')', '|', '^', '$', '.']) {
            let operator = self.take(1);
            self.written += operator;
        } else if let Some(place) =
            ["A", "z", "b", "B"].into_iter().find(|it| self.skip(&format!(r"\{it}")))
        {
            let _ = write!(self.written, r"(?-u:\{place})");
        } else if !self.named_class() {
            let character = self.character()?;
            self.literal(character);
        }
        Some(())
    }

    /// What follows `(?`. Nothing here reads a group's name, which Go lets repeat.
    fn group(&mut self) -> Option<()> {
        if self.skip("P<") || self.skip("<") {
            let name;
            (name, self.rest) = self.rest.split_once('>')?;
            self.written += "(?:";
            return (!name.is_empty()
                && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_'))
            .then_some(());
        }
        let flags = self.take(self.rest.find([':', ')'])? + 1);
        if flags != ")" {
            let _ = write!(self.written, "(?{flags}");
        }
        flags.chars().all(|it| "imsU-:)".contains(it)).then_some(())
    }

    /// What follows `[`. Go has no classes inside classes, and no operators on them.
    fn class(&mut self) -> Option<()> {
        let opening = if self.skip("^") { "[^" } else { "[" };
        self.written += opening;
        loop {
            if let Some(end) = self.rest.strip_prefix("[:").and_then(|it| it.find(":]")) {
                let class = self.take(end + 4);
                regex_syntax::ast::ClassAsciiKind::from_name(
                    class[2..end + 2].trim_start_matches('^'),
                )?;
                self.written += class;
            } else if !self.named_class() {
                let first = self.character()?;
                self.literal(first);
                if !self.rest.starts_with("-]") && self.skip("-") {
                    let last = self.character()?;
                    self.written.push('-');
                    self.literal(last);
                }
            }
            if self.skip("]") {
                self.written.push(']');
                return Some(());
            }
        }
    }

    /// `\w` and its like cover ASCII only.
    fn named_class(&mut self) -> bool {
        let perl = [
            (r"\d", "[0-9]"),
            (r"\D", "[^0-9]"),
            (r"\w", "[[:word:]]"),
            (r"\W", "[[:^word:]]"),
            (r"\s", r"[\t\n\f\r ]"),
            (r"\S", r"[^\t\n\f\r ]"),
        ];
        if let Some((_, class)) = perl.into_iter().find(|(name, _)| self.skip(name)) {
            self.written += class;
            return true;
        }
        let Some(name) = self.rest.strip_prefix(r"\p").or(self.rest.strip_prefix(r"\P")) else {
            return false;
        };
        let Some((name, rest)) =
            name.strip_prefix('{').map_or(name.split_at_checked(1), |it| it.split_once('}'))
        else {
            return false;
        };
        let letter = if self.rest.starts_with(r"\P") == name.starts_with('^') { 'p' } else { 'P' };
        let _ = write!(self.written, r"\{letter}{{{}}}", name.trim_start_matches('^'));
        self.rest = rest;
        true
    }

    /// One character, plain or escaped.
    fn character(&mut self) -> Option<char> {
        let is_escaped = self.skip(r"\");
        let octal = self.rest.bytes().take(3).take_while(|it| matches!(it, b'0'..=b'7')).count();
        if is_escaped && (octal > 1 || self.rest.starts_with('0')) {
            return char::from_u32(u32::from_str_radix(self.take(octal), 8).ok()?);
        }
        let next = self.rest.chars().next()?;
        self.take(next.len_utf8());
        match next {
            _ if !is_escaped || (next.is_ascii() && !next.is_ascii_alphanumeric()) => Some(next),
            'x' => {
                let digits;
                (digits, self.rest) = self
                    .rest
                    .strip_prefix('{')
                    .map_or(self.rest.split_at_checked(2), |it| it.split_once('}'))?;
                char::from_u32(u32::from_str_radix(digits, 16).ok()?)
            }
            _ => "\x07\x0c\n\r\t\x0b".chars().nth("afnrtv".find(next)?),
        }
    }

    fn literal(&mut self, character: char) {
        regex_syntax::escape_into(character.encode_utf8(&mut [0; 4]), &mut self.written);
    }

    fn take(&mut self, length: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(length);
        taken
    }

    fn skip(&mut self, start: &str) -> bool {
        self.rest.strip_prefix(start).inspect(|rest| self.rest = rest).is_some()
    }
}
