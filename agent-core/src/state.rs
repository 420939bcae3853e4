//! What the agent keeps about a work between reconciles. Losing it costs a few requests.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kubework_api::ResourceIdentifier;

use crate::model::address::Address;
use crate::model::digest::Digest;
use crate::model::history::History;
use crate::plan::Plan;
use crate::report::Throttle;
use crate::source::HubSecret;
use crate::spoke::{PodInquiry, Subscription};

const REST_PER_OBJECT: Duration = Duration::from_millis(1);
/// A smaller work is cheap enough to reconcile at every change.
const FEWEST_OBJECTS_TO_REST: u32 = 64;

#[derive(Default)]
pub struct WorkState {
    /// Of the generation and options that `objects` speaks of.
    pub spec: Option<Digest>,
    /// When that was first seen.
    pub spec_since: Timestamp,
    /// The round of permission changes that `objects` speaks of.
    pub permissions: u64,
    pub objects: HashMap<ResourceIdentifier, History>,
    /// See [`Observation::retained`](crate::model::observation::Observation::retained).
    pub retained: Vec<String>,
    pub subscriptions: HashMap<Arc<Address>, Arc<Subscription>>,
    pub secrets: HashMap<String, Arc<HubSecret>>,
    pub inquiries: HashMap<ResourceIdentifier, Arc<PodInquiry>>,
    /// Reconciles in a row that left something to try again.
    pub retries: u32,
    pub throttle: Throttle,
    /// Its expressions have taken long under this spec.
    pub is_costly: bool,
    /// An object could complete and go during a [rest](Self::rest), and would then be made again.
    pub must_keep_up: bool,
    pub resync_at: Option<Timestamp>,
}

impl WorkState {
    /// How long the next reconcile waits. Each looks at all objects, so one for each change of a
    /// large work's objects would cost the square of their number.
    pub fn rest(&self) -> Duration {
        let objects = self.subscriptions.len().try_into().unwrap_or(u32::MAX);
        REST_PER_OBJECT
            * if objects < FEWEST_OBJECTS_TO_REST || self.must_keep_up { 0 } else { objects }
    }

    /// A corrected spec or a new permission is acted on at once, whatever the back-off.
    pub fn start_afresh_unless(&mut self, spec: Digest, permissions: u64, now: Timestamp) {
        if self.spec.replace(spec) != Some(spec) {
            (self.retries, self.spec_since, self.is_costly) = (0, now, false);
            self.retained.clear();
            for history in self.objects.values_mut() {
                history.forget_failures();
                (history.fight, history.ahead_of_schema) = (None, 0);
            }
        }
        if std::mem::replace(&mut self.permissions, permissions) != permissions {
            self.objects.values_mut().for_each(History::forget_failures);
        }
    }

    /// Takes in what a plan that found no more to do wants kept in mind.
    pub fn keep(&mut self, plan: &mut Plan) {
        for (id, history) in &mut self.objects {
            history.is_to_be_asked = false;
            // An edit that has to wait its turn still needs the last manifest's fields.
            history.unsaved.take_if(|_| history.receipt.is_some());
            history.ahead_of_schema += u32::from(plan.ahead_of_schema.contains(id));
        }
        for (id, note) in plan.unsaved.drain(..) {
            self.objects.entry(id).or_default().unsaved = Some(note.into());
        }
    }

    /// Forgets what the watches have said, and has the server asked again about what it did not store.
    pub fn resync(&mut self) {
        for (address, subscription) in &self.subscriptions {
            subscription.forget();
            self.objects.entry(address.id.clone()).or_default().is_to_be_asked = true;
        }
    }

    /// Drops what no longer matters, once the record holds all that the receipts told.
    pub fn settle(&mut self, is_current: impl Fn(&ResourceIdentifier) -> bool) {
        self.objects.retain(|id, history| {
            history.receipt = None;
            (history.outdated, history.probe) = (0, None);
            let has_failure = history.failure.is_some() || history.mark_failure.is_some();
            let has_more =
                history.fight.is_some() || history.unsaved.is_some() || history.ahead_of_schema > 0;
            (has_failure || has_more) && is_current(id)
        });
        self.objects.shrink_to_fit();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::history::Failure;

    #[test]
    fn a_new_spec_or_permission_ends_every_back_off() {
        let (spec, now) = (Digest::of(&1), Timestamp::UNIX_EPOCH);
        for (next_spec, permissions, ends) in
            [(spec, 0, false), (spec, 1, true), (Digest::of(&2), 0, true)]
        {
            let failure = Some(Failure {
                attempt: spec,
                message: String::new(),
                is_conflict: false,
                may_pass: false,
                failures: 1,
                retry_at: now,
            });
            let history = History { mark_failure: failure.clone(), failure, ..History::default() };
            let objects = [(ResourceIdentifier::new("", "namespaces", "", "a"), history)].into();
            let mut state = WorkState { spec: Some(spec), objects, ..WorkState::default() };
            state.start_afresh_unless(next_spec, permissions, now);
            let history = state.objects.values().next().unwrap();
            assert_eq!([history.failure.is_none(), history.mark_failure.is_none()], [ends; 2]);
        }
    }
}
