//! Equations that are no polynomials, or data that do not separate, in many axes: ranks and degrees grow until
//! the residual at fresh points is small enough.

use super::descent::{Descent, Stopping};
use super::parameters::{orthonormal, rooted};
use super::weakest::{CHECKS, weakest};
use crate::basis::Basis;
use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, FieldId};
use crate::form::{Form, Options};
use crate::linalg::{self, Matrix};
use crate::loss::sampled::{Functions, Run, SampledLoss};
use crate::model::Solution;
use crate::policy::{Cause, Discretization, Level, Obstacle, Weakest, diagnose};
use crate::project::cross::{self, Pointwise};
use crate::tensor::{Sum, Tensor, Train};
use crate::{rewrite, statement};

/// An axis is too coarse if its highest frequency makes this many times the residual. Where the degree is the limit,
/// the last frequency kept outweighs all that are left out; where the rank is, it does not.
const TAIL_SHARE: f64 = 1.0;
/// A fit with a larger residual bends its factors to make up for missing terms, so its tails say little.
const GROSS: f64 = 0.02;
const MOST_DEGREE: usize = 100;
/// A round is poor if it leaves more than this share of the least residual, and this many in a row end the search.
const POOR: f64 = 0.7;
const PATIENCE: usize = 4;
/// The steps of one round, the first of which are sweeps.
const SWEEPS: usize = 2;
const MOST_STEPS: usize = 12;
/// A train is rounded to this share of its residual.
const ROUNDED: f64 = 1e-3;

pub struct Growth<'a> {
    descent: &'a Descent<'a>,
    options: &'a Options,
    functions: Functions,
    fields: Vec<Tensor>,
    /// The residual at fresh points, and the least so far.
    residual: f64,
    least: f64,
    poor_rounds: usize,
}

impl Discretization for Growth<'_> {
    fn solve(&mut self, accuracy: f64, _: f64) -> Result<Level, Diagnostic> {
        let (descent, is_first) = (self.descent, self.least.is_infinite());
        let end = loop {
            if self.least.is_finite() {
                self.grow();
            }
            let reduction = (accuracy / self.residual / 5.0).min(0.01);
            self.minimize(Stopping { reduction, sweeps: SWEEPS, most_steps: MOST_STEPS });
            self.residual = linalg::norm(&self.checks().residual(&self.fields));
            self.poor_rounds = if self.residual < POOR * self.least { 0 } else { self.poor_rounds + 1 };
            self.least = self.least.min(self.residual);
            if descent.control.stopped() {
                break Some(Obstacle::Stopped);
            } else if self.poor_rounds == PATIENCE {
                break Some(Obstacle::Cause(self.stalled()));
            } else if self.residual <= 2.0 * accuracy || is_first {
                break None;
            }
        };
        // Once stopped, the checks leave out rows.
        let shared = Vec::from_iter(descent.control.stopped().then_some((Cause::Unchecked, f64::INFINITY)));
        let (modes, residual) = (vec![Solution { windows: vec![self.functions.state(&self.fields)] }], self.residual);
        Ok(Level { modes, accuracy: residual, shared, residual, unknowns: usize::MAX, end, ..Level::default() })
    }

    /// Finer functions would slip between the points, so it stays on the level's own.
    fn weakest(&mut self, bases: &[Basis]) -> Option<Weakest> {
        let sizes = (bases == self.functions.bases).then(|| self.sizes())?;
        let weights = self.descent.weights(&self.functions, &self.fields, &sizes);
        weakest(self.descent, &self.functions, &self.fields, &sizes, &weights)
    }

    fn hold(&mut self, bases: &[Basis]) {
        if self.options.degree.is_none() {
            self.move_to(bases.to_vec());
        }
    }

    fn evaluations(&self) -> usize {
        0
    }
}

fn form(options: &Options) -> Form {
    options.form.unwrap_or(if options.rank.is_some() { Form::Sum } else { Form::Train })
}

