//! Which axes are too coarse, and how far degrees and ranks may grow.

use crate::diagnostic::Diagnostic;
use crate::form::sum::{fit::Fit, meter::Meter, setup::Setup};
use crate::linalg::Matrix;
use crate::loss::sum::Gram;
use crate::tensor::Sum;

/// The most unknowns on one axis, whose matrix takes 72 MB and a third of a second to factor.
const MOST_AXIS_UNKNOWNS: usize = 3000;
/// The most arithmetic in one loss: about a third of a second.
const MOST_LOSS_COST: f64 = 2e9;
/// An axis with this many functions is not refined further.
const ENOUGH_FUNCTIONS: usize = 400;

/// The axes whose two highest degrees make more than `allowed` of the relative residual.
pub fn coarse_axes(meter: &Meter, fit: &Fit, allowed: f64) -> Vec<usize> {
    if meter.setup.options.degree.is_some() || meter.control.stopped() {
        return Vec::new();
    }
    let tails = |(field, sum): (usize, &Sum)| Sum {
        factors: sum.factors.iter().enumerate().map(|(axis, factor)| fit.mesh.tail(field, axis, factor)).collect(),
    };
    let tails: Vec<Sum> = fit.fields.iter().enumerate().map(tails).collect();
    let squares = meter.gram(fit, &fit.fields).replaced(&tails);
    (0..squares.len()).filter(|&axis| squares[axis].sqrt() > allowed * meter.setup.reference).collect()
}

/// Raises the degrees of those of `axes` that have room. Returns whether there were any.
pub fn refine(setup: &Setup, fit: &mut Fit, axes: &[usize]) -> Result<bool, Diagnostic> {
    let has_room = |&axis: &usize| {
        let unknowns: usize = fit.fields.iter().map(|sum| sum.rank() * sum.factors[axis].nrows()).sum();
        fit.mesh.lines[axis].basis.size() < ENOUGH_FUNCTIONS && unknowns * 4 / 3 <= MOST_AXIS_UNKNOWNS
    };
    let axes: Vec<usize> = axes.iter().copied().filter(has_room).collect();
    if axes.is_empty() || setup.options.degree.is_some() || !affords(setup, fit, 0, &[], f64::INFINITY) {
        return Ok(false);
    }
    *fit = fit.moved_to(setup.refined(&fit.mesh, &axes)?);
    Ok(true)
}

/// Whether some axis has all the functions that it can get.
pub fn is_out_of_degrees(setup: &Setup, fit: &Fit) -> bool {
    setup.options.degree.is_none() && fit.mesh.lines.iter().any(|line| line.basis.size() >= ENOUGH_FUNCTIONS)
}

/// Whether the fit can have this rank, to be solved for on `axes`, with a Gram matrix of at most this cost.
pub fn affords(setup: &Setup, fit: &Fit, rank: usize, axes: &[usize], gram_cost: f64) -> bool {
    let (system, lines, ranks) = (&setup.system, &fit.mesh.lines, useful_ranks(fit, rank));
    let unknowns =
        |axis: usize| ranks.iter().enumerate().map(|(field, rank)| rank * lines[axis].size(field)).sum::<usize>();
    axes.iter().all(|&axis| unknowns(axis) <= MOST_AXIS_UNKNOWNS)
        && Gram::cost(system, lines, &ranks, rank) <= gram_cost
        && setup.loss_cost(&fit.mesh, &ranks) <= MOST_LOSS_COST
}

/// `rank` for each field, or less where more terms could add nothing, but never less than it has.
pub fn useful_ranks(fit: &Fit, rank: usize) -> Vec<usize> {
    let useful = |sum: &Sum| {
        let mut sizes: Vec<usize> = sum.factors.iter().map(Matrix::nrows).collect();
        sizes.sort_unstable();
        sizes.iter().rev().skip(1).fold(1, |product: usize, size| product.saturating_mul(*size))
    };
    fit.fields.iter().map(|sum| rank.min(useful(sum)).max(sum.rank())).collect()
}
