//! From bytes to text: UTF-8, or UTF-16 with a byte-order mark, as kubectl takes them.

use std::sync::Arc;

use super::MAX_FILE_BYTES;
use super::source::{Problem, Source};

pub(super) fn decode(name: &str, bytes: &[u8]) -> Result<Arc<Source>, Problem> {
    if bytes.len() > MAX_FILE_BYTES {
        let message = format!("the file is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
        return Err(Problem::of_whole(name, message));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    // Files that were joined with `cat` have a byte-order mark at each seam.
    let text = text.replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{feff}", "\n");
    let text = text.trim_start_matches('\u{feff}').to_owned();
    let source = Source::new(name, text);
    // Neither YAML nor JSON can hold a NUL, and the YAML reader would take one for the end.
    let is_fault = |it| it == '\0' || (is_malformed && it == char::REPLACEMENT_CHARACTER);
    let message = "this is neither UTF-8 nor UTF-16 with a byte-order mark; save the file as UTF-8";
    match source.text.find(is_fault) {
        Some(at) => Err(Problem::new(&source, at..at, message.to_owned())),
        None => Ok(source),
    }
}
