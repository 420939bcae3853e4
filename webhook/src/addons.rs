//! Admission of TemplatedAddOns.
//!
//! The hub's controller turns a definition into works on any cluster, with its own rights. So whoever
//! writes or deletes one must hold those rights too.

use std::time::Duration;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use futures::future::try_join_all;
use k8s_openapi::api::authentication::v1::UserInfo;
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec,
};
use kube::api::{DynamicObject, PostParams};
use kube::core::Status;
use kube::core::admission::{AdmissionRequest, AdmissionResponse, AdmissionReview};
use kube::{Api, Client, Resource, ResourceExt};
use kubework_addon::template::{self, Sandbox};
use kubework_api::ManifestWork;
use kubework_api::addon::TemplatedAddOn;
use kubework_api::addon::names::APPLY_DEPLOYMENT_CONFIG;

use crate::admission::{AGENT_ACCOUNT, MAX_BYTES, Policy};

/// Well within an API server's patience, so that the caller learns the cause.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone)]
struct Guard {
    reviews: Api<SubjectAccessReview>,
    /// The verbs on works that a definition's author needs, each with its resource name.
    rights: Vec<(&'static str, Option<&'static str>)>,
    sandbox: Option<Sandbox>,
}

pub(crate) fn routes(policy: Policy, sandbox: Option<Sandbox>, hub: Client) -> Router {
    let mut rights = vec![("create", None), ("update", None), ("delete", None)];
    rights.extend(policy.reviews_absent_executor.then_some(("execute-as", Some(AGENT_ACCOUNT))));
    Router::new()
        .route("/validate-kubework-dev-v1alpha1-templatedaddon", post(serve))
        .layer(DefaultBodyLimit::max(MAX_BYTES))
        .with_state(Guard { reviews: Api::all(hub), rights, sandbox })
}

async fn serve(
    State(guard): State<Guard>,
    Json(review): Json<AdmissionReview<TemplatedAddOn>>,
) -> Result<Json<AdmissionReview<DynamicObject>>, (StatusCode, &'static str)> {
    let request =
        review.request.ok_or((StatusCode::BAD_REQUEST, "the AdmissionReview has no request\n"))?;
    let mut response = AdmissionResponse::from(&request);
    response.types = review.types;
    if let Err(status) = guard.review(&request).await {
        response.allowed = false;
        response.result = *status;
    }
    Ok(Json(response.into_review()))
}

impl Guard {
    async fn review(&self, request: &AdmissionRequest<TemplatedAddOn>) -> Result<(), Box<Status>> {
        let [new, old] = [&request.object, &request.old_object].map(|template| {
            template.as_ref().map(|it| (&it.spec, it.annotations().get(APPLY_DEPLOYMENT_CONFIG)))
        });
        if new == old {
            return Ok(());
        }
        let answers = try_join_all(
            self.rights
                .iter()
                .map(|&(verb, name)| self.missing_right(&request.user_info, verb, name)),
        );
        let missing = match tokio::time::timeout(PATIENCE, answers).await {
            Ok(Ok(answers)) => Vec::from_iter(answers.into_iter().flatten()),
            Ok(Err(error)) => return Err(unanswered(&format!("{:#}", anyhow::Error::from(error)))),
            Err(_) => return Err(unanswered(&format!("no answer came within {PATIENCE:?}"))),
        };
        if !missing.is_empty() {
            let user = request.user_info.username.as_deref().unwrap_or_default();
            let message = format!(
                "an add-on writes works for any cluster, and {user} lacks these verbs on manifestworks in all namespaces: {}",
                missing.join(", ")
            );
            return Err(refusal(StatusCode::FORBIDDEN, "Forbidden", &message));
        }
        let checked = match (&request.object, &self.sandbox) {
            (Some(definition), Some(sandbox)) => sandbox.check(definition).await,
            (Some(definition), None) => template::check(definition),
            (None, _) => Ok(()),
        };
        // Never 422: `kubectl apply --force` answers that by deleting the add-on.
        checked
            .map_err(|error| refusal(StatusCode::BAD_REQUEST, "BadRequest", &format!("{error:#}")))
    }

    async fn missing_right(
        &self,
        caller: &UserInfo,
        verb: &'static str,
        name: Option<&str>,
    ) -> kube::Result<Option<&'static str>> {
        let UserInfo { username: user, uid, groups, extra } = caller.clone();
        let resource_attributes = Some(ResourceAttributes {
            verb: Some(verb.to_owned()),
            group: Some(ManifestWork::group(&()).into_owned()),
            resource: Some(ManifestWork::plural(&()).into_owned()),
            name: name.map(str::to_owned),
            ..ResourceAttributes::default()
        });
        let spec = SubjectAccessReviewSpec {
            user,
            uid,
            groups,
            extra,
            resource_attributes,
            non_resource_attributes: None,
        };
        let answer = self
            .reviews
            .create(&PostParams::default(), &SubjectAccessReview { spec, ..Default::default() })
            .await?;
        Ok(answer.status.is_none_or(|status| !status.allowed).then_some(verb))
    }
}

fn unanswered(cause: &str) -> Box<Status> {
    let message = format!("the hub could not be asked about the caller's rights: {cause}");
    refusal(StatusCode::INTERNAL_SERVER_ERROR, "InternalError", &message)
}

fn refusal(code: StatusCode, reason: &str, message: &str) -> Box<Status> {
    Status::failure(message, reason).with_code(code.as_u16()).boxed()
}
