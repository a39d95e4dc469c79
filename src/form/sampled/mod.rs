//! The empirical natural gradient (ANaGRAM) as an optimiser, and the kernels that it is built on.
//!
//! It is only a rule for the step, on the grid in one or two axes and on the plain sum in more. What neither can
//! express has a form of its own, `growth`, whose loss is taken at sampled points alone.

mod descent;
mod equations;
mod growth;
mod kernel;
mod parameters;
mod weakest;

pub use descent::{Descent, Stopping};
pub use kernel::{Kernels, Kind};

use super::grid::system::System;
use super::{Ends, Form, Options, grid};
use crate::diagnostic::Diagnostic;
use crate::policy::{self, Control, Outcome, diagnose};
use crate::problem::Problem;
use equations::Equations;

/// `as_sum` fits a plain sum with the given steps, if its exact loss can judge the problem.
pub fn solve(
    problem: &Problem,
    options: &Options,
    control: &Control,
    as_sum: impl FnOnce(&Descent) -> Option<Result<Outcome, Diagnostic>>,
) -> Result<Outcome, Diagnostic> {
    refuse_other_kinds(problem, options)?;
    if uses_grid(problem, options) {
        return grid::solve(grid::statement(problem, options, control)?, options, control);
    }
    let system = System::until(problem, options.tolerance(problem), Default::default(), &|| control.stopped())?;
    let descent = Descent::new(Equations::new(&system)?, options, control);
    let mut outcome = as_sum(&descent).unwrap_or_else(|| {
        diagnose::missing_condition(&system.statement)?;
        let mut growth = growth::Growth::new(&descent, options)?;
        policy::refine(&mut growth, &system.statement, options.tolerance(problem), control)
    })?;
    outcome.evaluations += descent.equations.runs();
    Ok(outcome)
}

/// Whether the parameters are whole coefficient arrays.
pub fn uses_grid(problem: &Problem, options: &Options) -> bool {
    let is_free = options.rank.or(options.degree).is_none() && options.stretch.or(options.penalty).is_none();
    problem.axes.len() <= 2 && is_free && options.form != Some(Form::Train)
}

fn refuse_other_kinds(problem: &Problem, options: &Options) -> Result<(), Diagnostic> {
    let refusal = |what: &str| {
        Diagnostic::new(format!("the empirical natural gradient does not support {what}"))
            .hint("leave out `--optimizer anagram`")
    };
    let eigenvalue = problem.eigenvalue().map(|field| &problem.fields[field]);
    let statements =
        [("`minimize`", problem.objective.map(|(_, span)| span)), ("`eigenvalue`", eigenvalue.map(|field| field.span))];
    match statements.into_iter().find_map(|(what, span)| Some(refusal(what).at(span?))) {
        Some(fault) => Err(fault),
        None if options.ends == Some(Ends::Window) => Err(refusal("`--ends window`: its points lie in the box")),
        None if options.projection_degree.is_some() => Err(refusal("`--projection-degree`: it samples the data")),
        None => Ok(()),
    }
}
