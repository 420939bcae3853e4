//! From bytes to text: UTF-8 or UTF-16, with or without a byte-order mark, with any line ending.

use std::sync::Arc;

use super::MAX_FILE_BYTES;
use super::source::{Problem, Source};

pub(super) fn decode(name: &str, bytes: &[u8]) -> Result<Arc<Source>, Problem> {
    let source = |text: &str| {
        // Files that were joined with `cat` have a byte-order mark at each seam.
        let text = text.replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{feff}", "\n");
        let text = text.trim_start_matches('\u{feff}').to_owned();
        Arc::new(Source { name: name.to_owned(), text })
    };
    if bytes.len() > MAX_FILE_BYTES {
        let message = format!("the file is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
        return Err(Problem::of_whole(name, message));
    }
    let decoded = match bytes {
        [0xFF, 0xFE, ..] | [1..=0x7F, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0xFE, 0xFF, ..] | [0, 1..=0x7F, ..] => utf16(bytes, u16::from_be_bytes),
        _ => utf8(bytes),
    };
    decoded.map(|text| source(&text)).map_err(|readable| {
        let source = source(&readable);
        let end = source.text.len();
        let message = "this is neither UTF-8 nor UTF-16 text; save the file as UTF-8";
        Problem::new(&source, end..end, message.to_owned())
    })
}

/// The text, or as much of it as comes before the first bad byte.
type Decoded = Result<String, String>;

fn utf8(bytes: &[u8]) -> Decoded {
    let Some(chunk) = bytes.utf8_chunks().next() else { return Ok(String::new()) };
    let text = chunk.valid().to_owned();
    if chunk.invalid().is_empty() { Ok(text) } else { Err(text) }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Decoded {
    let (pairs, odd_byte) = bytes.as_chunks();
    let mut text = String::with_capacity(pairs.len());
    for character in char::decode_utf16(pairs.iter().copied().map(unit)) {
        let Ok(character) = character else { return Err(text) };
        text.push(character);
    }
    if odd_byte.is_empty() { Ok(text) } else { Err(text) }
}
