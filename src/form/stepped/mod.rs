//! Initial-value problems by the method of lines.
//!
//! A [`Method`] steps, `march` turns its steps into windows of a series in time, and a level is two such runs: the
//! result, and a *shadow* that is looser and is disturbed by noise. What the dynamics make of errors parts the two.

mod exponential;
mod implicit;
mod march;
pub mod method;
mod program;
mod window;

use super::{Options, Program};
use crate::basis::{Basis, Piece};
use crate::diagnostic::Diagnostic;
use crate::model::{Solution, State};
use crate::policy::{self, Cause, Control, Discretization, Level, Obstacle, Outcome, Progress, Rival, Weakest};
use crate::query;
use crate::statement::{Evolution, Statement};
use crate::symbol;
use implicit::Implicit;
use march::{Run, march};
use method::{Goal, Halt, Method};
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};

/// How many times looser the shadow is: at least, and at most.
const LOOSER: (f64, f64) = (10.0, 100.0);
/// Beyond this accuracy a run is no longer near the solution, so its error shows no trend.
const LOOSEST: f64 = 1e-2;
/// The error is taken to fall this much less than the accuracy does from the shadow to the result.
const SAFETY: f64 = 4.0;
/// The shadow's noise, as a share of its accuracy.
const NOISE: f64 = 0.03;
/// Under the first accuracy a faint number is better found by least squares, and under the second rounding may limit a run.
const NEAR_ROUNDING: [f64; 2] = [1e-10, 1e-12];
/// A shadow this far from the result is lost. The next level is then so many times finer.
const LOST: f64 = 0.1;
const LEAP: f64 = 1e-4;

/// The methods that can take an evolution, best first.
fn methods<'a>(
    statement: &'a Statement,
    evolution: &'a Evolution,
    tolerance: f64,
    control: &'a Control,
) -> impl Iterator<Item = Box<dyn Method + 'a>> {
    let explicit = evolution.surplus.is_empty().then(|| exponential::Exponential::new(statement, evolution, control));
    let implicit = move || Some(Box::new(Implicit::new(statement, evolution, tolerance, control)?) as Box<dyn Method>);
    let explicit = explicit.flatten().map(|it| Box::new(it) as Box<dyn Method>);
    explicit.into_iter().chain(std::iter::once_with(implicit).flatten())
}

/// Naming an optimizer asks for a loss to minimise.
fn evolution(statement: &Statement, options: &Options) -> Option<Evolution> {
    options.optimizer.is_none().then(|| Evolution::of(statement))?
}

/// A `loss` as it is; or, if [`solve`] would step, under the account and the routine of its method.
pub fn compile(statement: &Statement, options: &Options, loss: Box<dyn Program>) -> Box<dyn Program> {
    let (Some(evolution), control) = (evolution(statement, options), Control::default()) else { return loss };
    let goal = Goal {
        accuracy: policy::first_accuracy(options.tolerance(statement.problem)),
        follows_decay: false,
        held: Vec::new(),
    };
    match methods(statement, &evolution, options.tolerance(statement.problem), &control)
        .find(|method| !matches!(method.start(&goal), Err(Halt::Unsuited)))
    {
        Some(method) => Box::new(program::Stepping { account: method.account(), routine: method.routine(), loss }),
        None => loss,
    }
}

/// `None` if the problem is no evolution, or no method suits it.
pub fn solve(statement: &Statement, options: &Options, control: &Control) -> Option<Result<Outcome, Diagnostic>> {
    let (evolution, tolerance) = (evolution(statement, options)?, options.tolerance(statement.problem));
    methods(statement, &evolution, tolerance, control).find_map(|method| {
        let (method, evolution) = (method.as_ref(), &evolution);
        let goal = Goal { accuracy: f64::INFINITY, follows_decay: false, held: Vec::new() };
        let mut form = Stepped {
            statement,
            tolerance,
            method,
            evolution,
            control,
            goal,
            evaluations: 0,
            is_unsuited: false,
            last: None,
        };
        let outcome = policy::refine(&mut form, statement, tolerance, control);
        // Graded pieces give what a wall's layer keeps from one arc.
        let axes = &statement.problem.axes;
        let has_layer = axes.len() <= 3 && axes.iter().filter(|axis| !axis.periodic).count() > 1;
        let falls_short = outcome.as_ref().is_ok_and(|it| matches!(it.obstacle, Some(Obstacle::Cause(_))));
        form.is_unsuited |= has_layer && falls_short && form.lacks_only_numbers();
        if form.is_unsuited {
            control.keep(Outcome::nothing(Obstacle::Stopped));
        }
        (!form.is_unsuited).then(|| outcome.map(|outcome| Outcome { stepper: Some(method.name()), ..outcome }))
    })
}

