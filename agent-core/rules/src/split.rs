//! Sharing manifests out over works, so that objects stay where they are.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use kubework_api::Manifest;
use serde_json::Value;

use crate::admission::{MAX_OBJECT_BYTES, RESERVED_BYTES, STATUS_BYTES_PER_MANIFEST};
use crate::json::{group_kind, text};
use crate::kinds::{self, Scope};

/// Each manifest also takes room in its work's status, and etcd limits the whole.
const MAX_MANIFESTS: usize = 800;

/// What tells an object from the others on its cluster, whatever its API version.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    group: String,
    kind: String,
    namespace: String,
    name: String,
}

impl Key {
    /// That of a manifest's object.
    pub fn of(manifest: &Manifest) -> Self {
        Self::of_json(&manifest.0)
    }

    /// The same for a manifest as plain JSON.
    pub fn of_json(manifest: &Value) -> Self {
        let ((group, kind), metadata) = (group_kind(manifest), &manifest["metadata"]);
        let is_global =
            kinds::built_in(group, kind).is_some_and(|kind| kind.scope == Scope::Cluster);
        Self {
            group: group.to_owned(),
            kind: kind.to_owned(),
            namespace: if is_global { "" } else { text(&metadata["namespace"]) }.to_owned(),
            name: text(&metadata["name"]).to_owned(),
        }
    }
}

/// A manifest that no work can hold.
#[derive(Debug, thiserror::Error)]
#[error("{kind} {name} has {bytes} bytes, and a work holds at most {limit}")]
pub struct TooLarge {
    kind: String,
    name: String,
    bytes: usize,
    limit: usize,
}

