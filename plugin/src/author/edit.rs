//! Writes the option flags into a work.

use anyhow::{Result, bail, ensure};
use kubework_api::options::{
    ADDITIONS, ADOPT, DEPENDS_ON, DRIFT, MANIFEST_KEYS, PHASE, RECREATE, SUSPEND, WARNINGS,
};
use kubework_api::secrets::BY_REFERENCE_ANNOTATION;
use kubework_api::{
    Executor, FeedbackScrapeType, FeedbackType, IgnoreCondition, PropagationPolicy,
    ResourceIdentifier, ServiceAccountRef, UpdateStrategyType,
};
use kubework_rules::configs::effective;
use serde_json::{Value, json};

use super::configs::{clear, setting};
use super::hooks;
use super::json::{add, at, item, remove, take_items};
use super::options::{OptionArgs, Reset};
use crate::hub::Work;
use crate::render::terminal;
use crate::state::objects::{self, Object};
use crate::state::selector::Selector;

const POLICY: [&str; 3] = ["spec", "deleteOption", "propagationPolicy"];
const ORPHANS: [&str; 4] = ["spec", "deleteOption", "selectivelyOrphans", "orphaningRules"];
const TTL: [&str; 3] = ["spec", "deleteOption", "ttlSecondsAfterFinished"];
const EXECUTOR: [&str; 2] = ["spec", "executor"];

impl OptionArgs {
    /// Clears what `--reset` names.
    pub fn reset(&self, work: &mut Value) {
        for reset in &self.reset {
            match reset {
                Reset::Feedback => clear(work, &["feedbackRules", "feedbackScrapeType"]),
                Reset::Strategy => clear(work, &["updateStrategy"]),
                Reset::Conditions => clear(work, &["conditionRules"]),
                Reset::Orphan => {
                    [&POLICY, &ORPHANS[..3]].into_iter().for_each(|path| remove(work, path))
                }
                Reset::Hooks => {}
                Reset::Ttl => remove(work, &TTL),
                Reset::Executor => remove(work, &EXECUTOR),
                Reset::DependsOn => remove(work, &["metadata", "annotations", DEPENDS_ON]),
                Reset::ManifestOptions => {
                    let manifests =
                        work.pointer_mut("/spec/workload/manifests").and_then(Value::as_array_mut);
                    for manifest in manifests.into_iter().flatten() {
                        MANIFEST_KEYS
                            .iter()
                            .for_each(|key| remove(manifest, &["metadata", "annotations", key]));
                    }
                }
            }
        }
    }

    /// The work with the other flags written into it, and with Helm's resource policy if it has new objects.
    pub fn apply(&self, mut json: Value, has_objects: bool) -> Result<Value> {
        let before = Work::decoding(&json);
        let objects = objects::of(&before);
        let mut editor =
            Editor { flags: self, before: &before, objects: &objects, json: &mut json };
        editor.feedback()?;
        editor.strategies()?;
        editor.conditions()?;
        editor.orphans()?;
        if has_objects {
            editor.resource_policy();
        }
        editor.manifest_options()?;
        editor.reruns()?;
        self.apply_to_whole(&mut json);
        Ok(json)
    }

    fn apply_to_whole(&self, work: &mut Value) {
        match self.secrets_by_reference {
            Some(true) => {
                *at(work, &["metadata", "annotations", BY_REFERENCE_ANNOTATION]) = "true".into()
            }
            Some(false) => remove(work, &["metadata", "annotations", BY_REFERENCE_ANNOTATION]),
            None => {}
        }
        if let Some(ttl) = self.ttl {
            *at(work, &TTL) = ttl.as_secs().into();
        }
        if let Some((namespace, name)) = self.executor.clone() {
            *at(work, &EXECUTOR) = json!(Executor::from(ServiceAccountRef { namespace, name }));
        }
        for (map, entries) in [("labels", &self.label), ("annotations", &self.annotation)] {
            for (key, value) in entries {
                match value {
                    Some(value) => *at(work, &["metadata", map, key]) = value.as_str().into(),
                    None => remove(work, &["metadata", map, key]),
                }
            }
        }
        let options = [
            (DEPENDS_ON, (!self.depends_on.is_empty()).then(|| self.depends_on.join(","))),
            (DRIFT, self.drift.clone()),
            (ADDITIONS, self.additions.clone()),
            (WARNINGS, self.warnings.clone()),
            (SUSPEND, self.suspend.then(|| "true".to_owned())),
            (
                ADOPT,
                self.adopt
                    .iter()
                    .rfind(|(object, _)| object.is_none())
                    .map(|(_, policy)| policy.clone()),
            ),
        ];
        for (key, value) in options {
            if let Some(value) = value {
                *at(work, &["metadata", "annotations", key]) = value.into();
            }
        }
    }
}

