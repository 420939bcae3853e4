//! What a manifest asks for, and how that is written.

use std::sync::OnceLock;

use kubework_api::{Manifest, ResourceIdentifier, UpdateStrategyType};

use super::address::is_secret;
use super::digest::Digest;
use super::fault::Fault;
use super::ignored::Ignored;
use super::statement::Statement;
use super::work::Work;

/// What a manifest asks for.
#[derive(Clone, Debug)]
pub struct Desired {
    pub statement: Statement,
    pub strategy: Strategy,
    /// For digests of a Secret. More people can read records than Secrets, and the work's UID,
    /// which the spoke does not have, keeps them from testing guesses.
    pub salt: Option<String>,
    digest: OnceLock<Digest>,
}

impl Desired {
    pub fn of(work: &Work, manifest: &Manifest, id: &ResourceIdentifier) -> Result<Self, Fault> {
        let statement = Statement::new(manifest, !id.namespace.is_empty())?;
        let salt = work.resource.metadata.uid.clone().filter(|_| is_secret(id));
        Ok(Self {
            statement,
            salt,
            digest: OnceLock::new(),
            strategy: Strategy::of(work, manifest, id)?,
        })
    }

    /// Of the statement, as records store it.
    pub fn digest(&self) -> Digest {
        *self.digest.get_or_init(|| {
            Digest::of(&(&self.statement.body, &self.statement.removals, &self.salt))
        })
    }
}

/// How an object is written.
#[derive(Clone, Debug)]
pub enum Strategy {
    Update,
    CreateOnly,
    ReadOnly,
    ServerSide { manager: String, force: bool, ignored: Option<Ignored> },
}

impl Strategy {
    fn of(work: &Work, manifest: &Manifest, id: &ResourceIdentifier) -> Result<Self, Fault> {
        let config = work.config(id);
        Ok(match config.strategy_type() {
            UpdateStrategyType::Update => Self::Update,
            UpdateStrategyType::CreateOnly => Self::CreateOnly,
            UpdateStrategyType::ReadOnly => Self::ReadOnly,
            UpdateStrategyType::ServerSideApply => {
                let options =
                    config.update_strategy.and_then(|strategy| strategy.server_side_apply.clone());
                let options = options.unwrap_or_default();
                let ignored = Ignored::parse(&options.ignore_fields, manifest);
                let ignored = ignored.map_err(|cause| Fault::in_ignore_fields(&cause))?;
                Self::ServerSide { manager: options.field_manager, force: options.force, ignored }
            }
        })
    }

    pub fn writer(&self) -> Option<Writer> {
        match self {
            Self::Update => Some(Writer::Update),
            Self::CreateOnly => Some(Writer::Create),
            Self::ServerSide { manager, .. } => Some(Writer::Apply { manager: manager.clone() }),
            Self::ReadOnly => None,
        }
    }
}

/// Who writes for a manifest. Works with the same writer share its fields.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub enum Writer {
    Update,
    Create,
    Apply { manager: String },
}
