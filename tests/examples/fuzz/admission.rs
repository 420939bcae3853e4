//! The admission handler: the real webhook, over TLS.

use anyhow::{Result, ensure};
use fastrand::Rng;
use http::Request;
use http::header::CONTENT_TYPE;
use kube::Client;
use kubework_tests::{ControlPlane, Options, Webhook, client_for, object, work};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::{Target, mutate};

pub struct Admission {
    client: Client,
    webhook: Webhook,
    _plane: ControlPlane,
    runtime: Runtime,
}

impl Admission {
    pub fn start() -> Result<Self> {
        let runtime = Runtime::new()?;
        let (client, webhook, _plane) = runtime.block_on(async {
            let plane = ControlPlane::start(Options::default()).await?;
            let webhook = plane.webhook().spawn()?;
            webhook.wait_ready().await?;
            let client = client_for(&plane.hub.kubeconfig_at(webhook.address())?).await?;
            anyhow::Ok((client, webhook, plane))
        })?;
        Ok(Self { client, webhook, _plane, runtime })
    }

    /// The answer must be a review, or a refusal that blames the client.
    async fn send(&self, stage: &str, body: &[u8]) -> Result<String> {
        let path = format!("/{stage}-work-open-cluster-management-io-v1-manifestwork");
        let request = Request::post(path).header(CONTENT_TYPE, "application/json");
        let (head, answer) =
            self.client.send(request.body(body.to_vec().into())?).await?.into_parts();
        let answer = String::from_utf8(answer.collect_bytes().await?.to_vec())?;
        if head.status.is_client_error() {
            return Ok(answer);
        }
        ensure!(head.status.is_success(), "{}: {answer}", head.status);
        let response = &serde_json::from_str::<Value>(&answer)?["response"];
        ensure!(response["allowed"] == true || response["status"]["code"] == 400, "{answer}");
        Ok(format!("{} {}", response["status"]["message"], response["warnings"][0])
            .replace('"', ""))
    }
}

impl Target for Admission {
    fn seeds(&self) -> Result<Vec<Vec<u8>>> {
        let review = |operation, old: Value| {
            let user =
                json!({"username": "admin", "groups": ["system:masters"], "extra": {"k": ["v"]}});
            let request = json!({"uid": "1", "namespace": "east", "operation": operation, "userInfo": user,
                "object": thorough_work(), "oldObject": old});
            let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
            review.to_string().into_bytes()
        };
        Ok(vec![review("CREATE", Value::Null), review("UPDATE", thorough_work())])
    }

    fn run(&self, input: &[u8]) -> Result<String> {
        self.runtime.block_on(self.send("mutate", input))?;
        let outcome = self.runtime.block_on(self.send("validate", input))?;
        let log = self.webhook.log();
        ensure!(!log.contains("panicked"), "{log}");
        Ok(outcome)
    }

    fn mutate(&self, rng: &mut Rng, input: &[u8], other: &[u8]) -> Vec<u8> {
        let (Ok(mut review), Ok(material), 1..) =
            (serde_json::from_slice::<Value>(input), serde_json::from_slice(other), rng.u8(..10))
        else {
            return mutate::text(rng, input, other);
        };
        (0..rng.u8(1..4)).for_each(|_| mutate::json(rng, &mut review, &material));
        review.to_string().into_bytes()
    }

    fn process(&self) -> u32 {
        self.webhook.id()
    }
}

/// A valid work that uses every part of the spec.
fn thorough_work() -> Value {
    let mut crd =
        object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "widgets.example.com");
    crd["spec"] = json!({"group": "example.com", "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"}});
    let mut web = object("apps/v1", "Deployment", "shop", "web");
    web["metadata"]["annotations"] =
        json!({"kubework.dev/phase": "1", "kubework.dev/adopt": "keep"});
    let others =
        [object("v1", "Namespace", "", "shop"), object("example.com/v1", "Widget", "shop", "w")];
    let mut work = work("east", "shop", [crd, web].into_iter().chain(others));
    work["metadata"]["annotations"] =
        json!({"kubework.dev/depends-on": "a,b", "kubework.dev/drift": "report"});
    let identifier =
        json!({"group": "apps", "resource": "deployments", "namespace": "shop", "name": "web"});
    let ignored = json!({"condition": "OnSpokeChange", "jsonPaths": [".spec.replicas"], "jsonPointers": ["/spec/paused"],
        "jqPathExpressions": [".spec.template.spec.containers[] | select(.name == \"proxy\")"]});
    let path = json!({"name": "up", "version": "v1", "path": ".status.conditions[?(@.type==\"Available\")].status"});
    work["spec"]["manifestConfigs"] = json!([{
        "resourceIdentifier": identifier,
        "feedbackRules": [{"type": "WellKnownStatus"}, {"type": "JSONPaths", "jsonPaths": [path]}],
        "conditionRules": [{"type": "CEL", "condition": "Complete", "celExpressions": ["object.spec.replicas > 0"],
            "messageExpression": "string(result)"}],
        "updateStrategy": {"type": "ServerSideApply", "serverSideApply": {"fieldManager": "work-agent", "ignoreFields": [ignored]}},
    }]);
    let kept = json!({"group": "", "resource": "namespaces", "namespace": "", "name": "shop"});
    work["spec"]["deleteOption"] = json!({"propagationPolicy": "SelectivelyOrphan", "ttlSecondsAfterFinished": 5,
        "selectivelyOrphans": {"orphaningRules": [kept]}});
    work["spec"]["executor"] = json!({"subject": {"type": "ServiceAccount", "serviceAccount": {"namespace": "shop", "name": "deployer"}}});
    work
}
