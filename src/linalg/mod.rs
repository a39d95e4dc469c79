//! Dense linear algebra.
//!
//! faer always runs on one thread: its own threading slows small problems and changes the bits of QR and SVD.
//! These wrappers also keep its generic code instantiated in one place.

mod extremes;
mod factor;
mod product;
mod vector;

pub use extremes::Extremes;
pub use factor::*;
pub use product::*;
pub use vector::*;

use faer::{Mat, MatMut, MatRef};

pub type Matrix = Mat<f64>;
pub type View<'a> = MatRef<'a, f64>;
pub type ViewMut<'a> = MatMut<'a, f64>;

/// A column of a matrix that is not transposed, as a slice.
pub fn entries(column: faer::ColMut<'_, f64>) -> &mut [f64] {
    column.try_as_col_major_mut().expect("the column is contiguous").as_slice_mut()
}

/// A slice as a matrix of one column.
pub fn column(values: &[f64]) -> View<'_> {
    View::from_column_major_slice(values, values.len(), 1)
}

/// Entries that are uniform about zero.
pub fn random(rows: usize, columns: usize, random: &mut fastrand::Rng) -> Matrix {
    Mat::from_fn(rows, columns, |_, _| random.f64() - 0.5)
}

/// These rows, in this order.
pub fn select_rows(matrix: View, rows: &[usize]) -> Matrix {
    Matrix::from_fn(rows.len(), matrix.ncols(), |row, column| matrix[(rows[row], column)])
}

/// Multiplies each column by its factor.
pub fn scale_columns(matrix: &mut Matrix, factors: &[f64]) {
    for (column, factor) in factors.iter().enumerate() {
        matrix.col_as_slice_mut(column).iter_mut().for_each(|entry| *entry *= factor);
    }
}

/// Each row of `matrix` times its weight.
pub fn scale_rows(weights: &[f64], matrix: &Matrix) -> Matrix {
    let mut scaled = matrix.clone();
    for column in 0..scaled.ncols() {
        scaled.col_as_slice_mut(column).iter_mut().zip(weights).for_each(|(entry, weight)| *entry *= weight);
    }
    scaled
}
