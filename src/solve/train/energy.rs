//! An objective by Newton's method, with sweeps on its Hessian. Constraints that the frames cannot hold get
//! multipliers and penalties: an augmented Lagrangian.

use super::level::{self, Found, Level};
use super::statement::{Derivatives, Energy};
use super::sweep::{Goal, Sweeper};
use crate::diagnostic::Diagnostic;
use crate::expr::AxisId;
use crate::linalg::{self, Matrix};
use crate::loss::train::{Block, Form, Line, Operator, Part};
use crate::tensor::Train;
use std::rc::Rc;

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

#[derive(PartialEq)]
enum Step {
    Moved,
    Settled,
    Indefinite,
}

pub struct Newton<'a, 'b> {
    level: &'b mut Level<'a>,
    energy: &'a Energy,
    /// The objective with its penalties.
    forms: Derivatives,
    /// The Hessian that steps are taken with.
    convex: Form,
    /// For each constraint, the curvature of its squared residual and its penalty.
    penalties: Vec<(f64, f64)>,
    multipliers: Vec<Option<Train>>,
    /// The objective's curvature along a smooth function of unit size.
    curvature: f64,
    /// The Hessian's accuracy, and the multiple of the identity that makes it positive.
    accuracy: f64,
    shift: f64,
    /// Steps in a row that gained nothing.
    idle: usize,
    has_updated: bool,
    free: Vec<Train>,
    fields: Vec<Train>,
}

impl<'a, 'b> Newton<'a, 'b> {
    /// `known` are the multipliers to start from, if any.
    pub fn new(
        level: &'b mut Level<'a>,
        energy: &'a Energy,
        start: &[Train],
        known: &[Train],
    ) -> Result<Self, Diagnostic> {
        let free = level.free(start);
        let fields = level.whole(&free);
        level.assembly.set_fields(fields.clone());
        let (forms, multipliers) = (energy.lagrangian.clone(), vec![None; energy.constraints.len()]);
        let mut this = Self {
            level,
            energy,
            convex: forms.hessian.clone(),
            forms,
            penalties: Vec::new(),
            multipliers,
            curvature: 0.0,
            accuracy: HESSIAN_ACCURACY,
            shift: 0.0,
            idle: 0,
            has_updated: false,
            free,
            fields,
        };
        let positive = |value: f64| if value > 0.0 { value } else { 1.0 };
        this.curvature = positive(this.size_of(&energy.lagrangian)?);
        for constraint in &energy.constraints {
            let size = positive(this.size_of(&constraint.penalty)?);
            this.penalties.push((size, PENALTIES[0] * this.curvature / size));
        }
        for (index, (coefficients, constraint)) in known.iter().zip(&energy.constraints).enumerate() {
            let matrices: Vec<Matrix> =
                this.to_coefficients(&constraint.residual.axes).iter().map(|m| m.transpose().to_owned()).collect();
            let values = this.multipliers[index].insert(coefficients.map_axes(&matrices)).clone();
            this.level.assembly.set_helper(constraint.multiplier, values);
        }
        this.raise_penalties(1.0);
        Ok(this)
    }

    fn raise_penalties(&mut self, factor: f64) {
        (self.forms, self.convex) = (self.energy.lagrangian.clone(), self.energy.lagrangian.hessian.clone());
        for ((size, penalty), constraint) in self.penalties.iter_mut().zip(&self.energy.constraints) {
            *penalty = (*penalty * factor).min(PENALTIES[1] * self.curvature / *size);
            self.forms.add(*penalty, &constraint.penalty);
            self.convex.add(*penalty, &constraint.convex);
        }
    }

    fn hessian_of(&mut self, form: &Form) -> Result<Vec<Block>, Diagnostic> {
        let block = |field| {
            Ok(Block { parts: self.level.parts(form, Some(field), self.accuracy)?, known: None, test: Some(field) })
        };
        (0..self.fields.len()).map(block).collect()
    }

    fn size_of(&mut self, forms: &Derivatives) -> Result<f64, Diagnostic> {
        let probes = self.level.probes();
        let along =
            |(block, probe): (&Block, &Train)| block.apply(&probes).map_or(0.0, |result| result.dot(probe).abs());
        Ok(self.hessian_of(&forms.hessian)?.iter().zip(&probes).map(along).sum())
    }

    /// A Hessian plus `shift` times the identity.
    fn hessian(&mut self, form: Form, shift: f64) -> Result<Vec<Block>, Diagnostic> {
        self.level.assembly.set_fields(self.fields.clone());
        let mut blocks = self.hessian_of(&form)?;
        for (field, block) in blocks.iter_mut().enumerate().filter(|(_, block)| shift > 0.0 || block.parts.is_empty()) {
            let mut operator = Operator::identity(&self.free[field].sizes());
            operator.scale(shift);
            block.parts.push(Part { field, operator, is_mass: false });
        }
        Ok(blocks)
    }

