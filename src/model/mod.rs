//! The solution as plain data: evaluate it, save it, load it.

use crate::basis::Basis;
use crate::tensor::Tensor;

/// Every field on one time window, or on the whole box.
#[derive(Clone, Debug)]
pub struct State {
    /// One for each axis.
    pub bases: Vec<Basis>,
    /// One for each real field, unknown numbers and eigenvalues included.
    pub fields: Vec<Tensor>,
}

/// One solution, or one eigenmode.
#[derive(Clone, Debug, Default)]
pub struct Solution {
    /// Adjoining and ascending in time. They may stop short of the time axis's range.
    pub windows: Vec<State>,
}
