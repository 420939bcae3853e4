//! Cutting a work that is too large into [parts](kubework_api::parts).

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow, ensure};
use kube::Resource;
use kubework_api::{Manifest, parts};
use kubework_rules::split::{self, Key, fits};
use serde_json::{Value, json};

use super::json::{at, remove};
use crate::hub::{Layout, Work};
use crate::state::revision::digest;

/// The most that the manifests of one work may have, in all its parts.
pub const MAX_WHOLE_BYTES: usize = 32 << 20;
/// What a part has of its own. The rest of its metadata is the whole work's.
const OWN_METADATA: [&str; 6] =
    ["uid", "resourceVersion", "generation", "creationTimestamp", "finalizers", "managedFields"];

/// `work` as the hub can store it in place of `old`, given the hub's `limit` on manifests.
pub fn of(work: &Work, old: Option<&Work>, limit: usize) -> Result<Layout> {
    let olds = old.map_or(Vec::new(), |old| old.stored().to_vec());
    let shares = shares(work, &olds, limit)?;
    let is_split = shares.len() > 1;
    ensure!(
        !is_split || work.json()["spec"]["deleteOption"]["ttlSecondsAfterFinished"].is_null(),
        "a work that needs several parts cannot have a TTL, which would delete them one by one; --reset=ttl removes it"
    );
    let name = work.id().name;
    let mut whole = work.without_manifests();
    remove(&mut whole, &["metadata", "annotations", parts::ANNOTATION]);
    remove(&mut whole, &["status"]);
    if is_split || olds.iter().any(Work::may_have_parts) {
        *at(&mut whole, &["metadata", "labels", parts::LABEL]) = parts::label_value(&name).into();
    }
    if is_split || olds.iter().any(|old| old.number() > 0) {
        let digests = shares
            .iter()
            .map(|(number, held)| (number, Vec::from_iter(held.iter().map(|it| digest(&it.0)))));
        let revision = digest(&json!([whole["spec"], Vec::from_iter(digests)]));
        *at(&mut whole, &["metadata", "annotations", parts::ANNOTATION]) =
            parts::annotation(&revision, shares.keys().copied()).into();
    }
    let unneeded =
        olds.iter().filter(|old| !old.is_deleting() && !shares.contains_key(&old.number()));
    let surplus =
        unneeded.map(|old| old.edited(|json| adopt_policy(json, &whole)).packed()).collect();
    let part = |(number, manifests): (usize, Vec<Manifest>)| {
        let mut json = whole.clone();
        if !manifests.is_empty() {
            *at(&mut json, &["spec", "workload", "manifests"]) =
                manifests.into_iter().map(|it| it.0).collect();
        }
        let stored = json!(olds.iter().find(|old| old.number() == number).map(Work::meta));
        let is_shared = |key: &str| {
            number == 0 && key == "finalizers" && olds.first().is_none_or(|old| old.number() == 0)
        };
        for key in OWN_METADATA.into_iter().filter(|key| !is_shared(key)) {
            match &stored[key] {
                Value::Null => remove(&mut json, &["metadata", key]),
                own => *at(&mut json, &["metadata", key]) = own.clone(),
            }
        }
        *at(&mut json, &["metadata", "name"]) = parts::name(&name, number).into();
        Work::from(json).packed()
    };
    Ok(Layout { parts: shares.into_iter().map(part).collect(), surplus })
}

/// What becomes of the objects of a part that goes is for the new form of the work to say.
fn adopt_policy(part: &mut Value, whole: &Value) {
    for path in
        [&["spec", "deleteOption"][..], &["metadata", "annotations", kubework_api::options::ADOPT]]
    {
        match path.iter().fold(whole, |it, key| &it[key]) {
            Value::Null => remove(part, path),
            new => *at(part, path) = new.clone(),
        }
    }
}

/// Refuses what no parts could hold.
pub fn check_size(manifests: &[Value], limit: usize) -> Result<()> {
    let bytes = manifests.iter().map(split::size).sum::<usize>();
    ensure!(
        bytes <= MAX_WHOLE_BYTES.max(limit),
        "the manifests have {bytes} bytes, over the limit of {} MiB for one work; make several of them",
        MAX_WHOLE_BYTES >> 20
    );
    Ok(())
}

