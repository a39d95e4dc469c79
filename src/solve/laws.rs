//! A table used as a law says nothing beyond its samples, so a solution must stay within them.

use crate::diagnostic::Diagnostic;
use crate::expr::{Node, Real, format_number};
use crate::model::Solution;
use crate::problem::Problem;
use crate::query::Query;

/// An argument may pass a table's end by this share of its range, which a fit's overshoot at a corner does.
const OVERSHOOT: f64 = 1e-3;

pub fn check_ranges(problem: &Problem, solution: &Solution) -> Result<(), Diagnostic> {
    let equations = problem.equations.iter().map(|equation| (equation.residual, &equation.at[..], equation.span));
    for (root, at, span) in equations.chain(problem.objective.map(|(root, span)| (root, &[][..], span))) {
        for expr in problem.graph.reachable(&[root]) {
            let Node::Table { table, arguments, .. } = &problem.graph[expr] else { continue };
            for (index, &argument) in arguments.iter().enumerate().filter(|&(_, &each)| problem.graph.has_field(each)) {
                let (table, mut graph) = (&problem.tables[*table], problem.graph.clone());
                let (low, high) = table.range(index);
                let held = at.iter().fold(argument, |inner, &(axis, x)| graph.add(Node::At(inner, axis, Real(x))));
                for (sign, end) in [(-1.0, low), (1.0, high)] {
                    let signed = graph.scaled(sign, held);
                    let extreme = graph.add(Node::Maximum(signed));
                    let reached = sign * Query::new(problem, &graph, solution, extreme)?.number().unwrap_or(f64::NAN);
                    if sign * (reached - end) > OVERSHOOT * (high - low) {
                        let (name, [low, high]) = (&table.name, [low, high].map(format_number));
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
