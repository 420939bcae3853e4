//! The grammar of client-go's JSONPath, less its templates and constants.

use serde_json::Value;

use super::{Filter, Operand, Operator, Segment};
use crate::SyntaxError;

type Parsed<T> = Result<T, SyntaxError>;

const NAME_ENDS: &[char] = &[' ', '\t', '\r', '\n', '.', ',', '[', ']', '$', '@', '{', '}'];
const OPERATOR_SIGNS: &[char] = &['!', '<', '>', '='];

pub(super) fn path(source: &str) -> Parsed<Vec<Segment>> {
    let mut cursor = Cursor { source, at: 0, end: source.len(), place: Place::Top };
    cursor.segments(Vec::new())
}

/// Where a path stands, which decides what it may hold and what a stray word was meant to be.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Top,
    QuotedKey,
    Filter,
}

/// The unread part of a span of the source.
#[derive(Clone, Copy)]
struct Cursor<'a> {
    source: &'a str,
    at: usize,
    end: usize,
    place: Place,
}

impl<'a> Cursor<'a> {
    fn rest(&self) -> &'a str {
        &self.source[self.at..self.end]
    }

    fn fail<T>(&self, message: impl Into<String>) -> Parsed<T> {
        Err(SyntaxError::at(self.source, self.at, message))
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let found = self.rest().starts_with(prefix);
        if found {
            self.at += prefix.len();
        }
        found
    }

    /// Splits off the next `length` bytes.
    fn take(&mut self, length: usize) -> Self {
        let taken = Self { end: self.at + length, ..*self };
        self.at += length;
        taken
    }

    fn trimmed(mut self) -> Self {
        self.end = self.at + self.rest().trim_end_matches(' ').len();
        while self.eat(" ") {}
        self
    }

    fn segments(&mut self, mut segments: Vec<Segment>) -> Parsed<Vec<Segment>> {
        while let Some(next) = self.rest().chars().next() {
            if self.rest().starts_with("..") {
                if segments.last() == Some(&Segment::Descendants) {
                    return self.fail("`..` cannot follow `..`");
                }
                self.at += 2;
                segments.push(Segment::Descendants);
                if self.rest().starts_with(is_word) {
                    segments.push(self.field());
                }
            } else if self.eat(".") {
                segments.push(self.field());
            } else if self.rest().starts_with("[?(") {
                segments.push(Segment::Filter(self.filter()?));
            } else if next == '[' {
                segments.extend(self.brackets()?);
            } else if !(self.eat(" ") || self.eat("@") || self.eat("$")) {
                return self.fail(self.explain_stray(next, segments.is_empty()));
            }
        }
        Ok(segments)
    }

    fn explain_stray(&self, stray: char, is_first: bool) -> String {
        let rest = self.rest().escape_debug().to_string().replace("\\\"", "\"").replace("\\'", "'");
        match (stray, self.place) {
            ('{' | '}', Place::Top) => {
                match rest.strip_prefix('{').and_then(|s| s.strip_suffix('}')) {
                    Some(inner) if !inner.contains(['{', '}']) => {
                        format!("a path takes no braces; write `{inner}`")
                    }
                    _ => "a path takes no braces, and is no template: give each value its own path"
                        .into(),
                }
            }
            ('\n' | '\r', _) => {
                "a path cannot hold a line break; in YAML, end `|` or `>` with `-`".into()
            }
            (_, Place::QuotedKey) => {
                "in a key, put a backslash before each space, dot, `@` and `$`".into()
            }
            (_, Place::Top) if is_first && is_word(stray) => {
                format!("a path starts with a dot; write `.{rest}`")
            }
            (_, Place::Filter) if is_first && is_word(stray) => match rest.as_str() {
                "True" | "False" => {
                    format!(
                        "write `\"{rest}\"` for the string, or `{}` for the boolean",
                        rest.to_lowercase()
                    )
                }
                _ => format!("write `\"{rest}\"` for a string, or `@.{rest}` for a field"),
            },
            ('!', Place::Filter) => "a filter cannot be negated; compare with `!=`".into(),
            _ if is_word(stray) => format!("expected `.` or `[` before `{rest}`"),
            _ => format!("unexpected `{}`", stray.escape_debug()),
        }
    }

    fn field(&mut self) -> Segment {
        let mut escaped = false;
        let length = self.rest().find(|next| {
            let ends = !escaped && NAME_ENDS.contains(&next);
            escaped = !escaped && next == '\\';
            ends
        });
        match self.take(length.unwrap_or(self.rest().len())).rest() {
            "*" => Segment::Wildcard,
            name => Segment::Field(name.replace('\\', "")),
        }
    }

    fn brackets(&mut self) -> Parsed<Vec<Segment>> {
        let Some(close) = self.rest().find(']') else { return self.fail("`[` has no `]`") };
        self.at += 1;
        let mut inside = self.take(close - 1);
        self.at += 1;
        if !inside.rest().contains(',') {
            return inside.selector();
        }
        let mut branches = Vec::new();
        for branch in inside.rest().split(',') {
            branches.push(inside.take(branch.len()).trimmed().selector()?);
            inside.eat(",");
        }
        Ok(vec![Segment::Union(branches)])
    }

    /// Reads the whole span as what may stand between brackets.
    fn selector(mut self) -> Parsed<Vec<Segment>> {
        let text = self.rest();
        if let Some(key) = between('\'', text).filter(|key| !key.contains('\'')) {
            // The quotes protect nothing: client-go reads `['a.b']` as `.a.b`.
            self.at += 1;
            let mut key = Self { place: Place::QuotedKey, ..self.take(key.len()) };
            let first = if key.eat(".") { vec![Segment::Descendants] } else { Vec::new() };
            let first = first.into_iter().chain([key.field()]).collect();
            return key.segments(first);
        }
        let bounds: Result<Vec<_>, _> = text.split(':').map(bound).collect();
        let segment = match (text, bounds.as_deref()) {
            ("*", _) => Segment::Slice { start: None, end: None, step: None },
            (_, Ok(&[index])) => Segment::Index(index.unwrap_or(0)),
            (_, Ok(&[start, end])) => Segment::Slice { start, end, step: None },
            (_, Ok(&[start, end, step])) => Segment::Slice { start, end, step },
            _ => return self.fail(explain_selector(text)),
        };
        Ok(vec![segment])
    }

    fn filter(&mut self) -> Parsed<Filter> {
        if self.place != Place::Top {
            return self.fail("a filter cannot hold another");
        }
        let opening = *self;
        self.at += "[?(".len();
        let Some(length) = find_unquoted(self.rest(), |rest| rest.starts_with(')')) else {
            return opening.fail("the filter is not closed; close its quotes and end it with `)]`");
        };
        let mut test = Self { place: Place::Filter, ..self.take(length) };
        let is_logic = |rest: &str| rest.starts_with("&&") || rest.starts_with("||");
        if let Some(offset) = find_unquoted(test.rest(), is_logic) {
            test.at += offset;
            return test.fail("a filter holds one comparison, with no `&&` or `||`");
        }
        if let Some(offset) = find_unquoted(test.rest(), |rest| rest.starts_with("[?")) {
            test.at += offset;
            return test.fail("a filter cannot hold another");
        }
        if !self.eat(")]") {
            return self.fail("expected `)]`; a filter holds no parentheses or function calls");
        }
        let operator_at = find_unquoted(test.rest(), |rest| rest.starts_with(OPERATOR_SIGNS));
        match operator_at.filter(|offset| *offset > 0) {
            None => Ok(Filter::Exists(test.operand()?)),
            Some(offset) => {
                let left = test.take(offset).operand()?;
                let operator = test.operator()?;
                Ok(Filter::Compare(left, operator, test.operand()?))
            }
        }
    }

    fn operator(&mut self) -> Parsed<Operator> {
        let length = self.rest().len() - self.rest().trim_start_matches(OPERATOR_SIGNS).len();
        let signs = self.take(length);
        Ok(match signs.rest() {
            "==" => Operator::Equal,
            "!=" => Operator::NotEqual,
            "<" => Operator::Less,
            "<=" => Operator::LessOrEqual,
            ">" => Operator::Greater,
            ">=" => Operator::GreaterOrEqual,
            "=" if self.rest().starts_with('~') => {
                return signs.fail("a filter cannot match a regular expression");
            }
            "=" | "===" => return signs.fail("write `==` to compare"),
            other => {
                return signs.fail(format!("`{other}` is not one of ==, !=, <, <=, > and >="));
            }
        })
    }

    /// Reads the whole span as one side of a filter.
    fn operand(self) -> Parsed<Operand> {
        let mut operand = self.trimmed();
        let text = operand.rest();
        let literal = match text.chars().next() {
            None => return operand.fail("expected a field or a value"),
            Some(quote @ ('"' | '\'')) => {
                match between(quote, text).and_then(|s| unescape(s, quote)) {
                    Some(string) => Value::String(string),
                    None => return operand.fail("expected one quoted string, with valid escapes"),
                }
            }
            Some('+' | '-' | '0'..='9') => match (text.parse::<i64>(), text.parse::<f64>()) {
                (Ok(integer), _) => integer.into(),
                (_, Ok(float)) if float.is_finite() && !text.contains(['e', 'E']) => float.into(),
                _ => return operand.fail("expected a number; a string needs quotes"),
            },
            Some(_) => match text.parse() {
                Ok(boolean) => Value::Bool(boolean),
                Err(_) => return operand.segments(Vec::new()).map(Operand::Path),
            },
        };
        Ok(Operand::Literal(literal))
    }
}

