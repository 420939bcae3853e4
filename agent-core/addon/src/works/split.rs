//! Sharing manifests out over works, so that objects stay where they are.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Result, ensure};
use kubework_api::Manifest;

use super::objects::Key;
use crate::config::go_json;

/// Each manifest also takes room in its work's status, and etcd limits the whole.
const MAX_MANIFESTS: usize = 800;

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
pub(super) fn split(
    manifests: Vec<Manifest>,
    existing: &BTreeMap<usize, &[Manifest]>,
    limit: usize,
) -> Result<BTreeMap<usize, Vec<Manifest>>> {
    let sizes = Vec::from_iter(manifests.iter().map(|manifest| go_json(&manifest.0).len()));
    for (manifest, size) in manifests.iter().zip(&sizes) {
        ensure!(
            *size <= limit,
            "{} {} has {size} bytes, and a work holds at most {limit}",
            manifest.kind(),
            manifest.name()
        );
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
        // The largest leave first, which moves the fewest.
        members.sort_by_key(|&index| Reverse(sizes[index]));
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
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::fixtures::manifest;

    type Works = BTreeMap<usize, Vec<Manifest>>;
    const LIMIT: usize = 1000;

    /// Splits ConfigMaps of some sizes, named by their index; a size of zero leaves one out.
    fn split_sizes(sizes: &[usize], before: &Works) -> Result<Works> {
        let sized = sizes.iter().enumerate().filter(|(_, size)| **size > 0).map(|(index, size)| {
            let mut object = manifest("v1", "ConfigMap", &index.to_string());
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
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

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
