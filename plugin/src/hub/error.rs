//! What went wrong with a request, in one line that says what to do.

use std::error::Error;
use std::time::Duration;

use kube::core::Status;

use super::transport::LoginError;

/// A failed request.
#[derive(Debug, thiserror::Error)]
pub enum HubError {
    /// There was no HTTP reply.
    #[error(
        "cannot reach the hub at {server} ({cause}); check the network, --context and --kubeconfig"
    )]
    Unreachable {
        /// The hub's URL.
        server: String,
        /// The innermost error.
        cause: String,
    },
    /// The reply took too long.
    #[error(
        "the hub at {server} did not answer within {timeout:?}; check the network, or raise --request-timeout"
    )]
    TimedOut {
        /// The hub's URL.
        server: String,
        /// The deadline.
        timeout: Duration,
    },
    /// The hub lacks the resource type. Callers that ask for another type than works say so themselves.
    #[error(
        "the cluster at {0} has no ManifestWork API; install the work-hub chart there, or choose the hub with --context"
    )]
    NotServed(String),
    /// The namespace does not exist.
    #[error(
        "the hub has no cluster {0:?}; see `kubectl work cluster list`, or run `kubectl work cluster add {0}`"
    )]
    NoCluster(String),
    /// The object does not exist.
    #[error("{0}")]
    NotFound(String),
    /// The object already exists, or changed since it was read.
    #[error("{0}")]
    Conflict(String),
    /// The credentials were refused, or could not be had.
    #[error(
        "cannot log in to the hub ({0}); renew your credentials, or check --context and --user"
    )]
    Unauthorized(String),
    /// RBAC said no.
    #[error("{0}; ask the hub's administrator for that permission")]
    Forbidden(String),
    /// Any other failure, in the server's or the client's own words.
    #[error("{0}")]
    Other(String),
}

impl HubError {
    pub(super) fn new(error: kube::Error, server: String) -> Self {
        match error {
            kube::Error::Api(status) => Self::from_status(*status, server),
            kube::Error::Auth(error) => Self::Unauthorized(one_line(&error)),
            kube::Error::Service(error) if error.is::<LoginError>() => {
                Self::Unauthorized(one_line(&*error))
            }
            kube::Error::Service(_) | kube::Error::HyperError(_) | kube::Error::ReadEvents(_) => {
                let mut cause: &dyn Error = &error;
                while let Some(inner) = cause.source() {
                    cause = inner;
                }
                Self::Unreachable { server, cause: one_line(cause) }
            }
            other => Self::Other(one_line(&other)),
        }
    }

    fn from_status(status: Status, server: String) -> Self {
        let object = status.details.filter(|details| !details.name.is_empty());
        match (status.code, object) {
            (401, _) => Self::Unauthorized(status.message),
            (403, _) if status.message.contains(" cannot ") => Self::Forbidden(status.message),
            (404, None) => Self::NotServed(server),
            (404, Some(object)) if object.kind == "namespaces" => Self::NoCluster(object.name),
            (404, Some(_)) => Self::NotFound(status.message),
            (409, _) => Self::Conflict(status.message),
            _ => Self::Other(status.message),
        }
    }
}

fn one_line(error: &dyn Error) -> String {
    error.to_string().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// For requests whose object may well not exist.
pub trait Optional<T> {
    /// `None` if the object does not exist.
    fn optional(self) -> Result<Option<T>, HubError>;
}

impl<T> Optional<T> for Result<T, HubError> {
    fn optional(self) -> Result<Option<T>, HubError> {
        match self {
            Err(HubError::NotFound(_) | HubError::NoCluster(_)) => Ok(None),
            other => other.map(Some),
        }
    }
}
