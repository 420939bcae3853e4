//! The values that a chart makes up at each render, such as passwords and certificates.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use kubework_api::secrets::Reference;
use kubework_rules::split::Key;
use serde_json::Value;

use super::hooks::{Event, is_due, name};
use super::secrets::{data_of, is_secret};
use crate::input::Document;
use crate::render::terminal;
use crate::state::objects;

/// Where two renders differ.
pub struct RandomValues {
    fields: Vec<Field>,
    /// The objects whose very names differ.
    renamed: Vec<String>,
}

struct Field {
    /// The manifest's place in the first render.
    ordinal: usize,
    object: String,
    pointer: String,
}

impl RandomValues {
    pub fn between(one: &[Document], other: &[Document]) -> Self {
        let others =
            HashMap::<_, _>::from_iter(other.iter().map(|it| (Key::of_json(&it.value), &it.value)));
        let mut found = Self { fields: Vec::new(), renamed: Vec::new() };
        for (ordinal, manifest) in one.iter().map(|it| &it.value).enumerate() {
            let mut pointers = Vec::new();
            match others.get(&Key::of_json(manifest)) {
                _ if !is_due(manifest, Event::Install) && !is_due(manifest, Event::Upgrade) => {}
                Some(other) => differences(manifest, other, "", &mut pointers),
                None => found.renamed.push(name(manifest)),
            }
            found.fields.extend(pointers.into_iter().map(|pointer| Field {
                ordinal,
                object: name(manifest),
                pointer,
            }));
        }
        found
    }

    /// Gives the manifests, which start with those of the first render, the values of their stored forms.
    pub fn keep(&self, manifests: &mut [Value], before: &[Value]) -> Result<()> {
        let stored = HashMap::<_, _>::from_iter(before.iter().map(|it| (Key::of_json(it), it)));
        let stored =
            Vec::from_iter(manifests.iter().map(|it| stored.get(&Key::of_json(it)).copied()));
        // By the rendered value, so that a new user of a generated CA gets the same one as the others.
        let mut kept = HashMap::new();
        for Field { ordinal, object, pointer } in &self.fields {
            let (new, Some(old)) = (&manifests[*ordinal], stored[*ordinal]) else { continue };
            let found = stored_value(new, old, pointer).with_context(|| {
                format!("the chart makes up {object}:{pointer}, and its stored value cannot be kept (set it in the chart's values, or take a new one with --rotate)")
            })?;
            kept.extend(new.pointer(pointer).cloned().zip(found));
        }
        let restore =
            |manifests: &mut [Value], is_checksum: bool| {
                for field in self.fields.iter().filter(|it| {
                    it.pointer.contains("/template/metadata/annotations/") == is_checksum
                }) {
                    if let Some(value) = manifests[field.ordinal].pointer_mut(&field.pointer) {
                        *value = kept.get(value).unwrap_or(value).clone();
                    }
                }
            };
        restore(manifests, false);
        // A checksum of random data is random too, but must still change with the rest of that data.
        let has_changed = |field: &Field| {
            let data =
                |it: &Value| if is_secret(it) { data_of(it) } else { it.get("data").cloned() };
            stored[field.ordinal].is_some_and(|old| data(old) != data(&manifests[field.ordinal]))
        };
        if !self.fields.iter().any(has_changed) {
            restore(manifests, true);
        }
        Ok(())
    }

    pub fn tell(&self, are_kept: bool) {
        let fields =
            Vec::from_iter(self.fields.iter().map(|it| format!("{}:{}", it.object, it.pointer)));
        let fate = match are_kept {
            true => {
                "the work keeps what it has there, whatever else has changed in them; --rotate takes the new values"
            }
            false => {
                "any value that the cluster has there is replaced; set them in the chart's values to choose them"
            }
        };
        if !fields.is_empty() {
            terminal::warn(&format!(
                "the chart gives other values at each render for {}: {fate}",
                objects::list(fields)
            ));
        }
        if !self.renamed.is_empty() {
            terminal::warn(&format!(
                "the chart gives other names at each render to {}, so each apply replaces them",
                objects::list(&self.renamed)
            ));
        }
    }
}

/// What `old` has for the field that `new` has at `pointer`, wherever in a list that has moved to.
fn stored_value(new: &Value, old: &Value, pointer: &str) -> Result<Option<Value>> {
    ensure!(
        Reference::of(old).is_none() || pointer.starts_with("/metadata"),
        "its Secret on the hub is missing"
    );
    // A Secret that goes by reference comes back with all its values under `data`.
    if let Some(key) = pointer.strip_prefix("/stringData/").filter(|_| is_secret(old)) {
        let encoded =
            data_of(old).and_then(|data| BASE64_STANDARD.decode(data[key].as_str()?).ok());
        return Ok(encoded.map(String::from_utf8).transpose()?.map(Value::from));
    }
    let (mut new, mut old) = (new, old);
    for step in pointer.split('/').skip(1).map(|it| format!("/{it}")) {
        let inner = new.pointer(&step).unwrap_or(&Value::Null);
        let found = match (new, old) {
            (Value::Array(items), Value::Array(olds)) => counterpart(inner, items, olds)?,
            _ => old.pointer(&step),
        };
        let Some(found) = found else { return Ok(None) };
        (new, old) = (inner, found);
    }
    Ok(Some(old.clone()))
}

