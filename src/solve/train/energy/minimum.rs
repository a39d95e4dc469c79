//! Steps until the fields settle, and makes sure that they are a minimum: not a saddle, and not flat.

use super::{Newton, PENALTIES, Step};
use crate::diagnostic::Diagnostic;
use crate::solve::train::level::{self, Found};
use crate::solve::train::sweep::{Goal, Sweeper};
use crate::tensor::Train;

/// Curvature under this share of a smooth function's is none.
const FLAT: f64 = 1e-10;
/// Down to this share, the usual accuracy of data is enough.
const SOFT: f64 = 0.1;
const STEPS: usize = 100;

impl Newton<'_, '_> {
    /// With `needs_proof`, it also makes sure that the Hessian is positive at the end.
    pub fn minimize(mut self, needs_proof: bool) -> Result<Found, Diagnostic> {
        let mut found = Found { change: f64::INFINITY, ..Found::default() };
        let control = self.level.control;
        for count in (0..=STEPS).take_while(|_| !control.stopped()) {
            if count == STEPS {
                // Fields that run away take steps that are ever smaller beside themselves.
                found.change = f64::INFINITY;
                break;
            }
            let was_shifted = self.shift > 0.0;
            let is_settled = match self.step(&mut found)? {
                Step::Moved => continue,
                Step::Settled if !needs_proof => break,
                step => step == Step::Settled,
            };
            let (least, direction) = self.flattest()?;
            if control.stopped() || (is_settled && least > FLAT && !was_shifted) {
                if self.energy.is_quadratic && (FLAT..SOFT).contains(&least) {
                    // This level's data were not made for so soft a direction, and the next level's will be.
                    self.level.magnification = SOFT / least;
                    found.change = found.change.max(self.level.assembly.accuracy * self.level.magnification);
                }
                break;
            }
            if self.energy.is_quadratic {
                let is_stiff =
                    self.penalties.iter().all(|(size, penalty)| size * penalty > 0.9 * PENALTIES[1] * self.curvature);
                if !is_settled && least > FLAT && self.fixed.is_some() {
                    // The sweep met negative curvature that the search missed, or the weak form is not symmetric.
                    return Err(self.fault(-1.0, &direction));
                }
                if least <= FLAT
                    && is_stiff
                    && (self.level.assembly.exact || self.accuracy <= self.level.assembly.accuracy)
                {
                    return Err(self.fault(least, &direction));
                }
            } else if is_settled && least > FLAT {
                self.shift = 0.0;
                continue;
            } else if is_settled && !self.descend_along(&direction) && least > -1e3 * FLAT {
                // Nothing is lower, but rounding alone decides where along this direction the fields lie.
                (found.change, found.is_flat) = (f64::INFINITY, true);
                break;
            } else {
                self.shift = (4.0 * self.shift).max(self.curvature * (-2.0 * least).max(1e-5));
            }
            self.raise_penalties(if self.energy.is_quadratic || is_settled { 10.0 } else { 1.0 });
            self.sharpen();
            (found.change, self.idle) = (f64::INFINITY, 0);
        }
        let multipliers = self.multipliers.iter().zip(&self.energy.constraints).map(|(values, constraint)| {
            let matrices = self.to_coefficients(&constraint.residual.axes);
            values.as_ref().map_or_else(|| self.level.zero(), |values| values.map_axes(&matrices))
        });
        Ok(Found { multipliers: multipliers.collect(), floors: self.floors(), modes: vec![self.fields], ..found })
    }

    /// The least curvature, over that of a smooth function, and the direction that has it.
    fn flattest(&mut self) -> Result<(f64, Vec<Train>), Diagnostic> {
        let (blocks, control) = (self.hessian(self.forms.hessian.clone(), 0.0)?, self.level.control);
        let mut sweeper = Sweeper::new(blocks, &[self.level.probes()], true, control);
        let mut goal = Goal::new(self.fields.len(), 1e-2, 12, control);
        // One product of one-axis functions shows most Hessians to be far from flat.
        goal.enriches = false;
        sweeper.sweep(&goal);
        goal.enriches = true;
        if sweeper.eigenvalues[0].abs() < SOFT * self.curvature {
            sweeper.sweep(&goal);
            sweeper.converge(&goal, 3);
        }
        if sweeper.eigenvalues[0].abs() < 1e-3 * self.curvature {
            goal.accuracy = 1e-7;
            sweeper.converge(&goal, 8);
        }
        self.level.evaluations += sweeper.evaluations;
        Ok((sweeper.eigenvalues[0] / self.curvature, sweeper.fields(0)))
    }

    /// Goes to the nearest minimum on either side along `direction`, if that is lower.
    fn descend_along(&mut self, direction: &[Train]) -> bool {
        let (origin, control) = (self.free.clone(), self.level.control);
        let size = self.fields.iter().map(Train::norm).fold(0.0, f64::max);
        let at = |length: f64| -> Vec<Train> {
            origin.iter().zip(direction).map(|(from, way)| from.plus(&way.clone().scaled(length))).collect()
        };
        let start = self.value(&origin);
        let (mut best, unseen) = ((start, 0.0), 1e3 * self.level.assembly.accuracy.min(1e-9) * start.abs());
        // With no size to go by, the range covers any units.
        let shortest = if size > 0.0 { size / 64.0 } else { 1e-30 };
        for sign in [1.0, -1.0] {
            let mut last = start;
            for length in
                (0..200).map(|doublings| sign * shortest * 2f64.powi(doublings)).take_while(|_| !control.stopped())
            {
                let value = self.value(&at(length));
                if value > std::mem::replace(&mut last, value) + unseen {
                    break;
                }
                best = if value < best.0 - unseen { (value, length) } else { best };
            }
        }
        if best.1 != 0.0 {
            self.move_to(at(best.1));
        }
        best.1 != 0.0
    }

    fn fault(&self, least: f64, direction: &[Train]) -> Diagnostic {
        if least < -FLAT {
            let fault = Diagnostic::new("the objective has no minimum: it falls without bound");
            return fault.at(self.energy.span).hint("check the signs of its quadratic terms");
        }
        self.level.statement.undetermined(level::largest(direction))
    }
}
