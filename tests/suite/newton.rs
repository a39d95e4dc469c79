//! Newton's iteration, on equations whose roots are known.

use crate::support::distance;
use lorfsc::linalg::{self, Matrix, column, norm};
use lorfsc::optimize::newton::{LeastSquares, Step, Stop, newton};

/// The residual and the Jacobian at a point.
type Linearization = (Vec<f64>, Matrix);

/// Takes exact Gauss-Newton steps, and records where it was asked to.
struct Equations<F> {
    function: F,
    is_linear: bool,
    steps_allowed: usize,
    /// Where it was last linearised, and what it found there.
    last: (Vec<f64>, Linearization),
    iterates: Vec<Vec<f64>>,
    norms: Vec<f64>,
}

impl<F: FnMut(&[f64]) -> Linearization> LeastSquares for Equations<F> {
    fn is_linear(&self) -> bool {
        self.is_linear
    }

    fn linearize(&mut self, x: &mut [f64]) -> f64 {
        self.last = (x.to_vec(), (self.function)(x));
        self.last.1.0.iter().map(|value| value * value).sum::<f64>().sqrt()
    }

    fn step(&mut self, _: &dyn Fn(f64) -> f64, step: &mut [f64]) -> Option<Step> {
        self.steps_allowed = self.steps_allowed.checked_sub(1)?;
        let (x, (residual, jacobian)) = &self.last;
        step.copy_from_slice((-linalg::least_squares(jacobian.as_ref(), column(residual))).col_as_slice(0));
        self.iterates.push(x.clone());
        self.norms.push(norm(residual));
        Some(Step { size: norm(step) / norm(x).max(1.0), error: 0.0 })
    }
}

impl<F: FnMut(&[f64]) -> Linearization> Equations<F> {
    fn new(function: F) -> Self {
        let last = (Vec::new(), (Vec::new(), Matrix::zeros(0, 0)));
        Self { function, is_linear: false, steps_allowed: 1000, last, iterates: Vec::new(), norms: Vec::new() }
    }

    fn solve(&mut self, start: &[f64], target: f64) -> (Stop, Vec<f64>) {
        let mut x = start.to_vec();
        let stop = newton(self, &mut x, target, 10);
        assert_eq!(self.last.0, x, "it must be left linearised about the result");
        (stop, x)
    }
}

/// One equation, from its value and slope.
fn scalar(mut function: impl FnMut(f64) -> [f64; 2]) -> Equations<impl FnMut(&[f64]) -> Linearization> {
    Equations::new(move |x: &[f64]| {
        let [value, slope] = function(x[0]);
        (vec![value], Matrix::full(1, 1, slope))
    })
}

#[test]
fn newton_doubles_its_digits_and_stops_when_it_has_enough() {
    // Three curves through (3, 4).
    let curves = |p: &[f64]| {
        let rows = [[2.0 * p[0], 2.0 * p[1]], [p[1], p[0]], [(p[0] - 3.0).exp(), -1.0]];
        let residual = vec![p[0] * p[0] + p[1] * p[1] - 25.0, p[0] * p[1] - 12.0, (p[0] - 3.0).exp() + 3.0 - p[1]];
        (residual, Matrix::from_fn(3, 2, |i, j| rows[i][j]))
    };
    let steps = [1e-3, 1e-8, 1e-14].map(|target| {
        let mut equations = Equations::new(curves);
        let (stop, x) = equations.solve(&[2.0, 6.0], target);
        assert!(stop == Stop::Converged && distance(&x, &[3.0, 4.0]) <= target);
        let errors: Vec<f64> = equations.iterates.iter().map(|x| distance(x, &[3.0, 4.0])).collect();
        assert!(errors.windows(2).all(|pair| pair[1] <= 3.0 * pair[0] * pair[0] + 1e-15), "{errors:?}");
        errors.len()
    });
    assert!(steps[0] < steps[2] && steps[2] <= 6, "{steps:?}");
}

