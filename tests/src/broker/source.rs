//! The broker's side towards the hub.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use kube::api::{DynamicObject, Patch, PatchParams};
use kube::runtime::watcher::{self, Event};
use kubework_api::names::WORK_FINALIZER;
use prost::Message;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::time::sleep;

use super::{CloudEvent, Mood, Shared};
use crate::condition;

fn keyed(work: &DynamicObject) -> (String, Value) {
    (work.metadata.uid.clone().unwrap_or_default(), json!(work))
}

impl Shared {
    pub(super) async fn follow(self: &Arc<Self>, listed: oneshot::Sender<()>) {
        let mut events = watcher::watcher(self.api.clone(), watcher::Config::default()).boxed();
        let (mut list, mut listed) = (BTreeMap::new(), Some(listed));
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Apply(work)) => self.put(keyed(&work)),
                Ok(Event::Delete(work)) => self.remove(&keyed(&work).0),
                Ok(Event::Init) => list.clear(),
                Ok(Event::InitApply(work)) => list.extend([keyed(&work)]),
                Ok(Event::InitDone) => {
                    let known = Vec::from_iter(self.state.lock().works.keys().cloned());
                    known
                        .iter()
                        .filter(|it| !list.contains_key(*it))
                        .for_each(|it| self.remove(it));
                    std::mem::take(&mut list).into_iter().for_each(|work| self.put(work));
                    listed.take().map(|listed| listed.send(()));
                }
                Err(_) => sleep(Duration::from_millis(200)).await,
            }
        }
    }

    fn put(self: &Arc<Self>, (uid, work): (String, Value)) {
        let old = self.state.lock().works.insert(uid, work.clone());
        let told = |it: &Value| {
            ["generation", "labels", "annotations"].map(|key| it["metadata"][key].clone())
        };
        match old {
            None => self.tell(CloudEvent::of_work(&work, "create_request")),
            Some(old)
                if told(&old) == told(&work) && work["metadata"]["deletionTimestamp"].is_null() => {
            }
            Some(_) => self.tell(CloudEvent::of_work(&work, "update_request")),
        }
    }

    fn remove(self: &Arc<Self>, uid: &str) {
        let Some(work) = self.state.lock().works.remove(uid) else { return };
        self.tell(CloudEvent::of_work(&work, "delete_request").deleted_at(jiff::Timestamp::now()));
    }

    pub(super) fn tell(self: &Arc<Self>, event: CloudEvent) {
        let mut state = self.state.lock();
        state.changes.push(event.clone());
        match state.mood {
            Mood::Orderly | Mood::Garbling => state.send(&event.encode_to_vec()),
            Mood::Unversioned => state.send(&event.unversioned().encode_to_vec()),
            Mood::Disorderly => {
                let repeat = fastrand::choice(state.changes.iter().rev().take(20)).cloned();
                for event in repeat.into_iter().chain([event]) {
                    let shared = Arc::clone(self);
                    tokio::spawn(async move {
                        sleep(Duration::from_millis(1 << fastrand::u8(..10))).await;
                        shared.state.lock().send(&event.encode_to_vec());
                    });
                }
            }
            Mood::Mute | Mood::Silent | Mood::Empty | Mood::Down => {}
        }
    }

    /// An error is the API server's, in JSON.
    pub(super) async fn publish(&self, mut event: CloudEvent) -> Result<(), Value> {
        let data: Value =
            serde_json::from_slice(&std::mem::take(&mut event.data)).unwrap_or_default();
        self.state.lock().published.push(event.clone());
        if event.event_type.ends_with(".spec.resync_request") {
            self.resync(&data);
            return Ok(());
        }
        let failure = self.state.lock().failures.pop();
        if failure != Some(false) {
            self.write_status(&event, &data).await.map_err(|error| match error {
                kube::Error::Api(status) => json!({"ErrStatus": status}),
                error => error.to_string().into(),
            })?;
        }
        failure.map_or(Ok(()), |_| Err("it was told to fail".into()))
    }

    fn resync(&self, request: &Value) {
        let asked = request["resourceVersions"].as_array().into_iter().flatten();
        let asked = Vec::from_iter(asked.map(|it| {
            (it["resourceID"].as_str().unwrap_or_default(), it["resourceVersion"].as_i64())
        }));
        let (versions, none) = (HashMap::<_, _>::from_iter(asked.iter().copied()), BTreeMap::new());
        let mut state = self.state.lock();
        if state.mood == Mood::Garbling {
            state.send(b"\xff");
        }
        let works = match state.mood {
            Mood::Silent => return,
            Mood::Empty => &none,
            _ => &state.works,
        };
        let is_due = |(uid, work): &(&String, &Value)| {
            !work["metadata"]["deletionTimestamp"].is_null()
                || work["metadata"]["generation"].as_i64()
                    > versions.get(&***uid).copied().flatten()
        };
        let due =
            works.iter().filter(is_due).map(|(_, it)| CloudEvent::of_work(it, "resync_response"));
        let due = due.map(|it| if state.mood == Mood::Unversioned { it.unversioned() } else { it });
        let missing = asked.iter().filter(|(uid, _)| !works.contains_key(*uid));
        let missing = missing.map(|(uid, _)| CloudEvent::missing(&self.cluster, uid));
        Vec::from_iter(due.chain(missing)).iter().for_each(|it| state.send(&it.encode_to_vec()));
    }

    /// Both writes rest on the cached work, so a work's first status conflicts with its finalizer.
    async fn write_status(&self, event: &CloudEvent, data: &Value) -> kube::Result<()> {
        let work = {
            let state = self.state.lock();
            state
                .works
                .get(event.text("ce-resourceid"))
                .filter(|_| state.mood != Mood::Empty)
                .cloned()
        };
        let Some(work) = work else { return Ok(()) };
        let (metadata, params) = (&work["metadata"], &PatchParams::default());
        let name = metadata["name"].as_str().unwrap_or_default();
        let patch = |mut patch: Value| {
            patch["metadata"]["resourceVersion"] = metadata["resourceVersion"].clone();
            Patch::Merge(patch)
        };
        let is_deleted = condition(data, "Deleted")["status"] == "True";
        if !is_deleted
            && (1..metadata["generation"].as_i64().unwrap_or(0)).contains(&event.version())
        {
            return Ok(());
        }
        let mut finalizers = metadata["finalizers"].as_array().cloned().unwrap_or_default();
        let was_held = finalizers.extract_if(.., |it| it == WORK_FINALIZER).count() > 0;
        if was_held == is_deleted {
            finalizers.extend((!is_deleted).then(|| WORK_FINALIZER.into()));
            self.api
                .patch(name, params, &patch(json!({"metadata": {"finalizers": finalizers}})))
                .await?;
        }
        let is_empty = |list: &Value| list.as_array().is_none_or(Vec::is_empty);
        let stays_empty = is_empty(&data["conditions"]) && is_empty(&work["status"]["conditions"]);
        if !is_deleted && !stays_empty {
            let status = json!({"conditions": data["conditions"], "resourceStatus": {"manifests": data["resourceStatus"]}});
            self.api.patch_status(name, params, &patch(json!({"status": status}))).await?;
        }
        Ok(())
    }
}
