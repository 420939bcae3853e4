//! Makes works from input and options, checks them, and sends them.

mod blueprint;
mod configs;
mod edit;
mod json;
mod moves;
mod options;
mod submit;
#[cfg(test)]
mod tests;

use std::fmt;

use anyhow::{Result, bail, ensure};
use kubework_rules::admission::{self, Code, Limits, Rule, Schemas, Violation};

pub use self::blueprint::Blueprint;
pub(crate) use self::blueprint::add_crds;
use self::options::OptionArgs;
pub use self::submit::SubmitArgs;
use crate::hub::{Hub, TargetArgs, Work, WorkId, names};
use crate::input::InputArgs;
use crate::render::diagnostic::Diagnostic;
use crate::render::terminal;

/// The flags that say what a work should be.
#[derive(clap::Args, Debug)]
pub struct AuthorArgs {
    /// The work's name; a ManifestWork in the input brings its own
    #[arg(value_name = "WORK", value_parser = names::work)]
    name: Option<String>,
    /// Whether to lint before sending
    #[arg(long, value_name = "BOOL", default_value_t = true, action = clap::ArgAction::Set, hide_short_help = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    validate: bool,
    #[command(flatten)]
    limit: LimitArgs,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    options: OptionArgs,
}

/// The flag for a hub whose size limit is not the default.
#[derive(clap::Args, Clone, Copy, Debug)]
pub struct LimitArgs {
    /// The hub's limit on a work's manifests
    #[arg(long, value_name = "BYTES", default_value_t = Limits::default().manifest_bytes, hide_short_help = true)]
    manifest_limit: usize,
}

impl From<LimitArgs> for Limits {
    fn from(args: LimitArgs) -> Self {
        Self { manifest_bytes: args.manifest_limit }
    }
}

/// What to do about a work that is already on the hub.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfExists {
    /// Leave it, and fail.
    Fail,
    /// Change what the command mentions.
    Update,
}

/// The works that a command describes, not yet fitted to any cluster.
pub struct Draft {
    args: AuthorArgs,
    if_exists: IfExists,
    blueprints: Vec<Blueprint>,
    /// Of the CRDs in the whole input.
    schemas: Schemas,
}

/// One of a draft's works, for one cluster.
pub struct Target<'a> {
    /// Where it goes. The cluster is empty if none is known, and none is needed.
    pub id: WorkId,
    blueprint: &'a Blueprint,
}

impl fmt::Display for Target<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.id.cluster.is_empty() { f.write_str(&self.id.name) } else { self.id.fmt(f) }
    }
}

impl AuthorArgs {
    /// Reads the input.
    pub fn read(self, if_exists: IfExists) -> Result<Draft> {
        let mut documents = Vec::new();
        if !self.input.is_empty() || if_exists == IfExists::Fail {
            let input = self.input.read()?;
            input.warnings.into_iter().for_each(|warning| Diagnostic::warning(warning).tell());
            documents = input.documents;
        }
        let mut schemas = Schemas::default();
        add_crds(&mut schemas, &documents);
        let blueprints = Blueprint::all_of(documents, self.name.as_deref())?;
        Ok(Draft { args: self, if_exists, blueprints, schemas })
    }
}

impl Draft {
    /// Each work on each chosen cluster. With none chosen, a work goes to its own namespace, or
    /// else to the context's.
    pub async fn targets(&self, flags: &TargetArgs, hub: Option<&Hub>) -> Result<Vec<Target<'_>>> {
        let mut clusters = match hub {
            Some(hub) => flags.resolve(hub).await?,
            None => flags.named().into_iter().collect(),
        };
        if clusters.is_empty() {
            clusters.push(String::new());
        }
        let mut targets: Vec<Target<'_>> = Vec::new();
        for blueprint in &self.blueprints {
            let own = blueprint.cluster().filter(|_| flags.is_empty());
            for cluster in own.map_or(&clusters[..], std::slice::from_ref) {
                let target = Target { id: WorkId::new(cluster, blueprint.name()), blueprint };
                ensure!(
                    targets.iter().all(|other| other.id != target.id),
                    "the input holds the work {target} twice"
                );
                targets.push(target);
            }
        }
        Ok(targets)
    }

    /// The work as it should be stored in place of `old`. Findings are shown, and errors refuse it.
    pub fn compose(&self, target: &Target<'_>, old: Option<&Work>) -> Result<Work> {
        self.check(target, self.build(target, old)?, old)
    }

    fn build(&self, target: &Target<'_>, old: Option<&Work>) -> Result<Work> {
        target.blueprint.build(&target.id.cluster, old, &self.args.options)
    }

    fn check(&self, target: &Target<'_>, work: Work, old: Option<&Work>) -> Result<Work> {
        if self.args.validate {
            let mut refused = false;
            for finding in
                admission::summarize(&findings(&work, old, &self.args.limit.into(), &self.schemas))
            {
                refused |= finding.is_error();
                terminal::mute_warning(&finding.as_warning());
                target.blueprint.diagnose(finding).tell();
            }
            ensure!(!refused, "the work has errors, so nothing was sent");
        }
        if let Some(fault) = work.fault().filter(|_| work.metadata.name.is_none()) {
            bail!("the work cannot be decoded: {fault}");
        }
        Ok(work)
    }
}

/// The hub's schema may be newer than ours, so what it has already accepted is no fault.
fn findings(work: &Work, old: Option<&Work>, limits: &Limits, schemas: &Schemas) -> Vec<Violation> {
    let is_schema = |finding: &Violation| {
        matches!(
            finding.rule,
            Rule::Work(
                Code::SchemaUnknownField | Code::SchemaInvalidValue | Code::SchemaMissingField
            )
        )
    };
    let mut findings =
        admission::inspect_document(work.json(), old.map(Work::json), limits, schemas);
    if let Some(old) = old.filter(|_| findings.iter().any(is_schema)) {
        let accepted = admission::lint(old.json(), None, limits);
        findings.retain(|finding| {
            !is_schema(finding) || accepted.iter().all(|other| other.message != finding.message)
        });
    }
    findings
}
