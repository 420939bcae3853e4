//! The manifests of a work, from plain objects that may have come from Helm.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use kube::Resource;
use kubework_api::Manifest;
use kubework_api::conditions::{self, APPLIED, AVAILABLE, READY};
use kubework_api::names::INSTALLED_ANNOTATION;
use kubework_api::options::ADOPT;
use kubework_rules::kinds::CRD_KIND;
use kubework_rules::split::Key;
use serde_json::{Value, json};

use super::hooks::{self, Event, RESOURCE_POLICY};
use super::inherit::{fill_namespaces, inherit};
use super::json::{at, remove};
use super::options::{OptionArgs, Reset};
use super::random::{self, RandomValues};
use super::secrets::{self, data_of, is_secret};
use crate::hub::Work;
use crate::input::{Document, strip_server_fields};
use crate::state::objects::{self, Object};
use crate::state::revision;

/// Plain objects to wrap. With none, the work keeps its own.
pub struct Release {
    documents: Vec<Document>,
    /// The hooks' Jobs that the chart renders otherwise for an upgrade.
    upgrade_jobs: Vec<Value>,
    /// Known only of a chart that was rendered here.
    random: Option<RandomValues>,
    /// Marks the hooks that this command runs for a reason that no digest may show.
    mark: u32,
}

impl Release {
    pub fn of(documents: Vec<Document>) -> Self {
        hooks::tell_of_unused(documents.iter().map(|it| &it.value));
        Self { documents, upgrade_jobs: Vec::new(), random: None, mark: fastrand::u32(..) }
    }

    /// A chart that was rendered twice, and `more` objects. With no cluster to look values up in, its render for an
    /// upgrade may have blanks, so only hooks are taken from that.
    pub fn of_chart(
        [mut rendered, again]: [Vec<Document>; 2],
        upgraded: Vec<Document>,
        more: Vec<Document>,
    ) -> Self {
        let random = RandomValues::between(&rendered, &again);
        let listed = HashSet::<_>::from_iter(rendered.iter().map(|it| Key::of_json(&it.value)));
        let is_added = |it: &Document| {
            hooks::is_due(&it.value, Event::Upgrade)
                && !hooks::is_due(&it.value, Event::Install)
                && !listed.contains(&Key::of_json(&it.value))
        };
        let (added, others): (Vec<_>, Vec<_>) = upgraded.into_iter().partition(is_added);
        let upgrade_jobs = hooks::changed_at_upgrade([&rendered, &again], &others)
            .into_iter()
            .map(stated)
            .collect();
        rendered.extend(added.into_iter().chain(more));
        Self { random: Some(random), upgrade_jobs, ..Self::of(rendered) }
    }

    pub fn is_empty(&self) -> bool {
        self.documents.is_empty()
    }

    pub fn documents(&self) -> &[Document] {
        &self.documents
    }

    /// The document that a manifest of the built work came from.
    pub fn source_of(&self, manifest: &Value, ordinal: usize) -> Option<&Document> {
        let is_it = |it: &&Document| {
            let [own, built] = [&it.value, manifest].map(|it| &it["metadata"]);
            it.value["kind"] == manifest["kind"]
                && own["name"] == built["name"]
                && (own["namespace"] == built["namespace"]
                    || own["namespace"].as_str().is_none_or(str::is_empty))
        };
        self.documents.get(ordinal).into_iter().chain(&self.documents).find(is_it)
    }

    /// Replaces the manifests of `work`, which is `old` or a new one.
    pub fn write(&self, work: &mut Value, old: Option<&Work>, options: &OptionArgs) -> Result<()> {
        let before = old.map_or(&[][..], Work::manifests);
        let stored = Vec::from_iter(before.iter().cloned().map(Manifest));
        // Nothing has run of a work that was never stored whole, and its random values belong to another render.
        let old = old.filter(|old| !is_unfinished(old));
        // Subcharts may ship the same CRD, of which Helm installs the first.
        let mut crds = HashSet::new();
        let documents = self
            .documents
            .iter()
            .filter(|it| !is_in_crds_folder(it) || crds.insert(Key::of_json(&it.value)));
        let mut manifests = Vec::from_iter(documents.map(stated));
        fill_namespaces(&mut manifests, options, &stored);
        match &self.random {
            Some(random) if old.is_some() && !options.rotate => {
                random.keep(&mut manifests, before).map(|()| random.tell(true))?
            }
            Some(random) => random.tell(false),
            None => random::tell_of_rotations(
                self.documents
                    .iter()
                    .filter(|it| is_secret(&it.value) && it.helm_source().is_some()),
                before,
            ),
        }

        let (digest, has_new_secrets) = (digest(&manifests), changes_secrets(&manifests, before));
        let installed =
            old.and_then(|old| old.meta().annotations.as_ref()?.get(INSTALLED_ANNOTATION));
        let outstanding = old
            .filter(|_| installed.is_some() && !options.hooks_have_run)
            .map(outstanding_hooks)
            .unwrap_or_default();
        // The command that installed it does the same again, and one that mends an install goes on with it.
        let is_repeat = installed == Some(&digest) && !has_new_secrets;
        let is_install =
            !options.is_upgrade && (old.is_none() || is_repeat || !outstanding.is_empty());
        remove(work, &["metadata", "annotations", INSTALLED_ANNOTATION]);
        if is_install && manifests.iter().any(hooks::is_hook) {
            *at(work, &["metadata", "annotations", INSTALLED_ANNOTATION]) = digest.as_str().into();
        }
        let event = if is_install { Event::Install } else { Event::Upgrade };
        if event == Event::Upgrade && !self.upgrade_jobs.is_empty() {
            let count = manifests.len();
            manifests.extend(self.upgrade_jobs.iter().cloned());
            fill_namespaces(&mut manifests, options, &stored);
            let jobs = manifests.split_off(count);
            manifests.retain(|it| jobs.iter().all(|job| Key::of_json(job) != Key::of_json(it)));
            manifests.extend(jobs);
        }
        manifests
            .retain(|it| hooks::is_due(it, event) && !(options.no_hooks && hooks::is_hook(it)));

        manifests.extend(own_namespaces(&manifests, before, options));
        inherit(&mut manifests, options, &stored);
        if !options.reset.contains(&Reset::Hooks) {
            manifests.extend(Vec::from_iter(hooks::lasting(before, &manifests)));
        }
        let run = if has_new_secrets { format!("{digest}+{}", self.mark) } else { digest };
        hooks::schedule(&mut manifests, event, &run, before);
        // An install hook that has succeeded stays as it is, or it would run again.
        let is_done = |it: &&Value| {
            is_install
                && old.is_some()
                && it["kind"] == "Job"
                && !hooks::is_due(it, Event::Upgrade)
                && !outstanding.contains(&Key::of_json(it))
        };
        for done in before.iter().filter(is_done) {
            manifests
                .iter_mut()
                .filter(|it| Key::of_json(it) == Key::of_json(done))
                .for_each(|it| it.clone_from(done));
        }
        *at(work, &["spec", "workload", "manifests"]) = manifests.into();
        Ok(())
    }
}

