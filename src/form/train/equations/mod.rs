//! Equations by least squares: Gauss-Newton outside, sweeps inside.
//!
//! The residual is always accurate, but the Jacobian may be rounded to a low rank, which costs only more steps.
//! So a linear problem with coefficients of high rank takes the same road as a nonlinear one.

mod linearization;
pub mod span;
mod weakest;

pub use linearization::Linearization;
pub use weakest::weakest;

use super::ansatz::{self, Ansatz, Found};
use super::forms::Equation;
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
    ansatz: &mut Ansatz,
    equations: &[Equation],
    fields: &[Train],
) -> Result<Vec<Option<Train>>, Diagnostic> {
    ansatz.assembly.set_fields(fields.to_vec());
    equations.iter().map(|each| ansatz.assembly.values(&each.residual).map_err(|fault| fault.at(each.span))).collect()
}

fn norms(residuals: &[Option<Train>]) -> Vec<f64> {
    residuals.iter().map(|residual| residual.as_ref().map_or(0.0, Train::norm)).collect()
}

/// A solve that `is_trial` gives up as soon as Newton's method falters.
pub fn solve(
    ansatz: &mut Ansatz,
    equations: &[Equation],
    start: &[Train],
    is_trial: bool,
) -> Result<Found, Diagnostic> {
    let free = ansatz.free(start);
    let fields = ansatz.whole(&free);
    let mut linear = Linearization::new(ansatz, equations, &fields, JACOBIAN_ACCURACY)?;
    if !ansatz.assembly.exact {
        return iterate(ansatz, equations, linear, [free, fields], if is_trial { TRIAL_LIMITS } else { LIMITS });
    }
    let at_lifts = residuals(ansatz, equations, &ansatz.lifted())?;
    linear.complete(ansatz, &at_lifts, None);
    let mut sweeper = Sweeper::new(linear.blocks.clone(), &[free], false, ansatz.control);
    let pass = sweeper.converge(&ansatz.goal(&fields, &linear.floors()), SWEEPS);
    ansatz.evaluations += sweeper.evaluations;
    let fields = ansatz.whole(&sweeper.fields(0));
    Ok(Found { change: pass.change, discarded: pass.discarded, ..linear.found(ansatz, fields, pass.misfit) })
}

fn iterate(
    ansatz: &mut Ansatz,
    equations: &[Equation],
    mut linear: Linearization,
    [mut free, mut fields]: [Vec<Train>; 2],
    (steps, lengths): (usize, i32),
) -> Result<Found, Diagnostic> {
    let mut current = residuals(ansatz, equations, &fields)?;
    let mut sizes = norms(&current);
    let (mut accuracy, mut change, mut discarded, mut idle) = (JACOBIAN_ACCURACY, f64::INFINITY, 0.0, 0);
    for _ in 0..steps {
        linear.complete(ansatz, &current, Some(&free));
        let floors = linear.floors();
        let mut sweeper = Sweeper::new(linear.blocks.clone(), std::slice::from_ref(&free), false, ansatz.control);
        let pass = sweeper.converge(&ansatz.goal(&fields, &floors), if ansatz.accuracy < 1e-4 { 2 } else { 6 });
        ansatz.evaluations += sweeper.evaluations;
        let (target, misfit) = (ansatz.trimmed(sweeper.fields(0)), linear.misfit(&sizes));
        let step = ansatz::change(&fields, &ansatz.whole(&target), &floors);
        let mut accepted = None;
        for length in (0..lengths).map(|halvings| 0.5f64.powi(halvings)).take_while(|_| !ansatz.control.stopped()) {
            let trial = ansatz::between(&free, &target, length, ansatz.assembly.accuracy);
            let whole = ansatz.whole(&trial);
            // A trial outside a function's domain is only too long.
            let Ok(values) = residuals(ansatz, equations, &whole) else { continue };
            let norms = norms(&values);
            // Near the end, truncation moves the residual more than the step does.
            if linear.misfit(&norms) < misfit || length * step < (100.0 * ansatz.accuracy).min(1e-2) {
                accepted = Some((trial, whole, values, norms));
                break;
            }
        }
        let Some(next) = accepted else { break };
        let grew = next.0.iter().zip(&free).any(|(new, old)| new.parameters() as f64 > 1.1 * old.parameters() as f64);
        (free, fields, current, sizes) = next;
        if step > 0.2 * change && step < 0.1 && !grew {
            accuracy = (accuracy / 30.0).max(ansatz.assembly.accuracy);
        }
        idle = if step < 0.7 * change || linear.misfit(&sizes) < 0.95 * misfit || grew { 0 } else { idle + 1 };
        (change, discarded) = (step, pass.discarded);
        if change <= 3.0 * ansatz.accuracy.max(discarded) || idle == 3 || ansatz.control.stopped() {
            break;
        }
        linear = Linearization::new(ansatz, equations, &fields, accuracy)?;
    }
    Ok(Found { change, discarded, ..linear.found(ansatz, fields, linear.misfit(&sizes)) })
}
