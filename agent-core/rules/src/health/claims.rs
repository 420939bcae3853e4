//! Claims, and the clones that fill them.

use kubework_api::volume_clone::{self, ERROR, PHASE, PROGRESS, Phase, WAITING};
use serde_json::{Value, json};

use super::{Check, Health, explain, require};
use crate::json::text;

pub(super) fn is_clone(claim: &Value) -> bool {
    let source = &claim["spec"]["dataSourceRef"];
    volume_clone::is_clone_source(text(&source["apiGroup"]), text(&source["kind"]))
}

pub(super) fn check(claim: &Value) -> Check {
    let phase = text(&claim["status"]["phase"]);
    if phase == "Lost" {
        return Err(Health::Failed("its volume is lost".to_owned()));
    }
    if is_clone(claim) {
        check_clone(claim, phase == "Bound")?;
    }
    require(phase == "Bound", "it is not bound to a volume")
}

fn check_clone(claim: &Value, is_bound: bool) -> Check {
    let annotation = |key| text(&claim["metadata"]["annotations"][key]);
    let phase = match annotation(PHASE).parse() {
        Ok(Phase::Succeeded) => return Ok(()),
        Ok(phase) => phase,
        Err(_) => return require(false, "no populator has taken up its clone"),
    };
    let summary = match annotation(PROGRESS).strip_suffix('%').map(str::parse::<f32>) {
        Some(Ok(percent)) => format!("its clone is in phase {phase}, at {percent:.2}%"),
        _ => format!("its clone is in phase {phase}"),
    };
    let detail = annotation(if phase == Phase::Error { ERROR } else { WAITING });
    let why = explain(&summary, &json!({"message": detail}));
    // An Error is tried again, but a claim never gets a second volume.
    Err(if phase == Phase::Error && is_bound {
        Health::Failed(why)
    } else {
        Health::Progressing(why)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::health::{assess, storage_class_to_check};

    #[test]
    fn a_clone_is_ready_only_once_it_has_succeeded() {
        let waits = |why: &str| Health::Progressing(why.to_owned());
        for (phase, annotations, expected) in [
            ("Pending", json!({}), waits("no populator has taken up its clone")),
            ("Bound", json!({}), waits("no populator has taken up its clone")),
            (
                "Pending",
                json!({PHASE: "Pending", WAITING: "no source"}),
                waits("its clone is in phase Pending: no source"),
            ),
            (
                "Pending",
                json!({PHASE: "HostClone", PROGRESS: "50.00%"}),
                waits("its clone is in phase HostClone, at 50.00%"),
            ),
            (
                "Pending",
                json!({PHASE: "Error", ERROR: "a\nquota"}),
                waits("its clone is in phase Error: a quota"),
            ),
            (
                "Bound",
                json!({PHASE: "Error", ERROR: "empty"}),
                Health::Failed("its clone is in phase Error: empty".into()),
            ),
            ("Bound", json!({PHASE: "Rebind"}), waits("its clone is in phase Rebind")),
            ("Pending", json!({PHASE: "Succeeded"}), waits("it is not bound to a volume")),
            ("Bound", json!({PHASE: "Succeeded"}), Health::Ready),
        ] {
            let source = json!({"apiGroup": volume_clone::GROUP, "kind": volume_clone::KIND, "name": "golden"});
            let claim = json!({
                "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"annotations": annotations},
                "spec": {"dataSourceRef": source, "storageClassName": "local"}, "status": {"phase": phase},
            });
            assert_eq!(assess(&claim), expected);
            assert_eq!(storage_class_to_check(&claim), None);
        }
    }
}
