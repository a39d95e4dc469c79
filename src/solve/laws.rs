//! A table used as a law says nothing beyond its samples, so a solution must stay within them.

use crate::diagnostic::{Diagnostic, Span};
use crate::expr::{Expr, Graph, Node, Real, format_number};
use crate::model::Solution;
use crate::problem::Problem;
use crate::query::Query;
use std::collections::HashMap;

/// An argument may pass a table's end by this share of its range, which a fit's overshoot at a corner does.
const OVERSHOOT: f64 = 1e-3;

pub fn check_ranges(problem: &Problem, solution: &Solution) -> Result<(), Diagnostic> {
    if problem.tables.is_empty() {
        return Ok(());
    }
    let mut graph = problem.graph.clone();
    for (statement, span) in statements(problem, &mut graph) {
        for lookup in graph.reachable(&[statement]) {
            let Node::Table { table, arguments, .. } = graph[lookup].clone() else { continue };
            for (index, argument) in arguments.into_iter().enumerate().filter(|&(_, a)| problem.graph.has_field(a)) {
                let (name, (low, high)) = (&problem.tables[table].name, problem.tables[table].range(index));
                for (sign, end) in [(-1.0, low), (1.0, high)] {
                    let signed = [graph.scaled(sign, argument), graph.number(sign * end)];
                    let used = where_used(&mut graph, statement, lookup, signed);
                    let extreme = graph.add(Node::Maximum(used));
                    let reached = sign * Query::new(problem, &graph, solution, extreme)?.number().unwrap_or(f64::NAN);
                    if sign * (reached - end) > OVERSHOOT * (high - low) {
                        let [low, high] = [low, high].map(format_number);
                        let message = format!(
                            "the solution needs `{name}` at {reached:.4e}, outside its samples in [{low}, {high}]"
                        );
                        return Err(Diagnostic::new(message).at(span).hint("extend the table"));
                    }
                }
            }
        }
    }
    Ok(())
}

/// The objective, and each equation's residual on the part of the box where it holds.
fn statements(problem: &Problem, graph: &mut Graph) -> Vec<(Expr, Span)> {
    let zero = graph.number(0.0);
    let equations = problem.equations.iter().map(|equation| {
        let residual = equation.residual;
        let masked = equation.mask.map_or(residual, |mask| graph.add(Node::Branch([mask, zero, zero, residual])));
        (equation.at.iter().fold(masked, |inner, &(axis, x)| graph.add(Node::At(inner, axis, Real(x)))), equation.span)
    });
    equations.chain(problem.objective).collect()
}

/// At each point, the largest `value` at any place where `root` needs `part`; or `otherwise` if its choices avoid it.
fn where_used(graph: &mut Graph, root: Expr, part: Expr, [value, otherwise]: [Expr; 2]) -> Expr {
    let mut used = HashMap::from([(part, value)]);
    for expr in graph.reachable(&[root]) {
        let node = graph[expr].clone();
        let mut inner: Vec<Expr> = node.children().iter().filter_map(|child| used.get(child)).copied().collect();
        inner.sort();
        inner.dedup();
        let own = match (node, &inner[..]) {
            (_, []) => continue,
            (Node::Branch([test, below, at, above]), _) if !used.contains_key(&test) => {
                let [below, at, above] = [below, at, above].map(|arm| *used.get(&arm).unwrap_or(&otherwise));
                graph.add(Node::Branch([test, below, at, above]))
            }
            (Node::At(_, axis, place), &[only]) => graph.add(Node::At(only, axis, place)),
            (_, [first, rest @ ..]) => rest.iter().fold(*first, |largest, &next| graph.larger(largest, next)),
        };
        used.insert(expr, own);
    }
    used[&root]
}
