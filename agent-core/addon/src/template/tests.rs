use futures::FutureExt;

use super::*;
use crate::Config;
use crate::config::type_of;
use crate::fixtures::target;

const AWKWARD: &str = "a\"\nkind: Secret\n{{ cluster.name }}";

fn template(field: Value) -> TemplatedAddOn {
    let spec = json!({"manifests": [{"x": field}], "values": {"count": "1", "level": "info"}});
    TemplatedAddOn::new("logs", serde_json::from_value(spec).unwrap())
}

fn render(field: Value) -> Result<Value, String> {
    let variables = json!([{"name": "count", "value": "3"}, {"name": "text", "value": AWKWARD}]);
    let spec = json!({"customizedVariables": variables, "nodePlacement": {"nodeSelector": {"disk": "ssd"}}});
    let object = Arc::new(serde_json::from_value(json!({"metadata": {}, "spec": spec})).unwrap());
    let target = Target {
        configs: vec![Config { type_: type_of(&deployment_config_type()), object }],
        ..target()
    };
    let template = Arc::new(template(field));
    let addon = Templated { revision: Arc::new(Revision::of(&template)), template, sandbox: None };
    let rendered = addon.manifests(&target).now_or_never().unwrap();
    rendered.map(|mut manifests| manifests[0]["x"].take()).map_err(|error| format!("{error:#}"))
}

#[test]
fn a_lone_expression_keeps_its_type_and_anything_else_is_text() {
    for (source, expected) in [
        (json!("{{ values.count }}"), json!("3")),
        (json!("{{ 'a' | indent(2, first=true) }}{{ 'b' if false }}"), json!("  a")),
        (json!("{{ ['a', 'b'] | join('-') | replace('a', 'c') }}"), json!("c-b")),
        (json!("{{ values.count | int }}"), json!(3)),
        (json!("{{ config.nodePlacement.nodeSelector }}"), json!({"disk": "ssd"})),
        (json!("{{ cluster.name }}-{{ values.level }}"), json!("east-info")),
        (json!("{{ cluster.labels.env | default('dev') }}"), json!("dev")),
        (json!("{% if cluster.labels.env %}a{% else %}b{% endif %}\n"), json!("b\n")),
        (json!("{% raw %}{{ $labels.job }}{% endraw %}"), json!("{{ $labels.job }}")),
        (json!({"{{ addon.name }}.conf": ["${#list}", 1]}), json!({"logs.conf": ["${#list}", 1]})),
    ] {
        check(&template(source.clone())).unwrap();
        assert_eq!(render(source), Ok(expected));
    }
}

#[test]
fn a_value_stays_data() {
    assert_eq!(render(json!("{{ values.text }}")), Ok(json!(AWKWARD)));
    assert_eq!(render(json!("say {{ values.text }}")), Ok(json!(format!("say {AWKWARD}"))));
}

#[test]
fn a_failure_names_its_field() {
    for (source, cause) in [
        ("{{ values.absent }}", "{{ values.absent }} is undefined"),
        ("a {{ values.absent }}", "undefined value"),
        ("{{ [values.absent] }}", "undefined value"),
        ("a {{ {'b': [values.absent]} }}", "undefined value"),
        ("{{ values.text | indent(999999999999) }}", "over 8 MiB"),
        ("{{ values.text | indent(width=999999999999) }}", "over 8 MiB"),
        ("{{ ('a' * 9999) | replace('a', 'b' * 9999) }}", "over 8 MiB"),
        ("{{ range(9999) | join('b' * 9999) }}", "over 8 MiB"),
        ("{{ range(9) * 999999999999 }}", "over 8 MiB"),
        ("{% for a in range(999) %}{{ 'a' * 9999 }}{% endfor %}", "over 8 MiB"),
        ("{{ [1] | slice(999999999999) }}", "unknown filter"),
        (
            "{% for a in range(1000) %}{% for b in range(1000) %}{% endfor %}{% endfor %}",
            "out of fuel",
        ),
    ] {
        let error = render(json!([source])).unwrap_err();
        assert!(error.starts_with("spec.manifests[0].x[0]: ") && error.contains(cause), "{error}");
    }
}

#[test]
fn the_check_finds_what_could_never_render() {
    for (source, cause) in [
        ("{{ cluster.name", "syntax error"),
        ("{{ clutser.name }}", "there is no variable clutser"),
    ] {
        let error = format!("{:#}", check(&template(json!(source))).unwrap_err());
        assert!(error.starts_with("spec.manifests[0].x: ") && error.contains(cause), "{error}");
    }
}

#[test]
fn a_field_that_no_config_sets_has_a_default_at_either_depth() {
    for (source, expected) in [
        ("{{ config.proxyConfig.httpProxy | default('none') }}", json!("none")),
        ("via {{ config.proxyConfig.httpProxy | default('none') }}", json!("via none")),
        ("{{ config.proxyConfig | default('none') }}", json!("none")),
        ("{% for it in config.registries %}{{ it.mirror }}{% endfor %}", json!("")),
    ] {
        assert_eq!(render(source.into()), Ok(expected), "{source}");
    }
    assert!(render("{{ config.proxyConfig.httpProxy }}".into()).unwrap_err().contains("undefined"));
    assert!(
        render("{{ config.proxy.httpProxy | default(1) }}".into())
            .unwrap_err()
            .contains("undefined")
    );
}

#[test]
fn a_verbatim_manifest_is_taken_as_it_is_without_its_mark() {
    let run = |mark: Value| {
        let manifest =
            json!({"metadata": {"annotations": {VERBATIM: mark}}, "x": "{{ $labels.x }}"});
        let job = Job {
            manifests: vec![serde_json::from_value(manifest).unwrap()],
            variables: Some(json!({})),
        };
        job.run().map_err(|error| format!("{error:#}"))
    };
    assert_eq!(
        run("true".into()).unwrap(),
        [json!({"metadata": {"annotations": {}}, "x": "{{ $labels.x }}"})]
    );
    assert!(run("false".into()).unwrap_err().contains("if it is not meant as Jinja"));
    assert!(run(true.into()).unwrap_err().contains("in quotes"));
}

#[test]
fn a_large_definition_is_compressed_up_to_a_limit() {
    let of_size =
        |bytes: usize| vec![serde_json::from_value(json!({"x": "a".repeat(bytes)})).unwrap()];
    assert_eq!(compress(of_size(1000)).unwrap(), of_size(1000));
    let stored = compress(of_size(5 << 20)).unwrap();
    assert_eq!(stored[0].0["kind"], "CompressedManifests");
    assert!(expand(stored.clone()).unwrap() == of_size(5 << 20));
    assert!(expand([stored.clone(), stored].concat()).unwrap_err().to_string().contains("limit"));
    assert!(compress(of_size(9 << 20)).unwrap_err().to_string().contains("limit"));
}

#[test]
fn a_revision_covers_what_shapes_works_and_nothing_else() {
    let mut template = template(1.into());
    let hash =
        |template: &TemplatedAddOn| Revision::name_of(Revision::of(template).hash()).to_owned();
    // Clusters name their revision by this, across upgrades.
    assert_eq!(hash(&template), "aab957f5cd");
    (template.spec.description, template.spec.cluster_selector) =
        ("Logs".into(), Some(Default::default()));
    assert_eq!(hash(&template), "aab957f5cd");
    template.annotations_mut().insert(APPLY_DEPLOYMENT_CONFIG.into(), "true".into());
    assert_ne!(hash(&template), "aab957f5cd");
}
