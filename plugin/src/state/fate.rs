//! What becomes of an object when its manifest, or its whole work, is removed.

use std::fmt;

use kubework_api::{ManifestWork, Workload};
use kubework_rules::retention::preview::Edit;
use kubework_rules::retention::{Reason, Verdict};

use super::objects::Object;
use super::outlook::Outlook;
use crate::hub::{Work, WorkId};

/// Whether an object goes or stays, in short. [`retention`](kubework_rules::retention) has every
/// condition that a deletion depends on.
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

/// The other works of a cluster.
#[derive(Default)]
pub struct Neighbours {
    unchanged: Vec<ManifestWork>,
    /// Before and after.
    updated: Vec<(ManifestWork, ManifestWork)>,
}

impl Neighbours {
    /// Those `works` that are not among `leaving`.
    pub fn among(works: &[Work], leaving: &[WorkId]) -> Self {
        let others = works.iter().filter(|other| !leaving.contains(&other.id()));
        Self { unchanged: others.map(|other| (**other).clone()).collect(), updated: Vec::new() }
    }

    /// Takes in that the same command creates or updates another work.
    pub(crate) fn expect(&mut self, new: &Work) {
        let place = self.unchanged.iter().position(|old| old.metadata.name == new.metadata.name);
        match place.map(|place| self.unchanged.remove(place)) {
            Some(old) => self.updated.push((old, (**new).clone())),
            None => self.unchanged.push((**new).clone()),
        }
    }

    pub(super) fn edits(&self) -> impl Iterator<Item = Edit<'_>> {
        let updates = self.updated.iter().map(|(old, new)| Edit::Update { old, new });
        self.unchanged.iter().map(Edit::None).chain(updates)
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
    let listing = |objects: &mut dyn Iterator<Item = &Object<'_>>| {
        let mut work = work.clone();
        work.spec.workload =
            Workload { manifests: objects.map(|it| it.manifest.clone()).collect() };
        work
    };
    let old = listing(&mut siblings.iter().chain([object]));
    let new = listing(&mut staying.iter().filter(|other| other.id != object.id));
    let edit =
        if staying.is_empty() { Edit::Delete(&old) } else { Edit::Update { old: &old, new: &new } };
    let mut outlooks = Outlook::of(&[edit], neighbours).into_iter().flatten();
    outlooks.find(|it| it.prediction.object == object.id).map_or(Fate::Deleted, |it| Fate::of(&it))
}

impl Fate {
    fn of(outlook: &Outlook) -> Self {
        match (&outlook.prediction.verdict, outlook.overlooked()) {
            (Verdict::Keep(_), _) => Self::Kept(outlook.remark().unwrap_or_default()),
            _ if let Some(why) = outlook.likely_stays() => Self::Kept(why),
            (_, Some(inner)) => Self::DeletedWith(inner),
            (open, _) if open.reasons().contains(&Reason::FoundFirst) => Self::DeletedUnlessAdopted,
            _ => Self::Deleted,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::{objects, work};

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
            "kept (it holds an object of the work other, and is deleted once no work uses it)",
            "deleted",
            "kept (orphaned)",
            "kept (the work other also lists it)",
            "kept (read-only)",
            "deleted, unless it was there before the work",
            "kept (it holds an object of the work other, and is deleted once no work uses it)",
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
