//! kubectl's `-o jsonpath` templates: text, `{.path}`, `{"literal"}` and `{range .path}...{end}`.

use std::str::FromStr;

use anyhow::Result;
use kubework_rules::jsonpath::JsonPath;
use serde_json::Value;

const MAX_NESTING: usize = 16;

/// A parsed template.
#[derive(Clone, Debug, Default)]
pub struct Template(Vec<Piece>);

#[derive(Clone, Debug)]
enum Piece {
    Text(String),
    Path(JsonPath),
    Range(JsonPath, Template),
}

impl Template {
    /// Fills it in from `object`. A missing field gives nothing.
    pub fn render(&self, object: &Value) -> Result<String> {
        let mut text = String::new();
        for piece in &self.0 {
            match piece {
                Piece::Text(literal) => text += literal,
                Piece::Path(path) => {
                    let bare = |value: &Value| {
                        value.as_str().map_or_else(|| value.to_string(), str::to_owned)
                    };
                    text += &path.find(object)?.into_iter().map(bare).collect::<Vec<_>>().join(" ");
                }
                Piece::Range(path, body) => {
                    for item in path.find(object)? {
                        text += &body.render(item)?;
                    }
                }
            }
        }
        Ok(text)
    }
}

impl FromStr for Template {
    type Err = String;

    fn from_str(mut rest: &str) -> Result<Self, String> {
        let path = |source: &str| {
            JsonPath::parse(source.trim()).map_err(|error| format!("{source}: {error}"))
        };
        let (mut pieces, mut open_ranges) = (Vec::new(), Vec::new());
        while let Some((text, tail)) = rest.split_once('{') {
            pieces.push(Piece::Text(text.to_owned()));
            let end = closing_brace(tail).ok_or("a { is not closed")?;
            let action = tail[..end].trim();
            rest = &tail[end + 1..];
            if let Some(source) = action.strip_prefix("range ") {
                if open_ranges.len() == MAX_NESTING {
                    return Err(format!("ranges nest deeper than the limit of {MAX_NESTING}"));
                }
                open_ranges.push((path(source)?, std::mem::take(&mut pieces)));
            } else if action == "end" {
                let (over, outer) = open_ranges.pop().ok_or("an {end} has no {range}")?;
                let body = std::mem::replace(&mut pieces, outer);
                pieces.push(Piece::Range(over, Self(body)));
            } else if action.starts_with(['"', '\'']) {
                pieces.push(Piece::Text(
                    unquote(action).ok_or(format!("{action} is no valid string"))?,
                ));
            } else {
                pieces.push(Piece::Path(path(action)?));
            }
        }
        pieces.push(Piece::Text(rest.to_owned()));
        if open_ranges.is_empty() {
            Ok(Self(pieces))
        } else {
            Err("a {range} has no {end}".to_owned())
        }
    }
}

/// The offset of the first `}` outside quotes.
fn closing_brace(text: &str) -> Option<usize> {
    let (mut quote, mut characters) = (None, text.char_indices());
    while let Some((offset, character)) = characters.next() {
        match (character, quote) {
            ('\\', _) => drop(characters.next()),
            ('}', None) => return Some(offset),
            ('"' | '\'', None) => quote = Some(character),
            _ if quote == Some(character) => quote = None,
            _ => {}
        }
    }
    None
}

fn unquote(literal: &str) -> Option<String> {
    match literal.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) {
        Some(inner) => serde_json::from_str(&format!("\"{}\"", inner.replace('"', "\\\""))).ok(),
        None => serde_json::from_str(literal).ok(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn templates_render_as_in_kubectl() {
        let list = json!({"items": [{"a": "x", "b": [1]}, {"a": "y"}]});
        let render = |source: &str| source.parse::<Template>().unwrap().render(&list).unwrap();
        assert_eq!(render("names: {.items[*].a}"), "names: x y");
        assert_eq!(render(r#"{range .items[*]}{.a}{"}"}{.b}{'\n'}{end}"#), "x}[1]\ny}\n");
        for broken in ["{.a", "{end}", "{range .a}", "{.a[}"] {
            assert!(broken.parse::<Template>().is_err(), "{broken}");
        }
    }
}