impl<'a> Growth<'a> {
    pub fn new(descent: &'a Descent, options: &'a Options) -> Result<Self, Diagnostic> {
        let system = descent.equations.system;
        let mut bases = system.first_bases();
        for (axis, piece) in
            bases.iter_mut().enumerate().flat_map(|(id, it)| it.pieces.iter_mut().map(move |it| (id, it)))
        {
            *piece = options.at_degree(piece, options.degree.unwrap_or(piece.degree).max(system.least_degree(axis)));
        }
        let mut growth = Self {
            descent,
            options,
            functions: orthonormal(system, bases),
            fields: Vec::new(),
            residual: 1.0,
            least: f64::INFINITY,
            poor_rounds: 0,
        };
        // Zero is outside the domain of a logarithm or a quotient.
        for value in [0.0, 1.0] {
            growth.fields =
                (0..system.statement.orders.len()).map(|field| growth.start(field, value)).collect::<Result<_, _>>()?;
            let pool = descent.pool(&growth.functions, &growth.fields, &vec![1.0; descent.equations.rows.len()], 0);
            if pool.jacobian(&growth.fields, &Run::all(&growth.fields, &[0], |_| 0)).is_all_finite()
                && linalg::norm(&pool.residual(&growth.fields)).is_finite()
            {
                return Ok(growth);
            }
        }
        Err(Diagnostic::new("the equations are not finite at the start").hint("give a `guess` at which they are"))
    }

    /// The nearest product to a field's guess, or else a constant.
    fn start(&self, field: FieldId, value: f64) -> Result<Tensor, Diagnostic> {
        let (system, bases) = (self.descent.equations.system, &self.functions.bases);
        let (declared, mut graph) = (&system.problem.fields[field], system.statement.graph.clone());
        let rules: Vec<_> = bases.iter().map(|basis| basis.rule(|piece| 2 * piece.degree)).collect();
        let values = match declared.guess.filter(|&guess| graph.as_number(guess) != Some(0.0)) {
            Some(guess) => {
                let guess = rewrite::expand(&mut graph, system.problem, &[guess])?[0];
                let code = Pointwise::new(&graph, system.problem, guess, &[])?;
                let goal = cross::Goal { tolerance: 0.01, largest_rank: 4, landmarks: &[], stopped: &|| false };
                let found = cross::interpolate(&rules, |fibers| code.on(&rules, &[], fibers), &goal);
                found
                    .map_err(|_| Diagnostic::new("this guess is not finite").at(declared.span))?
                    .train
                    .truncated(0.0, 1)
            }
            None => {
                Train::product(rules.iter().map(|it| it.weights.iter().map(|it| it.sqrt()).collect())).scaled(value)
            }
        };
        let factor = |(axis, basis): (AxisId, &Basis)| {
            (rooted(basis, basis, 0) * &self.functions.spaces[field][axis]).transpose() * values.cores[axis].tall()
        };
        let sum = Sum { factors: bases.iter().enumerate().map(factor).collect() };
        Ok(if form(self.options) == Form::Sum { Tensor::Sum(sum) } else { Tensor::Train((&sum).into()) })
    }

