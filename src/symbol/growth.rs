//! The waves that an evolution may magnify: the roots of its symbol with a positive real part.
//!
//! Frozen coefficients overrate growth, since a wall or a narrow front may forbid the wave. So this gives no error, only
//! the bases on which to look for one.

use super::ball::{Ball, roots};
use super::polynomial::Polynomial;
use super::system::{self, Block};
use super::unstable::{Unstable, Wave};
use super::{frozen, waves};
use crate::expr::{AxisId, Expr};
use crate::linalg::Extremes;
use crate::model::Solution;
use crate::problem::Problem;
use crate::rewrite::Interval;
use num_complex::Complex64;
use std::f64::consts::PI;

/// Growth by `e` to less than the first of these is within the estimate's margins, and beyond the second no form tells
/// the equations from singular ones.
const EXPONENTS: (f64, f64) = (2.0, 20.0);
/// Wavenumbers rise by this factor in this many steps, from one radian along the box to more waves than a train holds.
const WAVENUMBERS: (f64, i32) = (1.1, 70);
/// Terms evaluated over all points and directions: about a millisecond.
const WORK: usize = 1 << 11;

/// Those that may grow around `solution`, along the axis `time` from its end `origin`.
pub fn growing_waves(problem: &Problem, origin: (AxisId, f64), solution: &Solution) -> Unstable {
    search(problem, origin, solution, false)
}

/// Only those that far outgrow the longest waves, and so leave no sign on a mesh that lacks them.
pub fn banded_waves(problem: &Problem, origin: (AxisId, f64), solution: &Solution) -> Unstable {
    search(problem, origin, solution, true)
}

fn search(problem: &Problem, (time, origin): (AxisId, f64), solution: &Solution, is_banded: bool) -> Unstable {
    let (mut graph, mut random, mut unstable) =
        (problem.graph.clone(), fastrand::Rng::with_seed(0), Unstable::default());
    let (span, sign) = (problem.axes[time].length(), if origin == problem.axes[time].low { 1.0 } else { -1.0 });
    let systems = system::systems(&mut graph, problem, 1);
    for block in systems.into_iter().flat_map(|system| system.whole.map_or(system.parts, |whole| vec![whole])) {
        let orders = block.orders(problem.axes.len());
        let across: Vec<AxisId> = (0..orders.len()).filter(|&axis| axis != time && orders[axis] > 0).collect();
        let coefficients: Vec<Expr> = block.terms.iter().map(|term| term.coefficient).collect();
        let is_constant = coefficients.iter().all(|&each| graph.as_number(each).is_some());
        let is_alike = is_constant && block.equations.len() == block.fields.len();
        let most = if is_alike { 1 } else { WORK / ((coefficients.len() << block.fields.len()) * orders.len()) };
        let points = frozen::nodes(solution, most.max(2), &mut random);
        let frozen = frozen::freeze(&mut graph, problem, &coefficients, &points, |_, jet| {
            // The slopes of a front along a lone axis would pass for growth, but what it steepens it also carries off.
            let is_level = is_banded && problem.axes.len() == 2 && !jet.orders.is_empty();
            frozen::sampled(solution, jet, &points)
                .into_iter()
                .map(|it| Interval::point(if is_level { 0.0 } else { it }))
                .collect()
        });
        for (point, frozen) in points.iter().zip(frozen) {
            let Some(rows) = block.rows(problem, Some(point)) else { continue };
            let values: Vec<Ball> = frozen.values.into_iter().map(Ball::around).collect();
            for direction in directions(problem, &block, &across, &values, &mut random) {
                let wave: Vec<Complex64> = direction.iter().map(|share| Complex64::I * share).collect();
                if let Some((size, rate)) = fastest(&block.symbol(&rows, &values, time, span, &wave), sign, is_banded) {
                    let mut vector: Vec<f64> = direction.iter().map(|share| (size * share).abs()).collect();
                    // Its start is a small part of it, so growth needs twice the degree of an oscillation.
                    vector[time] = (rate.im.abs() + 2.0 * rate.re.min(EXPONENTS.1)) / span;
                    unstable.inside.push(Wave { point: None, vector });
                }
            }
        }
    }
    unstable
}

fn directions(
    problem: &Problem,
    block: &Block,
    across: &[AxisId],
    values: &[Ball],
    random: &mut fastrand::Rng,
) -> Vec<Vec<f64>> {
    let terms = block.terms.iter().zip(values);
    let terms = terms.map(|(term, value)| ([term.equation, term.jet.field], &term.jet, value.centre.re));
    match across {
        [] => vec![vec![0.0; problem.axes.len()]],
        _ => waves::directions(problem, across, terms, random),
    }
}

/// The wavenumber to hold and the exponent over the whole span, if anything grows. That is the shortest wave with half
/// the greatest exponent; or if ever shorter ones have it, the longest that fits the box.
fn fastest(symbol: &Polynomial, sign: f64, is_banded: bool) -> Option<(f64, Complex64)> {
    let rate = |size: f64| {
        let exponents = roots(&symbol.at(size))?.into_iter().map(|root| sign * root.centre - root.radius);
        Some((size, exponents.argmax(|exponent| exponent.re)?))
    };
    let sizes = (0..=WAVENUMBERS.1).map(|step| WAVENUMBERS.0.powi(step));
    let rates: Vec<(f64, Complex64)> = [0.0].into_iter().chain(sizes).filter_map(rate).collect();
    let least = EXPONENTS.0 + if is_banded { rates.iter().find(|(size, _)| *size >= PI)?.1.re.max(0.0) } else { 0.0 };
    let &(_, greatest) = rates.iter().argmax(|(_, rate)| rate.re).filter(|(_, rate)| rate.re > least)?;
    let mut fast = rates.iter().copied().filter(|(_, rate)| rate.re > greatest.re / 2.0);
    match fast.clone().next_back()? {
        shortest if Some(&shortest) == rates.last() => fast.find(|(size, _)| *size > 2.0 * PI),
        (size, _) => Some((size, greatest)),
    }
}
