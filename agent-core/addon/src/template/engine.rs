//! Parsing and rendering the templates in manifests.

use anyhow::{Context, Result, anyhow, ensure};
use kubework_api::cluster::Opaque;
use minijinja::{Environment, UndefinedBehavior};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::limits::{self, Budget};

const VARIABLES: [&str; 4] = ["addon", "cluster", "config", "values"];

/// All that the engine is given, so that it can be sent to another process.
#[derive(Serialize, Deserialize)]
pub(super) struct Job {
    pub(super) manifests: Vec<Opaque>,
    /// Without any, the templates are only checked, and the job gives no manifests.
    pub(super) variables: Option<Value>,
}

impl Job {
    pub(super) fn run(&self) -> Result<Vec<Value>> {
        match &self.variables {
            Some(variables) => render(&self.manifests, variables),
            None => check(&self.manifests).map(|()| Vec::new()),
        }
    }
}

fn check(manifests: &[Opaque]) -> Result<()> {
    let environment = environment();
    each_string(manifests, &|source| {
        let used = environment.template_from_str(source)?.undeclared_variables(false);
        let is_known = |name: &&String| {
            VARIABLES.contains(&name.as_str())
                || environment.globals().any(|(global, _)| global == *name)
        };
        match used.iter().filter(|name| !is_known(name)).min() {
            Some(name) => {
                Err(anyhow!("there is no variable {name}; there are {}", VARIABLES.join(", ")))
            }
            None => Ok(source.into()),
        }
    })
    .map(drop)
}

fn render(manifests: &[Opaque], variables: &Value) -> Result<Vec<Value>> {
    let variables = minijinja::Value::from_serialize(variables);
    let (environment, budget) = (environment(), Budget::new());
    each_string(manifests, &|source| {
        // Only a string that is one expression and nothing else keeps its value's type.
        let inner = source
            .strip_prefix("{{")
            .and_then(|rest| rest.strip_suffix("}}"))
            .filter(|inner| !inner.contains("}}") && !inner.starts_with(['-', '+']));
        match inner.and_then(|inner| environment.compile_expression(inner).ok()) {
            Some(expression) => {
                let value = expression.eval(&variables)?;
                ensure!(!value.is_undefined(), "{source} is undefined");
                budget.admit(&value)?;
                Ok(serde_json::to_value(value)?)
            }
            None => Ok(budget.render(&environment, source, &variables)?.into()),
        }
    })
}

fn environment<'a>() -> Environment<'a> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_keep_trailing_newline(true);
    limits::impose(&mut environment);
    environment
}

type Render<'r, 'a> = &'r dyn Fn(&'a str) -> Result<Value>;

/// The manifests, with each key and string that holds a template replaced.
fn each_string<'a>(manifests: &'a [Opaque], render: Render<'_, 'a>) -> Result<Vec<Value>> {
    let manifests = manifests.iter().enumerate();
    manifests
        .map(|(index, manifest)| in_map(&manifest.0, &format!("spec.manifests[{index}]"), render))
        .collect()
}

fn in_map<'a>(map: &'a Map<String, Value>, path: &str, render: Render<'_, 'a>) -> Result<Value> {
    let mut rendered = Map::new();
    for (key, value) in map {
        let path = format!("{path}.{key}");
        let Value::String(key) = in_string(key, &path, render)? else {
            return Err(anyhow!("{path}: a key must render to a string"));
        };
        ensure!(!rendered.contains_key(&key), "{path}: another key renders to {key:?} too");
        rendered.insert(key, in_value(value, &path, render)?);
    }
    Ok(rendered.into())
}

fn in_value<'a>(value: &'a Value, path: &str, render: Render<'_, 'a>) -> Result<Value> {
    match value {
        Value::Object(map) => in_map(map, path, render),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .map(|(index, item)| in_value(item, &format!("{path}[{index}]"), render))
            .collect(),
        Value::String(source) => in_string(source, path, render),
        other => Ok(other.clone()),
    }
}

fn in_string<'a>(source: &'a str, path: &str, render: Render<'_, 'a>) -> Result<Value> {
    // `{#` alone starts no comment here: shell scripts are full of `${#list}`.
    if source.contains("{{") || source.contains("{%") {
        render(source).with_context(|| path.to_owned())
    } else {
        Ok(source.into())
    }
}
