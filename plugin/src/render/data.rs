//! Objects as YAML or JSON that reads back the same, in kubectl too.

use anyhow::Result;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use serde_saphyr::DoubleQuoted;

use super::terminal::{escape, is_unsafe};
use crate::hub::Work;
use crate::input::reads_as_text;

/// A format for programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// YAML documents
    Yaml,
    /// JSON; several objects come in a List
    Json,
}

impl Format {
    /// One value.
    pub fn one(self, value: &Value) -> Result<String> {
        let text = match self {
            Self::Yaml if keys_fit_yaml(value) => {
                // Folded lines would make a small change a large diff.
                let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX / 2 };
                serde_saphyr::to_string_with_options(&Quoting(value), options)?
            }
            // JSON is YAML too.
            Self::Yaml | Self::Json => serde_json::to_string_pretty(value)? + "\n",
        };
        Ok(escape(&text).into_owned())
    }

    /// Any number of objects, as input for `-f`.
    pub fn many(self, objects: Vec<Value>) -> Result<String> {
        if self == Self::Json && objects.len() != 1 {
            return self.one(&list(objects));
        }
        let documents: Result<Vec<_>> = objects.iter().map(|object| self.one(object)).collect();
        Ok(documents?.join("---\n"))
    }
}

/// The objects in a `List`.
pub fn list(objects: Vec<Value>) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": objects})
}

/// A work as kubectl prints it, without the API server's record of who wrote what.
pub fn without_managed_fields(work: &Work) -> Value {
    let mut json = work.json().clone();
    if let Some(metadata) = json["metadata"].as_object_mut() {
        metadata.remove("managedFields");
    }
    json
}

/// Puts quotes on the strings that kubectl would otherwise read as something else.
struct Quoting<'a>(&'a Value);

impl Serialize for Quoting<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::String(text) if needs_quotes(text) => DoubleQuoted(text).serialize(serializer),
            Value::Array(items) => serializer.collect_seq(items.iter().map(Quoting)),
            Value::Object(fields) => {
                serializer.collect_map(fields.iter().map(|(key, value)| (key, Quoting(value))))
            }
            other => other.serialize(serializer),
        }
    }
}

fn needs_quotes(text: &str) -> bool {
    !reads_as_text(text)
        || text == "<<"
        || text.starts_with(char::is_whitespace)
        || text.contains(|c| is_unsafe(c) || matches!(c, '\u{feff}' | '\u{fffe}' | '\u{ffff}'))
}

/// The YAML writer cannot be told to quote a key, and leaves a few bare that need it.
fn keys_fit_yaml(value: &Value) -> bool {
    let is_quoted = |key: &str| {
        serde_saphyr::to_string(&json!({key: 0})).is_ok_and(|yaml| yaml.starts_with('"'))
    };
    match value {
        Value::Array(items) => items.iter().all(keys_fit_yaml),
        Value::Object(fields) => fields
            .iter()
            .all(|(key, field)| (!needs_quotes(key) || is_quoted(key)) && keys_fit_yaml(field)),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_reads_back_and_holds_no_escape() {
        let long = "word ".repeat(40);
        let texts = [
            "",
            "y",
            "No",
            "0644",
            "1_000",
            "0x1F",
            "0x_1",
            "1_",
            "089",
            "1.",
            "a\u{fffe}",
            "1e3",
            "~",
            ".inf",
            "<<",
            "a: b",
            "# c",
            "- d",
            " e",
            "f ",
            "g\n",
            "h\n\n",
            " i\nj",
            "\n",
            "k\r\nl",
            "m\n---\nn",
            "\x1b[2J",
            "\u{9b}",
            "\u{202e}",
            "o\n\u{feff}p",
            "\u{85}",
            "q\n\tr",
            "s \nt",
            "*u",
            "é😀",
            &long,
            long.trim(),
        ];
        for format in [Format::Yaml, Format::Json] {
            for text in texts {
                let value = json!({"a": text, "b": [text, {text: i64::MAX}], "c": {}, "d": 0.5});
                let output = format.one(&value).unwrap();
                assert!(!output.contains(is_unsafe), "{output:?}");
                let input = crate::input::parse("f", output.as_bytes()).unwrap();
                assert_eq!(input.documents[0].value, value, "{output}");
            }
        }
    }
}
