//! Three-valued logic.

use std::ops::{BitAnd, BitOr, Not};

/// Whether something is so. `&`, `|` and `!` give `Unknown` only where it makes a difference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Truth {
    /// It is not.
    No,
    /// There is no telling from here.
    Unknown,
    /// It is.
    Yes,
}

impl Truth {
    /// Whether it is known to be so.
    pub fn is_yes(self) -> bool {
        self == Self::Yes
    }
}

impl From<bool> for Truth {
    fn from(is_so: bool) -> Self {
        if is_so { Self::Yes } else { Self::No }
    }
}

impl<T: Into<Self>> BitAnd<T> for Truth {
    type Output = Self;

    fn bitand(self, other: T) -> Self {
        self.min(other.into())
    }
}

impl<T: Into<Self>> BitOr<T> for Truth {
    type Output = Self;

    fn bitor(self, other: T) -> Self {
        self.max(other.into())
    }
}

impl Not for Truth {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::No => Self::Yes,
            Self::Unknown => Self::Unknown,
            Self::Yes => Self::No,
        }
    }
}
