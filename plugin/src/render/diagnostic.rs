//! Findings and file errors, shown at their source line.

use std::io;

use annotate_snippets::{AnnotationKind, Element, Group, Level, Origin, Renderer, Snippet};
use kubework_rules::admission::{Finding, Severity, Violation};
use serde_json::{Value, json};

use super::terminal::{self, is_unsafe, one_line};
use crate::input::{Location, Problem};

/// A longer line, such as a whole file of JSON, is not shown.
const MAX_LINE_LENGTH: usize = 4096;

/// Something to tell the author of a file.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    severity: Severity,
    code: &'static str,
    message: String,
    path: Option<String>,
    fix: Option<String>,
    location: Option<Location>,
}

impl Diagnostic {
    /// A rule's finding, at the place where the field was written, if it was.
    pub fn finding(finding: Finding, location: Option<Location>) -> Self {
        Self::violation(finding.into(), location)
    }

    pub(crate) fn violation(violation: Violation, location: Option<Location>) -> Self {
        let Violation { severity, rule, message, path, fix, .. } = violation;
        Self { severity, code: rule.as_str(), message, path: Some(path.to_string()), fix, location }
    }

    /// A file that cannot be read.
    pub fn error(Problem { location, message }: Problem) -> Self {
        let (severity, code) = (Severity::Error, "file-unreadable");
        Self { severity, code, message, path: None, fix: None, location: Some(location) }
    }

    /// A doubt about a file that can be read.
    pub fn warning(problem: Problem) -> Self {
        Self { severity: Severity::Warning, code: "file-doubtful", ..Self::error(problem) }
    }

    /// Whether it stops the work.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// For programs.
    pub fn json(&self) -> Value {
        let place = self.location.as_ref();
        json!({
            "severity": self.severity,
            "code": self.code,
            "message": self.message,
            "fix": self.fix,
            "path": self.path,
            "file": place.map(Location::file),
            "line": place.map(Location::line),
            "column": place.map(Location::column),
        })
    }

    /// Shows it on stderr, once.
    pub fn tell(&self) {
        terminal::note_once(self.render(terminal::has_colour(&io::stderr())));
    }

    /// For people: the message, the place, the source line and the fix, then an empty line.
    pub fn render(&self, colour: bool) -> String {
        let level = if self.is_error() { Level::ERROR } else { Level::WARNING };
        let mut group =
            Group::with_title(level.primary_title(one_line(&self.message)).id(self.code));
        if let Some(location) = &self.location {
            group = group.element(source_line(location));
        } else if let Some(path) = &self.path {
            group = group.element(Level::NOTE.message(format!("at {}", one_line(path))));
        }
        if let Some(fix) = &self.fix {
            group = group.element(Level::HELP.message(one_line(fix)));
        }
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        renderer.render(&[group]) + "\n"
    }
}

fn source_line(location: &Location) -> Element<'static> {
    let file = one_line(location.file());
    let parts = location.line_parts();
    if parts.iter().map(|part| part.len()).sum::<usize>() > MAX_LINE_LENGTH
        || location.is_near_secret()
    {
        return Origin::path(file).line(location.line()).char_column(location.column()).into();
    }
    // One character stands for one, which keeps the column right.
    let [before, within, after] = parts.map(|part| part.replace(is_unsafe, "\u{fffd}"));
    Snippet::source(format!("{before}{within}{after}"))
        .path(file)
        .line_start(location.line())
        .annotation(AnnotationKind::Primary.span(before.len()..before.len() + within.len()))
        .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_line_of_a_secret_is_shown() {
        let shown = |text: &str| {
            Diagnostic::error(crate::input::parse("f", text.as_bytes()).unwrap_err()).render(false)
        };
        let hidden = shown("kind: Secret\ndata:\n  a: hunter: x\n");
        assert!(hidden.contains("f:3:") && !hidden.contains("hunter"), "{hidden}");
        assert!(shown("kind: Secret\n---\nkind: Pod\na: plain: x\n").contains("plain"));
    }
}
