//! Time is paused in these, and the server is a function.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use parking_lot::Mutex;

use super::*;

/// Lists one object, compressed if that is asked for, and refuses every watch.
fn server(request: &Request<Body>) -> Response<Body> {
    let page = br#"{"metadata": {"resourceVersion": "1"}, "items": [{"metadata": {"name": "a"}}]}"#;
    let mut compressed = GzEncoder::new(Vec::new(), Compression::fast());
    compressed.write_all(page).unwrap();
    let response = Response::builder();
    let (response, body) = match request.headers().contains_key(ACCEPT_ENCODING) {
        _ if request.uri().query().unwrap().contains("watch") => (response.status(503), Vec::new()),
        true => (response.header(CONTENT_ENCODING, "gzip"), compressed.finish().unwrap()),
        false => (response.status(406), Vec::new()),
    };
    response.body(body.into()).unwrap()
}

/// When one watcher of a list with so many bytes has it for the second time.
async fn second_list(bytes: usize) -> Duration {
    let service = tower::service_fn(|request| async move { anyhow::Ok(server(&request)) });
    let collection = Collection::new("", "v1", "configmaps", "");
    let watcher = Watcher::new(kube::Client::new(service, "default"), collection).one_of_many();
    let (began, lists) = (Instant::now(), Mutex::new(Vec::new()));
    let list =
        || watcher.list(|object| lists.lock().push((object.name.into_owned(), began.elapsed())));
    tokio::time::timeout(2 * WIDEST_SPREAD, watcher.run(list, || bytes, |_| {})).await.ok();
    let (name, at) = lists.lock().remove(1);
    assert_eq!(name, "a");
    at
}

#[tokio::test(start_paused = true)]
async fn a_fleet_s_lists_are_compressed_and_spread_by_their_size() {
    fastrand::seed(1);
    for (bytes, seconds) in [(0, 1), (50_000, 5), (50_000_000, 20)] {
        let times = futures::future::join_all((0..400).map(|_| second_list(bytes))).await;
        let busy_seconds = std::collections::BTreeSet::from_iter(
            times.iter().map(|it| it.as_millis().saturating_sub(2) / 1000),
        );
        assert_eq!(Vec::from_iter(busy_seconds), Vec::from_iter(0..seconds), "{bytes}");
    }
}
