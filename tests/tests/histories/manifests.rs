//! Random, valid manifests.

use fastrand::Rng;
use kubework_tests::object;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    ConfigMap,
    Secret,
    Service,
    ServiceAccount,
    NetworkPolicy,
    Deployment,
    Widget,
}

/// `v1` lacks `spec.b`. `v2` has it, and once its schema has grown `spec.c` too.
pub fn widget_crd(group: &str, has_grown: bool) -> Value {
    let (text, number) = (json!({"type": "string"}), json!({"type": "integer"}));
    let item = json!({"type": "object", "required": ["name"], "properties": {
        "name": text, "value": text, "weight": {"type": "integer", "default": 1},
    }});
    let mut fields = json!({
        "a": number, "on": {"type": "boolean"}, "mode": {"type": "string", "default": "auto"},
        "allow": {"type": "array", "items": text},
        "tags": {"type": "array", "items": text, "x-kubernetes-list-type": "set"},
        "rules": {"type": "array", "items": item},
        "items": {"type": "array", "items": item, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]},
        "settings": {"type": "object", "additionalProperties": text},
        "nested": {"type": "object", "properties": {"x": number, "y": {"type": "integer", "default": 7}}},
    });
    let version = |name, fields: &Value| {
        let spec = json!({"type": "object", "properties": fields});
        let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
        json!({"name": name, "served": true, "storage": name == "v2", "schema": schema})
    };
    let first = version("v1", &fields);
    fields["b"] = number.clone();
    if has_grown {
        fields["c"] = number;
    }
    let mut crd = object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "",
        &format!("widgets.{group}"),
    );
    let names = json!({"kind": "Widget", "plural": "widgets"});
    crd["spec"] = json!({"group": group, "scope": "Namespaced", "names": names, "versions": [first, version("v2", &fields)]});
    crd
}

pub struct Dice<'a>(pub &'a mut Rng);

