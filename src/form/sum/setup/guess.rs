//! The fields' guesses as plain sums.

use super::{Mesh, Setup};
use crate::loss::sum::{Factor, words};
use crate::tensor::Sum;

/// A guess with more terms than this is no use as a start.
const MOST_GUESSED_TERMS: usize = 256;

/// The guesses, and no terms for the fields that have none.
pub fn guessed(setup: &Setup, mesh: &Mesh) -> Vec<Sum> {
    let empty = |field| Sum::empty(mesh.lines.iter().map(|line| line.size(field)));
    let mut fields: Vec<Sum> = (0..setup.problem.fields.len()).map(empty).collect();
    for (field, monomials) in &setup.formulation.guesses {
        for (weight, word) in monomials.iter().flat_map(|it| words(&it.automaton, MOST_GUESSED_TERMS)).flatten() {
            let factor = |(axis, factor): (usize, &&Factor)| {
                let values =
                    |points: &[f64]| factor.data.map_or(vec![1.0; points.len()], |id| mesh.data[axis][id].at(points));
                let scale = if axis == setup.lead { weight } else { 1.0 };
                let column =
                    mesh.project(*field, axis, |points| faer::ColRef::from_slice(&values(points)).as_mat() * scale);
                column.col_as_slice(0).to_vec()
            };
            fields[*field].push(&word.iter().enumerate().map(factor).collect::<Vec<_>>());
        }
    }
    fields
}
