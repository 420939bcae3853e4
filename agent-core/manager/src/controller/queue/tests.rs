use super::Priority::{Backlog, Urgent};
use super::*;

fn drain<K: Key>(state: &mut State<K>, now: Instant) -> Vec<K> {
    std::iter::from_fn(|| state.take(now)).collect()
}

/// Starts every key that can run. Each letter of a key is a lock that it needs.
fn start(state: &mut State<&'static str>) -> Vec<&'static str> {
    let locks = |key: &str| key.matches(char::is_alphabetic).map(str::to_owned).collect();
    let mut keys = drain(state, Instant::now());
    keys.retain(|key| state.acquire(key, locks(key)));
    keys
}

#[test]
fn a_change_overtakes_the_backlog_and_runs_once() {
    let mut state = State::default();
    for (name, priority) in [("a", Backlog), ("b", Backlog), ("new", Urgent), ("b", Urgent)] {
        state.add(name, priority);
    }
    assert_eq!(drain(&mut state, Instant::now()), ["new", "b", "a"]);
}

#[test]
fn the_backlog_is_not_starved() {
    let mut state = State::default();
    state.add("old".to_owned(), Backlog);
    (0..20).for_each(|n| state.add(n.to_string(), Urgent));
    assert_eq!(drain(&mut state, Instant::now())[7], "old");
}

#[test]
fn a_running_key_comes_back_only_when_it_finishes() {
    let (mut state, now) = (State::default(), Instant::now());
    state.add("a", Urgent);
    assert_eq!(drain(&mut state, now), ["a"]);
    state.add("a", Urgent);
    assert!(drain(&mut state, now).is_empty());
    state.finish("a");
    assert_eq!(drain(&mut state, now), ["a"]);
}

#[test]
fn the_earliest_timer_counts_until_a_reconcile_answers_it() {
    let (mut state, now) = (State::default(), Instant::now());
    let after = |seconds| now + Duration::from_secs(seconds);
    [3, 1, 2].into_iter().for_each(|seconds| state.add_at("a", after(seconds)));
    assert_eq!(drain(&mut state, after(1)), ["a"]);
    state.add_at("a", after(2));
    state.finish("a");

    state.add("a", Urgent);
    assert_eq!(drain(&mut state, after(1)), ["a"]);
    state.add_at("a", after(5));
    state.finish("a");
    assert!(drain(&mut state, after(4)).is_empty());
    assert_eq!(drain(&mut state, after(5)), ["a"]);
    assert!(state.timers.is_empty());
}

#[test]
fn keys_that_share_a_lock_take_turns_and_hold_up_no_other() {
    let mut state = State::default();
    ["x1", "x2", "y1", "xy", "0", "x3"].into_iter().for_each(|key| state.add(key, Urgent));
    assert_eq!(start(&mut state), ["x1", "y1", "0"]);
    state.add("x1", Urgent);
    state.add("x2", Urgent);
    state.finish("x1");
    assert_eq!(start(&mut state), ["x2"]);
    state.finish("y1");
    assert!(start(&mut state).is_empty());
    let mut last = "x2";
    for next in ["xy", "x3", "x1"] {
        state.finish(last);
        assert_eq!(start(&mut state), [next]);
        last = next;
    }
    state.finish(last);
    assert!(start(&mut state).is_empty() && state.held.is_empty() && state.line.is_empty());
}

#[test]
fn a_key_that_no_longer_wants_its_lock_passes_its_turn_on() {
    let mut state = State::default();
    ["x1", "x2", "x3"].into_iter().for_each(|key| state.add(key, Urgent));
    assert_eq!(start(&mut state), ["x1"]);
    state.finish("x1");
    assert_eq!(drain(&mut state, Instant::now()), ["x2"]);
    state.finish("x2");
    assert_eq!(start(&mut state), ["x3"]);
}
