//! Equations by least squares: Gauss-Newton outside, sweeps inside.
//!
//! The residual is always accurate, but the Jacobian may be rounded to a low rank, which costs only more steps.
//! So a linear problem with coefficients of high rank takes the same road as a nonlinear one.

mod linearization;
pub mod span;
mod weakest;

pub use linearization::Linearization;
pub use weakest::weakest;

use super::forms::Equation;
use super::level::{self, Found, Level};
use super::sweep::Sweeper;
use crate::diagnostic::Diagnostic;
use crate::tensor::Train;

/// The most steps, and the most lengths tried for each.
const LIMITS: (usize, i32) = (40, 12);
const TRIAL_LIMITS: (usize, i32) = (8, 2);
const SWEEPS: usize = 60;
/// The Jacobian's first relative accuracy. It is raised when the steps shrink slowly.
pub const JACOBIAN_ACCURACY: f64 = 1e-2;
pub fn residuals(
    level: &mut Level,
    equations: &[Equation],
    fields: &[Train],
) -> Result<Vec<Option<Train>>, Diagnostic> {
    level.assembly.set_fields(fields.to_vec());
    equations.iter().map(|each| level.assembly.values(&each.residual).map_err(|fault| fault.at(each.span))).collect()
}

fn norms(residuals: &[Option<Train>]) -> Vec<f64> {
    residuals.iter().map(|residual| residual.as_ref().map_or(0.0, Train::norm)).collect()
}

/// A solve that `is_trial` gives up as soon as Newton's method falters.
pub fn solve(level: &mut Level, equations: &[Equation], start: &[Train], is_trial: bool) -> Result<Found, Diagnostic> {
    let free = level.free(start);
    let fields = level.whole(&free);
    let mut linear = Linearization::new(level, equations, &fields, JACOBIAN_ACCURACY)?;
    if !level.assembly.exact {
        return iterate(level, equations, linear, [free, fields], if is_trial { TRIAL_LIMITS } else { LIMITS });
    }
    let at_lifts = residuals(level, equations, &level.lifted())?;
    linear.complete(level, &at_lifts, None);
    let mut sweeper = Sweeper::new(linear.blocks.clone(), &[free], false, level.control);
    let pass = sweeper.converge(&level.goal(&fields, &linear.floors()), SWEEPS);
    level.evaluations += sweeper.evaluations;
    let fields = level.whole(&sweeper.fields(0));
    Ok(Found { change: pass.change, discarded: pass.discarded, ..linear.found(level, fields, pass.misfit) })
}

fn iterate(
    level: &mut Level,
    equations: &[Equation],
    mut linear: Linearization,
    [mut free, mut fields]: [Vec<Train>; 2],
    (steps, lengths): (usize, i32),
) -> Result<Found, Diagnostic> {
    let mut current = residuals(level, equations, &fields)?;
    let mut sizes = norms(&current);
    let (mut accuracy, mut change, mut discarded, mut idle) = (JACOBIAN_ACCURACY, f64::INFINITY, 0.0, 0);
    for _ in 0..steps {
        linear.complete(level, &current, Some(&free));
        let floors = linear.floors();
        let mut sweeper = Sweeper::new(linear.blocks.clone(), std::slice::from_ref(&free), false, level.control);
        let pass = sweeper.converge(&level.goal(&fields, &floors), if level.accuracy < 1e-4 { 2 } else { 6 });
        level.evaluations += sweeper.evaluations;
        let (target, misfit) = (level.trimmed(sweeper.fields(0)), linear.misfit(&sizes));
        let step = level::change(&fields, &level.whole(&target), &floors);
        let mut accepted = None;
        for length in (0..lengths).map(|halvings| 0.5f64.powi(halvings)).take_while(|_| !level.control.stopped()) {
            let trial = level::between(&free, &target, length, level.assembly.accuracy);
            let whole = level.whole(&trial);
            // A trial outside a function's domain is only too long.
            let Ok(values) = residuals(level, equations, &whole) else { continue };
            let norms = norms(&values);
            // Near the end, truncation moves the residual more than the step does.
            if linear.misfit(&norms) < misfit || length * step < (100.0 * level.accuracy).min(1e-2) {
                accepted = Some((trial, whole, values, norms));
                break;
            }
        }
        let Some(next) = accepted else { break };
        let grew = next.0.iter().zip(&free).any(|(new, old)| new.parameters() as f64 > 1.1 * old.parameters() as f64);
        (free, fields, current, sizes) = next;
        if step > 0.2 * change && step < 0.1 && !grew {
            accuracy = (accuracy / 30.0).max(level.assembly.accuracy);
        }
        idle = if step < 0.7 * change || linear.misfit(&sizes) < 0.95 * misfit || grew { 0 } else { idle + 1 };
        (change, discarded) = (step, pass.discarded);
        if change <= 3.0 * level.accuracy.max(discarded) || idle == 3 || level.control.stopped() {
            break;
        }
        linear = Linearization::new(level, equations, &fields, accuracy)?;
    }
    Ok(Found { change, discarded, ..linear.found(level, fields, linear.misfit(&sizes)) })
}
