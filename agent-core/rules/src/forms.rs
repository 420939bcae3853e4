//! Forms of text that both manifests and expressions are checked for.

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use kubework_api::names::is_dns_subdomain;

/// Go ignores the spare bits of the last character.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);

pub(crate) fn is_label_value(text: &str) -> bool {
    text.len() <= 63
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        && text.trim_matches(['-', '_', '.']) == text
}

pub(crate) fn is_qualified_name(text: &str) -> bool {
    let (prefix, name) =
        text.split_once('/').map_or((None, text), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_dns_subdomain) && !name.is_empty() && is_label_value(name)
}

/// The bytes that a text stands for in base64, where line breaks count for nothing.
pub(crate) fn from_base64(text: &str) -> Option<Vec<u8>> {
    BASE64.decode(text.replace(['\r', '\n'], "")).ok()
}
