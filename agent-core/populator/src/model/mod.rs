//! Plain data: what a reconcile has seen, and the settings that it decides by.

mod claim;
mod foreign;
mod kind;
mod temporary;

use std::fmt;

use clap::ValueEnum;
use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim as Claim};
use k8s_openapi::api::storage::v1::StorageClass;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kubework_api::volume_clone::VolumeCloneSourceSpec;

pub use self::claim::{ClaimExt, Size, VolumeMode};
pub use self::foreign::{Grant, Snapshot, SnapshotClass, SnapshotContent};
pub use self::kind::Kind;
pub use self::temporary::{Role, Temporary, TemporaryClaim, TemporaryPod};

/// All that a plan for one target rests on. What could not matter to it is left empty.
#[derive(Clone, Debug, Default)]
pub struct Observation {
    pub target: Claim,
    /// The volume that the target names.
    pub volume: Option<PersistentVolume>,
    pub has_cdi: bool,
    pub classes: Vec<StorageClass>,
    pub clone_source: Option<VolumeCloneSourceSpec>,
    pub grants: Vec<Grant>,
    pub source: Option<Source>,
    pub snapshot_classes: Vec<SnapshotClass>,
    pub temporary: Temporary,
}

impl Observation {
    pub fn class(&self, name: &str) -> Option<&StorageClass> {
        self.classes.iter().find(|class| class.metadata.name() == name)
    }
}

#[derive(Clone, Debug)]
pub enum Source {
    Claim(Box<SourceClaim>),
    Snapshot(Box<SourceSnapshot>),
}

#[derive(Clone, Debug)]
pub struct SourceClaim {
    pub claim: Claim,
    pub volume: Option<PersistentVolume>,
    /// Every unfinished pod that has it as a volume.
    pub users: Vec<User>,
}

#[derive(Clone, Debug)]
pub struct SourceSnapshot {
    pub snapshot: Snapshot,
    pub content: Option<SnapshotContent>,
}

/// A pod that has a claim as a volume.
#[derive(Clone, Debug, PartialEq)]
pub struct User {
    pub name: String,
    pub node: Option<String>,
    pub can_write: bool,
    pub is_running_copier: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Strategy {
    /// The storage driver clones the volume
    CsiClone,
    /// A snapshot is taken and restored
    Snapshot,
    /// A pod copies the data
    Copy,
}

impl Strategy {
    pub fn named(name: &str) -> Option<Self> {
        Self::from_str(name, false).ok()
    }
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_possible_value().map_or(Ok(()), |it| f.write_str(it.get_name()))
    }
}

#[derive(clap::Args, Clone, Debug)]
pub struct Settings {
    /// Try this strategy first for every claim, whatever its StorageClass says
    #[arg(long, value_name = "STRATEGY")]
    pub clone_strategy: Option<Strategy>,

    /// The image of the pods that it starts, which holds this program
    #[arg(long, default_value = concat!("localhost/kubework:", env!("CARGO_PKG_VERSION")))]
    pub image: String,

    /// When those pods pull it
    #[arg(long, value_name = "POLICY", default_value = "IfNotPresent")]
    #[arg(value_parser = ["Always", "IfNotPresent", "Never"])]
    pub image_pull_policy: String,

    /// A Secret to pull it with, in each source's namespace; repeat for several
    #[arg(long = "image-pull-secret", value_name = "NAME")]
    pub image_pull_secrets: Vec<String>,
}

/// Metadata as text. What is not set is empty.
pub trait MetaExt {
    fn name(&self) -> &str;
    fn namespace(&self) -> &str;
    fn uid(&self) -> &str;
    fn annotation(&self, key: &str) -> Option<&str>;
    fn label(&self, key: &str) -> Option<&str>;
    fn is_deleting(&self) -> bool;
}

impl MetaExt for ObjectMeta {
    fn name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    fn namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or_default()
    }

    fn uid(&self) -> &str {
        self.uid.as_deref().unwrap_or_default()
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.as_ref()?.get(key).map(String::as_str)
    }

    fn label(&self, key: &str) -> Option<&str> {
        self.labels.as_ref()?.get(key).map(String::as_str)
    }

    fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }
}
