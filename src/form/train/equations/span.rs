//! A start for nonlinear evolution: the span of time grows, at low accuracy, as fast as Newton's method can follow.
//!
//! Over the whole span at once, a fit can settle on a wrong branch.

use crate::basis::{Basis, Piece};
use crate::diagnostic::Diagnostic;
use crate::form::train::forms::Equation;
use crate::form::train::level::Level;
use crate::tensor::Train;

const ATTEMPTS: usize = 30;
/// The degree in time. It rises by 2 with each extension.
const DEGREE: usize = 6;

/// The fields to start `level` from.
pub fn start(level: &mut Level, equations: &[Equation]) -> Result<Vec<Train>, Diagnostic> {
    let shared = level.statement.shared;
    let is_smooth = |time: usize| shared.problem.time() == Some(time) && shared.joins[time].is_empty();
    let Some((time, origin)) = shared.origin().filter(|(time, _)| !shared.is_linear && is_smooth(*time)) else {
        return level.guesses();
    };
    let mut bases: Vec<Basis> = level.assembly.lines.iter().map(|line| line.basis.clone()).collect();
    let end = bases[time].low() + bases[time].high() - origin;
    let (mut reached, mut stride, mut degree, mut last) = (0.0, 1.0, DEGREE.max(bases[time].size() / 2), None);
    for _ in (0..ATTEMPTS).take_while(|_| !level.control.stopped()) {
        let share: f64 = f64::min(reached + stride, 1.0);
        let front = origin + share * (end - origin);
        bases[time] = Piece::arc(origin.min(front), origin.max(front), degree).into();
        let mut short = Level::new(level.statement, &bases, level.accuracy, level.largest_rank, level.control)?;
        let start = match &last {
            Some((lines, fields)) => short.transferred(Vec::as_slice(lines), Vec::as_slice(fields)),
            None => short.guesses()?,
        };
        let found = super::solve(&mut short, equations, &start, true);
        level.evaluations += short.evaluations;
        match found {
            Ok(mut found) if found.change < 30.0 * level.accuracy && found.residual < 0.5 => {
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
        Some((lines, fields)) => Ok(level.transferred(&lines, &fields)),
        None => level.guesses(),
    }
}
