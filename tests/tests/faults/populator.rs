//! The populator, killed after every one of its writes, beside the real volume binder.

use std::fs;

use anyhow::{Result, ensure};
use kubework_api::crd;
use kubework_api::volume_clone::PHASE;
use kubework_tests::storage::{self, SNAPSHOTS, Storage};
use kubework_tests::{ControlPlane, Options, Tool, binary, eventually, object};
use serde_json::{Value, json};

use crate::proxy::{Proxy, Spoil};

#[tokio::test]
async fn every_clone_ends_whole_with_nothing_left() -> Result<()> {
    let plane =
        ControlPlane::start(Options { spoke_controllers: true, ..Options::default() }).await?;
    let spoke = &plane.spoke;
    spoke.install_crd(&json!(crd::volume_clone_source())).await?;
    storage::install_crds(spoke).await?;
    let (proxy, storage) =
        (Proxy::start(spoke, spoke.kubeconfig()).await?, Storage::new(spoke, &["default"])?);
    let start = Tool::new(&plane.sandbox, binary("work-populator")).kubeconfig(&proxy.kubeconfig);
    let populator = start.args(["--disable-leader-election", "--listen=127.0.0.1:0"]).spawn()?;
    proxy.spoil(Spoil::Last);
    let kills = std::cell::Cell::new(0);
    let killing = async {
        loop {
            proxy.last_write().await;
            populator.kill()?;
            kills.set(kills.get() + 1);
            proxy.cut();
            proxy.spoil(Spoil::Last);
            proxy.resume_writes();
            populator.respawn()?;
        }
    };

    let cloning = async {
        storage.snapshot_class().await?;
        let claim = storage::claim("default", "golden", &storage.class(json!({})).await?, "1Mi");
        let claim = spoke
            .wait_for(&spoke.create(&claim).await?, "a volume", |it| {
                it["status"]["phase"] == "Bound"
            })
            .await?;
        fs::write(storage.path_of(&claim).join("data"), "golden")?;
        let mut snapshot = object(SNAPSHOTS, "VolumeSnapshot", "default", "frozen");
        snapshot["spec"] = json!({"source": {"persistentVolumeClaimName": "golden"}});
        for object in [&snapshot, &storage::clone_source(&claim), &storage::clone_source(&snapshot)]
        {
            spoke.create(object).await?;
        }
        let ways = [
            ("csi-clone", "golden"),
            ("snapshot", "golden"),
            ("copy", "golden"),
            ("snapshot", "frozen"),
            ("copy", "frozen"),
        ];
        for (done, (strategy, source)) in ways.into_iter().enumerate() {
            let annotations = json!({"cdi.kubevirt.io/clone-strategy": strategy});
            let class = json!({"metadata": {"annotations": annotations}, "allowVolumeExpansion": strategy != "copy"});
            let target = storage::target(
                "default",
                &format!("{strategy}-{source}"),
                &storage.class(class).await?,
                "2Mi",
                source,
            );
            kills.set(0);
            let has_ended = |it: &Value| {
                assert_ne!(it["metadata"]["annotations"][PHASE], "Error", "{it}");
                it["metadata"]["annotations"][PHASE] == "Succeeded"
                    && !it["metadata"]["finalizers"].to_string().contains("cdi")
            };
            let target =
                spoke.wait_for(&spoke.create(&target).await?, "the clone", has_ended).await?;
            assert_eq!(
                [
                    &target["status"]["phase"],
                    &target["metadata"]["annotations"]["cdi.kubevirt.io/cloneType"]
                ],
                ["Bound", strategy]
            );
            assert_eq!(fs::read(storage.path_of(&target).join("data"))?, b"golden");
            assert!(kills.get() >= 6, "{strategy}: {}", kills.get());
            for (api_version, kind, count) in [
                ("v1", "PersistentVolumeClaim", done + 2),
                ("v1", "Pod", 0),
                (SNAPSHOTS, "VolumeSnapshot", 1),
            ] {
                assert_eq!(spoke.list(api_version, kind, "default").await?.len(), count, "{kind}");
            }
            eventually("no spare volume", async || {
                ensure!(storage.volumes().await?.len() == done + 2);
                Ok(())
            })
            .await?;
        }
        Ok(())
    };
    tokio::select! { outcome = storage.during(cloning) => outcome, failure = killing => failure }
}
