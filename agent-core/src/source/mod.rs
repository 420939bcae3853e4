//! Where works come from, and where their status goes.
//!
//! A source keeps the agent's [`Works`] current, and the reconciler reads only those.

mod events;
mod kube;
mod listings;
mod secret;
mod stored;
mod works;

use futures::future::BoxFuture;
use jiff::Timestamp;
use kubework_api::{ManifestWork, ManifestWorkStatus};

pub use self::kube::KubeSource;
pub use events::EventSource;
pub use secret::HubSecret;
pub use stored::StoredWork;
pub use works::Works;

/// One hub, as one cluster sees it. The hub's identity is [`Settings::hub_hash`](crate::Settings).
pub trait WorkSource: Send + Sync {
    /// Keeps the works current for ever, and calls `listed` whenever it has them all.
    ///
    /// Changes that were seen together go to [`Works::apply`] together, or an object that moves
    /// between two works would seem to be listed by neither.
    fn follow<'a>(&'a self, listed: &'a (dyn Fn() + Sync)) -> BoxFuture<'a, ()>;

    /// Since when the works have been a complete list. Eviction rests on this, so a source that
    /// cannot prove it says `None`, as does one that is out of touch.
    fn current_since(&self) -> Option<Timestamp>;

    /// Whether works may be missing that the agent has never heard of.
    fn is_partial(&self) -> bool {
        false
    }

    /// Asks for a new complete list.
    fn resync(&self);

    /// Follows a Secret that a work names, and calls `changed` whenever it may have. `None` if the source
    /// has no Secrets.
    fn secret(&self, name: &str, changed: Box<dyn Fn() + Send + Sync>) -> Option<HubSecret>;

    /// Holds the work's deletion until the agent has cleaned up, or lets it go.
    ///
    /// This and [`write_status`](Self::write_status) are for `work` as it was seen. When they return,
    /// the works show their effect.
    fn set_finalizer<'a>(&'a self, work: &'a ManifestWork, is_held: bool) -> Write<'a>;

    /// Replaces the work's status.
    fn write_status<'a>(
        &'a self,
        work: &'a ManifestWork,
        status: &'a ManifestWorkStatus,
    ) -> Write<'a>;
}

pub type Write<'a> = BoxFuture<'a, Result<(), SourceError>>;

/// Why a write to a work failed.
#[derive(Debug)]
pub enum SourceError {
    /// The work has changed, and the source is about to say how.
    Outdated,
    Failed(String),
}
