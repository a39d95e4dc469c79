//! Arrays of coefficients with one index for each axis, in low-rank forms. Knows no basis.

mod sum;
mod train;

pub use sum::Sum;
pub use train::{Core, Train};

/// The coefficients of one field over *all* the axes; along an axis that it lacks, it is constant.
#[derive(Clone, Debug)]
pub enum Tensor {
    Sum(Sum),
    Train(Train),
}
