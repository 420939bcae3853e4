//! What a Namespace or CRD says of the objects that works have left behind in it.
//!
//! Once such an object is on no record, nothing else would keep its holder's owner from deleting
//! it. The list is on the holder so that it outlasts a change of owner or hub, and so that an
//! addition fails a deletion that was decided without it.

use std::collections::BTreeSet;

use kubework_api::ResourceIdentifier;
use kubework_api::names::LEFT_BEHIND_ANNOTATION;
use serde_json::Value;

use super::address::Address;
use super::object::Object;

/// Not the agent's usual field manager, whose fields go when a manifest does not state them.
pub const MANAGER: &str = "kubework-keeper";
const MOST_NAMED: usize = 100;
const UNTOLD: &str = "*";

/// The objects, or `None` if there were too many to name or the list cannot be read.
pub fn objects_in(holder: &Object) -> Option<Vec<Address>> {
    let address = |line: &String| match line.split('/').collect::<Vec<_>>()[..] {
        [group, version, resource, namespace, name] => Some(Address {
            id: ResourceIdentifier::new(group, resource, namespace, name),
            version: version.to_owned(),
        }),
        _ => None,
    };
    lines(holder)?.iter().map(address).collect()
}

/// The holder with these objects added to its list, unless that would change nothing.
pub fn add<'a>(holder: &Object, objects: impl IntoIterator<Item = &'a Address>) -> Option<Value> {
    let mut lines = lines(holder)?;
    let before = lines.len();
    lines.extend(objects.into_iter().map(|Address { id, version }| {
        [&id.group, version, &id.resource, &id.namespace, &id.name].map(String::as_str).join("/")
    }));
    let text = match lines.len() {
        count if count == before => return None,
        count if count > MOST_NAMED => UNTOLD.to_owned(),
        _ => Value::from_iter(lines).to_string(),
    };
    let mut body = holder.draft();
    body["metadata"]["annotations"][LEFT_BEHIND_ANNOTATION] = text.into();
    Some(body)
}

fn lines(holder: &Object) -> Option<BTreeSet<String>> {
    let text = holder["metadata"]["annotations"][LEFT_BEHIND_ANNOTATION].as_str();
    serde_json::from_str(text.unwrap_or("[]")).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn claim(name: &str) -> Address {
        let id = ResourceIdentifier::new("", "persistentvolumeclaims", "shop", name);
        Address { id, version: "v1".into() }
    }

    fn namespace(list: Option<&str>) -> Object {
        json!({"metadata": {"annotations": {LEFT_BEHIND_ANNOTATION: list}}}).into()
    }

    #[test]
    fn the_stored_form_opens_whole_and_names_each_object_once() {
        let stored = namespace(Some(r#"["/v1/persistentvolumeclaims/shop/a, \"b\""]"#));
        let odd = claim(r#"a, "b""#);
        assert_eq!(add(&namespace(None), [&odd]).as_ref(), Some(&*stored));
        assert_eq!(add(&stored, [&odd]), None);
        assert_eq!(objects_in(&stored), Some(vec![odd]));
    }

    #[test]
    fn a_list_that_is_too_long_or_damaged_stands_for_anything() {
        let many = Vec::from_iter((0..=MOST_NAMED).map(|number| claim(&number.to_string())));
        let full = Object::from(add(&namespace(None), &many[1..]).unwrap());
        assert_eq!(objects_in(&full).unwrap().len(), MOST_NAMED);
        for holder in [add(&full, &many).unwrap().into(), namespace(Some("[1"))] {
            assert_eq!((objects_in(&holder), add(&holder, &many)), (None, None));
        }
    }
}
