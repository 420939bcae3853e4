//! What of a TemplatedAddOn rolls out.

use kube::ResourceExt;
use kubework_api::addon::names::APPLY_DEPLOYMENT_CONFIG;
use kubework_api::addon::{AddOnRevisionSpec, TemplatedAddOn};
use serde_json::json;
use sha2::{Digest, Sha256};

/// How much of its hash names a revision.
const NAME_LENGTH: usize = 10;

/// All of a TemplatedAddOn that shapes its works.
#[derive(Debug)]
pub struct Revision {
    pub(crate) spec: AddOnRevisionSpec,
    hash: String,
}

impl Revision {
    /// The present one.
    pub fn of(template: &TemplatedAddOn) -> Self {
        let mut spec = AddOnRevisionSpec::default();
        spec.template = template.spec.clone();
        (spec.template.description, spec.template.cluster_selector) = Default::default();
        spec.applies_deployment_config = applies_deployment_config(template);
        Self::stored(spec)
    }

    /// That of an AddOnRevision.
    pub fn stored(spec: AddOnRevisionSpec) -> Self {
        let contents = json!([spec.template, spec.applies_deployment_config]);
        Self { hash: hex::encode(Sha256::digest(contents.to_string())), spec }
    }

    /// Its hash, as a cluster's `configReferences` have it.
    pub fn hash(&self) -> &str {
        &self.hash
    }

    /// The name of the revision with this hash.
    pub fn name_of(hash: &str) -> &str {
        hash.get(..NAME_LENGTH).unwrap_or(hash)
    }

    /// Makes it the template's present one.
    pub fn restore(&self, template: &mut TemplatedAddOn) {
        let now = std::mem::replace(&mut template.spec, self.spec.template.clone());
        (template.spec.description, template.spec.cluster_selector) =
            (now.description, now.cluster_selector);
        match self.spec.applies_deployment_config {
            true => {
                template.annotations_mut().insert(APPLY_DEPLOYMENT_CONFIG.into(), "true".into())
            }
            false => template.annotations_mut().remove(APPLY_DEPLOYMENT_CONFIG),
        };
    }
}

fn applies_deployment_config(template: &TemplatedAddOn) -> bool {
    template.annotations().get(APPLY_DEPLOYMENT_CONFIG).is_some_and(|value| value == "true")
}
