//! What the spoke has at an address.

use super::object::Object;

/// An object, or its absence.
#[derive(Clone, Debug, PartialEq)]
pub enum Live {
    Present(Object),
    /// With its last state, if the watch carried that.
    Absent(Option<Object>),
}

impl Live {
    pub fn present(&self) -> Option<&Object> {
        match self {
            Self::Present(live) => Some(live),
            Self::Absent(_) => None,
        }
    }

    /// The object, unless it has gone or is going.
    pub fn lasting(self) -> Option<Object> {
        match self {
            Self::Present(live) if !live.is_terminating() => Some(live),
            _ => None,
        }
    }
}
