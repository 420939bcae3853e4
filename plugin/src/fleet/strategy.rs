//! The flags that say in what order, and how fast, a set rolls out. What a command does not mention stays.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kubework_api::fleet::options::{APPROVE_BEFORE, MAX_REMOVALS, Share};
use kubework_api::fleet::{MandatoryGroup, RolloutProgressive, RolloutStrategy, RolloutType};

use super::selector;
use crate::hub::names;

#[derive(clap::Args, Debug, Default)]
#[command(next_help_heading = "Roll-out")]
pub struct StrategyArgs {
    /// The clusters that go first, as the group canary; any failure there stops the roll-out. Repeat for canary-2 and so on
    #[arg(long, value_name = "SELECTOR", value_parser = selector::parse)]
    pub(super) canary: Vec<LabelSelector>,
    /// Drop the canary groups
    #[arg(long, conflicts_with = "canary")]
    pub(super) no_canary: bool,
    /// How many clusters of the group rest change at a time, such as 5 or 10%
    #[arg(long, value_name = "COUNT", value_parser = positive)]
    max_concurrent: Option<Share>,
    /// Go in whole batches of this size instead
    #[arg(long, value_name = "COUNT", value_parser = positive, conflicts_with = "max_concurrent")]
    pub(super) group_size: Option<Share>,
    /// How long a cluster must stay ready before it has succeeded
    #[arg(long, value_name = "DURATION", value_parser = names::duration)]
    soak: Option<Duration>,
    /// How long a cluster may take to become ready; 0 is for ever, which is the default
    #[arg(long, value_name = "DURATION", value_parser = names::duration)]
    deadline: Option<Duration>,
    /// How many clusters may fail before the roll-out stops [default: 0]
    #[arg(long, value_name = "COUNT")]
    max_failures: Option<Share>,
    /// The groups that wait for `rollout approve`, such as rest; '' for none
    #[arg(long, value_name = "GROUP", value_delimiter = ',')]
    approve_before: Option<Vec<String>>,
    /// How many clusters may lose their work in ten minutes with no approval [default: 25%, and at least 2]
    #[arg(long, value_name = "COUNT")]
    max_removals: Option<Share>,
    /// With --placement: those of its groups that go first, as canaries do
    #[arg(long, value_name = "GROUP", value_delimiter = ',', conflicts_with_all = ["canary", "no_canary"], hide_short_help = true)]
    mandatory_group: Vec<String>,
    /// Choose only from this ManagedClusterSet, and bind it [default: those that the namespace binds, or else global]
    #[arg(long, value_name = "NAME", value_parser = names::object, hide_short_help = true)]
    pub(super) cluster_set: Option<String>,
}

fn positive(text: &str) -> Result<Share, &'static str> {
    text.parse::<Share>()
        .ok()
        .filter(|it| it.of(1) > 0)
        .ok_or("expected a number above 0, or a percentage up to 100%")
}

pub(super) fn field(share: Share) -> IntOrString {
    match share {
        Share::Count(count) => IntOrString::Int(count.try_into().unwrap_or(i32::MAX)),
        percent => IntOrString::String(percent.to_string()),
    }
}

impl StrategyArgs {
    /// The names of the canary groups, if the flags say what they are.
    pub(super) fn canary_names(&self) -> Option<Vec<String>> {
        let name =
            |number| if number == 1 { "canary".to_owned() } else { format!("canary-{number}") };
        (self.no_canary || !self.canary.is_empty())
            .then(|| (1..=self.canary.len()).map(name).collect())
    }

    pub fn annotate(&self, annotations: &mut BTreeMap<String, String>) {
        let given = [
            (APPROVE_BEFORE, self.approve_before.as_ref().map(|it| it.join(","))),
            (MAX_REMOVALS, self.max_removals.map(|it| it.to_string())),
        ];
        for (key, value) in given.into_iter().filter_map(|(key, value)| Some((key, value?))) {
            annotations.remove(key);
            annotations.extend((!value.is_empty()).then(|| (key.to_owned(), value)));
        }
    }

    pub fn edit(&self, strategy: &mut RolloutStrategy) {
        let mut all = RolloutProgressive::default();
        match strategy.type_ {
            RolloutType::Progressive => all = strategy.progressive.clone().unwrap_or_default(),
            RolloutType::ProgressivePerGroup => {
                all.staged = strategy.progressive_per_group.clone().unwrap_or_default()
            }
            _ => all.staged.config = strategy.all.clone().unwrap_or_default(),
        }
        let before = all.clone();
        let seconds = |span: Duration| format!("{}s", span.as_millis().div_ceil(1000));
        let config = &mut all.staged.config;
        self.soak.inspect(|soak| config.min_success_time = seconds(*soak));
        self.deadline.inspect(|it| {
            config.progress_deadline = if it.is_zero() { "None".to_owned() } else { seconds(*it) }
        });
        config.max_failures = self.max_failures.map(field).or(config.max_failures.take());
        all.max_concurrency = self.max_concurrent.map(field).or(all.max_concurrency);
        if let Some(first) = self
            .canary_names()
            .or_else(|| Some(self.mandatory_group.clone()).filter(|it| !it.is_empty()))
        {
            let named = |name| {
                let mut group = MandatoryGroup::default();
                group.group_name = name;
                group
            };
            all.staged.mandatory_decision_groups = first.into_iter().map(named).collect();
        }
        let type_ = match strategy.type_ {
            _ if self.group_size.is_some() => RolloutType::ProgressivePerGroup,
            _ if self.max_concurrent.is_some() => RolloutType::Progressive,
            RolloutType::All if !all.staged.mandatory_decision_groups.is_empty() => {
                RolloutType::Progressive
            }
            same => same,
        };
        if (type_, &all) != (strategy.type_, &before) {
            *strategy = RolloutStrategy::default();
            strategy.type_ = type_;
            match type_ {
                RolloutType::Progressive => strategy.progressive = Some(all),
                RolloutType::ProgressivePerGroup => {
                    strategy.progressive_per_group = Some(all.staged)
                }
                _ => strategy.all = Some(all.staged.config),
            }
        }
    }

    /// Whether a flag means that the Placement's groups are no longer cut into batches.
    pub(super) fn ends_batches(&self) -> bool {
        self.max_concurrent.is_some()
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;
    use serde_json::json;

    use super::*;

    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        flags: StrategyArgs,
    }

    #[test]
    fn a_flag_changes_its_own_setting_and_keeps_the_others() {
        let mut strategy = RolloutStrategy::default();
        let mut after = |flags: &str| {
            Line::parse_from(["rollout"].into_iter().chain(flags.split_whitespace()))
                .flags
                .edit(&mut strategy);
            json!(strategy)
        };
        assert_eq!(after("--soak 5m"), json!({"type": "All", "all": {"minSuccessTime": "300s"}}));
        let mut settings = json!({"minSuccessTime": "300s", "mandatoryDecisionGroups": [{"groupName": "canary"}], "maxConcurrency": "10%"});
        assert_eq!(
            after("--canary ring=0 --max-concurrent 10%"),
            json!({"type": "Progressive", "progressive": settings})
        );
        assert_eq!(after("")["progressive"], settings);
        settings.as_object_mut().unwrap().remove("maxConcurrency");
        assert_eq!(
            after("--group-size 5"),
            json!({"type": "ProgressivePerGroup", "progressivePerGroup": settings})
        );
        assert_eq!(after("--no-canary")["progressivePerGroup"], json!({"minSuccessTime": "300s"}));
    }
}
