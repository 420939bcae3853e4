use anyhow::Result;
use http::Method;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kubework_tests::{
    AUDITED_GROUP, ControlPlane, InUse, Options, Shared, api_status, client_for, eventually,
    object, programs, unique, work,
};
use serde_json::{Value, json};

async fn plane() -> Result<InUse<'static, ControlPlane>> {
    static PLANE: Shared<ControlPlane> = Shared::new();
    PLANE.get(ControlPlane::start(Options { spoke_controllers: true, ..Options::default() })).await
}

#[tokio::test]
async fn the_hub_and_the_spoke_are_separate_clusters() -> Result<()> {
    let plane = plane().await?;
    let cluster = plane.hub.namespace("cluster").await?;
    assert!(!plane.spoke.exists(&object("v1", "Namespace", "", &cluster)).await?);
    let work = work(&cluster, "app", [object("v1", "ConfigMap", "default", "settings")]);
    assert_eq!(plane.hub.apply(&work).await?["metadata"]["generation"], 1);
    assert_eq!(api_status(&plane.spoke.apply(&work).await.unwrap_err()).unwrap().code, 404);
    Ok(())
}

#[tokio::test]
async fn the_controller_manager_finishes_deleting_a_namespace() -> Result<()> {
    let plane = plane().await?;
    let namespace = object("v1", "Namespace", "", &plane.spoke.namespace("doomed").await?);
    plane.spoke.delete(&namespace).await?;
    plane.spoke.wait_gone(&namespace).await
}

#[tokio::test]
async fn users_have_only_the_rights_that_they_are_granted() -> Result<()> {
    let plane = plane().await?;
    let (namespace, user) = (plane.hub.namespace("rights").await?, unique("user"));
    let account = format!("system:serviceaccount:{namespace}:robot");
    for (user, kubeconfig) in [
        (&user, plane.hub.user_kubeconfig(&user, &[])?),
        (&account, plane.hub.service_account_kubeconfig(&namespace, "robot").await?),
    ] {
        let api = Api::<ConfigMap>::namespaced(client_for(&kubeconfig).await?, &namespace);
        let refusal = api.get_opt("a").await.unwrap_err().to_string();
        assert!(refusal.contains(&format!("User \"{user}\" cannot get")), "{refusal}");
        let rules = json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get"]}]);
        plane.hub.grant(user, &namespace, rules).await?;
        assert_eq!(api.get_opt("a").await?, None);
    }
    Ok(())
}

#[tokio::test]
async fn the_audit_log_holds_one_users_requests() -> Result<()> {
    let plane = plane().await?;
    let user = unique("counted");
    let kubeconfig = plane.hub.user_kubeconfig(&user, &["system:masters", AUDITED_GROUP])?;
    Api::<ConfigMap>::namespaced(client_for(&kubeconfig).await?, "default")
        .get_opt("absent")
        .await?;
    plane.hub.request(Method::GET, "/version", &Value::Null).await?;
    let requests = eventually("the request to be logged", || async {
        let requests = plane.hub.requests_of(&user)?;
        anyhow::ensure!(!requests.is_empty());
        Ok(requests)
    });
    let seen = Vec::from_iter(requests.await?.into_iter().map(|r| (r.verb, r.resource, r.code)));
    assert_eq!(seen, [("get".to_owned(), "configmaps".to_owned(), 404)]);
    Ok(())
}

#[tokio::test]
async fn an_api_server_comes_back_with_its_port_and_its_data() -> Result<()> {
    let plane = plane().await?;
    let cluster = plane.another_cluster().await?;
    let stored = cluster.create(&object("v1", "ConfigMap", "default", "kept")).await?;
    cluster.stop()?;
    assert!(cluster.get(&stored).await.is_err());
    cluster.restart().await?;
    assert_eq!(cluster.get(&stored).await?, stored);
    Ok(())
}

#[tokio::test]
async fn kubectl_and_both_helms_run() -> Result<()> {
    let plane = plane().await?;
    let settings = object("v1", "ConfigMap", "default", &unique("piped"));
    plane.hub.kubectl(["create", "-f", "-"]).stdin(settings.to_string()).succeeds().await?;
    assert!(plane.hub.exists(&settings).await?);
    for (helm, major) in [(programs::HELM_3, "v3."), (programs::HELM_4, "v4.")] {
        let version = plane.hub.helm(&helm, ["version", "--short"]).succeeds().await?;
        assert!(version.starts_with(major), "{version}");
    }
    Ok(())
}
