//! The accuracy to ask for next, and when to ask no more.

use super::estimate::Estimate;
use super::{Cause, Level};

/// The finest accuracy to ask for: a series' own error floor is a third of it.
pub const FINEST: f64 = 3e-15;
/// The share of the tolerance to aim at: first, and after a miss, when a second one would cost another level.
const AIMS: [f64; 2] = [0.5, 0.3];
/// The accuracy rises at least fourfold, so that the change between two levels shows the error of the first; and at
/// most as far as a spectrum can be extrapolated.
const STRIDES: (f64, f64) = (1e-4, 0.25);
/// Where the last stride did not help, a long one would only cost more.
const CAUTIOUS_STRIDE: f64 = 0.1;
/// How many levels in a row may fail to halve the estimate. Trains have recovered after two.
const PATIENCE: usize = 3;
/// A change above this share is of the solution's own size.
const SHAPELESS: f64 = 0.03;
/// A march crawls near rounding error, so a look for a faint number ends at the first of these and asks for no more
/// than the second.
const CLOSEST_MARCH: [f64; 2] = [1e-10, 1e-11];

pub fn first_accuracy(tolerance: f64) -> f64 {
    (AIMS[0] * tolerance).max(FINEST)
}

#[derive(Clone, Copy)]
pub struct Pace {
    /// What to ask of the next level.
    pub accuracy: f64,
    /// The last level's demand over the tolerance.
    pub excess: f64,
    tolerance: f64,
    is_evolution: bool,
    /// The least demand, error and residual up to the last level that made progress, and how many have followed it.
    least: [f64; 3],
    idle: usize,
    /// The last level's error that the equations magnify.
    magnified: f64,
}

impl Pace {
    pub fn new(tolerance: f64, is_evolution: bool) -> Self {
        let (accuracy, least) = (first_accuracy(tolerance), [f64::INFINITY; 3]);
        Self { accuracy, excess: f64::INFINITY, tolerance, is_evolution, least, idle: 0, magnified: 0.0 }
    }

    /// Whether no level should follow this one.
    pub fn is_final(&self, estimate: &Estimate, level: &Level) -> bool {
        let is_met = estimate.error <= self.tolerance;
        let patience = if is_met || self.accuracy <= FINEST { 1 } else { PATIENCE };
        let closest = if is_met && self.is_evolution { CLOSEST_MARCH[0] } else { FINEST };
        estimate.demand <= self.tolerance
            || level.end.is_some()
            || level.is_finest
            || level.accuracy <= closest
            || (!self.is_progress(estimate, level) && self.idle + 1 >= patience)
    }

    pub fn advance(&mut self, estimate: &Estimate, level: &Level) {
        if self.is_progress(estimate, level) {
            let now = [estimate.demand, estimate.error, level.residual];
            (self.least, self.idle) = (std::array::from_fn(|i| now[i].min(self.least[i])), 0);
        } else {
            self.idle += 1;
        }
        self.magnified = estimate.part(Cause::Rounding);
        (self.accuracy, self.excess) = (self.next_accuracy(estimate, level), estimate.demand / self.tolerance);
    }

    /// Progress halves the estimate. Or it gains a digit in the residual, as a mesh does that at last holds a wave,
    /// when its change from the one before is at its largest. Or it lowers by a stride what the equations magnify, which
    /// earlier estimates may have lacked.
    fn is_progress(&self, estimate: &Estimate, level: &Level) -> bool {
        let [demand, error, residual] = self.least;
        let is_halved = estimate.demand < demand / 2.0 || estimate.error < error / 2.0;
        is_halved
            || (level.residual < residual / 10.0 && residual > 1e3 * FINEST)
            || (estimate.part(Cause::Rounding) < STRIDES.1 * self.magnified && self.magnified > self.tolerance)
    }

    /// The accuracy at which the error should meet the tolerance, if it stays in proportion.
    fn next_accuracy(&self, estimate: &Estimate, level: &Level) -> f64 {
        // In a steady problem, an error of the solution's own size says nothing of the accuracy that it needs.
        let is_shapeless = !self.is_evolution && estimate.part(Cause::Change) > SHAPELESS;
        let is_cautious = self.idle > 0 || is_shapeless || matches!(estimate.cause(), Cause::Residual(_));
        let measured = level.rivals.first().map_or(level.accuracy, |rival| rival.accuracy);
        let wanted = Some(AIMS[1] * self.tolerance * measured / estimate.demand).filter(|wanted| wanted.is_normal());
        let finest = self.accuracy * if is_cautious { CAUTIOUS_STRIDE } else { STRIDES.0 };
        let wanted = wanted.unwrap_or(self.accuracy).max(finest).min(first_accuracy(self.tolerance));
        let floor = if self.is_evolution && estimate.error <= self.tolerance { CLOSEST_MARCH[1] } else { FINEST };
        wanted.min(STRIDES.1 * level.accuracy).max(floor)
    }
}
