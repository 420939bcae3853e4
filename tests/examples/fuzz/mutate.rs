//! Small random changes to text and to JSON.

use std::ops::Range;

use fastrand::Rng;
use serde_json::{Value, json};

const MAX_LENGTH: usize = 16 * 1024;
const AWKWARD: [&str; 24] = [
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    "'",
    "\"",
    "\\",
    "\n",
    "\r\n",
    "\t",
    "\0",
    "é",
    "\u{feff}",
    "\u{2028}",
    "😀",
    "-",
    "*",
    "0",
    "9223372036854775807",
    "-9223372036854775808",
    "1e999",
    "null",
];

/// Changes `input` in a few places, with pieces of `other` among the material.
pub fn text(rng: &mut Rng, input: &[u8], other: &[u8]) -> Vec<u8> {
    let mut text = input.to_vec();
    for _ in 0..=rng.u8(..6).saturating_sub(3) {
        let place = span(rng, &text);
        let piece = text[place.clone()].to_vec();
        let borrowed = &other[span(rng, other)];
        let awkward = AWKWARD[rng.usize(..AWKWARD.len())].as_bytes();
        let times = 1 << rng.u8(1..9);
        let new = match rng.u8(..12) {
            0 => Vec::new(),
            1 => [&piece[..], &[rng.u8(..)]].concat(),
            2 => [&piece, awkward].concat(),
            3 => awkward.to_vec(),
            4 => piece.repeat(times),
            5 => {
                let (open, close) = [(b"(", b")"), (b"[", b"]")][rng.usize(..2)];
                [open.repeat(times), piece, close.repeat(times)].concat()
            }
            6 => [&piece, borrowed].concat(),
            7 => other.to_vec(),
            _ => borrowed.to_vec(),
        };
        text.splice(place, new);
        text.truncate(MAX_LENGTH);
    }
    text
}

/// A run of a few tokens, so that what is swapped often still parses.
fn span(rng: &mut Rng, text: &[u8]) -> Range<usize> {
    let is_inside_word = |at: usize| {
        let pair = at.checked_sub(1).and_then(|before| text.get(before..=at));
        pair.is_some_and(|pair| pair.iter().all(u8::is_ascii_alphanumeric))
    };
    let mut bounds = (rng.usize(..=text.len())..=text.len()).filter(|at| !is_inside_word(*at));
    let start = bounds.next().unwrap_or(text.len());
    let tokens = if rng.bool() { 0 } else { rng.usize(..12) };
    start..bounds.nth(tokens).unwrap_or(text.len())
}

/// Changes one value somewhere inside `value`.
pub fn json(rng: &mut Rng, value: &mut Value, other: &Value) {
    let pointer =
        |rng: &mut Rng, root| rng.choice(pointers(root, String::new())).unwrap_or_default();
    let borrowed = other.pointer(&pointer(rng, other)).cloned().unwrap_or_default();
    let place = rng.choice(pointers(value, String::new())).unwrap_or_default();
    let Some(chosen) = value.pointer_mut(&place) else { return };
    match (chosen, rng.u8(..8)) {
        (Value::String(string), 0..6) => {
            let material = borrowed.as_str().unwrap_or_default().as_bytes();
            *string = String::from_utf8_lossy(&text(rng, string.as_bytes(), material)).into_owned();
        }
        (Value::Array(list), 0..3) => list.extend(list.clone().into_iter().take(20)),
        (Value::Array(list), 3..6) => drop(list.pop()),
        (Value::Object(map), 0..6) => map.retain(|_, _| rng.u8(..4) > 0),
        (chosen, 6) => *chosen = borrowed,
        (chosen, _) => {
            let odd = json!([null, true, "", "*", [], {}, -1, 0.5, i64::MAX, u64::MAX]);
            *chosen = odd[rng.usize(..10)].clone();
        }
    }
}

fn pointers(value: &Value, own: String) -> Vec<String> {
    let entries = value.as_object().into_iter().flatten();
    let entries = entries.map(|(key, child)| (key.replace('~', "~0").replace('/', "~1"), child));
    let elements = value.as_array().into_iter().flatten().enumerate();
    let children = entries.chain(elements.map(|(index, child)| (index.to_string(), child)));
    let mut all: Vec<_> =
        children.flat_map(|(step, child)| pointers(child, format!("{own}/{step}"))).collect();
    all.push(own);
    all
}
