//! What a record keeps of a work whose source cannot give it back.
//!
//! A broker sends no spec with a deletion, and no status at all. So the record holds as much of the spec
//! as removal reads, and when the work became complete.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kubework_api::conditions::{COMPLETE, reason};
use kubework_api::options::MANIFEST_KEYS;
use kubework_api::{
    AppliedManifestWork, Condition, DeleteOption, Manifest, ManifestConfig, ManifestWork,
    ManifestWorkSpec, PropagationPolicy, SelectivelyOrphans, Workload,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::digest::Digest;
use super::listing::ObjectName;

/// The record's annotation: JSON, or if that is long, its gzip in base64.
pub const MEMO_ANNOTATION: &str = "kubework.dev/work";
const FORMAT: u32 = 1;
const LONGEST_PLAIN: usize = 4096;
const LONGEST_INFLATED: u64 = 16 << 20;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Memo {
    format: u32,
    /// Only a digest, since the UID salts those of Secrets.
    uid: Digest,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub annotations: Option<BTreeMap<String, String>>,
    /// Its manifests have only their identities and options.
    pub spec: ManifestWorkSpec,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    completed: Option<Time>,
}

impl Memo {
    pub fn of(work: &ManifestWork) -> Self {
        let strategy = |config: &ManifestConfig| {
            Some(ManifestConfig {
                resource_identifier: config.resource_identifier.clone(),
                update_strategy: Some(config.update_strategy.as_ref()?.type_.into()),
                ..ManifestConfig::default()
            })
        };
        let ManifestWorkSpec { workload, delete_option, manifest_configs, executor } = &work.spec;
        let spec = ManifestWorkSpec {
            workload: Workload { manifests: workload.manifests.iter().map(identity).collect() },
            delete_option: delete_option.clone(),
            manifest_configs: manifest_configs.iter().filter_map(strategy).collect(),
            executor: executor.clone(),
        };
        let complete = work.condition(COMPLETE).filter(|it| it.is_true());
        Self {
            format: FORMAT,
            uid: Digest::of(&work.metadata.uid),
            annotations: work.metadata.annotations.clone().filter(|it| !it.is_empty()),
            spec,
            completed: complete.map(|it| it.last_transition_time.clone()),
        }
    }

    pub fn read(record: &AppliedManifestWork) -> Option<Self> {
        let text = record.metadata.annotations.as_ref()?.get(MEMO_ANNOTATION)?;
        let memo: Self = match BASE64_STANDARD.decode(text) {
            Ok(gzip) => serde_json::from_reader(GzDecoder::new(&gzip[..]).take(LONGEST_INFLATED)),
            Err(_) => serde_json::from_str(text),
        }
        .ok()?;
        (memo.format == FORMAT).then_some(memo)
    }

    pub fn write_to(&self, record: &mut AppliedManifestWork) {
        let (mut text, mut gzip) = (serde_json::to_string(self).unwrap_or_default(), Vec::new());
        if text.len() > LONGEST_PLAIN
            && GzEncoder::new(text.as_bytes(), Compression::default())
                .read_to_end(&mut gzip)
                .is_ok()
        {
            text = BASE64_STANDARD.encode(gzip);
        }
        record.metadata.annotations.get_or_insert_default().insert(MEMO_ANNOTATION.into(), text);
    }

    pub fn is_of(&self, uid: &str) -> bool {
        self.uid == Digest::of(&uid)
    }

    /// The work's Complete condition, if that was True.
    pub fn completion(&self) -> Option<Condition> {
        let condition = Condition::new(COMPLETE, true, reason::RULES_AGGREGATED, "");
        Some(Condition { last_transition_time: self.completed.clone()?, ..condition })
    }
}

/// A spec that lists and keeps whatever either does. A refused edit must cost no object, neither by
/// what it leaves out nor by not being heeded.
pub fn keeping_both(mut admitted: ManifestWorkSpec, refused: ManifestWorkSpec) -> ManifestWorkSpec {
    let name = |it: &Manifest| ObjectName::new(it.group(), it.kind(), it.namespace(), it.name());
    let manifests = &mut admitted.workload.manifests;
    let mut listed = BTreeSet::from_iter(manifests.iter().map(name));
    manifests.extend(
        refused.workload.manifests.iter().filter(|it| listed.insert(name(it))).map(identity),
    );

    let options = || admitted.delete_option.iter().chain(&refused.delete_option);
    let rules = BTreeSet::from_iter(options().flat_map(DeleteOption::rules_in_force).cloned());
    if options().any(|it| it.propagation_policy == PropagationPolicy::Orphan) {
        admitted.delete_option.get_or_insert_default().propagation_policy =
            PropagationPolicy::Orphan;
    } else if !rules.is_empty() {
        let option = admitted.delete_option.get_or_insert_default();
        option.propagation_policy = PropagationPolicy::SelectivelyOrphan;
        option.selectively_orphans =
            Some(SelectivelyOrphans { orphaning_rules: Vec::from_iter(rules) });
    }
    admitted
}

fn identity(manifest: &Manifest) -> Manifest {
    let mut metadata = json!({"name": manifest.name(), "namespace": manifest.namespace()});
    for (key, value) in manifest.annotations().filter(|(key, _)| MANIFEST_KEYS.contains(key)) {
        metadata["annotations"][key] = value.into();
    }
    json!({"apiVersion": manifest.api_version(), "kind": manifest.kind(), "metadata": metadata})
        .into()
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    /// Every later release must read this.
    const FORMAT_1: &str = r#"{"format":1,"uid":1,"annotations":{"kubework.dev/adopt":"keep"},"spec":{"workload":{"manifests":[{"apiVersion":"v1","kind":"Secret","metadata":{"annotations":{"kubework.dev/phase":"2"},"name":"s0","namespace":"shop"}}]},"deleteOption":{"propagationPolicy":"Orphan"}},"completed":"2026-01-01T00:00:00Z"}"#;

    fn work(manifests: usize) -> ManifestWork {
        let secret = |number| {
            let annotations = json!({"kubework.dev/phase": "2", "note": "hunter2"});
            let metadata = json!({"name": format!("s{number}"), "namespace": "shop", "annotations": annotations});
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"a": "hunter2"}})
        };
        let complete = json!({"type": "Complete", "status": "True", "reason": "R", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"});
        let workload = json!({"manifests": Value::from_iter((0..manifests).map(secret))});
        serde_json::from_value(json!({
            "metadata": {"uid": "u", "annotations": {"kubework.dev/adopt": "keep"}},
            "spec": {"workload": workload, "deleteOption": {"propagationPolicy": "Orphan"}},
            "status": {"conditions": [complete]},
        }))
        .unwrap()
    }

    fn written(memo: &Memo) -> (String, Option<Memo>) {
        let mut record = AppliedManifestWork::default();
        memo.write_to(&mut record);
        (record.metadata.annotations.clone().unwrap()[MEMO_ANNOTATION].clone(), Memo::read(&record))
    }

    #[test]
    fn format_1_holds_identities_and_options_and_no_content() {
        assert!(Memo::of(&work(1)).is_of("u") && !Memo::of(&work(1)).is_of("v"));
        let memo = Memo { uid: serde_json::from_str("1").unwrap(), ..Memo::of(&work(1)) };
        assert_eq!(written(&memo), (FORMAT_1.to_owned(), Some(memo)));
    }

    #[test]
    fn that_of_the_largest_work_leaves_room_for_the_notes() {
        let memo = Memo::of(&work(2400));
        let (text, read) = written(&memo);
        assert!(text.len() < 16 * 1024, "{}", text.len());
        assert_eq!(read, Some(memo));
    }
}
