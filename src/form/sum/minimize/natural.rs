//! The empirical natural gradient on a plain sum. The exact loss judges what the sampled points have found.

use crate::form::sampled::{Descent, Stopping};
use crate::form::sum::fit::{Fit, Scope};
use crate::form::sum::meter::Meter;
use crate::loss::sampled::{Functions, Run};
use crate::tensor::Tensor;

/// The points were too few if the exact loss confirms less than half of the digits gained at them, by this margin.
const OVERFITTED: f64 = 1.05;
/// Below this, the two losses differ by their rounding errors.
const ROUNDING: f64 = 1e-12;

/// Lowers the residual until it is below `target`, or progress is slow.
pub fn minimize(
    descent: &Descent,
    meter: &mut Meter,
    fit: &mut Fit,
    scope: &Scope,
    target: f64,
    sweeps: usize,
    most_steps: usize,
) {
    if meter.measure(fit) <= target {
        return;
    }
    let (lines, lead) = (&fit.mesh.lines, meter.setup.lead);
    let functions = Functions {
        bases: lines.iter().map(|line| line.basis.clone()).collect(),
        spaces: (0..fit.fields.len()).map(|field| lines.iter().map(|it| it.spaces[field].clone()).collect()).collect(),
    };
    let mut axes = scope.axes.clone();
    axes.sort_by_key(|&axis| axis != lead);
    loop {
        let mut fields: Vec<Tensor> = fit.fields.iter().cloned().map(Tensor::Sum).collect();
        let runs = Run::all(&fields, &axes, |field| scope.first[field]);
        let goal = Stopping { reduction: target / fit.residual / 2.0, sweeps, most_steps };
        let promised = descent.minimize(&functions, &mut fields, &meter.setup.sizes, &runs, goal);

        let mut trial = fit.clone();
        for (sum, field) in trial.fields.iter_mut().zip(fields) {
            if let Tensor::Sum(moved) = field {
                *sum = moved;
                sum.normalize(lead);
            }
        }
        let kept = meter.measure(&mut trial) / fit.residual;
        if kept < 1.0 {
            *fit = trial;
        }
        let is_overfitted = kept > OVERFITTED * promised.sqrt() && fit.residual > target.max(ROUNDING);
        if !is_overfitted || meter.control.stopped() || !descent.enlarge() {
            return;
        }
    }
}
