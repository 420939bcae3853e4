use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

fn object() -> Value {
    json!({
        "spec": {"replicas": 3, "ratio": 0.5, "nothing": null, "numbers": [3, 1, 2], "a-b": 1},
        "data": {"password": "hunter2", "b": "x", "a": "y", "c": "z"},
        "status": {"conditions": [{"type": "Ready", "status": "True"}]},
    })
}

fn run(source: &str) -> Result<Value, String> {
    let expression =
        Expression::parse(source, &["object"]).map_err(|error| format!("syntax: {error}"))?;
    expression.evaluate(&[("object", &object())]).map_err(|error| error.to_string())
}

#[track_caller]
fn all_hold(lines: &str) {
    for line in lines.trim().lines() {
        assert_eq!(run(line), Ok(json!(true)), "{line}");
    }
}

#[test]
fn the_core_language_reads_json() {
    all_hold(
        "object.spec.replicas - 1 == 2 && object.spec.ratio < 1 && object.spec.nothing == null
        has(object.spec.replicas) && !has(object.missing) && 'spec' in object && size(object) == 3
        object['spec'].`a-b` == 1 && -object.spec.numbers[0] == -3
        object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
        object.spec.numbers.filter(n, n > 1).map(n, n * 2) == [6, 4]
        object.spec.numbers.all(n, n > 0) && object.spec.numbers.exists_one(n, n == 1)
        object.missing.deeper || true
        type(object.spec.replicas) == int && type(duration('1s')) == google.protobuf.Duration
        timestamp('2026-01-02T03:04:05Z') + duration('1h') > timestamp('2026-01-02T04:00:00Z')
        timestamp('2026-01-02T03:04:05Z').getHours() == 3 && string(1.5) == '1.5' && int('7') == 7
        hasConditions(object.status) && !hasConditions(object.spec) && !hasConditions({'conditions': []})
        !hasConditions(null) && !hasConditions({'conditions': 1}) && !hasConditions([1])",
    );
    assert_eq!(run("{'a': [1u, 2.5, null, object.data.a]}"), Ok(json!({"a": [1, 2.5, null, "y"]})));
}

#[test]
fn optionals_strings_lists_and_regexes() {
    all_hold(
        r"object.?missing.deeper.orValue(1) == 1 && object.?spec.?replicas.value() == 3
        object.data[?'q'].or(optional.of('r')).optMap(x, x + '!').orValue('') == 'r!'
        [1, 2].first().value() == 1 && [1, 2].last().value() == 2 && ![].first().hasValue()
        [optional.of(1), optional.none()].unwrapOpt() == [1] && optional.unwrap([]) == []
        'a,b'.split(',').join('-').replace('-', '+').upperAscii() == 'A+B' && ['a'].join() == 'a'
        'héllo'.indexOf('l') == 2 && 'héllo'.lastIndexOf('l', 2) == 2 && ' a '.trim().charAt(0) == 'a'
        '%d of %s'.format([1, 'x']) == '1 of x' && strings.quote('a').substring(1, 2) == 'a'
        object.spec.numbers.sum() == 6 && [].sum() == 0 && [0.5, 1.0].sum() == 1.5
        object.spec.numbers.min() == 1 && ['a', 'b'].max() == 'b' && [1, 1, 2].isSorted() && ![2, 1].isSorted()
        [1, 2, 1].indexOf(1) == 0 && [1, 2, 1].lastIndexOf(1) == 2 && [1].indexOf(5) == -1
        'ab 12 34'.find('[0-9]+') == '12' && 'ab'.find('x') == '' && matches('ab', '^a')
        'ab 12 34'.findAll('\\d+') == ['12', '34'] && 'ab 12 34'.findAll('\\d+', 1) == ['12']
        'a-b'.matches('^[\\w-]{1,63}$') && !'é'.matches('\\w')",
    );
}

#[test]
fn quantities_and_versions() {
    all_hold(
        "quantity('1Gi').asInteger() == 1073741824 && quantity('1.5k') == quantity('15e2')
        quantity('500m').asApproximateFloat() == 0.5 && !quantity('500m').isInteger()
        quantity('1').sub(quantity('1500m')).sign() == -1 && quantity('50k').add(20).asInteger() == 50020
        quantity('1Mi').isGreaterThan(quantity('1M')) && quantity('0.1n').compareTo(quantity('1n')) == 0
        isQuantity('-1E') && isQuantity('.5') && !['', '1K', '1.2.3', '1 ', '1e'].exists(q, isQuantity(q))
        semver('1.10.0').isGreaterThan(semver('1.9.0')) && semver('1.0.0-rc.1').isLessThan(semver('1.0.0'))
        semver('1.2.3+a') == semver('1.2.3+b') && semver('1.2.3').compareTo(semver('2.0.0')) == -1
        !isSemver('v1.2') && isSemver('v1.2', true) && semver('v01.02', true).minor() == 2
        semver('1.2.3').major() == 1 && semver('1.2.3').patch() == 3",
    );
}

