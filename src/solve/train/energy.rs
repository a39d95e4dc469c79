//! An objective by Newton's method, with sweeps on its Hessian. Constraints that the frames cannot hold get
//! multipliers and penalties: an augmented Lagrangian.

use super::level::{self, Found, Level};
use super::statement::{Derivatives, Energy};
use super::sweep::{Goal, Sweeper};
use crate::diagnostic::Diagnostic;
use crate::loss::train::{Block, Operator, Part};
use crate::tensor::Train;

const STEPS: usize = 100;
const SWEEPS: usize = 60;
/// The Hessian's first relative accuracy. It is raised when the steps shrink slowly.
const HESSIAN_ACCURACY: f64 = 1e-3;
/// Penalties start at this multiple of the objective's curvature, and may rise to the second.
const PENALTIES: [f64; 2] = [1e2, 1e7];
/// Curvature under this share of a smooth function's is none.
const FLAT: f64 = 1e-10;
/// Shorter relative steps change the objective by less than its rounding error, and are taken on trust.
const UNSEEN_STEP: f64 = 1e-6;

/// Conjugate gradients bear this much asymmetry, and the next step mends what it costs.
const ASYMMETRY: f64 = 1e-3;

pub struct Newton<'a, 'b> {
    level: &'b mut Level<'a>,
    energy: &'a Energy,
    /// The objective with its penalties.
    forms: Derivatives,
    /// For each constraint, the curvature of its squared residual and its penalty.
    penalties: Vec<(f64, f64)>,
    multipliers: Vec<Option<Train>>,
    /// The objective's curvature along a smooth function of unit size.
    curvature: f64,
    accuracy: f64,
    free: Vec<Train>,
    fields: Vec<Train>,
}

impl<'a, 'b> Newton<'a, 'b> {
    pub fn new(level: &'b mut Level<'a>, energy: &'a Energy, start: &[Train]) -> Result<Self, Diagnostic> {
        let free = level.free(start);
        let fields = level.whole(&free);
        level.assembly.set_fields(fields.clone());
        let (forms, multipliers) = (energy.lagrangian.clone(), vec![None; energy.constraints.len()]);
        let mut this = Self {
            level,
            energy,
            forms,
            penalties: Vec::new(),
            multipliers,
            curvature: 0.0,
            accuracy: HESSIAN_ACCURACY,
            free,
            fields,
        };
        let positive = |value: f64| if value > 0.0 { value } else { 1.0 };
        this.curvature = positive(this.size_of(&energy.lagrangian)?);
        for constraint in &energy.constraints {
            let size = positive(this.size_of(&constraint.penalty)?);
            this.penalties.push((size, PENALTIES[0] * this.curvature / size));
        }
        this.raise_penalties(1.0);
        Ok(this)
    }

    fn raise_penalties(&mut self, factor: f64) {
        self.forms = self.energy.lagrangian.clone();
        for ((size, penalty), constraint) in self.penalties.iter_mut().zip(&self.energy.constraints) {
            *penalty = (*penalty * factor).min(PENALTIES[1] * self.curvature / *size);
            self.forms.add(*penalty, &constraint.penalty);
        }
    }

    fn hessian_of(&mut self, forms: &Derivatives) -> Result<Vec<Block>, Diagnostic> {
        let block = |field| {
            Ok(Block {
                parts: self.level.parts(&forms.hessian, Some(field), self.accuracy)?,
                known: None,
                test: Some(field),
            })
        };
        (0..self.fields.len()).map(block).collect()
    }

    fn size_of(&mut self, forms: &Derivatives) -> Result<f64, Diagnostic> {
        let probes = self.level.probes();
        let along =
            |(block, probe): (&Block, &Train)| block.apply(&probes).map_or(0.0, |result| result.dot(probe).abs());
        Ok(self.hessian_of(forms)?.iter().zip(&probes).map(along).sum())
    }

    /// The Hessian plus `shift` times the identity.
    fn hessian(&mut self, shift: f64) -> Result<Vec<Block>, Diagnostic> {
        self.level.assembly.set_fields(self.fields.clone());
        let mut blocks = self.hessian_of(&self.forms.clone())?;
        for (field, block) in blocks.iter_mut().enumerate().filter(|(_, block)| shift > 0.0 || block.parts.is_empty()) {
            let mut operator = Operator::identity(&self.free[field].sizes());
            operator.scale(shift);
            block.parts.push(Part { field, operator, is_mass: false });
        }
        Ok(blocks)
    }

