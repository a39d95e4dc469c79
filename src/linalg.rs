//! Dense products and factorisations, all through faer and all on one thread.
//!
//! faer's own threading slows small problems and changes the bits of QR and SVD. These wrappers also
//! keep its generic code instantiated in one place.

use faer::linalg::matmul::matmul;
use faer::linalg::solvers::SolveLstsq;
use faer::{Accum, Mat, MatMut, MatRef, Par, Side};

pub type Matrix = Mat<f64>;
pub type View<'a> = MatRef<'a, f64>;
pub type ViewMut<'a> = MatMut<'a, f64>;

/// The item of an iterator with the largest or the least score. Each score is computed once.
pub trait Extremes: Iterator + Sized {
    /// Of equals, the last.
    fn argmax(self, mut score: impl FnMut(&Self::Item) -> f64) -> Option<Self::Item> {
        self.map(|item| (score(&item), item)).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, item)| item)
    }

    /// Of equals, the first.
    fn argmin(self, mut score: impl FnMut(&Self::Item) -> f64) -> Option<Self::Item> {
        self.map(|item| (score(&item), item)).min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, item)| item)
    }
}

impl<I: Iterator> Extremes for I {}

/// `out = scale * left * right`, or `out +=` that.
pub fn multiply_into(out: ViewMut, accumulate: bool, left: View, right: View, scale: f64) {
    matmul(out, if accumulate { Accum::Add } else { Accum::Replace }, left, right, scale, Par::Seq);
}

pub fn multiply(left: View, right: View) -> Matrix {
    let mut out = Mat::zeros(left.nrows(), right.ncols());
    multiply_into(out.as_mut(), false, left, right, 1.0);
    out
}

/// The thin factors `(Q, R)`.
pub fn qr(matrix: View) -> (Matrix, Matrix) {
    let qr = matrix.qr();
    (qr.compute_thin_Q(), qr.thin_R().to_owned())
}

/// The least-squares solution for a matrix of full column rank.
pub fn least_squares(matrix: View, right: View) -> Matrix {
    matrix.qr().solve_lstsq(right)
}

/// `matrix = left * diag(values) * right'`, with the values descending.
pub struct Svd {
    pub left: Matrix,
    pub values: Vec<f64>,
    pub right: Matrix,
}

/// The thin SVD, or `None` if the matrix is not finite.
pub fn svd(matrix: View) -> Option<Svd> {
    let svd = matrix.is_all_finite().then(|| matrix.thin_svd().ok())??;
    let values = svd.S().column_vector().iter().copied().collect();
    Some(Svd { left: svd.U().to_owned(), values, right: svd.V().to_owned() })
}

/// The ascending eigenvalues and the eigenvectors of a symmetric matrix, or `None` if it is not finite.
pub fn symmetric_eigen(matrix: View) -> Option<(Vec<f64>, Matrix)> {
    let eigen = matrix.is_all_finite().then(|| matrix.self_adjoint_eigen(Side::Lower).ok())??;
    Some((eigen.S().column_vector().iter().copied().collect(), eigen.U().to_owned()))
}

pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    faer::RowRef::from_slice(left) * faer::ColRef::from_slice(right)
}

pub fn norm(vector: &[f64]) -> f64 {
    faer::ColRef::from_slice(vector).norm_l2()
}

/// `out += scale * vector`.
#[inline]
pub fn add_scaled(out: &mut [f64], scale: f64, vector: &[f64]) {
    out.iter_mut().zip(vector).for_each(|(out, value)| *out += scale * value);
}

/// Columns `Q` that make `mass * Q` orthonormal and `stiffness * Q` orthogonal, least stiff first.
///
/// Both arguments are square roots of Gram matrices, whose own condition would be the square of theirs.
/// `mass` has full column rank, and `stiffness` at least as many rows as columns.
pub fn diagonalize_both(mass: View, stiffness: View) -> Matrix {
    let size = mass.ncols();
    let mut inverse = Matrix::identity(size, size);
    mass.qr().thin_R().solve_upper_triangular_in_place(inverse.as_mut());
    match svd(multiply(stiffness, inverse.as_ref()).as_ref()) {
        Some(svd) => multiply(inverse.as_ref(), svd.right.reverse_cols()),
        None => inverse,
    }
}

/// The first `pivots` steps of Cholesky's method on a lower triangle, leaving the Schur complement in the rest.
/// Returns whether those pivots were positive.
pub fn eliminate(matrix: ViewMut, pivots: usize) -> bool {
    use faer::dyn_stack::{MemBuffer, MemStack};
    use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
    use faer::linalg::matmul::triangular::{self, BlockStructure::*};

    let (mut head, _, mut below, rest) = matrix.split_at_mut(pivots, pivots);
    let mut scratch = MemBuffer::new(cholesky_in_place_scratch::<f64>(pivots, Par::Seq, Default::default()));
    let stack = MemStack::new(&mut scratch);
    if cholesky_in_place(head.as_mut(), Default::default(), Par::Seq, stack, Default::default()).is_err() {
        return false;
    }
    if pivots > 0 && below.nrows() > 0 {
        faer::linalg::triangular_solve::solve_lower_triangular_in_place(
            head.as_ref(),
            below.as_mut().transpose_mut(),
            Par::Seq,
        );
        let below = below.as_ref();
        triangular::matmul(
            rest,
            TriangularLower,
            Accum::Add,
            below,
            Rectangular,
            below.transpose(),
            Rectangular,
            -1.0,
            Par::Seq,
        );
    }
    true
}

/// The thin factor `R` alone.
pub fn triangle(matrix: View) -> Matrix {
    matrix.qr().thin_R().to_owned()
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
