//! A draft as the template of a replica set.
//!
//! It is built and checked as a work, so that every input and option of `apply` means the same.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use kube::{Resource, ResourceExt};
use kubework_api::fleet::options::{self, DATA_SECRETS, PART_SECRETS, SOURCE_KEYS, SetOptions};
use kubework_api::names::{INSTALLED_ANNOTATION, REPLICA_SET_LABEL};
use kubework_api::options::PREFIX;
use kubework_api::parts;
use kubework_api::secrets::Reference;
use kubework_rules::admission::Carrier;
use kubework_rules::template::{self, PART_KEY, Template};
use serde_json::{Value, json};

use super::hooks::{self, Event};
use super::plan::{Plan, Stored};
use super::{AuthorArgs, Draft, IfExists, Target, secrets};
use crate::hub::{Hub, HubSecret, Work, WorkId};
use crate::render::terminal;
use crate::state::changes::{self, Change};
use crate::state::{diagnosis, objects, revision};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// All that a set says of its works.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Content {
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub template: Value,
    /// The data of the Secrets beside the set that it names.
    pub secrets: BTreeMap<String, Value>,
}

/// What a set's content is made from, besides the input.
pub(crate) enum Basis<'a> {
    Nothing,
    Set(&'a Content),
    /// A work that is taken over.
    Work(&'a WorkId),
}

/// A set's new content, and the whole of it as a work with its Secrets' data, before and after.
pub(crate) struct Composed {
    pub content: Content,
    pub before: Option<Work>,
    pub after: Work,
    /// `after` with its Secrets' data spelt as it is in `before`, once it is stored.
    pub stored: Work,
}

impl Content {
    /// The manifests of the parts after the first.
    fn more(&self) -> Result<BTreeMap<usize, Vec<Value>>> {
        let part = |(number, name): (usize, String)| {
            let json = self.secrets.get(&name).and_then(|data| data[PART_KEY].as_str());
            let json = json.with_context(|| {
                format!("the set's Secret {name} is missing; give its manifests again")
            })?;
            Ok((number, serde_json::from_slice(&BASE64_STANDARD.decode(json)?)?))
        };
        SetOptions::parse(&self.annotations)?.part_secrets.into_iter().map(part).collect()
    }

    /// As the hub's controller reads it.
    pub fn template(&self) -> Result<Template> {
        Template::new(self.template.clone(), self.more()?).map_err(anyhow::Error::msg)
    }

    /// The whole of it as a work, with references in place of data.
    pub fn as_work(&self, name: &str) -> Result<Work> {
        self.stored(name, true)?.work.context("the set has no manifests")
    }

    /// As if it were a work on the hub. What is in a lost Secret is left out if the input replaces it anyway.
    fn stored(&self, name: &str, needs_all: bool) -> Result<Stored> {
        if let Some(lost) = SetOptions::parse(&self.annotations)?
            .secrets()
            .find(|it| needs_all && !self.secrets.contains_key(*it))
        {
            bail!("the set's Secret {lost} is missing; give its manifests again");
        }
        let mut shares = self
            .more()
            .or_else(|error| if needs_all { Err(error) } else { Ok(BTreeMap::new()) })?;
        shares.insert(
            0,
            self.template["workload"]["manifests"].as_array().cloned().unwrap_or_default(),
        );
        let (mut labels, mut annotations) = (self.labels.clone(), self.annotations.clone());
        annotations.retain(|key, _| !SOURCE_KEYS.contains(&&**key));
        if shares.len() > 1 {
            labels.insert(parts::LABEL.to_owned(), parts::label_value(name));
            annotations.insert(
                parts::ANNOTATION.to_owned(),
                parts::annotation("set", shares.keys().copied()),
            );
        }
        let mut stored = Stored::default();
        for reference in shares[&0].iter().filter_map(Reference::of) {
            let data = reference.source_name().and_then(|it| self.secrets.get(&it)).cloned();
            let secret = data.zip(reference.revision).map(|(data, revision)| HubSecret {
                data,
                revision,
                owner: None,
            });
            stored.secrets.0.extend(secret.map(|it| (reference.name, it)));
        }
        let part = |(number, manifests)| {
            let metadata = json!({"name": parts::name(name, number), "labels": labels, "annotations": annotations});
            let mut work = json!({"apiVersion": Work::api_version(&()), "kind": Work::kind(&()), "metadata": metadata, "spec": self.template});
            work["spec"]["workload"] = json!({"manifests": manifests});
            Work::from(work)
        };
        stored.work = Work::join(shares.into_iter().map(part).collect());
        Ok(stored)
    }

    fn of(plan: &Plan<'_>) -> Self {
        let first = &plan.layout.parts[0];
        let mut shares = BTreeMap::from_iter(
            plan.layout.parts.iter().map(|it| (it.number(), it.manifests().to_vec())),
        );
        let mut content = Self {
            labels: first.labels().clone(),
            annotations: first.annotations().clone(),
            template: first.json()["spec"].clone(),
            ..Self::default()
        };
        content.labels.remove(parts::LABEL);
        content.annotations.remove(parts::ANNOTATION);
        // Admission reviews the references in a template alone.
        let is_reference = |it: &mut Value| Reference::all_in(it).next().is_some();
        if shares.len() > 1 {
            let mut references = Vec::from_iter(
                shares.values_mut().flat_map(|all| all.extract_if(.., is_reference)),
            );
            references.sort_by_key(kubework_rules::split::Key::of_json);
            shares.entry(0).or_default().extend(references);
        }
        let own = shares.remove(&0).unwrap_or_default();
        let sources = own
            .iter()
            .filter_map(Reference::of)
            .filter_map(|it| Some((it.source_name()?, plan.secrets.0.get(&it.name)?.data.clone())));
        content.secrets.extend(sources);
        let (data_secrets, mut part_secrets) =
            (Vec::from_iter(content.secrets.keys().cloned()), Vec::new());
        content.template["workload"] = json!({"manifests": own});
        for (number, manifests) in shares
            .into_iter()
            .filter(|(_, it)| !it.is_empty())
            .map(|(number, it)| (number, Value::from(it)))
        {
            let name = template::part_secret(&plan.target.id.name, &manifests);
            part_secrets.push(format!("{number}={name}"));
            content
                .secrets
                .insert(name, json!({PART_KEY: BASE64_STANDARD.encode(manifests.to_string())}));
        }
        let lists = [(DATA_SECRETS, data_secrets), (PART_SECRETS, part_secrets)]
            .into_iter()
            .filter(|(_, it)| !it.is_empty());
        content.annotations.extend(lists.map(|(key, names)| (key.to_owned(), names.join(","))));
        content
    }
}

impl AuthorArgs {
    /// The first argument, which the command has declared in its own way.
    pub(crate) fn argument(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Reads the input for the set of this name. `is_installed` says that a cluster has run its install hooks.
    pub(crate) fn read_for_set(mut self, name: &str, is_installed: bool) -> Result<Draft> {
        ensure!(
            !self.options.suspend,
            "a set cannot be suspended; `kubectl work rollout pause` stops its roll-out"
        );
        ensure!(
            self.options.ttl.is_none(),
            "a set's works have no TTL, since it would make them again"
        );
        (self.name, self.options.hooks_have_run) = (Some(name.to_owned()), is_installed);
        let draft = Draft { carrier: Carrier::ReplicaSet, ..self.read(IfExists::Update)? };
        if let Some(set) = draft
            .blueprints
            .iter()
            .flat_map(|it| it.documents())
            .find(|it| it.value["kind"] == "ManifestWorkReplicaSet")
        {
            bail!(
                "{}: this is a set, and not an application's manifest; `kubectl apply` sends it to the hub",
                set.locate(&[])
            );
        }
        Ok(draft)
    }
}

impl Draft {
    /// Lays the draft over what is there, and checks the result.
    pub(crate) async fn compose_set(&self, hub: &Hub, basis: Basis<'_>) -> Result<Composed> {
        let target = self.only_target(None)?;
        let stored = match basis {
            Basis::Nothing => Stored::default(),
            Basis::Set(content) => {
                content.stored(&target.id.name, !target.blueprint.has_manifests())?
            }
            Basis::Work(id) => self.existing(hub, &self.only_target(Some(id))?).await?,
        };
        let (before, after) = self.build_on(&target, &stored)?;
        self.check(&target, &after, before.as_ref())?;
        let plan = self.plan(&target, stored, &after)?;
        let (mut content, (_, stored)) = (Content::of(&plan), plan.with_data(&plan.work()));
        if matches!(basis, Basis::Work(_)) {
            content
                .annotations
                .retain(|key, _| !key.starts_with(PREFIX) || options::is_revised(key));
            content.labels.remove(REPLICA_SET_LABEL);
        }
        // That copy has the data of the Secrets.
        if matches!(basis, Basis::Work(_)) || secrets::are_moved(&after) {
            content.annotations.remove(LAST_APPLIED);
        }
        if matches!(basis, Basis::Set(_))
            && secrets::are_moved(&after)
            && before.as_ref().is_some_and(|it| !secrets::are_moved(it))
        {
            terminal::warn(
                "the set's earlier WorkRevisions still hold the data of its Secrets; delete those when the roll-out is done",
            );
        }
        content.template()?;
        let is_install_only =
            |it: &&Value| hooks::is_due(it, Event::Install) && !hooks::is_due(it, Event::Upgrade);
        let install_only = Vec::from_iter(
            target
                .blueprint
                .documents()
                .iter()
                .map(|it| &it.value)
                .filter(is_install_only)
                .map(hooks::name),
        );
        if !install_only.is_empty() && !self.args.options.no_hooks {
            terminal::warn(&format!(
                "a cluster that joins after the first upgrade runs no install hook: {}",
                objects::list(install_only)
            ));
        }
        Ok(Composed { content, before, after, stored })
    }

    /// Refuses to give one template to a work that has values or options of its own, which would be lost. Says what
    /// becomes of the objects that only the work has.
    pub(crate) async fn check_alike(
        &self,
        hub: &Hub,
        id: &WorkId,
        template: &Work,
    ) -> Result<Vec<Change>> {
        let target = self.only_target(Some(id))?;
        let (old, own) = self.build_on(&target, &self.existing(hub, &target).await?)?;
        ensure!(!diagnosis::is_suspended(&own), "it is suspended; `kubectl work resume` it first");
        let stated = |work: &Work| {
            let mut work = work.json().clone();
            kubework_rules::admission::default(&mut work);
            let manifests = work["spec"]["workload"]["manifests"].take();
            let lasting = manifests.as_array().into_iter().flatten().filter(|it| !runs_once(it));
            let mut all =
                BTreeSet::from_iter(lasting.map(|it| (hooks::name(it), revision::digest(it))));
            let annotations = work["metadata"]["annotations"].as_object().into_iter().flatten();
            let options = Vec::from_iter(
                annotations
                    .filter(|(key, _)| options::is_revised(key) && *key != INSTALLED_ANNOTATION),
            );
            all.insert((
                "its options".to_owned(),
                revision::digest(&json!([work["spec"], options])),
            ));
            all
        };
        if let Some((what, _)) = stated(&own).symmetric_difference(&stated(template)).next() {
            bail!(
                "it differs from the set in {what}, and that would be overwritten; `kubectl work apply` can make them alike first"
            );
        }
        let rerun = hooks_to_run(&own, template);
        if !rerun.is_empty() {
            terminal::warn(&format!(
                "on a work that is taken over, these hooks will run again: {}",
                objects::list(rerun)
            ));
        }
        Ok(old
            .iter()
            .flat_map(|old| changes::removals(old, template, &Default::default()))
            .map(|(_, it)| it)
            .collect())
    }

    fn only_target(&self, id: Option<&WorkId>) -> Result<Target<'_>> {
        let [blueprint] = &self.blueprints[..] else {
            bail!("a set is made of one work, and the input holds several")
        };
        Ok(Target {
            id: id.cloned().unwrap_or_else(|| WorkId::new("", blueprint.name())),
            blueprint,
        })
    }
}

fn runs_once(manifest: &Value) -> bool {
    hooks::is_hook(manifest) && (manifest["kind"] == "Job" || manifest["kind"] == "Pod")
}

/// The hooks that run when a cluster goes from one work to the other.
pub(crate) fn hooks_to_run(from: &Work, to: &Work) -> Vec<String> {
    to.manifests()
        .iter()
        .filter(|it| runs_once(it) && !from.manifests().contains(it))
        .map(hooks::name)
        .collect()
}
