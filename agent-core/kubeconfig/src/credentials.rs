//! A user's token or certificate, from its file or from a credential plugin.

use std::io::{self, IsTerminal};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::{SignedDuration, Timestamp};
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Value, json};

/// How long a token file's content stands, as in client-go.
const TOKEN_FILE_LIFETIME: SignedDuration = SignedDuration::from_secs(60);
/// A credential is given up this long before its end, so that no request is under way by then.
const MARGIN: SignedDuration = SignedDuration::from_secs(10);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<Timestamp>,
}

/// Puts the credentials themselves in the place of a token file or a plugin, and says when to do so again.
/// It may block for as long as a person takes to answer that plugin.
pub fn log_in(user: &mut AuthInfo) -> Result<Option<Timestamp>> {
    let again = fetch(user)?;
    let is_sendable =
        |token: &SecretString| http::HeaderValue::from_str(token.expose_secret()).is_ok();
    ensure!(
        user.token.iter().all(is_sendable),
        "the token holds a line break or another control character"
    );
    Ok(again)
}

fn fetch(user: &mut AuthInfo) -> Result<Option<Timestamp>> {
    let (file, plugin) = (user.token_file.take(), user.exec.take());
    if let Some(path) = file {
        match read_token(&path) {
            Ok(token) => user.token = Some(token.into()),
            Err(error) if user.token.is_none() => return Err(error),
            Err(_) => {}
        }
        return Ok(Some(Timestamp::now() + TOKEN_FILE_LIFETIME));
    }
    let has_own = user.token.is_some()
        || user.username.is_some()
        || user.client_certificate.is_some()
        || user.client_certificate_data.is_some();
    let Some(plugin) = plugin.filter(|_| !has_own) else { return Ok(None) };
    let name = plugin.command.as_deref().context("the credential plugin has no command")?;
    let status = run(name, &plugin).with_context(|| format!("the credential plugin {name}"))?;
    let given = |text: Option<String>| text.filter(|it| !it.is_empty());
    user.token = given(status.token).map(Into::into);
    user.client_certificate_data =
        given(status.client_certificate_data).map(|pem| BASE64_STANDARD.encode(pem));
    user.client_key_data =
        given(status.client_key_data).map(|pem| BASE64_STANDARD.encode(pem).into());
    ensure!(
        user.token.is_some() || user.client_key_data.is_some(),
        "the credential plugin {name} gave neither a token nor a certificate"
    );
    Ok(status
        .expiration_timestamp
        .map(|end| end - MARGIN.min(end.duration_since(Timestamp::now()) / 4)))
}

fn read_token(path: &str) -> Result<String> {
    let token = std::fs::read_to_string(path)
        .with_context(|| format!("cannot read the token file {path}"))?;
    let token = token.trim_start_matches('\u{feff}').trim();
    ensure!(!token.is_empty(), "the token file {path} is empty");
    Ok(token.to_owned())
}

fn run(name: &str, plugin: &ExecConfig) -> Result<Status> {
    let is_interactive =
        plugin.interactive_mode != Some(ExecInteractiveMode::Never) && io::stdin().is_terminal();
    ensure!(
        is_interactive || plugin.interactive_mode != Some(ExecInteractiveMode::Always),
        "it needs a terminal, and standard input is none"
    );
    let mut request = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": {"interactive": is_interactive}});
    if let Some(cluster) = &plugin.cluster {
        request["spec"]["cluster"] = json!(cluster);
    }
    let variables = plugin
        .env
        .iter()
        .flatten()
        .filter_map(|it| Some((it.get("name")?, it.get("value").map_or("", String::as_str))));
    let mut command = Command::new(name);
    command
        .args(plugin.args.iter().flatten())
        .envs(variables)
        .env("KUBERNETES_EXEC_INFO", request.to_string());
    let output = match command
        .stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() })
        .stderr(Stdio::inherit())
        .output()
    {
        Err(error) if error.kind() == io::ErrorKind::NotFound => bail!(
            "it is not installed{}",
            plugin.install_hint.as_ref().map_or(String::new(), |hint| format!(". {}", hint.trim()))
        ),
        output => output?,
    };
    ensure!(output.status.success(), "it ended with {}", output.status);
    // Its output is a secret, and so is no part of any error.
    let answer: Option<Value> = serde_saphyr::from_slice(&output.stdout).ok();
    answer
        .and_then(|it| Status::deserialize(&it["status"]).ok())
        .context("it printed no ExecCredential with a status")
}
