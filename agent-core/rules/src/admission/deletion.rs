//! The rules for delete options, where a slip deletes what it was meant to keep.

use std::collections::{HashMap, HashSet};

use kubework_api::conditions::COMPLETE;
use kubework_api::options::Adopt;
use kubework_api::{DeleteOption, PropagationPolicy, ResourceIdentifier};

use super::inventory::Object;
use super::spec::Spec;
use super::spelling::near_miss;
use super::{Code, Finding, Path};
use crate::kinds::{CRD_GROUP, CRD_KIND};
use crate::retention::{
    Content, Facts, Policy, Reason, Truth, Verdict, holders_of, manifest_options, verdict,
    verdict_of_ocm,
};

pub(super) fn check(spec: &Spec, old: Option<&Spec>, findings: &mut Vec<Finding>) {
    if let Some(old) = old {
        check_removals(spec, old, findings);
    }
    let Some(option) = &spec.delete_option else { return };
    let at = spec.root.key("deleteOption");
    check_ttl(spec, option, &at, findings);

    let section = at.key("selectivelyOrphans");
    let rules = option.orphaning_rules();
    match option.propagation_policy {
        PropagationPolicy::Orphan => {}
        PropagationPolicy::Foreground => findings.extend(check_idle_rules(rules, old, &at)),
        PropagationPolicy::SelectivelyOrphan if option.selectively_orphans.is_none() => {
            let message = "SelectivelyOrphan has no selectivelyOrphans, so nothing would be kept";
            findings.push(Finding::new(Code::OrphanRulesMissing, section, message).advise(
                "list the objects under selectivelyOrphans.orphaningRules, and mind the spelling: \
                 the API server drops keys that it does not know",
            ));
        }
        PropagationPolicy::SelectivelyOrphan if rules.is_empty() => {
            let message = "SelectivelyOrphan has no rules, so nothing is kept";
            findings.push(
                Finding::new(Code::OrphanRulesEmpty, section, message)
                    .advise("list the objects to keep under orphaningRules"),
            );
        }
        PropagationPolicy::SelectivelyOrphan => {
            let written = rules.iter().collect();
            for (index, rule) in rules.iter().enumerate() {
                let at = || section.item("orphaningRules", index);
                findings.extend(check_rule(rule, &written, spec, old, at));
            }
            check_holders(spec, rules, &section, findings);
        }
    }
}

fn check_ttl(spec: &Spec, option: &DeleteOption, at: &Path, findings: &mut Vec<Finding>) {
    let Some(ttl) = option.ttl_seconds_after_finished else { return };
    let at = at.key("ttlSecondsAfterFinished");
    let mut rules = spec.configs.iter().flat_map(|config| &config.condition_rules);
    if ttl < 0 {
        let finding = Finding::new(Code::TtlNegative, at, format!("the TTL is negative: {ttl}"));
        findings
            .push(finding.advise("use 0 to delete the work as soon as it completes").about(ttl));
    } else if !rules.any(|rule| rule.condition == COMPLETE) {
        let message = "the work never completes, so its TTL never starts";
        findings.push(
            Finding::new(Code::TtlWithoutComplete, at, message)
                .advise("add a condition rule for `Complete`"),
        );
    }
}

/// Rules that stay behind when the policy is switched to Foreground are no mistake of this update.
fn check_idle_rules(
    rules: &[ResourceIdentifier],
    old: Option<&Spec>,
    at: &Path,
) -> Option<Finding> {
    let old_rules: HashSet<_> = old.into_iter().flat_map(orphaning_rules).collect();
    // This update's defaults may have added a group or a namespace to an old rule.
    let is_old = |ResourceIdentifier { group, resource, namespace, name }: &ResourceIdentifier| {
        [(&**group, &**namespace), (group, ""), ("", namespace), ("", "")].iter().any(
            |(group, namespace)| {
                old_rules.contains(&ResourceIdentifier::new(group, resource, namespace, name))
            },
        )
    };
    let new_rule = rules.iter().find(|rule| !is_old(rule));
    let rule = new_rule.or(rules.first())?;
    let message = format!("Foreground ignores orphaning rules, so {rule} would be deleted");
    let finding = Finding::new(Code::OrphanRuleForeground, at.key("propagationPolicy"), message)
        .advise("set the policy to `SelectivelyOrphan`, or remove the rules")
        .about(rule);
    Some(if new_rule.is_some() { finding } else { finding.tolerated() })
}

fn orphaning_rules<'a>(spec: &'a Spec<'_>) -> &'a [ResourceIdentifier] {
    spec.delete_option.as_ref().map_or(&[], DeleteOption::orphaning_rules)
}

