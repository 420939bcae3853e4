//! What a work's spec and status mean to a person. Nothing here performs I/O.

pub mod changes;
pub mod diagnosis;
pub mod fate;
pub mod goal;
pub(crate) mod live;
pub mod objects;
pub(crate) mod order;
pub(crate) mod outlook;
pub(crate) mod revision;
pub mod selector;

/// Works for tests, from YAML.
#[cfg(test)]
pub(crate) fn work(yaml: &str) -> crate::hub::Work {
    crate::input::parse("test", yaml.as_bytes()).unwrap().documents.remove(0).value.into()
}
