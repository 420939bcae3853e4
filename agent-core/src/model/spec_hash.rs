//! The hash on objects that are applied with `ignoreFields`.
//!
//! Open Cluster Management's agent takes the MD5 of the manifest as Go's `%v` prints it. Having the
//! same value lets either agent follow the other without resetting an OnSpokeChange field.

use std::fmt::Write;

use kubework_api::{IgnoreCondition, IgnoreField};
use kubework_rules::ignore::{self, FieldSelector};
use md5::{Digest, Md5};
use serde_json::Value;

/// The hash of a manifest without its OnSpokePresent fields, whose rules are known to parse.
pub fn spec_hash(mut manifest: Value, rules: &[IgnoreField]) -> Result<String, String> {
    for rule in rules.iter().filter(|rule| rule.condition == IgnoreCondition::OnSpokePresent) {
        let json_paths =
            rule.json_paths.iter().filter(|path| ends_in_plain_key(path)).cloned().collect();
        let selectors = FieldSelector::all_of(&IgnoreField { json_paths, ..rule.clone() });
        // One after the other, as that agent does it, although that shifts the indexes of a list.
        for selector in selectors.map_err(|error| error.to_string())? {
            let paths = selector.locate(&manifest).unwrap_or_default();
            ignore::remove(&mut manifest, paths);
        }
    }
    let mut printed = String::from("&{");
    print(&manifest, &mut printed);
    printed.push('}');
    Ok(hex::encode(Md5::digest(printed)))
}

/// Only such a JSONPath takes a field out of that agent's hash.
fn ends_in_plain_key(path: &str) -> bool {
    path.rsplit_once('.')
        .is_some_and(|(parent, key)| !parent.ends_with('\\') && !key.contains(['[', ']', '*']))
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

/// Go switches to an exponent, of two digits or more, below 1e-4 and from 1e6.
fn print_float(number: f64, out: &mut String) {
    let scientific = format!("{number:e}");
    let (digits, exponent) = scientific.split_once('e').unwrap_or_default();
    let _ = match exponent.parse::<i32>() {
        Ok(exponent) if !(-4..6).contains(&exponent) => write!(out, "{digits}e{exponent:+03}"),
        _ => write!(out, "{number}"),
    };
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_fields_that_the_other_agent_leaves_out_are_left_out() {
        let rule = IgnoreField {
            json_paths: [".data.plain", r".data.a\.b", ".data['quoted']"].map(String::from).into(),
            json_pointers: ["/list/0", "/list/1"].map(String::from).into(),
            ..IgnoreField::default()
        };
        let manifest = json!({"data": {"plain": 1, "a.b": 2, "quoted": 3}, "list": [0, 1, 2]});
        let hashed = json!({"data": {"a.b": 2, "quoted": 3}, "list": [1]});
        assert_eq!(spec_hash(manifest, &[rule]), spec_hash(hashed, &[]));
    }

    #[test]
    fn values_print_as_in_go() {
        let mut printed = String::new();
        print(
            &json!({"b": [1, 0.5, 1.5e-7, 1234567.5, true], "a": {"x": null, "y": "z w"}, "c": {}}),
            &mut printed,
        );
        assert_eq!(
            printed,
            "map[a:map[x:<nil> y:z w] b:[1 0.5 1.5e-07 1.2345675e+06 true] c:map[]]"
        );
    }
}