    /// Fresh points, at which a fit that is good only at its own shows.
    fn checks(&self) -> SampledLoss<'a> {
        let weights = self.descent.weights(&self.functions, &self.fields, &self.sizes());
        self.descent.pool(&self.functions, &self.fields, &weights, CHECKS)
    }

    /// More points, terms or degrees.
    fn grow(&mut self) {
        let (is_poor, is_gross) = (self.poor_rounds > 0, self.residual > GROSS);
        if is_poor {
            self.descent.enlarge();
        }
        let coarse = if is_gross && !is_poor { Vec::new() } else { self.coarse_axes(&self.checks(), self.residual) };
        if coarse.is_empty() || is_poor || is_gross {
            self.add_term(self.residual);
        }
        self.refine(&coarse);
    }

    /// The size that each field's error is relative to.
    fn sizes(&self) -> Vec<f64> {
        let norms = self.fields.iter().map(Tensor::norm).collect();
        let norms = statement::shared_by_parts(self.descent.equations.system.problem, norms);
        norms.into_iter().map(|norm| if norm.is_normal() { norm } else { 1.0 }).collect()
    }

    fn minimize(&mut self, goal: Stopping) {
        let axes: Vec<AxisId> = (0..self.functions.bases.len()).collect();
        let (sizes, runs) = (self.sizes(), Run::all(&self.fields, &axes, |_| 0));
        self.descent.minimize(&self.functions, &mut self.fields, &sizes, &runs, goal);
    }

    /// The axes whose highest frequency weighs in the residual, and whose degree may still rise.
    fn coarse_axes(&self, checks: &SampledLoss, residual: f64) -> Vec<AxisId> {
        let is_coarse = |&axis: &AxisId| {
            let mut chopped = self.functions.clone();
            for (spaces, (_, span)) in
                (0..self.fields.len()).flat_map(|it| self.functions.bases[axis].spans().map(move |span| (it, span)))
            {
                chopped.spaces[spaces][axis].subrows_mut(span.end - 2, 2).fill(0.0);
            }
            let again = checks.blocks.iter().map(|it| (it.residual, it.points.clone()));
            let mut change = SampledLoss::new(&chopped, again).residual(&self.fields);
            linalg::add_scaled(&mut change, -1.0, &checks.residual(&self.fields));
            linalg::norm(&change) > TAIL_SHARE * residual
        };
        let has_room = |&axis: &AxisId| {
            self.options.degree.is_none() && self.functions.bases[axis].pieces.iter().all(|it| it.degree < MOST_DEGREE)
        };
        let axes = (0..self.functions.bases.len()).take_while(|_| !self.descent.control.stopped());
        axes.filter(has_room).filter(is_coarse).collect()
    }

    fn refine(&mut self, axes: &[AxisId]) {
        let mut bases = self.functions.bases.clone();
        for &axis in axes {
            bases[axis]
                .pieces
                .iter_mut()
                .for_each(|it| *it = self.options.at_degree(it, it.degree + 1 + it.degree / 4));
        }
        self.move_to(bases);
    }

    fn move_to(&mut self, bases: Vec<Basis>) {
        let axes: Vec<AxisId> = (0..bases.len()).filter(|&axis| bases[axis] != self.functions.bases[axis]).collect();
        let finer = orthonormal(self.descent.equations.system, bases);
        for (field, tensor) in self.fields.iter_mut().enumerate() {
            for &axis in &axes {
                let [new, old] = [&finer, &self.functions]
                    .map(|it| rooted(&finer.bases[axis], &it.bases[axis], 0) * &it.spaces[field][axis]);
                *tensor = tensor.clone().map_axis(axis, (new.transpose() * old).as_ref());
            }
        }
        self.functions = finer;
    }

    /// Adds a random smooth product with no amplitude yet, unless the rank is fixed and reached.
    fn add_term(&mut self, residual: f64) {
        let (mut random, most) = (self.descent.random.borrow_mut(), self.options.rank.unwrap_or(usize::MAX));
        for tensor in self.fields.iter_mut().filter(|tensor| tensor.rank() < most) {
            let factor = |(axis, size): (AxisId, usize)| {
                let noise =
                    Matrix::from_fn(size, 1, |k, _| f64::from(k == 0) + (random.f64() - 0.5) / (1 + k * k / 8) as f64);
                (&noise * if axis == 0 { 0.0 } else { noise.norm_l2().recip() }).col_as_slice(0).to_vec()
            };
            let term: Vec<Vec<f64>> = tensor.sizes().into_iter().enumerate().map(factor).collect();
            match tensor {
                Tensor::Sum(sum) => {
                    sum.normalize(0);
                    sum.push(&term);
                }
                Tensor::Train(train) => {
                    *train =
                        train.reversed().rounded(ROUNDED * residual.min(1.0)).reversed().plus(&Train::product(term));
                }
                Tensor::Packed(_) => unreachable!("parameters are factors"),
            }
        }
    }

    fn stalled(&self) -> Diagnostic {
        let (rank, least) = (self.fields.iter().map(Tensor::rank).max().unwrap_or(0), self.least);
        let message = |name: &str| format!("the residual of {name} stays at {least:.1e}, at ranks up to {rank}");
        diagnose::about(&self.descent.equations.system.statement, 0, message)
            .hint("raise `--tol`, or leave out `--optimizer anagram` and any fixed rank or degree")
    }
}
