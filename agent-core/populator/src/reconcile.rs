//! One reconcile of a target.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::{Api, Resource};
use kubework_api::volume_clone::Phase;
use kubework_manager::Recorder;
use kubework_manager::controller::{Action, Mirror, Reconciler, jittered};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;

use crate::execute::{Outcome, execute};
use crate::model::{ClaimExt, Kind, MetaExt, Observation, Settings};
use crate::observe::{self, Reader, Tracker};
use crate::plan::{Plan, Step, clean_up, plan};
use crate::report::{Notice, Report, report};
use crate::targets::{Target, Targets, Uid};

/// The safety net under the watches.
const RESYNC: Duration = Duration::from_secs(600);
/// How soon a write that was overtaken is planned anew, unless a watch is quicker.
const REPLAN: Duration = Duration::from_secs(1);

pub struct Populator {
    pub client: kube::Client,
    pub settings: Settings,
    pub claims: Mirror<Targets>,
    pub tracker: Tracker,
    pub recorder: Recorder,
    pub clones: Family<[(&'static str, String); 1], Counter>,
}

/// The temporary claims' Events that have been repeated on the target, by UID and count.
#[derive(Default)]
pub struct Repeated(HashSet<(String, Option<i32>)>);

impl Reconciler for Populator {
    type Key = Uid;
    type State = Repeated;

    async fn reconcile(&self, uid: &Uid, repeated: &mut Repeated) -> Result<Action> {
        let again = match self.claims.index().get(uid) {
            Some(target) if target.is_settled => None,
            Some(target) => self.populate(uid, &target, repeated).await?,
            None => self.clean_up_after(uid).await?,
        };
        if again.is_none() {
            self.tracker.forget(uid);
        }
        Ok(again.map_or(Action::await_change(), Action::requeue))
    }
}

impl Populator {
    /// Says when to look again, if there is anything to wait for.
    async fn populate(
        &self,
        uid: &Uid,
        at: &Target,
        repeated: &mut Repeated,
    ) -> Result<Option<Duration>> {
        let claims = Api::<PersistentVolumeClaim>::namespaced(self.client.clone(), &at.namespace);
        // If it has gone, the watch of claims will say so.
        let Some(target) = claims.get_opt(&at.name).await?.filter(|it| it.metadata.uid() == &**uid)
        else {
            return Ok(None);
        };
        let mut seen = Observation { target, ..Observation::default() };
        let mut reader = Reader::new(&self.client, &self.tracker, uid);
        let planned = async {
            observe::observe(&mut reader, &mut seen).await?;
            let plan = plan(&seen, &self.settings, Timestamp::now());
            anyhow::Ok((execute(&self.client, &plan.steps).await?, plan))
        };
        let (outcome, plan) = match planned.await {
            Ok(done) => done,
            Err(error) => {
                self.tell(&seen, &Plan::failed(&seen, format!("{error:#}"))).await?;
                return Err(error.context(format!("{}/{}", at.namespace, at.name)));
            }
        };
        reader.finish();
        self.repeat_events(&seen, repeated);
        if outcome == Outcome::Overtaken || self.tell(&seen, &plan).await? == Outcome::Overtaken {
            return Ok(Some(REPLAN));
        }
        // A claim never gets another volume, so such an Error is for good.
        let is_over =
            seen.target.volume_name().is_some() && seen.temporary.is_cleared() && !seen.has_cdi;
        Ok(plan.again.or((!is_over).then(|| jittered(RESYNC))))
    }

    /// A target that has gone still has objects if they were retained, or its finalizer was removed.
    async fn clean_up_after(&self, uid: &Uid) -> Result<Option<Duration>> {
        let mut reader = Reader::new(&self.client, &self.tracker, uid);
        let left = observe::temporary(&mut reader, "", uid).await?;
        reader.finish();
        Ok(match execute(&self.client, &clean_up::everything(&left)).await? {
            Outcome::Overtaken => Some(REPLAN),
            Outcome::Done => None,
        })
    }

    async fn tell(&self, seen: &Observation, plan: &Plan) -> Result<Outcome> {
        let (target, Report { patch, notices }) = (&seen.target, report(seen, plan));
        let write = patch.map(|it| Step::Patch(Kind::Claim, Box::new(target.metadata.clone()), it));
        if execute(&self.client, write.as_slice()).await? == Outcome::Overtaken {
            return Ok(Outcome::Overtaken);
        }
        for notice in notices {
            let (namespace, claim) = (target.metadata.namespace(), target.metadata.name());
            match notice {
                Notice::Normal(reason, message) => {
                    tracing::info!(namespace, claim, "{message}");
                    self.recorder.normal(target.object_ref(&()), reason, message);
                }
                Notice::Warning(reason, message) => {
                    tracing::info!(namespace, claim, reason = reason.as_str(), "{message}");
                    self.recorder.warning(target.object_ref(&()), reason.as_str(), message);
                }
            }
        }
        if let Some(strategy) =
            target.saved_strategy().filter(|_| plan.phase == Some(Phase::Succeeded))
        {
            self.clones.get_or_create(&[("strategy", strategy.to_string())]).inc();
        }
        Ok(Outcome::Done)
    }

    fn repeat_events(&self, seen: &Observation, Repeated(before): &mut Repeated) {
        let mut present = HashSet::new();
        let events = seen.temporary.claims.iter().flat_map(|it| &it.events);
        // That one is the rebind's own doing.
        for event in events.filter(|it| it.reason.as_deref() != Some("ClaimMisbound")) {
            let occurrence = (event.metadata.uid().to_owned(), event.count);
            if !before.contains(&occurrence) {
                self.recorder.repeat(seen.target.object_ref(&()), event);
            }
            present.insert(occurrence);
        }
        *before = present;
    }
}
