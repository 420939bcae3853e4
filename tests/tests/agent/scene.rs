//! One test's cluster: a namespace on the hub, one on the spoke, and an agent between them.

use anyhow::{Result, ensure};
use kubework_tests::fleet::WORKS;
use kubework_tests::{
    Agent, AgentBuilder, AuditedRequest, Cluster, ControlPlane, InUse, Options, Shared, condition,
    eventually, object, unique, work,
};
use serde_json::{Value, json};
use tokio::sync::{Mutex, MutexGuard};

pub use crate::json::*;

static PLANE: Shared<ControlPlane> = Shared::new();

pub async fn plane() -> Result<InUse<'static, ControlPlane>> {
    PLANE.get(ControlPlane::start(Options::default())).await
}

pub struct Scene {
    pub plane: &'static ControlPlane,
    pub hub: &'static Cluster,
    pub spoke: &'static Cluster,
    /// The hub namespace, which is also the agent's id and its user on both clusters.
    pub cluster: String,
    /// The spoke namespace.
    pub namespace: String,
    agent: Option<Agent>,
    _in_use: InUse<'static, ControlPlane>,
    turn: Option<MutexGuard<'static, ()>>,
}

impl Scene {
    pub async fn start() -> Result<Self> {
        Self::without_agent().await?.with_agent(|agent| agent).await
    }

    /// For counting reconciles. An agent also looks at other agents' records, so these
    /// scenes take turns on a spoke of their own.
    pub async fn alone() -> Result<Self> {
        static QUIET: Shared<ControlPlane> = Shared::new();
        static TURNS: Mutex<()> = Mutex::const_new(());
        let mut scene = Self::on(QUIET.get(ControlPlane::start(Options::default())).await?).await?;
        scene.turn = Some(TURNS.lock().await);
        for record in scene.spoke.list(WORKS, "AppliedManifestWork", "").await? {
            scene.spoke.patch(&record, json!({"metadata": {"finalizers": null}})).await?;
            scene.spoke.delete(&record).await?;
        }
        scene.with_agent(|agent| agent).await
    }

    pub async fn with_args(args: &[&str]) -> Result<Self> {
        Self::without_agent().await?.with_agent(|agent| agent.args(args)).await
    }

    pub async fn without_agent() -> Result<Self> {
        Self::on(plane().await?).await
    }

    pub async fn on(in_use: InUse<'static, ControlPlane>) -> Result<Self> {
        let plane = in_use.fixture();
        Ok(Self {
            cluster: plane.hub.namespace("cluster").await?,
            namespace: plane.spoke.namespace("app").await?,
            hub: &plane.hub,
            spoke: &plane.spoke,
            plane,
            agent: None,
            _in_use: in_use,
            turn: None,
        })
    }

