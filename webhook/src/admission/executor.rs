//! Whether the caller may make a work act as its executor.

use k8s_openapi::api::authorization::v1::{ResourceAttributes, SubjectAccessReview};
use kube::{Api, Resource};
use kubework_api::ManifestWork;
use kubework_rules::admission::{self as rules, Code, Finding, Path, Work};

use super::Policy;
use super::access::{Access, Denial};
use super::body::Refusal;
use super::review::Request;

pub(super) const CODES: [Code; 3] =
    [Code::ExecutorIncomplete, Code::ExecutorForbidden, Code::ExecutorReviewFailed];

/// The name that stands for the agent's own rights in RBAC rules.
pub(crate) const AGENT_ACCOUNT: &str = "system:serviceaccount::klusterlet-work-sa";

/// Whether the caller may use an executor.
pub(super) struct Question {
    access: Access,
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

        let action = format!("execute as {account} in the namespace {}", request.namespace);
        let attributes = ResourceAttributes {
            verb: Some("execute-as".to_owned()),
            group: Some(ManifestWork::group(&()).into_owned()),
            resource: Some(ManifestWork::plural(&()).into_owned()),
            namespace: Some(request.namespace.clone()),
            name: Some(account),
            ..ResourceAttributes::default()
        };
        Ok(Some(Self {
            access: Access::new(request, attributes, action),
            path: work.carrier.spec_path().key("executor"),
        }))
    }

    /// The finding, unless the hub says yes.
    pub async fn ask(self, hub: &Api<SubjectAccessReview>) -> Option<Finding> {
        let fix = "that takes the verb execute-as on manifestworks, with that account as the resource name";
        Some(match self.access.ask(hub).await.err()? {
            Denial::Forbidden(why) => {
                Finding::new(Code::ExecutorForbidden, self.path, why).with_fix(fix.to_owned())
            }
            Denial::Unanswered(why) => Finding::new(Code::ExecutorReviewFailed, self.path, why),
        })
    }
}
