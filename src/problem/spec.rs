//! A spec that has been read and checked.

use super::lower::{self, Migration, Scope};
use super::{Problem, Source, check, limits};
use crate::data::Account;
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::{Expr, FieldId};
use crate::syntax;

/// A problem with all that the solver must not see: its text, its names and its exact solution.
#[derive(Clone, Debug)]
pub struct Spec {
    pub source: Source,
    pub problem: Problem,
    /// Data in the problem's graph, for measuring the true error.
    pub exact: Vec<(FieldId, Expr)>,
    scope: Scope,
}

impl Spec {
    /// Checks a spec, and returns every fault found, in the order of the text. It reads no files.
    pub fn parse(source: Source) -> Result<Spec, Vec<Diagnostic>> {
        Self::parse_with(source, None)
    }

    pub(crate) fn parse_with(mut source: Source, migration: Option<Migration>) -> Result<Spec, Vec<Diagnostic>> {
        limits::check(source.text.len(), limits::SPEC_BYTES, "bytes in the spec").map_err(|error| vec![error])?;
        on_deep_stack(|| {
            let syntax::Parsed { statements, mut errors, lost_declaration } = syntax::parse(&source.text);
            if lost_declaration {
                return Err(errors);
            }
            let (mut problem, mut scope) = (Problem::default(), Scope::default());
            scope.files.migration = migration;
            let exact = lower::spec(&statements, &source, &mut problem, &mut scope, &mut errors);
            problem.graph.freeze();
            source.numbers = std::mem::take(&mut scope.files.numbers);
            if errors.is_empty() {
                errors = check::whole_problem(&problem);
            }
            errors.sort_by_key(|error| error.span.map(|span| span.start));
            errors.truncate(syntax::MAX_ERRORS);
            if errors.is_empty() { Ok(Spec { source, problem, exact, scope }) } else { Err(errors) }
        })
    }

    /// How each `table` and `observe` read its file. Each prints as one line. A saved model's spec has none.
    pub fn data_files(&self) -> &[Account] {
        &self.scope.files.accounts
    }

    /// Adds an expression in the spec's names to the problem's graph. A complex one gives its real and
    /// imaginary parts. The spans of its faults are in `text`.
    pub fn expression(&mut self, text: &str) -> Result<Vec<Expr>, Vec<Diagnostic>> {
        Ok(self.lowered(text, false)?.remove(0).1)
    }

    /// As [`Spec::expression`] for each entry of a vector or a matrix, with its indices, such as `[2]`. A scalar is
    /// one entry with none.
    pub fn entries(&mut self, text: &str) -> Result<Vec<(String, Vec<Expr>)>, Vec<Diagnostic>> {
        self.lowered(text, true)
    }

    fn lowered(&mut self, text: &str, may_be_array: bool) -> Result<Vec<(String, Vec<Expr>)>, Vec<Diagnostic>> {
        limits::check(text.len(), limits::SPEC_BYTES, "bytes in the expression").map_err(|error| vec![error])?;
        // Names are visible after their declarations, so the expression is placed after the spec.
        let offset = self.source.text.len();
        let lowered = on_deep_stack(|| {
            let tree = syntax::parse_expression(text, offset)?;
            lower::expression(&tree, text, may_be_array, &self.source, &mut self.problem, &mut self.scope)
        });
        lowered.map_err(|error| {
            let span = error.span.filter(|span| span.start >= offset);
            let span = span.map(|span| Span { start: span.start - offset, end: span.end - offset });
            vec![error.at(span.unwrap_or(Span { start: 0, end: text.len() }))]
        })
    }
}

/// Runs recursive work on a stack that holds the deepest nesting allowed, whatever thread calls.
pub(super) fn on_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    const STACK_BYTES: usize = 32 << 20;
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        thread.expect("a thread can be started").join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
