//! Admission in the agent, since a broker's source may have none.

use kubework_rules::admission::{self, Annotations, Carrier, Limits, Work};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::model::words::some_of;

/// The spec with its defaults, and why it is refused, if it is.
///
/// Only what every hub's webhook denies is refused here. Any other mistake fails its own manifest or
/// rule, as on a hub without our webhook.
pub fn admit(
    name: &str,
    mut spec: Box<RawValue>,
    limits: &Limits,
) -> (Box<RawValue>, Option<String>) {
    if !admission::defaults(Carrier::Work, spec.get(), None).is_empty()
        && let Ok(decoded) = serde_json::from_str::<Value>(spec.get())
    {
        let mut work = json!({"spec": decoded});
        admission::complete(&mut work, None);
        spec = to_raw_value(&work["spec"]).unwrap_or(spec);
    }
    let annotations = &Annotations::default();
    let work = Work { carrier: Carrier::Work, name, annotations, spec: spec.get() };
    let findings = admission::validate(&work, None, limits);
    let denials = findings.iter().filter(|it| it.is_error() && it.code.is_always_enforced());
    let denials = Vec::from_iter(denials.map(ToString::to_string));
    let refusal = format!("the work is invalid: {}", some_of(&denials, 3, "; "));
    (spec, (!denials.is_empty()).then_some(refusal))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admitted(spec: &Value, manifest_bytes: usize) -> (String, String) {
        let (spec, refusal) = admit("a", to_raw_value(spec).unwrap(), &Limits { manifest_bytes });
        (spec.get().to_owned(), refusal.unwrap_or_default())
    }

    #[test]
    fn a_spec_is_defaulted_and_refused_only_for_what_every_hub_denies() {
        let web = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "namespace": "shop"}});
        let rules = json!([{"jsonPaths": [{"name": "a", "path": ".["}]}]);
        let config = json!({"resourceIdentifier": {"resource": "deployments", "name": "web"}, "feedbackRules": rules});
        let spec = json!({"workload": {"manifests": [web]}, "manifestConfigs": [config]});
        let (defaulted, refusal) = admitted(&spec, 1000);
        assert!(defaulted.contains(r#""group":"apps""#) && defaulted.contains("JSONPaths"));
        assert_eq!(refusal, "");
        assert!(admitted(&spec, 10).1.contains("over the limit of 10"));
        assert!(admitted(&json!({}), 10).1.contains("no manifests"));
        assert!(
            admitted(&json!({"workload": {"manifests": [web, web]}}), 1000).1.contains("already")
        );
    }
}
