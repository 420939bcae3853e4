//! The limits that a CRD puts on a value of the right type.

use std::net::{Ipv4Addr, Ipv6Addr};

use serde_json::Value;

use super::field::{Faults, Field};
use super::formats::Format;
use super::schema::Schema;
use super::walk::{Decoder, Walk};
use crate::admission::text::quote;

/// Branches can nest, and each walks its value again.
const BRANCH_STEPS: usize = 100;

pub fn check(walk: &mut Walk<'_>, field: Field<'_, '_>, schema: &Schema) {
    match field.value {
        Value::Number(number) => bounds(field, number.as_f64().unwrap_or_default(), schema),
        Value::String(text) => {
            length(field, text.chars().count(), "characters", schema);
            form(field, schema);
            // One that cannot be compiled or paid for says nothing.
            if let Some(pattern) = &schema.pattern
                && walk.budget.regex(pattern, text).is_ok_and(|regex| !regex.is_match(text))
            {
                field.invalid(format_args!("{} does not match {}", quote(text), quote(pattern)));
            }
        }
        Value::Array(items) => length(field, items.len(), "entries", schema),
        Value::Object(fields) => length(field, fields.len(), "fields", schema),
        _ => {}
    }
    branches(walk, field, schema);
}

fn bounds(field: Field<'_, '_>, number: f64, schema: &Schema) {
    if let Some(least) =
        schema.minimum.filter(|it| number < *it || (schema.exclusive_minimum && number == *it))
    {
        field.invalid(format_args!(
            "the value must be {} {least}",
            if schema.exclusive_minimum { "above" } else { "at least" }
        ));
    }
    if let Some(most) =
        schema.maximum.filter(|it| number > *it || (schema.exclusive_maximum && number == *it))
    {
        field.invalid(format_args!(
            "the value must be {} {most}",
            if schema.exclusive_maximum { "below" } else { "at most" }
        ));
    }
    if let Some(factor) =
        schema.multiple_of.filter(|it| it.fract() == 0.0 && *it > 0.0 && number % it != 0.0)
    {
        field.invalid(format_args!("the value must be a multiple of {factor}"));
    }
}

fn length(field: Field<'_, '_>, length: usize, unit: &str, schema: &Schema) {
    if let Some(most) = schema.max_length.filter(|most| length > *most) {
        field.invalid(format_args!("the value has {length} {unit}, and may have {most}"));
    }
    if let Some(least) = schema.min_length.filter(|least| length < *least) {
        field.invalid(format_args!("the value has {length} {unit}, and needs {least}"));
    }
}

/// Only the formats whose refusals are certain.
fn form(field: Field<'_, '_>, schema: &Schema) {
    let (text, format) = (field.text(), schema.format.as_deref().unwrap_or_default());
    let fits = match format {
        "ipv4" => {
            text.parse::<Ipv4Addr>().is_ok() || (text.contains('.') && Format::Ip.accepts(text))
        }
        "ipv6" => text.parse::<Ipv6Addr>().is_ok(),
        "cidr" => Format::Cidr.accepts(text),
        "date" => text.parse::<jiff::civil::Date>().is_ok(),
        "date-time" => text
            .split_once(['T', 't'])
            .is_some_and(|(date, _)| date.parse::<jiff::civil::Date>().is_ok()),
        "duration" => text.contains(|it: char| it.is_ascii_digit()),
        _ => true,
    };
    if !fits {
        field.invalid(format_args!("{} is not of the format {format}", quote(text)));
    }
}

fn branches(walk: &mut Walk<'_>, field: Field<'_, '_>, schema: &Schema) {
    let mut walk = Walk { decoder: Decoder::Branch, budget: walk.budget };
    schema.all_of.iter().for_each(|branch| walk.value(field, branch, None));
    let mut fitting = |branches: &[Schema]| {
        let fits = |branch: &&Schema| {
            let faults = Faults::new(field.value);
            let is_paid_for = walk.budget.charge(BRANCH_STEPS).is_ok();
            if is_paid_for {
                walk.value(faults.root(), branch, None);
            }
            !faults.root().has_faults()
        };
        branches.iter().filter(fits).count()
    };
    let (any, one, not) = (
        fitting(&schema.any_of),
        fitting(&schema.one_of),
        fitting(schema.not.as_deref().map_or(&[], std::slice::from_ref)),
    );
    let complaint = match () {
        _ if walk.budget.is_spent() => return,
        _ if any == 0 && !schema.any_of.is_empty() => {
            "the value has none of the forms under its CRD's `anyOf`"
        }
        _ if one != 1 && !schema.one_of.is_empty() => {
            "the value must have exactly one of the forms under its CRD's `oneOf`"
        }
        _ if not == 1 => "the value has the form under its CRD's `not`",
        _ => return,
    };
    field.check(|field| field.conflict(complaint));
}
