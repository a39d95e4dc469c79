//! A start for a nonlinear problem that is singular or undefined where its fields are zero.

use crate::form::grid::local::{Local, SINGULAR};
use crate::loss::grid::outer_product;
use crate::optimize::newton::LeastSquares;

/// Under a radiation condition, say, the way that a step leads from zero is chance. Then each field that is zero
/// starts at its expected size, and positive.
pub fn leave_singular_zero(local: &mut Local) {
    let mut arrays = local.arrays.clone();
    let zeros: Vec<usize> = (0..arrays.fields()).filter(|&field| arrays.size(field) == 0.0).collect();
    if local.context.system.is_linear || zeros.is_empty() {
        return;
    }
    let has_number = zeros.iter().any(|&field| local.context.system.problem.fields[field].axes.is_empty());
    let is_finite = local.linearize(&mut arrays.values).is_finite();
    let mut is_regular = || local.weakest(1e-2).is_none_or(|weakest| weakest.amplification < SINGULAR / 100.0);
    // The test costs a solve, so it waits for all fields to be zero, or for a number that may multiply them.
    if is_finite && ((zeros.len() < arrays.fields() && !has_number) || is_regular()) {
        return;
    }
    for field in zeros {
        let own = arrays.bases.iter().enumerate().filter(|(axis, _)| arrays.has(field, *axis));
        let constant = outer_product(own.map(|(_, basis)| basis.one()).chain([vec![local.scales[field]]]));
        let range = arrays.range(field);
        arrays.values[range].copy_from_slice(&constant);
    }
    local.context.strategy.discard();
    local.restart(arrays);
}
