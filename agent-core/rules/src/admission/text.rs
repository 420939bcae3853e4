//! Putting users' text into messages, and guessing what they meant.

use std::fmt::Display;

/// Enough for any valid name; more would only bury the message.
const MAX_QUOTED_LENGTH: usize = 320;
/// Edit distance is quadratic, and longer words are not typed by hand.
const MAX_COMPARED_LENGTH: usize = 64;

/// The text on one line, with nothing that a terminal would act on, and of bounded length.
pub(super) fn clip(text: &str) -> String {
    printable(text, MAX_QUOTED_LENGTH)
}

pub(super) fn printable(text: &str, max_length: usize) -> String {
    let end = text.floor_char_boundary(max_length);
    let mut line = String::with_capacity(end);
    for character in text[..end].chars() {
        if character.is_control() {
            line.extend(character.escape_default());
        } else {
            line.push(character);
        }
    }
    if end < text.len() {
        line.push_str("...");
    }
    line
}

pub(super) fn quote(text: impl Display) -> String {
    format!("`{}`", clip(&text.to_string()))
}

pub(super) fn did_you_mean(text: impl Display) -> String {
    format!("did you mean {}?", quote(text))
}

/// How many slips of the hand turn one word into the other, if few enough to be a typo.
pub(super) fn slips(written: &str, meant: &str) -> Option<usize> {
    let allowed = (meant.len() / 4).clamp(1, 3);
    if written.len().abs_diff(meant.len()) > allowed || written.len() > MAX_COMPARED_LENGTH {
        return None;
    }
    let distance = strsim::osa_distance(&written.to_lowercase(), &meant.to_lowercase());
    (distance <= allowed).then_some(distance)
}

/// The candidate that the word is most likely a typo of.
pub(super) fn closest<'a>(
    written: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let near = candidates.into_iter().filter_map(|meant| Some((slips(written, meant)?, meant)));
    near.min().map(|(_, meant)| meant)
}

/// A number with its thousands set apart.
pub(super) fn grouped(number: usize) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), number % 1000),
    }
}
