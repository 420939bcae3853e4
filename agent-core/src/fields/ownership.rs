//! Who owns which field, read from `metadata.managedFields`.

use std::collections::HashMap;

use kubework_api::names::FIELD_MANAGER;
use serde_json::{Map, Value};

use crate::model::object::{items, text};
use crate::model::shape::may_be_default;

/// One entry of `managedFields`.
#[derive(Clone, Copy, Debug)]
pub struct Manager<'a>(&'a Value);

impl<'a> Manager<'a> {
    pub fn name(self) -> &'a str {
        text(&self.0["manager"])
    }

    /// Whether a person edited the object with kubectl. Scaling a workload whose manifest leaves
    /// the replicas open goes through a subresource, and is no such edit.
    pub fn is_hand(self) -> bool {
        self.name().starts_with("kubectl") && text(&self.0["subresource"]).is_empty()
    }

    /// Whether it is anyone but this agent, under any of its names.
    pub fn is_other(self) -> bool {
        !self.name().starts_with(FIELD_MANAGER) && self.name() != crate::model::left_behind::MANAGER
    }

    /// Whether it is a part of Kubernetes, or wrote through a subresource such as `scale`.
    pub fn is_cluster(self) -> bool {
        const COMPONENTS: [&str; 5] =
            ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "k3s"];
        self.is_subresource() || COMPONENTS.contains(&self.name())
    }

    pub fn is_subresource(self) -> bool {
        !text(&self.0["subresource"]).is_empty()
    }

    /// Whether it keeps stating its fields, by server-side apply.
    pub fn applies(self) -> bool {
        self.0["operation"] == "Apply"
    }
}

/// Whether someone other than the agent has last set the object's replicas through `scale`.
pub fn is_scaled(object: &Value) -> bool {
    Owners::of(object).field("spec").field("replicas").managers().any(Manager::is_subresource)
}

/// Whether `manager` owns any field of the object.
pub fn is_written_by(object: &Value, manager: &str) -> bool {
    items(&object["metadata"]["managedFields"]).iter().any(|entry| entry["manager"] == manager)
}

/// The managers that own the object's `spec` itself, which whoever creates a custom resource does.
pub fn creators(object: &Value) -> Vec<&str> {
    Owners::of(object).field("spec").of_item_itself().managers().map(Manager::name).collect()
}

/// The manager, other than the agent, that changed the object last.
pub fn last_other_writer(object: &Value) -> Option<&str> {
    let entries = items(&object["metadata"]["managedFields"]).iter();
    let others = entries.filter(|entry| {
        entry["subresource"] != "status" && !Manager(entry).name().starts_with(FIELD_MANAGER)
    });
    others.max_by_key(|entry| text(&entry["time"])).map(|entry| Manager(entry).name())
}

type Node<'a> = (Manager<'a>, &'a Map<String, Value>);

/// The managers that own one field or something inside it.
#[derive(Clone, Debug, Default)]
pub struct Owners<'a> {
    nodes: Vec<Node<'a>>,
    /// The field lies inside a list or map that is owned as a whole.
    inherited: bool,
}

impl<'a> Owners<'a> {
    /// The owners of a whole object.
    pub fn of(object: &'a Value) -> Self {
        let entries = items(&object["metadata"]["managedFields"]).iter();
        let nodes =
            entries.filter_map(|entry| Some((Manager(entry), entry["fieldsV1"].as_object()?)));
        Self { nodes: nodes.filter(|(_, fields)| !fields.is_empty()).collect(), inherited: false }
    }

    pub fn field(&self, key: &str) -> Self {
        if self.nodes.iter().all(|(_, fields)| fields.is_empty()) {
            return self.inherit();
        }
        let key = format!("f:{key}");
        let child = |(manager, fields): &Node<'a>| Some((*manager, fields.get(&key)?.as_object()?));
        Self { nodes: self.nodes.iter().filter_map(child).collect(), inherited: false }
    }

    /// The owners of anything inside a value that is owned as a whole.
    pub fn inherit(&self) -> Self {
        Self { nodes: self.nodes.clone(), inherited: true }
    }

    pub fn is_inherited(&self) -> bool {
        self.inherited
    }

