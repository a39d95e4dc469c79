//! Jumps in the data that do not lie along an axis. No cut follows them, so only the nodes tell where they are.

use super::system::System;
use crate::basis::Basis;
use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, Extent, Node};
use crate::loss::grid::{evaluator, spread};
use crate::rewrite::Interval;

/// The relative error in the size of a region, as nodes count it, is about this over their number to the ¾.
const COUNTING_ERROR: f64 = 0.5;

/// The relative error that counting nodes makes in such data. It is 1 if they miss one side of a jump.
pub fn counting_error(system: &System, bases: &[Basis]) -> Result<f64, Diagnostic> {
    if system.survey.uncut.is_empty() {
        return Ok(0.0);
    }
    let (problem, mut graph, mut worst) = (system.problem, system.graph.clone(), 0.0f64);
    for expr in graph.reachable(&system.rows.iter().map(|row| row.expr).collect::<Vec<_>>()) {
        let Node::Branch([test, below, _, above]) = graph[expr] else { continue };
        let range = Interval::of(&graph, problem, test);
        if graph.has_field(test) || graph.extent(test) != Extent::Many || range.low >= 0.0 || range.high <= 0.0 {
            continue;
        }
        let step = if graph.has_field(expr) { graph.number(1.0) } else { graph.difference(above, below) };
        let (axes, evaluator) = evaluator(problem, &mut graph, &[test, step])?;
        let nodes = |axis: AxisId| bases[axis].rule(|piece| 2 * piece.degree).nodes;
        let shape = |of: &[AxisId]| {
            (0..bases.len()).map(|axis| if of.contains(&axis) { bases[axis].size() } else { 1 }).collect::<Vec<_>>()
        };
        let coordinates: Vec<Vec<f64>> =
            axes.iter().map(|&axis| spread(nodes(axis), &shape(&[axis]), &shape(&axes))).collect();
        let values = evaluator.evaluate(&coordinates);
        let (tests, steps) = (&values[0], &values[1]);
        let negative = tests.iter().filter(|test| **test < 0.0).count();
        let nearest = (0..tests.len()).min_by(|&a, &b| tests[a].abs().total_cmp(&tests[b].abs())).unwrap_or(0);
        // At a kink the two sides agree, and it hardly matters which one a node counts for.
        let height = steps[nearest].abs() / steps.iter().fold(f64::MIN_POSITIVE, |most, step| step.abs().max(most));
        worst = worst.max(match negative.min(tests.len() - negative) {
            0 => 1.0,
            fewer => COUNTING_ERROR * height / (fewer as f64).powf(0.75),
        });
    }
    Ok(worst)
}
