//! Tables that look like kubectl's.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use unicode_width::UnicodeWidthStr;

use super::terminal::one_line;

const GAP: usize = 3;

/// Rows in aligned columns. Rows may be added after some were rendered, as a watch does.
#[derive(Debug, Default)]
pub struct Table {
    widths: Vec<usize>,
    pending: Vec<Vec<String>>,
}

impl Table {
    /// A table with this header. The default one has none.
    pub fn new(header: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut table = Self::default();
        table.push(header);
        table
    }

    /// Adds a row. An empty cell shows as a dash, so that columns can be split on spaces.
    pub fn push(&mut self, row: impl IntoIterator<Item = impl AsRef<str>>) {
        let cell = |text: &str| if text.is_empty() { "-".to_owned() } else { one_line(text) };
        let row: Vec<String> = row.into_iter().map(|text| cell(text.as_ref())).collect();
        self.widths.resize(self.widths.len().max(row.len()), 0);
        for (width, cell) in self.widths.iter_mut().zip(&row) {
            *width = cell.width().max(*width);
        }
        self.pending.push(row);
    }

    /// The rows that were added since the last call.
    pub fn render(&mut self) -> String {
        let mut text = String::new();
        for row in self.pending.drain(..) {
            let mut padding = 0;
            for (cell, width) in row.iter().zip(&self.widths) {
                text += &" ".repeat(padding);
                text += cell;
                padding = width - cell.width() + GAP;
            }
            text.push('\n');
        }
        text
    }
}

/// The time since `then`, such as `45s`, `3m20s` or `12d`.
pub fn age(then: Option<&Time>, now: Timestamp) -> String {
    const MINUTE: i64 = 60;
    const HOUR: i64 = 60 * MINUTE;
    const DAY: i64 = 24 * HOUR;
    let Some(then) = then else { return String::new() };
    let seconds = (now.as_second() - then.0.as_second()).max(0);
    let two =
        |(large, unit): (i64, &str), (small, subunit): (i64, &str)| match seconds % large / small {
            0 => format!("{}{unit}", seconds / large),
            rest => format!("{}{unit}{rest}{subunit}", seconds / large),
        };
    match seconds {
        _ if seconds < 2 * MINUTE => format!("{seconds}s"),
        _ if seconds < 10 * MINUTE => two((MINUTE, "m"), (1, "s")),
        _ if seconds < 3 * HOUR => format!("{}m", seconds / MINUTE),
        _ if seconds < 8 * HOUR => two((HOUR, "h"), (MINUTE, "m")),
        _ if seconds < 2 * DAY => format!("{}h", seconds / HOUR),
        _ if seconds < 8 * DAY => two((DAY, "d"), (HOUR, "h")),
        _ => format!("{}d", seconds / DAY),
    }
}

/// Labels as `a=b,c=d`.
pub fn labels(labels: Option<&BTreeMap<String, String>>) -> String {
    let pairs = labels.into_iter().flatten().map(|(key, value)| format!("{key}={value}"));
    pairs.collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_across_renderings() {
        let mut table = Table::new(["NAME", "AGE"]);
        table.push(["wébsite", ""]);
        assert_eq!(table.render(), "NAME      AGE\nwébsite   -\n");
        table.push(["a\nb", "1s"]);
        assert_eq!(table.render(), "a b       1s\n");
    }

    #[test]
    fn cells_are_as_wide_as_a_terminal_shows_them() {
        let mut table = Table::new(["日本", "a"]);
        table.push(["e\u{301}", "b"]);
        assert_eq!(table.render(), "日本   a\ne\u{301}      b\n");
    }

    #[test]
    fn ages_lose_detail_as_they_grow() {
        let then = Time(Timestamp::UNIX_EPOCH);
        let ages = [-5, 119, 200, 300, 700, 12_000, 90_000, 180_000, 900_000]
            .map(|seconds| age(Some(&then), Timestamp::from_second(seconds).unwrap()));
        assert_eq!(ages, ["0s", "119s", "3m20s", "5m", "11m", "3h20m", "25h", "2d2h", "10d"]);
    }
}
