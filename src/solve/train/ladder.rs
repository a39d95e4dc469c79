//! The climb from level to level, and the estimate of the error.

use super::energy::Newton;
use super::level::{Found, Level};
use super::refine::{self, Spectrum};
use super::statement::{Statement, Task};
use super::{equations, modes};
use crate::basis::Basis;
use crate::diagnostic::Diagnostic;
use crate::linalg::{Matrix, multiply};
use crate::loss::train::Line;
use crate::model::{Solution, State};
use crate::problem::{FieldKind, Problem};
use crate::solve::{Control, Form, Obstacle, Optimizer, Options, Outcome, Progress};
use crate::tensor::{Tensor, Train};
use crate::{project, query};
use std::rc::Rc;

/// The first level's accuracy, and the most that it rises from one level to the next.
const FIRST_ACCURACY: f64 = 1e-3;
const LARGEST_STRIDE: f64 = 1e-4;
/// The least rise, so that the change between two levels shows the error of the first.
const LEAST_STRIDE: f64 = 0.2;
const FINEST_ACCURACY: f64 = 3e-15;
const LARGEST_RANK: usize = 400;
/// The most coefficients along an axis: of a problem with one axis, and of any other.
const LARGEST_SIZES: [usize; 2] = [1500, 450];
const LARGEST_MODES: usize = 200;
/// Levels in a row that may fail to halve the estimate once the solution has taken shape.
const PATIENCE: usize = 3;

/// One level's result.
struct Rung {
    lines: Vec<Rc<Line>>,
    found: Found,
    solutions: Vec<Solution>,
    spectra: Vec<Vec<Spectrum>>,
    /// The relative size of the highest degrees, and of what data of too high a rank lost.
    tail: f64,
    shortfall: f64,
    estimate: f64,
}

pub struct Ladder<'a> {
    problem: &'a Problem,
    options: &'a Options,
    control: &'a Control,
    pub statement: Statement,
    pub bases: Vec<Basis>,
    tolerance: f64,
    evaluations: usize,
}

/// Solves `problem` with tensor trains, to the tolerance or as far as it can.
pub fn solve(problem: &Problem, options: &Options, control: &Control) -> Result<Outcome, Diagnostic> {
    Ladder::new(problem, options, control)?.climb()
}

impl<'a> Ladder<'a> {
    pub fn new(problem: &'a Problem, options: &'a Options, control: &'a Control) -> Result<Self, Diagnostic> {
        if let Some(observations) = problem.observations.first() {
            return Err(Diagnostic::new("`observe` is not supported with shared factors").at(observations.span));
        }
        let count = options.modes.unwrap_or(1);
        if !(1..=LARGEST_MODES).contains(&count) {
            return Err(Diagnostic::new(format!("the number of modes must be from 1 to {LARGEST_MODES}")));
        }
        let tolerance = options.tolerance(problem);
        let project::Survey { mut bases, breaks, .. } =
            project::survey(&mut problem.graph.clone(), problem, tolerance)?;
        let statement = Statement::new(problem, &breaks)?;
        let for_modes = (count as f64).powf((bases.len() as f64).recip()) as usize;
        for (axis, basis) in bases.iter_mut().enumerate() {
            let order = statement.formulation.orders.iter().map(|orders| orders[axis]).max().unwrap_or(0);
            let conditions = statement.conditions.iter().filter(|condition| condition.axis == axis).count();
            for piece in &mut basis.pieces {
                let least = if piece.is_periodic() || order == 0 { 1 } else { 4 + order } + for_modes;
                let degree = options.degree.unwrap_or(piece.degree.max(least));
                *piece = piece.with_degree(degree.max(order).max(conditions).max(for_modes));
            }
        }
        Ok(Self { problem, options, control, statement, bases, tolerance, evaluations: 0 })
    }

    /// The accuracy of the fields that should meet the tolerance. An eigenvalue's error is about its square.
    fn goal(&self) -> f64 {
        let squares =
            matches!(self.statement.task, Task::Modes(_)) && self.bases.len() > 2 && self.problem.reports.is_empty();
        if squares { self.tolerance.sqrt() / 10.0 } else { self.tolerance / 4.0 }
    }

