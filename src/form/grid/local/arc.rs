//! Newton's method with the factor on the highest derivatives as one more unknown: Keller's pseudo-arclength step.
//!
//! Every step is orthogonal to the path's last secant, so the iteration has a solution even beyond a fold.

use super::Local;
use crate::linalg::{self, dot};
use crate::loss::grid::Arrays;
use crate::optimize::newton::{LeastSquares, Step, Stop, newton};

/// A change of 1 in the factor's logarithm counts as this relative change in the fields. At 1, the path turned back
/// at the sharp folds of a hot catalyst pellet.
const LOG_WEIGHT: f64 = 0.1;
/// The change in the logarithm by which the residual's slope is measured.
const NUDGE: f64 = 1e-4;

/// A place on the path of a continuation.
#[derive(Clone)]
pub struct Path {
    /// The logarithm of the factor on each equation's highest derivatives.
    pub log: f64,
    /// The last change in the fields and in the logarithm. With none, the factor is held.
    pub secant: Option<(Arrays, f64)>,
}

struct Bordered<'l, 'a, 'c> {
    local: &'l mut Local<'a, 'c>,
    /// The secant in the fields and in the logarithm, times their squared weights.
    normal: (Vec<f64>, f64),
    /// How the fields follow the logarithm.
    drift: Vec<f64>,
    log: f64,
}

/// As [`newton`], from `x` and the logarithm `log`, across the `secant`.
pub fn correct(
    local: &mut Local,
    x: &mut Vec<f64>,
    log: &mut f64,
    secant: &(Arrays, f64),
    target: f64,
    patience: usize,
) -> Stop {
    let mut normal = secant.0.transferred(&local.arrays.bases).values;
    normal.iter_mut().zip(&local.metric).for_each(|(entry, factor)| *entry *= factor * factor);
    let (normal, drift) = ((normal, LOG_WEIGHT.powi(2) * secant.1), vec![0.0; x.len()]);
    x.push(*log);
    let stop = newton(&mut Bordered { local, normal, drift, log: *log }, x, target, patience);
    *log = x.pop().expect("it was pushed");
    stop
}

impl Bordered<'_, '_, '_> {
    /// Adds as much drift to a change as makes it orthogonal to the secant. Returns that share, and the whole size.
    fn bend(&self, change: &mut [f64]) -> (f64, f64) {
        let (fields, log) = &self.normal;
        let share = -dot(fields, change) / (log + dot(fields, &self.drift));
        linalg::add_scaled(change, share, &self.drift);
        (share, self.local.measure(change).hypot(LOG_WEIGHT * share))
    }
}

impl LeastSquares for Bordered<'_, '_, '_> {
    fn is_linear(&self) -> bool {
        false
    }

    fn is_natural(&self) -> bool {
        self.local.is_natural()
    }

    fn linearize(&mut self, x: &mut [f64]) -> f64 {
        let (log, x) = x.split_last_mut().expect("the logarithm is last");
        self.log = *log;
        self.local.loss.set_factor(log.exp());
        let level = self.local.linearize(x);
        match self.local.correction.clone() {
            Some(mut correction) if level.is_finite() => self.bend(&mut correction).1,
            _ => level,
        }
    }

    fn step(&mut self, accuracy: &dyn Fn(f64) -> f64, step: &mut [f64]) -> Option<Step> {
        let (log, step) = step.split_last_mut().expect("the logarithm is last");
        let Step { error, .. } = self.local.step(accuracy, step)?;
        let (point, loss) = (self.local.loss.point().to_vec(), &mut self.local.loss);
        let [mut slope, residual] = [NUDGE, 0.0].map(|nudge| {
            loss.set_factor((self.log + nudge).exp());
            loss.linearize(&point);
            loss.residual().to_vec()
        });
        slope.iter_mut().zip(residual).for_each(|(nudged, plain)| *nudged = (*nudged - plain) / NUDGE);
        self.local.cancel(&slope, &mut self.drift)?;
        let (share, size) = self.bend(step);
        *log = share;
        Some(Step { size, error })
    }
}
