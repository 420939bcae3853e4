//! Kubeconfigs and proxies mean to the plugin what they mean to kubectl. The servers read them with the same code.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use kubework_tests::{Outcome, Tool, eventually, repository};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::task::AbortOnDropHandle;

use crate::support::Site;

/// The administrator's kubeconfig, with these fields set in its cluster and its user.
fn kubeconfig(site: &Site, cluster: Value, user: Value) -> Result<PathBuf> {
    let mut config: Value = serde_json::from_slice(&fs::read(site.plane.hub.kubeconfig())?)?;
    for (pointer, fields) in [("/clusters/0/cluster", cluster), ("/users/0/user", user)] {
        config
            .pointer_mut(pointer)
            .unwrap()
            .as_object_mut()
            .unwrap()
            .extend(fields.as_object().unwrap().clone());
    }
    site.plane.sandbox.file("kubeconfig", config.to_string())
}

/// kubectl's way and the plugin's to list works.
fn both(site: &Site, kubeconfig: &Path) -> [Tool; 2] {
    [site.plane.hub.kubectl(["get", "manifestworks", "-n", &site.cluster]), site.work("get")]
        .map(|it| it.kubeconfig(kubeconfig).env("no_proxy", "").env("NO_PROXY", ""))
}

fn in_place_of_the_certificate(mut user: Value) -> Value {
    (user["client-certificate-data"], user["client-key-data"]) = ("".into(), Value::Null);
    user
}

#[tokio::test]
async fn odd_fields_mean_the_same() -> Result<()> {
    let site = Site::new().await?;
    let account = site.plane.hub.service_account_kubeconfig(&site.cluster, "reader").await?;
    let rules = json!([{"apiGroups": ["work.open-cluster-management.io"], "resources": ["manifestworks"], "verbs": ["list"]}]);
    site.plane
        .hub
        .grant(&format!("system:serviceaccount:{}:reader", site.cluster), &site.cluster, rules)
        .await?;
    let token =
        serde_json::from_slice::<Value>(&fs::read(account)?)?["users"][0]["user"]["token"].take();
    let file = site.plane.sandbox.file("token", format!("{}\n", token.as_str().unwrap()))?;
    let empty = json!({"token": "", "tokenFile": "", "username": "", "password": "", "client-key": "", "exec": null, "as": "", "as-groups": null});
    for (cluster, user, works) in [
        (json!({"server": site.plane.hub.url().replace("https://", "")}), json!({}), false),
        (json!({"server": site.plane.hub.url() + "/"}), json!({}), true),
        (
            json!({"certificate-authority": "", "proxy-url": "", "tls-server-name": "", "insecure-skip-tls-verify": null}),
            empty,
            true,
        ),
        (json!({}), in_place_of_the_certificate(json!({"tokenFile": file})), true),
        (
            json!({}),
            in_place_of_the_certificate(json!({"tokenFile": file, "token": "stale"})),
            true,
        ),
        (
            json!({}),
            json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "false", "env": null}}),
            true,
        ),
        (json!({}), in_place_of_the_certificate(json!({"token": "a\n"})), false),
        (json!({"certificate-authority-data": "AAAA"}), json!({}), false),
        (json!({"tls-server-name": "other.invalid"}), json!({}), false),
    ] {
        for command in both(&site, &kubeconfig(&site, cluster.clone(), user.clone())?) {
            let outcome = command.run().await?;
            assert_eq!(outcome.code, i32::from(!works), "{cluster} {user}: {outcome}");
        }
    }
    Ok(())
}

/// Speaks CONNECT and SOCKS5, and leads to the hub whatever it is asked for.
async fn relay(
    client: TcpStream,
    hub: SocketAddr,
    seen: Arc<Mutex<Vec<&'static str>>>,
) -> Result<()> {
    let mut client = BufReader::new(client);
    let counted = async |client: &mut BufReader<TcpStream>, before, after: usize| {
        client.read_exact(&mut vec![0; before]).await?;
        let mut bytes = vec![0; usize::from(client.read_u8().await?) + after];
        client.read_exact(&mut bytes).await.map(|_| bytes)
    };
    if client.fill_buf().await?[0] == 5 {
        counted(&mut client, 1, 0).await?;
        client.write_all(&[5, 2]).await?;
        assert_eq!(
            [counted(&mut client, 1, 0).await?, counted(&mut client, 0, 0).await?],
            [&b"me"[..], b"p@ss"]
        );
        client.write_all(&[1, 0]).await?;
        counted(&mut client, 4, 2).await?;
        client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
        seen.lock().push("socks");
    } else {
        while client.read_line(&mut String::new()).await? > "\r\n".len() {}
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        seen.lock().push("connect");
    }
    tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(hub).await?).await?;
    Ok(())
}

