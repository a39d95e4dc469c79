//! Initial-value problems by the method of lines.
//!
//! A [`Method`] steps, `march` turns its steps into windows of a series in time, and a level is two such runs: the
//! result, and a *shadow* that is looser and is disturbed by noise. What the dynamics make of errors parts the two.

mod march;
pub mod method;
mod window;

use super::Options;
use crate::basis::Basis;
use crate::diagnostic::Diagnostic;
use crate::model::State;
use crate::policy::{self, Cause, Control, Discretization, Level, Obstacle, Outcome, Progress, Rival, Weakest};
use crate::statement::{Evolution, Statement};
use march::{Run, march};
use method::{Goal, Halt, Method};

/// How many times looser the shadow is: at least, and at most.
const LOOSER: (f64, f64) = (10.0, 100.0);
/// Beyond this accuracy a run is no longer near the solution, so its error shows no trend.
const LOOSEST: f64 = 1e-2;
/// The error is taken to fall this much less than the accuracy does from the shadow to the result.
const SAFETY: f64 = 4.0;
/// The shadow's noise, as a share of its accuracy.
const NOISE: f64 = 0.03;

/// The methods that can take an evolution, best first.
fn methods<'a>(
    _statement: &'a Statement,
    _evolution: &'a Evolution,
    _control: &'a Control,
) -> impl Iterator<Item = Box<dyn Method + 'a>> {
    std::iter::empty()
}

/// `None` if the problem is no evolution, or no method suits it.
pub fn solve(statement: &Statement, options: &Options, control: &Control) -> Option<Result<Outcome, Diagnostic>> {
    let evolution = Evolution::of(statement)?;
    methods(statement, &evolution, control).find_map(|method| {
        let (method, evolution) = (method.as_ref(), &evolution);
        let goal = Goal { accuracy: f64::INFINITY, follows_decay: false, held: Vec::new() };
        let mut form = Stepped { method, evolution, control, goal, evaluations: 0, is_unsuited: false };
        let outcome = policy::refine(&mut form, statement, options.tolerance(statement.problem), control);
        if form.is_unsuited {
            control.keep(Outcome::nothing(Obstacle::Stopped));
        }
        (!form.is_unsuited).then_some(outcome)
    })
}

struct Stepped<'a> {
    method: &'a dyn Method,
    evolution: &'a Evolution,
    control: &'a Control,
    /// That of the last level.
    goal: Goal,
    evaluations: usize,
    is_unsuited: bool,
}

impl Discretization for Stepped<'_> {
    fn solve(&mut self, accuracy: f64, excess: f64) -> Result<Level, Diagnostic> {
        let Self { method, evolution, control, .. } = *self;
        let is_first = self.goal.accuracy.is_infinite();
        // A field that has decayed is judged against what it was, unless that has proved far too lenient.
        self.goal.follows_decay |= excess > 100.0 && excess.is_finite();
        self.goal.accuracy = accuracy.min(LOOSEST / LOOSER.0);
        let (goal, looser) = (&self.goal, (LOOSEST / self.goal.accuracy).min(LOOSER.1));
        let loose = Goal { accuracy: looser * goal.accuracy, ..goal.clone() };
        let watch = |window: &State, age: f64| {
            control.report(Progress { stage: "marching", time: Some(evolution.time(age)), estimate: None });
            is_first.then(|| control.keep_window(window.clone(), evolution.direction() > 0.0));
        };
        let (run, shadow) = rayon::join(
            || march(method, evolution, goal, 0.0, &watch),
            || march(method, evolution, &loose, NOISE * loose.accuracy, &|_, _| ()),
        );
        self.evaluations += run.evaluations + shadow.evaluations;
        self.is_unsuited = matches!(run.halt, Some(Halt::Unsuited));
        Ok(level(run, shadow, goal.accuracy, SAFETY / looser))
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
