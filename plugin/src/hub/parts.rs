//! Storing a work as parts, in an order in which any request may be the last.
//!
//! An object that moves is in its new part before it leaves the old one. kubework's agent writes and prunes
//! nothing while the parts are of different revisions.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::StreamExt;
use kube::{Resource, ResourceExt};
use kubework_api::conditions::{self, APPLIED, READY};
use kubework_api::parts;
use kubework_rules::split::Key;
use serde_json::json;

use super::{Change, Hub, HubError, Work};
use crate::state::objects;

/// How long Open Cluster Management's agent gets to take an object over.
const HANDOVER: Duration = Duration::from_secs(120);

/// What the hub is to store for one work.
pub(crate) struct Layout {
    /// The work, or its parts. Each that is already stored has its resource version.
    pub parts: Vec<Work>,
    /// The stored parts that it no longer needs, under its new delete option.
    pub surplus: Vec<Work>,
}

impl Hub {
    /// Stores a work in place of `old`, and gives it. It fails with a conflict if another author has written.
    pub(crate) async fn store_layout(
        &self,
        layout: &Layout,
        old: Option<&Work>,
        dry_run: bool,
    ) -> Result<Work> {
        let olds = old.map_or(&[][..], Work::stored);
        if let ([only], []) = (&layout.parts[..], &layout.surplus[..]) {
            return Ok(self.store_part(only, olds, dry_run).await?)
                .and_then(|it| Work::join(vec![it]).context("nothing was stored"));
        }
        let mut olds = olds.to_vec();
        if let Some(first) = olds.first_mut().filter(|it| !it.may_have_parts() && !dry_run) {
            let label = json!({parts::LABEL: parts::label_value(&first.id().name)});
            self.patch(&first.id(), &json!({"metadata": {"labels": label, "resourceVersion": first.resource_version()}})).await?;
        }
        let keys = |work: &Work| {
            HashSet::<_>::from_iter(work.clone().manifests().iter().map(Key::of_json))
        };
        let staying = HashSet::<_>::from_iter(layout.parts.iter().flat_map(keys));
        let moving_from = |old: &Work| {
            let kept =
                layout.parts.iter().find(|new| new.id() == old.id()).map(keys).unwrap_or_default();
            Vec::from_iter(
                keys(old).into_iter().filter(|key| staying.contains(key) && !kept.contains(key)),
            )
        };
        let (mut moving, mut losers) = (HashSet::new(), Vec::new());
        for (old, keys) in
            olds.iter().map(|old| (old, moving_from(old))).filter(|(_, keys)| !keys.is_empty())
        {
            moving.extend(keys);
            losers.push(old.id());
        }
        let (last, first): (Vec<_>, Vec<_>) =
            layout.parts.iter().partition(|new| losers.contains(&new.id()));
        let needs_handover = !dry_run
            && old.cloned().is_some_and(|old| {
                old.condition(APPLIED).is_some() && old.condition(READY).is_none()
            });

        let mut stored = Vec::new();
        for part in first {
            stored.push(self.store_part(part, &olds, dry_run).await?);
        }
        for part in stored.iter().filter(|it| needs_handover && !keys(it).is_disjoint(&moving)) {
            self.await_applied(part, &moving).await?;
        }
        for part in last {
            stored.push(self.store_part(part, &olds, dry_run).await?);
        }
        for part in layout.surplus.iter().filter(|_| !dry_run) {
            let updated = self.store_part(part, &olds, false).await?;
            if needs_handover && updated.meta().generation != part.meta().generation {
                self.await_applied(&updated, &keys(&updated)).await?;
            }
            self.delete(&updated).await?;
        }
        Work::join(stored).context("nothing was stored")
    }

    /// The agent's writes to a status and a finalizer are no conflict.
    async fn store_part(
        &self,
        part: &Work,
        olds: &[Work],
        dry_run: bool,
    ) -> Result<Work, HubError> {
        let authored = |work: &Work| {
            let mut labels = work.labels().clone();
            labels.remove(parts::LABEL);
            (work.uid(), work.meta().generation, labels, work.annotations().clone())
        };
        let (old, mut part) = (olds.iter().find(|old| old.id() == part.id()), part.clone());
        loop {
            let conflict = match self.store(&part, dry_run).await {
                Err(conflict @ HubError::Conflict(_)) => conflict,
                outcome => return outcome,
            };
            let live = self.find_stored(&part.id()).await?;
            let is_as_read = |live: &Work| {
                old.map(authored) == Some(authored(live))
                    && live.resource_version() != part.resource_version()
            };
            let Some(live) = live.filter(is_as_read) else { return Err(conflict) };
            let finalizers = Vec::from_iter(
                live.finalizers()
                    .iter()
                    .chain(part.finalizers().iter().filter(|it| {
                        !live.finalizers().contains(it)
                            && old.is_some_and(|old| !old.finalizers().contains(it))
                    }))
                    .cloned(),
            );
            part = part.edited(|json| {
                json["metadata"]["resourceVersion"] = live.resource_version().into();
                json["metadata"]["finalizers"] = finalizers.into();
            });
        }
    }

    /// Open Cluster Management's agent deletes an object that leaves one work before another has applied it.
    async fn await_applied(&self, part: &Work, wanted: &HashSet<Key>) -> Result<()> {
        let is_done = |work: &Work| {
            let is_applied = |object: &objects::Object<'_>| {
                object
                    .status
                    .and_then(|it| conditions::find(&it.conditions, APPLIED))
                    .is_some_and(|it| it.is_true())
            };
            work.current_condition(APPLIED).is_some()
                && objects::of(work)
                    .iter()
                    .all(|it| is_applied(it) || !wanted.contains(&Key::of(it.manifest)))
        };
        let id = part.id();
        let config =
            kube::runtime::watcher::Config::default().fields(&format!("metadata.name={}", id.name));
        let arrival = async {
            let mut changes = self.watch(Some(&id.cluster), config);
            while let Some(change) = changes.next().await {
                match change? {
                    Change::Listed(all) if all.iter().any(is_done) => break,
                    Change::Updated(work) if is_done(&work) => break,
                    _ => {}
                }
            }
            anyhow::Ok(())
        };
        tokio::time::timeout(HANDOVER, arrival).await.ok().with_context(|| {
            format!("the agent has not applied the part {} within {HANDOVER:?}, so the rest is not sent; nothing is lost, and the same command goes on from here", id.name)
        })?
    }
}