    fn climb(mut self) -> Result<Outcome, Diagnostic> {
        let mut accuracy = FIRST_ACCURACY.max(self.goal()).min(1e-2);
        let (mut last, mut best): (Option<Rung>, Option<(Vec<Solution>, f64, f64)>) = (None, None);
        let mut failures = 0;
        loop {
            let rank = self.options.rank.unwrap_or(LARGEST_RANK);
            let mut level = Level::new(&self.statement, &self.bases, accuracy, rank, self.control)?;
            let mut rung = self.solve_level(&mut level, last.as_ref())?;
            let is_stopped = self.control.stopped();
            let mut is_stuck = false;
            if let Some(last) = last.as_ref().filter(|_| !is_stopped) {
                (rung.estimate, is_stuck) = self.estimate(last, &rung, accuracy)?;
                self.control.report(Progress { stage: "sweeping", time: None, estimate: Some(rung.estimate) });
            }
            if std::env::var("TRACE").is_ok() {
                eprintln!(
                    "acc {accuracy:.1e} deg {:?} rank {} res {:.1e} noise {:.0e} tail {:.1e} change {:.1e} disc {:.1e} short {:.1e} est {:.1e} {:?}",
                    self.bases
                        .iter()
                        .take(10)
                        .map(|b| b.pieces.iter().map(|p| p.degree).collect::<Vec<_>>())
                        .collect::<Vec<_>>(),
                    rung.found.modes[0][0].rank(),
                    rung.found.residual,
                    rung.found.noise,
                    rung.tail,
                    rung.found.change,
                    rung.found.discarded,
                    rung.shortfall,
                    rung.estimate,
                    rung.found.eigenvalues
                );
            } //TRACE
            let least = best.as_ref().map_or(f64::INFINITY, |best| best.1);
            let is_forming = rung.tail > 1e-3 && !is_stuck;
            failures = if rung.estimate < least / 2.0 || is_forming || last.is_none() { 0 } else { failures + 1 };
            let bases = self.refined(&rung, self.next_accuracy(accuracy, &rung), is_stuck);
            let is_full = bases.iter().any(|basis| basis.size() > LARGEST_SIZES[usize::from(bases.len() > 1)]);
            let is_out_of_rank = last.is_some() && rung.found.discarded.max(rung.shortfall) > self.goal() * 4.0;
            let is_last = rung.estimate <= self.tolerance
                || failures >= PATIENCE
                || (is_full && last.is_some())
                || is_out_of_rank;
            if let (Task::Equations(equations), true) = (&self.statement.task, is_last && !is_stopped) {
                rung.estimate = rung.estimate.max(equations::sensitivity(&mut level, equations, &rung.found)?);
            }
            self.evaluations += level.evaluations;
            if best.is_none() || (!is_stopped && (rung.estimate <= least || least > 0.1 || least <= self.tolerance)) {
                best = Some((rung.solutions.clone(), rung.estimate, rung.found.residual));
            }
            if let Some((modes, estimate, residual)) = best.take_if(|_| is_last || is_stopped) {
                let cause = || {
                    if self.control.stopped() {
                        Obstacle::Stopped
                    } else {
                        Obstacle::Cause(self.cause(&rung, is_stuck))
                    }
                };
                return Ok(Outcome {
                    modes,
                    estimate,
                    residual,
                    obstacle: (estimate > self.tolerance).then(cause),
                    form: Form::Train,
                    optimizer: Optimizer::Newton,
                    evaluations: self.evaluations,
                    misfit: None,
                    standard_errors: Vec::new(),
                });
            }
            (accuracy, self.bases) = (self.next_accuracy(accuracy, &rung), bases);
            last = Some(rung);
        }
    }

