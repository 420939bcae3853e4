//! Both charts still have and take every released value.

use std::fs;
use std::sync::Arc;

use anyhow::Result;
use kubework_tests::programs::HELM_4;
use kubework_tests::{Sandbox, Tool, repository};
use serde_json::Value;

const CHARTS: [(&str, &str); 2] = [
    ("charts/work-agent", include_str!("data/work-agent.values.yaml")),
    ("charts/work-hub", include_str!("data/work-hub.values.yaml")),
];

/// The paths of the keys that `released` has and `present` lacks.
fn lost_keys(released: &Value, present: &Value) -> Vec<String> {
    let lost = |(key, inner): (&String, &Value)| match present.get(key) {
        Some(kept) => lost_keys(inner, kept).iter().map(|rest| format!("{key}.{rest}")).collect(),
        None => vec![key.clone()],
    };
    released.as_object().into_iter().flatten().flat_map(lost).collect()
}

#[test]
fn every_released_value_is_still_offered() -> Result<()> {
    for (chart, released) in CHARTS {
        let released: Vec<Value> = serde_saphyr::from_multiple(released)?;
        let present = fs::read_to_string(repository().join(chart).join("values.yaml"))?;
        let lost = lost_keys(&released[0], &serde_saphyr::from_str(&present)?);
        assert!(lost.is_empty(), "{chart} has lost {lost:?}");
    }
    Ok(())
}

#[tokio::test]
async fn helm_takes_every_released_value() -> Result<()> {
    let sandbox = Arc::new(Sandbox::new()?);
    for (chart, released) in CHARTS {
        let documents: Vec<Value> = serde_saphyr::from_multiple(released)?;
        for document in &documents {
            let mut values = documents[0].clone();
            json_patch::merge(&mut values, document);
            let helm = Tool::new(&sandbox, HELM_4.find()).args(["template", chart, "--values=-"]);
            let outcome = helm.stdin(values.to_string()).run().await?;
            assert!(outcome.stdout.contains("kind: Deployment"), "with {document}, {outcome}");
        }
    }
    Ok(())
}
