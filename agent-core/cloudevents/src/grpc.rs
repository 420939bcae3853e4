//! One connection to a gRPC broker.

use std::time::Duration;

use anyhow::{Context, Result};
use bytes::{Buf, BufMut, Bytes};
use http::uri::PathAndQuery;
use prost::Message;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::metadata::AsciiMetadataValue;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity};
use tonic::{Code, Request, Status, Streaming};

use crate::PublishError;
use crate::config::Config;
use crate::wire::{CloudEvent, DATA_TYPE, PublishRequest, SubscriptionRequest};

const PUBLISH: &str = "/io.cloudevents.v1.CloudEventService/Publish";
const SUBSCRIBE: &str = "/io.cloudevents.v1.CloudEventService/Subscribe";
/// Far above the protocol's limit, so that an oversized event can be read and fails only its work.
const MAX_MESSAGE_BYTES: usize = 32 << 20;
const TCP_KEEP_ALIVE: Duration = Duration::from_secs(30);

/// Where and how to connect.
pub struct Target {
    endpoint: Endpoint,
    authorization: Option<AsciiMetadataValue>,
}

impl Target {
    pub fn new(config: &Config) -> Result<Self> {
        let scheme = if config.ca.is_some() { "https" } else { "http" };
        let mut endpoint = Endpoint::from_shared(format!("{scheme}://{}", config.authority))?
            .tcp_keepalive(Some(TCP_KEEP_ALIVE));
        if let Some(ca) = &config.ca {
            let mut tls = ClientTlsConfig::new()
                .ca_certificate(Certificate::from_pem(ca))
                .domain_name(config.authority.host().trim_matches(['[', ']']));
            if let Some((certificate, key)) = &config.identity {
                tls = tls.identity(Identity::from_pem(certificate, key));
            }
            endpoint = endpoint.tls_config(tls).context("cannot use the certificates")?;
        }
        if let Some(keep_alive) = &config.keep_alive {
            endpoint = endpoint
                .http2_keep_alive_interval(keep_alive.interval)
                .keep_alive_timeout(keep_alive.timeout)
                .keep_alive_while_idle(keep_alive.while_idle);
        }
        let authorization = config.token.as_ref().map(|token| format!("Bearer {token}").parse());
        let mut authorization: Option<AsciiMetadataValue> =
            authorization.transpose().context("the token is not one line of text")?;
        authorization.iter_mut().for_each(|it| it.set_sensitive(true));
        Ok(Self { endpoint, authorization })
    }

    pub async fn connect(self) -> Result<Connection> {
        Ok(Connection {
            channel: self.endpoint.connect().await?,
            authorization: self.authorization,
        })
    }
}

#[derive(Clone)]
pub struct Connection {
    channel: Channel,
    authorization: Option<AsciiMetadataValue>,
}

pub struct Subscription(Streaming<Bytes>);

impl Subscription {
    pub async fn next(&mut self) -> Result<Bytes> {
        self.0.message().await.map_err(failure)?.context("the broker ended the subscription")
    }
}

impl Connection {
    pub async fn subscribe(&self, cluster: &str) -> Result<Subscription, PublishError> {
        let request =
            SubscriptionRequest { cluster_name: cluster.into(), data_type: DATA_TYPE.into() };
        let (request, path) = (self.request(&request), PathAndQuery::from_static(SUBSCRIBE));
        let response = self.client().await?.server_streaming(request, path, Verbatim).await;
        Ok(Subscription(response.map_err(failure)?.into_inner()))
    }

    pub async fn publish(&self, event: CloudEvent) -> Result<(), PublishError> {
        let request = self.request(&PublishRequest { event: Some(event) });
        let path = PathAndQuery::from_static(PUBLISH);
        self.client().await?.unary(request, path, Verbatim).await.map(drop).map_err(failure)
    }

    async fn client(&self) -> Result<tonic::client::Grpc<Channel>, PublishError> {
        let client = tonic::client::Grpc::new(self.channel.clone());
        let mut client = client.max_decoding_message_size(MAX_MESSAGE_BYTES);
        client.ready().await.map_err(|error| PublishError::Failed(error.to_string()))?;
        Ok(client)
    }

    fn request(&self, message: &impl Message) -> Request<Bytes> {
        let mut request = Request::new(message.encode_to_vec().into());
        if let Some(authorization) = &self.authorization {
            request.metadata_mut().insert("authorization", authorization.clone());
        }
        request
    }
}

/// A write that the hub has refused comes back as the API server's error, in JSON.
fn failure(status: Status) -> PublishError {
    let answer: serde_json::Value = serde_json::from_str(status.message()).unwrap_or_default();
    let answer = answer.get("ErrStatus").unwrap_or(&answer);
    let message = answer["message"].as_str().unwrap_or(status.message());
    match status.code() {
        Code::FailedPrecondition if answer["code"] == 409 => PublishError::Conflict,
        Code::Unauthenticated => PublishError::Unauthenticated(message.to_owned()),
        code => {
            let causes =
                std::iter::successors(std::error::Error::source(&status), |it| it.source());
            let cause = causes.last().map(|cause| format!(": {cause}")).unwrap_or_default();
            PublishError::Failed(format!("{code:?}: {message}{cause}"))
        }
    }
}

/// Leaves messages as bytes. A codec that decoded them would end the stream at the first bad one.
struct Verbatim;

impl Codec for Verbatim {
    type Encode = Bytes;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Verbatim {
    type Item = Bytes;
    type Error = Status;

    fn encode(&mut self, message: Bytes, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put(message);
        Ok(())
    }
}

impl Decoder for Verbatim {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining())))
    }
}
