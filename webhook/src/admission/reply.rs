//! The answer to a review.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kubework_rules::admission::{Addition, Rule, Violation, summarize};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::review::Review;

/// Past this many characters of warnings, an API server cuts each short and logs an error.
const MAX_WARNINGS_LENGTH: usize = 4096;
/// Enough for the line that counts the warnings which did not fit.
const SUMMARY_LENGTH: usize = 96;
/// A longer message helps nobody, and is copied into logs and controllers' conditions.
const MAX_ERRORS: usize = 100;

/// The versions of AdmissionReview, which differ in name alone.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) enum ApiVersion {
    #[serde(rename = "admission.k8s.io/v1")]
    V1,
    #[serde(rename = "admission.k8s.io/v1beta1")]
    V1Beta1,
}

#[derive(Debug)]
pub(super) struct Reply {
    api_version: ApiVersion,
    uid: String,
    pub findings: Vec<Violation>,
    pub additions: Vec<Addition>,
}

impl Reply {
    /// A reply that admits the object as it is.
    pub fn to(review: &Review<'_>) -> Self {
        let (api_version, uid) = (review.api_version, review.request.uid.clone());
        Self { api_version, uid, findings: Vec::new(), additions: Vec::new() }
    }

    pub fn is_allowed(&self) -> bool {
        !self.findings.iter().any(Violation::is_error)
    }
}

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        let (errors, warnings): (Vec<_>, Vec<_>) =
            summarize(&self.findings).into_iter().partition(Violation::is_error);
        let mut response = json!({"uid": self.uid, "allowed": errors.is_empty()});
        if !errors.is_empty() {
            // Never 422: `kubectl apply --force` answers that by deleting the work.
            let (code, reason) = match errors.iter().any(|it| it.rule == Rule::ClusterSetForbidden)
            {
                true => (StatusCode::FORBIDDEN.as_u16(), "Forbidden"),
                false => (StatusCode::BAD_REQUEST.as_u16(), "BadRequest"),
            };
            let message = denial(&errors);
            response["status"] =
                json!({"status": "Failure", "code": code, "reason": reason, "message": message});
        }
        if !warnings.is_empty() {
            response["warnings"] = warning_lines(&warnings).into();
        }
        if !self.additions.is_empty() {
            let add = |Addition { path, value }: &Addition| json!({"op": "add", "path": path.pointer(), "value": value});
            let patch: Value = self.additions.iter().map(add).collect();
            response["patchType"] = "JSONPatch".into();
            response["patch"] = BASE64_STANDARD.encode(patch.to_string()).into();
        }
        Json(json!({"apiVersion": self.api_version, "kind": "AdmissionReview", "response": response}))
            .into_response()
    }
}

/// kubectl prints this after a long preamble, so each finding starts a line of its own.
fn denial(errors: &[Violation]) -> String {
    let plural = if errors.len() == 1 { "" } else { "s" };
    let mut lines = vec![format!("{} error{plural}:", errors.len())];
    lines.extend(errors.iter().take(MAX_ERRORS).map(|error| format!("- {error}")));
    if errors.len() > MAX_ERRORS {
        lines.push(more(errors.len() - MAX_ERRORS));
    }
    lines.join("\n")
}

fn warning_lines(warnings: &[Violation]) -> Vec<String> {
    // Errors that were let through come first, so that they are never the ones left out.
    let mut warnings = warnings.to_vec();
    warnings.sort_by_key(|warning| !warning.is_tolerated);
    let mut room = MAX_WARNINGS_LENGTH - SUMMARY_LENGTH;
    let fitting = warnings.iter().map(|warning| warning.as_warning()).map_while(|line| {
        room = room.checked_sub(line.len())?;
        Some(line)
    });
    let mut lines: Vec<String> = fitting.collect();
    if lines.len() < warnings.len() {
        lines.push(more(warnings.len() - lines.len()));
    }
    lines
}

fn more(count: usize) -> String {
    format!("and {count} more; `kubectl work lint` lists them all")
}
