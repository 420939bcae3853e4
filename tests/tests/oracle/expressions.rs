//! What our CEL gives, against what cel-go gives in a ValidatingAdmissionPolicy.

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use kubework_rules::cel::Expression;
use kubework_tests::{Cluster, api_status, eventually, object, unique};
use serde_json::{Value, json};

use crate::expression_cases;

const GROUP: &str = "admissionregistration.k8s.io/v1";
const CASES_PER_POLICY: usize = 250;
/// What stands for any error.
const FAILED: &str = "an error";

/// The differences that the manual names.
const KNOWN: [&str; 15] = [
    "dyn([2]) + dyn({'a': 2})",
    "dyn(b'a') in dyn({'a': 2})",
    "-dyn(duration('90m'))",
    "optional.ofNonZeroValue(timestamp(0))",
    "dyn([dyn(1), dyn('a')]).min()",
    "dyn([dyn(1), dyn('a')]).max()",
    "dyn([dyn(1), dyn('a')]).isSorted()",
    "quantity('1.0').isInteger()",
    "quantity('1000m').isInteger()",
    "quantity('1.5Gi').isInteger()",
    "quantity('7Ei').isInteger()",
    "quantity('1.0').asInteger()",
    "quantity('1000m').asInteger()",
    "quantity('1.5Gi').asInteger()",
    "quantity('7Ei').asInteger()",
];

/// An expression that gives the type and value of another as one line.
fn shown(value: &str) -> String {
    format!(
        "[{value}].map(v, v == null ? 'null' \
         : type(v) == list ? 'list ' + v.map(e, string(e)).join('|') \
         : type(v) == map ? 'map of ' + string(v.size()) \
         : type(v) == optional_type ? 'optional ' + string(v.hasValue()) \
         : (type(v) == uint ? 'uint ' : type(v) == double ? 'double ' : type(v) == string ? 'string ' \
         : type(v) == bytes ? 'bytes ' : '') + string(v))[0].replace('\\n', '/n').replace('\\r', '/r') + '.'"
    )
}

fn subject(policy: &str, case: usize) -> Value {
    let mut subject = object("v1", "ConfigMap", "default", &format!("case{case}"));
    subject["metadata"]["labels"] = json!({"policy": policy});
    subject["data"] = json!({"a": "x", "a-b": "1", "empty": ""});
    subject
}

fn ours(case: &str) -> String {
    let expression = Expression::parse(&shown(&format!("dyn({case})")), &["object"]);
    let value = expression.ok().and_then(|it| it.evaluate(&[("object", &subject("", 0))]).ok());
    value.as_ref().and_then(Value::as_str).unwrap_or(FAILED).to_owned()
}

/// Installs a policy that denies each case's subject, with that case's value as its message.
async fn install(cluster: &Cluster, name: &str, cases: &[String]) -> Result<()> {
    let variable =
        |(at, case)| json!({"name": format!("case{at}"), "expression": format!("dyn({case})")});
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]});
    let mut policy = object(GROUP, "ValidatingAdmissionPolicy", "", name);
    policy["spec"] = json!({
        "matchConstraints": {"resourceRules": [rule], "objectSelector": {"matchLabels": {"policy": name}}},
        "variables": Vec::from_iter(cases.iter().enumerate().map(variable)),
        "validations": [{"expression": "false", "message": FAILED, "messageExpression": shown("dyn(variables)[object.metadata.name]")}],
    });
    if let Err(error) = cluster.create(&policy).await {
        // What does not compile is an error as well.
        for cause in
            api_status(&error).and_then(|it| it.details.as_ref()).map_or(&[][..], |it| &it.causes)
        {
            let at =
                cause.field.strip_prefix("spec.variables[").and_then(|it| it.split(']').next());
            policy["spec"]["variables"][at.context(cause.message.clone())?.parse::<usize>()?]["expression"] =
                "object.missing".into();
        }
        cluster.create(&policy).await?;
    }
    let mut binding = object(GROUP, "ValidatingAdmissionPolicyBinding", "", name);
    binding["spec"] = json!({"policyName": name, "validationActions": ["Deny"]});
    cluster.create(&binding).await.map(drop)
}

async fn theirs(cluster: &Cluster, policy: &str, case: usize) -> Result<String> {
    eventually("the policy is in force", async || {
        let error = cluster.dry_run(&subject(policy, case)).await.err().context("admitted")?;
        let message = api_status(&error).and_then(|it| it.message.split_once("denied request: "));
        Ok(message.with_context(|| error.to_string())?.1.to_owned())
    })
    .await
}

#[tokio::test]
async fn expressions_mean_what_they_mean_in_go() -> Result<()> {
    let (plane, cases) = (crate::plane().await?, expression_cases::all());
    let policies =
        Vec::from_iter(cases.chunks(CASES_PER_POLICY).map(|cases| (unique("cel"), cases)));
    for (name, cases) in &policies {
        install(&plane.hub, name, cases).await?;
    }
    let asked = policies
        .iter()
        .flat_map(|(name, cases)| (0..cases.len()).map(|at| theirs(&plane.hub, name, at)));
    let answers: Vec<_> = stream::iter(Vec::from_iter(asked)).buffered(4).try_collect().await?;
    let mut differences = Vec::new();
    for (case, theirs) in cases.iter().zip(&answers) {
        let ours = ours(case);
        if (ours != *theirs) != KNOWN.contains(&&**case) {
            differences.push(format!("{case} is {theirs:?} in Go, and here {ours:?}"));
        }
    }
    let values = answers.iter().filter(|it| *it != FAILED).count();
    eprintln!("{} expressions, of which {values} have a value in Go", cases.len());
    ensure!(differences.is_empty(), "{} differ:\n{}", differences.len(), differences.join("\n"));
    ensure!(values > cases.len() / 4, "the policies hardly work");
    Ok(())
}
