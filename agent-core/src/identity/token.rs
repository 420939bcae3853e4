//! A token of the account that `kubectl work cluster add` makes.

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::{SignedDuration, Timestamp};
use kubework_rules::admission::CLUSTER_ACCOUNT;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

/// A token that lasts less than this is renewed as soon as the agent starts, so that a fault shows while
/// someone is watching.
const SHORT: SignedDuration = SignedDuration::from_hours(30 * 24);

#[derive(Clone)]
pub struct Token {
    pub text: SecretString,
    issued: Timestamp,
    pub expiry: Timestamp,
}

#[derive(Deserialize)]
struct Claims {
    sub: String,
    iat: i64,
    exp: i64,
}

impl Token {
    /// `None` for any other credential, and for one that never expires.
    pub fn of(text: SecretString, cluster: &str) -> Option<Self> {
        let claims: Claims = serde_json::from_slice(
            &BASE64_URL_SAFE_NO_PAD.decode(text.expose_secret().split('.').nth(1)?).ok()?,
        )
        .ok()?;
        let (issued, expiry) =
            (Timestamp::from_second(claims.iat).ok()?, Timestamp::from_second(claims.exp).ok()?);
        (claims.sub == format!("system:serviceaccount:{cluster}:{CLUSTER_ACCOUNT}"))
            .then_some(Self { text, issued, expiry })
    }

    pub fn lifetime(&self) -> SignedDuration {
        self.expiry.duration_since(self.issued)
    }

    /// How long until it should be renewed. That is early, so that the cluster can be away for most of a lifetime.
    pub fn wait(&self, is_original: bool, now: Timestamp) -> Duration {
        let age = if is_original && self.lifetime() < SHORT {
            SignedDuration::ZERO
        } else {
            self.lifetime() / 10
        };
        (age - now.duration_since(self.issued).max(SignedDuration::ZERO))
            .try_into()
            .unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn token(account: &str, hours: i64) -> Option<Token> {
        let claims = serde_json::json!({"sub": format!("system:serviceaccount:edge:{account}"), "iat": 0, "exp": hours * 3600});
        Token::of(
            format!("a.{}.c", BASE64_URL_SAFE_NO_PAD.encode(claims.to_string())).into(),
            "edge",
        )
    }

    #[test]
    fn a_token_is_renewed_after_a_tenth_of_its_life() {
        let wait = |hours, is_original, hour: i64| {
            token(CLUSTER_ACCOUNT, hours)
                .unwrap()
                .wait(is_original, Timestamp::from_second(hour * 3600).unwrap())
                .as_secs()
                / 3600
        };
        assert_eq!(
            [wait(40, true, 0), wait(40, false, 1), wait(40, false, 50), wait(87_600, true, 0)],
            [0, 3, 0, 8760]
        );
        assert!(token("other", 1).is_none());
    }
}
