//! All that one target is to get: its work, that work's parts, and its Secrets on the hub.

use anyhow::{Context, Result, bail};
use kube::ResourceExt;
use kubework_rules::admission::Carrier;

use super::{Draft, IfExists, Target, layout, moves, release, secrets};
use crate::hub::{self, Hub, HubError, HubSecrets, Layout, Work};
use crate::state::revision;

/// What the hub has for a target.
#[derive(Default)]
pub(super) struct Stored {
    pub work: Option<Work>,
    pub secrets: HubSecrets,
}

/// Its works are packed, since a command holds a plan for every cluster.
pub(crate) struct Plan<'a> {
    pub target: &'a Target<'a>,
    pub(super) old: Stored,
    pub layout: Layout,
    pub(super) secrets: HubSecrets,
}

impl<'a> Plan<'a> {
    /// Stands for a plan that is too large to keep, and is made again when it is sent.
    pub(super) fn deferred(target: &'a Target<'a>) -> Self {
        let layout = Layout { parts: Vec::new(), surplus: Vec::new() };
        Self { target, old: Stored::default(), layout, secrets: HubSecrets::default() }
    }

    pub(super) fn is_deferred(&self) -> bool {
        self.layout.parts.is_empty()
    }

    /// The work as the hub has it.
    pub fn old(&self) -> Option<Work> {
        self.old.work.clone()
    }

    /// The work as it is to be sent.
    pub fn work(&self) -> Work {
        Work::join(self.layout.parts.clone()).unwrap_or_else(|| self.layout.parts[0].clone())
    }

    /// The work before and `after`, with the data of its Secrets.
    pub fn with_data(&self, after: &Work) -> (Option<Work>, Work) {
        let old = self.old().map(|old| secrets::filled(&old, &self.old.secrets));
        (old, secrets::filled(after, &self.secrets))
    }

    /// Whether the data that goes by this reference is not on the hub yet.
    pub fn writes_secret(&self, name: &str) -> bool {
        self.secrets.0.get(name).is_some_and(|new| self.old.secrets.0.get(name) != Some(new))
    }

    /// Its parts as an agent can try them one by one, before anything is stored.
    pub fn trials(&self) -> impl Iterator<Item = Work> {
        let alone = |json: &mut _| {
            super::json::remove(json, &["metadata", "annotations", kubework_api::parts::ANNOTATION])
        };
        self.layout
            .parts
            .iter()
            .map(move |part| secrets::of_any_revision(&part.clone()).edited(alone))
    }

    /// Sends it, and gives the work that the hub then has.
    pub async fn store(&self, hub: &Hub, dry_run: bool) -> Result<Work> {
        let (old, (before, after)) = (self.old.work.as_ref(), (&self.old.secrets, &self.secrets));
        let store = async |dry_run| {
            hub.store_layout(&self.layout, old, dry_run).await.map(|it| it.packed())
        };
        if dry_run {
            return store(true).await;
        }
        // New data goes first, so that no pod starts with the old. The agent waits for the work that names it.
        let owner = old.filter(|old| old.uid().is_some());
        if let Some(owner) = owner {
            if after.0.keys().any(|name| self.writes_secret(name)) {
                store(true).await?;
            }
            hub.store_secrets(owner, before, after).await?;
        }
        let stored = store(false).await?;
        if owner.is_none() {
            hub.store_secrets(&stored, before, after).await?;
        }
        hub.prune_secrets(&stored, before, after).await?;
        Ok(stored)
    }
}

impl Draft {
    /// What the hub has that this command would update.
    pub(super) async fn existing(&self, hub: &Hub, target: &Target<'_>) -> Result<Stored> {
        let work = match hub.find(&target.id).await {
            Err(HubError::Forbidden(_)) if self.if_exists == IfExists::Fail => None,
            found => found?.map(|it| it.packed()),
        };
        match &work {
            Some(old) if old.is_deleting() && !old.stored().iter().all(Work::is_deleting) => {
                bail!(
                    "its part 0 has been deleted; `kubectl work delete` takes the rest, and with --orphan keeps the objects for a new work"
                )
            }
            Some(old) if old.is_deleting() => {
                bail!("the work is being deleted; see `kubectl work describe`")
            }
            None if !target.blueprint.has_manifests() => {
                bail!("there is no such work to change; give its manifests with -f")
            }
            // Laid out anew, it would lose the objects of a part that never arrived.
            Some(old)
                if !target.blueprint.has_manifests()
                    && let Some(gap) = old.gap() =>
            {
                bail!(
                    "{gap}, since a command was interrupted; run that again, or apply the work's manifests"
                )
            }
            _ => {}
        }
        if self.carrier == Carrier::Work {
            work.iter().for_each(crate::state::diagnosis::warn_if_of_a_set);
        }
        let has_secrets = work.as_ref().is_some_and(secrets::are_moved)
            || self.args.options.secrets_by_reference.is_some();
        let secrets = if has_secrets {
            hub.secrets_of(&target.id).await.context("cannot read the work's Secrets on the hub")?
        } else {
            HubSecrets::default()
        };
        let stored = Stored { work, secrets };
        if self.if_exists == IfExists::Fail
            && stored.work.is_some()
            && !self.was_interrupted(target, &stored)?
        {
            bail!("the work already exists; `kubectl work apply` updates it");
        }
        Ok(stored)
    }

