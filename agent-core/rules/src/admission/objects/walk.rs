//! Holding a value against its schema.

use std::collections::HashSet;

use serde_json::Value;

use super::field::{Field, none_of};
use super::formats::Format;
use super::schema::{Additional, Schema, Type};
use super::{built_in, limits, rules, unknown, validations};
use crate::admission::text::{closest, quote};
use crate::admission::{Rule, Severity};
use crate::budget::Budget;
use crate::forms::from_base64;
use crate::json::text;

const OBJECT_META: &str = "meta.v1.ObjectMeta";

/// Who reads the object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Decoder {
    /// Go, for a built-in kind: null and the empty string are the same as no value, and another
    /// version may have more fields and choices.
    Typed,
    /// The same, where the server passes over unknown fields even when it is strict.
    Lenient,
    /// A CRD's schema, after [`Schema::complete`].
    Custom,
    /// A branch of `anyOf` and its like, which names only the fields that it limits.
    Branch,
}

/// The maps around a value, the innermost first.
pub struct Scope<'s> {
    pub key: &'s str,
    pub schema: &'s Schema,
    pub outer: Option<&'s Scope<'s>>,
}

pub struct Walk<'w> {
    pub decoder: Decoder,
    /// For a CRD's patterns and rules.
    pub budget: &'w mut Budget,
}

impl Walk<'_> {
    pub fn value(&mut self, field: Field<'_, '_>, schema: &Schema, outer: Option<&Scope<'_>>) {
        if field.value.is_null() && (self.is_typed() || schema.nullable) {
            return;
        }
        match schema.reference.as_deref() {
            // These decode themselves, and OpenAPI does not say as what.
            Some(
                "apiextensions.v1.JSONSchemaPropsOrArray"
                | "apiextensions.v1.JSONSchemaPropsOrBool",
            ) if !field.value.is_boolean() => {
                return self.as_type(
                    Decoder::Lenient,
                    field,
                    "apiextensions.v1.JSONSchemaProps",
                    outer,
                );
            }
            Some(name) if self.is_typed() => return self.as_type(self.decoder, field, name, outer),
            _ => {}
        }
        if let Some(complaint) = wrong_type(field.value, schema) {
            field.report(Rule::FieldType, Severity::Error, complaint);
            return field.mark_unclear();
        }
        match field.value {
            Value::Object(_) => self.map(field, schema, outer),
            Value::Array(_) => self.list(field, schema, outer),
            _ => self.scalar(field, schema),
        }
        if !self.is_typed() {
            limits::check(self, field, schema);
            validations::check(field, schema, self.budget);
        }
    }

    pub fn as_type(
        &mut self,
        decoder: Decoder,
        field: Field<'_, '_>,
        name: &str,
        outer: Option<&Scope<'_>>,
    ) {
        let Some(schema) = built_in::named(name) else { return };
        Walk { decoder, budget: self.budget }.value(field, schema, outer);
        if field.value.is_object() {
            field.check(|field| rules::of_type(name, field));
        }
    }

    fn is_typed(&self) -> bool {
        matches!(self.decoder, Decoder::Typed | Decoder::Lenient)
    }

    fn map(&mut self, field: Field<'_, '_>, schema: &Schema, outer: Option<&Scope<'_>>) {
        let scope = Scope { key: field.key, schema, outer };
        let is_open = match schema.additional_properties {
            _ if self.decoder == Decoder::Branch => true,
            Some(Additional::Allowed(is_allowed)) => is_allowed,
            _ => schema.keeps_unknown || (self.is_typed() && schema.properties.is_empty()),
        };
        let mut meant = Vec::new();
        for entry in field.entries() {
            match (entry.key, schema.field(entry.key)) {
                ("metadata", _) if schema.is_resource => {
                    self.as_type(Decoder::Typed, entry, OBJECT_META, None)
                }
                ("apiVersion" | "kind", None) if schema.is_resource => {}
                (_, Some(inner)) => self.value(entry, inner, Some(&scope)),
                _ if is_open => {}
                _ => {
                    meant.extend(unknown::report(entry, &scope, self.decoder));
                    field.mark_unclear();
                }
            }
        }
        for key in schema.required.iter().map(|key| &**key).filter(|key| !meant.contains(key)) {
            let is_missing = match field.value.get(key) {
                Some(value) => {
                    self.is_typed()
                        && (value.is_null()
                            || (value == ""
                                && !schema
                                    .properties
                                    .get(key)
                                    .is_some_and(|it| it.is_int_or_string)))
                }
                None => true,
            };
            if is_missing {
                field.report_missing(key);
                field.mark_unclear();
            }
        }
    }

    fn list(&mut self, field: Field<'_, '_>, schema: &Schema, outer: Option<&Scope<'_>>) {
        let Some(items) = &schema.items else { return };
        field.items().for_each(|item| self.value(item, items, outer));
        let identity = |item: &Value| match schema.list_type.as_deref() {
            Some("set") => Some(item.to_string()),
            Some("map") => Some(
                Value::from_iter(schema.list_keys.iter().map(|key| item[&**key].clone()))
                    .to_string(),
            ),
            _ => None,
        };
        let mut seen = HashSet::new();
        for item in
            field.items().filter(|item| identity(item.value).is_some_and(|it| !seen.insert(it)))
        {
            let named = item
                .entries()
                .find(|entry| schema.list_keys.first().is_some_and(|key| **key == *entry.key));
            let (at, message) = match named.filter(|key| key.value.is_string()) {
                Some(key) => (
                    key,
                    format!(
                        "an earlier entry of this list has the {} {}",
                        key.key,
                        quote(key.text())
                    ),
                ),
                None => (item, "this list has the same entry earlier".to_owned()),
            };
            at.report(Rule::FieldDuplicate, Severity::Error, message);
        }
    }

    fn scalar(&self, field: Field<'_, '_>, schema: &Schema) {
        let (value, is_blank) = (field.text(), self.is_typed() && field.value == "");
        match schema.format.as_deref() {
            Some("quantity")
                if self.is_typed()
                    && field.value.is_string()
                    && !Format::Quantity.accepts(value) =>
            {
                field.invalid(Format::Quantity.complaint(value));
            }
            Some("date-time") if self.is_typed() => _ = field.is(Format::Timestamp),
            Some("byte") if from_base64(value).is_none() => {
                let advice = if field.root().value["kind"] == "Secret" {
                    "; put plain text under `stringData`"
                } else {
                    ""
                };
                field.invalid(format_args!("the value is not base64{advice}"));
            }
            _ => {}
        }
        let is_int32 = self.is_typed()
            && (schema.format.as_deref() == Some("int32") || schema.is_int_or_string);
        if is_int32 && field.int().is_some_and(|number| i32::try_from(number).is_err()) {
            field.within(i32::MIN.into()..=i32::MAX.into());
            field.mark_unclear();
        }
        let is_it = |choice: &Value| {
            choice == field.value
                || choice.as_f64().is_some_and(|it| Some(it) == field.value.as_f64())
        };
        if schema.choices.is_empty() || is_blank || schema.choices.iter().any(is_it) {
            return;
        }
        let choices = Vec::from_iter(schema.choices.iter().map(text).filter(|it| !it.is_empty()));
        let is_sure = !self.is_typed()
            || rules::has_fixed_choices(field.key)
            || closest(value, choices.iter().copied()).is_some();
        let complaint = match field.value.is_string() {
            true => none_of(value, &choices),
            false => format!("the value is none of {}", Value::from(schema.choices.clone())),
        };
        field.report(
            Rule::FieldInvalid,
            if is_sure { Severity::Error } else { Severity::Warning },
            complaint,
        );
        field.mark_unclear();
    }
}

