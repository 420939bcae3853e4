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
    let addon = Templated { template: Arc::new(template(field)), sandbox: None };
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
