//! The record of which fields a manifest stated.
//!
//! It is the manifest's tree with a hash for each key. Of values it has only hashes of the scalars
//! directly in a list's item, some of which tell the item from its neighbours; a Secret has no such
//! list. It needs no schema, so it can be on record before the object exists.
//!
//! ```text
//! fields = (key node)*      key  = five characters of base64url
//! node   = "{" fields "}" | "[" (node | ".")* "]" | "=" four characters | nothing
//! ```

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::digest::Digest;

const KEY_LENGTH: usize = 5;
const VALUE_LENGTH: usize = 4;
/// No manifest is nested deeper.
const MAX_DEPTH: usize = 128;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape(String);

impl Shape {
    pub fn of(body: &Value) -> Self {
        let mut shape = Self::default();
        let is_content =
            |(key, _): &(&String, &Value)| !matches!(key.as_str(), "apiVersion" | "kind");
        for (key, value) in body.as_object().into_iter().flatten().filter(is_content) {
            match (key.as_str(), value.as_object()) {
                ("metadata", Some(metadata)) => {
                    let mut stated = metadata.clone();
                    stated.retain(|key, _| {
                        matches!(key.as_str(), "labels" | "annotations" | "ownerReferences")
                    });
                    if !stated.is_empty() {
                        shape.field(key, &stated.into(), false);
                    }
                }
                _ => shape.field(key, value, false),
            }
        }
        shape
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    fn field(&mut self, key: &str, value: &Value, in_item: bool) {
        if value.is_null() {
            return;
        }
        self.0 += &key_hash(key);
        match value {
            // A CRD's versions are only ever replaced whole, and their schemas are most of its size.
            _ if key == "openAPIV3Schema" => {}
            Value::Object(fields) => self.map(fields, false),
            Value::Array(items) => self.list(items),
            _ if in_item => self.scalar(value),
            _ => {}
        }
    }

    fn map(&mut self, fields: &Map<String, Value>, is_item: bool) {
        self.0.push('{');
        fields.iter().for_each(|(key, value)| self.field(key, value, is_item));
        self.0.push('}');
    }

    fn list(&mut self, items: &[Value]) {
        self.0.push('[');
        for item in items {
            match item {
                Value::Object(fields) => self.map(fields, true),
                Value::Array(_) | Value::Null => self.0.push('.'),
                _ => self.scalar(item),
            }
        }
        self.0.push(']');
    }

    fn scalar(&mut self, value: &Value) {
        self.0.push('=');
        self.0 += &value_hash(value);
    }

    /// The tree, unless the text is damaged.
    pub fn read(&self) -> Option<Node<'_>> {
        let mut rest = self.0.as_str();
        let root = read_fields(&mut rest, 0)?;
        rest.is_empty().then_some(root)
    }
}

/// Whether an item's key may have this value because the manifest leaves it out. Only a port's
/// protocol has a default that tells items apart.
pub fn may_be_default(key: &str, value: &Value) -> bool {
    key != "protocol" || value.is_null() || value == "TCP"
}

fn key_hash(key: &str) -> String {
    Digest::of_bytes(key.as_bytes()).text(KEY_LENGTH)
}

fn value_hash(value: &Value) -> String {
    Digest::of(value).text(VALUE_LENGTH)
}

/// What was stated at one place.
#[derive(Debug)]
pub enum Node<'a> {
    Map(HashMap<&'a str, Node<'a>>),
    List(Vec<Node<'a>>),
    /// With the hash of its value, if that is on record.
    Leaf(Option<&'a str>),
}

fn read_fields<'a>(rest: &mut &'a str, depth: usize) -> Option<Node<'a>> {
    let mut fields = HashMap::new();
    while !(rest.is_empty() || rest.starts_with('}')) {
        let key;
        (key, *rest) = rest.split_at_checked(KEY_LENGTH)?;
        fields.insert(key, read_node(rest, depth + 1)?);
    }
    Some(Node::Map(fields))
}

