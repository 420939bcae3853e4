//! Removing the fields that nobody states any more, or that were added by hand.

use serde_json::{Map, Value};

use super::overlay::holds;
use super::ownership::{Manager, MergedList, Owners};
use super::trail::Trail;
use crate::object::Owner;

/// `kubectl rollout restart` sets this on a pod template. Removing it would restart the pods again.
const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";

/// Whose unstated fields go.
#[derive(Clone, Copy)]
pub struct Strip<'a> {
    /// A field manager's, which include the defaults that the server will set again.
    pub manager: Option<&'a str>,
    /// Those added with kubectl.
    pub by_hand: bool,
}

impl Strip<'_> {
    /// Strips a whole object. Of its metadata, only what the manager set itself can go.
    pub fn object(self, live: &mut Value, stated: &[&Value], owners: &Owners, trail: &mut Trail) {
        let Value::Object(fields) = live else { return };
        let in_body = |key: &str| !matches!(key, "apiVersion" | "kind" | "metadata" | "status");
        self.fields(fields, stated, owners, trail, in_body);
        if let Some(Value::Object(metadata)) = fields.get_mut("metadata") {
            let (stated, owners) = (inside(stated, "metadata"), owners.field("metadata"));
            let is_stated_form =
                |key: &str| matches!(key, "labels" | "annotations" | "ownerReferences");
            trail.in_field("metadata", |trail| {
                Self { by_hand: false, ..self }.fields(
                    metadata,
                    &stated,
                    &owners,
                    trail,
                    is_stated_form,
                );
            });
        }
    }

    fn takes(self, owners: &Owners<'_>) -> bool {
        owners.are_all(|manager| self.takes_from(manager))
    }

    fn takes_from(self, manager: Manager<'_>) -> bool {
        self.manager == Some(manager.name()) || (self.by_hand && manager.is_hand())
    }

    fn fields(
        self,
        fields: &mut Map<String, Value>,
        stated: &[&Value],
        owners: &Owners<'_>,
        trail: &mut Trail,
        is_eligible: impl Fn(&str) -> bool,
    ) {
        fields.retain(|key, live| {
            !is_eligible(key)
                || trail.in_field(key, |trail| {
                    self.keeps(live, &inside(stated, key), &owners.field(key), trail)
                })
        });
    }

    /// Strips inside a value, and tells whether the value itself stays.
    fn keeps(
        self,
        live: &mut Value,
        stated: &[&Value],
        owners: &Owners,
        trail: &mut Trail,
    ) -> bool {
        if !owners.managers().any(|manager| self.takes_from(manager)) {
            return true;
        }
        let found = trail.differences.len();
        let has_rest = match (&mut *live, stated) {
            (Value::Object(fields), _) => {
                self.fields(fields, stated, owners, trail, |key| key != RESTARTED_AT);
                !fields.is_empty()
            }
            (Value::Array(items), _) if let Some(list) = owners.merged_list() => {
                self.items(items, stated, &list, trail);
                !items.is_empty()
            }
            // Such a list is owned as a whole, so a field that was dropped from one of its items
            // cannot be told from a default. Stating the list afresh settles both.
            (Value::Array(_), [only]) if self.takes(owners) => {
                if !holds(only, live, trail) {
                    trail.note(live, owners);
                    *live = (*only).clone();
                }
                true
            }
            _ => false,
        };
        let stays = has_rest || !stated.is_empty() || !self.takes(owners);
        if !stays && trail.differences.len() == found {
            trail.note(live, owners);
        }
        stays
    }

    fn items(
        self,
        items: &mut Vec<Value>,
        stated: &[&Value],
        list: &MergedList,
        trail: &mut Trail,
    ) {
        let mut stated_for: Vec<Vec<&Value>> = vec![Vec::new(); items.len()];
        for stated in stated.iter().filter_map(|stated| stated.as_array()) {
            for (item, place) in stated.iter().zip(list.pair(stated, items)) {
                place.inspect(|place| stated_for[*place].push(item));
            }
        }
        let mut stated_for = stated_for.into_iter().enumerate();
        items.retain_mut(|item| {
            let (index, stated) = stated_for.next().unwrap_or_default();
            let owners = list.owners_of(item);
            trail.in_item(index, |trail| {
                if !stated.is_empty() {
                    return self.keeps(item, &stated, &owners, trail);
                }
                // Which records own an object is not for its manifest to say.
                let goes = self.takes(&owners.of_item_itself()) && !Owner::is_one(item);
                if goes {
                    trail.note(item, &owners);
                }
                !goes
            })
        });
    }
}

fn inside<'a>(stated: &[&'a Value], key: &str) -> Vec<&'a Value> {
    stated.iter().filter_map(|value| value.get(key)).filter(|value| !value.is_null()).collect()
}
