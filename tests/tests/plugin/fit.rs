//! Being a good kubectl plugin: connection flags, one-line errors, pipes and completion.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use kubework_tests::{Port, Tool, repository, unique};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::support::Site;

fn edited_kubeconfig(site: &Site, edit: impl FnOnce(&mut Value)) -> Result<PathBuf> {
    let mut config: Value = serde_json::from_slice(&fs::read(site.plane.hub.kubeconfig())?)?;
    edit(&mut config);
    site.plane.sandbox.file("kubeconfig", config.to_string())
}

fn shell(site: &Site, script: &str) -> Tool {
    Tool::new(&site.plane.sandbox, Ok("bash"))
        .with_plugin()
        .kubeconfig(site.plane.hub.kubeconfig())
        .args(["-c", script])
}

#[tokio::test]
async fn kubeconfigs_merge_and_flags_override_them() -> Result<()> {
    let site = Site::new().await?;
    site.create("app", &["a"]).await?;
    let with_namespace = edited_kubeconfig(&site, |config| {
        config["contexts"][0]["context"]["namespace"] = json!(site.cluster)
    })?;
    let spoke = site.plane.spoke.kubeconfig();
    let list =
        std::env::join_paths([repository().join("absent").as_path(), spoke, &with_namespace])?;

    assert!(
        site.anywhere("get").kubeconfig(&list).fails().await?.contains(&site.plane.spoke.url())
    );
    site.anywhere("get app --context hub").kubeconfig(&list).succeeds().await?;
    site.anywhere("--kubeconfig")
        .arg(&with_namespace)
        .args(["get", "app"])
        .kubeconfig(spoke)
        .succeeds()
        .await?;
    site.anywhere(&format!("-n {} get app", site.cluster)).succeeds().await?;
    Ok(())
}

#[tokio::test]
async fn credentials_come_from_a_program_or_a_flag() -> Result<()> {
    let site = Site::new().await?;
    site.anywhere(&format!("cluster add {}", site.cluster)).succeeds().await?;
    let token = site
        .plane
        .hub
        .kubectl(["create", "token", "kubework-agent", "-n", &site.cluster])
        .succeeds()
        .await?;
    let version = "client.authentication.k8s.io/v1";
    let credential =
        json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": token.trim()}});
    let exec = json!({"apiVersion": version, "command": "echo", "args": [credential.to_string()], "interactiveMode": "Never"});
    let kubeconfig = site.plane.hub.kubeconfig_with(json!({"exec": exec}))?;
    let by_program = site.anywhere("get -A").kubeconfig(&kubeconfig).fails().await?;
    let flags = format!(
        "get -A --server {} --insecure-skip-tls-verify --token {token}",
        site.plane.hub.url()
    );
    let by_flags = site.anywhere(&flags).kubeconfig("").fails().await?;
    assert!(by_program.contains(":kubework-agent\" cannot list"), "{by_program}");
    assert_eq!(by_flags, by_program);
    Ok(())
}

#[tokio::test]
async fn requests_go_through_the_proxy() -> Result<()> {
    let site = Site::new().await?;
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let (proxy_url, hub) = (
        format!("http://{}", listener.local_addr()?),
        site.plane.hub.url().replace("https://", ""),
    );
    let expected = format!("CONNECT {hub} ");
    let proxy = tokio::spawn(async move {
        let mut client = BufReader::new(listener.accept().await?.0);
        let mut head = String::new();
        while client.read_line(&mut head).await? > "\r\n".len() {}
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        // How the plugin hangs up does not matter.
        let _ =
            tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(hub).await?).await;
        anyhow::Ok(head)
    });
    let kubeconfig = edited_kubeconfig(&site, |config| {
        config["clusters"][0]["cluster"]["proxy-url"] = json!(proxy_url)
    })?;
    site.work("get").kubeconfig(kubeconfig).succeeds().await?;
    assert!(tokio::time::timeout(kubework_tests::DEADLINE, proxy).await???.starts_with(&expected));
    Ok(())
}

