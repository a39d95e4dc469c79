//! Equations that are no polynomials, or data that do not separate, in many axes: ranks and degrees grow until
//! the residual at fresh points bounds the error by the tolerance.

use super::descent::{Descent, Goal};
use super::estimate::{self, CHECKS};
use super::parameters::{orthonormal, rooted};
use crate::basis::Basis;
use crate::diagnostic::Diagnostic;
use crate::expr::{AxisId, FieldId};
use crate::linalg::{self, Matrix};
use crate::loss::sampled::{Functions, Run, SampledLoss};
use crate::model::Solution;
use crate::problem::FieldKind;
use crate::project::cross::{self, Pointwise};
use crate::solve::{Form, Obstacle, Optimizer, Options, Outcome, Progress};
use crate::tensor::{Sum, Tensor, Train};
use crate::{query, rewrite};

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

struct Growth<'a> {
    descent: &'a Descent<'a>,
    options: &'a Options,
    functions: Functions,
    fields: Vec<Tensor>,
}

pub fn solve(descent: &Descent, options: &Options) -> Result<Outcome, Diagnostic> {
    let (problem, control) = (descent.equations.system.problem, descent.control);
    let (tolerance, mut growth) = (options.tolerance(problem), Growth::new(descent, options)?);
    let mut best = Outcome {
        modes: vec![growth.solution()],
        estimate: f64::INFINITY,
        residual: f64::INFINITY,
        obstacle: None,
        form: form(options),
        optimizer: Optimizer::Anagram,
        evaluations: 0,
        misfit: None,
        standard_errors: Vec::new(),
    };
    let (mut reduction, mut poor_rounds) = (tolerance / 100.0, 0);
    let obstacle = loop {
        growth.minimize(Goal { reduction, sweeps: SWEEPS, most_steps: MOST_STEPS });
        let (Growth { functions, fields, .. }, sizes) = (&growth, growth.sizes());
        let weights = descent.weights(functions, fields, &sizes);
        let checks = descent.pool(functions, fields, &weights, CHECKS);
        let residual = linalg::norm(&checks.residual(fields));
        let (solution, bound) = match estimate::amplification(descent, functions, fields, &sizes, &weights) {
            None => break Some(Obstacle::Stopped),
            Some(amplification) => (growth.solution(), amplification.map(|it| (it * residual).max(f64::EPSILON))),
        };
        let doubt = bound.as_ref().err().cloned().or_else(|| estimate::missing_condition(&descent.equations));
        let mut estimate = bound.ok().filter(|_| doubt.is_none() && residual.is_finite()).unwrap_or(f64::INFINITY);
        // A report can be far more sensitive than the fields, so it must also agree with the last fit's.
        if !problem.reports.is_empty() && estimate.is_finite() {
            let reports = query::distance(problem, &best.modes[0], &solution, &|| control.stopped())?.reports;
            estimate = reports.iter().map(|(gap, _)| gap.relative(tolerance)).fold(estimate, f64::max);
        }
        control.report(Progress { stage: "fitting at points", time: None, estimate: Some(estimate) });
        poor_rounds = if residual < POOR * best.residual { 0 } else { poor_rounds + 1 };
        if residual < best.residual || estimate <= tolerance {
            best = Outcome { modes: vec![solution], estimate, residual, ..best };
        }
        match doubt {
            _ if estimate <= tolerance => break None,
            Some(cause) if residual <= tolerance || poor_rounds > 0 => break Some(Obstacle::Cause(cause)),
            _ if poor_rounds == PATIENCE => break Some(Obstacle::Cause(growth.stalled(best.residual))),
            _ => reduction = (tolerance / estimate / 10.0).min(0.01),
        }
        if poor_rounds > 0 {
            descent.enlarge();
        }
        let coarse =
            if residual > GROSS && poor_rounds == 0 { Vec::new() } else { growth.coarse_axes(&checks, residual) };
        if coarse.is_empty() || poor_rounds > 0 || residual > GROSS {
            growth.add_term(residual);
        }
        growth.refine(&coarse);
    };
    Ok(Outcome { obstacle, ..best })
}

fn form(options: &Options) -> Form {
    options.form.unwrap_or(if options.rank.is_some() { Form::Sum } else { Form::Train })
}

impl<'a> Growth<'a> {
    fn new(descent: &'a Descent, options: &'a Options) -> Result<Self, Diagnostic> {
        let system = descent.equations.system;
        let mut bases = system.first_bases();
        for (axis, piece) in
            bases.iter_mut().enumerate().flat_map(|(id, it)| it.pieces.iter_mut().map(move |it| (id, it)))
        {
            *piece = options.at_degree(piece, options.degree.unwrap_or(piece.degree).max(system.least_degree(axis)));
        }
        let mut growth = Self { descent, options, functions: orthonormal(system, bases), fields: Vec::new() };
        // Zero is outside the domain of a logarithm or a quotient.
        for value in [0.0, 1.0] {
            growth.fields =
                (0..system.orders.len()).map(|field| growth.start(field, value)).collect::<Result<_, _>>()?;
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
        let (declared, mut graph) = (&system.problem.fields[field], system.graph.clone());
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

    fn solution(&self) -> Solution {
        Solution { windows: vec![self.functions.state(&self.fields)] }
    }

    /// The size that each field's error is relative to.
    fn sizes(&self) -> Vec<f64> {
        let mut norms: Vec<f64> = self.fields.iter().map(|field| field.to_train().norm()).collect();
        let declared = &self.descent.equations.system.problem.fields;
        for field in (0..norms.len()).filter(|&field| declared[field].kind == FieldKind::RealPart) {
            let both = norms[field].hypot(norms[field + 1]);
            norms[field..field + 2].fill(both);
        }
        norms.into_iter().map(|norm| if norm.is_normal() { norm } else { 1.0 }).collect()
    }

    fn minimize(&mut self, goal: Goal) {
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
        let finer = orthonormal(self.descent.equations.system, bases);
        for (field, tensor) in self.fields.iter_mut().enumerate() {
            for &axis in axes {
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
            }
        }
    }

    fn stalled(&self, residual: f64) -> Diagnostic {
        let rank = self.fields.iter().map(Tensor::rank).max().unwrap_or(0);
        Diagnostic::new(format!("the residual stays at {residual:.1e}, at ranks up to {rank}"))
            .hint("raise `--tol`, or leave out `--optimizer anagram` and any fixed rank or degree")
    }
}
