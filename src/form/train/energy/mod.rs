//! An objective by Newton's method, with sweeps on its Hessian. Constraints that the frames cannot hold get
//! multipliers and penalties: an augmented Lagrangian.

mod constraints;
mod minimum;
mod orientation;
mod rays;
mod waves;

pub use orientation::orientation;

use super::ansatz::{self, Ansatz, Found};
use super::forms::{Derivatives, Energy};
use super::sweep::{Sweeper, Tolerances};
use crate::diagnostic::Diagnostic;
use crate::linalg::Matrix;
use crate::loss::train::{Block, Form, Operator, Part};
use crate::tensor::Train;

const SWEEPS: usize = 60;
/// The Hessian's first relative accuracy. It is raised when the steps shrink slowly.
const HESSIAN_ACCURACY: f64 = 1e-3;
/// Penalties start at this multiple of the objective's curvature, and may rise to the second.
const PENALTIES: [f64; 2] = [1e2, 1e7];
/// Shorter relative steps change the objective by less than its rounding error, and are taken on trust.
const UNSEEN_STEP: f64 = 1e-6;

#[derive(PartialEq)]
enum Step {
    Moved,
    Settled,
    Indefinite,
}

pub struct Newton<'a, 'b> {
    ansatz: &'b mut Ansatz<'a>,
    energy: &'a Energy,
    /// The objective with its penalties.
    forms: Derivatives,
    /// The Hessian that steps are taken with.
    convex: Form,
    /// Its blocks, if nothing can change them.
    fixed: Option<Vec<Block>>,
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
        ansatz: &'b mut Ansatz<'a>,
        energy: &'a Energy,
        start: &[Train],
        known: &[Train],
    ) -> Result<Self, Diagnostic> {
        let free = ansatz.free(start);
        let fields = ansatz.whole(&free);
        ansatz.assembly.set_fields(fields.clone());
        let (forms, multipliers) = (energy.lagrangian.clone(), vec![None; energy.constraints.len()]);
        let mut this = Self {
            ansatz,
            energy,
            convex: forms.hessian.clone(),
            forms,
            fixed: None,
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
            this.ansatz.assembly.set_helper(constraint.multiplier, values);
        }
        this.raise_penalties(1.0);
        Ok(this)
    }

    fn hessian_of(&mut self, form: &Form) -> Result<Vec<Block>, Diagnostic> {
        if let Some(blocks) = &self.fixed {
            return Ok(blocks.clone());
        }
        let block = |field| {
            Ok(Block { parts: self.ansatz.parts(form, Some(field), self.accuracy)?, known: None, test: Some(field) })
        };
        let blocks: Vec<Block> = (0..self.fields.len()).map(block).collect::<Result<_, Diagnostic>>()?;
        self.fixed = (self.ansatz.assembly.exact && self.energy.constraints.is_empty()).then(|| blocks.clone());
        Ok(blocks)
    }

    fn size_of(&mut self, forms: &Derivatives) -> Result<f64, Diagnostic> {
        let probes = self.ansatz.probes();
        let along =
            |(block, probe): (&Block, &Train)| block.apply(&probes).map_or(0.0, |result| result.dot(probe).abs());
        Ok(self.hessian_of(&forms.hessian)?.iter().zip(&probes).map(along).sum())
    }

    /// A Hessian plus `shift` times the identity.
    fn hessian(&mut self, form: Form, shift: f64) -> Result<Vec<Block>, Diagnostic> {
        self.ansatz.assembly.set_fields(self.fields.clone());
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
        let is_exact = self.ansatz.assembly.exact && shift == 0.0;
        if is_exact {
            self.ansatz.assembly.set_fields(self.ansatz.lifted());
        }
        for (field, block) in blocks.iter_mut().enumerate() {
            let gradient = self.ansatz.tested(&self.forms.gradient, field)?;
            self.ansatz.complete(block, gradient, (!is_exact).then_some(&self.free[..]));
        }
        Ok(blocks)
    }

    /// Infinite outside the domain of a function.
    fn value(&mut self, free: &[Train]) -> f64 {
        self.ansatz.assembly.set_fields(self.ansatz.whole(free));
        let value =
            self.ansatz.assembly.values(&self.forms.value).map(|value| value.map_or(0.0, |value| value.to_dense()[0]));
        value.ok().filter(|value| !value.is_nan()).unwrap_or(f64::INFINITY)
    }

    /// A field that is only the rounding error of the others is not resolved.
    fn floors(&self) -> Vec<f64> {
        let fields = self.fields.iter().filter(|_| self.fields.len() > 1);
        vec![1e-9 * fields.map(Train::norm).fold(0.0, f64::max); self.fields.len()]
    }

    fn move_to(&mut self, free: Vec<Train>) {
        self.fields = self.ansatz.whole(&free);
        self.free = free;
    }

    /// Moves towards `target` while the objective falls, and returns the share of the way.
    fn search(&mut self, target: &[Train], step: f64) -> f64 {
        let (origin, accuracy) = (self.free.clone(), self.ansatz.assembly.accuracy);
        let is_trusted = self.energy.is_quadratic || step < UNSEEN_STEP.max(30.0 * self.ansatz.accuracy).min(1e-2);
        let start = if is_trusted { f64::INFINITY } else { self.value(&origin) };
        let control = self.ansatz.control;
        for length in (0..40).map(|halvings| 0.5f64.powi(halvings)).take_while(|_| !control.stopped()) {
            let trial = ansatz::between(&origin, target, length, accuracy);
            if is_trusted || self.value(&trial) < start {
                self.move_to(trial);
                return length;
            }
        }
        0.0
    }

    /// One step of Newton's method, and of the multipliers once that is near its end.
    fn step(&mut self, found: &mut Found) -> Result<Step, Diagnostic> {
        let (floors, control) = (self.floors(), self.ansatz.control);
        let mut sweeper = Sweeper::new(self.blocks(self.shift)?, std::slice::from_ref(&self.free), false, control);
        let is_exact = self.ansatz.assembly.exact && self.shift == 0.0;
        let stiffness =
            if is_exact && self.fields.len() == 1 { self.curvature / self.ansatz.magnification } else { 0.0 };
        let goal = Tolerances { stiffness, ..self.ansatz.goal(&self.fields, &floors) };
        // In one axis a sweep is a direct solve.
        let is_direct = self.ansatz.assembly.lines.len() == 1;
        let pass = sweeper.converge(
            &goal,
            if is_exact {
                SWEEPS
            } else if is_direct {
                1
            } else {
                4
            },
        );
        self.ansatz.evaluations += sweeper.evaluations;
        if pass.indefinite {
            return Ok(Step::Indefinite);
        }
        found.discarded = pass.discarded;
        found.residual = pass.misfit / (self.curvature * sweeper.size(&goal));
        if is_exact && self.penalties.is_empty() {
            self.move_to(sweeper.fields(0));
            (found.change, found.is_exact) = (pass.change, true);
            return Ok(Step::Settled);
        }
        let target = self.ansatz.trimmed(sweeper.fields(0));
        let step = ansatz::change(&self.fields, &self.ansatz.whole(&target), &floors);
        let length = self.search(&target, step);
        let is_slow = step > 0.2 * found.change && (step < 0.1 || self.energy.is_quadratic);
        if is_slow {
            self.sharpen();
        }
        // A small step proves nothing until the multipliers have moved at this level.
        let had_multipliers = self.penalties.is_empty() || self.has_updated;
        if !self.penalties.is_empty() && (is_exact || step < 1e-2) {
            let before = std::mem::replace(&mut found.violation, self.update_multipliers()?);
            let is_weak = is_slow && before > 0.0 && found.violation > (0.2 * before).max(self.ansatz.accuracy);
            self.raise_penalties(if is_weak { 10.0 } else { 1.0 });
        }
        let gains = step < 0.7 * found.change || (step > 1e-3 && length > 0.0 && !self.energy.is_quadratic);
        self.idle = if gains || self.shift > 0.0 { 0 } else { self.idle + 1 };
        (found.change, found.residual) = (step, found.residual.max(found.violation));
        self.shift *= if self.shift < 1e-6 * self.curvature {
            0.0
        } else if length == 1.0 {
            0.1
        } else {
            2.0
        };
        let is_small = step <= 3.0 * self.ansatz.accuracy.max(pass.discarded) && had_multipliers;
        Ok(if is_small || self.idle == 4 { Step::Settled } else { Step::Moved })
    }

    fn sharpen(&mut self) {
        self.accuracy = (self.accuracy / 30.0).max(self.ansatz.assembly.accuracy);
    }
}
