//! Bounds that stop the usual runaway templates early, with an error that names their field. The
//! [sandbox](super::Sandbox) stops the rest.

use std::cell::Cell;
use std::io;

use minijinja::value::{Rest, ValueKind};
use minijinja::{Environment, Error, ErrorKind, State, Value, escape_formatter, filters};

/// The bytes that the templates of one add-on may make for one cluster.
pub(super) const OUTPUT: usize = 8 << 20;
/// The steps that one string may take to render.
const FUEL: u64 = 100_000;
const DEPTH: usize = 64;
/// What a value costs besides its text: about its size in memory.
const VALUE: usize = 32;

fn too_large() -> Error {
    Error::new(ErrorKind::InvalidOperation, format!("the output is over {} MiB", OUTPUT >> 20))
}

/// The output that is still allowed.
pub(super) struct Budget(Cell<usize>);

impl Budget {
    pub(super) fn new() -> Self {
        Self(Cell::new(OUTPUT))
    }

    fn spend(&self, bytes: usize) -> Result<(), Error> {
        self.0.set(self.0.get().checked_sub(bytes).ok_or_else(too_large)?);
        Ok(())
    }

    /// Pays for a value, no part of which may be undefined.
    pub(super) fn admit(&self, value: &Value) -> Result<(), Error> {
        self.admit_at(value, 0)
    }

    fn admit_at(&self, value: &Value, depth: usize) -> Result<(), Error> {
        if depth > DEPTH {
            return Err(Error::new(ErrorKind::InvalidOperation, "the value is nested too deeply"));
        }
        self.spend(VALUE + value.as_str().map_or(0, str::len))?;
        match value.kind() {
            ValueKind::Undefined => Err(ErrorKind::UndefinedError.into()),
            ValueKind::Seq | ValueKind::Iterable => {
                value.try_iter()?.try_for_each(|item| self.admit_at(&item, depth + 1))
            }
            ValueKind::Map => value.try_iter()?.try_for_each(|key| {
                self.admit_at(&key, depth + 1)?;
                self.admit_at(&value.get_item(&key)?, depth + 1)
            }),
            _ => Ok(()),
        }
    }

    /// Renders a template to text, and pays for it as it grows.
    pub(super) fn render(
        &self,
        environment: &Environment,
        source: &str,
        variables: &Value,
    ) -> anyhow::Result<String> {
        let mut text = Text { budget: self, bytes: Vec::new() };
        environment.template_from_str(source)?.render_captured_to(variables, &mut text)?;
        Ok(String::from_utf8(text.bytes)?)
    }
}

struct Text<'a> {
    budget: &'a Budget,
    bytes: Vec<u8>,
}

impl io::Write for Text<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.budget.spend(bytes.len()).map_err(io::Error::other)?;
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Limits steps, and the filters that can make much from little.
pub(super) fn impose(environment: &mut Environment) {
    environment.set_fuel(Some(FUEL));
    environment.set_formatter(|output, state, value| {
        // An `if` without an `else` gives an undefined value, which stands for no text.
        if !value.is_undefined() {
            Budget::new().admit(value)?;
        }
        escape_formatter(output, state, value)
    });
    for filter in ["batch", "format", "pprint", "slice"] {
        environment.remove_filter(filter);
    }
    environment.remove_global("debug");
    cap(environment, "indent", Value::from_function(filters::indent), |input, arguments| {
        let width = |argument: &Value| {
            argument.as_usize().or_else(|| argument.get_attr("width").ok()?.as_usize())
        };
        let lines = input.to_string().split('\n').count();
        lines.saturating_mul(arguments.iter().filter_map(width).max().unwrap_or(4))
    });
    cap(environment, "replace", Value::from_function(filters::replace), |input, arguments| {
        let text = |index| {
            arguments.get(index).map(|argument: &Value| argument.to_string()).unwrap_or_default()
        };
        input.to_string().matches(&text(0)).count().saturating_mul(text(1).len())
    });
    cap(environment, "join", Value::from_function(filters::join), |input, arguments| {
        input
            .try_iter()
            .map_or(0, Iterator::count)
            .saturating_mul(arguments.first().map_or(0, |separator| separator.to_string().len()))
    });
}

/// Lets a filter run only if its arguments, and the bytes that it would add, fit the output.
fn cap(
    environment: &mut Environment,
    name: &'static str,
    filter: Value,
    growth: fn(&Value, &[Value]) -> usize,
) {
    environment.add_filter(name, move |state: &State, all: Rest<Value>| {
        let budget = Budget::new();
        all.iter().try_for_each(|argument| budget.admit(argument))?;
        if let Some((input, arguments)) = all.split_first() {
            budget.spend(growth(input, arguments))?;
        }
        filter.call(state, &all)
    });
}
