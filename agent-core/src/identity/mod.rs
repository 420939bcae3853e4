//! The agent's standing with the hub: renewing its token, and saying so when it is refused.
//!
//! Every replica does both, since one that stands by must still be able to lead.

mod token;

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use kubework_api::paths::Collection;
use kubework_manager::controller::jittered;
use kubework_manager::{Cluster, Manager, Recorder};
use kubework_rules::admission::CLUSTER_ACCOUNT;
use prometheus_client::metrics::gauge::Gauge;
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use self::token::Token;
use crate::client::{ApiError, Call, Client};
use crate::model::backoff::Backoff;
use crate::model::object::text;

/// How soon a new kubeconfig is noticed. It costs no request.
const LOOK_AGAIN: Duration = Duration::from_secs(5);
/// A refusal that passes sooner is none to tell of: at the start, the renewed token has yet to be read.
const LASTING_REFUSAL: Duration = Duration::from_secs(5);
/// How soon a Secret that someone has emptied is filled again.
const CHECK_SECRET: Duration = Duration::from_secs(300);
const BACKOFF: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(300));

pub struct Identity {
    pub hub: Cluster,
    pub cluster: String,
    /// The cluster that the agent runs on, and its namespace there.
    pub home: (Cluster, String),
    /// The Secret in that namespace that keeps the renewed token.
    pub secret: Option<String>,
    pub events: Recorder,
}

/// The kubeconfig's token, and what has become of it.
struct Lineage {
    original: Token,
    renewed: Option<Token>,
    /// When the Secret was last seen to have all that it should.
    kept: Option<Instant>,
}

impl Identity {
    pub fn register(self, manager: &mut Manager) {
        let gauge = |name, help| manager.metrics().register(name, help, Gauge::default());
        let refused = gauge(
            "hub_refused",
            "1 while the hub refuses the agent's credentials, or its right to read works",
        );
        let expiry = gauge(
            "hub_token_expiry_seconds",
            "When the token for the hub expires, in Unix time; 0 if the agent does not renew it",
        );
        manager.task("identity", |stop| async move {
            stop.run_until_cancelled(futures::future::join(
                self.tell_of_refusals(refused),
                self.keep_token(expiry),
            ))
            .await;
            Ok(())
        });
    }

    async fn tell_of_refusals(&self, refused: Gauge) {
        let mut refusal = self.hub.refusal();
        loop {
            let status = *refusal.borrow_and_update();
            refused.set(status.is_some().into());
            if let Some(status) = status {
                if tokio::time::timeout(LASTING_REFUSAL, refusal.wait_for(Option::is_none))
                    .await
                    .is_ok_and(|it| it.is_ok())
                {
                    continue;
                }
                self.warn("HubRefused", &format!("the hub refuses the agent with {status}; `kubectl work cluster add {}` makes a new kubeconfig", self.cluster));
            }
            if refusal.changed().await.is_err() {
                return;
            }
        }
    }

    async fn keep_token(&self, expiry: Gauge) {
        let (mut lineage, mut failures) = (None::<Lineage>, 0);
        loop {
            let given = self.hub.token().and_then(|it| Token::of(it, &self.cluster));
            if given.as_ref().map(|it| it.text.expose_secret())
                != lineage.as_ref().map(|it| it.original.text.expose_secret())
            {
                (lineage, failures) =
                    (given.map(|original| Lineage { original, renewed: None, kept: None }), 0);
            }
            let outcome = match &mut lineage {
                Some(lineage) => self.attend_to(lineage).await,
                None => Ok(()),
            };
            expiry.set(lineage.as_ref().map_or(0, |it| it.current().expiry.as_second()));
            if let Err(error) = &outcome {
                self.warn("TokenNotRenewed", &format!("{error:#}"));
            }
            tokio::time::sleep(if outcome.is_ok() {
                LOOK_AGAIN
            } else {
                jittered(BACKOFF.after(failures))
            })
            .await;
            failures = if outcome.is_ok() { 0 } else { failures + 1 };
        }
    }

