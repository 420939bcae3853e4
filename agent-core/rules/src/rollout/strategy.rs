//! A roll-out's strategy, read and checked.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kubework_api::duration::go_duration;
use kubework_api::fleet::options::Share;
use kubework_api::fleet::{MandatoryGroup, RolloutStrategy, RolloutType};

use crate::FieldError;
use crate::admission::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pace {
    All,
    Progressive { max_concurrency: Option<Share> },
    PerGroup,
}

/// The settings of a [`RolloutStrategy`] that count.
#[derive(Clone, Debug)]
pub struct Strategy {
    pub(super) pace: Pace,
    mandatory: Vec<MandatoryGroup>,
    pub(super) max_failures: Share,
    pub(super) soak: Duration,
    pub(super) deadline: Option<Duration>,
}

impl Strategy {
    /// Reads the strategy that is at this place in its object.
    pub fn read(strategy: &RolloutStrategy, at: &Path) -> Result<Self, FieldError> {
        let share = |field: &Option<IntOrString>, at: Path| {
            let read = field.as_ref().map(Share::read).transpose();
            read.map_err(|expected| FieldError::new(at, format!("the value must be {expected}")))
        };
        let (at, pace, config, mandatory) = match strategy.type_ {
            RolloutType::Progressive => {
                let (at, own) =
                    (at.key("progressive"), strategy.progressive.clone().unwrap_or_default());
                let max_concurrency = share(&own.max_concurrency, at.key("maxConcurrency"))?;
                (
                    at,
                    Pace::Progressive { max_concurrency },
                    own.staged.config,
                    own.staged.mandatory_decision_groups,
                )
            }
            RolloutType::ProgressivePerGroup => {
                let own = strategy.progressive_per_group.clone().unwrap_or_default();
                (
                    at.key("progressivePerGroup"),
                    Pace::PerGroup,
                    own.config,
                    own.mandatory_decision_groups,
                )
            }
            _ => (at.key("all"), Pace::All, strategy.all.clone().unwrap_or_default(), Vec::new()),
        };
        let duration = |text: &str, field: &'static str| {
            let read = (!text.is_empty()).then(|| go_duration(text)).transpose();
            read.map_err(|error| FieldError::new(at.key(field), error))
        };
        let deadline =
            if config.progress_deadline == "None" { "" } else { &config.progress_deadline };
        Ok(Self {
            pace,
            mandatory,
            max_failures: share(&config.max_failures, at.key("maxFailures"))?
                .unwrap_or(Share::Count(0)),
            soak: duration(&config.min_success_time, "minSuccessTime")?.unwrap_or_default(),
            deadline: duration(deadline, "progressDeadline")?,
        })
    }

    /// The strategy for a Placement whose stated group at this position has no clusters. The groups after it have then
    /// moved up, and an index must not make one of them the canary.
    #[must_use]
    pub fn with_empty_group(mut self, position: usize, name: &str) -> Self {
        if self.mandatory.iter().any(|it| {
            it.group_name.is_empty()
                && usize::try_from(it.group_index).is_ok_and(|it| it >= position)
        }) {
            let mut group = MandatoryGroup::default();
            name.clone_into(&mut group.group_name);
            self.mandatory.push(group);
        }
        self
    }

    /// Whether a cluster must stay well for some time before it has succeeded.
    pub fn soaks(&self) -> bool {
        !self.soak.is_zero()
    }

    pub(super) fn is_mandatory(&self, group: (u32, &str)) -> bool {
        self.mandatory.iter().any(|it| names(it, group))
    }

    /// A mandatory group that none of these is.
    pub(super) fn mandatory_without(&self, groups: &[(u32, &str)]) -> Option<String> {
        let lacking =
            self.mandatory.iter().find(|it| !groups.iter().any(|group| names(it, *group)))?;
        Some(super::title((lacking.group_index.unsigned_abs(), &lacking.group_name)))
    }
}

fn names(reference: &MandatoryGroup, (index, name): (u32, &str)) -> bool {
    match &*reference.group_name {
        "" => u32::try_from(reference.group_index) == Ok(index),
        wanted => wanted == name,
    }
}
