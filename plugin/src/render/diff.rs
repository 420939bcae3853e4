//! Changes as a unified diff.

use std::time::Duration;

use anyhow::Result;
use serde_json::Value;
use similar::TextDiff;

use super::data::Format;
use super::terminal::one_line;
use crate::hub::WorkId;
use crate::state::changes::Change;

/// Past this, the diff is still right, but may be longer than it need be.
const EFFORT: Duration = Duration::from_secs(2);

/// A title line, and the hunks below it.
pub fn render(work: &WorkId, change: &Change, colour: bool) -> Result<String> {
    render_for(&work.to_string(), change, colour)
}

/// The same for any number of works.
pub(crate) fn render_for(work: &str, change: &Change, colour: bool) -> Result<String> {
    let yaml =
        |value: &Value| if value.is_null() { Ok(String::new()) } else { Format::Yaml.one(value) };
    let (before, after) = (yaml(&change.before)?, yaml(&change.after)?);
    let hunks = TextDiff::configure()
        .timeout(EFFORT)
        .diff_lines(&before, &after)
        .unified_diff()
        .to_string();
    let text = format!("=== {}\n{hunks}", one_line(&format!("{work}: {}", change.title)));
    Ok(if colour { text.lines().map(paint).collect() } else { text })
}

fn paint(line: &str) -> String {
    let style = match line.chars().next() {
        Some('=') => "1",
        Some('-') => "31",
        Some('+') => "32",
        Some('@') => "36",
        _ => return format!("{line}\n"),
    };
    format!("\x1b[{style}m{line}\x1b[0m\n")
}
