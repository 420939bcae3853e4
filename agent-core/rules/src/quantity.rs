//! Kubernetes quantities, such as `500m` and `2Gi`.

/// The amount in billionths, rounded away from zero; `None` if it is no quantity, or over 10^29.
pub fn parse(source: &str) -> Option<i128> {
    let unsigned = source.strip_prefix(['+', '-']).unwrap_or(source);
    let suffix = unsigned.trim_start_matches(|next: char| next.is_ascii_digit() || next == '.');
    let number = &unsigned[..unsigned.len() - suffix.len()];
    let (units, fraction) = number.split_once('.').unwrap_or((number, ""));
    let position = |suffixes: &[&str]| suffixes.iter().position(|known| *known == suffix);
    let (twos, tens) = if let Some(index) = position(&["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]) {
        (10 * (index + 1), 0)
    } else if let Some(index) = position(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]) {
        (0, 3 * index as i64 - 9)
    } else {
        (0, suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into())
    };
    let digits = [units, fraction].concat().parse::<u128>().ok()?.checked_mul(1 << twos)?;
    let exponent = tens + 9 - fraction.len() as i64;
    let scale = u32::try_from(exponent.abs()).ok().and_then(|power| 10_u128.checked_pow(power));
    let amount = if exponent < 0 {
        digits.div_ceil(scale.unwrap_or(u128::MAX))
    } else {
        digits.checked_mul(scale?)?
    };
    i128::try_from(amount).ok().map(|amount| if source.starts_with('-') { -amount } else { amount })
}

/// Whether an API server reads it as a quantity. It takes any size, and a number with no digits.
pub(crate) fn is_well_formed(source: &str) -> bool {
    let unsigned = source.strip_prefix(['+', '-']).unwrap_or(source);
    let suffix = unsigned.trim_start_matches(|next: char| next.is_ascii_digit() || next == '.');
    let is_exponent = suffix.strip_prefix(['e', 'E']).is_some_and(|it| it.parse::<i64>().is_ok());
    !source.is_empty()
        && unsigned.matches('.').count() < 2
        && (is_exponent || parse(&format!("1{suffix}")).is_some())
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn spellings_of_one_amount_are_equal() {
        assert_eq!(parse("-1.5"), Some(-1_500_000_000));
        for (left, right) in [("0.5", "500m"), ("1.5Gi", "1536Mi"), ("1e3", "1k"), ("0.1n", "1n")] {
            assert_eq!(parse(left).unwrap(), parse(right).unwrap(), "{left}");
        }
        for other in ["", "Gi", "1K", "1 ", "--1", "1e99"] {
            assert_eq!(parse(other), None, "{other}");
        }
    }
}
