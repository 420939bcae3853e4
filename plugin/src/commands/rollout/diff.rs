//! `kubectl work rollout diff`.

use std::collections::BTreeMap;
use std::io;
use std::process::ExitCode;

use anyhow::{Context, Result};
use kube::ResourceExt;
use kubework_api::fleet::names::{REVISION_LABEL, SPEC_DIGEST};
use kubework_api::fleet::options::CONTROL_KEYS;
use kubework_rules::masking::mask_secrets;
use kubework_rules::template;
use serde_json::{Value, json};

use super::proposal::{Proposal, ProposalArgs};
use crate::fleet::{Preview, Set};
use crate::hub::{Hub, HubError, TargetArgs, WorkId, names};
use crate::render::data::Format;
use crate::render::{diff, terminal};
use crate::state::changes::{self, Change};
use crate::state::objects;

/// Show what `rollout apply` would change, and which clusters would change, join or leave
#[derive(clap::Args)]
#[command(after_help = "\
It exits with 0 if nothing would change, 1 if something would, and 2 on an error, such as a value that a cluster lacks.

Examples:
  kubectl work rollout diff shop -f manifests/
  kubectl work rollout diff shop --cluster-selector env=prod,region=eu
  kubectl work rollout diff shop -f manifests/ --show edge-1")]
pub struct Args {
    /// Print the manifests that take values from the cluster, as this one would get them
    #[arg(long, value_name = "CLUSTER", value_parser = names::cluster, conflicts_with = "output")]
    show: Option<String>,
    /// The changes and the clusters, for programs
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    proposal: ProposalArgs,
}

/// What would become of a cluster.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "camelCase")]
enum Fate {
    Change,
    Join,
    Leave,
    LeaveOnReturn,
    Stay,
}

impl Args {
    pub(super) async fn run(self, hub: &Hub, clusters: &TargetArgs) -> Result<ExitCode> {
        let proposal = self.proposal.work_out(hub, clusters).await?;
        let preview = proposal
            .preview
            .as_ref()
            .context("a preview takes the right to list ManagedClusters and their sets")?;
        // The hub's defaults are a part of the revision.
        let new = match proposal.store_set(true, proposal.old.as_ref()).await {
            Err(error) if matches!(error.downcast_ref(), Some(HubError::Forbidden(_))) => {
                let mut set = json!(proposal.new);
                kubework_rules::admission::default(&mut set);
                serde_json::from_value(set)?
            }
            stored => stored?,
        };
        let (changes, fates) =
            (changes_of(&proposal, &new), fates(&proposal, preview, &new).await?);
        if let Some(format) = self.output {
            let changes = Vec::from_iter(
                changes
                    .iter()
                    .map(|it| json!({"change": it.title, "before": it.before, "after": it.after})),
            );
            terminal::print(&format.one(&json!({"changes": changes, "clusters": fates}))?);
        } else if let Some(cluster) = &self.show {
            show(&proposal, preview, cluster)?;
        } else {
            for change in &changes {
                terminal::print_styled(&diff::render_for(
                    &proposal.handle.to_string(),
                    change,
                    terminal::has_colour(&io::stdout()),
                )?);
            }
            for (fate, clusters) in &fates {
                let what = match fate {
                    Fate::Change => "Would change",
                    Fate::Join => "Would join",
                    Fate::Leave => "Would leave, and lose their work",
                    Fate::LeaveOnReturn => "Would leave once they are online",
                    Fate::Stay => "Would stay as they are",
                };
                terminal::println(&format!(
                    "{what} ({}): {}",
                    clusters.len(),
                    objects::list(clusters)
                ));
            }
        }
        Ok(ExitCode::from(u8::from(
            !changes.is_empty() || fates.keys().any(|it| *it != Fate::Stay),
        )))
    }
}

