//! Why a request failed.

use std::fmt;

use http::StatusCode;
use kubework_api::ResourceIdentifier;
use serde::Deserialize;

use crate::fields::Refused;
use crate::model::words::{clipped, some_of};

const LONGEST_CAUSE: usize = 300;
const LONGEST_MESSAGE: usize = 800;

/// The most of an answer that is no Status that goes into a message.
const MAX_QUOTED_BYTES: usize = 200;

/// How RBAC, a quota and a terminating namespace refuse.
const PLAIN_REFUSALS: [&str; 3] = ["is forbidden: User ", "exceeded quota", "is being terminated"];

/// What the API server puts before the words of a webhook, and of a policy.
const DENIALS: [&str; 2] = [" denied the request", " denied request"];

/// How its own validation says that a field cannot change.
const IMMUTABLE: [&str; 6] = [
    "immutable",
    "may not change",
    "may not be changed",
    "cannot change",
    "updates to",
    "may not be updated",
];

/// A refusal by the API server, or a failure to get its answer.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ApiError {
    /// The HTTP status; 0 when no answer came.
    code: u16,
    pub message: String,
    details: Details,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Details {
    name: String,
    kind: String,
    causes: Vec<Cause>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Cause {
    reason: String,
    message: String,
    field: String,
}

impl Cause {
    /// Its words without the field's value, which comes first and is the user's text.
    fn rule(&self) -> &str {
        match self.reason.as_str() {
            "FieldValueInvalid" => {
                let ends = ["}: ", "\": ", "]: "].iter().filter_map(|end| self.message.rfind(end));
                ends.max().map_or(&self.message, |at| &self.message[at + 3..])
            }
            // A diff may follow.
            _ => self.message.lines().next().unwrap_or_default(),
        }
    }

    fn gist(&self) -> String {
        let is_short = self.message.len() <= LONGEST_CAUSE;
        clipped(if is_short { &self.message } else { self.rule() }.to_owned(), LONGEST_CAUSE)
    }
}

impl ApiError {
    /// No usable answer came. The message holds the whole chain of causes.
    pub fn unanswered(error: impl std::error::Error) -> Self {
        let mut message = error.to_string();
        let mut source = error.source();
        while let Some(cause) = source {
            let text = cause.to_string();
            if !message.contains(&text) {
                message = format!("{message}: {text}");
            }
            source = cause.source();
        }
        Self { message, ..Self::default() }
    }

    pub fn from_response(status: StatusCode, body: &[u8]) -> Self {
        let mut error: Self = serde_json::from_slice(body).unwrap_or_default();
        error.code = status.as_u16();
        if error.message.is_empty() {
            let start = String::from_utf8_lossy(&body[..body.len().min(MAX_QUOTED_BYTES)]);
            error.message = format!("{status}: {}", start.trim());
        }
        error
    }

    /// A 404 for anything: the object, its namespace or its whole type.
    pub fn is_not_found(&self) -> bool {
        self.code == 404
    }

    /// A 404 that names the object. Any other 404 says that the path is not served, which proves
    /// nothing about the object: it may live on under another API version.
    pub fn says_absent(&self) -> bool {
        self.is_not_found() && !self.details.name.is_empty()
    }

    /// A 404 for the namespace that an object was to be created in.
    pub fn lacks_namespace(&self) -> bool {
        self.is_not_found() && self.details.kind == "namespaces"
    }

    /// The request rested on an outdated view: the object exists already, or has changed.
    pub fn is_outdated(&self) -> bool {
        self.code == 409 && !self.is_field_conflict()
    }

    /// A server-side apply would take a field from another manager.
    pub fn is_field_conflict(&self) -> bool {
        self.code == 409 && self.details.causes.iter().any(|c| c.reason == "FieldManagerConflict")
    }

    /// A conflict with another manager than these.
    pub fn conflicts_beside(&self, managers: [&str; 2]) -> bool {
        let is_theirs = |cause: &Cause| {
            managers.iter().any(|name| cause.message.contains(&format!("with {name:?}")))
        };
        self.is_field_conflict() && !self.details.causes.iter().all(is_theirs)
    }

    /// The request failed for want of this object, which is one that the server looks up for a write.
    pub fn lacks(&self, needed: &ResourceIdentifier) -> bool {
        let name = &needed.name;
        let phrase = match needed.resource.as_str() {
            "namespaces" => return self.lacks_namespace() && self.details.name == *name,
            "serviceaccounts" => format!("serviceaccount {name:?} not found"),
            "roles" | "clusterroles" => format!(".rbac.authorization.k8s.io {name:?} not found"),
            "priorityclasses" => format!("no PriorityClass with name {name} was found"),
            "runtimeclasses" => format!("RuntimeClass {name:?} not found"),
            _ => return false,
        };
        (self.is_not_found() || self.is_forbidden()) && self.message.contains(&phrase)
    }

    /// A server-side apply does not fit its kind's schema, which the server reports as a fault of its own.
    pub fn is_ill_typed(&self) -> bool {
        self.code == 500 && self.message.contains("failed to create typed patch object")
    }

    /// The server turned the request down for what it is, so nothing has changed or is news.
    pub fn is_refusal(&self) -> bool {
        self.is_invalid()
            || self.is_forbidden()
            || self.is_field_conflict()
            || self.lacks_namespace()
    }

    /// Whether the same request can succeed later with nobody doing anything.
    pub fn may_pass(&self) -> bool {
        !(self.is_refusal() || self.denier().is_some())
            || self.message.contains("is being terminated")
    }

    pub fn is_invalid(&self) -> bool {
        matches!(self.code, 400 | 413 | 422)
    }

    /// The server's own validation refused it. Admission can answer with the same code and causes,
    /// but not without being named.
    pub fn is_validation_failure(&self) -> bool {
        self.code == 422 && !self.details.causes.is_empty() && self.denier().is_none()
    }

    /// The fields that the server's own validation has refused.
    pub fn refused_fields(&self) -> Vec<Refused<'_>> {
        let causes = self.details.causes.iter().filter(|_| self.is_validation_failure());
        causes
            .map(|it| Refused {
                field: &it.field,
                is_duplicate: it.reason == "FieldValueDuplicate",
            })
            .collect()
    }

    /// An apply that removes the last item of a custom resource's list or map can leave a null, which
    /// the server then refuses.
    pub fn names_null(&self) -> bool {
        self.details.causes.iter().any(|it| it.message.starts_with(r#"Invalid value: "null""#))
    }

    pub fn names_immutable_field(&self) -> bool {
        let says_so = |cause: &Cause| IMMUTABLE.iter().any(|phrase| cause.rule().contains(phrase));
        self.details.causes.iter().any(says_so)
    }

    /// An apply could not be converted to the version of one of the object's managers.
    pub fn is_version_mismatch(&self) -> bool {
        self.code == 500 && self.message.contains("field not declared in schema")
    }

    /// The same error with long values cut out, so that its causes fit in a status.
    pub fn shortened(mut self) -> Self {
        if self.is_validation_failure() && self.message.len() > LONGEST_CAUSE {
            let cause = |it: &Cause| format!("{}: {}", it.field, it.gist());
            let causes = Vec::from_iter(self.details.causes.iter().map(cause));
            self.message = format!("it is invalid: {}", some_of(&causes, 4, "; "));
        } else if self.message.len() > LONGEST_MESSAGE {
            // Who refused comes first, and why comes last.
            let head = self.message.floor_char_boundary(LONGEST_MESSAGE / 2);
            let tail = self.message.ceil_char_boundary(self.message.len() - LONGEST_MESSAGE / 2);
            self.message.replace_range(head..tail, " ... ");
        }
        self
    }

    /// The webhook or policy that denied the request.
    fn denier(&self) -> Option<&str> {
        DENIALS.iter().find_map(|words| Some(self.message.split_once(words)?.0))
    }

    pub fn is_forbidden(&self) -> bool {
        matches!(self.code, 403 | 405)
    }

    /// The same error in words that quote no part of the request's body.
    pub fn without_values(mut self) -> Self {
        // Admission chooses its own status code and words, so only known forms pass.
        let is_plain = match self.code {
            0 | 401 | 404 | 405 | 409 | 429 | 503 | 504 => true,
            403 => PLAIN_REFUSALS.iter().any(|words| self.message.contains(words)),
            _ => false,
        };
        let denier = self.denier();
        if !is_plain || denier.is_some() {
            let causes: Vec<String> = self
                .details
                .causes
                .iter()
                .filter(|cause| !cause.field.is_empty())
                .map(|cause| format!("{}: {}", cause.field, cause.reason))
                .collect();
            self.message = match (denier, &causes[..]) {
                (Some(webhook), _) => format!("{webhook} denied the request"),
                (None, []) => format!("the API server refused it with status {}", self.code),
                (None, _) => format!("it is invalid: {}", causes.join(", ")),
            };
            self.message
                .push_str(" (the server's own words may quote the Secret, and are withheld)");
        }
        self
    }
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for ApiError {}

impl From<serde_json::Error> for ApiError {
    fn from(error: serde_json::Error) -> Self {
        Self::unanswered(error)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_unserved_path_does_not_prove_absence() {
        let unserved = ApiError::from_response(StatusCode::NOT_FOUND, b"404 page not found");
        assert!(unserved.is_not_found() && !unserved.says_absent());
        let body = json!({"message": "gone", "details": {"name": "a"}}).to_string();
        assert!(ApiError::from_response(StatusCode::NOT_FOUND, body.as_bytes()).says_absent());
    }

    #[test]
    fn a_missing_namespace_is_no_other_object_of_its_name() {
        let details = json!({"kind": "namespaces", "name": "shop"});
        let body = json!({"message": r#"namespaces "shop" not found"#, "details": details});
        let error = ApiError::from_response(StatusCode::NOT_FOUND, body.to_string().as_bytes());
        let id = |resource: &str| ResourceIdentifier {
            resource: resource.into(),
            name: "shop".into(),
            ..Default::default()
        };
        assert!(error.lacks(&id("namespaces")));
        assert!(
            !["clusterroles", "serviceaccounts", "configmaps"]
                .iter()
                .any(|it| error.lacks(&id(it)))
        );
    }

    #[test]
    fn a_long_refusal_keeps_its_field_and_its_cause() {
        let refusal = |value: &str, rule: &str| {
            let words = format!("Invalid value: {{\"a\":\"{}\"}}: {rule}", value.repeat(300));
            let causes = [
                json!({"reason": "FieldValueInvalid", "field": "spec.template", "message": words}),
            ];
            let body = json!({"message": words, "details": {"causes": causes}}).to_string();
            ApiError::from_response(StatusCode::UNPROCESSABLE_ENTITY, body.as_bytes())
        };
        let error = refusal("x", "field is immutable");
        assert!(
            error.names_immutable_field()
                && !refusal("immutable", "too odd").names_immutable_field()
        );
        assert_eq!(error.shortened().message, "it is invalid: spec.template: field is immutable");
    }

    #[test]
    fn values_can_be_withheld() {
        let body = json!({
            "message": "data[a]: Invalid value: \"hunter2\"",
            "details": {"causes": [{"reason": "FieldValueInvalid", "field": "data[a]"}]},
        });
        let status = StatusCode::UNPROCESSABLE_ENTITY;
        let error = ApiError::from_response(status, body.to_string().as_bytes()).without_values();
        assert!(error.message.starts_with("it is invalid: data[a]: FieldValueInvalid"), "{error}");
        assert!(!error.message.contains("hunter2"));

        let forbidden = |message: &str| {
            let body = json!({"message": message}).to_string();
            ApiError::from_response(StatusCode::FORBIDDEN, body.as_bytes()).without_values().message
        };
        assert!(
            forbidden("policy 'p' denied request: hunter2 is weak")
                .starts_with("policy 'p' denied the request (")
        );
        assert!(!forbidden("no hunter2 here").contains("hunter2"));
        let rbac = r#"secrets is forbidden: User "u" cannot create resource "secrets""#;
        assert_eq!(forbidden(rbac), rbac);
    }
}
