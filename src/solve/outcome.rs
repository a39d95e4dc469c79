//! What a solve returns.

use super::{Form, Optimizer};
use crate::diagnostic::Diagnostic;
use crate::expr::FieldId;
use crate::model::Solution;

/// The best solution found, converged or not.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// One solution, or the eigenmodes in ascending order.
    pub modes: Vec<Solution>,
    /// The largest relative error of a field, an unknown or a report. Infinite if nothing is known.
    pub estimate: f64,
    /// The root of the loss, relative to the size of the equations' terms.
    pub residual: f64,
    /// `None` exactly when the estimate is within the tolerance.
    pub obstacle: Option<Obstacle>,
    pub form: Form,
    pub optimizer: Optimizer,
    /// Calls of the compiled routines.
    pub evaluations: usize,
    /// The root mean square distance from the observations.
    pub misfit: Option<f64>,
    pub standard_errors: Vec<(FieldId, f64)>,
}

/// What kept a solve from its tolerance.
#[derive(Clone, Debug, PartialEq)]
pub enum Obstacle {
    /// The time limit or an interrupt.
    Stopped,
    /// Anything else, in the user's terms: rank, resolution, rounding, a blow-up.
    Cause(Diagnostic),
}
