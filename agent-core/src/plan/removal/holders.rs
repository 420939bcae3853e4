//! Keeping a Namespace or CRD from taking along something that must stay, and from being leaked.
//!
//! One that holds an object which stays for good is released for good. One that other works still
//! use is released too, but its deletion passes to one of them, and on from there, until the last
//! deletes it. So the outcome is the same in whichever order, and however far apart, works go.

use std::borrow::Cow;
use std::collections::BTreeMap;

use kubework_api::{ResourceIdentifier, ResourceMeta};
use kubework_rules::retention::{Content, Facts, Reason, Truth, Verdict, holds};
use serde_json::Value;

use super::fate::{Case, Fate, Judge};
use super::together;
use crate::model::address::is_crd;
use crate::model::inventory::{Due, Entry};
use crate::model::neighbours::{Holder, Presence, Tenant};
use crate::model::object::Object;
use crate::model::observation::{Leaving, Listed};
use crate::model::progress::Turn;
use crate::model::{deferral, left_behind};
use crate::plan::{RecordStep, record};

/// The case of a Namespace or CRD, given those of the work's other leaving objects.
pub fn case<'a>(judge: &Judge<'a>, leaving: &'a Leaving, others: &[Case<'a>]) -> Case<'a> {
    let (id, seen) = (&leaving.address.id, judge.seen);
    let inside = Vec::from_iter(others.iter().filter(|other| holds(id, other.id())));
    let mut case = judge.case(leaving, |facts| look_inside(judge, leaving, &inside, facts));
    let is_unsettled = |other: &&&Case<'_>| match other.fate {
        Fate::Open { .. } | Fate::Release { .. } | Fate::Spared => true,
        Fate::Delete | Fate::Going => case.verdict != Verdict::Delete,
        _ => false,
    };
    let unsettled = inside.iter().find(is_unsettled);
    let fate = match (&case.verdict, &case.fate, unsettled) {
        (Verdict::Keep(Reason::InUse(_)), ..) if listed_inside(judge, leaving).is_some() => {
            Fate::InUse
        }
        // Passed on, it would go after the controller that finalizes its objects.
        (Verdict::Keep(Reason::InUse(_)), ..)
            if is_crd(id)
                && seen
                    .siblings
                    .as_ref()
                    .and_then(|it| it.turn)
                    .is_some_and(|turn| turn < Turn::of(&case)) =>
        {
            Fate::waiting("waiting for the work's other parts".to_owned())
        }
        (Verdict::Keep(Reason::InUse(_)), _, Some(other)) | (_, Fate::Delete, Some(other)) => {
            match other.fate {
                // The order of deletion sees to it.
                Fate::Delete | Fate::Going => Fate::Later,
                Fate::Spared => Fate::Spared,
                _ => Fate::waiting(format!("it holds {}", other.id())),
            }
        }
        (Verdict::Keep(Reason::InUse(_)), ..) => pass_on(judge, leaving).unwrap_or(case.fate),
        _ => case.fate,
    };
    // Works pass a deletion on only after their records have said that they have left.
    case.fate = match fate {
        Fate::Defer(_) if seen.inventory.has_written_in(id) => Fate::Later,
        fate => fate,
    };
    case
}

fn look_inside(judge: &Judge<'_>, leaving: &Leaving, inside: &[&Case<'_>], facts: &mut Facts) {
    let (id, seen) = (&leaving.address.id, judge.seen);
    let Some(live) = leaving.present().filter(|live| !live.is_terminating()) else { return };
    let is_own = live.is_owned_by(judge.owner);
    let listed = listed_inside(judge, leaving);
    // A record that is deleted by hand cannot pass a deferred deletion on to the next.
    let is_lasting = seen.record.iter().all(|record| record.metadata.deletion_timestamp.is_none());
    if is_own || (listed.is_some() && !is_lasting) {
        let option = seen.work.iter().flat_map(|work| &work.resource.spec.delete_option);
        let rule = option.flat_map(|option| option.rules_in_force()).find(|rule| holds(id, rule));
        facts.contents.extend(rule.map(|rule| Content::named(rule.clone(), Reason::Orphaned)));
        facts.contents.extend(listed.map(|object| Content::named(object, Reason::Listed)));
    } else if let (Some(work), Some(_)) = (&seen.work, listed) {
        facts.tenants.push((work.name().to_owned(), Truth::Yes));
    }
    facts.contents.extend(inside.iter().filter_map(|other| judge.content(other, is_own)));

    // An object that a work has taken on again no longer counts. One that cannot be read does: its
    // API may have left with its operator, and would be waited for in vain.
    let is_still_left = |object: &Result<Option<Object>, String>| match object {
        Ok(object) => object.as_ref().is_some_and(|live| live.owners().is_empty()),
        Err(_) => true,
    };
    facts.left_behind = leaving.neighbours.left_behind.iter().any(is_still_left).into();
    let tenants = leaving.neighbours.tenants.iter();
    facts.tenants.extend(tenants.map(|tenant| (tenant.work.clone(), tenant.uses(id).into())));
}

