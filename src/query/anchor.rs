//! How far a value at a point is from converged, where the L2 norm does not see it.
//!
//! In many axes nearly all of the box is far from any point, so two solutions can agree, and be accurate in the norm,
//! while both miss the equations around it. There the error is taken to be in proportion to the residual near the
//! point, at the rate at which the value changed with that residual: a secant.

use super::{Patience, Planner};
use crate::expr::{Expr, Node};
use crate::linalg;
use crate::model::{Sites, Solution};
use crate::problem::{AxisKind, Problem};
use crate::rewrite;

/// A function with the norm of a constant can be 3 to the power of half the axes at a point. Up to here, that is
/// within the margins of the estimate.
const FEW_AXES: usize = 3;
/// The residual is read at so many seeded points, within this share of each axis from the point.
const POINTS: usize = 16;
const REACH: f64 = 0.1;

/// How many times its change from one solution to the next a report's error may be. At least 1.
pub fn slowness(problem: &Problem, report: Expr, solutions: [&Solution; 2], patience: Patience) -> f64 {
    let mut ranges: Vec<(f64, f64)> =
        (0..problem.axes.len()).map(|axis| super::solved_range(problem, solutions[1], axis)).collect();
    let mut held = vec![false; ranges.len()];
    for part in problem.graph.reachable(&[report]) {
        if let Node::At(_, axis, place) = problem.graph[part]
            && problem.axes[axis].kind == AxisKind::Space
            && !held[axis]
        {
            let ((low, high), reach) = (ranges[axis], REACH * problem.axes[axis].length());
            (ranges[axis], held[axis]) = ((low.max(place.0 - reach), high.min(place.0 + reach)), true);
        }
    }
    if held.iter().filter(|&&is_held| is_held).count() <= FEW_AXES {
        return 1.0;
    }
    let (mut graph, mut random) = (problem.graph.clone(), fastrand::Rng::with_seed(0));
    let column = |&(low, high): &(f64, f64)| (0..POINTS).map(|_| low + random.f64() * (high - low)).collect();
    let sites = Sites::points(ranges.iter().map(column).collect());
    let inside = problem.equations.iter().filter(|equation| equation.at.is_empty() && equation.mask.is_none());
    let ratios = inside.filter_map(|equation| {
        let residual = rewrite::without_deltas(&mut graph, equation.residual);
        let at_sites = |solution| Planner::new(problem, &graph, solution, patience).query(residual)?.at(&sites);
        let (mut change, new) = (at_sites(solutions[0]).ok()?, at_sites(solutions[1]).ok()?);
        linalg::add_scaled(&mut change, -1.0, &new);
        Some(linalg::norm(&new) / linalg::norm(&change))
    });
    ratios.filter(|ratio| ratio.is_finite()).fold(1.0, f64::max)
}
