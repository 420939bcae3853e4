//! Changing the pod template in a manifest of any kind.

use serde_json::{Map, Value, json};

/// Where Pods, CronJobs and all other workloads have a pod's spec.
const SPECS: [&str; 3] = ["/spec/template/spec", "/spec/jobTemplate/spec/template/spec", "/spec"];

/// A pod's spec.
pub(crate) struct Pod<'a>(&'a mut Map<String, Value>);

impl<'a> Pod<'a> {
    pub(crate) fn of(manifest: &'a mut Value) -> Option<Self> {
        // Operators' own kinds have `spec.containers` too, and mean something else by it.
        let is_pod = manifest["apiVersion"] == "v1" && manifest["kind"] == "Pod";
        let has_containers = |at: &&&str| {
            (is_pod || **at != "/spec")
                && manifest.pointer(at).is_some_and(|spec| spec["containers"].is_array())
        };
        let at = SPECS.iter().find(has_containers)?;
        manifest.pointer_mut(at)?.as_object_mut().map(Self)
    }

    pub(crate) fn set(&mut self, field: &str, value: Value) {
        self.0.insert(field.to_owned(), value);
    }

    /// Init containers too.
    pub(crate) fn containers(&mut self) -> impl Iterator<Item = &mut Value> {
        let lists = self
            .0
            .iter_mut()
            .filter(|(key, _)| matches!(key.as_str(), "containers" | "initContainers"));
        lists.filter_map(|(_, list)| list.as_array_mut()).flatten().filter(|it| it.is_object())
    }

    /// Sets a variable in every container's environment.
    pub(crate) fn set_variable(&mut self, name: &str, value: &str) {
        for container in self.containers() {
            put(&mut container["env"], "name", json!({"name": name, "value": value}));
        }
    }

    /// Adds a volume, and mounts it in every container.
    pub(crate) fn mount(&mut self, volume: Value, folder: &str) {
        for container in self.containers() {
            let mount = json!({"name": volume["name"], "mountPath": folder});
            put(&mut container["volumeMounts"], "mountPath", mount);
        }
        put(self.0.entry("volumes").or_insert(Value::Null), "name", volume);
    }
}

/// Puts an item in a list, in the place of one with the same `key`.
fn put(list: &mut Value, key: &str, item: Value) {
    match list.as_array_mut() {
        Some(items) => match items.iter_mut().find(|old| old[key] == item[key]) {
            Some(old) => *old = item,
            None => items.push(item),
        },
        None => *list = json!([item]),
    }
}
