//! The residual's norm by an orthogonal sweep over the axes. The pairs square first and subtract afterwards,
//! so they cannot see a residual below 1e-8 of its terms; here the terms cancel before anything is squared.

use super::strands::Strands;
use super::{Line, System};
use crate::linalg::{self, Matrix};
use crate::tensor::Sum;

/// Parts of a term below `accuracy` of its size may be dropped. It is infinite if `stopped` says so first.
pub fn of_residual(system: &System, lines: &[Line], fields: &[Sum], accuracy: f64, stopped: &dyn Fn() -> bool) -> f64 {
    let strands = Strands::new(&system.monomials, fields, None);
    let mut carried = Matrix::ones(1, 1);
    for axis in 0..lines.len() {
        let crossing = strands.crossing(system, lines, fields, axis);
        let letters = coordinates(crossing.values, accuracy);
        let mut states = Matrix::zeros(carried.nrows() * letters.nrows(), crossing.right);
        for (index, edge) in crossing.edges.iter().enumerate().filter(|_| carried.nrows() > 0) {
            let blocks = states.col_as_slice_mut(edge.to).chunks_exact_mut(carried.nrows());
            for (block, &weight) in blocks.zip(letters.col_as_slice(index)).filter(|(_, weight)| **weight != 0.0) {
                linalg::add_scaled(block, weight, carried.col_as_slice(edge.from));
            }
        }
        if !states.is_all_finite() || stopped() {
            return f64::INFINITY;
        }
        carried = coordinates(states, accuracy);
    }
    carried.norm_l2()
}

/// The norm of the terms that hold no field.
pub fn of_data(system: &System, lines: &[Line]) -> f64 {
    let zero = |field| Sum::empty(lines.iter().map(|line| line.size(field)));
    of_residual(system, lines, &(0..lines[0].spaces.len()).map(zero).collect::<Vec<_>>(), f64::EPSILON, &|| false)
}

/// The columns in an orthonormal basis of their span, by Gram-Schmidt with pivoting. It stops when each column
/// is within `accuracy` of its own norm, so its cost follows the span's dimension.
fn coordinates(mut columns: Matrix, accuracy: f64) -> Matrix {
    let (height, count) = columns.shape();
    let norms: Vec<f64> = (0..count).map(|column| linalg::norm(columns.col_as_slice(column))).collect();
    for (column, norm) in norms.iter().enumerate().filter(|(_, norm)| **norm > 0.0) {
        columns.col_as_slice_mut(column).iter_mut().for_each(|value| *value /= norm);
    }
    let mut open: Vec<(usize, f64)> =
        (0..count).filter(|&column| norms[column] != 0.0).map(|column| (column, 1.0)).collect();
    let mut rows: Vec<Vec<f64>> = Vec::new();
    while let Some(&(pivot, square)) = open.iter().max_by(|a, b| a.1.total_cmp(&b.1)).filter(|_| rows.len() <= height) {
        let unit: Vec<f64> = columns.col_as_slice(pivot).iter().map(|value| value / square.sqrt()).collect();
        let row = rows.push_mut(vec![0.0; count]);
        open.retain_mut(|(column, left)| {
            let values = columns.col_as_slice_mut(*column);
            let share = linalg::dot(&unit, values);
            linalg::add_scaled(values, -share, &unit);
            (row[*column], *left) = (share * norms[*column], linalg::dot(values, values));
            *column != pivot && *left > accuracy * accuracy
        });
    }
    Matrix::from_fn(rows.len(), count, |row, column| rows[row][column])
}
