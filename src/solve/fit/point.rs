//! One trial of the fit.

use super::forward::Check;
use super::linear::{Linear, Reduced};
use super::parameters::Parameters;
use super::sweep::Sweep;

/// A solution for given parameters.
pub struct Point {
    pub parameters: Parameters,
    pub target: f64,
    pub sweep: Sweep,
    pub linear: Linear,
    /// If it was checked, `sweep` and `linear` are the finer ones, and these are the first.
    pub checked: Option<(Check, Sweep, Linear)>,
}

impl Point {
    pub fn misfit(&self) -> f64 {
        self.linear.merit(&[])
    }

    pub fn reduced(&self, level: usize) -> Reduced {
        self.linear.reduced(self.parameters.count(level))
    }
}
