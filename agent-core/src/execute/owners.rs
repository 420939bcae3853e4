//! Changing a crowded object's owners for many works in one write.
//!
//! Every write sends the whole list of owners. One for each work would cost the square of their
//! number, and all but one of those that race would be refused. So the changes that were planned from
//! one version of the object are gathered for a moment, which grows with the list, and sent together.
//! That comes to the same as one after another, provided that they leave an owner.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::object::{Effect, fit_for_status};
use super::requests::Sender;
use crate::client::ApiError;
use crate::context::AgentContext;
use crate::model::address::Address;
use crate::model::key::Key;
use crate::model::object::{CROWD, Object};
use crate::plan::{OwnerChange, Request, Verb};
use crate::spoke::Subscription;

const GATHERING_PER_OWNER: Duration = Duration::from_micros(500);
const LONGEST_GATHERING: Duration = Duration::from_secs(2);

type Outcome = Result<Effect, ApiError>;
/// An object, and the resource version that its changes were planned from.
type Subject = (Arc<Address>, String);

#[derive(Default)]
pub struct OwnerBatches(Mutex<HashMap<Subject, Vec<Member>>>);

struct Member {
    change: OwnerChange,
    /// Dropped if the change is not made.
    outcome: oneshot::Sender<Outcome>,
}

/// The batch of the work that came first. Those who come too late for it wait for its end.
struct Lead<'a> {
    batches: &'a OwnerBatches,
    subject: Subject,
}

impl Drop for Lead<'_> {
    fn drop(&mut self) {
        self.batches.0.lock().remove(&self.subject);
    }
}

/// Each of the work's `conflicts` over the object shortens the wait, or one that changes often could never be written.
pub async fn change(
    agent: &AgentContext,
    key: &Key,
    subscription: &Subscription,
    change: &OwnerChange,
    conflicts: u32,
) -> Outcome {
    let (live, batches) = (&change.live, &agent.owner_batches);
    if subscription.is_past(live) {
        return Ok(Effect::Overtaken);
    }
    let subject = (Arc::clone(subscription.address()), live.resource_version().to_owned());
    let (outcome, answer) = oneshot::channel();
    if let Some(lead) = batches.join(subject, Member { change: change.clone(), outcome }) {
        tokio::time::sleep(gathering(agent, key, live) / 4_u32.saturating_pow(conflicts)).await;
        let members = lead.close();
        let changes = Vec::from_iter(members.iter().map(|it| &it.change));
        let outcome = send(agent, subscription, live, &changes).await;
        members.into_iter().for_each(|it| _ = it.outcome.send(outcome.clone()));
    }
    answer.await.unwrap_or(Ok(Effect::Overtaken))
}

impl OwnerBatches {
    fn join(&self, subject: Subject, member: Member) -> Option<Lead<'_>> {
        let mut open = self.0.lock();
        let lead = (!open.contains_key(&subject))
            .then(|| Lead { batches: self, subject: subject.clone() });
        open.entry(subject).or_default().push(member);
        lead
    }
}

impl Lead<'_> {
    /// The members whose changes go in the write.
    ///
    /// Each that leaves counts on another owner, who may be leaving too. So of several, one stays for
    /// now: its record is sure to exist, and it plans again with the object as the others left it.
    fn close(&self) -> Vec<Member> {
        let mut open = self.batches.0.lock();
        let Some(waiting) = open.get_mut(&self.subject) else { return Vec::new() };
        let mut members = std::mem::take(waiting);
        let is_leaving = |it: &Member| it.change.joining.is_none();
        let ends = (members.iter().position(is_leaving), members.iter().rposition(is_leaving));
        if let (Some(first), Some(last)) = ends
            && first != last
        {
            waiting.push(members.remove(last));
        }
        members
    }
}

/// Works that contest an object take turns, so none would come.
fn gathering(agent: &AgentContext, key: &Key, live: &Object) -> Duration {
    let owners = if agent.locks_of(key).is_empty() { live.owners().len() } else { 0 };
    GATHERING_PER_OWNER.saturating_mul(owners.try_into().unwrap_or(u32::MAX)).min(LONGEST_GATHERING)
}

async fn send(
    agent: &AgentContext,
    subscription: &Subscription,
    live: &Object,
    changes: &[&OwnerChange],
) -> Outcome {
    let (address, asked) = (subscription.address(), subscription.epoch());
    let request = Request::new(Verb::Update, OwnerChange::body(live, changes.iter().copied()));
    let sender = Sender::new(&agent.spoke, address);
    let leaving = changes.iter().filter(|it| it.joining.is_none()).count();
    // One owner more or less among many changes nothing for the rest.
    let answer = match live.owners().len() >= CROWD + leaving {
        true => subscription.write_quietly(sender.send(&request)).await,
        false => {
            sender.send(&request).await.inspect(|it| subscription.learn(asked, Some(&it.body)))
        }
    };
    let answer = answer.inspect_err(|_| subscription.forget())?;
    Ok(Effect::Written(
        subscription.decode(&answer.body)?,
        fit_for_status(answer.warnings, address),
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::object::Owner;

    #[test]
    fn a_batch_leaves_an_owner_and_takes_nobody_after_it_has_closed() {
        for (leaving, sent) in [(1, 1), (2, 1), (5, 4)] {
            let batches = OwnerBatches::default();
            let join = || {
                let change =
                    OwnerChange { live: json!({}).into(), owner: Owner::default(), joining: None };
                let (outcome, answer) = oneshot::channel();
                (
                    batches.join(
                        (
                            Address { id: Default::default(), version: String::new() }.into(),
                            String::new(),
                        ),
                        Member { change, outcome },
                    ),
                    answer,
                )
            };
            let mut leads = Vec::from_iter((0..leaving).filter_map(|_| join().0));
            assert_eq!((leads.len(), leads[0].close().len()), (1, sent));
            let (lead, mut late) = join();
            assert!(
                lead.is_none()
                    && matches!(late.try_recv(), Err(oneshot::error::TryRecvError::Empty))
            );
            leads.clear();
            assert!(matches!(late.try_recv(), Err(oneshot::error::TryRecvError::Closed)));
        }
    }
}
