//! Fits unknown numbers and functions to observations.

use super::{Control, Options, Outcome};
use crate::diagnostic::Diagnostic;
use crate::problem::Problem;

pub fn solve(problem: &Problem, _: &Options, _: &Control) -> Result<Outcome, Diagnostic> {
    Err(Diagnostic::new("`observe` is not supported yet").at(problem.observations[0].span))
}
