//! One replica of a Deployment, as a process.

use std::collections::BTreeMap;
use std::fs;
use std::net::SocketAddr;
use std::ops::Deref;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use http::Uri;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Container, EnvVar, HTTPGetAction, PodSpec, Secret};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::{Api, Client, Config};
use serde_json::{Value, json};

use super::project_files;
use crate::{Cluster, Port, Process, binary, http_get, object, unique};

/// A running replica; also its [`Process`].
pub struct Pod {
    process: Process,
    name: String,
    namespace: String,
    pub(super) labels: BTreeMap<String, String>,
    ports: Vec<ContainerPort>,
    volumes: Vec<SecretVolume>,
    pub(super) readiness: Probe,
    liveness: Probe,
}

struct ContainerPort {
    name: Option<String>,
    number: i32,
    host: Port,
}

struct SecretVolume {
    secret: String,
    mount_path: String,
    folder: PathBuf,
}

impl Cluster {
    /// Starts one replica of a Deployment as it is now, and waits until its probes pass.
    pub async fn run_pod(&self, namespace: &str, deployment: &str) -> Result<Pod> {
        let pod = self.spawn_pod(namespace, deployment).await?;
        pod.wait_until(&format!("{} to be ready", pod.name), || pod.readiness.check()).await?;
        pod.liveness.check().await?;
        Ok(pod)
    }

    /// [`Self::run_pod`], without the wait.
    pub async fn spawn_pod(&self, namespace: &str, deployment: &str) -> Result<Pod> {
        let found =
            Api::<Deployment>::namespaced(self.client()?, namespace).get(deployment).await?;
        let template = found.spec.context("the Deployment has no spec")?.template;
        let name = unique(deployment);
        // Admission, Pod Security included, judges the pod that the template would make.
        let mut admitted = object("v1", "Pod", namespace, &name);
        admitted["spec"] = json!(template.spec);
        self.dry_run(&admitted).await?;

        let spec = template.spec.context("the template has no spec")?;
        let [container] = spec.containers.as_slice() else { bail!("expected one container") };
        let ports = reserve_ports(container)?;
        let volumes = self.secret_volumes(&spec, container)?;
        self.project(namespace, &volumes).await?;

        let words = container.command.iter().chain(&container.args).flatten();
        let mut words = words.map(|word| translate(word, &ports, &volumes));
        let mut command = self.sandbox.command(match words.next().as_deref() {
            Some("/work" | "/work-agent") => binary("work-agent")?,
            Some("/work-populator") => binary("work-populator")?,
            Some("/work-webhook") => binary("work-webhook")?,
            other => bail!("the image has no program {other:?}"),
        });
        command.args(words).env_clear();
        command.env("KUBECONFIG", self.pod_kubeconfig(namespace, &spec).await?);
        for variable in container.env.iter().flatten() {
            command.env(&variable.name, value_of(variable, &name, namespace)?);
        }
        let [readiness, liveness] = [&container.readiness_probe, &container.liveness_probe]
            .map(|probe| Probe::new(probe.as_ref().and_then(|it| it.http_get.as_ref()), &ports));
        Ok(Pod {
            process: Process::spawn(&self.sandbox, &name, command)?,
            name,
            namespace: namespace.to_owned(),
            labels: template.metadata.and_then(|metadata| metadata.labels).unwrap_or_default(),
            ports,
            volumes,
            readiness: readiness?,
            liveness: liveness?,
        })
    }

    /// Brings a pod's volumes up to date with their Secrets, as the kubelet does every minute.
    pub async fn sync_volumes(&self, pod: &Pod) -> Result<()> {
        self.project(&pod.namespace, &pod.volumes).await
    }

    async fn project(&self, namespace: &str, volumes: &[SecretVolume]) -> Result<()> {
        let secrets = Api::<Secret>::namespaced(self.client()?, namespace);
        for volume in volumes {
            let data = secrets.get(&volume.secret).await?.data.unwrap_or_default();
            project_files(&volume.folder, data.into_iter().map(|(key, value)| (key, value.0)))?;
        }
        Ok(())
    }

    fn secret_volumes(&self, spec: &PodSpec, container: &Container) -> Result<Vec<SecretVolume>> {
        let lay_out = |mount: &k8s_openapi::api::core::v1::VolumeMount| {
            let volume = spec.volumes.iter().flatten().find(|volume| volume.name == mount.name);
            let secret = volume.and_then(|volume| volume.secret.as_ref()?.secret_name.clone());
            Ok(SecretVolume {
                secret: secret.with_context(|| format!("{} is not a Secret volume", mount.name))?,
                mount_path: mount.mount_path.clone(),
                folder: self.sandbox.folder(&mount.name)?,
            })
        };
        container.volume_mounts.iter().flatten().map(lay_out).collect()
    }

