//! The functions that an expression may call, and those of them that the `cel` crate lacks.

mod clusters;
mod conversions;
mod formats;
mod lists;
mod network;
mod operators;
mod quantity;
mod strings;
mod typed;
mod urls;
mod versions;

use std::ops::RangeInclusive;

use ::cel::common::types::{
    CelBool, CelDouble, CelDuration, CelInt, CelList, CelOptional, CelString, CelTimestamp,
};
use ::cel::common::value::{CowVal, Val};
use chrono::{DateTime, FixedOffset, TimeDelta};

pub(super) use self::clusters::CLUSTER_FUNCTIONS;
pub(super) use self::operators::OPERATORS;
pub(super) use self::typed::Typed;
use crate::EvaluationError;

/// The names that the parser expands, when they are written with the right arguments.
pub(super) const MACROS: &[&str] =
    &["has", "all", "exists", "exists_one", "map", "filter", "optMap", "optFlatMap"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    /// `f(x)`
    Function,
    /// `x.f()`
    Method,
}

#[derive(Clone)]
pub(super) struct Signature {
    pub(super) name: &'static str,
    pub(super) style: Style,
    /// How many there may be between the parentheses.
    pub(super) arguments: RangeInclusive<usize>,
    /// Whether calls go through [`call`].
    pub(super) is_ours: bool,
}

type Group = (Style, RangeInclusive<usize>, &'static str);

const STOCK: &[Group] = &[
    (Style::Function, 0..=0, "optional.none"),
    (Style::Function, 1..=1, "bytes dyn size type"),
    (Style::Function, 1..=1, "optional.of optional.ofNonZeroValue strings.quote"),
    (Style::Method, 0..=0, "size hasValue value lowerAscii upperAscii trim reverse"),
    (Style::Method, 1..=1, "contains startsWith endsWith charAt or orValue"),
    (Style::Method, 1..=2, "substring"),
];

const OURS: &[Group] = &[
    (Style::Function, 0..=0, formats::CONSTRUCTORS),
    (Style::Function, 1..=1, "bool double duration int string timestamp uint"),
    (Style::Function, 1..=1, "hasConditions optional.unwrap format.named"),
    (
        Style::Function,
        1..=1,
        "url isURL quantity isQuantity sign ip isIP ip.isCanonical cidr isCIDR",
    ),
    (Style::Function, 1..=2, "semver isSemver"),
    (Style::Function, 2..=2, "matches"),
    (Style::Method, 0..=0, "first last unwrapOpt isSorted sum min max major minor patch"),
    (Style::Method, 0..=0, "getScheme getHost getHostname getPort getEscapedPath getQuery"),
    (
        Style::Method,
        0..=0,
        "isInteger asInteger asApproximateFloat sign ip masked prefixLength family",
    ),
    (
        Style::Method,
        0..=0,
        "isUnspecified isLoopback isGlobalUnicast isLinkLocalUnicast isLinkLocalMulticast",
    ),
    (Style::Method, 0..=1, "join"),
    (Style::Method, 0..=1, "getDate getDayOfMonth getDayOfWeek getDayOfYear getFullYear getMonth"),
    (Style::Method, 0..=1, "getHours getMinutes getSeconds getMilliseconds"),
    (Style::Method, 1..=1, "matches find format validate containsIP containsCIDR"),
    (Style::Method, 1..=1, "add sub compareTo isLessThan isGreaterThan"),
    (Style::Method, 1..=2, "findAll indexOf lastIndexOf split"),
    (Style::Method, 2..=3, "replace"),
    (Style::Method, 0..=0, "parseJSON"),
    (Style::Method, 1..=1, "scores"),
];

pub(super) fn signatures() -> impl Iterator<Item = Signature> {
    let groups =
        STOCK.iter().map(|group| (group, false)).chain(OURS.iter().map(|group| (group, true)));
    groups.flat_map(|((style, arguments, names), is_ours)| {
        let signature =
            move |name| Signature { name, style: *style, arguments: arguments.clone(), is_ours };
        names.split_whitespace().map(signature)
    })
}

/// Whether functions have names that start with this and a dot.
pub(super) fn is_namespace(name: &str) -> bool {
    matches!(name, "optional" | "strings" | "format" | "ip")
}

type Boxed<'v> = Box<dyn Val + 'v>;

/// A function's result, or `None` if that function does not take these operands.
type Called<'v> = Result<Option<Boxed<'v>>, EvaluationError>;

/// An operand, in a form that patterns can match.
#[derive(Clone, Copy)]
enum Arg<'a, 'v> {
    Text(&'a str),
    Int(i64),
    Double(f64),
    Bool(bool),
    Span(TimeDelta),
    Time(DateTime<FixedOffset>),
    List(&'a [Boxed<'v>]),
    Typed(&'a Typed),
    Other,
}

impl<'a, 'v> Arg<'a, 'v> {
    fn of(value: &'a (dyn Val + 'v)) -> Self {
        (value.downcast_ref::<CelString>().map(|text| Self::Text(text.inner())))
            .or_else(|| value.downcast_ref::<CelInt>().map(|number| Self::Int(*number.inner())))
            .or_else(|| value.downcast_ref::<CelBool>().map(|flag| Self::Bool(*flag.inner())))
            .or_else(|| {
                value.downcast_ref::<CelDouble>().map(|number| Self::Double(*number.inner()))
            })
            .or_else(|| value.downcast_ref::<CelDuration>().map(|span| Self::Span(*span.inner())))
            .or_else(|| value.downcast_ref::<CelTimestamp>().map(|time| Self::Time(*time.inner())))
            .or_else(|| value.downcast_ref::<CelList>().map(|list| Self::List(list.inner())))
            .or_else(|| value.downcast_ref::<Typed>().map(Self::Typed))
            .unwrap_or(Self::Other)
    }
}

/// Calls a function; a method's target is the first operand. `None` leaves it to the `cel` crate.
pub(super) fn call<'v>(name: &str, operands: &[CowVal<'_, 'v>]) -> Called<'v> {
    for library in [operators::call, lists::call, clusters::call] {
        if let Some(result) = library(name, operands)? {
            return Ok(Some(result));
        }
    }
    let args: Vec<_> = operands.iter().map(|operand| Arg::of(operand.as_ref())).collect();
    let libraries: [fn(&str, &[Arg]) -> Called<'static>; 8] = [
        conversions::call,
        urls::call,
        strings::call,
        typed::call,
        quantity::call,
        network::call,
        formats::call,
        versions::call,
    ];
    libraries.into_iter().find_map(|library| library(name, &args).transpose()).transpose()
}

fn boolean(value: bool) -> Boxed<'static> {
    Box::new(CelBool::from(value))
}

fn integer(value: i64) -> Boxed<'static> {
    Box::new(CelInt::from(value))
}

fn text(value: impl Into<String>) -> Boxed<'static> {
    Box::new(CelString::from(value.into()))
}

fn list<'v>(elements: impl IntoIterator<Item = Boxed<'v>>) -> Boxed<'v> {
    Box::new(CelList::from(Vec::from_iter(elements)))
}

fn optional<'v>(value: Option<Boxed<'v>>) -> Boxed<'v> {
    Box::new(CelOptional::from(value))
}

/// The parsed value, or an error that does not quote the string.
fn parsed<T>(value: Option<T>, what: &str) -> Result<T, EvaluationError> {
    value.ok_or_else(|| EvaluationError(format!("the string is not {what}")))
}
