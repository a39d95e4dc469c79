//! Bounds on coefficients close to a point, from the data and from what is known of the fields.

use crate::expr::{AxisId, Expr, Graph, Jet, Node};
use crate::model::{Sampler, Sites, Solution};
use crate::problem::Problem;
use crate::rewrite::{Bounds, Interval};
use std::collections::BTreeMap;

/// Bounds hold this share of each axis around a point. So they show a coefficient that vanishes on a face but for
/// rounding, or that is singular there.
const NEARBY: f64 = 1e-9;

/// The coefficients at one point.
pub struct Frozen {
    pub values: Vec<Interval>,
    /// Some data in them are not finite there.
    pub is_singular: bool,
}

/// `jets` gives bounds on a jet at each point.
pub fn freeze(
    graph: &mut Graph,
    problem: &Problem,
    coefficients: &[Expr],
    points: &[Vec<f64>],
    mut jets: impl FnMut(&mut Graph, &Jet) -> Vec<Interval>,
) -> Vec<Frozen> {
    let all = graph.sum(coefficients.iter().copied());
    let (order, mut known) = (graph.reachable(&[all]), BTreeMap::new());
    for &expr in &order {
        if let Node::Jet(jet) = graph[expr].clone() {
            let values = jets(graph, &jet);
            known.insert(jet, values);
        }
    }
    let bounds = Bounds::new(graph, all);
    let frozen = |(index, point): (usize, &Vec<f64>)| {
        let nodes = bounds.of_each_node(|node, operands| match node {
            Node::Axis(axis) => nearby(problem, *axis, point[*axis]),
            Node::Jet(jet) => known[jet][index],
            Node::Table { table, orders, .. } if operands.iter().all(|each| each.width().is_finite()) => {
                let at = |end: fn(&Interval) -> f64| {
                    problem.tables[*table].value(orders, &operands.iter().map(end).collect::<Vec<_>>())
                };
                Interval::new(at(|each| each.low), at(|each| each.high))
            }
            _ => Interval::ENTIRE,
        });
        let value = |&expr: &Expr| match graph.as_number(expr) {
            Some(number) => Interval::point(number),
            None => nodes[order.partition_point(|&other| other < expr)],
        };
        let is_singular = order.iter().zip(&nodes).any(|(&expr, at)| !graph.has_field(expr) && !at.width().is_finite());
        Frozen { values: coefficients.iter().map(value).collect(), is_singular }
    };
    points.iter().enumerate().map(frozen).collect()
}

fn nearby(problem: &Problem, axis: AxisId, place: f64) -> Interval {
    let axis = &problem.axes[axis];
    let reach = NEARBY * axis.length() + axis.resolution();
    Interval::new((place - reach).max(axis.low), (place + reach).min(axis.high))
}

/// A jet of a solution at each point.
pub fn sampled(solution: &Solution, jet: &Jet, points: &[Vec<f64>]) -> Vec<f64> {
    let column = |axis: AxisId| points.iter().map(|point| point[axis]).collect();
    Sampler::new(solution, jet).at(&Sites::points((0..points[0].len()).map(column).collect()))
}

/// At most so many points, whose coordinates are nodes of the solution's mesh: that resolves the coefficients.
pub fn nodes(solution: &Solution, most: usize, random: &mut fastrand::Rng) -> Vec<Vec<f64>> {
    let bases = &solution.windows[0].bases;
    let mut lines: Vec<Vec<f64>> = bases.iter().map(|basis| basis.rule(|piece| 2 * piece.degree).nodes).collect();
    let count = (lines.iter().map(Vec::len).max().unwrap_or(1) * bases.len()).min(most);
    for line in &mut lines {
        *line = line.repeat(count.div_ceil(line.len()));
        random.shuffle(line);
    }
    (0..count).map(|point| lines.iter().map(|line| line[point]).collect()).collect()
}
