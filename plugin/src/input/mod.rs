//! Reads manifests from files as people save them, giving the objects that kubectl would read.
//!
//! [`parse`] performs no I/O. Each [`Document`] remembers where its fields were written, so that a
//! later finding can point at a line.

mod chart;
mod copies;
mod decode;
mod download;
mod exported;
mod fault;
mod files;
mod scalar;
mod source;
#[cfg(test)]
mod tests;
mod yaml;

use std::sync::Arc;

use serde::de::IgnoredAny;
use serde_json::Value;

pub(crate) use self::chart::ChartArgs;
use self::copies::Copies;
pub use self::exported::strip_server_fields;
use self::fault::Fault;
pub use self::files::InputArgs;
pub(crate) use self::scalar::reads_as_text;
pub use self::source::{Location, Problem, Step};
use self::source::{Source, Spans};
use self::yaml::{Loader, Node};

/// The largest file, in bytes.
pub const MAX_FILE_BYTES: usize = 64 << 20;
/// The deepest nesting of maps and lists.
pub const MAX_DEPTH: usize = 100;
/// The most keys and values in one file.
pub const MAX_VALUES: usize = 3_000_000;
/// The most values that a file's anchors and aliases may copy.
pub const MAX_COPIED_VALUES: usize = 200_000;

/// One object of the input.
#[derive(Clone, Debug)]
pub struct Document {
    /// The object.
    pub value: Value,
    source: Arc<Source>,
    spans: Spans,
}

impl Document {
    /// Where the field at `path` was written, or else its nearest ancestor.
    pub fn locate(&self, path: &[Step<'_>]) -> Location {
        Location::new(&self.source, self.spans.find(path))
    }

    /// The file of a chart that Helm has rendered it from, as the comment before it says.
    pub(crate) fn helm_source(&self) -> Option<&str> {
        let before = self.source.text.get(..self.spans.span.start)?;
        before.rsplit_once("---\n# Source: ")?.1.lines().next()
    }
}

/// What was read.
#[derive(Debug, Default)]
pub struct Input {
    /// The objects in their order, with lists flattened and empty documents left out.
    pub documents: Vec<Document>,
    /// What kubectl passes over in silence, though it is probably a mistake.
    pub warnings: Vec<Problem>,
}

/// Reads one file's bytes as YAML or a stream of JSON. `name` is for messages.
pub fn parse(name: &str, bytes: &[u8]) -> Result<Input, Problem> {
    parse_text(&decode::decode(name, bytes)?).map(|(input, _)| input)
}

fn parse_text(source: &Arc<Source>) -> Result<(Input, Copies), Problem> {
    let problem = |fault: Fault| Problem::new(source, fault.span, fault.message);
    let mut loader = Loader::default();
    let nodes = load(&mut loader, &source.text).map_err(problem)?;
    let mut documents = Vec::new();
    for node in nodes {
        flatten(node, source, &mut loader.copies, &mut documents).map_err(problem)?;
    }
    let warnings = loader.warnings.into_iter().map(problem).collect();
    Ok((Input { documents, warnings }, loader.copies))
}

fn load(loader: &mut Loader, text: &str) -> Result<Vec<Node>, Fault> {
    // Some versions of Helm 4 tell of a download from a registry before the manifests.
    if let Some(end) = text.strip_prefix("Pulled: ").and_then(|_| text.find("\n---")) {
        return loader.load(&text[end..], end);
    }
    if !text.trim_start().starts_with(['{', '[']) {
        return loader.load(text, 0);
    }
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let mut bounds = vec![0];
    while let Some(item) = stream.next() {
        if let Err(error) = item {
            // Flow-style YAML starts alike. If it is not that either, it was meant to be JSON.
            let as_json = Fault::json(&error, text, 0);
            let nodes = match loader.load(text, 0) {
                Err(fault) if fault.is_syntax => return Err(as_json),
                loaded => loaded?,
            };
            let has_quoted_key =
                text.trim_start_matches(['{', '[', ' ', '\t', '\n']).starts_with('"');
            if has_quoted_key && bounds.len() == 1 {
                loader.warn(Fault::new(as_json.span, as_json.message + "; it is read as YAML"));
            }
            return Ok(nodes);
        }
        bounds.push(stream.byte_offset());
    }
    bounds.windows(2).map(|pair| loader.load_json(&text[pair[0]..pair[1]], pair[0])).collect()
}

fn flatten(
    node: Node,
    source: &Arc<Source>,
    copies: &mut Copies,
    documents: &mut Vec<Document>,
) -> Result<(), Fault> {
    let Node { mut value, spans } = node;
    if let Some(item_kind) = list_item_kind(&value) {
        let mut items = value["items"].take();
        // The items of a typed list, such as a ConfigMapList, may leave their type out.
        let objects = items.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut);
        let item_type =
            [("kind", &Value::from(item_kind.as_str())), ("apiVersion", &value["apiVersion"])];
        for item in objects.filter(|_| !item_kind.is_empty()) {
            for (key, implied) in item_type {
                if !item.contains_key(key) {
                    copies.count(implied, 0, &spans.span, "the types of this list's items")?;
                    item.insert(key.to_owned(), implied.clone());
                }
            }
        }
        let spans = spans.field("items").cloned().unwrap_or(spans);
        return flatten(Node { value: items, spans }, source, copies, documents);
    }
    match value {
        Value::Null => {}
        Value::Object(_) => documents.push(Document { value, source: Arc::clone(source), spans }),
        Value::Array(items) => {
            let mut item_spans = spans.items.into_iter();
            for value in items {
                let spans = item_spans.next().unwrap_or_else(|| Spans::at(spans.span.clone()));
                flatten(Node { value, spans }, source, copies, documents)?;
            }
        }
        _ => {
            let message = "expected a Kubernetes object, with apiVersion and kind, but found text";
            return Err(Fault::new(spans.span, message));
        }
    }
    Ok(())
}

/// The kind of a list's items, which is empty for `List`. A named object is no list, whatever its
/// kind is called.
fn list_item_kind(value: &Value) -> Option<String> {
    let item_kind = value["kind"].as_str()?.strip_suffix("List")?;
    let is_list = item_kind.is_empty()
        || (value.get("items").is_some() && value["metadata"]["name"].is_null());
    is_list.then(|| item_kind.to_owned())
}
