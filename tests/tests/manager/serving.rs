use std::future::pending;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use axum::Router;
use axum::routing::get;
use futures::FutureExt;
use http::Request;
use kube::{Client, Config};
use kubework_manager::{CancellationToken, Manager, ServingCertificate, TlsArgs};
use kubework_tests::kubelet::project_files;
use kubework_tests::{Authority, Port, consistently, eventually, http_get};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::{Running, flags, manager, plane, soon};

/// A GET on a new connection that trusts only `authority`, or anyone.
async fn https_get(port: &Port, path: &str, authority: Option<&Authority>) -> Result<String> {
    let mut config = Config::new(format!("https://{}", port.address()).parse()?);
    let pem = authority.map(|authority| authority.credentials().certificate);
    let roots = pem.iter().map(|pem| CertificateDer::from_pem_slice(pem.as_bytes()).unwrap());
    config.root_cert = Some(roots.map(|der| der.to_vec()).collect());
    (config.accept_invalid_certs, config.default_retry) = (authority.is_none(), false);
    Ok(Client::try_from(config)?.request_text(Request::get(path).body(Vec::new())?).await?)
}

async fn wait_for_readyz(port: &Port, code: u16, line: &str) -> Result<()> {
    eventually(line, || async {
        let (status, report) = http_get(port.address(), "/readyz").await?;
        ensure!(status == code && report.contains(line), "{status} {report}");
        Ok(())
    })
    .await
}

fn give(certificate: &ServingCertificate, authority: &Authority) -> Result<()> {
    let pair = authority.server()?;
    certificate.set(pair.certificate.as_bytes(), pair.key.as_bytes())
}

#[tokio::test]
async fn one_port_serves_probes_and_metrics_with_and_without_tls() -> Result<()> {
    let (mut manager, port) = (manager(), Port::reserve()?);
    manager.serve_diagnostics(port.address(), &flags("--tls-min-version=VersionTLS13"))?;
    let _running = Running::start(manager);
    wait_for_readyz(&port, 200, "[+]running ok").await?;
    assert_eq!(https_get(&port, "/healthz", None).await?, "ok\n");
    assert!(https_get(&port, "/metrics", None).await?.contains("kubework_leader 1"));
    Ok(())
}

#[tokio::test]
async fn readiness_waits_for_the_certificate_and_only_controllers_wait_for_caches() -> Result<()> {
    let (mut manager, probes, webhook) = (manager(), Port::reserve()?, Port::reserve()?);
    let (certificate, authority) = (ServingCertificate::default(), Authority::new()?);
    let [listed, started] = [(); 2].map(|()| CancellationToken::new());
    let (may_list, has_started) = (listed.clone(), started.clone());
    manager.controller("test", async move |_| {
        has_started.cancel();
        Ok(())
    });
    manager.cache("test", move |synced| {
        may_list.clone().cancelled_owned().map(move |()| synced.pass()).then(|()| pending())
    });
    let router = Router::new().fallback(async || "converted");
    manager.serve_webhook(webhook.address(), router, &certificate, &TlsArgs::default())?;
    manager.serve_probes(probes.address());
    let _running = Running::start(manager);

    wait_for_readyz(&probes, 503, "[-]certificate failed").await?;
    give(&certificate, &authority)?;
    wait_for_readyz(&probes, 200, "[+]certificate ok").await?;
    assert_eq!(https_get(&webhook, "/", Some(&authority)).await?, "converted");
    assert!(!started.is_cancelled());
    listed.cancel();
    soon(started.cancelled()).await;
    Ok(())
}

#[tokio::test]
async fn a_swapped_certificate_is_served_and_a_bad_one_leaves_the_old() -> Result<()> {
    let (mut manager, port, volume) = (manager(), Port::reserve()?, tempfile::tempdir()?);
    let (old_ca, new_ca) = (Authority::new()?, Authority::new()?);
    let (old, new) = (old_ca.server()?, new_ca.server()?);
    let swap = |chain: &str, key: &str| {
        project_files(volume.path(), [("tls.crt", chain), ("tls.key", key)])
    };
    swap(&old.certificate, &old.key)?;
    let certificate = manager.certificate_from_dir(volume.path())?;
    let router = Router::new().fallback(async || "ok");
    manager.serve_webhook(port.address(), router, &certificate, &TlsArgs::default())?;
    let _running = Running::start(manager);
    eventually("the server", || https_get(&port, "/", Some(&old_ca))).await?;

    for (chain, key) in [(&*new.certificate, &*old.key), ("", "")] {
        swap(chain, key)?;
        let serves_old = || async { https_get(&port, "/", Some(&old_ca)).await.map(drop) };
        consistently(Duration::from_secs(2), "the old certificate", serves_old).await?;
    }
    swap(&format!("\u{feff}{}", new.certificate.replace('\n', "\r\n")), &new.key)?;
    eventually("the new certificate", || https_get(&port, "/", Some(&new_ca))).await.map(drop)
}