    /// The owners of each item, if this is a list whose items are owned one by one.
    pub fn merged_list(&self) -> Option<MergedList<'a>> {
        let mut list: Option<MergedList<'a>> = None;
        for (manager, fields) in &self.nodes {
            for (selector, inside) in *fields {
                let Some((form @ ("k" | "v"), json)) = selector.split_once(':') else { continue };
                let (Ok(identity), Some(inside)) =
                    (serde_json::from_str::<Value>(json), inside.as_object())
                else {
                    continue;
                };
                let list = list.get_or_insert_with(|| MergedList {
                    keys: identity
                        .as_object()
                        .filter(|_| form == "k")
                        .map(|keys| keys.keys().cloned().collect()),
                    owners: HashMap::new(),
                });
                list.owners.entry(identity.to_string()).or_default().push((*manager, inside));
            }
        }
        list
    }

    /// Those who put a list's item there, without those who only set a field in it.
    pub fn of_item_itself(&self) -> Self {
        let holds_item = |(_, fields): &&Node<'a>| fields.is_empty() || fields.contains_key(".");
        Self { nodes: self.nodes.iter().filter(holds_item).copied().collect(), inherited: false }
    }

    /// Nobody asked for the field: the server or an admission webhook filled it in.
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    /// Whether the field has owners, and all of them pass the test.
    pub fn are_all(&self, test: impl Fn(Manager<'a>) -> bool) -> bool {
        !self.is_empty() && self.managers().all(test)
    }

    pub fn managers(&self) -> impl Iterator<Item = Manager<'a>> {
        self.nodes.iter().map(|(manager, _)| *manager)
    }
}

/// A list whose items are told apart by key fields, or by their whole value.
pub struct MergedList<'a> {
    keys: Option<Vec<String>>,
    owners: HashMap<String, Vec<Node<'a>>>,
}

impl<'a> MergedList<'a> {
    /// The fields that tell items apart, unless it is their whole value.
    pub fn keys(&self) -> Option<&[String]> {
        self.keys.as_deref()
    }

    fn identity(&self, item: &Value) -> String {
        let Some(keys) = &self.keys else { return item.to_string() };
        let present = keys.iter().filter_map(|key| Some((key.clone(), item.get(key)?.clone())));
        present.collect::<Value>().to_string()
    }

    /// The item's name in `managedFields`.
    pub fn selector(&self, item: &Value) -> String {
        format!("{}:{}", if self.keys.is_some() { 'k' } else { 'v' }, self.identity(item))
    }

    pub fn owners_of(&self, item: &Value) -> Owners<'a> {
        let nodes = self.owners.get(&self.identity(item)).cloned().unwrap_or_default();
        Owners { nodes, inherited: false }
    }

    /// For each live item, its counterparts in those of the `stated` values that are lists.
    pub fn stated_for<'s>(&self, items: &[Value], stated: &[&'s Value]) -> Vec<Vec<&'s Value>> {
        let mut stated_for = vec![Vec::new(); items.len()];
        for stated in stated.iter().filter_map(|stated| stated.as_array()) {
            for (item, place) in stated.iter().zip(self.pair(stated, items)) {
                place.inspect(|place| stated_for[*place].push(item));
            }
        }
        stated_for
    }

    /// For each item of `from`, the position of its counterpart in `to`. No two share one.
    pub fn pair(&self, from: &[Value], to: &[Value]) -> Vec<Option<usize>> {
        let mut taken = vec![false; to.len()];
        from.iter()
            .map(|item| {
                let found = (0..to.len()).find(|&at| !taken[at] && self.is_same(item, &to[at]))?;
                taken[found] = true;
                Some(found)
            })
            .collect()
    }

    fn is_same(&self, one: &Value, other: &Value) -> bool {
        let Some(keys) = &self.keys else { return one == other };
        keys.iter().all(|key| match (&one[key], &other[key]) {
            (Value::Null, value) | (value, Value::Null) => may_be_default(key, value),
            (one, other) => one == other,
        })
    }
}

/// What each of the `stated` maps has under a key.
pub fn inside<'a>(stated: &[&'a Value], key: &str) -> Vec<&'a Value> {
    stated.iter().filter_map(|value| value.get(key)).filter(|value| !value.is_null()).collect()
}
