//! A TCP relay that can go silent, as a network does when it drops packets without a word.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use kubework_manager::CancellationToken;
use kubework_tests::{Cluster, Sandbox};
use tokio::net::{TcpListener, TcpStream};

pub struct Relay {
    /// The administrator's kubeconfig, through the relay.
    pub kubeconfig: PathBuf,
    pub silence: CancellationToken,
    pub connections: Arc<AtomicUsize>,
}

impl Relay {
    pub async fn to(cluster: &Cluster, sandbox: &Sandbox) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let server = cluster.url().replace("https://", "");
        let kubeconfig = fs::read_to_string(cluster.kubeconfig())?;
        let kubeconfig = kubeconfig.replace(&server, &listener.local_addr()?.to_string());
        let relay = Self {
            kubeconfig: sandbox.file("kubeconfig", kubeconfig)?,
            silence: CancellationToken::new(),
            connections: Arc::default(),
        };
        let (silence, connections) = (relay.silence.clone(), relay.connections.clone());
        tokio::spawn(async move {
            while let Ok((mut near, _)) = listener.accept().await {
                connections.fetch_add(1, Ordering::SeqCst);
                let mut far = TcpStream::connect(&server).await.unwrap();
                let silence = silence.clone();
                tokio::spawn(async move {
                    let copy = tokio::io::copy_bidirectional(&mut near, &mut far);
                    if silence.run_until_cancelled(copy).await.is_none() {
                        std::future::pending::<()>().await;
                    }
                });
            }
        });
        Ok(relay)
    }
}
