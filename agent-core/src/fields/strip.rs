//! Removing unstated fields by who owns them.

use serde_json::{Map, Value};

use super::mismatch::holds;
use super::ownership::{Manager, MergedList, Owners, inside};
use super::trail::{Place, Trail};
use crate::model::object::Owner;

/// `kubectl rollout restart` sets this on a pod template. Removing it would restart the pods again.
const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";

/// Whose additions to an object's body go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Whose {
    #[default]
    Nobodys,
    Kubectls,
    /// Those of all but Kubernetes' own components.
    Anybodys,
}

/// Which unstated fields go.
#[derive(Clone, Copy, Default)]
pub struct Strip<'a> {
    /// A field manager's, which include the defaults that the server will set again.
    pub manager: Option<&'a str>,
    pub additions: Whose,
    /// Says where nothing goes, whoever owns it.
    pub spares: Option<&'a dyn Fn(&Place) -> bool>,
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
                Self { additions: Whose::Nobodys, ..self }.fields(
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
        self.manager == Some(manager.name())
            || match self.additions {
                Whose::Nobodys => false,
                Whose::Kubectls => manager.is_hand(),
                Whose::Anybodys => manager.is_other() && !manager.is_cluster(),
            }
    }

    fn spares(self, trail: &Trail) -> bool {
        self.spares.is_some_and(|spares| spares(trail.place()))
    }

    fn note(live: &Value, owners: &Owners<'_>, trail: &mut Trail) {
        trail.note(live, owners).is_addition =
            owners.are_all(Manager::is_other) && !owners.managers().any(Manager::is_hand);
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
        if !owners.managers().any(|manager| self.takes_from(manager)) || self.spares(trail) {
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
                // Whatever else is wrong with it is a difference in a stated field.
                if holds(live, only) && !holds(only, live) {
                    Self::note(live, owners, trail);
                    *live = (*only).clone();
                }
                true
            }
            _ => false,
        };
        let stays = has_rest || !stated.is_empty() || !self.takes(owners);
        if !stays && trail.differences.len() == found {
            Self::note(live, owners, trail);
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
        let mut stated_for = list.stated_for(items, stated).into_iter().enumerate();
        items.retain_mut(|item| {
            let (index, stated) = stated_for.next().unwrap_or_default();
            let owners = list.owners_of(item);
            trail.in_item(index, &list.selector(item), |trail| {
                if !stated.is_empty() {
                    return self.keeps(item, &stated, &owners, trail);
                }
                // Which records own an object is not for its manifest to say.
                let goes = self.takes(&owners.of_item_itself())
                    && !Owner::is_one(item)
                    && !self.spares(trail);
                if goes {
                    Self::note(item, &owners, trail);
                }
                !goes
            })
        });
    }
}