/// An entry is known by its name, by the flag that it sets, or by being the only one that differs.
fn counterpart<'o>(item: &Value, items: &[Value], olds: &'o [Value]) -> Result<Option<&'o Value>> {
    let id = |it: &Value| {
        it["name"]
            .as_str()
            .or_else(|| Some(it.as_str().filter(|it| it.starts_with('-'))?.split_once('=')?.0))
            .map(str::to_owned)
    };
    let candidates = Vec::from_iter(
        olds.iter()
            .filter(|old| id(old) == id(item) && (id(item).is_some() || !items.contains(old))),
    );
    ensure!(candidates.len() < 2, "several entries of the stored list could be it");
    Ok(candidates.first().copied())
}

fn differences(one: &Value, other: &Value, pointer: &str, found: &mut Vec<String>) {
    match (one, other) {
        _ if one == other => {}
        (Value::Object(fields), Value::Object(_)) => {
            for (key, value) in fields {
                differences(
                    value,
                    &other[key],
                    &format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")),
                    found,
                );
            }
        }
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            for (at, (item, other)) in items.iter().zip(others).enumerate() {
                differences(item, other, &format!("{pointer}/{at}"), found);
            }
        }
        _ => found.push(pointer.to_owned()),
    }
}

/// What was rendered elsewhere cannot be rendered twice, so each change to a Secret may be an accident.
pub fn tell_of_rotations<'d>(rendered: impl Iterator<Item = &'d Document>, before: &[Value]) {
    for new in rendered.map(|it| &it.value).filter(|it| is_secret(it)) {
        let is_it = |old: &&Value| {
            is_secret(old)
                && name(old) == name(new)
                && [&Value::Null, &old["metadata"]["namespace"]]
                    .contains(&&new["metadata"]["namespace"])
        };
        let Some((old, data)) = before.iter().find(is_it).and_then(data_of).zip(data_of(new))
        else {
            continue;
        };
        let changed = data
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, value)| old.get(key).is_some_and(|old| old != *value));
        let keys = BTreeSet::from_iter(changed.map(|(key, _)| key));
        if !keys.is_empty() {
            terminal::warn(&format!(
                "{} gets new values for {}; if the chart makes them up at each render, this rotates them, which --chart would not",
                name(new),
                objects::list(keys)
            ));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Renders `template`, in which `@` is random, over what was stored from `earlier`.
    fn kept(template: &str, earlier: &str) -> Result<Vec<Value>> {
        let render = |text: &str, value| {
            crate::input::parse("f", text.replace('@', value).as_bytes()).unwrap().documents
        };
        let values = |all: &[Document]| Vec::from_iter(all.iter().map(|it| it.value.clone()));
        let (one, other) = (render(template, "new"), render(template, "other"));
        let mut manifests = values(&one);
        RandomValues::between(&one, &other)
            .keep(&mut manifests, &values(&render(earlier, "old")))?;
        Ok(manifests)
    }

    #[test]
    fn a_value_is_found_wherever_in_a_list_it_has_moved() {
        let earlier = "{env: [{name: KEY, value: @}, {name: LOG, value: info}], args: [--key=@, --a=1], plain: [a, @]}";
        let now = "{env: [{name: DEBUG, value: x}, {name: KEY, value: @}], args: [--b=2, --a=2, --key=@], plain: [b, a, @]}";
        let kept = kept(now, earlier).unwrap().remove(0);
        assert_eq!(
            json!([kept["env"][1]["value"], kept["args"][2], kept["plain"][2]]),
            json!(["old", "--key=old", "old"])
        );
        assert!(self::kept("{plain: [b, @]}", "{plain: [a, @]}").is_err());
    }

    #[test]
    fn a_new_user_of_a_value_gets_the_stored_one() {
        let earlier = "kind: A\nca: @";
        assert_eq!(
            kept(&format!("{earlier}\n---\nkind: B\nca: @"), earlier).unwrap()[1]["ca"],
            "old"
        );
    }

    #[test]
    fn a_checksum_changes_only_with_the_rest_of_its_data() {
        let chart = |set| {
            format!(
                "apiVersion: v1\nkind: Secret\nstringData: {{made: @, set: {set}}}\n---\nspec: {{template: {{metadata: {{annotations: {{sum: @-sum}}}}}}}}"
            )
        };
        for (set, checksum) in [("a", "old-sum"), ("b", "new-sum")] {
            let kept = kept(&chart(set), &chart("a")).unwrap();
            assert_eq!(
                (
                    &kept[0]["stringData"]["made"],
                    &kept[1]["spec"]["template"]["metadata"]["annotations"]["sum"]
                ),
                (&json!("old"), &json!(checksum))
            );
        }
        assert!(
            kept(&chart("a"), "{apiVersion: v1, kind: Secret, data: {secretRef: {name: gone}}}")
                .is_err()
        );
    }
}
