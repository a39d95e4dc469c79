//! Shared factors: the tensor train.
//!
//! Norms and rounding treat the entries as plain numbers. They are norms of functions when each axis's
//! basis is orthonormal for the *mean*, which also keeps hundreds of axes within the range of `f64`.

use super::{Core, Sum};
use crate::linalg::{self, Matrix, View};

/// A product of one matrix for each axis. The first is a row and the last a column.
#[derive(Clone, Debug, PartialEq)]
pub struct Train {
    pub cores: Vec<Core>,
}

impl From<&Sum> for Train {
    fn from(sum: &Sum) -> Self {
        let (terms, last) = (sum.factors[0].ncols(), sum.factors.len() - 1);
        let cores = sum.factors.iter().enumerate().map(|(axis, factor)| {
            let rank = |end: bool| if end { 1 } else { terms.max(1) };
            let mut core = Core::zeros(rank(axis == 0), factor.nrows(), rank(axis == last));
            for term in 0..terms {
                let (a, b) = (term.min(core.left - 1), term.min(core.right - 1));
                (0..core.size).for_each(|k| *core.at_mut(a, k, b) += factor[(k, term)]);
            }
            core
        });
        Self { cores: cores.collect() }
    }
}

impl Train {
    /// The outer product of one vector for each axis.
    pub fn product(factors: impl IntoIterator<Item = Vec<f64>>) -> Self {
        let cores = factors.into_iter().map(|values| Core { left: 1, size: values.len(), right: 1, values });
        Self { cores: cores.collect() }
    }

    /// Compresses an array whose first axis runs fastest, to a relative tolerance.
    pub fn from_dense(values: &[f64], sizes: &[usize], tolerance: f64) -> Self {
        let step = tolerance / (sizes.len() as f64).sqrt();
        let mut rest = Core { left: 1, size: values.len(), right: 1, values: values.to_vec() };
        let mut cores = Vec::new();
        for &size in &sizes[..sizes.len() - 1] {
            let (left, later) = (rest.left, rest.size / size);
            let unfolded = View::from_column_major_slice(&rest.values, left * size, later);
            let (basis, weights) = compress(unfolded, step, usize::MAX);
            cores.push(Core::from_matrix(left, size, basis.ncols(), basis.as_ref()));
            rest = Core::from_matrix(basis.ncols(), later, 1, weights.as_ref());
        }
        cores.push(rest);
        Self { cores }
    }

    /// Every entry, with the first axis fastest.
    pub fn to_dense(&self) -> Vec<f64> {
        let merge = |all: Core, core: &Core| Core {
            left: 1,
            size: all.size * core.size,
            right: core.right,
            values: core.after(all.tall()).values,
        };
        self.cores[1..].iter().fold(self.cores[0].clone(), merge).values
    }

    pub fn sizes(&self) -> Vec<usize> {
        self.cores.iter().map(|core| core.size).collect()
    }

    /// The largest rank between two axes.
    pub fn rank(&self) -> usize {
        self.cores.iter().map(|core| core.right).max().unwrap_or(1)
    }

    /// The number of stored values.
    pub fn parameters(&self) -> usize {
        self.cores.iter().map(|core| core.values.len()).sum()
    }

    pub fn scaled(mut self, factor: f64) -> Self {
        self.cores[0].values.iter_mut().for_each(|value| *value *= factor);
        self
    }

    /// The sum. Ranks add, so round it.
    pub fn plus(&self, other: &Self) -> Self {
        let last = self.cores.len() - 1;
        let cores = self.cores.iter().zip(&other.cores).enumerate().map(|(axis, (first, second))| {
            let row = if axis == 0 { 0 } else { first.left };
            let column = if axis == last { 0 } else { first.right };
            let mut core = Core::zeros(row + second.left, first.size, column + second.right);
            for (part, row, column) in [(first, 0, 0), (second, row, column)] {
                for (index, source) in part.values.chunks(part.left).enumerate() {
                    let start = row + core.left * (index + part.size * column);
                    linalg::add_scaled(&mut core.values[start..start + part.left], 1.0, source);
                }
            }
            core
        });
        Self { cores: cores.collect() }
    }

    pub fn minus(&self, other: &Self) -> Self {
        self.plus(&other.clone().scaled(-1.0))
    }

    /// The product entry by entry. Ranks multiply.
    pub fn hadamard(&self, other: &Self) -> Self {
        Self { cores: self.cores.iter().zip(&other.cores).map(|(first, second)| first.hadamard(second)).collect() }
    }

    /// `matrix` applied along one axis.
    pub fn map_axis(mut self, axis: usize, matrix: View) -> Self {
        self.cores[axis] = self.cores[axis].map(matrix);
        self
    }

