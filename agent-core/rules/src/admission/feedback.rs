//! The rules for a config's feedback rules.

use std::collections::HashMap;

use kubework_api::{FeedbackType, JsonPathField};

use super::configs::Config;
use super::expressions::{Expressions, syntax_finding};
use super::inventory::Object;
use super::text::quote;
use super::{Code, Finding, Path, fields};
use crate::SyntaxError;
use crate::feedback::well_known;
use crate::jsonpath::JsonPath;
use crate::jsonpath::rfc::RfcPath;

pub(super) fn check<'a>(
    config: &Config<'a>,
    expressions: &mut Expressions<'a>,
    findings: &mut Vec<Finding>,
) {
    let rules = &config.settings.feedback_rules;
    let has_well_known = rules.iter().any(|rule| rule.type_ == FeedbackType::WellKnownStatus);
    let mut paths_by_name = HashMap::new();
    for (index, rule) in rules.iter().enumerate() {
        let at = || config.path().item("feedbackRules", index);
        if rule.type_ == FeedbackType::WellKnownStatus {
            findings.extend(check_well_known(config, at));
            if !rule.json_paths.is_empty() {
                let message = "WellKnownStatus ignores jsonPaths";
                findings.push(
                    Finding::new(Code::RuleIneffective, at().key("jsonPaths"), message)
                        .advise("move them to a rule of type `JSONPaths`"),
                );
            }
            continue;
        }
        if rule.json_paths.is_empty() {
            let message = "the rule has no jsonPaths, so it reports nothing";
            findings.push(Finding::new(Code::RuleIneffective, at().key("jsonPaths"), message));
        }
        for (index, field) in rule.json_paths.iter().enumerate() {
            let at = || at().item("jsonPaths", index);
            let JsonPathField { name, path, .. } = field;
            let subject = (config.subject(), name, path);
            let first = *paths_by_name.entry(name).or_insert(path);
            if first != path {
                let message = format!("{} already names the path {}", quote(name), quote(first));
                let finding = Finding::new(Code::FeedbackNameConflict, at().key("name"), message);
                findings.push(finding.advise("rename one of them").about((config.subject(), name)));
            }
            match expressions.json_path(path) {
                Ok(parsed) => {
                    let check = |object: &&Object| check_against(object, field, parsed, at);
                    findings.extend(config.targets.iter().find_map(check));
                }
                Err(error) => findings.push(syntax(at().key("path"), path, error).about(subject)),
            }
            if has_well_known {
                findings.extend(check_name(config, field, at));
            }
        }
    }
}

fn syntax(at: Path, path: &str, error: &SyntaxError) -> Finding {
    let finding = syntax_finding(Code::FeedbackPathSyntax, at, path, error);
    match RfcPath::of(path) {
        Some(RfcPath::Respelt(respelt)) => {
            finding.with_fix(format!("write `{respelt}`, as Kubernetes spells this RFC 9535 path"))
        }
        Some(RfcPath::Untranslatable) => {
            finding.advise("this is RFC 9535, which can say more than Kubernetes' JSONPath")
        }
        None => finding,
    }
}

fn check_well_known(config: &Config<'_>, at: impl Fn() -> Path) -> Option<Finding> {
    let Object { id, kind, .. } = config.targets.first()?;
    well_known(&id.group, kind).is_empty().then(|| {
        let message = format!("{kind} has no well-known status");
        Finding::new(Code::NoWellKnownStatus, at().key("type"), message)
            .advise("list the fields to report under the type `JSONPaths`")
    })
}

fn check_name(
    config: &Config<'_>,
    field: &JsonPathField,
    at: impl Fn() -> Path,
) -> Option<Finding> {
    let Object { id, kind, .. } = config.targets.first()?;
    let (name, _) = well_known(&id.group, kind).iter().find(|(name, _)| *name == field.name)?;
    let message = format!("WellKnownStatus reports `{name}` too, and this path replaces it");
    let finding = Finding::new(Code::FeedbackNameWellKnown, at().key("name"), message);
    Some(finding.advise("rename it: Open Cluster Management's agent fails on a repeated name"))
}

fn check_against(
    object: &Object,
    field: &JsonPathField,
    path: &JsonPath,
    at: impl Fn() -> Path,
) -> Option<Finding> {
    let version = object.version();
    if !field.version.is_empty() && field.version != version {
        let stated = quote(&field.version);
        let message = format!("the path is for version {stated}, but {} is {version}", object.id);
        let finding = Finding::new(Code::FeedbackVersionMismatch, at().key("version"), message);
        return Some(finding.with_fix(format!("write {}, or leave it out", quote(version))));
    }
    match fields::is_composite(path, object, || at().key("path")) {
        Ok(false) => None,
        Ok(true) => {
            let message = "the path yields a map or a list";
            Some(
                Finding::new(Code::FeedbackNeedsRaw, at().key("path"), message).advise(
                    "pick a single value, or turn on the agent's gate RawFeedbackJsonString",
                ),
            )
        }
        Err(finding) => Some(*finding),
    }
}