impl Dice<'_> {
    /// One of the values in a list.
    fn one(&mut self, values: Value) -> Value {
        values[self.0.usize(..values.as_array().unwrap().len())].clone()
    }

    /// The same, or half of the time nothing.
    fn maybe(&mut self, values: Value) -> Value {
        if self.0.bool() { self.one(values) } else { Value::Null }
    }

    /// Some items in some order, or nothing.
    fn list(&mut self, names: &[&str], mut item: impl FnMut(&mut Self, &str) -> Value) -> Value {
        let mut names = Vec::from_iter(names.iter().copied().filter(|_| self.0.u8(..3) > 0));
        if self.0.u8(..4) == 0 {
            self.0.shuffle(&mut names);
        }
        let items = Value::from_iter(names.into_iter().map(|name| item(self, name)));
        if self.0.u8(..5) == 0 { Value::Null } else { items }
    }

    fn texts(&mut self, keys: &[&str]) -> Value {
        let map =
            Value::from_iter(keys.iter().map(|key| (*key, self.maybe(json!(["x", "y", ""])))));
        if self.0.u8(..4) == 0 { Value::Null } else { map }
    }

    pub fn manifest(&mut self, kind: Kind, widget_version: &str, has_grown: bool) -> Value {
        let (api_version, mut body) = match kind {
            Kind::ConfigMap => ("v1", json!({"data": self.texts(&["a", "b", "c.d"])})),
            Kind::Secret => (
                "v1",
                json!({"stringData": self.texts(&["a", "b"]), "data": self.maybe(json!([{"c": "eA=="}]))}),
            ),
            Kind::Service => ("v1", self.service()),
            Kind::ServiceAccount => (
                "v1",
                json!({
                    "automountServiceAccountToken": self.maybe(json!([true, false])),
                    "imagePullSecrets": self.list(&["a", "b"], |_, name| json!({"name": name})),
                }),
            ),
            Kind::NetworkPolicy => ("networking.k8s.io/v1", self.policy()),
            Kind::Deployment => ("apps/v1", self.deployment()),
            Kind::Widget => {
                (widget_version, self.widget(widget_version.ends_with("v2"), has_grown))
            }
        };
        (body["apiVersion"], body["kind"]) = (api_version.into(), format!("{kind:?}").into());
        body["metadata"] =
            json!({"labels": self.texts(&["l", "m"]), "annotations": self.texts(&["n"])});
        without_nulls(body)
    }

    fn service(&mut self) -> Value {
        let mut port = |dice: &mut Self, name: &str| {
            let (port, protocol) = match name {
                "http" => (dice.one(json!([80, 8080])), dice.maybe(json!(["TCP"]))),
                "dns" => (json!(53), Value::Null),
                _ => (json!(53), json!("UDP")),
            };
            json!({"name": name, "port": port, "protocol": protocol, "targetPort": dice.maybe(json!([9000, "web"]))})
        };
        let ports = Some(self.list(&["http", "dns", "udp"], &mut port))
            .filter(|ports| ports.get(0).is_some());
        json!({"spec": {
            "ports": ports.unwrap_or_else(|| json!([port(self, "http")])),
            "selector": self.texts(&["app", "tier"]),
            "sessionAffinity": self.maybe(json!(["None", "ClientIP"])),
            "publishNotReadyAddresses": self.maybe(json!([true, false])),
        }})
    }

    fn policy(&mut self) -> Value {
        let rule = |dice: &mut Self, name: &str| {
            let peer = json!({"podSelector": {"matchLabels": {"app": name}}});
            json!({"from": dice.maybe(json!([[peer]])), "ports": dice.maybe(json!([[{"port": 80}], [{"port": 53, "protocol": "UDP"}]]))})
        };
        json!({"spec": {
            "podSelector": {"matchLabels": self.texts(&["app", "tier"])},
            "ingress": self.list(&["a", "b"], rule),
            "egress": self.maybe(json!([[{}], []])),
        }})
    }

    fn container(&mut self, name: &str) -> Value {
        let variable = |dice: &mut Self, name: &str| {
            let field = json!({"fieldRef": {"fieldPath": "metadata.name"}});
            dice.one(json!([{"name": name, "value": "1"}, {"name": name, "value": ""}, {"name": name, "valueFrom": field}]))
        };
        let probes = json!([{"tcpSocket": {"port": 80}}, {"httpGet": {"port": 80}, "periodSeconds": 3}, {"exec": {"command": ["true"]}}]);
        let amounts = json!([{"cpu": 0.5}, {"cpu": "250m", "memory": "1024Mi"}, {}]);
        json!({
            "name": name, "image": self.one(json!(["app:1", "app:2", "app:latest"])),
            "args": self.maybe(json!([[], ["a"], ["a", "b"]])),
            "env": self.list(&["A", "B", "C"], variable),
            "ports": self.maybe(json!([[{"containerPort": 80}], [{"containerPort": 81, "name": "web"}, {"containerPort": 80}]])),
            "livenessProbe": self.maybe(probes), "resources": {"requests": self.maybe(amounts)},
            "stdin": self.maybe(json!([true, false])),
        })
    }

    fn deployment(&mut self) -> Value {
        let volume = |dice: &mut Self, name: &str| {
            let mut volume = dice.one(json!([{"emptyDir": {}}, {"configMap": {"name": "c"}}, {"secret": {"secretName": "s", "defaultMode": 256}}]));
            volume["name"] = name.into();
            volume
        };
        let mut containers = vec![self.container("app")];
        containers.extend(self.0.bool().then(|| self.container("side")));
        let tolerations = json!([[{"operator": "Exists"}], [{"key": "a", "operator": "Exists", "effect": "NoSchedule"}], [{"key": "a", "operator": "Exists"}]]);
        let pod = json!({
            "containers": containers, "volumes": self.list(&["v", "w"], volume), "tolerations": self.maybe(tolerations),
            "nodeSelector": self.texts(&["zone", "disk"]), "hostPID": self.maybe(json!([true, false])),
            "securityContext": self.maybe(json!([{}, {"runAsUser": 0}, {"runAsNonRoot": true, "fsGroup": 2}])),
        });
        let strategies = json!([{"type": "Recreate"}, {"type": "RollingUpdate"}, {"rollingUpdate": {"maxSurge": 2}}]);
        json!({"spec": {
            "replicas": self.maybe(json!([0, 2, 3])), "minReadySeconds": self.maybe(json!([0, 5])),
            "strategy": self.maybe(strategies), "selector": {"matchLabels": {"app": "a"}},
            "template": {"metadata": {"labels": {"app": "a"}, "annotations": self.texts(&["n"])}, "spec": pod},
        }})
    }

    fn widget(&mut self, is_v2: bool, has_grown: bool) -> Value {
        let item = |dice: &mut Self, name: &str| json!({"name": name, "value": dice.maybe(json!(["x", "y"])), "weight": dice.maybe(json!([0, 2]))});
        json!({"spec": {
            "a": self.maybe(json!([0, 1, 2])), "on": self.maybe(json!([true, false])), "mode": self.maybe(json!(["manual", ""])),
            "b": is_v2.then(|| self.maybe(json!([1, 2]))), "c": (is_v2 && has_grown).then(|| self.one(json!([1, 2]))),
            "allow": self.maybe(json!([[], ["a"], ["b", "a"]])), "tags": self.list(&["s", "t"], |_, name| json!(name)),
            "rules": self.list(&["p", "q"], item), "items": self.list(&["p", "q", "r"], item),
            "settings": self.texts(&["a", "b"]), "nested": self.maybe(json!([{}, {"x": 1}, {"y": 1}])),
        }})
    }
}

fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            let stated = fields.into_iter().filter(|(_, value)| !value.is_null());
            stated.map(|(key, value)| (key, without_nulls(value))).collect()
        }
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}
