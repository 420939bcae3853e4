//! Reduces jaq's syntax tree to a [`Filter`], refusing whatever does more than select.

use jaq_core::load::lex::{Lexer, StrPart};
use jaq_core::load::parse::{BinaryOp, Parser, Term};
use jaq_core::ops::Cmp;
use jaq_core::path::{self, Opt};
use serde_json::Value;

use super::{Filter, Function, Part};
use crate::SyntaxError;

type Compiled<T = Filter> = Result<T, SyntaxError>;

pub(super) fn path_expression(source: &str) -> Compiled {
    let compiler = Compiler { source };
    let tokens = Lexer::new(source).lex().map_err(|errors| {
        let first = errors.first().map(|(expected, rest)| (expected.as_str(), *rest));
        compiler.expected(first)
    })?;
    let term = Parser::new(&tokens).parse(|parser| parser.term()).map_err(|errors| {
        let end = &source[source.len()..];
        let first = errors.first();
        compiler.expected(
            first.map(|(expected, found)| (expected.as_str(), found.map_or(end, |token| token.0))),
        )
    })?;
    let filter = spread_last_slice(compiler.term(&term)?);
    if !filter.is_path() {
        let message = "this computes a value; select fields, as in `.a[] | select(.name == \"b\")`";
        return Err(SyntaxError::at(source, 0, message));
    }
    Ok(filter)
}

/// A slice is a new list, not a field. Where it is the result, its elements are what is selected.
fn spread_last_slice(filter: Filter) -> Filter {
    match filter {
        Filter::Path(head, mut parts) => {
            if let Some((last, _)) = parts.last_mut()
                && let Part::Slice(start, end) = *last
            {
                *last = Part::IterateSlice(start, end);
            }
            Filter::Path(head, parts)
        }
        Filter::Pipe(first, second) => pipe(*first, spread_last_slice(*second)),
        Filter::Comma(first, second) => {
            Filter::Comma(spread_last_slice(*first).into(), spread_last_slice(*second).into())
        }
        other => other,
    }
}

struct Compiler<'s> {
    source: &'s str,
}