fn is_in_crds_folder(document: &Document) -> bool {
    document.value["kind"] == CRD_KIND
        && document
            .helm_source()
            .is_some_and(|it| it.contains("crds/") && !it.contains("templates/"))
}

fn stated(document: &Document) -> Value {
    let mut manifest = document.value.clone();
    strip_server_fields(&mut manifest);
    // Helm never deletes these.
    if is_in_crds_folder(document) || (manifest["kind"] == CRD_KIND && hooks::is_hook(&manifest)) {
        *at(&mut manifest, &["metadata", "annotations", RESOURCE_POLICY]) = "keep".into();
    }
    manifest
}

/// Without the data of Secrets, which a reader of the work could otherwise guess at.
fn digest(manifests: &[Value]) -> String {
    let public = |it: &Value| {
        if is_secret(it) {
            json!({"kind": "Secret", "metadata": it["metadata"]})
        } else {
            it.clone()
        }
    };
    revision::of_manifests(&Vec::from_iter(manifests.iter().map(public)))
}

fn changes_secrets(manifests: &[Value], before: &[Value]) -> bool {
    let stored = HashMap::<_, _>::from_iter(
        before.iter().filter(|it| is_secret(it)).map(|it| (Key::of_json(it), data_of(it))),
    );
    manifests.iter().any(|it| stored.get(&Key::of_json(it)).is_some_and(|old| *old != data_of(it)))
}

fn holds(object: &Object<'_>, condition: &str) -> bool {
    object
        .status
        .and_then(|it| conditions::find(&it.conditions, condition))
        .is_some_and(|it| it.is_true())
}

pub(crate) fn has_run_hooks(work: &Work) -> bool {
    outstanding_hooks(work).is_empty()
}

/// The Jobs of install hooks that have yet to start, or that the work is waiting for.
fn outstanding_hooks(work: &Work) -> HashSet<Key> {
    let awaited = work.condition(READY).filter(|it| !it.is_true()).map_or("", |it| &it.message);
    let is_named = |job: &Object<'_>| {
        awaited
            .split([' ', ',', ';', ':'])
            .any(|word| word == format!("{}/{}", job.id.namespace, job.id.name))
    };
    let jobs = objects::of(work)
        .into_iter()
        .filter(|it| it.manifest.kind() == "Job" && hooks::is_hook(&it.manifest.0));
    jobs.filter(|job| !holds(job, APPLIED) || is_named(job))
        .map(|job| Key::of(job.manifest))
        .collect()
}

/// Whether the command that created it was interrupted. It has the data of its Secrets, where the hub has that.
pub fn is_unfinished(work: &Work) -> bool {
    let lacks_data =
        |it: &Object<'_>| secrets::is_own_reference(work, &it.manifest.0) && !holds(it, AVAILABLE);
    work.stored().iter().all(|part| part.meta().generation == Some(1))
        && (work.lacks_part()
            || (secrets::are_moved(work) && objects::of(work).iter().any(lacks_data)))
}

/// The Namespace of `--create-namespace`. A later command without the flag keeps it while it is in use.
fn own_namespaces(manifests: &[Value], before: &[Value], options: &OptionArgs) -> Vec<Value> {
    let is_used = |name: &&str| manifests.iter().any(|it| it["metadata"]["namespace"] == *name);
    let is_listed = |name: &str| {
        manifests.iter().any(|it| it["kind"] == "Namespace" && it["metadata"]["name"] == name)
    };
    let made = before.iter().filter(|it| {
        it["kind"] == "Namespace"
            && it["metadata"]["annotations"][ADOPT] == "keep"
            && it["metadata"]["labels"].is_null()
    });
    let made = made.filter_map(|it| it["metadata"]["name"].as_str()).filter(is_used);
    let names = std::collections::BTreeSet::from_iter(
        made.chain(options.target_namespace.as_deref().filter(|_| options.create_namespace)),
    );
    let namespace = |name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "annotations": {ADOPT: "keep"}}});
    names.into_iter().filter(|name| !is_listed(name)).map(namespace).collect()
}
