//! Parses an expression, checks its names, and rewrites it for the [`runtime`](super::runtime).

use std::collections::{BTreeMap, BTreeSet};

use ::cel::ParseErrors;
use ::cel::common::ast::{
    CallExpr, ComprehensionExpr, EntryExpr, Expr, IdedExpr, ListExpr, LiteralValue, SourceInfo,
    operators,
};

use super::library::{self, Signature, Style};
use super::runtime::{self, Hook};
use crate::SyntaxError;

/// How deep the tree may be. Brackets add to that, and so do chains of operators and calls.
const MAX_DEPTH: u16 = 128;
/// The variable in which a macro gathers its result.
const ACCUMULATOR: &str = "@result";
const OPTIONAL: &str = "@optional";
const TYPE_NAMES: &[&str] = &[
    "bool",
    "bytes",
    "double",
    "google",
    "int",
    "list",
    "map",
    "null_type",
    "optional_type",
    "string",
    "type",
    "uint",
];

type Checked = Result<(), SyntaxError>;

/// An expression that is ready to run.
#[derive(Debug)]
pub(super) struct Prepared {
    pub(super) source: String,
    pub(super) tree: IdedExpr,
    pub(super) variables: BTreeMap<String, Usage>,
    /// Those that it calls, and where.
    pub(super) cluster_functions: BTreeMap<&'static str, usize>,
}

/// How an expression uses a variable.
#[derive(Debug)]
pub(super) struct Usage {
    offset: usize,
    /// The only fields that it reads, where that can be told. The rest need no converting.
    pub(super) fields: Option<BTreeSet<String>>,
}

impl Prepared {
    pub(super) fn new(source: &str) -> Result<Self, SyntaxError> {
        if source.trim().is_empty() {
            return Err(SyntaxError::at(source, 0, "the expression is empty"));
        }
        let parser = runtime::environment().parser().enable_ident_escape_syntax(true);
        let (mut tree, positions) = parser
            .max_recursion_depth(MAX_DEPTH)
            .parse_with_source_info(source)
            .map_err(|errors| first_error(source, &errors))?;
        let mut rewriter = Rewriter {
            source,
            positions,
            bound: Vec::new(),
            variables: BTreeMap::new(),
            cluster_functions: BTreeMap::new(),
            depth: 0,
        };
        rewriter.operand(&mut tree, Hook::Meter)?;
        let Rewriter { variables, cluster_functions, .. } = rewriter;
        Ok(Self { source: source.to_owned(), tree, variables, cluster_functions })
    }

    pub(super) fn check_variables(&self, known: &[&str]) -> Checked {
        if let Some((name, offset)) = self.cluster_functions.first_key_value()
            && !known.contains(&super::CLUSTER)
        {
            return Err(SyntaxError::at(
                &self.source,
                *offset,
                format!("unknown function `{name}`"),
            ));
        }
        let unknown = self.variables.iter().filter(|(name, _)| !known.contains(&name.as_str()));
        let Some((name, usage)) = unknown.min_by_key(|(_, usage)| usage.offset) else {
            return Ok(());
        };
        let is_field = matches!(name.as_str(), "status" | "spec" | "metadata" | "data" | "kind");
        let advice = match closest(name, known.iter().copied()) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None if is_field && known.contains(&"object") => format!("write `object.{name}`"),
            None => format!("use `{}`, or quote a string", known.join("` or `")),
        };
        Err(SyntaxError::at(
            &self.source,
            usage.offset,
            format!("unknown variable `{name}`; {advice}"),
        ))
    }
}

