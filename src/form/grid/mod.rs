//! Few axes: Gauss-Newton on the whole coefficient array, with pieces and time windows.
//!
//! A level finds a mesh on which the solution's tails meet a target, and solves again on a finer one.
//!
//! From the bottom up: `system` compiles the statement, `local` solves it on one mesh, `adapt` refines the mesh,
//! `march` goes through time, and `verify` solves again.

pub(crate) mod adapt;
mod breakdown;
pub(crate) mod local;
pub(crate) mod march;
mod program;
pub(crate) mod system;
pub(crate) mod verify;

pub use program::compile;

use super::Options;
use crate::basis::Basis;
use crate::diagnostic::Diagnostic;
use crate::loss::grid::Arrays;
use crate::policy::{self, Cause, Control, Discretization, Level, Outcome, Rival, diagnose};
use crate::problem::Problem;
use crate::statement::Statement;
use adapt::{Setback, adapt};
use local::{Context, Experience, Window};
use system::{Given, Sampling, System};
use verify::Verifier;

/// The tail to reach, as a share of the accuracy. A march needs more room, since errors add up along it.
const TAIL_SHARES: [f64; 2] = [0.3, 0.2];
/// Rounding leaves tails of the first size, and above the second they show no trend.
pub(crate) const TARGETS: (f64, f64) = (1e-15, 1e-3);

fn target(problem: &Problem, accuracy: f64) -> f64 {
    (accuracy * TAIL_SHARES[usize::from(problem.time().is_some())]).clamp(TARGETS.0, TARGETS.1)
}

/// The problem with its data resolved for the first level.
pub fn statement<'a>(problem: &'a Problem, options: &Options, control: &Control) -> Result<Statement<'a>, Diagnostic> {
    let first = target(problem, policy::first_accuracy(options.tolerance(problem)));
    let statement = Statement::until(problem, first, &|| control.stopped())?;
    diagnose::missing_condition(&statement).map(|()| statement)
}

pub fn solve(statement: Statement, options: &Options, control: &Control) -> Result<Outcome, Diagnostic> {
    let tolerance = options.tolerance(statement.problem);
    let mut system = System::of(statement, Given::default(), &|| control.stopped())?;
    system.sampling = Sampling::of(options);
    system.square = system.as_square().filter(|_| system.sampling.is_none());
    let mut grid = Grid {
        system: &system,
        control,
        tolerance,
        last: None,
        experience: Experience::default(),
        follows_decay: false,
        evaluations: 0,
    };
    policy::refine(&mut grid, &system.statement, tolerance, control)
}

struct Grid<'a> {
    system: &'a System<'a>,
    control: &'a Control,
    tolerance: f64,
    /// The last windows of the last search and of its check.
    last: Option<[Window; 2]>,
    experience: Experience,
    follows_decay: bool,
    evaluations: usize,
}

impl Grid<'_> {
    /// Where a steady problem goes on from, and the tail that it then needs. A residual that gathers at a singular
    /// point pollutes the solution everywhere, and only grading helps.
    fn start(&self, target: f64, excess: f64) -> Option<(Arrays, f64)> {
        let [coarse, fine] = self.last.as_ref()?;
        let deepened = excess.is_finite().then(|| verify::deepened(self.system, coarse, excess)).flatten();
        Some(deepened.map_or_else(|| (fine.arrays.clone(), target), |arrays| (arrays, coarse.target)))
    }

    /// Hands the verifier every window that it finds.
    fn search(&self, context: &mut Context, verifier: &mut Verifier, target: f64, excess: f64) -> Result<(), Setback> {
        if let Some(course) = self.system.march {
            let (control, is_first) = (self.control, self.last.is_none());
            return march::march(context, course, target, &mut |window| {
                verifier.accept(window);
                if let Some(newest) = verifier.solutions[1].windows.last().filter(|_| is_first) {
                    control.keep_window(newest.clone(), course.start < course.end);
                }
            });
        }
        context.is_checked = self.last.is_some();
        context.square = self.last.as_ref().map_or(self.system.square, |[coarse, _]| coarse.square);
        let first = || self.system.start().map(|guess| (guess, target));
        let ((start, target), mut latest) = (self.start(target, excess).map_or_else(first, Ok)?, None);
        let found = adapt(context, start, None, target, &mut latest);
        context.strategy.discard();
        verifier.has_failed = found.is_err();
        let (window, end) = match found {
            Ok(window) => (Some(window), Ok(())),
            Err(Setback::Stuck(reached, cause)) => (latest.or(reached.map(|it| *it)), Err(Setback::Stuck(None, cause))),
            Err(setback) => (latest, Err(setback)),
        };
        window.into_iter().for_each(|window| verifier.accept(window));
        end
    }
}

impl Discretization for Grid<'_> {
    fn solve(&mut self, accuracy: f64, excess: f64) -> Result<Level, Diagnostic> {
        let Self { system, control, .. } = *self;
        let target = target(system.problem, accuracy);
        // A field that has decayed is judged against what it was, unless that has proved far too lenient.
        self.follows_decay |= system.march.is_some() && self.last.is_some() && excess > 100.0 && excess.is_finite();
        let (mut context, mut verifier) = (Context::new(system, control, false), Verifier::new(system, control));
        (context.follows_decay, verifier.context.follows_decay) = (self.follows_decay, self.follows_decay);
        context.strategy.learn(&self.experience);
        let setback = self.search(&mut context, &mut verifier, target, excess).err();
        let end = setback.map(|setback| setback.obstacle(system, control)).transpose()?;
        self.experience = context.strategy.experience();
        self.evaluations += context.evaluations + verifier.context.evaluations;
        let (Some(coarse), Some(fine)) = (verifier.coarse.take(), verifier.last.take()) else {
            return Ok(Level::nothing(end.expect("a search that finds no window has a setback")));
        };

        let mut shared = verifier.shared(self.tolerance);
        shared.extend((end.is_some() || verifier.has_failed).then_some((Cause::Unchecked, f64::INFINITY)));
        let (contraction, residual, has_rival) = (verifier.contraction(), verifier.residual(), !verifier.has_failed);
        if system.march.is_some_and(|march| march.start > march.end) {
            verifier.solutions.iter_mut().for_each(|solution| solution.windows.reverse());
        }
        let [first, second] = verifier.solutions;
        let accuracy = accuracy * coarse.target / target;
        // A mesh may be far better than was asked, and then only a target below its tails changes it.
        let accuracy = accuracy.min(coarse.target.min(verifier.coarse_tail.max(100.0 * TARGETS.0)) / TAIL_SHARES[1]);
        let level = Level {
            unknowns: fine.arrays.values.len() * second.windows.len(),
            modes: vec![second],
            accuracy,
            rivals: Vec::from_iter(has_rival.then(|| Rival::coarser(vec![first], accuracy, contraction))),
            shared,
            truncation: verifier.compression,
            residual,
            amplification: Some(context.amplification),
            is_finest: coarse.target == TARGETS.0,
            end,
        };
        self.last = Some([coarse, fine]);
        Ok(level)
    }

    fn hold(&mut self, bases: &[Basis]) {
        for window in self.last.iter_mut().flatten().filter(|_| self.system.march.is_none()) {
            window.arrays = window.arrays.transferred(bases);
        }
    }

    fn evaluations(&self) -> usize {
        self.evaluations
    }
}
