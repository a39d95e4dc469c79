//! L-BFGS on a plain sum, in rounds between which the parameters are scaled afresh.

use super::fit::{Fit, Meter, Scope};
use crate::optimize::lbfgs::{self, End, Settings};

/// On the paper's benchmarks, longer histories cost more time than they save steps.
const HISTORY: usize = 30;
/// The first round's iterations. Each later round has half as many again.
const FIRST_ROUND: usize = 60;
const LONGEST_ROUND: usize = 1000;
/// Iterating ends when a round leaves more than this share of the residual.
const SLOW: f64 = 0.9;

/// Lowers the residual until it is below `target`, or progress is slow.
pub fn minimize(meter: &mut Meter, fit: &mut Fit, scope: &Scope, target: f64, most_rounds: usize) {
    let (control, mut length) = (meter.control, FIRST_ROUND);
    meter.measure(fit);
    for round in 0..most_rounds {
        if fit.residual <= target || control.stopped() {
            break;
        }
        let before = fit.clone();
        if scope.first.iter().all(|&first| first == 0) {
            fit.tidy(meter.setup.lead);
        }
        let settings = Settings { scaling: &scaling(meter, fit, scope), history: HISTORY, noise: meter.noise(fit) };
        let goal = (target * meter.setup.reference).powi(2);
        let (mut parameters, loss, mut left) = (fit.parameters(), meter.loss(fit), length);
        let end = lbfgs::minimize(
            |x, gradient| loss.value_and_gradient(x, gradient),
            &mut parameters,
            &settings,
            |_, value| {
                left -= 1;
                left > 0 && value.max(settings.noise) > goal && !control.stopped()
            },
        );
        fit.set_parameters(&parameters);
        if meter.measure(fit) > before.residual || fit.residual.is_nan() {
            *fit = before;
            break;
        }
        if (round > 1 || end == End::Stuck) && fit.residual > SLOW * before.residual {
            break;
        }
        length = (length * 3 / 2).min(LONGEST_ROUND);
    }
}

/// The inverse of the Gauss-Newton matrix's diagonal. A term smaller than the residual counts as that large,
/// or else the steps in its factors would be huge.
fn scaling(meter: &Meter, fit: &Fit, scope: &Scope) -> Vec<f64> {
    let mut directions = fit.fields.clone();
    for (sum, natural) in directions.iter_mut().zip(&meter.setup.sizes) {
        let least = fit.residual * natural * meter.setup.reference;
        let factor = &mut sum.factors[meter.setup.lead];
        for column in (0..factor.ncols()).map(|term| (term, factor.col(term).norm_l2())).collect::<Vec<_>>() {
            match column {
                (term, 0.0) => factor[(0, term)] = least,
                (term, norm) => {
                    factor.col_as_slice_mut(term).iter_mut().for_each(|value| *value *= (least / norm).max(1.0))
                }
            }
        }
    }
    let mut scaling = Vec::new();
    for (sum, &first) in meter.gram(fit, &directions).diagonal().iter().zip(&scope.first) {
        for (axis, factor) in sum.factors.iter().enumerate() {
            for (term, column) in factor.col_iter().enumerate() {
                let is_free = term >= first && scope.axes.contains(&axis);
                // A function that the equations barely see would otherwise take over every step.
                let floor = column.iter().nth(2).map_or(0.0, |entry| 1e-2 * entry);
                scaling.extend(
                    column
                        .iter()
                        .map(|entry| entry.max(floor))
                        .map(|it| if is_free && it > 0.0 { 0.5 / it } else { 0.0 }),
                );
            }
        }
    }
    scaling
}
