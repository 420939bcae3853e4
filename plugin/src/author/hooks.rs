//! Helm's hooks, as phases of a work.

use std::collections::{HashMap, HashSet};

use kubework_api::names::RUN_ANNOTATION;
use kubework_api::options::{PHASE, RECREATE};
use kubework_rules::kinds::CRD_KIND;
use kubework_rules::split::Key;
use serde_json::Value;

use super::json::{at, remove};
use crate::input::Document;
use crate::render::terminal;
use crate::state::objects;

const HOOK: &str = "helm.sh/hook";
pub const RESOURCE_POLICY: &str = "helm.sh/resource-policy";
pub const RUN: [&str; 5] = ["spec", "template", "metadata", "annotations", RUN_ANNOTATION];

/// A hook's phase is this far before or after phase 0, plus its weight.
const OFFSET: i32 = 1_000_000;
/// What the earliest hook may need.
const FIRST: i32 = -2 * OFFSET;

/// What a command does, in Helm's terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Install,
    Upgrade,
}

impl Event {
    fn word(self) -> &'static str {
        match self {
            Self::Install => "install",
            Self::Upgrade => "upgrade",
        }
    }
}

fn words<'m>(manifest: &'m Value, key: &str) -> impl Iterator<Item = String> + use<'m> {
    let text = manifest["metadata"]["annotations"][key].as_str().unwrap_or_default();
    text.split(',').map(|it| it.trim().to_lowercase()).filter(|it| !it.is_empty())
}

pub fn is_hook(manifest: &Value) -> bool {
    // Helm 2's hook for CRDs has no effect since.
    words(manifest, HOOK).any(|it| it != "crd-install")
}

/// Whether it is the phase that was given to what hooks may need.
pub fn is_first(phase: &str) -> bool {
    phase.parse() == Ok(FIRST)
}

pub fn is_kept(manifest: &Value) -> bool {
    words(manifest, RESOURCE_POLICY).any(|it| it == "keep")
}

/// The phase of a hook of this event. One that is both before and after the rest is there from the start.
fn phase(manifest: &Value, event: Event) -> Option<i32> {
    let is =
        |when: &str| words(manifest, HOOK).any(|it| it.strip_prefix(when) == Some(event.word()));
    let weight =
        words(manifest, "helm.sh/hook-weight").find_map(|it| it.parse::<i32>().ok()).unwrap_or(0);
    let weight = weight.clamp(1 - OFFSET / 2, OFFSET / 2 - 1);
    [("pre-", -OFFSET), ("post-", OFFSET)]
        .into_iter()
        .find(|(when, _)| is(when))
        .map(|(_, offset)| offset + weight)
}

/// Whether the manifest belongs in the work at this event.
pub fn is_due(manifest: &Value, event: Event) -> bool {
    !is_hook(manifest) || phase(manifest, event).is_some()
}

/// The Jobs of upgrade hooks that are not as a chart renders them for an install. Those that two such renders
/// disagree on hold random values, which only the install's keep.
pub fn changed_at_upgrade<'d>(
    installed: [&[Document]; 2],
    upgraded: &'d [Document],
) -> Vec<&'d Document> {
    fn jobs(documents: &[Document]) -> impl Iterator<Item = &Document> {
        documents.iter().filter(|it| it.value["kind"] == "Job" && is_hook(&it.value))
    }
    let [one, other] = installed.map(|it| {
        HashMap::<_, _>::from_iter(jobs(it).map(|job| (Key::of_json(&job.value), &job.value)))
    });
    let has_fixed_names = one.keys().all(|key| other.contains_key(key));
    let is_changed = |job: &Value| match one.get(&Key::of_json(job)) {
        Some(first) => *first != job && other.get(&Key::of_json(job)) == Some(first),
        None => has_fixed_names,
    };
    jobs(upgraded).filter(|it| is_due(&it.value, Event::Upgrade) && is_changed(&it.value)).collect()
}

/// Names the hooks that no work ever has.
pub fn tell_of_unused<'m>(manifests: impl Iterator<Item = &'m Value>) {
    let unused = manifests.filter(|it| !is_due(it, Event::Install) && !is_due(it, Event::Upgrade));
    let named = Vec::from_iter(
        unused.map(|it| format!("{} ({})", name(it), Vec::from_iter(words(it, HOOK)).join(", "))),
    );
    if !named.is_empty() {
        terminal::note_once(terminal::one_line(&format!(
            "Note: Helm's test, delete and rollback hooks are left out: {}.",
            objects::list(named)
        )));
    }
}

pub fn name(manifest: &Value) -> String {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    format!("{}/{}", text(&manifest["kind"]).to_lowercase(), text(&manifest["metadata"]["name"]))
}