    /// The linear problem for the next free parts.
    pub fn blocks(&mut self, shift: f64) -> Result<Vec<Block>, Diagnostic> {
        let mut blocks = self.hessian(self.convex.clone(), shift)?;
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
        let (blocks, control) = (self.hessian(self.forms.hessian.clone(), 0.0)?, self.level.control);
        let mut sweeper = Sweeper::new(blocks, &[self.level.probes()], true, control);
        let sizes = vec![[0.0, f64::INFINITY]; self.fields.len()];
        let mut goal = Goal { accuracy: 1e-2, sizes, largest_rank: 12, control };
        sweeper.sweep(&goal);
        if sweeper.eigenvalues[0].abs() < 0.1 * self.curvature {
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

    /// Moves each multiplier by its penalty's force, and returns the largest relative violation.
    fn update_multipliers(&mut self) -> Result<f64, Diagnostic> {
        self.level.assembly.set_fields(self.fields.clone());
        let size = self.fields.iter().map(Train::norm).fold(f64::MIN_POSITIVE, f64::max);
        self.has_updated = true;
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
        let mut found = Found { change: f64::INFINITY, ..Found::default() };
        let control = self.level.control;
        for _ in (0..STEPS).take_while(|_| !control.stopped()) {
            let was_shifted = self.shift > 0.0;
            let is_settled = match self.step(&mut found)? {
                Step::Moved => continue,
                Step::Settled if !needs_proof => break,
                step => step == Step::Settled,
            };
            let (least, direction) = self.flattest()?;
            if control.stopped() || (is_settled && least > FLAT && !was_shifted) {
                break;
            }
            if self.energy.is_quadratic {
                let is_stiff =
                    self.penalties.iter().all(|(size, penalty)| size * penalty > 0.9 * PENALTIES[1] * self.curvature);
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

    /// One step of Newton's method, and of the multipliers once that is near its end.
    fn step(&mut self, found: &mut Found) -> Result<Step, Diagnostic> {
        let (floors, control) = (self.floors(), self.level.control);
        let mut sweeper = Sweeper::new(self.blocks(self.shift)?, std::slice::from_ref(&self.free), false, control);
        let is_exact = self.level.assembly.exact && self.shift == 0.0;
        let pass = sweeper.converge(&self.level.goal(&self.fields, &floors), if is_exact { SWEEPS } else { 4 });
        self.level.evaluations += sweeper.evaluations;
        if pass.indefinite {
            return Ok(Step::Indefinite);
        }
        let target = sweeper.fields(0);
        let step = level::change(&self.fields, &self.level.whole(&target), &floors);
        let length = self.search(&target, step);
        let is_slow = step > 0.2 * found.change && (step < 0.1 || self.energy.is_quadratic);
        if is_slow {
            self.sharpen();
        }
        // A small step proves nothing until the multipliers have moved at this level.
        let had_multipliers = self.penalties.is_empty() || self.has_updated;
        if !self.penalties.is_empty() && (is_exact || step < 1e-2) {
            let before = std::mem::replace(&mut found.violation, self.update_multipliers()?);
            let is_weak = is_slow && before > 0.0 && found.violation > (0.2 * before).max(self.level.accuracy);
            self.raise_penalties(if is_weak { 10.0 } else { 1.0 });
        }
        let gains = step < 0.7 * found.change || (step > 1e-3 && length > 0.0 && !self.energy.is_quadratic);
        self.idle = if gains || self.shift > 0.0 { 0 } else { self.idle + 1 };
        let is_done = is_exact && self.penalties.is_empty();
        let size = self.fields.iter().map(Train::norm).fold(f64::MIN_POSITIVE, f64::max);
        (found.change, found.discarded) = (if is_done { pass.change } else { step }, pass.discarded);
        found.residual = (pass.misfit / (self.curvature * size)).max(found.violation);
        self.shift *= if self.shift < 1e-6 * self.curvature {
            0.0
        } else if length == 1.0 {
            0.1
        } else {
            2.0
        };
        let is_small = step <= 3.0 * self.level.accuracy.max(pass.discarded) && had_multipliers;
        Ok(if is_done || is_small || self.idle == 4 { Step::Settled } else { Step::Moved })
    }

    fn sharpen(&mut self) {
        self.accuracy = (self.accuracy / 30.0).max(self.level.assembly.accuracy);
    }

    /// For each axis, the matrix from a multiplier's values to coefficients. Its transpose goes back.
    fn to_coefficients(&self, axes: &[AxisId]) -> Vec<Matrix> {
        let matrix = |(axis, line): (AxisId, &Rc<Line>)| match axes.contains(&axis) {
            true => line.weighted(0).transpose().to_owned(),
            false => linalg::column(&line.one()).to_owned(),
        };
        self.level.assembly.lines.iter().enumerate().map(matrix).collect()
    }

    fn fault(&self, least: f64, direction: &[Train]) -> Diagnostic {
        if least < -FLAT {
            let fault = Diagnostic::new("the objective has no minimum: it falls without bound");
            return fault.at(self.energy.span).hint("check the signs of its quadratic terms");
        }
        self.level.statement.undetermined(level::largest(direction))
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
