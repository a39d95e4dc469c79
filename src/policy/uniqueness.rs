//! How large an error can hide behind a residual: the least singular value of the linearised equations.

use super::Weakest;
use crate::basis::Basis;

/// Scaled so that their terms are 1, ordinary problems stay under this ratio of an error to its residual. The
/// hardest of the released examples has 1.4e3.
pub const SUSPICIOUS: f64 = 3e3;
/// The weakest function is resolved once a finer mesh raises its amplification by less than this.
pub const SETTLED: f64 = 1.5;
/// Each raises the degrees by a quarter, so together they resolve four times the solution's detail.
const MOST_RAISES: usize = 6;
/// An amplification that is still rising after so many orders has no limit.
const UNBOUNDED: f64 = 1e4;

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
    Some(Weakest { is_null: found.is_null || found.amplification > UNBOUNDED * first, share: 1.0, ..found })
}
