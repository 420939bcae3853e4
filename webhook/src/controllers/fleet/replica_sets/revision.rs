//! The revision that a set rolls out, and what it gives each cluster.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use kube::ResourceExt;
use kubework_api::cluster::ManagedCluster;
use kubework_api::fleet::WorkTemplate;
use kubework_api::fleet::options::COPIED_KEYS;
use kubework_rules::template::{self, Digest, Template};
use serde_json::{Value, json};

use super::selection::{Blocked, Settings};
use super::{ReplicaSets, Set, State};

/// The digests of a cluster's works by the numbers of their parts, or why it can have none.
pub(super) type Wanted = Result<Arc<BTreeMap<usize, Digest>>, String>;

pub(super) struct Revision {
    pub name: String,
    /// The set's annotations that are a part of it.
    pub options: BTreeMap<String, String>,
    /// Of those that its works get.
    pub options_digest: Digest,
    pub template: Template,
    /// A generation can come twice, when the hub is restored from a backup.
    source: WorkTemplate,
    varies: bool,
    /// By cluster, with the version of the ManagedCluster that it came from. One entry serves all if no value varies.
    wanted: HashMap<String, (Option<String>, Wanted)>,
}

impl Revision {
    pub fn new(set: &Set, more: BTreeMap<usize, Vec<Value>>) -> Result<Self, String> {
        let spec = set.spec.manifest_work_template.to_json();
        let name = template::revision(&spec, set.annotations());
        let template = Template::new(spec, more)?;
        Ok(Self {
            name,
            options: template::revised_options(set.annotations()),
            options_digest: options_digest(set.annotations()),
            varies: template.varies(),
            template,
            source: set.spec.manifest_work_template.clone(),
            wanted: HashMap::new(),
        })
    }

    pub fn wanted(&mut self, name: &str, cluster: Option<&ManagedCluster>) -> Wanted {
        let (name, cluster) = if self.varies { (name, cluster) } else { ("", None) };
        let version = cluster.and_then(|it| it.metadata.resource_version.as_ref());
        if let Some((_, wanted)) =
            self.wanted.get(name).filter(|(seen, _)| seen.as_ref() == version)
        {
            return wanted.clone();
        }
        let wanted = self.template.digests(cluster).map(Arc::new);
        self.wanted.insert(name.to_owned(), (version.cloned(), wanted.clone()));
        wanted
    }
}

/// Of the options that a set gives its works.
pub(super) fn options_digest<'a>(
    annotations: impl IntoIterator<Item = (&'a String, &'a String)>,
) -> Digest {
    Digest::of(&json!(Vec::from_iter(
        annotations.into_iter().filter(|(key, _)| COPIED_KEYS.contains(&key.as_str()))
    )))
}

impl ReplicaSets {
    /// Brings the state up to the set's present revision.
    pub(super) async fn prepare(
        &self,
        set: &Set,
        settings: &Settings,
        State { revision: known, confirmed, .. }: &mut State,
    ) -> Result<(), Blocked> {
        let options = template::revised_options(set.annotations());
        if known.as_ref().is_none_or(|it| {
            (&it.source, &it.options) != (&set.spec.manifest_work_template, &options)
        }) {
            (*known, *confirmed) = (None, Vec::new());
            let more = self
                .parts_of(set, &settings.options)
                .await
                .map_err(|error| Blocked::Unreadable(format!("{error:#}")))?;
            *known = Some(Revision::new(set, more).map_err(Blocked::Option)?);
        }
        Ok(())
    }
}