#[tokio::test]
async fn each_common_failure_is_one_line_that_says_what_to_do() -> Result<()> {
    let site = Site::new().await?;
    let (closed, silent) = (Port::reserve()?, TcpListener::bind("127.0.0.1:0").await?);
    let spoke = site.plane.spoke.kubeconfig();
    let cases = [
        (
            site.work(&format!("get --server https://{}", closed.address())),
            "check the network, --context",
        ),
        (
            site.work(&format!("get --request-timeout 1 -s https://{}", silent.local_addr()?)),
            "raise --request-timeout",
        ),
        (
            site.work(&format!("wait a --request-timeout 1 -s https://{}", silent.local_addr()?)),
            "raise --request-timeout",
        ),
        (site.work("get").kubeconfig(spoke), "install the work-hub chart"),
        (site.work("describe a").kubeconfig(spoke), "install the work-hub chart"),
        (site.work("create a -f examples/shop").kubeconfig(spoke), "install the work-hub chart"),
        (site.anywhere("cluster add a").kubeconfig(spoke), "install the work-hub chart"),
        (site.work("get --as nobody"), "ask the hub's administrator"),
        (site.work("get --watch --as nobody"), "ask the hub's administrator"),
        (site.work("get --context absent"), "kubectl config get-contexts"),
        (site.work("get").kubeconfig(""), "set KUBECONFIG"),
    ];
    for (command, advice) in cases {
        let outcome = command.run().await?;
        assert!(
            outcome.code == 1 && outcome.stdout.is_empty() && outcome.stderr.contains(advice),
            "{outcome}"
        );
        assert_eq!(outcome.stderr.lines().count(), 1, "{outcome}");
    }
    Ok(())
}

#[tokio::test]
async fn a_closed_pipe_is_no_error_but_a_full_disk_is() -> Result<()> {
    let site = Site::new().await?;
    // More than a pipe holds, so that the write fails whenever the reader goes.
    let mut large = site.config_map("large");
    large["data"] = json!({"a": "x".repeat(200_000)});
    site.work("create app -f -").stdin(large.to_string()).succeeds().await?;
    for flags in ["", "--watch"] {
        let script =
            format!("set -o pipefail; kubectl work get -n {} -o yaml {flags} | true", site.cluster);
        let outcome = shell(&site, &script).run().await?;
        assert_eq!((outcome.code, outcome.stderr.as_str()), (0, ""));
    }
    if cfg!(target_os = "linux") {
        let script = format!("kubectl work export app -n {} > /dev/full", site.cluster);
        assert!(shell(&site, &script).fails().await?.contains("cannot write the output"));
    }
    Ok(())
}

#[tokio::test]
async fn kubectl_completes_commands_clusters_and_works() -> Result<()> {
    let (site, name) = (Site::new().await?, unique("app"));
    site.anywhere(&format!("cluster add {}", site.cluster)).succeeds().await?;
    site.create(&name, &["a"]).await?;
    let complete = async |words: &str| {
        let output =
            shell(&site, &format!("PATH=$PATH:$PWD/plugin kubectl __complete work {words}"))
                .succeeds()
                .await?;
        anyhow::Ok(
            output
                .lines()
                .map(|line| line.split('\t').next().unwrap())
                .collect::<Vec<_>>()
                .join(" "),
        )
    };
    let (cluster, start) = (&site.cluster, &site.cluster[..11]);
    assert_eq!(complete("de").await?, "describe delete :4");
    assert_eq!(complete("delete --orp").await?, "--orphan :4");
    assert_eq!(complete(&format!("get --cluster {start}")).await?, format!("{cluster} :4"));
    assert_eq!(complete(&format!("cluster remove {start}")).await?, format!("{cluster} :4"));
    assert_eq!(complete(&format!("describe -n {cluster} ''")).await?, format!("{name} :4"));
    assert_eq!(complete(&format!("describe {}", &name[..10])).await?, format!("{name} :4"));
    assert_eq!(complete("describe --context absent ''").await?, ":4");
    Ok(())
}
