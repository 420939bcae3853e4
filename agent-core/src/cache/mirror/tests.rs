use super::*;

/// Items are their own revisions. It notes where each change came from.
#[derive(Default)]
struct Sources(Vec<Source>);

impl Index for Sources {
    type Item = u64;

    fn read(json: &[u8]) -> serde_json::Result<u64> {
        serde_json::from_slice(json)
    }

    fn changed(&mut self, _: Option<&u64>, _: Option<&u64>, source: Source) {
        self.0.push(source);
    }
}

fn put(contents: &mut Contents<Sources>, revision: u64, source: Source) -> Option<u64> {
    let entry = Entry { identity: Digest::of(&"uid"), revision, item: Arc::new(revision) };
    contents.put("a".into(), entry, source);
    contents.get("a").map(|item| *item)
}

#[test]
fn only_a_list_can_go_back_in_time() {
    let mut contents = Contents::new(Sources::default());
    put(&mut contents, 9, Source::Own);
    assert_eq!(put(&mut contents, 8, Source::Watch), Some(9));
    assert_eq!(put(&mut contents, 8, Source::Own), Some(9));
    assert_eq!(put(&mut contents, 3, Source::List), Some(3));
    assert_eq!(contents.index.0, [Source::Own, Source::List]);
}

#[test]
fn a_late_answer_does_not_bring_back_what_the_watch_has_seen_go() {
    let mut contents = Contents::new(Sources::default());
    put(&mut contents, 5, Source::Watch);
    contents.remove("a", Source::Watch);
    contents.followed = 6;
    assert_eq!(put(&mut contents, 5, Source::Own), None);
    assert_eq!(put(&mut contents, 7, Source::Own), Some(7));
}

#[test]
fn an_event_during_a_request_is_news_unless_it_is_the_answer() {
    for (answer, is_news) in [(Some(5), false), (Some(4), true), (None, true)] {
        let mut contents = Contents::new(Sources::default());
        contents.asked.insert("a".into(), None);
        assert_eq!(put(&mut contents, 5, Source::Watch), Some(5));
        contents.answered("a", answer);
        assert_eq!(contents.index.0.contains(&Source::Watch), is_news, "{answer:?}");
    }
}
