//! The only code that writes objects.

use anyhow::{Context, Result};
use http::header::CONTENT_TYPE;
use http::{Method, Request};
use serde_json::{Value, json};

use crate::model::MetaExt;
use crate::plan::Step;

#[derive(Debug, PartialEq, Eq)]
pub enum Outcome {
    Done,
    /// A write found its object changed or gone. That is no failure: it is planned anew.
    Overtaken,
}

/// Takes steps in order, and stops at the first that does not go as planned.
pub async fn execute(client: &kube::Client, steps: &[Step]) -> Result<Outcome> {
    for step in steps {
        let (method, path, body, what) = request(step);
        let type_ = if method == Method::PATCH {
            "application/merge-patch+json"
        } else {
            "application/json"
        };
        let request = Request::builder().method(method).uri(path).header(CONTENT_TYPE, type_);
        match client.request_text(request.body(serde_json::to_vec(&body)?)?).await {
            Ok(_) => tracing::debug!("{what}"),
            Err(kube::Error::Api(status))
                if matches!(status.code, 404 | 409) && !matches!(step, Step::Create(..)) =>
            {
                return Ok(Outcome::Overtaken);
            }
            Err(kube::Error::Api(status)) => anyhow::bail!("cannot {what}: {}", status.message),
            Err(error) => return Err(error).context(format!("cannot {what}")),
        }
    }
    Ok(Outcome::Done)
}

fn request(step: &Step) -> (Method, String, Value, String) {
    match step {
        Step::Create(kind, object) => {
            let [namespace, name] = ["namespace", "name"]
                .map(|key| object["metadata"][key].as_str().unwrap_or_default());
            (
                Method::POST,
                kind.within(namespace).path(),
                object.clone(),
                format!("create {namespace}/{name}"),
            )
        }
        Step::Patch(kind, seen, patch) => {
            let mut patch = patch.clone();
            patch["metadata"]["resourceVersion"] = json!(seen.resource_version);
            let path = kind.within(seen.namespace()).path_of(seen.name());
            (Method::PATCH, path, patch, format!("update {}", seen.name()))
        }
        Step::Delete(kind, seen) => {
            let path = kind.within(seen.namespace()).path_of(seen.name());
            (
                Method::DELETE,
                path,
                json!({"preconditions": {"uid": seen.uid}}),
                format!("delete {}", seen.name()),
            )
        }
    }
}