impl Compiler<'_> {
    /// An error at `part`, which is a slice of the source.
    fn error(&self, part: &str, message: String) -> SyntaxError {
        let offset = part.as_ptr().addr().wrapping_sub(self.source.as_ptr().addr());
        SyntaxError::at(self.source, offset, message)
    }

    fn expected(&self, error: Option<(&str, &str)>) -> SyntaxError {
        match error.unwrap_or(("term", self.source)) {
            ("nothing" | "token", at) => self.error(at, "unexpected text".to_owned()),
            (what, at) => self.error(at, format!("{what} expected")),
        }
    }

    /// Refuses a construct. The tree has no positions, so `sign` is looked up in the source.
    fn refuse<T>(&self, sign: &[&str], what: &str) -> Compiled<T> {
        let offset = sign.iter().filter_map(|sign| self.source.find(sign)).min().unwrap_or(0);
        Err(SyntaxError::at(self.source, offset, format!("{what} cannot be used to select fields")))
    }

    fn boxed(&self, term: &Term<&str>) -> Compiled<Box<Filter>> {
        self.term(term).map(Box::new)
    }

    fn term(&self, term: &Term<&str>) -> Compiled {
        Ok(match term {
            Term::Id => Filter::Identity,
            Term::Recurse => Filter::Recurse,
            Term::Num(_) | Term::Neg(_) => match number(term) {
                Some(number) => Filter::Literal(number),
                None => return self.refuse(&["-"], "arithmetic"),
            },
            Term::Str(None, parts) => Filter::Literal(self.string(parts)?.into()),
            Term::Arr(None) => Filter::Collect(Filter::Empty.into()),
            Term::Arr(Some(elements)) => Filter::Collect(self.boxed(elements)?),
            Term::BinOp(left, operator, right) => self.binary(left, operator, right)?,
            Term::TryCatch(attempt, None) => Filter::Try(self.boxed(attempt)?),
            Term::IfThenElse(branches, otherwise) => {
                let last = otherwise.as_ref().map_or(Ok(Filter::Identity), |term| self.term(term));
                branches.iter().try_rfold(last?, |otherwise, (test, then)| {
                    Ok(branch(self.term(test)?, self.term(then)?, otherwise))
                })?
            }
            Term::Call(name, arguments) => self.call(name, arguments)?,
            Term::Path(head, parts) => Filter::Path(self.boxed(head)?, self.parts(&parts.0)?),
            Term::Str(Some(format), _) => return self.refuse(&[format], "a format"),
            Term::Obj(_) => return self.refuse(&["{"], "a new object"),
            Term::Var(_) | Term::Label(..) | Term::Break(_) => {
                return self.refuse(&["$"], "a variable");
            }
            Term::Fold(name, ..) => return self.refuse(&[name], &format!("`{name}`")),
            Term::TryCatch(..) => return self.refuse(&["catch"], "`catch`"),
            Term::Def(..) => return self.refuse(&["def"], "`def`"),
        })
    }

    fn string(&self, parts: &[StrPart<&str, Term<&str>>]) -> Compiled<String> {
        let text = parts.iter().map(|part| match part {
            StrPart::Str(text) => Ok((*text).to_owned()),
            StrPart::Char(character) => Ok(character.to_string()),
            StrPart::Term(_) => self.refuse(&["\\("], "interpolation"),
        });
        text.collect()
    }

    fn parts(&self, parts: &[(path::Part<Term<&str>>, Opt)]) -> Compiled<Vec<(Part, bool)>> {
        let mut compiled = Vec::new();
        for (part, mark) in parts {
            let part = match (compiled.pop(), self.part(part)?) {
                (Some((Part::Slice(start, end), _)), Part::Iterate) => {
                    Part::IterateSlice(start, end)
                }
                (previous, part) => {
                    compiled.extend(previous);
                    part
                }
            };
            compiled.push((part, matches!(mark, Opt::Optional)));
        }
        Ok(compiled)
    }

    fn part(&self, part: &path::Part<Term<&str>>) -> Compiled<Part> {
        let bound =
            |term: &Option<Term<&str>>| match term.as_ref().map(|term| number(term)?.as_i64()) {
                Some(None) => self.refuse(&[":"], "a slice with a bound that is no integer"),
                bound => Ok(bound.flatten()),
            };
        Ok(match part {
            path::Part::Index(index) => Part::Index(self.term(index)?),
            path::Part::Range(None, None) => Part::Iterate,
            path::Part::Range(start, end) => Part::Slice(bound(start)?, bound(end)?),
        })
    }

    fn binary(&self, left: &Term<&str>, operator: &BinaryOp<&str>, right: &Term<&str>) -> Compiled {
        let join: fn(Filter, Filter) -> Filter = match operator {
            BinaryOp::Pipe(None) => pipe,
            BinaryOp::Comma => |left, right| Filter::Comma(left.into(), right.into()),
            BinaryOp::Alt => |left, right| Filter::Alternative(left.into(), right.into()),
            BinaryOp::Or => |left, right| branch(left, literal(true), not(not(right))),
            BinaryOp::And => |left, right| branch(left, not(not(right)), literal(false)),
            BinaryOp::Cmp(operator) => {
                return Ok(Filter::Compare(self.boxed(left)?, *operator, self.boxed(right)?));
            }
            BinaryOp::Pipe(Some(_)) => return self.refuse(&["$"], "a variable"),
            BinaryOp::Math(_) => {
                let what = r#"arithmetic (a key with `-` or `/` is written `.["a/b"]`)"#;
                return self.refuse(&["+", "-", "*", "/", "%"], what);
            }
            _ => return self.refuse(&["="], "an assignment (to compare, write `==`)"),
        };
        Ok(join(self.term(left)?, self.term(right)?))
    }

    fn call(&self, name: &str, arguments: &[Term<&str>]) -> Compiled {
        let compiled =
            arguments.iter().map(|term| self.term(term)).collect::<Compiled<Vec<_>>>()?;
        let mut compiled = compiled.into_iter();
        let mut next = || compiled.next().unwrap_or(Filter::Identity);
        let path = |part| Filter::Path(Filter::Identity.into(), vec![(part, false)]);
        let call = |function, argument: Filter| Filter::Call(function, argument.into());
        let equal =
            |left: Filter, right: Filter| Filter::Compare(left.into(), Cmp::Eq, right.into());
        let any = |source, test| Filter::Any(pipe(source, test).into());
        Ok(match (name, arguments.len()) {
            ("empty", 0) => Filter::Empty,
            ("recurse", 0) => Filter::Recurse,
            ("null", 0) => literal(Value::Null),
            ("true" | "false", 0) => literal(name == "true"),
            ("not", 0) => not(Filter::Identity),
            ("first", 0) => path(Part::Index(literal(0))),
            ("last", 0) => path(Part::Index(literal(-1))),
            ("select", 1) => select(next()),
            ("values", 0) => select(not(equal(Filter::Identity, literal(Value::Null)))),
            ("objects" | "arrays" | "strings" | "numbers" | "booleans" | "nulls", 0) => {
                select(equal(call(Function::Type, next()), literal(name.trim_end_matches('s'))))
            }
            ("map", 1) => Filter::Collect(pipe(path(Part::Iterate), next()).into()),
            ("any", 0 | 1) => any(path(Part::Iterate), next()),
            ("any", 2) => any(next(), next()),
            ("all", 0 | 1) => not(any(path(Part::Iterate), not(next()))),
            ("all", 2) => not(any(next(), not(next()))),
            ("IN", 1) => Filter::Any(equal(Filter::Identity, next()).into()),
            ("length", 0) => call(Function::Length, next()),
            ("type", 0) => call(Function::Type, next()),
            ("keys" | "keys_unsorted", 0) => call(Function::Keys, next()),
            ("ascii_downcase", 0) => call(Function::Downcase, next()),
            ("ascii_upcase", 0) => call(Function::Upcase, next()),
            ("has", 1) => call(Function::Has, next()),
            ("contains", 1) => call(Function::Contains, next()),
            ("index", 1) => call(Function::Index, next()),
            ("startswith", 1) => call(Function::StartsWith, next()),
            ("endswith", 1) => call(Function::EndsWith, next()),
            ("split", 1) => call(Function::Split, next()),
            ("test", 1) => call(Function::Test, next()),
            ("del", 1) => {
                return Err(self.error(name, "leave out `del(...)`: it is implied".into()));
            }
            (_, 0) => {
                let message =
                    format!("`{name}` is not a supported function; a field is written `.{name}`");
                return Err(self.error(name, message));
            }
            (_, count) => {
                return Err(
                    self.error(name, format!("`{name}/{count}` is not a supported function"))
                );
            }
        })
    }
}

fn number(term: &Term<&str>) -> Option<Value> {
    match term {
        Term::Num(digits) => digits.parse().ok(),
        Term::Neg(inner) => match **inner {
            Term::Num(digits) => format!("-{digits}").parse().ok(),
            _ => None,
        },
        _ => None,
    }
}

fn literal(value: impl Into<Value>) -> Filter {
    Filter::Literal(value.into())
}

fn pipe(first: Filter, second: Filter) -> Filter {
    Filter::Pipe(first.into(), second.into())
}

fn branch(test: Filter, then: Filter, otherwise: Filter) -> Filter {
    Filter::If(test.into(), then.into(), otherwise.into())
}

fn select(test: Filter) -> Filter {
    branch(test, Filter::Identity, Filter::Empty)
}

fn not(test: Filter) -> Filter {
    branch(test, literal(false), literal(true))
}
