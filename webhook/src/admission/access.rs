//! Asking the hub whether the caller may do something.

use std::time::Duration;

use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec,
};
use kube::Api;
use kube::api::PostParams;

use super::review::Request;

/// Well within an API server's patience, so that the caller learns the cause.
const PATIENCE: Duration = Duration::from_secs(5);

/// An access review that is yet to be made.
pub(super) struct Access {
    review: SubjectAccessReview,
    user: String,
    /// Reads like `execute as ... in the namespace cluster1`.
    action: String,
}

/// Why access is not granted, in words.
pub(super) enum Denial {
    Forbidden(String),
    Unanswered(String),
}

impl Access {
    pub fn new(request: &Request<'_>, attributes: ResourceAttributes, action: String) -> Self {
        let caller = request.user_info.clone();
        let user = caller.username.clone().unwrap_or_default();
        let spec = SubjectAccessReviewSpec {
            user: caller.username,
            uid: caller.uid,
            groups: caller.groups,
            extra: caller.extra,
            resource_attributes: Some(attributes),
            ..SubjectAccessReviewSpec::default()
        };
        Self {
            review: SubjectAccessReview { spec, ..SubjectAccessReview::default() },
            user,
            action,
        }
    }

    pub async fn ask(self, hub: &Api<SubjectAccessReview>) -> Result<(), Denial> {
        let Self { review, user, action } = self;
        let params = PostParams::default();
        let cause = match tokio::time::timeout(PATIENCE, hub.create(&params, &review)).await {
            Ok(Ok(answer)) if answer.status.as_ref().is_some_and(|status| status.allowed) => {
                return Ok(());
            }
            Ok(Ok(_)) => return Err(Denial::Forbidden(format!("{user} may not {action}"))),
            Ok(Err(kube::Error::Api(status))) => status.message,
            Ok(Err(error)) => format!("{:#}", anyhow::Error::from(error)),
            Err(_) => format!("no answer came within {PATIENCE:?}"),
        };
        tracing::warn!(cause, "an access review failed");
        Err(Denial::Unanswered(format!(
            "the hub could not be asked whether {user} may {action}: {cause}"
        )))
    }
}