/// The stored hooks that Helm would leave on the cluster, such as a Secret that is made once at install.
pub fn lasting<'m>(
    before: &'m [Value],
    manifests: &[Value],
) -> impl Iterator<Item = Value> + use<'m> {
    let listed = HashSet::<_>::from_iter(manifests.iter().map(Key::of_json));
    let lasts = |it: &Value| {
        let is_cleaned_up =
            words(it, "helm.sh/hook-delete-policy").any(|it| it == "hook-succeeded");
        is_hook(it)
            && (!is_cleaned_up || it["kind"] == CRD_KIND)
            && it["kind"] != "Job"
            && it["kind"] != "Pod"
            && (is_due(it, Event::Install) || is_due(it, Event::Upgrade))
    };
    before.iter().filter(move |it| lasts(it) && !listed.contains(&Key::of_json(it))).cloned()
}

/// Puts each hook in its phase, unless its author has chosen another. A Job runs once for each `revision`.
pub fn schedule(manifests: &mut [Value], event: Event, revision: &str, before: &[Value]) {
    let runs = HashMap::<_, _>::from_iter(
        before.iter().filter_map(|it| Some((Key::of_json(it), run_of(it)?))),
    );
    let has_early_hooks =
        manifests.iter().any(|it| phase(it, event).is_some_and(|phase| phase < 0));
    for manifest in manifests {
        let own = words(manifest, PHASE).find_map(|it| it.parse::<i32>().ok());
        let is_needed_first = ["Namespace", "PersistentVolume", "StorageClass"]
            .iter()
            .any(|kind| manifest["kind"] == *kind)
            || (manifest["kind"] == CRD_KIND && is_kept(manifest));
        let due = phase(manifest, event).or((has_early_hooks && is_needed_first).then_some(FIRST));
        match due {
            _ if own.is_some_and(|own| own.unsigned_abs() < OFFSET.unsigned_abs() / 2) => {}
            Some(phase) => {
                *at(manifest, &["metadata", "annotations", PHASE]) = phase.to_string().into()
            }
            None if own == Some(FIRST) => remove(manifest, &["metadata", "annotations", PHASE]),
            None => {}
        }
        let stored = runs.get(&Key::of_json(manifest)).copied();
        if phase(manifest, event).is_some() && manifest["kind"] == "Job" {
            // What `rerun` has added is no reason to run once more.
            set_run(manifest, stored.filter(|run| run.starts_with(revision)).unwrap_or(revision));
        } else if let Some(run) = stored.filter(|_| run_of(manifest).is_none()) {
            *at(manifest, &RUN) = run.into();
        } else if phase(manifest, event).is_some() && manifest["kind"] == "Pod" {
            *at(manifest, &["metadata", "annotations", RECREATE]) = "true".into();
        }
    }
}

pub fn run_of(job: &Value) -> Option<&str> {
    RUN.iter().fold(job, |it, key| &it[key]).as_str()
}

/// A Job's template cannot change, so a new run is a new Job.
pub fn set_run(job: &mut Value, run: &str) {
    *at(job, &RUN) = run.into();
    *at(job, &["metadata", "annotations", RECREATE]) = "true".into();
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(jobs: &[(&str, &str, &str)]) -> Vec<Document> {
        let job = |(name, hook, spec): &(_, _, _)| {
            format!(
                "---\n{{kind: Job, metadata: {{name: {name}, annotations: {{{HOOK}: '{hook}'}}}}, spec: {spec}}}\n"
            )
        };
        crate::input::parse("chart", String::from_iter(jobs.iter().map(job)).as_bytes())
            .unwrap()
            .documents
    }

    #[test]
    fn an_upgrade_runs_jobs_as_they_are_rendered_for_it_unless_they_hold_random_values() {
        let both = "pre-install,pre-upgrade";
        let install = |random| {
            render(&[
                ("same", both, "a"),
                ("branches", both, "a"),
                ("moves", "post-install", "a"),
                ("random", both, random),
            ])
        };
        let upgraded = render(&[
            ("same", both, "a"),
            ("branches", both, "b"),
            ("moves", "pre-upgrade", "a"),
            ("random", both, "z"),
            ("new", both, "a"),
        ]);
        let changed = changed_at_upgrade([&install("x"), &install("y")], &upgraded);
        assert_eq!(
            Vec::from_iter(changed.iter().map(|it| name(&it.value))),
            ["job/branches", "job/moves", "job/new"]
        );
    }

    #[test]
    fn a_crd_outlasts_its_hook_s_delete_policy() {
        let annotations = serde_json::json!({HOOK: "pre-install", "helm.sh/hook-delete-policy": "hook-succeeded"});
        let before = [CRD_KIND, "Secret"].map(|kind| serde_json::json!({"kind": kind, "metadata": {"name": "a", "annotations": annotations}}));
        assert_eq!(Vec::from_iter(lasting(&before, &[])), before[..1]);
    }
}
