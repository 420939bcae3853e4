//! Which CRDs the tests run against.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::Value;

/// `ours`; or, with `KUBEWORK_CRDS=stock`, Open Cluster Management's CRD of the same resource from
/// the folder that `KUBEWORK_STOCK_CRDS` names.
pub fn crd_under_test(ours: CustomResourceDefinition) -> Result<Value> {
    match env::var("KUBEWORK_CRDS").unwrap_or_default().as_str() {
        "" | "ours" => Ok(serde_json::to_value(ours)?),
        "stock" => {
            let folder = env::var_os("KUBEWORK_STOCK_CRDS")
                .context("KUBEWORK_CRDS=stock needs a folder in KUBEWORK_STOCK_CRDS")?;
            let path = PathBuf::from(folder).join(format!("{}.crd.yaml", ours.spec.names.plural));
            let read = || anyhow::Ok(serde_saphyr::from_str(&fs::read_to_string(&path)?)?);
            read().with_context(|| format!("cannot read {}", path.display()))
        }
        other => bail!("KUBEWORK_CRDS is {other:?}; it must be \"ours\" or \"stock\""),
    }
}
