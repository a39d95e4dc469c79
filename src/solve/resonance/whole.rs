//! Poles of a problem that has no slices, from its weakest function over the whole box.
//!
//! At a pole that function is as narrow as the parameters' bases allow, so its amplification rises with their degrees.

use crate::basis::{Basis, Piece};
use crate::diagnostic::Diagnostic;
use crate::expr::AxisId;
use crate::form::train;
use crate::model::Solution;
use crate::policy::uniqueness::SETTLED;
use crate::policy::{Control, diagnose};
use crate::problem::Problem;
use crate::statement::Statement;

/// A peak that the first of these degrees does not hold is narrower than a hundredth of its range.
const DEGREES: [usize; 2] = [24, 72];
/// The other axes hold a mode of a few waves that the solution lacks.
const LEAST_DEGREE: usize = 10;
/// The accuracy of the data, beside the distance from a pole that those degrees resolve.
const ACCURACY: f64 = 1e-3;

/// What speaks against the solution of a steady problem, if anything does.
pub fn resonance(problem: &Problem, tuning: &[AxisId], solution: &Solution, control: &Control) -> Option<Diagnostic> {
    problem.time().is_none_or(|time| problem.axes[time].periodic).then_some(())?;
    let statement = Statement::until(problem, ACCURACY, &|| control.stopped()).ok()?;
    let [coarse, fine] = DEGREES.map(|degree| {
        let raised = |(axis, basis): (AxisId, &Basis)| {
            let least = if tuning.contains(&axis) { degree } else { LEAST_DEGREE };
            basis.at_least(|piece: &Piece| (least as f64 * piece.width() / basis.length()).ceil() as usize)
        };
        let bases: Vec<Basis> = solution.windows[0].bases.iter().enumerate().map(raised).collect();
        train::weakest(&statement, solution, &bases, control)
    });
    let (_, fine) = coarse.zip(fine).filter(|(coarse, fine)| fine.amplification > SETTLED * coarse.amplification)?;
    let range = if let [only] = tuning { format!("`{}`", problem.axes[*only].name) } else { "the parameters".into() };
    let message = |name: &str| {
        format!("the equations for {name} are singular, or nearly, at a resonance in the range of {range}")
    };
    Some(diagnose::about(&statement, fine.field, message).hint("keep the range clear of it, or add damping"))
}
