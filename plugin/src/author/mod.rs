//! Makes works from input and options, checks them, and sends them.

mod blueprint;
mod configs;
mod edit;
mod hooks;
mod inherit;
mod json;
mod layout;
mod moves;
mod options;
mod plan;
mod random;
mod release;
mod secrets;
mod set;
mod submit;
#[cfg(test)]
mod tests;

use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use kube::Resource;
use kubework_api::parts;
use kubework_rules::admission::{
    self, Carrier, Code, Limits, Path, Rule, Schemas, Segment, Violation,
};
use kubework_rules::split;
use serde_json::{Value, json};

pub use self::blueprint::Blueprint;
pub(crate) use self::blueprint::add_crds;
pub(crate) use self::inherit::fill_namespaces;
pub(crate) use self::options::OptionArgs;
pub(crate) use self::plan::Plan;
use self::release::Release;
pub(crate) use self::release::has_run_hooks;
pub(crate) use self::set::{Basis, Composed, Content, hooks_to_run};
pub use self::submit::SubmitArgs;
use crate::hub::{Hub, TargetArgs, Work, WorkId, names};
use crate::input::{ChartArgs, InputArgs};
use crate::render::diagnostic::Diagnostic;
use crate::render::terminal;
use crate::state::selector::Selector;

const NO_UPGRADE: &str = "Note: the chart cannot be rendered as an upgrade without a cluster, so its hooks are those of an install.";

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
    chart: ChartArgs,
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
    carrier: Carrier,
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
    /// Only runs some Jobs of a stored work again.
    pub(crate) fn rerun(name: String, jobs: Vec<Selector>) -> Self {
        let mark = jiff::Timestamp::now().as_millisecond().to_string();
        let options = OptionArgs {
            rerun: jobs.into_iter().map(|it| (it, mark.clone())).collect(),
            ..OptionArgs::default()
        };
        let limit = LimitArgs { manifest_limit: Limits::default().manifest_bytes };
        Self {
            name: Some(name),
            validate: false,
            limit,
            input: InputArgs::default(),
            chart: ChartArgs::default(),
            options,
        }
    }

    /// Reads the input.
    pub fn read(self, if_exists: IfExists) -> Result<Draft> {
        let mut documents = Vec::new();
        if !self.input.is_empty() || (if_exists == IfExists::Fail && self.chart.is_empty()) {
            let input = self.input.read()?;
            input.warnings.into_iter().for_each(|warning| Diagnostic::warning(warning).tell());
            documents = input.documents;
        }
        let mut schemas = Schemas::default();
        let blueprints = if self.chart.is_empty() {
            add_crds(&mut schemas, &documents);
            Blueprint::all_of(documents, self.name.as_deref())?
        } else {
            let name =
                self.name.as_deref().context("the work needs a name, as the first argument")?;
            // A default would move every object of a command that forgets the flag.
            let namespace = self
                .options
                .target_namespace
                .as_deref()
                .context("--chart needs --target-namespace, for the release's namespace")?;
            let render =
                |is_upgrade| self.chart.render(name, namespace, is_upgrade).map(|it| it.documents);
            // Many charts refuse an upgrade when they cannot look their passwords up.
            let release = Release::of_chart(
                [render(false)?, render(false)?],
                render(true)
                    .inspect_err(|_| terminal::note_once(NO_UPGRADE.to_owned()))
                    .unwrap_or_default(),
                documents,
            );
            add_crds(&mut schemas, release.documents());
            vec![Blueprint::wrapping(name, release)]
        };
        Ok(Draft { args: self, if_exists, blueprints, schemas, carrier: Carrier::Work })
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
            let own = if flags.is_empty() { blueprint.cluster()? } else { None };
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
        let work = self.build(target, old)?;
        self.check(target, &work, old)?;
        Ok(work)
    }

    fn build(&self, target: &Target<'_>, old: Option<&Work>) -> Result<Work> {
        target.blueprint.build(&target.id.cluster, old, &self.args.options)
    }

    fn check(&self, target: &Target<'_>, work: &Work, old: Option<&Work>) -> Result<()> {
        if self.args.validate {
            let mut refused = false;
            for finding in admission::summarize(&findings(
                self.carrier,
                work,
                old,
                &self.args.limit.into(),
                &self.schemas,
            )) {
                refused |= finding.is_error();
                terminal::mute_warning(&finding.as_warning());
                target.blueprint.diagnose(work, finding).tell();
            }
            ensure!(!refused, "the work has errors, so nothing was sent");
        }
        if work.meta().name.is_none()
            && let Some(fault) = work.fault()
        {
            bail!("the work cannot be decoded: {fault}");
        }
        let (whole, number) = parts::parse_name(&target.id.name);
        let is_plain = old.is_some_and(|old| !old.may_have_parts());
        ensure!(
            number == 0 || is_plain,
            "a name that ends so is kept for a part of the work {whole}"
        );
        Ok(())
    }
}

