//! The conditions that condition rules compute from a live object, and their sum on the work.

#[cfg(test)]
mod tests;

use std::borrow::Cow;

use kubework_api::conditions::{COMPLETE, PROGRESSING, READY, reason};
use kubework_api::{Condition, ConditionRule, ConditionRuleType, ConditionStatus};
use serde_json::Value;

use crate::budget::{Budget, for_object};
use crate::cel::Expression;
use crate::health::{self, Health};
use crate::json::{group_kind, text, type_of};

/// The variables of a rule's `celExpressions`.
pub const RULE_VARIABLES: &[&str] = &["object"];
/// The variables of a rule's `messageExpression`.
pub const MESSAGE_VARIABLES: &[&str] = &["object", "result"];

/// The longest message, in bytes. A work has one for each rule and object, all in one status.
const MAX_MESSAGE_LENGTH: usize = 1024;
/// What a byte of source costs, so that many long expressions cannot add up to a long parse.
const STEPS_PER_SOURCE_BYTE: usize = 10;

/// Whether `WellKnownConditions` sets this condition for this kind.
pub fn has_well_known(group: &str, kind: &str, condition: &str) -> bool {
    condition == READY
        || (condition == COMPLETE && matches!((group, kind), ("batch", "Job") | ("", "Pod")))
}

/// Runs one rule. A `WellKnownConditions` rule that the kind lacks gives nothing.
pub fn evaluate(object: &Value, rule: &ConditionRule) -> Option<Condition> {
    for_object(|budget| evaluate_within(object, rule, budget))
}

/// Runs all of an object's rules on one budget, however many there are.
pub fn evaluate_all(object: &Value, rules: &[ConditionRule]) -> Vec<Condition> {
    for_object(|budget| {
        rules.iter().filter_map(|rule| evaluate_within(object, rule, budget)).collect()
    })
}

/// The work's condition of this type, from those of its manifests; other types are passed over.
/// False beats Unknown beats True, but the other way round for `Progressing`.
pub fn aggregate<'a>(
    type_: &str,
    conditions: impl IntoIterator<Item = &'a Condition>,
) -> Condition {
    use ConditionStatus::{False, True, Unknown};
    let parts: Vec<_> = conditions.into_iter().filter(|part| part.type_ == type_).collect();
    let count = |status| parts.iter().filter(|part| part.status == status).count();
    let precedence =
        if type_ == PROGRESSING { [True, Unknown, False] } else { [False, Unknown, True] };
    let status = precedence.into_iter().find(|status| count(*status) > 0).unwrap_or(Unknown);
    let message = match parts[..] {
        [only] => only.message.clone(),
        _ => format!("{type_} is {status} for {} of {} manifests", count(status), parts.len()),
    };
    Condition::new(type_, status, reason::RULES_AGGREGATED, message)
}

fn evaluate_within(object: &Value, rule: &ConditionRule, budget: &mut Budget) -> Option<Condition> {
    let name = rule.condition.as_str();
    let verdict = match rule.type_ {
        ConditionRuleType::WellKnownConditions => Ok(well_known(object, name)?),
        ConditionRuleType::Cel => all_hold(object, &rule.cel_expressions, budget)
            .map(|holds| (holds, format!("Manifest is {}{name}", if holds { "" } else { "not " }))),
    };
    let (holds, reason, mut message) = match verdict {
        // That is no word on this object.
        Err(cause) if budget.is_cut_short() => {
            return Some(Condition::new(
                name,
                ConditionStatus::Unknown,
                reason::RULE_EXPRESSION_ERROR,
                cause,
            ));
        }
        Err(cause) => (false, reason::RULE_EXPRESSION_ERROR, cause),
        Ok((holds, fallback)) => (
            holds,
            reason::RULE_EVALUATED,
            own_message(object, rule, holds, budget).unwrap_or(fallback),
        ),
    };
    message.truncate(message.floor_char_boundary(MAX_MESSAGE_LENGTH));
    Some(Condition::new(name, holds, reason, message))
}

fn well_known(object: &Value, condition: &str) -> Option<(bool, String)> {
    let (group, kind) = group_kind(object);
    if !has_well_known(group, kind, condition) {
        return None;
    }
    let is_finished = health::is_finished(object);
    Some(match (condition, kind) {
        (READY, _) => match health::assess(object) {
            Health::Ready => (true, format!("Manifest is {READY}")),
            Health::Progressing(why) | Health::Failed(why) => (false, why),
        },
        (_, "Pod") => {
            (is_finished, format!("Pod is in phase {}", text(&object["status"]["phase"])))
        }
        _ => (is_finished, format!("Job is {}finished", if is_finished { "" } else { "not " })),
    })
}

fn all_hold(object: &Value, expressions: &[String], budget: &mut Budget) -> Result<bool, String> {
    for (index, source) in expressions.iter().enumerate() {
        let blame = |cause| format!("celExpressions[{index}]: {cause}");
        match run(source, RULE_VARIABLES, &[object], budget).map_err(blame)? {
            Value::Bool(true) => {}
            Value::Bool(false) => return Ok(false),
            other => {
                return Err(blame(format!("expected a boolean result, not {}", type_of(&other))));
            }
        }
    }
    Ok(true)
}

/// The rule's message, if it has one. A failing expression costs the message, not the verdict.
fn own_message(
    object: &Value,
    rule: &ConditionRule,
    holds: bool,
    budget: &mut Budget,
) -> Option<String> {
    let computed = (!rule.message_expression.is_empty()).then(|| {
        let values = [&*without_secrets(object), &Value::Bool(holds)];
        match run(&rule.message_expression, MESSAGE_VARIABLES, &values, budget) {
            Ok(Value::String(message)) => message,
            Ok(other) => {
                format!("messageExpression: expected a string result, not {}", type_of(&other))
            }
            Err(cause) => format!("messageExpression: {cause}"),
        }
    });
    computed.into_iter().chain([rule.message.clone()]).find(|message| !message.is_empty())
}

fn run(
    source: &str,
    names: &[&str],
    values: &[&Value],
    budget: &mut Budget,
) -> Result<Value, String> {
    let price = source.len().min(crate::cel::MAX_LENGTH) * STEPS_PER_SOURCE_BYTE;
    budget.charge(price).map_err(|error| error.to_string())?;
    let expression = Expression::parse(source, names).map_err(|error| error.to_string())?;
    let variables: Vec<_> = names.iter().copied().zip(values.iter().copied()).collect();
    expression.evaluate_within(&variables, budget).map_err(|error| error.to_string())
}

/// Messages travel on into logs and terminals, so one may see a Secret's keys but not its values.
fn without_secrets(object: &Value) -> Cow<'_, Value> {
    if group_kind(object) != ("", "Secret") {
        return Cow::Borrowed(object);
    }
    let mut secret = object.clone();
    let last_applied = "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration";
    for pointer in ["/data", "/stringData", last_applied] {
        match secret.pointer_mut(pointer) {
            Some(Value::Object(entries)) => {
                entries.values_mut().for_each(|value| *value = "***".into())
            }
            Some(value) => *value = "***".into(),
            None => {}
        }
    }
    Cow::Owned(secret)
}
