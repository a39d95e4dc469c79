//! What a solve returns.

use crate::diagnostic::Diagnostic;
use crate::expr::FieldId;
use crate::model::Solution;

/// The best solution found, converged or not.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// One solution, or the eigenmodes in ascending order; none if nothing was solved.
    pub modes: Vec<Solution>,
    /// The largest relative error of a field, an unknown or a report. Infinite if nothing is known.
    pub estimate: f64,
    /// The absolute error of each unknown and report, and of each mode's eigenvalue, as far as they are known.
    pub errors: Vec<(String, Vec<f64>)>,
    /// The root of the loss, relative to the size of the equations' terms.
    pub residual: f64,
    /// `None` exactly when the estimate is within the tolerance.
    pub obstacle: Option<Obstacle>,
    /// Calls of the compiled routines.
    pub evaluations: usize,
    /// The root mean square distance from the observations.
    pub misfit: Option<f64>,
    pub standard_errors: Vec<(FieldId, f64)>,
    /// The name of the method that stepped through time, if one did.
    pub stepper: Option<&'static str>,
}

impl Outcome {
    /// That of a solve which ended before it had any solution.
    pub fn nothing(obstacle: Obstacle) -> Self {
        Self {
            modes: Vec::new(),
            estimate: f64::INFINITY,
            errors: Vec::new(),
            residual: f64::INFINITY,
            obstacle: Some(obstacle),
            evaluations: 0,
            misfit: None,
            standard_errors: Vec::new(),
            stepper: None,
        }
    }
}

/// What kept a solve from its tolerance.
#[derive(Clone, Debug, PartialEq)]
pub enum Obstacle {
    /// The time limit or an interrupt.
    Stopped,
    /// Anything else, in the user's terms: rank, resolution, rounding, a blow-up.
    Cause(Diagnostic),
}