    /// Starts an agent in place of any earlier one.
    pub async fn with_agent(
        mut self,
        adjust: impl FnOnce(AgentBuilder<'static>) -> AgentBuilder<'static>,
    ) -> Result<Self> {
        self.agent = None;
        let agent = (self.plane.agent(&self.cluster))
            .hub_kubeconfig(self.hub.audited_kubeconfig(&self.cluster)?)
            .spoke_kubeconfig(self.spoke.audited_kubeconfig(&self.cluster)?)
            .args(["--namespace", &self.namespace]);
        self.agent = Some(adjust(agent).start().await?);
        Ok(self)
    }

    pub fn agent(&self) -> &Agent {
        self.agent.as_ref().unwrap()
    }

    /// A work with a name of its own: all tests share the spoke's records.
    pub fn work(&self, manifests: &[&Value]) -> Value {
        work(&self.cluster, &unique("work"), manifests.iter().copied().cloned())
    }

    /// An object in the spoke namespace, with more fields.
    pub fn object(&self, api_version: &str, kind: &str, name: &str, fields: Value) -> Value {
        with(&object(api_version, kind, &self.namespace, name), fields)
    }

    pub fn config_map(&self, name: &str, data: Value) -> Value {
        self.object("v1", "ConfigMap", name, json!({"data": data}))
    }

    pub fn deployment(&self, name: &str) -> Value {
        let labels = json!({"app": name});
        let pod = json!({"containers": [{"name": "app", "image": "app:1"}]});
        let template = json!({"metadata": {"labels": labels}, "spec": pod});
        let spec =
            json!({"replicas": 1, "selector": {"matchLabels": labels}, "template": template});
        self.object("apps/v1", "Deployment", name, json!({"spec": spec}))
    }

    pub fn job(&self, name: &str) -> Value {
        let pod =
            json!({"restartPolicy": "Never", "containers": [{"name": "run", "image": "run:1"}]});
        self.object("batch/v1", "Job", name, json!({"spec": {"template": {"spec": pod}}}))
    }

    /// Creates or replaces the work's spec, labels and annotations.
    pub async fn put(&self, work: &Value) -> Result<Value> {
        self.hub.apply(work).await
    }

    /// Puts the work, and waits until it is applied and its objects exist.
    pub async fn deliver(&self, work: &Value) -> Result<Value> {
        self.put(work).await?;
        self.hub.wait_condition(work, "Applied", "True").await?;
        self.hub.wait_condition(work, "Available", "True").await
    }

    /// Puts the work, and waits until it has failed.
    pub async fn deliver_failing(&self, work: &Value) -> Result<Value> {
        self.put(work).await?;
        self.hub.wait_condition(work, "Applied", "False").await
    }

    pub async fn remove(&self, work: &Value) -> Result<()> {
        self.hub.delete(work).await?;
        self.hub.wait_gone(work).await
    }

    /// Kills the agent, and removes the work as a forced deletion or an older backup would.
    pub async fn vanish(&self, work: &Value) -> Result<()> {
        self.agent().kill()?;
        self.hub.patch(work, json!({"metadata": {"finalizers": null}})).await?;
        self.remove(work).await
    }

    /// Waits for a condition of the current generation whose reason and message hold `words`.
    pub async fn wait_saying(&self, work: &Value, type_: &str, words: &[&str]) -> Result<Value> {
        let says_it = |live: &Value| {
            let found = condition(live, type_);
            let text =
                format!("{} {}", found["reason"], found["message"].as_str().unwrap_or_default());
            found["observedGeneration"] == live["metadata"]["generation"]
                && words.iter().all(|word| text.contains(word))
        };
        self.hub.wait_for(work, &format!("{type_} to say {words:?}"), says_it).await
    }

    /// Waits until the field at a JSON pointer of a spoke object has a value; null for none.
    pub async fn wait_field(&self, object: &Value, pointer: &str, value: Value) -> Result<Value> {
        let has_it = |live: &Value| *live.pointer(pointer).unwrap_or(&Value::Null) == value;
        self.spoke.wait_for(object, &format!("{pointer} = {value}"), has_it).await
    }

    pub async fn field(&self, object: &Value, pointer: &str) -> Result<Value> {
        Ok(self.spoke.get(object).await?.pointer(pointer).cloned().unwrap_or_default())
    }

    pub async fn uid(&self, object: &Value) -> Result<Value> {
        self.field(object, "/metadata/uid").await
    }

    pub fn record_of(&self, work: &Value) -> Value {
        let name = kubework_api::record_name(&kubework_api::hub_hash(&self.hub.url()), name(work));
        object(WORKS, "AppliedManifestWork", "", &name)
    }

    /// Waits until a work's record lists exactly these names.
    pub async fn wait_recorded(&self, work: &Value, names: &[&str]) -> Result<Value> {
        let lists_them = |record: &Value| {
            items(&record["status"]["appliedResources"]).iter().map(|r| &r["name"]).eq(names)
        };
        self.spoke.wait_for(&self.record_of(work), &format!("to list {names:?}"), lists_them).await
    }

    /// Waits until exactly these works own the object.
    pub async fn wait_owners(&self, object: &Value, works: &[&Value]) -> Result<Value> {
        let records: Vec<Value> = works.iter().map(|work| self.record_of(work)).collect();
        let are_the_owners = |live: &Value| {
            let owners = items(&live["metadata"]["ownerReferences"]).iter();
            let owners: Vec<_> =
                owners.filter(|owner| owner["kind"] == "AppliedManifestWork").collect();
            owners.len() == records.len()
                && records.iter().all(|r| owners.iter().any(|owner| owner["name"] == name(r)))
        };
        self.spoke.wait_for(object, &format!("{} owners", works.len()), are_the_owners).await
    }

    /// Checks that the object is there, not being deleted, and no work's.
    pub async fn assert_released(&self, object: &Value) -> Result<()> {
        let live = self.wait_owners(object, &[]).await?;
        ensure!(
            live["metadata"]["deletionTimestamp"].is_null(),
            "{} is being deleted",
            name(object)
        );
        Ok(())
    }

    /// Checks that the object is absent once the agent is done with what it has seen.
    pub async fn stays_absent(&self, object: &Value) -> Result<()> {
        self.settle(1).await?;
        ensure!(!self.spoke.exists(object).await?, "{} exists", name(object));
        Ok(())
    }

    /// Checks that the object is unwritten once the agent is done with what it has seen.
    pub async fn stays_as(&self, live: &Value) -> Result<()> {
        self.settle(1).await?;
        let now = self.spoke.get(live).await?;
        ensure!(
            now["metadata"]["resourceVersion"] == live["metadata"]["resourceVersion"],
            "it became {now}"
        );
        Ok(())
    }

    /// Patches an object on the spoke, and waits until the agent has looked at it again.
    pub async fn patch_in_sight(&self, object: &Value, patch: Value) -> Result<Value> {
        let before = self.settle(1).await?;
        let patched = self.spoke.patch(object, patch).await?;
        self.settle(before + 1).await?;
        Ok(patched)
    }

    /// The agent's requests to both clusters, but for Events.
    pub fn requests(&self) -> Result<Vec<AuditedRequest>> {
        let mut all = self.hub.requests_of(&self.cluster)?;
        all.extend(self.spoke.requests_of(&self.cluster)?);
        all.retain(|request| request.resource != "events");
        Ok(all)
    }

    /// The agent's writes, as verb and URI.
    pub fn writes(&self) -> Result<Vec<String>> {
        let writes = self.requests()?.into_iter().filter(AuditedRequest::is_write);
        Ok(writes.map(|request| format!("{} {}", request.verb, request.uri)).collect())
    }

    /// Waits until the agent has reconciled at least so often since its start and its queue is empty,
    /// and gives that count. What it has yet to hear of is in no queue, so wait for a sign of that first.
    pub async fn settle(&self, reconciles: u64) -> Result<u64> {
        eventually("the agent's queue to be empty", || async {
            let metrics = self.agent().metrics().await?;
            let [done, waiting, running] =
                ["reconciles_total", "queue_depth", "reconciles_running"]
                    .map(|name| value_of(&metrics, name));
            let (done, left) = (done?, waiting? + running?);
            ensure!(done >= reconciles && left == 0, "{done} reconciles, and {left} to come");
            Ok(done)
        })
        .await
    }

    pub async fn metric(&self, name: &str) -> Result<u64> {
        value_of(&self.agent().metrics().await?, name)
    }

    pub async fn events(&self) -> Result<Vec<Value>> {
        self.spoke.list("v1", "Event", &self.namespace).await
    }

    pub async fn wait_event(&self, reason: &str, words: &str) -> Result<()> {
        eventually(&format!("an Event {reason} with {words:?}"), || async {
            let events = self.events().await?;
            let is_it = |event: &Value| {
                event["reason"] == reason && text(&event["message"]).contains(words)
            };
            ensure!(events.iter().any(is_it), "only {events:?}");
            Ok(())
        })
        .await
    }

    /// Does what a Deployment's controller and its pods would.
    pub async fn roll_out(&self, deployment: &Value, ready: i64) -> Result<()> {
        let live = self.spoke.wait_exists(deployment).await?;
        let replicas = &live["spec"]["replicas"];
        let status = json!({
            "observedGeneration": live["metadata"]["generation"], "replicas": replicas, "updatedReplicas": replicas,
            "readyReplicas": ready, "availableReplicas": ready, "conditions": null,
        });
        self.spoke.patch_status(deployment, status).await.map(drop)
    }

    /// Does what a Job's controller would at its end.
    pub async fn finish(&self, job: &Value, succeeds: bool) -> Result<()> {
        self.spoke.wait_exists(job).await?;
        let time = "2026-01-01T00:00:00Z";
        let holds = |type_| json!({"type": type_, "status": "True", "reason": "Ended"});
        let status = match succeeds {
            true => json!({"succeeded": 1, "startTime": time, "completionTime": time,
                           "conditions": [holds("SuccessCriteriaMet"), holds("Complete")]}),
            false => {
                json!({"failed": 1, "startTime": time, "conditions": [holds("FailureTarget"), holds("Failed")]})
            }
        };
        self.spoke.patch_status(job, status).await.map(drop)
    }
}

fn value_of(metrics: &str, name: &str) -> Result<u64> {
    let start = format!("kubework_{name} ");
    let value = metrics.lines().find_map(|line| line.strip_prefix(&start));
    Ok(value.ok_or_else(|| anyhow::anyhow!("no metric {name} in {metrics}"))?.parse()?)
}
