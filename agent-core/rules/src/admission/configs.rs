//! The rules for `manifestConfigs`: which objects each reaches, and then its sections.

use std::collections::HashSet;

use kubework_api::{ManifestConfig, ResourceIdentifier};

use super::expressions::Expressions;
use super::inventory::Object;
use super::spec::Spec;
use super::spelling::near_miss;
use super::{Code, Finding, Path, conditions, feedback, strategy};

const SECTIONS: [&str; 3] = ["feedbackRules", "conditionRules", "updateStrategy"];

/// One config, with what the rules for its sections need to know.
pub(super) struct Config<'a> {
    pub settings: &'a ManifestConfig,
    /// One matching object for each API version.
    pub targets: Vec<&'a Object>,
    spec: &'a Spec<'a>,
    index: usize,
}

impl Config<'_> {
    pub fn path(&self) -> Path {
        self.spec.root.item("manifestConfigs", self.index)
    }

    pub fn id(&self) -> &ResourceIdentifier {
        &self.settings.resource_identifier
    }

    /// Tells the config again in an update, whose defaults may add a group and a namespace.
    pub fn subject(&self) -> (&str, &str) {
        (&self.id().resource, &self.id().name)
    }
}

pub(super) fn check<'a>(
    spec: &'a Spec<'a>,
    expressions: &mut Expressions<'a>,
    findings: &mut Vec<Finding>,
) {
    // For each object and section, the first config that sets it.
    let mut setters = vec![[None; SECTIONS.len()]; spec.inventory.objects.len()];
    let written = spec.configs.iter().map(|config| &config.resource_identifier).collect();
    for (index, settings) in spec.configs.iter().enumerate() {
        let mut config = Config { settings, targets: Vec::new(), spec, index };
        match spec.inventory.matching(config.id()) {
            Some(objects) if objects.is_empty() => findings.extend(unmatched(&config, &written)),
            Some(mut objects) => {
                check_shadows(&config, &objects, &mut setters, findings);
                objects.sort_by_key(|object| &object.api_version);
                objects.dedup_by_key(|object| &object.api_version);
                config.targets = objects;
            }
            None => {}
        }
        feedback::check(&config, expressions, findings);
        conditions::check(&config, expressions, findings);
        strategy::check(&config, expressions, findings);
    }
    findings.extend(expressions.over_limit(|| spec.root.key("manifestConfigs")));
}

fn unmatched(config: &Config<'_>, written: &HashSet<&ResourceIdentifier>) -> Option<Finding> {
    let at = config.path().key("resourceIdentifier");
    let id = config.id();
    let message = format!("{id} matches no manifest, so its settings do nothing");
    if id.group.contains('*') || id.resource.contains('*') {
        return Some(
            Finding::new(Code::ConfigUnmatched, at, message)
                .advise("`*` works in the name and the namespace only"),
        );
    }
    Some(match near_miss(id, &config.spec.inventory, |_| false) {
        Some(miss) if miss.covers_other_scope(id, written) => return None,
        Some(miss) => {
            Finding::new(Code::ConfigUnmatched, miss.path(&at), message).with_fix(miss.fix())
        }
        None => Finding::new(Code::ConfigUnmatched, at, message),
    })
}

/// A wildcard after its exceptions is the intended use, so only a section that reaches no object
/// at all is reported.
fn check_shadows(
    config: &Config<'_>,
    objects: &[&Object],
    setters: &mut [[Option<usize>; SECTIONS.len()]],
    findings: &mut Vec<Finding>,
) {
    let ManifestConfig { feedback_rules, condition_rules, update_strategy, .. } = config.settings;
    let is_set =
        [!feedback_rules.is_empty(), !condition_rules.is_empty(), update_strategy.is_some()];
    for (slot, section) in SECTIONS.into_iter().enumerate().filter(|(slot, _)| is_set[*slot]) {
        let winners =
            objects.iter().map(|it| *setters[it.ordinal][slot].get_or_insert(config.index));
        if let Some(earlier) = winners.max().filter(|latest| *latest < config.index) {
            let message = format!(
                "this is never used: manifestConfigs[{earlier}] comes first and sets {section} for {}",
                config.id()
            );
            findings.push(
                Finding::new(Code::ConfigShadowed, config.path().key(section), message)
                    .advise("merge the two, or put the narrower one first"),
            );
        }
    }
}
