//! `/convert`: the API server's conversion webhook for add-ons.

use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use kube::core::Status;
use kube::core::conversion::{ConversionRequest, ConversionResponse, ConversionReview};
use kubework_api::addon::conversion::{Unconvertible, convert};

/// An API server may send a whole list at once: this is some 15,000 add-ons.
const MAX_BYTES: usize = 32 * 1024 * 1024;

/// The route. It needs nothing from the hub, so it answers while the caches wait for it.
pub(crate) fn routes() -> Router {
    Router::new().route("/convert", post(serve)).layer(DefaultBodyLimit::max(MAX_BYTES))
}

async fn serve(
    Json(review): Json<ConversionReview>,
) -> Result<Json<ConversionReview>, (StatusCode, &'static str)> {
    let request = ConversionRequest::from_review(review)
        .map_err(|_| (StatusCode::BAD_REQUEST, "the ConversionReview has no request\n"))?;
    Ok(Json(answer(request).into_review()))
}

fn answer(mut request: ConversionRequest) -> ConversionResponse {
    let objects = std::mem::take(&mut request.objects).into_iter();
    let converted: Result<_, Unconvertible> =
        objects.map(|object| convert(object, &request.desired_api_version)).collect();
    let response = ConversionResponse::for_request(request);
    match converted {
        Ok(objects) => response.success(objects),
        Err(error) => response.failure(Status::failure(&error.to_string(), "ConversionFailed")),
    }
}

#[cfg(test)]
mod tests {
    use kubework_api::addon::conversion::{V1ALPHA1, V1BETA1};
    use serde_json::{Value, json};

    use super::*;

    fn response(kind: &str) -> Value {
        let objects = [json!({"apiVersion": V1ALPHA1, "kind": kind})];
        let request = json!({"uid": "1", "desiredAPIVersion": V1BETA1, "objects": objects});
        json!(answer(serde_json::from_value(request).unwrap()))
    }

    #[test]
    fn the_answer_holds_the_objects_or_names_the_one_that_failed() {
        assert_eq!(response("ManagedClusterAddOn")["convertedObjects"][0]["apiVersion"], V1BETA1);
        let failure = response("Pod");
        assert_eq!(
            (&failure["uid"], &failure["result"]["status"]),
            (&json!("1"), &json!("Failure"))
        );
        assert!(
            failure["result"]["message"].as_str().unwrap().starts_with("cannot convert a \"Pod\"")
        );
    }
}
