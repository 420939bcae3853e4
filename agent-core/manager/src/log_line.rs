//! Makes each event one line of the log, whatever the names and messages in it hold.

use std::io::{self, Write};

/// Gathers one event, and writes it as one line when dropped.
///
/// Control characters are spelled as in JSON. In a JSON event they can only be inside a string,
/// so it stays valid and means the same.
pub(crate) struct LogLine<W: Write> {
    event: Vec<u8>,
    log: W,
}

impl<W: Write> LogLine<W> {
    pub(crate) fn new(log: W) -> Self {
        Self { event: Vec::new(), log }
    }
}

impl<W: Write> Write for LogLine<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.event.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<W: Write> Drop for LogLine<W> {
    fn drop(&mut self) {
        let event = String::from_utf8_lossy(&self.event);
        let mut line = String::with_capacity(event.len());
        for character in event.trim_end_matches('\n').chars() {
            match character {
                '\n' => line += "\\n",
                _ if is_unsafe(character) => line += &format!("\\u{:04x}", u32::from(character)),
                _ => line.push(character),
            }
        }
        line.push('\n');
        // With the log gone, there is nobody to tell.
        let _ = self.log.write_all(line.as_bytes());
    }
}

/// Whether a character could end the line, steer a terminal, or reorder the text around it.
fn is_unsafe(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::Value;

    use super::*;

    const NAME: &str = "é\n ERROR forged\r\x1b[2J\x7f\u{9b}\u{2028}\u{202e}";

    /// The log of one event that has the name in its span, in a field and in its message.
    fn logged(as_json: bool) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        let log = Arc::new(file.reopen().unwrap());
        let format = tracing_subscriber::fmt().with_writer(move || LogLine::new(Arc::clone(&log)));
        let event = || {
            let _span = tracing::info_span!("work", name = %NAME).entered();
            tracing::info!(object = %NAME, "cannot apply {NAME}");
        };
        if as_json {
            tracing::subscriber::with_default(format.json().finish(), event);
        } else {
            tracing::subscriber::with_default(format.finish(), event);
        }
        std::fs::read_to_string(file.path()).unwrap()
    }

    #[test]
    fn an_event_is_one_line_without_control_characters() {
        for log in [logged(false), logged(true)] {
            assert!(!log.strip_suffix('\n').unwrap().contains(is_unsafe), "{log:?}");
            assert_eq!(log.matches(r"é\n ERROR forged").count(), log.matches('é').count());
            assert!(log.contains("cannot apply é"), "{log:?}");
        }
    }

    #[test]
    fn a_json_event_keeps_its_meaning() {
        let event: Value = serde_json::from_str(&logged(true)).unwrap();
        assert_eq!(event["fields"]["object"], NAME);
    }
}
