//! The weakest function at a solution of any form.

use super::ansatz::Ansatz;
use super::forms::{Forms, Task};
use super::setup::FIRST_ACCURACY;
use super::{LARGEST_RANK, equations};
use crate::basis::Basis;
use crate::linalg::Matrix;
use crate::model::Solution;
use crate::policy::{Control, Weakest};
use crate::statement::Statement;
use crate::tensor::Train;

/// That on these bases, for a steady problem. `None` if it is no set of equations that a train can hold.
pub fn weakest(statement: &Statement, solution: &Solution, bases: &[Basis], control: &Control) -> Option<Weakest> {
    let (forms, state) = (Forms::new(statement).ok()?, &solution.windows[0]);
    let Task::Equations(equations) = &forms.task else { return None };
    // With as many nodes as functions, one could hide on the node that is nearest to a pole.
    let nodes = 2 * bases.iter().map(Basis::size).max()?;
    let mut ansatz = Ansatz::magnifying(&forms, bases, [FIRST_ACCURACY, 1.0], nodes, LARGEST_RANK, control).ok()?;
    let lines = ansatz.assembly.lines.iter().zip(&state.bases);
    let matrices: Vec<Matrix> = lines.map(|(line, old)| &line.from_basis * line.basis.transfer_from(old)).collect();
    let fields: Vec<Train> = state.fields.iter().map(|field| field.to_train().map_axes(&matrices)).collect();
    equations::weakest(&mut ansatz, equations, (&fields, 0.0), f64::INFINITY, &mut 0)
}
