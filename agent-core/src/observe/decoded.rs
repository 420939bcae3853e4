//! Other works and records, decoded once for an observation however many objects they share with it.

use std::collections::HashMap;
use std::sync::Arc;

use kubework_api::AppliedManifestWork;
use parking_lot::Mutex;

use crate::model::inventory::Inventory;
use crate::spoke::StoredRecord;

pub struct Record {
    pub resource: AppliedManifestWork,
    pub inventory: Inventory,
}

impl Record {
    pub fn of(stored: &StoredRecord) -> Option<Self> {
        let resource = stored.decode().ok()?;
        Some(Self { inventory: Inventory::of(&resource), resource })
    }
}

/// The last stored form of each name, and what it decodes to.
pub struct Decoded<S, T>(Mutex<HashMap<String, (Arc<S>, T)>>);

impl<S, T> Default for Decoded<S, T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<S, T: Clone> Decoded<S, T> {
    /// A form that has changed since is decoded again, so this is never behind the cache.
    pub fn get(&self, name: &str, stored: Arc<S>, decode: impl FnOnce(&S) -> T) -> T {
        let mut known = self.0.lock();
        if let Some((_, decoded)) = known.get(name).filter(|(old, _)| Arc::ptr_eq(old, &stored)) {
            return decoded.clone();
        }
        let decoded = decode(&stored);
        known.insert(name.to_owned(), (stored, decoded.clone()));
        decoded
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_is_decoded_once() {
        let (decoded, mut decodes) = (Decoded::default(), 0);
        let (old, new) = (Arc::new(1), Arc::new(2));
        let values = [&old, &old, &new, &new].map(|stored| {
            decoded.get("a", Arc::clone(stored), |it| {
                decodes += 1;
                *it
            })
        });
        assert_eq!((values, decodes), ([1, 1, 2, 2], 2));
    }
}
