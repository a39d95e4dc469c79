//! The way into a steady nonlinear problem on which Newton's method fails from the first guess.
//!
//! With each equation's highest derivatives multiplied by a large factor, the problem is nearly linear and has no
//! layers. Its solution is followed, around any folds, until the factor is 1, and the mesh follows the layers as they
//! form (Cash, Moore and Wright, 1995; Keller, 1977).

use super::refine;
use crate::form::grid::local::{Context, Path, Window};
use crate::linalg;
use crate::loss::grid::Arrays;

/// The first factors that are tried are the odd powers of this, up to the second: `sinh(100*u)` needs about that.
const FIRST_FACTORS: (f64, i32) = (10.0, 45);
/// The factor is first divided by this, and never by more than its square: a piece that holds a layer still nearly
/// holds one that is a few times thinner.
const FIRST_STRIDE: f64 = 4.0;
/// A stride is expected to change the fields by at most this share.
const LARGEST_CHANGE: f64 = 0.5;
/// What a stride is multiplied by after a success, and after a failure.
const GROWTH: [f64; 2] = [1.5, 0.4];
/// A correction of the logarithm by more than this and half the stride has landed on another part of the path.
const STRAY: f64 = 0.3;
/// The path ends where this many strides fail in a row, or after this many in all.
const MOST_FAILURES: usize = 8;
const MOST_STRIDES: usize = 300;

/// A solution of the problem itself with about this tail, unless the path is lost or the solve is stopped.
pub fn continued(context: &mut Context, first: &Arrays, target: f64) -> Option<Arrays> {
    let begin = |context: &mut Context| {
        let factors = (1..=FIRST_FACTORS.1).step_by(2).map(|power| FIRST_FACTORS.0.powi(power));
        let mut paths = factors.map(|factor| Path { log: factor.ln(), secant: None });
        paths.find_map(|path| solve(context, first.clone(), path, target))
    };
    // Least squares can leave a guess at which the Jacobian is singular, as a flat one is for a front's speed.
    let (mut window, mut log) = begin(context).or_else(|| {
        let square = context.square.take()?;
        let found = begin(context);
        context.square = Some(square);
        found
    })?;
    let (mut before, mut rise) = (None::<Arrays>, -FIRST_STRIDE.ln());
    let (mut stretch, mut failures) = (1.0f64, 0);
    for _ in 0..MOST_STRIDES {
        let mut secant = window.arrays.clone();
        let old = before.as_ref().unwrap_or(&window.arrays).transferred(&secant.bases);
        linalg::add_scaled(&mut secant.values, -1.0, &old.values);
        let change = (0..secant.fields()).map(|field| secant.size(field) / window.scales[field]).fold(0.0, f64::max);
        stretch = stretch.min(2.0 * FIRST_STRIDE.ln() / rise.abs()).min(LARGEST_CHANGE / change);
        let is_last = log + stretch * rise <= 0.0;
        stretch = if is_last { -log / rise } else { stretch };

        let mut guess = window.arrays.clone();
        linalg::add_scaled(&mut guess.values, stretch, &secant.values);
        let secant = (before.is_some() && !is_last).then_some((secant, rise));
        let aim = if is_last { 0.0 } else { log + stretch * rise };
        match solve(context, guess, Path { log: aim, secant }, target) {
            Some((found, _)) if is_last => return Some(found.arrays),
            Some((found, reached)) if reached > 0.0 && (reached - aim).abs() < (log - aim).abs() / 2.0 + STRAY => {
                (before, window, rise, log) = (Some(window.arrays), found, reached - log, reached);
                (stretch, failures) = (if failures == 0 { GROWTH[0] } else { 1.0 }, 0);
            }
            _ if failures == MOST_FAILURES => break,
            _ => (stretch, failures) = (GROWTH[1] * stretch, failures + 1),
        }
        if log > f64::from(FIRST_FACTORS.1) * FIRST_FACTORS.0.ln() {
            break;
        }
    }
    None
}

/// The solution at one place on the path, and its factor's logarithm.
fn solve(context: &mut Context, guess: Arrays, path: Path, target: f64) -> Option<(Window, f64)> {
    let floors = context.floors.clone();
    context.path = Some(path);
    context.strategy.discard();
    let found = (!context.control.stopped()).then(|| refine(context, guess, None, target, &mut None));
    context.floors = floors;
    let log = context.path.take()?.log;
    Some((found?.ok()?, log))
}