fn check_rule(
    rule: &ResourceIdentifier,
    written: &HashSet<&ResourceIdentifier>,
    spec: &Spec,
    old: Option<&Spec>,
    at: impl Fn() -> Path,
) -> Option<Finding> {
    // The manifests that this update removes count: they are the ones about to be deleted.
    let specs = || [Some(spec), old].into_iter().flatten();
    if specs().any(|spec| named_by(rule, spec).is_some()) {
        return None;
    }
    let fields = [
        ("name", &rule.name),
        ("namespace", &rule.namespace),
        ("resource", &rule.resource),
        ("group", &rule.group),
    ];
    if let Some((field, _)) = fields.iter().find(|(_, value)| value.contains('*')) {
        let message = "orphaning rules have no wildcards, so this one keeps nothing";
        return Some(
            Finding::new(Code::OrphanRuleWildcard, at().key(*field), message)
                .advise("write one rule for each object, or keep them all with the policy `Orphan`")
                .about((&rule.resource, &rule.name)),
        );
    }
    let is_kept = |object: &Object| written.contains(&object.id);
    let miss = specs()
        .filter_map(|spec| near_miss(rule, &spec.inventory, is_kept))
        .min_by_key(|miss| (!miss.is_sure, is_kept(miss.object)));
    let unmatched = format!("{rule} is no manifest of this work");
    Some(match miss {
        Some(miss) if miss.covers_other_scope(rule, written) => return None,
        Some(miss) if miss.is_sure && !is_kept(miss.object) => {
            let message = format!("the rule misses {}, which would be deleted", miss.object.id);
            Finding::new(Code::OrphanRuleMisspelt, miss.path(&at()), message)
                .with_fix(miss.fix())
                .about(&miss.object.id)
        }
        Some(miss) => Finding::new(Code::OrphanRuleUnmatched, miss.path(&at()), unmatched)
            .with_fix(miss.fix()),
        None => Finding::new(Code::OrphanRuleUnmatched, at(), unmatched),
    })
}

fn named_by<'a>(rule: &ResourceIdentifier, spec: &'a Spec) -> Option<&'a Object> {
    spec.inventory.namesakes(&rule.name).find(|object| {
        let id = &object.id;
        (&id.namespace, &id.name, &id.group) == (&rule.namespace, &rule.name, &rule.group)
            && object.may_be_resource(&rule.resource)
    })
}

fn policy(id: &ResourceIdentifier, spec: &Spec, adopt: Adopt) -> Policy {
    Policy::of_parts(id, spec.delete_option.as_ref(), &spec.configs, adopt)
}

/// Deleting a Namespace or a CRD takes everything in it along.
fn check_holders(
    spec: &Spec,
    rules: &[ResourceIdentifier],
    section: &Path,
    findings: &mut Vec<Finding>,
) {
    let mut settled: HashSet<ResourceIdentifier> = rules.iter().cloned().collect();
    for (index, rule) in rules.iter().enumerate() {
        if named_by(rule, spec).is_none() {
            continue;
        }
        for holder in holders_of(rule) {
            if settled.insert(holder.clone())
                && named_by(&holder, spec).is_some()
                && !policy(&holder, spec, Adopt::Always).keeps(Truth::No).is_yes()
            {
                let message = format!(
                    "{rule} is kept, but not {holder}, and Open Cluster Management's agent would \
                     delete both"
                );
                let path = section.item("orphaningRules", index);
                let finding = Finding::new(Code::OrphanHolderDeleted, path, message);
                findings.push(finding.with_fix(format!("add a rule for {holder}")));
            }
        }
    }
}

/// Warns of the data that an update's removed manifests take along.
fn check_removals(spec: &Spec, old: &Spec, findings: &mut Vec<Finding>) {
    let rules = spec.delete_option.iter().flat_map(DeleteOption::rules_in_force);
    let listed = spec.inventory.objects.iter().map(|object| (&object.id, Reason::Listed));
    let mut contents = HashMap::new();
    let mut staying = listed.chain(rules.map(|rule| (rule, Reason::Orphaned)));
    for object in &old.inventory.objects {
        let loss = match (object.id.group.as_str(), object.kind.as_str()) {
            ("", "Namespace") => "everything in it",
            (CRD_GROUP, CRD_KIND) => "every object of its kind",
            ("", "PersistentVolumeClaim") => "its data, unless the volume is retained",
            _ => continue,
        };
        let id = &object.id;
        if !object.is_complete() || named_by(id, spec).is_some() {
            continue;
        }
        // Gathered at the first removal, which most updates do not have.
        for (inner, why) in staying.by_ref() {
            for holder in holders_of(inner) {
                contents
                    .entry(holder)
                    .or_insert_with(|| Content::named(inner.clone(), why.clone()));
            }
        }
        let adopted = manifest_options(object.annotations.pairs()).0.adopt.unwrap_or(old.adopt);
        let mut facts = Facts::new(id, policy(id, spec, spec.adopt));
        facts.earlier = Some((policy(id, old, adopted), Truth::Unknown));
        facts.contents.extend(contents.get(id).cloned());
        let message = match (verdict(&facts), verdict_of_ocm(&facts)) {
            (Verdict::Keep(_), Verdict::Keep(_)) => continue,
            (Verdict::Keep(why), _) => format!(
                "Open Cluster Management's agent would delete {id}, with {loss}; kubework's keeps \
                 it for {}",
                why.contents(&ToString::to_string)
            ),
            // A warning has no room for each condition; `kubectl work diff` names them.
            (open, _) => {
                let is_adopted = open.reasons().contains(&Reason::FoundFirst);
                let unless = if is_adopted { "it was there first" } else { "it is in use" };
                format!("this update deletes {id}, with {loss}, unless {unless} or not the work's")
            }
        };
        findings.push(
            Finding::new(Code::UpdateDeletesData, spec.manifests_path(), message)
                .advise("an orphaning rule in the same update keeps it"),
        );
    }
}
