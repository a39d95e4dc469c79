//! Damped Gauss-Newton, judged by the size of its steps.
//!
//! Near the solution the loss is no guide: rounding in heavily weighted conditions hides errors that the
//! step still sees.

use crate::linalg::add_scaled;

/// A step this small, relative to the solution, is taken without a look at the loss.
const TRUSTED: f64 = 1e-3;
/// The natural test is blurred only by rounding in the step itself, and a thin layer can move far in a small step.
const NATURALLY_TRUSTED: f64 = 1e-7;
/// Damping ends at this share of the step, or of the solution if that is less.
const SHORTEST: f64 = 1.0 / 64.0;
const MOST_STEPS: usize = 100;

pub trait LeastSquares {
    fn is_linear(&self) -> bool;
    /// Whether, after a step, `linearize` returns the size of the step that the *same* Jacobian would take next. Then
    /// damping lowers that, which no scaling of the equations changes: Deuflhard's natural monotonicity test.
    fn is_natural(&self) -> bool {
        false
    }
    /// Linearises about `x`, which it may first move onto its constraints. Returns the residual's norm.
    fn linearize(&mut self, x: &mut [f64]) -> f64;
    /// Solves the linearised problem until the error is `accuracy(size)`, for a step of that relative size.
    /// Returns `None` if it was told to stop.
    fn step(&mut self, accuracy: &dyn Fn(f64) -> f64, step: &mut [f64]) -> Option<Step>;
}

/// Both relative to the solution.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub size: f64,
    pub error: f64,
}

/// Why the iteration ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    Converged,
    /// The steps are small but no longer shrink. This is the error that is left.
    Stalled(f64),
    /// No damped step lowers the loss, or the iterations ran out.
    Diverged,
    NotFinite,
    Interrupted,
}

/// Improves `x` until its relative error is about `target`. `patience` is how many large steps may fail to halve.
/// The problem is left linearised about the result.
pub fn newton(problem: &mut impl LeastSquares, x: &mut [f64], target: f64, mut patience: usize) -> Stop {
    let (linear, natural) = (problem.is_linear(), problem.is_natural());
    let trusted = if natural { NATURALLY_TRUSTED } else { TRUSTED };
    let mut norm = problem.linearize(x);
    if !norm.is_finite() {
        return Stop::NotFinite;
    }
    let (mut direction, mut start) = (vec![0.0; x.len()], x.to_vec());
    let (mut previous, mut slow) = (None, 0);
    for _ in 0..MOST_STEPS {
        // Solving beyond the error of the linearisation, or of rounding, is wasted.
        let accuracy = |size: f64| target.max(size * if linear { 1e-10 } else { size.clamp(1e-10, 1e-2) });
        let Some(Step { size, error }) = problem.step(&accuracy, &mut direction) else { return Stop::Interrupted };
        norm = if natural { size } else { norm };
        start.copy_from_slice(x);
        let mut damping = 1.0;
        loop {
            add_scaled(x, damping, &direction);
            let trial = problem.linearize(x);
            if trial < norm || (trial.is_finite() && damping == 1.0 && (linear || size < trusted)) {
                norm = trial;
                break;
            }
            x.copy_from_slice(&start);
            damping /= 2.0;
            if damping * size.clamp(1.0, 1e30) < SHORTEST || size.is_nan() {
                problem.linearize(x);
                return match trial.is_finite() {
                    true if size < TRUSTED => Stop::Stalled(size),
                    true => Stop::Diverged,
                    false => Stop::NotFinite,
                };
            }
        }
        let is_first = previous.is_none();
        let expected = if linear { 1e-6 } else { (size / TRUSTED).min(1.0) };
        let contraction = previous.replace(size).map_or(expected, |previous| size / previous);
        let left = if natural && !linear { norm } else { size * contraction.min(1.0) };
        if damping == 1.0 && error <= target && left <= target {
            return Stop::Converged;
        }
        if !linear
            && !is_first
            && size > 10.0 * TRUSTED
            && contraction > 0.5
            && !(damping == 1.0 && contraction < 0.9 && patience > 0)
        {
            let Some(left) = patience.checked_sub(1) else { return Stop::Diverged };
            patience = left;
        }
        slow += usize::from(contraction > 0.7 && (linear || size < trusted));
        if slow > 2 {
            return Stop::Stalled(size.max(error));
        }
    }
    previous.filter(|&size| size < TRUSTED).map_or(Stop::Diverged, Stop::Stalled)
}
