//! Turning a desired and a live object into requests, by strategy.

use std::collections::BTreeSet;

use kubework_api::names::FIELD_MANAGER;
use kubework_api::options::Additions;
use serde_json::{Value, json};

use super::{Fallbacks, Request, Verb};
use crate::fields::{self, Conceded, Difference, Merge, Place, Whose};
use crate::model::desired::{Desired, Strategy, Writer};
use crate::model::digest::Digest;
use crate::model::fault::Fault;
use crate::model::history::Stamp;
use crate::model::inventory::Note;
use crate::model::object::Object;
use crate::model::observation::Target;
use crate::model::shape::Shape;
use crate::model::statement::Statement;
use crate::model::work::Work;

/// The most fields that one message names.
pub const NAMED_FIELDS: usize = 5;

/// How an existing object would be written.
pub struct Change {
    pub request: Request,
    /// A write that has to come first, and after which the change is worked out again.
    pub preparation: Option<Request>,
    /// An update to send right before the request.
    pub takeover: Option<Value>,
    pub differences: Vec<Difference>,
    /// The places that `ignoreFields` names.
    pub ignored: Vec<Place>,
    /// The same change as a plain update, if it is an apply.
    as_update: Option<Value>,
}

pub fn stamp(work: &Work, target: &Target, desired: &Desired) -> Stamp {
    let writer = desired.strategy.writer();
    // When a work lets go of a shared object, one of those that remain has to remove the fields
    // that only it had stated. The first by name keeps track of the others for that.
    let fellows = || target.rivals.iter().filter(|rival| Some(&rival.writer) == writer.as_ref());
    let is_first = fellows().all(|rival| rival.is_idle || work.name() < rival.work.as_str());
    let rivals: Vec<Digest> =
        target.rivals.iter().filter(|_| is_first).map(|rival| rival.digest).collect();
    let is_plain = writer == Some(Writer::Update) && target.rivals.is_empty();
    Stamp {
        stated: desired.digest(),
        setting: (!is_plain).then(|| Digest::of(&(writer, is_first, rivals, &desired.salt))),
    }
}

/// How a record remembers a difference that writing does not remove.
pub fn token(desired: &Desired, difference: &Difference) -> Digest {
    Digest::of(&(difference.fingerprint, &desired.salt))
}

/// The request that creates the object, and its fallbacks.
pub fn creation(desired: &Desired) -> (Request, Fallbacks) {
    let Strategy::ServerSide { manager, force, ignored } = &desired.strategy else {
        return (Request::new(Verb::Create, desired.statement.body.clone()), Fallbacks::default());
    };
    let body = fields::server_side_creation(&desired.statement, ignored.as_ref());
    let without_patch = Some(Request::new(Verb::Create, body.clone()).by(manager));
    let request = Request::new(Verb::Apply { force: *force }, body).by(manager);
    (request, Fallbacks { without_patch, ..Fallbacks::default() })
}

/// A manifest held against one live object.
pub struct Comparison<'a> {
    pub target: &'a Target,
    pub desired: &'a Desired,
    /// What is compared: for a crowded object maybe [`Object::unowned`]. See [`Self::for_writing`].
    pub live: &'a Object,
    pub whole: &'a Object,
    pub note: &'a Note,
    pub conceded: Option<Conceded>,
    is_restated: bool,
    additions: Whose,
}

impl<'a> Comparison<'a> {
    /// With `is_restated`, the manifest or its setting is not what was last written.
    pub fn new(
        work: &Work,
        (target, desired): (&'a Target, &'a Desired),
        live: &'a Object,
        note: &'a Note,
        is_restated: bool,
    ) -> Self {
        let additions = match work.writing.additions {
            Additions::Remove => Whose::Anybodys,
            _ => Whose::Kubectls,
        };
        // Or each of a thousand works would copy a thousand references.
        let can_skip_owners = live.is_crowded()
            && matches!(desired.strategy, Strategy::Update)
            && desired.statement.body["metadata"]["ownerReferences"].is_null()
            && !(is_restated && note.stated.is_some());
        let (whole, live) = (live, if can_skip_owners { live.unowned() } else { live });
        let conceded =
            fields::concede(&desired.statement, live, note.fields.as_ref(), &note.put_back);
        Self { target, desired, live, whole, note, conceded, is_restated, additions }
    }

