//! Time is paused in these, so each sleep ends as soon as nothing else can run.

use parking_lot::Mutex;
use tokio::time::sleep;

use super::*;
use crate::controller::Priority::Urgent;

const SECOND: Duration = Duration::from_secs(1);

/// Does what a key's name says, and notes each start with its time and its state.
struct Scripted {
    began: Instant,
    queue: Arc<Queue<&'static str>>,
    starts: Mutex<Vec<(&'static str, u128, u32)>>,
    reported: Mutex<Vec<String>>,
}

impl Reconciler for Scripted {
    type Key = &'static str;
    type State = u32;

    async fn reconcile(&self, key: &&'static str, runs: &mut u32) -> anyhow::Result<Action> {
        self.starts.lock().push((key, self.began.elapsed().as_millis(), *runs));
        *runs += 1;
        assert_ne!(*key, "panics");
        match *key {
            "fails" => anyhow::bail!("no"),
            "conflicts" => {
                Err(kube::Error::Api(kube::core::Status::default().with_code(409).boxed()))?
            }
            "repeats" => return Ok(Action::requeue(SECOND)),
            "rests" => return Ok(Action::requeue(9 * SECOND).after_rest(2 * SECOND)),
            "waits" => {
                self.queue.without_worker(sleep(SECOND / 2)).await;
                sleep(SECOND).await;
            }
            _ => sleep(SECOND).await,
        }
        Ok(Action::await_change())
    }

    fn locks(&self, key: &&'static str) -> Vec<String> {
        assert_ne!(*key, "panics early");
        Vec::from_iter(key.split_once('/').map(|(lock, _)| lock.to_owned()))
    }

    async fn failed(&self, key: &&'static str, _: &mut u32, error: &anyhow::Error) {
        self.reported.lock().push(format!("{key}: {}", error.is::<Panicked>()));
        assert_ne!(*key, "panics");
    }
}

struct Rig {
    queue: Arc<Queue<&'static str>>,
    scripted: Arc<Scripted>,
    metrics: Metrics,
    stop: CancellationToken,
    running: tokio::task::JoinHandle<()>,
}

impl Rig {
    fn start(workers: usize, keys: &[&'static str]) -> Self {
        let (queue, metrics, stop) =
            (Arc::<Queue<_>>::default(), Metrics::default(), CancellationToken::new());
        keys.iter().for_each(|key| queue.add(*key, Urgent));
        let scripted = Arc::new(Scripted {
            began: Instant::now(),
            queue: Arc::clone(&queue),
            starts: Mutex::default(),
            reported: Mutex::default(),
        });
        let controller = Controller::new(Arc::clone(&queue), &metrics, "test_")
            .workers(workers)
            .backoff(Backoff::new(SECOND, 8 * SECOND));
        let running = tokio::spawn(controller.run(Arc::clone(&scripted), stop.clone()));
        Self { queue, scripted, metrics, stop, running }
    }

    /// The millisecond and the state of each start.
    fn starts(&self, key: &str) -> Vec<(u128, u32)> {
        let starts = self.scripted.starts.lock();
        starts.iter().filter(|it| it.0 == key).map(|it| (it.1, it.2)).collect()
    }

    fn assert_metric(&self, line: &str) {
        let all = self.metrics.encode().unwrap();
        assert!(all.contains(&format!("kubework_test_{line}\n")), "{all}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_panic_costs_only_its_own_key_and_that_keys_state() {
    let rig = Rig::start(1, &["panics", "panics early", "repeats"]);
    sleep(SECOND * 5 / 2).await;
    assert_eq!(rig.starts("panics"), [(0, 0), (1000, 0)]);
    assert_eq!(rig.starts("repeats"), [(0, 0), (1000, 1), (2000, 2)]);
    assert_eq!(*rig.scripted.reported.lock(), ["panics: true"; 2]);
    rig.assert_metric("reconcile_panics_total 3");
    rig.assert_metric("reconciles_total 5");
}

#[tokio::test(start_paused = true)]
async fn delays_double_and_a_change_shortens_them_but_never_to_nothing() {
    let rig = Rig::start(1, &["fails"]);
    sleep(SECOND * 24).await;
    rig.queue.add("fails", Urgent);
    sleep(SECOND * 2).await;
    let times = Vec::from_iter(rig.starts("fails").iter().map(|(at, _)| at / 1000));
    assert_eq!(times, [0, 1, 3, 7, 15, 23, 25]);
}

#[tokio::test(start_paused = true)]
async fn only_a_repeated_conflict_is_a_failure() {
    let rig = Rig::start(1, &["conflicts"]);
    sleep(SECOND / 2).await;
    rig.assert_metric("reconcile_failures_total 0");
    sleep(SECOND).await;
    rig.assert_metric("reconcile_failures_total 1");
    assert_eq!(*rig.scripted.reported.lock(), ["conflicts: false"]);
}

#[tokio::test(start_paused = true)]
async fn workers_are_bounded_and_a_key_that_waits_for_a_lock_takes_none() {
    let keys = ["x/1", "x/2", "y/1", "free"];
    let rig = Rig::start(2, &keys);
    sleep(SECOND / 2).await;
    rig.assert_metric("queue_depth 2");
    rig.assert_metric("reconciles_running 2");
    sleep(SECOND * 3).await;
    assert_eq!(keys.map(|key| rig.starts(key)[0].0), [0, 1000, 0, 1000]);
}

#[tokio::test(start_paused = true)]
async fn stopping_lets_a_reconcile_finish_and_starts_no_other() {
    let mut rig = Rig::start(1, &["first", "second"]);
    sleep(SECOND / 2).await;
    rig.stop.cancel();
    (&mut rig.running).await.unwrap();
    rig.assert_metric("reconciles_total 1");
    assert!(rig.starts("second").is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_reconcile_that_lends_its_worker_has_it_back_before_the_next_key() {
    let rig = Rig::start(1, &["waits", "a", "b"]);
    sleep(5 * SECOND).await;
    assert_eq!(["waits", "a", "b"].map(|key| rig.starts(key)), [[(0, 0)], [(0, 0)], [(2000, 0)]]);

    rig.queue.add("waits", Urgent);
    sleep(2 * SECOND).await;
    rig.assert_metric("reconciles_total 4");
}

#[tokio::test(start_paused = true)]
async fn the_changes_during_a_rest_take_one_reconcile() {
    let rig = Rig::start(1, &["rests"]);
    for _ in 0..10 {
        sleep(SECOND / 10).await;
        rig.queue.add("rests", Urgent);
    }
    sleep(5 * SECOND).await;
    assert_eq!(rig.starts("rests"), [(0, 0), (2000, 1)]);
}
