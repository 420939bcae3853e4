//! The rules for a config's update strategy.

use kubework_api::{ServerSideApplyConfig, UpdateStrategyType};

use super::configs::Config;
use super::expressions::{Expressions, Role, syntax_finding};
use super::inventory::Object;
use super::text::quote;
use super::{Code, Finding, Path, fields};

pub(super) fn check<'a>(
    config: &Config<'a>,
    expressions: &mut Expressions<'a>,
    findings: &mut Vec<Finding>,
) {
    let Some(strategy) = &config.settings.update_strategy else { return };
    let Some(options) = &strategy.server_side_apply else { return };
    let at = || config.path().key("updateStrategy").key("serverSideApply");
    if strategy.type_ != UpdateStrategyType::ServerSideApply {
        if *options != ServerSideApplyConfig::default() {
            let message = format!("the strategy {:?} ignores these options", strategy.type_);
            let finding = Finding::new(Code::SsaOptionsUnused, at(), message);
            findings.push(finding.advise("set the type to `ServerSideApply`"));
        }
        return;
    }
    for (index, ignored) in options.ignore_fields.iter().enumerate() {
        let notations = [
            ("jsonPaths", Role::IgnoredPath, &ignored.json_paths),
            ("jsonPointers", Role::IgnoredPointer, &ignored.json_pointers),
            ("jqPathExpressions", Role::IgnoredJq, &ignored.jq_path_expressions),
        ];
        for (key, role, sources) in notations {
            for (entry, source) in sources.iter().enumerate() {
                let at = || at().item("ignoreFields", index).item(key, entry);
                let finding = check_ignored(config, expressions, role, source, at);
                findings
                    .extend(finding.map(|finding| finding.about((config.subject(), role, source))));
            }
        }
    }
}

fn check_ignored<'a>(
    config: &Config<'_>,
    expressions: &mut Expressions<'a>,
    role: Role,
    source: &'a str,
    at: impl Fn() -> Path,
) -> Option<Finding> {
    let mut identity = match expressions.judge(role, source)? {
        Ok(identity) => identity,
        Err(error) => return Some(syntax_finding(Code::IgnoreSyntax, at(), source, &error)),
    };
    if config.targets.first().is_some_and(|object| object.id.namespace.is_empty()) {
        identity.retain(|field| *field != "metadata.namespace");
    }
    if !identity.is_empty() {
        let fields = identity.join(" and ");
        let message = format!("{} covers {fields}, which every apply needs", quote(source));
        return Some(Finding::new(Code::IgnoreIdentity, at(), message).advise("narrow it"));
    }
    if role != Role::IgnoredPath {
        return None;
    }
    let path = expressions.json_path(source).as_ref().ok()?;
    let dead_end = |object: &&Object| fields::is_composite(path, object, &at).err();
    config.targets.iter().find_map(dead_end).map(|finding| *finding)
}