    /// Whether an update would change nothing, if it left alone what an earlier manifest may have stated.
    pub fn is_met(&self) -> bool {
        self.merging(|merge| fields::update(&Merge { is_restated: false, ..merge })).body
            == self.live.draft()
    }

    /// The same comparison with the whole object. `None` if this one is with that already.
    pub fn for_writing(&self) -> Option<Self> {
        (!std::ptr::eq(self.live, self.whole)).then(|| {
            let (note, live) = (self.note, self.whole);
            let conceded = fields::concede(
                &self.desired.statement,
                live,
                note.fields.as_ref(),
                &note.put_back,
            );
            Self { live, conceded, ..*self }
        })
    }

    /// The statement as it is enforced.
    pub fn statement(&self) -> &Statement {
        self.conceded.as_ref().map_or(&self.desired.statement, |conceded| &conceded.statement)
    }

    /// The record of what is stated. A value that was conceded is no longer the work's to drop, and
    /// the items of others never were.
    pub fn shape(&self) -> Shape {
        let conceded = self.conceded.as_ref().filter(|conceded| !conceded.values.is_empty());
        let values_only =
            conceded.and_then(|_| fields::concede(&self.desired.statement, self.live, None, &[]));
        Shape::of(&values_only.as_ref().map_or(&self.desired.statement, |it| &it.statement).body)
    }

    /// All that any work states for the object.
    pub fn all_stated(&self) -> Vec<&Value> {
        let others = self.target.rivals.iter().map(|rival| &rival.statement.body);
        [&self.statement().body].into_iter().chain(others).collect()
    }

