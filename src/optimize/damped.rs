//! Normal equations, with as much Levenberg-Marquardt damping as makes them definite.

use crate::linalg::{self, Matrix, ViewMut};

/// Relative to the diagonal. Any less, and the matrix's rounding error makes it indefinite.
pub const LEAST_DAMPING: f64 = 1e-14;
const MOST_DAMPING: f64 = 1e3;
/// The pivots that one thread eliminates before all of them update the rest.
const PANEL: usize = 96;

/// A symmetric matrix, given by its lower triangle.
pub struct Damped {
    lower: Matrix,
    /// What makes the diagonal 1. An unknown with no positive entry there gets 0, and stays fixed.
    scales: Vec<f64>,
}

/// The Cholesky factor of a scaled and damped matrix.
pub struct Factors<'a> {
    lower: Matrix,
    scales: &'a [f64],
}

impl Damped {
    pub fn new(lower: Matrix) -> Damped {
        let scale = |&entry: &f64| if entry.is_normal() && entry > 0.0 { 1.0 / entry.sqrt() } else { 0.0 };
        Damped { scales: lower.diagonal().column_vector().iter().map(scale).collect(), lower }
    }

    /// The factorisation with at least this damping, which is raised until the matrix is definite.
    pub fn factor(&self, damping: &mut f64) -> Option<Factors<'_>> {
        let (scales, size) = (&self.scales[..], self.scales.len());
        let mut lower = Matrix::zeros(size, size);
        *damping = damping.max(LEAST_DAMPING);
        while *damping <= MOST_DAMPING {
            linalg::in_strips(lower.as_mut(), (8 * size * size) as f64, |first, strip| {
                for (k, column) in (first..).zip(strip.col_iter_mut()) {
                    let entries = self.lower.col_as_slice(k).iter().zip(scales).skip(k);
                    let column = &mut linalg::entries(column)[k..];
                    column.iter_mut().zip(entries).for_each(|(out, (entry, scale))| *out = entry * scale * scales[k]);
                    column[0] = 1.0 + *damping;
                }
            });
            if cholesky(lower.as_mut()) {
                return Some(Factors { lower, scales });
            }
            *damping *= 10.0;
        }
        None
    }
}

impl Factors<'_> {
    pub fn solve(&self, right: &[f64]) -> Vec<f64> {
        let mut x: Vec<f64> = right.iter().zip(self.scales).map(|(value, scale)| value * scale).collect();
        let below = |k: usize| &self.lower.col_as_slice(k)[k + 1..];
        for k in 0..x.len() {
            x[k] /= self.lower[(k, k)];
            let share = -x[k];
            linalg::add_scaled(&mut x[k + 1..], share, below(k));
        }
        for k in (0..x.len()).rev() {
            x[k] = (x[k] - linalg::dot(&x[k + 1..], below(k))) / self.lower[(k, k)];
        }
        x.iter().zip(self.scales).map(|(value, scale)| value * scale).collect()
    }

    pub fn inverse(&self) -> Matrix {
        let size = self.scales.len();
        let mut root = Matrix::from_fn(size, size, |i, k| if i == k { self.scales[k] } else { 0.0 });
        self.lower.solve_lower_triangular_in_place(root.as_mut());
        linalg::multiply(root.transpose(), root.as_ref())
    }
}

/// Factors the lower triangle in place, and says whether it was definite. Entries above it become meaningless.
fn cholesky(mut matrix: ViewMut) -> bool {
    while matrix.ncols() > 2 * PANEL {
        let (mut head, _, mut below, mut rest) = matrix.split_at_mut(PANEL, PANEL);
        if !linalg::eliminate(head.as_mut(), PANEL) {
            return false;
        }
        let size = rest.ncols();
        let solve = |_, rows: ViewMut| head.solve_lower_triangular_in_place(rows);
        linalg::in_strips(below.as_mut().transpose_mut(), (PANEL * PANEL * size) as f64, solve);
        linalg::in_strips(rest.as_mut(), (PANEL * size * size) as f64, |first, strip| {
            let (below, width) = (below.as_ref().get(first.., ..), strip.ncols());
            linalg::multiply_into(strip.get_mut(first.., ..), true, below, below.subrows(0, width).transpose(), -1.0);
        });
        matrix = rest;
    }
    let size = matrix.ncols();
    linalg::eliminate(matrix, size)
}
