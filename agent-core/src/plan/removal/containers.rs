//! Keeping a Namespace or CRD from taking along something that must stay.

use std::collections::BTreeMap;
use std::time::Duration;

use kubework_api::{PropagationPolicy, ResourceIdentifier};
use serde_json::Value;

use super::Fate;
use crate::address::{contains, is_container};
use crate::backoff::later;
use crate::left_behind;
use crate::object::{Object, Owner};
use crate::observation::{Container, Leaving, Observation};

/// Works that are deleted together reach the agent one by one. A container is not given up for
/// good, for the sake of the other works, before they have had this long to follow.
const TOGETHER: Duration = Duration::from_secs(3);

/// The fate of a container that would by itself be deleted.
pub(super) fn fate<'a>(
    seen: &Observation,
    container: &Leaving,
    live: &'a Object,
    others: &[(&Leaving, Fate<'_>)],
) -> Fate<'a> {
    let is_inside = |object: &ResourceIdentifier| contains(&container.address.id, object);
    let inside = || others.iter().filter(|(other, _)| is_inside(&other.address.id));
    let option = seen.work.as_ref().and_then(|work| work.resource.spec.delete_option.as_ref());
    let selective =
        option.filter(|option| option.propagation_policy == PropagationPolicy::SelectivelyOrphan);
    let must_stay = (container.shelters && later(seen.spec_since, TOGETHER) <= seen.now)
        || selective.is_some_and(|option| option.orphaning_rules().iter().any(is_inside))
        || seen.listed.iter().any(|listed| {
            is_inside(&listed.meta.identifier())
                || live.defines(&listed.meta.group, &listed.meta.kind)
        })
        || inside().any(|(_, fate)| fate.is_kept());
    if must_stay {
        return Fate::Release { live, heir: None, kept: true };
    }
    let open = inside().find(|(_, fate)| matches!(fate, Fate::Open { .. }));
    let held = match open {
        Some((other, _)) => other.address.id.to_string(),
        None if container.shelters => "an object of another work".to_owned(),
        None => return Fate::Delete(live),
    };
    Fate::Open { why: format!("it holds {held}"), is_error: false }
}

/// A container that is being released, with what the work leaves behind in it added to its list.
pub(super) fn marked(
    seen: &Observation,
    container: &Leaving,
    live: &Object,
    others: &[(&Leaving, Fate<'_>)],
) -> Option<Value> {
    let id = Some(&container.address.id).filter(|id| is_container(id))?;
    let left = others.iter().filter(|(other, fate)| {
        fate.is_kept() && contains(id, &other.address.id) && seen.parts_with(other)
    });
    left_behind::add(live, left.map(|(other, _)| &other.address))
}

/// The containers that do not list yet what this work leaves behind in them, and as they should be.
pub(super) fn marks<'a>(seen: &'a Observation, owner: &Owner) -> Vec<(&'a Container, Value)> {
    // Such a one is marked as it is released.
    let is_leaving_too = |container: &Container| {
        container.live.owners().iter().all(|other| other == owner)
            && seen.leaving.iter().any(|leaving| leaving.address.id == container.address.id)
    };
    let mut contents = BTreeMap::<_, (&Container, Vec<_>)>::new();
    for leaving in &seen.leaving {
        for container in leaving.containers.iter().filter(|container| !is_leaving_too(container)) {
            let (_, objects) =
                contents.entry(&container.address.id).or_insert((container, Vec::new()));
            objects.push(&leaving.address);
        }
    }
    let marked = |(container, objects): (&'a Container, _)| {
        Some((container, left_behind::add(&container.live, objects)?))
    };
    contents.into_values().filter_map(marked).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::address::containers_of;
    use crate::cache::Sighting;
    use crate::plan::tests::id;

    #[test]
    fn other_works_get_a_moment_to_follow_before_their_namespace_is_given_up() {
        let live = Object::from(json!({}));
        let fate_after = |seconds, shelters| {
            let container = Leaving {
                address: containers_of(&id("a")).next().unwrap(),
                live: Ok(Sighting::Present(live.clone())),
                options: None,
                claim: None,
                shelters,
                bygone_owners: Vec::new(),
                containers: Vec::new(),
                history: Default::default(),
            };
            let now = jiff::Timestamp::from_second(seconds).unwrap();
            fate(&Observation { now, ..Observation::default() }, &container, &live, &[])
        };
        assert!(matches!(fate_after(0, false), Fate::Delete(_)));
        assert!(matches!(fate_after(2, true), Fate::Open { is_error: false, .. }));
        assert!(matches!(fate_after(3, true), Fate::Release { kept: true, .. }));
    }
}
