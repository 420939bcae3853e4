use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;
use crate::TlsArgs;

const BRIEF: Duration = Duration::from_millis(200);
const FOREVER: Duration = Duration::from_secs(3600);
const PATIENT: Timeouts =
    Timeouts { handshake: FOREVER, first_request: FOREVER, request: FOREVER, idle: FOREVER };

/// Sends `bytes` and then nothing more; gives what the server said before it hung up.
async fn stall_after(bytes: &[u8], timeouts: Timeouts) -> String {
    let tls = TlsArgs::default().server_config(&ServingCertificate::self_signed().unwrap());
    let server = Server {
        name: "test",
        address: (Ipv4Addr::LOCALHOST, 0).into(),
        router: Router::new().fallback(async |body: String| body),
        security: Security::Either(Arc::new(tls.unwrap()).into()),
        timeouts,
        retiring: CancellationToken::new(),
    };
    let listener = server.bind().await.unwrap();
    let mut client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    client.write_all(bytes).await.unwrap();
    tokio::spawn(server.serve(listener, CancellationToken::new()));
    let mut answer = Vec::new();
    let _reset_or_closed =
        timeout(Duration::from_secs(60), client.read_to_end(&mut answer)).await.unwrap();
    String::from_utf8_lossy(&answer).into_owned()
}

#[tokio::test]
async fn a_client_that_stalls_before_its_request_is_dropped() {
    let timeouts = Timeouts { handshake: BRIEF, ..PATIENT };
    assert_eq!(stall_after(b"", timeouts).await, "");
    assert_eq!(stall_after(&[TLS_HANDSHAKE, 3, 1], timeouts).await, "");
    let timeouts = Timeouts { first_request: BRIEF, request: BRIEF, ..PATIENT };
    for start in ["GET / HTTP/1.1\r\nHost:", "PRI * HTTP/2"] {
        let answer = stall_after(start.as_bytes(), timeouts).await;
        assert!(answer.is_empty() || answer.starts_with("HTTP/1.1 400"), "{answer}");
    }
}

#[tokio::test]
async fn a_stalled_body_gets_a_408() {
    let request = b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nhalf";
    let answer = stall_after(request, Timeouts { request: BRIEF, ..PATIENT }).await;
    assert!(answer.starts_with("HTTP/1.1 408"), "{answer}");
}

#[tokio::test]
async fn an_idle_connection_is_closed() {
    let request = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n";
    let answer =
        stall_after(request, Timeouts { first_request: 10 * BRIEF, idle: BRIEF, ..PATIENT }).await;
    assert!(answer.starts_with("HTTP/1.1 200"), "{answer}");
}

#[test]
fn an_expired_certificate_is_not_loaded() {
    let (dir, key) = (tempfile::tempdir().unwrap(), rcgen::KeyPair::generate().unwrap());
    let mut params = rcgen::CertificateParams::default();
    params.not_after = rcgen::date_time_ymd(2001, 2, 3);
    std::fs::write(dir.path().join("tls.crt"), params.self_signed(&key).unwrap().pem()).unwrap();
    std::fs::write(dir.path().join("tls.key"), key.serialize_pem()).unwrap();
    let error = format!("{:#}", ServingCertificate::from_dir(dir.path()).err().unwrap());
    assert!(error.contains("tls.crt") && error.contains("expired on Feb  3"), "{error}");
}

#[tokio::test]
async fn the_minimum_version_is_enforced_and_http_2_is_offered() {
    #[derive(clap::Parser)]
    struct Flags {
        #[command(flatten)]
        tls: TlsArgs,
    }
    let made = rcgen::generate_simple_self_signed(["a".to_owned()]).unwrap();
    let (certificate, key) = (ServingCertificate::default(), made.signing_key.serialize_pem());
    certificate.set(made.cert.pem().as_bytes(), key.as_bytes()).unwrap();
    let mut roots = rustls::RootCertStore::empty();
    roots.add(made.cert.der().clone()).unwrap();
    let only_1_2 = rustls::ClientConfig::builder_with_provider(Arc::new(crypto()))
        .with_protocol_versions(&[&rustls::version::TLS12])
        .unwrap();
    let mut client = only_1_2.with_root_certificates(roots).with_no_client_auth();
    client.alpn_protocols = vec![b"h2".to_vec()];
    let client = tokio_rustls::TlsConnector::from(Arc::new(client));

    for (minimum, expected) in [("VersionTLS12", Some(b"h2".to_vec())), ("VersionTLS13", None)] {
        let flags: Flags = clap::Parser::parse_from(["test", "--tls-min-version", minimum]);
        let server = TlsAcceptor::from(Arc::new(flags.tls.server_config(&certificate).unwrap()));
        let (near, far) = tokio::io::duplex(16 * 1024);
        let (_, accepted) =
            tokio::join!(client.connect("a".try_into().unwrap(), near), server.accept(far));
        let protocol = accepted.ok().map(|tls| tls.get_ref().1.alpn_protocol().unwrap().to_vec());
        assert_eq!(protocol, expected, "{minimum}");
    }
}
