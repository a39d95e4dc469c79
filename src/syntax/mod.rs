//! Text to a tree with spans. Names mean nothing here.

mod build;
mod explain;
mod split;
mod statement;
mod tree;

pub use explain::leibniz_spelling;
pub use tree::*;

use crate::diagnostic::{Diagnostic, Span};
use build::Builder;
use pest::Parser;

/// How deeply brackets, powers and calls may nest.
pub const MAX_NESTING: usize = 100;
/// After this many errors the rest are likely to be their echoes.
pub const MAX_ERRORS: usize = 20;

#[derive(pest_derive::Parser)]
#[grammar = "../grammar/pde.pest"]
struct Grammar;

/// The statements that could be read, and the faults in the others.
#[derive(Default)]
pub struct Parsed {
    pub statements: Vec<Statement>,
    pub errors: Vec<Diagnostic>,
    /// Whether a faulty statement may have declared a name that later ones use.
    pub lost_declaration: bool,
}

pub fn parse(text: &str) -> Parsed {
    const DECLARING: [&str; 11] =
        ["const", "axis", "time", "parameter", "field", "complex", "vector", "unknown", "eigenvalue", "let", "table"];
    let text = split::blank_comments(text);
    let mut parsed = Parsed::default();
    for (span, brackets) in split::statements(&text) {
        let line = &text[span.start..span.end];
        let builder = Builder { offset: span.start };
        match brackets.and_then(|()| builder.statement(first_pair(Rule::statement, line, span.start)?)) {
            Ok(statement) => parsed.statements.push(statement),
            Err(error) => {
                let first_word = line.split_whitespace().next().unwrap_or_default();
                parsed.lost_declaration |= DECLARING.contains(&first_word) || explain::keyword_for(line).is_some();
                parsed.errors.push(error);
            }
        }
        if parsed.errors.len() == MAX_ERRORS {
            parsed.lost_declaration = true;
            break;
        }
    }
    parsed
}

/// Reads one expression, whose spans start at `offset`.
pub fn parse_expression(text: &str, offset: usize) -> Result<Tree, Diagnostic> {
    let text = split::blank_comments(text);
    for (_, brackets) in split::statements(&text) {
        brackets.map_err(|error| {
            let Span { start, end } = error.span.unwrap_or_default();
            error.at(Span { start: start + offset, end: end + offset })
        })?;
    }
    Builder { offset }.tree(first_pair(Rule::lone_expression, &text, offset)?, 0)
}

fn first_pair(rule: Rule, text: &str, offset: usize) -> Result<build::Pair<'_>, Diagnostic> {
    let mut pairs = Grammar::parse(rule, text).map_err(|error| explain::explain(&error, text, offset))?;
    Ok(pairs.next().expect("both top rules hold a pair"))
}

fn too_deep(span: Span) -> Diagnostic {
    Diagnostic::new(format!("this nests more deeply than the limit of {MAX_NESTING} levels"))
        .at(span)
        .hint("name the inner parts with `let`")
}
