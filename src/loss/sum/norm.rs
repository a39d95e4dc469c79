//! The residual's norm by an orthogonal sweep over the axes. The pairs square first and subtract afterwards,
//! so they cannot see a residual below 1e-8 of its terms; here the terms cancel before anything is squared.

use super::summands::{Crossing, Summands};
use super::{Line, System};
use crate::linalg::{self, Extremes, Matrix};
use crate::tensor::Sum;
use crate::threads;

/// The columns that a thread takes at a time.
const COLUMNS_AT_ONCE: usize = 16;

/// The norm, to within about `accuracy` or to rounding error. It is infinite if `stopped` says so first.
pub fn of_residual(system: &System, lines: &[Line], fields: &[Sum], accuracy: f64, stopped: &dyn Fn() -> bool) -> f64 {
    let summands = Summands::new(&system.monomials, fields, None);
    let crossings = summands.crossings(system, lines, fields);
    // A bound on what the later axes make of each state, which says how exactly it is needed.
    let mut ahead = vec![vec![1.0]];
    for crossing in crossings.iter().rev() {
        let mut sizes = vec![0.0; crossing.left];
        for (index, edge) in crossing.edges.iter().enumerate() {
            sizes[edge.from] += linalg::norm(crossing.own(index)) * ahead[ahead.len() - 1][edge.to];
        }
        ahead.push(sizes);
    }
    let share = accuracy / (2.0 * crossings.iter().map(|crossing| crossing.edges.len() as f64).sum::<f64>()).sqrt();
    let mut carried = Matrix::ones(1, 1);
    for (Crossing { edges, values, right, .. }, ahead) in crossings.into_iter().zip(ahead.iter().rev().skip(1)) {
        let weight = |index: usize| carried.col(edges[index].from).norm_l2() * ahead[edges[index].to];
        let letters = coordinates(values, |index| share / weight(index));
        let mut states = Matrix::zeros(carried.nrows() * letters.nrows(), right);
        for (index, edge) in edges.iter().enumerate().filter(|_| carried.nrows() > 0) {
            let blocks = states.col_as_slice_mut(edge.to).chunks_exact_mut(carried.nrows());
            for (block, &weight) in blocks.zip(letters.col_as_slice(index)).filter(|(_, weight)| **weight != 0.0) {
                linalg::add_scaled(block, weight, carried.col_as_slice(edge.from));
            }
        }
        if !ahead.iter().all(|size| size.is_finite()) || !states.is_all_finite() || stopped() {
            return f64::INFINITY;
        }
        carried = coordinates(states, |state| share / ahead[state]);
    }
    carried.norm_l2()
}

/// The norm of the terms that hold no field.
pub fn of_data(system: &System, lines: &[Line]) -> f64 {
    let zero = |field| Sum::empty(lines.iter().map(|line| line.size(field)));
    of_residual(system, lines, &(0..lines[0].spaces.len()).map(zero).collect::<Vec<_>>(), 0.0, &|| false)
}

/// What is left of a column, in units of its tolerance.
struct Open<'a> {
    index: usize,
    values: &'a mut [f64],
    unit: f64,
    square: f64,
    /// Its part along the latest direction.
    share: f64,
}

/// The columns in an orthonormal basis of their span, by Gram-Schmidt with pivoting. It stops when each column
/// is within its own `tolerance`, so its cost follows the span's dimension.
fn coordinates(mut columns: Matrix, tolerance: impl Fn(usize) -> f64) -> Matrix {
    let (height, count) = columns.shape();
    let mut open = Vec::new();
    for (index, values) in columns.col_iter_mut().map(linalg::entries).enumerate() {
        let norm = linalg::norm(values);
        let unit = tolerance(index).max(2.0 * f64::EPSILON * norm);
        if norm > unit || norm.is_nan() {
            values.iter_mut().for_each(|value| *value /= unit);
            open.push(Open { index, values, unit, square: (norm / unit).powi(2), share: 0.0 });
        }
    }
    let mut rows: Vec<Vec<f64>> = Vec::new();
    while let Some(pivot) = open.iter().argmax(|column| column.square).filter(|_| rows.len() <= height) {
        let direction: Vec<f64> = pivot.values.iter().map(|value| value / pivot.square.sqrt()).collect();
        let (pivot, cost) = (pivot.index, (16 * height * open.len()) as f64);
        threads::map(open.chunks_mut(COLUMNS_AT_ONCE), cost, |columns| {
            for Open { values, square, share, .. } in columns {
                *share = linalg::dot(&direction, values);
                linalg::add_scaled(values, -*share, &direction);
                *square = linalg::dot(values, values);
            }
        });
        let row = rows.push_mut(vec![0.0; count]);
        open.iter().for_each(|column| row[column.index] = column.share * column.unit);
        open.retain(|column| column.index != pivot && column.square > 1.0);
    }
    Matrix::from_fn(rows.len(), count, |row, column| rows[row][column])
}
