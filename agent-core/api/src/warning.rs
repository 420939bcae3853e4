//! The Warning headers of an API server's answers.

/// The text of a header such as `299 - "unknown field \\"a\\""`.
pub fn text(header: &[u8]) -> Option<String> {
    let header = String::from_utf8_lossy(header);
    let mut characters = header.strip_prefix("299 ")?.split_once('"')?.1.chars();
    let mut text = String::new();
    loop {
        match characters.next()? {
            '"' => return Some(text),
            '\\' => text.push(characters.next()?),
            other => text.push(other),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_header_is_unquoted() {
        let text = super::text(br#"299 - "unknown field \"a\\b\"""#);
        assert_eq!(text.as_deref(), Some(r#"unknown field "a\b""#));
        assert_eq!(super::text(br#"110 cache "stale""#), None);
    }
}
