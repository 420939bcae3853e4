//! `kubectl work create`.

use anyhow::Result;

use super::Globals;
use crate::author::{AuthorArgs, IfExists, SubmitArgs};

/// Make a work from manifests, or from a file that holds a ManifestWork
#[derive(clap::Args)]
#[command(after_help = "\
An OBJECT is TYPE/NAME or NAMESPACE/TYPE/NAME, with kubectl's type names; * is a wildcard.

Examples:
  kubectl work create shop -f manifests/ --cluster edge-1 --wait
  helm template shop ./chart | kubectl work create shop -f - --clusters edge-1,edge-2 --target-namespace shop
  kubectl work create shop -f manifests/ --feedback deploy/web --orphan pvc/data --dry-run=client -o yaml")]
pub struct Args {
    #[command(flatten)]
    submit: SubmitArgs,
    #[command(flatten)]
    author: AuthorArgs,
}

impl Args {
    pub(super) async fn run(self, globals: &Globals) -> Result<()> {
        let draft = self.author.read(IfExists::Fail)?;
        self.submit.run(&draft, &globals.targets, &globals.connection).await
    }
}
