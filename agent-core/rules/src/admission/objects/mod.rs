//! The rules that read inside manifests: what a spoke's API server would refuse or drop.
//!
//! `walk` holds a manifest against its schema, which is built in or comes from a CRD, and runs the
//! `rules` of each built-in type that it meets. An error is what no supported version accepts.

pub mod built_in;
mod clones;
mod crds;
pub mod field;
mod formats;
mod harm;
mod limits;
mod rules;
pub mod schema;
#[cfg(test)]
mod tests;
mod unknown;
mod validations;
pub mod walk;

use std::cell::OnceCell;
use std::collections::HashMap;

use kubework_api::UpdateStrategyType;
use kubework_api::names::{SERVER_METADATA, is_dns_subdomain};
use kubework_api::secrets::{self, Reference};
use serde_json::Value;
use serde_json::value::RawValue;

use self::clones::Clones;
pub use self::crds::Schemas;
use self::field::{Faults, Field};
use self::walk::{Decoder, Walk};
use super::inventory::Object;
use super::spec::{Spec, count};
use super::text::{did_you_mean, grouped, quote};
use super::{Path, Rule, Segment, Severity, Violation};
use crate::budget::Budget;
use crate::{configs, kinds};

/// Each map costs some 600 bytes while its manifest is checked.
const MOST_MAPS: usize = 20_000;
/// For the patterns and rules of all a work's CRDs: some tenths of a second.
const STEPS: usize = 5_000_000;

/// The violations inside a spec's manifests. Those that the `old` spec had too are tolerated.
pub(super) fn check(spec: &Spec<'_>, old: Option<&Spec<'_>>, given: &Schemas) -> Vec<Violation> {
    let mut own = Schemas::default();
    let is_crd =
        |object: &Object| object.id.group == kinds::CRD_GROUP && object.kind == kinds::CRD_KIND;
    for (_, json) in spec.objects().filter(|(object, _)| is_crd(object)) {
        // One that cannot be read has violations of its own.
        let _ = own.add(json.get());
    }
    let checker =
        || Checker { schemas: [&own, given], budget: Budget::of(STEPS), clones: OnceCell::new() };
    let (mut now, mut before) = (checker(), checker());
    let olds: HashMap<_, _> =
        old.iter().flat_map(|old| old.objects()).map(|it| (&it.0.id, it)).collect();
    let mut all = Vec::new();
    for (object, json) in spec.objects() {
        let mut found = now.manifest(spec, object, json);
        if let Some((old, (was, old_json))) =
            old.zip(olds.get(&object.id)).filter(|_| found.iter().any(Violation::is_error))
        {
            match old_json.get() == json.get() && old.strategy(was) != UpdateStrategyType::ReadOnly
            {
                true => found.iter_mut().for_each(Violation::tolerate),
                false => tolerate_old_faults(&mut found, &before.manifest(old, was, old_json)),
            }
        }
        let manifest = spec.manifests_path().index(object.ordinal);
        all.extend(
            found
                .into_iter()
                .map(|it| Violation { path: manifest.then(it.path.segments().to_vec()), ..it }),
        );
    }
    all
}

/// Each old fault excuses one like it, wherever in a list it has moved to.
fn tolerate_old_faults(found: &mut [Violation], old: &[Violation]) {
    let likeness = |it: &Violation| {
        let keys = it.path.segments().iter().filter(|step| matches!(step, Segment::Key(_)));
        (it.rule, Path::default().then(keys.cloned()), it.message.clone())
    };
    let mut excuses = Vec::from_iter(old.iter().map(likeness));
    for violation in found.iter_mut().filter(|it| it.is_error()) {
        let wanted = likeness(violation);
        if let Some(at) = excuses.iter().position(|excuse| *excuse == wanted) {
            excuses.swap_remove(at);
            violation.tolerate();
        }
    }
}

impl Spec<'_> {
    /// The manifests that name an object.
    fn objects(&self) -> impl Iterator<Item = (&Object, &RawValue)> {
        let all = self.inventory.objects.iter().zip(self.manifests.iter().copied());
        all.filter(|(object, _)| object.is_complete() && !object.too_deep)
    }

    fn strategy(&self, object: &Object) -> UpdateStrategyType {
        configs::effective(&self.configs, &object.id).strategy_type()
    }
}

struct Checker<'s> {
    schemas: [&'s Schemas; 2],
    budget: Budget,
    clones: OnceCell<Clones>,
}