    fn merging<T>(&self, merge: impl FnOnce(Merge<'_>) -> T) -> T {
        let is_update = matches!(self.desired.strategy, Strategy::Update);
        let fellows = self.target.rivals.iter();
        let fellows = fellows
            .filter(|it| is_update || Some(&it.writer) == self.desired.strategy.writer().as_ref());
        // Until the autoscaler first scales, the replicas are nobody else's and would fall to one.
        let replicas = json!({"spec": {"replicas": 0}});
        let is_handed_over = self.note.autoscaled && !fields::is_scaled(self.live);
        let others =
            fellows.map(|rival| &rival.statement.body).chain(is_handed_over.then_some(&replicas));
        let values = self.conceded.iter().flat_map(|conceded| &conceded.values);
        let conceded = values.map(|value| value.place.token()).chain(self.put_back_beside());
        merge(Merge {
            statement: self.statement(),
            others: &Vec::from_iter(others),
            live: self.live,
            is_restated: self.is_restated,
            last: self.note.fields.as_ref(),
            was_found: self.note.found,
            additions: self.additions,
            conceded: &Vec::from_iter(conceded),
        })
    }

    /// The places of additions that were put back, unless kubectl has since written there.
    fn put_back_beside(&self) -> Vec<Digest> {
        if self.note.put_back.is_empty() {
            return Vec::new();
        }
        let additions = fields::additions(&self.all_stated(), self.live).into_iter();
        let tokens = additions.filter(|found| found.is_addition).map(|found| found.place.token());
        tokens.filter(|token| self.note.put_back.contains(token)).collect()
    }

    /// `None` under the strategies that never update.
    pub fn change(&self) -> Result<Option<Change>, Fault> {
        Ok(match &self.desired.strategy {
            Strategy::CreateOnly | Strategy::ReadOnly => None,
            Strategy::Update => {
                let fields::Revision { body, differences } =
                    self.merging(|merge| fields::update(&merge));
                let request = Request::new(Verb::Update, body);
                Some(Change {
                    request,
                    differences,
                    preparation: None,
                    takeover: None,
                    ignored: Vec::new(),
                    as_update: None,
                })
            }
            Strategy::ServerSide { manager, force, ignored } => {
                let apply =
                    self.merging(|merge| fields::server_side(&merge, manager, ignored.as_ref()));
                let apply = apply.map_err(|cause| Fault::in_ignore_fields(&cause))?;
                let is_also_updated =
                    self.target.rivals.iter().any(|rival| rival.writer == Writer::Update);
                let handover = fields::handover(self.live, manager).filter(|_| !is_also_updated);
                let update = apply.without_removed_keys.or(handover);
                // Once only: some servers keep no `managedFields` at all.
                let is_first_try = self.is_restated && self.target.history.fight.is_none();
                let tracking = fields::empty_apply(self.live)
                    .filter(|_| is_first_try && self.note.fields.is_some());
                let tracking = tracking
                    .map(|body| Request::new(Verb::Apply { force: false }, body).by(manager));
                Some(Change {
                    request: Request::new(Verb::Apply { force: *force }, apply.revision.body)
                        .by(manager),
                    preparation: update.map(|body| Request::new(Verb::Update, body)).or(tracking),
                    takeover: apply.takeover,
                    differences: apply.revision.differences,
                    ignored: apply.ignored,
                    as_update: Some(apply.as_update),
                })
            }
        })
    }

    /// Worked out only for a change that is to be sent.
    pub fn fallbacks(&self, change: &Change) -> Fallbacks {
        let Change { request, as_update, .. } = change;
        let update = |body| Request::new(Verb::Update, body).by(&request.manager);
        let whole = as_update.as_ref().unwrap_or(&request.body);
        let is_insistent = request.verb != Verb::Apply { force: false };
        let obstacles = self.merging(|merge| merge.obstacles(whole, is_insistent));
        let lenient = as_update.is_none().then(|| {
            self.merging(|merge| fields::update(&Merge { additions: Whose::Nobodys, ..merge })).body
        });
        // A migration comes after the takeover, and must not undo it.
        let taken_over = change.takeover.clone().map(Object::from);
        Fallbacks {
            without_patch: as_update.clone().map(update),
            lenient: lenient.filter(|body| *body != request.body).map(update),
            obstacles,
            migration: as_update
                .as_ref()
                .and_then(|_| fields::migration(taken_over.as_ref().unwrap_or(self.live))),
        }
    }
}

/// Why this manifest must yield, if a newer work states something else for one of its fields.
pub fn overruled(target: &Target, desired: &Desired, live: Option<&Object>) -> Option<Fault> {
    let writer = desired.strategy.writer().filter(|writer| *writer != Writer::Create)?;
    let mut rivals = target
        .rivals
        .iter()
        .filter(|rival| rival.is_newer && !rival.is_idle && rival.writer == writer);
    rivals.find_map(|rival| {
        let (ours, theirs) = (&desired.statement, &rival.statement);
        let field = fields::disagreement(
            &ours.without_finalizers(),
            &theirs.without_finalizers(),
            live.map(|live| &**live),
        )
        .or_else(|| removed_by(ours, theirs))
        .or_else(|| removed_by(theirs, ours))?;
        Some(
            format!("the newer work {} states another value for {field}, and prevails", rival.work)
                .into(),
        )
    })
}

fn removed_by(remover: &Statement, setter: &Statement) -> Option<String> {
    let mut removals = remover.removals.iter();
    let (map, key) = removals.find(|(map, key)| !setter.body["metadata"][map][key].is_null())?;
    Some(format!(".metadata.{map}.{key}"))
}

pub fn other_managers(differences: &[Difference]) -> Vec<&str> {
    let all = differences.iter().flat_map(|found| &found.managers).map(String::as_str);
    Vec::from_iter(BTreeSet::from_iter(all.filter(|name| !name.starts_with(FIELD_MANAGER))))
}

/// Names the fields that differ and who set them, and never a value.
pub fn describe(differences: &[Difference], live: &Object) -> String {
    let mut fields: Vec<&str> = differences.iter().map(|found| found.field.as_str()).collect();
    fields.dedup();
    let managers = other_managers(differences);
    let by = match (&managers[..], fields::last_other_writer(live)) {
        ([], None) => String::new(),
        // Removing a field leaves no owner to name.
        ([], Some(writer)) => format!(", probably by {writer}"),
        _ => format!(" by {}", managers.join(" and ")),
    };
    format!("had {} changed{by}", crate::model::words::some_of(&fields, NAMED_FIELDS, ", "))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::address::Address;
    use crate::model::live::Live;
    use crate::model::observation::{Access, Rival};

    /// `stated` and `setting` for a Secret or ConfigMap, alone or beside another work's manifest.
    fn digests(kind: &str, strategy: Value, is_shared: bool) -> String {
        let id = json!({"resource": kind.to_lowercase() + "s", "namespace": "shop", "name": "a"});
        let metadata = json!({"namespace": "shop", "name": "a", "labels": {"old-": ""}});
        let manifest =
            json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, "data": {"a": "eA=="}});
        let work = json!({
            "metadata": {"name": "b", "uid": "u"},
            "spec": {"manifestConfigs": [{"resourceIdentifier": id, "updateStrategy": strategy}]},
        });
        let work = Work::new(serde_json::from_value(work).unwrap(), None);
        let id = serde_json::from_value(id).unwrap();
        let desired = Desired::of(&work, &manifest.into(), &id).unwrap();
        let rival = desired.strategy.writer().filter(|_| is_shared).map(|writer| Rival {
            work: "c".into(),
            digest: Digest::of_bytes(b"{}"),
            statement: desired.statement.clone(),
            writer,
            is_newer: false,
            is_idle: false,
        });
        let target = Target {
            pod_failure: None,
            address: Address { id, version: "v1".into() },
            live: Ok(Live::Absent(None)),
            desired: Ok(desired.clone()),
            access: Access::Granted,
            rivals: rival.into_iter().collect(),
            history: Default::default(),
            was_found: false,
            has_identical_owner: false,
            binding: Default::default(),
            definition: None,
            has_autoscaler: false,
        };
        let Stamp { stated, setting } = stamp(&work, &target, &desired);
        json!([stated, setting]).to_string()
    }

    /// Records store these. Another `setting` would apply every object again at an upgrade, and
    /// another `stated` would run finished Jobs again.
    #[test]
    fn stored_digests_are_those_of_the_first_release() {
        let of_type = |name: &str| json!({"type": name});
        let manager = json!({"fieldManager": "work-agent-x"});
        let applied = json!({"type": "ServerSideApply", "serverSideApply": manager});
        let pinned = [
            ("ConfigMap", of_type("Update"), false, "[270643923989279,null]"),
            ("ConfigMap", of_type("Update"), true, "[270643923989279,166746890434799]"),
            ("ConfigMap", of_type("CreateOnly"), false, "[270643923989279,114730256933301]"),
            ("ConfigMap", of_type("ReadOnly"), false, "[270643923989279,158839794724024]"),
            ("ConfigMap", of_type("ServerSideApply"), false, "[270643923989279,209282668019629]"),
            ("ConfigMap", applied.clone(), true, "[270643923989279,254705181524906]"),
            ("Secret", of_type("Update"), false, "[186966014505972,null]"),
            ("Secret", applied, false, "[186966014505972,84761426734643]"),
        ];
        for (kind, strategy, is_shared, expected) in pinned {
            assert_eq!(digests(kind, strategy.clone(), is_shared), expected, "{kind} {strategy}");
        }
    }
}
