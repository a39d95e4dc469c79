//! Whether the problem has just one solution, asked of its first window before any more are solved.

use super::Setback;
use crate::basis::Basis;
use crate::form::grid::local::{Local, Window};
use crate::form::grid::system::Role;
use crate::linalg::Extremes;
use crate::policy::{diagnose, uniqueness};

/// A resolved fit that misses a row by more than this has data that do not balance.
const INCOMPATIBLE: f64 = 1e-3;

/// The amplification, unless the linearisation has a null vector.
pub fn check_uniqueness(mut local: Local, window: &Window) -> Result<f64, Setback> {
    let system = local.context.system;
    let is_doubtful = system.statement.may_lack_conditions();
    // A short window magnifies errors in a pressure on any mesh, so finer ones are tried only if conditions are few.
    let is_plain = system.march.is_some() && !is_doubtful;
    let goes_finer = !is_plain && (system.march.is_some() || !local.context.is_checked);
    let (mut first, context) = (local.weakest(if is_plain { 1e-2 } else { 1e-5 }), local.into_context());
    let measure = |bases: &[Basis]| match first.take() {
        None if goes_finer => Local::new(context, window.arrays.transferred(bases), None)?.weakest(1e-5),
        first => first,
    };
    let weakest = uniqueness::weakest(&window.arrays.bases, is_doubtful, measure).ok_or(Setback::Stopped)?;
    if !weakest.is_null {
        return Ok(weakest.amplification.max(1.0));
    }
    // Fast growth looks the same, but not over a shorter time.
    if system.march.is_some() && !std::mem::replace(&mut context.has_doubted, true) {
        return Err(Setback::Shorten(0.2, None));
    }
    let rows = system.rows.iter().filter(|row| !matches!(row.role, Role::Carried { .. }));
    let worst = rows.zip(&window.imbalances).map(|(row, imbalance)| (row.span, *imbalance)).argmax(|row| row.1);
    let misfit = worst.filter(|(_, imbalance)| *imbalance > INCOMPATIBLE);
    Err(Setback::Singular(diagnose::singular(&system.statement, &weakest, misfit)?))
}