impl TooLarge {
    /// The manifest's size.
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

/// Whether one work can hold them all, and their status.
pub fn fits(manifests: &[Manifest], limit: usize) -> bool {
    let bytes = manifests.iter().map(|it| size(&it.0)).sum::<usize>();
    // The plural is about as long as the kind.
    let names = |it: &Manifest| {
        it.api_version().len() + 2 * it.kind().len() + 3 + it.namespace().len() + it.name().len()
    };
    let status = manifests.iter().map(|it| STATUS_BYTES_PER_MANIFEST + names(it)).sum::<usize>();
    bytes <= limit && bytes + status + RESERVED_BYTES <= MAX_OBJECT_BYTES
}

/// A manifest's bytes as the hub counts them. Go's JSON escapes a few more characters.
pub fn size(manifest: &Value) -> usize {
    let escaped = |it: char| {
        if matches!(it, '<' | '>' | '&' | '\u{2028}' | '\u{2029}') { 6 } else { it.len_utf8() }
    };
    manifest.to_string().chars().map(escaped).sum()
}

/// The manifests of one work, by their index among the rendered ones.
#[derive(Default)]
struct Bin {
    members: Vec<usize>,
    bytes: usize,
    /// A work that gives objects away takes none, so that no two works wait for each other.
    overflowed: bool,
}

/// The manifests of each numbered work, in their rendered order. `existing` says what the works
/// hold now. An object moves only when its work no longer fits within `limit` bytes.
pub fn split(
    manifests: Vec<Manifest>,
    existing: &BTreeMap<usize, &[Manifest]>,
    limit: usize,
) -> Result<BTreeMap<usize, Vec<Manifest>>, TooLarge> {
    let sizes = Vec::from_iter(manifests.iter().map(|manifest| size(&manifest.0)));
    if let Some((manifest, &bytes)) = manifests.iter().zip(&sizes).find(|(_, size)| **size > limit)
    {
        return Err(TooLarge {
            kind: manifest.kind().to_owned(),
            name: manifest.name().to_owned(),
            bytes,
            limit,
        });
    }
    let bytes = |members: &[usize]| members.iter().map(|&index| sizes[index]).sum::<usize>();
    let indexes: HashMap<Key, usize> = manifests.iter().map(Key::of).zip(0..).collect();
    let still_rendered = |held: &[Manifest]| {
        Vec::from_iter(held.iter().filter_map(|old| indexes.get(&Key::of(old)).copied()))
    };
    let mut claims =
        Vec::from_iter(existing.iter().map(|(&number, held)| (number, still_rendered(held))));
    // An object in the middle of a move is in two works, and belongs to the one with room for it.
    claims.sort_by_key(|(_, members)| bytes(members) > limit);

    let mut homes = vec![None; manifests.len()];
    let (mut bins, mut moving) = (BTreeMap::new(), HashSet::new());
    for (number, mut members) in claims {
        let overflowed = bytes(&members) > limit;
        members.retain(|&index| homes[index].is_none());
        // The largest leave first, which moves the fewest. A Job that was cleaned up would run again.
        members.sort_by_key(|&index| (manifests[index].kind() == "Job", Reverse(sizes[index])));
        while bytes(&members) > limit {
            moving.insert(members.remove(0));
        }
        members.iter().for_each(|&index| homes[index] = Some(number));
        bins.insert(number, Bin { bytes: bytes(&members), members, overflowed });
    }

    // Once there are several works, each keeps a fifth free for its objects to grow into.
    let fill = if sizes.iter().sum::<usize>() <= limit { limit } else { limit - limit / 5 };
    for (index, home) in homes.iter_mut().enumerate().filter(|(_, home)| home.is_none()) {
        let has_room = |bin: &Bin| {
            !bin.overflowed && bin.bytes + sizes[index] <= fill && bin.members.len() < MAX_MANIFESTS
        };
        // While two works list an object the newer prevails, so one that moves needs a new work.
        let may_take = |number| !(moving.contains(&index) && existing.contains_key(number));
        let roomy = bins
            .iter()
            .find(|(number, bin)| has_room(bin) && may_take(*number))
            .map(|(&number, _)| number);
        let number =
            roomy.or_else(|| (0..).find(|number| !bins.contains_key(number))).unwrap_or_default();
        let bin: &mut Bin = bins.entry(number).or_default();
        bin.members.push(index);
        bin.bytes += sizes[index];
        *home = Some(number);
    }

    let mut works = BTreeMap::<_, Vec<_>>::new();
    for (manifest, number) in manifests.into_iter().zip(homes.into_iter().flatten()) {
        works.entry(number).or_default().push(manifest);
    }
    Ok(works)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    type Works = BTreeMap<usize, Vec<Manifest>>;
    const LIMIT: usize = 1000;

    /// Splits ConfigMaps of some sizes, named by their index; a size of zero leaves one out.
    fn split_sizes(sizes: &[usize], before: &Works) -> Result<Works, TooLarge> {
        let sized = sizes.iter().enumerate().filter(|(_, size)| **size > 0).map(|(index, size)| {
            let mut object = serde_json::json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": index.to_string()}});
            object["x"] = "".into();
            object["x"] = "x".repeat(size - object.to_string().len()).into();
            Manifest(object)
        });
        split(
            sized.collect(),
            &before.iter().map(|(n, held)| (*n, held.as_slice())).collect(),
            LIMIT,
        )
    }

    fn layout(works: &Works) -> String {
        let names = |held: &[Manifest]| String::from_iter(held.iter().map(Manifest::name));
        Vec::from_iter(works.iter().map(|(number, held)| format!("{number}:{}", names(held))))
            .join(" ")
    }

    #[test]
    fn objects_move_only_out_of_a_work_that_overflows() {
        let mut works = Works::new();
        for (sizes, expected) in [
            (&[500, 500][..], "0:01"),
            (&[500, 500, 400, 400, 400], "0:01 1:23 2:4"),
            (&[0, 500, 500, 500, 400], "0:1 1:23 2:4"),
            (&[0, 500, 500, 600, 400], "0:1 1:2 2:4 3:3"),
            (&[300, 0, 0, 600, 400], "0:0 2:4 3:3"),
            (&[100, 0, 0, 600, 400, 650, 400], "0:05 2:46 3:3"),
            (&[100, 0, 0, 600, 400, 0, 650], "0:0 1:6 2:4 3:3"),
        ] {
            works = split_sizes(sizes, &works).unwrap();
            assert_eq!(layout(&works), expected);
        }
    }

    #[test]
    fn an_object_over_the_limit_is_named() {
        let error = split_sizes(&[1001], &Works::new()).unwrap_err();
        assert_eq!(error.to_string(), "ConfigMap 0 has 1001 bytes, and a work holds at most 1000");
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn every_object_gets_one_home_within_the_limit_and_keeps_it(
            rounds in prop::collection::vec(prop::collection::vec(prop_oneof![Just(0), 100..=LIMIT], 8), 1..5),
        ) {
            let mut works = Works::new();
            for sizes in rounds {
                works = split_sizes(&sizes, &works).unwrap();
                prop_assert_eq!(works.values().flatten().count(), sizes.iter().filter(|size| **size > 0).count());
                prop_assert!(works.values().all(|held| held.iter().map(|m| m.0.to_string().len()).sum::<usize>() <= LIMIT));
                prop_assert_eq!(&split_sizes(&sizes, &works).unwrap(), &works);
            }
        }
    }
}
