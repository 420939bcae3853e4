use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};
use axum::Router;
use futures::StreamExt;
use http::{HeaderMap, Request, StatusCode};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, WatchEvent, WatchParams};
use kubework_manager::{ClientOptions, Cluster, Manager, Source};
use kubework_tests::kubelet::project_files;
use kubework_tests::{Authority, consistently, eventually, object};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::relay::Relay;
use crate::{manager, plane, soon};

async fn connect(manager: &Manager, kubeconfig: &Path) -> Result<Cluster> {
    manager.connect("hub", Source::new(Some(kubeconfig.into())), ClientOptions::default()).await
}

async fn is_user(cluster: &Cluster, expected: &str) -> Result<()> {
    let api = Api::<SelfSubjectReview>::all(cluster.client());
    let review = api.create(&Default::default(), &Default::default()).await?;
    let user = review.status.and_then(|status| status.user_info?.username).unwrap_or_default();
    ensure!(user == expected, "{user}");
    Ok(())
}

async fn scripted(router: Router) -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, router).into_future());
    Ok(url)
}

/// As with kubectl, credentials go only to a server with TLS.
async fn scripted_with_tls(router: Router) -> Result<Value> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("https://{}", listener.local_addr()?);
    let tls = TlsAcceptor::from(Authority::new()?.server()?.server_config()?);
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (handshake, service) =
                (tls.accept(stream), TowerToHyperService::new(router.clone()));
            tokio::spawn(async move {
                let server = auto::Builder::new(TokioExecutor::new());
                server.serve_connection(TokioIo::new(handshake.await?), service).await
            });
        }
    });
    Ok(json!({"server": url, "insecure-skip-tls-verify": true}))
}

fn write_kubeconfig(folder: &Path, cluster: Value, user: Value) -> PathBuf {
    let kubeconfig = json!({
        "clusters": [{"name": "a", "cluster": cluster}],
        "users": [{"name": "a", "user": user}],
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "current-context": "a",
    });
    project_files(folder, [("kubeconfig", kubeconfig.to_string())]).unwrap();
    folder.join("kubeconfig")
}

fn post() -> Request<Vec<u8>> {
    Request::post("/").body(b"body".to_vec()).unwrap()
}

#[tokio::test]
async fn a_rotated_client_certificate_is_used_and_a_broken_one_is_not() -> Result<()> {
    let plane = plane().await?;
    let volume = plane.sandbox.folder("volume")?;
    let user = json!({"client-certificate": "tls.crt", "client-key": "tls.key"});
    let kubeconfig = fs::read_to_string(plane.hub.kubeconfig_with(user)?)?;
    let rotate = |certificate: &str, key: &str| {
        let files = [("kubeconfig", &*kubeconfig), ("tls.crt", certificate), ("tls.key", key)];
        project_files(&volume, files)
    };
    let [old, new] = ["old", "new"].map(|user| plane.hub.authority().client(user, &[]).unwrap());
    rotate(&old.certificate, &old.key)?;
    let cluster = connect(&manager(), &volume.join("kubeconfig")).await?;

    rotate(&new.certificate, &old.key)?;
    consistently(Duration::from_secs(3), "the old user", || is_user(&cluster, "old")).await?;
    rotate(&new.certificate, &new.key)?;
    eventually("the new user", || is_user(&cluster, "new")).await
}

