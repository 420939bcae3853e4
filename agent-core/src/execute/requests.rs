//! The requests that carry out one step, with their fallbacks.

use std::borrow::Cow;

use bytes::Bytes;
use serde_json::Value;

use crate::client::{Answer, ApiError, Call, Client};
use crate::fields;
use crate::model::address::Address;
use crate::model::object::Object;
use crate::plan::{Application, Request, Verb, Version};

pub enum Outcome {
    Written(Answer),
    Deleted(Bytes),
}

pub async fn apply(
    spoke: &Client,
    address: &Address,
    application: &Application,
) -> Result<Outcome, ApiError> {
    let Application { request, fallbacks, existing, replacement, vetting, is_strict, .. } =
        application;
    let mut sender = Sender { is_strict: *is_strict, ..Sender::new(spoke, address) };
    if let Some((user, body)) = vetting {
        sender.could_create(body, Some(user)).await?;
    }
    let failed = |result: &Result<Answer, ApiError>, how: fn(&ApiError) -> bool| {
        result.as_ref().is_err_and(how)
    };
    if let Some(body) = &application.takeover {
        sender.rewrite_managers(body).await?;
    }
    let mut result = sender.send(request).await;
    if let Some(body) =
        fallbacks.migration.as_ref().filter(|_| failed(&result, ApiError::is_version_mismatch))
    {
        sender.rewrite_managers(body).await?;
        result = sender.send(request).await;
    }
    if let (Ok(answer), Verb::Apply { .. }, Some(_)) = (&result, request.verb, existing) {
        let object =
            Object::from(serde_json::from_slice::<Value>(&answer.body).unwrap_or_default());
        if fields::has_lost_empties(&object, &request.body) {
            sender.version = Some(object.resource_version().to_owned());
            result = sender.send(request).await;
        }
    }
    if let Some(request) =
        fallbacks.without_patch.as_ref().filter(|_| failed(&result, ApiError::is_forbidden))
    {
        result = sender.send(request).await;
    }
    if let Some(request) =
        fallbacks.lenient.as_ref().filter(|_| failed(&result, ApiError::is_invalid))
    {
        result = sender.send(request).await;
    }
    if let (Some(_), Err(error)) = (existing, &result) {
        let request = application.plain();
        let mut bodies = Vec::from_iter(error.names_null().then(|| request.body.clone()));
        bodies.extend(fallbacks.obstacles.cleared(&request.body, &error.refused_fields()));
        // If all fail, the obstacles were not the cause, and the first error says what is.
        for body in bodies {
            match sender.send(&Request::new(Verb::Update, body).by(&request.manager)).await {
                Err(error) if error.is_refusal() => {}
                answer => return answer.map(Outcome::Written),
            }
        }
    }
    match (result, replacement, existing) {
        (Err(error), Some(body), Some(existing)) if error.is_validation_failure() => {
            // The manifest is fine in itself, so it is the change that cannot be made.
            sender.could_create(body, None).await?;
            // A CRD words its own rules. If the very body that was refused could be created,
            // though, the rule is about change.
            let is_immutable = error.names_immutable_field()
                || sender.could_create(&application.whole_body(), None).await.is_ok();
            if is_immutable { sender.delete(existing).await } else { Err(error) }
        }
        (result, ..) => result.map(Outcome::Written),
    }
}

/// Sends requests about one object.
pub struct Sender<'a> {
    spoke: &'a Client,
    address: &'a Address,
    /// Whether the server is to refuse unknown fields.
    is_strict: bool,
    /// The version that a rewrite of `managedFields` has given the object since it was seen.
    version: Option<String>,
}

impl<'a> Sender<'a> {
    pub fn new(spoke: &'a Client, address: &'a Address) -> Self {
        Self { spoke, address, is_strict: false, version: None }
    }

    async fn rewrite_managers(&mut self, body: &Value) -> Result<(), ApiError> {
        let answer = self.send(&Request::new(Verb::Update, body.clone())).await?;
        let object = Object::from(serde_json::from_slice::<Value>(&answer.body)?);
        self.version = Some(object.resource_version().to_owned());
        Ok(())
    }

    fn call(&self, request: &Request) -> Call<'static> {
        let mut body = Cow::Borrowed(&request.body);
        if let Some(version) = self.version.as_deref().filter(|_| request.verb != Verb::Create) {
            body.to_mut()["metadata"]["resourceVersion"] = version.into();
        }
        let call = match request.verb {
            Verb::Create => Call::create(self.address.collection().path(), &body),
            Verb::Update => Call::update(self.address.path(), &body),
            Verb::Apply { force } => {
                Call::apply(self.address.path(), &body).with("force", &force.to_string())
            }
        };
        let call = call.with("fieldManager", &request.manager);
        if self.is_strict { call.with("fieldValidation", "Strict") } else { call }
    }

    pub async fn send(&self, request: &Request) -> Result<Answer, ApiError> {
        self.spoke.write(self.call(request)).await
    }

    pub async fn dry_run(&self, request: &Request) -> Result<Bytes, ApiError> {
        self.spoke.send(self.call(request).dry_run()).await
    }

    /// The server checks a body, and its sender's rights, before it looks whether the name is taken.
    async fn could_create(&self, body: &Value, user: Option<&str>) -> Result<(), ApiError> {
        let call =
            self.call(&Request::new(Verb::Create, body.clone())).dry_run().impersonating(user);
        match self.spoke.send(call).await {
            Err(error) if !error.is_outdated() => Err(error),
            _ => Ok(()),
        }
    }

    pub async fn delete(&self, version: &Version) -> Result<Outcome, ApiError> {
        let call = Call::delete(self.address.path(), &version.uid, &version.resource_version);
        self.spoke.send(call).await.map(Outcome::Deleted)
    }
}
