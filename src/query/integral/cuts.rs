//! Where an integrand's panels must be cut: at its jumps and kinks, and around narrow peaks in its data.

use super::adaptive::Line;
use super::{LEAST_PANELS, roots};
use crate::expr::{AxisId, Expr, Extent, Function, Node};
use crate::query::mesh::{self, Panel};
use crate::query::plan::Planner;
use crate::query::{Query, Result};
use crate::rewrite::{self, Interval};

/// An exponential is flat to rounding error once its argument passes this.
const FLAT_BEYOND: f64 = 36.0;
/// Over a smaller range of its argument, the first nodes already see it.
const STEEP_RANGE: f64 = 200.0;

/// What changes sign wherever a formula jumps or kinks.
pub fn tests<'a>(planner: &mut Planner<'a>, formula: Expr) -> Result<Vec<Query<'a>>> {
    let mut tests = Vec::new();
    for part in planner.pointwise_parts(formula) {
        match planner.graph[part] {
            Node::Branch([test, ..]) => tests.push(test),
            Node::Call(Function::Floor, argument) => {
                let angle = planner.graph.scaled(std::f64::consts::PI, argument);
                tests.push(planner.graph.call(Function::Sin, angle));
            }
            _ => {}
        }
    }
    tests.sort();
    tests.dedup();
    tests.into_iter().map(|test| planner.plan(test)).collect()
}

/// What changes sign at the edges of a narrow peak in data, along one axis. Beyond them such a peak is flat to
/// rounding error, so that nodes on either side see nothing of it.
pub fn peak_edges<'a>(planner: &mut Planner<'a>, formula: Expr) -> Result<Vec<Query<'a>>> {
    use Function::{Cosh, Erf, Erfc, Exp, Sech, Sinh, Tanh};
    let mut edges = Vec::new();
    for factor in one_axis_data(planner, formula)?.into_iter().map(|(_, factor)| factor) {
        for part in planner.pointwise_parts(factor) {
            let Node::Call(Exp | Sech | Sinh | Cosh | Tanh | Erf | Erfc, argument) = planner.graph[part] else {
                continue;
            };
            let bounds = Interval::of(&planner.graph, planner.problem, argument);
            if bounds.high - bounds.low > STEEP_RANGE {
                for level in [-FLAT_BEYOND, FLAT_BEYOND] {
                    let level = planner.graph.number(level);
                    let edge = planner.graph.difference(argument, level);
                    edges.push(planner.plan(edge)?);
                }
            }
        }
    }
    Ok(edges)
}

/// The largest parts of an expression that are data on a single axis, other than the axis itself. An exponential
/// of several axes counts by its factors.
pub fn one_axis_data(planner: &mut Planner, root: Expr) -> Result<Vec<(AxisId, Expr)>> {
    let graph = &planner.graph;
    let mut roots = graph.reachable(&[root]);
    roots.retain(|&part| {
        matches!(graph[part], Node::Call(Function::Exp, _))
            && graph.extent(part) == Extent::Many
            && !graph.has_field(part)
    });
    if !roots.is_empty() {
        roots = rewrite::expand(&mut planner.graph, planner.problem, &roots)?;
    }
    roots.push(root);
    let graph = &planner.graph;
    let axis_of = |part: Expr| match graph.extent(part) {
        Extent::One(axis) if !matches!(graph[part], Node::Axis(_)) => Some(axis),
        _ => None,
    };
    let parts = graph.reachable_through(&roots, |part| axis_of(part).is_none());
    Ok(parts.into_iter().filter_map(|part| Some((axis_of(part)?, part))).collect())
}

/// The panels, cut where a test changes sign on the line through `point`.
pub fn cut_at_roots(panels: &[Panel], axis: AxisId, tests: &[Query], point: &[f64]) -> Result<Vec<Panel>> {
    let mut panels = panels.to_vec();
    for test in tests.iter().filter(|test| test.axes.contains(&axis)) {
        let inner = Line::new(axis, panels.clone()).divided(LEAST_PANELS[1]).nodes();
        let nodes = [&[panels[0].low], &inner[..], &[panels[panels.len() - 1].high]].concat();
        panels = mesh::cut_at(&panels, &roots::roots(test, point, axis, &nodes)?);
    }
    Ok(panels)
}
