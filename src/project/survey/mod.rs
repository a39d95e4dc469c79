//! A starting basis for each axis, from the data alone: cut at their jumps, and fine enough to show them.

mod breaks;
mod gather;
mod integrand;
mod pieces;
mod uncut;

pub use integrand::refuse_integrated_jumps;

use super::curve::{Curve, Datum};
use super::fit::Probed;
use super::probe::Anchors;
use crate::basis::Basis;
use crate::diagnostic::{Diagnostic, Span, Stopped, proceed};
use crate::expr::{AxisId, Expr, Graph};
use crate::problem::Problem;
use breaks::Breaks;
use std::collections::HashSet;

/// Data with a jump that no cut follows are only resolved far enough to be seen.
const UNCUT_ACCURACY: f64 = 0.1;
/// A sharp source in an equation of high order is far larger than its solution, but its aliasing is not damped
/// with it. At the plain tolerance, generated beams with peaks stalled at up to 2600 times that.
const GAIN_PER_ORDER: f64 = 100.0;
/// Data that entangle more axes than this get only a few lines along each, in all. Otherwise the faces of a
/// box would cost the cube of its dimension; and cross approximation checks such data again.
const FEW_AXES: usize = 8;
const WIDE_LINES: usize = 3;

#[derive(Clone, Debug, PartialEq)]
pub struct Survey {
    pub bases: Vec<Basis>,
    /// For each axis, the cuts at which data jump or kink, or a delta or a condition sits. Ascending.
    pub breaks: Vec<Vec<f64>>,
    /// The statements with a jump or kink that is oblique to the axes, or that depends on a field.
    pub uncut: Vec<Span>,
    /// The uncut axes with no derivative, along which the data are at most quadratic.
    pub quadratic: Vec<AxisId>,
    /// Each equation's residual and then the objective, as `rewrite::expand` gives them.
    pub expanded: Vec<Expr>,
}

/// Bases that resolve the data in the equations, conditions and objective to about `tolerance`.
pub fn survey(graph: &mut Graph, problem: &Problem, tolerance: f64, stopped: Stopped) -> Result<Survey, Diagnostic> {
    let found = gather::gather(graph, problem, stopped)?;
    let mut breaks = Breaks::new(problem);
    let (mut uncut, mut oblique, mut operands) = (Vec::new(), HashSet::new(), uncut::Operands::default());
    for switch in &found.switches {
        proceed(stopped)?;
        let straddles = match graph.has_field(switch.test) {
            true => Vec::new(),
            false => breaks
                .add_switch(&Datum::new(graph, problem, switch.test), switch)
                .map_err(|fault| fault.at(switch.span))?,
        };
        if graph.has_field(switch.test) || !straddles.is_empty() {
            operands.refuse_jumps(graph, problem, switch, &straddles)?;
            uncut.push(switch.span);
            oblique.insert(switch.test);
        }
    }
    let graph = &*graph;
    uncut.sort_by_key(|span| span.start);
    uncut.dedup();

    let data: Vec<Datum> = found.data.iter().map(|&(expr, _)| Datum::new(graph, problem, expr)).collect();
    let mut goals: Vec<Vec<pieces::Goal>> = problem.axes.iter().map(|_| Vec::new()).collect();
    let mut wide_lines = vec![0; problem.axes.len()];
    let conditions: HashSet<usize> =
        problem.equations.iter().filter(|it| !it.at.is_empty()).map(|it| it.span.start).collect();
    for (datum, &(_, span)) in data.iter().zip(&found.data) {
        proceed(stopped)?;
        let is_wide = datum.axes.len() > FEW_AXES;
        if is_wide && datum.axes.iter().all(|&axis| wide_lines[axis] >= WIDE_LINES) {
            continue;
        }
        let is_uncut = graph.reachable(&[datum.expr]).iter().any(|part| oblique.contains(part));
        let is_condition = conditions.contains(&span.start);
        let accuracy = |axis: usize| match found.orders[axis] {
            _ if is_uncut => UNCUT_ACCURACY,
            order if order > 2 && !is_condition => tolerance / GAIN_PER_ORDER.powi(order as i32 - 2),
            _ => tolerance,
        };
        let anchors = Anchors::of(datum, None);
        for (&axis, point) in datum.axes.iter().flat_map(|axis| anchors.points.iter().map(move |point| (axis, point))) {
            wide_lines[axis] += usize::from(is_wide);
            if is_wide && wide_lines[axis] > WIDE_LINES {
                continue;
            }
            proceed(stopped)?;
            let curve = Curve::new(datum, axis, point.clone());
            let holes = curve.holes().map_err(|fault| fault.at(span))?;
            holes.iter().filter(|_| datum.axes.len() == 1).for_each(|&hole| breaks.add(axis, hole));
            let probed = curve.without_poles_at_ends().and_then(|curve| Probed::new(curve, anchors.scale, &holes));
            goals[axis].push(pieces::Goal {
                data: probed.map_err(|fault| fault.at(span))?,
                accuracy: accuracy(axis),
                is_source: !is_condition && accuracy(axis) == tolerance,
                span,
                stopped,
            });
        }
    }
    let breaks = breaks.places;
    let basis = |axis: usize| {
        let mut cuts = breaks[axis].clone();
        cuts.extend(problem.cuts.iter().filter(|cut| cut.0 == axis).map(|cut| cut.1));
        cuts.sort_by(f64::total_cmp);
        pieces::choose(&problem.axes[axis], &cuts, &mut goals[axis])
    };
    let bases: Vec<Basis> = (0..problem.axes.len()).map(basis).collect::<Result<_, _>>()?;
    let mut quadratic = Vec::new();
    for (id, axis) in problem.axes.iter().enumerate().filter(|(id, axis)| found.orders[*id] == 0 && !axis.periodic) {
        quadratic.extend((bases[id].pieces.len() == 1 && pieces::is_quadratic(axis, &goals[id])?).then_some(id));
    }
    Ok(Survey { bases, breaks, uncut, quadratic, expanded: found.expanded })
}
