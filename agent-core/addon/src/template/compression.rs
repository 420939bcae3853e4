//! Fitting a large definition into one object.

use std::io::Read;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use kubework_api::cluster::Opaque;
use serde_json::{Value, json};

use super::limits::OUTPUT;

const API_VERSION: &str = "kubework.dev/v1alpha1";
const KIND: &str = "CompressedManifests";
/// etcd takes 1.5 MiB by default, and the object has more than its manifests.
const MOST_STORED: usize = 1 << 20;

/// The `spec.manifests` that stand for these: themselves, or if they are too large for one object, a
/// `CompressedManifests` whose `data` is their list in JSON, gzip and base64.
pub fn compress(manifests: Vec<Opaque>) -> Result<Vec<Opaque>> {
    let text = serde_json::to_vec(&manifests)?;
    if text.len() <= MOST_STORED {
        return Ok(manifests);
    }
    ensure!(
        text.len() <= OUTPUT,
        "the manifests have {} bytes, and the limit is {OUTPUT}",
        text.len()
    );
    let mut bytes = Vec::new();
    GzEncoder::new(&text[..], Compression::default()).read_to_end(&mut bytes)?;
    let data = BASE64_STANDARD.encode(bytes);
    ensure!(
        data.len() <= MOST_STORED,
        "the manifests have {} bytes once compressed, and the limit is {MOST_STORED}",
        data.len()
    );
    Ok(vec![serde_json::from_value(
        json!({"apiVersion": API_VERSION, "kind": KIND, "data": data}),
    )?])
}

/// The manifests that a `spec.manifests` stands for.
pub fn expand(stored: Vec<Opaque>) -> Result<Vec<Opaque>> {
    let (mut manifests, mut room) = (Vec::new(), OUTPUT);
    for manifest in stored {
        let field = |key| manifest.0.get(key).and_then(Value::as_str).unwrap_or_default();
        if (field("apiVersion"), field("kind")) != (API_VERSION, KIND) {
            manifests.push(manifest);
            continue;
        }
        let (bytes, mut text) = (BASE64_STANDARD.decode(field("data")).context(KIND)?, Vec::new());
        GzDecoder::new(&bytes[..]).take(room as u64 + 1).read_to_end(&mut text).context(KIND)?;
        room = room
            .checked_sub(text.len())
            .with_context(|| format!("{KIND} hold more than the limit of {OUTPUT} bytes"))?;
        manifests.extend(serde_json::from_slice::<Vec<Opaque>>(&text).context(KIND)?);
    }
    Ok(manifests)
}