fn wrong_type(value: &Value, schema: &Schema) -> Option<String> {
    // YAML and JSON have one kind of number, so `2.0` reaches the server as 2.
    let is_whole =
        value.as_f64().is_some_and(|it| it.fract() == 0.0 && it.abs() <= i64::MAX as f64);
    let (fits, wanted, fix) = match schema.type_ {
        _ if schema.is_int_or_string => {
            (is_whole || value.is_string(), "a whole number or a string", "")
        }
        None if schema.format.as_deref() == Some("quantity") => {
            (value.is_number() || value.is_string(), "a quantity", "")
        }
        None => return None,
        Some(Type::Object) => {
            (value.is_object(), "a map", if value.is_array() { "; remove the `- `" } else { "" })
        }
        Some(Type::Array) => (value.is_array(), "a list", "; start each entry with `- `"),
        Some(Type::String) => (
            value.is_string(),
            "a string",
            if value.is_array() || value.is_object() { "" } else { "; quote it" },
        ),
        Some(Type::Integer) => (
            is_whole,
            "a whole number",
            if text(value).parse::<i64>().is_ok() { "; remove its quotes" } else { "" },
        ),
        Some(Type::Number) => (value.is_number(), "a number", ""),
        Some(Type::Boolean) => (
            value.is_boolean(),
            "true or false",
            if text(value).parse::<bool>().is_ok() { "; remove its quotes" } else { "" },
        ),
    };
    let found = match value {
        _ if fits => return None,
        Value::Null => "null",
        Value::Bool(_) => "true or false",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    };
    Some(format!("the value must be {wanted}, not {found}{fix}"))
}
