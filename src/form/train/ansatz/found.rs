//! What a level's solver found, and ways to compare fields.

use crate::expr::FieldId;
use crate::linalg::Extremes;
use crate::symbol::Unstable;
use crate::tensor::Train;

/// What a level's solver found.
#[derive(Default)]
pub struct Found {
    /// For each mode, the whole fields in the lines' orthonormal coefficients.
    pub modes: Vec<Vec<Train>>,
    pub eigenvalues: Vec<f64>,
    /// The constraints' multipliers, in the same coefficients.
    pub multipliers: Vec<Train>,
    /// The residual, relative to the size of its terms.
    pub residual: f64,
    /// What must vanish for the result to be right, and how much of it rounding explains: the residual of least
    /// squares or of constraints, or the imaginary part of eigenvalues.
    pub violation: f64,
    pub noise: f64,
    /// For each field, the least size that its errors are judged against.
    pub floors: Vec<f64>,
    /// The last relative step of the iteration.
    pub change: f64,
    /// One linear problem was solved, with nothing approximated but the fields.
    pub is_exact: bool,
    /// The objective has no curvature along some direction.
    pub is_flat: bool,
    /// A nonlinear objective's least curvature where the steps settled, over that of a smooth function.
    pub curvature: Option<f64>,
    /// What the next level must hold to test the objective's curvature.
    pub waves: Unstable,
    /// The relative size of what a limit on rank cut off.
    pub discarded: f64,
}

impl Found {
    pub fn has_violation(&self) -> bool {
        self.violation > 30.0 * self.noise.max(f64::EPSILON)
    }
}

/// `from + length * (to − from)`, for each field.
pub fn between(from: &[Train], to: &[Train], length: f64, accuracy: f64) -> Vec<Train> {
    let mix = |(from, to): (&Train, &Train)| {
        from.clone().scaled(1.0 - length).plus(&to.clone().scaled(length)).rounded(accuracy)
    };
    if length == 1.0 { to.to_vec() } else { from.iter().zip(to).map(mix).collect() }
}

/// The largest relative difference of any field.
pub fn change(old: &[Train], new: &[Train], floors: &[f64]) -> f64 {
    let relative = |((old, new), floor): ((&Train, &Train), &f64)| {
        new.minus(old).norm() / new.norm().max(*floor).max(f64::MIN_POSITIVE)
    };
    old.iter().zip(new).zip(floors).map(relative).fold(0.0, f64::max)
}

/// The field of the largest norm.
pub fn largest(fields: &[Train]) -> FieldId {
    (0..fields.len()).argmax(|&field| fields[field].norm()).unwrap_or(0)
}
