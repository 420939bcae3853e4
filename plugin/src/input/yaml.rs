//! Builds values from the YAML parser's events, within limits, and notes where each was written.
//!
//! Serde would hide what is needed here: positions, repeated keys, and whether a scalar had quotes.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{self, Event, Parser, ScalarStyle, StrInput, Tag};

use super::copies::{Copies, check_depth};
use super::fault::{Fault, NO_BREAK_SPACE};
use super::source::Spans;
use super::{MAX_VALUES, scalar};

const MAX_WARNINGS: usize = 100;
/// How much may be read again for the sake of comments that have no space before them.
const MAX_REREAD_BYTES: usize = 32 << 20;

#[derive(Clone)]
pub(super) struct Node {
    pub value: Value,
    pub spans: Spans,
}

/// Reads the documents of one file, and counts them against the limits together.
#[derive(Default)]
pub(super) struct Loader {
    pub warnings: Vec<Fault>,
    pub copies: Copies,
    values: usize,
    anchors: HashMap<usize, Node>,
}

impl Loader {
    /// The documents of `text`, which starts at `offset` in its file.
    pub fn load(&mut self, text: &str, offset: usize) -> Result<Vec<Node>, Fault> {
        let (mut text, mut budget) = (Cow::Borrowed(text), MAX_REREAD_BYTES);
        let (warnings, copies, values) = (self.warnings.len(), self.copies, self.values);
        loop {
            let fault = match self.load_strictly(&text, offset) {
                Err(fault) if fault.is_syntax && budget > fault.span.start => fault,
                outcome => return outcome,
            };
            // kubectl takes a comment right after a quote or a bracket, and this parser wants a space.
            let at = fault.span.start - offset;
            if !(text[at..].starts_with('#')
                && text[..at].ends_with(['\'', '"', ']', '}', ',', '[', '{']))
            {
                return Err(fault);
            }
            let length = text[at..].find('\n').unwrap_or(text.len() - at);
            text.to_mut().replace_range(at..at + length, &" ".repeat(length));
            self.warnings.truncate(warnings);
            (self.copies, self.values, self.anchors, budget) =
                (copies, values, HashMap::new(), budget - fault.span.start);
        }
    }

    fn load_strictly(&mut self, text: &str, offset: usize) -> Result<Vec<Node>, Fault> {
        let options = granit_parser::options! { emit_comments: false };
        let parser = Parser::new_from_str_with_options(text, options);
        let mut events = Events { parser, text, offset };
        let mut documents = Vec::new();
        loop {
            match events.next()? {
                (Event::StreamEnd { .. }, _) => return Ok(documents),
                (Event::DocumentStart { .. }, _) => {
                    let first = events.next()?;
                    documents.push(self.node(first, &mut events, 0)?);
                    self.anchors.clear();
                }
                _ => {}
            }
        }
    }

    /// One JSON value. YAML's parser gives positions and checks the limits, but JSON's decides
    /// what it means, for the two differ on a few escapes.
    pub fn load_json(&mut self, text: &str, offset: usize) -> Result<Node, Fault> {
        let spans = match self.load(text, offset) {
            Ok(mut nodes) => nodes.pop().map(|node| node.spans),
            Err(fault) if fault.is_syntax => {
                // The rest went uncounted. Each of its keys and values follows one of these.
                self.count(text.matches(['[', '{', ',', ':']).count(), &(offset..offset))?;
                None
            }
            Err(fault) => return Err(fault),
        };
        let mut value = serde_json::from_str(text).map_err(|e| Fault::json(&e, text, offset))?;
        make_floats_whole(&mut value);
        Ok(Node { value, spans: spans.unwrap_or_else(|| Spans::at(offset..offset)) })
    }

    pub fn warn(&mut self, fault: Fault) {
        if self.warnings.len() < MAX_WARNINGS {
            self.warnings.push(fault);
        }
    }

    fn count(&mut self, values: usize, span: &Range<usize>) -> Result<(), Fault> {
        self.values += values;
        if self.values > MAX_VALUES {
            let message =
                format!("the file holds more than the limit of {MAX_VALUES} keys and values");
            return Err(Fault::new(span.clone(), message));
        }
        Ok(())
    }

    fn node(
        &mut self,
        (event, span): Spanned<'_>,
        events: &mut Events<'_>,
        depth: usize,
    ) -> Result<Node, Fault> {
        self.count(1, &span)?;
        check_depth(depth, &span)?;
        let anchor = event.anchor_id();
        let node = match event {
            Event::Scalar { value, style, tag, .. } => {
                let value = scalar_value(&value, style, tag.as_deref());
                Node {
                    value: value.map_err(|why| Fault::new(span.clone(), why))?,
                    spans: Spans::at(span),
                }
            }
            Event::SequenceStart { .. } => self.sequence(span, events, depth)?,
            Event::MappingStart { .. } => self.mapping(span, events, depth)?,
            Event::Alias { anchor_id, .. } => {
                let Some(anchored) = self.anchors.remove(&anchor_id) else {
                    return Err(Fault::new(span, "this alias is inside its own anchor"));
                };
                let copy = self.copy(&anchored, depth, &span)?;
                self.anchors.insert(anchor_id, anchored);
                copy
            }
            _ => return Err(Fault::new(span, "expected a value")),
        };
        if let Some(anchor) = anchor {
            let copy = self.copy(&node, depth, &node.spans.span)?;
            self.anchors.insert(anchor, copy);
        }
        Ok(node)
    }

