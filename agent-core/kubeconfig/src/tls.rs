//! What Go's TLS takes and rustls does not, by name.

/// How rustls says it, and what that means for a kubeconfig.
const LIMITS: [(&str, &str); 6] = [
    (
        "UnsupportedCertVersion",
        "X.509 v1 certificates are not supported; have it issued again as v3",
    ),
    (
        "failed to parse private key",
        "keys on P-521, and RSA keys under 2,048 bits, are not supported",
    ),
    ("UnsupportedSignatureAlgorithm", "certificates signed with P-521 or SHA-1 are not supported"),
    ("HandshakeFailure", "a server whose key is on P-521 is not supported"),
    (
        "CaUsedAsEndEntity",
        "a pinned certificate that is its own authority is not supported; the server needs one that an authority has issued",
    ),
    (
        "UnknownIssuer",
        "the kubeconfig needs the authority that issued the server's certificate; a pinned certificate is not supported",
    ),
];

/// An error with all its causes, and with the limit that it may be due to.
pub fn explained(error: impl Into<anyhow::Error>) -> String {
    let text = format!("{:#}", error.into());
    match LIMITS.iter().find(|(sign, _)| text.contains(sign)) {
        Some((_, limit)) => format!("{text}: {limit}"),
        None => text,
    }
}
