use futures::FutureExt;

use super::*;
use crate::fixtures::{manifest, target};

#[test]
fn only_names_are_replaced_and_only_once() {
    let variables = BTreeMap::from([("A", "{{B}}"), ("B", "b")]);
    for (text, expected) in [
        ("{{A}}-{{B}}{{UNKNOWN}}", "{{B}}-b"),
        ("{{ $labels.job }} {{}} {{B", "{{ $labels.job }} {{}} {{B"),
        (r#"{"a":{"b":{{B}}}}"#, r#"{"a":{"b":b}}"#),
    ] {
        assert_eq!(substituted(text, &variables), expected);
    }
}

#[test]
fn a_pod_gets_the_built_in_variables_and_its_identities() {
    let mut pod = manifest("v1", "Pod", "agent");
    pod["spec"] = json!({"containers": [{"args": ["{{HUB_KUBECONFIG}}"]}]});
    let signer = json!({"signerName": "a.test/b", "signingCA": {"name": "ca"}});
    let spec = json!({
        "addonName": "logs",
        "agentSpec": {"workload": {"manifests": [pod]}, "deleteOption": {"propagationPolicy": "Orphan"}},
        "registration": [{"type": "KubeClient"}, {"type": "CustomSigner", "customSigner": signer}],
    });
    let agent = Agent {
        name: "logs".into(),
        spec: serde_json::from_value(spec).unwrap(),
        registration: None,
    };
    let pod = agent.manifests(&target()).now_or_never().unwrap().unwrap().remove(0);
    let column = |list: &Value, pointer| {
        json!(Vec::from_iter(list.as_array().unwrap().iter().map(|it| it.pointer(pointer))))
    };
    let (container, kubeconfig) =
        (&pod["spec"]["containers"][0], "/managed/hub-kubeconfig/kubeconfig");
    assert_eq!(container["args"], json!([kubeconfig]));
    assert_eq!(column(&container["env"], "/value"), json!(["east", kubeconfig, "n"]));
    assert_eq!(
        column(&container["volumeMounts"], "/mountPath"),
        json!(["/managed/hub-kubeconfig", "/managed/a.test-b"])
    );
    assert_eq!(
        column(&pod["spec"]["volumes"], "/secret/secretName"),
        json!(["logs-hub-kubeconfig", "logs-a.test-b-client-cert"])
    );
    assert_eq!(pod["metadata"]["annotations"][names::ORPHAN], "");
}
