//! Quadrature rules that integrate Fourier series exactly, over a period or an arc of it.

use super::memo::Memo;
use crate::expr::Real;
use std::f64::consts::PI;
use std::sync::Arc;

/// Ascending nodes, and weights that sum to 1.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rule {
    pub nodes: Vec<f64>,
    pub weights: Vec<f64>,
}

impl Rule {
    /// The rule on [-1, 1] that is exact below degree `count` for the period `2 * stretch`.
    pub(super) fn exact(count: usize, stretch: f64) -> Arc<Rule> {
        static RULES: Memo<(usize, Real), Rule> = Memo::new();
        RULES.get((count, Real(stretch)), || if stretch == 1.0 { midpoints(count) } else { arc(count, stretch) })
    }
}

fn midpoints(count: usize) -> Rule {
    let n = count as f64;
    Rule { nodes: (0..count).map(|i| (2 * i + 1) as f64 / n - 1.0).collect(), weights: vec![1.0 / n; count] }
}

/// The Gauss rule in `z = sin(θ/2)/S` for the weight `(1 − S²z²)^(−1/2)`.
fn arc(count: usize, stretch: f64) -> Rule {
    let half_angle = PI / (2.0 * stretch);
    let s = half_angle.sin();
    // The weight is analytic in an ellipse of this logarithmic radius, which says how many more
    // Legendre nodes integrate it to rounding error.
    let radius = -(half_angle / 2.0).tan().ln();
    let mut fine = gauss(&legendre_recurrence(count + 2 + ((20.0 / radius) as usize).min(4000)));
    fine.weights.iter_mut().zip(&fine.nodes).for_each(|(weight, z)| *weight /= (1.0 - (s * z).powi(2)).sqrt());
    let mut rule = gauss(&stieltjes(&fine, count));
    rule.nodes.iter_mut().for_each(|z| *z = (s * *z).asin() / half_angle);
    rule
}

/// `b` in `b[k]·p[k+1] = z·p[k] − b[k−1]·p[k−1]`, for orthonormal polynomials `p`.
fn legendre_recurrence(count: usize) -> Vec<f64> {
    (1..=count).map(|k| k as f64 / ((4 * k * k - 1) as f64).sqrt()).collect()
}

/// The same recurrence for a symmetric discrete measure.
fn stieltjes(measure: &Rule, count: usize) -> Vec<f64> {
    let total: f64 = measure.weights.iter().sum();
    let mut current: Vec<f64> = measure.weights.iter().map(|weight| (weight / total).sqrt()).collect();
    let (mut before, mut b) = (vec![0.0; current.len()], 0.0);
    let mut step = || {
        for ((before, current), z) in before.iter_mut().zip(&current).zip(&measure.nodes) {
            *before = z * current - b * *before;
        }
        b = before.iter().map(|value| value * value).sum::<f64>().sqrt();
        before.iter_mut().for_each(|value| *value /= b);
        std::mem::swap(&mut before, &mut current);
        b
    };
    (0..count).map(|_| step()).collect()
}

/// The zeros of the last polynomial of a recurrence, by Newton's method on all of them at once.
fn gauss(recurrence: &[f64]) -> Rule {
    let count = recurrence.len();
    let half = count.div_ceil(2);
    let mut z: Vec<f64> = (0..half).map(|i| -(PI * (i as f64 + 0.75) / (count as f64 + 0.5)).cos()).collect();
    let mut squares = vec![0.0; half];
    for _ in 0..30 {
        // Each polynomial's value and slope at every node.
        let (mut current, mut before, mut last_b) = (vec![(1.0, 0.0); half], vec![(0.0, 0.0); half], 0.0);
        squares.fill(0.0);
        for &b in recurrence {
            let inverse = 1.0 / b;
            for (((&(value, slope), before), z), square) in current.iter().zip(&mut before).zip(&z).zip(&mut squares) {
                *square += value * value;
                *before =
                    ((z * value - last_b * before.0) * inverse, (value + z * slope - last_b * before.1) * inverse);
            }
            std::mem::swap(&mut before, &mut current);
            last_b = b;
        }
        let steps = current.iter().map(|(value, slope)| value / slope);
        let largest = z.iter_mut().zip(steps).fold(0.0, |largest: f64, (z, step)| {
            *z -= step;
            largest.max(step.abs())
        });
        if largest < 2.0 * f64::EPSILON {
            break;
        }
    }
    let mirror = |i: usize| i.min(count - 1 - i);
    let total: f64 = (0..count).map(|i| 1.0 / squares[mirror(i)]).sum();
    Rule {
        nodes: (0..count).map(|i| if i < half { z[i] } else { -z[mirror(i)] }).collect(),
        weights: (0..count).map(|i| 1.0 / (squares[mirror(i)] * total)).collect(),
    }
}
