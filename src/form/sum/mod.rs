//! The plain low-rank Fourier sum, in any number of axes, fitted through its exactly integrated loss.
//!
//! `setup` turns the statement into weighted automata and a mesh. `search` adds terms and degrees to a `fit`, and has
//! `minimize` improve it through the `meter`. Two fits can share a faint error that the equations magnify, so a level
//! has no rival: its residual and the `weakest` function bound its error.

mod fit;
mod meter;
mod minimize;
mod program;
mod search;
mod setup;
mod weakest;

pub use program::{Program, compile, compile_by};

use super::Options;
use super::sampled::Descent;
use crate::basis::Basis;
use crate::diagnostic::Diagnostic;
use crate::policy::{self, Cause, Control, Discretization, Level, Obstacle, Outcome, Weakest, diagnose};
use crate::problem::Problem;
use fit::Fit;
use search::{ROUNDING, Search};
use setup::Setup;

/// A first level ends at this residual. Its amplification sets the next target, and a stopped solve needs one.
const FIRST_RESIDUAL: f64 = 1e-2;
/// A search that stalls above this residual has not found the solution's shape.
const GROSS: f64 = 0.1;

/// Solves equations that are polynomial in the fields, to the tolerance or as far as a plain sum can. With a
/// `descent`, that does all of the minimising.
pub fn solve(
    problem: &Problem,
    options: &Options,
    control: &Control,
    descent: Option<&Descent>,
) -> Result<Outcome, Diagnostic> {
    let (setup, mesh) = Setup::new(problem, options, control)?;
    diagnose::missing_condition(&setup.statement)?;
    let mut sums = Sums { search: Search::new(&setup, mesh, control, descent), last: None, probe: None };
    policy::refine(&mut sums, &setup.statement, setup.tolerance, control)
}

/// Whether the exact loss can express the problem.
pub(crate) fn supports(problem: &Problem, options: &Options) -> bool {
    Setup::new(problem, options, &Control::default()).is_ok()
}

struct Sums<'a> {
    search: Search<'a>,
    last: Option<Fit>,
    /// The weakest function of the last level, as far as it has been followed.
    probe: Option<Fit>,
}

impl Discretization for Sums<'_> {
    fn solve(&mut self, accuracy: f64, _: f64) -> Result<Level, Diagnostic> {
        let Setup { statement, options, .. } = self.search.meter.setup;
        // Until the amplification is known, a residual is taken for half of the error.
        let is_reached = match self.last {
            None => self.search.run(accuracy / 2.0, FIRST_RESIDUAL)?,
            Some(_) => self.search.run(1.5 * accuracy, 3.0 * accuracy)?,
        };
        let mut fit = self.search.best.clone();
        (self.last, self.probe) = (Some(fit.clone()), None);
        let mut shared =
            vec![(Cause::Rounding, f64::EPSILON * fit.cancellation() * (fit.mesh.lines.len() as f64).sqrt())];
        let end = match is_reached {
            true => None,
            false if self.search.meter.control.stopped() => Some(Obstacle::Stopped),
            // The policy names the jump.
            false if !statement.survey.uncut.is_empty() => None,
            false => Some(Obstacle::Cause(stalled(self.search.meter.setup, &fit))),
        };
        let is_free = options.rank.or(options.degree).is_none();
        if matches!(end, Some(Obstacle::Cause(_))) && fit.residual > GROSS && is_free {
            shared.push((Cause::Residual(statement.blocks[0].span), fit.residual));
        }
        // A fixed rank holds even if fewer terms were enough.
        for sum in &mut fit.fields {
            let zero: Vec<Vec<f64>> = sum.factors.iter().map(|factor| vec![0.0; factor.nrows()]).collect();
            (sum.rank()..options.rank.unwrap_or(0)).for_each(|_| sum.push(&zero));
        }
        Ok(Level {
            modes: vec![fit.solution()],
            accuracy: fit.residual.max(2.0 * policy::FINEST),
            shared,
            residual: fit.residual.hypot(fit.mesh.data_error()),
            unknowns: fit.parameters().len(),
            is_finest: !is_reached,
            end,
            ..Level::default()
        })
    }

    fn weakest(&mut self, bases: &[Basis]) -> Option<Weakest> {
        weakest::weakest(&self.search.meter, self.last.as_ref()?, bases, &mut self.probe)
    }

    fn hold(&mut self, bases: &[Basis]) {
        self.search.hold(bases);
    }

    fn evaluations(&self) -> usize {
        self.search.meter.evaluations()
    }
}

/// Why the residual stopped falling.
fn stalled(setup @ Setup { statement, options, .. }: &Setup, fit: &Fit) -> Diagnostic {
    let degree = fit.mesh.lines.iter().flat_map(|line| &line.basis.pieces).map(|piece| piece.degree).max().unwrap_or(0);
    let (residual, rank, data_error) = (fit.residual, fit.terms(), fit.mesh.data_error());
    let (cause, hint) = if data_error > residual.max(ROUNDING) / 10.0 {
        (format!("the data could be projected only to within {data_error:.1e}"), "`lorfsc compile` shows which")
    } else if residual < 100.0 * ROUNDING {
        ("rounding error holds it back".into(), "ask for a larger `--tol`")
    } else if options.rank.or(options.degree).is_some() || options.stretch.is_some() {
        ("the fixed settings hold it back".into(), "raise them, or leave them out")
    } else if search::is_out_of_degrees(setup, fit) {
        ("it is too rough for a plain sum's series".into(), "leave out `--form` and `--optimizer`")
    } else {
        ("a plain sum cannot reach the rank that it needs".into(), "leave out `--form` and `--optimizer`")
    };
    let message = |name: &str| {
        format!("the residual of {name} stays at {residual:.1e}, with rank {rank} and degree {degree}: {cause}")
    };
    diagnose::about(statement, 0, message).hint(hint)
}