#[tokio::test]
async fn stopping_fails_readiness_and_then_answers_the_open_request() -> Result<()> {
    let (mut manager, probes, port) = (manager(), Port::reserve()?, Port::reserve()?);
    let certificate = ServingCertificate::default();
    give(&certificate, &Authority::new()?)?;
    let [entered, may_answer] = [(); 2].map(|()| CancellationToken::new());
    let tokens = (entered.clone(), may_answer.clone());
    let slow = get(async move || {
        tokens.0.cancel();
        tokens.1.cancelled().await;
        "answered"
    });
    let router = Router::new().route("/", slow);
    manager.serve_webhook(port.address(), router, &certificate, &TlsArgs::default())?;
    manager.serve_probes(probes.address());
    let running = Running::start(manager);
    wait_for_readyz(&probes, 200, "[+]running ok").await?;

    let stop_midway = async {
        entered.cancelled().await;
        running.stop.cancel();
        wait_for_readyz(&probes, 503, "shutting down").await?;
        assert!(!running.task.is_finished());
        may_answer.cancel();
        Ok(())
    };
    assert_eq!(tokio::try_join!(https_get(&port, "/", None), stop_midway)?.0, "answered");
    running.ended().await
}

#[tokio::test]
async fn during_the_shutdown_delay_clients_are_told_to_leave_their_connections() -> Result<()> {
    let (mut manager, port) =
        (Manager::new("test", &flags("--shutdown-delay=1h")), Port::reserve()?);
    manager.serve_probes(port.address());
    let running = Running::start(manager);
    wait_for_readyz(&port, 200, "[+]running ok").await?;
    let client = Client::try_from(Config::new(format!("http://{}", port.address()).parse()?))?;
    let is_last = async || {
        let response = client.send(Request::get("/healthz").body(Vec::new().into())?).await?;
        anyhow::Ok(response.headers().get("connection").is_some_and(|value| value == "close"))
    };
    assert!(!is_last().await?);
    running.stop.cancel();
    assert!(is_last().await?);
    Ok(())
}

#[tokio::test]
async fn a_failing_part_stops_the_process_even_if_another_never_finishes() {
    let mut manager = Manager::new("test", &flags("--shutdown-timeout=100ms"));
    manager.controller("stuck", |_| std::future::pending());
    manager.controller("works", async |_| bail!("the cause"));
    let error = Running::start(manager).ended().await.unwrap_err();
    assert_eq!(format!("{error:#}"), "works failed: the cause");
}

#[tokio::test]
async fn a_panic_stops_the_process() {
    let mut manager = manager();
    manager.task("cache", async |_| panic!("a bug"));
    assert!(Running::start(manager).ended().await.unwrap_err().to_string().contains("a bug"));
}

#[tokio::test]
async fn a_change_to_a_named_file_stops_the_process_cleanly() -> Result<()> {
    let volume = tempfile::tempdir()?;
    project_files(volume.path(), [("config", "old")])?;
    let line = format!("--terminate-on-files={}/config", volume.path().display());
    let running = Running::start(Manager::new("test", &flags(&line)));
    project_files(volume.path(), [("config", "new")])?;
    running.ended().await
}

#[tokio::test]
async fn a_second_signal_cuts_the_shutdown_delay_short() -> Result<()> {
    let webhook = plane().await?.webhook().args(["--shutdown-delay=1h"]).spawn()?;
    webhook.wait_ready().await?;
    webhook.signal("TERM")?;
    webhook.wait_for_log("stopping on a signal").await?;
    tokio::net::TcpStream::connect(webhook.address()).await?;
    assert!(!webhook.stop().await?.success());
    assert!(webhook.log().contains("second signal"), "{}", webhook.log());
    Ok(())
}
