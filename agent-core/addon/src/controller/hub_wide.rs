//! What concerns an add-on on all clusters: its ClusterManagementAddOn and its TemplatedAddOn.

use anyhow::{Context, Result};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::{ListParams, Patch, PatchParams, PostParams};
use kube::{Api, Resource, ResourceExt};
use kubework_api::addon::names::{self, reason};
use kubework_api::addon::{
    AddOnConfig, ClusterManagementAddOn, ClusterManagementAddOnSpec, ConfigName, ConfigType,
    ConfigVersion, ManagedClusterAddOn, TemplatedAddOn,
};
use kubework_api::{Condition, ManifestWork, conditions};
use serde::Deserialize;
use serde_json::{Value, json};

use super::hub::{Hub, is_leaving};
use super::{presence, write};
use crate::config;
use crate::definition::Origin;
use crate::works::Existing;

/// Creates the ClusterManagementAddOn of an add-on written in Rust. This happens once in a process,
/// so that deleting it removes the add-on while its manager is still there to run the hooks.
pub(super) async fn announce(hub: &Hub, name: &str) -> Result<()> {
    match hub.definitions.get(name) {
        Some(definition) if hub.hub_wide.get("", name).is_none() => {
            create(hub, name, &definition.options.description, None).await
        }
        _ => Ok(()),
    }
}

pub(super) async fn reconcile(hub: &Hub, name: &str) -> Result<()> {
    match hub.templates.get("", name) {
        Some(template) if is_leaving(&*template) => return retire(hub, &template).await,
        Some(template) => serve(hub, &template).await?,
        None => hub.revisions.forget(name),
    }
    report_hashes(hub, name).await
}

async fn create(
    hub: &Hub,
    name: &str,
    description: &str,
    owner: Option<OwnerReference>,
) -> Result<()> {
    let mut hub_wide = ClusterManagementAddOn::new(name, ClusterManagementAddOnSpec::default());
    description.clone_into(&mut hub_wide.spec.add_on_meta.description);
    hub_wide.annotations_mut().insert(names::LIFECYCLE.into(), "self".into());
    hub_wide.owner_references_mut().extend(owner);
    let created = Api::all(hub.client.clone()).create(&PostParams::default(), &hub_wide).await;
    created.map(drop).context("cannot create the ClusterManagementAddOn")
}

async fn serve(hub: &Hub, template: &TemplatedAddOn) -> Result<()> {
    let (api, name, description) =
        (Api::all(hub.client.clone()), template.name_any(), &template.spec.description);
    let mut template = template.clone();
    let verdict = if hub.is_name_taken(&template) {
        let message =
            format!("another add-on has the ClusterManagementAddOn {name}, and is left alone");
        Condition::new(names::ACCEPTED, false, reason::NAME_TAKEN, message)
    } else {
        match hub.hub_wide.get("", &name) {
            // A foreground deletion of the template may have taken it.
            None if !write::is_current(&api, &template).await? => return Ok(()),
            None => create(hub, &name, description, template.controller_owner_ref(&())).await?,
            Some(hub_wide) if hub_wide.spec.add_on_meta.description != *description => {
                let patch =
                    Patch::Merge(json!({"spec": {"addOnMeta": {"description": description}}}));
                Api::<ClusterManagementAddOn>::all(hub.client.clone())
                    .patch(&name, &PatchParams::default(), &patch)
                    .await?;
            }
            Some(_) => {}
        }
        if !template.finalizers().iter().any(|held| held == names::TEMPLATE_FINALIZER) {
            let finalizers =
                [template.finalizers(), &[names::TEMPLATE_FINALIZER.to_owned()]].concat();
            template =
                write::patch_metadata(&api, &template, json!({"finalizers": finalizers})).await?;
        }
        Condition::new(names::ACCEPTED, true, reason::SERVED, "clusters can have it")
    };
    let old = template.status.clone().unwrap_or_default();
    let mut status = old.clone();
    conditions::set(
        &mut status.conditions,
        verdict.for_generation(template.metadata.generation),
        Timestamp::now(),
    );
    write::patch_status(&api, &template, json!(old), json!(status)).await.map(drop)
}