#[tokio::test]
async fn the_same_proxy_is_chosen() -> Result<()> {
    let site = Site::new().await?;
    let (listener, seen) =
        (TcpListener::bind("127.0.0.1:0").await?, Arc::new(Mutex::new(Vec::new())));
    let (proxy, hub, noted) = (
        listener.local_addr()?,
        site.plane.hub.url().replace("https://", "").parse()?,
        Arc::clone(&seen),
    );
    let _proxy = AbortOnDropHandle::new(tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(relay(client, hub, Arc::clone(&noted)));
        }
    }));
    // No such name exists, so only the proxy leads there.
    let remote = kubeconfig(
        &site,
        json!({"server": "https://api.hub.invalid:6443", "tls-server-name": "localhost"}),
        json!({}),
    )?;
    let (plain, socks) = (proxy.to_string(), format!("socks5://me:p%40ss@{proxy}"));
    for (config, address, exempt, way) in [
        (&*remote, &plain, "a,", Some("connect")),
        (&remote, &socks, "", Some("socks")),
        (&remote, &plain, "ub.invalid, .api.hub.invalid,hub.invalid:443", Some("connect")),
        (&remote, &plain, "a, HUB.invalid", None),
        (&remote, &plain, "*.hub.invalid:6443", None),
        (&remote, &plain, "*", None),
        (site.plane.hub.kubeconfig(), &plain, "", None),
    ] {
        for command in both(&site, config) {
            let outcome = command.env("HTTPS_PROXY", address).env("NO_PROXY", exempt).run().await?;
            let taken = std::mem::take(&mut *seen.lock()).pop();
            assert_eq!(
                (taken, outcome.code == 0),
                (way, way.is_some() || config != remote),
                "{address} {exempt}: {outcome}"
            );
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_credential_plugin_is_asked_once_and_again_at_expiry() -> Result<()> {
    let site = Site::new().await?;
    let (version, folder) =
        ("client.authentication.k8s.io/v1", site.plane.sandbox.folder("plugin")?);
    let admin = site.plane.hub.authority().client("plugin", &["system:masters"])?;
    let answer = |expiry: &str| {
        let status = json!({"clientCertificateData": admin.certificate, "clientKeyData": admin.key, "expirationTimestamp": expiry});
        fs::write(
            folder.join("answer"),
            json!({"apiVersion": version, "kind": "ExecCredential", "status": status}).to_string(),
        )
    };
    let with = |command: &str, mode: &str| {
        let script =
            format!("cd {}; echo \"$KUBERNETES_EXEC_INFO\" >>calls; cat answer", folder.display());
        let exec = json!({"apiVersion": version, "command": command, "args": ["-c", script], "interactiveMode": mode, "installHint": "Get it from your administrator"});
        kubeconfig(&site, json!({}), in_place_of_the_certificate(json!({"exec": exec})))
    };
    let calls = || {
        let text = fs::read_to_string(folder.join("calls"))?;
        fs::remove_file(folder.join("calls"))?;
        anyhow::Ok(
            text.lines()
                .filter(|line| !line.is_empty())
                .map(serde_json::from_str)
                .collect::<Result<Vec<Value>, _>>()?,
        )
    };
    answer("2100-01-01T00:00:00Z")?;
    for (who, command) in
        ["kubectl", "the plugin"].into_iter().zip(both(&site, &with("sh", "IfAvailable")?))
    {
        command.succeeds().await?;
        assert_eq!(
            calls()?,
            [
                json!({"apiVersion": version, "kind": "ExecCredential", "spec": {"interactive": false}})
            ],
            "{who}"
        );
    }
    for command in both(&site, &with("sh", "Always")?) {
        command.fails().await?;
    }
    for command in both(&site, &with("absent-login", "Never")?) {
        let Outcome { stderr, .. } = command.run().await?;
        assert!(stderr.contains("absent-login") && stderr.contains("Get it from"), "{stderr}");
    }

    answer("2000-01-01T00:00:00Z")?;
    site.work("get").kubeconfig(with("sh", "Never")?).succeeds().await?;
    assert!(calls()?.len() > 1);
    let _agent = site.agent_as(&with("sh", "Never")?).await?;
    calls()?;
    eventually("the agent to ask again", async || calls().map(drop)).await
}

#[tokio::test]
async fn what_rustls_cannot_do_is_said_by_name() -> Result<()> {
    let site = Site::new().await?;
    for (file, words) in [("v1.pem", "X.509 v1"), ("p521.pem", "P-521")] {
        let path = repository().join("tests/tests/plugin/data").join(file);
        let config = kubeconfig(
            &site,
            json!({}),
            in_place_of_the_certificate(json!({"client-certificate": path, "client-key": path})),
        )?;
        let error = site.work("get").kubeconfig(config).fails().await?;
        assert!(error.contains(words), "{error}");
    }
    let pinned =
        site.plane.sandbox.file("server.crt", site.plane.hub.authority().server()?.certificate)?;
    let config = kubeconfig(
        &site,
        json!({"certificate-authority": pinned, "certificate-authority-data": ""}),
        json!({}),
    )?;
    assert!(site.work("get").kubeconfig(config).fails().await?.contains("a pinned certificate"));
    Ok(())
}

#[tokio::test]
async fn an_agent_gets_the_hubs_own_authority_and_not_a_proxys() -> Result<()> {
    let site = Site::new().await?;
    let mut published =
        kubework_tests::object("v1", "ConfigMap", "kube-public", "kube-root-ca.crt");
    published["data"] = json!({"ca.crt": "the hub's own"});
    site.plane.hub.apply(&published).await?;
    let own_way = kubeconfig(&site, json!({"tls-server-name": "localhost"}), json!({}))?;
    for (flags, authority) in
        [("", json!("dGhlIGh1YidzIG93bg==")), ("--hub-ca public", Value::Null)]
    {
        let add = site.anywhere(&format!(
            "cluster add {} --hub-url https://hub.invalid {flags}",
            site.cluster
        ));
        let given: Value = serde_saphyr::from_str(&add.kubeconfig(&own_way).succeeds().await?)?;
        let cluster = &given["clusters"][0]["cluster"];
        assert_eq!(
            (&cluster["certificate-authority-data"], &cluster["tls-server-name"]),
            (&authority, &Value::Null)
        );
    }
    Ok(())
}