    /// The linear problem for the next free parts.
    pub fn blocks(&mut self, shift: f64) -> Result<Vec<Block>, Diagnostic> {
        let mut blocks = self.hessian(shift)?;
        // An exact quadratic is stated about zero, which keeps the rank of its known part low.
        let is_exact = self.level.assembly.exact && shift == 0.0;
        if is_exact {
            self.level.assembly.set_fields(self.level.lifted());
        }
        for (field, block) in blocks.iter_mut().enumerate() {
            let gradient = self.level.tested(&self.forms.gradient, field)?;
            self.level.complete(block, gradient, (!is_exact).then_some(&self.free[..]));
        }
        Ok(blocks)
    }

    /// Infinite outside the domain of a function.
    fn value(&mut self, free: &[Train]) -> f64 {
        self.level.assembly.set_fields(self.level.whole(free));
        let value =
            self.level.assembly.values(&self.forms.value).map(|value| value.map_or(0.0, |value| value.to_dense()[0]));
        value.ok().filter(|value| !value.is_nan()).unwrap_or(f64::INFINITY)
    }

    /// A field that is only the rounding error of the others is not resolved.
    fn floors(&self) -> Vec<f64> {
        let largest = self.fields.iter().map(Train::norm).fold(0.0, f64::max);
        vec![if self.fields.len() > 1 { 1e-9 * largest } else { 0.0 }; self.fields.len()]
    }

    fn move_to(&mut self, free: Vec<Train>) {
        self.fields = self.level.whole(&free);
        self.free = free;
    }

    /// Moves towards `target` while the objective falls, and returns the share of the way.
    fn search(&mut self, target: &[Train], step: f64) -> f64 {
        let (origin, accuracy) = (self.free.clone(), self.level.assembly.accuracy);
        let is_trusted = self.energy.is_quadratic || step < UNSEEN_STEP.max(30.0 * self.level.accuracy).min(1e-2);
        let start = if is_trusted { f64::INFINITY } else { self.value(&origin) };
        let control = self.level.control;
        for length in (0..40).map(|halvings| 0.5f64.powi(halvings)).take_while(|_| !control.stopped()) {
            let trial = level::between(&origin, target, length, accuracy);
            if is_trusted || self.value(&trial) < start {
                self.move_to(trial);
                return length;
            }
        }
        0.0
    }

