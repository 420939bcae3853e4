//! What the input says about one work, and how that combines with the work on the hub.

use anyhow::{Context, Result, anyhow, bail, ensure};
use kube::Resource;
use kubework_api::Manifest;
use kubework_api::fleet::options::SET;
use kubework_api::parts::{self, Part};
use kubework_rules::admission::{self, Carrier, FleetKind, Schemas, Segment, Violation};
use kubework_rules::kinds::CRD_KIND;
use serde_json::{Value, json};

use super::inherit::inherit;
use super::json::{at, prune_nulls};
use super::options::OptionArgs;
use super::release::Release;
use super::{findings, hooks, layout};
use crate::hub::{Work, names};
use crate::input::{Document, Problem, Step, strip_server_fields};
use crate::render::diagnostic::Diagnostic;

const MANIFESTS: [&str; 3] = ["spec", "workload", "manifests"];

/// One work's share of the input.
pub struct Blueprint {
    name: String,
    /// An error only matters if no flag names a cluster.
    cluster: Result<Option<String>, String>,
    content: Content,
}

enum Content {
    Manifests(Release),
    /// A whole ManifestWork or, for linting, a ManifestWorkReplicaSet.
    Whole(Document),
}

impl Blueprint {
    /// One for each ManifestWork among the documents, or one that wraps them all.
    pub(super) fn all_of(documents: Vec<Document>, name: Option<&str>) -> Result<Vec<Self>> {
        refuse_misspelt_works(&documents)?;
        let (works, plain): (Vec<_>, Vec<_>) =
            documents.into_iter().partition(|document| is_a(document, "ManifestWork"));
        let works = join_parts(works)?;
        let Some(work) = works.first() else {
            return Ok(vec![Self::wrapping(
                name.context("the work needs a name, as the first argument")?,
                Release::of(plain),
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
                cluster: checked("namespace", names::cluster).map_err(|error| error.to_string()),
                content: Content::Whole(document),
            })
        };
        works.into_iter().map(named).collect()
    }

    /// The findings for a file's documents: each work by itself, and the plain objects as one work.
    pub fn lint(documents: Vec<Document>, limits: &admission::Limits) -> Result<Vec<Diagnostic>> {
        Self::lint_with(documents, limits, Schemas::default(), None, |all| all)
    }

    /// The same with more schemas and a target namespace, and with each work's violations passed through `select`.
    pub(crate) fn lint_with(
        documents: Vec<Document>,
        limits: &admission::Limits,
        mut schemas: Schemas,
        target_namespace: Option<String>,
        select: impl Fn(Vec<Violation>) -> Vec<Violation>,
    ) -> Result<Vec<Diagnostic>> {
        add_crds(&mut schemas, &documents);
        let inspect =
            |work: &Value| select(admission::inspect_document(work, None, limits, &schemas));
        let is_whole = |document: &Document| {
            is_a(document, "ManifestWork") || FleetKind::of(&document.value).is_some()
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
            let blueprint = Self::wrapping("work", Release::of(plain));
            let options = OptionArgs { target_namespace, ..OptionArgs::default() };
            let installed = blueprint.build("", None, &options)?;
            layout::check_size(installed.manifests(), limits.manifest_bytes)?;
            // Every hook that may ever run is checked.
            let upgraded =
                blueprint.build("", None, &OptionArgs { is_upgrade: true, ..options })?;
            let work = installed.edited(|json| {
                let later = upgraded
                    .manifests()
                    .iter()
                    .filter(|it| !hooks::is_due(it, hooks::Event::Install));
                later.for_each(|it| super::json::add(at(json, &MANIFESTS), it.clone()));
            });
            // Plain objects with values for each cluster are meant for a set.
            let varies =
                work.manifests().iter().any(|it| it["metadata"]["annotations"].get(SET).is_some());
            let all = select(findings(
                if varies { Carrier::ReplicaSet } else { Carrier::Work },
                &work,
                None,
                limits,
                &schemas,
            ));
            diagnostics.extend(all.into_iter().map(|finding| blueprint.diagnose(&work, finding)));
        }
        Ok(diagnostics)
    }

    pub(super) fn wrapping(name: &str, manifests: Release) -> Self {
        Self { name: name.to_owned(), cluster: Ok(None), content: Content::Manifests(manifests) }
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn has_manifests(&self) -> bool {
        !matches!(&self.content, Content::Manifests(documents) if documents.is_empty())
    }

    /// The plain objects that it wraps.
    pub(super) fn documents(&self) -> &[Document] {
        if let Content::Manifests(release) = &self.content { release.documents() } else { &[] }
    }

    /// The size of its input.
    pub(super) fn bytes(&self) -> usize {
        let whole =
            if let Content::Whole(document) = &self.content { Some(document) } else { None };
        self.documents().iter().chain(whole).map(|it| kubework_rules::split::size(&it.value)).sum()
    }

    pub(super) fn cluster(&self) -> Result<Option<&String>> {
        self.cluster
            .as_ref()
            .map(Option::as_ref)
            .map_err(|why| anyhow!("{why}; --cluster overrides it"))
    }

    /// The old work, or a new one, with the input and then the options laid over it.
    pub(super) fn build(
        &self,
        cluster: &str,
        old: Option<&Work>,
        options: &OptionArgs,
    ) -> Result<Work> {
        let blank = || json!({"apiVersion": Work::api_version(&()), "kind": Work::kind(&())});
        let has_objects = !self.documents().is_empty();
        let mut work = old.map_or_else(blank, |old| {
            if has_objects { old.without_manifests() } else { old.json().clone() }
        });
        options.reset(&mut work);
        match &self.content {
            Content::Whole(document) => {
                overlay(&mut work, document.value.clone(), old.is_none());
                if let Some(manifests) =
                    work.pointer_mut("/spec/workload/manifests").and_then(Value::as_array_mut)
                {
                    let before = old.iter().flat_map(|old| old.manifests()).cloned().map(Manifest);
                    inherit(manifests, options, &Vec::from_iter(before));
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
            Content::Manifests(release) => release.write(&mut work, old, options)?,
        }
        *at(&mut work, &["metadata", "name"]) = self.name.as_str().into();
        if !cluster.is_empty() {
            *at(&mut work, &["metadata", "namespace"]) = cluster.into();
        }
        let mut work = options.apply(work, has_objects)?;
        // A hub without our webhook would read an omitted group or namespace as an empty one.
        admission::complete(&mut work, old.map(Work::json));
        Ok(work.into())
    }

    /// Places a finding about the built work in the input.
    pub(super) fn diagnose(&self, work: &Work, finding: Violation) -> Diagnostic {
        match (&self.content, finding.path.segments()) {
            (Content::Whole(document), _) => diagnose_in(document, 0, finding),
            (Content::Manifests(release), [_, _, Segment::Key(key), Segment::Index(index), ..])
                if key == "manifests"
                    && let Some(document) = work
                        .manifests()
                        .get(*index)
                        .and_then(|it| release.source_of(it, *index)) =>
            {
                diagnose_in(document, MANIFESTS.len() + 1, finding)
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

/// Makes one document of a work's parts, as `--dry-run=client -o yaml` prints them.
fn join_parts(documents: Vec<Document>) -> Result<Vec<Document>> {
    let (mut wholes, mut split) = (Vec::new(), std::collections::BTreeMap::<_, Vec<_>>::new());
    for document in documents {
        let work = Work::from(json!({"metadata": document.value["metadata"]}));
        match Part::of(work.meta()) {
            Some(_) => split.entry(work.whole()).or_default().push(document),
            None => wholes.push(document),
        }
    }
    for mut documents in split.into_values() {
        let Some(whole) = Work::join(documents.iter().map(|it| it.value.clone().into()).collect())
        else {
            continue;
        };
        if let Some(gap) = whole.gap() {
            bail!(
                "{}: the input holds only some parts of the work {}: {gap}",
                documents[0].locate(&[]),
                whole.id().name
            );
        }
        let mut document = documents.swap_remove(0);
        document.value = whole.json().clone();
        super::json::remove(&mut document.value, &["metadata", "finalizers"]);
        wholes.push(document);
    }
    // The label says what the hub has stored, and is not the input's to give.
    wholes
        .iter_mut()
        .for_each(|it| super::json::remove(&mut it.value, &["metadata", "labels", parts::LABEL]));
    Ok(wholes)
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
