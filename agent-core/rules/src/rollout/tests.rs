use proptest::{prop_assert, proptest};
use serde_json::{Value, json};

use super::*;
use crate::admission::Path;

const NAMES: &str = "abcdefghijklmnopqrstuvwxyz";
const NOW: i64 = 1000;

fn time(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn strategy(type_: &str, settings: Value) -> Strategy {
    let field = type_[..1].to_lowercase() + &type_[1..];
    let strategy = serde_json::from_value(json!({"type": type_, field: settings})).unwrap();
    Strategy::read(&strategy, &Path::default()).unwrap()
}

/// A letter for each cluster, and a space between groups, of which the first is `canary`.
///
/// `.` waits, `g` waits for an approval, `o` waits offline, `u` is unwritable, and `r` may be tried again. `p` is in
/// progress, `s` has just succeeded, and `f` has just failed; the capitals have been so for 100 seconds. `d` went offline
/// ten seconds after it succeeded, `x` before it was judged, and `b` before it was written.
fn fleet(picture: &str) -> Vec<Member<'static>> {
    let groups = picture
        .split(' ')
        .zip(0..)
        .flat_map(|(group, index)| group.chars().map(move |it| (it, index)));
    let one = |(at, (letter, index)): (usize, (char, u32))| {
        let since =
            time(if letter.is_uppercase() || "dxb".contains(letter) { NOW - 100 } else { NOW });
        let written = |succeeded| Standing::Written { at: since, succeeded, since };
        let standing = match letter.to_ascii_lowercase() {
            'p' | 'x' | 'b' => written(None),
            's' | 'd' => written(Some(true)),
            'f' => written(Some(false)),
            'u' | 'r' => Standing::Unwritable { may_retry: letter == 'r' },
            _ => Standing::Waiting,
        };
        let offline_since = match letter {
            'd' | 'x' => Some(time(NOW - 90)),
            'o' | 'b' => Some(time(0)),
            _ => None,
        };
        let group = (index, if index == 0 { "canary" } else { "rest" });
        Member {
            name: &NAMES[at..=at],
            group,
            standing,
            offline_since,
            lacks_approval: letter == 'g',
            is_apart: false,
        }
    };
    groups.enumerate().map(one).collect()
}

fn check(strategy: &Strategy, cases: &[(&str, &str, Option<Hold>)]) {
    for (picture, starts, hold) in cases {
        let plan = plan(strategy, &fleet(picture), time(NOW));
        let started = String::from_iter(plan.starts.iter().map(|at| &NAMES[*at..=*at]));
        assert_eq!((&*started, &plan.hold), (*starts, hold), "{picture}");
    }
}

fn canary() -> Value {
    json!([{"groupName": "canary"}])
}

#[test]
fn all_writes_everywhere_that_is_approved() {
    let approval = Some(Hold::Approval("rest".into()));
    check(&strategy("All", json!({})), &[("f.o u.", "bce", None), (". g.", "ac", approval)]);
}

#[test]
fn nothing_passes_a_canary_that_has_not_soaked() {
    let (failed, empty) =
        (Some(Hold::MandatoryFailed("canary".into())), Some(Hold::MandatoryEmpty("canary".into())));
    let settings = json!({"mandatoryDecisionGroups": canary(), "minSuccessTime": "60s", "progressDeadline": "60s", "maxFailures": "100%"});
    for type_ in ["Progressive", "ProgressivePerGroup"] {
        check(
            &strategy(type_, settings.clone()),
            &[
                (".. ..", "ab", None),
                ("Sp ..", "", None),
                ("Ss ..", "", None),
                ("SS ..", "cd", None),
                ("So ..", "cd", None),
                ("Sb ..", "cd", None),
                ("f. ..", "", failed.clone()),
                ("SP ..", "", failed.clone()),
                ("Sd ..", "", failed.clone()),
                ("Sx ..", "", failed.clone()),
                ("Su ..", "", failed.clone()),
                ("Sr ..", "b", failed.clone()),
                ("oo ..", "", empty.clone()),
                (" ..", "", empty.clone()),
                (" SS", "", None),
                ("S gg", "", Some(Hold::Approval("rest".into()))),
            ],
        );
    }
}

