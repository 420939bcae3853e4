//! Asking the server what it would make of a step.

use kubework_api::names::FIELD_MANAGER;
use serde_json::Value;

use super::object::{explained, fit_for_status};
use super::requests::{Outcome, Sender, apply};
use crate::client::{ApiError, Client};
use crate::model::address::Address;
use crate::plan::{Action, Application, Fallbacks, ObjectStep, OwnerChange, Request, Verb};

pub enum Answer {
    /// The object as it would be stored, and the server's warnings.
    Written(Value, Vec<String>),
    Deleted,
    /// The step changes no object.
    Nothing,
}

pub async fn step(spoke: &Client, step: &ObjectStep) -> Result<Answer, ApiError> {
    let (spoke, address) = (&spoke.dry(), &step.address);
    let sender = Sender::new(spoke, address);
    let outcome = match &step.action {
        Action::Apply(application) => at_once(spoke, address, application).await,
        Action::Adjust(body) => {
            sender.send(&Request::new(Verb::Update, body.clone())).await.map(Outcome::Written)
        }
        Action::Share(change) => {
            let body = OwnerChange::body(&change.live, [&**change]);
            sender.send(&Request::new(Verb::Update, body)).await.map(Outcome::Written)
        }
        Action::Delete(version) => sender.delete(version).await,
        Action::Prepare(_) | Action::Mark(_) | Action::Probe(_) => return Ok(Answer::Nothing),
    };
    Ok(match outcome.map_err(|error| explained(error, step))? {
        Outcome::Written(it) => {
            Answer::Written(serde_json::from_slice(&it.body)?, fit_for_status(it.warnings, address))
        }
        Outcome::Deleted(_) => Answer::Deleted,
    })
}

/// One dry run cannot build on another. So an apply that needs a write before it is only asked about its
/// conflicts and its form, and the update that comes to the same shows the result.
async fn at_once(
    spoke: &Client,
    address: &Address,
    application: &Application,
) -> Result<Outcome, ApiError> {
    let Application {
        request,
        takeover: Some(_),
        fallbacks: Fallbacks { without_patch: Some(update), .. },
        ..
    } = application
    else {
        return apply(spoke, address, application).await;
    };
    match Sender::new(spoke, address).send(request).await {
        Err(error)
            if error.conflicts_beside([FIELD_MANAGER, &request.manager])
                || error.is_ill_typed() =>
        {
            Err(error)
        }
        _ => {
            apply(
                spoke,
                address,
                &Application { request: update.clone(), takeover: None, ..application.clone() },
            )
            .await
        }
    }
}
