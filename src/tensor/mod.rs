//! Arrays of coefficients with one index for each axis, in low-rank forms or packed. Knows no basis.

mod array;
mod core;
mod lines;
mod packed;
mod sum;
mod train;

pub use self::core::Core;
pub use array::Array;
pub use lines::Lines;
pub use packed::Packed;
pub use sum::Sum;
pub use train::{Train, compress};

use crate::linalg::{self, Matrix, View};

/// An SVD's cost for each entry grows with the shorter side. It is cheap up to the size of a series in time.
const THIN: usize = 32;
/// Any SVD of so few entries takes under a millisecond.
const SMALL: usize = 2048;

/// The coefficients of one field over *all* the axes; along an axis that it lacks, it is constant.
#[derive(Clone, Debug, PartialEq)]
pub enum Tensor {
    Sum(Sum),
    Train(Train),
    /// It has two axes or more.
    Packed(Packed),
}

impl From<Train> for Tensor {
    /// In one or two axes a train is a plain sum, and is stored as one.
    fn from(train: Train) -> Self {
        match &train.cores[..] {
            [only] => Tensor::Sum(Sum { factors: vec![only.tall().to_owned()] }),
            [first, last] => {
                Tensor::Sum(Sum { factors: vec![first.tall().to_owned(), last.wide().transpose().to_owned()] })
            }
            _ => Tensor::Train(train),
        }
    }
}

impl Tensor {
    /// `value` everywhere, given each axis's coefficients of the constant 1.
    pub fn constant(value: f64, ones: impl IntoIterator<Item = Vec<f64>>) -> Self {
        let cores = Train::product(ones).scaled(value).cores;
        Tensor::Sum(Sum { factors: cores.iter().map(|core| core.tall().to_owned()).collect() })
    }

    /// Compresses an array whose first axis runs fastest, to a relative tolerance.
    pub fn from_dense(values: &[f64], sizes: &[usize], tolerance: f64) -> Self {
        Train::from_dense(values, sizes, tolerance).into()
    }

    /// The same array to within an absolute error in the norm of its entries. It is packed unless an SVD is cheap.
    pub fn within(values: Vec<f64>, sizes: &[usize], error: f64) -> Self {
        let longest = sizes.iter().copied().max().unwrap_or(1);
        if values.len() > SMALL.max(THIN * longest) {
            return Tensor::Packed(Packed::new(&values, sizes, error));
        }
        Self::from_dense(&values, sizes, (error / linalg::norm(&values)).min(1.0))
    }

    /// Every entry, with the first axis fastest.
    pub fn to_dense(&self) -> Vec<f64> {
        if let Tensor::Packed(packed) = self { packed.unpacked().values } else { self.to_train().to_dense() }
    }

    /// The root of the sum of squares.
    pub fn norm(&self) -> f64 {
        if let Tensor::Packed(packed) = self { packed.norm() } else { self.to_train().norm() }
    }

    /// A packed array gives one of full rank, on which everything is slow.
    pub fn to_train(&self) -> Train {
        match self {
            Tensor::Sum(sum) => sum.into(),
            Tensor::Train(train) => train.clone(),
            Tensor::Packed(packed) => packed.unpacked().into(),
        }
    }

    pub fn sizes(&self) -> Vec<usize> {
        match self {
            Tensor::Sum(sum) => sum.factors.iter().map(Matrix::nrows).collect(),
            Tensor::Train(train) => train.sizes(),
            Tensor::Packed(packed) => packed.sizes().to_vec(),
        }
    }

    /// A sum's number of terms, or a train's largest rank. A packed array has full rank.
    pub fn rank(&self) -> usize {
        match self {
            Tensor::Sum(sum) => sum.factors[0].ncols(),
            Tensor::Train(train) => train.rank(),
            Tensor::Packed(packed) => packed.rank(),
        }
    }

    /// `matrix` applied along one axis. A packed array becomes a train.
    pub fn map_axis(self, axis: usize, matrix: View) -> Self {
        match self {
            Tensor::Sum(mut sum) => {
                sum.factors[axis] = linalg::multiply(matrix, sum.factors[axis].as_ref());
                Tensor::Sum(sum)
            }
            Tensor::Train(train) => Tensor::Train(train.map_axis(axis, matrix)),
            Tensor::Packed(packed) => Tensor::Train(packed.unpacked().map_axis(axis, matrix).into()),
        }
    }
}