struct Stepped<'a> {
    statement: &'a Statement<'a>,
    tolerance: f64,
    method: &'a dyn Method,
    evolution: &'a Evolution,
    control: &'a Control,
    /// That of the last level.
    goal: Goal,
    evaluations: usize,
    is_unsuited: bool,
    /// The last level's result and shadow, and the accuracy of the shadow.
    last: Option<([Solution; 2], f64)>,
}

impl Stepped<'_> {
    /// Whether nothing grew at the last level, so that only a number can want more; and another method may give it.
    fn lacks_only_numbers(&self) -> bool {
        let is_compared = |(both, _): &&([Solution; 2], f64)| both.iter().all(|it| !it.windows.is_empty());
        let Some(([result, shadow], accuracy)) = self.last.as_ref().filter(is_compared) else { return false };
        let ([result, shadow], problem) = ([result, shadow].map(std::slice::from_ref), self.statement.problem);
        let is_calm = |distance: query::Distance| {
            distance.fields.iter().all(|gap| gap.relative(self.tolerance) <= self.tolerance.max(LOOSER.0 * accuracy))
        };
        self.method.is_noisy()
            && !problem.reports.is_empty()
            && query::distance(problem, shadow, result, &|| self.control.stopped()).is_ok_and(is_calm)
    }

    /// Bases with higher degrees across each wall, if there are reports and one arc spans it. A derivative there may
    /// converge far more slowly than its field, and on a mesh that the shadow shares.
    fn finer_walls(&self, solution: &Solution) -> Option<Vec<Basis>> {
        let (problem, first) = (self.statement.problem, &solution.windows[0].bases);
        let is_wall = |axis: usize| axis != self.evolution.axis && !problem.axes[axis].periodic;
        let all = |axis: usize| solution.windows.iter().map(move |window| &window.bases[axis].pieces[..]);
        let mut walls = (0..first.len()).filter(|&axis| is_wall(axis)).peekable();
        (!problem.reports.is_empty() && walls.peek().is_some() && walls.flat_map(all).all(|it| it.len() == 1))
            .then_some(())?;
        let finer = |axis: usize| match all(axis).map(|pieces| pieces[0].degree).max() {
            Some(degree) if is_wall(axis) => first[axis].pieces[0].with_degree(degree + degree / 3 + 2).into(),
            _ => self.goal.held.get(axis).cloned().unwrap_or_else(|| coarsest(&first[axis])),
        };
        Some((0..first.len()).map(finer).collect())
    }

    /// The coarsest bases that hold the waves which may grow from nothing, if a solution's own do not.
    fn missed_waves(&self, solution: &Solution) -> Option<Vec<Basis>> {
        let (Self { statement, evolution, .. }, last) = (self, solution.windows.len() - 1);
        let space = || (0..statement.problem.axes.len()).filter(|&axis| axis != evolution.axis);
        // In one field, only a fourth derivative can single out a band.
        let least = if statement.problem.fields.len() == 1 { 4 } else { 1 };
        space().any(|axis| statement.order(axis) >= least).then_some(())?;
        let (mut held, mut is_missed) = (Vec::from_iter(solution.windows[0].bases.iter().map(coarsest)), false);
        for window in BTreeSet::from([0, last / 2, last]).into_iter().map(|index| &solution.windows[index]) {
            let alone = Solution { windows: vec![window.clone()] };
            let waves = symbol::banded_waves(statement.problem, (evolution.axis, evolution.start), &alone);
            let needed = waves.held(&window.bases);
            is_missed |= space().any(|axis| needed[axis] != window.bases[axis]);
            held = waves.held(&held);
        }
        is_missed.then_some(held)
    }
}

