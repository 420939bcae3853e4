//! Kubernetes Events, written in the background and never in a flood.

use std::borrow::Cow;
use std::collections::HashMap;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta, Time};
use kube::api::{Api, Patch, PatchParams, PostParams};
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

const QUEUE_LENGTH: usize = 256;
/// The API server's limit.
const MAX_MESSAGE_BYTES: usize = 1024;
/// An Event that recurs is updated this often at most.
const REPEAT_INTERVAL: Duration = Duration::from_secs(10);
const FORGET_AFTER: Duration = Duration::from_secs(600);
const BURST: f64 = 50.0;
const WRITES_PER_SECOND: f64 = 1.0;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// Records Events. It never waits: past its rate limit, Events are dropped.
#[derive(Clone, Debug)]
pub struct Recorder(mpsc::Sender<Notice>);

#[derive(Debug)]
struct Notice {
    about: ObjectReference,
    severity: &'static str,
    reason: Cow<'static, str>,
    message: String,
}

impl Recorder {
    /// Records something that went well, such as a repair.
    ///
    /// An object with no namespace is filed under the recorder's, as the API server demands.
    pub fn normal(&self, about: ObjectReference, reason: &'static str, message: impl Into<String>) {
        self.record(Notice {
            about,
            severity: "Normal",
            reason: reason.into(),
            message: message.into(),
        });
    }

    /// Records a failure.
    pub fn warning(
        &self,
        about: ObjectReference,
        reason: &'static str,
        message: impl Into<String>,
    ) {
        self.record(Notice {
            about,
            severity: "Warning",
            reason: reason.into(),
            message: message.into(),
        });
    }

    /// Records another object's Event again, about this one.
    pub fn repeat(&self, about: ObjectReference, event: &Event) {
        let severity = if event.type_.as_deref() == Some("Warning") { "Warning" } else { "Normal" };
        // It goes into the Event's name.
        let letters = event.reason.iter().flat_map(|it| it.chars());
        let reason: String = letters.filter(char::is_ascii_alphanumeric).take(128).collect();
        if !reason.is_empty() {
            let message = event.message.clone().unwrap_or_default();
            self.record(Notice { about, severity, reason: reason.into(), message });
        }
    }

    fn record(&self, mut notice: Notice) {
        notice.message.truncate(notice.message.floor_char_boundary(MAX_MESSAGE_BYTES));
        if self.0.try_send(notice).is_err() {
            tracing::debug!("dropping an Event: the queue is full or closed");
        }
    }
}

/// The namespace that Events are filed under.
#[derive(Clone, Copy)]
pub(crate) enum Filing {
    Together,
    BesideTheirObjects,
}

impl Filing {
    /// How many times the limits it gets. Many namespaces share those of the second.
    fn allowance(self) -> f64 {
        match self {
            Self::Together => 1.0,
            Self::BesideTheirObjects => 10.0,
        }
    }
}

pub(crate) struct Writer {
    client: kube::Client,
    namespace: String,
    filing: Filing,
    program: String,
    instance: String,
    queue: mpsc::Receiver<Notice>,
    ledger: Ledger,
    failing: bool,
}

impl Writer {
    pub(crate) fn new(
        client: kube::Client,
        namespace: &str,
        filing: Filing,
        program: &str,
        instance: &str,
    ) -> (Self, Recorder) {
        let (sender, queue) = mpsc::channel(QUEUE_LENGTH);
        let writer = Self {
            client,
            filing,
            namespace: namespace.to_owned(),
            program: program.to_owned(),
            instance: instance[..instance.floor_char_boundary(128)].to_owned(),
            queue,
            ledger: Ledger::new(Instant::now(), filing),
            failing: false,
        };
        (writer, Recorder(sender))
    }

    pub(crate) async fn run(mut self, stop: CancellationToken) {
        let write_all = async {
            loop {
                let notice = tokio::select! {
                    biased;
                    Some(notice) = self.queue.recv() => notice,
                    () = stop.cancelled() => return,
                };
                self.write(notice).await;
            }
        };
        let give_up = async {
            stop.cancelled().await;
            tokio::time::sleep(FLUSH_TIMEOUT).await;
        };
        tokio::select! { () = write_all => {}, () = give_up => {} }
    }

    async fn write(&mut self, notice: Notice) {
        let Some((name, count)) = self.ledger.admit(&notice, Instant::now()) else { return };
        let written = self.upsert(notice, name, count).await;
        if let (Err(error), false) = (&written, self.failing) {
            tracing::warn!(namespace = self.namespace, %error, "cannot record Events");
        }
        self.failing = written.is_err();
    }