fn is_word(character: char) -> bool {
    character == '_' || character.is_alphanumeric()
}

fn between(quote: char, text: &str) -> Option<&str> {
    text.strip_prefix(quote)?.strip_suffix(quote)
}

/// An index, or a part of a slice that may be left out.
fn bound(text: &str) -> Result<Option<i64>, ()> {
    match text {
        "" => Ok(None),
        _ if text.starts_with('+') => Err(()),
        _ => text.parse().map(Some).map_err(drop),
    }
}

fn explain_selector(text: &str) -> String {
    let key = between('"', text).unwrap_or(text);
    if let Some(test) = text.strip_prefix('?') {
        format!("a filter needs parentheses; write `[?({})]`", test.trim())
    } else if key != text || key.starts_with(char::is_alphabetic) {
        format!(
            "a key takes single quotes; write `['{}']`",
            key.replace("\\.", ".").replace('.', "\\.")
        )
    } else {
        "expected an index, a slice, `*` or a 'quoted' key".to_owned()
    }
}

/// The first offset outside quotes where `is_wanted` holds for the rest of the text.
fn find_unquoted(text: &str, is_wanted: impl Fn(&str) -> bool) -> Option<usize> {
    let mut open_quote = None;
    let mut characters = text.char_indices();
    while let Some((offset, character)) = characters.next() {
        match (open_quote, character) {
            (_, '\\') => drop(characters.next()),
            (None, '"' | '\'') => open_quote = Some(character),
            (None, _) if is_wanted(&text[offset..]) => return Some(offset),
            (Some(quote), _) if quote == character => open_quote = None,
            _ => {}
        }
    }
    None
}

/// The meaning of a Go string literal's content.
fn unescape(content: &str, quote: char) -> Option<String> {
    let mut string = String::new();
    let mut rest = content;
    while let Some((plain, escape)) = rest.split_once('\\') {
        let code = |range: std::ops::Range<usize>, radix| {
            let character =
                char::from_u32(u32::from_str_radix(escape.get(range.clone())?, radix).ok()?)?;
            Some((character, range.end))
        };
        let (character, length) = match escape.chars().next()? {
            'x' => code(1..3, 16)?,
            'u' => code(1..5, 16)?,
            'U' => code(1..9, 16)?,
            '0'..='7' => code(0..3, 8)?,
            same if same == quote || same == '\\' => (same, 1),
            letter => ("\x07\x08\x0c\n\r\t\x0b".chars().nth("abfnrtv".find(letter)?)?, 1),
        };
        if plain.contains(quote) {
            return None;
        }
        string.push_str(plain);
        string.push(character);
        rest = &escape[length..];
    }
    (!rest.contains(quote)).then(|| string + rest)
}