/// Lets a deleted template go once no cluster has it: until then its hooks may need rendering.
async fn retire(hub: &Hub, template: &TemplatedAddOn) -> Result<()> {
    let name = template.name_any();
    if hub.template_in_force(&name).is_some() && !presence::is_orphaned(hub, template).await? {
        if is_installed_anywhere(hub, &name).await? {
            return Ok(());
        }
        if let Some(hub_wide) = hub.hub_wide.get("", &name) {
            write::delete(&Api::all(hub.client.clone()), &*hub_wide).await?;
        }
    }
    let others = Vec::from_iter(
        template.finalizers().iter().filter(|held| *held != names::TEMPLATE_FINALIZER),
    );
    if others.len() < template.finalizers().len() {
        write::patch_metadata(
            &Api::all(hub.client.clone()),
            template,
            json!({"finalizers": others}),
        )
        .await?;
    }
    Ok(())
}

/// Asks the API server once the caches say no, since they may lack what was just created.
async fn is_installed_anywhere(hub: &Hub, name: &str) -> Result<bool> {
    if !hub.addons.by_index(name).is_empty()
        || hub.all_works_of(name).iter().any(presence::is_left_over)
    {
        return Ok(true);
    }
    let named = ListParams::default().fields(&format!("metadata.name={name}"));
    if !Api::<ManagedClusterAddOn>::all(hub.client.clone())
        .list_metadata(&named)
        .await?
        .items
        .is_empty()
    {
        return Ok(true);
    }
    let labelled = ListParams::default().labels(&format!("{}={name}", names::NAME_LABEL));
    let works = Api::<ManifestWork>::all(hub.client.clone()).list_metadata(&labelled).await?;
    let works = works
        .into_iter()
        .map(|work| ManifestWork { metadata: work.metadata, ..Default::default() });
    Ok(works
        .filter_map(|work| Existing::recognise(work.into()))
        .any(|old| presence::is_left_over(&old)))
}

/// Fills in the hashes of the configs that another manager has listed.
async fn report_hashes(hub: &Hub, name: &str) -> Result<()> {
    let hub_wide = hub.hub_wide.get("", name).filter(|it| !hub.manages(it));
    let Some((hub_wide, definition)) = hub_wide.zip(hub.definition(name)) else { return Ok(()) };
    let mut supported = definition.config_types();
    supported.extend((definition.origin == Origin::TemplatedAddOn).then(config::template_type));
    let fill_in = |reference: &mut Value| {
        let at = ConfigName::deserialize(&reference["desiredConfig"]);
        if let (Ok(type_), Ok(at)) = (ConfigType::deserialize(&*reference), at)
            && supported.contains(&type_)
        {
            let spec_hash = hub.hash(&AddOnConfig { type_, at: at.clone() });
            if reference["desiredConfig"]["specHash"].as_str().unwrap_or_default() != spec_hash {
                reference["desiredConfig"] = json!(ConfigVersion { at, spec_hash });
            }
        }
    };
    // As JSON, so that whatever else that manager keeps there stays as it is.
    fn items<'a>(
        object: &'a mut Value,
        key: &str,
    ) -> impl Iterator<Item = &'a mut Value> + use<'a> {
        object.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
    }
    let old = json!(hub_wide.status.clone().unwrap_or_default());
    let mut status = old.clone();
    items(&mut status, "defaultConfigReferences").for_each(fill_in);
    items(&mut status, "installProgressions")
        .flat_map(|it| items(it, "configReferences"))
        .for_each(fill_in);
    write::patch_status(&Api::all(hub.client.clone()), &*hub_wide, old, status).await.map(drop)
}