    /// A fault with the Secret does not stop a renewal, which still lasts until the next restart.
    async fn attend_to(&self, lineage: &mut Lineage) -> Result<()> {
        let is_due =
            |it: &Lineage| it.current().wait(it.renewed.is_none(), Timestamp::now()).is_zero();
        let is_kept =
            lineage.kept.is_some_and(|at| lineage.renewed.is_none() || at.elapsed() < CHECK_SECRET);
        if is_kept && !is_due(lineage) {
            return Ok(());
        }
        let stored = self.stored(lineage).await;
        if let Ok(Some(stored)) = &stored
            && lineage.renewed.as_ref().is_none_or(|own| own.expiry < stored.expiry)
        {
            self.adopt(lineage, stored.clone());
        }
        if is_due(lineage) {
            let expiry = lineage.current().expiry;
            let renewed = self.request(&lineage.original).await.with_context(|| {
                format!("cannot renew the token for the hub, which expires at {expiry}")
            })?;
            tracing::info!(expiry = %renewed.expiry, "renewed the token for the hub");
            self.adopt(lineage, renewed);
        }
        let kept = match stored {
            Ok(stored)
                if stored.as_ref().map(|it| it.expiry)
                    == lineage.renewed.as_ref().map(|it| it.expiry) =>
            {
                Ok(())
            }
            Ok(_) => self.store(lineage).await,
            // With nothing to keep, the agent needs no right to the Secret yet.
            Err(error)
                if lineage.renewed.is_none()
                    && error.downcast_ref().is_some_and(ApiError::is_forbidden) =>
            {
                Ok(())
            }
            Err(error) => Err(error),
        };
        lineage.kept = kept.is_ok().then(Instant::now);
        kept.context("cannot keep the token for the hub across restarts")
    }

    fn adopt(&self, lineage: &mut Lineage, renewed: Token) {
        self.hub.renew_token(lineage.original.text.clone(), renewed.text.clone());
        lineage.renewed = Some(renewed);
    }

    async fn request(&self, like: &Token) -> Result<Token> {
        let path = Collection::new("", "v1", "serviceaccounts", &self.cluster)
            .path_of(CLUSTER_ACCOUNT)
            + "/token";
        let request = json!({"spec": {"expirationSeconds": like.lifetime().as_secs()}});
        let answer: Value =
            Client::new(self.hub.direct_client()).fetch(Call::create(path, &request)).await?;
        Token::of(text(&answer["status"]["token"]).into(), &self.cluster)
            .context("the hub gave no token")
    }

    fn secret(&self) -> Option<(Client, String)> {
        let (home, namespace) = &self.home;
        Some((
            Client::new(home.direct_client()),
            Collection::new("", "v1", "secrets", namespace).path_of(self.secret.as_ref()?),
        ))
    }

    /// The token in the Secret, unless that came of another kubeconfig.
    async fn stored(&self, lineage: &Lineage) -> Result<Option<Token>> {
        let Some((home, path)) = self.secret() else { return Ok(None) };
        let secret: Value = home.fetch(Call::get(path)).await?;
        let field =
            |key| String::from_utf8(BASE64_STANDARD.decode(text(&secret["data"][key])).ok()?).ok();
        Ok(field("token")
            .filter(|_| field("origin") == Some(lineage.origin()))
            .and_then(|it| Token::of(it.into(), &self.cluster)))
    }

    async fn store(&self, lineage: &Lineage) -> Result<()> {
        let Some((home, path)) = self.secret() else { return Ok(()) };
        let patch = json!({"stringData": {"token": lineage.current().text.expose_secret(), "origin": lineage.origin()}});
        home.fetch::<Value>(Call::merge(path, &patch))
            .await
            .map_err(|error| error.without_values())?;
        Ok(())
    }

    fn warn(&self, reason: &'static str, message: &str) {
        tracing::warn!("{message}");
        let about = ObjectReference {
            api_version: Some("v1".into()),
            kind: Some("Namespace".into()),
            name: Some(self.home.1.clone()),
            ..ObjectReference::default()
        };
        self.events.warning(about, reason, message);
    }
}

impl Lineage {
    fn current(&self) -> &Token {
        self.renewed.as_ref().unwrap_or(&self.original)
    }

    fn origin(&self) -> String {
        BASE64_STANDARD.encode(Sha256::digest(self.original.text.expose_secret()))
    }
}
