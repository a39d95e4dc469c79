//! The climb from level to level.

use super::energy::Newton;
use super::estimate::Rung;
use super::level::{Found, Level};
use super::refine::{self, Spectrum};
use super::setup::{self, FIRST_ACCURACY, Setup};
use super::statement::{Energy, Statement, Task};
use super::{equations, modes, span, stability};
use crate::basis::Basis;
use crate::diagnostic::Diagnostic;
use crate::model::Solution;
use crate::problem::{FieldKind, Problem};
use crate::solve::{Control, Form, Obstacle, Optimizer, Options, Outcome, Progress};
use crate::tensor::Train;

/// The most that the accuracy rises from one level to the next.
const LARGEST_STRIDE: f64 = 1e-4;
/// The least, so that the change between two levels shows the error of the first.
const LEAST_STRIDE: f64 = 0.25;
const FINEST_ACCURACY: f64 = 3e-15;
const LARGEST_RANK: usize = 400;
/// Levels in a row that may fail to halve the estimate once the solution has taken shape.
const PATIENCE: usize = 3;
const LEVELS: usize = 40;

struct Ladder<'a> {
    problem: &'a Problem,
    options: &'a Options,
    control: &'a Control,
    setup: &'a Setup,
    statement: &'a Statement,
    /// The energy to minimise, while it proves to be one.
    energy: Option<&'a Energy>,
    tolerance: f64,
    evaluations: usize,
}

/// The level to return if no better one comes.
struct Best {
    solutions: Vec<Solution>,
    estimate: f64,
    residual: f64,
    obstacle: Diagnostic,
    is_out_of_rank: bool,
}

/// Solves `problem` with tensor trains, to the tolerance or as far as it can.
pub fn solve(problem: &Problem, options: &Options, control: &Control) -> Result<Outcome, Diagnostic> {
    let setup = &Setup::new(problem, options, control)?;
    let (statement, tolerance) = (&setup.statement, options.tolerance(problem));
    let energy = if let Task::Energy(energy) = &statement.task { Some(energy) } else { setup.energy.as_ref() };
    // At a coarse level, the basis itself can hold a front in place that the objective leaves free.
    let sought =
        if energy.is_some_and(|energy| !energy.is_quadratic) { tolerance.min(FIRST_ACCURACY) } else { tolerance };
    let mut ladder = Ladder { problem, options, control, setup, statement, energy, tolerance: sought, evaluations: 0 };
    let Best { solutions, estimate, residual, obstacle, is_out_of_rank } = ladder.climb()?;
    let obstacle = if control.stopped() && !is_out_of_rank { Obstacle::Stopped } else { Obstacle::Cause(obstacle) };
    Ok(Outcome {
        modes: solutions,
        estimate,
        residual,
        obstacle: (estimate > tolerance).then_some(obstacle),
        form: Form::Train,
        optimizer: Optimizer::Newton,
        evaluations: ladder.evaluations,
        misfit: None,
        standard_errors: Vec::new(),
    })
}

impl<'a> Ladder<'a> {
    /// The accuracy of the fields that should meet the tolerance. An eigenvalue's error is about its square, but
    /// in one or two axes accurate modes cost little more.
    fn goal(&self) -> f64 {
        let squares = self.setup.eigenvalue.is_some() && self.problem.axes.len() > 2 && self.problem.reports.is_empty();
        if squares { self.tolerance.sqrt() } else { self.tolerance / 2.0 }
    }

