//! JSON as Go writes it.

use serde_json::Value;

/// The text that Go programs hash: compact, with sorted keys and with HTML's characters escaped.
pub fn go_json(value: &Value) -> String {
    let mut text = String::new();
    for character in value.to_string().chars() {
        match character {
            '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
                text += &format!("\\u{:04x}", u32::from(character))
            }
            _ => text.push(character),
        }
    }
    text
}
