//! Which proxy a server is reached through, by Go's rules.

use std::net::IpAddr;

use anyhow::{Context, Result};
use http::Uri;
use ipnet::IpNet;

/// The kubeconfig's own proxy, whatever the environment says; or else the environment's.
pub fn choose(
    own: Option<&str>,
    server: &Uri,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Uri>> {
    let either = |name: &str| {
        [name.to_uppercase(), name.to_lowercase()]
            .iter()
            .find_map(|name| variable(name).filter(|it| !it.is_empty()))
    };
    let scheme = server.scheme_str().unwrap_or_default();
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']).to_lowercase();
    let port = server.port_u16().unwrap_or(if scheme == "https" { 443 } else { 80 });
    let is_local = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|it| it.is_loopback());
    let is_exempt = is_local
        || either("no_proxy").is_some_and(|list| {
            list.split(',').any(|entry| covers(&entry.trim().to_lowercase(), &host, port))
        });
    let Some(proxy) = own
        .map(str::to_owned)
        .or_else(|| either(&format!("{scheme}_proxy")).filter(|_| !is_exempt))
    else {
        return Ok(None);
    };
    let proxy = if proxy.contains("://") { proxy } else { format!("http://{proxy}") };
    // It may hold a password.
    proxy.parse().ok().map(Some).context("the proxy's address is no URL")
}

fn covers(entry: &str, host: &str, port: u16) -> bool {
    let address = host.parse::<IpAddr>().ok();
    if let Ok(network) = entry.parse::<IpNet>() {
        return address.is_some_and(|it| network.contains(&it));
    }
    let with_port = entry.rsplit_once(':').filter(|_| entry.parse::<IpAddr>().is_err());
    let (name, is_on_port) = with_port
        .map_or((entry, true), |(name, only)| (name, only.is_empty() || only.parse() == Ok(port)));
    let name = name.trim_matches(['[', ']']);
    let is_it = match (address, name.strip_prefix("*.").or(name.strip_prefix('.'))) {
        (Some(address), _) => name.parse() == Ok(address),
        (None, Some(domain)) => host.ends_with(&format!(".{domain}")),
        (None, None) => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
    };
    entry == "*" || (is_it && is_on_port)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_covered_by_itself_and_by_its_network() {
        for (entry, host, is_covered) in [
            ("10.0.0.0/8", "10.1.2.3", true),
            ("10.0.0.0/8", "11.1.2.3", false),
            ("10.1.2.3:443", "10.1.2.3", true),
            ("10.1.2.3:80", "10.1.2.3", false),
            ("2.3", "10.1.2.3", false),
            ("fd00::1", "fd00::1", true),
            ("[fd00::1]:443", "fd00::1", true),
        ] {
            assert_eq!(covers(entry, host, 443), is_covered, "{entry} {host}");
        }
    }
}