#[test]
fn a_linear_problem_takes_one_step_and_a_second_for_the_last_digits() {
    for (target, steps) in [(1e-4, 1), (1e-12, 2)] {
        let mut equations = Equations { is_linear: true, ..scalar(|x| [3.0 * x - 1.0, 3.0]) };
        let (stop, x) = equations.solve(&[0.0], target);
        assert!(stop == Stop::Converged && distance(&x, &[1.0 / 3.0]) < 1e-15);
        assert_eq!(equations.iterates.len(), steps);
    }
}

#[test]
fn damping_lowers_the_residual_where_whole_steps_would_diverge() {
    // Whole steps on the arctangent diverge from beyond 1.39, and on the logarithm they leave its domain.
    let arctangent: fn(f64) -> [f64; 2] = |x| [(x - 1.0).atan(), 1.0 / (1.0 + (x - 1.0).powi(2))];
    for (function, start) in [(arctangent, 4.0), (arctangent, -30.0), (|x| [x.ln(), 1.0 / x], 20.0)] {
        let mut equations = scalar(function);
        let (stop, x) = equations.solve(&[start], 1e-12);
        assert!(stop == Stop::Converged && distance(&x, &[1.0]) <= 1e-12, "from {start}: {stop:?} at {x:?}");
        assert!(equations.norms.is_sorted_by(|before, after| after < before));
    }
}

#[test]
fn steps_that_shrink_only_linearly_still_end_near_the_target() {
    // A slope that is too steep leaves this share of the error in each step, as an inexact Jacobian does.
    for rate in [0.1, 0.3, 0.5, 0.65] {
        for target in (0..40).map(|i| 1e-4 * 0.7f64.powi(i)) {
            let (stop, x) = scalar(|x| [x - 1.0, 1.0 / (1.0 - rate)]).solve(&[0.99], target);
            assert!(stop == Stop::Converged && distance(&x, &[1.0]) <= 3.0 * target, "rate {rate}: {stop:?} at {x:?}");
        }
    }
}

#[test]
fn noise_in_the_residual_stalls_it_at_the_size_of_the_noise() {
    let mut sign = 1.0;
    let mut equations = scalar(|x| {
        sign = -sign;
        [x * x - 2.0 + 1e-7 * sign, 2.0 * x]
    });
    let (Stop::Stalled(left), x) = equations.solve(&[2.0], 1e-12) else { panic!("it did not stall") };
    assert!(distance(&x, &[2f64.sqrt()]) <= left && left < 1e-6 && equations.iterates.len() < 12);
}

#[test]
fn an_equation_with_no_root_diverges_and_keeps_its_best_point() {
    let mut equations = scalar(|x| [x * x + 1.0, 2.0 * x]);
    let (stop, x) = equations.solve(&[3.0], 1e-8);
    assert_eq!(stop, Stop::Diverged);
    assert!(equations.norms.iter().all(|&norm| x[0] * x[0] + 1.0 <= norm * (1.0 + 1e-15)));
    // The residual falls for ever, but the steps never shrink.
    assert_eq!(scalar(|x| [1.0 / x, -1.0 / (x * x)]).solve(&[1.0], 1e-8).0, Stop::Diverged);
}

#[test]
fn it_stops_where_the_residual_is_not_finite_or_when_told_to() {
    let root = |x: f64| [x.sqrt() + 1.0, 0.5 / x.sqrt()];
    assert_eq!(scalar(root).solve(&[-1.0], 1e-8), (Stop::NotFinite, vec![-1.0]));
    // However it is damped, the step leaves the domain.
    assert_eq!(scalar(root).solve(&[1e-9], 1e-8), (Stop::NotFinite, vec![1e-9]));
    let mut equations = Equations { steps_allowed: 1, ..scalar(|x| [x * x - 2.0, 2.0 * x]) };
    assert_eq!(equations.solve(&[2.0], 1e-8), (Stop::Interrupted, vec![1.5]));
}
