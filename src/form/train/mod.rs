//! Shared factors: equations, energies and eigenproblems in any number of axes.
//!
//! Each level has higher degrees and a finer truncation of ranks than the last, which is its rival.
//!
//! | Module | Job |
//! | --- | --- |
//! | `stage` | One level of any kind of problem, and the bases of the next |
//! | `tracking` | The nodes and cuts that follow a narrow feature in a function of a field |
//! | `program`, `probe` | The loss as `compile` shows it, and the weakest function at any form's solution |
//! | `setup` | The first bases |
//! | `equations`, `energy`, `modes` | Each kind of problem, as linear problems |
//! | `ansatz` | The functions that the fields may be at one resolution |
//! | `sweep` | One linear problem, an axis at a time |
//! | `forms` | The statement as forms |

mod ansatz;
mod energy;
mod equations;
mod forms;
mod modes;
mod probe;
mod program;
mod setup;
mod stage;
mod sweep;
mod tracking;

pub use probe::weakest;
pub use program::compile;

use super::Options;
use crate::basis::{Basis, Spectrum};
use crate::diagnostic::Diagnostic;
use crate::loss::train::OUT_OF_DOMAIN;
use crate::policy::uniqueness::SUSPICIOUS;
use crate::policy::{self, Cause, Control, Discretization, Level, Obstacle, Outcome, Rival, Weakest, diagnose};
use crate::problem::Problem;
use crate::statement::Statement;
use ansatz::Ansatz;
use forms::{Energy, Task};
use setup::{FIRST_ACCURACY, Setup};
use stage::Stage;
use tracking::{Move, Tracking};

const LARGEST_RANK: usize = 400;
/// Ranks are not raised beyond this share of what the degrees resolve.
const LARGEST_STRIDE: f64 = 1e-4;
/// Where only the fields are approximated, their error was a third to a half of the truncation, so that may be this
/// much coarser.
const EXACT_SLACK: f64 = 2.0;
/// The error of a fourth-order problem has been half of these times its last step and its noise.
const SHARED_NOISE: [f64; 2] = [10.0, 4.0];

/// Solves `problem` with tensor trains, to the tolerance or as far as it can.
pub fn solve(problem: &Problem, options: &Options, control: &Control) -> Result<Outcome, Diagnostic> {
    let tolerance = options.tolerance(problem);
    let statement = &Statement::until(problem, tolerance, &|| control.stopped())?;
    let setup = &Setup::new(statement, options, control)?;
    if let Task::Equations(_) = setup.statement.task {
        diagnose::missing_condition(statement)?;
    }
    let energy = if let Task::Energy(energy) = &setup.statement.task { Some(energy) } else { setup.energy.as_ref() };
    // At a coarse level, the basis itself can hold a front in place that the objective leaves free.
    let sought = if energy.is_some_and(|it| !it.is_quadratic) { tolerance.min(FIRST_ACCURACY) } else { tolerance };
    let mut trains = Trains {
        statement,
        options,
        control,
        setup,
        energy,
        tolerance,
        last: None,
        is_soft: false,
        held: None,
        tracking: Tracking::default(),
        evaluations: 0,
    };
    let outcome = policy::refine(&mut trains, statement, sought, control)?;
    Ok(Outcome { obstacle: outcome.obstacle.filter(|_| outcome.estimate > tolerance), ..outcome })
}

struct Trains<'a> {
    statement: &'a Statement<'a>,
    options: &'a Options,
    control: &'a Control,
    setup: &'a Setup<'a>,
    /// The energy to minimise, while it proves to be one.
    energy: Option<&'a Energy>,
    tolerance: f64,
    last: Option<Stage<'a>>,
    /// Whether a nonlinear objective had next to no curvature along some direction, when that was last measured.
    is_soft: bool,
    /// The bases that the policy has asked for.
    held: Option<Vec<Basis>>,
    tracking: Tracking,
    evaluations: usize,
}

impl<'a> Trains<'a> {
    /// Whether only eigenvalues are judged, whose error is about the square of their modes'.
    fn judges_squares(&self) -> bool {
        self.setup.eigenvalue.is_some() && self.statement.problem.reports.is_empty()
    }

    /// The power of a truncation that an accuracy is. In one or two axes accurate modes cost little more.
    fn power(&self) -> i32 {
        1 + i32::from(self.judges_squares() && self.statement.problem.axes.len() > 2)
    }

    /// The truncation that is worth an accuracy of 1, after such a stage.
    fn slack(&self, stage: Option<&Stage>) -> f64 {
        if stage.is_some_and(|it| it.found.is_exact) { EXACT_SLACK } else { f64::from(self.power()) }
    }

