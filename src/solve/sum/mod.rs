//! The plain low-rank Fourier sum, in any number of axes, fitted through its exactly integrated loss.
//!
//! `setup` turns a problem into weighted automata and a mesh. `search` adds terms and degrees to a `fit`, has
//! `minimize` improve it through the `meter`, and asks `judge` how large its error is.

mod fit;
mod judge;
mod meter;
mod minimize;
mod program;
mod search;
mod setup;

pub use program::{Program, compile, compile_by};

use super::anagram::Descent;
use super::{Control, Form, Obstacle, Optimizer, Options, Outcome};
use crate::diagnostic::Diagnostic;
use crate::problem::Problem;
use judge::Verdict;
use search::{Halt, Search};
use setup::Setup;

/// Solves equations that are polynomial in the fields, to the tolerance or as far as a plain sum can.
pub fn solve(problem: &Problem, options: &Options, control: &Control) -> Result<Outcome, Diagnostic> {
    solve_by(problem, options, control, None)
}

/// Whether the exact loss can express the problem.
pub(super) fn supports(problem: &Problem, options: &Options) -> bool {
    Setup::new(problem, options, &Control::default()).is_ok()
}

/// With a `descent`, that does all of the minimising.
pub(super) fn solve_by(
    problem: &Problem,
    options: &Options,
    control: &Control,
    descent: Option<&Descent>,
) -> Result<Outcome, Diagnostic> {
    let (setup, mesh) = Setup::new(problem, options, control)?;
    if let Some(fault) = judge::missing_condition(&setup, &mesh) {
        return Err(fault);
    }
    let mut search = Search::new(&setup, control);
    search.descent = descent;
    let Err(halt) = search.run(mesh);
    let best = search.judge.best().cloned();
    let (mut fit, estimate, obstacle) = match (halt, best) {
        (Halt::Fault(fault), _) => return Err(fault),
        (Halt::Converged(fit, estimate), _) => (fit, estimate, None),
        (_, None) => unreachable!("a search records its start before it stops or stalls"),
        (Halt::NotUnique(cause), Some(fit)) => (fit, f64::INFINITY, Some(Obstacle::Cause(cause))),
        (halt, Some(fit)) => {
            let obstacle = if let Halt::Stalled(cause) = halt { Obstacle::Cause(cause) } else { Obstacle::Stopped };
            match search.judge.verdict(&search.meter, &fit)? {
                Verdict::Estimate(estimate) => (fit, estimate, (estimate > setup.tolerance).then_some(obstacle)),
                Verdict::NotUnique(cause) => (fit, f64::INFINITY, Some(Obstacle::Cause(cause))),
            }
        }
    };
    // A fixed rank holds even if fewer terms were enough.
    for sum in &mut fit.fields {
        let zero: Vec<Vec<f64>> = sum.factors.iter().map(|factor| vec![0.0; factor.nrows()]).collect();
        (sum.rank()..options.rank.unwrap_or(0)).for_each(|_| sum.push(&zero));
    }
    Ok(Outcome {
        modes: vec![fit.solution()],
        estimate,
        residual: fit.residual,
        obstacle,
        form: Form::Sum,
        optimizer: options.optimizer.unwrap_or(Optimizer::Newton),
        evaluations: search.meter.evaluations(),
        misfit: None,
        standard_errors: Vec::new(),
    })
}
