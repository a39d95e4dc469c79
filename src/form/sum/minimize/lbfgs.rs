//! L-BFGS on a plain sum, in rounds between which its preconditioner is made afresh.

use crate::form::sum::fit::{Fit, Scope};
use crate::form::sum::meter::Meter;
use crate::form::sum::setup::Setup;
use crate::linalg::{self, Matrix};
use crate::optimize::damped::Damped;
use crate::optimize::lbfgs::{self, End, Settings};
use crate::threads;

/// On the paper's benchmarks, longer histories cost more time than they save steps.
const HISTORY: usize = 30;
/// The first round's iterations. Each later round has half as many again.
const FIRST_ROUND: usize = 60;
const LONGEST_ROUND: usize = 1000;
/// Iterating ends when a round leaves more than this share of the residual. It takes more patience where there is no
/// rank or degree to raise instead.
const SLOW: f64 = 0.9;
const SLOW_AT_FIXED_SIZE: f64 = 0.99;
/// A fit on one axis is nearly linear, with no plateau to cross. It ends when so many iterations leave this share
/// of a loss that is so far above its noise.
const FLAT_ITERATIONS: usize = 6;
const FLAT: f64 = 0.99;
const TRUSTED: f64 = 1e4;

/// The arithmetic in a preconditioner: that of so many losses, or else a few milliseconds.
const LOSSES_IN_A_GRAM: f64 = 20.0;
const LEAST_GRAM_COST: f64 = 1e8;
/// A term counts as at least this share of the residual, or else the steps in its factors would be huge. On
/// Navier-Stokes, 1 took twice as long, and 0.01 gained nothing.
const LEAST_AMPLITUDE: f64 = 0.1;
/// Every function counts as weighing this share of a smooth one. One that the equations barely see would otherwise
/// take over every step.
const FLOOR: f64 = 1e-2;
/// When several axes move, each would make up for the same error. From random terms, 1e-3 took two to four times as long.
const DAMPING: f64 = 0.1;
const DAMPING_ON_ONE_AXIS: f64 = 1e-10;

/// Lowers the residual until it is below `target`, or progress is slow.
pub fn minimize(meter: &mut Meter, fit: &mut Fit, scope: &Scope, target: f64, most_rounds: usize) {
    let (control, options, mut length) = (meter.control, meter.setup.options, FIRST_ROUND);
    let is_one_axis = scope.axes.len() == 1;
    let slow = if options.rank.and(options.degree).is_some() && !is_one_axis { SLOW_AT_FIXED_SIZE } else { SLOW };
    meter.measure(fit);
    for round in 0..most_rounds {
        if fit.residual <= target || control.stopped() {
            break;
        }
        let before = fit.clone();
        if scope.first.iter().all(|&first| first == 0) {
            fit.tidy(meter.setup.lead);
        }
        let (preconditioner, noise) = (Preconditioner::new(meter, fit, scope), meter.noise(fit));
        let settings = Settings { precondition: &|it| preconditioner.apply(it), history: HISTORY, noise };
        let goal = (target * meter.setup.reference).powi(2);
        let (mut parameters, loss, mut values, mut is_flat) = (fit.parameters(), meter.loss(fit), Vec::new(), false);
        let go_on = |_: &[f64], value: f64| {
            values.push(value);
            let earlier = values.iter().nth_back(FLAT_ITERATIONS).filter(|_| is_one_axis && value > TRUSTED * noise);
            is_flat = earlier.is_some_and(|earlier| value > FLAT * earlier);
            values.len() < length && !is_flat && value.max(noise) > goal && !control.stopped()
        };
        let end =
            lbfgs::minimize(|x, gradient| loss.value_and_gradient(x, gradient), &mut parameters, &settings, go_on);
        fit.set_parameters(&parameters);
        if meter.measure(fit) > before.residual || fit.residual.is_nan() {
            *fit = before;
            break;
        }
        if is_flat || ((round > 1 || end == End::Stuck) && fit.residual > slow * before.residual) {
            break;
        }
        length = (length * 3 / 2).min(LONGEST_ROUND);
    }
}