    /// Solves on the next bases, with a truncation on the way to `goal`.
    fn advance(&mut self, last: Option<&Stage>, goal: f64) -> Result<Stage<'a>, Diagnostic> {
        let (bases, accuracy) = match last {
            None => (self.setup.bases.clone(), (100.0 * goal).clamp(FIRST_ACCURACY, 1e-2)),
            Some(last) => {
                // A residual that is already small holds nothing back, and a level just short of the goal is wasted.
                let reached = last.tail().max(last.ansatz.accuracy.min(last.found.residual));
                let wanted = Some(reached * LARGEST_STRIDE).filter(|&wanted| wanted > 50.0 * goal).unwrap_or(goal);
                let accuracy = wanted.min(last.ansatz.accuracy / 2.0).max(policy::FINEST);
                let mut bases = self.refined(last, accuracy);
                for ((basis, asked), old) in
                    bases.iter_mut().zip(self.held.take().unwrap_or_default()).zip(last.bases())
                {
                    if asked.size() > basis.size().max(old.size()) {
                        *basis = asked;
                    }
                }
                (last.found.waves.held(&bases), accuracy)
            }
        };
        let (rank, magnification) =
            (self.options.rank.unwrap_or(LARGEST_RANK), last.map_or(1.0, |it| it.ansatz.magnification));
        let solved = |this: &mut Self, bases: &[Basis], last: Option<&Stage>| {
            let accuracy = accuracy.min(this.tracking.accuracy());
            let needs = [accuracy, magnification];
            let stage = this.stage(
                Ansatz::magnifying(&this.setup.statement, bases, needs, this.tracking.nodes(), rank, this.control)?,
                last,
            )?;
            this.evaluations += stage.ansatz.evaluations;
            Ok::<_, Diagnostic>(stage)
        };
        let mut stage = solved(self, &bases, last)?;
        while let Some(next) = self.track(&stage) {
            stage = match next {
                Move::Restart => solved(self, &self.setup.bases, None)?,
                Move::To(bases) => solved(self, &bases, Some(&stage))?,
            };
        }
        self.is_soft = stage.found.curvature.map_or(self.is_soft, |least| least.abs() * SUSPICIOUS < 1.0);
        Ok(stage)
    }

    /// What the iteration, a limit on rank or a slow decay leaves is much the same in the stage before.
    fn shared(&self, stage: &Stage) -> Vec<(Cause, f64)> {
        let (found, spectra) = (&stage.found, stage.spectra.iter().flatten());
        let remainder = spectra.map(Spectrum::remainder).fold(0.0, f64::hypot);
        let missing = if self.options.degree.is_some() { 10.0 * stage.tail() } else { remainder };
        let parts = [
            (Cause::Iteration, found.change),
            (Cause::Rank, found.discarded),
            (Cause::Resolution, missing.max(stage.ansatz.accuracy / 2.0)),
        ];
        let power = 1 + i32::from(self.judges_squares());
        let mut shared: Vec<_> = parts.into_iter().map(|(cause, size)| (cause, size.powi(power))).collect();
        shared.push((Cause::Data, stage.shortfall));
        // Under the noise of high derivatives, a step is rounding error, of which two stages share the most.
        shared.push((Cause::Rounding, (SHARED_NOISE[0] * found.change).min(SHARED_NOISE[1] * found.noise)));
        // Beside large tails a residual that stays may be a singularity's.
        let span =
            self.statement.blocks.first().map(|block| block.span).filter(|_| stage.tail() < 1e-4 * found.violation);
        shared.extend(self.tracking.is_lost().then_some((Cause::Unchecked, f64::INFINITY)));
        shared.extend(stage.is_stuck.then(|| (span.map_or(Cause::Resolution, Cause::Residual), found.violation)));
        shared
    }

    fn flat(&self) -> Diagnostic {
        let message =
            |name: &str| format!("the objective is flat at its minimum, or too nearly so to determine {name}");
        diagnose::about(self.statement, 0, message)
            .hint("a constant may be free, or a symmetry may move the solution; fix it by a condition")
    }

    /// What no finer level would mend.
    fn end(&self, stage: &Stage) -> Option<Obstacle> {
        let say = |message: &dyn Fn(&str) -> String| diagnose::about(self.statement, 0, message);
        let cause = if self.control.stopped() {
            return Some(Obstacle::Stopped);
        } else if self.tracking.is_lost() {
            diagnose::narrow_feature(self.statement, 0)
        } else if stage.found.is_flat {
            self.flat()
        } else if self.setup.eigenvalue.is_some() && stage.is_stuck {
            say(&|name| format!("the lowest eigenvalues of {name} are not real"))
        } else {
            return None;
        };
        Some(Obstacle::Cause(cause))
    }
}