/// The manifests of each part.
fn shares(work: &Work, olds: &[Work], limit: usize) -> Result<BTreeMap<usize, Vec<Manifest>>> {
    let listed =
        |work: &Work| Vec::from_iter(work.clone().take_manifests().1.into_iter().map(Manifest));
    let existing = BTreeMap::from_iter(
        olds.iter().filter(|old| !old.is_deleting()).map(|old| (old.number(), listed(old))),
    );
    // The hub has taken what it stores, whatever its limit is.
    let limit = existing
        .values()
        .map(|held| held.iter().map(|it| split::size(&it.0)).sum())
        .fold(limit, usize::max);
    check_size(work.manifests(), limit)?;
    // Parts come together again only with room to spare, so that objects do not move back and forth.
    let manifests = listed(work);
    // Only its own part remembers that a Job has run and was cleaned up.
    let is_job = |it: &Manifest| it.kind() == "Job";
    let is_listed = |job: &Manifest| manifests.iter().any(|it| Key::of(it) == Key::of(job));
    let has_jobs_elsewhere =
        existing.range(1..).flat_map(|(_, held)| held).any(|it| is_job(it) && is_listed(it));
    if !has_jobs_elsewhere
        && fits(&manifests, if existing.len() > 1 { limit - limit / 5 } else { limit })
    {
        return Ok([(0, manifests)].into());
    }
    let held = existing.iter().map(|(number, held)| (*number, &held[..])).collect();
    let mut shares = split::split(manifests, &held, limit)
        .map_err(|error| anyhow!("{error}; {}", raising(error.bytes())))?;
    // Part 0 has the work's name, and no work may be empty.
    if !shares.contains_key(&0) {
        let all = shares.iter().flat_map(|(number, held)| {
            held.iter().enumerate().map(move |(at, it)| (is_job(it), Reverse(*number), at))
        });
        if let Some((_, Reverse(number), at)) = all.min() {
            let moved = Vec::from_iter(shares.get_mut(&number).map(|held| held.remove(at)));
            shares.insert(0, moved);
            shares.retain(|_, held| !held.is_empty());
        }
    }
    let mut taken =
        BTreeSet::from_iter(shares.keys().copied().chain(olds.iter().map(Work::number)));
    for going in olds.iter().filter(|old| old.meta().deletion_timestamp.is_some()).map(Work::number)
    {
        if let Some((manifests, free)) =
            shares.remove(&going).zip((1..).find(|number| !taken.contains(number)))
        {
            taken.insert(free);
            shares.insert(free, manifests);
        }
    }
    Ok(shares)
}

/// How to make room for one manifest of this size.
pub fn raising(bytes: usize) -> String {
    format!(
        "raise the hub's limit (the work-hub chart's value manifestLimit), and pass --manifest-limit={}",
        bytes.next_multiple_of(1000)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: usize = 1000;

    /// Lays out ConfigMaps of some sizes, named by their index; a size of zero leaves one out.
    fn lay_out(sizes: &[usize], old: Option<&Work>) -> Layout {
        let map = |(name, size): (usize, &usize)| json!({"kind": "ConfigMap", "metadata": {"name": name.to_string()}, "x": "x".repeat(size - 51)});
        let manifests =
            Vec::from_iter(sizes.iter().enumerate().filter(|(_, size)| **size > 0).map(map));
        of(
            &json!({"metadata": {"name": "a"}, "spec": {"workload": {"manifests": manifests}}})
                .into(),
            old,
            LIMIT,
        )
        .unwrap()
    }

    fn told(works: &[Work]) -> String {
        let names = |work: &Work| {
            String::from_iter(
                work.manifests().iter().filter_map(|it| it["metadata"]["name"].as_str()),
            )
        };
        Vec::from_iter(works.iter().map(|it| format!("{}:{}", it.number(), names(it)))).join(" ")
    }

    #[test]
    fn a_work_grows_into_parts_and_shrinks_back() {
        let mut old = None;
        for (sizes, parts, surplus) in [
            (&[500, 500][..], "0:01", ""),
            (&[500, 600, 400, 700], "0:0 1:1 2:2 3:3", ""),
            (&[0, 600, 400, 700], "0:3 1:1 2:2", "3:3"),
            (&[0, 0, 400, 500], "0:3 2:2", "1:1"),
            (&[0, 0, 400, 400], "0:23", "2:2"),
        ] {
            let layout = lay_out(sizes, old.as_ref());
            assert_eq!(
                (told(&layout.parts), told(&layout.surplus)),
                (parts.to_owned(), surplus.to_owned())
            );
            old = Work::join(layout.parts);
            assert_eq!(old.as_ref().unwrap().gap(), None);
        }
    }

    #[test]
    fn a_job_stays_in_its_part() {
        let job = json!({"kind": "Job", "metadata": {"name": "j"}, "x": "x".repeat(500)});
        let map =
            |size| json!({"kind": "ConfigMap", "metadata": {"name": "m"}, "x": "x".repeat(size)});
        let work = |size| {
            Work::from(
                json!({"metadata": {"name": "a"}, "spec": {"workload": {"manifests": [map(size), job]}}}),
            )
        };
        let old = Work::join(of(&work(600), None, LIMIT).unwrap().parts);
        assert_eq!(told(&of(&work(0), old.as_ref(), LIMIT).unwrap().parts), "0:m 1:j");
        assert_eq!(told(&of(&work(450), Some(&work(0)), LIMIT).unwrap().parts), "0:j 1:m");
    }

    #[test]
    fn a_part_that_someone_has_deleted_gets_a_successor() {
        let mut parts = lay_out(&[600, 600], None).parts;
        parts[1] = parts[1]
            .edited(|it| it["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into());
        let old = Work::join(parts).unwrap();
        assert_eq!(old.gap().unwrap(), "the part a.part-1 is missing");
        assert_eq!(told(&lay_out(&[600, 600], Some(&old)).parts), "0:0 2:1");
    }
}
