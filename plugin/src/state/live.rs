//! An agent's report on a dry run, as changes to show.

use kubework_api::dry_run::{Effect, Entry};
use kubework_api::secrets::Reference;
use kubework_api::{ResourceIdentifier, ResourceMeta};
use kubework_rules::retention::holds;

use super::changes::{Change, change};
use super::objects;
use crate::hub::Work;

/// The changes of `work`. The agent judges one work at a time, and knows nothing of the `others` that are
/// sent with it.
pub fn changes(work: &Work, entries: &[Entry], others: &[&Work]) -> Vec<Change> {
    let listed = objects::of(work);
    let elsewhere =
        Vec::from_iter(others.iter().map(|other| (other.id().name, objects::of(other))));
    let shown = |entry: &Entry| {
        let (id, mut remarks) = (entry.object.identifier(), entry.remarks.clone());
        let taker = elsewhere.iter().find(|(_, all)| all.iter().any(|it| it.id == id));
        let verb = match (entry.effect, taker) {
            (Effect::Delete, Some((other, _))) => {
                remarks.push(format!("the work {other} lists it"));
                "release"
            }
            (Effect::Create, _) => "create",
            (Effect::Change, _) => "change",
            (Effect::Adopt, _) => "adopt",
            (Effect::Replace, _) => "replace",
            (Effect::Delete, _) => "delete",
            (Effect::Release, _) => "release",
            (Effect::Refuse, _) => "refuse",
            _ => "cannot tell about",
        };
        let remarks =
            if remarks.is_empty() { String::new() } else { format!(" ({})", remarks.join("; ")) };
        let title = format!("{verb} {}{remarks}", name(&entry.object));
        match entry.effect {
            Effect::Create | Effect::Replace => {
                change(title, None, listed.iter().find(|it| is_about(entry, it)))
            }
            _ => Change { title, before: entry.before.clone(), after: entry.after.clone() },
        }
    };
    entries.iter().map(shown).collect()
}

/// The agent has judged each part by itself: it took a move for a release and an adoption, and missed the
/// Namespaces and CRDs that another part brings.
pub fn reconcile_parts(entries: &mut Vec<Entry>, old: Option<&Work>, new: &Work) {
    let (before, after) = (old.map(|old| objects::of(old)).unwrap_or_default(), objects::of(new));
    let created = Vec::from_iter(after.iter().filter(|it| {
        entries.iter().any(|entry| entry.effect == Effect::Create && is_about(entry, it))
    }));
    entries.retain_mut(|entry| {
        let listed = after.iter().find(|it| is_about(entry, it));
        let needed = listed.and_then(|it| created.iter().find(|holder| holds(&holder.id, &it.id)));
        match (entry.effect, needed) {
            (Effect::Delete | Effect::Release, _) => return listed.is_none(),
            (Effect::Adopt, _) if before.iter().any(|it| is_about(entry, it)) => {
                (entry.effect, entry.remarks) = (Effect::Change, Vec::new());
                return entry.before != entry.after;
            }
            (Effect::Refuse, Some(holder)) => {
                (entry.effect, entry.remarks) =
                    (Effect::Create, vec![format!("not checked, since {} comes first", holder.id)])
            }
            _ => {}
        }
        true
    });
}

/// The agent cannot try data that is not on the hub yet, which `is_new` tells by a reference's name.
pub fn excuse_secrets(entries: &mut Vec<Entry>, work: &Work, is_new: impl Fn(&str) -> bool) {
    for object in objects::of(work)
        .iter()
        .filter(|it| Reference::of(&it.manifest.0).is_some_and(|it| is_new(&it.name)))
    {
        entries.retain(|entry| !is_about(entry, object) || entry.effect == Effect::Refuse);
        let ResourceIdentifier { resource, namespace, name, .. } = object.id.clone();
        let meta = ResourceMeta {
            kind: "Secret".to_owned(),
            resource,
            namespace,
            name,
            ..ResourceMeta::default()
        };
        entries.push(Entry::new(
            meta,
            Effect::Change,
            ["not checked, since its new data is not on the hub yet".to_owned()],
        ));
    }
}

/// By kind where the agent gives one, since a plural may be a guess here.
fn is_about(entry: &Entry, object: &objects::Object<'_>) -> bool {
    let (told, manifest) = (&entry.object, object.manifest);
    told.identifier() == object.id
        || ((&*told.group, &*told.kind, &*told.name)
            == (manifest.group(), manifest.kind(), manifest.name())
            && ["", manifest.namespace()].contains(&&*told.namespace))
}

fn name(object: &ResourceMeta) -> String {
    let type_ = if object.kind.is_empty() { &object.resource } else { &object.kind };
    objects::name(&object.identifier(), type_)
}
