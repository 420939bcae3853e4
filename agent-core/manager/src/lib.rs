//! The runtime of every long-lived kubework process.