    fn climb(&mut self) -> Result<Best, Diagnostic> {
        let (mut bases, mut accuracy) = (self.setup.bases.clone(), (100.0 * self.goal()).clamp(FIRST_ACCURACY, 1e-2));
        let (mut last, mut best): (Option<(Rung, f64)>, Option<Best>) = (None, None);
        let (mut failures, mut sensitivity) = (0, None);
        for count in 0.. {
            let mut level =
                Level::new(self.statement, &bases, accuracy, self.options.rank.unwrap_or(LARGEST_RANK), self.control)?;
            let rung = self.solve_level(&mut level, last.as_ref().map(|(rung, _)| rung), count)?;
            let (mut change, mut estimate, mut is_stuck) = (f64::INFINITY, f64::INFINITY, false);
            if let Some((last, last_change)) = last.as_ref().filter(|_| !self.control.stopped()) {
                let stopped = &|| self.control.stopped();
                change = rung.estimate(last, self.problem, self.tolerance, self.options.degree.is_some(), stopped)?;
                // With a jump that no cut follows, errors fall erratically, and one small change may be luck.
                estimate = if self.setup.is_rough { change.max(*last_change) } else { change };
                estimate *= if self.setup.is_rough || self.setup.has_rough_start { 2.0 } else { 1.0 };
                is_stuck = rung.is_stuck(last, self.tolerance);
            }
            let least = best.as_ref().map_or(f64::INFINITY, |best| best.estimate);
            let is_forming = estimate == f64::INFINITY && count < 2 || rung.tail() > 1e-3 && !is_stuck;
            failures = if estimate < least / 2.0 || is_forming { 0 } else { failures + 1 };
            // A field with a large offset, or a sensitive report, magnifies what truncation drops.
            let dropped = last.as_ref().map(|(last, _)| last.accuracy.max(last.tail())).filter(|_| change.is_finite());
            accuracy = self.next_accuracy(&rung, dropped.map_or(1.0, |dropped| (change / dropped).max(1.0)));
            bases = self.refined(&rung, accuracy, is_stuck);
            let is_out_of_rank = rung.found.discarded.max(rung.shortfall) > 2.0 * self.goal();
            let is_exhausted = is_out_of_rank
                || rung.found.is_flat
                || setup::too_fine(&bases, 1).is_some()
                || failures >= PATIENCE
                || count >= LEVELS;
            let mut is_last = estimate <= self.tolerance || (is_exhausted && count > 0) || rung.shortfall > 0.1;
            if let (Task::Equations(equations), true) =
                (&self.statement.task, rung.is_least_squares && !self.control.stopped())
            {
                // Once early, so that an ill-posed problem is soon refused, and again if that can have changed.
                let is_known = sensitivity == Some(0.0) && equations.iter().all(|equation| equation.is_linear);
                if (is_last && !is_known) || (count == 1 && equations.iter().all(|equation| equation.is_linear)) {
                    let factor =
                        *sensitivity.insert(stability::sensitivity(&mut level, self.problem, equations, &rung.found)?);
                    is_last |= factor == f64::INFINITY;
                    estimate = estimate.max(if is_last { factor * rung.found.residual.max(f64::EPSILON) } else { 0.0 });
                }
            }
            self.evaluations += level.evaluations;
            let is_stopped = self.control.stopped();
            if estimate.is_finite() {
                self.control.report(Progress { stage: "sweeping", time: None, estimate: Some(estimate) });
            }
            let obstacle = match sensitivity {
                Some(factor) if factor * f64::EPSILON > self.tolerance / 1e3 => {
                    Diagnostic::new("the problem magnifies rounding errors beyond the tolerance")
                        .hint("it may grow very fast, or be near a resonance")
                }
                _ => rung.obstacle(self.problem, self.goal(), is_stuck),
            };
            let new = Best {
                solutions: rung.solutions.clone(),
                estimate,
                residual: rung.found.residual,
                obstacle,
                is_out_of_rank,
            };
            let kept = match best.take() {
                Some(old) if is_stopped && !is_out_of_rank && estimate > old.estimate / 2.0 => old,
                Some(old)
                    if estimate > old.estimate
                        && (is_stopped || (old.estimate < 0.1 && !is_stuck && !rung.found.is_flat)) =>
                {
                    Best { obstacle: new.obstacle, is_out_of_rank, ..old }
                }
                _ => new,
            };
            if is_last || is_stopped {
                return Ok(kept);
            }
            (last, best) = (Some((rung, change)), Some(kept));
        }
        unreachable!("the levels are counted")
    }

