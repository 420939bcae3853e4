//! The file that says how to reach a gRPC broker.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::uri::Authority;
use kubework_api::duration::go_duration;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

/// As in gRPC for Go. A broker closes a connection that pings much more often.
const SHORTEST_PING_INTERVAL: Duration = Duration::from_secs(10);

/// The file, with the files that it names read.
pub struct Config {
    /// As it is spelt, since the hub hash is of that.
    pub url: String,
    pub authority: Authority,
    pub ca: Option<Vec<u8>>,
    /// A certificate and its key.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
    pub token: Option<String>,
    pub keep_alive: Option<KeepAlive>,
    pub healthiness_timeout: Option<Duration>,
    pub unknown_keys: Vec<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct KeepAlive {
    pub interval: Duration,
    pub timeout: Duration,
    pub while_idle: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct File {
    url: String,
    ca_file: Option<PathBuf>,
    ca_data: Option<String>,
    client_cert_file: Option<PathBuf>,
    client_cert_data: Option<String>,
    client_key_file: Option<PathBuf>,
    client_key_data: Option<String>,
    token: Option<String>,
    token_file: Option<PathBuf>,
    keep_alive_config: KeepAliveSection,
    server_healthiness_timeout: Value,
    #[serde(flatten)]
    unknown: BTreeMap<String, IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct KeepAliveSection {
    enable: bool,
    time: Value,
    timeout: Value,
    permit_without_stream: bool,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || Self::of(parse(&text_of(path)?)?, path.parent().unwrap_or(path));
        read().with_context(|| format!("cannot use the broker's config {}", path.display()))
    }

    fn of(file: File, folder: &Path) -> Result<Self> {
        ensure!(
            !file.unknown.contains_key("clusters"),
            "it is a kubeconfig, which needs --workload-source-driver=kube"
        );
        let authority = file.url.parse::<Authority>().ok();
        let authority = authority
            .filter(|it| it.port().is_some() && !it.host().is_empty() && !file.url.contains('@'))
            .context("url must be HOST:PORT, with no scheme")?;
        let named = |key: &str, path: Option<PathBuf>| {
            let read =
                |path: PathBuf| text_of(&path).with_context(|| format!("{key} {}", path.display()));
            path.map(|path| folder.join(path)).map(read).transpose()
        };
        let pem = |name: &str, data: Option<String>, path| -> Result<Option<Vec<u8>>> {
            let pem = match data {
                Some(data) => BASE64_STANDARD
                    .decode(String::from_iter(data.split_whitespace()))
                    .map_err(|_| anyhow!("{name}Data is not base64"))?,
                None if let Some(text) = named(&format!("{name}File"), path)? => text.into(),
                None => return Ok(None),
            };
            ensure!(String::from_utf8_lossy(&pem).contains("-----BEGIN "), "{name} is not PEM");
            Ok(Some(pem))
        };
        let ca = pem("ca", file.ca_data, file.ca_file)?;
        let identity = match (
            pem("clientCert", file.client_cert_data, file.client_cert_file)?,
            pem("clientKey", file.client_key_data, file.client_key_file)?,
        ) {
            (Some(certificate), Some(key)) => Some((certificate, key)),
            (None, None) => None,
            _ => bail!("a client certificate and its key must be given together"),
        };
        let token =
            file.token.map_or_else(|| named("tokenFile", file.token_file), |it| Ok(Some(it)))?;
        let token = token.map(|token| token.trim().to_owned());
        ensure!(token.as_ref().is_none_or(|token| !token.is_empty()), "the token is empty");
        ensure!(
            ca.is_some() || (identity.is_none() && token.is_none()),
            "a token or a client certificate needs caFile or caData, to know the broker by"
        );
        let section = file.keep_alive_config;
        let keep_alive = KeepAlive {
            interval: duration("keepAliveConfig.time", &section.time)?
                .map_or(Duration::from_secs(30), |it| it.max(SHORTEST_PING_INTERVAL)),
            timeout: duration("keepAliveConfig.timeout", &section.timeout)?
                .unwrap_or(Duration::from_secs(10)),
            while_idle: section.permit_without_stream,
        };
        Ok(Self {
            healthiness_timeout: duration(
                "serverHealthinessTimeout",
                &file.server_healthiness_timeout,
            )?,
            keep_alive: section.enable.then_some(keep_alive),
            unknown_keys: file.unknown.into_keys().collect(),
            url: file.url,
            authority,
            ca,
            identity,
            token,
        })
    }
}

fn text_of(path: &Path) -> Result<String> {
    Ok(encoding_rs::UTF_8.decode(&std::fs::read(path)?).0.into_owned())
}

/// The parsers' own words would quote credentials.
fn parse(text: &str) -> Result<File> {
    let mut fields: BTreeMap<String, Value> = serde_saphyr::from_str(text).map_err(|error| {
        let place = error.location().map(|it| format!(", at line {}", it.line()));
        anyhow!("it is no YAML map{}", place.unwrap_or_default())
    })?;
    // Go cannot tell these from a field that was left out.
    fields.retain(|_, value| !value.is_null() && value != "");
    serde_path_to_error::deserialize(Value::from_iter(fields))
        .map_err(|error| anyhow!("{} has the wrong type", error.path()))
}

/// Go writes a duration as text or as nanoseconds.
fn duration(key: &str, value: &Value) -> Result<Option<Duration>> {
    let duration = match (value, value.as_u64()) {
        (Value::Null, _) => return Ok(None),
        (_, Some(nanoseconds)) => Duration::from_nanos(nanoseconds),
        _ => go_duration(value.as_str().unwrap_or_default()).context(key.to_owned())?,
    };
    ensure!(duration >= Duration::from_secs(1), "{key} must be a second or more, such as 30s");
    Ok(Some(duration))
}

#[cfg(test)]
mod tests {
    use super::*;

    const PEM: &str = "-----BEGIN CERTIFICATE-----";

    fn read(text: impl AsRef<[u8]>) -> Result<Config, String> {
        let folder = tempfile::tempdir().unwrap();
        let files = [("config", text.as_ref()), ("ca", PEM.as_bytes()), ("token", b"hunter2\r\n")];
        files.iter().for_each(|(name, it)| std::fs::write(folder.path().join(name), it).unwrap());
        Config::read(&folder.path().join("config")).map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn files_are_found_beside_it_and_inline_data_comes_first() {
        let text = format!(
            "url: hub:443\r\ncaFile: nowhere\r\ncaData: {}\r\ntoken: ''\r\ntokenFile: token\r\ncafile: x\r\n\
             keepAliveConfig: {{enable: true, time: 1m}}\r\nserverHealthinessTimeout: 20000000000\r\n",
            BASE64_STANDARD.encode(PEM)
        );
        let as_utf_16 = format!("\u{feff}{text}");
        let as_utf_16 = Vec::from_iter(as_utf_16.encode_utf16().flat_map(u16::to_le_bytes));
        for config in [read(&text).unwrap(), read(as_utf_16).unwrap()] {
            assert_eq!((config.ca.unwrap(), config.token.unwrap()), (PEM.into(), "hunter2".into()));
            let [interval, timeout] = [60, 10].map(Duration::from_secs);
            assert_eq!(config.keep_alive, Some(KeepAlive { interval, timeout, while_idle: false }));
            assert_eq!(config.healthiness_timeout, Some(Duration::from_secs(20)));
            assert_eq!(config.unknown_keys, ["cafile"]);
        }
    }

    #[test]
    fn mistakes_are_named_and_no_credential_is_quoted() {
        for (text, words) in [
            ("token: hunter2", "url must be HOST:PORT"),
            ("url: https://hub:443", "url must be HOST:PORT"),
            ("url: hub", "url must be HOST:PORT"),
            ("url: hub:443\ntoken: hunter2", "needs caFile or caData"),
            ("url: hub:443\ncaFile: token", "ca is not PEM"),
            ("url: hub:443\ncaFile: nowhere", "caFile "),
            ("url: hub:443\ncaData: hunter2!", "caData is not base64"),
            ("url: hub:443\ncaFile: ca\nclientCertFile: ca", "must be given together"),
            ("url: hub:443\ntoken: [hunter2]", "token has the wrong type"),
            ("url: hub:443\ntoken: \"hunter2", "no YAML map"),
            ("url: hub:443\nserverHealthinessTimeout: 30", "a second or more"),
            ("clusters: []", "it is a kubeconfig"),
        ] {
            let error = read(text).err().unwrap();
            assert!(error.contains(words) && !error.contains("hunter2"), "{text}: {error}");
        }
    }
}
