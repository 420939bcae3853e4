//! What a claim says of itself.

use std::cmp::Ordering;

use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kubework_api::volume_clone::{self, PHASE, Phase, SOURCE_NAMESPACE};
use kubework_rules::quantity;
use serde::{Deserialize, Serialize};

use super::{MetaExt, Strategy};
use crate::names;

/// An amount of storage above zero, as it was written.
#[derive(Clone, Copy, Debug)]
pub struct Size<'a> {
    pub text: &'a str,
    amount: i128,
}

impl<'a> Size<'a> {
    pub fn of(Quantity(text): &'a Quantity) -> Option<Self> {
        quantity::parse(text).filter(|amount| *amount > 0).map(|amount| Self { text, amount })
    }
}

impl PartialEq for Size<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.amount == other.amount
    }
}

impl PartialOrd for Size<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.amount.partial_cmp(&other.amount)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum VolumeMode {
    Filesystem,
    Block,
}

/// Questions for any claim.
pub trait ClaimExt {
    fn class_name(&self) -> Option<&str>;
    fn volume_name(&self) -> Option<&str>;
    fn mode(&self) -> VolumeMode;
    fn allows(&self, access_mode: &str) -> bool;
    fn request(&self) -> Option<Size<'_>>;
    fn capacity(&self) -> Option<Size<'_>>;
    /// The larger of the two, which is the least that a provisioner clones it into.
    fn size(&self) -> Option<Size<'_>>;
    fn is_bound(&self) -> bool;
    fn selected_node(&self) -> Option<&str>;
    /// The namespace and name of its VolumeCloneSource, if it is a target.
    fn clone_source(&self) -> Option<(&str, &str)>;
    fn phase(&self) -> Option<Phase>;
    fn saved_strategy(&self) -> Option<Strategy>;
    fn has_finalizer(&self) -> bool;
    /// Whether it was told that it holds its clone. A claim that was made from such a claim's YAML
    /// has the annotation, and no volume.
    fn has_succeeded(&self) -> bool;
    fn retains(&self) -> bool;
}

impl ClaimExt for PersistentVolumeClaim {
    fn class_name(&self) -> Option<&str> {
        self.spec.as_ref()?.storage_class_name.as_deref()
    }

    fn volume_name(&self) -> Option<&str> {
        self.spec.as_ref()?.volume_name.as_deref().filter(|name| !name.is_empty())
    }

    fn mode(&self) -> VolumeMode {
        match self.spec.as_ref().and_then(|spec| spec.volume_mode.as_deref()) {
            Some("Block") => VolumeMode::Block,
            _ => VolumeMode::Filesystem,
        }
    }

    fn allows(&self, access_mode: &str) -> bool {
        self.spec.iter().flat_map(|it| it.access_modes.iter().flatten()).any(|it| it == access_mode)
    }

    fn request(&self) -> Option<Size<'_>> {
        Size::of(self.spec.as_ref()?.resources.as_ref()?.requests.as_ref()?.get("storage")?)
    }

    fn capacity(&self) -> Option<Size<'_>> {
        Size::of(self.status.as_ref()?.capacity.as_ref()?.get("storage")?)
    }

    fn size(&self) -> Option<Size<'_>> {
        if self.capacity() > self.request() { self.capacity() } else { self.request() }
    }

    fn is_bound(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.phase.as_deref() == Some("Bound"))
    }

    fn selected_node(&self) -> Option<&str> {
        self.metadata.annotation(names::SELECTED_NODE).filter(|node| !node.is_empty())
    }

    fn clone_source(&self) -> Option<(&str, &str)> {
        let reference = self.spec.as_ref()?.data_source_ref.as_ref()?;
        let namespace = volume_clone::source_namespace(
            self.metadata.annotation(SOURCE_NAMESPACE).unwrap_or_default(),
            reference.namespace.as_deref().unwrap_or_default(),
            self.metadata.namespace(),
        );
        volume_clone::is_clone_source(reference.api_group.as_ref()?, &reference.kind)
            .then_some((namespace, &reference.name))
    }

    fn phase(&self) -> Option<Phase> {
        self.metadata.annotation(PHASE)?.parse().ok()
    }

    fn saved_strategy(&self) -> Option<Strategy> {
        Strategy::named(self.metadata.annotation(names::STRATEGY)?)
    }

    fn has_finalizer(&self) -> bool {
        self.metadata.finalizers.iter().flatten().any(|it| it == names::FINALIZER)
    }

    fn has_succeeded(&self) -> bool {
        self.phase() == Some(Phase::Succeeded) && self.volume_name().is_some()
    }

    fn retains(&self) -> bool {
        self.saved_strategy() == Some(Strategy::Copy)
            && self.metadata.annotation(names::RETAIN) == Some("true")
    }
}
