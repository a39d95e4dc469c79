//! Steps until the fields settle, and makes sure that they are a minimum: not a saddle, and not flat.

use super::{Newton, PENALTIES, Step};
use crate::diagnostic::Diagnostic;
use crate::form::train::ansatz::{self, Found};
use crate::form::train::sweep::{Sweeper, Tolerances};
use crate::symbol::Unstable;
use crate::tensor::Train;

/// Curvature under this share of a smooth function's is none.
pub const FLAT: f64 = 1e-10;
/// Under a load, less curvature than that still fixes the fields, and two levels would not agree if it were rounding.
/// A strip 500 times as long as it is thick has 2e-11.
const FLAT_UNDER_LOAD: f64 = 1e-13;
/// Down to this share, the usual accuracy of data is enough.
const SOFT: f64 = 0.1;
const STEPS: usize = 100;
/// Descents that reach a minimum seldom take this many steps while the Hessian is still indefinite.
const LONG_DESCENT: usize = 20;

impl Newton<'_, '_> {
    /// With `needs_proof`, it also makes sure that the Hessian is positive at the end.
    pub fn minimize(mut self, needs_proof: bool) -> Result<Found, Diagnostic> {
        let mut found = Found { change: f64::INFINITY, ..Found::default() };
        let control = self.ansatz.control;
        for count in (0..=STEPS).take_while(|_| !control.stopped()) {
            // A penalty may be too weak as yet to hold the fields.
            let is_due =
                if self.penalties.is_empty() { count > 0 && count % LONG_DESCENT == 0 } else { count == STEPS };
            if is_due && self.shift > 0.0 {
                self.refuse_runaway()?;
            }
            if count == STEPS {
                // Fields that run away take steps that are ever smaller beside themselves.
                found.change = f64::INFINITY;
                break;
            }
            let was_shifted = self.shift > 0.0;
            let is_settled = match self.step(&mut found)? {
                Step::Moved => continue,
                step => step == Step::Settled,
            };
            if is_settled && !was_shifted {
                found.waves = self.unstable_waves()?;
            }
            if is_settled && !needs_proof {
                break;
            }
            let (least, direction) = self.flattest(!found.waves.is_empty())?;
            found.curvature = (is_settled && !self.energy.is_quadratic).then_some(least).or(found.curvature);
            let is_slender =
                self.energy.is_quadratic && (FLAT_UNDER_LOAD..=FLAT).contains(&least) && self.is_loaded(&direction)?;
            if control.stopped() || (is_settled && (least > FLAT || is_slender) && !was_shifted) {
                if self.energy.is_quadratic && (FLAT_UNDER_LOAD..SOFT).contains(&least) {
                    // This level's data were not made for so soft a direction, and the next level's will be.
                    self.ansatz.magnification = SOFT / least;
                    found.change = found.change.max(self.ansatz.assembly.accuracy * self.ansatz.magnification);
                }
                break;
            }
            // Curvature along the constraints is real, and stiffer penalties would only slow the way down.
            let needs_penalty = self.energy.is_quadratic
                || (is_settled && (least > -FLAT || self.penalties_bear_on(&direction, least)?));
            if self.energy.is_quadratic {
                let is_stiff =
                    self.penalties.iter().all(|(size, penalty)| size * penalty > 0.9 * PENALTIES[1] * self.curvature);
                if !is_settled && least > FLAT && self.fixed.is_some() {
                    // The sweep met negative curvature that the search missed, or the weak form is not symmetric.
                    return Err(self.fault(-1.0, &direction)?);
                }
                if least <= FLAT
                    && is_stiff
                    && (self.ansatz.assembly.exact || self.accuracy <= self.ansatz.assembly.accuracy)
                {
                    return Err(self.fault(least, &direction)?);
                }
            } else if is_settled && least > FLAT {
                self.shift = 0.0;
                continue;
            } else if is_settled && !self.descend_along(&direction)? && least > -1e3 * FLAT {
                // Nothing is lower, but rounding alone decides where along this direction the fields lie.
                (found.change, found.is_flat) = (f64::INFINITY, true);
                break;
            } else if is_settled && self.shift * f64::EPSILON > self.curvature {
                return Err(self.no_minimum("it falls towards a singularity"));
            } else {
                self.shift = (4.0 * self.shift).max(self.curvature * (-2.0 * least).max(1e-5));
            }
            self.raise_penalties(if needs_penalty { 10.0 } else { 1.0 });
            self.sharpen();
            (found.change, found.waves, self.idle) = (f64::INFINITY, Unstable::default(), 0);
        }
        if !self.holds(&found.waves)? {
            found.change = f64::INFINITY;
        }
        Ok(Found { multipliers: self.multiplier_series(), floors: self.floors(), modes: vec![self.fields], ..found })
    }

    /// The least curvature, over that of a smooth function, and the direction that has it. Unstable waves make
    /// it doubtful that one product shows it: shear bends a plate along a diagonal.
    fn flattest(&mut self, is_doubtful: bool) -> Result<(f64, Vec<Train>), Diagnostic> {
        let (blocks, control) = (self.hessian(self.forms.hessian.clone(), 0.0)?, self.ansatz.control);
        let mut sweeper = Sweeper::new(blocks, &[self.ansatz.probes()], true, control);
        let mut goal = Tolerances::new(self.fields.len(), 1e-2, 12, control);
        // One product of one-axis functions shows most Hessians to be far from flat.
        goal.enriches = false;
        sweeper.sweep(&goal);
        goal.enriches = true;
        if sweeper.eigenvalues[0].abs() < SOFT * self.curvature || is_doubtful {
            sweeper.sweep(&goal);
            sweeper.converge(&goal, 3);
        }
        if sweeper.eigenvalues[0].abs() < 1e-3 * self.curvature {
            goal.accuracy = 1e-7;
            sweeper.converge(&goal, 8);
        }
        self.ansatz.evaluations += sweeper.evaluations;
        Ok((sweeper.eigenvalues[0] / self.curvature, sweeper.fields(0)))
    }

    /// What is wrong with a quadratic objective that has no positive curvature along `direction`.
    fn fault(&mut self, least: f64, direction: &[Train]) -> Result<Diagnostic, Diagnostic> {
        let falls = Diagnostic::new("the objective has no minimum: it falls without bound").at(self.energy.span);
        if least < -FLAT {
            return Ok(falls.hint("a load may be past buckling, or the sign of a quadratic term wrong"));
        }
        Ok(match self.is_loaded(direction)? {
            true => falls.hint("the loads do not balance, and nothing holds the fields against them beyond rounding"),
            false => self.ansatz.statement.undetermined(ansatz::largest(direction)),
        })
    }

    /// Whether a quadratic objective slopes along a direction of no curvature.
    fn is_loaded(&mut self, direction: &[Train]) -> Result<bool, Diagnostic> {
        self.ansatz.assembly.set_fields(self.ansatz.lifted());
        let (mut slope, mut size) = (0.0, 0.0f64);
        for (field, way) in direction.iter().enumerate() {
            if let Some(gradient) = self.ansatz.tested(&self.energy.lagrangian.gradient, field)? {
                (slope, size) = (slope + gradient.dot(way), size.hypot(gradient.norm()));
            }
        }
        // The direction is known to about the root of its curvature's accuracy.
        Ok(slope.abs() > FLAT.max(self.ansatz.assembly.accuracy).sqrt() * size)
    }
}
