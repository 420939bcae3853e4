//! The only code that writes to stdout and stderr: data goes to the first, the rest to the second.
//!
//! Text from a cluster or a file must not steer the terminal, so control characters are spelled out.
//! Nor may it forge a line: [`println()`], [`note`], [`warn`] and [`fail`] write exactly one.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;

static FAILED: AtomicBool = AtomicBool::new(false);
static STDOUT_CLOSED: AtomicBool = AtomicBool::new(false);
static TOLD: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// Whether a character could move the cursor, or reorder the text around it.
pub fn is_unsafe(character: char) -> bool {
    (character.is_control() && !matches!(character, '\n' | '\t'))
        || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text with each unsafe character written as in JSON, so that JSON stays valid.
pub fn escape(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let spell = |c: char| if is_unsafe(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
    text.chars().map(spell).collect()
}

/// The text, safe and on one line.
pub fn one_line(text: &str) -> String {
    escape(text).replace(['\n', '\t'], " ")
}

/// Whether to colour what goes to this stream.
pub fn has_colour(stream: &impl IsTerminal) -> bool {
    stream.is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// Writes data to stdout.
pub fn print(text: &str) {
    print_styled(&escape(text));
}

/// Writes one line of data to stdout.
pub fn println(text: &str) {
    print_styled(&(one_line(text) + "\n"));
}

/// Writes text whose foreign parts are already escaped. A closed pipe is no error, and must not
/// stop a command half-way through its clusters.
pub fn print_styled(text: &str) {
    let mut stdout = io::stdout();
    let written =
        above_progress(|| stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()));
    if let Err(error) = written
        && !STDOUT_CLOSED.swap(true, Ordering::Relaxed)
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        fail(&format!("cannot write the output: {error}"));
    }
}

/// Whether nobody reads stdout any more.
pub fn stdout_is_closed() -> bool {
    STDOUT_CLOSED.load(Ordering::Relaxed)
}

/// Tells the user something, in one line on stderr.
pub fn note(text: &str) {
    note_styled(&one_line(text));
}

fn note_styled(text: &str) {
    // With stderr gone, there is nobody to tell.
    let _ = above_progress(|| writeln!(io::stderr(), "{text}"));
}

/// Like [`note`], but once however many clusters give the same cause, and for text whose foreign
/// parts are already escaped.
pub fn note_once(text: String) {
    if TOLD.lock().insert(text.clone()) {
        note_styled(&text);
    }
}

/// Warns, once.
pub fn warn(text: &str) {
    note_once(warning(text));
}

/// Drops a warning that has been given in other words.
pub fn mute_warning(text: &str) {
    TOLD.lock().insert(warning(text));
}

fn warning(text: &str) -> String {
    format!("Warning: {}", one_line(text))
}

/// Reports an error. The command may go on, but it will exit as failed.
pub fn fail(text: &str) {
    FAILED.store(true, Ordering::Relaxed);
    note(&format!("error: {text}"));
}

/// Whether an error has been reported.
pub fn has_failed() -> bool {
    FAILED.load(Ordering::Relaxed)
}

fn above_progress<T>(write: impl FnOnce() -> T) -> T {
    match &*BAR.lock() {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

/// A bar on a terminal's last line, until it is dropped. Elsewhere it shows nothing.
pub struct Progress(Option<ProgressBar>);

impl Progress {
    /// Counts targets, if there are several.
    pub fn counting(total: usize) -> Self {
        if total < 2 { Self(None) } else { Self::start(total, "[{bar:24}] {pos}/{len}") }
    }

    /// Shows a share, the time spent and a message.
    pub fn percent() -> Self {
        Self::start(100, "[{bar:24}] {pos:>3}% {elapsed} {wide_msg}")
    }

    /// The same, with lines below it.
    pub(crate) fn block() -> Self {
        Self::start(100, "[{bar:24}] {pos:>3}% {elapsed} {wide_msg}\n{prefix}")
    }

    pub(crate) fn show_block(&self, position: usize, message: &str, lines: &str) {
        self.0.iter().for_each(|bar| bar.set_prefix(escape(lines.trim_end()).into_owned()));
        self.show(position, message);
    }

    fn start(total: usize, template: &str) -> Self {
        let bar = ProgressBar::new(total as u64);
        let Some(style) = ProgressStyle::with_template(template).ok().filter(|_| !bar.is_hidden())
        else {
            return Self(None);
        };
        bar.set_style(style.progress_chars("=> "));
        bar.enable_steady_tick(Duration::from_millis(250));
        *BAR.lock() = Some(bar.clone());
        Self(Some(bar))
    }

    /// Whether anyone sees it.
    pub fn is_visible(&self) -> bool {
        self.0.is_some()
    }

    /// Counts one more.
    pub fn advance(&self) {
        self.0.iter().for_each(|bar| bar.inc(1));
    }

    /// Moves the bar, and replaces its message.
    pub fn show(&self, position: usize, message: &str) {
        if let Some(bar) = &self.0 {
            bar.set_position(position as u64);
            bar.set_message(one_line(message));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(bar) = &self.0 {
            BAR.lock().take();
            bar.finish_and_clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_spelled_out() {
        assert_eq!(escape("é\x1b[2J\u{9b}\r\u{202e}\n"), "é\\u001b[2J\\u009b\\u000d\\u202e\n");
        assert_eq!(one_line("a\nb\tc"), "a b c");
    }
}
