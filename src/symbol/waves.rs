//! The directions in which to try short waves.

use crate::expr::{AxisId, Jet};
use crate::linalg::{self, Matrix};
use crate::problem::Problem;
use std::collections::BTreeMap;

/// In a plane, this many directions at random find three in four cones that are 20° wide, at each point.
pub const OBLIQUE: usize = 12;

/// Wave vectors across `axes`, each with about one radian along the box.
///
/// They are the axes; and if the equation is coupled or has mixed derivatives, the extreme eigenvectors of each matrix of
/// second derivatives and some at random. `terms` gives each term's entry in the symbol, its jet and its coefficient.
pub fn directions<'a>(
    problem: &Problem,
    axes: &[AxisId],
    terms: impl Iterator<Item = ([usize; 2], &'a Jet, f64)>,
    random: &mut fastrand::Rng,
) -> Vec<Vec<f64>> {
    let place = |axis: AxisId| axes.binary_search(&axis).ok();
    let (mut entries, mut is_mixed) = (BTreeMap::<_, Vec<_>>::new(), false);
    for (entry, jet, value) in terms {
        is_mixed |= jet.orders.iter().filter(|(axis, _)| place(*axis).is_some()).count() > 1;
        let pair = match jet.orders[..] {
            [(axis, 2)] => place(axis).zip(place(axis)),
            [(first, 1), (second, 1)] => place(second).zip(place(first)),
            _ => None,
        };
        entries.entry(entry).or_default().extend(pair.map(|pair| (pair, value)));
    }
    let mut all: Vec<Vec<f64>> =
        (0..axes.len()).map(|i| (0..axes.len()).map(|j| f64::from(i == j)).collect()).collect();
    let lengths: Vec<f64> = axes.iter().map(|&axis| problem.axes[axis].length()).collect();
    for second in entries.values().filter(|second| second.iter().any(|((row, column), _)| row != column)) {
        all.extend(extremes(second, &lengths));
    }
    if axes.len() > 1 && (is_mixed || entries.len() > 1) {
        all.extend((0..OBLIQUE).map(|_| axes.iter().map(|_| random.f64() - 0.5).collect()));
    }
    let spread = |shares: Vec<f64>| {
        let (mut wave, size) = (vec![0.0; problem.axes.len()], linalg::norm(&shares));
        (0..axes.len()).for_each(|i| wave[axes[i]] = shares[i] / (size * lengths[i]));
        wave
    };
    all.into_iter().map(spread).collect()
}

/// On a box of side 1, the first and last eigenvectors of a quadratic form's matrix, once that has a unit diagonal.
fn extremes(terms: &[((usize, usize), f64)], lengths: &[f64]) -> Vec<Vec<f64>> {
    let mut scales = lengths.to_vec();
    for &((axis, _), value) in terms.iter().filter(|((row, column), value)| row == column && *value != 0.0) {
        scales[axis] = value.abs().sqrt();
    }
    let mut matrix = Matrix::zeros(scales.len(), scales.len());
    for &((row, column), value) in terms {
        matrix[(row, column)] += if row == column { value } else { value / 2.0 } / (scales[row] * scales[column]);
    }
    let Some((_, vectors)) = linalg::symmetric_eigen(matrix.as_ref()) else { return Vec::new() };
    let vector = |column: usize| (0..scales.len()).map(|i| vectors[(i, column)] * lengths[i] / scales[i]).collect();
    vec![vector(0), vector(scales.len() - 1)]
}
