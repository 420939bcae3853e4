//! What the agent will do about edits and deletions, as far as a cluster's works on the hub tell.

mod listing;

use std::collections::HashMap;

use kubework_api::{ManifestWork, ResourceIdentifier};

use self::listing::Listing;
pub use self::listing::{Listed, listed};
use super::{
    Content, Facts, Lister, Reason, Truth, Verdict, holds, is_holder, status, verdict,
    verdict_of_ocm,
};
use crate::kinds::Catalog;

/// One of a cluster's works, and what is about to become of it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Edit<'a> {
    /// It stays as it is, or goes on being deleted.
    None(&'a ManifestWork),
    /// It is replaced.
    Update {
        /// The work on the hub, with its status.
        old: &'a ManifestWork,
        /// Its next form.
        new: &'a ManifestWork,
    },
    /// It is deleted.
    Delete(&'a ManifestWork),
}

/// What becomes of one object that leaves a work.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Prediction {
    /// The object.
    pub object: ResourceIdentifier,
    /// Whether it stays, all the edits taken together.
    pub verdict: Verdict,
    /// What deletes it, if its own work would have left it alone.
    pub taken_by: Option<Taker>,
    /// Why kubework's agent would keep a Namespace or CRD that Open Cluster Management's deletes.
    pub overlooked: Option<Reason>,
    /// It is known to have been there before the work.
    pub was_found: bool,
    /// The work does not list it: another work's deletion of it was deferred to this one.
    pub was_deferred: bool,
}

/// What deletes an object in spite of its own work.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Taker {
    /// Another work, which owns it.
    Work(String),
    /// The deletion of its Namespace or CRD.
    Holder(ResourceIdentifier),
}

/// For each edit, the objects that leave its work, in the order of their manifests.
pub fn predict(edits: &[Edit<'_>]) -> Vec<Vec<Prediction>> {
    let forms = edits.iter().flat_map(|edit| match *edit {
        Edit::None(work) | Edit::Delete(work) => [Some(work), None],
        Edit::Update { old, new } => [Some(old), Some(new)],
    });
    let catalog = Catalog::of(forms.flatten().flat_map(|work| &work.spec.workload.manifests));
    let cluster = Cluster::of(edits.iter().map(|edit| Party::of(*edit, &catalog)).collect());

    let each = |judge: &dyn Fn(usize, &ResourceIdentifier) -> Option<Prediction>| -> Vec<Vec<_>> {
        let of_party = |(at, party): (usize, &Party<'_>)| {
            party.leaving.iter().filter_map(|object| judge(at, object)).collect()
        };
        cluster.parties.iter().enumerate().map(of_party).collect()
    };
    let contents = each(&|at, id| (!is_holder(id)).then(|| cluster.judge(at, id, &[])));
    let known: HashMap<_, _> = (contents.iter().enumerate())
        .flat_map(|(at, all)| all.iter().map(move |one| ((at, &one.object), one)))
        .collect();
    let mut predictions = each(&|at, id| match known.get(&(at, id)) {
        Some(prediction) => Some((*prediction).clone()),
        None => Some(cluster.judge(at, id, &contents)),
    });
    cluster.take_along(&mut predictions);
    predictions
}

/// A work before and after its edit.
struct Party<'a> {
    name: &'a str,
    old: Listing<'a>,
    new: Option<Listing<'a>>,
    is_deleting: bool,
    /// The Namespaces and CRDs whose deletion has passed to it.
    deferred: Vec<ResourceIdentifier>,
    leaving: Vec<ResourceIdentifier>,
}

impl<'a> Party<'a> {
    fn of(edit: Edit<'a>, catalog: &Catalog) -> Self {
        let (old, new, is_deleting) = match edit {
            Edit::None(work) => (work, None, work.metadata.deletion_timestamp.is_some()),
            Edit::Update { old, new } => (old, Some(Listing::of(new, catalog)), false),
            Edit::Delete(work) => (work, None, true),
        };
        let name = old.metadata.name.as_deref().unwrap_or_default();
        let (deferred, old) = (status::deferred_to(old), Listing::of(old, catalog));
        let mut party = Self { name, old, new, is_deleting, deferred, leaving: Vec::new() };
        let listed = party.old.objects.iter().map(|listed| &listed.id);
        let is_due = |it: &&ResourceIdentifier| party.old.find(it).is_none() && !party.uses(it);
        let all = listed.chain(party.deferred.iter().filter(is_due));
        party.leaving = all.filter(|id| !party.goes_on_listing(id)).cloned().collect();
        party
    }

