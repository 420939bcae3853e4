//! A Service's cluster IP, forwarded to its ready pods.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::Api;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};

use super::pod::{Pod, Probe};
use crate::Cluster;

/// The API server argument that puts cluster IPs on loopback, where a [`Service`] can listen.
pub const LOOPBACK_SERVICES: &str = "--service-cluster-ip-range=127.96.0.0/16";

type Endpoints = Arc<Mutex<Vec<(SocketAddr, Probe)>>>;

/// Forwards each new connection to the next pod whose readiness probe passes.
pub struct Service {
    selector: BTreeMap<String, String>,
    target_port: IntOrString,
    endpoints: Endpoints,
    /// Its own, so that it can outlive the test that started it.
    runtime: Option<Runtime>,
}

impl Cluster {
    /// Serves a Service's first port, which should be a reserved [`Port`](crate::Port)'s number.
    /// The API server must run with [`LOOPBACK_SERVICES`].
    pub async fn route_service(&self, namespace: &str, name: &str) -> Result<Service> {
        let service = Api::<v1::Service>::namespaced(self.client()?, namespace).get(name).await?;
        let spec = service.spec.unwrap_or_default();
        let ip: IpAddr = spec.cluster_ip.unwrap_or_default().parse()?;
        ensure!(ip.is_loopback(), "start the API server with {LOOPBACK_SERVICES}");
        let port = spec.ports.into_iter().flatten().next().context("the Service has no port")?;
        let listener = std::net::TcpListener::bind((ip, u16::try_from(port.port)?))?;
        listener.set_nonblocking(true)?;

        let endpoints = Endpoints::default();
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        runtime.spawn(accept(listener, endpoints.clone()));
        Ok(Service {
            selector: spec.selector.unwrap_or_default(),
            target_port: port.target_port.unwrap_or(IntOrString::Int(port.port)),
            endpoints,
            runtime: Some(runtime),
        })
    }
}

impl Service {
    /// Makes a pod an endpoint, for as long as it is ready.
    pub fn add(&self, pod: &Pod) -> Result<()> {
        let selected = self.selector.iter().all(|(key, value)| pod.labels.get(key) == Some(value));
        ensure!(selected, "the selector {:?} misses {}", self.selector, pod.name());
        self.endpoints.lock().push((pod.address(&self.target_port)?, pod.readiness.clone()));
        Ok(())
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

async fn accept(listener: std::net::TcpListener, endpoints: Endpoints) -> Result<()> {
    let listener = TcpListener::from_std(listener)?;
    for turn in 0.. {
        let (client, _) = listener.accept().await?;
        let mut candidates = endpoints.lock().clone();
        let first = turn % candidates.len().max(1);
        candidates.rotate_left(first);
        tokio::spawn(forward(client, candidates));
    }
    Ok(())
}

async fn forward(mut client: TcpStream, candidates: Vec<(SocketAddr, Probe)>) -> Result<()> {
    for (address, readiness) in candidates {
        if readiness.check().await.is_ok() {
            let mut pod = TcpStream::connect(address).await?;
            client.set_nodelay(true)?;
            pod.set_nodelay(true)?;
            tokio::io::copy_bidirectional(&mut client, &mut pod).await?;
            break;
        }
    }
    Ok(())
}
