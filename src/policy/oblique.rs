//! Jumps in the data that do not lie along an axis. No cut follows them, so only the nodes tell where they are.

use crate::basis::Basis;
use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, Extent, Function, Node};
use crate::linalg::Extremes;
use crate::loss::grid::{evaluator, spread};
use crate::rewrite::Interval;
use crate::statement::Statement;
use std::collections::BTreeMap;

/// The relative error in the size of a region, as nodes count it, is about this over their number to the ¾.
const COUNTING_ERROR: f64 = 0.5;
/// A step that is under this share of its largest where it switches is a kink.
const KINK: f64 = 0.1;
/// More nodes are those of many axes, where cross approximation starts from every region and measures its own error.
const MOST_NODES: f64 = 4e6;
/// Seeded points look for regions between jumps that the nodes miss.
const SCOUTS: usize = 100_000;

/// The relative error that counting nodes makes in such data. It is 1 if they miss a region altogether.
pub fn counting_error(statement: &Statement, bases: &[Basis]) -> Result<f64, Diagnostic> {
    let count = bases.iter().map(|basis| basis.size() as f64).product::<f64>();
    if statement.survey.uncut.is_empty() || count > MOST_NODES {
        return Ok(0.0);
    }
    let (problem, mut graph) = (statement.problem, statement.graph.clone());
    let shape = |of: &[AxisId]| -> Vec<usize> {
        bases.iter().enumerate().map(|(axis, basis)| if of.contains(&axis) { basis.size() } else { 1 }).collect()
    };
    let mut sides = Vec::new();
    for expr in graph.reachable(&statement.blocks.iter().map(|block| block.residual).collect::<Vec<_>>()) {
        let is_oblique = |test| !graph.has_field(test) && graph.extent(test) == Extent::Many;
        match graph[expr] {
            Node::Call(Function::Floor, test) if is_oblique(test) => sides.push(expr),
            Node::Branch([test, below, at, above]) if is_oblique(test) => {
                let step = if graph.has_field(expr) { graph.number(1.0) } else { graph.difference(above, below) };
                let (axes, evaluator) = evaluator(problem, &mut graph, &[test, step])?;
                let values = evaluator.evaluate(&nodes(bases, &axes, shape));
                let (tests, steps, range) = (&values[0], &values[1], Interval::of(&graph, problem, test));
                let negative = tests.iter().filter(|test| **test < 0.0).count();
                if range.low < 0.0 && range.high > 0.0 && negative.min(tests.len() - negative) == 0 && below != above {
                    return Ok(1.0);
                }
                let nearest = (0..tests.len()).argmin(|&i| tests[i].abs()).unwrap_or(0);
                let highest = steps.iter().fold(0.0, |most, step| step.abs().max(most));
                if steps[nearest].abs() > KINK * highest || (below == above && at != above) {
                    let [less, equal, more] = [-1.0, 0.0, 1.0].map(|sign| graph.number(sign));
                    sides.push(graph.add(Node::Branch([test, less, if below == above { equal } else { more }, more])));
                }
            }
            _ => {}
        }
    }
    if sides.is_empty() {
        return Ok(0.0);
    }
    let (axes, evaluator) = evaluator(problem, &mut graph, &sides)?;
    let mut random = fastrand::Rng::with_seed(0);
    let mut scouts =
        |&axis: &AxisId| (0..SCOUTS).map(|_| bases[axis].low() + random.f64() * bases[axis].length()).collect();
    // A region is the set of points on the same side of every jump.
    let mut counts: BTreeMap<Vec<i64>, f64> = BTreeMap::new();
    for (points, weight) in [(nodes(bases, &axes, shape), 1.0), (axes.iter().map(&mut scouts).collect(), 0.0)] {
        let values = evaluator.evaluate(&points);
        for point in 0..values[0].len() {
            *counts.entry(values.iter().map(|sides| sides[point] as i64).collect()).or_default() += weight;
        }
    }
    let error = |count: &f64| (COUNTING_ERROR / count.powf(0.75)).min(1.0);
    Ok(if counts.len() > 1 { counts.values().map(error).fold(0.0, f64::max) } else { 0.0 })
}

/// The coordinates of every node of these axes' grid.
fn nodes(bases: &[Basis], axes: &[AxisId], shape: impl Fn(&[AxisId]) -> Vec<usize>) -> Vec<Vec<f64>> {
    let along =
        |&axis: &AxisId| spread(bases[axis].rule(|piece| 2 * piece.degree).nodes, &shape(&[axis]), &shape(axes));
    axes.iter().map(along).collect()
}