#[test]
fn urls_addresses_and_formats() {
    all_hold(
        "url('https://me@example.com:443/a b?k=1&k=2').getHost() == 'example.com:443'
        url('https://example.com/a b?k=1&k=2').getQuery() == {'k': ['1', '2']}
        url('https://example.com/a b').getEscapedPath() == '/a%20b' && url('/p').getScheme() == ''
        url('https://[::1]:80').getHostname() == '::1' && url('https://[::1]:80').getPort() == '80'
        url('https://a').getEscapedPath() == '' && !isURL('../a') && !isURL('https://a:b:c/')
        ip('10.0.0.1').family() == 4 && ip('10.0.0.1').isGlobalUnicast() && ip('::1').isLoopback()
        ip('fe80::1').isLinkLocalUnicast() && ip('224.0.0.1').isLinkLocalMulticast() && ip('::').isUnspecified()
        !isIP('::ffff:1.2.3.4') && !isIP('01.2.3.4') && !ip.isCanonical('2001:DB8::1') && string(ip('::01')) == '::1'
        cidr('10.0.0.0/8').containsIP('10.1.2.3') && !cidr('0.0.0.0/0').containsIP(ip('::1'))
        cidr('10.0.0.0/8').containsCIDR('10.1.0.0/16') && !cidr('10.0.0.0/16').containsCIDR(cidr('10.0.0.0/8'))
        string(cidr('10.1.2.3/8').masked()) == '10.0.0.0/8' && cidr('::1/128').ip() == ip('::1')
        cidr('::/64').prefixLength() == 64 && !isCIDR('10.0.0.0/33') && ['::1'].all(ip, ip.size() == 3)
        !format.named('unknown').hasValue() && format.named('uri').value() == format.uri()",
    );
    for (format, good, bad) in [
        ("dns1123Label", "1-a", "a.b"),
        ("dns1035Label", "a-1", "1-a"),
        ("dns1123Subdomain", "a.b", "a..b"),
        ("dns1123LabelPrefix", "a-", "-"),
        ("qualifiedName", "a.io/B_c", "a/b/c"),
        ("labelValue", "", "a-"),
        ("uri", "https://a", "a"),
        ("uuid", "123e4567-e89b-12d3-a456-426614174000", "123e4567"),
        ("byte", "aGk=", "aGk"),
        ("date", "2026-02-28", "2026-02-30"),
        ("datetime", "2026-02-28T01:02:03Z", "2026-02-28"),
    ] {
        let fails = |value| format!("format.{format}().validate('{value}').hasValue()");
        all_hold(&format!("!{} && {}", fails(good), fails(bad)));
    }
}

#[test]
fn loops_over_maps_have_a_fixed_order() {
    assert_eq!(run("object.data.map(k, k)"), Ok(json!(["a", "b", "c", "password"])));
    assert_eq!(run("'%s'.format([{'b': 1, 'c': 1, 'a': 1}])"), Ok(json!("{a: 1, b: 1, c: 1}")));
}

#[test]
fn syntax_errors_give_the_place_and_the_fix() {
    for (source, position, advice) in [
        ("'é' == objet.spec", 7, "did you mean `object`?"),
        ("true &&\n  status.ready", 10, "write `object.status`"),
        ("[1].all(x, true) && x", 20, "unknown variable `x`"),
        ("result", 0, "unknown variable"),
        ("'é'.startswith('a')", 4, "did you mean `startsWith`?"),
        ("len(object)", 0, "`size`"),
        ("_f(1)", 0, "unknown function"),
        ("startsWith('a')", 0, "is a method"),
        ("'a'.startsWith()", 4, "does not take 0"),
        ("[1].exists(true)", 4, "`list.exists(x, ...)`"),
        ("'é' == 'é' &&\n object.a = 1", 24, "write `==`"),
        ("object.a ==", 11, "ends too early"),
        (" ", 0, "empty"),
        (&"1".repeat(5000), MAX_LENGTH, "limit is 4096"),
    ] {
        let error = Expression::parse(source, &["object"]).unwrap_err();
        assert!(error.message.contains(advice), "{source}: {error}");
        assert_eq!(error.position, position, "{source}: {error}");
    }
}