    fn solve_level(&self, level: &mut Level, last: Option<&Rung>) -> Result<Rung, Diagnostic> {
        let lines = level.assembly.lines.clone();
        let start = match (last, &self.statement.task) {
            (Some(last), _) => transferred(last, &lines),
            (None, Task::Modes(_)) => {
                let copies = 1 + usize::from(self.problem.fields.iter().any(|field| field.kind == FieldKind::RealPart));
                modes::start(level, copies * self.options.modes.unwrap_or(1))
            }
            (None, _) => vec![level.guesses()?],
        };
        let found = match &level.statement.task {
            Task::Equations(equations) => equations::solve(level, equations, &start[0])?,
            Task::Energy(energy) => Newton::new(level, energy, &start[0])?.minimize()?,
            Task::Modes(pencil) => modes::solve(level, pencil, &start)?,
        };
        let trains = found.modes.iter().flat_map(|fields| fields.iter().zip(&found.floors));
        let spectra = refine::spectra(&self.bases, trains.map(|(train, floor)| (train, train.norm().max(*floor))));
        let tail = spectra.iter().flatten().map(Spectrum::tail).fold(0.0, f64::hypot);
        let shortfall = if level.assembly.shortfall > level.accuracy { level.assembly.shortfall } else { 0.0 };
        Ok(Rung {
            solutions: self.solutions(&found, &lines),
            lines,
            found,
            spectra,
            tail,
            shortfall,
            estimate: f64::INFINITY,
        })
    }

    fn solutions(&self, found: &Found, lines: &[Rc<Line>]) -> Vec<Solution> {
        let eigenvalue = self.problem.fields.iter().position(|field| field.kind == FieldKind::Eigenvalue);
        // A mode's square has the integral 1, so each axis takes its share of the volume.
        let scale = |line: &Line| if eigenvalue.is_some() { line.basis.length().sqrt().recip() } else { 1.0 };
        let matrices: Vec<Matrix> = lines.iter().map(|line| scale(line) * &line.to_basis).collect();
        let solution = |mode: usize| {
            let mut fields: Vec<Tensor> =
                found.modes[mode].iter().map(|train| train.map_axes(&matrices).into()).collect();
            if let Some(place) = eigenvalue {
                fields.insert(place, Tensor::constant(found.eigenvalues[mode], self.bases.iter().map(Basis::one)));
            }
            Solution { windows: vec![State { bases: self.bases.clone(), fields }] }
        };
        let kinds: Vec<FieldKind> = self.statement.formulation.problem.fields.iter().map(|field| field.kind).collect();
        let count = if eigenvalue.is_some() { self.options.modes.unwrap_or(1) } else { 1 };
        modes::distinct(found, &kinds[..found.modes[0].len()], count).into_iter().map(solution).collect()
    }

    /// The error of `rung`, and whether its residual has stopped falling.
    fn estimate(&self, last: &Rung, rung: &Rung, accuracy: f64) -> Result<(f64, bool), Diagnostic> {
        let (old, new) = (&last.found, &rung.found);
        let distance = || query::distance(self.problem, &last.solutions[0], &rung.solutions[0]);
        // What the iteration, the limit on rank or a fixed degree leaves is the same at both levels.
        let mut unseen =
            new.change.max(new.discarded).max(if self.options.degree.is_some() { 10.0 * rung.tail } else { 0.0 });
        let change = if new.eigenvalues.is_empty() {
            distance()?.largest(self.tolerance)
        } else {
            let relative = |(old, new): (&f64, &f64)| {
                let is_zero = new.abs() < 1e-9 * rung.found.eigenvalue_scale;
                (new - old).abs() / if is_zero { rung.found.eigenvalue_scale } else { new.abs() }
            };
            let reports = if self.problem.reports.is_empty() { Vec::new() } else { distance()?.reports };
            unseen = (unseen * unseen).max(new.residual);
            let reports = reports.iter().map(|(gap, _)| gap.relative(self.tolerance));
            old.eigenvalues.iter().zip(&new.eigenvalues).map(relative).chain(reports).fold(0.0, f64::max)
        };
        // If errors fall like residuals, by `ratio` a level, the changes still to come add up to this multiple.
        let has_residual = new.residual > 30.0 * new.noise.max(f64::EPSILON);
        let ratio = match self.statement.task {
            Task::Equations(_) if has_residual => new.residual / old.residual,
            Task::Energy(_) | Task::Modes(_) if rung.tail > accuracy => rung.tail / last.tail,
            _ => 0.0,
        };
        let to_come = (ratio.min(0.9) / (1.0 - ratio.min(0.9))).max(1.0);
        let is_stuck = has_residual && new.residual > 0.9 * old.residual && new.residual > self.tolerance;
        let estimate =
            (change * to_come).max(unseen).max(rung.shortfall).max(if is_stuck { new.residual } else { 0.0 });
        Ok((if estimate.is_nan() { f64::INFINITY } else { estimate.max(f64::EPSILON) }, is_stuck))
    }