impl Discretization for Trains<'_> {
    fn solve(&mut self, accuracy: f64, _: f64) -> Result<Level, Diagnostic> {
        let mut last = self.last.take();
        let is_first = last.is_none();
        let (stage, goal, is_finest) = loop {
            let goal = (self.slack(last.as_ref()) * accuracy).powf(f64::from(self.power()).recip());
            let stage = match self.advance(last.as_ref(), goal) {
                Err(fault) if fault.message.starts_with(OUT_OF_DOMAIN) => {
                    return Ok(Level::nothing(Obstacle::Cause(diagnose::with_guess(self.statement, 0, fault))));
                }
                other => other?,
            };
            let is_out_of_rank = stage.found.discarded.max(stage.shortfall) > 2.0 * goal && last.is_some();
            let is_finest = is_out_of_rank || stage.shortfall > 0.1 || setup::too_fine(&stage.bases(), 1).is_some();
            // Until the solution has taken shape, there is nothing to compare.
            let has_shape = stage.tail() <= goal.max(FIRST_ACCURACY) || stage.is_stuck || self.options.degree.is_some();
            if (has_shape && last.is_some()) || is_finest || self.end(&stage).is_some() {
                break (stage, goal, is_finest);
            }
            last = Some(stage);
        };
        let reached = |stage: &Stage| stage.ansatz.accuracy.max(stage.tail()).powi(self.power());
        let mut shared = self.shared(&stage);
        let rival = last.filter(|_| !self.control.stopped()).map(|last| {
            let (contraction, accuracy) = (stage.contraction(&last, self.energy.is_none()), reached(&last));
            let rival = Rival::coarser(last.solutions, accuracy, contraction);
            let factor = rival.factor * if self.setup.has_rough_start { 2.0 } else { 1.0 };
            Rival { factor, is_erratic: self.setup.is_rough, ..rival }
        });
        let is_unchecked = rival.is_none() || (self.setup.is_rough && is_first);
        // The cause that ended the refinement is better known than that.
        let cause = if is_finest && stage.shortfall > goal { Cause::Data } else { Cause::Unchecked };
        shared.extend(is_unchecked.then_some((cause, f64::INFINITY)));
        let is_least_squares = self.energy.is_none() && self.setup.eigenvalue.is_none();
        let level = Level {
            modes: stage.solutions.clone(),
            accuracy: reached(&stage) / self.slack(Some(&stage)),
            rivals: rival.into_iter().collect(),
            shared,
            truncation: if self.judges_squares() { 0.0 } else { stage.ansatz.accuracy / 2.0 },
            residual: stage.found.residual,
            // An energy's own curvature is checked as it is minimised.
            amplification: (!is_least_squares).then_some(1.0),
            unknowns: stage.found.modes.iter().flatten().map(|field| field.parameters()).sum(),
            is_finest,
            end: self.end(&stage),
        };
        self.last = Some(stage);
        Ok(level)
    }

    fn weakest(&mut self, bases: &[Basis]) -> Option<Weakest> {
        let (Task::Equations(equations), Some(last)) = (&self.setup.statement.task, &mut self.last) else {
            return None;
        };
        let is_own = last.bases() == bases;
        let (forms, accuracy) = (last.ansatz.statement, last.ansatz.accuracy);
        let mut other =
            if is_own { None } else { Some(Ansatz::new(forms, bases, accuracy, LARGEST_RANK, self.control).ok()?) };
        let fields = other.as_ref().map(|other| other.transferred(&last.ansatz.assembly.lines, &last.found.modes[0]));
        let fields = (&fields.as_ref().unwrap_or(&last.found.modes[0])[..], last.found.residual);
        // A number may be far smaller than its fields.
        let harmless = if self.statement.has_numbers() { 0.0 } else { self.tolerance };
        equations::weakest(
            other.as_mut().unwrap_or(&mut last.ansatz),
            equations,
            fields,
            harmless,
            &mut self.evaluations,
        )
    }

    fn hold(&mut self, bases: &[Basis]) {
        self.held = Some(bases.to_vec()).filter(|_| self.options.degree.is_none());
    }

    /// A coarser basis may have hidden that the minimum is flat.
    fn doubt(&mut self, error: f64) -> Result<Option<Diagnostic>, Diagnostic> {
        let is_flat = self.last.as_ref().is_some_and(|last| last.found.is_flat);
        Ok((is_flat || (error > self.tolerance.min(FIRST_ACCURACY) && self.is_soft)).then(|| self.flat()))
    }

    fn evaluations(&self) -> usize {
        self.evaluations
    }
}
