//! The flags that set a work's options, and their small grammars.

use std::time::Duration;

use clap::ValueEnum;
use kubework_api::{ConditionRule, ConditionRuleType, JsonPathField, UpdateStrategyType};

use crate::hub::names;
use crate::state::selector::Selector;

/// A setting for the objects that a selector names.
pub type For<T> = (Selector, T);

#[derive(clap::Args, Debug, Default)]
#[command(next_help_heading = "Work options")]
pub struct OptionArgs {
    /// The namespace for manifests that name none
    #[arg(long, value_name = "NAMESPACE", value_parser = names::cluster)]
    pub target_namespace: Option<String>,
    /// Put that namespace in the work; if it is already on the cluster, it outlives the work
    #[arg(long, requires = "target_namespace")]
    pub create_namespace: bool,
    /// Keep the data of all Secrets in Secrets on the hub, and not in the work
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub secrets_by_reference: Option<bool>,
    /// Report an object's well-known status, or the field at a JSONPath
    #[arg(long, value_name = "OBJECT[:NAME=PATH]", value_parser = feedback)]
    pub feedback: Vec<For<Option<JsonPathField>>>,
    /// Report every change of the feedback: of the objects in --feedback, or of these
    #[arg(long, value_name = "OBJECT", num_args = 0..=1, default_missing_value = "*")]
    pub watch_feedback: Vec<Selector>,
    /// How objects are written: Update, CreateOnly, ServerSideApply or ReadOnly
    #[arg(long, value_name = "[OBJECT=]STRATEGY", value_parser = strategy)]
    pub strategy: Vec<For<UpdateStrategyType>>,
    /// Let the ServerSideApply of this command's objects take fields from other managers
    #[arg(long)]
    pub force_conflicts: bool,
    /// Set a field at creation only: a .jsonPath, a /json/pointer or jq:PATH
    #[arg(long, value_name = "OBJECT:FIELD", value_parser = ignored_field)]
    pub ignore_field: Vec<For<IgnoredField>>,
    /// Like --ignore-field, but set it again whenever the manifest changes
    #[arg(long, value_name = "OBJECT:FIELD", value_parser = ignored_field)]
    pub ignore_field_until_change: Vec<For<IgnoredField>>,
    /// Compute a condition, by the well-known rule or by CEL over `object`
    #[arg(long, value_name = "OBJECT:TYPE[=CEL]", value_parser = condition)]
    pub condition: Vec<For<ConditionRule>>,
    /// Leave all objects, or these, on the cluster when they leave the work
    #[arg(long, value_name = "OBJECT", num_args = 0..=1, default_missing_value = "*")]
    pub orphan: Vec<Selector>,
    /// Delete the work this long after it is Complete
    #[arg(long, value_name = "DURATION", value_parser = names::duration)]
    pub ttl: Option<Duration>,
    /// The service account on the cluster whose permissions bound the work
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = names::namespaced)]
    pub executor: Option<(String, String)>,
    /// Label the work; KEY- removes
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = names::entry)]
    pub label: Vec<(String, Option<String>)>,
    /// Annotate the work; KEY- removes
    #[arg(long, value_name = "KEY=VALUE", value_parser = names::entry)]
    pub annotation: Vec<(String, Option<String>)>,
    /// Works of the same cluster that must be Ready first
    #[arg(long, value_name = "WORK", value_delimiter = ',', value_parser = names::work)]
    pub depends_on: Vec<String>,
    /// Apply these objects only once the lower phases are ready
    #[arg(long, value_name = "OBJECT=NUMBER", value_parser = phase)]
    pub phase: Vec<For<i32>>,
    /// For objects that were there first: always, keep or never
    #[arg(long, value_name = "[OBJECT=]POLICY", value_parser = adopt)]
    pub adopt: Vec<(Option<Selector>, String)>,
    /// What to do about edits on the cluster
    #[arg(long, value_name = "POLICY", value_parser = ["repair", "report"])]
    pub drift: Option<String>,
    /// What to do about fields that other tools add on the cluster
    #[arg(long, value_name = "POLICY", value_parser = ["keep", "remove"])]
    pub additions: Option<String>,
    /// What to do when the cluster warns about a manifest, or drops one of its fields
    #[arg(long, value_name = "POLICY", value_parser = ["report", "error"])]
    pub warnings: Option<String>,
    /// Replace these objects when an immutable field changes
    #[arg(long, value_name = "OBJECT")]
    pub recreate: Vec<Selector>,
    /// Write nothing to the cluster until `kubectl work resume`
    #[arg(long)]
    pub suspend: bool,
    /// First clear these settings of the work on the hub
    #[arg(long, value_name = "SETTING", value_delimiter = ',')]
    pub reset: Vec<Reset>,
    /// Run the upgrade hooks and not the install hooks, as when taking over a Helm release
    #[arg(long, help_heading = "Helm")]
    pub is_upgrade: bool,
    /// Leave all hooks out
    #[arg(long, help_heading = "Helm")]
    pub no_hooks: bool,
    /// Take the chart's new random values, and not the stored ones
    #[arg(long, help_heading = "Helm")]
    pub rotate: bool,
    /// The Jobs to run again, and what marks that run.
    #[arg(skip)]
    pub rerun: Vec<For<String>>,
    /// For a set, which has no status of its hooks: whether a cluster has run those of its install.
    #[arg(skip)]
    pub hooks_have_run: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Reset {
    Feedback,
    Strategy,
    Conditions,
    Orphan,
    Ttl,
    Executor,
    DependsOn,
    ManifestOptions,
    Hooks,
}

