//! The truncated SVD of a matrix of `S` rows and `P` columns, in `O(min(P²S, S²P))`.
//!
//! A QR factorisation along the longer side leaves a square triangle with the same singular values. Its SVD is
//! taken only if something is to be truncated: otherwise substitution gives the same result.

use super::qr::{self, Reflections};
use crate::linalg::{self, Matrix, Svd, View};
use faer::ColMut;
use std::cell::OnceCell;

/// Two rounds of inverse iteration find the least singular value to well within this factor.
const ESTIMATE_MARGIN: f64 = 10.0;

pub struct Pseudoinverse {
    reflections: Reflections,
    triangle: Matrix,
    /// Whether it is the transpose that was factored.
    is_wide: bool,
    /// No cutoff below this truncates anything.
    harmless: f64,
    svd: OnceCell<Svd>,
}

impl Pseudoinverse {
    /// `None` if the matrix is empty or not finite, or if the factorisation is stopped.
    pub fn new(matrix: Matrix, stopped: &dyn Fn() -> bool) -> Option<Self> {
        let is_wide = matrix.nrows() < matrix.ncols();
        let tall = if is_wide { matrix.transpose().to_owned() } else { matrix };
        let (reflections, triangle) = qr::factor(tall, stopped)?;
        (triangle.ncols() > 0 && triangle.is_all_finite()).then(|| {
            let harmless = least_singular_value(triangle.as_ref()) / (ESTIMATE_MARGIN * triangle.norm_l2());
            Self { reflections, triangle, is_wide, harmless, svd: OnceCell::new() }
        })
    }

    /// The shortest least-squares solution, without the singular values below `cutoff` times the largest.
    pub fn solve(&self, right: &[f64], cutoff: f64) -> Vec<f64> {
        let mut vector = if self.is_wide { right.to_vec() } else { self.reflections.reduce(right) };
        let mut column = ColMut::from_slice_mut(&mut vector).as_mat_mut();
        match self.truncated(cutoff) {
            Some((left, values, right)) => {
                let (from, to) = if self.is_wide { (right, left) } else { (left, right) };
                let mut modes = linalg::multiply(from.transpose(), column.as_ref());
                modes.col_as_slice_mut(0).iter_mut().zip(values).for_each(|(mode, value)| *mode /= value);
                linalg::multiply_into(column, false, to, modes.as_ref(), 1.0);
            }
            None if self.is_wide => self.triangle.transpose().solve_lower_triangular_in_place(column.as_mut()),
            None => self.triangle.solve_upper_triangular_in_place(column.as_mut()),
        }
        if self.is_wide { self.reflections.expand(&vector) } else { vector }
    }

    /// The directions `W` (columns) that the matrix takes to an orthonormal basis of its range. `W·Wᵀ` is the
    /// pseudoinverse of its Gram matrix.
    pub fn whitener(&self, cutoff: f64) -> Matrix {
        let size = self.triangle.ncols();
        if self.is_wide {
            let units = Matrix::identity(size, size);
            let range = self.truncated(cutoff).map_or(units.as_ref(), |(.., right)| right);
            let columns: Vec<Vec<f64>> =
                range.col_iter().map(|mode| self.solve(&mode.iter().copied().collect::<Vec<_>>(), cutoff)).collect();
            return Matrix::from_fn(columns.first().map_or(0, Vec::len), columns.len(), |i, k| columns[k][i]);
        }
        match self.truncated(cutoff) {
            Some((_, values, right)) => Matrix::from_fn(size, values.len(), |i, k| right[(i, k)] / values[k]),
            None => {
                let (triangle, mut inverse) = (&self.triangle, Matrix::identity(size, size));
                linalg::in_strips(inverse.as_mut(), size.pow(3) as f64, |first, strip| {
                    let end = first + strip.ncols();
                    triangle.get(..end, ..end).solve_upper_triangular_in_place(strip.get_mut(..end, ..));
                });
                inverse
            }
        }
    }

    /// The triangle's leading singular vectors and values, or `None` if all are kept.
    fn truncated(&self, cutoff: f64) -> Option<(View<'_>, &[f64], View<'_>)> {
        if cutoff < self.harmless {
            return None;
        }
        let Svd { left, values, right } =
            self.svd.get_or_init(|| linalg::svd(self.triangle.as_ref()).expect("the triangle is finite"));
        let kept = values.partition_point(|&value| value > cutoff * values[0]);
        Some((left.subcols(0, kept), &values[..kept], right.subcols(0, kept)))
    }
}

/// An estimate from above, which is not a number if the triangle is singular.
fn least_singular_value(triangle: View) -> f64 {
    let mut random = fastrand::Rng::with_seed(0);
    let noise: Vec<f64> = (0..triangle.ncols()).map(|_| random.f64() - 0.5).collect();
    let mut vector = linalg::column(&noise).to_owned();
    for _ in 0..2 {
        vector /= vector.norm_l2();
        triangle.transpose().solve_lower_triangular_in_place(vector.as_mut());
        triangle.solve_upper_triangular_in_place(vector.as_mut());
    }
    vector.norm_l2().sqrt().recip()
}
