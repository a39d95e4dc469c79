//! The syntax tree to a [`Problem`].
//!
//! Declarations are taken first, so that `field u` and `lap(u)` cover every axis wherever it is declared.
//! A name is still visible only after its declaration, which also rules out recursion.

mod builtin;
mod calculus;
mod complex;
mod condition;
mod constant;
mod declare;
mod directive;
mod equation;
mod expression;
mod files;
mod list;
mod matrix;
mod names;
mod suggest;
mod value;

use super::{Problem, Source, limits};
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::{AxisId, Expr, FieldId, Graph, Node, TableId};
use crate::syntax::{Definition, MAX_ERRORS, Statement, StatementKind, Tree};
use complex::Complex;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use value::{Indices, Value};

pub use files::Migration;

type Lowered<T> = Result<T, Diagnostic>;

/// What the names of a spec mean.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    symbols: BTreeMap<String, Symbol>,
    /// Reports lie behind every other name, so that `report mean` does not hide `mean(...)`.
    reports: BTreeMap<String, Value>,
    /// One for each node of the graph.
    facts: Vec<Facts>,
    pub files: files::Files,
}

#[derive(Clone, Debug)]
struct Symbol {
    meaning: Meaning,
    declared: Span,
    /// The place in the text from which it may be used.
    visible: usize,
}

#[derive(Clone, Debug)]
enum Meaning {
    Constant(Value),
    Axis(AxisId),
    Family {
        first_index: i64,
        axes: std::ops::Range<AxisId>,
    },
    Field(FieldId),
    /// A family of fields or unknowns: its first, and the vector of its members.
    Fields(FieldId, Value),
    Let(Arc<Definition>),
    /// With its axes, if every argument is one.
    Table {
        table: TableId,
        arity: usize,
        axes: Option<Vec<AxisId>>,
    },
    /// Its declaration failed. Each use repeats that fault, which is reported once.
    Faulty(Diagnostic),
}

#[derive(Clone, Copy, Debug, Default)]
struct Facts {
    depth: usize,
    order: usize,
    has_maximum: bool,
}

/// What `dn` means where an expression stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Normal {
    axis: AxisId,
    is_upper: bool,
}

struct Lowering<'a> {
    source: &'a Source,
    /// An expression that stands after the spec's text.
    appended: &'a str,
    problem: &'a mut Problem,
    scope: &'a mut Scope,
    /// Loop counters and the arguments of the `let` being expanded, innermost last.
    locals: Vec<(String, Value)>,
    /// The least place in `locals` that was read, to tell which results hold for all of their values.
    outermost_read: usize,
    /// Such results, by the span of their text.
    invariants: HashMap<(usize, usize), Value>,
    normal: Option<Normal>,
    /// Counts uses of `normal`, to tell which results hold for every face.
    normal_uses: usize,
    /// Each `let` by where it is declared, its arguments, and the normal if it uses that.
    expansions: HashMap<(usize, Vec<Value>, Option<Normal>), Value>,
    operations: usize,
    depth: usize,
}

/// Fills `problem` and `scope`, adds to `errors`, and returns the exact solution.
pub fn spec(
    statements: &[Statement],
    source: &Source,
    problem: &mut Problem,
    scope: &mut Scope,
    errors: &mut Vec<Diagnostic>,
) -> Vec<(FieldId, Expr)> {
    let mut lowering = Lowering::new(source, "", problem, scope);
    // Returns whether to go on.
    let mut note = |lowering: &Lowering, result: Lowered<()>| {
        errors.extend(result.err().filter(|error| !errors.contains(error)));
        errors.len() < MAX_ERRORS
            && lowering.operations <= limits::OPERATIONS
            && lowering.problem.graph.size() <= limits::NODES
    };
    let (mut exact, mut lost_axis) = (Vec::new(), false);
    for statement in statements {
        let results = lowering.declare(statement);
        lost_axis |= matches!(statement.kind, StatementKind::Axes(_)) && results.iter().any(Result::is_err);
        if !results.into_iter().all(|result| note(&lowering, result)) {
            return exact;
        }
    }
    // Every `lap` and `on boundary` would be judged against the wrong box.
    if lost_axis {
        return exact;
    }
    let finished = lowering.finish_declarations(statements);
    note(&lowering, finished);
    for statement in statements {
        let result = lowering.state(statement, &mut exact).inspect_err(|_| lowering.spend_on_fault());
        if !note(&lowering, result) {
            break;
        }
    }
    exact
}