fn first_error(source: &str, errors: &ParseErrors) -> SyntaxError {
    let Some(error) = errors.errors.first() else {
        return SyntaxError::at(source, 0, "this is not valid CEL");
    };
    let (line, column) = (error.pos.0.max(1) as usize, error.pos.1.max(1) as usize);
    let before: usize =
        source.split_inclusive('\n').take(line - 1).map(|line| line.chars().count()).sum();
    let position = (before + column - 1).min(source.chars().count());
    let message = if format!("{} {:?}", error.msg, error.source).contains("ecursion") {
        too_deep()
    } else if error.msg.contains("at: '=") {
        "write `==` to compare".to_owned()
    } else if error.msg.contains("<EOF>'") {
        "the expression ends too early".to_owned()
    } else {
        // What follows is the grammar's list of every token that could have come.
        let cause = error.msg.split(" expecting {").next().unwrap_or_default();
        cause.trim_start_matches("Syntax error: ").replace(char::is_control, " ")
    };
    SyntaxError { position, message }
}

fn too_deep() -> String {
    format!("the expression nests or chains more than {MAX_DEPTH} operations")
}

fn closest<'a>(name: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let distance =
        |candidate: &str| strsim::osa_distance(&name.to_lowercase(), &candidate.to_lowercase());
    candidates
        .min_by_key(|candidate| distance(candidate))
        .filter(|best| distance(best) <= name.len().div_ceil(4))
}

struct Rewriter<'s> {
    source: &'s str,
    positions: SourceInfo,
    /// The variables of the enclosing macros.
    bound: Vec<String>,
    variables: BTreeMap<String, Usage>,
    cluster_functions: BTreeMap<&'static str, usize>,
    depth: u16,
}

