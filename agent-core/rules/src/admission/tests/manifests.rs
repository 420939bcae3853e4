use super::*;

fn config_maps(count: usize) -> Value {
    let config_map = |index| object("v1", "ConfigMap", "shop", &format!("c{index}"));
    work((0..count).map(config_map).collect::<Vec<_>>())
}

pub(super) fn cases() -> Vec<Case> {
    let one = |manifest| work([manifest]);
    let edited = |pointer, value| one(with(settings(), pointer, value));
    let without = |code, text, pointer| case(code, text, edited(pointer, Value::Null), one(web()));
    let named = |length| with(one(web()), "/metadata/name", "a".repeat(length).into());
    let nested = |depth| edited("/data", (0..depth).fold(json!("[[["), |inner, _| json!([inner])));
    let filled =
        |text: &str, count| work([web(), with(settings(), "/data/a", text.repeat(count).into())]);
    let hpa = |version| object(version, "HorizontalPodAutoscaler", "shop", "web");
    let role = |namespace| object("rbac.authorization.k8s.io/v1", "ClusterRole", namespace, "a");
    let on_work =
        |key: &str, value: &str| with(one(web()), "/metadata/annotations", json!({key: value}));
    let on_manifest = |key: &str, value: &str| edited("/metadata/annotations", json!({key: value}));
    let executor = |executor| with(one(web()), "/spec/executor", executor);
    let account = json!({"subject": {"serviceAccount": {"namespace": "a", "name": "b"}}});
    let nested_work =
        with(one(web()), "/metadata/annotations", json!({"kubework.dev/suspend": "true"}));
    vec![
        case(Code::NameTooLong, "189 characters", named(189), named(188)),
        case(Code::NoManifests, "spec.workload.manifests", work([]), one(web())),
        case(Code::NoManifests, "no manifests", with(work([]), "/spec", Value::Null), one(web())),
        case(
            Code::ManifestMalformed,
            "integer `7`",
            edited("/metadata/name", json!(7)),
            one(web()),
        ),
        without(Code::ManifestIncomplete, "manifests[0].apiVersion", "/apiVersion"),
        without(Code::ManifestIncomplete, "manifests[0].kind", "/kind"),
        without(Code::ManifestIncomplete, "manifests[0].metadata.name", "/metadata/name"),
        case(
            Code::ManifestGenerateName,
            "set metadata.name",
            edited("/metadata/generateName", json!("a-")),
            edited("/metadata/generateName", json!("")),
        ),
        case(Code::ManifestTooDeep, "120 levels", nested(120), nested(119)),
        case(
            Code::DuplicateManifest,
            "manifests[2]: deployments.apps shop/web is already in the work, as manifests[0]",
            work([web(), settings(), web()]),
            work([web(), with(web(), "/metadata/namespace", json!("other"))]),
        ),
        case(
            Code::DuplicateObject,
            "manifests[1]",
            work([hpa("autoscaling/v1"), hpa("autoscaling/v2")]),
            work([hpa("autoscaling/v1"), hpa("other.example/v1")]),
        ),
        case(Code::DuplicateObject, "manifests[1]", work([role("a"), role("")]), one(role("a"))),
        case(
            Code::ManifestsTooLarge,
            "the largest: configmaps shop/settings (512,104 bytes), deployments.apps shop/web",
            filled("x", 512_000),
            filled("x", 511_000),
        ),
        case(Code::ManifestsTooLarge, "limit of 512,000", filled("<", 86_000), filled("<", 85_000)),
        case(
            Code::TooManyManifests,
            "2,061 manifests of this size",
            config_maps(2500),
            config_maps(2000),
        ),
        case(
            Code::NamespaceMissing,
            "metadata.namespace",
            one(object("v1", "Secret", "", "a")),
            work([role(""), object("zoo.example/v1", "Mouse", "", "a")]),
        ),
        case(
            Code::ApiVersionRemoved,
            "1.25 removed batch/v1beta1 CronJob; use `batch/v1`",
            one(object("batch/v1beta1", "CronJob", "a", "b")),
            one(object("batch/v1", "CronJob", "a", "b")),
        ),
        case(
            Code::KindMisspelt,
            "`v1 ConfigMap`",
            edited("/kind", json!("Configmap")),
            one(mouse()),
        ),
        case(
            Code::KindMisspelt,
            "`apps/v1 Deployment`",
            edited("/kind", json!("Deployment")),
            edited("/kind", json!("DeploymentConfig")),
        ),
        case(Code::ExecutorIncomplete, "spec.executor", executor(json!({})), executor(account)),
        case(
            Code::AnnotationInvalid,
            "annotations[kubework.dev/drift]: the value must be repair or report, not `reprot`; \
             did you mean `report`?",
            on_work("kubework.dev/drift", "reprot"),
            on_work("kubework.dev/drift", "report"),
        ),
        case(
            Code::AnnotationInvalid,
            "a whole number",
            on_manifest("kubework.dev/phase", "first"),
            on_manifest("kubework.dev/phase", "-1"),
        ),
        case(
            Code::DependsOnItself,
            "remove `app`",
            on_work("kubework.dev/depends-on", "db, app"),
            on_work("kubework.dev/depends-on", "db, app-db"),
        ),
        case(
            Code::AnnotationUnknown,
            "did you mean `kubework.dev/suspend`?",
            on_work("kubework.dev/suspnd", "true"),
            on_work("example.com/suspend", "yes"),
        ),
        case(
            Code::AnnotationUnknown,
            "the options here are",
            on_work("kubework.dev/abandoned", "true"),
            on_work("kubework.dev/orphaned", "true"),
        ),
        case(
            Code::AnnotationUnknown,
            "did you mean `kubework.dev/phase`?",
            on_manifest("kubework.io/phase", "1"),
            on_manifest("kubework.dev/phase-", ""),
        ),
        case(
            Code::AnnotationMisplaced,
            "move it to a manifest",
            on_work("kubework.dev/phase", "1"),
            on_work("kubework.dev/adopt", "keep"),
        ),
        case(
            Code::AnnotationMisplaced,
            "move it to the work",
            on_manifest("kubework.dev/suspend", "true"),
            one(nested_work),
        ),
    ]
}

#[test]
fn manifests_and_annotations() {
    check(cases());
}

#[test]
fn entries_are_limited_around_manifests_but_not_in_them() {
    let codes = |pointer| {
        let spec = with(work([web()]), pointer, vec![json!({}); 60_000].into())["spec"].to_string();
        let annotations = &Annotations::default();
        let work = Work { carrier: Carrier::Work, name: "a", annotations, spec: &spec };
        validate(&work, None, &Limits::default())
            .iter()
            .map(ToString::to_string)
            .collect::<String>()
    };
    assert!(codes("/spec/manifestConfigs").contains("more than 60,000 fields and list entries"));
    assert_eq!(codes("/spec/workload/manifests/0/items"), "");
}

#[test]
fn a_spec_that_cannot_be_read_is_an_error_unless_it_was_before() {
    let annotations = &Annotations::default();
    let work = |spec| Work { carrier: Carrier::Work, name: "a", annotations, spec };
    let (new, old) = (work(r#"{"manifestConfigs":7}"#), work(r#"{"manifestConfigs":8}"#));
    let severity = |old| verdicts(&validate(&new, old, &Limits::default()));
    assert_eq!(severity(None), [(Code::SpecUnreadable, Severity::Error)]);
    assert_eq!(severity(Some(&old)), [(Code::SpecUnreadable, Severity::Warning)]);
}
