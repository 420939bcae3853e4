//! Whether an add-on is as its definition and its configs now say. A status alone cannot tell, since
//! editing either leaves the generation of a ManagedClusterAddOn as it was.

use kube::ResourceExt;
use kubework_addon::inspect;
use kubework_api::Condition;
use kubework_api::addon::names::{self, reason};
use kubework_api::addon::{
    AddOnConfig, ClusterManagementAddOn, ConfigType, ConfigVersion, ManagedClusterAddOn,
};
use kubework_api::conditions::{self, AVAILABLE, OPTIONS_OBSERVED, PROGRESSING, READY, STALLED};
use kubework_api::fleet::options;

use super::{Survey, template_type};

const UNSEEN: &str = "its manager has yet to see the change";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Done(String),
    Pending(String),
    /// It will stay so until someone acts.
    Failed(String),
}

/// The condition that best says what keeps an installation from being well: causes before their effects.
pub fn trouble(addon: &ManagedClusterAddOn) -> Option<&Condition> {
    let unless_true = |type_| addon.condition(type_).filter(|it| !it.is_true());
    let first = [
        names::HOOK_COMPLETED,
        names::HOSTING_CLUSTER_VALIDITY,
        names::MANIFEST_APPLIED,
        names::HOSTING_MANIFEST_APPLIED,
        names::REGISTRATION_APPLIED,
        names::TOKEN_READY,
        names::CERTIFICATE_ROTATED,
    ];
    (first.into_iter().find_map(unless_true))
        .or(addon.condition(names::DEGRADED).filter(|it| it.is_true()))
        .or_else(|| [AVAILABLE, names::CONFIGURED].into_iter().find_map(unless_true))
        .or(addon.condition(PROGRESSING).filter(|it| it.reason != reason::COMPLETED))
}

impl Survey {
    pub fn verdict(&self) -> Verdict {
        let Some(hub_wide) = &self.hub_wide else { return Verdict::Pending(UNSEEN.into()) };
        let whole = self.of_whole(hub_wide);
        if let Some(missing) = self.clusters.iter().flatten().find(|it| self.on(it).is_none()) {
            return Verdict::Failed(format!("{missing} no longer has it"));
        }
        let is_asked = |it: &&ManagedClusterAddOn| {
            self.clusters.is_some()
                || (it.metadata.deletion_timestamp.is_none()
                    && !self.offline.contains(&cluster_of(it)))
        };
        let each = Vec::from_iter(
            self.addons.iter().filter(is_asked).map(|it| (it, self.of_cluster(hub_wide, it))),
        );
        let named = |addon, why| format!("{}: {why}", cluster_of(addon));
        let failed = each.iter().find_map(|(addon, it)| {
            if let Verdict::Failed(why) = it { Some(named(addon, why)) } else { None }
        });
        let pending = each.iter().find_map(|(addon, it)| {
            if let Verdict::Pending(why) = it { Some(named(addon, why)) } else { None }
        });
        let any_waits = each
            .iter()
            .any(|(it, _)| it.condition(names::CONFIGURED).is_some_and(|it| !it.is_true()));
        match (whole, pending, failed) {
            (Some(stopped @ Verdict::Failed(_)), ..) if self.clusters.is_none() || any_waits => {
                stopped
            }
            // Only kubework's manager knows that a failure is within what the strategy allows.
            (Some(going @ Verdict::Pending(_)), _, failed)
                if self.clusters.is_none() && (self.is_ours() || failed.is_none()) =>
            {
                going
            }
            (_, _, Some(why)) => Verdict::Failed(why),
            (_, Some(why), _) => Verdict::Pending(why),
            _ if each.is_empty() && !self.addons.is_empty() => {
                Verdict::Pending("no online cluster has it".into())
            }
            _ if each.is_empty() => Verdict::Done("no cluster has it".into()),
            _ => Verdict::Done(match self.addons.len() - each.len() {
                0 => "it is ready".to_owned(),
                more => {
                    format!("it is ready, but for {more} clusters that are offline or losing it")
                }
            }),
        }
    }

    fn on(&self, cluster: &str) -> Option<&ManagedClusterAddOn> {
        self.addons.iter().find(|it| it.metadata.namespace.as_deref() == Some(cluster))
    }

