//! Counting one user's requests through the API server's audit log.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use crate::Cluster;

/// The API servers record the requests of this group's members, and no others.
pub const AUDITED_GROUP: &str = "kubework:audited";

const LOG: &str = "audit.log";

/// One request that an API server answered.
#[derive(Clone, Debug)]
pub struct AuditedRequest {
    /// `get`, `list`, `watch`, `create`, `update`, `patch` or `delete`.
    pub verb: String,
    /// The path and the query.
    pub uri: String,
    /// The plural, with its subresource as in `manifestworks/status`; empty for discovery.
    pub resource: String,
    /// The status code of the answer.
    pub code: u64,
    /// The client's `User-Agent`.
    pub user_agent: String,
}

impl AuditedRequest {
    /// Whether the request asked to change something.
    pub fn is_write(&self) -> bool {
        !matches!(self.verb.as_str(), "get" | "list" | "watch")
    }

    fn from_event(event: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let parts = ["resource", "subresource"].map(|part| event["objectRef"][part].as_str());
        Self {
            verb: text(&event["verb"]),
            uri: text(&event["requestURI"]),
            resource: Vec::from_iter(parts.into_iter().flatten()).join("/"),
            code: event["responseStatus"]["code"].as_u64().unwrap_or_default(),
            user_agent: text(&event["userAgent"]),
        }
    }
}

/// Writes the policy into the API server's folder, and returns its arguments.
pub(crate) fn prepare(folder: &Path) -> Result<[String; 2]> {
    let policy = json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived"],
        "rules": [{"level": "Metadata", "userGroups": [AUDITED_GROUP]}],
    });
    fs::write(folder.join("audit.json"), policy.to_string())?;
    Ok(["--audit-policy-file=audit.json".to_owned(), format!("--audit-log-path={LOG}")])
}

impl Cluster {
    /// Writes a kubeconfig for a `user` who may do anything, and whose requests are recorded.
    pub fn audited_kubeconfig(&self, user: &str) -> Result<PathBuf> {
        self.user_kubeconfig(user, &["system:masters", AUDITED_GROUP])
    }

    /// The requests so far of a `user` in [`AUDITED_GROUP`], oldest first. A watch counts once.
    pub fn requests_of(&self, user: &str) -> Result<Vec<AuditedRequest>> {
        self.requests_since(user, 0)
    }

    /// The present end of the audit log, for [`Self::requests_since`].
    pub fn audit_mark(&self) -> Result<u64> {
        Ok(fs::metadata(self.folder.join(LOG))?.len())
    }

    /// [`Self::requests_of`], from a mark on. A watch counts where it started.
    pub fn requests_since(&self, user: &str, mark: u64) -> Result<Vec<AuditedRequest>> {
        let (mut file, mut log) = (File::open(self.folder.join(LOG))?, Vec::new());
        file.seek(SeekFrom::Start(mark))?;
        file.read_to_end(&mut log)?;
        // The last line may be half written; it is counted by the next call.
        Ok(String::from_utf8_lossy(&log)
            .lines()
            .filter(|line| line.contains(user))
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .filter(|event| event["user"]["username"] == user)
            .filter(|event| event["verb"] != "watch" || event["stage"] == "ResponseStarted")
            .map(|event| AuditedRequest::from_event(&event))
            .collect())
    }
}
