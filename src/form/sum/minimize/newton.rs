//! Damped Gauss-Newton steps on a plain sum: on one axis at a time, and on all of them at once.
//!
//! Sweeps are cheap and safe far from a solution, but crawl where terms lean on each other. Steps on all the
//! axes do not. Both take the gradient from the compiled loss and only the curvature from the Gram matrix.

use crate::form::sum::fit::{Fit, Scope};
use crate::form::sum::meter::Meter;
use crate::linalg::{self, Matrix};
use crate::loss::sum::Unknowns;
use crate::optimize::damped::{Damped, LEAST_DAMPING};
use crate::tensor::Sum;

/// A step on all axes with more unknowns is taken in a smaller basis. Factoring this many takes 0.05 s.
const MOST_JOINT_UNKNOWNS: usize = 1600;
/// Dampings tried for one joint step, and sweeps after each.
const ATTEMPTS: i32 = 5;
const CORRECTIONS: usize = 3;
/// Iterating ends when `PATIENCE` steps together leave more than this share of the residual.
const SLOW: f64 = 0.93;
const PATIENCE: usize = 4;

/// Lowers the residual until it is below `target`, or progress is slow. The first `sweeps` steps are sweeps.
pub fn minimize(meter: &mut Meter, fit: &mut Fit, scope: &Scope, target: f64, sweeps: usize, most_steps: usize) {
    let mut history = vec![meter.measure(fit)];
    let mut damping = (fit.residual * fit.residual).min(1e-3);
    let mut previous = fit.fields.clone();
    while history.len() <= most_steps && fit.residual > target && !meter.control.stopped() {
        let unknowns = (history.len() > sweeps && scope.axes.len() > 1).then(|| joint_unknowns(fit, &previous, scope));
        let better = match unknowns.flatten() {
            Some(unknowns) => joint_step(meter, fit, scope, &unknowns, &mut damping),
            None => Some(swept(meter, fit.clone(), scope)).filter(|next| next.residual <= fit.residual),
        };
        match better {
            Some(next) => previous = std::mem::replace(fit, next).fields,
            None if history.len() > sweeps => break,
            None => {}
        }
        history.push(fit.residual);
        let patience = if scope.axes.len() == 1 { 1 } else { PATIENCE };
        if history.len() > patience && fit.residual > SLOW * history[history.len() - 1 - patience] {
            break;
        }
    }
}

/// The fit after one step on each axis in turn, starting with the one that holds the amplitudes.
fn swept(meter: &mut Meter, mut fit: Fit, scope: &Scope) -> Fit {
    let (noise, lead) = (meter.noise(&fit), meter.setup.lead);
    let mut gram = meter.gram(&fit, &scope.terms(&fit.fields));
    let others = scope.axes.iter().copied().filter(|&axis| axis != lead);
    for axis in [lead].into_iter().chain(others).take_while(|_| !meter.control.stopped()) {
        let unknowns = Unknowns { axes: vec![axis], bases: None };
        let (normal, mut damping) = (Damped::new(gram.matrix(&unknowns)), LEAST_DAMPING);
        let value = meter.evaluate(&fit).0;
        while let Some(factors) = normal.factor(&mut damping).filter(|_| !meter.control.stopped()) {
            let trial = stepped(meter, &fit, scope, &unknowns, |gradient| factors.solve(gradient));
            if meter.evaluate(&trial).0 <= value + noise {
                fit = trial;
                break;
            }
            damping = (damping * 100.0).max(1e-8);
        }
        if scope.axes.len() > 1 {
            gram.update(&meter.setup.system, &fit.mesh.lines, Some(&fit.fields), &scope.terms(&fit.fields), axis);
        }
    }
    fit.fields.iter_mut().for_each(|sum| sum.normalize(lead));
    meter.measure(&mut fit);
    fit
}

