//! The facts that only the spoke has, as the agent puts them into a work's status and the hub reads
//! them back. The stock CRD has no fields for them, so they are words in messages.

use kubework_api::conditions::{DELETION_DEFERRED, MAX_MESSAGE_LENGTH, reason};
use kubework_api::{Condition, ManifestWork, ResourceIdentifier};

const EXISTS: &str = "it exists";
const REMARKS: [&str; 4] = ["was there first", "not owned", "shared", "has a controller"];
const DEFERRED: &str = "to be deleted once no work uses them: ";

/// What the message of a manifest's `Available` condition says of an object that exists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Remarks {
    /// It was there before the work.
    pub was_found: bool,
    /// The work does not own it, although its spec would have it so.
    pub is_unowned: bool,
    /// Another work owns it.
    pub is_shared: bool,
    /// One of its owner references is to a controller.
    pub has_controller: bool,
}

impl Remarks {
    /// Such as `it exists (was there first, shared)`. Short enough never to be cut.
    pub fn message(self) -> String {
        let flags = [self.was_found, self.is_unowned, self.is_shared, self.has_controller];
        let made = Vec::from_iter(REMARKS.iter().zip(flags).filter(|(_, is)| *is).map(|(w, _)| *w));
        if made.is_empty() { EXISTS.to_owned() } else { format!("{EXISTS} ({})", made.join(", ")) }
    }

    /// The remarks in a message, unless it is another agent's.
    pub fn read(message: &str) -> Option<Self> {
        let made = message.strip_prefix(EXISTS)?;
        let [was_found, is_unowned, is_shared, has_controller] =
            REMARKS.map(|words| made.contains(words));
        Some(Self { was_found, is_unowned, is_shared, has_controller })
    }
}

/// The condition that names the Namespaces and CRDs whose deletion has passed to a work.
pub fn deferral<'a>(
    holders: impl IntoIterator<Item = &'a ResourceIdentifier>,
) -> Option<Condition> {
    let mut room = MAX_MESSAGE_LENGTH - DEFERRED.len();
    let names = holders.into_iter().map(ToString::to_string);
    let names = Vec::from_iter(names.map_while(|name| {
        room = room.checked_sub(name.len() + 2)?;
        Some(name)
    }));
    let message = format!("{DEFERRED}{}", names.join(", "));
    (!names.is_empty()).then(|| Condition::new(DELETION_DEFERRED, true, reason::IN_USE, message))
}

/// The Namespaces and CRDs that [`deferral`] has named on a work.
pub fn deferred_to(work: &ManifestWork) -> Vec<ResourceIdentifier> {
    let names = work.condition(DELETION_DEFERRED).and_then(|it| it.message.strip_prefix(DEFERRED));
    let holder = |text: &str| {
        let (type_, name) = text.split_once(' ')?;
        let (resource, group) = type_.split_once('.').unwrap_or((type_, ""));
        Some(ResourceIdentifier::new(group, resource, "", name))
    };
    names.into_iter().flat_map(|names| names.split(", ")).filter_map(holder).collect()
}