    /// Whether the hub has only a beginning of the work, such as an interrupted `create` leaves.
    fn was_interrupted(&self, target: &Target<'_>, stored: &Stored) -> Result<bool> {
        let (Some(old), new) = self.build_on(target, stored)? else { return Ok(false) };
        let listed = |work: &Work| {
            std::collections::BTreeSet::from_iter(
                work.manifests().iter().map(kubework_rules::split::Key::of_json),
            )
        };
        Ok(release::is_unfinished(&old) && listed(&old).is_subset(&listed(&new)))
    }

    /// The stored work with the data of its Secrets, and the draft laid over that.
    pub(super) fn build_on(
        &self,
        target: &Target<'_>,
        stored: &Stored,
    ) -> Result<(Option<Work>, Work)> {
        let old = stored.work.clone().map(|old| secrets::filled(&old, &stored.secrets));
        let new = self.build(target, old.as_ref())?;
        Ok((old, new))
    }

    /// How to send `work`, which has the data of its Secrets.
    pub(super) fn plan<'a>(
        &self,
        target: &'a Target<'a>,
        old: Stored,
        work: &Work,
    ) -> Result<Plan<'a>> {
        let (work, secrets) = secrets::emptied(work, &old.secrets);
        let layout = layout::of(&work, old.work.as_ref(), self.args.limit.manifest_limit)?;
        Ok(Plan { target, old, layout, secrets })
    }

    /// Reads the hub's work, lays the draft over it and checks the result.
    pub(crate) async fn plan_afresh<'a>(
        &self,
        hub: &Hub,
        target: &'a Target<'a>,
    ) -> Result<Plan<'a>> {
        let stored = self.existing(hub, target).await?;
        let (old, new) = self.build_on(target, &stored)?;
        self.check(target, &new, old.as_ref())?;
        drop(old);
        self.plan(target, stored, &new)
    }

    /// Stores the work with all that it is to gain, and still with what it is to lose.
    pub(super) async fn store_gains(
        &self,
        hub: &Hub,
        target: &Target<'_>,
        dry_run: bool,
    ) -> Result<()> {
        let store = async || {
            let stored = self.existing(hub, target).await?;
            let (old, new) = self.build_on(target, &stored)?;
            let both = old.map(|old| moves::with_gains_only(&old, &new)).unwrap_or(new);
            self.plan(target, stored, &both)?.store(hub, dry_run).await.map(drop)
        };
        let what =
            "cannot store the work with both the objects that it gains and those that it loses";
        hub::retry_on_conflict(store).await.context(what)
    }

    /// Reads the hub's work, lays the draft over it and stores the result, until nobody else has
    /// written in between. Gives the work before and after.
    pub async fn store_afresh(
        &self,
        hub: &Hub,
        target: &Target<'_>,
        dry_run: bool,
    ) -> Result<(Option<Work>, Work)> {
        hub::retry_on_conflict(async || {
            let plan = self.plan_afresh(hub, target).await?;
            Ok((plan.old(), plan.store(hub, dry_run).await?))
        })
        .await
    }
}

/// Whether two forms of a work say the same.
pub(super) fn is_unchanged(old: &Work, new: &Work) -> bool {
    let sorted = |work: &Work| {
        std::collections::BTreeSet::from_iter(work.manifests().iter().map(revision::digest))
    };
    let has_same_manifests = if old.may_have_parts() {
        sorted(old) == sorted(new)
    } else {
        old.manifests() == new.manifests()
    };
    has_same_manifests
        && old.gap().is_none()
        && crate::state::changes::settings(old) == crate::state::changes::settings(new)
}
