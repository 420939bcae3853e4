//! Compares both clusters with the model.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use kubework_tests::{Cluster, ControlPlane, condition};
use serde_json::Value;

use crate::model::{KINDS, Model, VERSION};

const WORK_API: &str = "work.open-cluster-management.io/v1";

/// Both clusters at about one moment.
pub struct Snapshot {
    works: BTreeMap<String, Value>,
    /// By the name of their work.
    records: BTreeMap<String, Value>,
    /// By their number in the model.
    objects: Vec<Option<Value>>,
}

impl Snapshot {
    pub async fn take(plane: &ControlPlane, model: &Model) -> Result<Self> {
        let list = async |cluster: &Cluster, api_version, kind, key| {
            let found = cluster.list(api_version, kind, "").await?.into_iter();
            let keyed = found.map(|object| (text(object.pointer(key).unwrap()).to_owned(), object));
            anyhow::Ok(keyed.collect::<BTreeMap<_, _>>())
        };
        let works = list(&plane.hub, WORK_API, "ManifestWork", "/metadata/name").await?;
        let records =
            list(&plane.spoke, WORK_API, "AppliedManifestWork", "/spec/manifestWorkName").await?;
        let mut live = BTreeMap::new();
        for (api_version, kind, _) in KINDS {
            live.extend(list(&plane.spoke, api_version, kind, "/metadata/name").await?);
        }
        let objects =
            (0..model.objects.len()).map(|number| live.remove(&format!("o{number}"))).collect();
        Ok(Self { works, records, objects })
    }

    pub fn uids(&self) -> Vec<Option<String>> {
        (0..self.objects.len()).map(|number| self.uid(number).map(str::to_owned)).collect()
    }

    fn uid(&self, number: usize) -> Option<&str> {
        self.objects[number].as_ref().map(|object| text(&object["metadata"]["uid"]))
    }

    /// What must hold at every moment: no object was deleted without cause.
    pub fn check_nothing_is_lost(&self, model: &Model) -> Result<()> {
        for (number, object) in model.objects.iter().enumerate() {
            let (kept, live) = (object.kept_uid(), self.uid(number));
            ensure!(
                kept.is_none() || kept == live,
                "o{number} was deleted: {kept:?} became {live:?}"
            );
        }
        Ok(())
    }

    /// What must hold once things are quiet.
    pub fn check_converged(&self, model: &Model) -> Result<()> {
        let wanted = Vec::from_iter(model.works.keys());
        for (what, found) in [("works", &self.works), ("records", &self.records)] {
            let stray = found.iter().find(|(name, _)| !wanted.contains(name));
            ensure!(
                found.keys().eq(model.works.keys()),
                "the {what} are {:?}, not {wanted:?}: {stray:?}",
                found.keys()
            );
        }
        for (number, live) in self.objects.iter().enumerate() {
            self.check_object(model, number)
                .with_context(|| format!("o{number}: {}", brief(live.as_ref())))?;
        }
        for name in wanted {
            let (work, record) = (&self.works[name], &self.records[name]);
            self.check_record(model, name)
                .with_context(|| format!("{name}: {}", brief(Some(record))))?;
            check_status(model, name, work)
                .with_context(|| format!("{name}: {}", work["status"]))?;
        }
        Ok(())
    }

    fn check_object(&self, model: &Model, number: usize) -> Result<()> {
        let is_listed = model.listers(number).next().is_some();
        let Some(live) = &self.objects[number] else {
            ensure!(!is_listed, "it is missing");
            return Ok(());
        };
        ensure!(!model.must_be_gone(number), "it has leaked");
        let stated = &model.manifest(number)["metadata"]["labels"];
        ensure!(
            !is_listed || live["metadata"]["labels"] == *stated,
            "its labels should be {stated}"
        );
        let owners = texts(&live["metadata"]["ownerReferences"], "uid");
        let wanted = Vec::from_iter(model.owners(number));
        let records = wanted.iter().map(|name| text(&self.records[*name]["metadata"]["uid"]));
        ensure!(owners == records.collect(), "its owners should be the records of {wanted:?}");
        Ok(())
    }

    fn check_record(&self, model: &Model, name: &str) -> Result<()> {
        let status = &self.records[name]["status"];
        let wanted =
            model.works[name].objects.iter().filter_map(|number| self.uid(*number)).collect();
        ensure!(texts(&status["appliedResources"], "uid") == wanted, "it should list {wanted:?}");
        ensure!(status["evictionStartTime"].is_null(), "it is being evicted");
        Ok(())
    }
}

fn check_status(model: &Model, name: &str, work: &Value) -> Result<()> {
    for type_ in ["Applied", "Available", "Ready"] {
        let found = condition(work, type_);
        let is_current = found["observedGeneration"] == work["metadata"]["generation"];
        ensure!(found["status"] == "True" && is_current, "it should be {type_} for its generation");
    }
    let reported =
        elements(&work["status"]["resourceStatus"]["manifests"]).iter().map(|manifest| {
            let version = &manifest["statusFeedback"]["values"][0]["fieldValue"]["string"];
            (manifest["resourceMeta"]["name"].clone(), version.clone())
        });
    let stated = model.works[name].objects.iter().map(|number| {
        let metadata = &model.manifest(*number)["metadata"];
        (metadata["name"].clone(), metadata["labels"][VERSION].clone())
    });
    ensure!(reported.eq(stated), "its manifests or their feedback are out of date");
    Ok(())
}

fn brief(object: Option<&Value>) -> Value {
    let Some(mut object) = object.cloned() else { return Value::Null };
    object["metadata"]["managedFields"].take();
    object
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn elements(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn texts<'a>(list: &'a Value, field: &str) -> BTreeSet<&'a str> {
    elements(list).iter().map(|element| text(&element[field])).collect()
}
