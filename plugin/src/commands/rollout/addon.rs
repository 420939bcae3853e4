//! `kubectl work rollout`, for an add-on.

use anyhow::{Context, Result, bail, ensure};
use kube::ResourceExt;
use kube::api::{ListParams, Patch, PatchParams, PostParams};
use kubework_addon::inspect;
use kubework_addon::template::Revision;
use kubework_api::addon::names::NAME_LABEL;
use kubework_api::addon::{AddOnRevision, ClusterManagementAddOn, TemplatedAddOn};
use kubework_api::fleet::options::{APPROVED, PAUSED, SetOptions};
use serde_json::json;

use super::Command;
use super::history::{Entry, UndoArgs};
use crate::addons::{self, AddOnHandle, Survey, Verdict};
use crate::commands::addon::list;
use crate::hub::{FIELD_MANAGER, retry_on_conflict};
use crate::render::data::Format;
use crate::render::{rollout, terminal};

pub async fn run(command: &Command, handle: AddOnHandle<'_>) -> Result<()> {
    let name = handle.name;
    match command {
        Command::Status { output, follow, .. } => {
            addons::follow(handle, None, follow.timeout, |it| print_status(it, *output)).await
        }
        Command::Pause(_) | Command::Resume(_) => {
            let pauses = matches!(command, Command::Pause(_));
            steerable(&handle.survey(None).await?)?;
            annotate(handle, PAUSED, pauses.then_some("true")).await?;
            terminal::println(&format!("{name} {}", if pauses { "paused" } else { "resumed" }));
            Ok(())
        }
        Command::Approve(args) => {
            let survey = addons::await_notice(handle).await?;
            let hub_wide = steerable(&survey)?;
            let report = inspect::last_report(hub_wide).unwrap_or_default();
            let (approved, what) =
                args.approve(&SetOptions::parse(hub_wide.annotations())?, &report)?;
            annotate(handle, APPROVED, Some(&approved)).await?;
            terminal::println(&format!("{name}: approved {what}"));
            Ok(())
        }
        Command::History(args) => args.print(&history(handle).await?),
        Command::Undo(args) => undo(handle, args).await,
        _ => bail!(
            "`kubectl delete templatedaddon` or `kubectl delete clustermanagementaddon` removes an add-on"
        ),
    }
}

fn print_status(survey: &Survey, format: Option<Format>) -> Result<()> {
    let report = survey.steering().and(survey.hub_wide.as_ref()).and_then(inspect::last_report);
    let (stage, message) = match survey.verdict() {
        Verdict::Done(message) => ("Succeeded", message),
        Verdict::Pending(message) => ("Progressing", message),
        Verdict::Failed(message) => ("Error", message),
    };
    terminal::print(&match format {
        Some(format) => {
            format.one(&json!({"stage": stage, "message": message, "report": report}))?
        }
        None if report.is_some() || survey.addons.is_empty() => rollout::of_report(report),
        None => list::table_of(survey.addons.iter().map(list::row).collect()),
    });
    Ok(())
}

fn steerable(survey: &Survey) -> Result<&ClusterManagementAddOn> {
    let hub_wide = survey.hub_wide.as_ref().filter(|it| it.has_placements());
    let hub_wide = hub_wide.context(
        "only a roll-out by placements can be steered, and its installStrategy has none",
    )?;
    ensure!(
        survey.is_ours(),
        "kubework's manager does not roll this add-on out, and no other heeds a pause or an approval"
    );
    Ok(hub_wide)
}

async fn annotate(handle: AddOnHandle<'_>, key: &str, value: Option<&str>) -> Result<()> {
    let params =
        PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PatchParams::default() };
    let patch = Patch::Merge(json!({"metadata": {"annotations": {key: value}}}));
    handle
        .hub
        .call(handle.api::<ClusterManagementAddOn>().patch(handle.name, &params, &patch))
        .await?;
    addons::await_notice(handle).await.map(drop)
}

/// The template, and its revisions, oldest first.
async fn revisions(
    handle: AddOnHandle<'_>,
) -> Result<(TemplatedAddOn, Vec<(AddOnRevision, Revision)>)> {
    let template = handle.template().await?.with_context(|| {
        format!("only a TemplatedAddOn has a history, and there is none named {}", handle.name)
    })?;
    let own = ListParams::default().labels(&format!("{NAME_LABEL}={}", handle.name));
    let mut all = handle.hub.list(&handle.api::<AddOnRevision>(), own).await?;
    all.retain(|it| {
        it.owner_references().iter().any(|it| Some(&it.uid) == template.metadata.uid.as_ref())
    });
    all.sort_by_key(|it| it.spec.number);
    Ok((template, all.into_iter().map(|it| (it.clone(), Revision::stored(it.spec))).collect()))
}

async fn history(handle: AddOnHandle<'_>) -> Result<Vec<Entry>> {
    let ((template, all), installations) = (revisions(handle).await?, handle.everywhere().await?);
    let present = Revision::of(&template);
    let given = installations
        .iter()
        .flat_map(|it| &it.status)
        .flat_map(|it| &it.config_references)
        .flat_map(|it| &it.desired_config);
    let entry = |(object, revision): &(AddOnRevision, Revision)| Entry {
        number: object.spec.number,
        revision: Revision::name_of(revision.hash()).to_owned(),
        clusters: given.clone().filter(|it| it.spec_hash == revision.hash()).count(),
        creation_timestamp: object.creation_timestamp(),
        current: revision.hash() == present.hash(),
    };
    Ok(all.iter().map(entry).collect())
}

async fn undo(handle: AddOnHandle<'_>, args: &UndoArgs) -> Result<()> {
    let (read, all) = revisions(handle).await?;
    let was = Revision::of(&read);
    let earlier = all.iter().rfind(|(object, it)| match &args.to_revision {
        Some(wanted) => {
            Revision::name_of(it.hash()) == wanted || object.spec.number.to_string() == *wanted
        }
        None => it.hash() != was.hash(),
    });
    let (_, earlier) = earlier
        .context("the add-on has no such revision; see `kubectl work rollout history --addon`")?;
    let (api, params) = (
        handle.api::<TemplatedAddOn>(),
        PostParams { field_manager: Some(FIELD_MANAGER.to_owned()), dry_run: false },
    );
    retry_on_conflict(async || {
        let mut template = handle.hub.call(api.get(handle.name)).await?;
        ensure!(
            template.uid() == read.uid() && Revision::of(&template).hash() == was.hash(),
            "someone has changed the add-on meanwhile; see `kubectl work rollout history --addon`"
        );
        earlier.restore(&mut template);
        Ok(handle.hub.call(api.replace(handle.name, &params, &template)).await?)
    })
    .await?;
    let outcome = if earlier.hash() == was.hash() { "unchanged" } else { "rolled back" };
    terminal::println(&format!(
        "{} {outcome} (revision {})",
        handle.name,
        Revision::name_of(earlier.hash())
    ));
    match args.wait.is_asked() {
        true => {
            addons::follow(handle, None, args.wait.follow.timeout, |it| print_status(it, None))
                .await
        }
        false => addons::await_notice(handle).await.map(drop),
    }
}