#[test]
fn depth_is_refused_on_a_small_stack() {
    let check = || {
        assert_eq!(run(&format!("{}1{}", "(".repeat(120), ")".repeat(120))), Ok(json!(1)));
        assert_eq!(run(&format!("0{}", "+1".repeat(120))), Ok(json!(120)));
        for source in [
            format!("{}1{}", "(".repeat(2000), ")".repeat(2000)),
            format!("{}1{}", "[".repeat(140), "]".repeat(140)),
            format!("0{}", "+1".repeat(2000)),
            format!("object{}", ".a".repeat(2000)),
        ] {
            let error = run(&source).unwrap_err();
            assert!(error.starts_with("syntax") && error.contains("more than"), "{error}");
        }
    };
    std::thread::Builder::new().stack_size(256 * 1024).spawn(check).unwrap().join().unwrap();
}

#[test]
fn runaway_expressions_run_out_of_budget() {
    let ten = "[0,1,2,3,4,5,6,7,8,9]";
    let long = format!("'{}'", "a".repeat(900));
    for source in [
        format!("{}true{} || true", format!("{ten}.all(x, ").repeat(12), ")".repeat(12)),
        format!("['a']{}", ".map(x, x + x)".repeat(50)),
        format!("[object]{}", ".map(x, [x, x])".repeat(50)),
        format!("{long}.replace('', {long}).replace('', {long})"),
        format!("{long}.split('').join({long}).split('').join({long})"),
        format!("[{long}.replace('', {long})].all(s, s.indexOf(s + 'b') < 0)"),
        format!("{long}.replace('', {long}).matches('(a?){{900}}b')"),
    ] {
        assert_eq!(run(&source), Err("it takes more than 1000000 steps".into()), "{source}");
    }
}

#[test]
fn a_long_list_is_within_budget() {
    let object =
        json!({"items": (0..5000).map(|n| json!({"n": n, "name": "a"})).collect::<Vec<_>>()});
    let source = "object.items.filter(i, i.n < size(object.items) && i.name.matches('^a')).map(i, i.n).sum()";
    let sum = Expression::parse(source, &["object"]).unwrap().evaluate(&[("object", &object)]);
    assert_eq!(sum, Ok(json!(12_497_500)));
}

#[test]
fn errors_name_the_cause_and_no_value() {
    assert_eq!(run("object.status.phase"), Err("no such key: phase".into()));
    assert_eq!(run("quantity(1)"), Err("`quantity` is not defined for (int)".into()));
    for template in [
        "object.data[P]",
        "P + 1",
        "P - P",
        "P < 1",
        "int(P)",
        "timestamp(P)",
        "duration(P)",
        "bool(P)",
        "quantity(P)",
        "url(P)",
        "ip(P)",
        "cidr(P)",
        "semver(P)",
        "P.matches(P + '(')",
        "[1][P]",
        "!P",
        "P.x",
        "('%' + P).format([1])",
        "timestamp(0).getHours(P)",
        "[P].sum()",
        "object.data * 2",
        "P.all(x, true)",
        "P ? 1 : 2",
        "optional.of(P)",
    ] {
        let error = run(&template.replace('P', "object.data.password")).unwrap_err();
        assert!(!error.contains("hunter2") && !error.starts_with("syntax"), "{template}: {error}");
    }
}

#[test]
fn the_cache_stays_within_its_capacity() {
    let mut cache = Cache::default();
    for number in 0..100 {
        cache.insert(&format!("{number:4000}"), Err(SyntaxError::at("", 0, "")));
        assert!(cache.parsed.keys().map(String::len).sum::<usize>() <= CACHE_CAPACITY);
    }
}

proptest! {
    #![proptest_config(crate::seeded(500))]

    #[test]
    fn any_call_gives_the_same_each_time_and_quotes_no_value(
        signature in proptest::sample::select(library::signatures().filter(|it| !library::CLUSTER_FUNCTIONS.contains(&it.name)).map(|found| (found.name, found.style == library::Style::Method, *found.arguments.end())).collect::<Vec<_>>()),
        operands in proptest::collection::vec(
            r"object\.data|object\.data\.password|object\.spec\.numbers|-9223372036854775808|''|null",
            4,
        ),
    ) {
        let (name, is_method, count) = signature;
        let target = if is_method { format!("({}).", operands[3]) } else { String::new() };
        let source = format!("{target}{name}({})", operands[..count].join(", "));
        let result = run(&source);
        prop_assert_eq!(&result, &run(&source));
        let error = result.err().unwrap_or_default();
        let faults = ["hunter2", "syntax", "cannot be evaluated", "` is not defined\n"];
        prop_assert!(!faults.iter().any(|fault| format!("{error}\n").contains(fault)), "{source}: {error}");
    }
}
