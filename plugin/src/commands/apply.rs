//! `kubectl work apply`.

use anyhow::Result;

use super::Globals;
use crate::author::{AuthorArgs, IfExists, SubmitArgs};

/// Create a work, or update it and keep what the command does not mention
#[derive(clap::Args)]
#[command(after_help = "\
An OBJECT is TYPE/NAME or NAMESPACE/TYPE/NAME, with kubectl's type names; * is a wildcard.
The input replaces the work's manifests. With no input, only the options change.

Examples:
  kubectl work apply shop -f manifests/ --cluster-selector env=prod --wait=ready
  kubectl work apply certs --chart jetstack/cert-manager --target-namespace cert-manager --create-namespace --cluster edge-1
  kubectl work apply shop --cluster edge-1 --feedback 'deploy/web:ready=.status.readyReplicas'
  kubectl work apply shop --cluster edge-1 --ignore-field deploy/web:.spec.replicas")]
pub struct Args {
    #[command(flatten)]
    submit: SubmitArgs,
    #[command(flatten)]
    author: AuthorArgs,
}

impl Args {
    pub(super) async fn run(self, globals: &Globals) -> Result<()> {
        let draft = self.author.read(IfExists::Update)?;
        self.submit.run(&draft, &globals.targets, &globals.connection).await
    }
}
