//! A CronJob's schedule, in the dialect that its controller reads.

use kubework_api::duration::{DurationError, go_duration};

use crate::admission::text::quote;

const MACROS: [&str; 7] =
    ["@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly"];

/// Each field's name, its range, and the words that stand for its numbers from the first on.
const FIELDS: [(&str, u32, u32, &str); 5] = [
    ("minute", 0, 59, ""),
    ("hour", 0, 23, ""),
    ("day of the month", 1, 31, ""),
    ("month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"),
    ("day of the week", 0, 6, "sun mon tue wed thu fri sat"),
];

pub fn check(schedule: &str) -> Result<(), String> {
    if schedule.contains("TZ") {
        return Err("it cannot name a time zone; use the field `timeZone`".to_owned());
    }
    if let Some(period) = schedule.strip_prefix("@every ") {
        return match go_duration(period) {
            Ok(_) | Err(DurationError::Negative) => Ok(()),
            Err(error) => Err(error.to_string()),
        };
    }
    let fields = Vec::from_iter(schedule.split_whitespace());
    if MACROS.contains(&schedule) {
        return Ok(());
    } else if fields.len() != FIELDS.len() {
        return Err(
            "it needs five fields; write minute, hour, day of the month, month and day of the week"
                .to_owned(),
        );
    }
    for (field, (name, least, most, words)) in fields.into_iter().zip(FIELDS) {
        let number = |text: &str| {
            let word = (least..)
                .zip(words.split_whitespace())
                .find(|(_, word)| word.eq_ignore_ascii_case(text));
            word.map(|(number, _)| number)
                .or_else(|| text.parse().ok())
                .filter(|it| (least..=most).contains(it))
        };
        let is_valid = |entry: &str| {
            let (range, step) = entry.split_once('/').unwrap_or((entry, "1"));
            let (from, to) = range.split_once('-').unwrap_or((range, range));
            let is_range = matches!(from, "*" | "?")
                || number(from).zip(number(to)).is_some_and(|(from, to)| from <= to);
            is_range && step.parse::<u64>().is_ok_and(|step| step > 0)
        };
        if let Some(entry) = field.split(',').find(|entry| !entry.is_empty() && !is_valid(entry)) {
            return Err(format!("{} is no {name}; those go from {least} to {most}", quote(entry)));
        }
    }
    Ok(())
}
