//! Fits unknown numbers, unknown functions and missing conditions to observations.
//!
//! The fields that the equations determine are eliminated: each point of the fit is a solve on the grid with the
//! *sought* fields given, so the equations hold whatever the readings are. The linearised equations give the
//! response to each parameter, window by window, and Gauss-Newton moves the parameters.

mod binding;
mod course;
mod descent;
mod faces;
mod forward;
mod leading;
mod linear;
mod multistart;
mod neighbours;
mod parameters;
mod plan;
mod point;
mod polish;
mod pose;
mod readings;
mod resolution;
mod search;
mod start;
mod sweep;
mod verdict;

use crate::diagnostic::Diagnostic;
use crate::form::grid::adapt::Setback;
use crate::form::grid::{self, system::System};
use crate::form::{Form, Optimizer, Options};
use crate::policy::{Control, Outcome};
use crate::problem::Problem;
use std::cell::Cell;

/// What all stages of one fit share.
struct Job<'a> {
    problem: &'a Problem,
    control: &'a Control,
    tolerance: f64,
    /// Calls of the compiled routines.
    evaluations: Cell<usize>,
}

pub fn solve(problem: &Problem, options: &Options, control: &Control) -> Result<Outcome, Diagnostic> {
    if let Some(what) = unsupported(problem, options) {
        return Err(Diagnostic::new(format!("`observe` is not supported {what}")).at(problem.observations[0].span));
    }
    let job = Job { problem, control, tolerance: options.tolerance(problem), evaluations: Cell::new(0) };
    let system = System::until(problem, job.first_target(), Default::default(), &|| control.stopped())?;
    let unfinished = |setback: Setback| setback.obstacle(&system, control).map(Outcome::nothing);
    let outcome = pose::plan(&job, &system).map_or_else(unfinished, |plan| {
        let parts = plan.split()?;
        search::basin(&job, &system, &plan, &parts)
            .map_or_else(unfinished, |descent| polish::polish(descent, &system.statement))
    })?;
    Ok(Outcome { evaluations: job.evaluations.get(), ..outcome })
}

/// Only the grid's solver gives the responses that a fit needs.
fn unsupported(problem: &Problem, options: &Options) -> Option<&'static str> {
    let other_form = if problem.axes.len() > 2 { Form::Sum } else { Form::Train };
    let cases = [
        (problem.objective.is_some(), "together with `minimize`"),
        (problem.axes.len() > 3 + usize::from(problem.time().is_some()), "in more than three axes and time"),
        (options.optimizer.is_some_and(|optimizer| optimizer != Optimizer::Newton), "with this `--optimizer`"),
        (options.form == Some(other_form), "with this `--form`"),
        (
            options.fixes_model() || options.samples.is_some(),
            "with a fixed rank, degree, stretch, penalty, ends or number of samples",
        ),
    ];
    cases.into_iter().find_map(|(applies, what)| applies.then_some(what))
}

impl Job<'_> {
    fn first_target(&self) -> f64 {
        (0.1 * self.tolerance).clamp(grid::TARGETS.0, 1e-5)
    }
}