/// What is wrong with a work that may be stored as parts. The hub's schema may be newer than ours, so what it
/// has already accepted is no fault.
fn findings(
    carrier: Carrier,
    work: &Work,
    old: Option<&Work>,
    limits: &Limits,
    schemas: &Schemas,
) -> Vec<Violation> {
    let is_schema = |finding: &Violation| {
        matches!(
            finding.rule,
            Rule::Work(
                Code::SchemaUnknownField | Code::SchemaInvalidValue | Code::SchemaMissingField
            )
        )
    };
    let mut findings = match carrier {
        Carrier::Work => {
            admission::inspect_document(work.json(), old.map(Work::json), limits, schemas)
        }
        Carrier::ReplicaSet => {
            let all = admission::inspect_document(
                &as_set(work),
                old.map(as_set).as_ref(),
                limits,
                schemas,
            );
            all.into_iter().map(in_work).collect()
        }
    };
    let oversized = work
        .manifests()
        .iter()
        .enumerate()
        .map(|(at, it)| (at, it, split::size(it)))
        .filter(|(.., bytes)| *bytes > limits.manifest_bytes);
    let whole = findings
        .extract_if(.., |it| {
            matches!(it.rule, Rule::Work(Code::ManifestsTooLarge | Code::TooManyManifests))
        })
        .collect::<Vec<_>>();
    for ((at, manifest, bytes), mut finding) in
        oversized.zip(whole.first().into_iter().cycle().cloned())
    {
        finding.message = format!(
            "{} has {bytes} bytes, and the hub takes at most {} in one work",
            hooks::name(manifest),
            limits.manifest_bytes
        );
        (finding.path, finding.fix) = (finding.path.index(at), Some(layout::raising(bytes)));
        findings.push(finding);
    }
    if let Some(old) = old.filter(|_| findings.iter().any(is_schema)) {
        let accepted = admission::lint(old.json(), None, limits);
        findings.retain(|finding| {
            !is_schema(finding) || accepted.iter().all(|other| other.message != finding.message)
        });
    }
    findings
}

/// The set whose template a work stands for.
fn as_set(work: &Work) -> Value {
    let spec =
        json!({"manifestWorkTemplate": work.json()["spec"], "placementRefs": [{"name": "any"}]});
    let metadata =
        json!({"name": work.id().name, "annotations": work.json()["metadata"]["annotations"]});
    json!({"apiVersion": "work.open-cluster-management.io/v1alpha1", "kind": "ManifestWorkReplicaSet", "metadata": metadata, "spec": spec})
}

/// A finding in that set, at its place in the work.
fn in_work(mut finding: Violation) -> Violation {
    finding.path =
        finding.path.segments().iter().fold(Path::default(), |path, segment| match segment {
            Segment::Key(key) if key == "manifestWorkTemplate" && path.segments().len() == 1 => {
                path
            }
            Segment::Key(key) => path.key(key.clone()),
            Segment::Index(index) => path.index(*index),
        });
    finding
}
