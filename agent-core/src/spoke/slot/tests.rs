use super::*;

fn at(revision: u64) -> Vec<u8> {
    format!(r#"{{"metadata":{{"resourceVersion":"{revision}"}}}}"#).into_bytes()
}

fn notice(state: &mut State, change: Change, revision: u64) -> bool {
    let json = at(revision);
    state.notice(change, &RawObject::of(&json).unwrap(), Detail::Metadata)
}

#[test]
fn the_echo_of_a_write_costs_no_request_in_either_order() {
    let mut state = State::default();
    state.learn(state.epoch, Some(&at(5)));
    assert!(!notice(&mut state, Change::Written, 5));
    assert!(matches!(state.known, Known::Present(..)));

    let asked = state.epoch;
    notice(&mut state, Change::Written, 6);
    state.learn(asked, Some(&at(6)));
    assert!(matches!(state.known, Known::Present(..)));
}

#[test]
fn a_change_is_news_once_whether_its_answer_or_its_event_comes_first() {
    for (change, answer) in [(Change::Written, Some(at(6))), (Change::Deleted, None)] {
        for answer_is_first in [true, false] {
            let mut state = State::default();
            state.learn(state.epoch, Some(&at(5)));
            let asked = state.epoch;
            let news = if answer_is_first {
                [state.learn(asked, answer.as_deref()), notice(&mut state, change, 6)]
            } else {
                [notice(&mut state, change, 6), state.learn(asked, answer.as_deref())]
            };
            assert_eq!(news, [true, false], "{change:?}, answer first: {answer_is_first}");
        }
    }
}

#[test]
fn of_two_works_answers_that_cross_the_older_is_never_kept() {
    let after = |first: Option<Vec<u8>>, second: Option<Vec<u8>>| {
        let mut state = State::default();
        let asked = state.epoch;
        state.learn(asked, first.as_deref());
        state.learn(asked, second.as_deref());
        state.known
    };
    let is_at = |known, revision| matches!(known, Known::Present(json, _) if json.decode::<Value>().unwrap().to_string().as_bytes() == at(revision));
    assert!(is_at(after(Some(at(5)), Some(at(6))), 6));
    assert!(is_at(after(Some(at(6)), Some(at(5))), 6));
    // If the object did go after that, the watch is yet to say so.
    assert!(is_at(after(Some(at(6)), None), 6));
    assert!(matches!(after(None, Some(at(6))), Known::Nothing));
}

#[test]
fn a_quiet_write_hides_its_own_event_and_no_other() {
    let (own, later) = ((Change::Written, 6), (Change::Written, 7));
    for (events, answer, wakes) in [
        (&[][..], Some(at(6)), false),
        (&[own], Some(at(6)), false),
        (&[own, later], Some(at(6)), true),
        (&[own, (Change::Deleted, 7)], Some(at(6)), true),
        (&[own], None, true),
        (&[], None, false),
    ] {
        let mut state = State { quiet_writes: 1, ..State::default() };
        state.learn(state.epoch, Some(&at(5)));
        let asked = state.epoch;
        events.iter().for_each(|(change, at)| _ = notice(&mut state, *change, *at));
        assert_eq!(state.end_quiet_write(asked, answer.as_deref()), wakes, "{events:?}");
    }
}

#[test]
fn an_answer_that_an_event_overtook_is_dropped() {
    for answer in [Some(at(5)), None] {
        let mut state = State::default();
        let asked = state.epoch;
        assert!(notice(&mut state, Change::Written, 6));
        state.learn(asked, answer.as_deref());
        assert!(matches!(state.known, Known::Nothing));
    }
}

#[test]
fn the_answer_to_a_deletion_does_not_bring_the_object_back() {
    let mut state = State::default();
    let asked = state.epoch;
    notice(&mut state, Change::Deleted, 6);
    state.learn(asked, Some(&at(6)));
    assert!(matches!(state.known, Known::Absent(_)));
}

#[test]
fn an_answer_from_before_a_gap_in_the_watch_is_dropped() {
    let mut state = State::default();
    let asked = state.epoch;
    state.reset(Known::Nothing, None);
    state.learn(asked, Some(&at(5)));
    assert!(matches!(state.known, Known::Nothing));
}
