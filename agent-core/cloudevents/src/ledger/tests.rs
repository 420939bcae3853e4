use prost::Message;
use serde_json::json;

use super::*;
use crate::wire::{CloudEvent, DATA_TYPE};

const ANSWER: &str = "resync_response";
const UPDATE: &str = "update_request";

/// One version of a work. Its name is its UID without the digits.
#[derive(Clone)]
struct Work {
    uid: &'static str,
    version: i32,
    objects: &'static str,
    label: &'static str,
    resource_version: Option<u64>,
    created: i64,
    is_deleting: bool,
}

fn work(uid: &'static str, version: i32, objects: &'static str) -> Work {
    Work {
        uid,
        version,
        objects,
        label: "",
        resource_version: None,
        created: 0,
        is_deleting: false,
    }
}

fn deleting(uid: &'static str, version: i32) -> Work {
    Work { is_deleting: true, ..work(uid, version, "") }
}

fn bare(action: &str, uid: &str) -> CloudEvent {
    CloudEvent { event_type: format!("{DATA_TYPE}.spec.{action}"), ..CloudEvent::default() }
        .with("ce-clustername", "edge")
        .with("ce-resourceid", uid)
}

impl Work {
    fn event(&self, action: &str) -> CloudEvent {
        let metadata = json!({
            "name": self.uid.trim_end_matches(char::is_numeric),
            "labels": {"a": self.label},
            "finalizers": [kubework_api::names::WORK_FINALIZER],
            "resourceVersion": self.resource_version.map(|it| if action == ANSWER { self.version.to_string() } else { it.to_string() }),
            "creationTimestamp": Timestamp::from_second(self.created).unwrap(),
        });
        let event = bare(action, self.uid)
            .with("ce-resourceversion", self.version)
            .with("ce-metadata", &*metadata.to_string());
        if self.is_deleting {
            return event.with("ce-deletiontimestamp", Timestamp::UNIX_EPOCH);
        }
        let manifests = Vec::from_iter(self.objects.chars().map(|it| json!({"kind": it})));
        CloudEvent { data: json!({"manifests": manifests}).to_string().into(), ..event }
    }
}

/// A ledger, and a source that answers it only when told to.
struct Scene {
    ledger: Ledger,
    source: Vec<Work>,
    now: Instant,
}

impl Scene {
    fn new() -> Self {
        let now = Instant::now();
        Self { ledger: Ledger::new(now), source: Vec::new(), now }
    }

    fn with(works: &[Work]) -> Self {
        let mut scene = Self { source: works.to_vec(), ..Self::new() };
        scene.after(10);
        scene
    }

    fn receive(&mut self, event: CloudEvent) {
        self.ledger.receive(Event::decode(event.encode_to_vec().into(), "edge"), self.now);
    }

    /// Sends an event, and gives what is handed on without a resync.
    fn send(&mut self, work: &Work) -> String {
        self.receive(work.event(UPDATE));
        self.changes()
    }

    fn request(&mut self) -> Option<Vec<(Uid, i32)>> {
        self.ledger.resync(self.now, Timestamp::UNIX_EPOCH).unwrap()
    }

    fn answer(&mut self, request: &[(Uid, i32)]) {
        for work in self.source.clone() {
            let known = request.iter().find(|(uid, _)| **uid == *work.uid).map_or(0, |it| it.1);
            if work.is_deleting || work.version == 0 || work.version > known {
                self.receive(work.event(ANSWER));
            }
        }
        for (uid, _) in request {
            if self.source.iter().all(|work| *work.uid != **uid) {
                let at = Timestamp::from_second(100).unwrap();
                self.receive(bare(ANSWER, uid).with("ce-deletiontimestamp", at));
            }
        }
    }

    /// Lets seconds pass, answers every resync, and gives what is handed on.
    fn after(&mut self, seconds: u64) -> String {
        self.now += Duration::from_secs(seconds);
        for _ in 0..10 {
            let Some(request) = self.request() else { return self.changes() };
            self.answer(&request);
        }
        unreachable!("the resyncs never end")
    }

