//! Whether the problem has just one solution.

use super::Setback;
use crate::basis::Basis;
use crate::solve::grid::diagnose::singular;
use crate::solve::grid::local::{Local, SINGULAR, Window};

/// Well-posed problems stay under this ratio of an error to its residual, unless they are near resonance.
const SUSPICIOUS: f64 = 3e3;
/// A null vector is resolved within this many rounds of raising every degree.
const MOST_RAISES: usize = 6;

/// Refuses a problem whose linearisation has a null vector. A merely hard problem has a weakest function
/// whose residual stays the same on finer meshes; a null vector's falls to rounding error.
pub fn check_uniqueness(mut local: Local, window: &Window) -> Result<f64, Setback> {
    let system = local.context.system;
    let is_doubtful = system.may_lack_conditions();
    // A short window magnifies errors in a pressure on any mesh, so finer ones are tried only if conditions are few.
    let is_plain = system.march.is_some() && !is_doubtful;
    let was_tried = system.march.is_none() && local.context.is_checked;
    let (accuracy, raises) = (if is_plain { 1e-2 } else { 1e-5 }, if is_plain || was_tried { 0 } else { MOST_RAISES });
    let (mut weakest, mut ratio) = local.weakest(accuracy).ok_or(Setback::Stopped)?;
    let (context, first, mut is_rising) = (local.into_context(), ratio, false);
    for _ in 0..raises {
        if !(if is_doubtful { 0.0 } else { SUSPICIOUS }..SINGULAR / 10.0).contains(&ratio) {
            break;
        }
        let raise = |basis: &Basis| basis.at_least(|piece| piece.degree + 2 + piece.degree / 4);
        let bases: Vec<Basis> = weakest.bases.iter().map(raise).collect();
        let Some(mut finer) = Local::new(context, window.arrays.transferred(&bases), None) else { break };
        let before = ratio;
        (weakest, ratio) = finer.weakest(1e-5).ok_or(Setback::Stopped)?;
        is_rising = ratio >= 2.0 * before;
        if !is_rising {
            break;
        }
    }
    if ratio < SINGULAR / 10.0 && !(is_rising && ratio > 1e4 * first) {
        return Ok(ratio.max(1.0));
    }
    // Fast growth looks the same, but not over a shorter time.
    match system.march.is_some() && !std::mem::replace(&mut context.has_doubted, true) {
        true => Err(Setback::Shorten(0.2, None)),
        false => Err(Setback::Refused(singular(system, &weakest, window))),
    }
}
