//! The hash on objects that are applied with `ignoreFields`.
//!
//! Open Cluster Management's agent takes the MD5 of the manifest as Go's `%v` prints it. Having the
//! same value lets either agent follow the other without resetting an OnSpokeChange field.

use std::fmt::Write;

use md5::{Digest, Md5};
use serde_json::Value;

pub fn spec_hash(manifest: &Value) -> String {
    let mut printed = String::from("&{");
    print(manifest, &mut printed);
    printed.push('}');
    hex::encode(Md5::digest(printed))
}

fn print(value: &Value, out: &mut String) {
    match value {
        Value::Null => out.push_str("<nil>"),
        Value::String(text) => out.push_str(text),
        Value::Number(number) if number.is_f64() => {
            print_float(number.as_f64().unwrap_or_default(), out)
        }
        Value::Bool(_) | Value::Number(_) => drop(write!(out, "{value}")),
        Value::Array(items) => {
            out.push('[');
            for (index, item) in items.iter().enumerate() {
                out.push_str(if index == 0 { "" } else { " " });
                print(item, out);
            }
            out.push(']');
        }
        Value::Object(fields) => {
            out.push_str("map[");
            for (index, (key, field)) in fields.iter().enumerate() {
                let _ = write!(out, "{}{key}:", if index == 0 { "" } else { " " });
                print(field, out);
            }
            out.push(']');
        }
    }
}

/// Go switches to an exponent, of two digits or more, below 1e-4 and from 1e21.
fn print_float(number: f64, out: &mut String) {
    let scientific = format!("{number:e}");
    let (digits, exponent) = scientific.split_once('e').unwrap_or_default();
    let _ = match exponent.parse::<i32>() {
        Ok(exponent) if !(-4..21).contains(&exponent) => write!(out, "{digits}e{exponent:+03}"),
        _ => write!(out, "{number}"),
    };
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_print_as_in_go() {
        let mut printed = String::new();
        print(
            &json!({"b": [1, 0.5, 1.5e-7, 2e21, true], "a": {"x": null, "y": "z w"}, "c": {}}),
            &mut printed,
        );
        assert_eq!(printed, "map[a:map[x:<nil> y:z w] b:[1 0.5 1.5e-07 2e+21 true] c:map[]]");
    }
}
