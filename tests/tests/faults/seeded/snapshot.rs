//! Both clusters at about one moment.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anyhow::Result;
use kubework_api::names::DELETION_DEFERRED_ANNOTATION;
use kubework_tests::{Cluster, ControlPlane};
use serde_json::Value;

use super::universe::{BUILT_IN_KINDS, Id, VERSION, WIDGET, WIDGET_CRD};

const WORK_API: &str = "work.open-cluster-management.io/v1";

pub struct Snapshot {
    pub works: BTreeMap<String, Value>,
    /// By the name of their work.
    pub records: BTreeMap<String, Value>,
    pub objects: BTreeMap<Id, Live>,
}

impl Snapshot {
    pub async fn take(plane: &ControlPlane) -> Result<Self> {
        let list = async |cluster: &Cluster, kind, key| {
            let found = cluster.list(WORK_API, kind, "").await?.into_iter();
            let keyed = found.map(|object| (text(object.pointer(key).unwrap()).to_owned(), object));
            anyhow::Ok(keyed.collect())
        };
        let works = list(&plane.hub, "ManifestWork", "/metadata/name").await?;
        let records = list(&plane.spoke, "AppliedManifestWork", "/spec/manifestWorkName").await?;
        let mut objects = BTreeMap::new();
        for kind in BUILT_IN_KINDS.into_iter().chain([WIDGET]) {
            if kind != WIDGET || objects.contains_key(&WIDGET_CRD) {
                let found = plane.spoke.list(kind.api_version, kind.name, "").await?;
                objects.extend(found.into_iter().filter_map(|it| Some((Id::of(&it)?, Live(it)))));
            }
        }
        Ok(Self { works, records, objects })
    }

    pub fn uid(&self, id: Id) -> Option<&str> {
        self.objects.get(&id).filter(|live| !live.is_terminating()).map(Live::uid)
    }

    /// The works whose records own the object. A record that has gone shows as its UID.
    pub fn owners_of(&self, id: Id) -> BTreeSet<&str> {
        let work_of = |uid| {
            let found = self.records.iter().find(|(_, record)| record["metadata"]["uid"] == uid);
            found.map_or(uid, |(work, _)| work.as_str())
        };
        self.objects.get(&id).into_iter().flat_map(Live::owner_uids).map(work_of).collect()
    }
}

pub struct Live(Value);

impl Live {
    pub fn uid(&self) -> &str {
        text(&self.0["metadata"]["uid"])
    }

    pub fn version(&self) -> &Value {
        &self.0["metadata"]["labels"][VERSION]
    }

    pub fn is_terminating(&self) -> bool {
        !self.0["metadata"]["deletionTimestamp"].is_null()
    }

    pub fn is_deferred(&self) -> bool {
        !self.0["metadata"]["annotations"][DELETION_DEFERRED_ANNOTATION].is_null()
    }

    /// Whether some work has yet to delete it.
    pub fn awaits_a_work(&self) -> bool {
        self.is_deferred() || !self.owner_uids().is_empty()
    }

    fn owner_uids(&self) -> BTreeSet<&str> {
        texts(&self.0["metadata"]["ownerReferences"], "uid")
    }
}

impl fmt::Debug for Live {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut metadata = self.0["metadata"].clone();
        metadata["managedFields"].take();
        write!(f, "{metadata}")
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn elements(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn texts<'a>(list: &'a Value, field: &str) -> BTreeSet<&'a str> {
    elements(list).iter().map(|element| text(&element[field])).collect()
}
