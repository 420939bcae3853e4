//! The add-on behind a [`TemplatedAddOn`].
//!
//! Manifests are parsed before they are rendered, and each string is a template of its own. A value
//! can therefore change the string that it lands in, and never the shape of the object around it.

mod limits;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use kube::ResourceExt;
use kube::core::Selector;
use kubework_api::addon::{TemplatedAddOn, TemplatedHealth};
use kubework_api::cluster::ManagedCluster;
use minijinja::{Environment, UndefinedBehavior};
use serde_json::{Map, Value, json};

use self::limits::Budget;
use crate::controller::check_name;
use crate::{AddOn, Health, Install, Options, Target, deployment_config_type};

const VARIABLES: [&str; 4] = ["addon", "cluster", "config", "values"];

/// Everything that would keep a definition from rendering on any cluster: its name, its selector,
/// the syntax of its templates and the variables that they use.
pub fn check(template: &TemplatedAddOn) -> Result<()> {
    check_name(&template.name_any())?;
    install_of(template)?;
    let environment = environment();
    each_string(template, &|source| {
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

fn install_of(template: &TemplatedAddOn) -> Result<Install> {
    let selector = template.spec.cluster_selector.clone().map(Selector::try_from).transpose();
    Ok(selector.context("spec.clusterSelector")?.map_or(Install::Manual, Install::Selector))
}

pub(crate) struct Templated(pub(crate) Arc<TemplatedAddOn>);

impl AddOn for Templated {
    fn options(&self) -> Options {
        let spec = &self.0.spec;
        Options {
            description: spec.description.clone(),
            // A selector that cannot be read installs and removes nothing; rendering reports it.
            install: install_of(&self.0).unwrap_or_default(),
            health: match spec.health {
                TemplatedHealth::Workloads => Health::Workloads,
                TemplatedHealth::Work => Health::Work,
                TemplatedHealth::Lease => Health::Lease,
                TemplatedHealth::None => Health::None,
            },
            manifest_configs: spec.manifest_configs.clone(),
            configs: vec![deployment_config_type()],
            hosted: true,
            ..Options::new(&self.0.name_any())
        }
    }

    async fn manifests(&self, target: &Target) -> Result<Vec<Value>> {
        install_of(&self.0)?;
        let mut values = BTreeMap::from_iter(
            self.0.spec.values.iter().map(|(key, value)| (key.as_str(), value.as_str())),
        );
        values.extend(target.variables());
        let variables = minijinja::Value::from_serialize(json!({
            "addon": {"name": target.addon_name(), "namespace": target.install_namespace, "hosted": target.hosting_cluster.is_some()},
            "cluster": {"name": target.cluster_name(), "labels": target.cluster.labels()},
            "config": target.deployment_config()?,
            "values": values,
        }));
        let (environment, budget) = (environment(), Budget::new());
        each_string(&self.0, &|source| {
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

    fn cluster_changed(&self, old: &ManagedCluster, new: &ManagedCluster) -> bool {
        old.labels() != new.labels()
    }

    fn install_namespace(&self, _: &ManagedCluster) -> Option<String> {
        self.0.spec.install_namespace.clone()
    }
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
fn each_string<'a>(template: &'a TemplatedAddOn, render: Render<'_, 'a>) -> Result<Vec<Value>> {
    let manifests = template.spec.manifests.iter().enumerate();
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

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;
    use crate::Config;
    use crate::config::type_of;
    use crate::fixtures::target;

    const AWKWARD: &str = "a\"\nkind: Secret\n{{ cluster.name }}";

    fn template(field: Value) -> TemplatedAddOn {
        let spec = json!({"manifests": [{"x": field}], "values": {"count": "1", "level": "info"}});
        TemplatedAddOn::new("logs", serde_json::from_value(spec).unwrap())
    }

    fn render(field: Value) -> Result<Value, String> {
        let variables =
            json!([{"name": "count", "value": "3"}, {"name": "text", "value": AWKWARD}]);
        let spec = json!({"customizedVariables": variables, "nodePlacement": {"nodeSelector": {"disk": "ssd"}}});
        let object =
            Arc::new(serde_json::from_value(json!({"metadata": {}, "spec": spec})).unwrap());
        let target = Target {
            configs: vec![Config { type_: type_of(&deployment_config_type()), object }],
            ..target()
        };
        let addon = Templated(Arc::new(template(field)));
        let rendered = addon.manifests(&target).now_or_never().unwrap();
        rendered.map(|mut manifests| manifests[0]["x"].take()).map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn a_lone_expression_keeps_its_type_and_anything_else_is_text() {
        for (source, expected) in [
            (json!("{{ values.count }}"), json!("3")),
            (json!("{{ 'a' | indent(2, first=true) }}{{ 'b' if false }}"), json!("  a")),
            (json!("{{ ['a', 'b'] | join('-') | replace('a', 'c') }}"), json!("c-b")),
            (json!("{{ values.count | int }}"), json!(3)),
            (json!("{{ config.nodePlacement.nodeSelector }}"), json!({"disk": "ssd"})),
            (json!("{{ cluster.name }}-{{ values.level }}"), json!("east-info")),
            (json!("{{ cluster.labels.env | default('dev') }}"), json!("dev")),
            (json!("{% if cluster.labels.env %}a{% else %}b{% endif %}\n"), json!("b\n")),
            (json!("{% raw %}{{ $labels.job }}{% endraw %}"), json!("{{ $labels.job }}")),
            (
                json!({"{{ addon.name }}.conf": ["${#list}", 1]}),
                json!({"logs.conf": ["${#list}", 1]}),
            ),
        ] {
            check(&template(source.clone())).unwrap();
            assert_eq!(render(source), Ok(expected));
        }
    }

    #[test]
    fn a_value_stays_data() {
        assert_eq!(render(json!("{{ values.text }}")), Ok(json!(AWKWARD)));
        assert_eq!(render(json!("say {{ values.text }}")), Ok(json!(format!("say {AWKWARD}"))));
    }

    #[test]
    fn a_failure_names_its_field() {
        for (source, cause) in [
            ("{{ values.absent }}", "{{ values.absent }} is undefined"),
            ("a {{ values.absent }}", "undefined value"),
            ("{{ [values.absent] }}", "undefined value"),
            ("a {{ {'b': [values.absent]} }}", "undefined value"),
            ("{{ values.text | indent(999999999999) }}", "over 8 MiB"),
            ("{{ values.text | indent(width=999999999999) }}", "over 8 MiB"),
            ("{{ ('a' * 9999) | replace('a', 'b' * 9999) }}", "over 8 MiB"),
            ("{{ range(9999) | join('b' * 9999) }}", "over 8 MiB"),
            ("{{ range(9) * 999999999999 }}", "over 8 MiB"),
            ("{% for a in range(999) %}{{ 'a' * 9999 }}{% endfor %}", "over 8 MiB"),
            ("{{ [1] | slice(999999999999) }}", "unknown filter"),
            (
                "{% for a in range(1000) %}{% for b in range(1000) %}{% endfor %}{% endfor %}",
                "out of fuel",
            ),
        ] {
            let error = render(json!([source])).unwrap_err();
            assert!(
                error.starts_with("spec.manifests[0].x[0]: ") && error.contains(cause),
                "{error}"
            );
        }
    }

    #[test]
    fn the_check_finds_what_could_never_render() {
        for (source, cause) in [
            ("{{ cluster.name", "syntax error"),
            ("{{ clutser.name }}", "there is no variable clutser"),
        ] {
            let error = format!("{:#}", check(&template(json!(source))).unwrap_err());
            assert!(error.starts_with("spec.manifests[0].x: ") && error.contains(cause), "{error}");
        }
    }
}
