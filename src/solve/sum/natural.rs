//! The empirical natural gradient on a plain sum. The exact loss judges what the sampled points have found.

use super::fit::{Fit, Meter, Scope};
use crate::loss::sampled::{Functions, Run};
use crate::solve::anagram::{Descent, Goal};
use crate::tensor::Tensor;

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
    let mut fields: Vec<Tensor> = fit.fields.iter().cloned().map(Tensor::Sum).collect();
    let runs = Run::all(&fields, &axes, |field| scope.first[field]);
    let goal = Goal { reduction: target / fit.residual / 2.0, sweeps, most_steps };
    descent.minimize(&functions, &mut fields, &meter.setup.sizes, &runs, goal);

    let mut trial = fit.clone();
    for (sum, field) in trial.fields.iter_mut().zip(fields) {
        if let Tensor::Sum(moved) = field {
            *sum = moved;
            sum.normalize(lead);
        }
    }
    if meter.measure(&mut trial) < fit.residual {
        *fit = trial;
    }
}