    async fn upsert(&self, mut notice: Notice, name: String, count: i32) -> kube::Result<()> {
        let now = jiff::Timestamp::now();
        let own = notice.about.namespace.get_or_insert_with(|| self.namespace.clone());
        let namespace = match self.filing {
            Filing::Together => &self.namespace,
            Filing::BesideTheirObjects => own,
        };
        let api = Api::<Event>::namespaced(self.client.clone(), namespace);
        if count > 1 {
            let patch =
                Patch::Merge(serde_json::json!({"count": count, "lastTimestamp": Time(now)}));
            match api.patch(&name, &PatchParams::default(), &patch).await {
                Err(kube::Error::Api(status)) if status.code == 404 => {}
                patched => return patched.map(drop),
            }
        }
        let event = Event {
            metadata: ObjectMeta { name: Some(name), ..ObjectMeta::default() },
            involved_object: notice.about,
            type_: Some(notice.severity.to_owned()),
            reason: Some(notice.reason.to_string()),
            action: Some(notice.reason.to_string()),
            message: Some(notice.message),
            count: Some(count),
            // With an event time, the object may be in another namespace than the Event.
            event_time: Some(MicroTime(now)),
            first_timestamp: Some(Time(now)),
            last_timestamp: Some(Time(now)),
            source: Some(EventSource { component: Some(self.program.clone()), host: None }),
            reporting_component: Some(self.program.clone()),
            reporting_instance: Some(self.instance.clone()),
            ..Event::default()
        };
        api.create(&PostParams::default(), &event).await.map(drop)
    }
}

/// Decides which notices are written. The rate limit also bounds how many it remembers.
struct Ledger {
    recent: HashMap<String, Entry>,
    allowance: f64,
    tokens: f64,
    refilled: Instant,
}

struct Entry {
    name: String,
    count: i32,
    written: Instant,
}

impl Ledger {
    fn new(now: Instant, filing: Filing) -> Self {
        let allowance = filing.allowance();
        Self { recent: HashMap::new(), allowance, tokens: BURST * allowance, refilled: now }
    }

    /// The name and count of the Event to write, if one is to be written.
    fn admit(&mut self, notice: &Notice, now: Instant) -> Option<(String, i32)> {
        let earned = (now - self.refilled).as_secs_f64() * WRITES_PER_SECOND * self.allowance;
        (self.tokens, self.refilled) = ((self.tokens + earned).min(BURST * self.allowance), now);
        self.recent.retain(|_, entry| now - entry.written < FORGET_AFTER);

        let Notice { about, reason, message, .. } = notice;
        let ObjectReference { kind, namespace, name, uid, .. } = about;
        let key = format!("{:?}", (kind, namespace, name, uid, reason, message));
        if let Some(entry) = self.recent.get_mut(&key) {
            entry.count = entry.count.saturating_add(1);
            if now - entry.written < REPEAT_INTERVAL {
                return None;
            }
        }
        if self.tokens < 1.0 {
            return None;
        }
        self.tokens -= 1.0;
        // An object's own name may be too long for an Event's, or not allowed in one.
        let name = format!("{}.{:016x}", reason.to_lowercase(), fastrand::u64(..));
        let entry = self.recent.entry(key).or_insert(Entry { name, count: 1, written: now });
        entry.written = now;
        Some((entry.name.clone(), entry.count))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn notice(message: impl ToString) -> Notice {
        let about = ObjectReference::default();
        Notice { about, severity: "Warning", reason: "Failed".into(), message: message.to_string() }
    }

    #[test]
    fn repeats_are_counted_into_one_event() {
        let now = Instant::now();
        let mut ledger = Ledger::new(now, Filing::Together);
        let (name, count) = ledger.admit(&notice("a"), now).unwrap();
        assert_eq!(count, 1);
        assert_eq!(ledger.admit(&notice("a"), now), None);
        assert_eq!(ledger.admit(&notice("a"), now + REPEAT_INTERVAL), Some((name, 3)));
        assert_eq!(ledger.admit(&notice("a"), now + 2 * FORGET_AFTER).unwrap().1, 1);
    }

    #[test]
    fn a_flood_is_cut_to_the_burst_and_then_the_rate() {
        let start = Instant::now();
        let mut ledger = Ledger::new(start, Filing::Together);
        let mut written = |range: std::ops::Range<u32>, now| {
            range.filter_map(|number| ledger.admit(&notice(number), now)).count()
        };
        assert_eq!(written(0..500, start), 50);
        assert_eq!(written(500..1000, start + Duration::from_secs(3)), 3);
    }
}
