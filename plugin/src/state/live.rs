//! An agent's report on a dry run, as changes to show.

use kubework_api::ResourceMeta;
use kubework_api::dry_run::{Effect, Entry};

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
            Effect::Create | Effect::Replace => change(
                title,
                None,
                usize::try_from(entry.object.ordinal).ok().and_then(|at| listed.get(at)),
            ),
            _ => Change { title, before: entry.before.clone(), after: entry.after.clone() },
        }
    };
    entries.iter().map(shown).collect()
}

fn name(object: &ResourceMeta) -> String {
    let type_ = if object.kind.is_empty() { &object.resource } else { &object.kind };
    objects::name(&object.identifier(), type_)
}