    /// Such as `a@2`; a deletion has a `!`, and also a `+` if it brings a spec.
    fn changes(&mut self) -> String {
        let words = self.ledger.take_changes().into_iter().filter_map(|change| match change {
            Change::Updated(it) => {
                let mark = match (it.deleted_at, &it.spec) {
                    (Some(_), Some(_)) => "!+",
                    (Some(_), None) => "!",
                    (None, Some(Err(_))) => "?",
                    (None, _) => "",
                };
                Some(format!("{}@{}{mark}", it.work.uid, it.work.version))
            }
            Change::Vanished(name) => Some(format!("-{name}")),
            _ => None,
        });
        Vec::from_iter(words).join(" ")
    }

    fn answers(&mut self) -> String {
        let words = std::iter::from_fn(|| self.ledger.take_answer())
            .map(|it| format!("{} {}", it.work.uid, it.status.conditions[0].reason));
        Vec::from_iter(words).join(", ")
    }
}

#[test]
fn silence_proves_nothing_and_ends_the_subscription() {
    let mut scene = Scene::new();
    let mut requests = 0;
    while let Ok(request) = scene.ledger.resync(scene.now, Timestamp::UNIX_EPOCH) {
        requests += usize::from(request.is_some());
        assert!(!scene.ledger.is_listed() && scene.ledger.current_since().is_none());
        scene.now = scene.ledger.next_resync().unwrap();
    }
    assert_eq!(requests, 5);
}

#[test]
fn a_first_answer_that_was_joined_halfway_is_completed_before_anything_is_handed_on() {
    let mut scene = Scene::new();
    scene.source = vec![work("b", 1, "y")];
    let request = scene.request().unwrap();
    scene.answer(&request);
    assert_eq!((&*scene.changes(), scene.ledger.is_listed()), ("", false));
    scene.source.push(work("a", 1, "x"));
    assert_eq!(scene.after(0), "a@1 b@1");
    assert!(scene.ledger.current_since().is_some());
}

#[test]
fn an_empty_answer_from_a_fresh_broker_counts_only_if_it_lasts() {
    let mut scene = Scene::with(&[work("a", 1, "x")]);
    scene.source.clear();
    scene.ledger.subscribed(scene.now);
    assert_eq!((&*scene.after(0), scene.ledger.current_since()), ("", None));
    assert_eq!(scene.after(5), "-a");
    assert!(scene.ledger.current_since().is_some());
}

#[test]
fn what_can_cost_nothing_needs_no_resync() {
    let mut scene = Scene::with(&[work("a", 1, "x")]);
    assert_eq!(scene.send(&work("a", 2, "xy")), "a@2");
    assert_eq!(scene.send(&work("a", 2, "xy")), "");
    assert_eq!(scene.send(&Work { created: 101, ..work("b", 1, "z") }), "b@1");
    assert_eq!(scene.ledger.next_resync(), None);
}

#[test]
fn a_move_is_handed_on_whole_in_whichever_order_it_arrives() {
    for (leaver, expected) in [(work("a", 2, "z"), "a@2 b@2"), (deleting("a", 2), "a@2! b@2")] {
        let mut scene = Scene::with(&[work("a", 1, "xz"), work("b", 1, "y")]);
        scene.source = vec![leaver.clone(), work("b", 2, "x")];
        assert_eq!(scene.send(&leaver), "");
        assert_eq!(scene.after(0), expected);
        assert_eq!(scene.send(&work("b", 2, "x")), "");
    }
}