    /// The spec that the agent will go by.
    fn newest(&self) -> &Listing<'a> {
        self.new.as_ref().unwrap_or(&self.old)
    }

    fn staying(&self) -> impl Iterator<Item = &ResourceIdentifier> {
        let objects = if self.is_deleting { &[][..] } else { &self.newest().objects };
        objects.iter().map(|listed| &listed.id)
    }

    fn goes_on_listing(&self, object: &ResourceIdentifier) -> bool {
        !self.is_deleting && self.newest().find(object).is_some()
    }

    fn uses(&self, holder: &ResourceIdentifier) -> bool {
        self.staying().any(|object| holds(holder, object))
    }

    /// Open Cluster Management's agent counts another work only once that has applied the object.
    fn has_standing(&self, object: &ResourceIdentifier, under_ocm: bool) -> Truth {
        let is_applied = self.old.report(object).is_applied;
        let may_apply = Truth::Unknown | self.newest().work.spec.executor.is_none();
        (may_apply & !under_ocm) | is_applied
    }

    /// Whether this work keeps another from deleting an object that both have listed.
    fn claim(&self, object: &ResourceIdentifier, under_ocm: bool) -> Truth {
        let (report, policy) = (self.old.report(object), self.newest().policy(object));
        let mut lister = Lister::new(policy, self.is_deleting);
        lister.found = report.found;
        // One that is going has a say only over what it has written.
        let has_say = Truth::Unknown | (report.is_applied || !self.is_deleting);
        lister.has_standing = self.has_standing(object, under_ocm) & has_say;
        if under_ocm {
            return lister.takes_over();
        }
        // It may still own what its spec keeps, and would then be the last to decide.
        let is_in_effect = report.was_seen.is_yes() && !self.old.options.suspend;
        let was_kept = self.old.policy(object).keeps(report.found);
        let may_own = !(is_in_effect && was_kept.is_yes());
        let keeps_as_owner = (policy.keeps(report.found) | was_kept) & may_own & Truth::Unknown;
        if self.old.find(object).or(self.newest().find(object)).is_none() {
            return Truth::Unknown;
        }
        if self.newest().find(object).is_none() {
            return keeps_as_owner | (policy.insists(report.found) & Truth::Unknown);
        }
        lister.keeps(false) | lister.takes_over() | keeps_as_owner
    }
}

struct Cluster<'a> {
    parties: Vec<Party<'a>>,
    /// The works that list each object, before or after, or did when their agent last reported.
    listers: HashMap<ResourceIdentifier, Vec<usize>>,
}

impl<'a> Cluster<'a> {
    fn of(parties: Vec<Party<'a>>) -> Self {
        let mut listers = HashMap::<_, Vec<_>>::new();
        for (at, party) in parties.iter().enumerate() {
            let listed = [&party.old].into_iter().chain(&party.new).flat_map(|it| &it.objects);
            for object in listed.map(|listed| listed.id.clone()).chain(party.old.last_reported()) {
                let known = listers.entry(object).or_default();
                known.extend((known.last() != Some(&at)).then_some(at));
            }
        }
        Self { parties, listers }
    }

