//! Parsing each of a work's expressions once, however many configs repeat it.

use std::collections::HashMap;

use super::text::quote;
use super::{Code, Finding, Path};
use crate::SyntaxError;
use crate::jsonpath::JsonPath;

#[derive(Default)]
pub(super) struct Expressions<'a> {
    paths: HashMap<&'a str, Result<JsonPath, SyntaxError>>,
}

impl<'a> Expressions<'a> {
    pub fn json_path(&mut self, source: &'a str) -> &Result<JsonPath, SyntaxError> {
        self.paths.entry(source).or_insert_with(|| JsonPath::parse(source))
    }
}

pub(super) fn syntax_finding(code: Code, at: Path, source: &str, error: &SyntaxError) -> Finding {
    let SyntaxError { position, message } = error;
    let (fault, fix) = match message.split_once("; ") {
        Some((fault, fix)) => (fault, Some(fix.to_owned())),
        None => (message.as_str(), None),
    };
    let message = format!("at character {} of {}: {fault}", position + 1, quote(source));
    let mut finding = Finding::new(code, at, message).with_fix(fix);
    finding.position = Some(*position);
    finding
}