#[tokio::test]
async fn a_rotated_token_is_sent_without_its_newline() -> Result<()> {
    let echo = async |headers: HeaderMap| {
        format!("{:?} {:?}", headers["authorization"].to_str(), headers["user-agent"].to_str())
    };
    let server = scripted_with_tls(Router::new().fallback(echo)).await?;
    let folder = tempfile::tempdir()?;
    let token = folder.path().join("token");
    fs::write(&token, "old\n")?;
    let path = write_kubeconfig(folder.path(), server, json!({"tokenFile": token}));
    let client = connect(&manager(), &path).await?.client();
    let seen = client.request_text(post()).await?;
    assert!(seen.contains(r#""Bearer old""#) && seen.contains(r#""test/v"#), "{seen}");

    fs::write(&token, "new\r\n")?;
    eventually("the new token", || async {
        let seen = client.request_text(post()).await?;
        ensure!(seen.contains(r#""Bearer new""#), "{seen}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn another_server_in_the_kubeconfig_stops_the_process_and_is_never_followed() -> Result<()> {
    let first = scripted(Router::new().fallback(async || "first")).await?;
    let second = scripted(Router::new().fallback(async || "second")).await?;
    let (folder, manager) = (tempfile::tempdir()?, manager());
    let path = write_kubeconfig(folder.path(), json!({"server": first}), json!({}));
    let cluster = connect(&manager, &path).await?;
    assert_eq!(cluster.server_url(), first, "a URL parser would have added a slash");

    write_kubeconfig(folder.path(), json!({"server": second}), json!({}));
    soon(manager.shutdown_token().cancelled()).await;
    assert_eq!(cluster.client().request_text(post()).await?, "first");
    Ok(())
}

#[tokio::test]
async fn a_broken_kubeconfig_is_named_and_never_quoted() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("kubeconfig");
    for text in ["users:\n- name: a\n  user: {token: hunter2\n", "users: hunter2", ""] {
        fs::write(&path, text)?;
        let error = format!("{:#}", connect(&manager(), &path).await.err().unwrap());
        assert!(error.contains(path.to_str().unwrap()) && !error.contains("hunter2"), "{error}");
    }
    Ok(())
}

#[tokio::test]
async fn a_429_is_retried_a_bounded_number_of_times_and_counted() -> Result<()> {
    let calls = Arc::new(AtomicUsize::new(0));
    let counted = calls.clone();
    let busy = async move |body: String| {
        counted.fetch_add(usize::from(body == "body"), Ordering::SeqCst);
        (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "0")])
    };
    let server = scripted(Router::new().fallback(busy)).await?;
    let (folder, manager) = (tempfile::tempdir()?, manager());
    let path = write_kubeconfig(folder.path(), json!({"server": server}), json!({}));
    let cluster = connect(&manager, &path).await?;

    for (client, attempts) in [(cluster.client(), 9), (cluster.direct_client(), 1)] {
        let error = client.request_text(post()).await.unwrap_err();
        assert!(matches!(error, kube::Error::Api(status) if status.code == 429));
        assert_eq!(calls.swap(0, Ordering::SeqCst), attempts);
    }
    let metrics = manager.metrics().encode()?;
    let line = r#"kubework_api_requests_total{cluster="hub",verb="POST",code="429"} 10"#;
    assert!(metrics.contains(line), "{metrics}");
    Ok(())
}

#[tokio::test]
async fn a_proxy_is_used_with_its_credentials() -> Result<()> {
    let server = scripted(Router::new().fallback(async || "through")).await?;
    let proxy = TcpListener::bind("127.0.0.1:0").await?;
    let proxy_url = format!("http://me:p%40ss@{}", proxy.local_addr()?);
    let address = server.replace("http://", "");
    let tunnel = tokio::spawn(async move {
        let (mut near, mut head) = (BufReader::new(proxy.accept().await?.0), String::new());
        while !head.ends_with("\r\n\r\n") {
            ensure!(near.read_line(&mut head).await? > 0);
        }
        near.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        let mut far = TcpStream::connect(address).await?;
        tokio::spawn(async move { tokio::io::copy_bidirectional(&mut near, &mut far).await });
        Ok(head)
    });
    let folder = tempfile::tempdir()?;
    let cluster = json!({"server": server, "proxy-url": proxy_url});
    let cluster = connect(&manager(), &write_kubeconfig(folder.path(), cluster, json!({}))).await?;
    assert_eq!(cluster.client().request_text(post()).await?, "through");
    let head = soon(tunnel).await??;
    assert!(head.starts_with("CONNECT ") && head.contains("Basic bWU6cEBzcw=="), "{head}");
    Ok(())
}

#[tokio::test]
async fn more_watches_than_a_connection_can_carry_all_work_and_share_a_few() -> Result<()> {
    let plane = plane().await?;
    let namespace = plane.hub.namespace("watches").await?;
    let relay = Relay::to(&plane.hub, &plane.sandbox).await?;
    let cluster = connect(&manager(), &relay.kubeconfig).await?;
    let api = Api::<ConfigMap>::namespaced(cluster.client(), &namespace);
    let mut watches = Vec::new();
    for _ in 0..130 {
        watches.push(api.watch(&WatchParams::default().disable_bookmarks(), "0").await?.boxed());
    }
    plane.hub.create(&object("v1", "ConfigMap", &namespace, "a")).await?;
    for watch in &mut watches {
        assert!(matches!(soon(watch.next()).await, Some(Ok(WatchEvent::Added(_)))));
    }
    assert_eq!(relay.connections.load(Ordering::SeqCst), 3);
    Ok(())
}

#[tokio::test]
async fn a_silent_connection_fails_both_requests_and_watches() -> Result<()> {
    let plane = plane().await?;
    let namespace = plane.hub.namespace("silent").await?;
    let relay = Relay::to(&plane.hub, &plane.sandbox).await?;
    let options = ClientOptions { timeout: Duration::from_secs(2), ..ClientOptions::default() };
    let cluster = manager().connect("hub", Source::new(Some(relay.kubeconfig)), options).await?;
    let api = Api::<ConfigMap>::namespaced(cluster.client(), &namespace);
    let params = WatchParams::default().disable_bookmarks().timeout(10);
    let watch = eventually("a watch", || async { Ok(api.watch(&params, "0").await?) }).await?;

    relay.silence.cancel();
    let error = api.get("a").await.unwrap_err().to_string();
    assert!(error.contains("the hub did not answer in 2s"), "{error}");
    let error = soon(watch.boxed().next()).await.unwrap().unwrap_err().to_string();
    assert!(error.contains("timed out"), "{error}");
    Ok(())
}
