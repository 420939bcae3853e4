//! Parsing and rendering the templates in manifests.

use anyhow::{Context, Result, anyhow, ensure};
use kubework_api::addon::names::VERBATIM;
use kubework_api::cluster::Opaque;
use minijinja::{Environment, ErrorKind, UndefinedBehavior};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::compression;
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
    pub(super) fn run(self) -> Result<Vec<Value>> {
        let manifests = compression::expand(self.manifests)?;
        match &self.variables {
            Some(variables) => render(&manifests, variables),
            None => check(&manifests).map(|()| Vec::new()),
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
    let [as_set, with_all_fields] =
        [variables, &with_all_fields(variables)].map(minijinja::Value::from_serialize);
    let (environment, budget) = (environment(), Budget::new());
    let render = |source: &str, variables: &minijinja::Value| {
        // Only a string that is one expression and nothing else keeps its value's type.
        let inner = source
            .strip_prefix("{{")
            .and_then(|rest| rest.strip_suffix("}}"))
            .filter(|inner| !inner.contains("}}") && !inner.starts_with(['-', '+']));
        match inner.and_then(|inner| environment.compile_expression_owned(inner.to_owned()).ok()) {
            Some(expression) => {
                let value = expression.eval(variables)?;
                ensure!(!value.is_undefined(), "{source} is undefined");
                budget.admit(&value)?;
                Ok(serde_json::to_value(value)?)
            }
            None => Ok(budget.render(&environment, source, variables)?.into()),
        }
    };
    // A field that no config sets is undefined, so that it can have a default. To look inside it, it is empty.
    each_string(manifests, &|source| match render(source, &as_set) {
        Err(error) if is_undefined(&error) => render(source, &with_all_fields),
        outcome => outcome,
    })
}

fn is_undefined(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<minijinja::Error>()
        .is_some_and(|it| it.kind() == ErrorKind::UndefinedError)
}

fn with_all_fields(variables: &Value) -> Value {
    let mut variables = variables.clone();
    let (map, list) = (Value::from(Map::new()), Value::Array(Vec::new()));
    for (field, empty) in [
        ("customizedVariables", &list),
        ("nodePlacement", &map),
        ("proxyConfig", &map),
        ("registries", &list),
        ("resourceRequirements", &list),
    ] {
        if variables["config"][field].is_null() {
            variables["config"][field] = empty.clone();
        }
    }
    variables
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
    let one = |(index, manifest): (usize, &'a Opaque)| {
        let path = format!("spec.manifests[{index}]");
        let mut rendered = match super::is_verbatim(&manifest.0).context(path.clone())? {
            true => {
                let mut kept = Value::from(manifest.0.clone());
                // No namespace has braces in its name.
                if let Some(namespace) = manifest.0["metadata"].get("namespace") {
                    kept["metadata"]["namespace"] =
                        in_value(namespace, &format!("{path}.metadata.namespace"), render)?;
                }
                kept
            }
            false => in_map(&manifest.0, &path, render)?,
        };
        super::drop_verbatim_mark(&mut rendered);
        Ok(rendered)
    };
    manifests.iter().enumerate().map(one).collect()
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
        render(source).map_err(|error| {
            let is_foreign = error.downcast_ref::<minijinja::Error>().is_some_and(|it| it.kind() == ErrorKind::SyntaxError);
            match is_foreign {
                true => anyhow!("{path}: {error:#}; if it is not meant as Jinja, give the manifest the annotation {VERBATIM}: \"true\""),
                false => error.context(path.to_owned()),
            }
        })
    } else {
        Ok(source.into())
    }
}
