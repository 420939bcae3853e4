//! `kubectl work eval`.

use anyhow::{Result, anyhow};
use kubework_api::{FeedbackRule, FeedbackType, JsonPathField};
use kubework_rules::cel::Expression;
use kubework_rules::conditions::RULE_VARIABLES;
use kubework_rules::jsonpath::JsonPath;
use kubework_rules::{SyntaxError, feedback};
use serde_json::Value;

use crate::input::InputArgs;
use crate::render::diagnostic::Diagnostic;
use crate::render::terminal;

/// Try a JSONPath or CEL expression on local objects, with the agent's own engine
#[derive(clap::Args)]
#[command(after_help = "\
It prints one line for each object that gives a value.

Examples:
  kubectl get deploy web -o yaml | kubectl work eval -f - --jsonpath .status.readyReplicas
  kubectl work eval -f web.yaml --cel 'object.status.?readyReplicas.orValue(0) == object.spec.replicas'")]
#[command(group = clap::ArgGroup::new("expression").required(true))]
pub struct Args {
    /// A feedback path; prints the value that the agent would report
    #[arg(long, value_name = "PATH", group = "expression")]
    jsonpath: Option<String>,
    /// An expression over `object`, as in a condition rule
    #[arg(long, value_name = "EXPRESSION", group = "expression", allow_hyphen_values = true)]
    cel: Option<String>,
    /// Give maps, lists and several matches as JSON, like an agent with RawFeedbackJsonString
    #[arg(long, conflicts_with = "cel")]
    raw: bool,
    #[command(flatten)]
    input: InputArgs,
}

enum Probe {
    Feedback(FeedbackRule, feedback::Limits),
    Cel(Expression),
}

impl Args {
    pub(super) fn run(self) -> Result<()> {
        let probe = match self.probe() {
            Ok(probe) => probe,
            Err(error) => {
                self.point_at(&error);
                return Ok(());
            }
        };
        let input = self.input.read()?;
        input.warnings.into_iter().for_each(|warning| Diagnostic::warning(warning).tell());
        for document in &input.documents {
            match probe.run(&document.value) {
                Ok(Some(value)) => terminal::print(&(value + "\n")),
                Ok(None) => terminal::note(&format!(
                    "{}: no value, for the field is missing or null",
                    document.locate(&[])
                )),
                Err(error) => terminal::fail(&format!("{}: {error}", document.locate(&[]))),
            }
        }
        Ok(())
    }

    fn probe(&self) -> Result<Probe, SyntaxError> {
        if let Some(source) = &self.cel {
            return Expression::parse(source, RULE_VARIABLES).map(Probe::Cel);
        }
        let path = self.jsonpath.clone().unwrap_or_default();
        JsonPath::parse(&path)?;
        let field = JsonPathField { name: "value".to_owned(), path, version: String::new() };
        let rule = FeedbackRule { type_: FeedbackType::JsonPaths, json_paths: vec![field] };
        Ok(Probe::Feedback(rule, feedback::Limits { raw_json: self.raw, ..Default::default() }))
    }

    fn point_at(&self, error: &SyntaxError) {
        let source = self.cel.as_deref().or(self.jsonpath.as_deref()).unwrap_or_default();
        terminal::fail(&error.message);
        terminal::note(&format!("  {source}"));
        terminal::note(&format!("  {}^", " ".repeat(error.position)));
    }
}

impl Probe {
    fn run(&self, object: &Value) -> Result<Option<String>> {
        match self {
            Self::Cel(expression) => {
                Ok(Some(expression.evaluate(&[("object", object)])?.to_string()))
            }
            Self::Feedback(rule, limits) => {
                let mut feedback = feedback::collect(object, std::slice::from_ref(rule), *limits);
                match feedback.errors.pop() {
                    Some(error) => Err(anyhow!(error)),
                    None => Ok(feedback.values.pop().map(|value| value.field_value.to_string())),
                }
            }
        }
    }
}
