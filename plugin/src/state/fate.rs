//! What becomes of an object when its manifest, or its whole work, is removed.

use std::fmt;

use kubework_api::conditions::{self, APPLIED, READY, Stage};
use kubework_api::options::{Adopt, WorkOptions};
use kubework_api::{Condition, ManifestWork, ResourceIdentifier, UpdateStrategyType};

use super::objects::{self, Object};
use crate::hub::{Work, WorkId};

/// Whether an object goes or stays.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It is deleted.
    Deleted,
    /// Only the cluster knows whether it was there before the work.
    DeletedUnlessAdopted,
    /// Open Cluster Management's agent deletes it, and so this, which was meant to stay.
    DeletedWith(String),
    /// It stays, for this reason.
    Kept(String),
}

impl fmt::Display for Fate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Deleted => write!(f, "deleted"),
            Self::DeletedUnlessAdopted => write!(f, "deleted, unless it was there before the work"),
            Self::DeletedWith(inner) => {
                write!(f, "deleted by Open Cluster Management's agent, and with it {inner}")
            }
            Self::Kept(why) => write!(f, "kept ({why})"),
        }
    }
}

/// The objects that the other works of a cluster list.
#[derive(Default)]
pub struct Neighbours(Vec<Listed>);

struct Listed {
    object: ResourceIdentifier,
    work: String,
    is_read_only: bool,
    is_applied: bool,
    has_executor: bool,
}

impl Neighbours {
    /// The objects of those `works` that are neither among `leaving` nor already on their way out.
    pub fn among(works: &[Work], leaving: &[WorkId]) -> Self {
        let others =
            works.iter().filter(|other| !leaving.contains(&other.id()) && !other.is_deleting());
        let listed = others.flat_map(|other| {
            objects::of(other).into_iter().map(|object| Listed {
                is_read_only: object.strategy(&other.spec) == UpdateStrategyType::ReadOnly,
                is_applied: object
                    .status
                    .and_then(|status| conditions::find(&status.conditions, APPLIED))
                    .is_some_and(Condition::is_true),
                has_executor: other.spec.executor.is_some(),
                work: other.id().name,
                object: object.id,
            })
        });
        Self(listed.collect())
    }
}

