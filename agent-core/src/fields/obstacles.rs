//! Unstated fields that cannot stand beside stated ones, like a second port of one name, or the
//! defaults of a rolling update beside `type: Recreate`. The server's refusal says which those are.

use serde_json::Value;

use super::ownership::{Manager, Owners, inside};
use super::trail::{Place, Trail};

/// So many of others' additions are tried one by one, before all go together.
const MOST_TRIED_ALONE: usize = 4;

/// A field that the server has refused.
pub struct Refused<'a> {
    /// Such as `spec.ports[1].name`.
    pub field: &'a str,
    /// Another item of its list has the same value.
    pub is_duplicate: bool,
}

/// The unstated fields and items of a body that may go if they are in the way, in the body's order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Obstacles(Vec<Obstacle>);

#[derive(Clone, Debug, PartialEq)]
struct Obstacle {
    /// The map or list that holds it, as the server names it and as a JSON pointer.
    holder: (String, String),
    slot: Slot,
    /// Someone else put it there, so no default takes its place.
    is_addition: bool,
}

#[derive(Clone, Debug, PartialEq)]
enum Slot {
    Field(String),
    Item(usize),
}

type MayGo<'a> = &'a dyn Fn(&Place, &Owners<'_>) -> bool;

impl Obstacles {
    pub(super) fn of(body: &Value, stated: &[&Value], owners: &Owners, may_go: MayGo) -> Self {
        let (mut found, mut trail) = (Self::default(), Trail::default());
        let fields = body.as_object().into_iter().flatten();
        for (key, value) in fields.filter(|(key, _)| !["metadata", "status"].contains(&&***key)) {
            let (stated, owners) = (inside(stated, key), owners.field(key));
            trail.in_field(key, |trail| {
                found.collect(value, &stated, &owners, &extend("", key), may_go, trail);
            });
        }
        found
    }

    fn collect(
        &mut self,
        value: &Value,
        stated: &[&Value],
        owners: &Owners,
        pointer: &str,
        may_go: MayGo,
        trail: &mut Trail,
    ) {
        let holder = (trail.field().trim_start_matches('.').to_owned(), pointer.to_owned());
        let mut visit = |slot, step: &str, value, stated: &[&Value], owners, trail: &mut Trail| {
            if !stated.is_empty() {
                self.collect(value, stated, &owners, &extend(pointer, step), may_go, trail);
            } else if may_go(trail.place(), &owners) {
                let is_addition = Owners::managers(&owners).any(Manager::is_other);
                self.0.push(Obstacle { holder: holder.clone(), slot, is_addition });
            }
        };
        match value {
            Value::Object(fields) => {
                for (key, value) in fields {
                    let (slot, stated) = (Slot::Field(key.clone()), inside(stated, key));
                    trail.in_field(key, |it| {
                        visit(slot, key, value, &stated, owners.field(key), it)
                    });
                }
            }
            Value::Array(items) if let Some(list) = owners.merged_list() => {
                for (at, (item, stated)) in
                    items.iter().zip(list.stated_for(items, stated)).enumerate()
                {
                    trail.in_item(at, &list.selector(item), |it| {
                        visit(
                            Slot::Item(at),
                            &at.to_string(),
                            item,
                            &stated,
                            list.owners_of(item),
                            it,
                        );
                    });
                }
            }
            _ => {}
        }
    }

    /// Bodies without those that stand right beside a refused field, the one that loses least first.
    pub fn cleared(&self, body: &Value, refused: &[Refused<'_>]) -> Vec<Value> {
        let beside =
            Vec::from_iter(self.0.iter().filter(|it| refused.iter().any(|by| it.is_beside(by))));
        let without = |goes: &dyn Fn(&Obstacle) -> bool| {
            let mut cleared = body.clone();
            // From the end, so that the positions of the others hold.
            for obstacle in beside.iter().rev().filter(|it| !it.is_addition || goes(it)) {
                match (cleared.pointer_mut(&obstacle.holder.1), &obstacle.slot) {
                    (Some(Value::Object(fields)), Slot::Field(key)) => _ = fields.remove(key),
                    (Some(Value::Array(items)), Slot::Item(at)) => _ = items.remove(*at),
                    _ => {}
                }
            }
            cleared
        };
        let additions = beside.iter().filter(|it| it.is_addition).take(MOST_TRIED_ALONE);
        let mut bodies = vec![without(&|_| false)];
        bodies.extend(additions.map(|one| without(&|it| it == *one)));
        bodies.push(without(&|_| true));
        bodies.dedup();
        bodies.retain(|cleared| cleared != body);
        bodies
    }
}

impl Obstacle {
    fn is_beside(&self, refused: &Refused<'_>) -> bool {
        let Some(rest) = refused.field.strip_prefix(&self.holder.0) else { return false };
        match self.slot {
            Slot::Field(_) => rest.is_empty() || rest.rfind('.') == Some(0),
            Slot::Item(_) => {
                refused.is_duplicate && rest.starts_with('[') && rest.matches('.').count() < 2
            }
        }
    }
}

fn extend(pointer: &str, step: &str) -> String {
    format!("{pointer}/{}", step.replace('~', "~0").replace('/', "~1"))
}