#[test]
fn an_edit_during_a_resync_waits_for_the_next() {
    let mut scene = Scene::with(&[work("a", 1, "xyz")]);
    scene.source = vec![work("a", 2, "xy")];
    scene.send(&work("a", 2, "xy"));
    let request = scene.request().unwrap();
    scene.send(&work("a", 3, "x"));
    scene.answer(&request);
    assert_eq!(scene.changes(), "a@2");
    scene.source = vec![work("a", 3, "x")];
    assert_eq!(scene.after(0), "a@3");
}

#[test]
fn an_earlier_version_counts_only_when_two_lists_insist() {
    let mut scene = Scene::with(&[work("a", 5, "x")]);
    assert_eq!(scene.send(&work("a", 4, "xy")) + &scene.after(1) + &scene.after(60), "");
    scene.source = vec![work("a", 4, "xy")];
    assert_eq!(scene.send(&work("a", 4, "xy")) + &scene.after(1) + &scene.after(29), "");
    assert_eq!(scene.after(1), "a@4");
}

#[test]
fn within_a_version_the_resource_version_or_else_the_source_decides() {
    let labelled = |label, resource_version| Work { label, resource_version, ..work("a", 1, "x") };
    let mut scene = Scene::with(&[labelled("one", Some(1))]);
    assert_eq!(scene.send(&labelled("stale", Some(5))) + &scene.after(1), "");
    scene.source = vec![labelled("listed", Some(10))];
    assert_eq!(scene.send(&labelled("listed", Some(10))) + &scene.after(1), "a@1");
    assert_eq!(scene.send(&labelled("two", Some(12))), "a@1");
    assert_eq!(
        scene.send(&labelled("two", Some(14))) + &scene.send(&labelled("three", Some(13))),
        ""
    );
    scene.ledger.subscribed(scene.now);
    scene.source = vec![labelled("missed", Some(15))];
    assert_eq!(scene.after(0), "a@1");

    for version in [0, 1] {
        let labelled = |label| Work { label, ..work("a", version, "x") };
        let mut scene = Scene::with(&[labelled("one")]);
        assert_eq!(scene.send(&labelled("stale")) + &scene.after(1), "");
        scene.source = vec![labelled("two")];
        assert_eq!(scene.send(&labelled("two")) + &scene.after(1), format!("a@{version}"));
    }
}

#[test]
fn a_deletion_that_the_source_does_not_wait_for_is_an_absence() {
    let mut scene = Scene::with(&[work("a", 1, "x"), work("b", 1, "y")]);
    scene.source.remove(0);
    assert_eq!(scene.send(&deleting("a", 1)) + &scene.after(1), "-a");
    scene.source.push(work("a", 1, "x"));
    assert_eq!(scene.send(&work("a", 1, "x")) + &scene.after(1), "a@1");
}

#[test]
fn a_deletion_waits_for_the_edit_that_it_overtook_and_takes_it_even_later() {
    let overtaken = || {
        let mut scene = Scene::with(&[work("a", 1, "x")]);
        scene.source = vec![deleting("a", 3)];
        assert_eq!(scene.send(&deleting("a", 3)) + &scene.after(0) + &scene.after(4), "");
        scene
    };
    let mut scene = overtaken();
    assert_eq!([scene.send(&work("a", 2, "x")), scene.after(1)], ["a@2", "a@3!"]);
    let mut scene = overtaken();
    assert_eq!([scene.after(1), scene.send(&work("a", 2, "x"))], ["a@3!", "a@3"]);
    assert_eq!(scene.send(&work("a", 1, "x")) + &scene.send(&work("a", 4, "x")), "");
}