impl Checker<'_> {
    fn manifest(&mut self, spec: &Spec<'_>, object: &Object, json: &RawValue) -> Vec<Violation> {
        let strategy = spec.strategy(object);
        if strategy == UpdateStrategyType::ReadOnly {
            return Vec::new();
        }
        let (text, Object { api_version, kind, .. }) = (json.get(), object);
        let is_large = count(text.as_bytes(), |byte| byte == b'{') > MOST_MAPS;
        let mut manifest =
            if is_large { Value::Null } else { serde_json::from_str(text).unwrap_or_default() };
        as_it_is_sent(&mut manifest, object);
        let reference =
            Reference::of(&manifest).inspect(|_| secrets::fill(&mut manifest, &Value::Null));
        let custom = self.schemas.iter().find_map(|schemas| schemas.get(api_version, kind));
        let custom = custom.or_else(|| clones::schema(api_version, kind));
        custom.inspect(|schema| schema.complete(&mut manifest));

        let faults = Faults::new(&manifest);
        let (root, was_spent) = (faults.root(), self.budget.is_spent());
        let unchecked = |why| root.report(Rule::ManifestUnchecked, Severity::Warning, why);
        if is_large {
            unchecked(format!(
                "the manifest has more than {} maps, and is not checked",
                grouped(MOST_MAPS)
            ));
        } else if !harm::is_encrypted(root) {
            harm::check_hook(root);
            if reference.as_ref().is_some_and(|it| !is_dns_subdomain(&it.name)) {
                root.get("data")
                    .get(secrets::KEY)
                    .invalid("it must have the `name` of a Secret on the hub");
            }
            let mut walk = Walk { decoder: Decoder::Typed, budget: &mut self.budget };
            match (built_in::kind(api_version, kind), custom) {
                (Some(schema), _) => walk.value(root, schema, None),
                (None, Some(schema)) => {
                    Walk { decoder: Decoder::Custom, ..walk }.value(root, schema, None)
                }
                (None, None) => {
                    walk.as_type(Decoder::Typed, root.get("metadata"), "meta.v1.ObjectMeta", None)
                }
            }
            root.check(|root| rules::of_object(object, custom.is_some(), root));
            check_version(object, root);
            root.check(|root| {
                clones::check(object, root, || self.clones.get_or_init(|| Clones::of(spec)))
            });
            if strategy == UpdateStrategyType::ServerSideApply {
                root.check(check_variables_differ);
            }
        }
        if self.budget.is_spent() && !was_spent {
            unchecked("the work's CRDs have too many patterns and rules, so from here on those are not checked".to_owned());
        }
        let mut found = faults.into_violations();
        // The keys that its type needs are on the hub.
        found.retain(|it| reference.is_none() || it.rule != Rule::FieldConflict);
        for violation in &mut found {
            // These may state a part of an object that someone else has made.
            let may_be_partial = strategy != UpdateStrategyType::Update
                && matches!(
                    violation.rule,
                    Rule::FieldMissing | Rule::FieldConflict | Rule::CrdRuleFailed
                );
            if may_be_partial || rules::is_accepted_somewhere(object, violation) {
                violation.severity = Severity::Warning;
            }
        }
        found
    }
}

/// A built-in kind in a version that is not among those which Kubernetes has had.
fn check_version(object: &Object, root: Field<'_, '_>) {
    let Object { api_version, kind, id, .. } = object;
    let version = api_version.rsplit('/').next().unwrap_or_default();
    let is_known = built_in::kind(api_version, kind).is_some()
        || kinds::removal(api_version, kind).is_some()
        || ["alpha", "beta"].iter().any(|stage| version.contains(stage));
    if let Some(served) = kinds::built_in(&id.group, kind)
        .and_then(|it| it.version)
        .filter(|it| !is_known && *it != version)
    {
        let meant = format!("{}{served}", &api_version[..api_version.len() - version.len()]);
        root.get("apiVersion").doubtful(format_args!(
            "Kubernetes has no {kind} in {}; {}",
            quote(api_version),
            did_you_mean(meant)
        ));
    }
}

/// An update lets the last of two variables win, where a server-side apply refuses both.
fn check_variables_differ(root: Field<'_, '_>) {
    let is_built_in =
        built_in::kind(root.get("apiVersion").text(), root.get("kind").text()).is_some();
    let pods = ["spec", "spec.template.spec", "spec.jobTemplate.spec.template.spec"]
        .into_iter()
        .filter(|_| is_built_in);
    for container in
        pods.flat_map(|pod| root.at(pod).set_of("containers initContainers")).flat_map(Field::items)
    {
        Field::unique(container.get("env").items().map(|variable| variable.get("name")));
    }
}

/// Takes out what the agent does not send.
fn as_it_is_sent(manifest: &mut Value, object: &Object) {
    let Value::Object(fields) = manifest else { return };
    fields.remove("status");
    let Some(Value::Object(metadata)) = fields.get_mut("metadata") else { return };
    let is_clustered = object.scope == Some(kinds::Scope::Cluster);
    metadata.retain(|key, _| {
        !(SERVER_METADATA.contains(&key.as_str()) || (is_clustered && key == "namespace"))
    });
    for map in ["labels", "annotations"] {
        if let Some(Value::Object(entries)) = metadata.get_mut(map) {
            entries.retain(|key, _| !key.ends_with('-'));
        }
    }
}