/// Lowers `tree`, which was read from `text` as if that followed the spec. It gives the real parts of each entry,
/// with the entry's indices as they follow a name. Unless `may_be_array`, there is one entry.
pub fn expression(
    tree: &Tree,
    text: &str,
    may_be_array: bool,
    source: &Source,
    problem: &mut Problem,
    scope: &mut Scope,
) -> Lowered<Vec<(String, Vec<Expr>)>> {
    let mut lowering = Lowering::new(source, text, problem, scope);
    let value = if may_be_array { lowering.value(tree)? } else { Value::Scalar(lowering.scalar(tree)?) };
    limits::check(value.components().len(), limits::FIELDS, "entries").map_err(|error| error.at(tree.span))?;
    if value.components().is_empty() {
        return fault(tree.span, "this has no entries");
    }
    let parts = value.components().iter().map(|z| z.parts().collect());
    Ok(value::entry_names("", value.shape()).into_iter().zip(parts).collect())
}

fn fault<T>(span: Span, message: impl Into<String>) -> Lowered<T> {
    Err(Diagnostic::new(message).at(span))
}

fn fault_with<T>(span: Span, message: impl Into<String>, hint: impl Into<String>) -> Lowered<T> {
    Err(Diagnostic::new(message).at(span).hint(hint))
}

impl<'a> Lowering<'a> {
    fn new(source: &'a Source, appended: &'a str, problem: &'a mut Problem, scope: &'a mut Scope) -> Self {
        let (locals, invariants, expansions) = Default::default();
        Self {
            source,
            appended,
            problem,
            scope,
            locals,
            outermost_read: usize::MAX,
            invariants,
            expansions,
            normal: None,
            normal_uses: 0,
            operations: 0,
            depth: 0,
        }
    }

    fn graph(&mut self) -> &mut Graph {
        &mut self.problem.graph
    }

    /// The text from a place to the end of the spec, or of the appended expression.
    fn text_from(&self, start: usize) -> &'a str {
        match start.checked_sub(self.source.text.len()) {
            Some(start) => &self.appended[start..],
            None => &self.source.text[start..],
        }
    }

    fn text(&self, span: Span) -> &'a str {
        &self.text_from(span.start)[..span.end - span.start]
    }

    fn spend(&mut self, operations: usize, span: Span) -> Lowered<()> {
        self.operations = self.operations.saturating_add(operations);
        limits::check(self.operations, limits::OPERATIONS, "operations once everything is written out")
            .and_then(|()| limits::check(self.problem.graph.size(), limits::NODES, "distinct terms and factors"))
            .map_err(|error| error.at(span))
    }

    /// Explaining a fault searches every name, so faults count as work even when they repeat.
    fn spend_on_fault(&mut self) {
        self.operations += limits::OPERATIONS / 200;
    }

    fn facts(&mut self, expr: Expr) -> Facts {
        let (graph, facts) = (&self.problem.graph, &mut self.scope.facts);
        for node in graph.nodes_after(facts.len()) {
            let mut own = Facts { has_maximum: matches!(node, Node::Maximum(_)), ..Facts::default() };
            for child in node.children().iter().map(|child| facts[child.index()]) {
                own.depth = own.depth.max(child.depth + 1);
                own.order = own.order.max(child.order);
                own.has_maximum |= child.has_maximum;
            }
            own.order += match node {
                Node::Jet(jet) => jet.total_order(),
                Node::Diff(..) => 1,
                _ => 0,
            };
            facts.push(own);
        }
        facts[expr.index()]
    }
}