/// The fate of `object`, one of `siblings`, under the newest form of its work.
pub fn of(
    object: &Object<'_>,
    siblings: &[Object<'_>],
    work: &ManifestWork,
    neighbours: &Neighbours,
) -> Fate {
    of_removed(object, siblings, &[], work, neighbours)
}

/// Like [`of`], when the work goes on to list the objects that are `staying`.
pub fn of_removed(
    object: &Object<'_>,
    siblings: &[Object<'_>],
    staying: &[Object<'_>],
    work: &ManifestWork,
    neighbours: &Neighbours,
) -> Fate {
    let spec = &work.spec;
    if object.strategy(spec) == UpdateStrategyType::ReadOnly {
        return Fate::Kept("read-only".to_owned());
    }
    if spec.orphans(&object.id) {
        return Fate::Kept("orphaned".to_owned());
    }
    // Our agent is known by its stages.
    let is_other_agent =
        work.condition(APPLIED).is_some() && work.condition(READY).and_then(Stage::of).is_none();
    // Ours alone spares what another work has yet to apply, and not if that work's executor may not.
    let counting = || {
        neighbours
            .0
            .iter()
            .filter(|other| other.is_applied || !(is_other_agent || other.has_executor))
    };
    if let Some(other) = counting().find(|other| other.object == object.id && !other.is_read_only) {
        return Fate::Kept(format!("the work {} also lists it", other.work));
    }
    let is_held = |inner: &ResourceIdentifier| holds(&object.id, inner);
    let orphan = siblings.iter().find(|inner| is_held(&inner.id) && spec.orphans(&inner.id));
    let held = (orphan.map(|inner| format!("the orphaned {inner}")))
        .or_else(|| {
            let other = counting().find(|other| is_held(&other.object))?;
            Some(format!("an object of the work {}", other.work))
        })
        .or_else(|| staying.iter().find(|inner| is_held(&inner.id)).map(Object::to_string));

    match held {
        Some(held) if is_other_agent => return Fate::DeletedWith(held),
        Some(held) => return Fate::Kept(format!("it holds {held}")),
        None if is_other_agent => return Fate::Deleted,
        None => {}
    }
    let of_work = || WorkOptions::parse(work.annotation_pairs()).unwrap_or_default().adopt;
    match object.options().adopt.unwrap_or_else(of_work) {
        Adopt::Always => Fate::Deleted,
        Adopt::Keep | Adopt::Never => Fate::DeletedUnlessAdopted,
    }
}

/// Whether deleting `outer` would take `inner` along.
fn holds(outer: &ResourceIdentifier, inner: &ResourceIdentifier) -> bool {
    match (outer.group.as_str(), outer.resource.as_str()) {
        ("", "namespaces") => inner.namespace == outer.name,
        ("apiextensions.k8s.io", "customresourcedefinitions") => {
            outer.name.split_once('.') == Some((&inner.resource, &inner.group))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::work;

    #[test]
    fn each_reason_to_stay_is_told() {
        let this = work(
            "
metadata: {name: this}
spec:
  deleteOption:
    propagationPolicy: SelectivelyOrphan
    selectivelyOrphans: {orphaningRules: [{resource: secrets, namespace: a, name: orphan}]}
  manifestConfigs:
  - {resourceIdentifier: {resource: secrets, namespace: c, name: 'read*'}, updateStrategy: {type: ReadOnly}}
  workload:
    manifests:
    - {apiVersion: v1, kind: Namespace, metadata: {name: a}}
    - {apiVersion: v1, kind: Namespace, metadata: {name: b}}
    - {apiVersion: v1, kind: Namespace, metadata: {name: c}}
    - {apiVersion: v1, kind: Secret, metadata: {namespace: a, name: orphan}}
    - {apiVersion: v1, kind: Secret, metadata: {namespace: b, name: shared}}
    - {apiVersion: v1, kind: Secret, metadata: {namespace: c, name: readonly}}
    - {apiVersion: v1, kind: Secret, metadata: {namespace: c, name: x, annotations: {kubework.dev/adopt: keep}}}
    - {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: cats.pets.io}}",
        );
        let other = work(
            "
metadata: {name: other}
spec:
  manifestConfigs:
  - {resourceIdentifier: {resource: namespaces, name: c}, updateStrategy: {type: ReadOnly}}
  workload:
    manifests:
    - {apiVersion: v1, kind: Secret, metadata: {namespace: b, name: shared}}
    - {apiVersion: v1, kind: Namespace, metadata: {name: c}}
    - {apiVersion: pets.io/v1, kind: Cat, metadata: {name: tom}}",
        );
        let neighbours = Neighbours::among(&[this.clone(), other], &[this.id()]);
        let objects = objects::of(&this);
        let fates: Vec<String> = objects
            .iter()
            .map(|object| of(object, &objects, &this, &neighbours).to_string())
            .collect();
        let expected = [
            "kept (it holds the orphaned a/secret/orphan)",
            "kept (it holds an object of the work other)",
            "deleted",
            "kept (orphaned)",
            "kept (the work other also lists it)",
            "kept (read-only)",
            "deleted, unless it was there before the work",
            "kept (it holds an object of the work other)",
        ];
        assert_eq!(fates, expected);
    }

    #[test]
    fn a_work_that_may_never_apply_an_object_does_not_keep_it() {
        let sharing = |name: &str, spec: &str, status: &str| {
            let manifest = "{apiVersion: v1, kind: Namespace, metadata: {name: a}}";
            work(&format!(
                "{{metadata: {{name: {name}}}, spec: {{workload: {{manifests: [{manifest}]}}, {spec}}}, status: {{{status}}}}}"
            ))
        };
        let applied = "conditions: [{type: Applied, status: 'True', reason: A, message: '', lastTransitionTime: '2020-01-01T00:00:00Z'}]";
        let has_applied = format!(
            "resourceStatus: {{manifests: [{{resourceMeta: {{ordinal: 0, kind: Namespace, name: a}}, {applied}}}]}}"
        );
        let executor =
            "executor: {subject: {type: ServiceAccount, serviceAccount: {namespace: a, name: b}}}";
        // An Applied with no Ready beside it is the mark of Open Cluster Management's agent.
        for (own_status, spec, status, is_kept) in [
            ("", "", "", true),
            ("", executor, "", false),
            ("", executor, &has_applied, true),
            (applied, "", "", false),
            (applied, "", &has_applied, true),
        ] {
            let (this, other) = (sharing("this", "", own_status), sharing("other", spec, status));
            assert_eq!((this.fault(), other.fault()), (None, None));
            let objects = objects::of(&this);
            let fate = of(&objects[0], &objects, &this, &Neighbours::among(&[other], &[]));
            assert_eq!(matches!(fate, Fate::Kept(_)), is_kept, "{own_status}; {spec}; {status}");
        }
    }
}
