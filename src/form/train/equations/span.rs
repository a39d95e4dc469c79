//! A start for nonlinear evolution: the span of time grows, at low accuracy, as fast as Newton's method can follow.
//!
//! Over the whole span at once, a fit can settle on a wrong branch.

use crate::basis::{Basis, Piece};
use crate::diagnostic::Diagnostic;
use crate::form::train::ansatz::Ansatz;
use crate::form::train::forms::Equation;
use crate::tensor::Train;

const ATTEMPTS: usize = 30;
/// The degree in time. It rises by 2 with each extension.
const DEGREE: usize = 6;

/// The fields to start `ansatz` from.
pub fn start(ansatz: &mut Ansatz, equations: &[Equation]) -> Result<Vec<Train>, Diagnostic> {
    let shared = ansatz.statement.shared;
    let is_smooth = |time: usize| shared.problem.time() == Some(time) && shared.joins[time].is_empty();
    let Some((time, origin)) = shared.origin().filter(|(time, _)| !shared.is_linear && is_smooth(*time)) else {
        return ansatz.guesses();
    };
    let mut bases: Vec<Basis> = ansatz.assembly.lines.iter().map(|line| line.basis.clone()).collect();
    let end = bases[time].low() + bases[time].high() - origin;
    let (mut reached, mut stride, mut degree, mut last) = (0.0, 1.0, DEGREE.max(bases[time].size() / 2), None);
    for _ in (0..ATTEMPTS).take_while(|_| !ansatz.control.stopped()) {
        let share: f64 = f64::min(reached + stride, 1.0);
        let front = origin + share * (end - origin);
        bases[time] = Piece::arc(origin.min(front), origin.max(front), degree).into();
        let mut short = Ansatz::new(ansatz.statement, &bases, ansatz.accuracy, ansatz.largest_rank, ansatz.control)?;
        let start = match &last {
            Some((lines, fields)) => short.transferred(Vec::as_slice(lines), Vec::as_slice(fields)),
            None => short.guesses()?,
        };
        let found = super::solve(&mut short, equations, &start, true);
        ansatz.evaluations += short.evaluations;
        match found {
            Ok(mut found) if found.change < 30.0 * ansatz.accuracy && found.residual < 0.5 => {
                last = Some((short.assembly.lines, found.modes.remove(0)));
                (stride, reached, degree) = (1.5 * (share - reached), share, degree + 2);
            }
            _ => stride = (share - reached) / 3.0,
        }
        if reached == 1.0 || stride < 1e-3 {
            break;
        }
    }
    match last {
        Some((lines, fields)) => Ok(ansatz.transferred(&lines, &fields)),
        None => ansatz.guesses(),
    }
}
