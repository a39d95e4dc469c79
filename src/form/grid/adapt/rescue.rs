//! Other ways into a steady nonlinear problem, for when damped steps from the first guess fail.

use super::settle;
use crate::diagnostic::Diagnostic;
use crate::form::grid::local::{Local, SINGULAR, Window};
use crate::form::grid::system::Guess;
use crate::linalg;
use crate::loss::grid::{Arrays, outer_product};
use crate::optimize::newton::{LeastSquares, Stop};

const MOST_STRIDES: usize = 60;

/// Where zero is a singular point, as under a radiation condition, the way that a step leads from it is
/// chance. Then the start is positive.
pub fn leave_singular_zero(local: &mut Local) {
    let is_zero = local.arrays.values.iter().all(|&value| value == 0.0);
    if is_zero && !local.is_linear() && local.weakest(1e-2).is_some_and(|it| it.amplification > SINGULAR / 100.0) {
        restart(local, positive(local.arrays.clone(), &local.scales));
    }
}

pub fn rescue(local: &mut Local, target: f64) -> Result<Option<(Window, Stop)>, Diagnostic> {
    let (system, reached) = (local.context.system, local.arrays.clone());
    let first = system.first_guess(reached.bases.clone())?;
    restart(local, first.clone());
    let lifted = positive(first.clone(), &local.scales);
    leave_singular_zero(local);
    let mut starts = vec![local.arrays.clone(), lifted, system.guess(reached.bases.clone(), Guess::Stated)?];
    starts.dedup_by(|a, b| a.values == b.values);
    for start in starts {
        for approach in [continuation, stride] {
            restart(local, start.clone());
            if approach(local) {
                let (window, stop) = settle(local, target, 1e-2);
                if !matches!(stop, Stop::Diverged | Stop::NotFinite) {
                    return Ok(Some((window, stop)));
                }
            }
        }
    }
    restart(local, reached);
    Ok(None)
}

fn restart(local: &mut Local, arrays: Arrays) {
    local.context.strategy.discard();
    local.restart(arrays);
}

/// Sets each field that is zero to its expected size.
fn positive(mut arrays: Arrays, scales: &[f64]) -> Arrays {
    for (field, &scale) in scales.iter().enumerate() {
        if arrays.size(field) == 0.0 {
            let ones = arrays
                .bases
                .iter()
                .enumerate()
                .filter(|(axis, _)| arrays.has(field, *axis))
                .map(|(_, basis)| basis.one());
            let (constant, range) = (outer_product(ones.chain([vec![scale]])), arrays.range(field));
            arrays.values[range].copy_from_slice(&constant);
        }
    }
    arrays
}

/// Follows the solution while the starting residual is taken away bit by bit. From zero, that turns the data
/// up gradually. Returns whether it got all the way.
fn continuation(local: &mut Local) -> bool {
    local.loss.linearize(&local.arrays.values);
    let first = local.loss.residual().to_vec();
    let (mut reached, mut increment) = (0.0, 0.25);
    for _ in 0..MOST_STRIDES {
        if reached == 1.0 || increment < 1e-3 || local.context.control.stopped() {
            break;
        }
        let (goal, start) = (f64::min(reached + increment, 1.0), local.arrays.values.clone());
        local.offset = Some(first.iter().map(|value| (1.0 - goal) * value).collect());
        if local.newton(1e-4, 2) == Stop::Converged {
            (reached, increment) = (goal, 1.5 * increment);
        } else {
            (local.arrays.values, increment) = (start, increment / 4.0);
        }
    }
    local.offset = None;
    local.loss.linearize(&local.arrays.values);
    reached == 1.0
}

/// Takes Newton steps no larger than the solution, whatever the loss does. That crosses the curved valleys
/// along which damped steps crawl. Returns whether the steps became small.
fn stride(local: &mut Local) -> bool {
    let mut direction = vec![0.0; local.arrays.values.len()];
    for _ in 0..MOST_STRIDES {
        let mut next = local.arrays.clone();
        let is_finite = local.linearize(&mut next.values).is_finite();
        let Some(step) = is_finite.then(|| local.step(&|size| 1e-3 * size, &mut direction)).flatten() else { break };
        if step.size < 1e-2 {
            return local.linearize(&mut next.values).is_finite();
        }
        linalg::add_scaled(&mut next.values, (0.9 / step.size).min(1.0), &direction);
        restart(local, next);
    }
    false
}