    fn sequence(
        &mut self,
        span: Range<usize>,
        events: &mut Events<'_>,
        depth: usize,
    ) -> Result<Node, Fault> {
        let (mut items, mut spans) = (Vec::new(), Spans::at(span));
        while let Some(event) = events.next_within()? {
            let item = self.node(event, events, depth + 1)?;
            items.push(item.value);
            spans.items.push(item.spans);
        }
        Ok(Node { value: items.into(), spans })
    }

    fn mapping(
        &mut self,
        span: Range<usize>,
        events: &mut Events<'_>,
        depth: usize,
    ) -> Result<Node, Fault> {
        let (mut fields, mut spans) = (Map::new(), Spans::at(span));
        let mut written = HashSet::new();
        while let Some(event) = events.next_within()? {
            let is_merge = matches!(event.0.scalar(), Some(("<<", ScalarStyle::Plain { .. })));
            let key = self.node(event, events, depth + 1)?;
            let (name, key_span) = (key_name(&key)?, key.spans.span);
            let event = events.next()?;
            let is_alias = event.0.is_alias();
            let mut field = self.node(event, events, depth + 1)?;
            if is_merge {
                merge(field, &key_span, &mut fields, &mut spans)?;
                continue;
            }
            if !written.insert(name.clone()) {
                let message =
                    format!("the key {name:?} is repeated, and only its last value counts");
                self.warn(Fault::new(key_span.clone(), message));
            }
            if name.starts_with(NO_BREAK_SPACE) {
                let message = "this key starts with a no-break space, which YAML does not count as indentation";
                self.warn(Fault::new(key_span.clone(), message));
            }
            if is_alias || matches!(field.value, Value::Null | Value::Array(_) | Value::Object(_)) {
                field.spans.span = key_span;
            }
            spans.fields.push((name.clone(), field.spans));
            fields.insert(name, field.value);
        }
        spans.drop_overridden_fields();
        Ok(Node { value: fields.into(), spans })
    }

    fn copy(&mut self, node: &Node, depth: usize, span: &Range<usize>) -> Result<Node, Fault> {
        self.copies.count(&node.value, depth, span, "aliases")?;
        Ok(node.clone())
    }
}

type Spanned<'a> = (Event<'a>, Range<usize>);

struct Events<'a> {
    parser: Parser<'a, StrInput<'a>>,
    text: &'a str,
    offset: usize,
}

impl<'a> Events<'a> {
    fn next(&mut self) -> Result<Spanned<'a>, Fault> {
        let (index, cause) = match self.parser.next() {
            Some(Ok((event, span))) => {
                let range = span.byte_range().unwrap_or_default();
                return Ok((event, self.offset + range.start..self.offset + range.end));
            }
            Some(Err(error)) => (error.marker().index(), error.info()),
            None => (usize::MAX, "the file ends too early".to_owned()),
        };
        let at = self.text.char_indices().nth(index).map_or(self.text.len(), |(at, _)| at);
        Err(Fault::yaml(&cause, self.text, at, self.offset))
    }

    /// The next event, unless it ends the present map or list.
    fn next_within(&mut self) -> Result<Option<Spanned<'a>>, Fault> {
        let next = self.next()?;
        Ok((!matches!(next.0, Event::SequenceEnd { .. } | Event::MappingEnd { .. }))
            .then_some(next))
    }
}

fn scalar_value(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, &'static str> {
    let resolved =
        || scalar::resolve(text).ok_or("Kubernetes has no such number; put it in quotes");
    let Some(tag) = tag else {
        return if matches!(style, ScalarStyle::Plain { .. }) {
            resolved()
        } else {
            Ok(text.into())
        };
    };
    let fits: fn(&Value) -> bool = match tag.suffix() {
        _ if tag.handle() != "tag:yaml.org,2002:" => return Ok(text.into()),
        "binary" => {
            let bytes = BASE64_STANDARD.decode(text.split_whitespace().collect::<String>());
            let text = bytes.ok().and_then(|bytes| String::from_utf8(bytes).ok());
            return text.map(Value::from).ok_or("!!binary must hold UTF-8 text in base64");
        }
        "int" => |value| value.is_i64() || value.is_u64(),
        "float" => Value::is_number,
        "bool" => Value::is_boolean,
        "null" => Value::is_null,
        _ => return Ok(text.into()),
    };
    Some(resolved()?).filter(fits).ok_or("this value is not of the type that its tag names")
}

fn key_name(key: &Node) -> Result<String, Fault> {
    let why = match &key.value {
        Value::String(name) => return Ok(name.clone()),
        Value::Bool(_) | Value::Number(_) => return Ok(key.value.to_string()),
        Value::Null => "a key cannot be empty or null; put it in quotes",
        _ => "a key must be text; if this is a {{ template }}, render it first",
    };
    Err(Fault::new(key.spans.span.clone(), why))
}

/// `<<` as kubectl reads it: it overrides the keys above it, and in a list the first map wins.
fn merge(
    from: Node,
    at: &Range<usize>,
    fields: &mut Map<String, Value>,
    spans: &mut Spans,
) -> Result<(), Fault> {
    let sources = match from.value {
        Value::Array(maps) => maps.into_iter().zip(from.spans.items).collect(),
        map => vec![(map, from.spans)],
    };
    for (map, map_spans) in sources.into_iter().rev() {
        let Value::Object(map) = map else {
            return Err(Fault::new(at.clone(), "<< takes a map or a list of maps"));
        };
        fields.extend(map);
        spans.fields.extend(map_spans.fields);
    }
    Ok(())
}

fn make_floats_whole(value: &mut Value) {
    match value {
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) = number.as_f64().and_then(scalar::whole_or_float) {
                *number = whole;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(make_floats_whole),
        Value::Object(fields) => fields.values_mut().for_each(make_floats_whole),
        _ => {}
    }
}
