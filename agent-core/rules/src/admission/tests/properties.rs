//! The rules on works that are damaged at random.

use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::*;

/// Every small work of the other tests, right and wrong.
static SEEDS: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let cases = [manifests::cases(), configs::cases(), deletion::cases(), schema::cases()];
    let works = cases.into_iter().flatten().flat_map(|case| [case.wrong, case.right]);
    works.filter(|work| work.to_string().len() < 2000).collect()
});

fn pointers(value: &Value, pointer: String, all: &mut Vec<String>) {
    for (key, field) in value.as_object().into_iter().flatten() {
        pointers(field, format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")), all);
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        pointers(item, format!("{pointer}/{index}"), all);
    }
    all.push(pointer);
}

fn damaged_work() -> impl Strategy<Value = Value> {
    let shapes = [json!(null), json!({}), json!([]), json!([null]), json!(-1), json!(0.5), web()];
    let words = ["", "*", "shop", "web", "deployments", "configmaps", "İ", "/", "kubework.dev/"];
    let value = prop_oneof![
        3 => Just(None),
        1 => select(shapes.to_vec()).prop_map(Some),
        2 => select(words.to_vec()).prop_map(|word| Some(json!(word))),
        2 => r#"[a-c.\[\]()?@*'"=|/~é\n ]{0,12}"#.prop_map(|text| Some(json!(text))),
    ];
    let damages = proptest::collection::vec((any::<Index>(), value), 0..4);
    (any::<Index>(), damages).prop_map(|(seed, damages)| {
        let mut work = seed.get(&SEEDS).clone();
        for (place, value) in damages {
            let mut all = Vec::new();
            pointers(&work, String::new(), &mut all);
            let pointer = place.get(&all);
            if let Some(value) = value {
                *work.pointer_mut(pointer).unwrap() = value;
            } else if let Some((parent, key)) = pointer.rsplit_once('/')
                && let Some(Value::Object(map)) = work.pointer_mut(parent)
            {
                map.remove(key);
            }
        }
        work
    })
}

proptest! {
    #![proptest_config(crate::seeded(1500))]

    #[test]
    fn any_update_gets_printable_findings(old in damaged_work(), new in damaged_work()) {
        for finding in updated(&old, &new) {
            prop_assert!(!finding.to_string().contains(char::is_control));
            prop_assert!(finding.as_warning().len() <= 256);
        }
    }

    #[test]
    fn defaulting_only_adds_and_only_once(written in damaged_work()) {
        let mut once = written.clone();
        default(&mut once);
        let mut twice = once.clone();
        default(&mut twice);
        prop_assert_eq!(&once, &twice);
        prop_assert_eq!(&once["spec"]["workload"], &written["spec"]["workload"]);

        let mut all = Vec::new();
        pointers(&written, String::new(), &mut all);
        for pointer in all {
            let value = written.pointer(&pointer).unwrap();
            if !(value.is_object() || value.is_array() || value.is_null()) {
                prop_assert_eq!(once.pointer(&pointer), Some(value));
            }
        }
    }
}
