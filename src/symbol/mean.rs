//! The zero wave. Around a periodic axis a derivative has no mean, so the rest of its equation can have none either.

use super::conditions::Conditions;
use super::state;
use super::system::{Block, Term};
use crate::diagnostic::Diagnostic;
use crate::expr::{Expr, FieldId, Graph, Node, format_number};
use crate::problem::Problem;
use crate::rewrite::{self, Interval};
use std::collections::BTreeMap;

/// What is left under this share of the initial values may be the rounding of a constant.
const ROUNDING: f64 = 1e-9;

/// Refuses a constraint whose other terms keep one sign all over the box at the start.
pub fn check(graph: &mut Graph, problem: &Problem, all: &Conditions, block: &Block) -> Result<(), Diagnostic> {
    let Some(time) = problem.time() else { return Ok(()) };
    for row in block.terms.chunk_by(|a, b| a.equation == b.equation) {
        let equation = &problem.equations[row[0].equation];
        let has_no_mean = |term: &&Term| {
            graph.as_number(term.coefficient).is_some()
                && term.jet.orders.iter().any(|&(axis, _)| problem.axes[axis].periodic)
        };
        let derivatives: Vec<&Term> = row.iter().filter(has_no_mean).collect();
        if derivatives.is_empty() || equation.mask.is_some() || row.iter().any(|term| term.jet.order(time) > 0) {
            continue;
        }
        let Some((field, start)) = unbalanced(graph, problem, all, equation.residual, &derivatives) else { continue };
        let message = format!(
            "the problem has no solution: at {} = {}, the mean of `{}` is inconsistent with a periodic `{}`",
            problem.axes[time].name,
            format_number(start),
            problem.field_name(field),
            problem.field_name(derivatives[0].jet.field),
        );
        let hint = "the terms that are no derivatives must have the mean 0: a uniform background may be missing";
        return Err(Diagnostic::new(message).at(equation.span).hint(hint));
    }
    Ok(())
}

/// A field in the other terms and its initial time, if those terms are known then and keep one sign.
fn unbalanced(
    graph: &mut Graph,
    problem: &Problem,
    all: &Conditions,
    residual: Expr,
    derivatives: &[&Term],
) -> Option<(FieldId, f64)> {
    let residual = rewrite::differentiated(graph, problem, &[residual]).ok()?[0];
    let (mut values, mut found, mut size) = (BTreeMap::new(), None, 0.0);
    for (leaf, slope) in rewrite::slopes(graph, problem, residual) {
        let Node::Jet(jet) = graph[leaf].clone() else { return None };
        let mut value = graph.number(0.0);
        if !derivatives.iter().any(|term| term.jet == jet) {
            let (data, start) = state::initial(graph, problem, all, &jet)?;
            found.is_none_or(|(_, other)| other == start).then_some(())?;
            size += graph.as_number(slope)?.abs() * Interval::of(graph, problem, data).magnitude();
            (value, found) = (data, Some((jet.field, start)));
        }
        values.insert(jet, value);
    }
    let rest = graph.rebuild(residual, |graph, node| match &node {
        Node::Jet(jet) if values.contains_key(jet) => values[jet],
        _ => graph.add(node),
    });
    let bounds = Interval::of(graph, problem, rest);
    found.filter(|_| !bounds.contains(0.0) && bounds.magnitude() > ROUNDING * size)
}