/// The inverse of the Gauss-Newton matrix without its entries between different fields, axes or functions. What is
/// left says how the terms lean on each other, which is what makes a plain sum ill-conditioned.
struct Preconditioner(Vec<Inverses>);

/// One field's inverse blocks on one axis: a row for each function and a column for each pair of its free terms.
struct Inverses {
    /// The place of the first free term among the parameters.
    start: usize,
    terms: usize,
    entries: Matrix,
}

impl Preconditioner {
    fn new(meter: &Meter, fit: &Fit, scope: &Scope) -> Self {
        let Setup { sizes, reference, lead, .. } = meter.setup;
        let mut directions = scope.terms(&fit.fields);
        for (sum, size) in directions.iter_mut().zip(sizes) {
            let least = LEAST_AMPLITUDE * fit.residual * size * reference;
            for mut column in sum.factors[*lead].col_iter_mut() {
                match column.norm_l2() {
                    0.0 => column[0] = least,
                    norm => column *= (least / norm).max(1.0),
                }
            }
        }
        let damping = if scope.axes.len() == 1 { DAMPING_ON_ONE_AXIS } else { DAMPING };
        let budget = LEAST_GRAM_COST.max(LOSSES_IN_A_GRAM * meter.setup.loss_cost(&fit.mesh, &fit.ranks()));
        let gram = meter.gram_within(fit, &directions, budget);
        let (mut all, mut end) = (Vec::new(), 0);
        for ((blocks, sum), first) in gram.term_blocks().iter().zip(&fit.fields).zip(&scope.first) {
            for (axis, blocks) in blocks.iter().enumerate() {
                let (start, terms) = (end + first * blocks.nrows(), sum.rank() - first);
                end += sum.rank() * blocks.nrows();
                all.extend(scope.axes.contains(&axis).then(|| Inverses {
                    start,
                    terms,
                    entries: inverted(blocks, terms, damping),
                }));
            }
        }
        Preconditioner(all)
    }

    fn apply(&self, gradient: &[f64]) -> Vec<f64> {
        let cost = self.0.iter().map(|it| 8 * it.entries.nrows() * it.entries.ncols()).sum::<usize>() as f64;
        let mut step = vec![0.0; gradient.len()];
        for (inverses, part) in self.0.iter().zip(threads::map(&self.0, cost, |it| it.apply(gradient))) {
            step[inverses.start..][..part.len()].copy_from_slice(&part);
        }
        step
    }
}

impl Inverses {
    fn apply(&self, gradient: &[f64]) -> Vec<f64> {
        let (size, terms) = (self.entries.nrows(), self.terms);
        let mut step = vec![0.0; size * terms];
        for (term, changes) in step.chunks_exact_mut(size).enumerate() {
            for (other, slopes) in gradient[self.start..].chunks_exact(size).take(terms).enumerate() {
                linalg::add_product(changes, self.entries.col_as_slice(term * terms + other), slopes);
            }
        }
        step
    }
}

/// Each row's square matrix, damped and inverted.
fn inverted(blocks: &Matrix, terms: usize, damping: f64) -> Matrix {
    let smooth = 2.min(blocks.nrows() - 1);
    let inverses = threads::map(0..blocks.nrows(), (8 * blocks.nrows() * terms.pow(3)) as f64, |function| {
        let entry = |i: usize, k: usize| blocks[(function, i + terms * k)] + FLOOR * blocks[(smooth, i + terms * k)];
        let inverse = Damped::new(Matrix::from_fn(terms, terms, entry)).factor(&mut { damping }).map(|it| it.inverse());
        inverse.unwrap_or_else(|| Matrix::zeros(terms, terms))
    });
    Matrix::from_fn(blocks.nrows(), blocks.ncols(), |function, pair| inverses[function][(pair % terms, pair / terms)])
}
