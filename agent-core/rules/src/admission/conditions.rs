//! The rules for a config's condition rules.

use kubework_api::conditions::{
    APPLIED, AVAILABLE, DELETING, DRIFTED, FEEDBACK_SYNCED, MAX_TYPE_LENGTH, OPTIONS_OBSERVED,
    is_valid_type,
};
use kubework_api::{ConditionRule, ConditionRuleType};

use super::configs::Config;
use super::expressions::{Expressions, Role, syntax_finding};
use super::inventory::Object;
use super::text::quote;
use super::{Code, Finding, Path};
use crate::conditions::has_well_known;

/// `Ready` is not among them: a rule for it replaces the built-in one, by design.
const SET_BY_AGENT: [&str; 6] =
    [APPLIED, AVAILABLE, DELETING, DRIFTED, FEEDBACK_SYNCED, OPTIONS_OBSERVED];

pub(super) fn check<'a>(
    config: &Config<'a>,
    expressions: &mut Expressions<'a>,
    findings: &mut Vec<Finding>,
) {
    for (index, rule) in config.settings.condition_rules.iter().enumerate() {
        let at = || config.path().item("conditionRules", index);
        let subject = (config.subject(), &rule.condition);
        let mut check_cel = |role, source: &'a str, at: &dyn Fn() -> Path| {
            let error = expressions.judge(role, source)?.err()?;
            Some(syntax_finding(Code::CelInvalid, at(), source, &error).about((subject, source)))
        };
        match rule.type_ {
            ConditionRuleType::WellKnownConditions => check_well_known(config, rule, at, findings),
            ConditionRuleType::Cel => {
                findings.extend(check_name(&rule.condition, at).map(|it| it.about(subject)));
                if rule.cel_expressions.is_empty() {
                    let path = at().key("celExpressions");
                    let finding =
                        Finding::new(Code::CelMissing, path, "the rule has no expression");
                    findings.push(
                        finding.advise("add one, such as `has(object.status)`").about(subject),
                    );
                }
                for (index, source) in rule.cel_expressions.iter().enumerate() {
                    let at = || at().item("celExpressions", index);
                    findings.extend(check_cel(Role::Condition, source, &at));
                }
            }
        }
        if !rule.message_expression.is_empty() {
            let at = || at().key("messageExpression");
            findings.extend(check_cel(Role::Message, &rule.message_expression, &at));
        }
    }
}

fn check_name(name: &str, at: impl Fn() -> Path) -> Option<Finding> {
    let at = || at().key("condition");
    if SET_BY_AGENT.contains(&name) {
        let message = format!("the agent sets `{name}` itself");
        return Some(
            Finding::new(Code::ConditionReserved, at(), message).advise("pick another name"),
        );
    }
    let fix = if name.len() > MAX_TYPE_LENGTH {
        format!("use at most {MAX_TYPE_LENGTH} characters")
    } else if is_valid_type(name) {
        return None;
    } else {
        "use letters and digits, with only - _ or . between them".to_owned()
    };
    let message = format!("a status cannot hold a condition named {}", quote(name));
    Some(Finding::new(Code::ConditionNameInvalid, at(), message).with_fix(fix))
}

/// Such a rule sets nothing under a name that it does not know, so no name is an error.
fn check_well_known(
    config: &Config<'_>,
    rule: &ConditionRule,
    at: impl Fn() -> Path,
    findings: &mut Vec<Finding>,
) {
    if !rule.cel_expressions.is_empty() {
        let message = "WellKnownConditions ignores celExpressions";
        let finding = Finding::new(Code::RuleIneffective, at().key("celExpressions"), message);
        findings.push(finding.advise("set the type to `CEL`"));
    }
    if let Some(Object { id, kind, .. }) = config.targets.first()
        && !has_well_known(&id.group, kind, &rule.condition)
    {
        let message = format!("{kind} has no well-known condition {}", quote(&rule.condition));
        findings.push(
            Finding::new(Code::NoWellKnownCondition, at().key("condition"), message)
                .advise("every kind has `Ready`, and Jobs and Pods `Complete`; others take CEL"),
        );
    }
}
