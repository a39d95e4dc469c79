//! The policy: which form and optimiser, how to scale and refine, and how large the error is.

mod control;
mod options;
mod outcome;
pub mod sum;

pub use control::{Control, Progress};
pub use options::{Ends, Form, Optimizer, Options};
pub use outcome::{Obstacle, Outcome};

use crate::diagnostic::Diagnostic;
use crate::problem::Problem;

/// Solves `problem` to the tolerance, or as far as it can.
pub fn solve(problem: &Problem, options: &Options, control: &Control) -> Result<Outcome, Diagnostic> {
    sum::solve(problem, options, control)
}
