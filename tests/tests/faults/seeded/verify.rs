//! Compares both clusters with the model.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use kubework_tests::condition;
use serde_json::Value;

use super::model::Model;
use super::snapshot::{Snapshot, elements, text, texts};
use super::spec::{Adopt, Executor};
use super::universe::{self, Id, PROTECTED};

/// What must hold at every moment: no object was deleted without cause.
pub fn nothing_is_lost(model: &Model, now: &Snapshot) -> Result<()> {
    for id in universe::all() {
        let (kept, live) = (model.oracle.kept_uid(id), now.uid(id));
        ensure!(kept.is_none() || kept == live, "{id:?} was deleted: {kept:?} became {live:?}");
    }
    Ok(())
}

/// What must hold once things are quiet.
pub fn converged(model: &Model, now: &Snapshot) -> Result<()> {
    let wanted = Vec::from_iter(model.works.keys());
    for (what, found) in [("works", &now.works), ("records", &now.records)] {
        let strays = found.iter().filter(|(name, _)| !wanted.contains(name));
        ensure!(
            found.keys().eq(model.works.keys()),
            "the {what} are {:?}, not {wanted:?}: {}",
            found.keys(),
            Value::from_iter(strays.map(|(_, stray)| stray["status"].clone()))
        );
    }
    for name in wanted {
        let (work, record) = (&now.works[name], &now.records[name]);
        check_status(model, now, name).with_context(|| format!("{name}: {}", work["status"]))?;
        check_record(model, now, name).with_context(|| {
            format!("{name}: {} {}", record["metadata"]["annotations"], record["status"])
        })?;
    }
    universe::all().try_for_each(|id| {
        check_object(model, now, id).with_context(|| format!("{id:?}: {:?}", now.objects.get(&id)))
    })
}

fn check_object(model: &Model, now: &Snapshot, id: Id) -> Result<()> {
    let is_listed = model.works.values().any(|work| work.lists(id));
    let Some(live) = now.objects.get(&id) else {
        ensure!(!is_listed, "it is missing");
        return Ok(());
    };
    ensure!(!live.is_terminating(), "its deletion hangs");
    if model.is_written(id) {
        let version = model.content(id).version.to_string();
        ensure!(*live.version() == version, "its version should be {version}");
    } else if !live.is_deferred() {
        ensure!(model.oracle.may_stay(id), "it has leaked");
    }
    if live.is_deferred() {
        let mut tenants = model.works.iter().filter(|(_, work)| work.uses(id));
        let is_named = |work| deferred_to(&now.works[work]).any(|name| name == id.name);
        ensure!(tenants.any(|(work, _)| is_named(work)), "no work that uses it is to delete it");
    }
    check_owners(model, now, id)
}

fn check_owners(model: &Model, now: &Snapshot, id: Id) -> Result<()> {
    let (mut must, mut may) = (BTreeSet::new(), BTreeSet::new());
    for (name, work) in &model.works {
        let keeps_found = work.adopt != Adopt::Always;
        let is_kept = work.orphans(id) || (keeps_found && model.oracle.was_found_by(id, name));
        if work.writes(id) && !is_kept && id != PROTECTED {
            may.insert(name.as_str());
            must.extend((!keeps_found || !model.oracle.may_be_found(id)).then_some(name.as_str()));
        }
    }
    let owners = now.owners_of(id);
    ensure!(must.is_subset(&owners), "its owners are {owners:?}, and should include {must:?}");
    ensure!(owners.is_subset(&may), "its owners are {owners:?}, and should be among {may:?}");
    Ok(())
}

fn check_record(model: &Model, now: &Snapshot, name: &str) -> Result<()> {
    let (spec, status) = (&model.works[name], &now.records[name]["status"]);
    let recorded = elements(&status["appliedResources"]);
    for id in spec.objects.iter().filter(|id| spec.lists(**id)) {
        let uid = now.uid(*id);
        ensure!(recorded.iter().any(|it| it["uid"].as_str() == uid), "it should list {id:?}");
    }
    let may_list = |id: Id| spec.objects.contains(&id) || spec.uses(id);
    for name in texts(&status["appliedResources"], "name") {
        ensure!(universe::all().any(|id| id.name == name && may_list(id)), "it still lists {name}");
    }
    ensure!(status["evictionStartTime"].is_null(), "it is being evicted");
    Ok(())
}

fn check_status(model: &Model, now: &Snapshot, name: &str) -> Result<()> {
    let (spec, work) = (&model.works[name], &now.works[name]);
    let says = |type_, status| {
        let found = condition(work, type_);
        found["status"] == status && found["observedGeneration"] == work["metadata"]["generation"]
    };
    if spec.executor == Executor::Powerless {
        ensure!(says("Ready", "False"), "it should not be Ready");
        return Ok(());
    }
    for type_ in ["Applied", "Available", "Ready"] {
        ensure!(says(type_, "True"), "it should be {type_} for its generation");
    }
    let reported =
        elements(&work["status"]["resourceStatus"]["manifests"]).iter().map(|manifest| {
            let version = &manifest["statusFeedback"]["values"][0]["fieldValue"]["string"];
            (text(&manifest["resourceMeta"]["name"]), Some(version))
        });
    let live = spec.objects.iter().map(|id| (id.name, now.objects.get(id).map(|it| it.version())));
    ensure!(reported.eq(live), "its manifests or their feedback are out of date");
    let has_adopted = |id: &Id| spec.writes(*id) && model.oracle.was_found_by(*id, name);
    let may_have_adopted = |id: &Id| model.oracle.may_be_found(*id);
    match says("Adopted", "True") {
        true => ensure!(spec.objects.iter().any(may_have_adopted), "it has adopted nothing"),
        false => ensure!(!spec.objects.iter().any(has_adopted), "it should say what it adopted"),
    }
    for holder in deferred_to(work) {
        let is_deferred = now.objects.iter().any(|(id, it)| id.name == holder && it.is_deferred());
        ensure!(is_deferred, "the deletion of {holder} is not deferred");
    }
    Ok(())
}

/// The names in a work's condition `DeletionDeferred`.
fn deferred_to(work: &Value) -> impl Iterator<Item = &str> {
    let message = text(&condition(work, "DeletionDeferred")["message"]);
    let holders = message.split_once(": ").into_iter().flat_map(|(_, all)| all.split(", "));
    holders.filter_map(|holder| holder.rsplit(' ').next())
}
