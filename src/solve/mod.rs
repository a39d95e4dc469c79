//! The policy: which form and optimiser, how to scale and refine, and how large the error is.

pub mod anagram;
mod control;
mod fit;
pub mod grid;
mod options;
mod outcome;
mod program;
pub mod sum;
pub mod train;

pub use control::{Control, Progress};
pub use options::{Ends, Form, Optimizer, Options};
pub use outcome::{Obstacle, Outcome};
pub use program::Program;

use crate::diagnostic::Diagnostic;
use crate::problem::{AxisKind, FieldKind, Problem};

/// Solves `problem` to the tolerance, or as far as it can.
pub fn solve(problem: &Problem, options: &Options, control: &Control) -> Result<Outcome, Diagnostic> {
    if !problem.observations.is_empty() {
        return fit::solve(problem, options, control);
    }
    if options.optimizer == Some(Optimizer::Anagram) {
        return anagram::solve(problem, options, control);
    }
    let Options { rank, degree, stretch, ends, penalty, projection_degree, .. } = options;
    let has_fixed_settings =
        rank.or(*degree).or(*projection_degree).is_some() || stretch.or(*penalty).is_some() || ends.is_some();
    let is_plain_sum = options.form == Some(Form::Sum) && problem.axes.len() > 2;
    let is_variational =
        problem.objective.is_some() || problem.fields.iter().any(|field| field.kind == FieldKind::Eigenvalue);
    // The grid takes three axes, and a fourth if that is time and there is no parameter.
    let marches = problem.time().is_some() && problem.axes_of_kind(AxisKind::Parameter).is_empty();
    if is_variational || options.form == Some(Form::Train) {
        train::solve(problem, options, control)
    } else if has_fixed_settings || is_plain_sum || options.optimizer == Some(Optimizer::Lbfgs) {
        sum::solve(problem, options, control)
    } else if problem.axes.len() > 3 + usize::from(marches) {
        train::solve(problem, options, control)
    } else {
        grid::solve(problem, options, control)
    }
}