    fn solve_level(&mut self, level: &mut Level<'a>, last: Option<&Rung>, count: usize) -> Result<Rung, Diagnostic> {
        let (lines, modes) = (level.assembly.lines.clone(), self.options.modes.unwrap_or(1));
        let kinds: Vec<FieldKind> =
            self.statement.formulation.problem.fields[..level.fields()].iter().map(|field| field.kind).collect();
        let start = match (last, &self.statement.task) {
            (Some(last), _) => last.found.modes.iter().map(|fields| level.transferred(&last.lines, fields)).collect(),
            (None, Task::Modes(_)) => {
                modes::start(level, modes * if kinds.contains(&FieldKind::RealPart) { 2 } else { 1 })
            }
            (None, Task::Equations(equations)) => vec![span::start(level, self.problem, equations)?],
            (None, Task::Energy(_)) => vec![level.guesses()?],
        };
        let multipliers = last.map(|last| level.transferred(&last.lines, &last.found.multipliers)).unwrap_or_default();
        let mut found = self.run(level, &start, &multipliers, count)?;
        // A nonlinear fit may settle on a wrong branch, which only its residual shows.
        let is_linear = matches!(&self.statement.task, Task::Equations(all) if all.iter().all(|each| each.is_linear));
        if self.setup.has_rough_start && is_linear {
            found.violation = 0.0;
        }
        let trains = found.modes.iter().flat_map(|fields| fields.iter().zip(&found.floors));
        let spectra = refine::spectra(&lines, trains.map(|(train, floor)| (train, train.norm().max(*floor))));
        let solution = |mode: usize| {
            // The lift and the free part may cancel to a lower rank.
            let fields: Vec<Train> =
                found.modes[mode].iter().map(|field| field.rounded(level.accuracy / 8.0)).collect();
            setup::solution(&lines, &fields, self.setup.eigenvalue.map(|place| (place, found.eigenvalues[mode])))
        };
        let solutions = modes::distinct(&found, &kinds, modes).into_iter().map(solution).collect();
        let shortfall =
            Some(level.assembly.shortfall).filter(|&error| error > (30.0 * level.assembly.accuracy).max(1e-13));
        let is_least_squares = self.energy.is_none() && self.setup.eigenvalue.is_none();
        Ok(Rung {
            lines,
            accuracy: level.accuracy,
            found,
            solutions,
            spectra,
            shortfall: shortfall.unwrap_or(0.0),
            is_least_squares,
        })
    }

    fn run(
        &mut self,
        level: &mut Level<'a>,
        start: &[Vec<Train>],
        multipliers: &[Train],
        count: usize,
    ) -> Result<Found, Diagnostic> {
        // A quadratic's Hessian is the same at every level, and the second resolves it well enough.
        let minimize = |level: &mut Level<'a>, energy: &'a Energy| {
            Newton::new(level, energy, &start[0], multipliers)?.minimize(count == 1 || !energy.is_quadratic)
        };
        match &self.statement.task {
            Task::Modes(pencil) => modes::solve(level, pencil, start),
            Task::Energy(energy) => minimize(level, energy),
            Task::Equations(equations) => self.energy.and_then(|energy| minimize(level, energy).ok()).map_or_else(
                // Least squares takes what is not definite, and finds any other fault again.
                || {
                    self.energy = None;
                    equations::solve(level, equations, &start[0], false)
                },
                Ok,
            ),
        }
    }

    fn next_accuracy(&self, rung: &Rung, magnification: f64) -> f64 {
        let goal = self.goal() / magnification.min(1e3);
        // Ranks are not raised far beyond what the degrees resolve, nor held back when the residual is already small.
        let reached = rung.tail().max(rung.accuracy.min(rung.found.residual));
        let wanted = Some(reached * LARGEST_STRIDE).filter(|&wanted| wanted > 50.0 * goal).unwrap_or(goal);
        let stride = if rung.tail() > rung.accuracy { 0.5 } else { LEAST_STRIDE };
        wanted.min(rung.accuracy * stride).max(self.goal() * 1e-4).max(FINEST_ACCURACY)
    }

    fn refined(&self, rung: &Rung, accuracy: f64, is_stuck: bool) -> Vec<Basis> {
        let bases = rung.lines.iter().map(|line| &line.basis);
        if self.options.degree.is_some() {
            return bases.cloned().collect();
        }
        let target = (accuracy / (rung.lines.len() as f64).sqrt()).max(f64::EPSILON * 4.0);
        let basis = |(axis, (basis, spectra)): (usize, (&Basis, &Vec<Spectrum>))| {
            // Rounding errors grow like the highest derivative across the narrowest piece.
            let order = self.statement.order(axis);
            let narrowest = basis.length() * 1e-9f64.powf((order.max(1) as f64).recip());
            let is_slow = self.setup.is_rough || (self.setup.has_rough_start && self.problem.time() != Some(axis));
            let boost = if is_stuck || is_slow { 1.5 } else { 1.1 };
            let pieces = basis.pieces.iter().zip(spectra);
            Basis {
                pieces: pieces
                    .flat_map(|(piece, spectrum)| spectrum.refined(piece, target, boost, narrowest))
                    .collect(),
            }
        };
        bases.zip(&rung.spectra).enumerate().map(basis).collect()
    }
}
