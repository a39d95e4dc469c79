//! How large an error can hide behind a residual: the least singular value of the linearised equations.

use super::{Discretization, Level, Weakest};
use crate::basis::Basis;
use crate::statement::Statement;
use crate::symbol;

/// Scaled so that their terms are 1, ordinary problems stay under this ratio of an error to its residual. The
/// hardest of the released examples has 1.4e3.
pub const SUSPICIOUS: f64 = 3e3;
/// The weakest function is resolved once a finer mesh raises its amplification by less than this.
pub const SETTLED: f64 = 1.5;
/// Each raises the degrees by a quarter, so together they resolve four times the solution's detail.
const MOST_RAISES: usize = 6;
/// An amplification that is still rising after so many orders has no limit.
const UNBOUNDED: f64 = 1e4;
/// The most coefficients along an axis on which a form can seek the weakest function: a dense eigenproblem of a second.
const MOST_HELD: usize = 900;

/// The weakest function at a level. A wave that grows from below the tolerance is on none of its meshes, so they are
/// made to hold those that may grow.
pub(super) fn of_level(form: &mut dyn Discretization, statement: &Statement, level: &Level) -> Option<Weakest> {
    let (solution, is_thorough) = (&level.modes[0], level.rivals.is_empty() || statement.may_lack_conditions());
    let waves = statement.origin().map(|origin| symbol::growing_waves(statement.problem, origin, solution));
    let (own, bases) = (&solution.windows[0].bases, waves.unwrap_or_default().held(&solution.windows[0].bases));
    if bases != *own {
        let fits = |(new, old): (&Basis, &Basis)| new == old || new.size() <= MOST_HELD;
        bases.iter().zip(own).all(fits).then(|| form.hold(&bases))?;
    }
    weakest(&bases, is_thorough, |bases| form.weakest(bases))
}

/// The weakest function that `measure` finds on these bases or finer ones. That of a merely hard problem has the same
/// residual on finer meshes, and a null vector's falls to rounding error. Finer meshes are tried if the first result is
/// suspicious, or if the search `is_thorough`.
pub fn weakest(
    bases: &[Basis],
    is_thorough: bool,
    mut measure: impl FnMut(&[Basis]) -> Option<Weakest>,
) -> Option<Weakest> {
    let (mut bases, mut found) = (bases.to_vec(), measure(bases)?);
    let first = found.amplification;
    for _ in 0..MOST_RAISES {
        if found.is_null || !(is_thorough || found.amplification > SUSPICIOUS) {
            return Some(found);
        }
        bases = bases.iter().map(|basis| basis.at_least(|piece| piece.degree + 2 + piece.degree / 4)).collect();
        match measure(&bases) {
            Some(finer) if finer.is_null || finer.amplification >= SETTLED * found.amplification => found = finer,
            Some(finer) if finer.amplification > found.amplification => return Some(finer),
            _ => return Some(found),
        }
    }
    Some(Weakest { is_null: found.is_null || found.amplification > UNBOUNDED * first, share: None, ..found })
}
