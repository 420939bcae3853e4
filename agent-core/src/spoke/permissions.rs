//! What a work's executor may do on the spoke.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec,
};
use kubework_api::{ServiceAccountRef, UpdateStrategyType};
use kubework_manager::controller::{Collection, Priority, Queue};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Objects;
use crate::client::{ApiError, Call, Client};
use crate::model::address::Address;
use crate::model::key::Key;
use crate::model::observation::Access;
use crate::model::work::Work;

const RBAC_RESOURCES: [&str; 4] = ["roles", "rolebindings", "clusterroles", "clusterrolebindings"];
/// The pause after a change to RBAC: the authorizer has a cache of its own to catch up, and
/// changes come in bursts.
const SETTLE: Duration = Duration::from_secs(1);
/// When to ask a second time after such a change, in case the authorizer was slower than that.
const SECOND_LOOK: Duration = Duration::from_secs(15);
/// How long answers stand without such a change, since other authorizers announce none.
const LIFETIME: Duration = Duration::from_secs(600);

#[derive(Clone, PartialEq, Eq, Hash)]
struct Question {
    account: ServiceAccountRef,
    verb: &'static str,
    collection: Collection,
    /// Empty to ask about the whole collection, which answers for every object in it at once.
    name: String,
}

#[derive(Default)]
struct State {
    round: u64,
    answers: HashMap<Question, bool>,
    /// The works that were given an answer in this round.
    askers: HashSet<Key>,
}

pub struct Permissions {
    spoke: Client,
    queue: Arc<Queue<Key>>,
    state: Mutex<State>,
    first_use: Notify,
}

impl Permissions {
    pub fn new(spoke: Client, queue: Arc<Queue<Key>>) -> Self {
        Self { spoke, queue, state: Mutex::default(), first_use: Notify::new() }
    }

    /// Changes whenever earlier answers may no longer hold.
    pub fn round(&self) -> u64 {
        self.state.lock().round
    }

    pub async fn review(
        &self,
        key: &Key,
        work: &Work,
        address: &Address,
    ) -> Result<Access, ApiError> {
        let Some(executor) = &work.resource.spec.executor else { return Ok(Access::Granted) };
        let Some(account) = executor.service_account() else {
            let message = "the work's executor names no service account".to_owned();
            return Ok(Access::Denied { message, may_read: false });
        };
        self.first_use.notify_one();
        let verbs: &[&str] = match work.config(&address.id).strategy_type() {
            UpdateStrategyType::ReadOnly => &["get"],
            _ => &["get", "create", "update", "patch", "delete"],
        };
        let mut refused = Vec::new();
        for verb in verbs {
            let all = Question {
                account: account.clone(),
                verb,
                collection: address.collection(),
                name: String::new(),
            };
            let this = Question { name: address.id.name.clone(), ..all.clone() };
            if !self.allows(key, all).await? && !self.allows(key, this).await? {
                refused.push(*verb);
            }
        }
        if refused.is_empty() {
            return Ok(Access::Granted);
        }
        if work.resource.spec.orphans(&address.id) {
            refused.retain(|verb| *verb != "delete");
            if refused.is_empty() {
                return Ok(Access::WithoutDelete);
            }
        }
        let message = format!(
            "the executor {} is not allowed to {} it",
            account.username(),
            refused.join(", ")
        );
        Ok(Access::Denied { message, may_read: !refused.contains(&"get") })
    }

    /// Whether the work may know what the pods of a namespace say.
    pub async fn shows_pods(&self, key: &Key, work: &Work, namespace: &str) -> bool {
        let Some(account) =
            work.resource.spec.executor.as_ref().and_then(|it| it.service_account())
        else {
            return true;
        };
        let question = Question {
            account: account.clone(),
            verb: "list",
            collection: Collection::new("", "v1", "pods", namespace),
            name: String::new(),
        };
        self.allows(key, question).await.unwrap_or(false)
    }

    async fn allows(&self, key: &Key, question: Question) -> Result<bool, ApiError> {
        let round = {
            let mut state = self.state.lock();
            state.askers.insert(key.clone());
            if let Some(answer) = state.answers.get(&question) {
                return Ok(*answer);
            }
            state.round
        };
        let path = Collection::new("authorization.k8s.io", "v1", "subjectaccessreviews", "").path();
        let review: SubjectAccessReview =
            self.spoke.fetch(Call::create(path, &question.review())).await?;
        let allowed = review.status.is_some_and(|status| status.allowed);
        let mut state = self.state.lock();
        if state.round == round {
            state.answers.insert(question, allowed);
        }
        Ok(allowed)
    }

    /// From the first review on, has works reviewed again whenever RBAC changes. Never returns.
    pub async fn follow(&self, objects: &Objects) {
        self.first_use.notified().await;
        let changed = Notify::new();
        let watches = RBAC_RESOURCES.map(|resource| {
            objects.follow(Collection::new("rbac.authorization.k8s.io", "v1", resource, ""), || {
                changed.notify_one()
            })
        });
        let renew = async {
            let mut lifetime = LIFETIME;
            loop {
                let has_changed = tokio::time::timeout(lifetime, changed.notified()).await.is_ok();
                lifetime = if has_changed { SECOND_LOOK } else { LIFETIME };
                tokio::time::sleep(SETTLE).await;
                let mut state = self.state.lock();
                let next = State { round: state.round + 1, ..State::default() };
                let askers = std::mem::replace(&mut *state, next).askers;
                askers.into_iter().for_each(|key| self.queue.add(key, Priority::Backlog));
            }
        };
        futures::future::join(futures::future::join_all(watches), renew).await;
    }
}

impl Question {
    fn review(&self) -> SubjectAccessReview {
        let Collection { group, version, resource, namespace, .. } = self.collection.clone();
        let groups = [
            "system:authenticated".to_owned(),
            "system:serviceaccounts".to_owned(),
            format!("system:serviceaccounts:{}", self.account.namespace),
        ];
        let attributes = ResourceAttributes {
            verb: Some(self.verb.to_owned()),
            group: Some(group),
            version: Some(version),
            resource: Some(resource),
            namespace: Some(namespace),
            name: Some(self.name.clone()),
            ..ResourceAttributes::default()
        };
        let spec = SubjectAccessReviewSpec {
            user: Some(self.account.username()),
            groups: Some(groups.into()),
            resource_attributes: Some(attributes),
            ..SubjectAccessReviewSpec::default()
        };
        SubjectAccessReview { spec, ..SubjectAccessReview::default() }
    }
}
