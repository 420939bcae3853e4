//! Whether an add-on has succeeded on a cluster, with the configs that its status names.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;
use kubework_api::addon::names::{self, reason};
use kubework_api::addon::{ManagedClusterAddOn, ManagedClusterAddOnStatus};
use kubework_api::conditions::{self, APPLIED, AVAILABLE, PROGRESSING, READY};
use kubework_api::names::SPEC_HASH_ANNOTATION;
use kubework_api::{Condition, ManifestWork};

use super::Observed;
use crate::config;
use crate::health::Fault;

/// How long another process gets to withdraw a failure from before a turn.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Debug, PartialEq)]
pub(super) enum Verdict {
    Unsupported(String),
    /// The add-on's process has yet to set the condition of this type. With the reason for that.
    Unreported(&'static str, &'static str),
    InProgress(String),
    Failed(Fault),
    Succeeded,
}

impl Verdict {
    pub(super) fn fault(&self) -> Option<Fault> {
        match self {
            Self::Unsupported(why) => Some(Fault::lasting(why)),
            Self::Failed(fault) => Some(fault.clone()),
            _ => None,
        }
    }

    pub(super) fn condition(&self) -> Condition {
        let (holds, reason, message) = match self {
            Self::Unsupported(why) => (false, reason::CONFIG_UNSUPPORTED, why.clone()),
            Self::Unreported(type_, reason) => {
                (false, *reason, format!("the add-on's own process has yet to report {type_}"))
            }
            Self::Failed(Fault { why, is_lasting: true }) => (false, reason::FAILED, why.clone()),
            Self::InProgress(why) | Self::Failed(Fault { why, .. }) => {
                (true, reason::PROGRESSING, why.clone())
            }
            Self::Succeeded => {
                (false, reason::COMPLETED, "its works have succeeded with its configs".into())
            }
        };
        Condition::new(PROGRESSING, holds, reason, message)
    }
}

/// The verdict, and when it may change with time alone.
pub(super) fn judge(
    observed: &Observed<'_>,
    addon: &ManagedClusterAddOn,
    status: &ManagedClusterAddOnStatus,
) -> (Verdict, Option<Timestamp>) {
    let find = |type_| conditions::find(&status.conditions, type_);
    let Some(applied) = find(names::MANIFEST_APPLIED) else {
        return (Verdict::Unreported(names::MANIFEST_APPLIED, reason::AWAITING_APPLIED), None);
    };
    let unsupported =
        addon.spec.configs.iter().find(|it| !status.supported_configs.contains(&it.type_));
    if let Some(config) = unsupported.filter(|_| observed.local.is_none()) {
        let why = format!("the add-on reads no config like {}", config::key(config));
        return (Verdict::Unsupported(why), None);
    }
    let hosted = find(names::HOSTING_MANIFEST_APPLIED);
    let unwritten =
        [Some(applied), hosted].into_iter().flatten().find(|it| it.reason == reason::WORK_FAILED);
    if let Some(failure) = unwritten {
        let turn = find(names::CONFIGURED).map(|it| it.last_transition_time.0);
        let may_be_stale =
            |turn: &Timestamp| observed.local.is_none() && failure.last_transition_time.0 <= *turn;
        let doubt =
            turn.filter(may_be_stale).map(|it| it + GRACE).filter(|end| observed.now < *end);
        return (
            Verdict::Failed(Fault { why: failure.message.clone(), is_lasting: doubt.is_none() }),
            doubt,
        );
    }
    let is_hosted = match observed.local {
        Some(_) => find(names::HOSTING_CLUSTER_VALIDITY).is_some(),
        None => addon.annotations().get(names::HOSTING_CLUSTER).is_some_and(|it| !it.is_empty()),
    };
    if is_hosted && hosted.is_none() {
        return (
            Verdict::Unreported(names::HOSTING_MANIFEST_APPLIED, reason::AWAITING_HOSTING_APPLIED),
            None,
        );
    }
    let mut works = (observed.works)(addon.metadata.namespace.as_deref().unwrap_or_default());
    works.retain(|it| it.is_deploy() && !it.is_leaving());
    let works = Vec::from_iter(works.iter().map(|it| &*it.work));
    let hashes = config::hashes(&status.config_references);
    // Only in this process is it certain that these speak of the present references.
    let own_word = || {
        [Some(applied), hosted]
            .into_iter()
            .flatten()
            .filter(|_| observed.local.is_some())
            .find(|it| !it.is_true())
    };
    let unhashed = config::desired(&status.config_references)
        .find(|(it, hash)| hash.is_empty() && status.supported_configs.contains(&it.type_));
    let verdict = if let Some((config, _)) = unhashed {
        Verdict::InProgress(format!(
            "the add-on's own process has not found the config {}",
            config::key(&config)
        ))
    } else if let Some(work) = works.iter().find(|it| !is_made_from(it, &hashes)) {
        Verdict::InProgress(format!("{} is not made from its configs yet", work.name_any()))
    } else if let Some(fault) =
        works.iter().filter_map(|it| Fault::of(it)).max_by_key(|it| it.is_lasting)
    {
        Verdict::Failed(fault)
    } else if let Some(why) = works.iter().find_map(|it| unfinished(it)) {
        Verdict::InProgress(why)
    } else if let Some(condition) = own_word() {
        Verdict::InProgress(condition.message.clone())
    } else if works.is_empty() && observed.local.is_none() {
        Verdict::InProgress("it has no work".into())
    } else if observed.selection.awaits_available
        && !find(AVAILABLE).is_some_and(Condition::is_true)
    {
        let why = find(AVAILABLE).map_or("nothing has judged its health", |it| &it.message);
        Verdict::InProgress(format!("it is not Available: {why}"))
    } else {
        Verdict::Succeeded
    };
    (verdict, None)
}

fn is_made_from(work: &ManifestWork, hashes: &BTreeMap<String, String>) -> bool {
    let noted = work.annotations().get(SPEC_HASH_ANNOTATION).map_or("{}", String::as_str);
    serde_json::from_str(noted).is_ok_and(|noted: BTreeMap<String, String>| noted == *hashes)
}

/// Open Cluster Management's agent gives no `Ready`, and there the other two are all that is known.
fn unfinished(work: &ManifestWork) -> Option<String> {
    let current = [READY, APPLIED, AVAILABLE].map(|type_| work.current_condition(type_));
    match current.iter().flatten().find(|it| !it.is_true()) {
        Some(lacking) => Some(format!("{}: {}", work.name_any(), lacking.message)),
        None => current[1..]
            .contains(&None)
            .then(|| format!("the cluster has not reported on {} yet", work.name_any())),
    }
}