impl Discretization for Stepped<'_> {
    fn solve(&mut self, accuracy: f64, excess: f64) -> Result<Level, Diagnostic> {
        let Self { method, evolution, control, .. } = *self;
        let is_first = self.goal.accuracy.is_infinite();
        // A field that has decayed is judged against what it was, unless that has proved far too lenient.
        self.goal.follows_decay |= excess > 100.0 && excess.is_finite();
        // A shadow that has lost the solution altogether does not say by how much.
        let last_factor = SAFETY / looseness(self.goal.accuracy);
        let is_lost = !is_first && excess * self.tolerance > LOST * last_factor;
        let leap = if is_lost { (LEAP * self.goal.accuracy).max(policy::FINEST) } else { f64::INFINITY };
        self.goal.accuracy = accuracy.min(LOOSEST / LOOSER.0).min(leap);
        let Statement { problem, is_linear, .. } = self.statement;
        // There least squares is quick, and gathers less rounding error.
        let is_small = problem.axes.len() == 2 || (problem.axes.len() == 3 && *is_linear && problem.fields.len() == 1);
        if self.goal.accuracy < NEAR_ROUNDING[0] && is_small && self.lacks_only_numbers() {
            self.is_unsuited = true;
            return Err(Diagnostic::stopped());
        }
        // Rounding errors are as large in both runs, so near them the whole distance counts.
        let is_rounded = self.goal.accuracy < NEAR_ROUNDING[1];
        let (goal, looser) = (&self.goal, if is_rounded { LOOSER.0 } else { looseness(self.goal.accuracy) });
        let loose = Goal { accuracy: looser * goal.accuracy, ..goal.clone() };
        let watch = |window: &State, age: f64| {
            control.report(Progress { stage: "marching", time: Some(evolution.time(age)), estimate: None });
            is_first.then(|| control.keep_window(window.clone(), evolution.direction() > 0.0));
        };
        // A run that ends early has no use for its shadow.
        let is_wanted = AtomicBool::new(true);
        let (run, shadow) = rayon::join(
            || {
                let run = march(method, evolution, goal, 0.0, &watch, &|| true);
                is_wanted.store(run.halt.is_none(), Ordering::Relaxed);
                run
            },
            || {
                march(method, evolution, &loose, NOISE * loose.accuracy, &|_, _| (), &|| {
                    is_wanted.load(Ordering::Relaxed)
                })
            },
        );
        let shadow = if run.halt.is_none() { shadow } else { Run::default() };
        self.evaluations += run.evaluations + shadow.evaluations;
        // The first level that lacks a growing wave is not even judged.
        let missed = (self.goal.held.is_empty() && run.halt.is_none()).then(|| self.missed_waves(&run.solution));
        if let Some(bases) = missed.flatten() {
            self.goal.held = bases;
            return self.solve(self.goal.accuracy, 0.0);
        }
        let (goal, mut run) = (&self.goal, run);
        let mut coarser = None;
        if let Some(held) = run.halt.is_none().then(|| self.finer_walls(&run.solution)).flatten() {
            let finer = march(method, evolution, &Goal { held, ..goal.clone() }, 0.0, &|_, _| (), &|| true);
            self.evaluations += finer.evaluations;
            match finer.halt {
                None => coarser = Some(std::mem::replace(&mut run, finer).solution),
                halt => run.halt = halt,
            }
        }
        self.is_unsuited = matches!(run.halt, Some(Halt::Unsuited));
        if self.is_unsuited {
            return Err(Diagnostic::stopped());
        }
        self.last = Some(([&run, &shadow].map(|it| it.solution.clone()), loose.accuracy));
        let mut level = level(run, shadow, goal.accuracy, if is_rounded { 1.0 } else { SAFETY / looser });
        level.rivals.extend(coarser.map(|it| Rival::coarser(vec![it], goal.accuracy, 0.5)));
        Ok(level)
    }

    fn weakest(&mut self, _: &[Basis]) -> Option<Weakest> {
        None
    }

    fn hold(&mut self, bases: &[Basis]) {
        self.goal.held = bases.to_vec();
    }

    fn evaluations(&self) -> usize {
        self.evaluations
    }
}

/// How many times looser than this accuracy a shadow is, away from rounding.
fn looseness(accuracy: f64) -> f64 {
    (LOOSEST / accuracy).min(LOOSER.1)
}

fn coarsest(basis: &Basis) -> Basis {
    Piece { high: basis.high(), ..basis.pieces[0] }.with_degree(1).into()
}

fn level(run: Run, shadow: Run, accuracy: f64, factor: f64) -> Level {
    let end = match (run.halt, &shadow.halt) {
        (Some(Halt::Breakdown(_, cause)), _) => Some(Obstacle::Cause(cause)),
        (Some(_), _) | (None, Some(Halt::Stopped)) => Some(Obstacle::Stopped),
        _ => None,
    };
    if run.solution.windows.is_empty() {
        return Level::nothing(end.unwrap_or(Obstacle::Stopped));
    }
    let mut shared = vec![(Cause::Resolution, run.tail)];
    shared.extend(end.is_some().then_some((Cause::Unchecked, f64::INFINITY)));
    // Noise that ends the shadow has grown to the size of the solution.
    shared.extend(shadow.halt.is_some().then_some((Cause::Change, factor)));
    let is_compared = end.is_none() && !shadow.solution.windows.is_empty();
    let rival = Rival { modes: vec![shadow.solution], accuracy, factor, is_erratic: false };
    Level {
        modes: vec![run.solution],
        accuracy,
        rivals: Vec::from_iter(is_compared.then_some(rival)),
        shared,
        truncation: run.dropped,
        residual: run.defect,
        amplification: Some(1.0),
        unknowns: run.unknowns,
        is_finest: false,
        end,
    }
}
