//! The least that any agent must do: the API servers' own share of converging.

use std::time::Instant;

use anyhow::Result;
use kubework_tests::object;
use serde_json::{Value, json};

use crate::Settings;
use crate::fleet::Fleet;
use crate::table::{Column, Measurement};
use crate::workload::{self, NAMESPACE};

pub async fn measure(works: usize, settings: &Settings) -> Result<Column> {
    let fleet = Fleet::start(works, settings).await?;
    let start = Instant::now();
    workload::for_each(works, async |number| write_all(&fleet, &workload::name(number)).await)
        .await?;
    let mut column = Column::default();
    column.add("Seven writes a work, eight at a time", Measurement::Time(start.elapsed()));
    Ok(column)
}

/// The finalizer, the record, three objects and two statuses.
async fn write_all(fleet: &Fleet, name: &str) -> Result<Value> {
    let (hub, spoke) = (&fleet.plane.hub, &fleet.plane.spoke);
    let work = workload::work(NAMESPACE, name);
    hub.patch(&work, json!({"metadata": {"finalizers": ["kubework.dev/floor"]}})).await?;
    let mut record = object("work.open-cluster-management.io/v1", "AppliedManifestWork", "", name);
    record["spec"] = json!({"hubHash": "hub", "agentID": "agent", "manifestWorkName": name});
    spoke.create(&record).await?;

    let conditions = |types: &[&str]| -> Vec<Value> {
        let time = "2026-01-01T00:00:00Z";
        let holding = |type_| json!({"type": type_, "status": "True", "reason": type_, "message": "", "lastTransitionTime": time});
        types.iter().map(holding).collect()
    };
    let (mut applied, mut reported) = (Vec::new(), Vec::new());
    let resources = [("", "configmaps"), ("", "serviceaccounts"), ("apps", "deployments")];
    for (manifest, (group, resource)) in workload::manifests(NAMESPACE, name).iter().zip(resources)
    {
        let live = spoke.create(manifest).await?;
        let mut identity = json!({"group": group, "version": "v1", "resource": resource, "namespace": NAMESPACE, "name": name});
        let mut meta = identity.clone();
        meta["ordinal"] = reported.len().into();
        reported.push(json!({"resourceMeta": meta, "conditions": conditions(&["Applied", "Available", "StatusFeedbackSynced"])}));
        identity["uid"] = live["metadata"]["uid"].clone();
        applied.push(identity);
    }
    spoke.patch_status(&record, json!({"appliedResources": applied})).await?;
    let status = json!({"conditions": conditions(&["Applied", "Available"]), "resourceStatus": {"manifests": reported}});
    hub.patch_status(&work, status).await
}