/// An object in the holder that the work goes on listing.
fn listed_inside(judge: &Judge<'_>, holder: &Leaving) -> Option<ResourceIdentifier> {
    let (live, seen) = (holder.present()?, judge.seen);
    let is_inside = |meta: &ResourceMeta| {
        holds(&holder.address.id, &meta.identifier()) || live.defines(&meta.group, &meta.kind)
    };
    let work = seen.work.as_ref().filter(|work| !work.is_deleting())?;
    // No manifest is resolved while only the record is being taken down.
    let manifests = work.resource.spec.workload.manifests.iter().enumerate();
    let mut metas = manifests.map(|(ordinal, manifest)| match seen.listed.get(ordinal) {
        Some(listed) => Cow::Borrowed(&listed.meta),
        None => Cow::Owned(Listed::meta_of(manifest, ordinal)),
    });
    metas.find(|meta| is_inside(meta)).map(|meta| meta.identifier())
}

/// Who gets the deletion of a holder that other works use. `None` if one of them could never take it.
fn pass_on<'a>(judge: &Judge<'a>, leaving: &'a Leaving) -> Option<Fate<'a>> {
    let id = &leaving.address.id;
    let tenants = || leaving.neighbours.tenants.iter().filter(|tenant| tenant.uses(id));
    if tenants().any(|tenant| tenant.presence == Presence::Foreign || tenant.is_undecodable) {
        return None;
    }
    // Their custom resources may need what this work is about to delete after the CRD.
    if is_crd(id) && leaving.present().is_some_and(|live| live.is_owned_by(judge.owner)) {
        let awaited = tenants().find(|tenant| match tenant.presence {
            Presence::Deleting => !tenant.is_dependency && !defines_ours(judge, tenant),
            _ => together::may_follow(judge.seen).is_some(),
        });
        if let Some(Tenant { work, .. }) = awaited {
            return Some(Fate::waiting(format!("the work {work} has objects of its kind")));
        }
    }
    // The one that is likely to be the last.
    let rank = |it: &&Tenant| {
        (has_deferred(it, leaving), it.record.is_some(), it.presence == Presence::Live)
    };
    Some(match tenants().max_by_key(rank)? {
        Tenant { work, record: None, .. } => {
            Fate::waiting(format!("waiting for the work {work} to start"))
        }
        tenant => Fate::Defer(tenant),
    })
}

/// Two works that each have the other's CRD cannot both wait.
fn defines_ours(judge: &Judge<'_>, tenant: &Tenant) -> bool {
    let mut crds = tenant.inventory.entries.keys().filter(|id| is_crd(id));
    crds.any(|crd| judge.seen.inventory.has_written_in(crd))
}

pub fn has_deferred(tenant: &Tenant, holder: &Leaving) -> bool {
    let due = tenant.inventory.entries.get(&holder.address.id).and_then(|entry| entry.due.as_ref());
    matches!((due, holder.present()), (Some(Due::Deferred(uid)), Some(live)) if uid == live.uid())
}

/// The write that puts a holder's deletion on a tenant's record.
pub fn handover(tenant: &Tenant, holder: &Leaving) -> Option<RecordStep> {
    let mut inventory = tenant.inventory.clone();
    let blank = Entry { version: holder.address.version.clone(), ..Entry::default() };
    let entry = inventory.entries.entry(holder.address.id.clone()).or_insert(blank);
    entry.due = Some(Due::Deferred(holder.present()?.uid().to_owned()));
    Some(record::with_notes(tenant.record.as_ref()?, &inventory))
}

/// A holder that is being released, with what the work leaves behind in it added to its list.
pub fn marked(judge: &Judge<'_>, holder: &Case<'_>, others: &[Case<'_>]) -> Option<Value> {
    let left = others
        .iter()
        .filter(|other| holds(holder.id(), other.id()) && judge.content(other, false).is_some());
    left_behind::add(holder.leaving.present()?, left.map(|other| &other.leaving.address))
}

/// The holders that a work may yet delete and that do not list what this one leaves behind in them,
/// each as it should be.
pub fn marks<'a>(judge: &Judge<'a>, cases: &[Case<'a>]) -> Vec<(&'a Holder, Value)> {
    let mut contents = BTreeMap::<_, (&Holder, Vec<_>)>::new();
    for case in cases.iter().filter(|case| judge.content(case, false).is_some()) {
        for holder in &case.leaving.neighbours.holders {
            let (_, objects) = contents.entry(&holder.address.id).or_insert((holder, Vec::new()));
            objects.push(&case.leaving.address);
        }
    }
    // One that is leaving too is marked as it is released.
    for case in cases.iter().filter(|case| !matches!(case.fate, Fate::Out)) {
        contents.remove(case.id());
    }
    let marked = |(holder, objects): (&'a Holder, _)| {
        let may_go = !holder.live.owners().is_empty() || deferral::is_marked(&holder.live);
        Some((holder, left_behind::add(&holder.live, objects).filter(|_| may_go)?))
    };
    contents.into_values().filter_map(marked).collect()
}
