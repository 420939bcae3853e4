//! What the input says about one work, and how that combines with the work on the hub.

use anyhow::{Context, Result, anyhow, bail, ensure};
use kube::Resource;
use kubework_api::Manifest;
use kubework_api::options::MANIFEST_KEYS;
use kubework_rules::admission::{self, Schemas, Segment, Violation};
use kubework_rules::kinds::{CRD_KIND, Catalog, Scope};
use serde_json::{Value, json};

use super::json::{at, prune_nulls};
use super::options::{OptionArgs, Reset};
use crate::hub::{Work, names};
use crate::input::{Document, Problem, Step, strip_server_fields};
use crate::render::diagnostic::Diagnostic;
use crate::render::terminal;

const MANIFESTS: [&str; 3] = ["spec", "workload", "manifests"];

/// One work's share of the input.
pub struct Blueprint {
    name: String,
    cluster: Option<String>,
    content: Content,
}

enum Content {
    /// Plain objects to wrap. With none, the work keeps its own.
    Manifests(Vec<Document>),
    /// A whole ManifestWork or, for linting, a ManifestWorkReplicaSet.
    Whole(Document),
}

impl Blueprint {
    /// One for each ManifestWork among the documents, or one that wraps them all.
    pub(super) fn all_of(documents: Vec<Document>, name: Option<&str>) -> Result<Vec<Self>> {
        refuse_misspelt_works(&documents)?;
        let (works, plain): (Vec<_>, Vec<_>) =
            documents.into_iter().partition(|document| is_a(document, "ManifestWork"));
        let Some(work) = works.first() else {
            return Ok(vec![Self::wrapping(
                name.context("the work needs a name, as the first argument")?,
                plain,
            )]);
        };
        if let Some(object) = plain.first() {
            bail!(
                "the input mixes a ManifestWork ({}) with plain objects ({}); give one or the other",
                work.locate(&[]),
                object.locate(&[])
            );
        }
        ensure!(
            name.is_none() || works.len() == 1,
            "the input holds {} works with names of their own; leave the name out",
            works.len()
        );
        let named = |document: Document| {
            let checked = |field, check: fn(&str) -> Result<String, String>| {
                let text =
                    document.value["metadata"][field].as_str().filter(|text| !text.is_empty());
                let place = document.locate(&[Step::Key("metadata"), Step::Key(field)]);
                text.map(check).transpose().map_err(|why| anyhow!("{place}: {why}"))
            };
            let name = match name {
                Some(name) => name.to_owned(),
                None => checked("name", names::object)?
                    .with_context(|| format!("{}: the work has no name", document.locate(&[])))?,
            };
            Ok(Self {
                name,
                cluster: checked("namespace", names::cluster)?,
                content: Content::Whole(document),
            })
        };
        works.into_iter().map(named).collect()
    }

    /// The findings for a file's documents: each work by itself, and the plain objects as one work.
    pub fn lint(documents: Vec<Document>, limits: &admission::Limits) -> Result<Vec<Diagnostic>> {
        Self::lint_with(documents, limits, Schemas::default(), |all| all)
    }

    /// The same with more schemas, and with each work's violations passed through `select`.
    pub(crate) fn lint_with(
        documents: Vec<Document>,
        limits: &admission::Limits,
        mut schemas: Schemas,
        select: impl Fn(Vec<Violation>) -> Vec<Violation>,
    ) -> Result<Vec<Diagnostic>> {
        add_crds(&mut schemas, &documents);
        let inspect =
            |work: &Value| select(admission::inspect_document(work, None, limits, &schemas));
        let is_whole = |document: &Document| {
            is_a(document, "ManifestWork") || is_a(document, "ManifestWorkReplicaSet")
        };
        let (whole, plain): (Vec<_>, Vec<_>) = documents.into_iter().partition(is_whole);
        let mut diagnostics =
            Vec::from_iter(refuse_misspelt_works(&plain).err().map(Diagnostic::error));
        for document in whole {
            let findings = inspect(&document.value);
            diagnostics
                .extend(findings.into_iter().map(|finding| diagnose_in(&document, 0, finding)));
        }
        if !plain.is_empty() {
            let blueprint = Self::wrapping("work", plain);
            let work = blueprint.build("", None, &OptionArgs::default())?;
            diagnostics.extend(
                inspect(work.json()).into_iter().map(|finding| blueprint.diagnose(finding)),
            );
        }
        Ok(diagnostics)
    }

