//! Recognising a path that is written in RFC 9535's JSONPath, as most tools outside Kubernetes take it.

use jsonpath_rust::parser::model::{
    Comparable, Comparison, Filter, FilterAtom, Literal, Segment, Selector, SingularQuery,
    SingularQuerySegment, Test,
};
use jsonpath_rust::parser::parse_json_path;

use super::JsonPath;

/// That parser backtracks over parentheses and filters, so its time multiplies with each.
const MOST_NESTING: usize = 4;

/// A path in RFC 9535's dialect.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum RfcPath {
    /// Kubernetes spells it so.
    Respelt(String),
    /// It needs something that Kubernetes lacks, such as `&&` or a function.
    Untranslatable,
}

impl RfcPath {
    pub(crate) fn of(source: &str) -> Option<Self> {
        if source.len() > super::MAX_LENGTH || source.matches(['(', '?']).count() > MOST_NESTING {
            return None;
        }
        let respelt = segments(&parse_json_path(source).ok()?.segments);
        Some(
            respelt
                .filter(|it| JsonPath::parse(it).is_ok())
                .map_or(Self::Untranslatable, Self::Respelt),
        )
    }
}

fn segments(all: &[Segment]) -> Option<String> {
    all.iter().map(segment).collect()
}

fn segment(it: &Segment) -> Option<String> {
    match it {
        Segment::Descendant(inner) => {
            segment(inner).filter(|it| it.starts_with('.')).map(|it| format!(".{it}"))
        }
        Segment::Selector(Selector::Name(name)) => field(name),
        Segment::Selector(Selector::Filter(filter)) => Some(format!("[?({})]", test(filter)?)),
        Segment::Selector(one) => Some(format!("[{}]", selector(one)?)),
        Segment::Selectors(several) => Some(format!(
            "[{}]",
            several.iter().map(selector).collect::<Option<Vec<_>>>()?.join(",")
        )),
    }
}

fn selector(it: &Selector) -> Option<String> {
    let bound = |bound: &Option<i64>| bound.map(|it| it.to_string()).unwrap_or_default();
    Some(match it {
        Selector::Name(name) => format!("'{}'", &field(name)?[1..]),
        Selector::Wildcard => "*".to_owned(),
        Selector::Index(index) => index.to_string(),
        Selector::Slice(start, end, None) => format!("{}:{}", bound(start), bound(end)),
        Selector::Slice(start, end, Some(step @ 1..)) => {
            format!("{}:{}:{step}", bound(start), bound(end))
        }
        Selector::Slice(..) | Selector::Filter(_) => return None,
    })
}

/// The parser leaves a name's quotes and escapes as they were written.
fn field(written: &str) -> Option<String> {
    let name = ['"', '\'']
        .iter()
        .find_map(|it| written.strip_prefix(*it)?.strip_suffix(*it))
        .unwrap_or(written);
    let escaped = name
        .chars()
        .flat_map(|it| " .,[]$@{}*".contains(it).then_some('\\').into_iter().chain([it]));
    (!name.is_empty() && !name.contains('\\')).then(|| format!(".{}", String::from_iter(escaped)))
}

fn test(filter: &Filter) -> Option<String> {
    match filter {
        Filter::Atom(FilterAtom::Filter { expr, not: false }) => test(expr),
        Filter::Atom(FilterAtom::Test { expr, not: false })
            if let Test::RelQuery(path) = &**expr =>
        {
            Some(format!("@{}", segments(path)?))
        }
        Filter::Atom(FilterAtom::Comparison(comparison)) => {
            let (left, operator, right) = match &**comparison {
                Comparison::Eq(left, right) => (left, "==", right),
                Comparison::Ne(left, right) => (left, "!=", right),
                Comparison::Lt(left, right) => (left, "<", right),
                Comparison::Lte(left, right) => (left, "<=", right),
                Comparison::Gt(left, right) => (left, ">", right),
                Comparison::Gte(left, right) => (left, ">=", right),
            };
            Some(format!("{}{operator}{}", operand(left)?, operand(right)?))
        }
        _ => None,
    }
}

fn operand(it: &Comparable) -> Option<String> {
    match it {
        Comparable::Literal(Literal::Int(number)) => Some(number.to_string()),
        Comparable::Literal(Literal::Float(number)) => Some(format!("{number:?}")),
        Comparable::Literal(Literal::Bool(boolean)) => Some(boolean.to_string()),
        Comparable::Literal(Literal::String(text)) if !text.contains('\\') => {
            Some(format!("{text:?}"))
        }
        Comparable::SingularQuery(SingularQuery::Current(steps)) => {
            let step = |step: &SingularQuerySegment| match step {
                SingularQuerySegment::Index(index) => Some(format!("[{index}]")),
                SingularQuerySegment::Name(name) => field(name),
            };
            Some(format!("@{}", steps.iter().map(step).collect::<Option<String>>()?))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use jsonpath_rust::JsonPath as _;
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn an_rfc_path_is_respelt_where_kubernetes_can_say_it() {
        for (path, respelt) in [
            (r#"$.metadata.labels["a.io/b"]"#, r".metadata.labels.a\.io/b"),
            (
                "$.status.conditions[?@.type == 'Ready'].status",
                r#".status.conditions[?(@.type=="Ready")].status"#,
            ),
            (r#"$..ports[?@.name]["port", "name"]"#, "..ports[?(@.name)]['port','name']"),
        ] {
            assert_eq!(RfcPath::of(path), Some(RfcPath::Respelt(respelt.to_owned())));
        }
        for path in ["$.a[?@.b==1 && @.c==2]", "$.a[?length(@.b)>1]", "$.a[?!@.b]", "$.a[::-1]"] {
            assert_eq!(RfcPath::of(path), Some(RfcPath::Untranslatable), "{path}");
        }
        let nested = format!("$[?{}@.a{}]", "(".repeat(60), ")".repeat(60));
        assert!([".a[?@.b]", "$.a[", &nested].iter().all(|path| RfcPath::of(path).is_none()));
    }

    /// Every element has every field, each of one type, so neither dialect's special cases arise.
    fn object() -> Value {
        let item = |n: i64, name| json!({"n": n, "name": name, "a.b": n * 2, "on": n > 1, "ports": [n, n + 1, 9]});
        json!({"items": [item(1, "x"), item(2, "y"), item(3, "y")]})
    }

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn a_respelt_path_selects_what_jsonpath_rust_selects(
            root in r#"\$(\.items|\["items"\]|\.\.items)"#,
            items in r#"\[(\*|0|-?[12]|0,2|[01]?:[23]?(:[12])?|\?@\.on|\?@(\.n|\['a\.b'\]|\.ports\[1\]) ?(==|!=|<|<=|>|>=) ?([1-4]|@\.n)|\?@\.name(==|!=|<)'[xyz]'|\?@\.on==(true|false))\]"#,
            rest in r#"(|\.name|\.missing|\['a\.b'\]|\.ports\[(\*|-1|1:|\?@>2)\])"#,
        ) {
            let (path, object) = (format!("{root}{items}{rest}"), object());
            let Some(RfcPath::Respelt(respelt)) = RfcPath::of(&path) else { panic!("{path} is not respelt") };
            let ours = JsonPath::parse(&respelt).unwrap().find(&object).unwrap();
            prop_assert_eq!(ours, object.query(&path).unwrap(), "{} as {}", path, respelt);
        }
    }
}