    /// Whether a status has the present contents of a config, as far as that can be known here.
    fn is_present(&self, type_: &ConfigType, version: &Option<ConfigVersion>) -> bool {
        let Some(version) = version else { return false };
        let live = self.hashes.iter().find(|(it, _)| it.type_ == *type_ && it.at == version.at);
        live.is_none_or(|(_, hash)| *hash == version.spec_hash)
    }

    /// What kubework's manager says of a roll-out by placements, once that is of the present options and configs.
    pub fn steering(&self) -> Option<Vec<Condition>> {
        let hub_wide = self.hub_wide.as_ref()?;
        let progressions = hub_wide.progressions();
        let said = &progressions.first()?.conditions;
        let echo = conditions::find(said, OPTIONS_OBSERVED)?;
        let mut references = progressions.iter().flat_map(|it| &it.config_references);
        let is_current = echo.observed_generation == hub_wide.metadata.generation
            && echo.message == options::summary(hub_wide.annotations())
            && references.all(|it| self.is_present(&it.type_, &it.desired_config))
            && (self.clusters.is_some()
                || inspect::last_report(hub_wide)?.placements == self.placements);
        is_current.then(|| said.clone())
    }

    /// Whether kubework's manager has this add-on, or will once it has looked.
    pub fn is_ours(&self) -> bool {
        self.hub_wide
            .as_ref()
            .is_some_and(|it| manages_itself(it) || inspect::last_report(it).is_some())
    }

    /// What the manager says of all clusters, if it has a place to.
    fn of_whole(&self, hub_wide: &ClusterManagementAddOn) -> Option<Verdict> {
        let said = match (&self.template, hub_wide.has_placements()) {
            (_, true) if !self.is_ours() => return Some(self.of_progressions(hub_wide)),
            (_, true) if hub_wide.placements().unwrap_or_default().is_empty() => {
                return Some(Verdict::Failed(
                    "its installStrategy has no placement that can be read".into(),
                ));
            }
            (_, true) => self.steering(),
            (Some(template), _) if template.spec.cluster_selector.is_some() && self.is_ours() => {
                let said = template.status.clone().unwrap_or_default().conditions;
                let is_current = conditions::find(&said, READY)
                    .is_some_and(|it| it.observed_generation == template.metadata.generation);
                is_current.then_some(said)
            }
            _ => return None,
        };
        let said = said.unwrap_or_default();
        Some(match conditions::find(&said, READY) {
            None => Verdict::Pending(UNSEEN.into()),
            Some(ready) if ready.is_true() => Verdict::Done(ready.message.clone()),
            Some(ready) if conditions::find(&said, STALLED).is_some() => {
                Verdict::Failed(ready.message.clone())
            }
            Some(ready) => Verdict::Pending(ready.message.clone()),
        })
    }

    /// Under Open Cluster Management's manager, which names no generation.
    fn of_progressions(&self, hub_wide: &ClusterManagementAddOn) -> Verdict {
        let progressions = hub_wide.progressions();
        for stated in hub_wide.placements().unwrap_or_default() {
            let entry = progressions
                .iter()
                .find(|it| (&it.namespace, &it.name) == (&stated.namespace, &stated.name));
            let Some(entry) = entry else { return Verdict::Pending(UNSEEN.into()) };
            let named = Vec::from_iter(
                entry
                    .config_references
                    .iter()
                    .filter_map(|it| config_of(&it.type_, &it.desired_config)),
            );
            let is_applied = stated.configs.iter().all(|it| named.contains(it))
                && entry.config_references.iter().all(|it| {
                    self.is_present(&it.type_, &it.desired_config)
                        && it.last_applied_config == it.desired_config
                });
            match conditions::find(&entry.conditions, PROGRESSING) {
                Some(it) if it.is_true() => return Verdict::Pending(it.message.clone()),
                Some(_) if is_applied => {}
                _ => return Verdict::Pending(UNSEEN.into()),
            }
        }
        Verdict::Done(String::new())
    }

