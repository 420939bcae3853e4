//! An add-on that moves to another namespace.

use anyhow::Result;
use kubework_addon::Options;
use kubework_api::addon::names;
use kubework_tests::object;
use serde_json::json;

use crate::fleet::*;

#[tokio::test]
async fn its_health_lease_does_not_keep_the_old_namespace() -> Result<()> {
    let (fleet, (name, _)) = (fleet().await?, new_addon());
    let (hub, spoke, member) = (&fleet.hub, &fleet.spoke, fleet.join().await?);
    let namespace = |name: &str| object("v1", "Namespace", "", name);
    fleet
        .manage(Options::new(&name), move |target| Ok(vec![namespace(&target.install_namespace)]))
        .await?;
    let [old, new] = ["old", "new"].map(|age| format!("{name}-{age}"));
    let addon = with_spec(installation(&member.name, &name), json!({}));
    hub.apply(&annotated(addon.clone(), names::INSTALL_NAMESPACE, &old)).await?;
    spoke.wait_exists(&namespace(&old)).await?;
    let lease = object("coordination.k8s.io/v1", "Lease", &old, &name);
    spoke.create(&lease).await?;
    hub.wait_condition(&member.work(&format!("addon-{name}-lease")), "Available", "True").await?;

    hub.apply(&annotated(addon, names::INSTALL_NAMESPACE, &new)).await?;
    spoke.wait_exists(&namespace(&new)).await?;
    // Without a namespace controller, the deletion never finishes.
    let is_going = |live: &serde_json::Value| live["status"]["phase"] == "Terminating";
    spoke.wait_for(&namespace(&old), "be deleted", is_going).await.map(drop)
}
