//! Runs a prepared expression: the hooks that meter it, and errors that quote no value.

use std::cell::RefCell;
use std::sync::{Arc, LazyLock};

use ::cel::common::ast::{CallExpr, Expr, IdedExpr};
use ::cel::common::functions::Function;
use ::cel::common::types::{
    CelBytes, CelList, CelMap, CelOptional, CelString, CelTimestamp, DYN_TYPE,
};
use ::cel::common::value::{CowVal, Val};
use ::cel::{Context, Env, ExecutionError};
use serde_json::Value;

use super::library::{self, Typed};
use super::prepare::Prepared;
use super::values;
use crate::EvaluationError;
use crate::budget::{Budget, isolated};

type Returned<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

/// Marks an [`ExecutionError`] whose message is ours, and so safe to show.
const OURS: &str = "@kubework";

thread_local! {
    /// The running expression's budget. Hooks are plain functions, so they have no other way to it.
    static BUDGET: RefCell<Budget> = RefCell::default();
}

/// The functions that preparing puts into a tree. No source text can spell their names.
#[derive(Clone, Copy)]
pub(super) enum Hook {
    /// Pays for reading or copying all of its operand.
    Meter,
    /// Pays for a look into its operand.
    Peek,
    /// Prepares what a field is read from.
    Fields,
    /// Prepares what `has` looks into.
    Tested,
    /// Pays for a loop, and gives a map's keys a fixed order.
    Range,
    /// Calls the function that its first operand names.
    Library,
}

impl Hook {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Meter => "@meter",
            Self::Peek => "@peek",
            Self::Fields => "@fields",
            Self::Tested => "@tested",
            Self::Range => "@range",
            Self::Library => "@library",
        }
    }
}

pub(super) fn environment() -> &'static Arc<Env> {
    static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
        let mut environment = Env::stdlib();
        environment.set_error_on_duplicate_map_keys(false);
        let hooks: [(Hook, _, Function); 6] = [
            (Hook::Meter, 1..=1, meter),
            (Hook::Peek, 1..=1, peek),
            (Hook::Fields, 1..=1, fields),
            (Hook::Tested, 1..=1, tested),
            (Hook::Range, 1..=1, range),
            (Hook::Library, 1..=5, call_library),
        ];
        // Declaring fails only on a repeated name, which would fail every test.
        let _ = environment.add_extension(::cel::extensions::strings);
        for (hook, counts, function) in hooks {
            for count in counts {
                let types = (0..count).map(|_| DYN_TYPE).collect();
                let _ = environment.add_overload(hook.name(), &count.to_string(), types, function);
            }
        }
        Arc::new(environment)
    });
    &ENVIRONMENT
}

pub(super) fn evaluate<T>(
    prepared: &Prepared,
    variables: &[(&str, &Value)],
    budget: &mut Budget,
    convert: fn(&dyn Val) -> Result<T, EvaluationError>,
) -> Result<T, EvaluationError> {
    budget.charge(0)?;
    BUDGET.set(std::mem::take(budget));
    let result = isolated(|| {
        let mut context = Context::with_env(environment().clone());
        for (name, value) in variables {
            if let Some(usage) = prepared.variables.get(*name) {
                let value = values::from_json(value, usage.fields.as_ref());
                weigh(value.as_ref())?;
                context.add_variable_as_val(*name, value);
            }
        }
        let result = ::cel::Value::resolve_val(&prepared.tree, &context);
        convert(result.map_err(|error| explain(&error, &prepared.source))?.as_ref())
    });
    *budget = BUDGET.take();
    // `||`, `&&` and `exists` can swallow an error, but not this one.
    budget.charge(0)?;
    result.unwrap_or_else(|| Err(EvaluationError::new("it cannot be evaluated")))
}

pub(super) fn with_budget<T>(spend: impl FnOnce(&mut Budget) -> T) -> T {
    BUDGET.with_borrow_mut(spend)
}

fn weigh(value: &dyn Val) -> Result<(), EvaluationError> {
    let bytes = (value.downcast_ref::<CelString>().map(|text| text.len()))
        .or_else(|| value.downcast_ref::<CelBytes>().map(|bytes| bytes.inner().len()))
        .or_else(|| value.downcast_ref::<Typed>().map(Typed::size));
    with_budget(|budget| budget.charge_bytes(bytes.unwrap_or(0)))?;
    if let Some(list) = value.downcast_ref::<CelList>() {
        list.iter().try_for_each(|element| weigh(element.as_ref()))
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        map.inner()
            .iter()
            .try_for_each(|(key, entry)| weigh(key.inner()).and_then(|()| weigh(entry.as_ref())))
    } else {
        value.downcast_ref::<CelOptional>().and_then(CelOptional::option).map_or(Ok(()), weigh)
    }
}

fn meter<'b, 'v>(mut operands: Vec<CowVal<'b, 'v>>) -> Returned<'b, 'v> {
    let operand = operands.pop().ok_or(ExecutionError::MissingArgumentOrTarget)?;
    weigh(operand.as_ref())?;
    Ok(operand)
}

