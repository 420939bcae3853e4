//! Nobody is trapped by a fault that is already stored.

use Severity::{Error, Warning};

use super::*;

#[test]
fn any_stored_fault_lets_other_edits_through() {
    let stored = [manifests::cases(), configs::cases(), deletion::cases()].into_iter().flatten();
    for Case { code, wrong: mut old, .. } in stored.filter(|case| case.old.is_none()) {
        default(&mut old);
        let labelled = with(old.clone(), "/metadata/labels/team", json!("a"));
        assert_eq!(updated(&old, &labelled), [], "{code}");

        let account = json!({"namespace": "a", "name": "b"});
        let edited = match code {
            Code::ExecutorIncomplete => with(old.clone(), "/spec/deleteOption", json!({})),
            _ => with(old.clone(), "/spec/executor/subject/serviceAccount", account),
        };
        let findings = updated(&old, &edited);
        assert!(!findings.iter().any(Finding::is_error), "{code}: {findings:#?}");
    }
}

#[test]
fn the_defaults_of_an_update_make_no_old_fault_new() {
    let bare = |name: &str| json!({"resource": "deployments", "name": name});
    let config = json!({
        "resourceIdentifier": bare("web"),
        "feedbackRules": [{"type": "JSONPaths", "jsonPaths": [{"name": "a", "path": "a"}]}],
        "conditionRules": [{"type": "CEL", "condition": "A", "celExpressions": ["a"]}],
        "updateStrategy": {"type": "ServerSideApply", "serverSideApply": {
            "ignoreFields": [{"jsonPointers": ["/metadata/namespace"]}],
        }},
    });
    let old = with(work([web()]), "/spec/manifestConfigs", json!([config]));
    let old = orphaning(old, [bare("web"), bare("w*")]);
    for policy in ["Foreground", "SelectivelyOrphan"] {
        let old = with(old.clone(), "/spec/deleteOption/propagationPolicy", policy.into());
        let findings =
            updated(&old, &with(old.clone(), "/spec/workload/manifests/0/spec", json!({})));
        assert!(findings.len() == 4 && !findings.iter().any(Finding::is_error), "{findings:#?}");
    }
}

#[test]
fn a_fault_is_known_again_after_it_moves_but_excuses_no_other() {
    let old = feedback_path("status.replicas");
    let faulty = old["spec"]["manifestConfigs"][0].clone();
    let other = json!({"resourceIdentifier": settings_id()});
    let moved = with(old.clone(), "/spec/manifestConfigs", json!([other, faulty]));
    assert_eq!(verdicts(&updated(&old, &moved)), [(Code::FeedbackPathSyntax, Warning)]);

    let replaced = feedback_path("status.readyReplicas");
    assert_eq!(verdicts(&updated(&old, &replaced)), [(Code::FeedbackPathSyntax, Error)]);

    let third_copy = updated(&work([web(), web()]), &work([web(), web(), web()]));
    assert_eq!(
        verdicts(&third_copy),
        [(Code::DuplicateManifest, Error), (Code::DuplicateManifest, Warning)]
    );
}

#[test]
fn an_oversized_work_may_shrink_but_not_grow() {
    let sized = |bytes| work([with(settings(), "/data/a", "x".repeat(bytes).into())]);
    let to = |bytes| verdicts(&updated(&sized(600_000), &sized(bytes)));
    assert_eq!(to(599_999), [(Code::ManifestsTooLarge, Warning)]);
    assert_eq!(to(600_001), [(Code::ManifestsTooLarge, Error)]);
}

#[test]
fn only_changed_annotations_are_checked() {
    let annotated = |annotations| with(work([web()]), "/metadata/annotations", annotations);
    let old = annotated(json!({"kubework.dev/drift": "no"}));
    let added = annotated(json!({"kubework.dev/drift": "no", "kubework.dev/suspend": "true"}));
    assert_eq!(updated(&old, &added), []);
    let changed = annotated(json!({"kubework.dev/drift": "never"}));
    assert_eq!(verdicts(&updated(&old, &changed)), [(Code::AnnotationInvalid, Error)]);
}

#[test]
fn the_policy_may_go_back_to_foreground_over_old_rules() {
    let foreground = |work| with(work, "/spec/deleteOption/propagationPolicy", json!("Foreground"));
    let old = orphaning(work([web(), settings()]), [web_id()]);
    let switched = updated(&old, &foreground(old.clone()));
    assert_eq!(verdicts(&switched), [(Code::OrphanRuleForeground, Warning)]);
    let added = foreground(orphaning(old.clone(), [web_id(), settings_id()]));
    assert_eq!(verdicts(&updated(&old, &added)), [(Code::OrphanRuleForeground, Error)]);
}

#[test]
fn shrinking_exposes_no_old_expression_as_new() {
    let with_fillers = |count: usize| {
        let fillers = (0..count).map(|index| format!("/{index}{}", "x".repeat(500)));
        let pointers: Vec<_> = fillers.chain(["no-slash".to_owned()]).collect();
        let options = json!({"ignoreFields": [{"jsonPointers": pointers}]});
        let strategy = json!({"type": "ServerSideApply", "serverSideApply": options});
        let mut work = configured(web_id(), "updateStrategy", strategy);
        default(&mut work);
        work
    };
    let findings = updated(&with_fillers(140), &with_fillers(1));
    assert_eq!(verdicts(&findings), [(Code::IgnoreSyntax, Warning)]);
}
