//! `kubectl work addon create`.

use anyhow::{Result, bail, ensure};
use kube::ResourceExt;
use kubework_api::addon::TemplatedAddOn;

use super::WriteArgs;
use super::definition::DefinitionArgs;
use crate::addons::{self, AddOnHandle};
use crate::hub::{Hub, Optional, TargetArgs, retry_on_conflict};
use crate::render::data::Format;
use crate::render::terminal;

/// Define an add-on from manifests whose strings are Jinja templates
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl work addon create greeter -f examples/addon/ --set greeting=Hello
  kubectl work addon create greeter -f examples/addon/ --install-on env=prod --overwrite --wait")]
pub struct Args {
    /// The add-on's name
    #[arg(value_name = "ADDON", value_parser = super::name)]
    name: String,
    #[command(flatten)]
    definition: DefinitionArgs,
    /// If it exists, replace its manifests, and change what the other flags mention
    #[arg(long)]
    overwrite: bool,
    /// Print the definition as yaml or json, and send nothing
    #[arg(short, long, value_name = "FORMAT", conflicts_with = "wait")]
    output: Option<Format>,
    #[command(flatten)]
    write: WriteArgs,
}

impl Args {
    pub(super) async fn run(self, hub: &Hub, targets: &TargetArgs) -> Result<()> {
        ensure!(
            targets.is_empty(),
            "an add-on is defined for the whole hub; use --install-on, or `kubectl work addon enable`"
        );
        let (name, manifests) = (&self.name, self.definition.read()?);
        let define =
            |old: Option<&TemplatedAddOn>| self.definition.define(name, old, Some(&manifests));
        if let Some(format) = self.output {
            terminal::print(&format.one(&serde_json::to_value(define(None)?)?)?);
            return Ok(());
        }
        let (handle, params) = (AddOnHandle { hub, name }, self.write.params());
        let api = handle.api::<TemplatedAddOn>();
        let outcome = retry_on_conflict(async || {
            match hub.call(api.get(name)).await.optional()? {
                Some(old) if old.metadata.deletion_timestamp.is_some() => {
                    bail!("the add-on {name} is still being deleted")
                }
                Some(_) if !self.overwrite => {
                    bail!("the add-on {name} exists; --overwrite changes it")
                }
                Some(old) => {
                    let new = hub.call(api.replace(name, &params, &define(Some(&old))?)).await?;
                    let is_same = (&new.spec, new.annotations()) == (&old.spec, old.annotations());
                    Ok(if is_same { Outcome::Unchanged } else { Outcome::Configured })
                }
                None => {
                    ensure!(
                        handle.hub_wide().await?.is_none(),
                        "the hub has an add-on named {name} that is not a templated one; choose another name"
                    );
                    hub.call(api.create(&params, &define(None)?)).await?;
                    Ok(Outcome::Created)
                }
            }
        });
        let outcome = outcome.await?;
        let word = format!("{outcome:?}").to_lowercase();
        terminal::println(&format!("{name} {word}{}", self.write.remark()));
        if let Some(timeout) = self.write.timeout() {
            return addons::follow(handle, None, timeout, |_| Ok(())).await;
        }
        // So that a `kubectl wait` on the next line cannot pass on the earlier revision.
        if matches!(outcome, Outcome::Configured)
            && !self.write.dry_run
            && let Err(error) = addons::await_notice(handle).await
        {
            terminal::warn(&format!(
                "the statuses of {name} may still be those of its earlier revision: {error:#}"
            ));
        }
        Ok(())
    }
}

#[derive(Debug)]
enum Outcome {
    Created,
    Configured,
    Unchanged,
}