#[test]
fn a_deleted_work_never_comes_back_and_its_deletion_spares_a_namesake() {
    let mut scene = Scene::with(&[deleting("a1", 2)]);
    let released = scene.ledger.entries["a1"].work.clone();
    scene.ledger.release(&released, scene.now);
    let successor = Work { created: 101, ..work("a2", 1, "x") };
    scene.source = vec![successor.clone()];
    assert_eq!(scene.send(&successor), "a2@1");
    assert_eq!(scene.send(&deleting("a1", 2)) + &scene.after(1), "");
    assert_eq!(scene.answers(), "a1 ManifestsDeleted");
    assert_eq!(scene.send(&Work { created: 101, ..work("a1", 1, "x") }) + &scene.after(1), "");

    // Nor after a restart, which has forgotten it.
    let mut scene = Scene::with(&[successor]);
    for stale in [work("a1", 1, "x"), deleting("a1", 2), work("b", 1, "y")] {
        assert_eq!(scene.send(&stale) + &scene.after(1), "");
    }
}

#[test]
fn a_creation_that_its_deletion_overtook_is_not_applied() {
    let mut scene = Scene::with(&[]);
    scene.send(&deleting("a", 1));
    assert_eq!(scene.send(&Work { created: 101, ..work("a", 1, "x") }) + &scene.after(1), "");
}

#[test]
fn a_name_passes_on_only_when_its_holder_has_gone() {
    let mut scene = Scene::with(&[work("a1", 1, "x")]);
    scene.source.push(work("a2", 1, "y"));
    assert_eq!(scene.send(&work("a2", 1, "y")) + &scene.after(1), "");
    assert_eq!(scene.answers(), "a2 AppliedManifestWorkFailed");
    scene.source.remove(0);
    assert_eq!(scene.send(&deleting("a1", 1)) + &scene.after(1), "-a a2@1");
}

#[test]
fn what_cannot_be_attributed_stops_eviction_and_nothing_else() {
    let mut scene = Scene::with(&[work("a", 1, "x"), work("b", 1, "y")]);
    scene.receive(work("a", 2, "x").event(UPDATE).with("ce-metadata", "{"));
    assert_eq!(scene.changes(), "a@2?");
    assert!(scene.ledger.current_since().is_some());
    scene.receive(work("c", 1, "x").event(UPDATE).with("ce-metadata", "{"));
    assert_eq!(
        (&*scene.answers(), scene.ledger.current_since()),
        ("c AppliedManifestWorkFailed", None)
    );

    scene.source = vec![work("a", 3, "x")];
    scene.ledger.list_again(scene.now);
    scene.now += Duration::from_secs(1);
    let request = scene.request().unwrap();
    scene.receive(bare(ANSWER, ""));
    scene.answer(&request);
    assert_eq!((&*scene.changes(), scene.ledger.current_since()), ("a@3", None));
    assert_eq!(scene.after(30), "-b");
    assert!(scene.ledger.current_since().is_some());
}

#[test]
fn a_deleted_work_that_the_source_has_again_is_refused_but_not_missing() {
    let mut scene = Scene::with(&[deleting("a", 2)]);
    let released = scene.ledger.entries["a"].work.clone();
    scene.ledger.release(&released, scene.now);
    scene.source = vec![work("a", 1, "x")];
    assert_eq!(scene.send(&work("a", 1, "x")) + &scene.after(1), "a@1?");
    assert_eq!(scene.send(&work("a", 2, "x")), "a@2?");
}

#[test]
fn a_stale_answer_that_the_source_then_denies_is_not_handed_on() {
    let mut scene = Scene::new();
    scene.source = vec![work("a", 1, "x")];
    let request = scene.request().unwrap();
    scene.receive(work("gone", 1, "y").event(ANSWER));
    scene.answer(&request);
    assert_eq!(scene.after(0) + &scene.after(1), "a@1");
}

#[test]
fn statuses_are_sent_again_once_the_broker_has_its_works() {
    let mut scene = Scene::with(&[work("a", 1, "x")]);
    let works = std::mem::take(&mut scene.source);
    scene.ledger.subscribed(scene.now);
    scene.after(0);
    (scene.source, scene.now) = (works, scene.now + Duration::from_secs(5));
    let request = scene.request().unwrap();
    scene.answer(&request);
    assert!(matches!(scene.ledger.take_changes()[..], [Change::Reconnected]));
}
