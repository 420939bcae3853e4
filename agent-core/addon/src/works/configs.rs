//! Merging manifest configs from their three sources.

use kubework_api::{FeedbackRule, FeedbackType, ManifestConfig, ResourceIdentifier};
use kubework_rules::configs::effective;

use crate::{ProbeField, Updater};

/// One config for each identifier. An explicit strategy overrides an updater's; feedback rules add
/// up, without a second path of any name.
pub(super) fn merge(
    updaters: &[Updater],
    probes: &[ProbeField],
    explicit: &[ManifestConfig],
) -> Vec<ManifestConfig> {
    let mut merged = Vec::new();
    // Where several identifiers match an object the first wins, so the explicit ones get their
    // places first. Probes come before even those: a wildcard must not hide what health needs.
    for probe in probes {
        add_feedback(entry(&mut merged, &probe.resource), &probe.rules);
    }
    for config in explicit {
        let entry = entry(&mut merged, &config.resource_identifier);
        add_feedback(entry, &config.feedback_rules);
        entry.feedback_scrape_type = config.feedback_scrape_type;
        entry.condition_rules.extend(config.condition_rules.iter().cloned());
        entry.update_strategy = config.update_strategy.clone().or(entry.update_strategy.take());
    }
    for updater in updaters {
        let strategy =
            effective(explicit, &updater.resource).update_strategy.unwrap_or(&updater.strategy);
        entry(&mut merged, &updater.resource)
            .update_strategy
            .get_or_insert_with(|| strategy.clone());
    }
    merged
}

fn entry<'a>(
    configs: &'a mut Vec<ManifestConfig>,
    identifier: &ResourceIdentifier,
) -> &'a mut ManifestConfig {
    let index = configs
        .iter()
        .position(|config| config.resource_identifier == *identifier)
        .unwrap_or_else(|| {
            configs.push(ManifestConfig {
                resource_identifier: identifier.clone(),
                ..ManifestConfig::default()
            });
            configs.len() - 1
        });
    &mut configs[index]
}

fn add_feedback(config: &mut ManifestConfig, rules: &[FeedbackRule]) {
    for rule in rules {
        let present = &config.feedback_rules;
        let mut rule = rule.clone();
        rule.json_paths.retain(|path| {
            present.iter().flat_map(|rule| &rule.json_paths).all(|old| old.name != path.name)
        });
        let adds_something = match rule.type_ {
            FeedbackType::WellKnownStatus => present.iter().all(|old| old.type_ != rule.type_),
            FeedbackType::JsonPaths => !rule.json_paths.is_empty(),
        };
        if adds_something {
            config.feedback_rules.push(rule);
        }
    }
}

#[cfg(test)]
mod tests {
    use kubework_api::UpdateStrategyType::{self, CreateOnly, ReadOnly, ServerSideApply};

    use super::*;

    fn id(name: &str) -> ResourceIdentifier {
        ResourceIdentifier::new("apps", "deployments", "n", name)
    }

    fn explicit(
        name: &str,
        strategy: Option<UpdateStrategyType>,
        feedback_rules: Vec<FeedbackRule>,
    ) -> ManifestConfig {
        ManifestConfig {
            resource_identifier: id(name),
            update_strategy: strategy.map(Into::into),
            feedback_rules,
            ..Default::default()
        }
    }

    #[test]
    fn an_explicit_strategy_overrides_an_updaters() {
        let updaters = ["a", "b", "c1"]
            .map(|name| Updater { resource: id(name), strategy: CreateOnly.into() });
        let configs = [
            explicit("a", Some(ReadOnly), vec![]),
            explicit("b", None, vec![]),
            explicit("c*", Some(ServerSideApply), vec![]),
        ];
        let merged = merge(&updaters, &[ProbeField::well_known(id("c1"))], &configs);
        assert_eq!(
            ["a", "b", "c1"].map(|name| effective(&merged, &id(name)).strategy_type()),
            [ReadOnly, CreateOnly, ServerSideApply]
        );
    }

    #[test]
    fn feedback_adds_up_and_the_first_path_of_a_name_stays() {
        let paths = |paths: &[(&str, &str)]| ProbeField::paths(id("a"), paths);
        let probes = [ProbeField::well_known(id("a")), paths(&[("x", ".probe")])];
        let asked = [
            probes[0].rules.clone(),
            paths(&[("x", ".mine"), ("y", ".y")]).rules,
            paths(&[("y", ".again")]).rules,
        ];
        let merged = merge(&[], &probes, &[explicit("a", None, asked.concat())]);
        let expected =
            [probes[0].rules.clone(), probes[1].rules.clone(), paths(&[("y", ".y")]).rules];
        assert_eq!(merged, [explicit("a", None, expected.concat())]);
    }
}
