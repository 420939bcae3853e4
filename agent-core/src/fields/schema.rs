//! Whether a CRD knows a field.

use serde_json::Value;

use crate::model::object::items;

/// Whether the CRD's schema for a version has the field, which is written like `.spec.items[0].a`.
/// A key with a dot in it is not found.
pub fn declares(crd: &Value, version: &str, field: &str) -> bool {
    let Some(version) = items(&crd["spec"]["versions"]).iter().find(|it| it["name"] == version)
    else {
        return false;
    };
    let mut schema = &version["schema"]["openAPIV3Schema"];
    // The server prunes metadata by rules of its own.
    for step in field.split(['.', '[']).skip(1).map(|step| (step != "metadata").then_some(step)) {
        schema = match step {
            None => return false,
            Some(index) if index.ends_with(']') => &schema["items"],
            Some(key) if schema["properties"][key].is_object() => &schema["properties"][key],
            Some(_) if schema["x-kubernetes-preserve-unknown-fields"] == true => {
                return !field.contains(".metadata.");
            }
            Some(_) => &schema["additionalProperties"],
        };
    }
    schema.is_object()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_field_is_declared_by_name_as_an_entry_or_as_anything() {
        let list = json!({"items": {"properties": {"a": {}}}});
        let open = json!({"x-kubernetes-preserve-unknown-fields": true});
        let spec = json!({"properties": {"list": list, "map": {"additionalProperties": {}}, "open": open}});
        let schema = json!({"openAPIV3Schema": {"properties": {"spec": spec}}});
        let crd = json!({"spec": {"versions": [{"name": "v1", "schema": schema}]}});
        for field in [".spec.list[2].a", ".spec.map.x", ".spec.open.x.y"] {
            assert!(declares(&crd, "v1", field) && !declares(&crd, "v2", field), "{field}");
        }
        for field in [".spec.b", ".spec.list[0].b", ".spec.map.x.y", ".spec.open.metadata.x"] {
            assert!(!declares(&crd, "v1", field), "{field}");
        }
    }
}
