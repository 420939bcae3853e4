//! Every object that a cluster has.

use std::collections::BTreeMap;

use anyhow::Result;
use http::Method;
use kubework_tests::Cluster;
use serde_json::Value;

/// Kinds whose objects come and go, or stay, by the cluster's own doing.
const IGNORED: [&str; 2] = ["Event", "ComponentStatus"];

/// The UID of each object, by its name as the plugin writes it: `[namespace/]kind[.group]/name`.
pub type Census = BTreeMap<String, String>;

pub async fn take(cluster: &Cluster) -> Result<Census> {
    let get = async |path: &str| cluster.request(Method::GET, path, &Value::Null).await;
    let groups = get("/apis").await?;
    let named = items(&groups["groups"]).map(|group| {
        let version = text(&group["preferredVersion"]["groupVersion"]);
        (format!("/apis/{version}"), format!(".{}", text(&group["name"])))
    });
    let mut census = Census::new();
    for (root, suffix) in named.chain([("/api/v1".to_owned(), String::new())]) {
        // No pod runs here to serve an aggregated API.
        if root.contains("metrics.k8s.io") {
            continue;
        }
        for resource in items(&get(&root).await?["resources"]) {
            let kind = text(&resource["kind"]);
            if IGNORED.contains(&kind) || !items(&resource["verbs"]).any(|verb| verb == "list") {
                continue;
            }
            let list = get(&format!("{root}/{}", text(&resource["name"]))).await?;
            for metadata in items(&list["items"]).map(|object| &object["metadata"]) {
                let [namespace, name, uid] =
                    ["namespace", "name", "uid"].map(|it| text(&metadata[it]));
                let id = format!("{namespace}/{}{suffix}/{name}", kind.to_lowercase());
                census.insert(id.trim_start_matches('/').to_owned(), uid.to_owned());
            }
        }
    }
    Ok(census)
}

/// The objects of `one` that `other` lacks, or has made anew.
pub fn only_in<'a>(one: &'a Census, other: &Census) -> Vec<&'a str> {
    let is_lacking = |(id, uid): &(&String, &String)| other.get(*id) != Some(uid);
    one.iter().filter(is_lacking).map(|(id, _)| id.as_str()).collect()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
