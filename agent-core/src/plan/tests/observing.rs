//! What `observe` would gather in a [`World`].

use std::collections::{BTreeMap, BTreeSet};

use kubework_api::options::Adopt;
use kubework_api::{Manifest, ResourceIdentifier, ResourceMeta};
use kubework_rules::retention::{holds, is_holder, manifest_options};

use super::World;
use super::spoke::id_of;
use crate::model::address::{Address, holders_of};
use crate::model::desired::Desired;
use crate::model::digest::Digest;
use crate::model::history::History;
use crate::model::inventory::Inventory;
use crate::model::left_behind;
use crate::model::listing::Listing;
use crate::model::live::Live;
use crate::model::neighbours::{CoOwner, Dependents, Holder, Lister, Neighbours, Presence, Tenant};
use crate::model::object::Object;
use crate::model::observation::{Access, Blocker, Leaving, Listed, Observation, Target};
use crate::model::work::Work;
use crate::observe::rival;
use crate::plan::Purpose;

/// One work's view.
struct View<'a> {
    world: &'a World,
    name: &'a str,
    others: Vec<Work>,
}

impl World {
    pub fn observe(&self, name: &str) -> Observation {
        let decode = |work: &kubework_api::ManifestWork| Work::new(work.clone(), None);
        let others = self.works.iter().filter(|(other, _)| *other != name);
        let view = View { world: self, name, others: others.map(|(_, it)| decode(it)).collect() };
        let mind = self.minds.get(name);
        let mut seen = Observation {
            now: self.now,
            work: self.works.get(name).map(decode),
            spec_since: mind.map(|mind| mind.spec_since).unwrap_or_default(),
            retained: mind.map(|mind| mind.retained.clone()).unwrap_or_default(),
            record: self.record(name).cloned(),
            inventory: self.record(name).map(Inventory::of).unwrap_or_default(),
            hub_current_since: self.hub_current_since,
            edits: self.edits.count(),
            ..Observation::default()
        };
        let manifests = self.works.get(name).map_or(&[][..], |it| &it.spec.workload.manifests);
        let mut leaving =
            BTreeMap::from_iter(seen.inventory.entries.keys().map(|id| (id.clone(), None)));
        match (Purpose::of(&self.settings, &seen), &seen.work) {
            (Purpose::Maintain, Some(work)) if work.is_held() => {
                seen.blocker = view.blocker(work);
                let listed = (0..manifests.len()).map(|ordinal| view.listed(&seen, work, ordinal));
                let (listed, guesses): (Vec<_>, Vec<bool>) = listed.unzip();
                (seen.listed, seen.has_guesses) = (listed, guesses.contains(&true));
                manifests.iter().for_each(|manifest| _ = leaving.remove(&id_of(&manifest.0)));
            }
            (Purpose::TakeDown, work) if seen.record.is_some() => {
                if work.as_ref().is_some_and(Work::is_deleting) {
                    seen.dependents = view.dependents();
                }
                let options = |it: &Manifest| Some(manifest_options(it.annotations()).0);
                leaving.extend(manifests.iter().map(|it| (id_of(&it.0), options(it))));
            }
            _ => return seen,
        }
        let leaving = leaving.into_iter().map(|(id, options)| Leaving {
            live: Ok(view.live(&id)),
            neighbours: self
                .spoke
                .objects
                .get(&id)
                .map(|it| view.neighbours(&id, it))
                .unwrap_or_default(),
            history: view.history(&id),
            address: Address { id, version: "v1".into() },
            options,
        });
        seen.leaving = leaving.collect();
        seen
    }
}