#[test]
fn progressive_fills_its_slots_by_name() {
    let settings = json!({"maxConcurrency": "2", "maxFailures": 1, "minSuccessTime": "1m", "progressDeadline": "1m"});
    let stopped = Some(Hold::TooManyFailures(1));
    check(
        &strategy("Progressive", settings),
        &[
            (". ....", "ab", None),
            ("p s...", "", None),
            ("S p...", "c", None),
            ("f ....", "b", None),
            ("F ....", "bc", None),
            ("o o...", "cd", None),
            ("u ....", "bc", None),
            ("r ....", "ab", None),
            ("g ....", "bc", None),
            ("F P...", "", stopped.clone()),
            ("u r...", "b", stopped),
            ("F FSSS", "", None),
        ],
    );
    // A share of those outside the mandatory groups, rounded up.
    let share = json!({"maxConcurrency": "26%", "mandatoryDecisionGroups": [{"groupIndex": 0}]});
    check(&strategy("Progressive", share), &[("SSSS ....", "ef", None)]);
    check(
        &strategy("Progressive", json!({"maxConcurrency": 0, "maxFailures": 99})),
        &[("F F..", "cd", None)],
    );
}

#[test]
fn an_index_does_not_pass_to_the_next_group_when_its_own_is_empty() {
    let by_index = strategy("Progressive", json!({"mandatoryDecisionGroups": [{"groupIndex": 0}]}));
    check(
        &by_index.clone().with_empty_group(0, "first"),
        &[("....", "", Some(Hold::MandatoryEmpty("first".into())))],
    );
    check(&by_index.with_empty_group(1, "last"), &[("..", "ab", None)]);
}

#[test]
fn a_group_starts_whole_after_the_one_before() {
    check(
        &strategy("ProgressivePerGroup", json!({"maxFailures": "50%", "minSuccessTime": "1m"})),
        &[
            (".. .. ..", "ab", None),
            ("Ss .. ..", "", None),
            ("Sf .. ..", "cd", None),
            ("Sf fS ..", "ef", None),
            ("SS oo ..", "ef", None),
            ("SS ff ..", "", Some(Hold::TooManyFailures(1))),
        ],
    );
}

#[test]
fn it_wakes_when_a_soak_or_a_deadline_ends() {
    let strategy =
        strategy("Progressive", json!({"minSuccessTime": "30s", "progressDeadline": "2m"}));
    let wake =
        |picture| plan(&strategy, &fleet(picture), time(NOW)).wake.map(|it| it.as_second() - NOW);
    assert_eq!(["s", "p", "sP", "S.", "b"].map(wake), [Some(30), Some(120), Some(20), None, None]);
}

proptest! {
    #![proptest_config(crate::seeded(3000))]

    #[test]
    fn no_plan_breaks_a_limit(picture in "[.SSsSfPourgdx]{0,2}( [...SSspfPourgdxb]{1,6}){1,3}", slots in 1..4_usize) {
        let settings = json!({"mandatoryDecisionGroups": canary(), "maxConcurrency": slots, "maxFailures": 1, "minSuccessTime": "1m"});
        let members = fleet(&picture);
        let plan = plan(&strategy("Progressive", settings), &members, time(NOW));
        let (first, rest) = picture.split_once(' ').unwrap();
        let later = plan.starts.iter().filter(|at| members[**at].group.0 > 0).count();
        prop_assert!(plan.starts.iter().all(|at| !members[*at].lacks_approval && members[*at].offline_since.is_none()));
        if later > 0 {
            prop_assert!(first.contains('S') && first.chars().all(|it| "So".contains(it)));
            prop_assert!(later + rest.matches(['s', 'p', 'P', 'f', 'x']).count() <= slots);
            prop_assert!(rest.matches(['f', 'd', 'x']).count() <= 1);
        }
    }
}
