//! Our rules for manifests and expressions, against the real API server's own.
#![cfg(test)]

mod expression_cases;
mod expressions;
mod manifests;
mod mutants;
mod schemas;

use anyhow::Result;
use kubework_tests::{ControlPlane, InUse, Options, Shared};

async fn plane() -> Result<InUse<'static, ControlPlane>> {
    static PLANE: Shared<ControlPlane> = Shared::new();
    PLANE.get(ControlPlane::start(Options { without_crds: true, ..Options::default() })).await
}
