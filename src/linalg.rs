//! Dense products and factorisations, all through faer and all on one thread.
//!
//! faer's own threading slows small problems and changes the bits of QR and SVD. These wrappers also
//! keep its generic code instantiated in one place.

use crate::threads;
use faer::linalg::matmul::matmul;
use faer::linalg::solvers::SolveLstsq;
use faer::{Accum, Mat, MatMut, MatRef, Par, Side};

/// Each strip of a product packs the other factor again, so strips are few and not too small.
const LEAST_STRIP_COST: f64 = 5e5;
const LEAST_STRIP_WIDTH: usize = 24;
const MOST_STRIPS: usize = 8;
/// Independent sums in an inner product: enough to hide the latency of an addition.
const LANES: usize = 16;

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

/// As [`multiply_into`], with a large product cut into strips for the threads. Its shape alone fixes the strips.
pub fn multiply_in_parallel(out: ViewMut, accumulate: bool, left: View, right: View, scale: f64) {
    if out.nrows() > out.ncols() {
        return multiply_in_parallel(out.transpose_mut(), accumulate, right.transpose(), left.transpose(), scale);
    }
    // A product with a vector waits for memory, as long as one with eight would take.
    let cost = 2.0 * (out.nrows().max(8) * out.ncols() * left.ncols()) as f64;
    in_strips(out, cost, |first, strip| {
        let right = right.subcols(first, strip.ncols());
        multiply_into(strip, accumulate, left, right, scale);
    });
}

/// Does work of this cost on strips of a matrix's columns. `work` is also given its strip's first column.
pub fn in_strips(mut matrix: ViewMut, cost: f64, work: impl Fn(usize, ViewMut) + Send + Sync) {
    let count = ((cost / LEAST_STRIP_COST) as usize).min(matrix.ncols() / LEAST_STRIP_WIDTH).min(MOST_STRIPS);
    if count < 2 {
        return work(0, matrix);
    }
    let (width, mut strips) = (matrix.ncols().div_ceil(count - count % 2), Vec::new());
    while matrix.ncols() > 0 {
        let end = width.min(matrix.ncols());
        let (strip, rest) = matrix.split_at_col_mut(end);
        strips.push((strips.len() * width, strip));
        matrix = rest;
    }
    threads::map(strips, cost, |(first, strip)| work(first, strip));
}

pub fn multiply(left: View, right: View) -> Matrix {
    let mut out = Mat::zeros(left.nrows(), right.ncols());
    multiply_into(out.as_mut(), false, left, right, 1.0);
    out
}

/// The thin factors `(Q, R)`.
pub fn qr(matrix: View) -> (Matrix, Matrix) {
    use faer::dyn_stack::{MemBuffer, MemStack};
    use faer::linalg::householder::{
        apply_block_householder_sequence_on_the_left_in_place_scratch as scratch,
        apply_block_householder_sequence_on_the_left_in_place_with_conj as reflect,
    };

    let (reflections, factors, triangle) = householder(matrix);
    let mut basis = Matrix::identity(matrix.nrows(), triangle.nrows());
    let mut scratch = MemBuffer::new(scratch::<f64>(basis.nrows(), factors.nrows(), basis.ncols()));
    let reflections = reflections.subcols(0, basis.ncols());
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

pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    assert_eq!(left.len(), right.len());
    let ((left, left_rest), (right, right_rest)) = (left.as_chunks::<LANES>(), right.as_chunks::<LANES>());
    let rest = left_rest.iter().zip(right_rest).fold(0.0, |sum, (a, b)| sum + a * b);
    if left.is_empty() {
        return rest;
    }
    let sums = wide(
        #[inline(always)]
        || {
            let mut sums = [0.0; LANES];
            for (left, right) in left.iter().zip(right) {
                for lane in 0..LANES {
                    sums[lane] += left[lane] * right[lane];
                }
            }
            sums
        },
    );
    rest + sums.as_chunks::<4>().0.iter().map(|[a, b, c, d]| (a + b) + (c + d)).sum::<f64>()
}

/// Runs a loop over so many numbers, with the processor's widest vectors if that repays the call.
#[inline(always)]
fn widely(count: usize, work: impl FnOnce()) {
    if count < 2 * LANES { work() } else { wide(work) }
}

pub fn norm(vector: &[f64]) -> f64 {
    faer::ColRef::from_slice(vector).norm_l2()
}

/// `out += scale * vector`.
#[inline]
pub fn add_scaled(out: &mut [f64], scale: f64, vector: &[f64]) {
    widely(
        out.len(),
        #[inline(always)]
        move || {
            for (out, value) in out.iter_mut().zip(vector) {
                *out += scale * value;
            }
        },
    );
}

/// `out += left * right`, entry by entry.
#[inline]
pub fn add_product(out: &mut [f64], left: &[f64], right: &[f64]) {
    widely(
        out.len(),
        #[inline(always)]
        move || {
            for (out, (left, right)) in out.iter_mut().zip(left.iter().zip(right)) {
                *out += left * right;
            }
        },
    );
}

/// Runs loops with the widest vector instructions that the processor has. Only what is inlined gets them, so
/// mark the closure, and the functions that it calls, `#[inline(always)]`.
#[inline(always)]
pub fn wide<T>(loops: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(loops)
}

/// `array::from_fn` for hot loops: it is always inlined, so it takes its caller's vector instructions.
#[inline(always)]
pub fn lanes<T: Copy + Default, const N: usize>(mut entry: impl FnMut(usize) -> T) -> [T; N] {
    let (mut all, mut lane) = ([T::default(); N], 0);
    while lane < N {
        all[lane] = entry(lane);
        lane += 1;
    }
    all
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

/// As many rows of a tall matrix as it has columns, chosen greedily for the largest volume.
pub fn independent_rows(matrix: View) -> Vec<usize> {
    matrix.transpose().col_piv_qr().P().arrays().0[..matrix.ncols()].to_vec()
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