    /// The least curvature, over that of a smooth function, and the direction that has it.
    fn flattest(&mut self) -> Result<(f64, Vec<Train>), Diagnostic> {
        let (blocks, control) = (self.hessian(0.0)?, self.level.control);
        let mut sweeper = Sweeper::new(blocks, &[self.level.probes()], true, control);
        let sizes = vec![[0.0, f64::INFINITY]; self.fields.len()];
        let mut goal = Goal { accuracy: 1e-2, sizes, largest_rank: 12, control };
        sweeper.converge(&goal, 4);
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

    /// Moves each multiplier by its penalty's force, and returns the largest relative violation.
    fn update_multipliers(&mut self) -> Result<f64, Diagnostic> {
        self.level.assembly.set_fields(self.fields.clone());
        let size = self.fields.iter().map(Train::norm).fold(f64::MIN_POSITIVE, f64::max);
        let mut violation: f64 = 0.0;
        for ((constraint, multiplier), &(curvature, penalty)) in
            self.energy.constraints.iter().zip(&mut self.multipliers).zip(&self.penalties)
        {
            let assembly = &mut self.level.assembly;
            let Some(residual) = assembly.values(&constraint.residual)? else { continue };
            let held = assembly.lines.iter().enumerate().filter(|(axis, _)| !constraint.residual.axes.contains(axis));
            let per_volume = held.fold(residual.norm(), |norm, (_, line)| norm / line.basis.length().sqrt());
            violation = violation.max(per_volume / (curvature.sqrt() * size));
            let moved =
                multiplier.iter().fold(residual.scaled(penalty), |sum, old| sum.plus(old)).rounded(assembly.accuracy);
            assembly.set_helper(constraint.multiplier, multiplier.insert(moved).clone());
        }
        Ok(violation)
    }

    /// With `needs_proof`, it also makes sure that the Hessian is positive at the end.
    pub fn minimize(mut self, needs_proof: bool) -> Result<Found, Diagnostic> {
        let (mut shift, mut idle) = (0.0, 0);
        let mut found = Found { change: f64::INFINITY, ..Found::default() };
        let (control, is_constrained) = (self.level.control, !self.penalties.is_empty());
        for _ in (0..STEPS).take_while(|_| !control.stopped()) {
            let floors = self.floors();
            let mut sweeper = Sweeper::new(self.blocks(shift)?, std::slice::from_ref(&self.free), false, control);
            let is_exact = self.level.assembly.exact && shift == 0.0;
            let pass = sweeper.converge(&self.level.goal(&self.fields, &floors), if is_exact { SWEEPS } else { 4 });
            self.level.evaluations += sweeper.evaluations;
            let mut is_settled = false;
            if !pass.indefinite {
                let target = sweeper.fields(0);
                let step = level::change(&self.fields, &self.level.whole(&target), &floors);
                let length = self.search(&target, step);
                let is_slow = step > 0.2 * found.change && (step < 0.1 || self.energy.is_quadratic);
                if is_slow {
                    self.accuracy = (self.accuracy / 30.0).max(self.level.assembly.accuracy);
                }
                let had_multipliers = self.multipliers.iter().all(Option::is_some);
                if is_constrained && length == 1.0 && (is_exact || step < 1e-2) {
                    found.violation = self.update_multipliers()?;
                    self.raise_penalties(if is_slow { 10.0 } else { 1.0 });
                }
                idle = if step < 0.7 * found.change
                    || (step > 1e-3 && length > 0.0 && !self.energy.is_quadratic)
                    || shift > 0.0
                {
                    0
                } else {
                    idle + 1
                };
                (found.change, found.discarded) =
                    (if is_exact && !is_constrained { pass.change } else { step }, pass.discarded);
                let size = self.fields.iter().map(Train::norm).fold(f64::MIN_POSITIVE, f64::max);
                found.residual = (pass.misfit / (self.curvature * size)).max(found.violation);
                let is_small = found.change <= 3.0 * self.level.accuracy.max(pass.discarded);
                is_settled = (is_exact && !is_constrained) || (is_small && had_multipliers) || idle == 4;
                shift = if shift > 1e-6 * self.curvature { shift * if length == 1.0 { 0.1 } else { 2.0 } } else { 0.0 };
                if !is_settled {
                    continue;
                }
            }
            if is_settled && !needs_proof {
                break;
            }
            let (least, direction) = self.flattest()?;
            if control.stopped() || (is_settled && least > FLAT) {
                break;
            }
            let is_stiff =
                self.penalties.iter().all(|(size, penalty)| size * penalty > 0.9 * PENALTIES[1] * self.curvature);
            let is_sure = is_stiff && (self.level.assembly.exact || self.accuracy <= self.level.assembly.accuracy);
            if self.energy.is_quadratic && least <= FLAT && is_sure {
                return Err(self.fault(least, &direction));
            }
            self.raise_penalties(10.0);
            self.accuracy = (self.accuracy / 30.0).max(self.level.assembly.accuracy);
            if !self.energy.is_quadratic {
                // A minimum may be flat along a symmetry, but not along a direction that leads lower.
                if !(least <= FLAT && self.descend_along(&direction)) && is_settled {
                    break;
                }
                shift = (4.0 * shift).max(-2.0 * least * self.curvature).max(1e-5 * self.curvature);
            }
            (found.change, idle) = (f64::INFINITY, 0);
        }
        Ok(Found { floors: self.floors(), modes: vec![self.fields], ..found })
    }

    fn fault(&self, least: f64, direction: &[Train]) -> Diagnostic {
        if least < -FLAT {
            let fault = Diagnostic::new("the objective has no minimum: it falls without bound");
            return fault.at(self.energy.span).hint("check the signs of its quadratic terms");
        }
        let field = (0..direction.len()).max_by(|&a, &b| direction[a].norm().total_cmp(&direction[b].norm()));
        self.level.statement.undetermined(field.unwrap_or(0))
    }
}

/// The sign that makes a weak form the gradient of an energy, if it is symmetric on two smooth functions.
pub fn orientation(level: &mut Level, energy: &Energy) -> Result<Option<f64>, Diagnostic> {
    let first = level.probes().remove(0);
    let mut second = first.clone();
    let tilt = 0.5 / (first.cores.len() as f64).sqrt();
    second.cores.iter_mut().flat_map(|core| core.values.iter_mut().take(3)).for_each(|value| *value += tilt);
    let Some(part) = level.parts(&energy.lagrangian.hessian, Some(0), HESSIAN_ACCURACY)?.pop() else { return Ok(None) };
    let [of_first, of_second] = [&first, &second].map(|train| part.operator.apply(train));
    let (own, other) = (of_first.dot(&first), of_second.dot(&second));
    let asymmetry = (of_first.dot(&second) - of_second.dot(&first)).abs() / (own.abs().sqrt() * other.abs().sqrt());
    Ok((asymmetry < ASYMMETRY).then_some(own.signum()))
}
