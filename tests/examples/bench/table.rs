//! Measurements, and their table.

use std::fmt;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Measurement {
    Time(Duration),
    /// A wait that was given up after this long. It sorts after any [`Self::Time`].
    Over(Duration),
    Bytes(u64),
    Count(f64),
}

impl Measurement {
    fn amount(self) -> f64 {
        match self {
            Self::Time(time) | Self::Over(time) => time.as_secs_f64(),
            Self::Bytes(bytes) => bytes as f64,
            Self::Count(count) => count,
        }
    }

    /// How many times `base` this is, where that can be told.
    fn ratio_to(self, base: Self) -> Option<String> {
        let bound = if matches!(self, Self::Over(_)) { "over " } else { "" };
        let is_known = !matches!(base, Self::Over(_)) && base.amount() > 0.0;
        is_known.then(|| format!("{bound}{}×", rounded(self.amount() / base.amount())))
    }
}

impl fmt::Display for Measurement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let amount = self.amount();
        match self {
            Self::Time(_) if amount < 1.0 => write!(f, "{} ms", rounded(amount * 1000.0)),
            Self::Time(_) => write!(f, "{} s", rounded(amount)),
            Self::Over(_) => write!(f, "over {} s", rounded(amount)),
            Self::Bytes(_) => write!(f, "{} MiB", rounded(amount / f64::from(1 << 20))),
            Self::Count(_) => f.write_str(&rounded(amount)),
        }
    }
}

/// About three significant digits.
fn rounded(number: f64) -> String {
    let scale = if number >= 100.0 {
        1.0
    } else if number >= 10.0 {
        10.0
    } else {
        100.0
    };
    ((number * scale).round() / scale).to_string()
}

pub fn median(mut samples: Vec<Measurement>) -> Option<Measurement> {
    samples.sort_by(|left, right| left.partial_cmp(right).unwrap_or(std::cmp::Ordering::Equal));
    samples.get(samples.len() / 2).copied()
}

/// One program's figures, by name.
#[derive(Default)]
pub struct Column(Vec<(String, Measurement)>);

impl Column {
    /// Records a figure, if it could be taken, and shows it as progress.
    pub fn add(&mut self, name: &str, measurement: impl Into<Option<Measurement>>) {
        if let Some(measurement) = measurement.into() {
            eprintln!("  {name}: {measurement}");
            self.0.push((name.to_owned(), measurement));
        }
    }

    fn get(&self, name: &str) -> Option<Measurement> {
        self.0.iter().find(|(known, _)| known == name).map(|(_, measurement)| *measurement)
    }
}

/// Labelled columns. Each but the first also shows its ratio to the first.
pub struct Table {
    pub title: String,
    pub columns: Vec<(String, Column)>,
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels: Vec<_> = self.columns.iter().map(|(label, _)| label.as_str()).collect();
        writeln!(f, "| {} | {} |", self.title, labels.join(" | "))?;
        writeln!(f, "|---|{}", "---|".repeat(labels.len()))?;
        let mut shown = Vec::new();
        for (name, _) in self.columns.iter().flat_map(|(_, column)| &column.0) {
            if shown.contains(&name) {
                continue;
            }
            shown.push(name);
            write!(f, "| {name} |")?;
            let base = self.columns[0].1.get(name);
            for (index, (_, column)) in self.columns.iter().enumerate() {
                let cell = column.get(name);
                match (cell, cell.zip(base).and_then(|(cell, base)| cell.ratio_to(base))) {
                    (Some(cell), Some(ratio)) if index > 0 => write!(f, " {cell} ({ratio}) |")?,
                    (Some(cell), _) => write!(f, " {cell} |")?,
                    (None, _) => write!(f, " - |")?,
                }
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::Measurement::{Bytes, Count, Over, Time};
    use super::*;

    #[test]
    fn a_table_gives_ratios_where_they_can_be_told() {
        let column = |rows: &[(&str, Measurement)]| {
            Column(rows.iter().map(|(name, it)| (name.to_string(), *it)).collect())
        };
        let ours = column(&[
            ("Wait", Time(Duration::from_millis(20))),
            ("Writes", Count(0.0)),
            ("Memory", Bytes(8 << 20)),
        ]);
        let theirs = column(&[("Wait", Over(Duration::from_secs(5))), ("Writes", Count(561.0))]);
        let table =
            Table { title: "T".into(), columns: vec![("a".into(), ours), ("b".into(), theirs)] };
        let expected = "| T | a | b |\n|---|---|---|\n| Wait | 20 ms | over 5 s (over 250×) |\n\
            | Writes | 0 | 561 |\n| Memory | 8 MiB | - |\n";
        assert_eq!(table.to_string(), expected);
    }
}