/// An expression, and the list of an `ignoreFields` entry that it belongs in.
#[derive(Clone, Debug)]
pub struct IgnoredField {
    pub list: &'static str,
    pub expression: String,
}

fn feedback(text: &str) -> Result<For<Option<JsonPathField>>, String> {
    let expected =
        "expected OBJECT, or OBJECT:NAME=PATH such as deploy/web:ready=.status.readyReplicas";
    if text.contains(":.") && !text.contains("=.") {
        return Err(expected.to_owned());
    }
    let Some((left, path)) = text.split_once('=') else { return Ok((text.parse()?, None)) };
    let (object, name) =
        left.rsplit_once(':').filter(|(_, name)| !name.is_empty()).ok_or(expected)?;
    let field =
        JsonPathField { name: name.to_owned(), path: path.to_owned(), version: String::new() };
    Ok((object.parse()?, Some(field)))
}

fn condition(text: &str) -> Result<For<ConditionRule>, String> {
    let (left, cel) = text.split_once('=').map_or((text, None), |(left, cel)| (left, Some(cel)));
    let (object, name) = left
        .rsplit_once(':')
        .ok_or("expected OBJECT:TYPE or OBJECT:TYPE=CEL, such as job/migrate:Complete")?;
    let rule = ConditionRule {
        condition: name.to_owned(),
        type_: if cel.is_some() {
            ConditionRuleType::Cel
        } else {
            ConditionRuleType::WellKnownConditions
        },
        cel_expressions: Vec::from_iter(cel.map(str::to_owned)),
        message: String::new(),
        message_expression: String::new(),
    };
    Ok((object.parse()?, rule))
}

fn ignored_field(text: &str) -> Result<For<IgnoredField>, String> {
    // RBAC names hold colons too, so the field starts at the first colon that one can follow.
    let split = text.match_indices(':').find_map(|(colon, _)| {
        let field = &text[colon + 1..];
        let (list, expression) = match field.strip_prefix("jq:") {
            Some(path) => ("jqPathExpressions", path),
            None if field.starts_with('/') => ("jsonPointers", field),
            None if field.starts_with(['.', '$']) => ("jsonPaths", field),
            None => return None,
        };
        Some((&text[..colon], IgnoredField { list, expression: expression.to_owned() }))
    });
    let (object, field) =
        split.ok_or("expected OBJECT:.jsonPath, OBJECT:/json/pointer or OBJECT:jq:PATH")?;
    Ok((object.parse()?, field))
}

/// Splits `[OBJECT=]WORD`, where a colon does as well as the equals sign.
fn scoped(text: &str) -> Result<(Option<Selector>, &str), String> {
    match text.rsplit_once(['=', ':']) {
        Some((object, word)) => Ok((Some(object.parse()?), word)),
        None => Ok((None, text)),
    }
}

fn strategy(text: &str) -> Result<For<UpdateStrategyType>, String> {
    let (object, word) = scoped(text)?;
    let strategy = match word.to_lowercase().replace('-', "").as_str() {
        "update" => UpdateStrategyType::Update,
        "createonly" => UpdateStrategyType::CreateOnly,
        "serversideapply" | "ssa" => UpdateStrategyType::ServerSideApply,
        "readonly" => UpdateStrategyType::ReadOnly,
        _ => {
            return Err(
                "the strategy must be Update, CreateOnly, ServerSideApply or ReadOnly".to_owned()
            );
        }
    };
    Ok((object.unwrap_or_else(Selector::all), strategy))
}

fn phase(text: &str) -> Result<For<i32>, String> {
    let (object, number) = scoped(text)?;
    object.zip(number.parse().ok()).ok_or("expected OBJECT=NUMBER, such as deploy/web=2".to_owned())
}

fn adopt(text: &str) -> Result<(Option<Selector>, String), String> {
    match scoped(text)? {
        (object, policy @ ("always" | "keep" | "never")) => Ok((object, policy.to_owned())),
        _ => Err("the policy must be always, keep or never".to_owned()),
    }
}