fn read_node<'a>(rest: &mut &'a str, depth: usize) -> Option<Node<'a>> {
    let eat = |rest: &mut &str, sign| rest.strip_prefix(sign).map(|after| *rest = after).is_some();
    if depth > MAX_DEPTH {
        None
    } else if eat(rest, '{') {
        read_fields(rest, depth).filter(|_| eat(rest, '}'))
    } else if eat(rest, '[') {
        let mut items = Vec::new();
        while !eat(rest, ']') {
            let before = rest.len();
            items.push(read_node(rest, depth + 1).filter(|_| rest.len() < before)?);
        }
        Some(Node::List(items))
    } else if eat(rest, '=') {
        let value;
        (value, *rest) = rest.split_at_checked(VALUE_LENGTH)?;
        Some(Node::Leaf(Some(value)))
    } else {
        eat(rest, '.');
        Some(Node::Leaf(None))
    }
}

impl Node<'_> {
    pub fn field(&self, key: &str) -> Option<&Self> {
        let Self::Map(fields) = self else { return None };
        fields.get(key_hash(key).as_str())
    }

    /// The stated item of this list that `live` came from. Without `keys`, all its scalars count.
    pub fn item(&self, live: &Value, keys: Option<&[String]>) -> Option<&Self> {
        let Self::List(items) = self else { return None };
        let hashes: HashMap<_, _> = (live.as_object().into_iter().flatten())
            .filter(|(_, value)| !value.is_object() && !value.is_array())
            .map(|(key, value)| (key_hash(key), value_hash(value)))
            .collect();
        let agrees = |key: &str, stated: &Self| match stated {
            Self::Leaf(Some(hash)) => hashes.get(key).is_some_and(|live| live == hash),
            _ => true,
        };
        items.iter().find(|item| match (item, keys) {
            (Self::Map(_), Some(keys)) => keys.iter().all(|key| match item.field(key) {
                Some(stated) => agrees(&key_hash(key), stated),
                None => may_be_default(key, &live[key]),
            }),
            (Self::Map(fields), None) => fields.iter().all(|(key, stated)| agrees(key, stated)),
            (Self::Leaf(Some(hash)), _) => *hash == value_hash(live),
            _ => false,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_stored_form_is_pinned_and_opens_whole() {
        let ports = json!([{"name": "dns", "port": 53}, {"port": 53, "protocol": "UDP"}]);
        let metadata = json!({"name": "a", "labels": {"b": "c"}});
        let shape =
            Shape::of(&json!({"kind": "A", "metadata": metadata, "ports": ports, "args": ["x"]}));
        assert_eq!(
            shape.0,
            "CQdyz[=ui30]RUR7e{13Lrt{PiPoF}}h6-z9[{gqNTf=AvAX-NOXo=KFjc}{-NOXo=KFjcLqiMe=Davm}]"
        );
        let root = shape.read().unwrap();
        assert!(root.field("metadata").unwrap().field("labels").unwrap().field("b").is_some());
        assert!(
            root.field("kind").is_none()
                && root.field("args").unwrap().item(&json!("x"), None).is_some()
        );
        let keys = ["port".to_owned(), "protocol".to_owned()];
        let has_name = |port, protocol| {
            let live = json!({"port": port, "protocol": protocol});
            Some(root.field("ports")?.item(&live, Some(&keys))?.field("name").is_some())
        };
        assert_eq!(
            [has_name(53, "TCP"), has_name(53, "UDP"), has_name(54, "TCP")],
            [Some(true), Some(false), None]
        );
    }

    #[test]
    fn a_secrets_values_make_no_difference() {
        let [one, other] = ["a", "b"].map(|value| Shape::of(&json!({"data": {"password": value}})));
        assert_eq!(one, other);
    }

    #[test]
    fn damaged_text_is_no_record() {
        for text in [
            "abc",
            "abcde{",
            "abcde[abcde",
            "abcde}",
            "abcdé=",
            &"abcde[".repeat(200),
            &format!("abcde{}", "[".repeat(100_000)),
        ] {
            assert!(Shape(text.to_owned()).read().is_none(), "{text}");
        }
    }
}