fn changes_of(
    Proposal { old, placement, composed, dropped, .. }: &Proposal<'_>,
    new: &Set,
) -> Vec<Change> {
    let steering = |set: &Set| {
        let options = BTreeMap::from_iter(
            set.annotations().iter().filter(|(key, _)| CONTROL_KEYS.contains(&key.as_str())),
        );
        json!({"options": options, "placementRefs": set.spec.placement_refs})
    };
    let own = placement.own.as_ref().map(|(old, new)| {
        ("the Placement", json!(old.as_ref().map(|it| &it.spec)), json!(new.spec))
    });
    let binding = placement.binding.as_ref().map(|it| ("the binding", Value::Null, json!(it.spec)));
    let around = binding.into_iter().chain(own).chain([(
        "the roll-out's settings",
        json!(old.as_ref().map(steering)),
        steering(new),
    )]);
    let change = |(what, before, after): (&str, Value, Value)| {
        (before != after).then(|| Change {
            title: format!("{} {what}", if before.is_null() { "create" } else { "change" }),
            before,
            after,
        })
    };
    let defaulted = |work: &crate::hub::Work| work.edited(kubework_rules::admission::default);
    let inside = changes::between(
        composed.before.as_ref().map(defaulted).as_ref(),
        &defaulted(&composed.stored),
        &Default::default(),
    );
    let others = dropped.iter().filter(|it| inside.iter().all(|known| known.title != it.title));
    let others = Vec::from_iter(others.map(|it| Change {
        title: it.title.clone(),
        before: it.before.clone(),
        after: Value::Null,
    }));
    around.filter_map(change).chain(inside).chain(others).collect()
}

async fn fates(
    proposal: &Proposal<'_>,
    preview: &Preview,
    new: &Set,
) -> Result<BTreeMap<Fate, Vec<String>>> {
    let mut content = proposal.composed.content.clone();
    content.template = new.spec.manifest_work_template.to_json();
    let (revision, template) =
        (template::revision(&content.template, new.annotations()), content.template()?);
    let mut works = BTreeMap::<_, Vec<_>>::new();
    for work in proposal
        .handle
        .works()
        .await?
        .into_iter()
        .filter(|it| it.metadata.deletion_timestamp.is_none())
    {
        works.entry(work.namespace().unwrap_or_default()).or_default().push(work.metadata);
    }
    let mut fates = BTreeMap::<_, Vec<_>>::new();
    for cluster in preview.selected.keys() {
        let (own, wanted) = (works.remove(cluster), template.digests(preview.cluster(cluster)));
        let Ok(wanted) =
            wanted.inspect_err(|why| terminal::fail(&format!("{cluster} would fail: {why}")))
        else {
            continue;
        };
        let mut is_current = own.as_ref().is_some_and(|it| it.len() == wanted.len());
        for work in own.iter().flatten() {
            let name = work.name.as_deref().unwrap_or_default();
            let digest = wanted.get(&template::part_number(work));
            let noted = work.annotations.as_ref().and_then(|it| it.get(SPEC_DIGEST));
            is_current &=
                work.labels.as_ref().and_then(|it| it.get(REVISION_LABEL)) == Some(&revision);
            if is_current
                && noted
                    != digest
                        .map(|it| format!("{it}@{}", work.generation.unwrap_or_default()))
                        .as_ref()
            {
                let stored = proposal.handle.hub.find_stored(&WorkId::new(cluster, name)).await?;
                is_current =
                    stored.map(|it| template::Digest::of_spec(&it.json()["spec"])).as_ref()
                        == digest;
            }
        }
        let fate = match own {
            None if proposal.taken.iter().all(|it| it.cluster != *cluster) => Fate::Join,
            _ if is_current => Fate::Stay,
            _ => Fate::Change,
        };
        fates.entry(fate).or_default().push(cluster.clone());
    }
    for cluster in works.into_keys() {
        let is_offline = preview.cluster(&cluster).is_some_and(|it| it.offline_since().is_some());
        fates
            .entry(if is_offline { Fate::LeaveOnReturn } else { Fate::Leave })
            .or_default()
            .push(cluster);
    }
    Ok(fates)
}

fn show(proposal: &Proposal<'_>, preview: &Preview, cluster: &str) -> Result<()> {
    let record =
        preview.cluster(cluster).with_context(|| format!("the hub has no cluster {cluster}"))?;
    let specs =
        proposal.composed.content.template()?.render(Some(record)).map_err(anyhow::Error::msg)?;
    let varying = proposal.composed.after.manifests().iter().filter(|it| {
        it["metadata"]["annotations"].get(kubework_api::fleet::options::SET).is_some()
    });
    let varying = Vec::from_iter(varying.map(kubework_rules::split::Key::of_json));
    let manifests =
        specs.values().filter_map(|it| it["workload"]["manifests"].as_array()).flatten();
    let masked = |manifest: &Value| {
        let mut masked = manifest.clone();
        mask_secrets(&mut masked, manifest, "");
        masked
    };
    let shown = Vec::from_iter(
        manifests
            .filter(|it| varying.contains(&kubework_rules::split::Key::of_json(it)))
            .map(masked),
    );
    match shown.is_empty() {
        true => terminal::note("No manifest takes a value from its cluster."),
        false => terminal::print(&Format::Yaml.many(shown)?),
    }
    Ok(())
}
