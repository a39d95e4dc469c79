//! One step of Newton's method.

use super::Local;
use crate::linalg::dot;
use crate::optimize::newton::{LeastSquares, Step};

/// A step that must move leaves at most this share of the error that it found.
const LEAST_GAIN: f64 = 0.03;
/// If a step is this share of the last, the smaller grid's curvature misleads, and the exact grid takes over.
const POOR_CONTRACTION: f64 = 0.5;

impl LeastSquares for Local<'_, '_> {
    fn is_linear(&self) -> bool {
        self.context.system.is_linear
    }

    fn is_natural(&self) -> bool {
        self.tau.is_some()
    }

    fn linearize(&mut self, x: &mut [f64]) -> f64 {
        // The tau method's steps close the gaps themselves, with no kink of rounding's size.
        if self.tau.is_none() {
            self.spaces.join(&self.arrays, x);
        }
        if !self.is_linear() {
            self.context.strategy.outdate();
        }
        self.context.evaluations += 1;
        let rough = self.loss.linearize(x);
        let norm = self.exact.as_mut().map_or(rough, |exact| exact.linearize(x));
        let slopes_are_finite =
            || self.loss.linearized().iter().flat_map(|each| &each.slopes).all(|s| dot(s, s) >= 0.0);
        if !self.is_linear() && !slopes_are_finite() {
            return f64::NAN;
        }
        let factored = self.tau.as_ref().filter(|tau| tau.is_factored());
        self.correction = factored.map(|tau| tau.correction(&self.loss, self.loss.residual(), Some(x)));
        self.correction.as_ref().map_or(norm, |correction| self.measure(correction))
    }

    fn step(&mut self, accuracy: &dyn Fn(f64) -> f64, step: &mut [f64]) -> Option<Step> {
        self.context.evaluations += 1;
        self.factor()?;
        if let Some(tau) = &self.tau {
            step.copy_from_slice(&tau.correction(&self.loss, self.loss.residual(), Some(self.loss.point())));
            return Some(Step { size: self.measure(step), error: 0.0 });
        }
        let half_gradient = self.exact.as_mut().unwrap_or(&mut self.loss).half_gradient();
        let descent = half_gradient.iter().map(|slope| -slope).collect();
        // However good it looks, a check must not just copy what it checks, nor a window the last one's end.
        let (must_move, mut first) = (std::mem::take(&mut self.must_move), None);
        let is_done = |error: f64, size: f64| {
            let (first, accuracy) = (*first.get_or_insert(error), accuracy(size));
            let has_moved = error <= LEAST_GAIN * first && error <= (LEAST_GAIN * size).max(0.1 * accuracy);
            error <= accuracy && (has_moved || !must_move)
        };
        let (error, _) = self.invert(descent, step, is_done)?;
        let size = self.measure(step);
        if size > POOR_CONTRACTION * std::mem::replace(&mut self.last_step, size)
            && let Some(exact) = self.exact.take()
        {
            self.loss = exact;
            self.context.strategy.discard();
        }
        Some(Step { size, error })
    }
}