struct Editor<'a> {
    flags: &'a OptionArgs,
    before: &'a Work,
    objects: &'a [Object<'a>],
    json: &'a mut Value,
}

impl<'a> Editor<'a> {
    fn select(&self, selector: &Selector) -> Result<Vec<&'a Object<'a>>> {
        if let Some(fault) = self.before.fault() {
            bail!("{selector} cannot be looked up in a work that does not decode: {fault}");
        }
        selector.select(self.objects)
    }

    /// The identifiers to write. A wrong plural matches nothing on the cluster, so a guess is told.
    fn identify(&self, selector: &Selector) -> Result<Vec<ResourceIdentifier>> {
        let chosen = match self.select(selector) {
            Ok(chosen) => chosen,
            Err(error) => {
                let spelled = |object: &'a Object<'a>| {
                    let resource = selector.plural_for(object)?.to_owned();
                    Some((resource, object))
                };
                let named: Vec<_> = self.objects.iter().filter_map(spelled).collect();
                let [(resource, object)] = &named[..] else { return Err(error) };
                terminal::warn(&format!(
                    "taking {resource} as the plural in {selector}, which only the cluster can confirm"
                ));
                let respelled = |id| ResourceIdentifier { resource: resource.clone(), ..id };
                return Ok(object.possible_ids().map(respelled).collect());
            }
        };
        for object in chosen.iter().filter(|object| object.is_guessed) {
            let ResourceIdentifier { group, resource, name, .. } = &object.id;
            if selector.plural_for(object) != Some(resource) {
                terminal::warn(&format!(
                    "the plural of {} is guessed to be {resource}; if it is another, name the object PLURAL.{group}/{name}",
                    object.manifest.kind()
                ));
            }
        }
        Ok(chosen.into_iter().flat_map(Object::possible_ids).collect())
    }

    fn feedback(&mut self) -> Result<()> {
        let mut reporting = Vec::new();
        for (selector, field) in &self.flags.feedback {
            for id in self.identify(selector)? {
                let type_ = json!(if field.is_some() {
                    FeedbackType::JsonPaths
                } else {
                    FeedbackType::WellKnownStatus
                });
                let rules = setting(self.json, &id, "feedbackRules");
                let has_name =
                    |path: &Value| field.as_ref().is_some_and(|field| path["name"] == field.name);
                let holds_name = |rule: &Value| {
                    rule["jsonPaths"].as_array().is_some_and(|paths| paths.iter().any(has_name))
                };
                let is_known = rules.as_array().is_some_and(|rules| rules.iter().any(holds_name));
                let rule = item(
                    rules,
                    |rule| if is_known { holds_name(rule) } else { rule["type"] == type_ },
                    json!({"type": type_}),
                );
                if let Some(field) = field {
                    *item(at(rule, &["jsonPaths"]), has_name, Value::Null) = json!(field);
                }
                reporting.push(id);
            }
        }
        if reporting.is_empty() {
            let configs = &self.before.spec.manifest_configs;
            let ids = self.objects.iter().flat_map(Object::possible_ids);
            reporting =
                ids.filter(|id| !effective(configs, id).feedback_rules.is_empty()).collect();
        }
        for selector in &self.flags.watch_feedback {
            let watched = if *selector == Selector::all() {
                reporting.clone()
            } else {
                self.identify(selector)?
            };
            ensure!(!watched.is_empty(), "--watch-feedback needs some --feedback to watch");
            for id in watched {
                *setting(self.json, &id, "feedbackScrapeType") = json!(FeedbackScrapeType::Watch);
            }
        }
        Ok(())
    }

    fn strategies(&mut self) -> Result<()> {
        let server_side = json!(UpdateStrategyType::ServerSideApply);
        let mut touched = Vec::new();
        for (selector, type_) in &self.flags.strategy {
            for id in self.identify(selector)? {
                let strategy = setting(self.json, &id, "updateStrategy");
                *at(strategy, &["type"]) = json!(type_);
                if *type_ != UpdateStrategyType::ServerSideApply {
                    remove(strategy, &["serverSideApply"]);
                }
                touched.push(id);
            }
        }
        let ignored = [
            (IgnoreCondition::OnSpokePresent, &self.flags.ignore_field),
            (IgnoreCondition::OnSpokeChange, &self.flags.ignore_field_until_change),
        ];
        for (condition, fields) in ignored {
            for (selector, field) in fields {
                for id in self.identify(selector)? {
                    let strategy = setting(self.json, &id, "updateStrategy");
                    let type_ = at(strategy, &["type"]);
                    // Leaving ReadOnly or CreateOnly would start writing to the object.
                    let is_free = type_.is_null()
                        || (*type_ == json!(UpdateStrategyType::Update) && !touched.contains(&id));
                    ensure!(
                        is_free || *type_ == server_side,
                        "ignoring a field needs the strategy ServerSideApply, but {id} has {type_}"
                    );
                    *type_ = server_side.clone();
                    let entries = at(strategy, &["serverSideApply", "ignoreFields"]);
                    let entry = item(
                        entries,
                        |entry| entry["condition"] == json!(condition),
                        json!({"condition": condition}),
                    );
                    add(at(entry, &[field.list]), field.expression.as_str().into());
                    touched.push(id);
                }
            }
        }
        if self.flags.force_conflicts {
            touched.retain(|id| setting(self.json, id, "updateStrategy")["type"] == server_side);
            ensure!(
                !touched.is_empty(),
                "--force-conflicts needs --strategy ServerSideApply or --ignore-field"
            );
            for id in touched {
                *at(setting(self.json, &id, "updateStrategy"), &["serverSideApply", "force"]) =
                    true.into();
            }
        }
        Ok(())
    }

