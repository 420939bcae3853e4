//! Turning a wish and a live object into requests, by strategy.

use serde_json::Value;

use super::{Request, Verb};
use crate::digest::Digest;
use crate::fields::{self, Cleanup, Difference};
use crate::memory::Stamp;
use crate::object::Object;
use crate::observation::{Fault, Rival, Strategy, Target, Wish, Work, Writer};
use crate::statement::Statement;

/// The most fields that one message names.
const NAMED_FIELDS: usize = 5;

/// How an existing object would be written.
pub struct Change {
    pub request: Request,
    pub fallback: Option<Request>,
    /// An update that has to come first.
    pub preparation: Option<Value>,
    pub differences: Vec<Difference>,
}

pub fn stamp(work: &Work, target: &Target, wish: &Wish) -> Stamp {
    let writer = wish.strategy.writer();
    // When a work lets go of a shared object, one of those that remain has to remove the fields
    // that only it had stated. The first by name keeps track of the others for that.
    let fellows = || target.rivals.iter().filter(|rival| Some(&rival.writer) == writer.as_ref());
    let is_first = fellows().all(|rival| rival.is_idle || work.name() < rival.work.as_str());
    let rivals: Vec<Digest> =
        target.rivals.iter().filter(|_| is_first).map(|rival| rival.digest).collect();
    let is_plain = writer == Some(Writer::Update) && target.rivals.is_empty();
    Stamp {
        stated: Digest::of(&(&wish.statement.body, &wish.statement.removals, &wish.salt)),
        setting: (!is_plain).then(|| Digest::of(&(writer, is_first, rivals, &wish.salt))),
    }
}

/// How a record remembers a difference that writing does not remove.
pub fn token(wish: &Wish, difference: &Difference) -> Digest {
    Digest::of(&(difference.fingerprint, &wish.salt))
}

/// The differences of an object that the other agent applied which are only zero values that the
/// server does not store, such as `hostNetwork: false`. Otherwise only a write would show that.
pub fn unstored_zeros(target: &Target, wish: &Wish, live: &Object) -> Vec<Digest> {
    let tokens = |wish: &Wish| -> Vec<Digest> {
        let change = change(target, wish, live, false).ok().flatten();
        change
            .iter()
            .flat_map(|change| &change.differences)
            .map(|found| token(wish, found))
            .collect()
    };
    let real = tokens(&Wish { statement: wish.statement.without_zeros(), ..wish.clone() });
    tokens(wish).into_iter().filter(|token| !real.contains(token)).collect()
}

/// The request that creates the object, and its fallback.
pub fn creation(wish: &Wish) -> (Request, Option<Request>) {
    let Strategy::ServerSide { manager, force, ignored } = &wish.strategy else {
        return (Request::new(Verb::Create, wish.statement.body.clone()), None);
    };
    let body = fields::server_side_creation(&wish.statement, ignored.as_ref());
    let fallback = Request::new(Verb::Create, body.clone()).by(manager);
    (Request::new(Verb::Apply { force: *force }, body).by(manager), Some(fallback))
}

/// `None` under the strategies that never update. With `restated`, the manifest or its setting
/// is not what was last written.
pub fn change(
    target: &Target,
    wish: &Wish,
    live: &Object,
    restated: bool,
) -> Result<Option<Change>, Fault> {
    let bodies = |keep: &dyn Fn(&Rival) -> bool| -> Vec<&Value> {
        target
            .rivals
            .iter()
            .filter(|rival| keep(rival))
            .map(|rival| &rival.statement.body)
            .collect()
    };
    Ok(match &wish.strategy {
        Strategy::CreateOnly | Strategy::ReadOnly => None,
        Strategy::Update => {
            let others = bodies(&|_| true);
            let revise = |hand_edits| {
                fields::update(
                    &wish.statement,
                    &others,
                    live,
                    Cleanup { dropped: restated, hand_edits },
                )
            };
            let strict = revise(true);
            // What kubectl added may be a field that cannot be unset, such as a claim's volume.
            let lenient = (!strict.differences.is_empty()).then(|| revise(false).body);
            Some(Change {
                fallback: lenient
                    .filter(|body| *body != strict.body)
                    .map(|body| Request::new(Verb::Update, body)),
                request: Request::new(Verb::Update, strict.body),
                preparation: None,
                differences: strict.differences,
            })
        }
        Strategy::ServerSide { manager, force, ignored } => {
            let others = bodies(&|rival| Some(&rival.writer) == wish.strategy.writer().as_ref());
            let apply = fields::server_side(
                &wish.statement,
                &others,
                live,
                manager,
                ignored.as_ref(),
                restated,
            )
            .map_err(|cause| Fault::in_ignore_fields(&cause))?;
            let is_also_updated = target.rivals.iter().any(|rival| rival.writer == Writer::Update);
            let handover = || fields::handover(live, manager).filter(|_| !is_also_updated);
            Some(Change {
                request: Request::new(Verb::Apply { force: *force }, apply.revision.body)
                    .by(manager),
                fallback: Some(Request::new(Verb::Update, apply.as_update).by(manager)),
                preparation: apply.without_removed_keys.or_else(handover),
                differences: apply.revision.differences,
            })
        }
    })
}

/// Why this manifest must yield, if a newer work states something else for one of its fields.
pub fn overruled(target: &Target, wish: &Wish, live: Option<&Object>) -> Option<Fault> {
    let writer = wish.strategy.writer().filter(|writer| *writer != Writer::Create)?;
    let mut rivals = target
        .rivals
        .iter()
        .filter(|rival| rival.is_newer && !rival.is_idle && rival.writer == writer);
    rivals.find_map(|rival| {
        let (ours, theirs) = (&wish.statement, &rival.statement);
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

/// Names the fields that differ and who set them, and never a value.
pub fn describe(differences: &[Difference], live: &Object) -> String {
    let mut fields: Vec<&str> = differences.iter().map(|found| found.field.as_str()).collect();
    fields.dedup();
    let mut managers: Vec<&str> =
        differences.iter().flat_map(|found| &found.managers).map(String::as_str).collect();
    managers.retain(|name| !name.starts_with(kubework_api::names::FIELD_MANAGER));
    managers.sort_unstable();
    managers.dedup();
    let by = match (&managers[..], fields::last_other_writer(live)) {
        ([], None) => String::new(),
        // Removing a field leaves no owner to name.
        ([], Some(writer)) => format!(", probably by {writer}"),
        _ => format!(" by {}", managers.join(" and ")),
    };
    format!("had {} changed{by}", crate::words::some_of(&fields, NAMED_FIELDS, ", "))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::address::Address;
    use crate::cache::Sighting;
    use crate::observation::Access;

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
        let wish = Wish::of(&work, &manifest.into(), &id).unwrap();
        let rival = wish.strategy.writer().filter(|_| is_shared).map(|writer| Rival {
            work: "c".into(),
            digest: Digest::of_bytes(b"{}"),
            statement: wish.statement.clone(),
            writer,
            is_newer: false,
            is_idle: false,
        });
        let target = Target {
            address: Address { id, version: "v1".into() },
            live: Ok(Sighting::Absent(None)),
            wish: Ok(wish.clone()),
            access: Access::Granted,
            rivals: rival.into_iter().collect(),
            history: Default::default(),
            was_found: false,
            binds_late: false,
        };
        let Stamp { stated, setting } = stamp(&work, &target, &wish);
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