fn peek<'b, 'v>(mut operands: Vec<CowVal<'b, 'v>>) -> Returned<'b, 'v> {
    // Lists and maps lend what is in them. An optional copies it.
    let lends = |value: &mut CowVal| value.is_borrowed() && value.as_iterable().is_some();
    if let Some(operand) = operands.pop_if(lends) {
        with_budget(|budget| budget.charge(1))?;
        return Ok(operand);
    }
    meter(operands)
}

/// In an optional chain a single value has no fields, and a list is an error.
fn fields<'b, 'v>(mut operands: Vec<CowVal<'b, 'v>>) -> Returned<'b, 'v> {
    let operand = operands.pop().ok_or(ExecutionError::MissingArgumentOrTarget)?;
    match operand.downcast_ref::<CelOptional>().and_then(CelOptional::option) {
        Some(inner) if inner.downcast_ref::<CelList>().is_some() => {
            Err(EvaluationError::new("a list has no fields").into())
        }
        Some(inner) if inner.as_iterable().is_none() => Ok(CowVal::owned(CelOptional::none())),
        _ => Ok(operand),
    }
}

/// For `has`, every single value has no fields.
fn tested<'b, 'v>(mut operands: Vec<CowVal<'b, 'v>>) -> Returned<'b, 'v> {
    operands.retain(|it| it.as_iterable().is_some() || it.downcast_ref::<CelOptional>().is_some());
    if operands.is_empty() { Ok(CowVal::owned(CelOptional::none())) } else { fields(operands) }
}

fn range<'b, 'v>(operands: Vec<CowVal<'b, 'v>>) -> Returned<'b, 'v> {
    let range = meter(operands)?;
    let Some(map) = range.downcast_ref::<CelMap>() else { return Ok(range) };
    let mut keys: Vec<_> = map.keys().collect();
    keys.sort_unstable();
    let keys: Vec<_> = keys.into_iter().map(|key| key.inner().clone_as_boxed()).collect();
    Ok(CowVal::owned(CelList::from(keys)))
}

fn call_library<'b, 'v>(mut operands: Vec<CowVal<'b, 'v>>) -> Returned<'b, 'v> {
    let name = operands.remove(0);
    let name = name.downcast_ref::<CelString>().map_or("", CelString::inner);
    if let Some(result) = library::call(name, &operands)? {
        return Ok(CowVal::Owned(result));
    }
    // The parts of a time are those in UTC, unless a zone is named.
    if name.starts_with("get")
        && matches!(&operands[..], [only] if only.downcast_ref::<CelTimestamp>().is_some())
    {
        operands.push(CowVal::owned(CelString::from("UTC")));
    }
    if let Some(function) = environment().find_overload(name, &operands) {
        return function(operands);
    }
    // The crate reaches its own methods only through a tree.
    let mut context = Context::with_env(environment().clone());
    let types = operands.iter().map(|operand| operand.get_type().name().to_owned()).collect();
    let mut args = Vec::new();
    for (index, operand) in operands.into_iter().enumerate() {
        context.add_variable_as_val(index.to_string(), operand.into_owned());
        args.push(IdedExpr { id: 0, expr: Expr::Ident(index.to_string()) });
    }
    let target = (!args.is_empty()).then(|| Box::new(args.remove(0)));
    let call =
        IdedExpr { id: 0, expr: Expr::Call(CallExpr { func_name: name.to_owned(), target, args }) };
    match ::cel::Value::resolve_val(&call, &context) {
        Ok(result) => Ok(CowVal::Owned(result.into_owned())),
        Err(ExecutionError::UndeclaredReference(_)) => {
            Err(ExecutionError::no_such_overload(name, types))
        }
        Err(error) => Err(error),
    }
}

impl From<EvaluationError> for ExecutionError {
    fn from(error: EvaluationError) -> Self {
        Self::function_error(OURS, error)
    }
}

/// The crate's own messages print their operands.
fn explain(error: &ExecutionError, source: &str) -> EvaluationError {
    use ExecutionError as E;
    EvaluationError(match error {
        E::FunctionError { function, message } if function == OURS => message.clone(),
        E::FunctionError { function, .. } => format!("`{function}` cannot work on this value"),
        // A key that the source does not spell came from the object.
        E::NoSuchKey(key) if source.contains(key.as_str()) => format!("no such key: {key}"),
        E::NoSuchKey(_) => "no such key".to_owned(),
        E::NoSuchOverload(call) => {
            let name = call.function().trim_matches(['_', '@']);
            format!("`{name}` is not defined for ({})", call.argument_types().join(", "))
        }
        E::UnexpectedType { got, want } => format!("expected {want}, not {got}"),
        E::UndeclaredReference(name) => format!("`{name}` is not defined"),
        E::UnsupportedBinaryOperator(name, left, right) => {
            format!("`{name}` is not defined for ({}, {})", left.type_of(), right.type_of())
        }
        E::ValuesNotComparable(left, right) => {
            format!("cannot compare {} with {}", left.type_of(), right.type_of())
        }
        E::DivisionByZero(_) | E::RemainderByZero(_) => "division by zero".to_owned(),
        E::Overflow(name, ..) => format!("`{name}` overflows"),
        E::IndexOutOfBounds(_) => "an index is out of bounds".to_owned(),
        _ => "an operand has the wrong type".to_owned(),
    })
}
