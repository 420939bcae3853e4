//! Objects named as kubectl names them: `deploy/web`, `deployment.apps/web`, `shop/deploy/*`.

use std::fmt;
use std::str::FromStr;

use anyhow::{Result, bail};
use kubework_api::ResourceIdentifier;
use kubework_rules::configs;

use super::objects::{self, Object};

/// `[NAMESPACE/]TYPE/NAME`. In the namespace and name, `*` is any run of characters; as the type,
/// it is any type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selector {
    namespace: Option<String>,
    type_name: String,
    name: String,
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts: Vec<&str> = text.split('/').collect();
        let (namespace, type_name, name) = match parts[..] {
            ["*"] => (None, "*", "*"),
            [type_name, name] if !parts.contains(&"") => (None, type_name, name),
            [namespace, type_name, name] if !parts.contains(&"") => {
                (Some(namespace), type_name, name)
            }
            _ => {
                return Err(format!(
                    "{text:?} names no object; write TYPE/NAME or NAMESPACE/TYPE/NAME, such as deploy/web"
                ));
            }
        };
        Ok(Self {
            namespace: namespace.map(str::to_owned),
            type_name: type_name.to_lowercase(),
            name: name.to_owned(),
        })
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.namespace.iter().try_for_each(|namespace| write!(f, "{namespace}/"))?;
        write!(f, "{}/{}", self.type_name, self.name)
    }
}

impl Selector {
    /// Every object.
    pub fn all() -> Self {
        Self { namespace: None, type_name: "*".to_owned(), name: "*".to_owned() }
    }

    /// Whether it names this object.
    pub fn matches(&self, object: &Object<'_>) -> bool {
        let pattern = ResourceIdentifier {
            namespace: self.namespace.clone().unwrap_or_else(|| "*".to_owned()),
            name: self.name.clone(),
            ..object.id.clone()
        };
        self.matches_type(object) && configs::matches(&pattern, &object.id)
    }

    /// The objects that it names: at least one, and without a wildcard exactly one.
    pub fn select<'o, 'w>(&self, objects: &'o [Object<'w>]) -> Result<Vec<&'o Object<'w>>> {
        let chosen: Vec<_> = objects.iter().filter(|object| self.matches(object)).collect();
        if chosen.is_empty() {
            bail!("{self} matches no object of the work, which holds: {}", objects::list(objects));
        }
        if chosen.iter().any(|other| other.id != chosen[0].id) && !self.to_string().contains('*') {
            bail!("{self} is ambiguous; name one of {}, or use a *", objects::list(chosen));
        }
        Ok(chosen)
    }

    /// The plural that a type such as `mice.zoo.example` spells out for an object of unknown kind.
    pub fn plural_for(&self, object: &Object<'_>) -> Option<&str> {
        let (plural, group) = self.type_name.split_once('.')?;
        let any_type = Self { type_name: format!("*.{group}"), ..self.clone() };
        (object.is_guessed && any_type.matches(object)).then_some(plural)
    }

    fn matches_type(&self, object: &Object<'_>) -> bool {
        let (name, qualifier) = self.type_name.split_once('.').unwrap_or((&self.type_name, ""));
        let group = qualifier
            .strip_prefix(object.manifest.version())
            .and_then(|rest| rest.strip_prefix('.'));
        let in_group =
            [Some(qualifier), group].contains(&Some(&object.id.group)) || qualifier.is_empty();
        in_group && (name == "*" || object.is_called(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::work;

    fn select(selector: &str) -> String {
        let work = work(
            "
spec:
  workload:
    manifests:
    - {apiVersion: apps/v1, kind: Deployment, metadata: {namespace: a, name: web}}
    - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: a, name: web}}
    - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: b, name: web}}",
        );
        let objects = objects::of(&work);
        selector
            .parse::<Selector>()
            .unwrap()
            .select(&objects)
            .map_or_else(|e| e.to_string(), objects::list)
    }

    #[test]
    fn types_are_spelled_as_in_kubectl() {
        for name in [
            "deploy",
            "Deployment",
            "deployments",
            "deployment.apps",
            "deployments.v1.apps",
            "*.apps",
        ] {
            assert_eq!(select(&format!("{name}/web")), "a/deployment.apps/web");
        }
        assert_eq!(select("b/cm/web"), "b/configmap/web");
        assert_eq!(select("cm/w*"), "a/configmap/web, b/configmap/web");
    }

    #[test]
    fn a_miss_or_a_doubt_lists_what_is_there() {
        assert!(
            select("deploy.batch/web")
                .ends_with("holds: a/deployment.apps/web, a/configmap/web, b/configmap/web")
        );
        assert!(select("cm/web").starts_with("cm/web is ambiguous"));
        assert!("web".parse::<Selector>().is_err() && "cm/".parse::<Selector>().is_err());
    }
}
