//! One link of a tensor train: an array with three indices.

use crate::linalg::{self, Matrix, View, ViewMut};
use crate::threads;

/// Entry `(a, k, b)` is `values[a + left * (k + size * b)]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Core {
    pub left: usize,
    pub size: usize,
    pub right: usize,
    pub values: Vec<f64>,
}

impl Core {
    pub fn zeros(left: usize, size: usize, right: usize) -> Self {
        Self { left, size, right, values: vec![0.0; left * size * right] }
    }

    pub fn from_fn(left: usize, size: usize, right: usize, mut entry: impl FnMut(usize, usize, usize) -> f64) -> Self {
        let mut values = Vec::with_capacity(left * size * right);
        for b in 0..right {
            (0..size).for_each(|k| values.extend((0..left).map(|a| entry(a, k, b))));
        }
        Self { left, size, right, values }
    }

    /// From any matrix whose columns, end to end, are the values.
    pub fn from_matrix(left: usize, size: usize, right: usize, matrix: View) -> Self {
        let mut core = Self::zeros(left, size, right);
        ViewMut::from_column_major_slice_mut(&mut core.values, matrix.nrows(), matrix.ncols()).copy_from(matrix);
        core
    }

    pub fn at(&self, a: usize, k: usize, b: usize) -> f64 {
        self.values[a + self.left * (k + self.size * b)]
    }

    pub fn at_mut(&mut self, a: usize, k: usize, b: usize) -> &mut f64 {
        &mut self.values[a + self.left * (k + self.size * b)]
    }

    /// Rows `(a, k)` by columns `b`.
    pub fn tall(&self) -> View<'_> {
        View::from_column_major_slice(&self.values, self.left * self.size, self.right)
    }

    pub fn tall_mut(&mut self) -> ViewMut<'_> {
        ViewMut::from_column_major_slice_mut(&mut self.values, self.left * self.size, self.right)
    }

    /// Rows `a` by columns `(k, b)`.
    pub fn wide(&self) -> View<'_> {
        View::from_column_major_slice(&self.values, self.left, self.size * self.right)
    }

    fn wide_mut(&mut self) -> ViewMut<'_> {
        ViewMut::from_column_major_slice_mut(&mut self.values, self.left, self.size * self.right)
    }

    /// Rows `a` by columns `b`, at one `k`.
    pub fn slice(&self, k: usize) -> View<'_> {
        let start = &self.values[self.left * k..];
        View::from_column_major_slice_with_stride(start, self.left, self.right, self.left * self.size)
    }

    /// `matrix * core`, over the left index.
    pub fn after(&self, matrix: View) -> Self {
        let mut out = Self::zeros(matrix.nrows(), self.size, self.right);
        linalg::multiply_in_parallel(out.wide_mut(), false, matrix, self.wide(), 1.0);
        out
    }

    /// `core * matrix`, over the right index.
    pub fn before(&self, matrix: View) -> Self {
        let mut out = Self::zeros(self.left, self.size, matrix.ncols());
        linalg::multiply_in_parallel(out.tall_mut(), false, self.tall(), matrix, 1.0);
        out
    }

    /// `matrix` applied to the middle index.
    pub fn map(&self, matrix: View) -> Self {
        let (left, size) = (self.left, matrix.nrows());
        let mut out = Self::zeros(left, size, self.right);
        if left == 1 {
            let target = ViewMut::from_column_major_slice_mut(&mut out.values, size, self.right);
            linalg::multiply_into(target, false, matrix, self.tall(), 1.0);
            return out;
        }
        let cost = 2.0 * (self.values.len() * size) as f64;
        let planes = out.values.chunks_mut(left * size).zip(self.values.chunks(left * self.size));
        threads::map(planes, cost, |(target, source)| {
            let target = ViewMut::from_column_major_slice_mut(target, left, size);
            let source = View::from_column_major_slice(source, left, self.size);
            linalg::multiply_into(target, false, source, matrix.transpose(), 1.0);
        });
        out
    }

    /// Each slice `k` times `weights[k]`.
    pub fn weighted(&self, weights: &[f64]) -> Self {
        Self::from_fn(self.left, self.size, self.right, |a, k, b| weights[k] * self.at(a, k, b))
    }

    /// The sum of two cores of one shape.
    pub fn plus(mut self, other: Self) -> Self {
        linalg::add_scaled(&mut self.values, 1.0, &other.values);
        self
    }

    /// Both side by side, along the right index.
    pub fn joined(mut self, other: Self) -> Self {
        self.values.extend(other.values);
        Self { right: self.right + other.right, ..self }
    }

    /// The link of the same train read from its other end.
    pub fn reversed(&self) -> Self {
        let mut out = Self::zeros(self.right, self.size, self.left);
        for (index, column) in self.values.chunks(self.left).enumerate() {
            let targets = out.values[index / self.size + self.right * (index % self.size)..].iter_mut();
            targets.step_by(self.right * self.size).zip(column).for_each(|(target, value)| *target = *value);
        }
        out
    }

    /// The Kronecker product of the slices. This core's rank indices run fastest.
    pub fn hadamard(&self, other: &Self) -> Self {
        let mut values = Vec::with_capacity(self.values.len() * other.left * other.right);
        for d in 0..other.right {
            for (k, column) in (0..self.size).cycle().zip(self.values.chunks(self.left)) {
                for c in 0..other.left {
                    let factor = other.at(c, k, d);
                    values.extend(column.iter().map(|value| factor * value));
                }
            }
        }
        Self { left: self.left * other.left, size: self.size, right: self.right * other.right, values }
    }

    /// A core with orthonormal columns in [`Core::tall`], and the matrix to put after it.
    pub fn orthogonalized(&self) -> (Self, Matrix) {
        let (q, r) = linalg::qr(self.tall());
        (Self::from_matrix(self.left, self.size, q.ncols(), q.as_ref()), r)
    }
}
