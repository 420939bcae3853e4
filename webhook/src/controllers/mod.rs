//! What runs on the elected replica alone.

mod fleet;
mod populator;
mod storage;
mod ttl;

use kubework_addon::AddOnManager;
use kubework_addon::template::Sandbox;
use kubework_manager::{Cluster, Manager};

use crate::options::{CLEAN_UP, Options};

/// Whichever process runs controllers stands for this one Lease, so moving them never gives two leaders.
const LEASE: &str = "work-webhook-lock";

pub(crate) fn are_wanted(options: &Options) -> bool {
    !options.admission_only
        && (options.addons
            || options.addon_manager
            || options.has_fleet_controller()
            || options.gates.enabled(CLEAN_UP))
}

pub(crate) fn attach(
    options: &Options,
    sandbox: Option<Sandbox>,
    hub: &Cluster,
    manager: &mut Manager,
) -> anyhow::Result<()> {
    let namespace = options.process.namespace(hub);
    if options.gates.enabled(CLEAN_UP) {
        ttl::attach(hub.client(), manager);
    }
    if options.has_fleet_controller() {
        fleet::attach(options, hub.client(), manager);
    }
    if options.addons || options.addon_manager {
        let limit = options.policy().limits.manifest_bytes;
        let mut addons = AddOnManager::new(hub.client()).manifest_limit(limit);
        if options.addons {
            storage::attach(hub.client(), manager);
            addons = addons.with_templates();
        }
        if options.addon_manager {
            addons = addons.managing_all();
        }
        if let Some(sandbox) = sandbox {
            addons = addons.sandbox(sandbox);
        }
        if let Some(image) = options.populator_image.clone() {
            addons = addons.with(populator::Populator { image })?;
        }
        addons.events(manager.recorder(hub, &namespace)).attach(manager);
    }
    manager.elect(hub, &namespace, LEASE, &options.leader)
}
