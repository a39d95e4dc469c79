//! The part of the box that a solution covers, which is less than all of it if the solve stopped early.

use crate::expr::{AxisId, format_number};
use crate::model::Solution;
use crate::problem::Problem;

/// The part of an axis that is in the box and has been solved.
pub fn solved_range(problem: &Problem, solution: &Solution, axis: AxisId) -> (f64, f64) {
    let (low, high) = solution.range(axis);
    let axis = &problem.axes[axis];
    (axis.locate(low).unwrap_or(axis.low), axis.locate(high).unwrap_or(axis.high))
}

/// The coordinate, moved onto an end that only rounding parts it from; or why it is not in the solved range.
pub fn admit(problem: &Problem, solved: (f64, f64), axis: AxisId, x: f64) -> Result<f64, String> {
    let axis = &problem.axes[axis];
    let x = axis.locate(x).ok_or_else(|| axis.outside(x))?;
    if (solved.0..=solved.1).contains(&x) {
        return Ok(x);
    }
    let ([x, low, high], name) = ([x, solved.0, solved.1].map(format_number), &axis.name);
    Err(format!("{name} = {x} is beyond what was solved: the model covers only {name} in [{low}, {high}]"))
}
