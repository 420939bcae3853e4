//! Loopback ports that no other suite will take.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result};
use http::StatusCode;

/// Below the ranges from which kernels give ports to outgoing connections.
const RANGE: Range<u16> = 15_000..32_000;

/// A TCP port on 127.0.0.1, reserved until this is dropped, also while its server restarts.
///
/// The reservation is the UDP port of the same number: a lock between processes that needs no file.
#[derive(Debug)]
pub struct Port {
    number: u16,
    _reservation: UdpSocket,
}

impl Port {
    /// Reserves a free port.
    pub fn reserve() -> Result<Self> {
        let attempt = |number| {
            let reservation = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            TcpListener::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            Some(Self { number, _reservation: reservation })
        };
        (0..1000).find_map(|_| attempt(fastrand::u16(RANGE))).context("no loopback port is free")
    }

    /// The port's number.
    pub fn number(&self) -> u16 {
        self.number
    }

    /// `127.0.0.1` and the port.
    pub fn address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.number).into()
    }
}

impl fmt::Display for Port {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.number.fmt(formatter)
    }
}

/// Asks a plain HTTP server, such as a probe or metrics endpoint, for `path`.
pub async fn http_get(address: SocketAddr, path: &str) -> Result<(StatusCode, String)> {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    // HTTP/1.0 gets an answer that is not chunked and ends with the connection.
    let exchange = async {
        let mut stream = tokio::net::TcpStream::connect(address).await?;
        stream
            .write_all(format!("GET {path} HTTP/1.0\r\nHost: {address}\r\n\r\n").as_bytes())
            .await?;
        let mut response = String::new();
        stream.read_to_string(&mut response).await?;
        let (head, body) = response.split_once("\r\n\r\n").context("the answer is not HTTP")?;
        let status = head.split(' ').nth(1).context("the answer has no status")?;
        anyhow::Ok((status.parse()?, body.to_owned()))
    };
    tokio::time::timeout(Duration::from_secs(20), exchange)
        .await
        .unwrap_or_else(|elapsed| Err(elapsed.into()))
        .with_context(|| format!("GET http://{address}{path}"))
}
