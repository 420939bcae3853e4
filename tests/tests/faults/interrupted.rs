//! The plugin, stopped after each of its writes while a work grows into parts and shrinks again.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;

use anyhow::{Context, Result, ensure};
use kubework_tests::{ControlPlane, Options, eventually, object};
use serde_json::{Value, json};

use crate::proxy::{Proxy, Spoil};

/// The sizes of ConfigMaps, in tenths of the limit. Zero leaves one out.
const FORMS: [[usize; 5]; 6] = [
    [3, 3, 3, 0, 0],
    [3, 8, 3, 5, 0],
    [6, 8, 6, 5, 2],
    [0, 8, 0, 5, 2],
    [0, 2, 0, 0, 2],
    [7, 7, 0, 0, 2],
];

struct Run<'a> {
    plane: &'a ControlPlane,
    proxy: &'a Proxy,
    cluster: &'a str,
    name: String,
    space: String,
    /// Whether any write was left to interrupt.
    was_interrupted: bool,
}

impl Run<'_> {
    /// Lets `passing` writes through and loses the answer to the next, and then runs the command again.
    async fn twice(&mut self, args: &[&str], input: &str, passing: usize) -> Result<()> {
        let command = || {
            let plugin = self.plane.hub.kubectl(["work"]).kubeconfig(&self.proxy.kubeconfig);
            plugin.args(args).args([&self.name, "--cluster", self.cluster]).stdin(input)
        };
        (0..passing).for_each(|_| self.proxy.spoil(Spoil::Pass));
        self.proxy.spoil(Spoil::LostAnswer);
        let first = command().run().await?;
        if self.proxy.clear() {
            ensure!(first.code == 0, "{first}");
            return Ok(());
        }
        ensure!(first.code != 0, "{first}");
        let again = command().run().await?;
        // Its last write may have been all that was left.
        ensure!(again.code == 0 || again.stderr.contains("already exists"), "{again}");
        self.was_interrupted = true;
        Ok(())
    }

    /// Waits until the spoke has exactly this form, and gives the UIDs.
    async fn arrived(&self, form: &[usize]) -> Result<BTreeMap<usize, Value>> {
        eventually("the spoke to have the work's objects, and the hub no other part", async || {
            let (mut uids, mut sizes) = (BTreeMap::new(), vec![0; form.len()]);
            for map in self.plane.spoke.list("v1", "ConfigMap", &self.space).await? {
                let at: usize = map["metadata"]["name"].as_str().unwrap().parse()?;
                sizes[at] = map["data"]["x"].as_str().unwrap().len().div_ceil(1000);
                uids.insert(at, map["metadata"]["uid"].clone());
            }
            ensure!(sizes == form, "{sizes:?} is not {form:?}");
            let works = self
                .plane
                .hub
                .list("work.open-cluster-management.io/v1", "ManifestWork", self.cluster)
                .await?;
            let listed = works
                .iter()
                .flat_map(|it| it["spec"]["workload"]["manifests"].as_array())
                .flatten();
            ensure!(listed.count() == uids.len(), "{works:?}");
            Ok(uids)
        })
        .await
    }

    async fn through_all_forms(&mut self, passing: usize) -> Result<()> {
        let mut before = BTreeMap::new();
        for form in FORMS {
            let map = |(at, size): (usize, &usize)| {
                let mut map = object("v1", "ConfigMap", &self.space, &at.to_string());
                map["data"] = json!({"x": "x".repeat(size * 1000 - 200)});
                map
            };
            let input =
                Value::from_iter(form.iter().enumerate().filter(|(_, size)| **size > 0).map(map))
                    .to_string();
            self.twice(&["apply", "-f", "-", "--manifest-limit=10000"], &input, passing).await?;
            let after = self.arrived(&form).await?;
            ensure!(
                after.iter().all(|(at, uid)| before.get(at).is_none_or(|old| old == uid)),
                "{form:?} made an object anew"
            );
            before = after;
            self.plane
                .hub
                .kubectl(["work", "wait", &self.name, "--cluster", self.cluster])
                .succeeds()
                .await?;
        }
        self.twice(&["delete", "--ignore-not-found"], "", passing).await?;
        self.arrived(&[0; 5]).await.map(drop)
    }
}

async fn under(agent: Option<OsString>) -> Result<()> {
    let plane = ControlPlane::start(Options::default()).await?;
    let (_webhook, cluster) = (plane.webhook().start().await?, plane.hub.namespace("edge").await?);
    let _agent = agent
        .into_iter()
        .fold(plane.agent(&cluster), |agent, program| agent.program(program))
        .spawn()?;
    let proxy = Proxy::start(&plane.hub, plane.hub.kubeconfig()).await?;
    for passing in 0.. {
        let (name, space) = (format!("app-{passing}"), plane.spoke.namespace("space").await?);
        let mut run = Run {
            plane: &plane,
            proxy: &proxy,
            cluster: &cluster,
            name,
            space,
            was_interrupted: false,
        };
        run.through_all_forms(passing).await.with_context(|| format!("after {passing} writes"))?;
        if !run.was_interrupted {
            ensure!(passing >= 4, "no form takes several writes");
            break;
        }
    }
    Ok(())
}

#[tokio::test]
async fn no_object_is_lost_or_made_anew() -> Result<()> {
    under(None).await
}

#[tokio::test]
#[ignore = "needs the released agent, which .ci/released provides"]
async fn nor_under_the_released_agent() -> Result<()> {
    under(Some(env::var_os("KUBEWORK_RELEASED_AGENT").context("set KUBEWORK_RELEASED_AGENT")?))
        .await
}