    fn next_accuracy(&self, accuracy: f64, rung: &Rung) -> f64 {
        // Ranks are not raised far beyond what the degrees resolve, nor held back when the residual is already small.
        let reached = rung.tail.max(if matches!(self.statement.task, Task::Equations(_)) {
            accuracy.min(rung.found.residual)
        } else {
            accuracy
        });
        let next = (reached * LARGEST_STRIDE)
            .max(self.goal())
            .min(accuracy * if rung.tail > accuracy { 0.5 } else { LEAST_STRIDE });
        next.max(self.goal() * 1e-3).max(FINEST_ACCURACY)
    }

    fn refined(&self, rung: &Rung, accuracy: f64, is_stuck: bool) -> Vec<Basis> {
        if self.options.degree.is_some() {
            return self.bases.clone();
        }
        let target = (accuracy / (2.0 * (self.bases.len() as f64).sqrt())).max(f64::EPSILON * 4.0);
        let basis = |(axis, (basis, spectra)): (usize, (&Basis, &Vec<Spectrum>))| {
            // Rounding errors grow like the highest derivative across the narrowest piece.
            let order = self.statement.formulation.orders.iter().map(|orders| orders[axis]).max().unwrap_or(0);
            let narrowest = basis.length() * 1e-9f64.powf((order.max(1) as f64).recip());
            let boost = if is_stuck {
                1.5
            } else if order == 0 {
                1.0
            } else {
                1.12
            };
            Basis {
                pieces: basis
                    .pieces
                    .iter()
                    .zip(spectra)
                    .flat_map(|(piece, each)| each.refined(piece, target, boost, narrowest))
                    .collect(),
            }
        };
        self.bases.iter().zip(&rung.spectra).enumerate().map(basis).collect()
    }

    fn cause(&self, rung: &Rung, is_stuck: bool) -> Diagnostic {
        let found = &rung.found;
        let rank = found.modes.iter().flatten().map(Train::rank).max().unwrap_or(1);
        let tails = rung.spectra.iter().map(|pieces| pieces.iter().map(Spectrum::tail).fold(0.0, f64::max));
        let (roughest, _) = tails.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((0, 0.0));
        let axis = &self.problem.axes[roughest];
        if rung.shortfall > found.discarded.max(self.goal()) {
            Diagnostic::new("the data need a higher rank than is within reach")
                .hint("a kink or a jump that is oblique to the axes has no low rank")
        } else if found.discarded > self.goal() {
            let hint = "declare axes that interact strongly next to each other, or ask for a larger tolerance";
            Diagnostic::new(format!("the solution needs a higher rank than the {rank} that is within reach")).hint(hint)
        } else if !found.eigenvalues.is_empty() && found.residual > 0.0 {
            Diagnostic::new("the lowest eigenvalues are not real")
        } else if is_stuck && rung.tail < 1e-6 * found.residual.sqrt() {
            Diagnostic::new("the residual does not fall, so there may be no solution")
                .hint("conditions may conflict, or be too many")
        } else if rung.tail > self.goal().max(1e-13) {
            let hint = "data that disagree where two faces meet, a singularity or a blow-up would cause this";
            Diagnostic::new(format!("the solution is too rough along `{}` to be resolved", axis.name))
                .at(axis.span)
                .hint(hint)
        } else if found.change > 1e-11 {
            Diagnostic::new("the iteration did not settle").hint("a `guess` may help a nonlinear problem")
        } else {
            Diagnostic::new("rounding errors, magnified by the problem, are above the tolerance")
        }
    }
}

/// A level's modes in the coefficients of other lines.
fn transferred(rung: &Rung, lines: &[Rc<Line>]) -> Vec<Vec<Train>> {
    let transfer = |(old, new): (&Rc<Line>, &Rc<Line>)| {
        let values = old.values(&new.rule.nodes, 0);
        let weighted = Matrix::from_fn(values.nrows(), values.ncols(), |i, k| new.roots[i] * values[(i, k)]);
        multiply(new.weighted(0).transpose(), weighted.as_ref())
    };
    let matrices: Vec<Matrix> = rung.lines.iter().zip(lines).map(transfer).collect();
    rung.found.modes.iter().map(|fields| fields.iter().map(|train| train.map_axes(&matrices)).collect()).collect()
}
