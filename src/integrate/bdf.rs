//! Backward differentiation formulas of variable step and order, as the NDFs of Shampine and Reichelt (1997).

use super::{Dae, History, Point};
use crate::linalg::{self, Extremes};

const MOST_ORDER: usize = 5;
/// By order: Klopfenstein's constant, which gains accuracy at little cost in stability.
const KAPPA: [f64; 6] = [0.0, -0.1850, -1.0 / 9.0, -0.0823, -0.0415, 0.0];
/// By order: `1 + 1/2 + … + 1/k`.
const GAMMA: [f64; 6] = [0.0, 1.0, 1.5, 11.0 / 6.0, 25.0 / 12.0, 137.0 / 60.0];
/// A new step aims at this share of the error allowed.
const AIM: f64 = 0.4;
/// A step grows by at least the first of these, or not at all, and at most by the second.
const GROWTH: (f64, f64) = (1.2, 10.0);
/// Newton's method ends when about this share of the error allowed is left. These three follow IDA and CVODE.
const CONVERGED: f64 = 0.05;
const MOST_ITERATIONS: usize = 4;
const MOST_STEPS_PER_MATRIX: usize = 20;
/// A matrix serves while the coefficient of the rates stays within this factor of its own.
const STALE: f64 = 1.5;
/// Failures in a row, each of which shortens the step at least twofold, before it gives up.
const MOST_FAILURES: usize = 60;
/// A change of sign that so many shorter steps do not undo is that of the algebraic equations.
const MOST_SIGN_FAILURES: usize = 12;

#[derive(Clone)]
pub struct Bdf {
    history: History,
    /// The next difference beyond the order.
    beyond: Vec<f64>,
    /// The order and the step to try next.
    next: (usize, f64),
    equal_steps: usize,
    /// What rounding has left out of the time. Equal steps round alike, so it would add up.
    carry: f64,
    /// The coefficient of the rates in the factored matrix, and the steps that it has served.
    matrix: Option<(f64, usize)>,
    /// That of the determinant for short steps.
    sign: Option<f64>,
    error: f64,
}

fn error_constant(order: usize) -> f64 {
    KAPPA[order] * GAMMA[order] + 1.0 / (order + 1) as f64
}

/// The factor on a step that had this error.
fn stretch(order: usize, error: f64) -> f64 {
    (AIM / error).powf(1.0 / (order + 1) as f64)
}

impl Bdf {
    /// Starts from consistent values, at first order, with a step of at most `longest`.
    pub fn new(dae: &mut impl Dae, Point { time, values, rates }: Point, longest: f64) -> Self {
        // Over this step the values move by a hundred errors, so it is never far too long.
        let step = (100.0 / dae.norm(rates)).min(longest).max(f64::MIN_POSITIVE);
        let differences = vec![values.to_vec(), rates.iter().map(|rate| rate * step).collect()];
        let (history, beyond) = (History { time, step, differences }, vec![0.0; values.len()]);
        Self { history, beyond, next: (1, step), equal_steps: 0, carry: 0.0, matrix: None, sign: None, error: 0.0 }
    }

    /// It interpolates the last step.
    pub fn history(&self) -> &History {
        &self.history
    }

    /// That of the last step, as a share of what is allowed.
    pub fn error(&self) -> f64 {
        self.error
    }

    /// Makes the next step linearise afresh.
    pub fn discard_matrix(&mut self) {
        self.matrix = None;
    }

    /// Takes the last step back, to try a share of it. `before` is a copy from before that step.
    pub fn retreat(&mut self, before: Self, share: f64) {
        *self = Self { next: (before.next.0, share * self.history.step), matrix: self.matrix, ..before };
    }

    /// Goes on in other unknowns, which `map` gives linearly. Stiff ones are put where the new equations hold them, and
    /// the size of that change is returned.
    pub fn remap(&mut self, dae: &mut impl Dae, map: impl Fn(&[f64]) -> Vec<f64>) -> f64 {
        self.history.differences.iter_mut().chain([&mut self.beyond]).for_each(|vector| *vector = map(vector));
        let (alpha, [values, rates]) = (self.alpha(), self.history.at(0.0));
        let (at, mut change) =
            (Point { time: self.history.time, values: &values, rates: &rates }, vec![0.0; values.len()]);
        self.sign = dae.factor(at, &|_| [1.0, alpha]);
        self.matrix = self.sign.map(|_| (alpha, 1));
        if self.matrix.is_some() {
            dae.residual(at, &mut change);
            dae.solve(&mut change);
        }
        if !change.iter().all(|it| it.is_finite()) {
            return 0.0;
        }
        linalg::add_scaled(&mut self.history.differences[0], -1.0, &change);
        dae.norm(&change)
    }

    /// Takes one step, of at most `longest` and not past `end`, and says whether it could.
    pub fn step(&mut self, dae: &mut impl Dae, longest: f64, end: f64) -> bool {
        let ((mut order, mut step), left) = (self.next, end - self.history.time);
        if step > longest {
            step = if self.history.step <= longest { longest } else { 0.7 * longest };
        }
        for failures in 0..MOST_FAILURES {
            step = if 1.01 * step >= left { left } else { step };
            self.prepare(order, step);
            let correction = self.correct(dae, failures < MOST_SIGN_FAILURES);
            step *= match correction.map(|correction| (error_constant(order) * dae.norm(&correction), correction)) {
                Some((error, correction)) if error <= 1.0 => {
                    let (before, owed) = (self.history.time, self.carry + step);
                    self.history.time = if step == left { end } else { before + owed };
                    self.carry = owed - (self.history.time - before);
                    self.accept(dae, correction, error);
                    return true;
                }
                Some((error, _)) => stretch(order, error).clamp(0.1, if failures == 0 { 0.9 } else { 0.5 }),
                None => 0.25,
            };
            // The history is not smooth, so its high differences mislead.
            order = if failures >= 2 { (order - 1).max(1) } else { order };
        }
        false
    }

