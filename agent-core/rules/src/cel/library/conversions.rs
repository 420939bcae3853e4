//! Conversions and times, where the `cel` crate's differ from Go's.

use ::cel::common::types::{CelDouble, CelDuration, CelTimestamp};
use chrono::{DateTime, FixedOffset, TimeDelta};
use kubework_api::duration::go_duration;

use super::{Arg, Called, boolean, integer, parsed, text};

/// A function's own result, or `None` where the crate's is right.
pub(super) fn call(name: &str, args: &[Arg]) -> Called<'static> {
    Ok(Some(match (name, args) {
        ("string", [Arg::Double(number)]) => text(shortest(*number)),
        ("string", [Arg::Time(time)]) if time.offset().local_minus_utc() != 0 => {
            let clock = time.format("%Y-%m-%dT%H:%M:%S%.9f").to_string();
            text(format!("{}{}", clock.trim_end_matches('0').trim_end_matches('.'), time.offset()))
        }
        ("int", [Arg::Span(span)]) => return Ok(span.num_nanoseconds().map(integer)),
        ("uint", [Arg::Text(digits)]) if digits.starts_with('+') => parsed(None, "a uint")?,
        ("bool", [Arg::Text(letter @ ("T" | "F"))]) => boolean(*letter == "T"),
        ("double", [Arg::Text(number)]) => {
            let is_in_range =
                |it: &f64| !it.is_infinite() || !number.contains(|it: char| it.is_ascii_digit());
            Box::new(CelDouble::from(parsed(number.parse().ok().filter(is_in_range), "a double")?))
        }
        ("duration", [Arg::Text(source)]) => {
            Box::new(CelDuration::from(parsed(duration(source), "a duration")?))
        }
        ("timestamp", [Arg::Text(source)]) => {
            Box::new(CelTimestamp::from(parsed(timestamp(source), "a timestamp")?))
        }
        _ => return Ok(None),
    }))
}

/// Go's `%g`.
fn shortest(number: f64) -> String {
    let scientific = format!("{number:e}");
    match scientific
        .split_once('e')
        .and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)))
    {
        Some((digits, power @ (..-4 | 6..))) => format!("{digits}e{power:+03}"),
        _ if number.is_infinite() => format!("{}Inf", if number > 0.0 { '+' } else { '-' }),
        _ => number.to_string(),
    }
}

fn duration(source: &str) -> Option<TimeDelta> {
    let unsigned = source.strip_prefix('-').filter(|rest| !rest.starts_with(['+', '-']));
    let length = TimeDelta::from_std(go_duration(unsigned.unwrap_or(source)).ok()?).ok()?;
    Some(if unsigned.is_some() { -length } else { length })
}

/// Go takes no lower case, no leap second and no year zero.
pub(super) fn timestamp(source: &str) -> Option<DateTime<FixedOffset>> {
    let is_plain = !source.contains(['t', 'z', ' '])
        && source.get(17..19) != Some("60")
        && !source.starts_with("0000");
    DateTime::parse_from_rfc3339(source).ok().filter(|_| is_plain)
}