    fn wrapping(name: &str, manifests: Vec<Document>) -> Self {
        Self { name: name.to_owned(), cluster: None, content: Content::Manifests(manifests) }
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn has_manifests(&self) -> bool {
        !matches!(&self.content, Content::Manifests(documents) if documents.is_empty())
    }

    pub(super) fn cluster(&self) -> Option<&String> {
        self.cluster.as_ref()
    }

    /// The old work, or a new one, with the input and then the options laid over it.
    pub(super) fn build(
        &self,
        cluster: &str,
        old: Option<&Work>,
        options: &OptionArgs,
    ) -> Result<Work> {
        let blank = || json!({"apiVersion": Work::api_version(&()), "kind": Work::kind(&())});
        let mut work = old.map_or_else(blank, |old| old.json().clone());
        // From the JSON: one value that this version does not know empties the decoded spec.
        let stored = work["spec"]["workload"]["manifests"].as_array().into_iter().flatten();
        let before = &Vec::from_iter(stored.cloned().map(Manifest));
        options.reset(&mut work);
        match &self.content {
            Content::Whole(document) => {
                overlay(&mut work, document.value.clone(), old.is_none());
                if let Some(manifests) =
                    work.pointer_mut("/spec/workload/manifests").and_then(Value::as_array_mut)
                {
                    inherit(manifests, options, before);
                }
                // The options must find the file's identifiers in their full form.
                admission::default_update(&mut work, old.map(Work::json));
            }
            Content::Manifests(documents) if documents.is_empty() => {
                ensure!(old.is_some(), "give the work's manifests with -f");
                ensure!(
                    options.target_namespace.is_none(),
                    "--target-namespace needs manifests, from -f or -k"
                );
            }
            Content::Manifests(documents) => {
                let mut manifests: Vec<Value> =
                    documents.iter().map(|document| document.value.clone()).collect();
                manifests.iter_mut().for_each(strip_server_fields);
                inherit(&mut manifests, options, before);
                *at(&mut work, &MANIFESTS) = manifests.into();
            }
        }
        *at(&mut work, &["metadata", "name"]) = self.name.as_str().into();
        if !cluster.is_empty() {
            *at(&mut work, &["metadata", "namespace"]) = cluster.into();
        }
        let mut work = options.apply(work)?.json().clone();
        // A hub without our webhook would read an omitted group or namespace as an empty one.
        admission::complete(&mut work, old.map(Work::json));
        Ok(work.into())
    }

    /// Places a finding about the built work in the input.
    pub(super) fn diagnose(&self, finding: Violation) -> Diagnostic {
        match (&self.content, finding.path.segments()) {
            (Content::Whole(document), _) => diagnose_in(document, 0, finding),
            (
                Content::Manifests(documents),
                [_, _, Segment::Key(key), Segment::Index(index), ..],
            ) if key == "manifests" && *index < documents.len() => {
                diagnose_in(&documents[*index], MANIFESTS.len() + 1, finding)
            }
            _ => Diagnostic::violation(finding, None),
        }
    }
}

/// Adds the CRDs among the documents and in their works, and counts them.
pub(crate) fn add_crds(schemas: &mut Schemas, documents: &[Document]) -> usize {
    let manifests = documents.iter().flat_map(|Document { value, .. }| {
        let specs = [&value["spec"], &value["spec"]["manifestWorkTemplate"]];
        specs
            .into_iter()
            .filter_map(|spec| spec["workload"]["manifests"].as_array())
            .flatten()
            .chain([value])
    });
    // What is wrong with one that cannot be read is said where it is checked.
    manifests.filter(|it| it["kind"] == CRD_KIND && schemas.add(&it.to_string()).is_ok()).count()
}

fn is_a(document: &Document, kind: &str) -> bool {
    // With a misspelt group it is still meant as a work, and must be refused, not wrapped.
    document.value["kind"] == kind
}

/// A work with a misspelt kind would pass for a plain object, and be wrapped in another.
fn refuse_misspelt_works(documents: &[Document]) -> Result<(), Problem> {
    let is_misspelt = |document: &&Document| {
        document.value["apiVersion"] == *Work::api_version(&())
            && document.value["spec"].get("workload").is_some()
            && !is_a(document, "ManifestWork")
    };
    documents.iter().find(is_misspelt).map_or(Ok(()), |document| {
        let message = "the kind of a work must be ManifestWork".to_owned();
        Err(Problem { location: document.locate(&[Step::Key("kind")]), message })
    })
}

/// `depth` is how many of the path's segments lead to the document.
fn diagnose_in(document: &Document, depth: usize, finding: Violation) -> Diagnostic {
    let mut value = &document.value;
    let mut steps = Vec::new();
    for segment in &finding.path.segments()[depth..] {
        let step;
        (step, value) = match segment {
            Segment::Key(key) => (Step::Key(key), &value[key.as_ref()]),
            Segment::Index(index) => (Step::Index(*index), &value[index]),
        };
        steps.push(step);
    }
    let mut location = document.locate(&steps);
    if let (Some(expression), Some(position)) = (value.as_str(), finding.position) {
        location = location.at_character(expression, position);
    }
    Diagnostic::violation(finding, Some(location))
}

/// Each label, annotation and top-level field of the spec that the file states replaces the
/// work's, and a null removes it.
fn overlay(work: &mut Value, mut file: Value, is_new: bool) {
    if file["metadata"]["uid"].is_string() {
        // It was exported, and the finalizers belong to the controllers of where it came from.
        super::json::remove(&mut file, &["metadata", "finalizers"]);
    }
    strip_server_fields(&mut file);
    if is_new {
        *work = file;
    } else {
        lay_over(work, file, &[]);
    }
    prune_nulls(work);
}

fn lay_over(work: &mut Value, part: Value, path: &[&str]) {
    let is_merged =
        matches!(path, [] | ["spec" | "metadata"] | ["metadata", "labels" | "annotations"]);
    match part {
        Value::Object(fields) if is_merged => {
            fields
                .into_iter()
                .for_each(|(key, field)| lay_over(work, field, &[path, &[key.as_str()]].concat()));
        }
        Value::Null if is_merged => {}
        // Dropping the agent's finalizer would let the work go before its objects.
        Value::Array(added) if path == ["metadata", "finalizers"] => {
            added.into_iter().for_each(|finalizer| super::json::add(at(work, path), finalizer));
        }
        _ if path == ["metadata", "finalizers"] => {}
        part => *at(work, path) = part,
    }
}

/// Gives the manifests what their stored forms have and they leave out.
fn inherit(manifests: &mut [Value], options: &OptionArgs, before: &[Manifest]) {
    fill_namespaces(manifests, options, before);
    if !options.reset.contains(&Reset::ManifestOptions) {
        manifests.iter_mut().for_each(|manifest| keep_options(manifest, before));
    }
}

/// A manifest with no namespace gets `--target-namespace`, or else the one that it had before: a
/// forgotten flag must not move an object, which would delete it.
fn fill_namespaces(manifests: &mut [Value], options: &OptionArgs, before: &[Manifest]) {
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
    for (key, option) in old.iter().flat_map(|old| old.annotations()) {
        if MANIFEST_KEYS.contains(&key) && manifest.0["metadata"]["annotations"][key].is_null() {
            terminal::note_once(format!(
                "Note: manifests keep the {key} that they have on the hub; --reset=manifest-options drops it."
            ));
            *at(&mut manifest.0, &["metadata", "annotations", key]) = option.into();
        }
    }
    *value = manifest.0;
}

fn is_namesake(a: &Manifest, b: &Manifest) -> bool {
    a.name() == b.name() && a.kind() == b.kind() && a.group() == b.group()
}
