//! Reading a spec without building its manifests' trees.

use kubework_api::options::Adopt;
use kubework_api::{DeleteOption, Executor, ManifestConfig};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;

use super::inventory::Inventory;
use super::text::grouped;
use super::{Path, Work};
use crate::retention::work_options;

/// Three bytes of JSON can become hundreds in memory. No work whose status fits in etcd comes near.
const MAX_ENTRIES: usize = 60_000;

/// A spec of which only the manifests are wanted.
pub(super) type Unread<'a> = Sections<'a, IgnoredAny, IgnoredAny, IgnoredAny>;

/// A spec whose manifests are still text, and whose other sections are of the given types.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Sections<'a, Config, Delete, Exec> {
    #[serde(borrow)]
    workload: Option<Workload<'a>>,
    pub manifest_configs: Option<Vec<Config>>,
    pub delete_option: Option<Delete>,
    pub executor: Option<Exec>,
}

#[derive(Deserialize)]
struct Workload<'a> {
    #[serde(borrow)]
    manifests: Option<Vec<&'a RawValue>>,
}

impl<'a, C: DeserializeOwned, D: DeserializeOwned, E: DeserializeOwned> Sections<'a, C, D, E> {
    pub fn read(spec: &'a str) -> Result<Self, String> {
        if has_too_many_entries(spec) {
            let limit = grouped(MAX_ENTRIES);
            return Err(format!(
                "it has more than {limit} fields and list entries around its manifests"
            ));
        }
        serde_json::from_str(spec).map_err(|error| without_position(&error))
    }

    pub fn manifests(&self) -> &[&'a RawValue] {
        let manifests = self.workload.as_ref().and_then(|workload| workload.manifests.as_deref());
        manifests.unwrap_or_default()
    }
}

fn has_too_many_entries(spec: &str) -> bool {
    let entries = |json: &str| count(json.as_bytes(), |byte| matches!(byte, b',' | b'{'));
    let all = entries(spec);
    all > MAX_ENTRIES
        && serde_json::from_str::<Unread<'_>>(spec).ok().is_none_or(|sections| {
            let inside: usize = sections.manifests().iter().map(|raw| entries(raw.get())).sum();
            all - inside > MAX_ENTRIES
        })
}

/// A spec as the rules see it.
pub(super) struct Spec<'a> {
    /// Where it is in its document.
    pub root: Path,
    /// The length of its JSON.
    pub bytes: usize,
    pub manifests: Vec<&'a RawValue>,
    pub inventory: Inventory,
    pub configs: Vec<ManifestConfig>,
    pub delete_option: Option<DeleteOption>,
    pub executor: Option<Executor>,
    /// The work's own policy.
    pub adopt: Adopt,
}

impl<'a> Spec<'a> {
    pub fn read(work: &Work<'a>) -> Result<Self, String> {
        let (text, root) = (work.spec, work.carrier.spec_path());
        let sections = Sections::read(text)?;
        Ok(Self {
            root,
            bytes: text.len(),
            manifests: sections.manifests().to_vec(),
            inventory: Inventory::skim(sections.manifests()),
            configs: sections.manifest_configs.unwrap_or_default(),
            delete_option: sections.delete_option,
            executor: sections.executor,
            adopt: work_options(work.annotations.pairs()).0.adopt,
        })
    }

    pub fn manifests_path(&self) -> Path {
        self.root.key("workload").key("manifests")
    }
}

/// The executor of a spec that is given as JSON text.
pub fn executor(spec: &str) -> Result<Option<Executor>, serde_json::Error> {
    #[derive(Deserialize)]
    struct OnlyExecutor {
        executor: Option<Executor>,
    }
    Ok(serde_json::from_str::<OnlyExecutor>(spec)?.executor)
}

/// A line and column in JSON that the user never wrote would only mislead.
pub(super) fn without_position(error: &serde_json::Error) -> String {
    let message = error.to_string();
    message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause).to_owned()
}

/// How many of the bytes meet the test. Summing in bytes lets the compiler use vector instructions.
pub(super) fn count(text: &[u8], test: impl Fn(u8) -> bool) -> usize {
    let in_chunk = |chunk: &[u8]| chunk.iter().map(|byte| u8::from(test(*byte))).sum::<u8>();
    text.chunks(128).map(|chunk| usize::from(in_chunk(chunk))).sum()
}

/// Whether JSON text has maps and lists more than `limit` levels deep.
pub fn nests_deeper_than(json: &[u8], limit: usize) -> bool {
    if count(json, |byte| matches!(byte, b'{' | b'[')) <= limit {
        return false;
    }
    let (mut depth, mut in_string) = (0_usize, false);
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => drop(bytes.next()),
            (b'{' | b'[', false) if depth == limit => return true,
            (b'{' | b'[', false) => depth += 1,
            (b'}' | b']', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    false
}