    /// The coefficient of the newest values in their rates.
    fn alpha(&self) -> f64 {
        let order = self.history.order();
        (1.0 - KAPPA[order]) * GAMMA[order] / self.history.step
    }

    fn prepare(&mut self, order: usize, step: f64) {
        if (order, step) != (self.history.order(), self.history.step) {
            self.history.differences.resize_with(order + 1, || self.beyond.clone());
            self.history.rescale(step);
            self.equal_steps = 0;
        }
    }

    /// The new values less their prediction, by Newton's method with the old matrix if that will do.
    fn correct(&mut self, dae: &mut impl Dae, keeps_sign: bool) -> Option<Vec<f64>> {
        let History { time, step, differences } = &self.history;
        let (time, alpha) = (time + step, self.alpha());
        let (mut values, mut rates) = (differences[0].clone(), vec![0.0; differences[0].len()]);
        for (difference, gamma) in differences.iter().zip(GAMMA).skip(1) {
            linalg::add_scaled(&mut values, 1.0, difference);
            linalg::add_scaled(&mut rates, gamma / step, difference);
        }
        let predicted = Point { time, values: &values, rates: &rates };
        let serves = |&(own, steps): &(f64, usize)| {
            (own / alpha).max(alpha / own) < STALE && (steps < MOST_STEPS_PER_MATRIX || dae.is_constant())
        };
        if let Some((own, _)) = self.matrix.filter(serves)
            && let Some(correction) = newton(dae, predicted, alpha, Some(own))
        {
            return Some(correction);
        }
        self.matrix = None;
        let sign = dae.factor(predicted, &|_| [1.0, alpha])?;
        // The sign changes once a mode grows faster than `alpha`. So long a step would damp it.
        if keeps_sign && (self.sign.is_some_and(|old| old != sign) || dae.is_too_long(alpha)) {
            return None;
        }
        (self.matrix, self.sign) = (Some((alpha, 0)), Some(sign));
        newton(dae, predicted, alpha, None)
    }

    fn accept(&mut self, dae: &mut impl Dae, correction: Vec<f64>, error: f64) {
        let (order, step) = (self.history.order(), self.history.step);
        let mut higher = &correction;
        for difference in self.history.differences.iter_mut().rev() {
            linalg::add_scaled(difference, 1.0, higher);
            higher = difference;
        }
        let mut before = std::mem::replace(&mut self.beyond, correction);
        (self.error, self.next, self.equal_steps) = (error, (order, step), self.equal_steps + 1);
        self.matrix.iter_mut().for_each(|(_, steps)| *steps += 1);
        if self.equal_steps <= order {
            return;
        }
        linalg::add_scaled(&mut before, -1.0, &self.beyond);
        let mut factor = |other: usize| {
            let error = match other.cmp(&order) {
                std::cmp::Ordering::Less => error_constant(other) * dae.norm(&self.history.differences[order]),
                std::cmp::Ordering::Equal => error,
                std::cmp::Ordering::Greater => error_constant(other) * dae.norm(&before),
            };
            (other, stretch(other, error))
        };
        let orders = (order - 1).max(1)..=(order + 1).min(MOST_ORDER);
        let (best, factor) = orders.map(&mut factor).argmax(|it| it.1).unwrap_or((order, 1.0));
        if !(0.92..GROWTH.0).contains(&factor) {
            self.next = (best, step * factor.min(GROWTH.1));
        }
    }
}

/// An `old` matrix has its own coefficient in place of `alpha`.
fn newton(dae: &mut impl Dae, predicted: Point, alpha: f64, old: Option<f64>) -> Option<Vec<f64>> {
    let (mut values, mut rates) = (predicted.values.to_vec(), predicted.rates.to_vec());
    let (mut correction, mut change, mut last) = (vec![0.0; values.len()], vec![0.0; values.len()], f64::NAN);
    // Halfway between what stiff unknowns need and what the others do.
    let relaxation = -2.0 / (1.0 + alpha / old.unwrap_or(alpha));
    for _ in 0..MOST_ITERATIONS {
        dae.residual(Point { values: &values, rates: &rates, ..predicted }, &mut change);
        dae.solve(&mut change);
        let size = dae.norm(&change);
        if !size.is_finite() {
            return None;
        }
        for (vector, factor) in [(&mut correction, 1.0), (&mut values, 1.0), (&mut rates, alpha)] {
            linalg::add_scaled(vector, factor * relaxation, &change);
        }
        // Small changes alone prove nothing, since a matrix that is far too large gives those.
        let rate = if last.is_nan() && dae.is_constant() { (1.0 + relaxation).abs() } else { size / last };
        if size == 0.0 || (rate < 1.0 && size * rate / (1.0 - rate) <= CONVERGED) {
            return Some(correction);
        }
        if rate > 0.9 {
            return (old.is_none() && size <= AIM).then_some(correction);
        }
        last = size;
    }
    None
}
