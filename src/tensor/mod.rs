//! Arrays of coefficients with one index for each axis, in low-rank forms. Knows no basis.

mod core;
mod sum;
mod train;

pub use self::core::Core;
pub use sum::Sum;
pub use train::{Train, compress};

use crate::linalg::{self, Matrix, View};

/// The coefficients of one field over *all* the axes; along an axis that it lacks, it is constant.
#[derive(Clone, Debug)]
pub enum Tensor {
    Sum(Sum),
    Train(Train),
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

    /// The same array to within an absolute error in the norm of its entries.
    pub fn within(values: Vec<f64>, sizes: &[usize], error: f64) -> Self {
        Self::from_dense(&values, sizes, (error / linalg::norm(&values)).min(1.0))
    }

    /// Every entry, with the first axis fastest.
    pub fn to_dense(&self) -> Vec<f64> {
        self.to_train().to_dense()
    }

    pub fn to_train(&self) -> Train {
        match self {
            Tensor::Sum(sum) => sum.into(),
            Tensor::Train(train) => train.clone(),
        }
    }

    pub fn sizes(&self) -> Vec<usize> {
        match self {
            Tensor::Sum(sum) => sum.factors.iter().map(Matrix::nrows).collect(),
            Tensor::Train(train) => train.sizes(),
        }
    }

    /// A sum's number of terms, or a train's largest rank.
    pub fn rank(&self) -> usize {
        match self {
            Tensor::Sum(sum) => sum.factors[0].ncols(),
            Tensor::Train(train) => train.rank(),
        }
    }

    /// `matrix` applied along one axis.
    pub fn map_axis(self, axis: usize, matrix: View) -> Self {
        match self {
            Tensor::Sum(mut sum) => {
                sum.factors[axis] = linalg::multiply(matrix, sum.factors[axis].as_ref());
                Tensor::Sum(sum)
            }
            Tensor::Train(train) => Tensor::Train(train.map_axis(axis, matrix)),
        }
    }
}
