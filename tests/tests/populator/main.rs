//! The populator, with its chart's rights, against the real volume binder and stand-ins for storage.
#![cfg(test)]

mod alone;
mod cloning;
mod progress;
mod refusing;
mod scene;
mod waiting;
mod works;
