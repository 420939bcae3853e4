//! Phrases for messages.

/// The first few items, and how many more there are.
pub fn some_of(items: &[impl AsRef<str>], most: usize, separator: &str) -> String {
    let named: Vec<&str> = items.iter().take(most).map(AsRef::as_ref).collect();
    match items.len() - named.len() {
        0 => named.join(separator),
        more => format!("{} and {more} more", named.join(separator)),
    }
}

/// Such as `1 object` or `3 objects`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The text, cut to at most `limit` bytes.
pub fn clipped(mut text: String, limit: usize) -> String {
    if text.len() > limit {
        text.truncate(text.floor_char_boundary(limit.saturating_sub(3)));
        text.push_str("...");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_things_are_shortened() {
        assert_eq!(some_of(&["a", "b"], 2, ", "), "a, b");
        assert_eq!(some_of(&["a", "b", "c", "d"], 2, "; "), "a; b and 2 more");
        assert_eq!(clipped("ääää".to_owned(), 6), "ä...");
    }
}
