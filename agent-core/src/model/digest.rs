//! Short hashes that stay the same between releases, since records store them.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// The first 48 bits of a SHA-256: few enough for a number that every JSON reader keeps whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Digest(u64);

impl Digest {
    /// The digest of a value's compact JSON.
    pub fn of(value: &impl Serialize) -> Self {
        Self::of_bytes(&serde_json::to_vec(value).unwrap_or_default())
    }

    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self(Sha256::digest(bytes).iter().take(6).fold(0, |sum, byte| sum << 8 | u64::from(*byte)))
    }

    /// Its first characters in base64url, of which there are eight.
    pub fn text(self, length: usize) -> String {
        let mut text = BASE64_URL_SAFE_NO_PAD.encode(&self.0.to_be_bytes()[2..]);
        text.truncate(length);
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digests_are_pinned_and_ignore_key_order() {
        assert_eq!(Digest::of_bytes(b"abc"), Digest(0xba78_16bf_8f01));
        let parsed: serde_json::Value = serde_json::from_str(r#"{"b":1,"a":2}"#).unwrap();
        assert_eq!(Digest::of(&parsed), Digest::of_bytes(br#"{"a":2,"b":1}"#));
    }
}
