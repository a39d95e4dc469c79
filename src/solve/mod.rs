//! Chooses the form for a problem, or fits it to observations.

mod few_axes;
mod fit;
mod laws;
mod resonance;

pub use crate::form::{Ends, Form, Optimizer, Options, Program};
pub use crate::policy::{Control, Obstacle, Outcome, Progress};

use crate::diagnostic::Diagnostic;
use crate::form::{grid, sampled, stepped, sum, train};
use crate::problem::{AxisKind, Problem};
use crate::symbol;
use crate::tensor::Tensor;

/// A solution with a larger error than this says nothing of its coefficients' signs.
const ROUGH: f64 = 0.1;

/// Solves `problem` to the tolerance, or as far as it can.
pub fn solve(problem: &Problem, options: &Options, control: &Control) -> Result<Outcome, Diagnostic> {
    control.keep(Outcome::nothing(Obstacle::Stopped));
    symbol::check(problem, None)?;
    let outcome = resonance::guarded(problem, options.tolerance(problem), control, |problem| {
        let outcome = match Solver::choose(problem, options) {
            Solver::Anagram => sampled::solve(problem, options, control, |descent| {
                let is_sum = options.form != Some(Form::Train) && sum::supports(problem, options);
                is_sum.then(|| sum::solve(problem, options, control, Some(descent)))
            }),
            Solver::Fit => fit::solve(problem, options, control),
            Solver::Grid => few_axes::solve(problem, options, control),
            Solver::Sum => sum::solve(problem, options, control, None),
            Solver::Train => train::solve(problem, options, control),
        };
        outcome.or_else(|fault| if fault.is_stop() { Ok(control.take_best()) } else { Err(fault) })
    })?;
    // Short waves that grow without bound keep a solve from converging, too.
    if outcome.obstacle.is_none() || (outcome.obstacle != Some(Obstacle::Stopped) && outcome.estimate < ROUGH) {
        symbol::check(problem, Some((&outcome.modes[0], outcome.estimate)))?;
    }
    if outcome.obstacle.is_none() {
        laws::check_ranges(problem, &outcome.modes[0])?;
    }
    Ok(outcome)
}

/// The form of an outcome's model. In two axes a train is also a plain sum, and a packed array is a train of full rank.
pub fn form_of(problem: &Problem, options: &Options, outcome: &Outcome) -> Form {
    let mut fields = outcome.modes.iter().flat_map(|mode| &mode.windows).flat_map(|state| &state.fields);
    let is_train = options.form == Some(Form::Train) || matches!(Solver::choose(problem, options), Solver::Train);
    if is_train || fields.any(|field| !matches!(field, Tensor::Sum(_))) { Form::Train } else { Form::Sum }
}

/// Compiles the loss of the form that [`solve`] would choose.
pub fn compile(problem: &Problem, options: &Options) -> Result<Box<dyn Program>, Diagnostic> {
    match Solver::choose(problem, options) {
        Solver::Train => train::compile(problem, options),
        Solver::Fit => grid::compile(problem, options),
        Solver::Grid => {
            let (loss, control) = (grid::compile(problem, options)?, Control::default());
            Ok(match grid::statement(problem, options, &control) {
                Ok(statement) => stepped::compile(&statement, options, loss),
                Err(_) => loss,
            })
        }
        Solver::Anagram if sampled::uses_grid(problem, options) => grid::compile(problem, options),
        Solver::Sum | Solver::Anagram => Ok(Box::new(sum::compile(problem, options)?)),
    }
}

enum Solver {
    Anagram,
    Fit,
    Grid,
    Sum,
    Train,
}

impl Solver {
    fn choose(problem: &Problem, options: &Options) -> Self {
        let is_plain_sum = options.form == Some(Form::Sum) && problem.axes.len() > 2;
        let is_variational = problem.objective.is_some() || problem.eigenvalue().is_some();
        // The grid takes three axes, and a fourth if that is time and there is no parameter.
        let marches = problem.time().is_some() && problem.axes_of_kind(AxisKind::Parameter).is_empty();
        if !problem.observations.is_empty() {
            Solver::Fit
        } else if options.optimizer == Some(Optimizer::Anagram) {
            Solver::Anagram
        } else if is_variational || options.form == Some(Form::Train) {
            Solver::Train
        } else if options.fixes_model() || is_plain_sum || options.optimizer == Some(Optimizer::Lbfgs) {
            Solver::Sum
        } else if problem.axes.len() > 3 + usize::from(marches) {
            Solver::Train
        } else {
            Solver::Grid
        }
    }
}
