//! The first guess.

use super::{Role, System};
use crate::basis::{AxisMap, Basis, Piece};
use crate::diagnostic::Diagnostic;
use crate::expr::{Expr, FieldId, Graph, Node};
use crate::linalg::Matrix;
use crate::loss::grid::{self, Arrays, spread};
use crate::rewrite;
use std::sync::Arc;

/// Which values the fields take before the first step.
#[derive(Clone, Copy, PartialEq)]
pub enum Guess {
    /// The user's guesses, and else zero.
    Stated,
    /// The user's guesses, else the mean of the values that conditions prescribe, and else this number.
    Prescribed(f64),
}

/// A stated guess is resolved to this tail, in at most so many rounds. That shows its shape, which picks the solution.
const GUESS_TAIL: (f64, usize) = (1e-2, 12);

impl System<'_> {
    /// The first guess of a steady problem, on a mesh that holds it.
    pub fn start(&self) -> Result<Arrays, Diagnostic> {
        let mut guess = self.first_guess(self.first_bases())?;
        for _ in (0..GUESS_TAIL.1).filter(|_| self.is_guided()) {
            let sizes: Vec<f64> = (0..guess.fields()).map(|field| guess.size(field).max(f64::MIN_POSITIVE)).collect();
            let refined = |(axis, basis): (usize, &Basis)| {
                self.refiner(axis, basis.pieces.len(), GUESS_TAIL.0).refined(&guess.spectra(&sizes, axis), GUESS_TAIL.0)
            };
            let bases: Vec<Basis> = guess.bases.iter().enumerate().map(refined).collect();
            if bases == guess.bases {
                break;
            }
            guess = self.first_guess(bases)?;
        }
        Ok(guess)
    }

    /// Whether the user's guess chooses among the solutions.
    pub fn is_guided(&self) -> bool {
        !self.is_linear && self.problem.fields.iter().any(|field| field.guess.is_some())
    }

    /// A nonlinear problem starts from its conditions, which is zero if they are, and makes offsets harmless.
    pub fn first_guess(&self, bases: Vec<Basis>) -> Result<Arrays, Diagnostic> {
        self.guess(bases, if self.is_linear { Guess::Stated } else { Guess::Prescribed(0.0) })
    }

    pub fn guess(&self, bases: Vec<Basis>, guess: Guess) -> Result<Arrays, Diagnostic> {
        let mut arrays = Arrays::zeros(self.problem, bases);
        for (field, declared) in self.problem.fields.iter().enumerate() {
            if declared.guess.is_none() && guess == Guess::Stated {
                continue;
            }
            let mut graph = self.statement.graph.clone();
            let expr = match (declared.guess, guess) {
                (Some(stated), _) => rewrite::expand(&mut graph, self.problem, &[stated])?[0],
                (None, Guess::Prescribed(number)) => self.prescribed(&mut graph, field).unwrap_or(graph.number(number)),
                (None, Guess::Stated) => continue,
            };
            let (axes, evaluator) = grid::evaluator(self.problem, &mut graph, &[expr])?;
            let shape_over = |axes: &[usize]| -> Vec<usize> {
                arrays
                    .bases
                    .iter()
                    .enumerate()
                    .map(|(axis, basis)| if axes.contains(&axis) { basis.size() } else { 1 })
                    .collect()
            };
            let mut shape = shape_over(&axes);
            let nodes = |&axis: &usize| {
                spread(arrays.bases[axis].rule(|piece| 2 * piece.degree).nodes, &shape_over(&[axis]), &shape)
            };
            let mut values = evaluator.evaluate(&axes.iter().map(nodes).collect::<Vec<_>>()).remove(0);
            for &axis in &declared.axes {
                let (basis, one) = (&arrays.bases[axis], arrays.bases[axis].one());
                let inverse = |piece: &Piece| {
                    (Arc::new(piece.interpolate(Matrix::identity(piece.size(), piece.size()).as_ref())), 1.0)
                };
                let map = match axes.contains(&axis) {
                    true => AxisMap::diagonal(basis.pieces.iter().map(inverse)),
                    false => Matrix::from_fn(one.len(), 1, |k, _| one[k]).into(),
                };
                values = map.along(axis, &mut shape, &values);
            }
            let range = arrays.range(field);
            if values.len() == range.len() && values.iter().all(|value| value.is_finite()) {
                arrays.values[range].copy_from_slice(&values);
            }
        }
        Ok(arrays)
    }

    /// The mean of the data in conditions of the form `u = data`; in a march, of the initial ones.
    fn prescribed(&self, graph: &mut Graph, field: FieldId) -> Option<Expr> {
        let role = if self.march.is_some() { Role::Initial } else { Role::Always };
        let mut values = Vec::new();
        for row in self.rows.iter().filter(|row| row.role == role && row.patch.integrals.is_empty()) {
            let [probe] = &row.patch.probes[..] else { continue };
            let is_value = probe.field == field && probe.actions.iter().all(|action| action.order == 0);
            if let Some(slope) = row.patch.kernel.constant_output(1).filter(|_| is_value && !self.is_interior(row)) {
                let data = graph.rebuild(row.expr, |graph, node| match node {
                    Node::Jet(_) => graph.number(0.0),
                    node => graph.add(node),
                });
                values.push(graph.scaled(-1.0 / slope, data));
            }
        }
        let count = values.len();
        let total = graph.sum(values);
        (count > 0).then(|| graph.scaled(1.0 / count as f64, total))
    }
}