    /// One matrix applied along each axis.
    pub fn map_axes<'a>(&self, matrices: impl IntoIterator<Item = &'a Matrix>) -> Self {
        Self { cores: self.cores.iter().zip(matrices).map(|(core, matrix)| core.map(matrix.as_ref())).collect() }
    }

    /// The same array with its axes in the opposite order.
    pub fn reversed(&self) -> Self {
        Self { cores: self.cores.iter().rev().map(Core::reversed).collect() }
    }

    /// The entry with this index on each axis.
    pub fn entry(&self, index: &[usize]) -> f64 {
        let step = |row: Matrix, (core, &k): (&Core, &usize)| linalg::multiply(row.as_ref(), core.slice(k));
        self.cores.iter().zip(index).fold(Matrix::identity(1, 1), step)[(0, 0)]
    }

    pub fn dot(&self, other: &Self) -> f64 {
        let step = |pairs: Matrix, (first, second): (&Core, &Core)| {
            linalg::multiply(first.tall().transpose(), second.after(pairs.as_ref()).tall())
        };
        self.cores.iter().zip(&other.cores).fold(Matrix::identity(1, 1), step)[(0, 0)]
    }

    /// The root of the sum of squares, by a QR sweep: a small difference of large trains does not cancel.
    pub fn norm(&self) -> f64 {
        let step = |carried: Matrix, core: &Core| linalg::triangle(core.after(carried.as_ref()).tall());
        self.cores.iter().fold(Matrix::identity(1, 1), step)[(0, 0)].abs()
    }

    /// The same array with every core but the last orthonormal in [`Core::tall`].
    pub fn orthogonalized(mut self) -> Self {
        for axis in 1..self.cores.len() {
            let (core, carried) = self.cores[axis - 1].orthogonalized();
            self.cores[axis - 1] = core;
            self.cores[axis] = self.cores[axis].after(carried.as_ref());
        }
        self
    }

    /// The least ranks within a relative tolerance. Every core but the last is then orthonormal.
    pub fn rounded(&self, tolerance: f64) -> Self {
        self.truncated(tolerance, usize::MAX)
    }

    /// As [`Train::rounded`], for an absolute error.
    pub fn rounded_to(&self, error: f64) -> Self {
        self.rounded((error / self.norm()).min(1.0))
    }

    /// As [`Train::rounded`], but no rank exceeds `most`.
    pub fn truncated(&self, tolerance: f64, most: usize) -> Self {
        // For each bond from the last, a square root of the Gram matrix of everything after it.
        let mut roots = vec![Matrix::identity(1, 1)];
        for core in self.cores[1..].iter().rev() {
            roots.push(linalg::triangle(core.before(roots[roots.len() - 1].transpose()).wide().transpose()));
        }
        let step = tolerance / (self.cores.len() as f64).sqrt();
        let mut cores = vec![self.cores[0].clone()];
        for (next, root) in self.cores[1..].iter().zip(roots.iter().rev()) {
            let core = cores.pop().expect("a core awaits its truncation");
            let (basis, _) = compress(core.before(root.transpose()).tall(), step, most);
            let weights = linalg::multiply(basis.transpose(), core.tall());
            cores.push(Core::from_matrix(core.left, core.size, basis.ncols(), basis.as_ref()));
            cores.push(next.after(weights.as_ref()));
        }
        Self { cores }
    }
}

/// `matrix ≈ basis * weights` to a relative tolerance, with 1 to `most` orthonormal columns in `basis`.
/// A matrix that is not finite gives weights that are not.
pub fn compress(matrix: View, tolerance: f64, most: usize) -> (Matrix, Matrix) {
    let norm = matrix.norm_l2();
    let unit = Matrix::from_fn(matrix.nrows(), matrix.ncols(), |i, j| matrix[(i, j)] / norm);
    let Some(svd) = linalg::svd(unit.as_ref()) else {
        let weight = if norm == 0.0 { 0.0 } else { f64::NAN };
        return (Matrix::identity(matrix.nrows(), 1), Matrix::full(1, matrix.ncols(), weight));
    };
    let mut tail = 0.0;
    let dropped = svd.values.iter().rev().take_while(|value| {
        tail += *value * *value;
        tail <= tolerance * tolerance
    });
    let rank = (svd.values.len() - dropped.count()).clamp(1, most);
    let weights = Matrix::from_fn(rank, matrix.ncols(), |i, j| norm * svd.values[i] * svd.right[(j, i)]);
    (svd.left.subcols(0, rank).to_owned(), weights)
}