    async fn pod_kubeconfig(&self, namespace: &str, spec: &PodSpec) -> Result<PathBuf> {
        let account = spec.service_account_name.as_deref().unwrap_or("default");
        self.get(&object("v1", "ServiceAccount", namespace, account)).await?;
        let path = self.service_account_kubeconfig(namespace, account).await?;
        let mut kubeconfig: Value = serde_json::from_slice(&fs::read(&path)?)?;
        kubeconfig["contexts"][0]["context"]["namespace"] = namespace.into();
        fs::write(&path, kubeconfig.to_string())?;
        Ok(path)
    }
}

impl Pod {
    /// Its `metadata.name`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Where one of its container ports listens.
    pub fn address(&self, port: &IntOrString) -> Result<SocketAddr> {
        address_of(&self.ports, port)
    }

    /// The text of `/metrics` on its port `metrics`.
    pub async fn metrics(&self) -> Result<String> {
        Ok(http_get(self.address(&IntOrString::String("metrics".into()))?, "/metrics").await?.1)
    }
}

impl Deref for Pod {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

fn reserve_ports(container: &Container) -> Result<Vec<ContainerPort>> {
    let ports = container.ports.iter().flatten().map(|port| {
        let (name, number) = (port.name.clone(), port.container_port);
        Ok(ContainerPort { name, number, host: Port::reserve()? })
    });
    ports.collect()
}

fn address_of(ports: &[ContainerPort], wanted: &IntOrString) -> Result<SocketAddr> {
    let port = ports.iter().find(|port| match wanted {
        IntOrString::Int(number) => port.number == *number,
        IntOrString::String(name) => port.name.as_ref() == Some(name),
    });
    Ok(port.with_context(|| format!("the container has no port {wanted:?}"))?.host.address())
}

/// Rewrites a `--flag=value` whose value is a container port, every address, or a mounted path.
fn translate(word: &str, ports: &[ContainerPort], volumes: &[SecretVolume]) -> String {
    let Some((flag, value)) = word.split_once('=') else { return word.to_owned() };
    let port = |text: &str| ports.iter().find(|port| port.number.to_string() == text);
    let path = volumes.iter().find_map(|volume| {
        Some(format!("{}{}", volume.folder.display(), value.strip_prefix(&volume.mount_path)?))
    });
    let value = path
        .or_else(|| Some(port(value)?.host.to_string()))
        .or_else(|| Some(port(value.strip_prefix(':')?)?.host.address().to_string()))
        .unwrap_or_else(|| if value == "::" { "127.0.0.1" } else { value }.to_owned());
    format!("{flag}={value}")
}

fn value_of<'a>(variable: &'a EnvVar, pod: &'a str, namespace: &'a str) -> Result<&'a str> {
    let Some(source) = &variable.value_from else {
        return Ok(variable.value.as_deref().unwrap_or_default());
    };
    match source.field_ref.as_ref().map(|field| field.field_path.as_str()) {
        Some("metadata.name") => Ok(pod),
        Some("metadata.namespace") => Ok(namespace),
        _ => bail!("the source of {} is not supported", variable.name),
    }
}

/// An HTTP or HTTPS probe.
#[derive(Clone)]
pub(super) struct Probe {
    origin: Uri,
    path: String,
}

impl Probe {
    fn new(action: Option<&HTTPGetAction>, ports: &[ContainerPort]) -> Result<Self> {
        let action = action.context("the container lacks an HTTP readiness or liveness probe")?;
        let scheme = action.scheme.as_deref().unwrap_or("http").to_lowercase();
        let origin = format!("{scheme}://{}", address_of(ports, &action.port)?).parse()?;
        Ok(Self { origin, path: action.path.clone().unwrap_or_default() })
    }

    /// Like the kubelet, it verifies no certificate.
    pub(super) async fn check(&self) -> Result<()> {
        let mut config = Config::new(self.origin.clone());
        (config.accept_invalid_certs, config.default_retry) = (true, false);
        config.root_cert = Some(Vec::new());
        let request = http::Request::get(&self.path).body(Vec::new().into())?;
        let response = Client::try_from(config)?.send(request).await?;
        let (status, body) = (response.status(), response.into_body().collect_bytes().await?);
        ensure!(status.is_success(), "{status}: {}", String::from_utf8_lossy(&body));
        Ok(())
    }
}