impl Rewriter<'_> {
    fn offset(&self, id: u64) -> usize {
        self.positions.offset_for(id).map_or(0, |(start, _)| start as usize)
    }

    fn fail(&self, offset: usize, message: impl Into<String>) -> Checked {
        Err(SyntaxError::at(self.source, offset, message))
    }

    /// Rewrites a node, and passes its value through `hook`.
    fn operand(&mut self, node: &mut IdedExpr, hook: Hook) -> Checked {
        self.node(node)?;
        wrap(node, hook);
        Ok(())
    }

    fn node(&mut self, node: &mut IdedExpr) -> Checked {
        let offset = self.offset(node.id);
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return self.fail(offset, too_deep());
        }
        defer_fallback(node);
        match &mut node.expr {
            Expr::Literal(_) => {}
            Expr::Ident(name) => self.note_variable(name, offset, None),
            Expr::Select(select) => {
                self.container(&mut select.operand, Some(&select.field))?;
                if !self.is_type_name(&select.operand) {
                    wrap(
                        &mut select.operand,
                        if select.test { Hook::Tested } else { Hook::Fields },
                    );
                }
            }
            Expr::List(list) => {
                list.elements
                    .iter_mut()
                    .try_for_each(|element| self.operand(element, Hook::Meter))?;
            }
            Expr::Map(map) => {
                for entry in &mut map.entries {
                    if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                        self.operand(&mut entry.key, Hook::Meter)?;
                        self.operand(&mut entry.value, Hook::Meter)?;
                    }
                }
            }
            Expr::Comprehension(comprehension) => self.comprehension(comprehension)?,
            Expr::Call(call) if call.func_name.starts_with(char::is_alphabetic) => {
                self.function(call, offset)?
            }
            Expr::Call(call) => {
                self.operator(call, offset)?;
                if library::OPERATORS.contains(&&*call.func_name) {
                    call_library(call);
                }
            }
            Expr::Struct(_) | Expr::Unspecified => {
                return self.fail(offset, "a message cannot be built here; write a map");
            }
        }
        self.depth -= 1;
        Ok(())
    }

    fn note_variable(&mut self, name: &str, offset: usize, field: Option<&str>) {
        if self.bound.iter().any(|bound| bound == name) || TYPE_NAMES.contains(&name) {
            return;
        }
        let unused = || Usage { offset, fields: Some(BTreeSet::new()) };
        let usage =
            self.variables.entry(name.trim_start_matches('.').to_owned()).or_insert_with(unused);
        match (&mut usage.fields, field) {
            (Some(fields), Some(field)) => drop(fields.insert(field.to_owned())),
            (fields, _) => *fields = None,
        }
    }

    /// Rewrites what a field or element is taken from.
    fn container(&mut self, node: &mut IdedExpr, field: Option<&str>) -> Checked {
        match &node.expr {
            Expr::Ident(name) => self.note_variable(name, self.offset(node.id), field),
            _ => self.node(node)?,
        }
        if !self.is_type_name(node) {
            wrap(node, Hook::Peek);
        }
        Ok(())
    }

    fn comprehension(&mut self, comprehension: &mut ComprehensionExpr) -> Checked {
        self.operand(&mut comprehension.iter_range, Hook::Range)?;
        self.operand(&mut comprehension.accu_init, Hook::Meter)?;
        let outer = self.bound.len();
        self.bound.extend([comprehension.iter_var.clone(), comprehension.accu_var.clone()]);
        // `all` and `exists` go on after an error, but must stop when the budget is spent.
        wrap(&mut comprehension.loop_cond, Hook::Meter);
        self.node(&mut comprehension.loop_step)?;
        self.node(&mut comprehension.result)?;
        self.bound.truncate(outer);
        Ok(())
    }

    fn operator(&mut self, call: &mut CallExpr, offset: usize) -> Checked {
        let is_accumulator =
            |node: &IdedExpr| matches!(&node.expr, Expr::Ident(name) if name == ACCUMULATOR);
        match (call.func_name.as_str(), &mut call.args[..]) {
            (
                operators::INDEX | operators::OPT_INDEX | operators::OPT_SELECT,
                [container, index],
            ) => {
                let field = match &index.expr {
                    Expr::Literal(LiteralValue::String(field)) => Some(field.inner()),
                    _ => None,
                };
                self.container(container, field)?;
                self.operand(index, Hook::Meter)
            }
            // `map` and `filter` append in place only while their step keeps its shape.
            (operators::ADD, [left, right]) if is_accumulator(left) => self.node(right),
            // Likewise, `all` and `exists` pass over an error that a later element makes moot.
            (operators::LOGICAL_AND | operators::LOGICAL_OR, [left, right])
                if is_accumulator(left) =>
            {
                self.operand(right, Hook::Meter)
            }
            (operators::CONDITIONAL, [test, then, otherwise]) => {
                self.operand(test, Hook::Meter)?;
                self.node(then)?;
                self.node(otherwise)
            }
            (name, _) if !name.ends_with(['_', ']']) && name != operators::IN => {
                self.function(call, offset)
            }
            (_, operands) => {
                operands.iter_mut().try_for_each(|operand| self.operand(operand, Hook::Meter))
            }
        }
    }

    fn function(&mut self, function: &mut CallExpr, offset: usize) -> Checked {
        // A call's position is that of its parenthesis.
        let before = self.source.get(..offset).unwrap_or_default();
        let offset = before.rfind(&function.func_name).unwrap_or(offset);
        if let Some(Expr::Ident(namespace)) = function.target.as_ref().map(|target| &target.expr)
            && library::is_namespace(namespace)
            && (!self.bound.contains(namespace) || namespace == "optional")
        {
            function.func_name = format!("{namespace}.{}", function.func_name);
            function.target = None;
        }
        let signature = self.signature(function, offset)?;
        if library::CLUSTER_FUNCTIONS.contains(&signature.name) {
            self.cluster_functions.insert(signature.name, offset);
        }
        let operands = function.target.as_deref_mut().into_iter().chain(&mut function.args);
        let hook = if signature.name == "size" { Hook::Peek } else { Hook::Meter };
        operands.into_iter().try_for_each(|operand| self.operand(operand, hook))?;
        if signature.is_ours {
            call_library(function);
        }
        Ok(())
    }

    fn signature(&self, function: &CallExpr, offset: usize) -> Result<Signature, SyntaxError> {
        let name = function.func_name.as_str();
        let style = if function.target.is_some() { Style::Method } else { Style::Function };
        let named: Vec<_> =
            library::signatures().filter(|signature| signature.name == name).collect();
        let message = match (named.iter().find(|signature| signature.style == style), style) {
            (Some(found), _) if found.arguments.contains(&function.args.len()) => {
                return Ok(found.clone());
            }
            (Some(_), _) => format!("`{name}` does not take {} arguments", function.args.len()),
            (None, Style::Method) if !named.is_empty() => {
                format!("`{name}` is a function; write `{name}(x)`")
            }
            (None, Style::Function) if !named.is_empty() => {
                format!("`{name}` is a method; write `x.{name}(...)`")
            }
            (None, _) if library::MACROS.contains(&name) => {
                let example = if name == "has" {
                    "has(x.field)".to_owned()
                } else {
                    format!("list.{name}(x, ...)")
                };
                format!("`{name}` is written `{example}`")
            }
            (None, _) => {
                let known = library::signatures().map(|signature| signature.name);
                let known = known.chain(library::MACROS.iter().copied());
                let meant = if matches!(name, "len" | "length") {
                    Some("size")
                } else {
                    closest(name, known)
                };
                let advice =
                    meant.map(|meant| format!("; did you mean `{meant}`?")).unwrap_or_default();
                format!("unknown function `{name}`{advice}")
            }
        };
        Err(SyntaxError::at(self.source, offset, message))
    }

    /// Whether this is (part of) a name such as `google.protobuf.Duration`, which must stay whole.
    fn is_type_name(&self, node: &IdedExpr) -> bool {
        match &node.expr {
            Expr::Ident(name) => name == "google" && !self.bound.contains(name),
            Expr::Select(select) => self.is_type_name(&select.operand),
            _ => false,
        }
    }
}