    /// Whether a cluster's references are what the definition and the configs now call for.
    pub(super) fn has_had_turn(
        &self,
        hub_wide: &ClusterManagementAddOn,
        addon: &ManagedClusterAddOn,
    ) -> bool {
        let status = addon.status.clone().unwrap_or_default();
        let mut named = Vec::from_iter(
            status
                .config_references
                .iter()
                .filter_map(|it| config_of(&it.type_, &it.desired_config)),
        );
        let has_revision = named.extract_if(.., |it| it.type_ == template_type()).count() > 0;
        let mut wanted = inspect::wanted_configs(hub_wide, addon);
        let is_read = |it: &AddOnConfig| {
            status.supported_configs.contains(&it.type_) || addon.spec.configs.contains(it)
        };
        wanted.retain(is_read);
        named.retain(is_read);
        // Only kubework's manager notes which placement has the cluster.
        let names_agree = match hub_wide.has_placements() && !self.is_ours() {
            true => addon.spec.configs.iter().all(|it| named.contains(it)),
            false => named.len() == wanted.len() && wanted.iter().all(|it| named.contains(it)),
        };
        names_agree
            && (has_revision || self.template.is_none() || !self.is_ours())
            && status.config_references.iter().all(|it| {
                // No process hashes a config that it does not read.
                let is_unread = it.type_ != template_type()
                    && !status.supported_configs.contains(&it.type_)
                    && addon.condition(names::MANIFEST_APPLIED).is_some();
                is_unread || self.is_present(&it.type_, &it.desired_config)
            })
    }

    fn of_cluster(
        &self,
        hub_wide: &ClusterManagementAddOn,
        addon: &ManagedClusterAddOn,
    ) -> Verdict {
        let is_current = |it: &Condition| {
            it.observed_generation.is_none_or(|it| Some(it) == addon.metadata.generation)
        };
        let progressing = addon.condition(PROGRESSING);
        let is_judged_by_us = progressing.is_some_and(|it| it.observed_generation.is_some());
        let references = || addon.status.iter().flat_map(|it| &it.config_references);
        let echo = addon.condition(OPTIONS_OBSERVED).map(|it| &it.message);
        let must_echo = echo.is_some() || (is_judged_by_us && manages_itself(hub_wide));
        if addon.metadata.deletion_timestamp.is_some() {
            return Verdict::Failed("it is being removed".into());
        } else if let Some(waiting) = addon.condition(names::CONFIGURED).filter(|it| !it.is_true())
        {
            return Verdict::Pending(waiting.message.clone());
        } else if self.template.is_some()
            && addon.condition(names::CONFIGURED).is_some()
            && !self.is_ours()
            && references().all(|it| it.type_ != template_type())
        {
            return Verdict::Failed("its status cannot say which revision it has; list the TemplatedAddOn in the ClusterManagementAddOn's defaultConfigs".into());
        } else if !(self.has_had_turn(hub_wide, addon) && progressing.is_none_or(is_current))
            || (must_echo && echo != inspect::options_summary(addon).as_ref())
        {
            return Verdict::Pending(UNSEEN.into());
        } else if self.offline.contains(&cluster_of(addon)) {
            return Verdict::Pending("the cluster is offline".into());
        }
        let has_failed = |it: &&Condition| match &*it.reason {
            reason::FAILED | reason::CONFIG_UNSUPPORTED | reason::UNSUPPORTED => true,
            reason::WORK_FAILED | reason::LASTING_WORK_ERROR => !is_judged_by_us && is_current(it),
            _ => false,
        };
        let is_applied = addon.condition(names::MANIFEST_APPLIED).is_some_and(is_current)
            && references().all(|it| it.last_applied_config == it.desired_config);
        match (addon.status.iter().flat_map(|it| &it.conditions).find(has_failed), trouble(addon)) {
            (Some(failure), _) => Verdict::Failed(failure.message.clone()),
            (_, Some(trouble)) => Verdict::Pending(trouble.message.clone()),
            _ if is_applied => Verdict::Done(String::new()),
            _ => Verdict::Pending("its works have yet to be applied".into()),
        }
    }
}

fn manages_itself(hub_wide: &ClusterManagementAddOn) -> bool {
    hub_wide.annotations().get(names::LIFECYCLE).is_some_and(|by| by == "self")
}

fn cluster_of(addon: &ManagedClusterAddOn) -> String {
    addon.namespace().unwrap_or_default()
}

fn config_of(type_: &ConfigType, version: &Option<ConfigVersion>) -> Option<AddOnConfig> {
    Some(AddOnConfig { type_: type_.clone(), at: version.as_ref()?.at.clone() })
}
