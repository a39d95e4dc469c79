//! Whether a weak form is the gradient of an energy.

use super::HESSIAN_ACCURACY;
use crate::diagnostic::Diagnostic;
use crate::form::train::ansatz::Ansatz;
use crate::form::train::forms::Energy;

/// Conjugate gradients bear this much asymmetry, and the next step mends what it costs.
const ASYMMETRY: f64 = 1e-3;

/// The sign that makes a weak form the gradient of an energy, if it is symmetric on two smooth functions.
pub fn orientation(ansatz: &mut Ansatz, energy: &Energy) -> Result<Option<f64>, Diagnostic> {
    let first = ansatz.probes().remove(0);
    let mut second = first.clone();
    let tilt = 0.5 / (first.cores.len() as f64).sqrt();
    second.cores.iter_mut().flat_map(|core| core.values.iter_mut().take(3)).for_each(|value| *value += tilt);
    let Some(part) = ansatz.parts(&energy.lagrangian.hessian, Some(0), HESSIAN_ACCURACY)?.pop() else {
        return Ok(None);
    };
    let [of_first, of_second] = [&first, &second].map(|train| part.operator.apply(train));
    let (own, other) = (of_first.dot(&first), of_second.dot(&second));
    let asymmetry = (of_first.dot(&second) - of_second.dot(&first)).abs() / (own.abs().sqrt() * other.abs().sqrt());
    Ok((asymmetry < ASYMMETRY).then_some(own.signum()))
}