fn wrap(node: &mut IdedExpr, hook: Hook) {
    let args = vec![std::mem::take(node)];
    node.expr = Expr::Call(CallExpr { func_name: hook.name().to_owned(), target: None, args });
}

fn call_library(call: &mut CallExpr) {
    let name = std::mem::replace(&mut call.func_name, Hook::Library.name().to_owned());
    let name = IdedExpr { id: 0, expr: Expr::Literal(LiteralValue::String(name.into())) };
    call.args.splice(..0, [name].into_iter().chain(call.target.take().map(|target| *target)));
}

/// The fallback of `or` and `orValue` must not run when there is a value, since it may fail. A loop over
/// nothing gives the optional a name.
fn defer_fallback(node: &mut IdedExpr) {
    let Expr::Call(CallExpr { func_name, target: Some(target), args }) = &mut node.expr else {
        return;
    };
    let [fallback] = &mut args[..] else { return };
    if !matches!(&**func_name, "or" | "orValue") || matches!(fallback.expr, Expr::Literal(_)) {
        return;
    }
    let new = |expr| IdedExpr { id: 0, expr };
    let call = |name: &str, target, args| {
        new(Expr::Call(CallExpr { func_name: name.to_owned(), target, args }))
    };
    let optional = || new(Expr::Ident(OPTIONAL.to_owned()));
    let method = |name| call(name, Some(optional().into()), Vec::new());
    let value = if func_name == "or" { optional() } else { method("value") };
    node.expr = Expr::Comprehension(Box::new(ComprehensionExpr {
        iter_range: new(Expr::List(ListExpr::default())),
        iter_var: OPTIONAL.to_owned(),
        iter_var2: None,
        accu_var: OPTIONAL.to_owned(),
        accu_init: std::mem::take(target),
        loop_cond: optional(),
        loop_step: optional(),
        result: call(
            operators::CONDITIONAL,
            None,
            vec![method("hasValue"), value, std::mem::take(fallback)],
        ),
    }));
}
