//! One slip of the hand in an object.

use fastrand::Rng;
use serde_json::{Value, json};

pub struct Mutant {
    pub object: Value,
    pub story: String,
}

/// The pointers of everything that a manifest states. Without its type and namespace, there is no
/// asking the server.
fn places(value: &Value, pointer: String, all: &mut Vec<String>) {
    let inner: Vec<(String, &Value)> = match value {
        Value::Object(fields) => {
            fields.iter().map(|(key, it)| (key.replace('~', "~0").replace('/', "~1"), it)).collect()
        }
        Value::Array(items) => {
            items.iter().enumerate().map(|(at, it)| (at.to_string(), it)).collect()
        }
        _ => Vec::new(),
    };
    for (step, value) in inner {
        let pointer = format!("{pointer}/{step}");
        if !(value.is_null()
            || ["/apiVersion", "/kind", "/status", "/metadata/namespace"].contains(&&*pointer))
        {
            places(value, pointer.clone(), all);
            all.extend((pointer != "/metadata").then_some(pointer));
        }
    }
}

pub fn of(original: &Value, rng: &mut Rng) -> Mutant {
    let mut all = Vec::new();
    places(original, String::new(), &mut all);
    loop {
        let (mut object, pointer) = (original.clone(), rng.choice(&all).unwrap());
        let (how, mutate) = rng.choice(MUTATIONS).unwrap();
        if mutate(&mut object, pointer, rng).is_some() && object != *original {
            let name =
                [&original["kind"], &original["metadata"]["name"]].map(|it| it.as_str().unwrap());
            return Mutant { object, story: format!("{}: {how} {pointer}", name.join(" ")) };
        }
    }
}

type Mutation = fn(&mut Value, &str, &mut Rng) -> Option<()>;

const MUTATIONS: [(&str, Mutation); 6] = [
    ("misspell the key", misspell_key),
    ("misspell the value", |object, pointer, rng| {
        let value = object.pointer_mut(pointer)?;
        *value = misspelt(value.as_str()?, rng)?.into();
        Some(())
    }),
    ("move", move_a_level),
    ("retype", retype),
    ("drop", |object, pointer, _| take(object, pointer).map(drop)),
    ("overflow", overflow),
];

fn take(object: &mut Value, pointer: &str) -> Option<(String, Value)> {
    let (parent, step) = pointer.rsplit_once('/')?;
    match object.pointer_mut(parent)? {
        Value::Object(fields) => fields.remove_entry(&step.replace("~1", "/").replace("~0", "~")),
        Value::Array(items) => Some((String::new(), items.remove(step.parse().ok()?))),
        _ => None,
    }
}

fn misspelt(word: &str, rng: &mut Rng) -> Option<String> {
    let mut letters = Vec::from_iter(word.chars());
    let at = rng.choice(0..letters.len().checked_sub(1)?)?;
    match rng.u8(..4) {
        0 => drop(letters.remove(at)),
        1 => letters.swap(at, at + 1),
        2 => letters.insert(at, letters[at]),
        _ if letters[at].is_lowercase() => letters[at].make_ascii_uppercase(),
        _ => letters[at].make_ascii_lowercase(),
    }
    Some(letters.into_iter().collect())
}

fn misspell_key(object: &mut Value, pointer: &str, rng: &mut Rng) -> Option<()> {
    let (key, value) = take(object, pointer)?;
    object
        .pointer_mut(pointer.rsplit_once('/')?.0)?
        .as_object_mut()?
        .insert(misspelt(&key, rng)?, value);
    Some(())
}

/// As a wrong indent does: out to the map around, or into a map beside it.
fn move_a_level(object: &mut Value, pointer: &str, rng: &mut Rng) -> Option<()> {
    let (key, value) = take(object, pointer).filter(|(key, _)| !key.is_empty())?;
    let mut parent = pointer.rsplit_once('/')?.0;
    let home = if rng.bool() {
        while {
            parent = parent.rsplit_once('/')?.0;
            object.pointer(parent)?.is_array()
        } {}
        object.pointer_mut(parent)?
    } else {
        let maps = Vec::from_iter(
            object.pointer_mut(parent)?.as_object_mut()?.values_mut().filter(|it| it.is_object()),
        );
        rng.choice(maps)?
    };
    home.as_object_mut()?.insert(key, value).is_none().then_some(())
}

fn retype(object: &mut Value, pointer: &str, rng: &mut Rng) -> Option<()> {
    let value = object.pointer_mut(pointer)?;
    *value = match value.take() {
        Value::String(text) => rng.choice([json!(80), json!(true), json!([text])])?,
        Value::Array(mut items) if !items.is_empty() => items.swap_remove(0),
        Value::Object(fields) => json!([fields]),
        other => other.to_string().into(),
    };
    Some(())
}

fn overflow(object: &mut Value, pointer: &str, rng: &mut Rng) -> Option<()> {
    let value = object.pointer_mut(pointer)?;
    *value = match value.take() {
        Value::Number(_) => rng.choice([-1, 0, 70_000, 1_i64 << 31])?.into(),
        Value::String(text) => (text + &"a".repeat(rng.choice([16, 64, 254])?)).into(),
        Value::Array(items) => [&items[..], &items[..]].concat().into(),
        _ => return None,
    };
    Some(())
}