impl View<'_> {
    fn live(&self, id: &ResourceIdentifier) -> Live {
        self.world.spoke.objects.get(id).cloned().map_or(Live::Absent(None), Live::Present)
    }

    fn history(&self, id: &ResourceIdentifier) -> History {
        let mind = self.world.minds.get(self.name);
        mind.and_then(|mind| mind.histories.get(id)).cloned().unwrap_or_default()
    }

    fn inventory(&self, work: &str) -> Inventory {
        self.world.record(work).map(Inventory::of).unwrap_or_default()
    }

    fn is_allowed(&self, work: &Work) -> bool {
        work.resource.spec.executor.is_none() || self.world.executors_are_allowed
    }

    fn has_standing(&self, work: &Work, id: &ResourceIdentifier) -> bool {
        let stated = || self.inventory(work.name()).entries.remove(id)?.note?.stated;
        self.is_allowed(work) || stated().is_some()
    }

    /// The other works' manifests for an object.
    fn listings(&self, id: &ResourceIdentifier) -> impl Iterator<Item = (&Work, usize)> {
        self.others.iter().filter_map(move |work| {
            let mut manifests = work.resource.spec.workload.manifests.iter();
            Some((work, manifests.position(|it| it.name() == id.name && id_of(&it.0) == *id)?))
        })
    }

    fn listed(&self, seen: &Observation, work: &Work, ordinal: usize) -> (Listed, bool) {
        let manifest = &work.resource.spec.workload.manifests[ordinal];
        let (options, bad_option) = manifest_options(manifest.annotations());
        let (id, meta) = (id_of(&manifest.0), Listed::meta_of(manifest, ordinal));
        if !self.world.spoke.serves(manifest) {
            return (
                Listed { meta, options, target: Err("its kind is not served".to_owned().into()) },
                false,
            );
        }
        let meta =
            ResourceMeta { resource: id.resource.clone(), namespace: id.namespace.clone(), ..meta };
        let rival = |(other, ordinal): (&Work, usize)| {
            let theirs = &other.resource.spec.workload.manifests[ordinal];
            let listing =
                Listing { work: other.name().into(), ordinal, digest: Digest::of(theirs) };
            let counts =
                theirs != manifest && !other.is_deleting() && self.has_standing(other, &id);
            rival(work, other, &listing, &meta).filter(|_| counts)
        };
        let is_recorded = seen.inventory.entries.get(&id).is_some_and(|entry| entry.is_known());
        let is_guess = self.world.minds.get(self.name).is_none_or(|mind| !mind.has_looked)
            && work.adopt(Some(options)) == Adopt::Always
            && work.config(&id).update_strategy.is_none()
            && !(is_recorded || self.listings(&id).next().is_some());
        let was_found =
            self.world.spoke.objects.get(&id).filter(|_| !is_recorded).and_then(|live| {
                let records = self.world.spoke.records.values();
                let owners = records.filter(|it| {
                    live.owners().iter().any(|own| Some(&own.uid) == it.metadata.uid.as_ref())
                });
                let mut entries = owners.filter_map(|it| Inventory::of(it).entries.remove(&id));
                entries.find(|entry| entry.is_of(live))?.note.map(|note| note.found)
            });
        let target = Target {
            pod_failure: None,
            live: Ok(if is_guess { Live::Absent(None) } else { self.live(&id) }),
            desired: bad_option
                .map_or_else(|| Desired::of(work, manifest, &id), |it| Err(it.to_string().into())),
            access: match self.is_allowed(work) {
                true => Access::Granted,
                false => Access::Denied { message: "not allowed".into(), may_read: false },
            },
            rivals: self.listings(&id).filter_map(rival).collect(),
            history: self.history(&id),
            was_found: was_found.unwrap_or_default(),
            has_identical_owner: false,
            binding: Default::default(),
            definition: None,
            has_autoscaler: false,
            address: Address { id: id.clone(), version: manifest.version().into() },
        };
        (Listed { meta, options, target: Ok(target) }, is_guess)
    }

    fn presence(&self, work: &str) -> Presence {
        let work = self.world.works.get(work);
        Presence::of(work.map(|work| work.metadata.deletion_timestamp.is_some()), true)
    }

    fn neighbours(&self, id: &ResourceIdentifier, live: &Object) -> Neighbours {
        let spoke = &self.world.spoke;
        let co_owner = |owner: crate::model::object::Owner| {
            let record = spoke
                .records
                .get(&owner.name)
                .filter(|it| it.metadata.uid.as_ref() == Some(&owner.uid))?;
            let work = &record.spec.manifest_work_name;
            let lists_it = self.listings(id).any(|(other, _)| other.name() == work);
            (work != self.name).then(|| CoOwner { owner, presence: self.presence(work), lists_it })
        };
        let lister = |(work, ordinal): (&Work, _)| {
            let record = self.world.record(work.name());
            let inventory = record.map(Inventory::of);
            Lister::of(
                (work, ordinal),
                record.zip(inventory.as_ref()),
                (id, live),
                self.has_standing(work, id),
            )
        };
        let holder = |address: Address| {
            let live = spoke.lasting(&address.id)?.clone();
            Some(Holder { history: self.history(&address.id), address, live })
        };
        let mut all = Neighbours {
            co_owners: live.owners().iter().cloned().filter_map(co_owner).collect(),
            ..Default::default()
        };
        if all.co_owners.is_empty() {
            all.listers = self.listings(id).map(lister).collect();
        }
        if all.co_owners.is_empty() && is_holder(id) {
            let others = self.world.keys().into_iter().filter(|work| work != self.name);
            all.tenants = others.map(|work| self.tenant(&work, id)).collect();
            let left = left_behind::objects_in(live).unwrap().into_iter();
            all.left_behind = left.map(|it| Ok(spoke.lasting(&it.id).cloned())).collect();
        }
        if live.owners().is_empty() {
            all.holders = holders_of(id).filter_map(holder).collect();
        }
        all
    }

    fn tenant(&self, name: &str, holder: &ResourceIdentifier) -> Tenant {
        let lists_inside = |work: &Work| {
            let mut ids = work.resource.spec.workload.manifests.iter().map(|it| id_of(&it.0));
            ids.any(|id| holds(holder, &id) && self.has_standing(work, &id))
        };
        Tenant {
            lists_inside: self.others.iter().any(|work| work.name() == name && lists_inside(work)),
            is_dependency: self.needs(self.name).contains(name),
            ..Tenant::new(name, self.presence(name), self.world.record(name).cloned())
        }
    }

    /// The works that one depends on, directly or not.
    fn needs(&self, name: &str) -> BTreeSet<String> {
        let (mut all, mut next) = (BTreeSet::new(), vec![name.to_owned()]);
        while let Some(name) = next.pop() {
            let work = self.world.works.get(&name).map(|work| Work::new(work.clone(), None));
            let direct = work.into_iter().flat_map(|work| work.options.depends_on);
            next.extend(direct.filter(|name| all.insert(name.clone())));
        }
        all
    }

    fn blocker(&self, work: &Work) -> Option<Blocker> {
        let unready =
            work.options.depends_on.iter().find_map(|name| match self.world.works.get(name) {
                Some(other) if other.current_condition("Ready").is_some_and(|it| it.is_true()) => {
                    None
                }
                Some(_) => Some(Blocker::NotReady(name.clone())),
                None => Some(Blocker::Missing(name.clone())),
            });
        let is_cycle = self.needs(self.name).contains(self.name);
        is_cycle.then(|| Blocker::Cycle(vec![self.name.to_owned()])).or(unready)
    }

    fn dependents(&self) -> Dependents {
        let all =
            self.others.iter().filter(|it| it.options.depends_on.iter().any(|it| it == self.name));
        let (deleting, live): (Vec<_>, Vec<_>) = all.partition(|work| work.is_deleting());
        let names = deleting.iter().map(|work| work.name().to_owned());
        Dependents {
            deleting: names.filter(|name| !self.needs(self.name).contains(name)).collect(),
            any_live: !live.is_empty(),
            last_deletion: self.world.last_deletion,
        }
    }
}
