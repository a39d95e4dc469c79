//! The climb from level to level.

mod method;
mod rung;
mod schedule;
mod spectrum;

use super::equations::stability;
use super::level::Level;
use super::setup::{self, FIRST_ACCURACY, Setup};
use super::statement::{Energy, Statement, Task};
use crate::diagnostic::Diagnostic;
use crate::model::Solution;
use crate::problem::Problem;
use crate::solve::{Control, Form, Obstacle, Optimizer, Options, Outcome, Progress};
use rung::Rung;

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
    fn climb(&mut self) -> Result<Best, Diagnostic> {
        let (mut bases, mut accuracy) = (self.setup.bases.clone(), (100.0 * self.goal()).clamp(FIRST_ACCURACY, 1e-2));
        let (mut last, mut best): (Option<(Rung, f64)>, Option<Best>) = (None, None);
        let (mut failures, mut sensitivity, mut magnification) = (0, None, 1.0);
        let largest_rank = self.options.rank.unwrap_or(LARGEST_RANK);
        for count in 0.. {
            let mut level =
                Level::magnifying(self.statement, &bases, [accuracy, magnification], largest_rank, self.control)?;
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
            bases = rung.found.waves.held(&self.refined(&rung, accuracy, is_stuck));
            let is_out_of_rank = rung.found.discarded.max(rung.shortfall) > 2.0 * self.goal();
            let is_exhausted = is_out_of_rank
                || rung.found.is_flat
                || setup::too_fine(&bases, 1).is_some()
                || failures >= PATIENCE
                || count >= LEVELS;
            let mut is_last = estimate <= self.tolerance || (is_exhausted && count > 0) || rung.shortfall > 0.1;
            if let Some(factor) = self.sensitivity(&mut level, &rung, sensitivity, [count == 1, is_last])? {
                sensitivity = Some(factor);
                is_last |= factor == f64::INFINITY;
                estimate = estimate.max(if is_last { factor * rung.found.residual.max(f64::EPSILON) } else { 0.0 });
            }
            self.evaluations += level.evaluations;
            magnification = level.magnification;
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

    /// The factor from the residual to the error, if this level measures it. That is once early, so that an
    /// ill-posed problem is soon refused, and again at the last level if it can have changed.
    fn sensitivity(
        &self,
        level: &mut Level,
        rung: &Rung,
        known: Option<f64>,
        [is_second, is_last]: [bool; 2],
    ) -> Result<Option<f64>, Diagnostic> {
        let Task::Equations(equations) = &self.statement.task else { return Ok(None) };
        let is_due = if self.statement.is_linear() { is_second || (is_last && known != Some(0.0)) } else { is_last };
        let is_measured = is_due && rung.is_least_squares && !self.control.stopped();
        is_measured.then(|| stability::sensitivity(level, self.problem, equations, &rung.found)).transpose()
    }
}
