//! Whether the caller may make a work act as its executor.

use std::time::Duration;

use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec,
};
use kube::api::PostParams;
use kube::{Api, Resource};
use kubework_api::ManifestWork;
use kubework_rules::admission::{self as rules, Code, Finding, Path, Work};

use super::Policy;
use super::body::Refusal;
use super::review::Request;

pub(super) const CODES: [Code; 3] =
    [Code::ExecutorIncomplete, Code::ExecutorForbidden, Code::ExecutorReviewFailed];

/// The name that stands for the agent's own rights in RBAC rules.
pub(crate) const AGENT_ACCOUNT: &str = "system:serviceaccount::klusterlet-work-sa";
/// Well within an API server's patience, so that the caller learns the cause.
const PATIENCE: Duration = Duration::from_secs(5);

/// An access review that is yet to be made.
pub(super) struct Question {
    review: SubjectAccessReview,
    user: String,
    /// Reads like `execute as ... in the namespace cluster1`.
    action: String,
    path: Path,
}

impl Question {
    /// What to ask, if the change sets an executor or replaces one.
    pub fn of(
        request: &Request<'_>,
        work: &Work<'_>,
        old: Option<&Work<'_>>,
        policy: &Policy,
    ) -> Result<Option<Self>, Refusal> {
        if old.is_some_and(|old| old.spec == work.spec) {
            return Ok(None);
        }
        let executor = rules::executor(work.spec).map_err(Refusal::malformed)?;
        let account = match &executor {
            Some(executor) => executor.service_account().map(|account| account.username()),
            None => policy.reviews_absent_executor.then(|| AGENT_ACCOUNT.to_owned()),
        };
        let Some(account) = account else { return Ok(None) };
        if old.is_some_and(|old| rules::executor(old.spec).is_ok_and(|old| old == executor)) {
            return Ok(None);
        }

        let caller = request.user_info.clone();
        let user = caller.username.clone().unwrap_or_default();
        let action = format!("execute as {account} in the namespace {}", request.namespace);
        let spec = SubjectAccessReviewSpec {
            user: caller.username,
            uid: caller.uid,
            groups: caller.groups,
            extra: caller.extra,
            resource_attributes: Some(ResourceAttributes {
                verb: Some("execute-as".to_owned()),
                group: Some(ManifestWork::group(&()).into_owned()),
                resource: Some(ManifestWork::plural(&()).into_owned()),
                namespace: Some(request.namespace.clone()),
                name: Some(account),
                ..ResourceAttributes::default()
            }),
            ..SubjectAccessReviewSpec::default()
        };
        let review = SubjectAccessReview { spec, ..SubjectAccessReview::default() };
        Ok(Some(Self { review, user, action, path: work.carrier.spec_path().key("executor") }))
    }

    /// The finding, unless the hub says yes.
    pub async fn ask(self, hub: &Api<SubjectAccessReview>) -> Option<Finding> {
        let Self { review, user, action, path } = self;
        let params = PostParams::default();
        let cause = match tokio::time::timeout(PATIENCE, hub.create(&params, &review)).await {
            Ok(Ok(answer)) => {
                if answer.status.is_some_and(|status| status.allowed) {
                    return None;
                }
                let fix = "that takes the verb execute-as on manifestworks, with that account as \
                           the resource name";
                let message = format!("{user} may not {action}");
                let finding = Finding::new(Code::ExecutorForbidden, path, message);
                return Some(finding.with_fix(fix.to_owned()));
            }
            Ok(Err(kube::Error::Api(status))) => status.message,
            Ok(Err(error)) => format!("{:#}", anyhow::Error::from(error)),
            Err(_) => format!("no answer came within {PATIENCE:?}"),
        };
        tracing::warn!(cause, "an access review failed");
        let message = format!("the hub could not be asked whether {user} may {action}: {cause}");
        Some(Finding::new(Code::ExecutorReviewFailed, path, message))
    }
}
