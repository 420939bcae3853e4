//! Whether the caller may read the Secrets that a work names. Whoever can edit its spec could have their data
//! written anywhere, so every change is reviewed, and not only a new reference.

use futures::{StreamExt, stream};
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SubjectAccessReview};
use kube::Api;
use kubework_rules::admission::{self as rules, Carrier, Path, Violation, Work};

use super::access::{Access, Denial};
use super::review::Request;

const CONCURRENT_REVIEWS: usize = 8;

/// One access review for each Secret.
#[derive(Default)]
pub(super) struct Questions(Vec<(Access, Path)>);

impl Questions {
    pub fn of(request: &Request<'_>, work: &Work<'_>, old: Option<&Work<'_>>) -> Self {
        if old.is_some_and(|old| old.spec == work.spec) {
            return Self::default();
        }
        // A replica set's works can be in any namespace.
        let namespace = (work.carrier == Carrier::Work).then(|| request.namespace.clone());
        let place = namespace
            .as_ref()
            .map_or("every namespace".to_owned(), |it| format!("the namespace {it}"));
        let question = |(name, path): (String, Path)| {
            let action = format!("get the Secret {name:?} in {place}");
            let attributes = ResourceAttributes {
                verb: Some("get".to_owned()),
                resource: Some("secrets".to_owned()),
                namespace: namespace.clone(),
                name: Some(name),
                ..ResourceAttributes::default()
            };
            (Access::new(request, attributes, action), path)
        };
        Self(rules::references(work).into_iter().map(question).collect())
    }

    /// The first one that the hub does not say yes to.
    pub async fn ask(self, hub: &Api<SubjectAccessReview>) -> Option<Violation> {
        let (accesses, paths): (Vec<_>, Vec<_>) = self.0.into_iter().unzip();
        let answers = Vec::from_iter(accesses.into_iter().map(|access| access.ask(hub)));
        let mut answers = stream::iter(answers).buffered(CONCURRENT_REVIEWS);
        for path in paths {
            if let Err(Denial::Forbidden(why) | Denial::Unanswered(why)) = answers.next().await? {
                return Some(Violation::secret_forbidden(path, why));
            }
        }
        None
    }
}
