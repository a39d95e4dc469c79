//! Modes of a small system that grow, and that a step would damp. The determinant's sign shows only those that are real.

use super::dynamics::Dynamics;
use crate::integrate::Dae;
use crate::linalg::Matrix;

/// The eigenvalues of more unknowns would cost more than the steps.
const MOST_UNKNOWNS: usize = 24;
/// A mode that turns by less than this in a step is damped by under a hundredth of its frequency, even at first order.
const RESOLVED: f64 = 0.02;
/// A mode so many times faster than the step is the rounding error of an algebraic equation.
const INSTANT: f64 = 1e10;

impl Dynamics<'_> {
    pub fn is_small(&self) -> bool {
        self.system.axes.is_empty() && (2..=MOST_UNKNOWNS).contains(&self.mesh().unknowns())
    }

    /// For the matrix that was just factored, with this coefficient of the rates.
    pub fn damps_growth(&mut self, alpha: f64) -> bool {
        let (evolution, mut shifted) = (self.system.evolution, self.discrete.jacobian.by_rates(self.mesh().unknowns()));
        (0..shifted.ncols()).for_each(|column| self.solve(shifted.col_as_slice_mut(column)));
        // Each eigenvalue is α/(α − λ) for a mode that goes as exp(λt).
        let entry =
            |row, column| evolution.direction() * alpha * shifted[(row, column)] * self.scale(column) / self.scale(row);
        let balanced = Matrix::from_fn(shifted.nrows(), shifted.ncols(), entry);
        let values = (balanced.norm_l1() < INSTANT).then(|| balanced.eigenvalues().ok()).flatten().unwrap_or_default();
        values.into_iter().map(|value| 1.0 - value.inv()).any(|rate| {
            let matters = rate.re * alpha * evolution.span() > 2.0 && rate.re > 1e-4 * rate.norm();
            matters && rate.norm_sqr() > rate.re && (RESOLVED..INSTANT).contains(&rate.norm())
        })
    }
}