    fn conditions(&mut self) -> Result<()> {
        let mut stated = Vec::new();
        for (selector, rule) in &self.flags.condition {
            for id in self.identify(selector)? {
                let rules = setting(self.json, &id, "conditionRules");
                let slot = item(rules, |old| old["condition"] == rule.condition, Value::Null);
                let key = (id, &rule.condition);
                // The command replaces the work's rule, and its own expressions add up.
                match rule.cel_expressions.first() {
                    Some(cel) if stated.contains(&key) && slot["type"] == json!(rule.type_) => {
                        add(at(slot, &["celExpressions"]), cel.as_str().into());
                    }
                    _ => *slot = json!(rule),
                }
                stated.push(key);
            }
        }
        Ok(())
    }

    fn orphans(&mut self) -> Result<()> {
        if self.flags.orphan.contains(&Selector::all()) {
            remove(self.json, &ORPHANS[..3]);
            *at(self.json, &POLICY) = json!(PropagationPolicy::Orphan);
            return Ok(());
        }
        for selector in &self.flags.orphan {
            let ids = self.identify(selector)?;
            if *at(self.json, &POLICY) == json!(PropagationPolicy::Orphan) {
                terminal::warn(
                    "the work already orphans every object; to narrow that, add --reset=orphan",
                );
                continue;
            }
            self.add_orphans(ids);
        }
        Ok(())
    }

    fn resource_policy(&mut self) {
        let kept = Vec::from_iter(
            self.objects
                .iter()
                .filter(|it| hooks::is_kept(&it.manifest.0))
                .flat_map(Object::possible_ids),
        );
        if !kept.is_empty() && *at(self.json, &POLICY) != json!(PropagationPolicy::Orphan) {
            self.add_orphans(kept);
        }
    }

    fn add_orphans(&mut self, ids: Vec<ResourceIdentifier>) {
        *at(self.json, &POLICY) = json!(PropagationPolicy::SelectivelyOrphan);
        let mut rules = take_items(at(self.json, &ORPHANS));
        for id in ids {
            if !rules
                .iter()
                .any(|rule| serde_json::from_value(rule.clone()).ok().as_ref() == Some(&id))
            {
                rules.push(json!(id));
            }
        }
        *at(self.json, &ORPHANS) = rules.into();
    }

    fn reruns(&mut self) -> Result<()> {
        for (selector, mark) in &self.flags.rerun {
            for object in self.select(selector)? {
                ensure!(
                    (object.manifest.group(), object.manifest.kind()) == ("batch", "Job"),
                    "{object} is no Job"
                );
                ensure!(
                    object.strategy(&self.before.spec) != UpdateStrategyType::ReadOnly
                        && object.strategy(&self.before.spec) != UpdateStrategyType::CreateOnly,
                    "{object} is never updated under its strategy, so it cannot be replaced"
                );
                let revision = hooks::run_of(&object.manifest.0)
                    .and_then(|run| run.split('+').next())
                    .unwrap_or_default();
                let job = &mut at(self.json, &["spec", "workload", "manifests"])[object.ordinal];
                hooks::set_run(job, &format!("{revision}+{mark}"));
            }
        }
        Ok(())
    }

    fn manifest_options(&mut self) -> Result<()> {
        let flags = self.flags;
        let phases = flags.phase.iter().map(|(objects, phase)| (objects, PHASE, phase.to_string()));
        let adopted = flags
            .adopt
            .iter()
            .filter_map(|(objects, policy)| Some((objects.as_ref()?, ADOPT, policy.clone())));
        let recreated = flags.recreate.iter().map(|objects| (objects, RECREATE, "true".to_owned()));
        for (selector, key, value) in phases.chain(adopted).chain(recreated) {
            for object in self.select(selector)? {
                if let Some(manifest) =
                    self.json.pointer_mut(&format!("/spec/workload/manifests/{}", object.ordinal))
                {
                    *at(manifest, &["metadata", "annotations", key]) = value.as_str().into();
                }
            }
        }
        Ok(())
    }
}
