//! Adding add-ons to a process.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use kube::Client;
use kubework_manager::{Manager, Recorder};
use kubework_rules::admission::Limits;

use crate::addon::check_name;
use crate::definition::Definition;
use crate::template::Sandbox;
use crate::{AddOn, controller};

/// Deploys add-ons and keeps their status, as part of a [`Manager`]'s process.
#[must_use]
pub struct AddOnManager(controller::Settings);

impl AddOnManager {
    /// A manager of no add-ons yet, given a client for the hub.
    pub fn new(client: Client) -> Self {
        Self(controller::Settings {
            client,
            definitions: BTreeMap::new(),
            serves_templates: false,
            manages_all: false,
            sandbox: None,
            limits: Limits::default(),
            events: None,
        })
    }

    /// Adds an add-on. Its ClusterManagementAddOn is created at the start if it is missing.
    pub fn with(mut self, addon: impl AddOn) -> Result<Self> {
        let definition = Definition::new(addon);
        let name = definition.options.name.clone();
        check_name(&name)?;
        ensure!(!self.0.definitions.contains_key(&name), "there are two add-ons named {name}");
        self.0.definitions.insert(name, Arc::new(definition));
        Ok(self)
    }

    /// Adds the add-ons that TemplatedAddOns define. One process on a hub should do so. Without a
    /// [sandbox](Self::sandbox), a template can exhaust that process's memory or stack.
    pub fn with_templates(mut self) -> Self {
        self.0.serves_templates = true;
        self
    }

    /// Takes the place of Open Cluster Management's addon-manager: it installs and rolls out every add-on
    /// that does not manage itself, and deploys those of AddOnTemplates. Two such managers on one hub fight.
    pub fn managing_all(mut self) -> Self {
        self.0.manages_all = true;
        self
    }

    /// Renders templates in child processes.
    pub fn sandbox(mut self, sandbox: Sandbox) -> Self {
        self.0.sandbox = Some(sandbox);
        self
    }

    /// Splits works at this many bytes of manifests, for a hub whose limit is not the default.
    pub fn manifest_limit(mut self, manifest_bytes: usize) -> Self {
        self.0.limits = Limits { manifest_bytes };
        self
    }

    /// Records its failures as Events, through a [`Manager::recorder`].
    pub fn events(mut self, recorder: Recorder) -> Self {
        self.0.events = Some(recorder);
        self
    }

    /// Adds its caches and its controller to a process.
    pub fn attach(self, manager: &mut Manager) {
        controller::attach(self.0, manager);
    }
}
