//! What others have added to an object's body, beside what is stated.

use serde_json::Value;

use super::ownership::Owners;
use super::strip::{Strip, Whose};
use super::trail::{Difference, Trail};
use crate::model::object::Object;

/// The fields that no manifest states and that someone other than Kubernetes itself owns.
pub fn additions(stated: &[&Value], live: &Object) -> Vec<Difference> {
    let owners = Owners::of(live);
    // Most objects have none, and this spares them the walk.
    match owners.managers().any(|manager| manager.is_other() && !manager.is_cluster()) {
        true => strip(stated, live, &owners).1,
        false => Vec::new(),
    }
}

/// The object without them. A dry run of that shows which are only defaults: those come back.
pub fn without_additions(stated: &[&Value], live: &Object) -> Value {
    strip(stated, live, &Owners::of(live)).0
}

fn strip(stated: &[&Value], live: &Object, owners: &Owners<'_>) -> (Value, Vec<Difference>) {
    let (mut body, mut trail) = (live.draft(), Trail::default());
    let strip = Strip { additions: Whose::Anybodys, ..Strip::default() };
    strip.object(&mut body, stated, owners, &mut trail);
    (body, trail.differences)
}
