//! A starting basis for each axis, from the data alone: cut at their jumps, and fine enough to show them.

mod breaks;
mod gather;
mod pieces;

use super::curve::{Curve, Datum};
use super::fit::Probed;
use super::probe::Anchors;
use crate::basis::Basis;
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::Graph;
use crate::problem::Problem;
use breaks::Breaks;

/// Data with a jump that no cut follows are only resolved far enough to be seen.
const UNCUT_ACCURACY: f64 = 0.1;

#[derive(Clone, Debug, PartialEq)]
pub struct Survey {
    pub bases: Vec<Basis>,
    /// For each axis, the cuts at which data jump or kink, or a delta or a condition sits. Ascending.
    pub breaks: Vec<Vec<f64>>,
    /// The statements with a jump or kink that is oblique to the axes, or that depends on a field.
    pub uncut: Vec<Span>,
}

/// Bases that resolve the data in the equations, conditions and objective to about `tolerance`.
pub fn survey(graph: &mut Graph, problem: &Problem, tolerance: f64) -> Result<Survey, Diagnostic> {
    let found = gather::gather(graph, problem)?;
    let graph = &*graph;
    let mut breaks = Breaks::new(problem);
    let (mut uncut, mut oblique) = (found.moving, Vec::new());
    for switch in &found.switches {
        if !breaks
            .add_switch(&Datum::new(graph, problem, switch.test), switch)
            .map_err(|fault| fault.at(switch.span))?
        {
            uncut.push(switch.span);
            oblique.push(switch.test);
        }
    }
    uncut.sort_by_key(|span| span.start);
    uncut.dedup();

    let data: Vec<Datum> = found.data.iter().map(|&(expr, _)| Datum::new(graph, problem, expr)).collect();
    let mut goals: Vec<Vec<pieces::Goal>> = problem.axes.iter().map(|_| Vec::new()).collect();
    for (datum, &(_, span)) in data.iter().zip(&found.data) {
        let is_uncut = graph.reachable(&[datum.expr]).iter().any(|part| oblique.contains(part));
        let accuracy = if is_uncut { UNCUT_ACCURACY } else { tolerance };
        let anchors = Anchors::of(datum, None);
        for (&axis, point) in datum.axes.iter().flat_map(|axis| anchors.points.iter().map(move |point| (axis, point))) {
            let curve = Curve::new(datum, axis, point.clone());
            let holes = curve.holes().map_err(|fault| fault.at(span))?;
            holes.into_iter().filter(|_| datum.axes.len() == 1).for_each(|hole| breaks.add(axis, hole));
            let probed = curve.without_poles_at_ends().and_then(|curve| Probed::new(curve, anchors.scale));
            goals[axis].push(pieces::Goal { data: probed.map_err(|fault| fault.at(span))?, accuracy, span });
        }
    }
    let breaks = breaks.places;
    let basis = |axis: usize| pieces::choose(&problem.axes[axis], &breaks[axis], &goals[axis]);
    Ok(Survey { bases: (0..problem.axes.len()).map(basis).collect::<Result<_, _>>()?, breaks, uncut })
}
