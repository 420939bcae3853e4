//! What a manifest takes over from its stored form.

use kubework_api::Manifest;
use kubework_api::options::{MANIFEST_KEYS, PHASE};
use kubework_rules::kinds::{Catalog, Scope};
use serde_json::Value;

use super::hooks;
use super::json::at;
use super::options::{OptionArgs, Reset};
use crate::render::terminal;

/// Gives the manifests what their stored forms have and they leave out.
pub fn inherit(manifests: &mut [Value], options: &OptionArgs, before: &[Manifest]) {
    fill_namespaces(manifests, options, before);
    if !options.reset.contains(&Reset::ManifestOptions) {
        manifests.iter_mut().for_each(|manifest| keep_options(manifest, before));
    }
}

/// A manifest with no namespace gets `--target-namespace`, or else the one that it had before: a
/// forgotten flag must not move an object, which would delete it.
pub fn fill_namespaces(manifests: &mut [Value], options: &OptionArgs, before: &[Manifest]) {
    let stated: Vec<Manifest> = manifests.iter().cloned().map(Manifest).collect();
    let catalog = Catalog::of(&stated);
    for (value, manifest) in manifests.iter_mut().zip(&stated) {
        if !manifest.namespace().is_empty()
            || manifest.name().is_empty()
            || catalog.identify(manifest).scope == Some(Scope::Cluster)
        {
            continue;
        }
        let is_taken = |old: &Manifest| {
            stated.iter().any(|new| is_namesake(new, old) && new.namespace() == old.namespace())
        };
        let earlier: Vec<_> =
            before.iter().filter(|old| is_namesake(old, manifest) && !is_taken(old)).collect();
        let inherited = if let [only] = earlier[..] { Some(only.namespace()) } else { None };
        if let Some(namespace) = options.target_namespace.as_deref().or(inherited) {
            *at(value, &["metadata", "namespace"]) = namespace.into();
        }
    }
}

/// Options such as `--adopt` live on the manifests, and must outlast a command that leaves them out.
fn keep_options(value: &mut Value, before: &[Manifest]) {
    let mut manifest = Manifest(value.take());
    let old = before
        .iter()
        .find(|old| is_namesake(old, &manifest) && old.namespace() == manifest.namespace());
    // What it had as a hook means nothing once it is none.
    let old = old.filter(|old| hooks::is_hook(&manifest.0) || !hooks::is_hook(&old.0));
    for (key, option) in old.iter().flat_map(|old| old.annotations()) {
        if MANIFEST_KEYS.contains(&key) && manifest.0["metadata"]["annotations"][key].is_null() {
            if !(hooks::is_hook(&manifest.0) || (key == PHASE && hooks::is_first(option))) {
                terminal::note_once(format!(
                    "Note: manifests keep the {key} that they have on the hub; --reset=manifest-options drops it."
                ));
            }
            *at(&mut manifest.0, &["metadata", "annotations", key]) = option.into();
        }
    }
    *value = manifest.0;
}

fn is_namesake(a: &Manifest, b: &Manifest) -> bool {
    a.name() == b.name() && a.kind() == b.kind() && a.group() == b.group()
}
