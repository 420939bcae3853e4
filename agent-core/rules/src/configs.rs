//! Which of a work's `manifestConfigs` apply to an object.

use kubework_api::{
    ConditionRule, FeedbackRule, FeedbackScrapeType, ManifestConfig, ResourceIdentifier,
    UpdateStrategy, UpdateStrategyType,
};

/// The settings that hold for one object.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct EffectiveConfig<'a> {
    /// From the first matching config that has any.
    pub feedback_rules: &'a [FeedbackRule],
    /// Watch, if any matching config asks for it.
    pub scrape_type: FeedbackScrapeType,
    /// From the first matching config that has any.
    pub condition_rules: &'a [ConditionRule],
    /// From the first matching config that has one.
    pub update_strategy: Option<&'a UpdateStrategy>,
}

impl EffectiveConfig<'_> {
    /// How the object is written: Update, unless a config says otherwise.
    pub fn strategy_type(&self) -> UpdateStrategyType {
        self.update_strategy.map(|strategy| strategy.type_).unwrap_or_default()
    }
}

/// Merges the configs that match `object`.
pub fn effective<'a>(
    configs: &'a [ManifestConfig],
    object: &ResourceIdentifier,
) -> EffectiveConfig<'a> {
    let mut merged = EffectiveConfig::default();
    for config in configs.iter().filter(|config| matches(&config.resource_identifier, object)) {
        if merged.feedback_rules.is_empty() {
            merged.feedback_rules = &config.feedback_rules;
        }
        if merged.condition_rules.is_empty() {
            merged.condition_rules = &config.condition_rules;
        }
        merged.update_strategy = merged.update_strategy.or(config.update_strategy.as_ref());
        if config.feedback_scrape_type == FeedbackScrapeType::Watch {
            merged.scrape_type = FeedbackScrapeType::Watch;
        }
    }
    merged
}

/// Whether a config's identifier covers `object`. In its name and namespace, `*` stands for any
/// run of characters.
pub fn matches(pattern: &ResourceIdentifier, object: &ResourceIdentifier) -> bool {
    pattern.resource == object.resource
        && pattern.group == object.group
        && glob_matches(&pattern.name, &object.name)
        && glob_matches(&pattern.namespace, &object.namespace)
}

fn glob_matches(pattern: &str, text: &str) -> bool {
    let Some((prefix, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, suffix) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = text.strip_prefix(prefix).and_then(|text| text.strip_suffix(suffix));
    // The leftmost place for each piece leaves the most room for the next, so nothing backtracks.
    inner
        .and_then(|inner| {
            middle.split('*').try_fold(inner, |rest, piece| Some(rest.split_once(piece)?.1))
        })
        .is_some()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{from_value, json};

    use super::*;

    fn web() -> ResourceIdentifier {
        ResourceIdentifier::new("apps", "deployments", "shop", "web-1")
    }

    #[test]
    fn stars_work_in_name_and_namespace_only() {
        let fits = |group, resource, namespace, name| {
            matches(&ResourceIdentifier::new(group, resource, namespace, name), &web())
        };
        assert!(fits("apps", "deployments", "shop", "web-1"));
        assert!(fits("apps", "deployments", "*", "*"));
        assert!(fits("apps", "deployments", "s*p", "*e*-*1*"));
        assert!(!fits("apps", "deployments", "shop", "web"));
        assert!(!fits("apps", "deployments", "shop", "web.1"));
        assert!(!fits("apps", "deployments", "sho*hop", "*"));
        assert!(!fits("apps", "deployments", "", "*"));
        assert!(!fits("*", "deployments", "*", "*"));
        assert!(!fits("", "deployments", "*", "*"));
        assert!(!fits("apps", "*", "*", "*"));
    }

    #[test]
    fn each_setting_comes_from_the_first_config_that_has_it() {
        let id = |name| json!({"group": "apps", "resource": "deployments", "namespace": "*", "name": name});
        let complete = json!([{"type": "WellKnownConditions", "condition": "Complete"}]);
        let configs: Vec<ManifestConfig> = from_value(json!([
            {"resourceIdentifier": id("other"), "updateStrategy": {"type": "ReadOnly"}},
            {"resourceIdentifier": id("web-1"), "feedbackRules": [{"type": "WellKnownStatus"}],
             "feedbackScrapeType": "Watch"},
            {"resourceIdentifier": id("web-*"), "feedbackRules": [{"type": "JSONPaths"}],
             "updateStrategy": {"type": "CreateOnly"}},
            {"resourceIdentifier": id("*"), "conditionRules": complete,
             "updateStrategy": {"type": "ServerSideApply"}},
        ]))
        .unwrap();
        let merged = effective(&configs, &web());
        assert_eq!(merged.feedback_rules, configs[1].feedback_rules);
        assert_eq!(merged.scrape_type, FeedbackScrapeType::Watch);
        assert_eq!(merged.strategy_type(), UpdateStrategyType::CreateOnly);
        assert_eq!(merged.condition_rules, configs[3].condition_rules);
        assert_eq!(effective(&configs[..1], &web()).strategy_type(), UpdateStrategyType::Update);
    }

    proptest! {
        #![proptest_config(crate::seeded(512))]

        #[test]
        fn a_glob_means_what_its_regex_does(pattern in "[ab*]{0,6}", text in "[ab]{0,6}") {
            let regex = regex::Regex::new(&format!("^{}$", pattern.replace('*', ".*"))).unwrap();
            prop_assert_eq!(glob_matches(&pattern, &text), regex.is_match(&text));
        }
    }
}
