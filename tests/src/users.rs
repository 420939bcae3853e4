//! Users other than the administrator, and their rights.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use serde_json::{Value, json};

use crate::{Cluster, Credentials, eventually, object, unique};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// A new client for the user of a kubeconfig.
pub async fn client_for(kubeconfig: &Path) -> Result<Client> {
    Ok(Client::try_from(config_from(kubeconfig).await?)?)
}

pub(crate) async fn config_from(kubeconfig: &Path) -> Result<Config> {
    let file = Kubeconfig::read_from(kubeconfig)?;
    let mut config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?;
    config.proxy_url = None;
    Ok(config)
}

pub(crate) fn kubeconfig(name: &str, url: &str, ca: &str, user: Value) -> String {
    let cluster = json!({"server": url, "certificate-authority-data": BASE64_STANDARD.encode(ca)});
    let file = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "current-context": name,
    });
    format!("{file:#}\n")
}

pub(crate) fn with_certificate(credentials: &Credentials) -> Value {
    json!({
        "client-certificate-data": BASE64_STANDARD.encode(&credentials.certificate),
        "client-key-data": BASE64_STANDARD.encode(&credentials.key),
    })
}

impl Cluster {
    /// Writes a kubeconfig (as JSON) whose `user` entry is given.
    pub fn kubeconfig_with(&self, user: Value) -> Result<PathBuf> {
        let ca = self.authority.credentials().certificate;
        self.sandbox.file("kubeconfig", kubeconfig(self.name(), &self.url(), &ca, user))
    }

    /// Writes a kubeconfig for another server whose certificate is from this cluster's authority.
    pub fn kubeconfig_at(&self, address: SocketAddr) -> Result<PathBuf> {
        let (url, ca) = (format!("https://{address}"), self.authority.credentials().certificate);
        self.sandbox.file("kubeconfig", kubeconfig(self.name(), &url, &ca, json!({})))
    }

    /// Writes a kubeconfig with a client certificate for `user`, in at most two groups.
    pub fn user_kubeconfig(&self, user: &str, groups: &[&str]) -> Result<PathBuf> {
        self.kubeconfig_with(with_certificate(&self.authority.client(user, groups)?))
    }

    /// Writes a kubeconfig with a token of a service account, which is created if it is missing.
    pub async fn service_account_kubeconfig(&self, namespace: &str, name: &str) -> Result<PathBuf> {
        let account = self.apply(&object("v1", "ServiceAccount", namespace, name)).await?;
        let path = format!("{}/token", self.path_of(&account).await?);
        let request = json!({"spec": {"expirationSeconds": 86_400}});
        let issued = self.request(Method::POST, &path, &request).await?;
        self.kubeconfig_with(json!({"token": issued["status"]["token"]}))
    }

    /// Gives `user` (which may be `system:serviceaccount:NAMESPACE:NAME`) a list of RBAC rules in
    /// `namespace`, or everywhere if that is empty, and waits until they hold. Returns the binding;
    /// delete it to revoke them.
    pub async fn grant(&self, user: &str, namespace: &str, rules: Value) -> Result<Value> {
        let (name, kind) =
            (unique("grant"), if namespace.is_empty() { "ClusterRole" } else { "Role" });
        let rule = rules.get(0).context("a grant needs a list of rules")?;
        let resource = rule["resources"][0].as_str().unwrap_or_default();
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let review = json!({
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SubjectAccessReview",
            "spec": {"user": user, "resourceAttributes": {
                "namespace": namespace,
                "verb": rule["verbs"][0],
                "group": rule["apiGroups"][0],
                "resource": resource,
                "subresource": subresource,
                "name": rule["resourceNames"][0],
            }},
        });
        let mut role = object(RBAC, kind, namespace, &name);
        role["rules"] = rules;
        self.create(&role).await?;
        let mut binding = object(RBAC, &format!("{kind}Binding"), namespace, &name);
        binding["roleRef"] =
            json!({"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": name});
        binding["subjects"] = json!([{"kind": "User", "name": user}]);
        let binding = self.create(&binding).await?;
        eventually("the grant to hold", || async {
            let status = &self.create(&review).await?["status"];
            ensure!(status["allowed"] == true, "{status}");
            Ok(())
        })
        .await?;
        Ok(binding)
    }
}
