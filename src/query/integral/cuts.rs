//! Where an integrand's panels must be cut: at its jumps and kinks, and around narrow peaks in its data.

use super::adaptive::Line;
use super::{LEAST_PANELS, roots};
use crate::expr::{AxisId, Expr, Extent, Function, Node};
use crate::project::peaks::{Aim, FLAT_BEYOND, Feature, Zone, features};
use crate::query::mesh::{self, Panel};
use crate::query::plan::Planner;
use crate::query::{Query, Result, peaks};
use crate::rewrite;

/// What changes sign wherever a formula jumps or kinks.
pub fn tests(planner: &mut Planner, formula: Expr) -> Vec<Expr> {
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
    tests
}

/// What changes sign at the edges of each narrow peak in these formulas that `is_wanted` by its axes. Beyond them a
/// peak is flat to rounding error, so that nodes on either side see nothing of it.
pub fn peak_edges(
    planner: &mut Planner,
    formulas: &[Expr],
    is_wanted: impl Fn(&[AxisId]) -> bool,
) -> Result<Vec<Expr>> {
    let mut parts: Vec<Expr> = formulas.iter().flat_map(|&formula| planner.pointwise_parts(formula)).collect();
    parts.sort();
    parts.dedup();
    let (mut centres, mut edges) = (Vec::new(), Vec::new());
    for feature in features(&planner.graph, planner.problem, &parts).into_iter().filter(has_edges) {
        if is_wanted(&planner.problem.free_axes(&planner.graph, feature.argument))
            && feature.is_steep(peaks::range(planner, &feature)?)
        {
            centres.extend(curved_bases(planner, feature.argument));
            let levels = [-FLAT_BEYOND, FLAT_BEYOND].map(|level| planner.graph.number(level));
            edges.extend(levels.map(|level| planner.graph.difference(feature.argument, level)));
        }
    }
    edges.sort();
    edges.dedup();
    Ok([centres, edges].concat())
}

/// The bases of the powers in an argument that may have several roots. Two peaks at close roots are hard to tell
/// apart in the argument, but not in its base.
fn curved_bases(planner: &Planner, argument: Expr) -> Vec<Expr> {
    let graph = &planner.graph;
    let is_curved = |base: Expr| {
        let bends = |part: Expr| matches!(graph[part], Node::Power(_) | Node::Call(..));
        graph.has_field(base) || graph.reachable(&[base]).into_iter().any(bends)
    };
    let base = |part: Expr| if let Node::Power([base, _]) = graph[part] { Some(base) } else { None };
    planner.pointwise_parts(argument).into_iter().filter_map(base).filter(|&base| is_curved(base)).collect()
}

/// Whether it is of the exponential kind, whose edges are known beforehand.
pub fn has_edges(feature: &Feature) -> bool {
    feature.zone == Zone::Within(FLAT_BEYOND) && matches!(feature.aim, Aim::Highest | Aim::Near(0.0))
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
        panels = mesh::cut_at(&panels, &roots::roots(test, 0.0, point, axis, &nodes)?);
    }
    Ok(panels)
}