    /// `contents` has each work's predictions for the objects that hold no others.
    fn judge(
        &self,
        at: usize,
        object: &ResourceIdentifier,
        contents: &[Vec<Prediction>],
    ) -> Prediction {
        let party = &self.parties[at];
        let (report, under_ocm) = (party.old.report(object), party.old.has_ocm_agent());
        let was_deferred = party.deferred.contains(object);
        let mut facts = Facts::new(object, party.newest().policy(object));
        (facts.found, facts.owned) = (report.found, report.owned);
        if was_deferred {
            facts.policy = facts.policy.for_deferred();
            let is_current = party.old.is_reported();
            (facts.found, facts.owned) = (Truth::No, Truth::Unknown | is_current);
            facts.tenants.push((party.name.to_owned(), party.uses(object).into()));
        }
        if party.new.is_some() && !was_deferred {
            facts.earlier = Some((party.old.policy(object), report.was_seen));
        }

        let others = self.listers.get(object).into_iter().flatten().filter(|other| **other != at);
        let others = Vec::from_iter(others.map(|other| &self.parties[*other]));
        let claim = |other: &&Party<'_>| (Some(other.name.into()), other.claim(object, under_ocm));
        facts.claims = others.iter().map(claim).collect();
        let is_explained = others.iter().any(|other| other.old.find(object).is_some());
        facts.claims.push((None, Truth::Unknown & (report.is_known_shared && !is_explained)));
        if is_holder(object) {
            self.look_inside(at, object, contents, &mut facts);
        }

        let ours = verdict(&facts);
        let verdict = if under_ocm { verdict_of_ocm(&facts) } else { ours.clone() };
        let overlooked = match ours {
            Verdict::Keep(why) if !verdict.stays().is_yes() && is_holder(object) => Some(why),
            _ => None,
        };
        let (object, was_found) = (object.clone(), report.found.is_yes());
        Prediction { object, verdict, taken_by: None, overlooked, was_found, was_deferred }
    }

    fn look_inside(
        &self,
        at: usize,
        holder: &ResourceIdentifier,
        contents: &[Vec<Prediction>],
        facts: &mut Facts,
    ) {
        let owner = &self.parties[at];
        let is_own = !owner.deferred.contains(holder);
        if is_own {
            let rules = owner.newest().work.spec.delete_option.iter();
            let rules = rules.flat_map(|option| option.rules_in_force());
            let named = (rules.map(|rule| (rule, Reason::Orphaned)))
                .chain(owner.staying().map(|object| (object, Reason::Listed)));
            let inside = named.filter(|(object, _)| holds(holder, object));
            facts.contents.extend(inside.map(|(id, why)| Content::named(id.clone(), why)));
        }
        for (other, (party, leaving)) in self.parties.iter().zip(contents).enumerate() {
            for Prediction { object, verdict, .. } in leaving {
                if holds(holder, object) {
                    let report = party.old.report(object);
                    // Whether it once wrote what it now only reads is a matter for `left_behind`.
                    let wrote =
                        (Truth::Unknown | report.is_applied) & !party.old.policy(object).only_reads;
                    // If another work owns it, that one sees to it.
                    let is_alone = self.listers[object].len() == 1 && !report.is_known_shared;
                    let answers_for = report.exists
                        & (wrote | (is_own && other == at))
                        & (Truth::Unknown | is_alone);
                    let controlled = report.has_controller;
                    facts.contents.extend(Content::leaving(
                        object,
                        verdict,
                        answers_for,
                        controlled,
                    ));
                }
            }
            let inside = party.staying().filter(|object| other != at && holds(holder, object));
            let uses = inside.map(|id| party.has_standing(id, owner.old.has_ocm_agent())).max();
            facts.tenants.extend(uses.map(|uses| (party.name.to_owned(), uses)));
        }
    }

    /// An object that its own work leaves alone still goes if another work deletes it, or its holder.
    fn take_along(&self, predictions: &mut [Vec<Prediction>]) {
        let mut going = HashMap::new();
        for (party, leaving) in self.parties.iter().zip(&*predictions) {
            for one in leaving.iter().filter(|one| !one.verdict.stays().is_yes()) {
                going.insert(one.object.clone(), (party.name, one.verdict.clone()));
            }
        }
        for one in predictions.iter_mut().flatten().filter(|one| one.verdict.stays().is_yes()) {
            let by_work =
                going.get(&one.object).map(|(work, it)| (Taker::Work((*work).into()), it));
            let by_holder = super::holders_of(&one.object)
                .find_map(|holder| Some((&going.get(&holder)?.1, holder)))
                .map(|(verdict, holder)| (Taker::Holder(holder), verdict));
            if let Some((taker, verdict)) = by_work.or(by_holder) {
                (one.taken_by, one.verdict) = (Some(taker), verdict.clone());
            }
        }
    }
}
