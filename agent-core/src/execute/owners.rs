//! Changing a crowded object's owners for many works in one write.
//!
//! Every write sends the whole list of owners. One for each work would cost the square of their
//! number, and all but one of those that race would be refused. So the changes that were planned from
//! one version of the object are gathered for a moment, which grows with the list, and sent together.
//! That comes to the same as one after another, provided that they leave an owner.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;

use super::object::{Effect, fit_for_status};
use super::requests::Sender;
use crate::client::ApiError;
use crate::context::AgentContext;
use crate::model::key::Key;
use crate::model::object::{CROWD, Object};
use crate::plan::{OwnerChange, Request, Verb};
use crate::spoke::{Member, Subscription};

const GATHERING_PER_OWNER: Duration = Duration::from_micros(500);
const LONGEST_GATHERING: Duration = Duration::from_secs(2);

/// Each of the work's `conflicts` over the object shortens the wait, or one that changes often could never be written.
pub async fn change(
    agent: &AgentContext,
    key: &Key,
    subscription: &Subscription,
    change: &OwnerChange,
    conflicts: u32,
) -> Result<Effect, ApiError> {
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
    let Ok(written) = answer.await else { return Ok(Effect::Overtaken) };
    written.map(|(object, warnings)| Effect::Written(object, warnings))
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
) -> Result<(Object, Vec<String>), ApiError> {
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
    Ok((subscription.decode(&answer.body)?, fit_for_status(answer.warnings, address)))
}