/// One Levenberg-Marquardt step, if any lowers the residual. The valleys are curved, so a long step leaves them;
/// sweeps bring it back before it is judged. On screened Poisson, that gained two digits at the same rank.
fn joint_step(meter: &mut Meter, fit: &Fit, scope: &Scope, unknowns: &Unknowns, damping: &mut f64) -> Option<Fit> {
    let normal = Damped::new(meter.gram(fit, &scope.terms(&fit.fields)).matrix(unknowns));
    for attempt in 0..ATTEMPTS {
        let factors = normal.factor(damping).filter(|_| !meter.control.stopped())?;
        let mut trial = stepped(meter, fit, scope, unknowns, |gradient| factors.solve(gradient));
        let mut last = f64::INFINITY;
        for _ in 0..CORRECTIONS {
            trial = swept(meter, trial, scope);
            if trial.residual < 0.8 * fit.residual || trial.residual > 0.7 * last || trial.residual.is_nan() {
                break;
            }
            last = trial.residual;
        }
        if trial.residual < fit.residual {
            *damping /= if attempt == 0 { 4.0 } else { 1.0 };
            return Some(trial);
        }
        *damping *= 4.0 * 2f64.powi(attempt);
    }
    None
}

/// The fit after the step that `solve` makes of the gradient by the unknowns.
fn stepped(
    meter: &mut Meter,
    fit: &Fit,
    scope: &Scope,
    unknowns: &Unknowns,
    solve: impl FnOnce(&[f64]) -> Vec<f64>,
) -> Fit {
    let mut gradient = fit.clone();
    gradient.set_parameters(meter.evaluate(fit).1);
    let places = || {
        (0..fit.fields.len())
            .flat_map(|field| unknowns.axes.iter().enumerate().map(move |(index, &axis)| (field, index, axis)))
    };
    let basis = |field: usize, index: usize| unknowns.bases.as_ref().map(|bases| &bases[field][index]);
    let free = |field: usize| fit.fields[field].rank() - scope.first[field];
    let mut right = Vec::new();
    for (field, index, axis) in places() {
        let part = gradient.fields[field].factors[axis].subcols(scope.first[field], free(field));
        let part =
            basis(field, index).map_or_else(|| part.to_owned(), |basis| linalg::multiply(basis.transpose(), part));
        right.extend(part.col_iter().flat_map(|column| column.iter().map(|slope| -0.5 * slope)));
    }
    let (step, mut next) = (solve(&right), fit.clone());
    let mut rest = &step[..];
    for (field, index, axis) in places() {
        let mut factor = next.fields[field].factors[axis].subcols_mut(scope.first[field], free(field));
        let rows = basis(field, index).map_or(factor.nrows(), Matrix::ncols);
        let part = linalg::View::from_column_major_slice(
            rest.split_off(..rows * free(field)).expect("the step is as long as the gradient"),
            rows,
            free(field),
        );
        match basis(field, index) {
            Some(basis) => linalg::multiply_into(factor, true, basis.as_ref(), part, 1.0),
            None => factor += part,
        }
    }
    next
}

/// All the unknowns in scope if they are few. Or else, on each axis, the leading directions among the factors
/// and their change in the last step: slow modes mostly trade one term's shape against another's.
fn joint_unknowns(fit: &Fit, previous: &[Sum], scope: &Scope) -> Option<Unknowns> {
    let terms = scope.terms(&fit.fields);
    let count = |most: usize| -> usize {
        terms
            .iter()
            .flat_map(|sum| scope.axes.iter().map(move |&axis| sum.rank() * sum.factors[axis].nrows().min(most)))
            .sum()
    };
    if count(usize::MAX) <= MOST_JOINT_UNKNOWNS {
        return Some(Unknowns { axes: scope.axes.clone(), bases: None });
    }
    let width = (3..).take_while(|&width| count(width) <= MOST_JOINT_UNKNOWNS).last()?;
    let basis = |now: &Matrix, before: &Matrix| {
        let change = now - before;
        let (rank, weight) = (now.ncols(), 1e-3 / change.norm_l2().max(f64::MIN_POSITIVE));
        let norms: Vec<f64> = now.col_iter().map(|column| column.norm_l2().max(f64::MIN_POSITIVE)).collect();
        let both = Matrix::from_fn(now.nrows(), 2 * rank, |k, r| {
            if r < rank { now[(k, r)] / norms[r] } else { weight * change[(k, r - rank)] }
        });
        linalg::svd(both.as_ref()).map(|svd| svd.left.subcols(0, width.min(svd.values.len())).to_owned())
    };
    let of_field = |(now, before): (&Sum, &Sum)| {
        scope.axes.iter().map(|&axis| basis(&now.factors[axis], &before.factors[axis])).collect()
    };
    let bases = fit.fields.iter().zip(previous).map(of_field).collect::<Option<_>>()?;
    Some(Unknowns { axes: scope.axes.clone(), bases: Some(bases) })
}
