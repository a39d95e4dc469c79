//! Factorisations, and what is solved with them.

use super::{Matrix, View, ViewMut, multiply};
use crate::threads;
use faer::linalg::solvers::SolveLstsq;
use faer::{Accum, Par, Side};

/// The thin factors `(Q, R)`.
pub fn qr(matrix: View) -> (Matrix, Matrix) {
    orthogonal(matrix, matrix.nrows().min(matrix.ncols()))
}

/// For a tall matrix of full rank: orthonormal bases of its range and of the rest, and the factor `R`.
pub fn complement(matrix: View) -> (Matrix, Matrix, Matrix) {
    let (basis, triangle) = orthogonal(matrix, matrix.nrows());
    let (range, rest) = basis.split_at_col(matrix.ncols());
    (range.to_owned(), rest.to_owned(), triangle)
}

/// So many columns of `Q`, and the thin `R`.
fn orthogonal(matrix: View, columns: usize) -> (Matrix, Matrix) {
    use faer::dyn_stack::{MemBuffer, MemStack};
    use faer::linalg::householder::{
        apply_block_householder_sequence_on_the_left_in_place_scratch as scratch,
        apply_block_householder_sequence_on_the_left_in_place_with_conj as reflect,
    };

    let (reflections, factors, triangle) = householder(matrix);
    let mut basis = Matrix::identity(matrix.nrows(), columns);
    let mut scratch = MemBuffer::new(scratch::<f64>(basis.nrows(), factors.nrows(), basis.ncols()));
    let reflections = reflections.subcols(0, triangle.nrows());
    reflect(reflections, factors.as_ref(), faer::Conj::No, basis.as_mut(), Par::Seq, MemStack::new(&mut scratch));
    (basis, triangle)
}

/// The reflections, their block factors, and the thin `R`.
fn householder(matrix: View) -> (Matrix, Matrix, Matrix) {
    use faer::dyn_stack::{MemBuffer, MemStack};
    use faer::linalg::qr::no_pivoting::factor::{qr_in_place, qr_in_place_scratch, recommended_block_size};

    /// Up to this many columns, faer's blocks took up to three times as long as single reflections.
    const UNBLOCKED: usize = 24;
    let (rows, columns) = matrix.shape();
    let block = if columns <= UNBLOCKED { 1 } else { recommended_block_size::<f64>(rows, columns) };
    let (mut packed, mut factors) = (matrix.to_owned(), Matrix::zeros(block, rows.min(columns)));
    let mut scratch = MemBuffer::new(qr_in_place_scratch::<f64>(rows, columns, block, Par::Seq, Default::default()));
    qr_in_place(packed.as_mut(), factors.as_mut(), Par::Seq, MemStack::new(&mut scratch), Default::default());
    let mut triangle = Matrix::zeros(rows.min(columns), columns);
    triangle.copy_from_triangular_upper(packed.subrows(0, rows.min(columns)));
    (packed, factors, triangle)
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
    // The triangles of a tall matrix's strips, one above the other, have the same factor as it has.
    const STRIPS: usize = 4;
    let (rows, columns) = matrix.shape();
    let cost = 8.0 * (rows * columns * columns) as f64;
    if cost < threads::WORTH_A_HANDOVER || rows < 4 * STRIPS * columns {
        return householder(matrix).2;
    }
    let strip = |index: usize| householder(matrix.get(index * rows / STRIPS..(index + 1) * rows / STRIPS, ..)).2;
    let strips = threads::map(0..STRIPS, cost, strip);
    householder(Matrix::from_fn(STRIPS * columns, columns, |i, j| strips[i / columns][(i % columns, j)]).as_ref()).2
}

/// As many rows of a tall matrix as it has columns, chosen greedily for the largest volume.
pub fn independent_rows(matrix: View) -> Vec<usize> {
    matrix.transpose().col_piv_qr().P().arrays().0[..matrix.ncols()].to_vec()
}
