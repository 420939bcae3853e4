use clap::Parser;
use tracing::Level;

use super::*;

#[derive(Debug, Parser)]
struct Flags {
    #[command(flatten)]
    process: ProcessArgs,
    #[command(flatten)]
    leader: LeaderArgs,
    #[command(flatten)]
    tls: TlsArgs,
    #[command(flatten)]
    gates: FeatureGates,
}

fn parse(line: &str) -> Result<Flags, clap::Error> {
    Flags::try_parse_from(["program"].into_iter().chain(line.split_whitespace()))
}

#[test]
fn durations_read_as_go_reads_them() {
    let millis = [("0", 0), ("-0s", 0), ("1h0m0s", 3_600_000), ("1.5s", 1500), (".5m", 30_000)];
    let more = [("+2.s", 2000), ("1m500ms", 60_500), ("2000µs", 2), ("876000h", 3_153_600_000_000)];
    for (text, millis) in millis.into_iter().chain(more) {
        assert_eq!(go_duration(text), Ok(Duration::from_millis(millis)), "{text}");
    }
    for text in ["", "5", "s", ".s", "1d", "1..2s", "1 s", "1s2", "--1s"] {
        assert_eq!(go_duration(text), Err(DurationError::Malformed), "{text}");
    }
    assert_eq!(go_duration("-1s"), Err(DurationError::Negative));
    assert_eq!(go_duration("2562048h"), Err(DurationError::TooLong));
    assert_eq!(go_duration("99999999999999999999999h"), Err(DurationError::TooLong));
}

#[test]
fn the_last_mention_of_a_gate_wins() {
    let line = "--feature-gates=A=true,B=true, --feature-gates B=false --feature-gates=";
    let gates = parse(line).unwrap().gates;
    assert_eq!(["A", "B", "C"].map(|gate| gates.enabled(gate)), [true, false, false]);
    assert!(parse("--feature-gates=A").unwrap_err().to_string().contains("A=true"));
    assert!(parse("--feature-gates=A=yes").unwrap_err().to_string().contains("true or false"));
}

#[test]
fn leader_election_is_disabled_as_a_go_flag_is() {
    let disabled = |line| parse(line).unwrap().leader.disable_leader_election;
    assert!(disabled("--disable-leader-election") && disabled("--disable-leader-election=true"));
    assert!(!disabled("") && !disabled("--disable-leader-election=false"));
}

#[test]
fn unsafe_lease_timings_are_refused() {
    parse("").unwrap().leader.check().unwrap();
    for flag in ["renew-deadline=60s", "retry-period=45s", "retry-period=0"] {
        let error = parse(&format!("--leader-election-{flag}")).unwrap().leader.check();
        assert!(error.unwrap_err().to_string().contains(flag.split('=').next().unwrap()));
    }
}

#[test]
fn verbosity_raises_our_level_and_not_the_libraries() {
    for line in ["-v 4", "-v=4", "--v=4", "--log-level=debug"] {
        let targets = parse(line).unwrap().process.log.targets();
        assert!(targets.would_enable("kubework_agent::plan", &Level::DEBUG), "{line}");
        assert!(!targets.would_enable("kube_client::client", &Level::WARN), "{line}");
    }
    assert!(parse("--log-level=degub").is_err());
}

#[test]
fn cipher_suites_narrow_tls_1_2_alone() {
    let suites = |names: &str| {
        let tls = parse(&format!("--tls-cipher-suites={names}")).unwrap().tls;
        let kept = tls.cipher_suites(crate::serve::crypto().cipher_suites)?;
        let old = kept.iter().filter(|suite| suite.tls13().is_none()).count();
        anyhow::Ok((old, kept.len() - old))
    };
    let mixed = "TLS_RSA_WITH_AES_128_CBC_SHA,TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305";
    assert_eq!(suites(mixed).unwrap(), (1, 3));
    assert_eq!(suites("TLS_AES_128_GCM_SHA256").unwrap(), (0, 3));
    assert!(suites("nonsense").unwrap_err().to_string().contains("choose from TLS_ECDHE"));
}

#[test]
fn an_empty_host_means_every_address() {
    assert_eq!(listen_address(":8443").unwrap().to_string(), "[::]:8443");
    assert_eq!(listen_address("localhost:1").unwrap().to_string(), "127.0.0.1:1");
    assert!(listen_address("8443").is_err());
}
